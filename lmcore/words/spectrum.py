"""The frequency spectrum, and the generalised Zipf family (Clinchant and Gaussier, equation 2)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_STEP = 0.2
_LOG_T = np.arange(-40, 10, _STEP)
_T = np.exp(_LOG_T)
_LOG_SATURATION = np.log(-np.expm1(-_T))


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
        from scipy.special import logsumexp

        terms = self.gamma * _LOG_T + power * _LOG_SATURATION
        # Below the grid the terms fall by a constant factor, so the first stands for them all.
        terms[0] -= np.log(-np.expm1(-(self.gamma + power) * _STEP))
        return logsumexp(terms - np.multiply.outer(m + self.beta - self.delta, _T), axis=-1)

    @classmethod
    def fit(cls, m: np.ndarray, words: np.ndarray) -> "GeneralisedZipf":
        """The maximum-likelihood member for a spectrum."""
        from scipy.optimize import minimize

        def member(free: np.ndarray) -> "GeneralisedZipf":
            tail, head, delta = np.exp(free[0]), np.exp(free[1]), free[2]
            return cls(float(head + delta - 1), float(tail - delta + 1), float(delta))

        def cost(free: np.ndarray) -> float:
            return -np.average(member(free).log_share(m), weights=words)

        bounds = [(-4, 3), (-5, 10), (-20, 20)]
        return member(minimize(cost, [0, 0, 1], method="L-BFGS-B", bounds=bounds, tol=1e-12).x)
