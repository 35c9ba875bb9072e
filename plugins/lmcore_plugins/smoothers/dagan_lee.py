"""Backing off to the distributions of similar words (Dagan, Pereira and Lee, 1994)."""

import numpy as np
from pydantic import Field

from lmcore import Model, SimilaritySource, Smoother, Training, hookimpl
from lmcore.components.base import nested
from lmcore.limits import MAX_ORDER
from lmcore.similarity.backing import SimilarityBackoff, fit_base, fit_weights, frequency_bands
from lmcore.similarity.borrowing import BorrowedBigrams
from lmcore.similarity.ranked import nearest

NEIGHBOURS = 60  # as in the paper
SHARPNESSES = (1.0, 2.0, 4.0, 8.0)


class DaganLee(Smoother):
    """Bigrams back off to a weighted mean of the next-word distributions of similar words."""

    name = "dagan-lee"
    fits_weights = True

    order: int = Field(3, ge=2, le=MAX_ORDER)
    """Length of the base's longest n-gram. Similar words act on its bigram level."""
    thesaurus: SimilaritySource = nested("divergence")
    """Where similar words come from. Each word has 60, unless the source's `k` says otherwise."""
    base: Smoother = nested("kneser-ney")
    """The back-off model that is refined. The paper's is good-turing."""
    sharpness: float | None = Field(None, ge=0, le=100)
    """A neighbour weighs its similarity to this power. Unset, it is chosen on validation text."""

    def fit(self, data: Training) -> Model:
        base, tuning = fit_base(data, self.base), data.tuning
        tuned, thesaurus = fit_base(tuning, self.base), nearest(tuning, self.thesaurus, NEIGHBOURS)
        tried = SHARPNESSES if self.sharpness is None else (self.sharpness,)
        fits = [fit_weights(tuning, tuned, BorrowedBigrams.of(tuned, thesaurus, s)) for s in tried]
        best = int(np.argmax([likelihood for _, likelihood in fits]))
        estimate = BorrowedBigrams.of(base, nearest(data, self.thesaurus, NEIGHBOURS), tried[best])
        return SimilarityBackoff.of(base, estimate, fits[best][0][frequency_bands(data.corpus)])


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [DaganLee]
