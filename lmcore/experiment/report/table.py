"""The results as plain text, in 80 columns."""

import math
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from lmcore.base.escaping import for_terminal
from lmcore.base.table_printer import WIDTH, table_lines
from lmcore.experiment.outcome import Outcome
from lmcore.experiment.report import contents, wording
from lmcore.experiment.report.verdict import verdict
from lmcore.experiment.rows import RowResult

_NAME_WIDTH = 16  # kept for names, however many figures there are
Column = list[str]
"""A heading, then a cell for each row."""


def render_table(results: Outcome) -> str:
    """What `print(results)` shows: the tables, the failures, the notes and the verdict."""
    blocks = [_wrap(wording.corpus_summary(results))]
    shown = [table for table in contents.tables(results) if not table.page_only]
    for table in shown:
        title = _wrap(f"{table.title}:") if table.title else []
        blocks += [
            [*title, *group] for group in _tables(table.rows, list(map(_texts, table.columns)))
        ]
    for row in results.failed:
        at = f" at {row.measured.train_words:,} words" * (row in results.smaller)
        blocks.append(_wrap(f"{row.name} FAILED{at}: {row.error}", "  "))
    if wording.table_rows(results):
        blocks.append([line for note in _notes(results, shown) for line in _wrap(note, "   ")])
    return "\n\n".join("\n".join(block) for block in blocks)


def _notes(results: Outcome, shown: list[contents.Table]) -> Iterator[str]:
    legend = wording.legend(results) | contents.star_legend(shown)
    yield from (f"{mark}  {meaning}" for mark, meaning in legend.items())
    yield from wording.notes(results)
    for entry in wording.thesauri(results):
        shares = f"{entry['types']:.1%} of types, {entry['tokens']:.1%} of tokens"
        yield f"Thesaurus {entry['name']}: {shares}."
    yield f"Signature: {results.signature['id']}"
    yield f"Verdict: {verdict(results).sentence}"


def _texts(column: contents.Column) -> Column:
    room = int(column.starred)  # for a star, so that the digits line up
    return [column.heading + " " * room, *(c.text + c.star.ljust(room) for c in column.cells)]


def _tables(rows: list[RowResult], columns: list[Column]) -> list[list[str]]:
    """The fewest tables that hold the columns, with about as many in each."""
    labels = [
        f"{'  ' + wording.point(row) if row.point else row.name} {_marks(row)}".rstrip()
        for row in rows
    ]
    room = WIDTH - min(max(map(cell_len, ["Model", *labels])), _NAME_WIDTH)
    groups: list[list[Column]] = []
    for size in range(len(columns), 0, -1):
        each = math.ceil(len(columns) / math.ceil(len(columns) / size))
        groups = [columns[start : start + each] for start in range(0, len(columns), each)]
        if max(map(_width, groups)) <= room:
            break
    return [list(_lines(rows, labels, group)) for group in groups]


def _width(columns: list[Column]) -> int:
    return sum(max(map(cell_len, column)) + 1 for column in columns)


def _lines(rows: list[RowResult], labels: list[str], columns: list[Column]) -> Iterator[str]:
    room = WIDTH - _width(columns)
    # A name that does not fit is never cut: it takes a line of its own.
    names = ["Model", *(label if cell_len(label) <= room else "" for label in labels)]
    gap = 2 if max(map(cell_len, names)) + len(columns) <= room else 1
    heading, *lines = table_lines(zip(names, *columns, strict=True), gap=gap)
    rule = "-" * (max(map(cell_len, names)) + _width(columns) + (gap - 1) * len(columns))
    yield from (heading, rule)
    for previous, row, label, line in zip([None, *rows], rows, labels, lines, strict=False):
        apart = (
            previous and row.measured.other_vocabulary and not previous.measured.other_vocabulary
        )
        if apart:
            yield rule
        if row.point and (apart or previous is None or previous.model != row.model):
            yield from _wrap(f"{row.model} ({', '.join(row.point)})")
        if cell_len(label) > room:
            yield from chop_cells(for_terminal(label), WIDTH)
        yield line


def _marks(row: RowResult) -> str:
    return f"({marks})" if (marks := wording.marks(row)) else ""


def _wrap(text: str, indent: str = "") -> list[str]:
    text = for_terminal(text.replace("\n", " "))
    lines = textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return [piece for line in lines for piece in chop_cells(line, WIDTH)]
