"""How far a thesaurus agrees with a reference thesaurus, and with people's ratings."""

import math
import re
from dataclasses import dataclass

import numpy as np
import scipy

from lmcore.base.errors import InputError
from lmcore.base.sparse import with_values
from lmcore.similarity.matching import Matcher
from lmcore.similarity.pairs import lookup
from lmcore.storage.files import PathLike, display
from lmcore.storage.reading import read_lines
from lmcore.text.tables import Table
from lmcore.thesaurus import Thesaurus

_RATING = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_ROW = "A row is two words and a rating, separated by tabs, semicolons, commas or spaces"


@dataclass(frozen=True)
class InverseRanks:
    invr: float | None
    """The sum of 1/rank over a word's true synonyms, averaged over the words."""
    words: int
    """The words that have neighbours in both thesauri."""


@dataclass(frozen=True)
class Correlation:
    spearman: float | None
    pairs: int
    """In the file."""
    covered: int
    """Pairs of two different words that both have neighbours. The correlation is over these."""
    listed: int
    """Covered pairs in which one word lists the other. The rest have similarity 0."""


def inverse_ranks(thesaurus: Thesaurus, reference: Thesaurus) -> InverseRanks:
    """INVR against a reference over the same vocabulary."""
    inverse = with_values(thesaurus.weights, 1 / (1 + thesaurus.ranks()))
    total = float(inverse.multiply(reference.weights.astype(bool)).sum())
    words = int(np.count_nonzero((thesaurus.sizes > 0) & (reference.sizes > 0)))
    return InverseRanks(total / words if words else None, words)


def correlation(
    thesaurus: Thesaurus, rated: list[tuple[str, str, float]], matcher: Matcher
) -> Correlation:
    """Spearman's correlation of the ratings with the higher of sim(a, b) and sim(b, a)."""
    firsts, seconds, ratings = zip(*rated, strict=True)
    spellings = matcher.spellings(firsts + seconds)
    a, b = matcher.match(spellings, thesaurus.heads()).reshape(2, -1)
    covered = (a > 0) & (b > 0) & (a != b)
    entries = lookup(thesaurus.weights)
    scores, human = np.maximum(entries(a, b), entries(b, a))[covered], np.array(ratings)[covered]
    varies = covered.any() and np.ptp(scores) > 0 and np.ptp(human) > 0
    rho = float(scipy.stats.spearmanr(scores, human).statistic) if varies else None
    return Correlation(rho, len(rated), len(scores), int(np.count_nonzero(scores)))


def read_ratings(path: PathLike, encoding: str = "utf-8") -> list[tuple[str, str, float]]:
    """Rated word pairs. Titles, a header, `#` comments and a column of row numbers are skipped.

    The rating is the first number after the two words, as in SimLex-999's own file.
    """
    text = "".join("\n" if s.startswith("#") else f"{s}\n" for _, s in read_lines(path, encoding))
    last = text.rstrip(" \t;,\n").rpartition("\n")[2]
    spaced = " " in last and not re.search(r"[\t;]|\D,", last)
    table = Table.parse(text, path, " " if spaced else None)
    rated: list[tuple[str, str, float]] = []
    for number, row in enumerate(table.rows[table.start :]):
        fields = [cell.strip() for cell in row.cells]
        if len(fields) > 3 and fields[0].isdecimal() and not _RATING.fullmatch(fields[2]):
            del fields[0]
        ratings = [float(f.replace(",", ".")) for f in fields[2:] if _RATING.fullmatch(f)]
        if spaced and len(fields) > 3 and not _RATING.fullmatch(fields[2]):
            ratings = []  # a word with a space in it: there is no telling where the second starts
        if ratings and math.isfinite(ratings[0]) and all(fields[:2]):
            rated.append((fields[0], fields[1], ratings[0]))
        elif number:  # the first row may be a header
            raise InputError(f"{table.where(row)}: cannot read {' '.join(fields)[:60]!r}. {_ROW}.")
    if not rated:
        raise InputError(f"{display(path)} holds no rated pair. {_ROW}.")
    return rated
