"""Counting a text in as many shards as its memory bound or a cluster needs, and merging them.

Shards share a vocabulary, so renumbering a shard's contexts keeps its n-grams sorted. Each order is
then a merge of sorted streams, which also gives the new numbers that the next order needs.
"""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_COUNT, MAX_SHARD_TOKENS, MAX_VOCABULARY
from lmcore.base.progress import progress
from lmcore.base.threads import blocks
from lmcore.ngrams.counts import Counts, check_ngram_total, count, count_ids
from lmcore.ngrams.links import at_suffixes
from lmcore.ngrams.trie import Trie
from lmcore.storage.columns import Column, DiskArray
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS

_COLUMNS = {"words": np.int32, "children": np.uint32, "counts": np.uint32, "suffixes": np.uint32}

_WORD_BITS = (MAX_VOCABULARY - 1).bit_length()


def count_corpus(corpus: Corpus, order: int, workspace: Workspace) -> Counts:
    """A text in memory is counted whole. One on disk is counted in shards, and merged there."""
    if not workspace.on_disk:
        return count(corpus.tokens, corpus.vocabulary, order)
    memory, pieces, cluster = workspace.room(), 1, workspace.cluster
    if cluster:
        memory, pieces = cluster.task_memory(workspace.memory), cluster.slots()
    # Per token: its id twice, its sort key and scratch, and at worst one new node at each order.
    most = min(memory // (24 + 16 * (order - 1)), -(-len(corpus.tokens) // pieces))
    spans = list(_whole_sentences(corpus.tokens, min(most, MAX_SHARD_TOKENS // 2)))
    tasks = [(span, workspace.path()) for span in spans]
    tokens = workspace.shared(corpus.tokens)
    work = partial(_count_shard, tokens, len(corpus.vocabulary), order)
    shards: list[Counts] = []
    with progress("Counting shards", len(tasks)) as advance:
        counted = (cluster.map if cluster else map)(work, tasks)
        for (_, stem), bounds in zip(tasks, counted, strict=True):
            words, children, counts, suffixes = (
                DiskArray(path, dtype, path.stat().st_size // 4)
                for path, dtype in zip(_paths(stem), _COLUMNS.values(), strict=True)
            )
            trie = Trie(words, children, bounds)  # type: ignore[arg-type]
            shards.append(Counts(corpus.vocabulary, trie, counts, suffixes))  # type: ignore[arg-type]
            if len(shards) == 1 and not cluster:  # the other shards, and half again to merge
                workspace.require_disk(int(14 * len(words) * (1.5 * len(tasks) - 1)))
            advance()
    return merge(shards, workspace)


def _whole_sentences(tokens: Column, size: int) -> Iterator[slice]:
    """Shards of `size` tokens, each going on to the end of its last sentence."""
    start = 0
    while start < len(tokens):
        stop = len(tokens)
        for span in blocks(len(tokens), 1 << 20, start + max(size, 1)):
            if (opens := tokens[span] == BOS).any():
                stop = span.start + int(opens.argmax())
                break
        yield slice(start, stop)
        start = stop


def _paths(stem: Path) -> list[Path]:
    return [stem.with_suffix(f".{name}") for name in _COLUMNS]


def _count_shard(tokens: Column, size: int, order: int, task: tuple[slice, Path]) -> np.ndarray:
    span, stem = task
    trie, counts, suffixes = count_ids(tokens[span], size, order)
    for path, array in zip(
        _paths(stem), (trie.words, trie.children, counts, suffixes), strict=True
    ):
        # A cluster may run a task twice, so each file appears whole or not at all.
        temporary = path.with_name(secrets.token_hex(8))
        temporary.write_bytes(array.data)
        os.replace(temporary, path)
    return trie.bounds


@dataclass
class _Stream:
    """One shard's n-grams of one order, under the merged numbering."""

    blocks: Iterator[np.ndarray]
    held: np.ndarray
    """Rows of keys, counts and suffixes that are read and not yet merged."""
    numbers: DiskArray
    """The merged node of each n-gram so far."""

    def top_up(self, size: int) -> None:
        while self.held.shape[1] < size and (block := next(self.blocks, None)) is not None:
            self.held = np.hstack([self.held, block])

    def take_up_to(self, key: int) -> np.ndarray:
        taken, self.held = np.hsplit(self.held, [np.searchsorted(self.held[0], key, "right")])
        return taken


def merge(shards: list[Counts], workspace: Workspace) -> Counts:
    """The counts of the shards together, on the workspace's disk."""
    if len(shards) == 1:
        return shards[0]
    size = len(shards[0].vocabulary)
    words = DiskArray(workspace.path(), np.int32)
    counts, suffixes, children = (DiskArray(workspace.path(), np.uint32) for _ in range(3))
    words.append(np.arange(size))
    counts.append(_checked(sum(shard.unigrams for shard in shards)))  # type: ignore[arg-type]
    suffixes.append(np.zeros(size))
    bounds = [0, size]
    numbers: list[Column] = [np.arange(size, dtype=np.uint32)] * len(shards)
    share = max(workspace.block // len(shards), 1)

    with progress("Merging", sum(len(shard.trie) - size for shard in shards)) as advance:
        for n in range(2, shards[0].order + 1):
            streams = [
                _Stream(
                    _blocks(shard, n, known, at_suffixes(known, shard, n, workspace), share),
                    np.empty((3, 0), np.int64),
                    DiskArray(workspace.path(), np.uint32),
                )
                for shard, known in zip(shards, numbers, strict=True)
            ]
            for keys, totals, links in _merged(streams, share, len(words)):
                check_ngram_total(len(words) + len(keys))
                parents = keys >> _WORD_BITS
                contexts = np.arange(len(children), parents[-1] + 1)
                children.append(len(words) + np.searchsorted(parents, contexts))
                words.append(keys & ((1 << _WORD_BITS) - 1))
                counts.append(_checked(totals))
                suffixes.append(links)
                advance(len(keys))
            children.append(np.full(bounds[-1] - len(children), len(words), np.uint32))
            bounds.append(len(words))
            numbers = [stream.numbers for stream in streams]
    children.append(np.array([len(words)]))
    trie = Trie(words, children, np.array(bounds, np.int64))  # type: ignore[arg-type]
    return Counts(shards[0].vocabulary, trie, counts, suffixes)  # type: ignore[arg-type]


def _blocks(
    shard: Counts, n: int, numbers: Column, suffixes: Column, size: int
) -> Iterator[np.ndarray]:
    below, level = shard.trie.level(n - 1).start, shard.trie.level(n).start
    for contexts, starts in shard.trie.context_blocks(n, size):
        nodes = slice(starts[0], starts[-1])
        parents = numbers[contexts.start - below : contexts.stop - below].astype(np.int64)
        keys = np.repeat(parents << _WORD_BITS, np.diff(starts)) | shard.trie.words[nodes]
        links = suffixes[nodes.start - level : nodes.stop - level]
        yield np.vstack([keys, shard.counts[nodes], links])


def _merged(
    streams: list[_Stream], size: int, node: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Runs of distinct keys, with their summed counts and their suffixes, numbered from `node`."""
    while True:
        for stream in streams:
            stream.top_up(size)
        streams = [stream for stream in streams if stream.held.size]
        if not streams:
            return
        # No stream has a key left to read that is below the last one it holds.
        safe = min(stream.held[0, -1] for stream in streams)
        taken = [stream.take_up_to(safe) for stream in streams]
        keys, counts, suffixes = np.hstack(taken)
        order = np.argsort(keys, kind="stable")  # merges the sorted runs
        keys = keys[order]
        opens = np.append(True, keys[1:] != keys[:-1])
        numbers = np.empty(len(keys), np.int64)
        numbers[order] = node - 1 + np.cumsum(opens)
        ends = np.cumsum([rows.shape[1] for rows in taken])
        for stream, own in zip(streams, np.split(numbers, ends[:-1]), strict=True):
            stream.numbers.append(own)
        firsts = np.flatnonzero(opens)
        yield keys[firsts], np.add.reduceat(counts[order], firsts), suffixes[order[firsts]]
        node += len(firsts)


def _checked(counts: np.ndarray) -> np.ndarray:
    if counts.max() > MAX_COUNT:
        raise InputError(f"an n-gram occurs more than {MAX_COUNT:,} times, which is the limit")
    return counts
