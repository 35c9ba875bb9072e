from pydantic import PositiveFloat

import lmcore


class Dirichlet(lmcore.Discounting):
    """Each context gets `prior` imaginary counts, which go to the shorter history."""

    name = "dirichlet"

    prior: PositiveFloat = 100.0
    """How many imaginary counts."""

    def kept_mass(self, ngrams):
        return ngrams.counts / (ngrams.totals + self.prior)


@lmcore.hookimpl
def lmcore_smoothers():
    return [Dirichlet]
