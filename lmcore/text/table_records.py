"""A CSV or TSV file as records: whether it is a table at all, and its rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from lmcore.base.errors import InputError
from lmcore.storage.reading import BAD, not_text, without_marks
from lmcore.text.records import Batch
from lmcore.text.tables import Column, Row, Table

TABLE_SUFFIXES = (".csv", ".tsv")
_NAME = re.compile(r"\s*[\w.-]*(?<!\.)\s*")
_NUMBER = re.compile(r"[-+.\s]*\d[-+\d.:/\s]*")  # or a date
_SENTENCE = re.compile(r"(?s).*[.!\u3002]\s*|\s*(\S+\s+){8}.*")


def whole_rows(lines: list[str]) -> str:
    """The start of a table, less a last row that is cut inside a quoted cell."""
    quotes = accumulate(line.count('"') for line in lines)
    whole = max((number for number, count in enumerate(quotes, 1) if count % 2 == 0), default=0)
    return "\n".join([*lines[:whole], ""])


def is_table(lines: list[str], path: Path) -> bool:
    """Whether a file with these first lines is a table with a header, and no list of sentences.

    Sentences hold commas and quote marks too. But their commas come before spaces, and their number
    varies from line to line. A table with no header has a record on each line, so it is lines too.
    """
    try:
        table = Table.parse(whole_rows(lines), path)
    except InputError:
        table = Table.parse("\n".join([*lines, ""]), path, quote="none")
    if not table.rows:
        return False
    column = Column("--field", "text")
    start = 0 if column.find(table.rows[0].cells) is not None else table.start
    header, *rows = table.rows[start:]
    named = all(map(_NAME.fullmatch, header.cells))
    is_tight = re.search(r"\t|[,;|](?!\s|\d|$)", lines[header.line - 1])
    has_text = column.find(header.cells) is not None
    if has_text and (is_tight or len(header.cells) == 1) and not start:
        return True
    fitting = [row.cells for row in rows if len(row.cells) == len(header.cells)]
    if any("\n" in cell for row in rows for cell in row.cells) and len(fitting) == len(rows):
        return named or len(header.cells) > 1
    if len(header.cells) == 1 or 2 * len(fitting) < start + len(rows):
        return False
    columns = list(zip(header.cells, *fitting, strict=True))
    if any(map(_has_name_over_numbers, columns)):
        return bool(is_tight) or (named and len(fitting) == len(rows))
    return bool(is_tight) and (has_text or not any(map(_starts_with_data, columns)))


def _has_name_over_numbers(column: tuple[str, ...]) -> bool:
    top, *below = column
    return bool(below) and not re.search(r"\d", top) and all(map(_NUMBER.fullmatch, below))


def _starts_with_data(column: tuple[str, ...]) -> bool:
    """Whether its top cell is a sentence, or an id or label like one below it."""
    top, *below = (re.sub(r"\d+", "0", cell) for cell in column)
    return bool(_SENTENCE.fullmatch(top) or (top and top in below))


def table_batches(text: str, path: Path, empty: Batch, size: int) -> Iterator[Batch]:
    """The rows below the header, each as `text` has it, with its line end."""
    if (column := Column("--field", empty.field)).number is not None:
        raise InputError(f"{empty.source}: --field takes the name that the header gives a column")
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", text)
    plain = without_marks("".join(line.rstrip("\r\n") + "\n" for line in lines))
    table = Table.parse(plain, path)
    try:
        table = table.with_header(column)
        place = table.place(column)
    except InputError as error:
        raise InputError(f"{error} To read its lines as plain text, name it .txt.") from None

    def end(row: Row) -> int:
        return row.line + "".join(row.cells).count("\n")

    assert table.header
    if BAD in (header := "".join(lines[: end(table.header)])):
        raise not_text(table.where(table.header), empty.encoding)
    cells = _texts(table, lines, place, empty.encoding)
    step = size * len(cells) // len(text) + 1
    for at in range(0, len(cells) or 1, step):
        rows = ["".join(lines[row.line - 1 : end(row)]) for row in table.rows[at : at + step]]
        yield replace(empty, first=at + 1, rows=rows, header=header, cells=cells[at : at + step])


def _texts(
    table: Table, lines: list[str], place: int, encoding: str
) -> list[str | InputError | None]:
    """Each row's text, or what is wrong with the row. An empty cell is how a table writes null."""
    assert table.header
    width = len(table.header.cells)

    def text(row: Row) -> str | InputError | None:
        if any(BAD in cell for cell in row.cells):
            return not_text(table.where(row), encoding)
        if len(row.cells) == width:
            return row.cells[place] or None
        if width == 1:  # there are no columns to separate, so a comma is text
            return lines[row.line - 1].rstrip("\r\n")
        try:
            return replace(table, rows=[row]).grid()[0][place] or None
        except InputError as error:
            return error

    return list(map(text, table.rows))


def table_records(text: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row of a CSV or TSV file under the names in its header, after its line's number."""
    if not (table := Table.parse(text, path)).rows:
        return
    table = table.with_header()
    assert table.header
    names = [name.strip() for name in table.header.cells]
    for row, cells in zip(table.rows, table.grid(), strict=True):
        # Of two columns with one name, the first counts.
        yield row.line, {name: cells[names.index(name)] for name in names}
