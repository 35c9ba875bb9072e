"""What counts as an accent, and how a word as typed takes the accents and capitals of a form.

An accent is a mark that people leave out when they type: one on a Latin or Greek letter, or the
dots of Russian ё. Other marks spell another letter, as in й, が and Indic vowel signs.
"""

import re
from collections.abc import Callable
from functools import cache
from unicodedata import normalize

from lmcore.text.languages import lower, upper
from lmcore.text.tokenizers import Memo

_LETTER = re.compile(r".[\u0300-\u036f]*", re.DOTALL)
_ACCENTS = re.compile(r"(?<=[A-Za-zÀ-ÖØ-öø-ʯΑ-ω])[\u0300-\u036f]+|(?<=[еЕ])\u0308")
# Unicode does not decompose these, but they are typed as the plain letter all the same.
_PLAIN = dict(zip("łŁøØđĐħĦı", "lLoOdDhHi", strict=True))


def without_accents(text: str) -> str:
    """The text as it is typed with no accents, in NFD. Œ, æ and ß are spelling, and stay."""
    if text.isascii():
        return text
    text = _ACCENTS.sub("", normalize("NFD", text))
    for letter, plain in _PLAIN.items():
        text = text.replace(letter, plain)
    return text


def skeleton(text: str) -> str:
    """What all the forms of a word share, whatever their accents and capitals."""
    return without_accents(text).lower().replace("ς", "σ")


class Respelling:
    """Adds accents, capitals or both to typed words, and takes nothing away.

    `fold` makes of typed characters what the model sees, such as ' of ’, or 0 of a digit.
    """

    def __init__(
        self, fold: Callable[[str], str], language: str | None, accents: bool, case: bool
    ) -> None:
        self._language, self._accents, self._case = language, accents, case
        self._sizes = Memo(lambda letter: len(_LETTER.findall(normalize("NFD", fold(letter)))))
        self._letter = cache(self._respelt_letter)

    def like(self, typed: str, form: str) -> str | None:
        """`typed` respelt after a form with its skeleton, or None if that would lose an accent."""
        if typed == form:
            return typed
        wanted, at, letters = _LETTER.findall(normalize("NFD", form)), 0, []
        composed = normalize("NFC", typed) == typed
        for letter in _LETTER.findall(typed):
            size = self._sizes[letter]  # 2 for ﬁ, and 0 for a soft hyphen
            if size == 1 and at < len(wanted):
                letter = self._letter(letter, wanted[at], composed)
                if letter is None:
                    return None
            letters.append(letter)
            at += size
        return "".join(letters)

    def _respelt_letter(self, typed: str, wanted: str, composed: bool) -> str | None:
        if not (typed.islower() or typed.isupper()):
            return typed
        is_capital = typed.isupper() or (self._case and wanted.isupper())
        cased = upper if is_capital else lower
        old, new = (normalize("NFD", cased(each, self._language)) for each in (typed, wanted))
        if old == new and is_capital == typed.isupper():
            return typed
        keeps_marks = old[0] in (new[0], _PLAIN.get(new[0])) and set(old[1:]) <= set(new[1:])
        if old == new or (self._accents and keeps_marks):
            return normalize("NFC", new) if composed else new
        return None
