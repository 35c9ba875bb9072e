"""Similarity smoothing at any order: which parts are mixed with the base."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from lmcore import (
    Discounting,
    SimilaritySource,
    Smoother,
    Thesaurus,
    Training,
    hookimpl,
)
from lmcore.toolkit import (
    BackoffModel,
    Mixing,
    OneOrMore,
    Part,
    Pattern,
    Patterns,
    WordGroups,
    nested,
    parallel_map,
    progress,
)

from .clustering import cluster, word_weights
from .followers import Followers
from .histories import SimilarHistories
from .network import GroupNetwork
from .targets import SimilarTargets

Kind = Literal["orders", "histories", "targets", "groups", "skips", "network"]

NEIGHBOURS = 10
"""How many neighbours stand in for a word, in similar histories and similar targets."""
VOTERS = 50
"""How many neighbours decide a word's group. A large vocabulary gets fewer, to save memory."""
_MOST_VOTES = 6_000_000
_NETWORK_GROUPS = 300  # the network predicts the grouping that is nearest to this size
_SKIPS = [((2, 3), 1), ((1, 3, 4), 2), ((3, 4), 1)]  # places, and the shortest context
_COARSE = 100  # with more groups than this, contexts of four are too rare to help
_FINE = 400


class Similarity(Mixing):
    """Mixes a base model with what similar words predict, by weights learned from the history."""

    name = "similarity"

    thesaurus: SimilaritySource = nested({"use": "distributional", "spelling": 2.0})
    """Where the neighbours and the groups come from."""
    evidence: Annotated[list[Kind], OneOrMore] = list(get_args(Kind))  # noqa: RUF012
    """The kinds of part that are mixed with the base."""
    groups: Annotated[list[Annotated[int, Field(ge=2, le=2000)]], OneOrMore] = Field(
        [30, 60, 120, 300, 700], max_length=12
    )
    """The words are clustered once for each of these numbers of groups."""
    refine: int = Field(4, ge=0, le=20)
    """Passes that adjust the groups to the training bigrams; 0 keeps the thesaurus's own."""
    new_words: int = Field(0, ge=0, le=10_000_000)
    """Add to the vocabulary up to this many words that the thesaurus has and the text lacks."""

    def memory_needed(self, tokens: int) -> int:
        return super().memory_needed(tokens) + _working_memory(tokens) + 40 * tokens

    def memory_needed_on_disk(self, tokens: int) -> int | None:
        base = self.base.memory_needed_on_disk(tokens)
        return None if base is None else max(base, _working_memory(tokens))

    def training_for(self, data: Training) -> Training:
        data = super().training_for(data)
        if not self.new_words:
            return data
        new = self.thesaurus.new_words(data, self.new_words)
        known = data.vocabulary
        return data.in_vocabulary(known.with_words([*known, *new])) if new else data

    def own_parts(self, data: Training) -> list[Part]:
        if self.order == 1:
            return []
        groupings = self._groupings(data) if {"groups", "network"} & set(self.evidence) else {}
        parts = list(self._parts_of_words(data))
        # One thread of the linear algebra library, or the model would depend on the cores.
        with threadpool_limits(1):
            jobs = self._patterns, self._network
            patterns, network = parallel_map(lambda job: list(job(data, groupings)), jobs)
        return parts + patterns + network

    def _neighbours(self, data: Training) -> Thesaurus:
        # From the tuning text, so that the gate meets the neighbours and groups it was fitted on.
        length = min(max(_MOST_VOTES // len(data.vocabulary), NEIGHBOURS), VOTERS)
        return data.tuning.thesaurus(self.thesaurus, length)

    def _groupings(self, data: Training) -> dict[int, WordGroups]:
        """For each of `groups` that the vocabulary is large enough for, the smallest first."""

        def compute() -> list[np.ndarray]:
            with progress("Grouping words"):
                return cluster(data.tuning, thesaurus, sizes, self.refine)

        thesaurus, sizes = self._neighbours(data), sorted(set(self.groups))
        key = "groups", self.thesaurus.key(), tuple(self.groups), self.refine
        weights = word_weights(data, thesaurus)
        found = zip(sizes, data.tuning.shared(key, compute), strict=False)
        return {size: WordGroups.weighted(group_of, weights) for size, group_of in found}

    def _parts_of_words(self, data: Training) -> Iterator[Part]:
        """The parts that read the table of what follows the last words."""
        if not {"orders", "histories", "targets"} & set(self.evidence):
            return
        # Rare contexts take most of the room and add least, the more so in a long text.
        tokens = len(data.corpus.tokens)
        min_count = 1 if tokens < 300_000 else 2 + tokens // 4_000_000
        (words,) = self._count(data, [((1, 2, 3, 4), None, None, 1, 0)], min_count)
        if "orders" in self.evidence:
            yield Patterns("each order alone", data.vocabulary, [words])
            if isinstance(self.base, Discounting) and 2 < self.base.order <= self.order:
                yield Followers(BackoffModel.of(data.fit(self.base)))
        if {"histories", "targets"} & set(self.evidence):
            near = self._neighbours(data).top(self.thesaurus.length(NEIGHBOURS) or NEIGHBOURS)
        if "histories" in self.evidence:
            yield SimilarHistories.of(near, words.table, min(self.order - 1, 2))
        if "targets" in self.evidence:
            counts = data.counts(2).continuation_counts
            yield SimilarTargets.of(near, words.table, min(self.order - 1, 3), counts)

    def _patterns(self, data: Training, groupings: dict[int, WordGroups]) -> Iterator[Part]:
        families = {}
        if "groups" in self.evidence:
            each = (_shapes(groups, size, n) for n, (size, groups) in enumerate(groupings.items()))
            families["groups of similar words"] = [shape for some in each for shape in some]
        if "skips" in self.evidence:
            families["skipped words"] = [(places, None, None, least, 0) for places, least in _SKIPS]
        tokens = len(data.corpus.tokens)
        min_count = 2 if tokens < 300_000 else 4 + tokens // 1_000_000
        for title, shapes in families.items():
            if patterns := self._count(data, shapes, min_count):
                yield Patterns(title, data.vocabulary, patterns)

    def _count(self, data: Training, shapes: list[tuple], min_count: int) -> list[Pattern]:
        """Count each shape, as far back as the order allows."""
        reachable = [
            (near, history, target, shortest, min_count, exact)
            for places, history, target, shortest, exact in shapes
            if len(near := [back for back in places if back < self.order]) >= max(shortest, 1)
        ]
        return Pattern.count_together(data.corpus, reachable, data.workspace) if reachable else []

    def _network(self, data: Training, groupings: dict[int, WordGroups]) -> Iterator[Part]:
        if "network" in self.evidence and groupings:
            target = groupings[min(groupings, key=lambda size: abs(size - _NETWORK_GROUPS))]
            every = list(groupings.values())
            # It reads each word as a coarse group, the second coarsest, and as the finest.
            history = list(dict.fromkeys([every[:2][-1], every[-1]]))
            yield GroupNetwork.fit(data.corpus, min(self.order - 1, 4), history, target, data.seed)


def _working_memory(tokens: int) -> int:
    """Bytes for the text, plus the larger of its thesaurus and groups, or one part."""
    return min(400_000_000, 2000 * tokens) + 65 * tokens


def _shapes(groups: WordGroups, size: int, number: int) -> list[tuple]:
    """The patterns of one grouping: places, history and target groups, shortest context, and how
    many places stay words. Groupings of like size say much the same, so they take turns."""
    places = (1, 2, 3, 4)[: 4 if size <= _COARSE else 3 if size <= _FINE else 2]
    shapes: list[tuple] = [(places, groups, groups, 1, 0)]
    if number % 2 == 0:
        shapes += [((1, 2)[: len(places) - 1], groups, None, 1, 0), ((1, 2), None, groups, 1, 0)]
    else:
        shapes += [((1, 2), groups, None, 2, 1)]
    return shapes


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Similarity]
