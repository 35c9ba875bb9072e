"""Laws of the occurrences of words in a document (Clinchant and Gaussier, sections 2 and 4).

A `Law` is of x, one word's count. It holds an array for each parameter, with an entry a word, and
its methods broadcast. `EDCM` and `Multinomial` are laws of a whole document, given its length.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lmcore.words.occurrences import Occurrences

MIN_R, MAX_R = 1e-12, 1e6
"""The bounds of r. A word that is no burstier than chance has no finite best r."""

_MOST_STEPS = 200
_LONGEST_STEP = 2.0
_TOLERANCE = 1e-7  # in log-likelihood


@dataclass(frozen=True)
class Law:
    """A distribution for each word: `law = Poisson.fit(data)`, then `law[word_id].pmf(x)`."""

    name: ClassVar[str]
    fitted: ClassVar[int] = 1
    """Parameters fitted for each word."""

    @classmethod
    def fit(cls, data: Occurrences) -> Self:
        """The maximum-likelihood parameters of every word."""
        distinct, like = data.distinct()
        return cls._fit(distinct)[like]

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        raise NotImplementedError

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        """The natural logarithm of P(x)."""
        raise NotImplementedError

    def ratio(self, n: np.ndarray) -> np.ndarray:
        """a_n = P(n + 1) / P(n). The word is bursty where this rises with n."""
        raise NotImplementedError

    def pmf(self, x: ArrayLike) -> np.ndarray:
        """P(x)."""
        return np.exp(self.log_pmf(x))

    def log_likelihood(self, data: Occurrences) -> np.ndarray:
        """The natural log-likelihood of each word's counts."""
        with np.errstate(invalid="ignore"):
            return data.total(np.where(data.documents > 0, self[data.words].log_pmf(data.x), 0))

    def parameters(self) -> dict[str, np.ndarray]:
        """Each parameter's array, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getitem__(self, words: Any) -> Self:
        """The law of one word id, or of an array of them."""
        return type(self)(*(np.asarray(value)[words] for value in self.parameters().values()))


@dataclass(frozen=True)
class Binomial(Law):
    """Successes in `trials` draws of chance p. `fit` takes the longest document's length."""

    name = "binomial"
    trials: np.ndarray
    p: np.ndarray

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        trials = np.full(len(data), max(data.lengths.max(), 1))
        return cls(trials, data.mean / trials)

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        return scipy.stats.binom.logpmf(x, self.trials, self.p)

    def ratio(self, n: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.maximum(self.trials - n, 0) * self.p / ((n + 1) * (1 - self.p))


@dataclass(frozen=True)
class Poisson(Law):
    """P(x) = mean^x e^-mean / x!: words scattered at random. It is never bursty."""

    name = "poisson"
    mean: np.ndarray

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        return cls(data.mean)

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        return scipy.stats.poisson.logpmf(x, self.mean)

    def ratio(self, n: np.ndarray) -> np.ndarray:
        return self.mean / (n + 1)


@dataclass(frozen=True)
class Geometric(Law):
    """P(x) = p (1 - p)^x."""

    name = "geometric"
    p: np.ndarray

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        return cls(1 / (1 + data.mean))

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        return scipy.stats.geom.logpmf(x, self.p, loc=-1)

    def ratio(self, n: np.ndarray) -> np.ndarray:
        return (1 - self.p) * np.ones_like(n)


@dataclass(frozen=True)
class NegativeBinomial(Law):
    """P(x) = Γ(r + x) / (x! Γ(r)) (1 - beta)^r beta^x. It is bursty when r < 1."""

    name = "negative-binomial"
    fitted = 2
    r: np.ndarray
    beta: np.ndarray

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        from scipy.special import digamma

        mean = data.mean

        def slope(r: np.ndarray) -> np.ndarray:  # with beta at its best for this r
            rising = digamma(r[data.words] + data.x) - digamma(r)[data.words]
            return data.total(rising) - len(data.lengths) * np.log1p(mean / r)

        # There is a root only if the variance is above the mean.
        spread = data.total(data.x * (data.x - 1.0)) > data.frequency * mean
        r = np.where(spread, falling_root(slope, len(data), MIN_R, MAX_R), MAX_R)
        return cls(r, mean / (mean + r))

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        return scipy.stats.nbinom.logpmf(x, self.r, 1 - self.beta)

    def ratio(self, n: np.ndarray) -> np.ndarray:
        return self.beta * (self.r + n) / (n + 1)


@dataclass(frozen=True)
class BetaNegativeBinomial(Law):
    """The BNB, equation 4: P(x) = r / ((r + x) (r + x + 1)). It is always bursty.

    Its mean is infinite.
    """

    name = "bnb"
    r: np.ndarray

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        # The paper's fixed point diverges. This is the root of r times the derivative.
        def slope(r: np.ndarray) -> np.ndarray:
            r = r[data.words]
            return data.total(data.x / (r + data.x) - r / (r + data.x + 1))

        return cls(falling_root(slope, len(data), MIN_R, data.x.max() + 1.0))

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        return np.log(self.r / (self.r + x)) - np.log1p(self.r + x)

    def ratio(self, n: np.ndarray) -> np.ndarray:
        return (self.r + n) / (self.r + n + 2)


@dataclass(frozen=True)
class GeneralBetaNegativeBinomial(Law):
    """Equation 3: a negative binomial whose beta is drawn from Beta(a, b).

    Exchanging r and a leaves the law unchanged, so the fit gives r <= a. scipy's
    `betanbinom(r, b, a)` is this law for whole r only. It is bursty if r <= 1, and otherwise from
    some n on. The BNB is the case a = b = 1.
    """

    name = "general-bnb"
    fitted = 3
    r: np.ndarray
    a: np.ndarray
    b: np.ndarray

    LOW: ClassVar = np.array([MIN_R, MIN_R, 1e-2])
    HIGH: ClassVar = np.array([1e8, 1e8, 1e5])  # a large b is near the negative binomial

    @classmethod
    def _fit(cls, data: Occurrences) -> Self:
        def value(data: Occurrences, logs: np.ndarray) -> np.ndarray:
            return cls(*np.exp(logs.T)).log_likelihood(data)

        # Start from the negative binomial with a heavier tail, off the line r = a.
        mean = np.maximum(data.mean, MIN_R)
        r = np.minimum(1.5 * NegativeBinomial._fit(data).r, 10 * (1 + mean))
        b = 4 + 2 * r
        start = np.log([r, mean * (b - 1) / r * 1.01, b]).T
        logs = maximise(value, _general_slopes, data, start, np.log(cls.LOW), np.log(cls.HIGH))
        r, a, b = np.exp(logs.T)
        return cls(np.minimum(r, a), np.maximum(r, a), b)

    def log_pmf(self, x: ArrayLike) -> np.ndarray:
        from scipy.special import gammaln

        r, a, b, x = self.r, self.a, self.b, np.asarray(x)
        rising = (gammaln(r + x) - gammaln(r)) + (gammaln(a + x) - gammaln(a)) - gammaln(x + 1)
        return rising + (gammaln(r + b) - gammaln(b)) + (gammaln(a + b) - gammaln(a + b + r + x))

    def ratio(self, n: np.ndarray) -> np.ndarray:
        return (self.r + n) * (self.a + n) / ((n + 1) * (self.a + self.b + self.r + n))


def _general_slopes(data: Occurrences, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and Hessian of equation 3's log-likelihood, by log r, log a and log b."""
    from scipy.special import digamma, zeta

    parameters = np.exp(logs)
    gradient, hessian = np.zeros(logs.shape), np.zeros((*logs.shape, 3))
    # It is a sum of terms ±log Γ(some of r, a and b added up, with or without x).
    with_x = [(1, [1, 0, 0]), (1, [0, 1, 0]), (-1, [1, 1, 1])]
    without = [(-1, [1, 0, 0]), (-1, [0, 1, 0]), (-1, [0, 0, 1]), (1, [1, 0, 1]), (1, [0, 1, 1])]
    for number, (sign, added) in enumerate(with_x + without):
        at = parameters @ added
        if number < len(with_x):
            at = at[data.words] + data.x
            first, second = data.total(digamma(at)), data.total(zeta(2, at))
        else:
            first, second = len(data.lengths) * digamma(at), len(data.lengths) * zeta(2, at)
        share = parameters * added
        gradient += sign * first[:, None] * share
        hessian += sign * second[:, None, None] * share[:, :, None] * share[:, None, :]
    return gradient, hessian + gradient[:, :, None] * np.eye(3)


LAWS: tuple[type[Law], ...] = (
    Binomial,
    Poisson,
    Geometric,
    NegativeBinomial,
    BetaNegativeBinomial,
    GeneralBetaNegativeBinomial,
)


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


def falling_root(
    function: Callable[[np.ndarray], np.ndarray], size: int, low: float, high: float
) -> np.ndarray:
    """Where each of `size` functions turns from positive to negative, or the nearer bound."""
    left, width = np.full(size, np.log(low)), np.log(high / low)
    while width > 1e-10:  # bisection of the logarithm
        width /= 2
        left += width * (function(np.exp(left + width)) > 0)
    return np.exp(left + width / 2)


def maximise(
    value: Callable[[Occurrences, np.ndarray], np.ndarray],
    slopes: Callable[[Occurrences, np.ndarray], tuple[np.ndarray, np.ndarray]],
    data: Occurrences,
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """Newton's method within bounds, for a row of parameters a word.

    `slopes` gives the gradient and the Hessian of `value`. A word drops out once it has converged.
    """
    found = np.clip(start, low, high)
    active = np.arange(len(found))
    best, reach = value(data, found), np.ones(len(found))
    identity = np.eye(found.shape[1])
    for _ in range(_MOST_STEPS):
        at = found[active]
        gradient, hessian = slopes(data, at)
        free = ~(((at <= low) & (gradient < 0)) | ((at >= high) & (gradient > 0)))
        gradient = gradient * free
        hessian = np.where(free[:, :, None] & free[:, None, :], hessian, -identity)
        # Taking each curvature's absolute value climbs away from a saddle.
        curvatures, axes = np.linalg.eigh(hessian)
        along = np.einsum("wij,wi->wj", axes, gradient)
        bend = np.maximum(np.abs(curvatures), np.abs(along) / reach[:, None] + 1e-12)
        trial = np.clip(at + np.einsum("wij,wj->wi", axes, along / bend), low, high)
        reached = value(data, trial)
        better = reached > best
        found[active[better]] = trial[better]
        best = np.where(better, reached, best)
        moved = np.abs(along / bend).max(axis=1)
        reach = np.where(better, np.minimum(2 * reach, _LONGEST_STEP), moved / 4)
        going = (along**2 / bend).sum(axis=1) > _TOLERANCE
        if not going.any():
            break
        data, active, best, reach = data.select(going), active[going], best[going], reach[going]
    return found
