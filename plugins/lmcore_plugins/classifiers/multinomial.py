"""Multinomial naive Bayes with a Dirichlet prior (Clinchant and Gaussier, section 5.2.1)."""

import numpy as np
import scipy
from pydantic import Field

from lmcore import Classifier, Labelled, LinearScorer, hookimpl
from lmcore.toolkit import Sparse


def leave_one_out_mu(counts: Sparse, background: np.ndarray) -> float:
    """The mu that best predicts each word from the rest of its document (Zhai and Lafferty).

    It maximises the sum of x log((x - 1 + mu p_g) / (l - 1 + mu)), between 1 and the length of
    the collection.
    """
    lengths = counts.sum(axis=1)
    lengths = lengths[lengths > 0]
    repeated = counts.data > 1
    x, p = counts.data[repeated], background[counts.indices[repeated]]
    singles = counts.nnz - len(x)  # each adds log(mu), and a constant

    def loss(log_mu: float) -> float:
        mu = np.exp(log_mu)
        words = (x * np.log(x - 1 + mu * p)).sum() + singles * log_mu
        return (lengths * np.log(lengths - 1 + mu)).sum() - words

    # On a few short documents the likelihood rises for ever, and the words would count for nothing.
    bounds = 0, np.log(lengths.sum() + 1)
    return float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=bounds, method="bounded").x))


class Multinomial(Classifier):
    """Naive Bayes over word counts, smoothed towards the whole collection.

    A class scores `ln P(class) + sum ln((x + mu g) / (l + mu))` over the document's tokens. x is
    the word's count in the class, l the class's length, and g the word's share of the collection.
    """

    name = "multinomial"
    sweep = "mu", [10**power for power in range(8)]

    mu: float | None = Field(None, ge=1e-9, le=1e15)
    """The weight of the prior, in words. Default: the best by leave-one-out likelihood."""

    def fit(self, data: Labelled) -> LinearScorer:
        background = data.frequencies / data.frequencies.sum()
        mu = self.mu or leave_one_out_mu(data.counts, background)
        # log p(i|c) = log p_g + log(1 + x / (mu p_g)) - log(1 + l_c / mu); all classes share p_g.
        weights = data.class_counts.copy()
        weights.data = np.log1p(weights.data / (mu * background[weights.indices]))
        per_word = -np.log1p(data.class_counts.sum(axis=1) / mu)
        return LinearScorer(weights, per_word, bias=np.log(data.sizes / len(data)))


@hookimpl
def lmcore_classifiers() -> list[type[Classifier]]:
    return [Multinomial]
