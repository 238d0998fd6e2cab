"""Where the user's data meets a model: the first rows build it, and all are checked against it."""

from keras_sae._inputs import Data, Unchecked, UserData, streams
from keras_sae._training import Trainer
from keras_sae._utils.warnings import warn_of_minus_ones
from keras_sae.models._network import Network
from keras_sae.objective import Objective

_LABEL_SEARCH_STEPS = 100  # a rule of thumb: batches of a stream to look through for a label


class Reader:
    """Turns the arguments of a model's methods into checked `Data`."""

    def __init__(self, network: Network, trainer: Trainer) -> None:
        self._network = network
        self._model = network.model
        self._pipeline = network.pipeline
        self._trainer = trainer

    def inputs(self, x: UserData, *, check_range: bool = True) -> Data:
        """The inputs, without whatever else a stream yields."""
        given = Unchecked.of(x)
        self._build_for(given)
        schema = self._model.schema
        rows = schema.rows(given.x)
        if check_range:
            self._pipeline.check_range(rows)
        return Data(schema, rows, given.stream)

    def for_scoring(
        self, objective: Objective, x: UserData, y: UserData, sample_weight: UserData
    ) -> Data:
        """Inputs, targets and weights. The head's task and the metrics are made ready for them."""
        given = Unchecked.of(x, y, sample_weight)
        self._build_for(given)
        schema = self._model.schema
        rows = schema.rows(given.x, given.y, given.sample_weight)
        self._pipeline.check_range(rows)
        if rows.labels is not None:
            self._network.probe_head(rows)
            with self._trainer.variable_scope():
                objective.metrics.prepare(rows.labels, self._pipeline.output_width)
        return Data(schema, rows, given.stream)

    def for_fit(
        self,
        objective: Objective,
        x: UserData,
        y: UserData,
        sample_weight: UserData,
        *,
        validation_data: UserData,
        validation_split: float,
        validation_steps: int | None,
    ) -> tuple[Data, Data | None]:
        """The data to train on, and that to validate on."""
        data = self.for_scoring(objective, x, y, sample_weight).for_training()
        task = data.schema.task
        if task and task.outputs == "regression" and data.rows.labels is not None:
            warn_of_minus_ones(data.rows.labels, "If it does here, write NaN in its place.")
        if data.is_whole:
            self._pipeline.note_columns(x)
        held_out = None
        if validation_data is not None:
            held_out = self.for_scoring(objective, *streams.unpack(validation_data))
        elif validation_split:
            data, held_out = data.split(validation_split)
        if not (objective.weights["reconstruction"] or data.may_have_a_label(_LABEL_SEARCH_STEPS)):
            raise ValueError("With no labels and a reconstruction weight of 0, nothing can train.")
        if held_out and (data.has_y or held_out.has_y):
            held_out.require_a_label(validation_steps, "validation")
        return data, held_out

    def _build_for(self, given: Unchecked) -> None:
        if not self._model.built:
            with self._trainer.variable_scope():
                self._model.build(given.batch_shape())
