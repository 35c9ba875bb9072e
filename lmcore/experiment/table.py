"""The results as plain text, in 80 columns."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells

from lmcore.experiment import wording
from lmcore.experiment.rows import Estimate, Row

if TYPE_CHECKING:
    from lmcore.experiment.results import Results

WIDTH = 80
_NAME_WIDTH = 16  # kept for names, however many figures there are
Column = list[str]
"""A heading, then a cell for each row."""


def render_table(results: "Results") -> str:
    rows = wording.table_rows(results)
    blocks = [_wrap(wording.corpus_summary(results.corpus))]
    if headings := list(results.headings.items()):
        blocks += _tables(rows, _main_columns(rows, *headings[0]))
        blocks += _tables(rows, [_metric_column(rows, *heading) for heading in headings[1:]])
        if results.smaller:
            curve = _tables(rows, _curve_columns(results, rows, headings[0][0]))
            blocks += [[f"{headings[0][1]} by words of training text:", *part] for part in curve]
    for row in results.failed:
        at = f" at {row.measured.train_words:,} words" * (row in results.smaller)
        blocks.append(_wrap(f"{row.name} FAILED{at}: {row.error}", "  "))
    if rows:
        blocks.append([line for note in _notes(results) for line in _wrap(note, "   ")])
    return "\n\n".join("\n".join(block) for block in blocks)


def _notes(results: "Results") -> Iterator[str]:
    yield from (f"{mark}  {meaning}" for mark, meaning in wording.legend(results).items())
    yield from wording.notes(results)
    for entry in wording.thesauri(results):
        shares = f"{entry['types']:.1%} of types, {entry['tokens']:.1%} of tokens"
        yield f"Thesaurus {entry['name']}: {shares}."
    yield f"Signature: {results.signature['id']}"


def _main_columns(rows: list[Row], metric: str, heading: str) -> list[Column]:
    pairs = [(row, row.metrics.get(metric, Estimate(None))) for row in rows]
    return [
        [heading, *wording.column(rows, metric)],
        ["95% interval", *(wording.interval(estimate) for _, estimate in pairs)],
        ["Change", *(wording.change(*pair) for pair in pairs)],
        ["p", *(wording.p_value(*pair) for pair in pairs)],
        ["Fit", *(wording.seconds(row.measured.seconds) for row in rows)],
        ["Size", *(wording.size(row.measured.size) for row in rows)],
    ]


def _metric_column(rows: list[Row], metric: str, heading: str) -> Column:
    values = wording.column(rows, metric)
    stars = [
        "*" if wording.differs(row.metrics.get(metric, Estimate(None))) else " " for row in rows
    ]
    return [f"{heading} ", *map(str.__add__, values, stars)]


def _curve_columns(results: "Results", rows: list[Row], metric: str) -> list[Column]:
    values = {
        (row.measured.train_words, row.name): row.value(metric) for row in (*results.smaller, *rows)
    }
    return [
        [f"{words:,}", *wording.numbers([values.get((words, row.name)) for row in rows])]
        for words in sorted({words for words, _ in values})
    ]


def _tables(rows: list[Row], columns: list[Column]) -> Iterator[list[str]]:
    """As many tables as it takes to hold the columns."""
    labels = [
        f"{'  ' + wording.point(row) if row.point else row.name} {_marks(row)}".rstrip()
        for row in rows
    ]
    longest = max(map(cell_len, ["Model", *labels]))
    while columns:
        widths = [max(map(cell_len, column)) + 1 for column in columns]
        room = WIDTH - min(longest, _NAME_WIDTH)
        count = max(sum(sum(widths[: n + 1]) <= room for n in range(len(widths))), 1)
        if count < len(columns):  # several tables: of like width, with room for the names
            count = min(count, -(-len(columns) // -(-len(columns) // count)))
        widths = widths[:count]
        first = max(min(longest, WIDTH - sum(widths)), 5)
        if first + sum(widths) + count <= WIDTH:
            widths = [width + 1 for width in widths]
        cells = [
            "".join(" " * (width - cell_len(c)) + c for c, width in zip(line, widths, strict=True))
            for line in zip(*columns[:count], strict=True)
        ]
        yield list(_lines(rows, labels, cells, first))
        columns = columns[count:]


def _lines(rows: list[Row], labels: list[str], cells: list[str], first: int) -> Iterator[str]:
    yield ("Model".ljust(first) + cells[0]).rstrip()
    yield (rule := "-" * (first + cell_len(cells[0])))
    for previous, row, label, figures in zip([None, *rows], rows, labels, cells[1:], strict=False):
        apart = (
            previous and row.measured.other_vocabulary and not previous.measured.other_vocabulary
        )
        if apart:
            yield rule
        if row.point and (apart or previous is None or previous.model != row.model):
            yield from _wrap(f"{row.model} ({', '.join(row.point)})")
        if cell_len(label) > first:  # a long name is never cut: it takes a line of its own
            yield from chop_cells(label, WIDTH)
            label = ""
        yield (label + " " * (first - cell_len(label)) + figures).rstrip()


def _marks(row: Row) -> str:
    return f"({marks})" if (marks := wording.marks(row)) else ""


def _wrap(text: str, indent: str = "") -> list[str]:
    text = "".join(char if char.isprintable() else " " for char in text)
    lines = textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return [piece for line in lines for piece in chop_cells(line, WIDTH)]
