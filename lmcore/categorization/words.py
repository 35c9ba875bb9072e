"""From strings to documents of word ids."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self, get_args

import numpy as np
from pydantic import PositiveInt, field_validator

from lmcore.base.errors import did_you_mean
from lmcore.base.threads import stream_map
from lmcore.components.classifier import Documents
from lmcore.options import InputPath, Options
from lmcore.storage.reading import read_lines
from lmcore.storage.stored import Stored
from lmcore.text.corpus import Corpus
from lmcore.text.languages import language_code, stop_words
from lmcore.text.lexicon import Lexicon
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import Piece, encode
from lmcore.text.settings import TextSettings
from lmcore.text.sources import Block
from lmcore.text.vocabulary import SPECIAL, Vocabulary

logger = logging.getLogger(__name__)

_BATCH_CHARACTERS = 1 << 22
_ASCII_LETTERS = bytes(b if b > 127 or b == 10 or chr(b).isalpha() else 32 for b in range(256))
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufeff"  # soft hyphen and joiners: these cut no word


class WordSettings(Options):
    """Which words of a document count. A saved classifier keeps these."""

    tokenizer: str = "letters"
    """`letters` takes runs of letters. Any tokeniser of language models may be named too."""
    tokenizer_model: InputPath | None = None
    """The model file of the sentencepiece tokeniser."""
    lowercase: bool = True
    """Fold case."""
    min_length: PositiveInt | None = None
    """Drop shorter words. Default: 2 for `letters`, and otherwise 1."""
    language: str | None = None
    """Gives stop words and case folding. Default: `en` for `letters`, and otherwise `none`."""
    stop_words: InputPath | None = None
    """A file of words to drop, in place of the default list."""

    @field_validator("tokenizer")
    @classmethod
    def _check_tokenizer(cls, name: str) -> str:
        names = "letters", *get_args(TextSettings.model_fields["tokenizer"].annotation)
        if name not in names:
            raise ValueError(f"unknown tokeniser '{name}'. {did_you_mean(name, names)}")
        return name


@dataclass(eq=False, repr=False)
class Extractor(Stored, kind="word-extractor"):
    """`WordSettings` with all that they need to run."""

    preprocessor: Preprocessor
    letters: bool
    min_length: int
    stop_words: list[str]

    def __post_init__(self) -> None:
        if not (isinstance(self.preprocessor, Preprocessor) and isinstance(self.min_length, int)):
            raise TypeError("a word extractor has a preprocessor and a least length")
        self._dropped = frozenset(self.stop_words)

    @classmethod
    def of(cls, settings: WordSettings) -> Self:
        letters = settings.tokenizer == "letters"
        options = settings.model_dump(include={"tokenizer", "tokenizer_model", "lowercase"})
        options |= {"tokenizer": "whitespace"} if letters else {}
        name = settings.language or ("en" if letters and not settings.stop_words else "none")
        language = None if name.lower() == "none" else language_code(name)
        options |= {"language": language} if settings.language else {}
        preprocessor = Preprocessor.of(TextSettings.parse(options))
        listed = " ".join(stop_words(language)) if language else ""
        if language and not (listed or settings.stop_words):
            logger.warning(
                f"There are no stop words for '{language}'. Give some with --stop-words."
            )
        if settings.stop_words:
            listed += "".join(f" {line}" for _, line in read_lines(settings.stop_words))
        listed = preprocessor.fold(letter_runs(listed) if letters else listed)
        shortest = settings.min_length or (2 if letters else 1)
        return cls(preprocessor, letters, shortest, sorted(set(listed.split())))

    def documents(self, texts: Sequence[str], vocabulary: Vocabulary | None = None) -> Documents:
        """One document for each string, in the given vocabulary or else in one of their own."""
        lexicon = Lexicon("\n".join(SPECIAL).encode())
        tokens, lengths = [np.empty(0, np.int32)], [np.zeros(1, np.int64)]
        for piece in stream_map(self._scan, batches(texts), 2):
            keep = np.fromiter(map(self._keeps, piece.words), bool)
            ids = np.full(len(keep), -1, np.int32)
            ids[keep] = lexicon.add("\n".join(compress(piece.words, keep.tolist())).encode())
            ids = ids.take(piece.tokens)
            kept = ids >= 0
            tokens.append(ids[kept])
            lengths.append(np.add.reduceat(kept, piece.lines[:-1], dtype=np.int64))
        starts = np.cumsum(np.concatenate(lengths))
        found = Documents(
            Corpus(Vocabulary(lexicon.spelling().copy()), np.concatenate(tokens), starts)
        )
        return found if vocabulary is None else found.recode(vocabulary)

    def _keeps(self, word: str) -> bool:
        return (len(word) >= self.min_length and word not in self._dropped) or word in SPECIAL

    def _scan(self, batch: tuple[int, Sequence[str]]) -> Piece:
        first, texts = batch
        text = "".join([text.replace("\n", " ") + "\n" for text in texts])
        text = letter_runs(text) if self.letters else text.replace("\ufeff", "").replace("\r", " ")
        block = Block(text, "the documents", first + 1, "line", True)
        return encode(block, self.preprocessor, keep_blank=True)


def letter_runs(text: str) -> str:
    """The same lines, with a space for whatever is neither a letter nor a mark on a letter."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub(f"[{_INVISIBLE}]", "", text))
        # `\w` will not do: it takes digits, and leaves out the vowel signs of Indic scripts.
        others = [
            char
            for char in set(re.sub(r"[\0-\x7f]+", "", text))
            if unicodedata.category(char)[0] not in "LM" or char in "\ufe0e\ufe0f\u20e3"  # emoji
        ]
        if others:
            text = re.sub(f"[{''.join(others)}]", " ", text)
    return text.encode().translate(_ASCII_LETTERS).decode()


def batches(texts: Sequence[str], most: int = 1 << 16) -> Iterator[tuple[int, Sequence[str]]]:
    """(index of the first text, texts), for runs of at most `most` texts and a few megabytes."""
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        if size >= _BATCH_CHARACTERS or stop - start == most or stop == len(texts):
            yield start, texts[start:stop]
            start, size = stop, 0
