"""Dagan, Pereira and Lee (1994): a word borrows the next-word distributions of words like it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from lmcore import Model, SimilaritySource, Smoother, Thesaurus, Training, hookimpl
from lmcore.toolkit import (
    MAX_ORDER,
    BackoffModel,
    Sparse,
    Step,
    lookup,
    nested,
    require,
    row_ids,
    with_values,
)

from .backing import (
    BigramEstimate,
    SimilarityBackoff,
    even_blocks,
    fit_base,
    fit_weights,
    require_square,
    require_suffixes,
    search_memory,
)

NEIGHBOURS = 60  # as in the paper
SHARPNESSES = (1.0, 2.0, 4.0, 8.0)


def seen_shares(base: BackoffModel, thesaurus: Thesaurus) -> np.ndarray:
    """For each pair (u, v) of the thesaurus, the sum of P(w|v) over the words w seen after u."""
    floor, excess = base.bigram_level()
    entries, links = lookup(excess), thesaurus.weights
    numbered = with_values(links, np.arange(links.nnz))
    firsts, seconds = row_ids(excess), excess.indices
    from_unigram = np.bincount(firsts, base.unigram[seconds], len(floor))
    shares = from_unigram[row_ids(links)] * floor[links.indices]
    for span in even_blocks(thesaurus.sizes[firsts]):
        near = numbered[firsts[span]]
        np.add.at(shares, near.data, entries(near.indices, seconds[span][row_ids(near)]))
    return shares


@dataclass(eq=False, repr=False)
class BorrowedBigrams(BigramEstimate, kind="borrowed-bigrams"):
    """Q(w|u) = the sum of W(u, v) P(w|v) over u's neighbours v, or the unigram if it has none."""

    base: BackoffModel
    neighbours: Sparse
    """W. Each row that is not empty sums to 1."""
    floor: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        self.unigram = self.base.unigram
        require(self.floor, np.float64, len(self.unigram))
        require_square(self.neighbours, len(self.unigram))

    @classmethod
    def of(cls, base: BackoffModel, thesaurus: Thesaurus, sharpness: float) -> Self:
        """W is proportional to the similarity raised to `sharpness`."""
        scores, rows = thesaurus.weights, row_ids(thesaurus.weights)
        powers = (scores.data / scores.max(axis=1).toarray().ravel()[rows]) ** sharpness
        weights = with_values(scores, powers / np.bincount(rows, powers)[rows])
        floors = 10 ** base.backoff[: len(base.vocabulary)].astype(np.float64)
        return cls(base, weights, np.where(thesaurus.sizes, weights @ floors, 1.0))

    @cached_property
    def excess(self) -> Sparse:
        excess = self.base.bigram_level()[1]
        excess.check_format(full_check=True)  # scipy's loops trust what the file gave
        return excess

    @cached_property
    def entries(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        return lookup(self.excess)

    def excess_at(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        near = self.neighbours[firsts]
        pair = row_ids(near)
        return np.bincount(pair, near.data * self.entries(near.indices, seconds[pair]), len(firsts))

    def excess_after(self, firsts: np.ndarray) -> Sparse:
        return self.neighbours[firsts] @ self.excess

    def explain(self, first: int, second: int, words: list[str]) -> list[Step]:
        near = self.neighbours[[first]]
        added = near.data * self.entries(near.indices, np.full(near.nnz, second))
        steps = [
            Step(f"'{words[near.indices[i]]} {words[second]}', weight {near.data[i]:.3f}", added[i])
            for i in np.argsort(-added, kind="stable")
            if added[i]
        ]
        floor = self.floor[first] * self.unigram[second]
        return [*steps, Step(f"what {near.nnz} similar words take from the unigram", floor)]


class DaganLee(Smoother):
    """Unseen bigrams back off to a weighted mean of similar words' next-word distributions."""

    name = "dagan-lee"
    may_be_arpa = False
    fits_weights = True

    order: int = Field(3, ge=2, le=MAX_ORDER)
    """Length of the base's longest n-gram. Similar words act on its bigram level."""
    thesaurus: SimilaritySource = nested("divergence")
    """Where similar words come from. Each word has 60, unless the source's `k` says otherwise."""
    base: Smoother = nested("kneser-ney")
    """The back-off model that is refined. The paper's is good-turing."""
    sharpness: float | None = Field(None, ge=0, le=100)
    """A neighbour weighs its similarity to this power. Unset, it is chosen on validation text."""

    def memory_needed(self, tokens: int) -> int:
        # With no validation text, a second base is fitted on the tuning text.
        k = self.thesaurus.length(None) or NEIGHBOURS
        return 3 * super().memory_needed(tokens) // 2 + search_memory(tokens, k)

    def fit(self, data: Training) -> Model:
        tried = SHARPNESSES if self.sharpness is None else (self.sharpness,)
        thesaurus = data.tuning.thesaurus(self.thesaurus, NEIGHBOURS)
        model = self.models(data.tuning, thesaurus)
        fits = [fit_weights(data.tuning, model(sharpness)) for sharpness in tried]
        best = int(np.argmax([likelihood for _, likelihood in fits]))
        if data.tuning is not data:
            model = self.models(data, thesaurus)
        return model(tried[best]).weighted(fits[best][0], data.corpus)

    def models(self, data: Training, thesaurus: Thesaurus) -> Callable[[float], SimilarityBackoff]:
        """A function from the sharpness to the model, which does their common work once."""
        base = fit_base(data, self.base)
        require_suffixes(base)
        shares = seen_shares(base, thesaurus)

        def model(sharpness: float) -> SimilarityBackoff:
            estimate = BorrowedBigrams.of(base, thesaurus, sharpness)
            seen = with_values(estimate.neighbours, estimate.neighbours.data * shares).sum(axis=1)
            # With no neighbour there is nothing to borrow: a sum of 1 leaves no room for it.
            return SimilarityBackoff.for_unseen(base, estimate, np.where(thesaurus.sizes, seen, 1))

        return model


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [DaganLee]
