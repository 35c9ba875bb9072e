"""Counting a text's characters in a way that does not depend on how it was cut into tokens."""

import re
import unicodedata
from functools import cache

import numpy as np

from lmcore.text.corpus import Corpus
from lmcore.text.lexicon import NEWLINE
from lmcore.text.tokenizers import SPACE
from lmcore.text.vocabulary import BOS, EOS, UNK

CODE_POINTS = 0x110000

# sentencepiece may write a character as its UTF-8 bytes. The first of them stands for it.
_LATER_BYTE = re.compile(r"(?m)^<0x[89AB][0-9A-F]>$")
_FIRST_BYTE = re.compile(r"(?m)^<0x[0-9A-F]{2}>$")


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def character_counts(text: Corpus) -> np.ndarray:
    """How many characters each of `text.tokens` has, as `bits_per_character` counts them.

    White space, `▁`, `<s>` and `</s>` count for nothing, since tokenisers add and remove them.
    A letter with its accents is one character, and so is a literal `<unk>`.
    """
    text = text.original or text
    return word_lengths(text.vocabulary.text).take(text.tokens)


def word_lengths(spelling: np.ndarray) -> np.ndarray:
    """`character_counts` for each word of a vocabulary's `text`."""
    words = spelling.tobytes().decode() + "\n"
    if "<0x" in words:
        words = _FIRST_BYTE.sub("x", _LATER_BYTE.sub("", words))
    codes = code_points(words)
    widths = _widths().take(codes)
    if len(new := np.unique(codes[widths < 0])):
        _widths()[new] = [_width(chr(code)) for code in new.tolist()]
        widths = _widths().take(codes)
    starts = np.append(0, np.flatnonzero(codes == NEWLINE)[:-1] + 1)
    lengths = np.add.reduceat(widths, starts, dtype=np.int32)
    lengths[[UNK, BOS, EOS]] = 1, 0, 0
    return lengths


@cache
def _widths() -> np.ndarray:
    """`_width` of each code point, or -1 until it is met."""
    widths = np.full(CODE_POINTS, -1, np.int8)
    widths[:128] = [_width(chr(code)) for code in range(128)]
    return widths


def _width(character: str) -> int:
    """Some settings write ﬁ as fi or ß as SS, or drop soft hyphens, so the count always does."""
    return sum(
        not (c.isspace() or c == SPACE or unicodedata.combining(c))
        and unicodedata.category(c) != "Cf"
        for c in unicodedata.normalize("NFKC", character).casefold()
    )
