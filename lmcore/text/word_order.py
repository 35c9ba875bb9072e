"""Putting the rows of a table of words into reading order, and noticing when they are not in it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

from lmcore.base.errors import InputError
from lmcore.text.tables import fold

GAP = -1
"""In place of a row: one or more words of the item are missing here."""

# A short text can show any pattern by chance. These are the fewest that count as a sign.
_FEWEST_WORDS = 5  # numbered by a column, or repeated
_FEWEST_COPIED_PAIRS = 8
_FEWEST_SORTED_PAIRS = 12

Item = list[int]
"""The rows of one text."""


def items_of(labels: Iterable[Hashable]) -> list[Item]:
    """The rows that have each label."""
    items: dict[Hashable, Item] = {}
    for row, label in enumerate(labels):
        # NaN, a missing label, is not equal to itself.
        items.setdefault(label if label == label else None, []).append(row)
    return list(items.values())


def by_position(
    words: list[str], items: list[Item], positions: Sequence[Any], name: Callable[[int], str]
) -> tuple[list[Item], list[int]]:
    """Each item with one row for each position, in order, and the row that stands for each row.

    `name` says where a row is, for an error.
    """
    stands_for = list(range(len(words)))
    placed: list[dict[int, int]] = []
    for item in items:
        rows: dict[int, int] = {}
        for row in sorted(item, key=lambda row: not words[row]):  # a word wins over a blank
            position = _whole_number(positions[row])
            if position is None:
                if words[row]:
                    raise InputError(
                        f"{name(row)}: the position {positions[row]!r:.40} is not a whole number"
                    )
                continue
            first = rows.setdefault(position, row)
            if not words[row]:
                continue
            if words[row] != words[first]:
                raise InputError(
                    f"{name(first)} has {words[first]!r:.40} and {name(row)} has "
                    f"{words[row]!r:.40}, both at position {position} of one item. If they are "
                    "in different texts, name each column that tells them apart with --by."
                )
            stands_for[row] = first
        if rows:
            placed.append(rows)

    # An item starts at the table's first number, 0 or 1, or where another item left off.
    starts = {min([1, *map(min, placed)]), *(max(rows) + 1 for rows in placed)}
    ordered = []
    for rows in placed:
        item = [] if min(rows) in starts else [GAP]
        for position in sorted(rows):
            item.append(rows[position])
            if position + 1 not in rows:
                item.append(GAP)
        ordered.append(item[:-1])
    return ordered, stands_for


def _whole_number(value: Any) -> int | None:
    """pandas writes 3 as 3.0 in a column that has a blank."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return int(number) if number.is_integer() else None


def check_running_text(
    words: list[str], items: list[Item], columns: Mapping[str, Sequence[str]]
) -> None:
    """Refuse rows that are plainly not in reading order. `columns` are the table's others."""
    advice = (
        "Name the column that gives each word's place in its item with --position (in Python, "
        "`position=`). If the rows are in reading order, number them in a column and name that."
    )
    for name, cells in columns.items():
        if _shows_another_order(words, items, cells):
            # Alone, a count of the words that remain looks just like a table that is upside down.
            if _counts(items, cells, -1) and any(_counts(items, c, 1) for c in columns.values()):
                continue
            raise InputError(
                f"the column {name!r:.40} seems to number the words, and by it rows are out of "
                f"order, repeated or missing. {advice}"
            )
    items = [[row for row in item if words[row]] for item in items]
    for name, cells in columns.items():
        if _separates_copies(words, items, cells):
            raise InputError(
                f"the table has a copy of the text for each {name!r:.40}. Add that column with "
                "--by, or name the column that gives each word's place with --position."
            )
    texts = [[words[row] for row in item] for item in items]
    if _is_sorted(texts):
        raise InputError(f"the words are in alphabetical order, so are no running text. {advice}")
    if _repeats_each_word(texts):
        raise InputError(f"most words are repeated, as if once for each participant. {advice}")


def _counts(items: list[Item], cells: Sequence[str], step: int) -> bool:
    """Whether a column counts each item's rows up from 0 or 1, or down to it if `step` is -1."""
    for item in items:
        numbers = [_whole_number(cells[row]) for row in item[::step]]
        if not any(numbers == list(range(first, first + len(item))) for first in (0, 1)):
            return False
    return True


def _shows_another_order(words: list[str], items: list[Item], cells: Sequence[str]) -> bool:
    """Whether a column numbers each item's words, but does not go up by one from row to row."""
    places = span = 0
    in_order = True
    pairs = []
    for item in items:
        found = [(_whole_number(cells[row]), words[row]) for row in item]
        numbered = [(number, word) for number, word in found if number is not None]
        word_at = dict(numbered)
        if len(word_at) < len(set(numbered)):  # two words share a number
            return False
        if len(word_at) > 1:
            places += len(word_at) - 1
            span += max(word_at) - min(word_at)
            in_order &= all(b - a == 1 for (a, _), (b, _) in pairwise(numbered))
            pairs += numbered
    if places < _FEWEST_WORDS or in_order:
        return False
    # A word's id is the same wherever the word recurs, and its length is no position either.
    is_id = len(pairs) > len(set(pairs)) == len({word for _, word in pairs})
    is_length = all(number == len(word) for number, word in pairs)
    # Positions count from the start and leave few numbers unused, unlike reading times.
    unused = span - places + max(min(pairs)[0] - 1, 0)
    return 2 * unused <= places and not is_id and not is_length


def _separates_copies(words: list[str], items: list[Item], cells: Sequence[str]) -> bool:
    """Whether a column cuts items into copies of one text, perhaps with words dropped."""
    copied: set[tuple[str, str]] = set()
    for item in items:
        groups = items_of(cells[row] for row in item)
        texts = ([words[item[at]] for at in group] for group in groups)
        longest, *others = sorted(texts, key=len, reverse=True) or [[]]
        for text in others:
            rest = iter(longest)
            if not all(word in rest for word in text):
                return False
            if 2 * len(text) > len(longest):
                copied.update(pairwise(text))
    return len(copied) >= _FEWEST_COPIED_PAIRS


def _is_sorted(texts: list[list[str]]) -> bool:
    """In running text, about half the words sort after the word before. Here nearly all do."""
    # A phrase of two or three words can be in that order by design: "a cat", "a dog".
    pairs = {pair for text in texts if len(set(text)) > 3 for pair in pairwise(text)}
    for key in str, _letters:  # programs sort by code point, or as a dictionary does
        rises = [a < b for a, b in (map(key, pair) for pair in pairs) if a != b]
        if len(rises) >= _FEWEST_SORTED_PAIRS and not 0.05 < sum(rises) / len(rises) < 0.95:
            return True
    return False


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, fold(word)))


def _repeats_each_word(texts: list[list[str]]) -> bool:
    """Whether most words come two or more times running."""
    runs = [(word, len(list(run))) for text in texts for word, run in groupby(text)]
    repeated = [word for word, times in runs if times > 1]
    return len(set(repeated)) >= _FEWEST_WORDS and 3 * len(repeated) > 2 * len(runs)
