"""Joining hard-wrapped lines into paragraphs, as a file streams by.

A heading stays apart, and the lines of a stanza are joined.
"""

import re
from collections.abc import Iterable, Iterator

from lmcore.text.languages import UNSPACED
from lmcore.text.sentences import STOPS

_LONGEST = 1 << 18  # characters, past which a paragraph is closed, to bound memory
_MOST_WORDS = 300_000  # remembered, to settle hyphens
_HEADING = 40  # characters at most

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_FINISHED = re.compile(rf"""[{STOPS}:]["'”’“»)\]」』]*$""")
_MARKED = re.compile(r"#{1,6} |[-=*_]{3,}$")  # Markdown's headings and rules
_FIRST_LINE = re.compile(r"(?: {2,8}|\t|\u3000{1,2})\S")  # a deeper indent is only layout
_BULLET = re.compile(r"[*•] ")
_NO_SPACE = re.compile(rf"[{UNSPACED}\u3001-\u303f\uff01-\uff20]")
_CONJUNCTIONS = ("and", "or", "und", "oder", "et", "ou")  # pre- and post-war


def separator(before: str, after: str) -> str:
    """What a line break stands for: a space, except in a script that has none."""
    return "" if _NO_SPACE.match(before[-1:]) and _NO_SPACE.match(after) else " "


def unwrapped(blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The blocks of `read_blocks` with a paragraph a line, numbered by paragraph."""
    joiner, number = _Joiner(), 1
    for _, text in blocks:
        if found := joiner.paragraphs(text[:-1].split("\n")):
            yield number, "\n".join([*found, ""])
            number += len(found)
    if found := joiner.paragraphs([""]):
        yield number, found[0] + "\n"


def unwrap(text: str) -> str:
    """One whole document, with a paragraph a line."""
    return "\n".join(_Joiner().paragraphs([*re.split(r"\r\n?|\n", text), ""]))


class _Joiner:
    """Decides from earlier lines only, so it does not matter where a block ends."""

    def __init__(self) -> None:
        self._pieces: list[str] = []  # of the open paragraph
        self._size = 0
        self._indented = False
        self._words: set[str] = set()
        self._unread: list[str] = []  # lines whose words are not yet in `_words`
        self._hyphenation = 0  # how many more known words lost their hyphen than kept it

    def paragraphs(self, lines: Iterable[str]) -> list[str]:
        """The paragraphs that these lines bring to an end."""
        done = []
        for written in lines:
            line, indented = written.strip(), bool(_FIRST_LINE.match(written))
            if self._pieces and (not line or self._starts_paragraph(line, indented)):
                done.append("".join(self._pieces))
                self._pieces, self._size = [], 0
            if line.startswith("\xad") and self._pieces and self._pieces[-1][-1].isalnum():
                self._pieces[-1] += "\xad"  # text from a PDF may have it after the line break
                line = line[1:].lstrip()
            if line:
                self._add(line)
                self._indented = written[0].isspace()
        return done

    def _starts_paragraph(self, line: str, indented: bool) -> bool:
        last = self._pieces[-1]
        if _MARKED.match(line) or _MARKED.match(last) or _BULLET.match(line):
            return True
        if self._size > 2 * _LONGEST:
            return True
        if (indented and not self._indented) or self._size > _LONGEST:
            return bool(_FINISHED.search(last[-8:]))
        is_short = len(self._pieces) == 1 and len(last) <= min(_HEADING, len(line) / 2)
        return is_short and last[-1].isalnum() and line[0].isupper()  # a heading

    def _add(self, line: str) -> None:
        whole = line  # without the end of a word that the line before began
        if self._pieces:
            last = self._pieces[-1]
            if last[-1] in "-\u2010\xad" and last[-2:-1].isalnum() and line[0].isalnum():
                first, _, whole = line.partition(" ")
                self._pieces[-1] = last[:-1] + self._hyphen(last, first)
            else:
                self._pieces.append(separator(last, line))
        self._pieces.append(line)
        self._size += len(line)
        self._unread.append(whole.rpartition(" ")[0] if line[-1] in "-\u2010\xad" else whole)
        if len(self._unread) > 1000 or len(line) > 1000:
            self._read_words()

    def _hyphen(self, last: str, following: str) -> str:
        """What stays of the hyphen that ends `last`: none in exam-ple, but one in well-known.

        Earlier words of the file decide. A word not seen before keeps its hyphen, unless the file
        has already broken other words. A soft hyphen always goes.
        """
        if last[-1] == "\xad":
            return ""
        ending = _WORD.match(last[-2:-80:-1].lower())  # matched backwards
        opening = _WORD.match(following)
        if not (ending and opening) or (following[0].isupper() and last[-2].islower()):
            return "-"
        self._read_words()
        start, end, seen = ending[0][::-1], opening[0].lower(), self._words
        if f"{start}-{end}" in seen:
            self._hyphenation -= 1
            return "-"
        if start + end in seen:
            self._hyphenation += 1
            return ""
        if end in _CONJUNCTIONS:
            return "- "
        return "" if self._hyphenation > 0 and not (start in seen and end in seen) else "-"

    def _read_words(self) -> None:
        if len(self._words) < _MOST_WORDS:
            chunks = set(" ".join(self._unread).lower().split())
            self._words.update(w for w in _WORD.findall(" ".join(chunks)) if len(w) < 40)
        self._unread.clear()
