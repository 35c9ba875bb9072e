"""Measures of burstiness, and the frequency spectrum with its generalised Zipf family."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lmcore.base.threads import blocks
from lmcore.words.occurrences import Occurrences

_STEP = 0.2
_LOG_T = np.arange(-40, 10, _STEP)
_T = np.exp(_LOG_T)
_LOG_SATURATION = np.log(-np.expm1(-_T))


def burstiness_level(ratios: np.ndarray) -> np.ndarray:
    """The paper's test (property 2): the least n from which a_n rises, or -1 if it ends not rising.

    The last axis holds a_0, a_1... The geometric law, whose a_n is constant, gets -1.
    """
    rises = np.diff(ratios, axis=-1) > 0
    run = np.cumprod(rises[..., ::-1], axis=-1).sum(axis=-1)
    return np.where(run > 0, rises.shape[-1] - run, -1)


def observed_ratios(histogram: np.ndarray) -> np.ndarray:
    """a_n from the documents that hold a word 0, 1, 2... times; NaN where none holds it n times."""
    return np.append(histogram[1:], 0) / np.where(histogram > 0, histogram, np.nan)


def observed_continuation(histogram: np.ndarray) -> np.ndarray:
    """P(x >= n + 1 | x >= n), which rises with n for a bursty word (definition 1)."""
    at_least = np.cumsum(histogram[::-1])[::-1]
    return np.append(at_least[1:], 0) / at_least


def church_gale(data: Occurrences) -> np.ndarray:
    """E[x] / P(x >= 1), or F/D: a word's mean count in the documents that hold it.

    It is taken from the data, since the BNB has no finite mean.
    """
    return data.frequency / np.maximum(data.document_frequency, 1)


def concentration(data: Occurrences) -> np.ndarray:
    """Church and Gale's measure over its value for a word scattered at random, which thus has 1.

    F/D itself is highest for the commonest words. Chance allows for each document's length.
    """
    frequencies, which = np.unique(data.frequency, return_inverse=True)
    lengths, documents = np.unique(data.lengths, return_counts=True)
    elsewhere = 1 - lengths / data.lengths.sum()
    expected = np.empty(len(frequencies))
    for span in blocks(len(frequencies), 256):
        expected[span] = (1 - elsewhere ** frequencies[span, None]) @ documents
    return expected[which] / np.maximum(data.document_frequency, 1)


def normalisation_l(n: ArrayLike) -> np.ndarray:
    """Laplace's probability of one more occurrence after n: n / (n + 1)."""
    return np.divide(n, np.add(n, 1))


def normalisation_b(n: ArrayLike, frequency: ArrayLike, documents: ArrayLike) -> np.ndarray:
    """The same by a ratio of Bernoulli processes: 1 - (F + 1) / (D (n + 1)).

    It is negative, and so no probability, while n + 1 is below about F/D.
    """
    return 1 - np.add(frequency, 1) / np.multiply(documents, np.add(n, 1))


def frequency_spectrum(frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frequency m that occurs, and V(m): the number of words seen exactly m times."""
    return np.unique(frequencies[frequencies > 0], return_counts=True)


@dataclass(frozen=True)
class GeneralisedZipf:
    """The share of the vocabulary that is seen m times. By default Zipf's 1 / (m (m + 1)).

    The integrals converge when gamma + delta > 1 and delta < beta + 1.
    """

    beta: float = 1.0
    gamma: float = 1.0
    delta: float = 1.0

    def log_share(self, m: ArrayLike) -> np.ndarray:
        return self._log_integral(self.delta, np.asarray(m)) - self._log_integral(self.delta - 1, 1)

    def share(self, m: ArrayLike) -> np.ndarray:
        return np.exp(self.log_share(m))

    def _log_integral(self, power: float, m: np.ndarray | int) -> np.ndarray:
        """Of t^(gamma - 1) (1 - e^-t)^power e^-(m + beta - delta) t, where t = log(1 + x).

        The trapezoid rule in log t converges geometrically.
        """
        terms = self.gamma * _LOG_T + power * _LOG_SATURATION
        # Below the grid the terms fall by a constant factor, so the first stands for them all.
        terms[0] -= np.log(-np.expm1(-(self.gamma + power) * _STEP))
        decay = np.multiply.outer(m + self.beta - self.delta, _T)
        return scipy.special.logsumexp(terms - decay, axis=-1)

    @classmethod
    def fit(cls, m: np.ndarray, words: np.ndarray) -> "GeneralisedZipf":
        """The maximum-likelihood member for a spectrum."""

        def member(free: np.ndarray) -> "GeneralisedZipf":
            tail, head, delta = np.exp(free[0]), np.exp(free[1]), free[2]
            return cls(float(head + delta - 1), float(tail - delta + 1), float(delta))

        def cost(free: np.ndarray) -> float:
            return -np.average(member(free).log_share(m), weights=words)

        bounds = [(-4, 3), (-5, 10), (-20, 20)]
        best = scipy.optimize.minimize(cost, [0, 0, 1], method="L-BFGS-B", bounds=bounds, tol=1e-12)
        return member(best.x)
