"""The frame of an ARPA file: its header, the marks between its sections, and its end."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_NGRAMS, MAX_ORDER, MAX_TOKEN_BYTES
from lmcore.storage.files import PathLike, display, open_bytes
from lmcore.storage.kind import ARPA_SETTING
from lmcore.storage.reading import read_blocks

_BLOCK = 1 << 20
_LONGEST_LINE = (MAX_ORDER + 1) * MAX_TOKEN_BYTES
_BOM = b"\xef\xbb\xbf"
_MARK = re.compile(rb"\n[ \t]*\\")
_DATA = re.compile(rb"^[ \t]*\\data\\[ \t\r]*$", re.MULTILINE)
_BARE_RETURN = re.compile(rb"(\\data\\|%s[^\r\n]*)\r+[^\r\n]" % ARPA_SETTING)
_COUNT = re.compile(rb"\s*ngram\s+(\d{1,9})\s*=\s*(\d{1,30})\s*")


@dataclass
class Remarks:
    """What is unusual in a file that lmcore reads all the same. Each kind is noted once."""

    refusals: dict[str, str] = field(default_factory=dict)
    """What KenLM would not load."""
    warnings: list[str] = field(default_factory=list)
    """What every user of the model should be told."""
    missing_contexts: int = 0
    missing_example: str = ""
    unreachable: int = 0
    """N-grams with `<s>` after their first word, which no sentence holds."""
    counts: list[int] = field(default_factory=list)
    settings: list[bytes] = field(default_factory=list)
    """The lines before `\\data\\` that hold text settings."""
    markers: dict[str, float] = field(default_factory=dict)
    """As in `formats.markers`."""


def other_encoding(path: PathLike, line: int) -> InputError:
    return InputError(
        f"{display(path)}, line {line}: not UTF-8 text. If it is in another encoding, such as "
        "latin-1 or utf-16, rewrite it once: lmcore convert --encoding NAME OLD.arpa NEW.arpa"
    )


def byte_blocks(path: PathLike, encoding: str) -> Generator[bytes, None, None]:
    """Runs of whole lines in UTF-8. Only the last may lack its newline."""
    if encoding.lower() not in ("utf-8", "utf8"):
        yield from (text.encode() for _, text in read_blocks(path, encoding, _BLOCK))
        return
    with open_bytes(path) as file:
        block = file.read(_BLOCK)
        if _BARE_RETURN.search(block):
            raise InputError(
                f"{display(path)} has lines that end in a carriage return alone. Save it with LF "
                "or CRLF"
            )
        while block:
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise InputError(
                    f"{display(path)} is not an ARPA file: a line passes {_LONGEST_LINE:,} bytes"
                )
            yield block + rest
            block = file.read(_BLOCK)


class Sections:
    """Reads forward through a file. The caller of `section` must add the lines read to `line`."""

    def __init__(self, path: PathLike, blocks: Iterator[bytes], remarks: Remarks) -> None:
        self.path, self.remarks = path, remarks
        self.line = 0
        """The number of the last line read."""
        self.cut = False
        """Whether the file stops in the middle of a line."""
        self._blocks = blocks
        self._held, self._at = b"", 0

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{display(self.path)}, line {line or self.line}: {message}")

    def twice(self, ngram: bytes, first: int, second: int) -> InputError:
        message = f"{quote(ngram)} is also on line {first}. Remove one, and correct the header."
        return self.error(message, second)

    def kenlm_refuses(self, cause: str, line: int | None = None) -> None:
        """Note, for `lmcore check`, a fault that lmcore reads past and KenLM does not."""
        self.remarks.refusals.setdefault(cause, f"line {line or self.line}: {cause}")

    def header(self) -> list[int]:
        """The number of n-grams that the file claims at each order."""
        self._skip_preamble()
        counts: list[int] = []
        blank = False
        while (line := self._peek()) is not None and not line.lstrip().startswith(b"\\"):
            self._next_line()
            if not line.strip():
                blank = True
                continue
            match = _COUNT.fullmatch(line)
            if not match or int(match[1]) != len(counts) + 1:
                raise self.error(f"expected 'ngram {len(counts) + 1}=COUNT', not {quote(line)}")
            if blank or not re.match(rb"ngram \s*\d+=", line):
                self.kenlm_refuses(
                    "the counts are not in the form 'ngram N=COUNT', line after line"
                )
            counts.append(int(match[2]))
            if len(counts) > MAX_ORDER:
                raise self.error(f"the order passes the limit of {MAX_ORDER}")
            if sum(counts) > MAX_NGRAMS:
                raise self.error(f"the header passes the limit of {MAX_NGRAMS:,} n-grams")
        if not counts:
            raise self.error("no 'ngram 1=COUNT' line follows \\data\\")
        if not blank:
            self.kenlm_refuses("no blank line follows the counts")
        return counts

    def section(self, n: int, count: int) -> Iterator[bytes]:
        """The lines of the n-grams, in blocks."""
        mark = f"\\{n}-grams:"
        line = self._peek()
        if line is None or line.strip() != mark.encode():
            if not count:
                self.kenlm_refuses(f"the empty section {mark} is left out")
                return
            found = "the file ends: it is cut short" if line is None else f"found {quote(line)}"
            raise self.error(
                f"expected {mark} with the header's {count:,} entries, but {found}", self.line + 1
            )
        self._take_mark()
        while self._fill():
            stop = self._next_mark()
            block, self._at = self._held[self._at : stop], stop
            if block:
                yield block
            if stop < len(self._held):
                return

    def end(self, order: int) -> None:
        if (line := self._peek()) is None:
            if self.cut:
                raise self.error("the file stops in mid-line, with no \\end\\: it is cut short")
            self.kenlm_refuses("the file has no \\end\\")
            self.remarks.warnings.append("has no \\end\\, but holds all that its header counts")
            return
        if line.strip() != b"\\end\\":
            raise self.error(
                f"expected \\end\\, since the header stops at order {order}, not {quote(line)}",
                self.line + 1,
            )
        self._take_mark()
        end = self.line
        while self._fill():  # to the last byte, where a compressed file has its checksum
            if self._held[self._at :].strip():
                self.kenlm_refuses("text follows \\end\\", end)
            self._at = len(self._held)

    def _skip_preamble(self) -> None:
        if not self._fill():
            raise InputError(f"{display(self.path)} is empty")
        if self._held.startswith(_BOM):
            self._at = len(_BOM)
            self.kenlm_refuses("the file starts with a byte-order mark", 1)
        if b"\\data\\" in self._held[:4096].replace(b"\0", b"") and b"\0" in self._held[:64]:
            raise other_encoding(self.path, 1)
        while (self._peek() or b"").startswith(ARPA_SETTING):  # these may fill many blocks
            self.remarks.settings.append(self._next_line())
        # A header lies in the first block, so a large file of another kind is refused at once.
        text = self._held[self._at :]
        if not (match := _DATA.search(text)):
            cause = "is not an lmcore file, nor an ARPA file: it has no \\data\\ line"
            if self.remarks.settings:
                cause = "is cut short: it has no \\data\\ line"
            raise InputError(f"{display(self.path)} {cause}")
        for line in text[: match.start()].split(b"\n")[:-1]:
            self._next_line()
            if line.startswith(ARPA_SETTING):
                self.remarks.settings.append(line)
            elif line.strip() and not line.startswith(b"#"):
                self.kenlm_refuses("text before \\data\\ does not start with #")
        self._take_mark()

    def _take_mark(self) -> None:
        line = self._next_line()
        if line.removesuffix(b"\r") != line.strip():
            self.kenlm_refuses("a section's mark has blanks around it")

    def _fill(self) -> bool:
        """Whether anything is left to read."""
        if self._at == len(self._held):
            self._held, self._at = next(self._blocks, b""), 0
            if self._held and not self._held.endswith(b"\n"):
                self._held, self.cut = self._held + b"\n", True
        return bool(self._held)

    def _peek(self) -> bytes | None:
        return self._held[self._at : self._held.index(b"\n", self._at)] if self._fill() else None

    def _next_line(self) -> bytes:
        line = self._peek() or b""
        self._at += len(line) + 1
        self.line += 1
        return line

    def _next_mark(self) -> int:
        """Where the next line that starts with a backslash is, or the end of the block."""
        backslash = self._held.find(b"\\", self._at)  # far faster than the pattern
        if backslash < 0:
            return len(self._held)
        start = max(self._held.rfind(b"\n", self._at, backslash) + 1, self._at)
        match = _MARK.search(b"\n" + self._held[start:])
        return start + match.start() if match else len(self._held)


def quote(text: bytes) -> str:
    shown = " ".join(text[:200].decode(errors="replace").split())
    shown = "".join(letter if letter.isprintable() else "?" for letter in shown)
    return f"'{shown[:60]}{'...' * (len(shown) > 60)}'"
