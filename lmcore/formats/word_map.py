"""The map of SRILM's `disambig`: a word, then its candidates, each with an optional probability."""

import math
import re
from unicodedata import normalize

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike, display
from lmcore.storage.reading import read_lines

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|0,\d+)([eE][-+]?\d+)?", re.ASCII)


def read_word_map(path: PathLike, encoding: str = "utf-8") -> dict[str, dict[str, float]]:
    """The log10 score of each candidate of each word. The words are in NFC."""
    words: dict[str, dict[str, float]] = {}
    for number, line in read_lines(path, encoding):
        if not (fields := [field.decode() for field in line.encode().split()]):
            continue
        where = f"{display(path)}, line {number}"
        if len(fields) == 1:
            raise InputError(
                f"{where}: {fields[0]!r:.40} has no candidate. A line is a word and then its "
                "candidates, with spaces or tabs between them."
            )
        scores, candidate = words.setdefault(normalize("NFC", fields[0]), {}), None
        for field in fields[1:]:
            if candidate and _NUMBER.fullmatch(field):
                scores[candidate], candidate = _log10(field, where), None
            else:
                scores[field], candidate = 0.0, field
    if not words:
        raise InputError(f"{display(path)} lists no words")
    return words


def _log10(field: str, where: str) -> float:
    if "," in field or not 0 <= float(field) < math.inf:
        raise InputError(
            f"{where}: a number after a candidate is its probability, such as 0.25, with a decimal "
            f"point and no logarithm. {field!r:.40} is not one."
        )
    return math.log10(float(field)) if float(field) else -math.inf
