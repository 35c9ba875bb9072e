"""Batches of records, and the text of each: a line, a JSON record, or a row of a table."""

import json
import logging
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

from lmcore.base.errors import InputError, did_you_mean
from lmcore.storage.parquet import parquet_batches
from lmcore.text.tables import Column, Row, Table
from lmcore.text.unwrap import unwrap

logger = logging.getLogger(__name__)

_ONE_A_LINE = 'JSON Lines has one record, such as {"text": "..."}, on each line, and no [ ] around.'
_VISIBLE = re.compile(r"[^\s\xad\u200b\u200e\u200f\u2060\ufeff]")


class Format(Enum):
    """How a file holds its records. The value names it in messages."""

    LINES = "plain text"
    JSON = "JSON Lines"
    PARQUET = "a Parquet file"
    TABLE = "a table"


@dataclass(frozen=True)
class Batch:
    """Whole records of one file, not yet parsed."""

    source: str
    first: int
    """The number of the first line, or row."""
    rows: Any
    """A list of the records as the file has them, or a record batch of pyarrow."""
    format: Format
    field: str
    """The field or column that holds the text. Plain text has no use for it."""
    unwrap: bool
    """Whether the text of that field is to be unwrapped."""
    header: str = ""
    """A table's lines above its first row."""
    cells: Sequence[str | None] = ()
    """A table's column of texts."""

    @property
    def is_json(self) -> bool:
        return self.format is Format.JSON

    def where(self, at: int) -> str:
        return f"{self.source}, {'line' if self.is_json else 'row'} {self.first + at}"


def parquet_rows(path: Path, empty: Batch, size: int) -> Iterator[Batch]:
    """The rows of a Parquet file, in batches like `empty` of about `size` bytes."""
    first = 1
    for rows in parquet_batches(path, size):
        yield replace(empty, first=first, rows=rows)
        first += len(rows)


def table_rows(text: str, path: Path, empty: Batch, size: int) -> Iterator[Batch]:
    """The rows below the header of a CSV or TSV file. An empty cell is how a table writes null."""
    if (column := Column("--field", empty.field)).number is not None:
        raise InputError(f"{empty.source}: --field takes the name that the header gives a column")
    table, lines = Table.parse(text, path).with_header(column), text.split("\n")
    place = table.place(column)
    cells = [row[place] or None for row in table.grid()]

    def end(row: Row) -> int:
        return row.line + "".join(row.cells).count("\n")

    assert table.header
    header = "\n".join([*lines[: end(table.header)], ""])
    step = size * len(cells) // len(text) + 1
    for at in range(0, len(cells) or 1, step):
        rows = ["\n".join(lines[row.line - 1 : end(row)]) for row in table.rows[at : at + step]]
        yield replace(empty, first=at + 1, rows=rows, header=header, cells=cells[at : at + step])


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


@dataclass
class Faults:
    """The records that gave no text. Those of several batches add up."""

    without_text: int = 0
    bad_lines: int = 0
    has_field: bool = False
    """Whether any record had the field, even as null."""
    errors: dict[str, str] = field(default_factory=dict)
    """The first message about a missing "field", and the first about a bad "line"."""

    def add(self, other: "Faults") -> None:
        self.without_text += other.without_text
        self.bad_lines += other.bad_lines
        self.has_field |= other.has_field
        self.errors = other.errors | self.errors

    def report(self) -> None:
        """Log the counts. If no record had the field, its name or the file is wrong."""
        if self.errors and not self.has_field:
            raise InputError(self.errors.get("field") or self.errors["line"])
        if self.without_text:
            logger.warning(f"Records with null or missing text: {self.without_text:,}.")
        if self.bad_lines:
            logger.warning(f"Lines skipped: {self.bad_lines:,}. The first: {self.errors['line']}")


@dataclass(frozen=True)
class Parsing:
    """How to get the text of each record."""

    skip_bad_lines: bool | None = None
    """None for a command that has no such flag."""
    one_line: bool = False
    """Whether line breaks in a text become spaces."""
    new_fields: tuple[str, ...] = ()
    """Those that a JSON record will gain, and so must not have."""

    def texts(self, batch: Batch) -> tuple[dict[int, str | None], Faults]:
        """Each record's text, or None, by its place in the batch. Skipped lines are left out."""
        if batch.format is Format.LINES:
            return dict(enumerate(batch.rows)), Faults()
        faults = Faults(has_field=not batch.is_json)
        texts: dict[int, str | None] = {}
        for at, value in (self._json if batch.is_json else self._column)(batch, faults):
            if value is None:
                texts[at] = None
                faults.without_text += 1
            else:
                text = _field_text(value, batch, at)
                text = unwrap(text) if batch.unwrap else text
                texts[at] = text.replace("\n", " ") if self.one_line else text
        return texts, faults

    def _json(self, batch: Batch, faults: Faults) -> Iterator[tuple[int, Any]]:
        for at, line in enumerate(batch.rows):
            if not (line := line.strip()):
                continue
            try:
                record = json_record(line, batch.where(at))
            except InputError as error:
                self._bad_line(error, faults)
                continue
            for name in self.new_fields:
                if name in record:
                    raise InputError(
                        f"{batch.where(at)}: the record already has a field '{name}', which would "
                        "be lost. Name the new fields with --prefix, as in --prefix lm_"
                    )
            found = _field_name(record, batch.field)
            faults.has_field |= found is not None
            if found is None and "field" not in faults.errors:
                faults.errors["field"] = _no_field(batch.where(at), batch.field, record)
            yield at, None if found is None else record[found]

    def _column(self, batch: Batch, faults: Faults) -> Iterator[tuple[int, Any]]:
        if batch.format is Format.TABLE:
            yield from enumerate(batch.cells)
            return
        if (name := _field_name(names := batch.rows.schema.names, batch.field)) is None:
            raise InputError(_no_field(batch.source, batch.field, names))
        for at, cell in enumerate(batch.rows.column(name)):
            try:
                yield at, cell.as_py()
            except UnicodeDecodeError:
                self._bad_line(InputError(f"{batch.where(at)}: the text is not UTF-8."), faults)

    def _bad_line(self, error: InputError, faults: Faults) -> None:
        """Count a line that cannot be read, or stop at it."""
        if not self.skip_bad_lines:
            advice = " To pass over such lines: --skip-bad-lines" * (self.skip_bad_lines is False)
            raise InputError(f"{error}{advice}") from None
        faults.bad_lines += 1
        faults.errors.setdefault("line", str(error))


def json_record(line: str, where: str) -> dict[str, Any]:
    """One line of JSON Lines. `where` names the line in an error."""
    try:
        record = json.loads(line, strict=False)  # a tab typed into the text is no fault
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("line 1 ", "").partition(" (char")[0]
        raise InputError(f"{where}: not a JSON record ({reason}). {_ONE_A_LINE}") from None
    if not isinstance(record, dict):
        raise InputError(f"{where}: not a JSON record. {_ONE_A_LINE}")
    return record


def _field_name(names: Collection[str], field: str) -> str | None:
    """The name that is `field`, if need be in another Unicode form."""
    if field in names:
        return field
    composed = partial(unicodedata.normalize, "NFC")
    return next((name for name in names if composed(name) == composed(field)), None)


def _no_field(where: str, field: str, names: Collection[str]) -> str:
    return f"{where}: no field '{field}' (--field). {did_you_mean(field, names)}"


def _field_text(value: Any, batch: Batch, at: int) -> str:
    """The text of a field, in which every character keeps its offset.

    A line of the text that shows nothing, such as a no-break space, is blank to any tokeniser.
    """
    if not isinstance(value, str):
        shown = json.dumps(value, default=repr)
        raise InputError(f"{batch.where(at)}: the field '{batch.field}' is {shown:.40}, not text")
    lines = value.replace("\0", " ").replace("\r", "\n").split("\n")
    return "\n".join([x if _VISIBLE.search(x) else " " * len(x) for x in lines])
