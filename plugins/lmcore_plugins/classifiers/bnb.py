"""Divergence from a beta negative binomial (Clinchant and Gaussier, section 5.3)."""

from typing import Literal

import numpy as np

from lmcore import Classifier, Labelled, LinearScorer, hookimpl


class Bnb(Classifier):
    """Weighs a word by how surprising its count in a class is, under a bursty law.

    A class scores `-sum p log BNB(t; r)` over the document's words, where
    `BNB(x; r) = r / ((r + x)(r + x + 1))`. p is the word's share of the document, and t is its
    count in the class times `ln(1 + mean class length / this class's length)`.
    """

    name = "bnb"

    rate: Literal["class", "document"] = "class"
    """A word's parameter r is its mean count per class, or per document as in the paper."""

    def fit(self, data: Labelled) -> LinearScorer:
        weights = data.normalised_counts()
        units = len(data.classes) if self.rate == "class" else len(data)
        x, r = weights.data, data.frequencies[weights.indices] / units
        # -log BNB(x; r) = log((r + x)(r + x + 1) / r), less its value at 0: all classes share it.
        weights.data = np.log1p(x / r) + np.log1p(x / (r + 1))
        return LinearScorer(weights, relative=True)


@hookimpl
def lmcore_classifiers() -> list[type[Classifier]]:
    return [Bnb]
