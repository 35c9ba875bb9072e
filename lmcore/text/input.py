"""One file or pipe of text. Every command reads through `Input`, so all read the same formats."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lmcore.base.errors import InputError
from lmcore.storage.files import START_BYTES, display, first_bytes, is_regular, suffix
from lmcore.storage.kind import Kind, kind_of_start, wrong_kind
from lmcore.storage.reading import BLOCK_BYTES, MARK_BAD, LineLimits, read_blocks
from lmcore.text.records import (
    Batch,
    Faults,
    Format,
    Parsing,
    json_record,
    parquet_rows,
)
from lmcore.text.sources import (
    JSON_SUFFIXES,
    Block,
    Text,
    document_block,
    named_files,
    names_files,
    sentence_blocks,
)
from lmcore.text.table_records import (
    TABLE_SUFFIXES,
    is_table,
    table_batches,
    table_records,
    whole_rows,
)
from lmcore.text.unwrap import unwrapped

if TYPE_CHECKING:
    from lmcore.text.settings import Reading

logger = logging.getLogger(__name__)

_BATCH_BYTES = 1 << 19
_SAMPLE_BYTES = 1 << 17  # of a whole text, shared among at most _SAMPLED_FILES
_SAMPLED_FILES = 20


@dataclass
class Input:
    """A file is opened once to look at its start, and once to be read. It is closed in between."""

    path: Path
    reading: "Reading"
    field_optional: bool = False
    """Whether plain text is read as such even if `reading` names a field."""
    sample_bytes: int = 0
    """How many of its first bytes to keep for `sample`."""
    int96_unit: str = "us"
    """The unit in which Parquet's INT96 timestamps are read."""
    _start: bytes = b""
    _content: Kind | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return display(self.path)

    @property
    def kind(self) -> Kind:
        """What it holds. This waits for the first bytes of a pipe."""
        if self._content is None:
            self._classify(first_bytes(self.path, max(self.sample_bytes, START_BYTES)))
        assert self._content
        if self._content not in (Kind.TEXT, Kind.COUNTS) or self.reading.counts is None:
            return self._content
        return Kind.COUNTS if self.reading.counts else Kind.TEXT

    def _classify(self, start: bytes) -> None:
        kept = START_BYTES if suffix(self.path) in TABLE_SUFFIXES else 0  # for `_is_table`
        self._content, self._start = kind_of_start(start), start[: max(self.sample_bytes, kept)]

    def _first_lines(self) -> list[str]:
        """The lines of its start. The last may be cut."""
        start = self._start if self.kind in (Kind.TEXT, Kind.JSON_LINES) else b""
        text = start.decode(self.reading.encoding, "ignore")
        return re.split(r"\r\n?|\n", text.lstrip("\ufeff"))

    @cached_property
    def _is_table(self) -> bool:
        """Whether a file that is named as a table is one, and no list of sentences or counts."""
        try:
            lines = self._first_lines()
        except (LookupError, ValueError):  # the reading reports a wrong encoding
            return False
        is_cut = len(self._start) >= START_BYTES
        return self._content is Kind.TEXT and is_table(lines[: -1 if is_cut else None], self.path)

    @property
    def format(self) -> Format:
        """What a record is. Parquet is read from its end, so a pipe is never taken for it."""
        ending = suffix(self.path)
        if is_regular(self.path) and (ending == ".parquet" or self.kind is Kind.PARQUET):
            return Format.PARQUET
        if ending in JSON_SUFFIXES:
            return Format.JSON
        if ending in TABLE_SUFFIXES and (self.reading.field is not None or self._is_table):
            return Format.TABLE
        if self.reading.field is None:
            return Format.LINES
        is_plain = self.field_optional and self.kind is not Kind.JSON_LINES
        return Format.LINES if is_plain else Format.JSON

    def blocks(
        self, faults: Faults, limits: LineLimits | None = None, size: int = BLOCK_BYTES
    ) -> Iterator[Block]:
        """Its text. A record is one document, and `faults` gains those that have no text."""
        if self.format is Format.LINES:
            for first, text in self._lines(limits, size, eager=False):
                yield Block(text, self._source, first, self.reading.documents, first == 1)
            return
        for batch in self.batches(limits, size, eager=False):
            texts, found = Parsing().texts(batch)
            faults.add(found)
            yield document_block(filter(None, texts.values()), batch.source, batch.first)

    def batches(
        self, limits: LineLimits | None = None, size: int | None = None, eager: bool = True
    ) -> Iterator[Batch]:
        """Its records. If `eager`, lines from a pipe are passed on as soon as they arrive.

        Bad bytes are only marked here, so that `Parsing` can name or skip their record.
        """
        empty, size = self._batch(1, []), size or _BATCH_BYTES
        if empty.format is Format.PARQUET:
            yield from parquet_rows(self.path, empty, size, self.int96_unit)
        elif empty.format is Format.TABLE:
            blocks = self._decoded(BLOCK_BYTES, errors=MARK_BAD, keep_marks=True, keep_ends=True)
            yield from table_batches("".join(text for _, text in blocks), self.path, empty, size)
        elif empty.format is Format.LINES:
            empty = replace(empty, source=self._source)
            for first, text in self._lines(limits, size, eager=eager, errors=MARK_BAD):
                yield replace(empty, first=first, rows=text[:-1].split("\n"))
        else:
            limits = limits and LineLimits(memory=limits.memory)  # other fields may hold anything
            blocks = self._decoded(
                size, eager=eager, limits=limits, keep_marks=True, errors=MARK_BAD
            )
            for first, text in blocks:
                # Inside a record, U+FEFF is data and no byte-order mark.
                rows = [row.strip("\ufeff") for row in text[:-1].split("\n")]
                yield replace(empty, first=first, rows=rows)

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each record with all its fields, after its number. A table's cells are strings.

        Any file that is neither Parquet nor named as a table is taken for JSON Lines.
        """
        if self.format is Format.PARQUET:
            for batch in self.batches():
                for at in range(len(batch.rows)):
                    try:
                        [record] = batch.rows.slice(at, 1).to_pylist()
                    except UnicodeDecodeError:
                        raise InputError(f"{batch.where(at)}: a field is not UTF-8.") from None
                    yield batch.first + at, record
            return
        if suffix(self.path) in TABLE_SUFFIXES and self.kind is not Kind.JSON_LINES:
            yield from table_records(self.text(), self.path)
            return
        for first, text in self._decoded(_BATCH_BYTES):
            for number, line in enumerate(text.split("\n"), first):
                if line.strip():
                    yield number, json_record(line, self.where(number))

    def where(self, number: int) -> str:
        """The place of one of its `records`, for a message."""
        return f"{self}, {'row' if self._content is Kind.PARQUET else 'line'} {number}"

    def text(self) -> str:
        """All of it, decoded."""
        return "".join(text for _, text in self._decoded(BLOCK_BYTES))

    def verbatim(self, size: int) -> Iterator[str]:
        """Blocks of whole lines with every character as it is, as soon as they arrive."""
        blocks = self._decoded(size, eager=True, keep_marks=True, keep_ends=True, end_last=False)
        return (text for _, text in blocks)

    def sample(self) -> str:
        """The text at its start. Any fault there is left for the reading to report."""
        try:
            batch = self._first_batch()
            texts = Parsing(skip_bad_lines=True).texts(replace(batch, unwrap=False))[0].values()
        except (InputError, LookupError, ValueError, StopIteration):
            return ""
        if batch.format is Format.LINES:
            return "\n".join(batch.rows)
        return "\n\n".join(filter(None, texts))[: self.sample_bytes]

    def _first_batch(self) -> Batch:
        if self.format is Format.PARQUET:
            return next(self.batches(size=self.sample_bytes))
        lines = self._first_lines()
        if self.format is not Format.TABLE:
            return self._batch(1, lines if self.format is Format.LINES else lines[:-1])
        text = whole_rows(lines[:-1])
        return next(table_batches(text, self.path, self._batch(1, []), len(text)))

    def _batch(self, first: int, rows: list[str]) -> Batch:
        field, reading = self.reading.field or "text", self.reading
        return Batch(str(self), first, rows, self.format, field, reading.unwrap, reading.encoding)

    @property
    def _source(self) -> str:
        """Its name in a message that gives the number of one of `_lines`."""
        return f"{self} (unwrapped)" if self.reading.unwrap else str(self)

    def _lines(
        self, limits: LineLimits | None, size: int, **options: Any
    ) -> Iterator[tuple[int, str]]:
        blocks = self._decoded(size, limits=limits, **options)
        for first, text in unwrapped(blocks) if self.reading.unwrap else blocks:
            if first == 1 and self.kind is Kind.JSON_LINES:
                logger.warning(
                    f"{self} looks like JSON Lines, but is read as plain text. "
                    "To read one field of each record, name it with --field."
                )
            yield first, text

    def _decoded(self, size: int, **options: Any) -> Iterator[tuple[int, str]]:
        return read_blocks(self.path, self.reading.encoding, size, check=self._check, **options)

    def _check(self, start: bytes) -> None:
        """Refuse what is not text. A pipe is judged by what has come, so as not to wait."""
        if self._content is None:
            self._classify(start)
        if self.kind not in (Kind.TEXT, Kind.JSON_LINES):
            raise wrong_kind(self.path, self.kind, "text")


def _usual_reading() -> "Reading":
    from lmcore.text.settings import Reading  # pydantic, which scoring a string does without

    return Reading()


def inputs(
    text: Text, reading: "Reading | None" = None, field_optional: bool = False
) -> list[Input]:
    """An Input for each file that `text` names, and none for sentences or an iterator.

    Inputs may be given again with another reading, and keep what they know of their files.
    """
    if isinstance(text, list) and text and all(isinstance(item, Input) for item in text):
        return [f if reading in (None, f.reading) else replace(f, reading=reading) for f in text]
    reading = reading or _usual_reading()
    found = [Input(path, reading, field_optional) for path in named_files(text)]
    for item in (sampled := found[:: 1 + len(found) // _SAMPLED_FILES]):
        item.sample_bytes = _SAMPLE_BYTES // len(sampled)
    return found


def sample(files: list[Input]) -> str:
    """The start of a few of the files. A later pipe may not be fed until the first is read."""
    chosen = (f for f in files if f.sample_bytes and (f is files[0] or is_regular(f.path)))
    return "\n".join(file.sample() for file in chosen)


def text_blocks(
    text: Text, reading: "Reading | None", limits: LineLimits | None = None, size: int = BLOCK_BYTES
) -> Iterator[Block]:
    """The text of files, or of sentences in memory."""
    if not isinstance(text, str | os.PathLike | list | tuple):
        items: Iterator[Any] = iter(text)
        first = list(islice(items, 1))
        text = [*first, *items] if first and names_files(first[0]) else chain(first, items)
    if files := inputs(text, reading):
        faults = Faults()
        for file in files:
            yield from file.blocks(faults, limits, size)
        faults.report()
        return
    blocks, reading = sentence_blocks(text), reading or _usual_reading()  # type: ignore[arg-type]
    for number, lines in unwrapped(blocks) if reading.unwrap else blocks:
        yield Block(lines, "the sentences", number, reading.documents, number == 1)
