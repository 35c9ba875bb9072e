"""Telling text that was copied from text that recurs by nature, as logs and voice commands do.

Every function gives an array with an entry for each sentence. None of them changes a text.
"""

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.held_out.fingerprints import BASE, fingerprints
from lmcore.text.corpus import Corpus

PASSAGE = 300
"""A run of this many words that occurs twice is taken to be a copy."""
FEW = 3
"""The most times that a copied passage is taken to occur. One that is commoner is natural."""
_DRIFT = 0.05  # how far a share differs between two samples of one kind of text, however long
_FEWEST_SENTENCES = 100  # fewer may all have one count by design, as in a list of prompts


def beyond_chance(found: float, expected: float, sentences: int) -> bool:
    """Whether the share `found` exceeds `expected` + `_DRIFT`, by a binomial test at p < 0.0001."""
    from scipy.special import bdtrc

    return bool(bdtrc(round(found * sentences) - 1, sentences, min(expected + _DRIFT, 1)) < 1e-4)


def copies(text: Corpus, held: Corpus) -> np.ndarray:
    """Which sentences of `text` are copies of the held-out text.

    Sentences in a passage that both texts have are copies. Also, the Good-Turing estimate of the
    share of new sentences in fresh text is the share that occur once in `text`. If `held` has far
    fewer, one occurrence of each of its sentences is a copy too. Removing just one is exact if
    `held` was inside `text`, and loses little on a false alarm.
    """
    ours, theirs = fingerprints(text), fingerprints(held, like=text)
    if not (split := len(theirs)):
        return np.zeros(len(ours), bool)
    kinds = np.unique(np.concatenate([theirs, ours]), return_inverse=True)[1]
    own, words, size = kinds[split:], text.lengths, kinds.max() + 1
    wanted = np.bincount(kinds[:split], minlength=size)
    passages = first_copies(kinds, np.concatenate([held.lengths, words]))[split:] < split
    copied = passages & _could_be_copied(own, words)

    def overlap(kept: np.ndarray) -> float:
        return float(np.average(np.isin(kinds[:split], own[kept]), weights=held.lengths + 1))

    first = _originals(own, words)
    distinct = first == np.arange(len(own))
    recurs = np.bincount(own[distinct], minlength=size)[own] > 1
    expected = float(np.average(recurs, weights=distinct * (words + 1)))
    if beyond_chance(found := overlap(distinct), expected, int(np.count_nonzero(wanted))):
        order = np.flatnonzero(distinct)
        order = order[np.argsort(~passages[order], kind="stable")]  # a passage shows which one
        turn = np.zeros(len(own), np.int64)
        turn[order] = _occurrence(own[order])
        for times in range(1, FEW + 1):  # if no sentence became new, it is there more than once
            if overlap(~(gone := turn[first] < times * wanted[own])) < found - _DRIFT:
                break
        copied |= gone
    return copied


def repeats(text: Corpus) -> np.ndarray:
    """Which sentences are surplus, if the whole text was given k times over, in any order.

    Most sentences then occur exactly k times. In independent draws, no count above 1 is that usual.
    """
    _, kinds, counts = np.unique(fingerprints(text), return_inverse=True, return_counts=True)
    times = np.bincount(counts).argmax()
    if times == 1 or len(counts) < _FEWEST_SENTENCES or np.mean(counts == times) <= 0.5:
        return np.zeros(len(kinds), bool)
    return _occurrence(kinds) * times >= counts[kinds]


def originals(text: Corpus) -> np.ndarray:
    """The number of each sentence itself or, if it is a copy, of the sentence that it copies."""
    return _originals(np.unique(fingerprints(text), return_inverse=True)[1], text.lengths)


def _originals(kinds: np.ndarray, words: np.ndarray) -> np.ndarray:
    kinds, numbers = np.unique(kinds, return_inverse=True)[1], np.arange(len(kinds))
    found = np.where(_could_be_copied(kinds, words), first_copies(kinds, words), numbers)
    _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
    return np.where(counts[kinds] <= _times_copied(counts, words[first]), first[kinds], found)


def _could_be_copied(kinds: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The rare sentences. None if most of the text is common ones, as in a log, whose passages
    repeat naturally."""
    rare = np.bincount(kinds)[kinds] <= FEW
    return rare & (2 * words[rare].sum() > words.sum())


def _times_copied(counts: np.ndarray, words: np.ndarray) -> int:
    """The k for which far more sentences occur k times than nature allows, or else 1.

    With N_k sentences seen k times, independent draws give k N_k^2 <= (k + 1) N_(k-1) N_(k+1).
    """
    n = np.bincount(counts, minlength=counts.max(initial=1) + 2).astype(float)
    repeated = np.bincount(counts, counts * words * (counts > 1), len(n))
    k = int(repeated.argmax())
    if n[k] < _FEWEST_SENTENCES or 3 * repeated[k] < repeated.sum():  # too few to tell
        return 1
    return k if k * n[k] ** 2 > 3 * (k + 1) * n[k - 1] * n[k + 1] else 1


def first_copies(kinds: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The number of each sentence itself or, in a passage that came before, of its first copy."""
    ends = _passage_ends(kinds, words, PASSAGE)
    starts = np.arange(len(ends))
    # The hash of kinds[i:j] is the sum of kinds[t] BASE^(t - i), modulo 2^64.
    powers = np.cumprod(np.full(len(kinds), BASE, np.uint64))
    sums = np.append(np.uint64(0), np.cumsum((kinds + 1).astype(np.uint64) * powers))
    hashes = (sums[ends] - sums[starts]) * powers[::-1][starts]
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return _follow(kinds, first[inverse])


@kernel
def _passage_ends(kinds: np.ndarray, words: np.ndarray, least: int) -> np.ndarray:
    """Where the passage from each sentence on ends, while the text is long enough for one.

    A sentence that comes again inside it adds no words, so one line over and over is no passage.
    """
    ends, inside = np.empty(len(kinds), np.int64), np.zeros(len(kinds), np.int64)
    end = total = 0
    for start in range(len(kinds)):
        while total < least:
            if end == len(kinds):
                return ends[:start]
            total += words[end] * (inside[kinds[end]] == 0)
            inside[kinds[end]] += 1
            end += 1
        ends[start] = end
        inside[kinds[start]] -= 1
        total -= words[start] * (inside[kinds[start]] == 0)
    return ends


@kernel
def _follow(kinds: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Follow each passage that came before, at `first`, for as long as the two agree."""
    found, back = np.arange(len(kinds)), 0
    for at in range(len(kinds)):
        if kinds[at] != kinds[at - back]:
            back = 0
        if at < len(first) and first[at] < at:
            back = at - first[at]
        found[at] = found[at - back]
    return found


def _occurrence(kinds: np.ndarray) -> np.ndarray:
    """How often each sentence's kind has occurred before it."""
    order = np.argsort(kinds, kind="stable")
    found = np.empty(len(kinds), np.int64)
    found[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return found
