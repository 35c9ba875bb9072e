"""The charts of an experiment, for its page and for `--figures`."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from lmcore.base.defaults import CONTROL_SOURCE
from lmcore.experiment.bands import BANDS
from lmcore.experiment.estimates import Difference
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import gains
from lmcore.experiment.report.main_chart import main_chart
from lmcore.experiment.rows import BITS, RowResult
from lmcore.studies.charts import BASELINE, Chart, Line, Style, grid_chart, short, style

_MOST_LINES = 7
_GAIN = "Contribution to the gain (bits a token)"
_COUNT = "Count of the word in training"
_WORDS = "Words of training text"


def all_charts(results: Outcome) -> list[Chart]:
    """Every chart of the page."""
    return [*main_chart(results), *control_charts(results), *gain_charts(results), *curves(results)]


def charted_rows(results: Outcome) -> dict[RowResult, Style]:
    """The rows to draw. If there are too many, each grid keeps its picked row, or its best."""
    rows = [row for row in results.rows if row.error is None]
    if len(rows) > _MOST_LINES + 1:
        best: dict[str, RowResult] = {}
        for row in sorted(rows, key=lambda row: (not row.picked, row.rank or len(rows))):
            best.setdefault(row.model, row)
        rows = [row for row in rows if row.baseline or best[row.model] is row]
    others = {row: style(n) for n, row in enumerate(row for row in rows if not row.baseline)}
    return {row: others.get(row, BASELINE) for row in rows}


def control_charts(results: Outcome) -> Iterator[Chart]:
    """What each row's thesaurus gains: by the amount of training text, and by word frequency."""
    if (metric := results.control_metric) is None:
        return
    rows, styles = results.controlled, charted_rows(results)
    if any(styles.get(row, BASELINE) is BASELINE for row in rows):
        styles = {row: style(number) for number, row in enumerate(rows)}
    if results.smaller:
        sizes, heading = results.by_size(), results.headings[metric]
        sign = -1 if metric in ("perplexity", BITS) else 1
        x = list(sizes)
        lines = [Line(CONTROL_SOURCE, BASELINE, x, [0] * len(x))]
        for row in rows:
            at_sizes = (named.get(row.name) for named in sizes.values())
            found = [each.estimate(metric).from_control if each else None for each in at_sizes]
            lines.append(_changes(row, styles[row], x, found, [100 * sign] * len(x)))
        label = (
            f"Gain over {CONTROL_SOURCE} (% of {heading.lower()})"
            if sign < 0
            else f"Change in {heading} (%)"
        )
        ticks = _size_ticks(x)
        yield Chart(
            "Thesaurus gain by training size", _WORDS, label, lines, ticks, logarithmic=True
        )
    if len(rows) <= _MOST_LINES:
        drawn = {row: styles[row] for row in rows}
        yield from _by_frequency(
            "Thesaurus gain by word frequency", CONTROL_SOURCE, drawn, "from_control"
        )


def gain_charts(results: Outcome) -> Iterator[Chart]:
    """Where each row gains on the baseline."""
    baseline, test, styles = results.baseline, results.test, charted_rows(results)
    gained = gains.gains_over(baseline, styles, test)
    if not gained or baseline is None or baseline.measured.longest_seen is None:
        return
    drawn = {row: styles[row] for row in gained}
    yield from _by_frequency("By word frequency", baseline.name, drawn, "from_baseline")
    longest = baseline.measured.longest_seen[test.positions]
    lengths, groups, sizes = np.unique(longest, return_inverse=True, return_counts=True)
    x = list(range(len(lengths)))
    lines = [Line(baseline.name, BASELINE, x, [0] * len(x))]
    for row, bits in gained.items():
        lines.append(
            Line(row.name, styles[row], x, (np.bincount(groups, bits) / len(groups)).tolist())
        )
    ticks = dict[float, str](enumerate(map(_group_label, lengths, sizes / len(groups))))
    x_label = "Longest n-gram seen (1: the bigram is unseen)"
    yield Chart("On seen and unseen n-grams", x_label, _GAIN, lines, ticks, bars=True)


def _by_frequency(
    title: str, base: str, styles: dict[RowResult, Style], which: str
) -> Iterator[Chart]:
    """Each band's gain times its share of the tokens, so that a row's bars add up to its gain.

    `which` names the `Difference` of each band's perplexity that is drawn.
    """
    counts = next(iter(styles)).counts
    tokens = {band: n for band in BANDS if (n := counts[f"tokens_{band}"])}
    x = list(range(len(tokens)))
    shares = [n / sum(tokens.values()) for n in tokens.values()]
    lines = [Line(base, BASELINE, x, [0] * len(x))]
    for row, drawn in styles.items():
        found = [getattr(row.estimate(f"perplexity_{band}"), which) for band in tokens]
        if any(found):
            lines.append(_changes(row, drawn, x, found, shares, _bits))
    labels = map(_group_label, (BANDS[band] for band in tokens), shares)
    if lines[1:]:
        yield Chart(title, _COUNT, _GAIN, lines, dict(enumerate(labels)), bars=True)


def _group_label(name: object, share: float) -> str:
    return f"{name}\n{share:.0%}" if share >= 0.01 else f"{name}\n<1%"


def _bits(change: float) -> float:
    """The bits a token that are gained when perplexity changes by this share."""
    return -math.log2(1 + change) if change > -1 else math.nan


def _changes(
    row: RowResult,
    drawn: Style,
    x: list[int],
    found: list[Difference | None],
    weights: Sequence[float],
    scale: Callable[[float], float] = float,
) -> Line:
    """A line of changes, with error bars as long as their intervals."""
    y, errors = [], []
    for each, weight in zip(found, weights, strict=True):
        y.append(weight * scale(each.change) if each and each.change is not None else None)
        low, high = each.interval if each and each.interval else (0, 0)
        errors.append(abs(weight * (scale(high) - scale(low))) / 2)
    return Line(row.name, drawn, x, y, errors)


def curves(results: Outcome) -> Iterator[Chart]:
    """The evaluators' own curves, the grids and the learning curve."""
    styles = charted_rows(results)
    yield from _evaluator_curves(styles)
    yield from _sweeps(results)
    yield from _learning_curve(results, styles)


def _evaluator_curves(styles: dict[RowResult, Style]) -> Iterator[Chart]:
    charts: dict[str, Chart] = {}
    for row in styles:
        for curve in row.curves:
            empty = Chart(curve.title, curve.x_label, curve.y_label, [], logarithmic=True)
            line = Line(_marked(row), styles[row], curve.x, curve.y)
            charts.setdefault(curve.title, empty).lines.append(line)
    yield from charts.values()


def _sweeps(results: Outcome) -> Iterator[Chart]:
    """A chart of the main metric for each grid."""
    metric, heading = next(iter(results.headings.items()), ("", ""))
    rows = [row for row in results.rows if row.point and row.value(metric) is not None]
    for model in dict.fromkeys(row.model for row in rows):
        points = [row for row in rows if row.model == model]
        base = results.baseline
        levels = []
        if base and base.model != model and base.comparable(points[0], metric):
            levels.append((base.name, BASELINE, base.value(metric)))
        mixed = len({row.measured.other_vocabulary for row in points}) > 1
        mixed = mixed and not points[0].estimate(metric).any_vocabulary
        title = f"Grid of {model}" + " (vocabularies differ: not comparable)" * mixed
        values = [(row.point, row.value(metric), row.estimate(metric).sd) for row in points]
        yield grid_chart(title, heading, model, values, levels)


def _learning_curve(results: Outcome, styles: dict[RowResult, Style]) -> Iterator[Chart]:
    if not (results.smaller and results.headings):
        return
    metric, heading = next(iter(results.headings.items()))
    lines = []
    for row in styles:
        sized = [other for other in (*results.smaller, row) if other.name == row.name]
        x = [other.measured.train_words for other in sized]
        y, spread = [r.value(metric) for r in sized], [r.estimate(metric).sd or 0 for r in sized]
        lines.append(Line(_marked(row), styles[row], x, y, spread if any(spread) else None))
    ticks = _size_ticks(words for line in lines for words in line.x)
    yield Chart("Learning curve", _WORDS, heading, lines, ticks, logarithmic=True)


def _size_ticks(sizes: Iterable[float]) -> dict[float, str]:
    """Samples end with a whole sentence, so 5,023 words are shown as 5k."""
    return {words: short(float(f"{words:.2g}")) for words in sizes}


def _marked(row: RowResult) -> str:
    return row.name + " (another vocabulary)" * bool(row.measured.other_vocabulary)
