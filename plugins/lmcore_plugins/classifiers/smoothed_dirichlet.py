"""The smoothed Dirichlet (Nallapati and others, 2006; Clinchant and Gaussier, section 5.2.2)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from lmcore import Classifier, Documents, Labelled, Scorer, hookimpl
from lmcore.toolkit import Sparse, require, row_ids


def log_ratios(documents: Documents, background: np.ndarray, weight: float) -> Sparse:
    """log(1 + lambda p_d / ((1 - lambda) p_g)): what a word gains by being in the document."""
    ratios = documents.shares()
    ratios.data = np.log1p(weight / (1 - weight) * ratios.data / background[ratios.indices])
    return ratios


@dataclass(eq=False, repr=False)
class DirichletScorer(Scorer, kind="smoothed-dirichlet-scorer"):
    """alpha[c, i] = (background[i] + excess[c, i]) / (1 + the sum of excess[c])."""

    background: np.ndarray
    excess: Sparse
    weight: float
    bias: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.bias, np.float64, self.excess.shape[0])
        require(self.background, np.float64, self.excess.shape[1])
        self._by_word = self.excess.T.tocsr()
        self._totals = 1 + self.excess.sum(axis=1)

    def scores(self, documents: Documents) -> np.ndarray:
        ratios = log_ratios(documents, self.background, self.weight)
        sums = (ratios @ self._by_word).toarray() + (ratios @ self.background)[:, None]
        return sums / self._totals + self.bias


class SmoothedDirichlet(Classifier):
    """Compares a smoothed document with the geometric mean of each class's smoothed documents.

    A document is smoothed to `s = lambda p + (1 - lambda) g`, where p and g are a word's shares of
    the document and of the collection. A class scores `-KL(alpha, s)`, where alpha is the
    normalised geometric mean of its documents' s.
    """

    name = "smoothed-dirichlet"
    sweep = "weight", [1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5]

    weight: float = Field(1e-4, gt=0, lt=1)
    """Lambda: the weight of a document's own words against the collection's."""
    score: Literal["kl", "paper"] = "kl"
    """-KL(class, document), or the paper's cross-entropy without its terms in the class alone."""

    def fit(self, data: Labelled) -> DirichletScorer:
        background = data.frequencies / data.frequencies.sum()
        ratios = log_ratios(data, background, self.weight)
        gains = data.sum_by_class(ratios)
        gains.data /= data.sizes[row_ids(gains)]  # log(alpha / p_g), unscaled
        p = background[gains.indices]
        excess = gains.copy()
        excess.data = p * np.expm1(gains.data)
        bias = np.zeros(len(data.classes))
        if self.score == "kl":  # -KL(alpha, document) = the paper's score - KL(alpha, p_g)
            mass = excess.sum(axis=1)
            gains.data *= p + excess.data
            bias = np.log1p(mass) - gains.sum(axis=1) / (1 + mass)
        # A class of empty documents has alpha = p_g, which is near every smoothed document.
        bias[np.diff(excess.indptr) == 0] = -1
        return DirichletScorer(background, excess, self.weight, bias)


@hookimpl
def lmcore_classifiers() -> list[type[Classifier]]:
    return [SmoothedDirichlet]
