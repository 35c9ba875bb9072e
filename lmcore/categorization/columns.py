"""Which columns of a table hold the labels and the texts, and whether it has a header."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import fmean, median, median_low

from lmcore.base.errors import InputError
from lmcore.base.notices import some
from lmcore.text.tables import Column, Row, Table, fold

logger = logging.getLogger(__name__)

_LABELS = "label labels class category topic sentiment target étiquette classe catégorie"
_TEXTS = "text texte document content contenu body message sentence review comment tweet"
_COLUMN_WORDS = f"{_LABELS} {_TEXTS} id name nom type title titre description summary"
_NUMBERING = ("", "id", "index", "unnamed: 0")
FORMS = "Give label<TAB>text lines, CSV, JSON Lines, fastText's lines, or a folder per class."


def label_column(given: str | None = None) -> Column:
    return Column("--label-field", given, _LABELS.split())


def text_column(given: str | None = None) -> Column:
    return Column("--field", given, _TEXTS.split())


def labelled_rows(table: Table, label: Column, text: Column) -> Iterator[tuple[str, str]]:
    """The text and the label of each row."""
    table = _with_known_header(table, label, text)
    at, column = label.number or int(label.number is None and text.number == 0), text.number
    if table.header:
        at, column = _place(table, label, text), _place(table, text, label)
        if len(names := table.header.cells) > 2 and not (label.given and text.given):
            chosen = f"labels come from {names[at]!r}, and text from {names[column]!r}"
            logger.info(f"{table.source}: {chosen}.")
    if at == column:
        raise InputError(f"{table.source}: --label-field and --field name the same column")
    rows = table.rows if table.header or not table.rows else _below_unknown_header(table, at)
    rows = rows if table.header else _below_titles(table, rows, at)
    for row in rows:
        if len(row.cells) == 1:
            mark = repr(table.dialect["delimiter"]).replace(r"'\t'", "tab")
            fault = f"no label, or no {mark} between it and the text, in {some(row.cells)}"
            raise InputError(f"{table.where(row)}: {fault}. {FORMS}")
        if at >= len(row.cells) or not row.cells[at].strip():
            fault = f"no label in column {at + 1}. Give this row one, or remove it."
            raise InputError(f"{table.where(row)}: {fault}")
        if column is not None and column >= len(row.cells):
            raise InputError(f"{table.where(row)}: this row ends before its text")
        rest = row.cells[:at] + row.cells[at + 1 :]
        yield " ".join(rest) if column is None else _text(table, row, column), clean(row.cells[at])
    if rows and not table.header:
        if not (label.given or text.given):
            _check_first_column(rows, table.source)
        if column is None and (width := median_low(row.filled for row in rows)) > 2:
            logger.warning(
                f"{table.source} has {width} columns and no header that is known, so all but "
                f"column {at + 1} are read as the text. To take one, give its number with --field."
            )


def new_rows(table: Table, text: Column, classes: Collection[str]) -> Iterator[tuple[int, str]]:
    """The line and the text of each row to label."""
    table = _with_known_header(table, text)
    rows, column = table.rows, _place(table, text, label_column()) if table.header else text.number
    # Labelling a header by mistake would shift every output line by one.
    unsure = rows and not table.header and clean(rows[0].cells[0]) not in classes
    if unsure and _is_short(rows[0], rows[1:], times=3):
        fault = f"{table.where(rows[0])} may be a header: {some(rows[0].cells)}"
        fix = "If it is, give the name of the text's column with --field"
        if column is None:
            raise InputError(f"{fault}. {fix}. If it is a document, give that column's number.")
        logger.warning(f"{fault}. It is labelled as a document. {fix}.")
    for row, following in pairwise(rows):
        if following.line > (after := row.line + 1 + "".join(row.cells).count("\n")):
            logger.warning(
                f"{table.source}, line {after}: blank rows and repeated headers get no label. "
                "--json gives the line of each label."
            )
            break
    # A label left in the text would give the answer away.
    labelled = 2 * sum(len(r.cells) > 1 and clean(r.cells[0]) in classes for r in rows) > len(rows)
    for row in rows:
        found = " ".join(row.cells[labelled:]) if column is None else _text(table, row, column)
        yield row.line, found


def clean(label: str) -> str:
    """A label with single spaces and composed accents."""
    # JSON and file names can hold half a surrogate pair, which could not be printed.
    label = label.encode(errors="backslashreplace").decode()
    return unicodedata.normalize("NFC", " ".join(label.split()))


def _with_known_header(table: Table, *columns: Column) -> Table:
    """Below a header that has the names given or the usual ones, if there is such a header."""
    if not table.rows:
        return table
    if any(column.named for column in columns):
        return table.with_header(*columns)
    for at in (0, table.start) if len(columns) == 1 else (table.start,):
        names = table.rows[at].cells
        known = sum(column.find(names) is not None for column in (label_column(), text_column()))
        if known == 2 or (known and _could_be_names(names, table.below(at).rows)):
            return table.below(at)
    return table


def _could_be_names(names: list[str], rows: list[Row]) -> bool:
    """`review` may be a label as well as a column's name, but a name does not recur below."""
    pairs = (pair for row in rows for pair in zip(names, row.cells, strict=False))
    short = all(len(name.split()) <= 4 for name in names)
    return short and not any(name == cell and name.strip() for name, cell in pairs)


def _below_unknown_header(table: Table, at: int) -> list[Row]:
    """The rows, less a first one that has few words and a label that no other row has."""
    first, later = table.rows[table.start], table.below(table.start).rows
    labels = {label for row in later for label in row.cells[at : at + 1]}
    label, others = "".join(first.cells[at : at + 1]), first.cells[:at] + first.cells[at + 1 :]
    unique = label.strip() and label not in labels and len(labels) <= len(table.rows) / 2
    if not (unique and others and _is_short(first, later, times=1)):
        return table.rows
    named = set(re.split(r"[\W_]+", fold(" ".join(first.cells)))) & set(fold(_COLUMN_WORDS).split())
    if named or all(len(cell.split()) <= 1 for cell in others):
        logger.info(
            f"{table.where(first)} is taken for a header: {some(filter(None, first.cells))}."
        )
        return later
    if _is_short(first, later, times=2):
        raise InputError(
            f"{table.where(first)} may be a header or a document: {some(first.cells)}. If it is a "
            "header, give its names with --label-field and --field. If not, move it further down."
        )
    return table.rows


def _below_titles(table: Table, rows: list[Row], at: int) -> list[Row]:
    """The rows, less any first ones such as `Our drinks,,`: one cell, which is no row's label."""
    start = replace(table, rows=rows).start
    labels = {label for row in rows[start:] for label in row.cells[at : at + 1]}
    while start and not at and len(cells := rows[0].cells) > 1:
        if cells[0] in labels or not cells[0].strip():
            break
        logger.info(f"{table.where(rows[0])} is taken for a title: {some(cells[:1])}.")
        rows, start = rows[1:], start - 1
    return rows


def _is_short(row: Row, later: list[Row], times: int) -> bool:
    """Whether its cells could be names, and the usual text is more than `times` as long."""
    own, *usual = (max(len(cell.split()) for cell in r.cells) for r in [row, *later[:99]])
    return own <= 3 and bool(usual) and own * times < median(usual)


def _place(table: Table, column: Column, other: Column) -> int:
    """Where a column is under the header. In a table of two, it is enough to know the other."""
    names = table.header.cells if table.header else []
    taken = other.find(names) if other.number is None else other.number
    if column.given or column.find(names) not in (None, taken):
        return table.place(column)
    rest = [at for at, name in enumerate(names) if at != taken and fold(name) not in _NUMBERING]
    return rest[0] if len(rest) == 1 else table.place(column)


def _text(table: Table, row: Row, column: int) -> str:
    """A text in the last column runs to the end of its row, unquoted separators and all."""
    width = len(table.header.cells) if table.header else None
    if column + 1 == width:
        return " ".join(row.cells[column:])
    if width and any(cell.strip() for cell in row.cells[width:]):
        raise InputError(
            f"{table.where(row)}: {len(row.cells)} cells under a header of {width}. "
            "Put quotes around a text that holds the separator."
        )
    if column >= len(row.cells):
        raise InputError(f"{table.where(row)}: this row has no column {column + 1}")
    return row.cells[column]


def _check_first_column(rows: list[Row], source: str) -> None:
    """Refuse a table with no header whose first column holds texts or identifiers."""
    labels = {row.cells[0] for row in rows}
    if len(labels) <= max(len(rows) / 2, 1):
        return
    fix = "Give the columns' numbers with --label-field and --field"
    for at in range(1, min(len(row.cells) for row in rows) if len(rows) >= 4 else 0):
        if 1 < len({row.cells[at] for row in rows}) <= len(rows) / 2:
            fix = f"If the labels are in column {at + 1}, add --label-field {at + 1}"
            break
    else:
        if fmean(len(label.split()) for label in labels) <= 3:
            return
    raise InputError(
        f"{source}: column 1 does not look like labels: it has {len(labels):,} values in "
        f"{len(rows):,} rows, such as {some([rows[0].cells[0]])}. {fix}."
    )
