"""What the tables hold. The terminal, the page and LaTeX each lay the same tables out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lmcore.base.defaults import CONTROL_SOURCE
from lmcore.experiment.bands import BANDS
from lmcore.experiment.estimates import Difference, Estimate
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import wording
from lmcore.experiment.rows import BITS, RowResult

_CONTROL = f"the same model with the source {CONTROL_SOURCE}"


@dataclass(frozen=True)
class Cell:
    """A figure. If it was tested it may get a star, and the page adds its interval and p."""

    text: str
    interval: str = ""
    tested: Difference | None = None

    @property
    def star(self) -> str:
        return "*" if self.tested and self.tested.p < wording.SIGNIFICANT else ""


@dataclass(frozen=True)
class Column:
    """A heading, and a cell for each row."""

    heading: str
    cells: list[Cell]
    starred: bool = False
    """Whether its cells can have stars."""


@dataclass(frozen=True)
class Table:
    """Columns of figures about some rows. The main tables have no title."""

    title: str
    rows: list[RowResult]
    columns: list[Column]
    page_only: bool = False
    turned: bool = False
    """Whether the page gives each column a line, and each model a column."""


def tables(results: Outcome) -> list[Table]:
    """The main table first. The others appear only where they have something to say."""
    rows = wording.table_rows(results)
    if not (headings := list(results.headings.items())):
        return []
    cost = [
        _plain("Fit", (wording.seconds(row.measured.seconds) for row in rows)),
        _plain("Size", (wording.size(row.measured.size) for row in rows)),
    ]
    others = [
        _values(heading, [row.estimate(key) for row in rows]) for key, heading in headings[1:]
    ]
    if any(row.estimate(main := headings[0][0]).uncorrected for row in rows):
        own = [row.estimate(main).uncorrected or row.estimate(main) for row in rows]
        others.insert(0, _plain("Uncorrected", wording.numbers([each.value for each in own])))
    found = [
        Table("", rows, [*_against_baseline(rows, *headings[0]), *cost]),
        Table("", rows, others),
        *_across_vocabularies(results, rows),
        *_against_control(results, rows),
        *_bands(results, rows),
        *_curves(results, rows),
        *_details(results, rows),
    ]
    return [table for table in found if table.rows and table.columns]


def star_legend(shown: list[Table]) -> dict[str, str]:
    """What `*` means, if a cell of these tables has one."""
    cells = (cell for table in shown for column in table.columns for cell in column.cells)
    if not (starred := [cell.text for cell in cells if cell.star]):
        return {}
    control = f"; after a percentage, from {CONTROL_SOURCE}" * any("%" in s for s in starred)
    return {"*": f"differs from the baseline (p < {wording.SIGNIFICANT}){control}"}


def _plain(heading: str, texts: Iterable[str]) -> Column:
    return Column(heading, list(map(Cell, texts)))


def _values(heading: str, estimates: list[Estimate]) -> Column:
    texts = wording.numbers([estimate.value for estimate in estimates])
    pairs = zip(texts, estimates, strict=True)
    cells = [Cell(text, wording.interval(each), each.from_baseline) for text, each in pairs]
    return Column(heading, cells, starred=True)


def _changes(heading: str, estimates: list[Estimate]) -> Column:
    found = [estimate.from_control for estimate in estimates]
    cells = [
        Cell(wording.change(each) or "-", wording.change_interval(each), each) for each in found
    ]
    return Column(heading, cells, starred=True)


def _against_baseline(rows: list[RowResult], metric: str, heading: str) -> list[Column]:
    estimates = [row.estimate(metric) for row in rows]
    tested = [None if row.baseline else row.estimate(metric).from_baseline for row in rows]
    changes = (
        "baseline" if r.baseline else wording.change(d) for r, d in zip(rows, tested, strict=True)
    )
    spread = [wording.number(each.sd, each.value) for each in estimates]
    return [
        _plain(heading, wording.numbers([each.value for each in estimates])),
        *[_plain("SD", spread)] * any(each.sd is not None for each in estimates),
        _plain("95% interval", map(wording.interval, estimates)),
        _plain("Change", changes),
        _plain("p", (wording.p_value(each.p if each else None) for each in tested)),
    ]


def _across_vocabularies(results: Outcome, rows: list[RowResult]) -> Iterator[Table]:
    if BITS in results.headings and len({row.measured.other_vocabulary for row in rows}) > 1:
        ranks = _plain("Rank", (str(row.bits_rank or "-") for row in rows))
        title = "The vocabularies differ, so all are ranked by bits per character"
        yield Table(title, rows, [*_against_baseline(rows, BITS, results.headings[BITS]), ranks])


def _against_control(results: Outcome, rows: list[RowResult]) -> Iterator[Table]:
    if metric := results.control_metric:
        rows = [row for row in rows if row.estimate(metric).from_control]
        found = [row.metrics[metric].from_control for row in rows]
        columns = [
            _plain(f"With {CONTROL_SOURCE}", wording.numbers([d.base for d in found if d])),
            _plain(results.headings[metric], wording.numbers([row.value(metric) for row in rows])),
            _plain("Change", map(wording.change, found)),
            _plain("95% interval", map(wording.change_interval, found)),
            _plain("p", (wording.p_value(each.p if each else None) for each in found)),
        ]
        yield Table(f"Did the thesaurus help? Against {_CONTROL}", rows, columns)


def _bands(results: Outcome, rows: list[RowResult]) -> Iterator[Table]:
    """The terminal shows these only where some test words have no count, to stay short."""
    metrics = {
        heading: metric
        for band, heading in BANDS.items()
        if (metric := f"perplexity_{band}") in rows[0].metrics
    }
    page_only = BANDS["count_0"] not in metrics
    columns = [_values(h, [row.estimate(metric) for row in rows]) for h, metric in metrics.items()]
    yield Table("Perplexity by the word's count in training", rows, columns, page_only)
    rows = [r for r in rows if any(r.estimate(metric).from_control for metric in metrics.values())]
    columns = [_changes(h, [row.estimate(metric) for row in rows]) for h, metric in metrics.items()]
    yield Table(
        f"Change from {CONTROL_SOURCE}, by the word's count in training", rows, columns, page_only
    )


def _curves(results: Outcome, rows: list[RowResult]) -> Iterator[Table]:
    def by_size(rows: list[RowResult], metric: str) -> Iterator[tuple[str, list[Estimate]]]:
        for words, named in results.by_size().items():
            at_size = (named.get(row.name) for row in rows)
            yield f"{words:,}", [row.estimate(metric) if row else Estimate(None) for row in at_size]

    if not results.smaller:
        return
    metric, heading = next(iter(results.headings.items()))
    columns = [_values(*column) for column in by_size(rows, metric)]
    yield Table(f"{heading} by words of training text", rows, columns)
    if tested := results.control_metric:
        rows = [row for row in rows if row.estimate(tested).from_control]
        columns = [_changes(*column) for column in by_size(rows, tested)]
        title = (
            f"{results.headings[tested]}: change from {CONTROL_SOURCE}, by words of training text"
        )
        yield Table(title, rows, columns)


def _details(results: Outcome, rows: list[RowResult]) -> Iterator[Table]:
    """For the page: the details of a metric, such as `pair_accuracy.adjunct_island`."""
    for metric, heading in results.headings.items():
        names = {k: k.partition(".")[2] for k in rows[0].metrics if k.startswith(f"{metric}.")}
        columns = [
            _values(name, [row.estimate(key) for row in rows]) for key, name in names.items()
        ]
        yield Table(f"{heading} in detail", rows, columns, page_only=True, turned=True)
