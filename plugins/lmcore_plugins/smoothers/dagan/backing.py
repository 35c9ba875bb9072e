"""A back-off model whose bigrams back off to an estimate from similar words.

After a history h that ends in u, the base gives G(h) p(w) to a word that it never saw after u,
where p is its unigram and G the product of the back-off weights of h's contexts. Here

    P(w|h) = P_base(w|h) + G(h) weight(u) (scale(u) Q(w|u) - p(w)).

Either this holds only for the words unseen after u, and the scale keeps their total the same; or,
since an interpolated base gives G(h) p(w) to every word, it holds for every word with scale 1.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from lmcore import Corpus, Histories, InputError, Model, Smoother, Training
from lmcore.toolkit import NONE, PAD, BackoffModel, Sparse, Step, Stored, blocks, require, row_ids

_PRIOR = 4  # tokens' worth of pull towards the common weight, for a band with few tokens


class BigramEstimate(Stored):
    """Q(w|u) = floor(u) unigram(w) + a sparse excess(u, w), which sums to 1 over w."""

    unigram: np.ndarray
    floor: np.ndarray
    neighbours: Sparse

    def excess_at(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The excess of each pair of ids."""
        raise NotImplementedError

    def excess_after(self, firsts: np.ndarray) -> Sparse:
        """A row of excesses for each id."""
        raise NotImplementedError

    def explain(self, first: int, second: int, words: list[str]) -> list[Step]:
        """What each similar word adds to Q(second|first)."""
        raise NotImplementedError

    def probabilities(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        result = self.floor[firsts] * self.unigram[seconds]
        longest = int(np.diff(self.neighbours.indptr).max())
        for span in blocks(len(firsts), 1 + (1 << 21) // (1 + longest)):
            result[span] += self.excess_at(firsts[span], seconds[span])
        return result


def even_blocks(costs: np.ndarray, size: int = 1 << 21) -> list[slice]:
    """Cut items into runs that each cost about `size`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // size)) + 1
    return [slice(*edges) for edges in pairwise([0, *cuts.tolist(), len(costs)])]


def require_square(matrix: Any, size: int) -> None:
    """Check a table of word pairs that a file gave."""
    if getattr(matrix, "format", None) != "csr" or matrix.shape != (size, size):
        raise ValueError(f"expected a sparse matrix of {size} rows and columns")


def fit_base(data: Training, smoother: Smoother) -> BackoffModel:
    """The base model, if it is one whose bigram level can be changed exactly."""
    base = data.fit(smoother)
    if not isinstance(base, BackoffModel) or base.vocabulary is not data.vocabulary:
        raise InputError(
            f"base: '{smoother.name}' gives no back-off table of the training text's words. Use "
            "kneser-ney, good-turing, witten-bell, absolute or jelinek-mercer."
        )
    if base.order < 2:
        raise InputError("base: a model of order 1 has no bigram level. Use order 2 or more.")
    return base


def require_suffixes(base: BackoffModel) -> None:
    """Check that a word unseen after u is unseen after every history that ends in u."""
    trie = base.trie
    for n in range(3, base.order + 1):
        for contexts, starts in trie.context_blocks(n, 1 << 21):
            firsts = np.repeat(trie.words[contexts], np.diff(starts))
            if (trie.find(firsts, trie.words[starts[0] : starts[-1]]) == NONE).any():
                raise InputError(
                    f"base: it keeps {n}-grams whose last bigram it has dropped, so its back-off "
                    "weights would not hold. Leave its bigrams unpruned."
                )


def backoff_weights(base: BackoffModel, histories: Histories, shortest: int) -> np.ndarray:
    """The product of the back-off weights of a history's contexts, from `shortest` words up."""
    nodes = base.context_nodes(histories)[shortest - 1 :]
    return 10 ** np.where(nodes == NONE, 0, base.backoff[nodes]).sum(axis=0, dtype=np.float64)


@dataclass(eq=False, repr=False)
class SimilarityBackoff(Model, kind="similarity-backoff"):
    base: BackoffModel
    estimate: BigramEstimate
    """Built on the base's unigram."""
    weight: np.ndarray
    """The estimate's share of the back-off distribution after each id."""
    scale: np.ndarray
    unseen_only: bool
    """Whether the bigrams that the base holds keep their probabilities."""

    most_histories = 1 << 17

    def __post_init__(self) -> None:
        super().__post_init__()
        self.vocabulary, self.order = self.base.vocabulary, self.base.order
        for array in self.weight, self.scale, self.estimate.unigram:
            require(array, np.float64, len(self.vocabulary))
        if self.order < 2:
            raise ValueError("the base has no bigrams")

    @classmethod
    def for_all_words(cls, base: BackoffModel, estimate: BigramEstimate) -> Self:
        """With weight 1, over an interpolated base."""
        ones = np.ones(len(base.vocabulary))
        return cls(base, estimate, ones, ones, unseen_only=False)

    @classmethod
    def for_unseen(cls, base: BackoffModel, estimate: BigramEstimate, seen: np.ndarray) -> Self:
        """With weight 1. `seen` is the sum of Q(w|u) over the words seen after each u."""
        seconds = base.trie.words[base.trie.level(2)]
        old = base.unigram.sum() - np.bincount(
            base.trie.parents(2), base.unigram[seconds], len(seen)
        )
        room = np.minimum(old, 1 - seen) > 1e-4  # below it, rounding errors would be scaled up
        scale = np.divide(old, 1 - seen, out=np.ones(len(seen)), where=room)
        return cls(base, estimate, room.astype(np.float64), scale, unseen_only=True)

    def weighted(self, weights: np.ndarray, corpus: Corpus) -> Self:
        """With the weights of `fit_weights`, by each word's frequency in the training text."""
        return replace(self, weight=self.weight * weights[frequency_bands(corpus)])

    def shares(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Each history's last word u, and G(h) weight(u), which is 0 for an empty history."""
        last = histories.last(1)[:, 0]
        firsts = np.maximum(last, 0)
        shares = backoff_weights(self.base, histories, 1) * self.weight[firsts]
        return firsts, shares * (last != PAD)

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        firsts, shares = self.shares(histories)
        if self.unseen_only:
            shares *= self.base.trie.find(firsts, words) == NONE
        similar = self.scale[firsts] * self.estimate.probabilities(firsts, words)
        change = shares * (similar - self.base.unigram[words])
        return self.base.probabilities(histories, words) + change

    def distributions(self, histories: Histories) -> np.ndarray:
        firsts, shares = self.shares(histories)
        rows, scale, trie = self.base.distributions(histories), self.scale[firsts], self.base.trie
        floors = shares * (scale * self.estimate.floor[firsts] - 1)
        excess = self.estimate.excess_after(firsts)
        for i, (row, first) in enumerate(zip(rows, firsts, strict=True)):
            change, span = floors[i] * self.base.unigram, slice(*excess.indptr[i : i + 2])
            change[excess.indices[span]] += shares[i] * scale[i] * excess.data[span]
            if self.unseen_only:
                change[trie.words[trie.children[first] : trie.children[first + 1]]] = 0
            row += change
        return rows

    def explain(self, history: Histories, word: int) -> list[Step]:
        ((first,), (share,)), words = self.shares(history), np.array([word], np.int32)
        base = self.base.probabilities(history, words)[0]
        steps = [Step("the base model", base, self.base.explain(history, word))]
        seen = self.base.trie.find(np.array([first]), words)[0] != NONE
        if not share or (seen and self.unseen_only):
            return steps
        found = self.estimate.explain(first, word, self.vocabulary.words)
        terms = [step.scaled(share * self.scale[first]) for step in found]
        given_up = f"less {self.weight[first]:.0%} of what it takes from its unigram"
        return [
            *steps,
            Step(given_up, -share * self.base.unigram[word]),
            Step("plus that share from similar words", total(terms), terms),
        ]


@dataclass(eq=False, repr=False)
class SimilarityBigrams(Model, kind="similarity-bigrams"):
    """The estimate takes the place of the base's whole bigram level. Longer n-grams stay."""

    base: BackoffModel
    estimate: BigramEstimate

    most_histories = 1 << 17

    def __post_init__(self) -> None:
        super().__post_init__()
        self.vocabulary, self.order = self.base.vocabulary, self.base.order
        require(self.estimate.unigram, np.float64, len(self.vocabulary))
        if self.order < 2:
            raise ValueError("the base has no bigrams")

    def shares(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Each history's last word, and the share of the bigram level: 0 for an empty history."""
        last = histories.last(1)[:, 0]
        return np.maximum(last, 0), backoff_weights(self.base, histories, 2) * (last != PAD)

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        firsts, shares = self.shares(histories)
        bigrams = 10 ** self.base.score_ngrams(np.column_stack([firsts, words]))
        longer = np.maximum(self.base.probabilities(histories, words) - shares * bigrams, 0)
        return longer + shares * self.estimate.probabilities(firsts, words)

    def distributions(self, histories: Histories) -> np.ndarray:
        firsts, shares = self.shares(histories)
        rows = self.base.distributions(histories)
        rows -= shares[:, None] * self.base.distributions_after(firsts[:, None])
        # What is left where no longer n-gram was seen is rounding error, which would break ties.
        rows[rows < 1e-15] = 0
        rows += np.outer(shares * self.estimate.floor[firsts], self.estimate.unigram)
        excess = self.estimate.excess_after(firsts)
        rows[row_ids(excess), excess.indices] += shares[row_ids(excess)] * excess.data
        return rows

    def explain(self, history: Histories, word: int) -> list[Step]:
        (first,), (share,) = self.shares(history)
        if not share:
            return self.base.explain(history, word)
        found = self.estimate.explain(first, word, self.vocabulary.words)
        terms = [step.scaled(share) for step in found]
        similar = Step(
            f"the bigram from similar words, with weight {share:.4g}", total(terms), terms
        )
        longer = self.probabilities(history, np.array([word], np.int32))[0] - total(terms)
        return [Step("longer n-grams of the base", max(longer, 0))] * (self.order > 2) + [similar]


def total(steps: list[Step]) -> float:
    return sum(step.probability or 0 for step in steps)


def frequency_bands(corpus: Corpus) -> np.ndarray:
    """Each id's band: 0 for a count of 0, then one band for each doubling."""
    return np.frexp(corpus.frequencies)[1]


def fit_weights(tuning: Training, full: SimilarityBackoff) -> tuple[np.ndarray, float]:
    """The weight for each frequency band of the last word, fitted on the validation text.

    `full` has weight 1. Also returns the log-likelihood that they reach.
    """
    valid = tuning.valid
    assert valid is not None
    histories, words = Histories(valid, valid.positions), valid.tokens[valid.positions]
    # P is linear in the weight, so it is a mixture of the models with weights 0 and 1.
    without, within = (
        np.maximum(m.probabilities(histories, words), 1e-300) for m in (full.base, full)
    )
    bands = frequency_bands(tuning.corpus)[valid.tokens[valid.positions - 1]]
    common = _mixing_weights(without, within, np.zeros_like(bands), 0.25)[0]
    weights = _mixing_weights(without, within, bands, common)
    return weights, float(np.log(without + weights[bands] * (within - without)).sum())


def _mixing_weights(
    without: np.ndarray, within: np.ndarray, bands: np.ndarray, prior: float
) -> np.ndarray:
    """Bisect the slope of each band's log-likelihood, which is concave in its weight."""
    low, high, gain = np.zeros(64), np.ones(64), within - without
    for _ in range(24):
        middle = (low + high) / 2
        slope = np.bincount(bands, gain / (without + middle[bands] * gain), len(middle))
        rising = slope + _PRIOR * (prior / middle - (1 - prior) / (1 - middle)) > 0
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return (low + high) / 2


def search_memory(tokens: int, neighbours: int) -> int:
    """About the peak bytes of a search and its lists, if the text is raw and so has many words."""
    words = min(tokens, 100 * math.isqrt(tokens))  # Heaps' law, for French split at white space
    return words * (2400 + 20 * neighbours)
