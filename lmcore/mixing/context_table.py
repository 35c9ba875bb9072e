"""What follows contexts of any shape, kept in narrow arrays.

A context is a row of labels, the most telling first. Dropping its last label gives its parent, and
so on down to the empty context, the root. A table holds one such tree for each shape of context.
Numbers are kept as one-byte codes, each an index into a short list of values.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lmcore.base.calls import in_place
from lmcore.base.kernels import kernel, unchecked_kernel
from lmcore.base.limits import MAX_VOCABULARY
from lmcore.ngrams.trie import NONE, extend
from lmcore.storage.stored import Stored, read_only, require

SHIFT = 2
"""Added to stored labels, since the trie's search never finds 1, the id of `<s>`."""


class TableArrays(NamedTuple):
    """What the kernels of this module read.

    Take an array out of it before a loop: inside one, numba counts a reference at each use.
    """

    first_starts: np.ndarray
    firsts: np.ndarray
    labels: np.ndarray
    children: np.ndarray
    starts: np.ndarray
    scales: np.ndarray
    targets: np.ndarray
    codes: np.ndarray
    values: np.ndarray


@dataclass(eq=False, repr=False)
class ContextTable(Stored, kind="context-table"):
    """The distribution of what follows each context. Each `Pattern` has one as its `table`.

    Contexts are numbered nodes, and NONE stands for one that was never seen. A part's own kernel
    takes `arrays`, and passes it to `find_contexts`, `find_shares`, `add_shares` and `draw_target`.
    Context i occurs about `count_values[count_codes[i]]` times.
    """

    roots: np.ndarray
    """The empty context of each tree."""
    first_starts: np.ndarray
    firsts: np.ndarray
    """In tree t, the context that is label a alone is firsts[first_starts[t] + a], or NONE."""
    labels: np.ndarray
    """The last label of each context, plus SHIFT."""
    children: np.ndarray
    """The contexts that extend context i are children[i]:children[i + 1]."""
    count_codes: np.ndarray
    count_values: np.ndarray
    left_codes: np.ndarray
    left_values: np.ndarray
    """The share of a context's mass that discounting leaves to its parent."""
    starts: np.ndarray
    """The entries of context i are starts[i]:starts[i + 1]."""
    scales: np.ndarray
    targets: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    """Entry e of context i has the probability scales[i] * values[codes[e]]."""

    def __post_init__(self) -> None:
        super().__post_init__()
        size = len(self.labels)
        ids = np.uint16 if self.labels.dtype == np.uint16 else np.int32
        code = np.uint8 if self.codes.dtype == np.uint8 else np.uint32
        require(self.roots, np.int64, None)
        require(self.first_starts, np.int64, len(self.roots) + 1)
        require(self.firsts, np.int64, None)
        require(self.labels, ids, size)
        require(self.targets, ids, None)
        require(self.codes, code, len(self.targets))
        require(self.scales, np.float32, size)
        for array in self.children, self.starts:
            require(array, np.uint32, size + 1)
        for array in self.count_codes, self.left_codes:
            require(array, code, size)
        for array in self.count_values, self.left_values, self.values:
            require(array, np.float32, None)

    @classmethod
    def upgraded(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """Version 1 has one tree, and whole numbers in place of codes. They are kept exactly."""
        if version > 1:
            return fields
        labels, children, shares = fields["labels"], fields["children"], fields["shares"]
        size = len(labels)
        nodes = np.arange(*children[:2].clip(0, size).tolist())
        firsts = np.full(min(labels[nodes].max(initial=SHIFT), MAX_VOCABULARY), NONE)
        firsts[labels[nodes] - SHIFT] = nodes
        places = np.arange(max(size, len(shares)), dtype=np.uint32)
        return {name: fields[name] for name in ("labels", "starts", "targets")} | {
            "roots": np.zeros(1, np.int64),
            "first_starts": np.array([0, len(firsts)]),
            "firsts": firsts,
            "children": np.pad(children, (0, size + 1 - len(children)), "edge"),
            "count_codes": places[:size],
            "count_values": fields["counts"].astype(np.float32),
            "left_codes": places[:size],
            "left_values": fields["left"],
            "scales": np.ones(size, np.float32),
            "codes": places[: len(shares)],
            "values": shares,
        }

    @cached_property
    def arrays(self) -> TableArrays:
        """The table, as kernels take it."""
        return TableArrays(*(getattr(self, name) for name in TableArrays._fields))

    @cached_property
    def logarithms(self) -> tuple[np.ndarray, np.ndarray]:
        """log(1 + count) and log(left), by code."""
        return read_only(np.log1p(self.count_values)), read_only(np.log(self.left_values))

    def count(self, node: int) -> int:
        """How often a context occurs: exactly up to 63, and above that within 5%."""
        return int(self.count_values[self.count_codes[node]])

    def walk(self, labels: np.ndarray, tree: int = 0) -> list[np.ndarray]:
        """For rows of labels: the contexts of the first row, of the first two, and so on."""
        nodes, found = np.zeros(labels.shape[1], np.int64), []
        for depth, row in enumerate(labels):
            find_contexts(self.arrays, tree, depth, nodes, np.array(row, np.int32))
            found.append(nodes.copy())
        return found

    def probabilities(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each target's probability after each context; 0 after NONE."""
        return find_shares(self.arrays, np.array(nodes, np.int64), np.array(targets, np.int32))


@in_place
@kernel
def find_contexts(
    table: TableArrays, tree: int, depth: int, nodes: np.ndarray, labels: np.ndarray
) -> None:
    """Replace each node, a context of `depth` labels, by the one with a further label, or NONE.

    At depth 0 the nodes are not read. PAD is never found. `labels` (int32) is overwritten.
    """
    if depth == 0:
        firsts, start, stop = table.firsts, table.first_starts[tree], table.first_starts[tree + 1]
        for i in range(len(nodes)):
            known = 0 <= labels[i] < stop - start
            nodes[i] = firsts[start + labels[i]] if known else NONE
    else:
        for i in range(len(nodes)):
            labels[i] += SHIFT
        extend(table.labels, table.children, nodes, labels)


@kernel
def find_shares(table: TableArrays, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The probability of each target (int32) after each context; 0 after NONE."""
    shares = np.empty(len(nodes))
    fill_shares(table, nodes, targets, np.empty(len(nodes), np.int64), shares)
    return shares


@in_place
@kernel
def fill_shares(
    table: TableArrays,
    nodes: np.ndarray,
    targets: np.ndarray,
    entries: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Write `find_shares` at the start of `shares`. `entries` (int64) is room for as many."""
    for i in range(len(nodes)):
        entries[i], shares[i] = nodes[i], 0
    extend(table.targets, table.starts, entries[: len(nodes)], targets[: len(nodes)])
    scales, values, codes = table.scales, table.values, table.codes
    for i in range(len(nodes) if len(codes) else 0):  # with no branch to guess wrong
        share = scales[max(nodes[i], 0)] * values[codes[max(entries[i], 0)]]
        shares[i] = share * (entries[i] != NONE)


@in_place
@unchecked_kernel
def add_shares(table: TableArrays, node: int, weight: float, row: np.ndarray) -> None:
    """Add `weight` times the distribution after a context to a row. After NONE, add nothing."""
    if weight and 0 <= node < len(table.scales) and len(row) and len(table.values):
        targets, codes, values = table.targets, table.codes, table.values
        scale, stop = weight * table.scales[node], min(table.starts[node + 1], len(targets))
        last, last_code = np.uint64(len(row) - 1), np.uint64(len(values) - 1)
        for entry in range(np.uint64(table.starts[node]), np.uint64(stop)):
            value = values[min(np.uint64(codes[entry]), last_code)]
            row[min(np.uint64(targets[entry]), last)] += scale * value


@in_place
@kernel
def draw_target(table: TableArrays, node: int, uniform: float) -> int:
    """A target drawn after a context, given a number that is uniform between 0 and 1."""
    values, codes = table.values, table.codes
    left, entry, last = (
        uniform / table.scales[node],
        np.int64(table.starts[node]),
        table.starts[node + 1] - 1,
    )
    while entry < last and left >= values[codes[entry]]:
        left -= values[codes[entry]]
        entry += 1
    return table.targets[entry]
