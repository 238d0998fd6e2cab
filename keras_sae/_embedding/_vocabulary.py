"""A text encoder's tokenizer, which opens much faster than its network."""

import functools
import re
import sys
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING

from keras_sae._embedding._weights import Setup, read_json

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_AS_STORED = ("PreTrainedTokenizerFast", "TokenizersBackend")
_BERT_TOKENIZERS = ("BertTokenizer", "BertTokenizerFast")

# All rules of thumb.
_MOST_UNKNOWN = 0.3  # fraction of a readable text's characters
_LATIN_FRACTION = 0.85  # of a vocabulary's pieces are ASCII if it is for one Latin-script language
_FOREIGN_PIECES = 1.4  # a word, on average: a vocabulary has its own language's common words whole
_LEAST_WORDS = 3  # fewer tell no language
_ENGLISH_FRACTION = 0.1  # of the words are among the following in English, however rare its others
_ENGLISH_WORDS = re.compile(
    r"\b(?:the|and|of|to|is|it|that|this|with|for|you|my|are|be|not|what|how|but|from|have|its"
    r"|or|at|by|can|who|why|when|where|which|your|very|too|than|about)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")
_WORD_MARKS = "#▁Ġ"  # how tokenizers mark a word's start or its continuation


class Vocabulary:
    """The word pieces that an encoder knows.

    Attributes:
        limit: How many pieces of a text the encoder reads.
        room: How many of those are left by its own first and last, and by the prefix.
    """

    def __init__(self, tokenizer: "Tokenizer", limit: int, prefix: str) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.limit = limit
        self._tokenizer = tokenizer
        self._prefix = prefix
        self.room = limit - len(tokenizer.encode(prefix))
        self._unknown = {tokenizer.token_to_id("[UNK]"), tokenizer.token_to_id("<unk>")}

    @functools.cached_property
    def _is_latin(self) -> bool:
        pieces = self._tokenizer.get_vocab()
        ascii_count = sum(piece.lstrip(_WORD_MARKS).isascii() for piece in pieces)
        return ascii_count > _LATIN_FRACTION * len(pieces)

    def ids(self, texts: list[str]) -> list[list[int]]:
        """Of the pieces that the encoder reads, its own first and last included."""
        room = self.limit - self._tokenizer.num_special_tokens_to_add(False)
        found = []
        for text in texts:
            encoding = self._tokenizer.encode(self._prefix + text, add_special_tokens=False)
            encoding.truncate(room)
            found.append(self._tokenizer.post_process(encoding).ids)
        return found

    def count(self, texts: list[str]) -> list[int]:
        """How many pieces the encoder would need to read each text to its end."""
        return [len(self._tokenizer.encode(self._prefix + text)) for text in texts]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each of the text's pieces begins and ends."""
        return self._tokenizer.encode(text, add_special_tokens=False).offsets

    def can_read(self, text: str) -> bool:
        """Whether the text's script and language seem to be among the encoder's."""
        characters = "".join(text.split())
        most_unknown = _MOST_UNKNOWN * len(characters)
        if self._count_unknown(text) > most_unknown:
            return False
        # A Latin vocabulary spells out some other scripts, but has learned nothing of them.
        is_other_script = sum(map(_is_of_other_script, characters)) > most_unknown
        is_foreign = is_other_script or self._is_other_language(text)
        return not (is_foreign and self._is_latin)  # in this order, since the latter is slow

    def _count_unknown(self, text: str) -> int:
        """How many characters have no piece."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        spans = zip(encoding.ids, encoding.offsets, strict=True)
        return sum(end - start for piece, (start, end) in spans if piece in self._unknown)

    def _is_other_language(self, text: str) -> bool:
        """Whether its words fall into many pieces. Names and codes do in any language."""
        words = [word for word in _WORD.findall(text) if word.islower()]
        if len(words) < _LEAST_WORDS:
            return False
        if len(_ENGLISH_WORDS.findall(text)) >= _ENGLISH_FRACTION * len(words):
            return False
        pieces = self._tokenizer.encode(" ".join(words), add_special_tokens=False)
        # A word that loses its accents, as Vietnamese ones do, is no better known than a split one.
        read = self._tokenizer.decode(pieces.ids)
        altered = sum(word not in read for word in words)
        return len(pieces) + altered >= _FOREIGN_PIECES * len(words)


def of(setup: Setup) -> Vocabulary | None:
    """None for the few encoders whose tokenizer is not one of the library `tokenizers`."""
    return _opened(setup._replace(precision="float32"))


@functools.lru_cache(maxsize=4)
def _opened(setup: Setup) -> Vocabulary | None:
    from tokenizers import Tokenizer

    if has_usual_tokenizer(setup.folder):
        tokenizer = Tokenizer.from_file(str(setup.folder / "tokenizer.json"))
        return Vocabulary(tokenizer, _limit(setup), setup.prefix)

    from transformers import AutoTokenizer  # slow to import

    wrapper = AutoTokenizer.from_pretrained(setup.folder, trust_remote_code=False)
    if not hasattr(wrapper, "backend_tokenizer"):
        return None
    return Vocabulary(wrapper.backend_tokenizer, _limit(setup), setup.prefix)


def has_usual_tokenizer(folder: Path) -> bool:
    """Whether tokenizer.json alone splits texts as Transformers would, which sets BERT's anew."""
    path = folder / "tokenizer.json"
    config = read_json(folder / "tokenizer_config.json")
    if not path.is_file():
        return False
    if config.get("tokenizer_class") in _AS_STORED:
        return True
    if config.get("tokenizer_class") not in _BERT_TOKENIZERS:
        return False
    wanted = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": config.get("tokenize_chinese_chars", True),
        "strip_accents": config.get("strip_accents"),
        "lowercase": config.get("do_lower_case", True),
    }
    return read_json(path).get("normalizer") == wanted


def _limit(setup: Setup) -> int:
    """As Sentence Transformers finds it."""
    own = read_json(setup.folder / "sentence_bert_config.json").get("max_seq_length")
    tokenizer = read_json(setup.folder / "tokenizer_config.json").get("model_max_length")
    network = read_json(setup.folder / "config.json").get("max_position_embeddings")
    limits = [setup.most_pieces, own or tokenizer, network]
    return min((limit for limit in limits if limit and limit > 0), default=sys.maxsize)


def _is_of_other_script(character: str) -> bool:
    """Whether it is an emoji, or a letter that is not Latin."""
    if character.isascii():
        return False
    if unicodedata.category(character) == "So":
        return True
    return character.isalpha() and "LATIN" not in unicodedata.name(character, "")
