"""A smoother with a model of its own, which uses a thesaurus and fits a weight.

It mixes a base model with a bigram model in which each seen word has passed its count to its
neighbours. With a train.txt in this folder, try it with `lmcore compare spreading.toml`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

import lmcore
from lmcore.toolkit import PAD, nested


@dataclass(eq=False)
class Spread(lmcore.Model, kind="example-spread"):  # with a kind, it can be saved
    base: lmcore.Model
    similar: csr_array  # row u is P(word | u), or empty
    weight: float

    def __post_init__(self):
        super().__post_init__()
        self.vocabulary, self.order = self.base.vocabulary, max(self.base.order, 2)
        self.word_memory = self.base.word_memory  # bursty's, for new words
        self.has_row = np.diff(self.similar.indptr) > 0

    def mixing(self, histories):
        """Each history's last word, and the weight of its row."""
        last = histories.last(1)[:, 0]
        return last, self.weight * (self.has_row[last] & (last != PAD))

    def probabilities(self, histories, words):
        last, weight = self.mixing(histories)
        base = self.base.probabilities(histories, words)
        return (1 - weight) * base + weight * self.similar[last, words]

    def distributions(self, histories):  # optional, but ranking is far faster with it
        last, weight = self.mixing(histories)
        base = self.base.distributions(histories)
        return (1 - weight[:, None]) * base + weight[:, None] * self.similar[last].toarray()


class Spreading(lmcore.Smoother):
    """After "drink", a count of "tea" also counts for the words that are like "tea"."""

    name = "spreading"
    fits_weights = True

    base: lmcore.Smoother = nested("kneser-ney")
    """The smoother to improve."""
    thesaurus: lmcore.SimilaritySource = nested("distributional")
    """Where similar words come from."""

    def model(self, data, weight):
        neighbours = normalize(data.thesaurus(self.thesaurus, neighbours=10).weights, "l1")
        similar = normalize(data.counts(2).bigrams().sqrt() @ neighbours, "l1")
        return Spread(data.fit(self.base), csr_array(similar).sorted_indices(), weight)

    def fit(self, data):
        # The weight is fitted on text that `data.tuning` has not seen. The final model sees it all.
        trial = self.model(data.tuning, 0.0)

        def loss(weight):
            trial.weight = weight
            return -trial.score(data.tuning.valid).sum()

        return self.model(data, float(minimize_scalar(loss, bounds=(0, 0.9)).x))


@lmcore.hookimpl
def lmcore_smoothers():
    return [Spreading]
