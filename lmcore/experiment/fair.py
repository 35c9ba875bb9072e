"""A model as the table must see it, so that no row gains by what is not language modelling.

Where training could not teach how likely `<unk>` is, whatever raises it would win. Every row then
gives it the same probability u, and shares the rest among the known words as the model does:

    P'(<unk> | h) = u        P'(w | h) = (1 - u) P(w | h) / (S - P(<unk> | h))

S is 1, except in a file whose rounding makes its distributions sum to a little more.
"""

from dataclasses import replace

import numpy as np

from lmcore.base.threads import blocks
from lmcore.components.training import Training
from lmcore.model import Histories, Model
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate
from lmcore.text.vocabulary import UNK
from lmcore.text.word_list import MOST_NEW

_ROUNDING = 1.0001  # a smaller sum changes no digit of a table
_SUMMED = 1 << 30  # probabilities, to find a file's mean sum
_UNTRAINED = 0.01  # of its real share: the most that an untrained <unk> gets


class Fair(Model):
    """`base` with `share` as u, unless that is None, and with `total` as S."""

    def __init__(self, base: Model, share: float | None, total: float) -> None:
        self.base, self.share, self.total = base, share, total
        self.order, self.predicts_end = base.order, base.predicts_end
        self.vocabulary, self.word_memory = base.vocabulary, base.word_memory
        if share is not None:  # the spelt figures need set no more aside
            self.vocabulary = replace(base.vocabulary, new_share=0.0)

    def __getattr__(self, name: str) -> object:
        return getattr(self.base, name)

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        found = self.base.probabilities(histories, words)
        if self.share is None:
            return found / self.total
        unknown = self.base.probabilities(histories, np.full_like(words, UNK))
        return np.where(words == UNK, self.share, found * self._scale(unknown))

    def distributions(self, histories: Histories) -> np.ndarray:
        rows = self.base.distributions(histories)
        if self.share is None:
            return rows / self.total
        rows = rows * self._scale(rows[:, UNK])[:, None]
        rows[:, UNK] = self.share
        return rows

    def score(self, text: Corpus) -> np.ndarray:
        return np.where(self.scored(text), super().score(text), 0)

    def _scale(self, unknown: np.ndarray) -> np.ndarray:
        return (1 - (self.share or 0)) / np.maximum(self.total - unknown, 1e-12)


def fair(model: Model, data: Training, test: Corpus, total: float) -> Model:
    """The model itself, unless it needs a correction. `total` is the mean of its sums."""
    share = _unknown_share(model, data) if test.frequencies[UNK] else None
    total = total if total > _ROUNDING else 1.0
    return model if share is None and total == 1 else Fair(model, share, total)


def mean_sum(model: Model, test: Corpus, sampled: np.ndarray) -> float:
    """The factor by which its sums lower a perplexity: their geometric mean.

    If the `sampled` sums vary, as a quantised file's do, far more are taken.
    """
    if len(sampled) and np.ptp(sampled) > _ROUNDING - 1:
        size = len(model.vocabulary)
        histories = Histories(test, test.positions[:: 1 + len(test.positions) * size // _SUMMED])
        spans = blocks(len(histories), 1 + (1 << 22) // size)
        sampled = np.concatenate([model.distributions(histories[s]).sum(axis=1) for s in spans])
    return float(np.exp(np.log(np.maximum(sampled, 1e-9)).mean())) if len(sampled) else 1.0


def _unknown_share(model: Model, data: Training) -> float | None:
    """The share of unknown words that the training text predicts, unless the model learnt it."""
    text = data.corpus.recode(model.vocabulary)
    tokens = len(text.tokens) - len(text.lengths)
    share = text.frequencies[UNK] / tokens
    if model.vocabulary.same_words(data.vocabulary):  # these are all judged alike
        share, learnt = share + data.vocabulary.new_share, data.learns_unknown
    else:
        share = expected_unknown_rate(text.frequencies)
        own = model.probabilities(Histories.of(model.vocabulary, [[]]), np.array([UNK], np.int32))
        learnt = own[0] > _UNTRAINED * share
    return None if learnt else float(np.clip(share, 1 / (tokens + 2), MOST_NEW))
