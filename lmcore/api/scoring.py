"""Scoring whole texts: their perplexity, and the sums that it comes from."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from lmcore.base.progress import progress
from lmcore.base.threads import stream_map
from lmcore.model import Model, bits_per_character, perplexity_of
from lmcore.ngrams.spelling import spelt_at
from lmcore.storage.snapshot import mapped_files
from lmcore.text.characters import character_counts
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import unknown_word_warning
from lmcore.text.input import inputs, text_blocks
from lmcore.text.preprocess import Preprocessor
from lmcore.text.raw_text import warn_if_wrapped
from lmcore.text.reader import Piece, encode, encode_each, no_words, read_corpus
from lmcore.text.settings import Reading
from lmcore.text.sources import Block, Text
from lmcore.text.vocabulary import BOS, UNK, Vocabulary

logger = logging.getLogger(__name__)
_SAMPLED_TYPES = 2000  # unknown words kept, to guess why there are so many
_BLOCK_BYTES = 1 << 23  # each distinct word of a block is looked up, so larger blocks are faster
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 200, 2000


class TextModel(Protocol):
    """What scoring needs of a `LanguageModel`."""

    model: Model
    preprocessor: Preprocessor
    recipe: dict[str, Any]


@dataclass
class Totals:
    """The sums that a perplexity comes from. Those of the parts of a text add up."""

    log10: float = 0.0
    log10_known: float = 0.0
    tokens: int = 0
    oovs: int = 0
    sentences: int = 0
    log10_spelt: float = 0.0
    characters: int = 0
    unknown_words: Counter[str] = field(default_factory=Counter)
    """A sample of the unknown words, with their counts in it."""

    @classmethod
    def of(cls, model: Model, text: Corpus, scores: np.ndarray) -> Self:
        """The totals of a text, given `model.score(text)`."""
        unknown = text.tokens == UNK
        sentences = int(np.count_nonzero(text.tokens == BOS))
        tokens = int(np.count_nonzero(model.scored(text)))
        known = float(scores.sum(where=~unknown))
        places = np.flatnonzero(unknown)
        log10 = known + float(scores[places].sum())
        spelt = known + float(spelt_at(text, places, scores[places]).sum())
        characters = int(character_counts(text).sum())
        return cls(log10, known, tokens, len(places), sentences, spelt, characters)

    def sample_unknown(self, spelling: bytes, raw: np.ndarray, tokens: np.ndarray) -> Self:
        """Keep a sample of the words that are `<unk>` in `tokens`.

        `raw` is the same text in ids of its own, and `spelling` has their words, one a line.
        """
        sample = raw[tokens == UNK][:_SAMPLED_TYPES]
        # Ids go by first appearance, so only the start of the spelling is needed.
        words = spelling.split(b"\n", int(sample.max(initial=0)) + 1)
        self.unknown_words.update(words[number].decode() for number in sample.tolist())
        return self

    def add(self, other: "Totals") -> None:
        """Add the totals of more text to these."""
        for name in vars(self).keys() - {"unknown_words"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        if len(self.unknown_words) < _SAMPLED_TYPES:
            self.unknown_words += other.unknown_words

    def summary(self) -> dict[str, Any]:
        """What `lmcore perplexity --json` prints. An undefined figure is None."""
        return {
            "perplexity": perplexity_of(self.log10, self.tokens),
            "perplexity_known": perplexity_of(self.log10_known, self.tokens - self.oovs),
            "log10": self.log10 if math.isfinite(self.log10) else None,
            "tokens": self.tokens,
            "oovs": self.oovs,
            "sentences": self.sentences,
            "log10_spelt": self.log10_spelt if math.isfinite(self.log10_spelt) else None,
            "bits_per_character": bits_per_character(self.log10_spelt, self.characters),
            "characters": self.characters,
        }

    def warn_of_unknown_words(
        self, lm: TextModel, from_python: bool = False, name: object = None
    ) -> bool:
        """Log a warning, with a likely cause, if far more words are unknown than was expected.

        Where there are several models, `name` says which one is meant.
        """
        expected = lm.recipe.get("text", {}).get("unknown_rate")
        # The warning compares these counts with the whole text's, so scale the sample up.
        scale = self.oovs / max(self.unknown_words.total(), 1)
        words = {word: round(count * scale) for word, count in self.unknown_words.items()}
        known = lm.model.vocabulary
        warning = unknown_word_warning(
            words, self.tokens, known, lm.preprocessor, expected, sentences=self.sentences
        )
        if warning:
            keywords = " In Python, flags are keywords." * (from_python and " --" in warning)
            logger.warning((f"{name}: " if name else "") + warning + keywords)
        return bool(warning)


class UnknownWordWatch:
    """Gives one model's warning about unknown words at most once, however many calls score."""

    def __init__(self) -> None:
        self.known = 0
        """Tokens that the caller found to be known, and counted here to spare a call of `add`."""
        self._warned = False
        self._due = 5  # unknown words until the next look. It doubles, so looks cost little.
        self._totals = Totals()
        self._lines: list[str] = []
        self._lock = threading.Lock()

    def add(self, lm: TextModel, lines: Sequence[str], ids: list[int] | np.ndarray) -> None:
        """Take note of some lines that were scored as these ids."""
        if self._warned or not self._lock.acquire(blocking=False):  # a sample will do
            return
        try:
            if isinstance(ids, list):  # faster, for a few
                opened, unknown = ids.count(BOS), ids.count(UNK)
            else:
                opened, unknown = int((ids == BOS).sum()), int((ids == UNK).sum())
            self._totals.tokens += len(ids) - opened + self.known
            self.known = 0
            self._totals.oovs += unknown
            if unknown and len(self._lines) < _SAMPLED_LINES:
                spread = lines[:: 1 + len(lines) // _SAMPLED_LINES]
                self._lines += [line[:_SAMPLED_CHARACTERS] for line in spread]
            if self._totals.oovs >= self._due:
                piece, starts = encode_each(self._lines, lm.preprocessor)
                tokens = piece.corpus(lm.model.vocabulary, starts).tokens
                self.check(lm, self._totals.sample_unknown(piece.spelling, piece.tokens, tokens))
                self._due, self._totals, self._lines = 2 * self._due, Totals(), []
        finally:
            self._lock.release()

    def check(self, lm: TextModel, totals: Totals) -> None:
        """Warn if these totals call for it, unless that was done before."""
        self._warned = self._warned or totals.warn_of_unknown_words(lm, from_python=True)


def with_original(piece: Piece, vocabulary: Vocabulary, documents: np.ndarray) -> Corpus:
    """A piece in a model's ids. It keeps its own words as `original`, so they can be spelt."""
    words = Vocabulary(np.frombuffer(piece.spelling, np.uint8))
    return Corpus(words, piece.tokens, documents).recode(vocabulary)


def text_totals(lm: TextModel, text: Text, reading: Reading) -> Totals:
    """Score a text, carrying context through each document. It streams where the model allows."""
    model, totals, mapped = lm.model, Totals(), mapped_files(lm)

    def block_totals(block: Block) -> Totals:
        with mapped:
            piece = encode(block, lm.preprocessor)
            corpus = with_original(piece, model.vocabulary, np.array([0, len(piece.tokens)]))
            found = Totals.of(model, corpus, model.score(corpus))
        return found.sample_unknown(piece.spelling, piece.tokens, corpus.tokens)

    text = (files := inputs(text, reading)) or text
    if lm.preprocessor.sentences:  # otherwise the model itself may have been trained on such lines
        warn_if_wrapped(files)
    with progress("Scoring"):
        if model.uses_document:
            raw = read_corpus(text, lm.preprocessor, reading)
            with mapped:
                corpus = raw.recode(model.vocabulary)
                totals = Totals.of(model, corpus, model.score(corpus))
            totals.sample_unknown(raw.vocabulary.text.tobytes(), raw.tokens, corpus.tokens)
        else:
            for found in stream_map(block_totals, text_blocks(text, reading, size=_BLOCK_BYTES)):
                totals.add(found)
    if not totals.sentences:
        raise no_words(text)
    return totals
