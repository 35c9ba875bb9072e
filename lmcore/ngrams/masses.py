"""Where a back-off model puts its probability: within each context, and across the contexts.

With h' = h without its first word, and sums over the words w that have an entry after h,

    Z(h) = sum p(w|h) + backoff(h) (Z(h') - sum p(w|h'))

is the total after h, found in one pass over the n-grams.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import Trie
from lmcore.text.vocabulary import BOS, EOS, Vocabulary

_BLOCK = 1 << 19
_ROUNDING = 1e-7  # of a sum of float32 probabilities


@dataclass(frozen=True)
class Masses:
    """Some contexts of one order, with all their n-grams."""

    contexts: slice
    nodes: slice
    owners: np.ndarray
    """The context of each n-gram, counted from the first of `contexts`."""
    own: np.ndarray
    """p(w|h) for each n-gram."""
    lower: np.ndarray
    """p(w|h') for each n-gram."""
    weights: np.ndarray
    """backoff(h) for each context."""
    unlisted: np.ndarray
    """For each context, what h' gives to the words with no entry after h."""
    totals: np.ndarray
    """Z(h) for each context."""

    def by_context(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, len(self.weights))


def probability(log10: np.ndarray) -> np.ndarray:
    return np.exp(log10.astype(np.float64) * np.log(10))


def masses(model: BackoffModel, links: np.ndarray) -> Iterator[Masses]:
    """Every context, the shortest first. The arguments are the result of `with_suffixes`."""
    totals = np.empty(len(model.backoff))
    for n in range(2, model.order + 1):
        for contexts, starts in model.trie.context_blocks(n, _BLOCK):
            nodes, count = slice(int(starts[0]), int(starts[-1])), len(starts) - 1
            owners = np.repeat(np.arange(count), np.diff(starts))
            own, lower = probability(model.log10[nodes]), probability(model.log10[links[nodes]])
            shorter = model.unigram.sum() if n == 2 else totals[links[contexts]]
            unlisted = np.maximum(shorter - np.bincount(owners, lower, count), 0)
            weights = probability(model.backoff[contexts])
            totals[contexts] = np.bincount(owners, own, count) + weights * unlisted
            yield Masses(contexts, nodes, owners, own, lower, weights, unlisted, totals[contexts])


def normalised(
    vocabulary: Vocabulary, trie: Trie, links: np.ndarray, entries: np.ndarray
) -> BackoffModel:
    """The table with these probabilities, which are rounded in place. Each context sums to 1:

    backoff(h) = (1 - sum p(w|h)) / (1 - sum p(w|h')), over the words listed after h.
    """
    log10 = np.empty(len(trie), np.float32)
    backoff = np.zeros(len(trie.children) - 1, np.float32)

    def store(level: slice, scale: np.ndarray) -> None:
        with np.errstate(divide="ignore"):
            log10[level] = np.minimum(np.log10(entries[level] * scale), 0)
        entries[level] = probability(log10[level])  # longer contexts must see the rounded values

    store(trie.level(1), 1 / entries[trie.level(1)].sum())
    total = entries[trie.level(1)].sum()
    for n in range(2, trie.order + 1):
        level, contexts = trie.level(n), trie.level(n - 1)
        owners, count = trie.parents(n) - contexts.start, contexts.stop - contexts.start
        listed = np.bincount(owners, entries[level], count)
        unlisted = total - np.bincount(owners, entries[links[level]], count)
        # Where no weight can make the sum 1, the entries themselves are scaled.
        full = unlisted < _ROUNDING
        scaled = (full | (listed > 1)) & (listed > 0)
        store(level, np.divide(1, listed, out=np.ones(count), where=scaled)[owners])
        weights = np.maximum(1 - listed, _ROUNDING) / np.maximum(unlisted, _ROUNDING)
        backoff[contexts] = np.where(full | (listed == 0), 0, np.log10(weights))
    return BackoffModel(vocabulary, trie, log10, backoff)


def context_probabilities(
    model: BackoffModel, links: np.ndarray, tolerance: float = 1e-3, most_steps: int = 30
) -> np.ndarray:
    """P(h) for each node below the top order. The arguments are the result of `with_suffixes`.

    The chain rule gives this only if the shorter n-grams estimate frequencies, and Kneser-Ney's do
    not. So it is the stationary distribution of the model's Markov chain, whose state is the
    longest context with an entry.
    """
    count, words = len(model.backoff), len(model.vocabulary)
    if not count:
        return np.zeros(0)
    entries, weights = probability(model.log10), probability(model.backoff)
    ends = model.trie.words[:count] == EOS
    found = np.zeros(count)
    found[:words] = model.unigram
    previous = np.zeros(count)
    for step in range(most_steps + 1):
        found[BOS] = found[EOS] or 0.01  # a model with no </s> must still start sometimes
        found[ends] = 0
        found /= found[:words].sum()
        states = _states(found, links, words)
        if step == most_steps or abs(states - previous).sum() < tolerance:
            break
        previous, found = states.copy(), np.zeros(count)
        backed_off = _step(model.trie.children, links, entries, weights, states, found)
        found[:words] += backed_off * model.unigram
        np.maximum(found, 0, out=found)
    return found


def ngram_probabilities(
    model: BackoffModel, links: np.ndarray, histories: np.ndarray
) -> np.ndarray:
    """P(hw) for every node, given the `context_probabilities`."""
    words, found = len(model.vocabulary), np.zeros(len(model.trie))
    entries, weights = probability(model.log10), probability(model.backoff)
    states = _states(histories, links, words)
    backed_off = _step(model.trie.children, links, entries, weights, states, found)
    found[:words] += backed_off * model.unigram
    return np.maximum(found, 0, out=found)


def _states(histories: np.ndarray, links: np.ndarray, words: int) -> np.ndarray:
    """How often each context is the longest one with an entry."""
    longer = np.bincount(links[words : len(histories)], histories[words:], len(histories))
    return np.maximum(histories - longer, 0)


@kernel
def _step(
    children: np.ndarray,
    links: np.ndarray,
    entries: np.ndarray,
    weights: np.ndarray,
    mass: np.ndarray,
    found: np.ndarray,
) -> float:
    """Add one word to the histories in `mass`. Returns what backs off all the way to order 1.

    From the longest context down, all of a context's mass backs off, and each word that it lists
    then takes back from the shorter context what it should not have had there.
    """
    backed_off = 0.0
    for context in range(len(mass) - 1, -1, -1):
        passed = mass[context] * weights[context]
        for node in range(children[context], children[context + 1]):
            flow = mass[context] * entries[node]
            if node < len(found):
                flow += found[node]
                found[node] = flow
            found[links[node]] += flow - passed * entries[links[node]]
        if links[context] < 0:
            backed_off += passed
        else:
            mass[links[context]] += passed
    return backed_off
