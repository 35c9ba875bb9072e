"""Counting a ContextTable, with discounts as in Kneser-Ney smoothing.

The longest contexts count their targets. A parent counts a target once for each child that has it.
A long text is counted in pieces, each with some of the first labels and all that follows from
them, so pieces need no merging, and a cluster can count them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel
from lmcore.base.limits import MAX_NGRAMS
from lmcore.base.progress import progress
from lmcore.base.threads import blocks, stream_map
from lmcore.mixing.context_table import SHIFT, ContextTable
from lmcore.ngrams.trie import NONE
from lmcore.storage.columns import Column
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS

KEY_LIMIT = 2**63
PIECE_TOKENS = 2_000_000
MOST_PIECES = 32  # each piece reads the whole text
PIECE_BYTES = 110
"""Roughly the most memory that each token of a piece takes."""

# What the 256 codes stand for. Each list rises in steps of about a tenth or less.
VALUES = np.float32(2) ** np.linspace(-5, 27, 256, dtype=np.float32)
COUNTS = np.append(np.arange(63), np.rint(np.geomspace(63, 2**32, 193))).astype(np.float32)
LEFTS = np.geomspace(2**-16, 0.99, 256, dtype=np.float32)


@dataclass(frozen=True)
class Tree:
    """One shape of context to count."""

    places: Sequence[int]
    """How far back each label is."""
    history: Sequence[np.ndarray]
    """For each place, the label of each word id."""
    target: np.ndarray
    """What each word id is predicted as."""
    shortest: int
    """Shorter contexts keep no entries."""
    min_count: int
    """Rarer contexts are left out."""


class _Contexts(NamedTuple):
    """Some contexts, each with its numbers of children and of entries, and then those entries."""

    labels: np.ndarray
    families: np.ndarray
    lengths: np.ndarray
    count_codes: np.ndarray
    left_codes: np.ndarray
    scales: np.ndarray
    targets: np.ndarray
    codes: np.ndarray


class _Piece(NamedTuple):
    contexts: _Contexts
    """The shortest first."""
    firsts: int
    """How many have one label."""
    tokens: int
    root: np.ndarray
    """For each target, how many contexts of one label have it. Empty if the root keeps none."""


def count_contexts(text: Corpus, trees: Sequence[Tree], workspace: Workspace) -> ContextTable:
    """A table of these trees. Its large arrays are on disk if the workspace is."""
    largest = max(int(labels.max()) for tree in trees for labels in (*tree.history, tree.target))
    table = _Assembly(np.uint16 if largest + SHIFT < 2**16 else np.int32, workspace)
    ranges = [_label_ranges(text, tree) for tree in trees]
    tasks = [(tree, span) for tree, spans in zip(trees, ranges, strict=True) for span in spans]
    if cluster := workspace.cluster:
        pieces = cluster.map(partial(_count_piece, workspace.shared(text.tokens)), tasks)
    else:
        needed = PIECE_BYTES * largest_piece(text)
        threads = min(workspace.threads, max(workspace.room() // needed - 1, 1))
        pieces = stream_map(partial(_count_piece, text.tokens), tasks, threads)
    with progress("Counting contexts", len(tasks)) as advance:
        for tree, spans in zip(trees, ranges, strict=True):
            firsts = np.full(int(tree.history[0].max()) + 1, NONE)
            root, tokens = np.zeros(1, np.int64), 0
            for _ in spans:
                piece = next(pieces)
                first = table.add(piece.contexts, piece.firsts)
                labels = piece.contexts.labels[: piece.firsts]
                firsts[labels - SHIFT] = np.arange(first, first + piece.firsts)
                root, tokens = root + piece.root, tokens + piece.tokens
                advance()
            table.end_tree(firsts, _root(root, tokens))
    return table.finished()


def largest_piece(text: Corpus) -> int:
    """About the most tokens that are counted at once. One label is never split."""
    return max(PIECE_TOKENS, len(text.tokens) // MOST_PIECES, int(text.frequencies.max()))


def _label_ranges(text: Corpus, tree: Tree) -> list[tuple[int, int]]:
    """Ranges of first labels that cover about equal shares of the text, on any machine."""
    before = np.cumsum(np.bincount(tree.history[0], text.frequencies))
    pieces = min(len(text.tokens) // PIECE_TOKENS + 1, MOST_PIECES)
    cuts = np.searchsorted(before, np.arange(1, pieces) * before[-1] / pieces)
    return list(pairwise(np.unique([0, *cuts, len(before)]).tolist()))


class _Assembly:
    """Joins pieces into the columns of a table."""

    def __init__(self, ids: type, workspace: Workspace) -> None:
        kinds = {"labels": ids, "targets": ids, "scales": np.float32}
        kinds |= dict.fromkeys(["children", "starts"], np.uint32)
        kinds |= dict.fromkeys(["count_codes", "left_codes", "codes"], np.uint8)
        self.columns = {name: workspace.growing(kind) for name, kind in kinds.items()}
        self.nodes = self.entries = 0
        self.roots: list[int] = []
        self.firsts: list[np.ndarray] = []

    def add(self, contexts: _Contexts, firsts: int) -> int:
        """Returns the node of the first. An unused node after the last ends its children."""
        first, arrays = self.nodes, contexts._asdict()
        for name in "labels", "count_codes", "left_codes", "scales":
            arrays[name] = np.append(arrays[name], np.zeros(1, arrays[name].dtype))
        arrays["children"] = first + firsts + _offsets(contexts.families)
        arrays["starts"] = self.entries + _offsets(contexts.lengths)
        self.nodes += len(arrays["labels"])
        self.entries += len(contexts.targets)
        if max(self.nodes, self.entries) > MAX_NGRAMS:
            raise InputError(f"a table of contexts would pass the limit of {MAX_NGRAMS:,} entries")
        for name, column in self.columns.items():
            column.append(arrays[name])
        return first

    def end_tree(self, firsts: np.ndarray, root: _Contexts) -> None:
        self.roots.append(self.add(root, 1))
        self.firsts.append(firsts)

    def finished(self) -> ContextTable:
        self.columns["children"].append(np.array([self.nodes]))
        self.columns["starts"].append(np.array([self.entries]))
        columns: dict[str, Any] = {name: self.columns.pop(name).whole() for name in [*self.columns]}
        return ContextTable(
            roots=np.array(self.roots, np.int64),
            first_starts=_offsets([len(firsts) for firsts in self.firsts]),
            firsts=np.concatenate(self.firsts),
            count_values=COUNTS,
            left_values=LEFTS,
            values=VALUES,
            **columns,
        )


def _offsets(sizes: Any) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def _root(counts: np.ndarray, tokens: int) -> _Contexts:
    targets = np.flatnonzero(counts)
    one = np.zeros(1, np.int32), np.zeros(1, np.int32)
    entries = np.array([len(targets)]), targets, counts[targets]
    return _encoded(*one, np.array([tokens]), *entries, discounts(counts[targets]))


def _count_piece(tokens: Column, task: tuple[Tree, tuple[int, int]]) -> _Piece:
    tree, (low, high) = task
    places, reach = np.array(tree.places, np.int64), max(tree.places)
    history, target = (np.array(labels, np.int32) for labels in (tree.history, tree.target))
    wanted = (low <= history[0]) & (history[0] < high)
    rows = []
    for span in blocks(len(tokens), 1 << 18):
        block = np.array(tokens[max(span.start - reach, 0) : span.stop])
        skip = min(span.start, reach)
        rows.append(_gather(block, skip, places, wanted, history, target))
    sizes = [int(labels.max()) + 1 for labels in (*history, target)]
    if not (found := sum(map(len, rows))):
        return _Piece(_Contexts(*np.empty((8, 0), np.int32)), 0, 0, np.zeros(1, np.int64))
    columns = (np.concatenate([block[:, k] for block in rows]) for k in range(len(sizes)))
    packed = _pack(zip(columns, sizes, strict=True))
    rows.clear()
    root = np.zeros(1 if tree.shortest else sizes[-1], np.int64)
    levels = list(_levels(packed, tree, root))[::-1]
    contexts = _Contexts(*map(np.concatenate, zip(*levels, strict=True)))
    return _Piece(contexts, len(levels[0].labels), found, root)


@kernel
def _gather(
    tokens: np.ndarray,
    skip: int,
    places: np.ndarray,
    wanted: np.ndarray,
    history: np.ndarray,
    target: np.ndarray,
) -> np.ndarray:
    """A row of labels and a target for each token whose first label is wanted.

    The first `skip` tokens are only history. `<s>` repeats before the start of a sentence.
    """
    chosen = np.empty((len(tokens) + 1, 2), np.int32)
    count = opening = 0
    for i in range(len(tokens)):
        if tokens[i] == BOS:
            opening = i
        elif i >= skip:
            chosen[count, 0], chosen[count, 1] = i, opening
            count += wanted[tokens[max(i - places[0], opening)]]
    rows = np.empty((count, len(places) + 1), np.int32)
    for row in range(count):
        i, opening = chosen[row, 0], chosen[row, 1]
        for k in range(len(places)):
            rows[row, k] = history[k, tokens[max(i - places[k], opening)]]
        rows[row, len(places)] = target[tokens[i]]
    return rows


_Step = tuple[int, np.ndarray | None]


def _pack(columns: Any) -> tuple[list[np.ndarray], list[_Step]]:
    """One integer for each row, and for each column its size and how to undo any ranking.

    Where a column would overflow the keys, they are first replaced by their ranks. The keys come
    in a list, so that whoever takes them out can free them.
    """
    keys, span, steps = np.zeros(1, np.int64), 1, []
    for ids, size in columns:
        ranked = None
        if span * size >= KEY_LIMIT:
            ranked, keys = np.unique(keys, return_inverse=True)
            span = len(ranked)
        keys = keys * size + ids
        span *= size
        steps.append((size, ranked))
    return [keys], steps


def _levels(
    packed: tuple[list[np.ndarray], list[_Step]], tree: Tree, root: np.ndarray
) -> Iterator[_Contexts]:
    """From the longest contexts down. A sorted key is a context's labels, and then a target."""
    keys, steps = packed[0].pop(), packed[1]
    width, ranked = steps.pop()
    families = totals = np.empty(0, np.uint32)
    while True:
        keys.sort()
        firsts = _run_starts(keys)
        keys, counts = keys[firsts], np.diff(firsts, append=len(keys)).astype(np.uint32)
        quotients = keys // width
        targets, keys = (keys - quotients * width).astype(np.int32), quotients
        firsts = _run_starts(keys)
        lengths = np.diff(firsts, append=len(keys)).astype(np.uint32)
        contexts = keys[firsts] if ranked is None else ranked[keys[firsts]]
        del keys, quotients
        if not len(totals):
            totals = np.add.reduceat(counts, firsts, dtype=np.uint32)
            families = np.zeros(len(totals), np.uint32)
        keep = totals >= tree.min_count
        listed = keep & (len(steps) >= tree.shortest)
        entries, (size, earlier) = np.repeat(listed, lengths), steps.pop()
        yield _encoded(
            (contexts[keep] % size + SHIFT).astype(np.int32),
            families[keep],
            totals[keep],
            (lengths * listed)[keep],
            targets[entries],
            counts[entries],
            discounts(counts),
        )
        if not steps:
            root += 0 if tree.shortest else np.bincount(targets, minlength=width)
            return
        contexts //= size
        firsts = _run_starts(contexts)
        ranked = contexts[firsts] if earlier is None else earlier[contexts[firsts]]
        totals = np.add.reduceat(totals, firsts, dtype=np.uint32)
        families = np.add.reduceat(keep, firsts, dtype=np.uint32)
        sizes = np.add.reduceat(lengths, firsts, dtype=int)
        keys = np.repeat(np.arange(len(firsts)) * width, sizes)
        keys += targets


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def discounts(counts: np.ndarray) -> np.ndarray:
    """Chen and Goodman's D_0 to D_3. A few made-up counts of counts keep them defined.

    Tables of groups often have no rare entry. Fixed discounts for that case, as lmplz has, would
    make the weights jump when one such entry appears.
    """
    t = np.array([np.count_nonzero(counts == r) + 4 / r for r in (1, 2, 3, 4)])
    k = np.arange(1, 4)
    d = k - (k + 1) * t[0] / (t[0] + 2 * t[1]) * t[1:] / t[:-1]
    return np.append(0, np.clip(d, 0.1, k - 0.05))


def _encoded(
    labels: np.ndarray,
    families: np.ndarray,
    totals: np.ndarray,
    lengths: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
    discount: np.ndarray,
) -> _Contexts:
    """Discount the counts, and round them to codes. The scales make each context sum to 1 again."""
    small = np.arange(4096)  # nearly all counts, so few need a logarithm of their own
    codes = _code(small - discount.take(small, mode="clip"), VALUES).take(counts, mode="clip")
    large = np.flatnonzero(counts >= len(small))
    codes[large] = _code(counts[large], VALUES)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    taken, whole, kept = (
        np.bincount(owners, values, len(lengths))
        for values in (discount.take(counts, mode="clip"), counts, VALUES[codes])
    )
    left, scales = taken / np.maximum(whole, 1), (kept > 0) / np.maximum(kept, VALUES[0])
    numbers = _code(totals, COUNTS), _code(left, LEFTS), scales.astype(np.float32)
    return _Contexts(labels, families, lengths, *numbers, targets, codes)


def _code(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The index of the nearest of some rising values."""
    return np.searchsorted((values[1:] + values[:-1]) / 2, numbers).astype(np.uint8)
