"""Dagan, Marcus and Markovitch (1993): a pair has the mutual information of the pairs like it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field

from lmcore import InputError, Model, SimilaritySource, Smoother, Thesaurus, Training, hookimpl
from lmcore.toolkit import (
    BOS,
    MAX_ORDER,
    Sparse,
    Step,
    lookup,
    mutual_information,
    nested,
    pair_counts,
    parallel_map,
    require,
    row_ids,
    with_values,
)

from .backing import (
    BigramEstimate,
    SimilarityBackoff,
    SimilarityBigrams,
    even_blocks,
    fit_base,
    fit_weights,
    require_square,
    require_suffixes,
    search_memory,
)

NEIGHBOURS = 6  # similar words for each word, as in the paper


@dataclass(eq=False, repr=False)
class SimilarPairs:
    """Î(u, w): the mean of the non-zero I(u', w) and I(u, w'), for u' like u and w' like w.

    Sums are complex, so that one product gives both terms of the mean: each non-zero I stands as
    I + i, and the imaginary part of a sum counts its terms.
    """

    information: Sparse
    neighbours: Sparse
    itself: bool
    """Whether I(u, w) is a term too."""

    @cached_property
    def terms(self) -> Sparse:
        return with_values(self.information, self.information.data.astype(np.float64) + 1j)

    @cached_property
    def links(self) -> Sparse:
        return with_values(self.neighbours, np.ones(self.neighbours.nnz, complex))

    @cached_property
    def links_back(self) -> Sparse:
        return self.links.T.tocsr()

    @cached_property
    def entries(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        return lookup(self.information)

    def around(self, firsts: np.ndarray, seconds: np.ndarray) -> list[np.ndarray]:
        """The pairs like each given pair: which one they are like, their two ids, and their I."""
        left, right = self.neighbours[firsts], self.neighbours[seconds]
        same = np.arange(len(firsts) * self.itself)
        i, j = row_ids(left), row_ids(right)
        u = np.concatenate([firsts[same], left.indices, firsts[j]])
        w = np.concatenate([seconds[same], seconds[i], right.indices])
        return [np.concatenate([same, i, j]), u, w, self.entries(u, w)]

    def at(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        pair, _, _, values = self.around(firsts, seconds)
        terms = np.bincount(pair[values > 0], minlength=len(firsts))
        return np.bincount(pair, values, len(firsts)) / np.maximum(terms, 1)

    def after(self, firsts: np.ndarray) -> Sparse:
        own = self.terms[firsts]
        sums = self.links[firsts] @ self.terms + own @ self.links_back
        sums = sums + own if self.itself else sums
        return with_values(sums, sums.data.real / sums.data.imag)

    def row_costs(self) -> np.ndarray:
        """A bound on the entries of each row of Î."""
        sizes = np.diff(self.information.indptr)
        lists = (self.links @ sizes).real + (self.terms @ np.diff(self.links_back.indptr)).imag
        return np.minimum(sizes + lists, len(sizes))


@dataclass(eq=False, repr=False)
class AveragedInformation(BigramEstimate, kind="averaged-information"):
    """Q(w|u) = p(w) 2^Î(u, w) / Z(u)."""

    information: Sparse
    neighbours: Sparse
    itself: bool
    unigram: np.ndarray
    floor: np.ndarray
    """1 / Z(u)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.unigram, np.float64, None)
        require(self.floor, np.float64, len(self.unigram))
        require_square(self.information, len(self.unigram))
        require_square(self.neighbours, len(self.unigram))
        self.similar = SimilarPairs(self.information, self.neighbours, self.itself)

    @classmethod
    def of(
        cls, information: Sparse, thesaurus: Thesaurus, unigram: np.ndarray, itself: bool
    ) -> Self:
        """Normalise exactly: Z(u) = sum of p(w) + the sum of p(w) (2^Î - 1) where Î > 0."""
        information, neighbours = information.astype(np.float32), thesaurus.weights.astype(bool)
        similar, ids = SimilarPairs(information, neighbours, itself), np.arange(len(unigram))

        def normalisers(span: slice) -> np.ndarray:
            rows = similar.after(ids[span])
            return unigram.sum() + with_values(rows, np.exp2(rows.data) - 1) @ unigram

        totals = np.concatenate(parallel_map(normalisers, even_blocks(similar.row_costs())))
        return cls(information, neighbours, itself, unigram, 1 / totals)

    def excess_at(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        gain = np.exp2(self.similar.at(firsts, seconds)) - 1
        return self.floor[firsts] * self.unigram[seconds] * gain

    def excess_after(self, firsts: np.ndarray) -> Sparse:
        rows = self.similar.after(firsts)
        floors = self.floor[firsts][row_ids(rows)] * self.unigram[rows.indices]
        return with_values(rows, floors * (np.exp2(rows.data) - 1))

    def explain(self, first: int, second: int, words: list[str]) -> list[Step]:
        pair = np.array([first]), np.array([second])
        _, u, w, values = self.similar.around(*pair)
        mean, total = self.similar.at(*pair)[0], values.sum()
        floor, excess = self.floor[first] * self.unigram[second], self.excess_at(*pair)[0]
        terms = [
            Step(
                f"'{words[u[i]]} {words[w[i]]}' has mutual information {values[i]:.2f}",
                excess * values[i] / total,
            )
            for i in np.argsort(-values, kind="stable")[: np.count_nonzero(values)]
        ]
        unigram = f"the frequency of '{words[second]}', over Z = {1 / self.floor[first]:.4g}"
        similar = (
            f"{len(terms)} of {len(values)} similar pairs are associated, {mean:.2f} bits each"
        )
        return [Step(unigram, floor), Step(similar + " on average", excess, terms)]


class Dagan(Smoother):
    """Bigrams estimated from the mutual information of similar bigrams, normalised exactly."""

    name = "dagan"
    may_be_arpa = False

    order: int = Field(3, ge=2, le=MAX_ORDER)
    """Length of the base's longest n-gram. Similar words act on its bigram level."""
    thesaurus: SimilaritySource = nested("strong-neighbours")
    """Where similar words come from. Each word has 6, unless the source's `k` says otherwise."""
    base: Smoother = nested("kneser-ney")
    """The back-off model that is refined."""
    mode: Literal["backoff", "all"] = "backoff"
    """"backoff" mixes the estimate into what the base's bigrams back off to, with fitted weights.
    "all" estimates every bigram from similar ones, as Léchelle did."""

    @property
    def fits_weights(self) -> bool:  # type: ignore[override]
        return self.mode == "backoff"

    def memory_needed(self, tokens: int) -> int:
        # With no validation text, a second base is fitted on the tuning text.
        k = self.thesaurus.length(None) or NEIGHBOURS
        return 3 * super().memory_needed(tokens) // 2 + search_memory(tokens, k)

    def fit(self, data: Training) -> Model:
        base = fit_base(data, self.base)
        if self.mode == "all":
            if base.order > 2 and not base.interpolated:
                raise InputError(
                    f'mode = "all" above order 2 needs an interpolated base, which '
                    f"'{self.base.name}' is not. Use order = 2, or the base kneser-ney."
                )
            frequencies = np.maximum(data.corpus.frequencies, 0.5)  # no word is impossible
            frequencies[BOS] = 0
            thesaurus = data.thesaurus(self.thesaurus, NEIGHBOURS)
            estimate = self.estimate(data, thesaurus, frequencies / frequencies.sum())
            return SimilarityBigrams(base, estimate)

        # The search is most of the work, so the tuning text's neighbours serve the whole text too.
        thesaurus = data.tuning.thesaurus(self.thesaurus, NEIGHBOURS)
        model = self.backing_off(data.tuning, thesaurus)
        weights, _ = fit_weights(data.tuning, model)
        if data.tuning is not data:
            model = self.backing_off(data, thesaurus)
        return model.weighted(weights, data.corpus)

    def backing_off(self, data: Training, thesaurus: Thesaurus) -> SimilarityBackoff:
        base = fit_base(data, self.base)
        estimate = self.estimate(data, thesaurus, base.unigram)
        if base.interpolated:
            return SimilarityBackoff.for_all_words(base, estimate)
        require_suffixes(base)
        firsts, seconds = base.trie.parents(2), base.trie.words[base.trie.level(2)]
        seen = np.bincount(firsts, estimate.probabilities(firsts, seconds), len(base.vocabulary))
        return SimilarityBackoff.for_unseen(base, estimate, seen)

    def estimate(
        self, data: Training, thesaurus: Thesaurus, unigram: np.ndarray
    ) -> AveragedInformation:
        information = mutual_information(pair_counts(data))
        # A back-off distribution is for what was not seen, so a pair is no evidence for itself.
        return AveragedInformation.of(information, thesaurus, unigram, itself=self.mode == "all")


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Dagan]
