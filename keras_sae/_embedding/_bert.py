"""BERT text encoders on ONNX Runtime, which starts in a fraction of torch's time.

The graph is put together here and takes the published weights, so no encoder needs an ONNX file of
its own, or torch to convert it. In float32 its vectors are torch's, to within rounding.
"""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from keras_sae._embedding import _cache, _int8, _machine, _vocabulary
from keras_sae._embedding._weights import Setup, modules, read_json
from keras_sae._numerics.geometry import unit_length

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_GRAPH_VERSION = 2  # of the cached graphs; raise it when `_bert_graph` changes
_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls"}

# The settings that this module knows, by file. Each has the values that it may take, or None for
# any. A folder with any other goes to Sentence Transformers, whose later releases may add more.
_TEXT_ONLY = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
_KNOWN_SETTINGS: dict[str, dict[str, list[object] | None]] = {
    "sentence_bert_config.json": {
        "max_seq_length": None,
        "do_lower_case": [False],
        "transformer_task": ["feature-extraction"],
        "modality_config": [_TEXT_ONLY],
        "module_output_name": ["token_embeddings"],
    },
    "config_sentence_transformers.json": {
        **dict.fromkeys(["__version__", "prompts", "similarity_fn_name"]),
        "default_prompt_name": [None],
        "model_type": ["SentenceTransformer"],
        "truncate_dim": [None],
    },
    "tokenizer_config.json": {
        # `has_usual_tokenizer` looks at these.
        **dict.fromkeys(["tokenizer_class", "do_lower_case", "strip_accents"]),
        **dict.fromkeys(["tokenize_chinese_chars", "model_max_length"]),
        # These change no piece of a text.
        **dict.fromkeys(["name_or_path", "special_tokens_map_file", "backend", "is_local"]),
        **dict.fromkeys(["clean_up_tokenization_spaces", "local_files_only", "max_length"]),
        **dict.fromkeys(["stride", "pad_to_multiple_of", "added_tokens_decoder"]),
        **dict.fromkeys(f"{n}_token" for n in ("unk", "sep", "pad", "cls", "mask", "bos", "eos")),
        "do_basic_tokenize": [True],
        "extra_special_tokens": [{}, []],
        "never_split": [None],
        "pad_token_type_id": [0],
        "padding_side": ["right"],
        "truncation_side": ["right"],
        "truncation_strategy": ["longest_first"],
    },
}


class Architecture(NamedTuple):
    """All that the graph depends on."""

    layers: int
    width: int
    inner_width: int
    heads: int
    epsilon: float


class Recipe(NamedTuple):
    """What a folder of Sentence Transformers computes."""

    architecture: Architecture
    pooling: str
    normalizes: bool

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None unless it is a plain BERT, then plain pooling, and perhaps normalisation."""
        steps = modules(folder)
        kinds = [step["type"].rpartition(".")[2] for step in steps]
        if kinds[:2] != ["Transformer", "Pooling"] or kinds[2:] not in ([], ["Normalize"]):
            return None
        config = read_json(folder / "config.json")
        pooling = _pooling(read_json(folder / steps[1]["path"] / "config.json"))
        if not (pooling and _is_plain_bert(config) and _has_plain_files(folder)):
            return None
        architecture = Architecture(
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            inner_width=config["intermediate_size"],
            heads=config["num_attention_heads"],
            epsilon=config.get("layer_norm_eps", 1e-12),
        )
        return cls(architecture, pooling, normalizes=len(kinds) == 3)


class Bert:
    """Threads may share one. Each call takes one core, which beats sharing a batch among cores."""

    batch_size = 16

    def __init__(self, setup: Setup, recipe: Recipe) -> None:
        from safetensors.numpy import load_file

        stored = load_file(setup.folder / "model.safetensors")
        weights = {
            name.removeprefix("bert."): array.astype("float32", copy=False)
            for name, array in stored.items()
        }
        self._recipe = recipe
        self._setup = setup
        self._words = weights["embeddings.word_embeddings.weight"]
        first_type = weights["embeddings.token_type_embeddings.weight"][0]
        self._places = weights["embeddings.position_embeddings.weight"] + first_type
        self._session = _session(recipe.architecture, weights, setup.precision == "int8")

    def workers(self, batches: int) -> contextlib.AbstractContextManager[int]:
        return contextlib.nullcontext(_machine.threads() if batches > 1 else 1)

    def encode(self, texts: list[str]) -> np.ndarray:
        vocabulary = _vocabulary.of(self._setup)
        assert vocabulary is not None
        pieces = vocabulary.ids(texts)
        lengths = np.array([len(own) for own in pieces])
        vectors = np.empty((len(texts), self._recipe.architecture.width), "float32")
        for length in np.unique(lengths):  # padding would cost time, and change the rounding
            rows = np.flatnonzero(lengths == length)
            embeddings = self._words[[pieces[row] for row in rows]] + self._places[:length]
            (states,) = self._session.run(None, {"embeddings": embeddings})
            vectors[rows] = states.mean(1) if self._recipe.pooling == "mean" else states[:, 0]
        return unit_length(vectors) if self._recipe.normalizes else vectors


def _pooling(config: dict[str, Any]) -> str | None:
    """Older files have a flag for each mode."""
    flags = [name for name in config if name.startswith("pooling_mode_") and config[name]]
    modes = [_POOLINGS.get(flag.removeprefix("pooling_mode_")) for flag in flags]
    if "pooling_mode" in config:
        modes = np.ravel(config["pooling_mode"]).tolist()
    is_plain = len(modes) == 1 and modes[0] in _POOLINGS.values()
    return modes[0] if is_plain and config.get("include_prompt", True) else None


def _is_plain_bert(config: dict[str, Any]) -> bool:
    usual = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
    is_usual = all(config.get(name, value) == value for name, value in usual.items())
    return config.get("model_type") == "bert" and is_usual and "hidden_size" in config


def _has_plain_files(folder: Path) -> bool:
    """Nothing that changes a text before it is split, and weights that NumPy can read."""
    from safetensors import safe_open

    has_weights = (folder / "model.safetensors").is_file()
    if not (has_weights and _has_known_settings(folder)):
        return False
    if (folder / "chat_template.jinja").exists() or not _vocabulary.has_usual_tokenizer(folder):
        return False
    with safe_open(folder / "model.safetensors", "numpy") as file:
        norms = [name for name in file.keys() if name.endswith("embeddings.LayerNorm.weight")]  # noqa: SIM118
        return bool(norms) and file.get_slice(norms[0]).get_dtype() in ("F32", "F16")


def _has_known_settings(folder: Path) -> bool:
    for file, known in _KNOWN_SETTINGS.items():
        for name, value in read_json(folder / file).items():
            allowed = known.get(name, [])
            if allowed is not None and value not in allowed:
                return False
    return True


def _session(
    architecture: Architecture, weights: dict[str, np.ndarray], is_int8: bool
) -> "InferenceSession":
    import onnxruntime

    parts = ("encoder.", "embeddings.LayerNorm")
    weights = {name: array for name, array in weights.items() if name.startswith(parts)}
    if is_int8:
        weights = _int8.weights(weights)
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    options = onnxruntime.SessionOptions()
    options.add_external_initializers(list(weights), values)
    options.intra_op_num_threads = 1  # its own threads would ignore the user's limits
    graph = _graph(architecture, is_int8)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _graph(architecture: Architecture, is_int8: bool) -> bytes:
    """Cached, since `onnx` is slow to import."""
    key = f"bert {_GRAPH_VERSION} {tuple(architecture)} {is_int8}"
    with _cache.opened() as cache:
        if graph := cache.get_note(key):
            return graph
        from keras_sae._embedding import _bert_graph

        graph = _bert_graph.serialized(*architecture, is_int8)
        cache.put_note(key, graph)
    return graph
