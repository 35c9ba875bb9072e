"""The tf-itf model of divergence from randomness (Amati and van Rijsbergen, 2002)."""

import numpy as np

from lmcore import Classifier, Labelled, LinearScorer, hookimpl

# The formula is negative for a word that outnumbers the documents, which would then count against
# the classes that use it. With a few long documents, that is every telling word.
LEAST_ITF = 0.01


class TfItf(Classifier):
    """Weighs a word by its saturated count in a class, and by its rarity in the collection.

    A class scores `sum p t / (t + 1) max(log2((N + 1) / (F + 0.5)), 0.01)`, with p and t as in
    `bnb`. F is the word's count in all N documents.
    """

    name = "tf-itf"

    def fit(self, data: Labelled) -> LinearScorer:
        weights = data.normalised_counts()
        t, frequency = weights.data, data.frequencies[weights.indices]
        itf = np.maximum(np.log2((len(data) + 1) / (frequency + 0.5)), LEAST_ITF)
        weights.data = t / (t + 1) * itf
        return LinearScorer(weights, relative=True)


@hookimpl
def lmcore_classifiers() -> list[type[Classifier]]:
    return [TfItf]
