"""A metric with its interval, and its paired test against the same metric of another model."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from lmcore.components.evaluator import Evaluator
from lmcore.studies.bootstrap import Bootstrap, holm

Interval = tuple[float, float]


@dataclass
class Difference:
    """How a metric differs from another model's."""

    base: float
    """The other model's value."""
    p: float
    """Corrected for the number of differences that are tested together."""
    change: float | None = None
    """As a share of `base`."""
    interval: Interval | None = None
    """Of `change`."""


@dataclass
class Estimate:
    """One metric of one row."""

    value: float | None
    """With several seeds, the mean of `runs`."""
    interval: Interval | None = None
    runs: list[float] = field(default_factory=list)
    any_vocabulary: bool = False
    """Whether it can be compared between models with different vocabularies."""
    better: tuple[str, str] | None = None
    """As its evaluator declares: "lower" or "higher", and the metric's name in a sentence."""
    from_baseline: Difference | None = None
    from_control: Difference | None = None
    uncorrected: "Estimate | None" = None
    """The figure of the model as it is, if this is that of its `Fair` form."""

    @property
    def sd(self) -> float | None:
        """The standard deviation of the runs, if there are several."""
        return float(np.std(self.runs, ddof=1)) if len(self.runs) > 1 else None

    def to_dict(self, name: str) -> dict[str, Any]:
        own = self.uncorrected or self
        found: dict[str, Any] = {
            name: own.value,
            f"{name}_interval": own.interval and list(own.interval),
            f"{name}_p": self.from_baseline and self.from_baseline.p,
        }
        if self.uncorrected:
            found[f"{name}_fair"] = self.value
            found[f"{name}_fair_interval"] = self.interval and list(self.interval)
        if own.sd is not None:
            found |= {f"{name}_sd": own.sd, f"{name}_by_seed": own.runs}
        if control := self.from_control:
            found |= {
                f"{name}_control": control.base,
                f"{name}_control_change": control.change,
                f"{name}_control_change_interval": control.interval and list(control.interval),
                f"{name}_control_p": control.p,
            }
        return found


@dataclass(frozen=True)
class Resampled:
    """An estimate with the draws that it was made from, which its tests need."""

    estimate: Estimate
    draws: np.ndarray
    bootstrap: Bootstrap


def resample(
    evaluator: Evaluator, runs: list[Any], bootstrap: Bootstrap
) -> tuple[dict[str, Resampled], dict[str, Any]]:
    """The evaluator's metrics, and its untested figures, from each run's statistics."""
    summaries = [evaluator.summary(statistics.sum(axis=0)) for statistics in runs]
    plain = {
        key: int(value or 0) if isinstance(value, Integral) else value
        for key, value in summaries[0].items()
        if isinstance(value, Integral) or key in evaluator.untested
    }
    metrics = [key for key in summaries[0] if key not in plain]
    draws = np.stack([bootstrap.draws(evaluator, statistics, metrics) for statistics in runs], 1)
    found = {}
    for key, by_run in zip(metrics, draws, strict=True):
        values = np.array([summary.get(key) for summary in summaries], float)  # None is NaN
        estimate, drawn = Estimate(None), by_run[0]
        if math.isfinite(mean := float(values.mean())):
            drawn = bootstrap.over_runs(values, by_run)
            estimate = Estimate(mean, bootstrap.interval(drawn), values.tolist())
        estimate.any_vocabulary = evaluator.has_own_items() or key in evaluator.any_vocabulary
        estimate.better = evaluator.better.get(key)
        found[key] = Resampled(estimate, drawn, bootstrap)
    return found, plain


def differences(pairs: list[tuple[Resampled, Resampled]]) -> list[Difference]:
    """Test the first of each pair against the second, with Holm's correction. All have values."""
    found = []
    for ours, theirs in pairs:
        value, base = ours.estimate.value or 0.0, theirs.estimate.value or 0.0
        found.append(
            Difference(base, ours.bootstrap.p_value(value, ours.draws, base, theirs.draws))
        )
        if base:
            found[-1].change = value / base - 1
            with np.errstate(all="ignore"):
                found[-1].interval = ours.bootstrap.interval(ours.draws / theirs.draws - 1)
    for difference, p in zip(found, holm([each.p for each in found]) if found else [], strict=True):
        difference.p = p
    return found
