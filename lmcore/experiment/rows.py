"""The results of rows: metrics, tests against the baseline and the control, ranks and picks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from lmcore.components.evaluator import Curve, Evaluator
from lmcore.experiment.bands import BANDS, FrequencyBands
from lmcore.experiment.config import Experiment, Row
from lmcore.experiment.estimates import Difference, Estimate, Resampled, differences, resample
from lmcore.experiment.measure import RunResult
from lmcore.studies.bootstrap import Bootstrap
from lmcore.studies.grid import Point

BITS = "bits_per_character"
_RESERVED = {"model", "error", "seconds", "bytes", "rank", "picked", "vocabulary", "train_words"}
_RESERVED |= {"control", "valid_words", "saved_as"}


@dataclass(eq=False)
class RowResult:
    """The figures of one row at one training size."""

    name: str
    model: str
    point: Point
    measured: RunResult
    """The run of the first seed, or the first run that failed."""
    pick_perplexity: float | None = None
    metrics: dict[str, Estimate] = field(default_factory=dict)
    counts: dict[str, Any] = field(default_factory=dict)
    """The evaluators' counts, and their other figures that are not tested."""
    headings: dict[str, str] = field(default_factory=dict)
    curves: list[Curve] = field(default_factory=list)
    baseline: bool = False
    picked: bool = False
    control: "RowResult | None" = None
    """The same model with no thesaurus."""
    rank: int | None = None
    """By perplexity, among the rows that have the experiment's vocabulary."""
    bits_rank: int | None = None
    """By bits per character, whatever the vocabulary."""

    @classmethod
    def of(cls, row: Row, runs: list[RunResult]) -> Self:
        """A row with no figures yet, from the run of each seed."""
        shown = next((run for run in runs if run.error is not None), runs[0])
        judged = [run.pick_perplexity for run in runs if run.pick_perplexity]
        mean = sum(judged) / len(runs) if len(judged) == len(runs) else None
        return cls(row.name, row.model, row.point, shown, mean)

    @property
    def error(self) -> str | None:
        return self.measured.error

    def estimate(self, metric: str) -> Estimate:
        return self.metrics.get(metric, Estimate(None))

    def value(self, metric: str) -> float | None:
        return self.estimate(metric).value

    def rounded(self, metric: str) -> float:
        """A metric that has a value, without the digits that a model's own rounding decides."""
        return float(f"{self.value(metric):.6g}")

    @property
    def rankable(self) -> bool:
        """Whether it has figures, and its probabilities do not sum to more than 1."""
        return self.error is None and self.measured.sums_to is None

    @property
    def competes(self) -> bool:
        """Whether it can be ranked, and has the experiment's vocabulary."""
        return self.rankable and self.measured.other_vocabulary is None

    def comparable(self, other: "RowResult", metric: str = "") -> bool:
        """Whether both can be ranked, and have the same words unless `metric` allows any."""
        ours, theirs = self.measured, other.measured
        same = ours.other_vocabulary == theirs.other_vocabulary or (
            self.estimate(metric).any_vocabulary and ours.predicts_end == theirs.predicts_end
        )
        return same and self.rankable and other.rankable

    def to_dict(self) -> dict[str, Any]:
        if self.error is not None:
            return {"error": self.error}
        found: dict[str, Any] = {}
        for name, estimate in self.metrics.items():
            found |= estimate.to_dict(name)
        found |= self.counts | {
            "rank": self.rank,
            "seconds": self.measured.seconds,
            "bytes": self.measured.size,
            "uses_document": self.measured.uses_document,
            "uses_validation": self.measured.uses_validation,
            "uses_outside_text": self.measured.uses_outside_text,
            "same_vocabulary": self.measured.other_vocabulary is None,
            "vocabulary": self.measured.vocabulary_size,
        }
        if BITS in self.metrics:
            found[f"{BITS}_rank"] = self.bits_rank
        if self.control:
            found["control"] = self.control.name
            if self.control.error is not None:
                found["control_error"] = self.control.error
        if self.measured.saved_as:
            found["saved_as"] = self.measured.saved_as
        if self.measured.sums_to:
            found["sums_to"] = self.measured.sums_to
        if self.point:
            found |= {"grid": self.point, "picked": self.picked}
        if self.pick_perplexity is not None:
            found["pick_perplexity"] = self.pick_perplexity
        return found


Figures = Callable[[RowResult, bool], dict[str, Resampled]]
"""A row's metrics with their draws: of blocks of sentences if true, or else of sentences."""


def build_rows(
    experiment: Experiment, finished: list[tuple[Row, list[RunResult]]], bootstraps: list[Bootstrap]
) -> list[RowResult]:
    """The results at one training size. `bootstraps` draw test sentences, and blocks of them."""
    runs_of = {RowResult.of(row, runs): runs for row, runs in finished}
    by_key: dict[str, RowResult] = {}

    @cache
    def figures(result: RowResult, blocks: bool) -> dict[str, Resampled]:
        # Other draws than a row's own serve only its test against a row that reads documents.
        spare = RowResult(result.name, result.model, result.point, result.measured)
        filled = result if blocks == result.measured.uses_document else spare
        return _estimate(filled, experiment.measures, runs_of[result], bootstraps[blocks])

    for (row, _), result in zip(finished, runs_of, strict=True):
        by_key.setdefault(row.smoother.key(), result)
        if result.error is None:
            figures(result, result.measured.uses_document)
    rows = []
    for (row, _), result in zip(finished, runs_of, strict=True):
        result.control = by_key.get(row.control.key()) if row.control else None
        rows += [] if row.only_control else [result]
    for result in picked(rows):
        result.picked = True
    for rank, result in _ranked([r for r in rows if r.competes], "perplexity"):
        result.rank = rank
    for rank, result in _ranked([r for r in rows if r.rankable and r.measured.predicts_end], BITS):
        result.bits_rank = rank

    wanted = experiment.settings.baseline or experiment.rows[0].model
    if named := [row for row in rows if wanted in (row.name, row.model)]:
        baseline = next((row for row in named if row.picked), named[0])
        baseline.baseline = True
        for estimate in baseline.metrics.values():
            estimate.from_baseline = (
                None if estimate.value is None else Difference(estimate.value, 1.0)
            )
        for estimate, found in _tests({r: baseline for r in rows if r is not baseline}, figures):
            estimate.from_baseline = found
    for estimate, found in _tests({row: row.control for row in rows if row.control}, figures):
        estimate.from_control = found
    return rows


def picked(rows: list[RowResult]) -> list[RowResult]:
    """The best point of each grid that has `pick`."""
    judged = [row for row in rows if row.competes and row.pick_perplexity]
    best: dict[str, RowResult] = {}
    for row in sorted(judged, key=lambda row: row.pick_perplexity or 0):
        best.setdefault(row.model, row)
    return list(best.values())


def _ranked(rows: list[RowResult], metric: str) -> list[tuple[int, RowResult]]:
    """Of figures that differ only by a model's rounding, the earlier row's comes first."""
    values = {row: row.rounded(metric) for row in rows if row.value(metric)}
    return list(enumerate(sorted(values, key=values.__getitem__), 1))


def _estimate(
    row: RowResult, evaluators: list[Evaluator], runs: list[RunResult], sentences: Bootstrap
) -> dict[str, Resampled]:
    """Fill in a row's figures, and return its metrics with their draws."""
    found: dict[str, Resampled] = {}
    for number, evaluator in enumerate(evaluators):
        statistics, bootstrap = [run.statistics[number] for run in runs], sentences
        if evaluator.has_own_items():
            items, groups = statistics[0].shape[0], evaluator.item_groups()
            bootstrap = Bootstrap.of_items(items, sentences.resamples, sentences.seed, groups)
        metrics, counts = resample(evaluator, statistics, bootstrap)
        if any(run.uncorrected for run in runs) and not evaluator.has_own_items():
            plain = [(run.uncorrected or run.statistics)[number] for run in runs]
            own, counts = resample(evaluator, plain, bootstrap)
            for key, resampled in metrics.items():
                resampled.estimate.uncorrected = own[key].estimate
        headings = evaluator.headings
        if is_bands := isinstance(evaluator, FrequencyBands):
            for band in BANDS:
                if not counts[f"tokens_{band}"]:
                    del metrics[f"perplexity_{band}"]
        taken = {*_RESERVED, *row.metrics, *row.counts}
        names = {k: f"{evaluator.name}_{k}" if k in taken else k for k in (*metrics, *counts)}
        found |= {names[key]: resampled for key, resampled in metrics.items()}
        row.metrics |= {names[key]: resampled.estimate for key, resampled in metrics.items()}
        row.counts |= {names[key]: count for key, count in counts.items()}
        if not is_bands:  # they have a table of their own
            headings = headings or {key: names[key] for key in metrics}
            row.headings |= {names[key]: text for key, text in headings.items() if key in metrics}
        if curve := evaluator.curve(statistics[0].sum(axis=0)):
            row.curves.append(curve)
    return found


def _tests(
    against: dict[RowResult, RowResult], figures: Figures
) -> list[tuple[Estimate, Difference]]:
    """Test each row against its partner, on each metric that the two can be compared on."""
    found: list[tuple[Estimate, Difference]] = []
    for metric in dict.fromkeys(metric for row in against for metric in row.metrics):
        tested = {
            row: other
            for row, other in against.items()
            if row.comparable(other, metric)
            and None not in (row.value(metric), other.value(metric))
        }
        pairs = []
        for row, other in tested.items():
            blocks = row.measured.uses_document or other.measured.uses_document
            pairs.append((figures(row, blocks)[metric], figures(other, blocks)[metric]))
        found += zip((row.metrics[metric] for row in tested), differences(pairs), strict=True)
    return found
