"""BERT text encoders on ONNX Runtime, which starts in a fraction of torch's time.

The graph is put together here and takes the published weights, so no encoder needs an ONNX file of
its own, or torch to convert it. Its vectors are torch's, to float32's rounding.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from keras_sae._embedding import _cache, _vocabulary
from keras_sae._embedding._weights import Setup, modules, read_json
from keras_sae._numerics.geometry import unit_length

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_GRAPH_VERSION = 1  # of the cached graphs; raise it when `_bert_graph` changes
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
    """Threads may share one."""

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
        self._session = _session(recipe.architecture, weights)

    def encode(self, texts: list[str]) -> np.ndarray:
        vocabulary = _vocabulary.of(self._setup)
        assert vocabulary is not None
        pieces = vocabulary.ids(texts)
        ids = np.zeros((len(texts), max(map(len, pieces))), int)
        is_piece = np.arange(ids.shape[1]) < np.array([len(own) for own in pieces])[:, None]
        ids[is_piece] = np.concatenate(pieces)
        inputs = {
            "embeddings": self._words[ids] + self._places[: ids.shape[1]],
            "mask": np.where(is_piece, 0, -1e30).astype("float32")[:, None, None],
        }
        (states,) = self._session.run(None, inputs)
        vectors = states[:, 0]
        if self._recipe.pooling == "mean":
            shares = np.divide(is_piece, is_piece.sum(1, keepdims=True), dtype="float32")
            vectors = np.einsum("tp,tpw->tw", shares, states)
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


def _session(architecture: Architecture, weights: dict[str, np.ndarray]) -> "InferenceSession":
    import onnxruntime

    names = [name for name in weights if name.startswith(("encoder.", "embeddings.LayerNorm"))]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in names]
    options = onnxruntime.SessionOptions()
    options.add_external_initializers(names, values)
    # Idle threads that spin would slow the next encoder, and NumPy.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(_graph(architecture), options, ["CPUExecutionProvider"])


def _graph(architecture: Architecture) -> bytes:
    """Cached, since `onnx` is slow to import."""
    key = f"bert {_GRAPH_VERSION} {tuple(architecture)}"
    with _cache.opened() as cache:
        if graph := cache.get_note(key):
            return graph
        from keras_sae._embedding import _bert_graph

        graph = _bert_graph.serialized(*architecture)
        cache.put_note(key, graph)
    return graph
