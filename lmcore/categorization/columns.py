"""Finding the header of a table, and which columns or fields hold the label and the text."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from lmcore.categorization.notices import some
from lmcore.categorization.tables import Row
from lmcore.errors import InputError, did_you_mean

logger = logging.getLogger(__name__)

_LABELS = "label labels class category topic sentiment target étiquette classe catégorie"
_TEXTS = "text texte document content contenu body message sentence review comment tweet"
_NUMBERING = ("", "id", "index", "unnamed: 0")
_TITLE_ROWS = 10


def fold(name: str) -> str:
    """A column's name without its case, accents and padding."""
    letters = unicodedata.normalize("NFD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@dataclass(frozen=True)
class Wanted:
    """The label column or the text column, as the user gave it: a name, a number or nothing."""

    what: str
    flag: str
    usual: str
    given: str | None

    @classmethod
    def label(cls, given: str | None) -> "Wanted":
        return cls("label", "--label-field", _LABELS, given)

    @classmethod
    def text(cls, given: str | None) -> "Wanted":
        return cls("text", "--field", _TEXTS, given)

    @property
    def number(self) -> int | None:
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
        choices = [fold(self.given or "")] if self.named else fold(self.usual).split()
        return next((folded.index(choice) for choice in choices if choice in folded), None)

    def pinned(self, names: Sequence[str]) -> "Wanted":
        """As if the user had given the name that it has here."""
        found = None if self.given else self.find(names)
        return self if found is None else replace(self, given=names[found])

    def missing(self, where: str, names: Collection[str]) -> InputError:
        names = [name[:40] for name in names if name.strip()]
        if self.given:
            hint = did_you_mean(self.given, names[:20])
            return InputError(f"{where}: no {self.what} field '{self.given}' ({self.flag}). {hint}")
        return InputError(
            f"{where}: no {self.what} among {some(names, 12)}. Name its field with {self.flag}."
        )


def split_header(rows: list[Row], wanted: Sequence[Wanted]) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows of data. Titles may stand above a header."""
    widths = [sum(bool(cell.strip()) for cell in row.cells) for row in rows[:_TITLE_ROWS]]
    first_wide = next((at for at, width in enumerate(widths) if width > 1), 0)
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        if any(column.named for column in wanted):
            found = all(column.find(row.cells) is not None for column in wanted if column.named)
        else:
            found = at in (0, first_wide) and _is_header(row, rows[at + 1 :])
        if found and (at >= first_wide or len(wanted) == 1):
            return row, [later for later in rows[at + 1 :] if later.cells != row.cells]
    if any(column.named for column in wanted):
        return rows[first_wide], []  # `place` says which name it lacks
    return None, rows


def _is_header(row: Row, later: list[Row]) -> bool:
    known = [column(None).find(row.cells) is not None for column in (Wanted.label, Wanted.text)]
    if all(known) or not any(known):
        return all(known)
    # "review" may be a label and "message" a text, but a column's name does not come back in it.
    return all(len(cell.split()) <= 4 for cell in row.cells) and not any(
        name == cell and name.strip() and other.cells != row.cells
        for other in later
        for name, cell in zip(row.cells, other.cells, strict=False)
    )


def place(column: Wanted, other: Wanted | None, header: Row, source: str) -> int:
    """Where a column is under a header. Of two columns, it is enough to know one."""
    found = column.find(header.cells) if column.number is None else column.number
    if other is not None and not column.given:
        taken = other.find(header.cells) if other.number is None else other.number
        useful = (at for at, name in enumerate(header.cells) if fold(name) not in _NUMBERING)
        rest = [at for at in useful if at != taken]
        if found in (None, taken):
            found = rest[0] if len(rest) == 1 else None
    if found is None or found >= len(header.cells):
        raise column.missing(f"{source}, line {header.line}", header.cells)
    return found


def check_first_column(rows: list[Row], source: str) -> None:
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


def warn_of_header(labels: list[str], texts: list[str], where: str) -> None:
    """A header with unusual names cannot be told from the only document of a class."""
    sizes = Counter(labels)
    lone = sizes[labels[0]] == 1 and len(sizes) - 1 <= len(labels) / 2
    if lone and len(texts[0].split()) <= min(3, median(len(t.split()) for t in texts[:99]) - 1):
        label, text = labels[0], texts[0].strip()
        fix = f"add --label-field {label!r:.60} --field {text!r:.60}" if text else "remove it"
        kind = "header" if text else "title"
        logger.warning(f"{where} is read as a document, but looks like a {kind}. If so, {fix}.")
