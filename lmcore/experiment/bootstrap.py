"""Intervals and paired tests, by resampling the test text. Every row gets the same draws."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri, stdtrit

from lmcore.components.evaluator import Evaluator
from lmcore.text.corpus import Corpus

ENOUGH_UNITS = 30
_BLOCK_WORDS = 2000  # about as far as a document's words sway one another
_MOST_UNITS = 5000  # past this, neighbours are joined: the cost of a draw then stays the same
_ROUNDING = 2e-5  # models store float32 logarithms, so a smaller relative difference is none


def resampling_units(test: Corpus, blocks: bool) -> np.ndarray:
    """The unit that each sentence is drawn in: itself, or its document, cut up if that is long."""
    starts = test.sentences[:-1]
    units = np.arange(len(starts))
    if blocks:
        length = min(max(len(test.tokens) // ENOUGH_UNITS, 1), _BLOCK_WORDS)
        opening = test.documents[np.searchsorted(test.documents, starts, "right") - 1]
        units = np.unique(starts - (starts - opening) % length, return_inverse=True)[1]
    return units // -(-(units[-1] + 1) // _MOST_UNITS)


class Bootstrap:
    def __init__(self, units: np.ndarray, resamples: int, seed: int) -> None:
        self.count = int(units[-1]) + 1
        self.resamples = resamples
        self.seed = seed
        self._members = csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        # Draws from n units vary too little: with 30, a plain 5% test errs 6.6% of the time.
        # Student's t makes up for it (Hesterberg's expanded interval).
        n = max(self.count, 2)
        self._expansion = np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.975) / ndtri(0.975)

    def _weights(self) -> Iterator[np.ndarray]:
        """How often each unit comes up, for each draw in turn."""
        random = np.random.default_rng(self.seed)
        for _ in range(self.resamples):
            yield np.bincount(random.integers(self.count, size=self.count), minlength=self.count)

    def draws(self, evaluator: Evaluator, statistics: Any, metrics: list[str]) -> np.ndarray:
        """A row for each metric and a column for each draw; NaN where it is undefined."""
        by_unit = (self._members @ statistics).T
        found = np.full((self.resamples, len(metrics)), np.nan)
        with np.errstate(all="ignore"):
            for row, weights in zip(found, self._weights(), strict=True):
                with suppress(ArithmeticError, LookupError, ValueError):  # it drew nothing to count
                    summary = evaluator.summary(by_unit @ weights.astype(float))
                    row[:] = [summary[name] for name in metrics]
        return found.T

    def interval(self, draws: np.ndarray) -> tuple[float, float] | None:
        """The 95% expanded percentile interval."""
        draws = draws[np.isfinite(draws)]
        if self.count < 2 or not len(draws):
            return None
        tail = ndtr(self._expansion * ndtri(0.025))
        low, high = np.quantile(draws, [tail, 1 - tail], method="nearest").tolist()
        return low, high

    def p_value(
        self, value: float, draws: np.ndarray, base: float, base_draws: np.ndarray
    ) -> float:
        """How often a draw's difference strays from the observed one by as much as that is from 0.

        With n units, no paired test can show less than the 2 / 2^n that all agree by chance.
        """
        difference = value - base
        if abs(difference) <= _ROUNDING * abs(base):
            return 1.0
        strays = self._expansion * np.abs(draws - base_draws - difference)
        strays = strays[np.isfinite(strays)]
        p = (1 + np.count_nonzero(strays >= abs(difference))) / (1 + len(strays))
        return float(max(p, 2.0 ** (1 - self.count)))


def holm(p_values: list[float]) -> list[float]:
    """Holm's step-down correction for making this many comparisons."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    steps = np.take(p_values, order) * np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return corrected.tolist()
