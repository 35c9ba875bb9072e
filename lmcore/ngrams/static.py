"""The static approximation of a linear mixture: one back-off table, as ARPA needs.

Every n-gram of any model gets its exact mixed probability. Each context's other words share what
is left in proportion to the mixture after a shorter history, where each model would use its own.
"""

from collections.abc import Sequence

import numpy as np

from lmcore.base.progress import progress
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import levels_of, suffix_links, union, with_suffixes
from lmcore.ngrams.masses import normalised, probability
from lmcore.ngrams.trie import NONE, Trie
from lmcore.text.vocabulary import UNK, Vocabulary

Floors = tuple[np.ndarray, np.ndarray]
"""N-grams of one order above 1, as rows of ids, and the least probability of each."""

_MOST_FLOORS = 0.95  # of one context's probability, so that its other words stay possible


def static_mixture(
    vocabulary: Vocabulary,
    models: Sequence[BackoffModel],
    ids: Sequence[np.ndarray],
    weights: Sequence[float],
    floors: Sequence[Floors] = (),
) -> BackoffModel:
    """`ids` has each model's own id of each word of `vocabulary`, or -1."""
    with progress("Merging the n-grams", len(models) + 2) as advance:
        sources = [
            levels_of(with_suffixes(model)[0].trie, np.argsort(own)[-len(model.vocabulary) :])
            for model, own in zip(models, ids, strict=True)
        ]
        for rows, _ in floors:  # with their suffixes
            columns = [(np.arange(len(rows)), column) for column in rows.T]
            sources += [columns[start:] for start in range(len(columns) - 1)]
        trie = union(len(vocabulary), sources)[0]
        del sources
        links, mixed = suffix_links(trie), np.zeros(len(trie))
        advance()
        for model, own, weight in zip(models, ids, weights, strict=True):
            mixed += weight * _probabilities(model, own, trie, links)
            advance()
        for n in {rows.shape[1] for rows, _ in floors}:
            _lift(mixed, trie, n, [each for each in floors if each[0].shape[1] == n])
        return normalised(vocabulary, trie, links, mixed)


def _lift(mixed: np.ndarray, trie: Trie, n: int, floors: list[Floors]) -> None:
    """Raise n-grams to their floors, in place. The other words of each context pay in proportion.

    This mixes in one more model, with the least weight that each context needs.
    """
    level, owners = trie.level(n), trie.parents(n)
    entries, least = mixed[level], np.zeros(level.stop - level.start)
    for rows, values in floors:
        np.maximum.at(least, trie.nodes(rows) - level.start, values)
    least *= _MOST_FLOORS / np.maximum(np.bincount(owners, least), _MOST_FLOORS)[owners]
    raised = least > entries
    before, after = (np.bincount(owners, values * raised) for values in (entries, least))
    entries[:] = np.maximum(entries * ((1 - after) / (1 - before))[owners], least)


def _probabilities(
    model: BackoffModel, ids: np.ndarray, trie: Trie, links: np.ndarray
) -> np.ndarray:
    """The model's probability of each n-gram of a larger trie, which has every suffix."""
    found = np.empty(len(trie))
    nodes = known = np.maximum(ids, UNK)  # the model's own node for each n-gram of one order
    found[trie.level(1)] = model.unigram[known] * (ids >= 0)
    for n in range(2, trie.order + 1):
        level = trie.level(n)
        found[level] = found[links[level]]
        if n > model.order:
            continue
        contexts, words = nodes[trie.parents(n) - trie.level(n - 1).start], trie.words[level]
        nodes = model.trie.find(contexts, known[words])
        found[level] *= np.where(contexts == NONE, 1, probability(model.backoff[contexts]))
        listed = (nodes != NONE) & (ids[words] >= 0)
        found[level][listed] = probability(model.log10[nodes[listed]])
    return found
