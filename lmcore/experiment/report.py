"""The results as HTML: a whole page, or a table for a notebook."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from lmcore.experiment import gains, wording
from lmcore.experiment.charts import BASELINE, Chart, Line, Pen, pen, short
from lmcore.experiment.grid import spell
from lmcore.experiment.rows import Estimate, Row

if TYPE_CHECKING:
    from lmcore.experiment.results import Results

_MOST_LINES = 7


def render_fragment(results: "Results") -> str:
    return _render("tables.html", results)


def render_report(results: "Results") -> str:
    pens = _featured(results)
    baseline = results.baseline
    gained = {
        row: found
        for row in pens
        if baseline and row is not baseline and row.comparable(baseline)
        if (found := gains.token_gains(results.test, row, baseline)) is not None
    }
    return _render(
        "report.html",
        results,
        gain_charts=list(_gain_charts(results, gained, pens)),
        curves=list(_evaluator_curves(pens)),
        sweeps=[*_sweeps(results), *_learning_curve(results, pens)],
        extremes={row.name: gains.extremes(results.test, found) for row, found in gained.items()},
        abridged=len(pens) < sum(row.error is None for row in results.rows),
        signature=json.dumps(results.signature, indent=2, ensure_ascii=False),
    )


def _render(template: str, results: "Results", **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("lmcore.experiment"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = {"results": results, "wording": wording, "missing": Estimate(None)}
    return environment.get_template(template).render(**shared, **content)


def _featured(results: "Results") -> dict[Row, Pen]:
    """The rows that charts show. Where they are many, a grid has its pick, or else its best."""
    rows = [row for row in results.rows if row.error is None]
    if len(rows) > _MOST_LINES + 1:
        best: dict[str, Row] = {}
        for row in sorted(rows, key=lambda row: (not row.picked, row.rank or len(rows))):
            best.setdefault(row.model, row)
        rows = [row for row in rows if row.baseline or best[row.model] is row]
    others = {row: pen(n) for n, row in enumerate(row for row in rows if not row.baseline)}
    return {row: others.get(row, BASELINE) for row in rows}


def _gain_charts(
    results: "Results", gained: dict[Row, np.ndarray], pens: dict[Row, Pen]
) -> Iterator[Chart]:
    baseline, test = results.baseline, results.test
    if not gained or baseline is None or baseline.measured.longest_seen is None:
        return
    divisions = {
        ("By word frequency", "Count of the word in training"): (
            gains.by_frequency(test, results.frequencies)
        ),
        ("On seen and unseen n-grams", "Longest n-gram seen (1: the bigram is unseen)"): (
            gains.by_longest_seen(test, baseline.measured.longest_seen)
        ),
    }
    for (title, x_label), groups in divisions.items():
        x = list(range(len(groups.labels)))
        lines = [Line(baseline.name, BASELINE, x, [0] * len(x))]
        lines += [Line(r.name, pens[r], x, groups.means(g).tolist()) for r, g in gained.items()]
        labels = map("{}\n{:.0%}".format, groups.labels, groups.shares())
        yield Chart(
            title, x_label, "Gain (bits a token)", lines, dict(enumerate(labels)), bars=True
        )


def _evaluator_curves(pens: dict[Row, Pen]) -> Iterator[Chart]:
    charts: dict[str, Chart] = {}
    for row in pens:
        for curve in row.curves:
            empty = Chart(curve.title, curve.x_label, curve.y_label, [], logarithmic=True)
            line = Line(_marked(row), pens[row], curve.x, curve.y)
            charts.setdefault(curve.title, empty).lines.append(line)
    yield from charts.values()


def _sweeps(results: "Results") -> Iterator[Chart]:
    """For each grid, the main metric along one option, with a line for each setting of the rest."""
    metric, heading = next(iter(results.headings.items()), ("", ""))
    rows = [row for row in results.rows if row.point and row.value(metric) is not None]
    for model in dict.fromkeys(row.model for row in rows):
        points = [row for row in rows if row.model == model]
        values = {
            path: list(dict.fromkeys(row.point[path] for row in points)) for path in points[0].point
        }
        numeric = {p for p in values if all(type(value) in (int, float) for value in values[p])}
        along = max(
            reversed(values), key=lambda p: (len(values[p]) > 1, p in numeric, len(values[p]))
        )
        steps = sorted(values[along]) if along in numeric else values[along]
        series: dict[str, dict[Any, float | None]] = {}
        for row in points:
            rest = [f"{path}={spell(value)}" for path, value in row.point.items() if path != along]
            series.setdefault(", ".join(rest) or model, {})[row.point[along]] = row.value(metric)
        x = list(range(len(steps)))
        lines = [
            Line(name, pen(number), x, [found.get(step) for step in steps])
            for number, (name, found) in enumerate(series.items())
        ]
        if (base := results.baseline) and base.model != model and base.comparable(points[0]):
            lines.insert(0, Line(base.name, BASELINE, x, [base.value(metric)] * len(x)))
        mixed = len({row.measured.other_vocabulary for row in points}) > 1
        title = f"Grid of {model}" + " (vocabularies differ: not comparable)" * mixed
        yield Chart(title, along, heading, lines, dict(enumerate(map(spell, steps))))


def _learning_curve(results: "Results", pens: dict[Row, Pen]) -> Iterator[Chart]:
    if not (results.smaller and results.headings):
        return
    metric, heading = next(iter(results.headings.items()))
    lines = []
    for row in pens:
        sized = [other for other in (*results.smaller, row) if other.name == row.name]
        x = [other.measured.train_words for other in sized]
        lines.append(Line(_marked(row), pens[row], x, [other.value(metric) for other in sized]))
    ticks = {words: short(words) for line in lines for words in line.x}
    yield Chart("Learning curve", "Words of training text", heading, lines, ticks, logarithmic=True)


def _marked(row: Row) -> str:
    return row.name + " (another vocabulary)" * bool(row.measured.other_vocabulary)
