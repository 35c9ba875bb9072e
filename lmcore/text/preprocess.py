"""Applying a model's text settings."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lmcore.base.errors import InputError
from lmcore.storage.files import open_bytes
from lmcore.storage.reading import without_marks
from lmcore.storage.stored import Stored, require
from lmcore.text.languages import DOTLESS_I, lower, upper
from lmcore.text.sentences import BREAK, common_words, mark_sentences, mark_sentences_in
from lmcore.text.setting_fields import TextFields
from lmcore.text.tokenizers import (
    Characters,
    English,
    French,
    Located,
    Nltk,
    SentencePiece,
    Tokenizer,
)

if TYPE_CHECKING:
    from lmcore.text.settings import TextSettings

Cut = Callable[[Tokenizer, str], str]
"""`Tokenizer.cut_lines`, or a faster way to the same result."""

_TOKENIZERS = {
    "whitespace": Tokenizer,
    "fr": French,
    "en": English,
    "nltk": Nltk,
    "char": Characters,
}
_SWITCHES = [field.name for field in fields(TextFields) if field.type is bool]
_DIGIT = re.compile(r"\d")
_ACCENTED = re.compile(r".[\u0300-\u036f]*", re.DOTALL)
_LATEST_RULES = 3
# The repeats of a marker that is a token by itself. A literal start keeps the search fast.
_PADDING = {
    marker: re.compile(rf"{marker}(?<!\S{marker})(?:[^\S\n]+{marker}(?!\S))+", re.ASCII)
    for marker in ("<s>", "</s>")
}


@dataclass(eq=False)
class Preprocessor(TextFields, Stored, kind="preprocessor"):
    """`TextSettings` with all that they need to run, so that a saved model is self-contained."""

    tokenizer: Any = TextFields.tokenizer  # checked below, since it may come from a file
    tokenizer_model: np.ndarray | None = None
    """The bytes of the sentencepiece model."""
    sentence_rules: int = 1
    """Which rules of sentences.py split lines. Files from before there was a choice mean 1."""
    common_words: str = ""
    """The listed abbreviations that still end a sentence, with spaces between them. They are stored
    because the stop words that they come from may change."""
    merges_padding: bool = True
    """Whether a repeated `<s>` or `</s>` counts once. Older models learnt the repeats as <unk>."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tokenizer == "sentencepiece":
            require(self.tokenizer_model, np.uint8, None)
        elif self.tokenizer not in _TOKENIZERS or self.tokenizer_model is not None:
            raise ValueError(f"no tokeniser {self.tokenizer!r:.40} takes these settings")
        if not all(isinstance(getattr(self, name), bool) for name in _SWITCHES):
            raise ValueError(f"{', '.join(_SWITCHES)} are true or false")
        if self.language is not None and not re.fullmatch("[a-z]{2,3}", self.language):
            raise ValueError(f"{self.language!r:.40} is no language code")
        if self.sentence_rules not in range(1, _LATEST_RULES + 1):
            raise ValueError("its rules for sentence ends are those of a later lmcore")
        if not (isinstance(self.common_words, str) and isinstance(self.merges_padding, bool)):
            raise ValueError("common_words is a string, and merges_padding is true or false")

    @classmethod
    def upgraded(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return {"merges_padding": False} | fields

    @classmethod
    def of(cls, settings: "TextSettings") -> Self:
        """The one that these text settings describe."""
        return cls()._with({each.name: getattr(settings, each.name) for each in fields(TextFields)})

    def updated(self, settings: dict[str, Any]) -> Self:
        """With some of the `TextSettings` replaced."""
        from lmcore.text.settings import TextSettings

        parsed = TextSettings.parse(settings)
        return self._with({name: getattr(parsed, name) for name in settings})

    def _with(self, settings: dict[str, Any]) -> Self:
        if settings.get("lowercase") and settings.get("uppercase"):
            raise InputError("give --lowercase or --uppercase, not both")
        if settings.get("lowercase") or settings.get("uppercase"):
            settings = {"lowercase": False, "uppercase": False} | settings
        if not settings.get("sentences", self.sentences):
            settings |= {"sentence_rules": 1, "common_words": ""}
        elif not self.sentences or settings.get("language"):
            common = " ".join(common_words(settings.get("language", self.language)))
            settings |= {"sentence_rules": _LATEST_RULES, "common_words": common}
        path = settings.pop("tokenizer_model", None)
        if settings.get("tokenizer", self.tokenizer) != "sentencepiece":
            if path:
                raise InputError("--tokenizer-model goes with --tokenizer sentencepiece")
            return replace(self, tokenizer_model=None, **settings)
        if path:
            with open_bytes(path) as file:
                settings["tokenizer_model"] = np.frombuffer(model := file.read(), np.uint8)
            SentencePiece(model)  # refuses a wrong file before any text is read
        elif self.tokenizer_model is None:
            raise InputError(
                "the sentencepiece tokeniser needs its model file: --tokenizer-model FILE "
                "(or the option `tokenizer_model`)"
            )
        return replace(self, **settings)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        if self.tokenizer_model is None:
            return _shared_tokenizer(self.tokenizer)
        return SentencePiece(self.tokenizer_model.tobytes())

    @property
    def only_splits(self) -> bool:
        """Whether the tokens and sentences are just the words and lines of the text."""
        return self.tokenizer == "whitespace" and not self.sentences

    @property
    def folds_last(self) -> bool:
        """Whether it folds case, and only after the text is cut."""
        return (self.lowercase or self.uppercase) and not self._tokenizer.folds_first

    def fold(self, word: str) -> str:
        """Part of one token, with the changes that `apply` and the reader make to characters."""
        word = self._tokenizer.clean(word)
        word = _DIGIT.sub("0", word) if self.digits else word
        word = self.cased(word)
        return unicodedata.normalize("NFC", word) if self.normalize else word

    def cased(self, text: str) -> str:
        """The text in lower or upper case, if the settings ask for that."""
        if self.uppercase:
            return upper(text, self.language)
        return lower(text, self.language) if self.lowercase else text

    def marked(self, text: str) -> str:
        """The text with BREAK between the sentences of each line."""
        if self.sentence_rules == 1:
            return mark_sentences(text)
        return mark_sentences_in(text, self.language, self.common_words.split())

    def apply(
        self, text: str, between_sentences: str = " </s> <s> ", cut: Cut = Tokenizer.cut_lines
    ) -> str:
        """The same lines, with white space between tokens and ` </s> <s> ` between sentences.

        The result need not be in NFC: the reader composes each distinct word once.
        """
        text = self._tokenized(text, cut)
        has_markers = ">" in text and "s>" in text  # one character is found much faster
        if self.sentences:
            text = text.replace(BREAK, between_sentences)
        if self.merges_padding and has_markers:
            for marker, repeated in _PADDING.items():
                text = repeated.sub(marker, text)
        return text

    def _tokenized(self, text: str, cut: Cut) -> str:
        if self.only_splits:
            text = without_marks(text)
            text = _DIGIT.sub("0", text) if self.digits else text
            return self.cased(text)

        tokenizer = self._tokenizer
        text = cut(tokenizer, self._before_cut(text))
        if self.sentences and tokenizer.frees_punctuation:
            text = self.marked(text).replace(BREAK + " ", BREAK)
        return text if tokenizer.folds_first else self.cased(text)

    def _before_cut(self, text: str) -> str:
        text = self._tokenizer.clean(without_marks(text).replace(BREAK, " "))
        text = unicodedata.normalize("NFC", text) if self.normalize else text
        text = _DIGIT.sub("0", text) if self.digits else text
        text = self.marked(text) if self.sentences else text
        return self.cased(text) if self._tokenizer.folds_first else text

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each word of `apply(text)` lies in `text`; `<s>` and `</s>` have no entry.

        A token that stands for white space, such as ▁, gets that white space, which may be none.
        """
        tokenizer = self._tokenizer
        ruler = self._ruler(text)
        spans = []
        before = 0
        for sentence in self._before_cut(text).replace(BREAK, "\n").split("\n"):
            for start, end in self._words(tokenizer.locate(sentence)):
                first, last = (
                    bisect_right(ruler, before + start) - 1,
                    bisect_left(ruler, before + end),
                )
                spans.append((first, last) if start < end else (last, first))
            before += tokenizer.ruler(sentence)[-1]
        return spans

    def _ruler(self, text: str) -> list[int]:
        """The tokeniser's ruler, allowing for a fold that changes a size: ß to SS, or İ to i."""
        measure = self._tokenizer.ruler
        if not (self._tokenizer.folds_first and (self.uppercase or self.language in DOTLESS_I)):
            return measure(text)
        sizes = np.diff(measure(text)).tolist()
        for letter in _ACCENTED.finditer(text):
            sizes[letter.start()] += measure(self.cased(letter[0]))[-1] - measure(letter[0])[-1]
        return list(accumulate(sizes, initial=0))

    def _words(self, tokens: Iterable[Located]) -> Iterator[tuple[int, int]]:
        """Leave out the markers around sentences. The reader takes a stray one for a word."""
        opened = False
        closer = previous = None
        for token, start, end in tokens:
            token = self.cased(token) if len(token) <= 4 else token
            if self.merges_padding and token == previous and token in _PADDING:
                continue
            previous = token
            if token == "<s>" and (closer or not opened):
                closer = None
            else:
                if closer:
                    yield closer
                closer = (start, end) if token == "</s>" else None
                if not closer:
                    yield start, end
            opened = True

    def same_as(self, other: "Preprocessor") -> bool:
        """Whether the two make the same words of any text, however they bound its sentences."""
        names = [field.name for field in fields(TextFields)]
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def is_plain(self) -> bool:
        """Whether it only cuts at white space, as for a model that does not know its settings."""
        return not replace(self, normalize=True).flags()

    def flags(self) -> list[str]:
        """The command-line flags that ask for these settings."""
        flags = [f"--{name}" for name in _SWITCHES if name != "normalize" and getattr(self, name)]
        if self.language:
            flags.insert(0, f"--language {self.language}")
        if self.tokenizer != "whitespace":
            flags.insert(0, f"--tokenizer {self.tokenizer}")
        if self.tokenizer_model is not None:
            flags.append("--tokenizer-model FILE")
        return flags + ["--no-normalize"] * (not self.normalize)


@cache
def _shared_tokenizer(name: str) -> Tokenizer:
    return _TOKENIZERS[name]()
