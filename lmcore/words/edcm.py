"""Laws of a whole document given its length: Elkan's EDCM, and the multinomial beside it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lmcore.words.occurrences import Occurrences
from lmcore.words.solve import falling_root


@dataclass(frozen=True)
class EDCM:
    """Q(d) = n! Γ(s) / Γ(s + n) times beta_i / x_i for each word present.

    s sums beta over the whole vocabulary. Q is a lower bound on the Dirichlet compound multinomial
    with the same beta, so it sums to a little under 1 over the documents of length n.
    """

    beta: np.ndarray

    @classmethod
    def fit(cls, data: Occurrences) -> Self:
        """Beta is proportional to document frequency, and s makes Q expect as many word types."""
        from scipy.special import digamma

        types = data.document_frequency.sum()
        lengths, documents = np.unique(data.lengths, return_counts=True)

        def slope(s: np.ndarray) -> np.ndarray:
            return types - s * ((digamma(s + lengths) - digamma(s)) @ documents)

        return cls(falling_root(slope, 1, 1e-6, 1e8) * data.document_frequency / types)

    def log_likelihood(self, data: Occurrences) -> float:
        from scipy.special import gammaln, xlogy

        s, n = self.beta.sum(), data.lengths
        words = xlogy(data.document_frequency, self.beta) - data.total(np.log(data.x.clip(1)))
        return float((gammaln(n + 1) + gammaln(s) - gammaln(s + n)).sum() + words.sum())

    def marginal(self, word: int, length: int) -> np.ndarray:
        """P(x) for x = 0 to `length`, with the other words pooled into one.

        The paper's marginal lacks the factor 1 / (n - x)!. With it, a_n rises only for small x.
        """
        from scipy.special import gammaln, softmax

        x = np.arange(length + 1)
        logs = gammaln(self.beta.sum() - self.beta[word] + length - x) - gammaln(length - x + 1)
        with np.errstate(divide="ignore"):
            logs[1:] += np.log(self.beta[word] / x[1:])
        return softmax(logs)


@dataclass(frozen=True)
class Multinomial:
    p: np.ndarray

    @classmethod
    def fit(cls, data: Occurrences) -> Self:
        return cls(data.frequency / data.frequency.sum())

    def log_likelihood(self, data: Occurrences) -> float:
        from scipy.special import gammaln, xlogy

        words = xlogy(data.frequency, self.p) - data.total(gammaln(data.x + 1))
        return float(gammaln(data.lengths + 1).sum() + words.sum())
