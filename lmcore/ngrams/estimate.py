"""The back-off recursion, written once. A smoother says only what mass each n-gram keeps.

With k(hw) the kept mass, g(h) = 1 - sum of k(hw) what is left, and h' = h without its first word:

    interpolated   p(w|h) = k(hw) + g(h) p(w|h')
    backed off     p(w|h) = k(hw) if k(hw) > 0, else g(h) p(w|h') / (sum of p(v|h') over such v)

Work goes by blocks of whole contexts over columns, so it is the same in memory and on disk.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcore.base.errors import LmcoreError
from lmcore.base.kernels import kernel
from lmcore.base.progress import progress
from lmcore.base.threads import blocks, parallel_map, stream_map
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.counts import Counts
from lmcore.ngrams.editing import subset
from lmcore.ngrams.links import at_suffixes, tally
from lmcore.storage.columns import Column
from lmcore.storage.workspace import Workspace
from lmcore.text.vocabulary import BOS

COUNTS_OF_COUNTS = 1000
"""How many counts of counts are kept."""

_NOTHING = 1e-9  # a mass this small is rounding error


@dataclass(frozen=True)
class NGrams:
    """The n-grams that a discounting smoother is given: some contexts of one order, with every
    n-gram seen after each. An n-gram hw is a context h and a last word w.

    Attributes:
        order: The length of these n-grams.
        counts: c(hw) for each n-gram, as float64. At order 1 it is 0 for `<s>` and unseen words.
        count_of_counts: Entry r is the number of n-grams with count r, in the whole order.
        pruned: For each n-gram, whether count pruning drops it. Its kept mass is then taken as 0.
        starts: Where each context's n-grams start, and then the number of n-grams.
    """

    order: int
    counts: np.ndarray
    count_of_counts: np.ndarray
    pruned: np.ndarray
    starts: np.ndarray

    def context_sum(self, values: np.ndarray) -> np.ndarray:
        """For each n-gram, the sum of `values` over the n-grams of its context."""
        sums = np.empty(len(values))
        _context_sum(np.asarray(values, np.float64), self.starts, sums)
        return sums

    @cached_property
    def totals(self) -> np.ndarray:
        """c(h) for each n-gram: the sum of its context's counts."""
        return self.context_sum(self.counts)

    @cached_property
    def followers(self) -> np.ndarray:
        """For each n-gram, the number of distinct words seen after its context."""
        return self.context_sum(self.counts > 0)


KeptMass = Callable[[NGrams], np.ndarray]


def estimate(
    counts: Counts,
    kept_mass: KeptMass,
    *,
    interpolate: bool = True,
    continuation: bool = False,
    prune: Sequence[int] = (),
    workspace: Workspace | None = None,
    inspect: Callable[[int, np.ndarray], None] | None = None,
) -> BackoffModel:
    """Build the model. `inspect` is shown each order's counts of counts, once."""
    workspace = workspace or Workspace()
    trie = counts.trie
    thresholds = [prune[min(n, len(prune) - 1)] if prune else 0 for n in range(trie.order)]
    log10 = workspace.zeros(len(trie), np.float32)
    backoff = workspace.zeros(len(trie.children) - 1, np.float32)
    keep = workspace.zeros(len(trie) if any(thresholds) else 0, bool)
    size = len(counts.vocabulary)
    lower: Column = (np.arange(size) != BOS) / (size - 1)  # order 0 is uniform

    def estimate_order(n: int, probabilities: Column) -> None:
        """Turn each n-gram's p(w|h') into p(w|h), in place."""
        level = trie.level(n)
        adjusted = _adjusted_counts(counts, n, continuation, workspace)
        tallies = parallel_map(
            lambda span: _count_counts(adjusted(span)),
            blocks(level.stop, workspace.block, level.start),
            workspace.threads,
        )
        count_of_counts = sum(tallies, np.zeros(COUNTS_OF_COUNTS, np.int64))
        if inspect and level.stop > level.start:
            inspect(n, count_of_counts)

        def estimate_block(block: tuple[slice, np.ndarray]) -> None:
            contexts, starts = block
            nodes = slice(int(starts[0]), int(starts[-1]))
            if nodes.start == nodes.stop:
                return
            pruned = counts.counts[nodes] <= thresholds[n - 1]
            values = adjusted(nodes).astype(np.float64)
            ngrams = NGrams(n, values, count_of_counts, pruned, starts - starts[0])
            kept = np.where(pruned | (values == 0), 0.0, kept_mass(ngrams))
            span = slice(nodes.start - level.start, nodes.stop - level.start)
            found, weights = probabilities[span], np.ones(len(starts) - 1)
            if not _combine(kept, ngrams.starts, interpolate, found, weights):
                raise LmcoreError(
                    f"at order {n}, kept masses are negative, not numbers, or add up to more than 1"
                )
            probabilities[span] = found
            with np.errstate(divide="ignore"):
                log10[nodes] = np.minimum(np.log10(found), 0)
                if n > 1:
                    backoff[contexts] = np.log10(weights)
            if len(keep):
                keep[nodes] = ~pruned | (n == 1)
            advance(len(kept))

        whole = [(slice(0, 0), np.array([0, level.stop]))]
        contexts = trie.context_blocks(n, workspace.block) if n > 1 else whole
        for _ in stream_map(estimate_block, contexts, workspace.threads):
            pass

    with progress("Estimating", len(trie)) as advance:
        for n in range(1, trie.order + 1):
            if n > 1:
                lower = at_suffixes(lower, counts, n, workspace)
            estimate_order(n, lower)
    del lower
    model = BackoffModel(counts.vocabulary, trie, log10, backoff, interpolate)  # type: ignore[arg-type]
    return subset(model, keep, workspace) if len(keep) else model


def _adjusted_counts(
    counts: Counts, n: int, continuation: bool, workspace: Workspace
) -> Callable[[slice], np.ndarray]:
    """A reader of the counts that order n is estimated from."""
    level, left = counts.trie.level(n), None
    if continuation and n < counts.order:  # the number of distinct words just before each n-gram
        left = tally(counts.suffixes, counts.trie.level(n + 1), level, workspace)

    def read(nodes: slice) -> np.ndarray:
        values = counts.counts[nodes]
        if left is not None:  # only n-grams that start with <s> have no word before them
            before = left[nodes.start - level.start : nodes.stop - level.start]
            values = np.where(before > 0, before, values)
        if nodes.start <= BOS < nodes.stop:
            values = values.copy()
            values[BOS - nodes.start] = 0
        return values

    return read


def _count_counts(counts: np.ndarray) -> np.ndarray:
    capped = np.minimum(counts, COUNTS_OF_COUNTS)
    return np.bincount(capped, minlength=COUNTS_OF_COUNTS)[:COUNTS_OF_COUNTS]


@kernel
def _context_sum(values: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    for context in range(len(starts) - 1):
        total = 0.0
        for i in range(starts[context], starts[context + 1]):
            total += values[i]
        for i in range(starts[context], starts[context + 1]):
            sums[i] = total


@kernel
def _combine(
    kept: np.ndarray, starts: np.ndarray, interpolate: bool, p: np.ndarray, weights: np.ndarray
) -> bool:
    """Replace p(w|h') by p(w|h), and give each context its weight. False if `kept` is no mass."""
    for context in range(len(starts) - 1):
        left = unseen = 1.0
        for i in range(starts[context], starts[context + 1]):
            if not kept[i] >= 0:
                return False
            left -= kept[i]
            unseen -= p[i] * (kept[i] > 0)
        if left < -_NOTHING:
            return False
        left = max(left, 0.0)
        # A context that has seen every word has no unseen word to give its spare mass to.
        mixes = interpolate or unseen < _NOTHING
        weight = weights[context] = left if mixes else left / unseen
        for i in range(starts[context], starts[context + 1]):
            p[i] = kept[i] + weight * p[i] if mixes or kept[i] == 0 else kept[i]
    return True
