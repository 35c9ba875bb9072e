"""Reading CSV and TSV, as scripts and spreadsheets write them.

For one column: `table = Table.read(path).with_header(column)`, and then `table.place(column)` is
its index in the `cells` of each of `table.rows`.
"""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self

from lmcore.base.errors import InputError, did_you_mean
from lmcore.base.notices import some
from lmcore.storage.files import PathLike, display, suffix
from lmcore.storage.reading import read_blocks

_SAMPLE = 50  # rows that decide the separator
_TITLE_ROWS = 10  # a header is looked for this far down


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Column:
    """A column, or a field of JSON records, that the user may choose with a flag."""

    flag: str
    given: str | None
    """A name, or a number from 1."""
    usual: Sequence[str] = ()
    """The names to look for when none is given, the best first."""

    @property
    def number(self) -> int | None:
        """Its place, from 0, if it was given as a number."""
        given = self.given or ""
        return int(given) - 1 if given.isdecimal() and len(given) < 9 and int(given) else None

    @property
    def named(self) -> bool:
        return self.given is not None and self.number is None

    def find(self, names: Sequence[str]) -> int | None:
        """Its place among the names, going by name only."""
        if self.named and self.given in names:
            return names.index(self.given)
        folded = [fold(name[:200]) for name in names]
        choices = map(fold, [self.given or ""] if self.named else self.usual)
        return next((folded.index(choice) for choice in choices if choice in folded), None)

    def missing(self, where: str, names: Sequence[str]) -> InputError:
        names = [name[:40] for name in names if name.strip()][:20]
        if self.given:
            hint = did_you_mean(self.given, names)
            return InputError(f"{where}: no field '{self.given}' ({self.flag}). {hint}")
        found = f"no {self.usual[0]} among {some(names, 12)}"
        return InputError(f"{where}: {found}. Name its field with {self.flag}.")


def fold(name: str) -> str:
    """A column's name without its case, accents and padding."""
    letters = unicodedata.normalize("NFD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@dataclass(frozen=True)
class Table:
    source: str
    dialect: dict[str, Any]
    """With these options, `csv.writer` writes rows as the file has them."""
    rows: list[Row]
    """Those that are not blank."""
    header: Row | None = None
    lines: Sequence[str] = ()
    """The file's own, for `verbatim`."""

    @classmethod
    def read(cls, path: PathLike, encoding: str = "utf-8", quote: str | None = None) -> Self:
        """A file's rows. None of them is taken for the header yet."""
        text = "".join(block for _, block in read_blocks(path, encoding))
        return cls.parse(text, path, quote=quote)

    @classmethod
    def parse(
        cls, text: str, path: PathLike, separator: str | None = None, quote: str | None = None
    ) -> Self:
        """`read`, for the text of a file, which ends in a newline.

        `quote` is the mark that encloses cells, or "none". By default the text decides.
        """
        if quote not in (None, "none", '"', "'"):
            raise InputError(f"""--quote should be ", ' or none, not {quote!r}""")
        source, is_csv = display(path), suffix(path) == ".csv"
        if declared := re.match(r"sep=([,;|\t])(?=\n)", text):  # Excel's hint
            separator, text = declared[1], text[declared.end() :]
        limit = csv.field_size_limit(2**31 - 1)
        try:
            separator = separator or _separator(text, is_csv)
            dialect = {"delimiter": separator, "skipinitialspace": separator != "\t"}
            lines = text.split("\n")
            if quote in (None, '"') and _has_escaped_quotes(text, dialect):
                text, quote = text.replace('\\"', '""'), '"'
            quote = quote or ("'" if _is_single_quoted(text, dialect) else None)
            plain = not quote and separator == "\t" and not is_csv and not _is_quoted_tsv(text)
            if plain or quote == "none":
                dialect |= {"quoting": csv.QUOTE_NONE, "quotechar": None}
            elif quote == "'":
                dialect |= _single_quotes(text)
            rows = list(_rows(text, source, strict=True, **dialect))
            return cls(source, dialect, rows, lines=lines)
        finally:
            csv.field_size_limit(limit)

    @property
    def start(self) -> int:
        """The first row below any titles, which have one cell."""
        return next((at for at, row in enumerate(self.rows[:_TITLE_ROWS]) if row.filled > 1), 0)

    def below(self, at: int) -> Self:
        """With that row as the header. Titles above it and repeats of it are dropped.

        In a single column, a repeat is data: the word `word` under the heading `word`.
        """
        header = self.rows[at]
        rows = [row for row in self.rows[at + 1 :] if row.cells != header.cells or row.filled == 1]
        return replace(self, header=header, rows=rows)

    def with_header(self, *columns: Column) -> Self:
        """Below the first row that has the columns' names, or else the first that is no title."""
        if not self.rows:
            raise InputError(f"{self.source} holds no rows")
        named = [column for column in columns if column.named]
        for at in range(self.start if len(columns) > 1 else 0, min(len(self.rows), _TITLE_ROWS)):
            if named and all(column.find(self.rows[at].cells) is not None for column in named):
                return self.below(at)
        return self.below(self.start)

    def with_row_names(self) -> Self:
        """With a blank heading over the row names, if R's `write.table` gave them none.

        Every row then has one cell more than the header, and starts with a name of its own.
        """
        assert self.header
        width = len(self.header.cells) + 1
        names = {row.cells[0] for row in self.rows if len(row.cells) == width}
        if len(names) < len(self.rows) or not any(row.cells[-1].strip() for row in self.rows):
            return self
        return replace(self, header=self.header._replace(cells=["", *self.header.cells]))

    def verbatim(self, row: Row) -> str:
        """A row as the file has it, without the line end."""
        breaks = sum(cell.count("\n") for cell in row.cells)
        return "\n".join(self.lines[row.line - 1 : row.line + breaks])

    def spaced_cells(self, row: Row) -> list[str]:
        """A row's cells with their leading spaces, unless those stand before a quote mark."""
        with suppress(csv.Error):
            options: dict[str, Any] = self.dialect | {"skipinitialspace": False}
            cells = next(csv.reader([self.verbatim(row)], **options))
            if [cell.lstrip(" ") for cell in cells] == [cell.lstrip(" ") for cell in row.cells]:
                return cells
        return row.cells

    def place(self, column: Column) -> int:
        """Where a column is under the header, from 0."""
        assert self.header
        found = column.find(self.header.cells) if column.number is None else column.number
        if found is None or found >= len(self.header.cells):
            raise column.missing(self.where(self.header), self.header.cells)
        return found

    def grid(self) -> list[list[str]]:
        """The cells of each row, with as many as the header has. Missing ones are blank."""
        assert self.header
        width = len(self.header.cells)
        for row in self.rows:
            if "".join(row.cells[width:]).strip():
                raise InputError(
                    f"{self.where(row)}: {len(row.cells)} cells under a header of {width}. Put a "
                    f"cell that holds {self.dialect['delimiter']!r} in quotes."
                )
        return [(row.cells + [""] * width)[:width] for row in self.rows]

    def where(self, row: Row) -> str:
        return f"{self.source}, line {row.line}"


def _separator(text: str, is_csv: bool) -> str:
    """The one that cuts the most rows, and at least half; of equals, the one that cuts earliest."""
    sample = text[: text.find("\n", 1 << 18) + 1 or None]

    def merit(separator: str) -> tuple[float, float]:
        rows = list(islice(_rows(sample, delimiter=separator, skipinitialspace=True), _SAMPLE))
        cuts = [len(row.cells[0]) for row in rows if len(row.cells) > 1]
        enough = cuts and 2 * len(cuts) >= len(rows)
        return (len(cuts) / len(rows), -sum(cuts) / len(cuts)) if enough else (0, 0)

    if re.match(r'"[^"\n]*"( "[^"\n]*")+\n', text):  # the header of R's `write.table`
        return " "
    if not is_csv and merit("\t")[0]:
        return "\t"
    return max(",;\t|" if is_csv else "\t,;|", key=merit)


def _has_escaped_quotes(text: str, dialect: dict[str, Any]) -> bool:
    """Whether the header is quoted, and the rest can only be read with \\" for a quote in a cell.

    R's `write.table` writes so. It escapes no other character, so `escapechar` would not do.
    """

    def is_readable(text: str) -> bool:
        with suppress(InputError):
            return bool(list(_rows(text, strict=True, **dialect)))
        return False

    if not text.startswith('"') or '\\"' not in text:
        return False
    return not is_readable(text) and is_readable(text.replace('\\"', '""'))


def _single_quotes(text: str) -> dict[str, Any]:
    """The options for cells in single quotes. Weka writes a quote inside one after a backslash."""
    return {"quotechar": "'", "escapechar": "\\" if "\\'" in text else None}


def _is_single_quoted(text: str, dialect: dict[str, Any]) -> bool:
    """Whether ' encloses cells, or is an apostrophe.

    It encloses them if that gives all rows one width, and either the first cell is enclosed or
    the usual reading gives no such table. In the last case no cell may span lines, since `'tis`
    and a later `the dogs'` would join the rows between them.
    """
    if not re.search(rf"(?m)(^|{re.escape(dialect['delimiter'])}) *'", text):
        return False

    def table(**options: Any) -> list[list[str]]:
        try:
            rows = [row.cells for row in _rows(text, strict=True, **dialect, **options)]
        except InputError:
            return []
        return rows if len(set(map(len, rows))) == 1 else []

    if not (rows := table(**_single_quotes(text))):
        return False
    if text.lstrip().startswith("'") and "\n" not in rows[0][0]:
        return True
    return not any("\n" in cell for row in rows for cell in row) and not table()


def _is_quoted_tsv(text: str) -> bool:
    """Whether quote marks enclose cells, as spreadsheets write, or are text, as scripts write.

    They are text if one is left open or is not doubled. They are also text if a pair of them holds
    a tab, and so may be joining cells, unless that is what gives every row the same width.
    """
    try:
        rows = (
            [row.cells for row in _rows(text, delimiter="\t", strict=True)] if '"' in text else []
        )
    except InputError:
        return False
    inside = "".join(map("".join, rows))
    if not rows or ('"' in inside and '""' not in text):
        return False
    if "\t" not in text:  # in a single column, a pair could only join lines
        return "\n" not in inside
    bare_widths = {line.count("\t") for line in text.split("\n") if line.strip()}
    return "\t" not in inside or len(set(map(len, rows))) == 1 < len(bare_widths)


def _rows(text: str, source: str = "", **dialect: Any) -> Iterator[Row]:
    reader, first = csv.reader((line[0] for line in re.finditer(".*\n", text)), **dialect), 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Row(first, cells)
            first = reader.line_num + 1
    except csv.Error as error:
        mark = reader.dialect.quotechar
        raise InputError(
            f"{source}, line {first}: a quoted cell does not end properly ({error}). "
            f"Put the whole cell in quotes, and write each {mark} inside it as {mark}{mark}."
        ) from None
