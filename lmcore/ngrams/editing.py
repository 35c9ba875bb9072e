"""Adding n-grams to a table, and removing them."""

from collections.abc import Iterator, Sequence

import numpy as np

from lmcore.base.threads import blocks
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import NONE, Trie
from lmcore.storage.columns import Column
from lmcore.storage.workspace import Workspace
from lmcore.text.vocabulary import UNK, Vocabulary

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
    """One trie, over `size` words, of all the sources' n-grams, and each source's nodes in it."""
    trie = Trie.of_words(size)
    nodes = [[levels[0][1].astype(np.int64)] for levels in sources]
    for n in range(1, max(map(len, sources))):
        active = [i for i, levels in enumerate(sources) if n < len(levels)]
        contexts = [nodes[i][-1][sources[i][n][0]] for i in active]
        words = [sources[i][n][1] for i in active]
        trie, added = trie.with_ngrams(np.concatenate(contexts), np.concatenate(words))
        cuts = np.cumsum([len(array) for array in words])
        for i, array in zip(active, np.split(added, cuts[:-1]), strict=True):
            nodes[i].append(array)
    return trie, [np.concatenate(arrays) for arrays in nodes]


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


def suffix_links(trie: Trie) -> np.ndarray:
    """For each node above order 1, the node of its n-gram without the first word, or NONE."""
    links = np.full(len(trie), NONE, np.int64)
    for n in range(2, trie.order + 1):
        words = trie.words[trie.level(n)]
        links[trie.level(n)] = words if n == 2 else trie.find(links[trie.parents(n)], words)
    return links


def with_suffixes(model: BackoffModel) -> tuple[BackoffModel, np.ndarray]:
    """The same distributions with an entry for the suffix of every n-gram, and the suffix links."""
    links = suffix_links(model.trie)
    for n in range(model.order, 2, -1):
        level = model.trie.level(n)
        if len(nodes := np.flatnonzero(links[level] == NONE) + level.start):
            model = with_ngrams(model, model.trie.spell(nodes, n)[:, 1:])[0]
            links = suffix_links(model.trie)
    return model, links


def renumbered(model: BackoffModel, vocabulary: Vocabulary, ids: np.ndarray) -> BackoffModel:
    """The model's n-grams over another vocabulary, in which its word i has the id `ids[i]`.

    A word that the model lacks gets the probability of its `<unk>`. Nothing is normalised.
    """
    trie, (moved,) = union(len(vocabulary), [levels_of(model.trie, ids)])
    log10 = np.full(len(trie), model.log10[UNK], np.float32)
    backoff = np.zeros(len(trie.children) - 1, np.float32)
    log10[moved[1:]], backoff[moved[1 : len(model.backoff)]] = model.log10[1:], model.backoff[1:]
    return BackoffModel(vocabulary, trie, log10, backoff, model.interpolated)


def subset(model: BackoffModel, keep: Column, workspace: Workspace | None = None) -> BackoffModel:
    """The nodes where `keep` is true, with their values unchanged.

    `keep` holds every single word, and the context of every n-gram that it holds.
    """
    workspace = workspace or Workspace()
    log10, backoff = (_kept(column, keep, workspace) for column in (model.log10, model.backoff))
    trie = subtrie(model.trie, keep, workspace)
    return BackoffModel(model.vocabulary, trie, log10, backoff, model.interpolated)


def subtrie(trie: Trie, keep: Column, workspace: Workspace) -> Trie:
    """`subset` for the n-grams alone."""
    bounds = [0, trie.level(1).stop]

    def children() -> Iterator[np.ndarray]:
        total = bounds[-1]
        for n in range(2, trie.order + 1):
            for contexts, starts in trie.context_blocks(n, workspace.block):
                before = np.append(0, np.cumsum(keep[starts[0] : starts[-1]]))
                yield total + before[starts[:-1] - starts[0]][keep[contexts]]
                total += int(before[-1])
            bounds.append(total)
        yield np.array([total])

    pointers = workspace.collect(children(), np.uint32)
    return Trie(_kept(trie.words, keep, workspace), pointers, np.array(bounds, np.int64))  # type: ignore[arg-type]


def _kept(column: np.ndarray, keep: Column, workspace: Workspace) -> np.ndarray:
    pieces = (column[span][keep[span]] for span in blocks(len(column), workspace.block))
    return workspace.collect(pieces, column.dtype)  # type: ignore[return-value]
