"""Streaming raw text and dumps into tokenised text, with a blank line between documents."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from typing import IO

from lmcore.base.errors import InputError, LmcoreError
from lmcore.storage.files import open_bytes
from lmcore.storage.kind import Kind
from lmcore.text.input import Input
from lmcore.text.prepare.wiki.dump import article_blocks
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import line_limits
from lmcore.text.records import Faults
from lmcore.text.sources import Block

Line = tuple[int, bytes]
"""A sentence, after the number of its document."""

_PIECE = 1 << 18  # characters to tokenise at once: each word is an object while that lasts


@dataclass
class Size:
    documents: int = 0
    sentences: int = 0
    words: int = 0

    def __str__(self) -> str:
        counts = (self.words, "word"), (self.sentences, "line"), (self.documents, "document")
        return ", ".join(f"{count:,} {unit}{'s' * (count != 1)}" for count, unit in counts)


class Writer:
    """Puts a blank line between documents, and counts what passes."""

    def __init__(self, file: IO[bytes]) -> None:
        self.size = Size()
        self._file = file
        self._document: int | None = None
        self._pending: list[bytes] = []  # compressors are slow on short writes

    def write(self, document: int, sentence: bytes) -> None:
        if document != self._document:
            self._pending += [b""] * (self._document is not None)
            self._document = document
            self.size.documents += 1
        self._pending.append(sentence)
        self.size.sentences += 1
        self.size.words += sentence.count(b" ") + 1
        if len(self._pending) >= 256:
            self.flush()

    def flush(self) -> None:
        self._file.write(b"\n".join([*self._pending, b""]))
        self._pending.clear()


def write(lines: Iterable[Line], file: IO[bytes]) -> Size:
    writer = Writer(file)
    for document, sentence in lines:
        writer.write(document, sentence)
    writer.flush()
    return writer.size


def tokenised_lines(files: list[Input], preprocessor: Preprocessor) -> Iterator[Line]:
    document, empty = 0, True
    for block in _blocks(files, preprocessor):
        document += block.opens
        own = preprocessor
        if block.language and not preprocessor.language:
            own = replace(preprocessor, language=block.language)
        for line in _block_lines(block, own):
            document += block.documents == "line" or (not line and block.documents == "blank-line")
            for sentence in line:
                empty = False
                yield document, sentence
    if empty:
        raise InputError(f"{', '.join(map(str, files[:3]))}: no words, or no article with prose")


def _block_lines(block: Block, preprocessor: Preprocessor) -> Iterator[list[bytes]]:
    """The sentences of each line, with single spaces between their tokens."""
    # A piece that starts inside a line is put after a word, as it was there. That word is dropped.
    lead = len(_tokenised("a", preprocessor))
    pieces = _pieces(block.text, preprocessor)
    done = [_tokenised(next(pieces), preprocessor)]
    done += (_tokenised("a" + piece, preprocessor)[lead:] for piece in pieces)
    text = b"".join(done)
    del done
    for line in text.split(b"\n")[:-1]:
        yield list(filter(None, line.split(b"\r")))


def _pieces(text: str, preprocessor: Preprocessor) -> Iterator[str]:
    """Cut after a word, where no tokeniser and no rule for sentence ends looks across the cut."""
    place = r"(?<=\w)(?=[ \t]\w+[ \t]\w)" if preprocessor.sentences else r"(?<=\w)(?=[ \t])"
    if preprocessor.tokenizer == "char":
        place += "|(?<=[一-鿿])(?=[一-鿿])"
    start = 0
    while cut := re.compile(place).search(text, start + _PIECE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]


def _tokenised(text: str, preprocessor: Preprocessor) -> bytes:
    """With a single space between tokens, and a carriage return between sentences."""
    text = preprocessor.apply(text, between_sentences="\r")
    text = unicodedata.normalize("NFC", text) if preprocessor.normalize else text
    lines = text.encode(errors="replace").split(b"\n")
    return b"\n".join(
        [b"\r".join([b" ".join(one.split()) for one in line.split(b"\r")]) for line in lines]
    )


def _blocks(files: list[Input], preprocessor: Preprocessor) -> Iterator[Block]:
    faults = Faults()
    for file in files:
        if file.kind is Kind.WIKI_DUMP:
            with open_bytes(file.path) as dump:
                yield from article_blocks(dump, str(file), preprocessor.language)
        else:
            yield from file.blocks(faults, line_limits(preprocessor))
    faults.report()


class Duplicates:
    """Drops what has been seen before. The digests go to a temporary file, not to memory."""

    def __init__(self) -> None:
        self.dropped = 0

    def of_lines(self, lines: Iterable[Line]) -> Iterator[Line]:
        return self._first_seen([line] for line in lines)

    def of_documents(self, lines: Iterable[Line]) -> Iterator[Line]:
        return self._first_seen(list(group) for _, group in groupby(lines, itemgetter(0)))

    def _first_seen(self, groups: Iterable[list[Line]]) -> Iterator[Line]:
        with digest_store() as store:
            for group in groups:
                digest = digest_of(b"\n".join([text for _, text in group]))
                if store.execute("INSERT OR IGNORE INTO seen VALUES (?, 0)", [digest]).rowcount:
                    yield from group
                else:
                    self.dropped += 1


def digest_of(text: bytes) -> bytes:
    return blake2b(text, digest_size=12).digest()


@contextmanager
def digest_store() -> Iterator[sqlite3.Connection]:
    """A database in a temporary file, with the table `seen (digest, number)`."""
    try:
        with closing(sqlite3.connect("")) as store:
            store.execute("PRAGMA cache_size = -65536")  # in KiB
            store.execute("PRAGMA journal_mode = OFF")
            store.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, number INT) WITHOUT ROWID")
            yield store
    except sqlite3.Error as error:
        raise LmcoreError(
            f"cannot keep track of duplicates ({error}). Set TMPDIR to a folder with space."
        ) from None
