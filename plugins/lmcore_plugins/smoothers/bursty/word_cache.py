"""A cache of words: each token of the document raises some words, by less as it recedes.

The decay is a staircase, so moving on by one token changes the cache only at each step's edge.
All weights are whole numbers and their sums stay below 2^53: the cache is exact, however it was
brought to a position. So it is kept between calls, and moved to the next history by its changes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lmcore import Histories
from lmcore.toolkit import Evidence, Part, Sparse, Step, Stored, kernel, require, unchecked_kernel

DECAY_UNIT, RAISE_UNIT, EMPHASIS_UNIT = 2**12, 2**16, 2**12
_MOST_SHIFT, _PROBE = 32, 16  # tokens, in lining up two histories


@dataclass(eq=False, repr=False)
class WordLists(Stored, kind="word-lists"):
    """For each word, some words with a weight each: entries starts[u]:starts[u + 1]."""

    starts: np.ndarray
    words: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.starts, np.int64, None)
        require(self.words, np.int32, int(self.starts[-1]))
        require(self.weights, np.float32, len(self.words))

    @classmethod
    def of(cls, matrix: Sparse) -> Self:
        kept = matrix.data > 0
        starts = np.append(0, np.cumsum(kept))[matrix.indptr]
        return cls(starts, matrix.indices[kept].astype(np.int32), matrix.data[kept].astype("f4"))

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.words, self.weights


def staircase(memory: int, decay: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Steps of half an octave under a decay: a row of (greatest distance, weight) for each."""
    edges = np.unique(np.rint(memory / 2 ** np.arange(0, np.log2(memory / 4) + 0.1, 0.5)))
    heights = decay((edges + np.append(0, edges[:-1])) / 2)
    return np.column_stack([edges, np.ceil(DECAY_UNIT * heights / heights[0])]).astype(np.int64)


@dataclass(eq=False, repr=False)
class WordCache(Part, kind="word-cache"):
    """With m(w) the sum over earlier tokens v of decay(distance) raises(v, w), its distributions
    are in proportion to m(w) times each column of `emphasis`, and to m(w) followers(u, w) after u.
    """

    names: list[str]
    steps: np.ndarray
    """The decay, from `staircase`."""
    raises: WordLists
    """The words that each token raises. A word's weights add up to about RAISE_UNIT at most."""
    emphasis: np.ndarray
    """A row for each word, of whole numbers up to EMPHASIS_UNIT."""
    followers: WordLists
    """How many times likelier than usual some words are after each word."""

    uses_document = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.steps, np.int64, None, 2)
        require(self.emphasis, np.float32, len(self.raises.starts) - 1, len(self.names) - 1)
        require(self.followers.starts, np.int64, len(self.raises.starts))
        if not len(self.steps) or np.diff(self.steps[:, 0], prepend=0).min() <= 0:
            raise ValueError("a cache's steps lie at rising distances")
        self.reach = int(self.steps[-1, 0])
        self._idle: list[tuple[np.ndarray, ...]] = []  # some tokens, and their mass and sums

    def evidence(self, histories: Histories, words: np.ndarray) -> Evidence:
        found, totals = self._sweep(histories, words, np.empty((0, 0)), np.empty((0, 0)))
        support = totals > 0
        probabilities = found / np.where(support, totals, 1)
        # How much the cache holds, and how well that suits each distribution.
        totals[:, :-1] /= EMPHASIS_UNIT
        totals /= DECAY_UNIT * RAISE_UNIT
        held = totals[:, :1]
        features = np.hstack([np.log(held + 0.1), np.log(totals[:, 1:] / (held + 1e-3) + 1e-2)])
        return Evidence(probabilities, support, features)

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        self._sweep(histories, np.zeros(len(histories), np.int32), weights, rows)

    def _sweep(
        self, histories: Histories, words: np.ndarray, weights: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        found, totals = np.zeros((2, len(histories), len(self.names)))
        try:
            held, mass, sums = self._idle.pop()  # so that no other thread uses it meanwhile
        except IndexError:
            held = np.empty(0, np.int32)
            mass, sums = np.zeros(len(self.emphasis)), np.zeros(len(self.names) - 1)
        tables = self.steps, self.raises.arrays(), self.emphasis, self.followers.arrays()
        results = found, totals, weights, rows
        held = _sweep(*queries(histories, words), *tables, held, mass, sums, *results)
        self._idle.append((held.copy(), mass, sums))
        return found, totals

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        end = int(history.positions[0])
        held = history.text.tokens[max(history.document_starts()[0], end - self.steps[-1, 0]) : end]
        entries = np.flatnonzero(self.raises.words == word)
        raisers = np.searchsorted(self.raises.starts, entries, "right") - 1
        seen, first, counts = np.unique(held[::-1], return_index=True, return_counts=True)
        nearest = sorted(np.flatnonzero(np.isin(seen, raisers)), key=first.__getitem__)[:3]
        words = history.text.vocabulary
        return [
            Step(f"'{words[seen[i]]}' × {counts[i]} in memory, the last {first[i] + 1} tokens back")
            for i in nearest
        ]


def queries(
    histories: Histories, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What a kernel needs to answer histories in the order of the text."""
    return (
        np.require(histories.text.tokens, np.int32, ["C", "W", "E"]),
        np.argsort(histories.positions, kind="stable"),
        histories.document_starts().astype(np.int64),
        histories.positions.astype(np.int64),
        np.array(words, np.int32),
    )


@kernel
def _sweep(
    tokens: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    words: np.ndarray,
    steps: np.ndarray,
    raises: tuple[np.ndarray, np.ndarray, np.ndarray],
    emphasis: np.ndarray,
    followers: tuple[np.ndarray, np.ndarray, np.ndarray],
    held: np.ndarray,
    mass: np.ndarray,
    sums: np.ndarray,
    found: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """Find each word's unnormalised probabilities and their totals, and add to `rows` if any.

    `mass` and `sums` are the cache of the tokens `held`, and end as that of the tokens returned.
    """
    bounds, following, ratios = followers
    memory, last = steps[len(steps) - 1, 0], len(sums)
    start = at = -1  # the cache is that of tokens[start:at]
    for i in order:
        end = positions[i]
        window = tokens[max(starts[i], end - memory) : end]
        if starts[i] != start or (end - at) * len(steps) > 2 * memory:
            start = starts[i]
            _change(held, window, steps, raises, emphasis, mass, sums)
        else:
            _add(tokens, at, end, steps[0, 1], raises, emphasis, mass, sums)
            for k in range(len(steps)):
                edge = steps[k, 0]
                if end - edge <= start:
                    break
                drop = (steps[k + 1, 1] if k + 1 < len(steps) else 0) - steps[k, 1]
                _add(tokens, max(at - edge, start), end - edge, drop, raises, emphasis, mass, sums)
        at, held = end, window
        if end == start:
            continue
        word, before = words[i], tokens[end - 1]
        for k in range(last):
            found[i, k], totals[i, k] = mass[word] * emphasis[word, k], sums[k]
        total = 0.0
        for entry in range(bounds[before], bounds[before + 1]):
            amount = mass[following[entry]] * ratios[entry]
            total += amount
            if following[entry] == word:
                found[i, last] = amount
        totals[i, last] = total
        if len(rows):
            for k in range(last):
                if sums[k] > 0:
                    scale = weights[i, k] / sums[k]
                    for other in range(len(mass)):
                        rows[i, other] += scale * mass[other] * emphasis[other, k]
            if total > 0:
                scale = weights[i, last] / total
                for entry in range(bounds[before], bounds[before + 1]):
                    rows[i, following[entry]] += scale * mass[following[entry]] * ratios[entry]
    return held


@kernel
def _change(
    old: np.ndarray,
    new: np.ndarray,
    steps: np.ndarray,
    raises: tuple[np.ndarray, np.ndarray, np.ndarray],
    emphasis: np.ndarray,
    mass: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Turn the cache of some tokens into that of any others. It is quick if only their ends differ.

    The old tokens recede until they line up with the new. Then each step that differs is replaced.
    """
    shift, sign = _shift(old, new), 1
    if shift > _MOST_SHIFT:
        shift = 0
        if 8 * len(old) > len(mass):  # quicker than taking the tokens away
            old, mass[:], sums[:] = old[:0], 0, 0
    if shift < 0:  # going back takes away what going forward adds
        old, new, shift, sign = new, old, -shift, -1
    old_end, new_end, near = len(old) + shift, len(new), 0
    for k in range(len(steps)):
        far, height = steps[k, 0], sign * steps[k, 1]
        drop = height - (sign * steps[k + 1, 1] if k + 1 < len(steps) else 0)
        crossing = old[max(len(old) - far, 0) : max(old_end - far, 0)]
        _add(crossing, 0, len(crossing), -drop, raises, emphasis, mass, sums)
        was = old[max(old_end - far, 0) : max(old_end - near, 0)]
        now = new[max(new_end - far, 0) : max(new_end - near, 0)]
        if not _same(was, now):
            _add(was, 0, len(was), -height, raises, emphasis, mass, sums)
            _add(now, 0, len(now), height, raises, emphasis, mass, sums)
        near = far


@kernel
def _shift(old: np.ndarray, new: np.ndarray) -> int:
    """How much further back the middle of `old` lies in `new`, or over `_MOST_SHIFT` if nowhere."""
    back = min(len(old), len(new)) // 2
    if back >= _MOST_SHIFT + _PROBE:
        probe = old[len(old) - back :][:_PROBE]
        for size in range(_MOST_SHIFT + 1):
            for shift in (size, -size):
                if _same(probe, new[len(new) - back - shift :][:_PROBE]):
                    return shift
    return _MOST_SHIFT + 1


@unchecked_kernel
def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """It has no early exit, so that the processor compares many tokens at once."""
    differences = np.int32(0)
    for j in range(min(len(first), len(second))):
        differences = np.int32(differences | (first[j] ^ second[j]))
    return len(first) == len(second) and not differences


@kernel
def _add(
    tokens: np.ndarray,
    start: int,
    end: int,
    height: int,
    raises: tuple[np.ndarray, np.ndarray, np.ndarray],
    emphasis: np.ndarray,
    mass: np.ndarray,
    sums: np.ndarray,
) -> None:
    bounds, raised, weights = raises
    for j in range(start, end):
        for entry in range(bounds[tokens[j]], bounds[tokens[j] + 1]):
            word, amount = raised[entry], height * np.float64(weights[entry])
            mass[word] += amount
            for k in range(len(sums)):
                sums[k] += amount * emphasis[word, k]
