"""Absolute discounting (Ney, Essen and Kneser, 1994)."""

import numpy as np
from pydantic import Field

from lmcore import Discounting, NGrams, Smoother, hookimpl


class Absolute(Discounting):
    """Interpolated absolute discounting: every count gives up the same amount."""

    name = "absolute"

    discount: float | None = Field(None, gt=0, le=1)
    """By default n1 / (n1 + 2 n2) at each order, or 0.5 where n1 or n2 is 0."""

    def kept_mass(self, ngrams: NGrams) -> np.ndarray:
        _, n1, n2 = ngrams.count_of_counts[:3]
        discount = self.discount or (n1 / (n1 + 2 * n2) if n1 and n2 else 0.5)
        return (ngrams.counts - discount) / ngrams.totals


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Absolute]
