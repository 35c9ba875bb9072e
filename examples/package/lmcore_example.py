"""A smoother with a model of its own, a similarity source and an evaluator.

Install this folder with pip. Then `lmcore compare experiment.toml` uses all three on ../train.txt.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

import lmcore
from lmcore.toolkit import nested


@dataclass(eq=False)
class TwoOrders(lmcore.Model, kind="example-two-orders"):  # with a kind, it can be saved
    base: lmcore.Model
    short: lmcore.Model
    weight: float

    def __post_init__(self):
        super().__post_init__()
        self.vocabulary = self.base.vocabulary
        self.order = max(self.base.order, self.short.order)
        self.word_memory = self.base.word_memory  # bursty's, for new words

    def probabilities(self, histories, words):
        base, short = (model.probabilities(histories, words) for model in (self.base, self.short))
        return (1 - self.weight) * base + self.weight * short

    def distributions(self, histories):  # optional: it makes ranking faster
        base, short = (model.distributions(histories) for model in (self.base, self.short))
        return (1 - self.weight) * base + self.weight * short


class Hedged(lmcore.Smoother):
    """Any smoother, mixed with a Kneser-Ney bigram by the weight that suits validation text."""

    name = "hedged"
    fits_weights = True

    base: lmcore.Smoother = nested("witten-bell")
    """The smoother to improve."""

    def fit(self, data):
        both = self.base, lmcore.Smoother.parse({"use": "kneser-ney", "order": 2})
        base, short = (10 ** data.tuning.fit(each).score(data.tuning.valid) for each in both)
        weights = np.linspace(0, 1, 21)
        best = max(weights, key=lambda w: np.log((1 - w) * base + w * short).sum())
        return TwoOrders(*map(data.fit, both), float(best))


class Endings(lmcore.SimilaritySource):
    """A word is like the most frequent words that end as it does."""

    name = "endings"

    letters: int = Field(3, ge=1)
    """The length of an ending."""

    def build(self, data):
        groups = defaultdict(list)
        for word in data.vocabulary:  # the most frequent come first
            groups[word[-self.letters :]].append(word)
        pairs = [(a, b, 1.0) for group in groups.values() for a in group for b in group[:6]]
        return lmcore.Thesaurus.from_pairs(data.vocabulary, pairs)


class Surprises(lmcore.Evaluator):
    """The share of tokens that take a model by surprise."""

    name = "surprises"
    better: ClassVar = {"surprise_rate": ("lower", "share of surprises")}

    bits: float = 15.0
    """The surprisal above which a token counts."""

    def statistics(self, model, test, counts):
        surprising = -model.score(test) * np.log2(10) > self.bits
        tokens = np.diff(test.sentences) - 1  # <s> is not predicted
        return np.column_stack([test.sum_by_sentence(surprising), tokens])

    def summary(self, sums):
        return {"surprise_rate": sums[0] / sums[1]}


@lmcore.hookimpl
def lmcore_smoothers():
    return [Hedged]


@lmcore.hookimpl
def lmcore_similarity_sources():
    return [Endings]


@lmcore.hookimpl
def lmcore_evaluators():
    return [Surprises]
