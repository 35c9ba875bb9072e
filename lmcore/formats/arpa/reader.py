"""Reading an ARPA file into a back-off model, one order at a time.

Memory follows what the file holds: the header's counts are only compared with it.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from lmcore.base.progress import progress
from lmcore.base.threads import cores, parallel_map, stream_map
from lmcore.formats.arpa.entries import Entries, parse_entries, why_no_entry
from lmcore.formats.arpa.sections import Remarks, Sections, byte_blocks, quote
from lmcore.formats.arpa.settings import NO_END, read_settings
from lmcore.formats.arpa.words import Words
from lmcore.formats.arpa.writer import LOG_ZERO
from lmcore.formats.markers import Markers, markers_of
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import with_ngrams
from lmcore.ngrams.trie import NONE, Trie
from lmcore.ngrams.trie_order import appended, trie_order
from lmcore.storage.files import PathLike, display
from lmcore.storage.kind import Kind, kind_of, wrong_kind
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import BOS, EOS, Vocabulary

logger = logging.getLogger(__name__)
Found = TypeVar("Found")

_MISSING = 2**32 - 1
_NOISE = 1e-4  # a log10 probability this far above 0 is rounding


def read_arpa(
    path: PathLike, encoding: str = "utf-8"
) -> tuple[BackoffModel, Preprocessor, Markers]:
    """An ARPA file's model, text settings and markers. Its faults are logged as warnings."""
    model, remarks = parse_arpa(path, encoding)
    for warning in remarks.warnings:
        logger.warning(f"{display(path)} {warning}")
    preprocessor = read_settings(remarks.settings, path)
    if model.vocabulary.has_twins():  # composing accents would hide one of the two
        preprocessor = replace(preprocessor, normalize=False)
    return model, preprocessor, remarks.markers


def parse_arpa(path: PathLike, encoding: str = "utf-8") -> tuple[BackoffModel, Remarks]:
    """The model, and what was unusual in its file."""
    # For a file of no known kind, reading the header gives the more exact message.
    if (kind := kind_of(path)) not in (Kind.ARPA, Kind.TEXT, Kind.BINARY):
        raise wrong_kind(path, kind, "an ARPA file")
    remarks = Remarks()
    with closing(byte_blocks(path, encoding)) as source:
        sections = Sections(path, source, remarks)
        remarks.counts = sections.header()
        with progress("Reading ARPA", sum(remarks.counts)) as advance:
            reader = _Reader(sections, advance)
            model = reader.unigrams()
            for n in range(2, len(remarks.counts) + 1):
                model = reader.ngrams(model, n)
        sections.end(model.order)
    return _finished(model, remarks), remarks


class _Block(NamedTuple):
    """N-grams in the order of the file."""

    contexts: np.ndarray
    """The node of each one's context, counted from the first of its order, or _MISSING."""
    words: np.ndarray
    missing: np.ndarray
    """The ids of each context that is _MISSING, a row each."""
    log10: np.ndarray
    backoff: np.ndarray


class _Reader:
    """Builds the model an order at a time. A model has no back-off weights at its top order, so
    an empty order stands above the one just read, until the last."""

    def __init__(self, sections: Sections, advance: Callable[[int], None]) -> None:
        self.sections, self.remarks, self.advance = sections, sections.remarks, advance
        self.order = len(self.remarks.counts)
        self.lines: list[tuple[int, np.ndarray]] = []  # of the present section, by block

    def unigrams(self) -> BackoffModel:
        words, lines, values = [], [np.empty(0, np.int64)], []
        for first, entries, found in self._entries(1, Entries.spellings):
            words += found
            values.append(entries.values)
            lines.append(entries.lines.astype(np.int64) + first)
        self.words = Words(words, np.concatenate(lines), self.sections)
        absent = np.array([[-np.inf], [0]], np.float32)
        log10, backoff = np.concatenate([*values, absent], axis=1).take(self.words.places, axis=1)
        self.remarks.markers = markers_of(log10[BOS], None)
        log10[BOS] = -np.inf
        if NO_END in map(bytes.strip, self.remarks.settings):
            log10[EOS], backoff[EOS] = -np.inf, 0
        return self._model(self.words.vocabulary, Trie.of_words(len(log10)), log10, backoff)

    def ngrams(self, model: BackoffModel, n: int) -> BackoffModel:
        found = self._section(model.trie, n)
        if len(found.missing):
            model = self._with_contexts(model, found)
        trie, below = model.trie.truncated(n - 1), model.trie.level(n - 1)
        sizes = below.stop - below.start, len(model.vocabulary)
        order, starts = trie_order(found.contexts, found.words.view(np.uint32), *sizes)
        added = appended(found.words[:0], found.words, order)

        repeats = np.append(True, added[1:] == added[:-1])
        repeats[starts[: np.searchsorted(starts, np.uint32(len(repeats)))]] = False
        if repeats.any():
            one, other = np.arange(len(added))[order][repeats.argmax() - 1 :][:2]
            context = trie.spell(found.contexts[[one]] + np.int64(below.start), n - 1)[0]
            spelt = " ".join(model.vocabulary[word] for word in (*context, found.words[one]))
            raise self.sections.twice(spelt.encode(), self._line(one), self._line(other))

        log10, backoff = appended(model.log10, found.log10, order), model.backoff
        if n < self.order:
            backoff = appended(backoff, found.backoff, order)
        return self._model(model.vocabulary, trie.with_order(added, starts), log10, backoff)

    def _section(self, trie: Trie, n: int) -> _Block:
        def locate(entries: Entries) -> tuple[_Block, np.ndarray] | int:
            """The block and its lines, or else the place of its first unlisted word."""
            ids = self.words.ids(entries)
            if ids.min(initial=0) < 0:
                return int(ids.argmin())
            ids = ids.reshape(-1, n)
            kept: np.ndarray | slice = slice(None)
            if np.count_nonzero(ids == BOS) > np.count_nonzero(ids[:, 0] == BOS):
                kept = (ids[:, 1:] != BOS).all(axis=1)
            ids, (log10, backoff) = ids[kept], entries.values[:, kept]
            nodes = trie.nodes(ids[:, :-1])
            contexts = np.maximum(nodes - trie.bounds[n - 2], -1).astype(np.uint32)
            backoff = backoff.copy() if n < self.order else backoff[:0].copy()
            words, missing = ids[:, -1].copy(), ids[nodes == NONE, :-1]
            return _Block(contexts, words, missing, log10.clip(max=0), backoff), entries.lines[kept]

        self.lines.clear()
        none = np.empty(0, np.uint32), np.empty(0, np.int32), np.empty((0, n - 1), np.int32)
        read = [_Block(*none, *np.empty((2, 0), np.float32))]
        for first, entries, found in self._entries(n, locate, self.words.seed):
            if isinstance(found, int):
                raise self.sections.error(
                    f"the word {quote(entries.spelling(found))} is not among the 1-grams, which "
                    "list the whole vocabulary. Or this entry lacks a word.",
                    first + int(entries.lines[found // n]),
                )
            block, lines = found
            self.remarks.unreachable += len(entries.lines) - len(lines)
            self.lines.append((first, lines))
            read.append(block)
        columns = list(zip(*read, strict=True))
        return _Block(*parallel_map(np.concatenate, columns))

    def _line(self, entry: int) -> int:
        return int(np.concatenate([lines + np.int64(first) for first, lines in self.lines])[entry])

    def _with_contexts(self, model: BackoffModel, found: _Block) -> BackoffModel:
        """Give the missing contexts their entries, and renumber those of `found`."""
        lost, n = found.contexts == _MISSING, found.missing.shape[1]
        self.sections.kenlm_refuses(
            "an n-gram's context has no entry", self._line(int(lost.argmax()))
        )
        larger, moved = with_ngrams(model, found.missing)
        self.remarks.missing_contexts += len(larger.trie) - len(model.trie)
        example = " ".join(model.vocabulary[word] for word in found.missing[0])
        self.remarks.missing_example = self.remarks.missing_example or example
        first = larger.trie.level(n).start
        found.contexts[~lost] = moved[model.trie.level(n)][found.contexts[~lost]] - first
        found.contexts[lost] = larger.trie.nodes(found.missing) - first
        return larger

    def _model(
        self, vocabulary: Vocabulary, trie: Trie, log10: np.ndarray, backoff: np.ndarray
    ) -> BackoffModel:
        if trie.order < self.order:
            contexts = trie.level(trie.order)
            starts = np.zeros(contexts.stop - contexts.start + 1, np.uint32)
            trie = trie.with_order(trie.words[:0], starts)
        return BackoffModel(vocabulary, trie, log10, backoff[: len(trie.children) - 1])

    def _entries(
        self, n: int, resolve: Callable[[Entries], Found], seed: int = 0
    ) -> Iterator[tuple[int, Entries, Found]]:
        """Each block of a section, after the number of its first line. Threads `resolve` them."""

        def parse(block: bytes) -> tuple[Entries, Found]:
            entries = parse_entries(block, n, seed)
            return entries, resolve(entries)

        sections, claimed, count = self.sections, self.remarks.counts[n - 1], 0
        for entries, found in stream_map(parse, sections.section(n, claimed), min(cores(), 8)):
            first = sections.line + 1
            sections.line += entries.line_count
            self._check_values(entries, n, first)
            if not entries.complete:
                line = entries.text.split(b"\n")[entries.line_count]
                raise sections.error(why_no_entry(line, n, sections.cut), sections.line + 1)
            count += len(entries.lines)
            self.advance(len(entries.lines))
            yield first, entries, found
        if count != claimed:
            raise sections.error(
                f"the header says 'ngram {n}={claimed}', but {count} {n}-grams were found. The "
                "file is cut short, or was edited without correcting its header."
            )

    def _check_values(self, entries: Entries, n: int, first: int) -> None:
        def line(where: np.ndarray) -> int:
            return first + int(entries.lines[where.argmax()])

        sections, (log10, backoff) = self.sections, entries.values
        if entries.loose >= 0:
            cause = "an entry has spaces for tabs, a blank at its end, or -Inf for -inf"
            sections.kenlm_refuses(cause, first + entries.loose)
        if (positive := log10 > 0).any():
            if (wrong := log10 > _NOISE).any():
                raise sections.error(
                    f"the log10 probability {log10[wrong][0]:g} is positive, which makes the "
                    "probability more than 1",
                    line(wrong),
                )
            sections.kenlm_refuses("a log10 probability is just above 0", line(positive))
            log10[positive] = 0
        if n == self.order:
            if backoff.any():
                sections.kenlm_refuses("the top order has a back-off weight", line(backoff != 0))
        elif (huge := backoff > -LOG_ZERO).any():
            message = f"the log10 back-off weight {backoff[huge][0]:g} is above {-LOG_ZERO:g}"
            raise sections.error(message, line(huge))
        elif (infinite := np.isinf(backoff)).any():
            sections.kenlm_refuses("a back-off weight is infinite", line(infinite))


def _finished(model: BackoffModel, remarks: Remarks) -> BackoffModel:
    trie, log10, backoff = model.trie, model.log10, model.backoff
    if trie.order == 2 and not remarks.counts[1] and not backoff.any():  # as we write order 1
        trie, backoff = trie.truncated(1), backoff[:0]
    if log10[EOS] <= LOG_ZERO:
        log10 = log10.copy()
        if (trie.words[trie.level(1).stop :] == EOS).any():
            log10[EOS] = LOG_ZERO
        else:
            remarks.markers |= markers_of(0, log10[EOS])
            log10[EOS] = -np.inf
            remarks.warnings.append("has no </s>, so the ends of sentences are not scored")
    return BackoffModel(model.vocabulary, trie, log10, backoff)
