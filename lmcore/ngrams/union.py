"""Adding n-grams to a trie: the union of several, and entries that change no probability."""

from collections.abc import Sequence

import numpy as np

from lmcore.errors import InputError
from lmcore.kernels import blocks
from lmcore.limits import MAX_NGRAMS, MAX_VOCABULARY
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import NONE, Trie

Levels = list[tuple[np.ndarray, np.ndarray]]
"""For each order: each n-gram's context, as its place in the order below, and its last word."""


def levels_of(trie: Trie, ids: np.ndarray | None = None) -> Levels:
    """A trie's n-grams, with each word replaced by its entry in `ids` if they are given."""
    words = trie.words if ids is None else ids[trie.words]
    levels = [(np.empty(0, np.uint32), words[trie.level(1)])]
    for n in range(2, trie.order + 1):
        contexts = (trie.parents(n) - trie.level(n - 1).start).astype(np.uint32)
        levels.append((contexts, words[trie.level(n)]))
    return levels


def union(size: int, sources: Sequence[Levels]) -> tuple[Trie, list[np.ndarray]]:
    """The trie of all the n-grams over `size` words, and the new node of each one of a source."""
    words, children, bounds = [np.arange(size, dtype=np.int32)], [], [0, size]
    nodes = [[levels[0][1].astype(np.int64)] for levels in sources]
    for n in range(1, max(map(len, sources))):
        keys = {
            i: nodes[i][-1][levels[n][0]] * MAX_VOCABULARY + levels[n][1]
            for i, levels in enumerate(sources)
            if n < len(levels)
        }
        merged, places = np.unique(np.concatenate(list(keys.values())), return_inverse=True)
        if bounds[-1] + len(merged) > MAX_NGRAMS:
            raise InputError(f"the model would pass the limit of {MAX_NGRAMS:,} n-grams")
        cuts = np.cumsum([len(part) for part in keys.values()])
        for i, part in zip(keys, np.split(places + bounds[-1], cuts[:-1]), strict=True):
            nodes[i].append(part)
        contexts, last = np.divmod(merged, MAX_VOCABULARY)
        sizes = np.bincount(contexts - bounds[-2], minlength=bounds[-1] - bounds[-2])
        children.append((bounds[-1] + sizes.cumsum() - sizes).astype(np.uint32))
        words.append(last.astype(np.int32))
        bounds.append(bounds[-1] + len(merged))
    children.append(np.array(bounds[-1:], np.uint32))
    trie = Trie(np.concatenate(words), np.concatenate(children), np.array(bounds, np.int64))
    return trie, [np.concatenate(parts) for parts in nodes]


def with_ngrams(model: BackoffModel, ngrams: np.ndarray) -> tuple[BackoffModel, np.ndarray]:
    """The same distributions, with entries for these rows of ids and for their contexts.

    A new entry has its backed-off probability and weight 1. Also returns where each node went.
    """
    rows = [(np.arange(len(ngrams)), column) for column in ngrams.T]
    trie, (moved, _) = union(len(model.vocabulary), [levels_of(model.trie), rows])
    log10 = np.empty(len(trie), np.float32)
    backoff = np.zeros(len(trie.children) - 1, np.float32)
    log10[moved], backoff[moved[: len(model.backoff)]] = model.log10, model.backoff
    new = np.ones(len(trie), bool)
    new[moved] = False
    for n in range(2, ngrams.shape[1] + 1):
        nodes = np.flatnonzero(new[trie.level(n)]) + trie.level(n).start
        log10[nodes] = np.minimum(model.score_ngrams(trie.spell(nodes, n)), 0)
    return BackoffModel(model.vocabulary, trie, log10, backoff, model.interpolated), moved


def missing_suffixes(trie: Trie, n: int) -> np.ndarray:
    """What is left of n-grams without their first word, where that has no entry: a row each."""
    missing = [np.empty((0, n - 1), np.int32)]
    for span in blocks(trie.level(n).stop, 1 << 20, trie.level(n).start):
        suffixes = trie.spell(np.arange(span.start, span.stop), n)[:, 1:]
        missing.append(suffixes[trie.nodes(suffixes) == NONE])
    return np.unique(np.concatenate(missing), axis=0)


def with_suffixes(model: BackoffModel) -> BackoffModel:
    """The same distributions, with an entry for the suffix of every n-gram.

    KenLM's hash tables have room for only so many missing suffixes.
    """
    for n in range(model.order, 2, -1):
        if len(missing := missing_suffixes(model.trie, n)):
            model = with_ngrams(model, missing)[0]
    return model
