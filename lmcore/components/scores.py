"""A model's scores of a text: an array of each figure by token, and their sums."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lmcore.model import BITS, Model, bits_per_character, perplexity_of
from lmcore.ngrams.spelling import spelt_scores
from lmcore.storage.snapshot import mapped_files
from lmcore.text.characters import character_counts
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, UNK


@dataclass(eq=False, repr=False)
class Scores:
    """Each array has an entry for each of `tokens`. At `<s>`, which is not predicted, it is 0.

    Attributes:
        model: What gave the scores.
        text: The text in the model's ids.
        log10: The log10 probability of each token. An unknown word gets that of `<unk>`.
    """

    model: Model
    text: Corpus
    log10: np.ndarray

    @classmethod
    def of(cls, model: Model, text: Corpus) -> Self:
        """Score a text that is in the ids of any vocabulary."""
        with mapped_files(model):
            text = text.recode(model.vocabulary)
            return cls(model, text, model.score(text))

    @cached_property
    def tokens(self) -> list[str]:
        """The tokens as the text has them, with `<s>` and `</s>`."""
        text = self.text.original or self.text
        words = text.vocabulary.words
        return [words[number] for number in text.tokens.tolist()]

    @cached_property
    def log10_spelt(self) -> np.ndarray:
        """`log10`, with the cost of spelling each unknown word."""
        with mapped_files(self.model):
            return spelt_scores(self.text, self.log10, self.model)

    @property
    def surprisal(self) -> np.ndarray:
        """`log10_spelt` in bits."""
        return 0 - self.log10_spelt * BITS  # 0 - x is never -0.0

    @cached_property
    def orders(self) -> np.ndarray:
        """The length of the longest n-gram that matched."""
        with mapped_files(self.model):
            return self.model.matched_orders(self.text)

    @cached_property
    def scored(self) -> np.ndarray:
        """Whether the token counts towards perplexity."""
        with mapped_files(self.model):
            return self.model.scored(self.text)

    @cached_property
    def unknown(self) -> np.ndarray:
        """Whether the model reads the token as `<unk>`."""
        return self.text.tokens == UNK

    @cached_property
    def characters(self) -> np.ndarray:
        """The token's length, as `bits_per_character` counts it."""
        return character_counts(self.text)

    def by_document(self, values: np.ndarray) -> np.ndarray:
        """One of the arrays, summed over each document: each string, for `lm.scores`."""
        return np.add.reduceat(values, self.text.documents[:-1])

    def sums(self) -> dict[str, Any]:
        """What `summary` comes from. The sums of a text's blocks add up to its own."""
        known = float(self.log10.sum(where=~self.unknown))
        return {
            "log10": known + float(self.log10[self.unknown].sum()),
            "log10_known": known,
            "log10_spelt": float(self.log10_spelt.sum()),
            "tokens": int(np.count_nonzero(self.scored)),
            "oovs": int(np.count_nonzero(self.unknown)),
            "sentences": int(np.count_nonzero(self.text.tokens == BOS)),
            "characters": int(self.characters.sum()),
        }

    def summary(self) -> dict[str, Any]:
        """The figures of `lmcore perplexity --json`. An undefined one is None."""
        return summary_of(self.sums())


def summary_of(sums: Mapping[str, Any]) -> dict[str, Any]:
    """`Scores.summary`, from `Scores.sums`."""
    return {
        "perplexity": perplexity_of(sums["log10"], sums["tokens"]),
        "perplexity_known": perplexity_of(sums["log10_known"], sums["tokens"] - sums["oovs"]),
        "log10": finite(sums["log10"]),
        **{name: sums[name] for name in ("tokens", "oovs", "sentences")},
        "log10_spelt": finite(sums["log10_spelt"]),
        "bits_per_character": bits_per_character(sums["log10_spelt"], sums["characters"]),
        "characters": sums["characters"],
    }


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
