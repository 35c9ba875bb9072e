"""Telling text that was copied from text that recurs by nature, as logs and voice commands do.

Every function gives an array with an entry for each sentence. None of them changes a text.
"""

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.held_out.fingerprints import BASE, fingerprints
from lmcore.text.corpus import Corpus

PASSAGE = 300
"""Words that do not come twice in the same order, unless they were copied."""
_DRIFT = 0.05  # how far a share differs between two samples of one kind of text, however long
_FEWEST_SENTENCES = 100  # fewer may all have one count by design, as in a list of prompts


def beyond_chance(found: float, expected: float, sentences: int) -> bool:
    """Whether chance would give this share of the sentences less than once in 10,000 times."""
    from scipy.special import bdtrc

    return bool(bdtrc(round(found * sentences) - 1, sentences, min(expected + _DRIFT, 1)) < 1e-4)


def copies(text: Corpus, held: Corpus) -> np.ndarray:
    """Which sentences of `text` are copies of the held-out text.

    Those in a passage that both have are. And by Good and Turing, fresh text is new as often as
    `text` has a sentence only once. If `held` is new far less often, it is inside `text`, and one
    occurrence of each of its sentences is a copy too.
    """
    ours, theirs = fingerprints(text), fingerprints(held, like=text)
    if not (split := len(theirs)):
        return np.zeros(len(ours), bool)
    kinds = np.unique(np.concatenate([theirs, ours]), return_inverse=True)[1]
    words = np.concatenate([held.lengths, text.lengths])
    copied = first_copies(kinds, words)[split:] < split

    own, size = kinds[split:], kinds.max() + 1
    counts, wanted = np.bincount(own, minlength=size), np.bincount(kinds[:split], minlength=size)
    expected = np.average(counts[own] > 1, weights=words[split:] + 1)
    found = np.average(counts[kinds[:split]] > 0, weights=words[:split] + 1)
    if beyond_chance(found, expected, int(np.count_nonzero(wanted))):
        wanted -= np.bincount(own[copied], minlength=size)
        left = np.flatnonzero(~copied)
        copied[left] = _occurrence(own[left]) < wanted[own[left]]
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
    """The number of each sentence itself or, in a passage that came before, of its first copy."""
    return first_copies(np.unique(fingerprints(text), return_inverse=True)[1], text.lengths)


def first_copies(kinds: np.ndarray, words: np.ndarray) -> np.ndarray:
    """`originals`, for sentences that are given as a number for each kind, and their lengths."""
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
