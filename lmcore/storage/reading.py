"""Reading a text file as numbered lines, or as blocks of them."""

import codecs
import io
import os
import re
import select
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_TOKEN_BYTES
from lmcore.base.threads import blocks
from lmcore.storage.files import PathLike, display, open_bytes
from lmcore.storage.kind import Kind, kind_of_start, wrong_kind
from lmcore.storage.memory import default_bound, size_text

BLOCK_BYTES = 1 << 22
_BLOCK_LINES = 1 << 18  # a line costs memory too, even a blank one
_LINE_COST = 16  # bytes of memory for each character of a line, while it is cut into words
_READ_BY_LINES = (Kind.TEXT, Kind.JSON_LINES, Kind.COUNTS, Kind.ARPA)

BAD = "\0"
"""Stands for bytes that cannot be decoded, under `errors=MARK_BAD`. No text holds a NUL."""
MARK_BAD = "lmcore-mark-bad"
codecs.register_error(MARK_BAD, lambda error: (BAD, error.end))


def read_lines(
    path: PathLike, encoding: str = "utf-8", errors: str = "strict"
) -> Iterator[tuple[int, str]]:
    """Yield `(number, line)` for each line of a text file, from 1 and without its line ending.

    The file may be compressed, and `-` is standard input. A fault is an InputError that names the
    file and the line. `errors` is as for `bytes.decode`.
    """
    for number, block in read_blocks(path, encoding, 1 << 18, errors=errors):
        yield from enumerate(block[:-1].split("\n"), number)


@dataclass(frozen=True)
class LineLimits:
    """When to stop gathering a line. A small compressed file can hold one of any length."""

    token_end: str | None = None
    """A pattern for the characters that may end a token. None if any may."""
    memory: int | None = None
    """The bound in bytes, if not the default one."""

    def check(self, pieces: list[str], where: str) -> None:
        """Refuse the start of a line, given in the pieces that have been read."""
        if (length := sum(map(len, pieces))) <= MAX_TOKEN_BYTES:
            return
        if self.token_end:
            unbroken = takewhile(
                lambda piece: not re.search(self.token_end or "", piece), pieces[::-1]
            )
            if sum(map(len, unbroken)) > MAX_TOKEN_BYTES:
                raise long_token(where)
        if length * _LINE_COST > (bound := self.memory or default_bound()):
            raise InputError(
                f"{where}: a line of over {length:,} characters does not fit in {size_text(bound)} "
                "of memory. Break it into lines, or allow more (--memory)."
            )


def long_token(where: str) -> InputError:
    """The error for a token past MAX_TOKEN_BYTES."""
    return InputError(
        f"{where}: a token passes the limit of {MAX_TOKEN_BYTES:,} bytes. "
        "Text without spaces needs --tokenizer char or sentencepiece."
    )


def read_blocks(
    path: PathLike,
    encoding: str = "utf-8",
    size: int = BLOCK_BYTES,
    eager: bool = False,
    errors: str = "strict",
    limits: LineLimits | None = None,
    keep_marks: bool = False,
    check: Callable[[bytes], None] | None = None,
    keep_ends: bool = False,
    end_last: bool = True,
) -> Iterator[tuple[int, str]]:
    """Yield `(number of the first line, text)` for blocks of whole lines, each ending in a newline.

    Unless `keep_marks`, byte-order marks are dropped, also those that `cat` leaves inside a file.
    If `eager`, a block ends as soon as a pipe or terminal has no more to give, so that each line
    can be answered. `check` is given the first bytes; by default, binary files are refused.
    Line ends become LF unless `keep_ends`. With `errors=MARK_BAD`, NULs are passed on too.
    A last line with no newline gets one, if `end_last`.
    """
    try:
        "a".encode(encoding)  # also refuses codecs that are not for text, such as hex
    except (LookupError, ValueError):
        raise InputError(f"--encoding: unknown encoding '{encoding}'") from None
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    newlines = io.IncrementalNewlineDecoder(None, translate=not keep_ends)
    ends = ("\n", "\r") if keep_ends else ("\n",)
    number = 1
    unfinished: list[str] = []
    with open_bytes(path) as file:
        chunks = _ready_chunks(file, size) if eager else iter(partial(file.read, size), b"")
        first = next(chunks, b"")
        if check:
            check(first)
        elif (kind := kind_of_start(first)) not in _READ_BY_LINES:
            raise wrong_kind(path, kind, "text")
        for data in chain(_few_lines(chain([first], chunks)), [b""]):
            try:
                text = newlines.decode(decoder.decode(data, not data), not data)
            except UnicodeError as error:
                line = number + newlines.decode(_text_before(error), True).count("\n")
                raise not_text(f"{display(path)}, line {line}", encoding) from None
            text = text if keep_marks else without_marks(text)
            if errors != MARK_BAD and (nul := text.find("\0")) >= 0:
                line = number + text.count("\n", 0, nul)
                raise not_text(f"{display(path)}, line {line}", encoding, " (it holds NUL bytes)")
            if not data and not text.endswith(ends) and (text or any(unfinished)):
                if not end_last:
                    yield number, "".join([*unfinished, text])
                    return
                text += "\n"
            if end := max(map(text.rfind, ends)) + 1:
                yield number, "".join([*unfinished, text[:end]])
                number += text.count("\n")
                unfinished.clear()
            unfinished.append(text[end:])
            (limits or LineLimits()).check(unfinished, f"{display(path)}, line {number}")


def _few_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in filter(None, chunks):
        data = np.frombuffer(chunk, np.uint8)
        many = np.count_nonzero(data <= ord("\r")) > _BLOCK_LINES
        yield from (chunk[span] for span in blocks(len(chunk), _BLOCK_LINES)) if many else [chunk]


def without_marks(text: str) -> str:
    """Drop byte-order marks. Finding that there is none is ten times as fast as replacing."""
    return text.replace("\ufeff", "") if "\ufeff" in text else text


def _ready_chunks(file: Any, size: int) -> Iterator[bytes]:
    """Up to `size` bytes at a time, waiting only for the first of them."""
    chunk = bytearray()
    while data := file.read1(size):
        chunk += data
        if len(chunk) >= size or os.name != "posix" or not select.select([file], [], [], 0)[0]:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def _text_before(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):  # UTF-16 with no byte-order mark
        return ""
    return error.object[: error.start].decode(error.encoding, "replace")


def not_text(where: str, encoding: str, detail: str = "") -> InputError:
    """The error for a line with bytes that cannot be decoded, or with NULs."""
    return InputError(
        f"{where}: not {encoding} text{detail}. "
        "If it was saved in another encoding, name it with --encoding (or the option `encoding`), "
        "such as cp1252, utf-16, or utf-16-le where there is no byte-order mark."
    )
