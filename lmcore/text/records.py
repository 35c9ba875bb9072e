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
from lmcore.storage.reading import BAD, not_text
from lmcore.text.unwrap import unwrap

logger = logging.getLogger(__name__)

_ONE_A_LINE = 'JSON Lines has one record, such as {"text": "..."}, on each line, and no [ ] around.'
_MISSING = object()
_DECODER = json.JSONDecoder(strict=False)  # a tab typed into the text is no fault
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
    encoding: str = "utf-8"
    header: str = ""
    """A table's lines above its first row."""
    cells: Sequence[str | InputError | None] = ()
    """A table's column of texts, with an error in place of each bad row's."""

    @property
    def is_json(self) -> bool:
        return self.format is Format.JSON

    def where(self, at: int) -> str:
        unit = "line" if self.format in (Format.LINES, Format.JSON) else "row"
        return f"{self.source}, {unit} {self.first + at}"


def parquet_rows(path: Path, empty: Batch, size: int, int96_unit: str) -> Iterator[Batch]:
    """The rows of a Parquet file, in batches like `empty` of about `size` bytes."""
    first = 1
    for rows in parquet_batches(path, size, int96_unit):
        yield replace(empty, first=first, rows=rows)
        first += len(rows)


@dataclass
class Faults:
    """The records that gave no text. Those of several batches add up."""

    without_text: int = 0
    bad_lines: int = 0
    has_field: bool = False
    """Whether any record had text or null in the field."""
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
        if batch.format is Format.LINES and not any(BAD in row for row in batch.rows):
            return dict(enumerate(batch.rows)), Faults(has_field=any(batch.rows))
        faults = Faults()
        texts: dict[int, str | None] = {}
        for at, row in enumerate(_rows(batch)):
            if batch.is_json and not row.strip():
                continue
            try:
                record = _record(row, batch, at)
                value = field_value(record, batch.field)
                texts[at] = None if value is _MISSING else self._text(value, batch, at)
            except InputError as error:
                self._bad_line(error, faults)
                continue
            if batch.is_json and not record.keys().isdisjoint(self.new_fields):
                name = next(filter(record.__contains__, self.new_fields))
                raise InputError(
                    f"{batch.where(at)}: the record already has a field '{name}', which would "
                    "be lost. Name the new fields with --prefix, as in --prefix lm_"
                )
            if value is _MISSING and "field" not in faults.errors:
                faults.errors["field"] = _no_field(batch.where(at), batch.field, record)
            faults.has_field |= value is not _MISSING
            faults.without_text += texts[at] is None
        return texts, faults

    def _text(self, value: Any, batch: Batch, at: int) -> str | None:
        if value is None or batch.format is Format.LINES:
            return value
        text = _field_text(value, batch, at)
        text = unwrap(text) if batch.unwrap else text
        return text.replace("\n", " ") if self.one_line else text

    def _bad_line(self, error: InputError, faults: Faults) -> None:
        """Count a record that cannot be read, or stop at it."""
        if not self.skip_bad_lines:
            advice = " To pass over such lines: --skip-bad-lines" * (self.skip_bad_lines is False)
            raise InputError(f"{error}{advice}") from None
        faults.bad_lines += 1
        faults.errors.setdefault("line", str(error))


def _rows(batch: Batch) -> Any:
    """What holds each record's text: a line, or a cell."""
    if batch.format is not Format.PARQUET:
        return batch.cells if batch.format is Format.TABLE else batch.rows
    columns = dict(zip(batch.rows.schema.names, batch.rows.columns, strict=True))
    if (column := field_value(columns, batch.field)) is _MISSING:
        raise InputError(_no_field(batch.source, batch.field, columns))
    return column


def _record(row: Any, batch: Batch, at: int) -> dict[str, Any]:
    """One of `_rows` as a record. A bad one is an InputError."""
    if isinstance(row, InputError):
        raise row
    if batch.format is Format.PARQUET:
        try:
            row = row.as_py()
        except UnicodeDecodeError:
            raise InputError(f"{batch.where(at)}: the text is not UTF-8.") from None
    elif row and BAD in row:
        raise not_text(batch.where(at), batch.encoding)
    return json_record(row.strip(), batch.where(at)) if batch.is_json else {batch.field: row}


def json_record(line: str, where: str) -> dict[str, Any]:
    """One line of JSON Lines. `where` names the line in an error."""
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("line 1 ", "").partition(" (char")[0]
        raise InputError(f"{where}: not a JSON record ({reason}). {_ONE_A_LINE}") from None
    if not isinstance(record, dict):
        raise InputError(f"{where}: not a JSON record. {_ONE_A_LINE}")
    return record


def field_value(record: dict[str, Any], field: str, default: Any = _MISSING) -> Any:
    """The value of a field. `doc.text` is `text` inside `doc`, unless a field has that very name.

    The record may also hold the columns of a Parquet file, and the value is then a column.
    """
    if (name := _field_name(record, field)) is not None:
        return record[name]
    for dot in reversed([found.start() for found in re.finditer(r"\.", field)]):
        if (name := _field_name(record, field[:dot])) is not None:
            value = field_value(_members(record[name]), field[dot + 1 :])
            if value is not _MISSING:
                return value
    return default


def _members(value: Any) -> dict[str, Any]:
    """The fields inside a JSON object, or inside a column of structs. Other values have none."""
    if hasattr(value, "field"):
        return dict(zip((member.name for member in value.type), value.flatten(), strict=True))
    return value if isinstance(value, dict) else {}


def _field_name(names: Collection[str], field: str) -> str | None:
    """The name that is `field`, if need be in another Unicode form."""
    if field in names:
        return field
    composed = partial(unicodedata.normalize, "NFC")
    return next((name for name in names if composed(name) == composed(field)), None)


def _no_field(where: str, field: str, record: dict[str, Any]) -> str:
    nested = [f"{name}.{member}" for name in record for member in _members(record[name])]
    return f"{where}: no field '{field}' (--field). {did_you_mean(field, [*record, *nested])}"


def _field_text(value: Any, batch: Batch, at: int) -> str:
    """The text of a field, in which every character keeps its offset.

    A line of the text that shows nothing, such as a no-break space, is blank to any tokeniser.
    """
    if not isinstance(value, str):
        shown = json.dumps(value, default=repr)
        raise InputError(f"{batch.where(at)}: the field '{batch.field}' is {shown:.40}, not text.")
    lines = value.replace("\0", " ").replace("\r", "\n").split("\n")
    return "\n".join([x if _VISIBLE.search(x) else " " * len(x) for x in lines])
