"""Witten-Bell smoothing (1991)."""

import numpy as np

from lmcore import Discounting, NGrams, Smoother, hookimpl


class WittenBell(Discounting):
    """Interpolated Witten-Bell: a context sets aside one count for each distinct word after it."""

    name = "witten-bell"

    def kept_mass(self, ngrams: NGrams) -> np.ndarray:
        return ngrams.counts / (ngrams.totals + ngrams.followers)


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [WittenBell]
