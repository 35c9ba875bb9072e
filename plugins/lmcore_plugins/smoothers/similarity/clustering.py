"""Groups of similar words: spectral clustering of a thesaurus, refined on a text's bigrams.

The refinement is the exchange algorithm (Kneser and Ney, 1993), which moves each word to the group
that suits it best.

With N(g, h) the count of group h after group g, and F(x) = x log x, the log-likelihood of a
bigram model over groups is, but for a constant,

    sum of F(N(g, h)) - sum of F(N(g, any)) - sum of F(N(any, h))

To this a word adds the logarithm of a prior for its group: the share of its neighbours that are
there. The likelihood grows with the word's count and the prior does not. So the text places a
frequent word, and the thesaurus places a word with few counts or none.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from lmcore import Thesaurus, Training
from lmcore.toolkit import SPECIAL, Sparse, blocks, parallel_map, truncated_svd, unchecked_kernel

from .neighbours import Lists, lists_of

SINGLETONS = 0.4
"""With 100 groups, the 40 most frequent words each get a further group to themselves."""

_DIMENSIONS = 100
_RARE = 20  # occurrences
_UNSEEN_VOTE = 0.05
_ROUNDS = 10
_DAMPING = 0.6  # counts are raised to this power, so that a few set phrases do not decide a group


EMBEDDED = 30_000
"""The first groups come from this many frequent words. The others then join them."""

PRIOR_COUNT = 0.9
"""Added to the count of every word that has one."""
UNSEEN_WEIGHT = 1.15
"""The mean weight of the words with no count."""

_TABULATED = 1 << 20  # F is computed as it is needed from here up
ELSEWHERE = 0.15
"""The prior that all groups share, by their numbers of words, beside the neighbours' 1."""


SIZE_PENALTY = 0.25
"""Without it, the prior would draw the rare words into a few large groups."""


def cluster(
    data: Training, thesaurus: Thesaurus, sizes: Sequence[int], passes: int
) -> list[np.ndarray]:
    """The group of each id, for each of `sizes` that is small enough to put words together.

    With no `passes`, the groups come from the thesaurus alone.
    """
    from sklearn.preprocessing import normalize

    frequencies, words = data.frequencies(), data.frequent_words()
    sizes = [size for size in sizes if (1 + SINGLETONS) * size < len(words)]
    if not (sizes and frequencies[words].any()):
        return []
    embedded = words[:EMBEDDED]
    vectors = _embed(thesaurus.weights[embedded][:, embedded], data.seed)
    weights = np.sqrt(frequencies[embedded] + 1.0)
    weighted = thesaurus.weights.power(2)
    # Neighbours with no count weigh less, or such words would gather
    # in groups that the text gives no probability.
    weighted.data *= np.where(frequencies[weighted.indices] > 0, 1, _UNSEEN_VOTE)
    votes = lists_of(normalize(weighted, "l1", copy=False))
    del weighted
    nearest = np.zeros(len(frequencies), np.int64)
    nearest[thesaurus.sizes > 0] = thesaurus.top(1).weights.indices
    common = max(EMBEDDED, np.count_nonzero(frequencies[words] >= _RARE))
    bigrams = data.counts(2).bigrams()
    bigrams.data = np.round(bigrams.data**_DAMPING) * bool(passes)
    sides = both_sides(bigrams)
    del bigrams

    # A word with no count and no neighbour joins one of the rarest words, which are most like it.
    unplaced = words[(frequencies[words] == 0) & (thesaurus.sizes[words] == 0)]
    seen = words[frequencies[words] > 0]
    rarest = seen[frequencies[seen] == frequencies[seen[-1]]]
    lookalikes = np.random.default_rng(data.seed).choice(rarest, len(unplaced))

    def group(size: int) -> np.ndarray:
        alone = int(SINGLETONS * size)
        first = len(SPECIAL) + alone
        group_of = np.arange(len(frequencies))
        group_of[words[:alone]] = np.arange(len(SPECIAL), first)
        found = _initial_groups(vectors[alone:], weights[alone:], size, data.seed)
        group_of[embedded[alone:]] = first + found
        group_of[words[EMBEDDED:]] = first + found[-1]
        joined = group_of[nearest[words[EMBEDDED:]]]
        group_of[words[EMBEDDED:]] = np.where(joined < first, first + found[-1], joined)
        # A large vocabulary is mostly rare words. They move once, before the last pass.
        often = [words[alone:common]] * passes
        moves = np.concatenate([*often[:-1], words[common:], *often[-1:]])
        group_of = exchange(group_of, sides, votes, moves, first)
        group_of[unplaced] = group_of[lookalikes]
        return np.unique(group_of, return_inverse=True)[1]

    with threadpool_limits(1):
        return parallel_map(group, sorted(sizes, reverse=True), 2)[::-1]


def _embed(similarities: Sparse, seed: int) -> np.ndarray:
    """Unit vectors from the leading eigenvectors of the graph; 0 for a word that is not in it."""
    from sklearn.preprocessing import normalize

    vectors = np.zeros((similarities.shape[0], _DIMENSIONS), np.float32)
    if similarities.nnz:
        graph = (similarities / similarities.data.max()).astype(np.float32)
        graph = graph + graph.T
        linked = np.flatnonzero(graph.sum(axis=1))
        graph = graph[linked][:, linked]
        # A loop at each word makes the two ends of a lone pair alike, not opposite.
        graph = graph + scipy.sparse.diags_array(graph.max(axis=1).toarray().ravel())
        scale = scipy.sparse.diags_array(graph.sum(axis=1) ** -0.5)
        graph = (scale @ graph @ scale).tocsr()
        found = normalize(graph @ truncated_svd(graph, _DIMENSIONS, seed))
        vectors[linked, : found.shape[1]] = found
    return vectors


def _initial_groups(vectors: np.ndarray, weights: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Cluster the words that have a vector. The others, given by frequency, go in bands."""
    group_of = np.zeros(len(vectors), int)
    known = vectors.any(axis=1)
    clusters = min(
        int(np.ceil(size * weights[known].sum() / weights.sum())), size, int(known.sum())
    )
    if clusters:
        group_of[known] = _k_means(vectors[known], weights[known], clusters, seed)
    before = np.cumsum(weights[~known]) - weights[~known]
    group_of[~known] = clusters + before * (size - clusters) // weights[~known].sum()
    return group_of


def _k_means(vectors: np.ndarray, weights: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Lloyd's algorithm with the cosine."""
    from sklearn.preprocessing import normalize

    random = np.random.default_rng(seed)
    centres = vectors[random.choice(len(vectors), size, replace=False, p=weights / weights.sum())]
    for _ in range(_ROUNDS):
        spans = blocks(len(vectors), 4096)
        group_of = np.concatenate([(vectors[span] @ centres.T).argmax(axis=1) for span in spans])
        members = weights.astype(np.float32), (group_of, np.arange(len(group_of)))
        centres = normalize(scipy.sparse.csr_array(members, shape=(size, len(group_of))) @ vectors)
    return group_of


def word_weights(data: Training, thesaurus: Thesaurus) -> np.ndarray:
    """Each word's weight in its group.

    It is Kneser-Ney's unigram count, since groups are mostly asked about unseen n-grams. Among the
    words with no count, those whose neighbours the text uses get more.
    """
    counts = data.counts(2).continuation_counts
    weights, used = counts + PRIOR_COUNT, np.minimum(counts, 2.0)
    unseen = np.flatnonzero(counts[len(SPECIAL) :] == 0) + len(SPECIAL)
    if 0 < len(unseen) < len(counts) - len(SPECIAL):
        lists, usual = thesaurus.weights[unseen], used[len(SPECIAL) :].mean()
        totals = lists.sum(axis=1)
        near = np.where(totals > 0, lists @ used / np.maximum(totals, 1e-300), usual) + 0.1 * usual
        weights[unseen] = UNSEEN_WEIGHT * near / near.mean()
    return weights


def both_sides(bigrams: Sparse) -> Lists:
    """For `exchange`: the words after each word, and then the words before each, with counts."""
    before = bigrams.T.tocsr()
    starts = np.append(bigrams.indptr[:-1], before.indptr + np.int64(bigrams.nnz))
    words = np.concatenate([bigrams.indices, before.indices], dtype=np.int32, casting="unsafe")
    return (
        starts,
        words,
        np.concatenate([bigrams.data, before.data], dtype=np.int32, casting="unsafe"),
    )


def exchange(
    group_of: np.ndarray, sides: Lists, votes: Lists, moves: np.ndarray, first: int
) -> np.ndarray:
    """New groups, after each word of `moves` in turn has moved among the groups from `first` on.

    `votes` has each word's neighbours, with weights that sum to 1.
    """
    if not len(moves):
        return group_of
    group_of, size = group_of.astype(np.int64), int(group_of.max()) + 1
    joint = np.zeros((2, size, size), np.int64)
    _count(group_of, sides, joint)
    f = np.arange(min(joint[0].sum() * 2 + 1, _TABULATED), dtype=np.float64)
    f[1:] *= np.log(f[1:])
    members = np.bincount(group_of)
    _move(
        group_of, moves.astype(np.int64), first, sides, votes, joint, joint.sum(axis=2), members, f
    )
    return group_of


@unchecked_kernel
def _count(group_of: np.ndarray, sides: Lists, joint: np.ndarray) -> None:
    starts, others, counts = sides
    for word in range(len(group_of)):
        for i in range(starts[word], starts[word + 1]):
            joint[0, group_of[word], group_of[others[i]]] += counts[i]
            joint[1, group_of[others[i]], group_of[word]] += counts[i]


@unchecked_kernel
def _rise(f: np.ndarray, n: int, extra: int) -> float:
    """F(n + extra) - F(n). Past the table, from the slope of F halfway between the two."""
    if n + extra < len(f):
        return f[np.uint64(n + extra)] - f[np.uint64(n)]
    if extra > n >> 6:
        return (n + extra) * math.log(n + extra) - n * math.log(max(n, 1))
    return extra * (math.log(n + extra / 2) + 1)


@unchecked_kernel
def _move(
    group_of: np.ndarray,
    words: np.ndarray,
    first: int,
    sides: Lists,
    votes: Lists,
    joint: np.ndarray,
    totals: np.ndarray,
    members: np.ndarray,
    f: np.ndarray,
) -> None:
    """Side 0 looks at what follows a word or a group, and side 1 at what comes before it."""
    (starts, others, counts), (bounds, neighbours, weights) = sides, votes
    size, movable = len(members), members[first:].sum()
    near, gains, share = np.zeros((2, size), np.int64), np.zeros(size), np.zeros(size)
    log_members = np.log(members + 0.5)
    for word in words:
        doubled = after = before = 0
        for side in range(2):
            for group in range(size):
                near[side, group] = 0
            for i in range(
                starts[side * len(group_of) + word], starts[side * len(group_of) + word + 1]
            ):
                after += counts[i] * (1 - side)
                before += counts[i] * side
                if others[i] == word:
                    doubled = counts[i]
                else:
                    near[side, group_of[others[i]]] += counts[i]
        for sign in range(-1, 2, 2):  # take the word out, and then put it in its best group
            own = group_of[word]
            members[own] += sign
            log_members[own] = math.log(members[own] + 0.5)
            joint[0, own, own] += sign * doubled
            joint[1, own, own] += sign * doubled
            totals[0, own] += sign * after
            totals[1, own] += sign * before
            for side in range(2):
                for group in range(size):
                    if near[side, group]:
                        joint[side, own, group] += sign * near[side, group]
                        joint[1 - side, group, own] += sign * near[side, group]
            if sign > 0:
                break
            for i in range(bounds[word], bounds[word + 1]):
                share[group_of[neighbours[i]]] += weights[i] * movable / ELSEWHERE
            for k in range(first, size):
                prior = math.log(share[k] + members[k] + 0.5) if share[k] else log_members[k]
                gains[k] = prior - SIZE_PENALTY * log_members[k]
                # The cell N(k, k) grows from both sides at once: correct what is added below.
                n, a, b = joint[0, k, k], near[0, k], near[1, k]
                if doubled or (a and b):
                    gains[k] += _rise(f, n + a, b + doubled) - _rise(f, n, b)
                gains[k] -= _rise(f, totals[0, k], after)
                gains[k] -= _rise(f, totals[1, k], before)
            for i in range(bounds[word], bounds[word + 1]):
                share[group_of[neighbours[i]]] = 0
            for side in range(2):
                for group in range(size):
                    extra = near[side, group]
                    if extra:
                        for k in range(first, size):
                            gains[k] += _rise(f, joint[1 - side, group, k], extra)
            for k in range(first, size):
                if gains[k] > gains[group_of[word]] + 1e-6:
                    group_of[word] = k
