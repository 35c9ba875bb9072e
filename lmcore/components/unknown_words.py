"""Counting the unknown words of what is scored, to warn when there are too many."""

import logging
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from lmcore.model import Model
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import unknown_word_warning
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import corpus_of_strings
from lmcore.text.sources import as_line
from lmcore.text.vocabulary import BOS, UNK

logger = logging.getLogger(__name__)
_SAMPLED_WORDS = 2000  # enough to guess why the words are unknown
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 200, 2000


class TextModel(Protocol):
    """What scoring needs of a `LanguageModel`."""

    model: Model
    preprocessor: Preprocessor
    recipe: dict[str, Any]


@dataclass
class UnknownWords:
    """How many of a text's tokens are unknown, and a sample of those with their counts in it."""

    tokens: int = 0
    oovs: int = 0
    sentences: int = 0
    sample: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, text: Corpus) -> Self:
        """Of a text in a model's ids."""
        own, sentences = text.original or text, int(np.count_nonzero(text.tokens == BOS))
        unknown = own.tokens[text.tokens == UNK]
        ids = unknown[:_SAMPLED_WORDS]
        # Ids go by first appearance, so only the first words need to be split off.
        words = own.vocabulary.text.tobytes().split(b"\n", int(ids.max(initial=0)) + 1)
        sample = Counter(words[number].decode() for number in ids.tolist())
        return cls(len(text.tokens) - sentences, len(unknown), sentences, sample)

    def add(self, other: "UnknownWords") -> None:
        """Count more text."""
        self.tokens += other.tokens
        self.oovs += other.oovs
        self.sentences += other.sentences
        if len(self.sample) < _SAMPLED_WORDS:
            self.sample += other.sample

    def warning(self, model: Model, settings: Preprocessor, expected: float | None) -> str | None:
        """What to say, with a likely cause, if their share is far above the expected one."""
        # The warning compares these counts with the whole text's, so scale the sample up.
        scale = self.oovs / max(self.sample.total(), 1)
        words = {word: round(count * scale) for word, count in self.sample.items()}
        with mapped_files(model):
            return unknown_word_warning(
                words, self.tokens, model.vocabulary, settings, expected, sentences=self.sentences
            )

    def warn(self, lm: TextModel, from_python: bool = False, name: object = None) -> bool:
        """Log any `warning`. Where there are several models, `name` says which one is meant."""
        expected = lm.recipe.get("text", {}).get("unknown_rate")
        if warning := self.warning(lm.model, lm.preprocessor, expected):
            keywords = " In Python, flags are keywords." * (from_python and " --" in warning)
            logger.warning((f"{name}: " if name else "") + warning + keywords)
        return bool(warning)


class UnknownWordWatch:
    """Gives one model's warning about unknown words at most once, however many calls score."""

    def __init__(self) -> None:
        self.known = 0
        """Known tokens since the last look. A caller may count them here, to spare a call."""
        self._warned = False
        self._due = 5  # unknown words until the next look. It doubles, so looks cost little.
        self._counted = UnknownWords()
        self._lines: list[str] = []
        self._lock = threading.Lock()

    def add(self, lm: TextModel, lines: Sequence[str], ids: list[int] | np.ndarray) -> None:
        """Take note of some lines that were scored as these ids."""
        if self._warned:
            return
        if isinstance(ids, list):  # faster, for a few
            opened, unknown = ids.count(BOS), ids.count(UNK)
        else:
            opened, unknown = int((ids == BOS).sum()), int((ids == UNK).sum())
        self.known += len(ids) - opened - unknown
        if unknown:
            self._counted.oovs += unknown
            self._look(lm, lines)

    def add_line(self, lm: TextModel, line: str | bytes, tokens: int, unknown: int) -> None:
        """`add` for one line with this many tokens, of which some are unknown."""
        if self._warned:
            return
        self.known += tokens - unknown
        self._counted.oovs += unknown
        if len(self._lines) < _SAMPLED_LINES or self._counted.oovs >= self._due:
            self._look(lm, [as_line(line)])

    def _look(self, lm: TextModel, lines: Sequence[str]) -> None:
        """Sample lines that have unknown words, and judge their share if that is due."""
        if self._warned or not self._lock.acquire(blocking=False):  # a sample will do
            return
        try:
            if len(self._lines) < _SAMPLED_LINES:
                spread = lines[:: 1 + len(lines) // _SAMPLED_LINES]
                self._lines += [line[:_SAMPLED_CHARACTERS] for line in spread]
            if self._counted.oovs >= self._due:
                counted, self._counted = self._counted, UnknownWords()
                counted.tokens, self.known = self.known + counted.oovs, 0
                text = corpus_of_strings(self._lines, lm.preprocessor).recode(lm.model.vocabulary)
                counted.sample = UnknownWords.of(text).sample
                self.check(lm, counted)
                self._due, self._lines = 2 * self._due, []
        finally:
            self._lock.release()

    def check(self, lm: TextModel, unknown: UnknownWords) -> None:
        """Warn if these words call for it, unless that was done before."""
        self._warned = self._warned or unknown.warn(lm, from_python=True)
