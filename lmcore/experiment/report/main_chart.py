"""The chart at the top of the page: each model's change from the baseline."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lmcore.base.escaping import for_terminal
from lmcore.experiment.estimates import Interval
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import wording
from lmcore.experiment.report.verdict import ranking, verdict
from lmcore.experiment.rows import RowResult
from lmcore.studies.charts import BASELINE, Chart, Line, style

_MOST_BARS = 8
_NAME_WIDTH = 22
_GREY = "#b9c0c7"


@dataclass
class ChangeChart(Chart):
    """A horizontal bar for each point of one line. Its `ticks` name them, from the top."""

    intervals: list[Interval | None] = field(default_factory=list)
    best: int | None = None
    """The bar that is coloured."""

    def draw(self, axes: Any) -> list[Any]:
        (line,) = self.lines
        colours = [line.style.colour if place == self.best else _GREY for place in line.x]
        bars = axes.barh(line.x, [change or 0 for change in line.y], 0.6, color=colours)
        axes.axvline(0, color=BASELINE.colour, linewidth=1)
        for place, change, interval in zip(line.x, line.y, self.intervals, strict=True):
            if interval:
                axes.plot(interval, [place, place], "|-", color="black", linewidth=0.9)
            axes.annotate(
                "baseline" if change is None else f"{change:+.1%}",
                (1.02, place),
                xycoords=axes.get_yaxis_transform(),
                va="center",
                weight="bold" if place == self.best else "normal",
            )
        axes.set_yticks(list(self.ticks), list(self.ticks.values()))
        axes.use_sticky_edges = False  # leaves room on both sides of the baseline
        axes.set(xlabel=self.x_label, ylim=(len(line.x) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
        axes.locator_params(axis="x", nbins=5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(False, axis="y")
        axes.grid(True, axis="x")
        return [bars]


def main_chart(results: Outcome) -> Iterator[Chart]:
    """Nothing, if no ranked row was tested against the baseline."""
    ranked, best = ranking(results), verdict(results).best
    tests = {
        row: tested
        for row in ranked.rows
        if (tested := row.estimate(ranked.metric).from_baseline)
        and (row.baseline or tested.change is not None)
    }
    if len(tests) < 2 or results.baseline not in tests:
        return
    rows = _shown(list(tests))
    name = "Change, with its 95% interval" + f" ({len(rows)} of {len(tests)} rows)" * (
        len(rows) < len(tests)
    )
    yield ChangeChart(
        "Change from the baseline",
        f"Change in {ranked.noun}" + f"\n({ranked.better} is better)" * bool(ranked.better),
        "Model",
        [Line(name, style(0), range(len(rows)), [tests[row].change for row in rows])],
        dict(enumerate(map(_label, rows))),
        intervals=[tests[row].interval for row in rows],
        best=rows.index(best) if best in rows else None,
    )


def _shown(rows: list[RowResult]) -> list[RowResult]:
    """If there are too many: the baseline, and the first row of each of the first models."""
    if len(rows) <= _MOST_BARS:
        return rows
    first: dict[str, RowResult] = {}
    for row in rows:
        if not row.baseline:
            first.setdefault(row.model, row)
    kept = list(first.values())[: _MOST_BARS - 1]
    return [row for row in rows if row.baseline or row in kept]


def _label(row: RowResult) -> str:
    """On at most two lines. A long name loses its middle, as a grid's points differ at the end."""
    name = for_terminal(f"{row.model} ({wording.point(row)})" if row.point else row.name)
    if len(name) > 2 * _NAME_WIDTH:
        name = f"{name[: _NAME_WIDTH - 1]}…{name[-_NAME_WIDTH:]}"
    lines = textwrap.wrap(name, _NAME_WIDTH)
    return "\n".join(lines if len(lines) <= 2 else [name[:_NAME_WIDTH], name[_NAME_WIDTH:]])
