"""Keeping the records of a corpus that a model predicts best."""

import codecs
import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import IO

import numpy as np

from lmcore.api.scoring import string_scores
from lmcore.base.errors import InputError
from lmcore.components.scores import Scores
from lmcore.components.unknown_words import TextModel, UnknownWords
from lmcore.model import BITS, bits_per_character
from lmcore.storage.files import is_regular
from lmcore.storage.outputs import Output
from lmcore.storage.parquet import exact_int96_unit, kept_rows, shared_schema, write_parquet
from lmcore.storage.snapshot import unchanged
from lmcore.storage.writing import open_output
from lmcore.text.input import Input
from lmcore.text.reader import line_limits
from lmcore.text.records import Batch, Faults, Format, Parsing

Chosen = tuple[Batch, np.ndarray]
"""A batch, and whether each of its rows is kept."""

UNSPELT_BITS = 8
"""What each character of an unknown word costs if the model has no words to learn spelling from."""

_OUTPUTS = {
    Format.LINES: Output.TEXT,
    Format.JSON: Output.RECORDS,
    Format.PARQUET: Output.PARQUET,
    Format.TABLE: Output.TABLE,
}


def output_kind(files: list[Input]) -> Output:
    """The format of the files, which is also that of the output."""
    first = files[0].format
    for file in files[1:]:
        if (other := file.format) is not first:
            raise InputError(
                f"{files[0]} is {first.value}, but {file} is {other.value}. The output has one "
                "format, so filter them apart."
            )
    return _OUTPUTS[first]


@dataclass
class Filter:
    """Ranks records by bits per character under `lm`, less those under `against` if given.

    It keeps those whose figure is from `min_bits` to `threshold`. With a `share`, it keeps only the
    lowest of these, up to that share of all the records.
    """

    lm: TextModel
    against: TextModel | None
    parsing: Parsing
    share: float | None = None
    threshold: float = np.inf
    temp: Path | None = None
    min_bits: float = -np.inf

    records: int = 0
    """How many had a figure."""
    kept: int = 0
    highest: float = -np.inf
    """The figure of the worst record that was kept."""
    next_highest: float = np.inf
    """The lowest figure above that one."""
    ties_dropped: int = 0
    """How many records with the figure `highest` did not fit in the share."""
    too_low: int = 0
    """How many were under `min_bits`."""
    faults: Faults = field(default_factory=Faults)
    unknown: UnknownWords = field(default_factory=UnknownWords)
    unknown_against: UnknownWords = field(default_factory=UnknownWords)

    def write(self, files: list[Input], output: Path) -> None:
        """Write the records that are kept, whole and in order."""
        choose = self._within_threshold if self.share is None else self._best
        with open_output(output) as out:
            if files[0].format is not Format.PARQUET:
                _write_text(out, choose(files))
                return
            paths = [file.path for file in files]
            unit = exact_int96_unit(paths)
            chosen = choose([replace(file, int96_unit=unit) for file in files])
            kept = (kept_rows(batch.rows, keep) for batch, keep in chosen)
            write_parquet(out, shared_schema(paths, unit), kept)

    def short_threshold(self) -> str:
        """`highest`, rounded up, with enough decimals to stay under `next_highest`."""
        for decimals in range(4, 16) if math.isfinite(self.highest) else []:
            rounded = math.ceil(self.highest * 10**decimals) / 10**decimals
            if self.highest <= float(shown := f"{rounded:.{decimals}f}") < self.next_highest:
                return shown
        return repr(self.highest)

    def _batches(self, files: list[Input]) -> Iterator[Batch]:
        for file in files:
            yield from file.batches(line_limits(self.lm.preprocessor))

    def _figures(self, batch: Batch) -> np.ndarray:
        """A figure for each row of the batch, or NaN where there is none or it is too low."""
        found, faults = self.parsing.texts(batch)
        texts = [text or "" for text in found.values()]

        def bits_under(lm: TextModel, unknown: UnknownWords) -> np.ndarray:
            scores = string_scores(lm, texts, batch.source, batch.first)
            unknown.add(UnknownWords.of(scores.text))
            return _bits_per_character(scores)

        bits = bits_under(self.lm, self.unknown)
        if self.against:
            bits -= bits_under(self.against, self.unknown_against)
        figures = np.full(len(batch.rows), np.nan)
        figures[list(found)] = bits
        self.faults.add(faults)
        self.records += int(np.count_nonzero(~np.isnan(bits)))
        too_low = figures < self.min_bits
        self.too_low += int(np.count_nonzero(too_low))
        figures[too_low] = np.nan
        return figures

    def _noted(self, figures: np.ndarray, keep: np.ndarray, cut: float = np.inf) -> np.ndarray:
        """Those of `keep` that are within the threshold. None of them is over `cut`."""
        keep = keep & (figures <= self.threshold)
        over = figures > min(cut, self.threshold)
        self.next_highest = float(figures.min(where=over, initial=self.next_highest))
        if cut <= self.threshold:
            self.ties_dropped += int(np.count_nonzero((figures == cut) & ~keep))
        self.kept += int(np.count_nonzero(keep))
        self.highest = float(figures.max(where=keep, initial=self.highest))
        return keep

    def _within_threshold(self, files: list[Input]) -> Iterator[Chosen]:
        for batch in self._batches(files):
            figures = self._figures(batch)
            yield batch, self._noted(figures, ~np.isnan(figures))
        self.faults.report()

    def _best(self, files: list[Input]) -> Iterator[Chosen]:
        """Two passes: the first scores, and the second only copies. The figures wait on disk."""
        with ExitStack() as stack:
            saved, copy = (
                stack.enter_context(tempfile.TemporaryFile(dir=self.temp)) for _ in range(2)
            )
            if all(is_regular(file.path) for file in files):
                for file in files:
                    stack.enter_context(unchanged(file.path))
                first, second = self._batches(files), self._batches(files)
            else:
                first, second = _copied(self._batches(files), copy), _read_copy(copy)
            for batch in first:
                saved.write(self._figures(batch).tobytes())
            self.faults.report()
            cut, ties = _cut(saved, int((self.share or 0) * self.records + 0.5))
            saved.seek(0)
            for batch in second:
                figures = np.frombuffer(saved.read(8 * len(batch.rows)))
                keep, tied = figures < cut, np.flatnonzero(figures == cut)[:ties]
                keep[tied], ties = True, ties - len(tied)
                yield batch, self._noted(figures, keep, cut)


def _write_text(out: IO[bytes], chosen: Iterable[Chosen]) -> None:
    """Write lines in UTF-8, or a table's header and rows with the bytes that they came in."""
    first = None
    for batch, keep in chosen:
        is_table = batch.format is Format.TABLE
        if first is None:
            first = batch
            encoder = codecs.getincrementalencoder(batch.encoding if is_table else "utf-8")()
            out.write(encoder.encode(batch.header))
        elif _header_lines(batch) != _header_lines(first):
            raise InputError(f"{batch.source} has another header than {first.source}")
        rows = [*compress(batch.rows, keep.tolist()), ""]
        out.write(encoder.encode(("" if is_table else "\n").join(rows)))
        out.flush()


def _header_lines(batch: Batch) -> list[str]:
    return batch.header.lstrip("\ufeff").splitlines()


def _bits_per_character(scores: Scores) -> np.ndarray:
    """For each string, or NaN. A string with an unknown word must have a figure too."""
    flat = scores.log10 - scores.characters * (UNSPELT_BITS / BITS)
    spelt = np.where(np.isnan(scores.log10_spelt), flat, scores.log10_spelt)
    sums = (scores.by_document(column).tolist() for column in (spelt, scores.characters))
    return np.array(list(map(bits_per_character, *sums)), float)


def _cut(saved: IO[bytes], wanted: int) -> tuple[float, int]:
    """The highest of the `wanted` lowest figures, and how many of those are equal to it."""
    saved.seek(0)
    figures = np.fromfile(saved)
    figures.sort()  # in place, with NaN last
    if not (wanted := min(wanted, int(figures.searchsorted(np.nan)))):
        return -np.inf, 0
    cut = figures[wanted - 1]
    return cut, wanted - int(figures.searchsorted(cut))


def _copied(found: Iterable[Batch], copy: IO[bytes]) -> Iterator[Batch]:
    for batch in found:
        pickle.dump(batch, copy)
        yield batch


def _read_copy(copy: IO[bytes]) -> Iterator[Batch]:
    end = copy.tell()
    copy.seek(0)
    while copy.tell() < end:
        yield pickle.load(copy)
