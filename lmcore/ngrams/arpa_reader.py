"""Reading an ARPA file into a back-off model, one order at a time.

Memory follows what the file holds: the header's counts are only compared with it.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lmcore.errors import InputError
from lmcore.kernels import cores, kernel, stream_map
from lmcore.limits import MAX_TOKEN_BYTES
from lmcore.ngrams.arpa_entries import Entries, WordTable, parse_entries
from lmcore.ngrams.arpa_sections import Remarks, Sections, byte_blocks, other_encoding, quote
from lmcore.ngrams.arpa_writer import LOG_ZERO
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import NONE, Trie
from lmcore.ngrams.union import with_ngrams
from lmcore.progress import progress
from lmcore.storage.files import PathLike, display
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary

logger = logging.getLogger(__name__)
Found = TypeVar("Found")

_NOISE = 1e-4  # a log10 probability this far above 0 is rounding
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-inf(inity)?", re.IGNORECASE)


def read_arpa(path: PathLike, encoding: str = "utf-8") -> BackoffModel:
    model, remarks = parse_arpa(path, encoding)
    for warning in remarks.warnings:
        logger.warning(f"{display(path)} {warning}")
    return model


def parse_arpa(path: PathLike, encoding: str = "utf-8") -> tuple[BackoffModel, Remarks]:
    """The model, and what was unusual in its file."""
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


@dataclass
class _Block:
    """N-grams in the order of the file."""

    contexts: np.ndarray
    words: np.ndarray
    orphans: np.ndarray
    """The ids of the contexts that have no entry, a row each time that one is used."""
    kept: np.ndarray | slice
    unknown: int
    """The first of the block's words that is not in the vocabulary, or -1."""


class _Reader:
    """Until the last order is read, the model has an empty order on top, to hold the weights."""

    def __init__(self, sections: Sections, advance: Callable[[int], None]) -> None:
        self.sections, self.remarks, self.advance = sections, sections.remarks, advance
        self.order = len(self.remarks.counts)

    def unigrams(self) -> BackoffModel:
        def spellings(entries: Entries) -> list[bytes]:
            text = entries.text.tobytes()
            return [text[start : start + size] for start, size in entries.words[:, 1:].tolist()]

        words, values = [], [np.empty((2, 0), np.float32)]
        lines: list[int] = []
        for first, entries, found in self._entries(1, spellings):
            words += found
            values.append(entries.values)
            lines += (entries.lines.astype(np.int64) + first).tolist()
        if not words:
            raise self.sections.error("the model has no words")
        places = self._check_words(words, lines)

        # KenLM and older tools take <UNK> for the unknown word.
        special = [word.encode() for word in SPECIAL]
        if b"<UNK>" in places and b"<unk>" not in places:
            special[UNK] = b"<UNK>"
        for marker in special[BOS], special[EOS]:
            if marker not in places:
                self.sections.refusal(f"the 1-grams end without {marker.decode()}")
        ordinary = [word for word in words if word not in special]
        # N-grams may use <s> and <unk> unlisted, but an unlisted </s> is never scored.
        ids = [places.get(word, len(words)) for word in (*special, *ordinary)]
        self.table = WordTable([*special, *ordinary])
        self.has_end = special[EOS] in places

        absent = np.array([[-np.inf], [0]], np.float32)
        log10, backoff = np.concatenate([*values, absent], axis=1).take(ids, axis=1)
        log10[BOS] = -np.inf
        size = len(ids)
        vocabulary = Vocabulary.of(map(bytes.decode, ordinary), imported=True)
        trie = Trie(np.arange(size, dtype=np.int32), np.array([size], np.uint32), _bounds(0, size))
        return self._opened(vocabulary, trie, log10, backoff)

    def _check_words(self, words: list[bytes], lines: list[int]) -> dict[bytes, int]:
        """The place of each word in the section."""
        places: dict[bytes, int] = {}
        for place, word in enumerate(words):
            if places.setdefault(word, place) != place:
                raise self._twice(word, lines[places[word]], lines[place])
            if len(word) > MAX_TOKEN_BYTES:
                message = f"a word passes the limit of {MAX_TOKEN_BYTES:,} bytes"
                raise self.sections.error(message, lines[place])
        text = b"\n".join(words)
        try:
            text.decode()
        except UnicodeDecodeError as error:
            line = lines[text.count(b"\n", 0, error.start)]
            raise other_encoding(self.sections.path, line) from None
        return places

    def ngrams(self, model: BackoffModel, n: int) -> BackoffModel:
        trie = model.trie

        def locate(entries: Entries) -> _Block:
            ids = self.table.ids(entries)
            if not self.has_end:
                ids[ids == EOS] = -1
            unknown = int(ids.argmin()) if ids.min(initial=0) < 0 else -1
            ids = ids.reshape(-1, n)
            kept: np.ndarray | slice = slice(None)
            if np.count_nonzero(ids == BOS) > np.count_nonzero(ids[:, 0] == BOS):
                kept = (ids[:, 1:] != BOS).all(axis=1)
            ids = ids[kept]
            contexts = trie.nodes(ids[:, :-1])
            return _Block(contexts, ids[:, -1].copy(), ids[contexts == NONE, :-1], kept, unknown)

        blocks = [locate(parse_entries(b"\n", n))]
        values, lines = [np.empty((2, 0), np.float32)], []
        for first, entries, block in self._entries(n, locate):
            if block.unknown >= 0:
                _, start, size = entries.words[block.unknown]
                raise self.sections.error(
                    f"the word {quote(entries.text[start : start + size].tobytes())} is not among "
                    "the 1-grams, which list the whole vocabulary. Or this entry lacks a word.",
                    first + int(entries.lines[block.unknown // n]),
                )
            blocks.append(block)
            values.append(entries.values[:, block.kept])
            lines.append((first, entries.lines[block.kept]))
            self.remarks.unreachable += len(entries.lines) - len(block.words)
        contexts = np.concatenate([block.contexts for block in blocks])
        words = np.concatenate([block.words for block in blocks])
        orphans = np.concatenate([block.orphans for block in blocks])
        del blocks

        def line_of(entry: int) -> int:
            return int(np.concatenate([at.astype(np.int64) + first for first, at in lines])[entry])

        if len(orphans):
            lost = contexts == NONE
            self.sections.refusal("an n-gram's context has no entry", line_of(int(lost.argmax())))
            model, moved = with_ngrams(model, orphans)
            self.remarks.missing_contexts += len(model.trie) - len(trie)
            example = " ".join(model.vocabulary[word] for word in orphans[0])
            self.remarks.missing_example = self.remarks.missing_example or example
            trie, contexts = model.trie, moved[contexts]
            contexts[lost] = trie.nodes(orphans)

        below = trie.level(n - 1)
        contexts -= below.start
        order, starts = _trie_order(
            contexts, words, below.stop - below.start, len(model.vocabulary)
        )
        words = words[order]
        same = words[1:] == words[:-1]
        same[starts[(starts > 0) & (starts < len(words))] - 1] = False
        if same.any():
            at = int(same.argmax())
            one, other = np.arange(len(words))[order][at : at + 2]
            ids = [*trie.spell(contexts[[one]] + below.start, n - 1)[0], words[at]]
            spelt = " ".join(model.vocabulary[word] for word in ids)
            raise self._twice(spelt.encode(), line_of(one), line_of(other))
        del contexts, same
        lines.clear()

        def column(row: int, lower: np.ndarray) -> np.ndarray:
            return np.concatenate([lower, np.concatenate([part[row] for part in values])[order]])

        children = np.concatenate([trie.children[: below.start], starts + np.uint32(len(trie))])
        bounds = _bounds(*trie.bounds[:-1], len(trie) + len(words))
        trie = Trie(np.concatenate([trie.words, words]), children, bounds)
        backoff = column(1, model.backoff) if n < self.order else model.backoff
        return self._opened(model.vocabulary, trie, column(0, model.log10), backoff)

    def _opened(
        self, vocabulary: Vocabulary, trie: Trie, log10: np.ndarray, backoff: np.ndarray
    ) -> BackoffModel:
        if trie.order < self.order:
            children = np.full(len(trie) + 1, len(trie), np.uint32)
            children[: len(trie.children)] = trie.children
            trie = Trie(trie.words, children, _bounds(*trie.bounds, len(trie)))
        return BackoffModel(vocabulary, trie, log10, backoff[: len(trie.children) - 1])

    def _entries(
        self, n: int, resolve: Callable[[Entries], Found]
    ) -> Iterator[tuple[int, Entries, Found]]:
        """Each block of a section, after the number of its first line. Threads `resolve` them."""

        def parse(block: bytes) -> tuple[Entries, Found]:
            entries = parse_entries(block, n)
            return entries, resolve(entries)

        sections, claimed, count = self.sections, self.remarks.counts[n - 1], 0
        for entries, found in stream_map(parse, sections.section(n, claimed), min(cores(), 8)):
            first = sections.line + 1
            sections.line += entries.line_count
            self._check_values(entries, n, first)
            if not entries.complete:
                line = entries.text.tobytes().split(b"\n")[entries.line_count]
                raise sections.error(_fault(line, n, sections.cut), sections.line + 1)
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
            cause = "an entry has spaces where tabs belong, or ends in a blank"
            sections.refusal(cause, first + entries.loose)
        if (positive := log10 > 0).any():
            if (wrong := log10 > _NOISE).any():
                raise sections.error(
                    f"the log10 probability {log10[wrong][0]:g} is positive, which makes the "
                    "probability more than 1",
                    line(wrong),
                )
            sections.refusal("a log10 probability is just above 0", line(positive))
            log10[positive] = 0
        if n == self.order:
            if backoff.any():
                sections.refusal("the top order has a back-off weight", line(backoff != 0))
        elif (huge := backoff > -LOG_ZERO).any():
            message = f"the log10 back-off weight {backoff[huge][0]:g} is above {-LOG_ZERO:g}"
            raise sections.error(message, line(huge))
        elif (infinite := np.isinf(backoff)).any():
            sections.refusal("a back-off weight is infinite", line(infinite))

    def _twice(self, ngram: bytes, first: int, second: int) -> InputError:
        message = f"{quote(ngram)} is also on line {first}. Remove one, and correct the header."
        return self.sections.error(message, second)


def _bounds(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _fault(line: bytes, n: int, cut: bool) -> str:
    """Why a line is not an entry."""
    fields = re.findall(rb"[^ \t\r]+", line)
    for number in fields[:1] + fields[n + 1 : n + 2]:
        if _NUMBER.fullmatch(number):
            continue
        if _NUMBER.fullmatch(number.replace(b",", b".")):
            return (
                f"{quote(number)} has a decimal comma. ARPA numbers have a point: write the file "
                "again with LC_ALL=C."
            )
        if len(fields) in (n + 1, n + 2):
            return f"{quote(number)} should be a number, in the {n}-gram entry {quote(line)}"
    return (
        f"{quote(line)} is not a log10 probability, {n} word{'s' * (n > 1)} and an optional "
        f"back-off weight{'. The file seems cut short' * cut}"
    )


def _finished(model: BackoffModel, remarks: Remarks) -> BackoffModel:
    trie, log10, backoff = model.trie, model.log10, model.backoff
    if trie.order == 2 and not remarks.counts[1] and not backoff.any():  # as we write order 1
        trie, backoff = trie.truncated(1), backoff[:0]
    if log10[EOS] <= LOG_ZERO:
        log10 = log10.copy()
        if (trie.words[trie.level(1).stop :] == EOS).any():
            log10[EOS] = LOG_ZERO
        else:
            log10[EOS] = -np.inf
            remarks.warnings.append("has no </s>, so the ends of sentences are not scored")
    return BackoffModel(model.vocabulary, trie, log10, backoff)


def _trie_order(
    contexts: np.ndarray, words: np.ndarray, context_count: int, word_count: int
) -> tuple[np.ndarray | slice, np.ndarray]:
    """What sorts the entries by context and then by word, and where each context's start.

    lmplz writes them by last word, which saves the first of two counting sorts.
    """
    starts = _starts(contexts, context_count)
    words_rise = words[1:] >= words[:-1]
    if ((contexts[1:] > contexts[:-1]) | (contexts[1:] == contexts[:-1]) & words_rise).all():
        return slice(None), starts
    order = np.arange(len(words), dtype=np.uint32)
    if not words_rise.all():
        order = _distribute(words.astype(np.int64), order, _starts(words, word_count))
        contexts = contexts[order]
    return _distribute(contexts, order, starts.copy()), starts


def _starts(keys: np.ndarray, size: int) -> np.ndarray:
    starts = np.zeros(size + 1, np.uint32)
    np.cumsum(np.bincount(keys, minlength=size), out=starts[1:])
    return starts


@kernel
def _distribute(keys: np.ndarray, items: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The items, stably sorted by their keys. `starts` is used up."""
    result = np.empty(len(items), np.uint32)
    for i in range(len(keys)):
        result[starts[keys[i]]] = items[i]
        starts[keys[i]] += 1
    return result
