"""Dealing a stream of sentences into training, validation and test files, in little memory."""

import random
import sqlite3
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import IO

from lmcore.base.errors import InputError, LmcoreError
from lmcore.storage.writing import open_output
from lmcore.text.prepare.stream import Line, Size, Writer, digest_of, digest_store, write

SPLITS = ("train", "valid", "test")
_PIECES = 10  # a split cut from long documents comes from about this many places
_SLOTS = 1 << 23  # of a table of hashes, which spares most lines a look-up in the database
_LONG = 8  # words; a shorter line recurs by chance

Overlap = dict[tuple[str, str], tuple[int, int]]
"""For two splits, the lines of the first that are also in the second, and their words."""


def write_split(
    lines: Iterable[Line], paths: Mapping[str, Path], share: float, seed: int
) -> tuple[dict[str, Size], Overlap]:
    """Hold out `share` of the documents twice, or of blocks of lines if documents are too few.

    A copy of a document, or of a line in a block, goes where the first one went.
    """
    folder = paths["train"].parent
    with (
        _scratch(folder) as whole,
        _scratch(folder) as numbers,
        digest_store() as store,
        ExitStack() as outputs,
    ):
        write(lines, whole)
        units, block = _number(store, _document_digests(whole), numbers), 1
        if by_line := units * share < 1 or units < len(SPLITS):
            units = _number(store, _line_digests(whole), numbers)
            block = max(int(units * share / _PIECES), 1)
        if units < len(SPLITS):
            raise InputError(f"--split needs at least 3 lines that differ, and there are {units}")
        pieces = -(-units // block)
        held = min(max(round(pieces * share), 1), (pieces - 1) // 2)
        hands = bytes(_deal([pieces - 2 * held, held, held], seed))

        def dealt() -> Iterator[tuple[str, int, bytes]]:
            numbers.seek(0)
            current, split = -1, ""
            for document, sentence in _lines(whole):
                if by_line or document != current:
                    current, split = document, SPLITS[hands[int(numbers.readline()) // block]]
                yield split, document, sentence

        files = {split: outputs.enter_context(open_output(paths[split])) for split in SPLITS}
        writers = {split: Writer(files[split]) for split in SPLITS}
        store.execute("CREATE TABLE held (digest BLOB, split TEXT, words INT, in_train INT)")
        maybe_held = bytearray(_SLOTS)
        for gaps, (split, run) in enumerate(groupby(dealt(), itemgetter(0))):
            for _, document, sentence in run:
                writers[split].write(document + gaps, sentence)  # a gap starts a new document
                if split != "train":
                    row = digest_of(sentence), split, sentence.count(b" ") + 1
                    store.execute("INSERT INTO held VALUES (?, ?, ?, 0)", row)
                    maybe_held[hash(sentence) % _SLOTS] = 1
        training = (sentence for split, _, sentence in dealt() if split == "train")
        overlap = _overlap(store, (s for s in training if maybe_held[hash(s) % _SLOTS]))
        for split in SPLITS:  # a full disk shows here, before any file replaces an older one
            writers[split].flush()
            files[split].flush()
    return {split: writer.size for split, writer in writers.items()}, overlap


def _number(store: sqlite3.Connection, digests: Iterable[bytes], numbers: IO[bytes]) -> int:
    """Count the distinct digests. Each digest gets a line of `numbers`, the same for its copies."""
    found, run = 0, store.cursor().execute
    run("DELETE FROM seen")
    numbers.seek(0)
    for digest in digests:
        if run("INSERT OR IGNORE INTO seen VALUES (?, ?)", (digest, found)).rowcount:
            number, found = found, found + 1
        else:
            (number,) = run("SELECT number FROM seen WHERE digest = ?", [digest]).fetchone()
        numbers.write(b"%d\n" % number)
    return found


def _overlap(store: sqlite3.Connection, training: Iterable[bytes]) -> Overlap:
    store.execute("CREATE INDEX by_digest ON held (digest, in_train)")
    store.executemany(
        "UPDATE held SET in_train = 1 WHERE digest = ? AND in_train = 0",
        ([digest_of(sentence)] for sentence in training),
    )
    tally = "SELECT count(*), coalesce(sum(words), 0) FROM held WHERE split = ? AND "
    in_valid = "digest IN (SELECT digest FROM held WHERE split = 'valid')"
    return {
        (split, other): store.execute(tally + condition, [split]).fetchone()
        for split, other, condition in (
            ("valid", "train", "in_train"),
            ("test", "train", "in_train"),
            ("test", "valid", in_valid),
        )
    }


def _document_digests(file: IO[bytes]) -> Iterator[bytes]:
    for _, lines in groupby(_lines(file), itemgetter(0)):
        digest = b""
        for _, sentence in lines:
            digest = digest_of(digest + sentence)
        yield digest


def _line_digests(file: IO[bytes]) -> Iterator[bytes]:
    """A short line is a copy only if the lines before it are too, up to `_LONG` words in all."""
    for _, lines in groupby(_lines(file), itemgetter(0)):
        recent, words = deque[bytes](), 0
        for _, sentence in lines:
            recent.append(sentence)
            words += sentence.count(b" ") + 1
            while words - (first := recent[0].count(b" ") + 1) >= _LONG:
                words -= first
                recent.popleft()
            yield digest_of(b"\n".join(recent))


@contextmanager
def _scratch(folder: Path) -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            yield file
    except OSError as error:
        raise LmcoreError(f"cannot write in {folder}: {error.strerror or error}") from None


def _lines(file: IO[bytes]) -> Iterator[Line]:
    file.seek(0)
    document = 0
    for line in file:
        if line == b"\n":
            document += 1
        else:
            yield document, line[:-1]


def _deal(wanted: list[int], seed: int) -> Iterator[int]:
    """Each index as often as it is wanted, in a uniformly random order."""
    generator = random.Random(seed)
    while any(wanted):
        (index,) = generator.choices(range(len(wanted)), wanted)
        wanted[index] -= 1
        yield index
