"""Intervals and paired tests, by resampling the test data. Every row gets the same draws."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri, stdtrit

from lmcore.components.evaluator import Evaluator
from lmcore.text.corpus import Corpus

ENOUGH_UNITS = 30
_BLOCK_WORDS = 2000  # words further apart than this hardly affect each other's probability
_MOST_UNITS = 5000  # past this, adjacent units are joined, so that a draw gets no slower
_ROUNDING = 2e-5  # models store float32 logarithms, so a smaller relative difference is none


def resampling_units(test: Corpus, blocks: bool) -> np.ndarray:
    """For each sentence, the number of the unit that it is drawn with.

    A unit is one sentence. With `blocks` it is a document, or a piece of a long document.
    """
    starts = test.sentences[:-1]
    units = np.arange(len(starts))
    if blocks:
        length = min(max(len(test.tokens) // ENOUGH_UNITS, 1), _BLOCK_WORDS)
        opening = test.documents[np.searchsorted(test.documents, starts, "right") - 1]
        units = np.unique(starts - (starts - opening) % length, return_inverse=True)[1]
    return units // -(-(units[-1] + 1) // _MOST_UNITS)


def groups_drawn(groups: np.ndarray | None) -> int:
    """The number of an evaluator's groups, or 0 if they are too few to draw in place of items."""
    count = 0 if groups is None else len(np.unique(groups))
    return count if count >= ENOUGH_UNITS else 0


def resample_counts(units: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """For each resample, how often each unit is drawn."""
    random = np.random.default_rng(seed)
    for _ in range(resamples):
        yield np.bincount(random.integers(units, size=units), minlength=units)


class Bootstrap:
    """Resamples statistics that add up over sentences. `units` gives each sentence's unit."""

    def __init__(self, units: np.ndarray, resamples: int, seed: int) -> None:
        self.count = int(units.max()) + 1
        self.resamples = resamples
        self.seed = seed
        self._members = csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        # Draws from n units vary too little: with 30, a plain 5% test errs 6.6% of the time.
        # Student's t makes up for it (Hesterberg's expanded interval).
        n = max(self.count, 2)
        self._expansion = np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.975) / ndtri(0.975)

    @classmethod
    def of_items(
        cls, items: int, resamples: int, seed: int, groups: np.ndarray | None = None
    ) -> Self:
        """One that draws an evaluator's own items, or their `groups` if there are enough.

        Past `_MOST_UNITS`, items share units at random. Adjacent items are often alike, so joining
        those would widen the intervals.
        """
        units = np.arange(items)
        if groups is not None and groups_drawn(groups):
            units = np.unique(groups, return_inverse=True)[1]
        shuffled = np.random.default_rng(seed).permutation(int(units.max()) + 1)
        return cls(shuffled[units] % _MOST_UNITS, resamples, seed)

    def draws(self, evaluator: Evaluator, statistics: Any, metrics: list[str]) -> np.ndarray:
        """A row for each metric and a column for each draw; NaN where it is undefined."""
        by_unit = (self._members @ statistics).T
        found = np.full((self.resamples, len(metrics)), np.nan)
        with np.errstate(all="ignore"):
            drawn = resample_counts(self.count, self.resamples, self.seed)
            for row, weights in zip(found, drawn, strict=True):
                with suppress(ArithmeticError, LookupError, ValueError):  # such as 0 / 0 tokens
                    summary = evaluator.summary(by_unit @ weights.astype(float))
                    row[:] = [summary[name] for name in metrics]
        return found.T

    def over_runs(self, values: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Draws of the mean of several runs, given each run's value and its row of `draws`.

        Each draw also varies by t s / sqrt(n), as a mean of n runs does: s is the values' standard
        deviation, and t is Student's. All rows get the same weights, so the runs stay paired.
        """
        if (n := len(values)) == 1:
            return draws[0]
        random = np.random.default_rng([self.seed, n])
        weights = random.normal(size=(n, self.resamples))
        weights /= np.sqrt(n * random.chisquare(n - 1, self.resamples))
        return draws.mean(axis=0) + (values - values.mean()) @ weights

    def interval(self, draws: np.ndarray) -> tuple[float, float] | None:
        """The 95% expanded percentile interval."""
        if self.count < 2 or _too_rare(draws):
            return None
        draws = draws[np.isfinite(draws)]
        tail = ndtr(self._expansion * ndtri(0.025))
        low, high = np.quantile(draws, [tail, 1 - tail], method="nearest").tolist()
        return low, high

    def p_value(
        self, value: float, draws: np.ndarray, base: float, base_draws: np.ndarray
    ) -> float:
        """The share of draws with |d* - d| >= |d|: d is the observed difference, d* a draw's.

        It is at least 2 / 2^n, which is the chance that all n units favour one model by luck.
        """
        difference = value - base
        if abs(difference) <= _ROUNDING * abs(base) or _too_rare(draws - base_draws):
            return 1.0
        strays = self._expansion * np.abs(draws - base_draws - difference)
        strays = strays[np.isfinite(strays)]
        p = (1 + np.count_nonzero(strays >= abs(difference))) / (1 + len(strays))
        return float(max(p, 2.0 ** (1 - self.count)))


def _too_rare(draws: np.ndarray) -> bool:
    """Whether too few units define a metric for it to have an interval or a test.

    A metric that only k units define is missing from about e^-k of the draws: over 3% if k <= 3.
    """
    return bool(np.count_nonzero(np.isfinite(draws)) <= 0.97 * len(draws))


def holm(p_values: list[float]) -> list[float]:
    """Holm's step-down correction for making this many comparisons."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    steps = np.take(p_values, order) * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return corrected.tolist()
