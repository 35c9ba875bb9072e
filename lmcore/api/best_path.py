"""The likeliest way through a lattice, which has a list of candidates for each place.

It is a Viterbi search: of the hypotheses that reach the same state, only the best goes on. Lattices
are first cut into spans that cannot affect each other, and all spans move a place at a time, side
by side, so that the model gets large batches.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain, count, pairwise
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from lmcore.api.stepping import State, Stepper
from lmcore.base.errors import InputError
from lmcore.ngrams.backoff import BackingOff

BEAM = 16
_MOST_TAILS = 16

Candidate = tuple[str, float]
"""Any number of words, and a log10 score of their own."""

Place = Iterable[str | Candidate] | Mapping[str, float]


class Stepping(Protocol):
    """What the search needs of a `LanguageModel`."""

    @property
    def _files(self) -> AbstractContextManager[Any]: ...
    def _steps(self, words: list[str]) -> Stepper: ...
    def state(self, bos: bool) -> State: ...


class Places(NamedTuple):
    """The places of several lattices, end to end.

    Attributes:
        sizes: How many candidates each place has.
        firsts: Where each place's candidates start in `words` and `scores`.
        words: The text of every candidate, as an array of objects.
        scores: The score of every candidate.
    """

    sizes: np.ndarray
    firsts: np.ndarray
    words: np.ndarray
    scores: np.ndarray


def best_paths(
    lm: Stepping,
    lattices: Sequence[Sequence[Sequence[Candidate]]],
    beam: int = BEAM,
    bos: bool = True,
    eos: bool = True,
) -> list[list[int]]:
    """For each lattice, the index of the candidate chosen at each place.

    Every place needs a candidate. A back-off table is searched in full, whatever the `beam`.
    """
    if not isinstance(beam, Integral) or beam < 1:
        raise InputError(f"beam is the number of hypotheses to keep: at least 1, not {beam!r}")
    end = [("</s>" if eos else "", 0.0)]
    places = _flattened(list(chain.from_iterable((*lattice, end) for lattice in lattices)))
    edges = np.cumsum([0, *(len(lattice) + 1 for lattice in lattices)])
    with lm._files:
        stepper = lm._steps([])
        starts, stops = _spans(stepper, places, edges)
        states = [lm.state(bos and opens) for opens in np.isin(starts, edges).tolist()]
        width = None if isinstance(stepper.model, BackingOff) else beam
        chosen = _search(stepper, places, starts, stops, states, width).tolist()
    return [chosen[start : stop - 1] for start, stop in pairwise(edges.tolist())]


def checked_place(place: Place, number: int) -> tuple[list[Any], list[Candidate]]:
    """A user's candidates as they were given, and as `best_paths` takes them."""
    if isinstance(place, str | bytes) or not isinstance(place, Iterable):
        raise InputError(f"choices[{number}] must be a list of candidates, not {place!r:.40}")
    given = list(place)
    if not given:
        raise InputError(
            f'choices[{number}] has no candidate. For a place with no word, give [""].'
        )
    pairs = []
    for candidate in place.items() if isinstance(place, Mapping) else given:
        match candidate:
            case str():
                pairs.append((candidate, 0.0))
            case (str(words), Real() as score) if float(score) < math.inf:
                pairs.append((words, float(score)))
            case _:
                raise InputError(
                    f"choices[{number}] holds {candidate!r:.40}. A candidate is a string, or a "
                    "pair of a string and a log10 score, which is neither NaN nor +inf."
                )
    return given, pairs


def _flattened(places: list[Sequence[Candidate]]) -> Places:
    sizes = np.fromiter(map(len, places), np.int64, len(places))
    candidates = list(chain.from_iterable(places))
    words = np.fromiter(map(itemgetter(0), candidates), object, len(candidates))
    scores = np.fromiter(map(itemgetter(1), candidates), np.float64, len(candidates))
    return Places(sizes, sizes.cumsum() - sizes, words, scores)


def _spans(stepper: Stepper, places: Places, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of the runs of places that need a search.

    After `stepper.horizon` anchors in a row, all paths are in one state. So a span stops there, and
    the next needs only those anchors as its history.
    """
    cuts = np.zeros(edges[-1] + 1, bool)
    horizon = stepper.horizon or 0
    if horizon:
        words = places.words[places.firsts].tolist()
        anchors = np.fromiter(map(stepper.anchors.__getitem__, words), bool) & (places.sizes == 1)
        anchors[edges[1:] - 1] = False
        before = np.append(0, anchors.cumsum())
        cuts[horizon:] = before[horizon:] - before[:-horizon] == horizon
    cuts[edges] = True
    bounds = np.flatnonzero(cuts)
    after = np.unique(bounds.searchsorted(np.flatnonzero(places.sizes > 1), "right"))
    starts = bounds[after - 1]
    return np.where(np.isin(starts, edges), starts, starts - horizon), bounds[after]


def _search(
    stepper: Stepper,
    places: Places,
    starts: np.ndarray,
    stops: np.ndarray,
    states: list[State],
    beam: int | None,
) -> np.ndarray:
    """The index chosen at each place.

    Hypotheses stay sorted by span and then by their choices, so a tie goes to the first.
    """
    spans, totals = np.arange(len(starts)), np.zeros(len(starts))
    steps: list[tuple[int, np.ndarray, np.ndarray, np.ndarray]] = []
    while len(spans):
        at = starts[spans] + len(steps)
        sizes = places.sizes[at]
        parents = np.arange(len(spans)).repeat(sizes)
        choices = np.arange(len(parents)) - (sizes.cumsum() - sizes)[parents]
        spans, at = spans[parents], at[parents]
        candidates = places.firsts[at] + choices
        states = list(map(states.__getitem__, parents.tolist()))
        scores, states, _ = stepper.words(states, places.words[candidates].tolist(), spelt=True)
        if np.isnan(scores).any():
            raise InputError("this model does not list its words, so it cannot spell unknown ones")
        totals = totals[parents] + scores + places.scores[candidates]

        # At the end of a span the state no longer matters, so all its hypotheses compete.
        ended = at + 1 == stops[spans]
        numbers: dict[State, int] = {}
        alike = np.fromiter(map(numbers.setdefault, states, count()), np.int64, len(states))
        kept = _best(spans * len(states) + np.where(ended, 0, alike), totals, 1)
        if beam:
            kept = kept[_best(spans[kept], totals[kept], beam)]
        elif len(kept) > _MOST_TAILS and any(state[1] for state in states):
            # Prune even an exact search: after one-word sentences, paths never merge.
            ngrams: dict[bytes, int] = {}
            same = [ngrams.setdefault(stepper.ngram(states[i]), i) for i in kept.tolist()]
            kept = kept[_best(spans[kept] * len(states) + same, totals[kept], _MOST_TAILS)]
        finished, going = kept[ended[kept]], kept[~ended[kept]]
        rows = np.concatenate([going, finished])
        steps.append((len(going), parents[rows], at[rows], choices[rows]))
        spans, totals = spans[going], totals[going]
        states = list(map(states.__getitem__, going.tolist()))

    chosen, rows = np.zeros(len(places.sizes), np.int64), np.empty(0, np.int64)
    for first_finished, parents, at, choices in reversed(steps):
        rows = np.concatenate([rows, np.arange(first_finished, len(parents))])
        chosen[at[rows]] = choices[rows]
        rows = parents[rows]
    return chosen


def _best(groups: np.ndarray, totals: np.ndarray, most: int) -> np.ndarray:
    """The rows with each group's `most` highest totals, in their order."""
    rows = np.lexsort((-totals, groups))
    ranked, kept = groups[rows], np.ones(len(rows), bool)
    kept[rows[most:]] = ranked[most:] != ranked[:-most]
    return np.flatnonzero(kept)
