"""The weights and bonuses that are tried, and the choice among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from .nbest import NBest

Point = tuple[int, int]

_WEIGHTS = np.append(0, np.geomspace(2**-6, 2**6, 37))
_BONUS_SIZES = np.geomspace(2**-3, 2**9, 25)
_BONUSES = np.concatenate([-_BONUS_SIZES[::-1], [0], _BONUS_SIZES])
# An optimum at weight 0 is accepted, since a negative weight makes no sense.
_IS_EDGE = np.logical_or.outer(_WEIGHTS[-1] == _WEIGHTS, np.abs(_BONUSES) == _BONUSES[-1])


@dataclass(frozen=True)
class Grid:
    weights: np.ndarray
    bonuses: np.ndarray

    @classmethod
    def around(cls, lists: NBest, logs: np.ndarray) -> Self:
        """Centred on the weight at which the model's `logs` vary as much as the acoustic scores.

        Recognisers differ in the scale of their scores: CTC wants about 0.5, and HMMs 10 or more.
        """
        scale = np.exp2(np.round(np.log2(lists.spread(lists.acoustic) / lists.spread(logs))))
        return cls(scale * _WEIGHTS, scale * _BONUSES)

    def winners(self, lists: NBest, logs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The place of the winning hypothesis for each weight, each bonus and each utterance."""
        best = np.empty((*_IS_EDGE.shape, len(lists.starts)), np.int32)
        for row, weight in enumerate(self.weights):
            weighted = lists.acoustic + weight * logs
            for column, bonus in enumerate(self.bonuses):
                best[row, column] = lists.best(weighted + bonus * lengths)
        return best

    def optimum(self, point: Point) -> tuple[float, float] | None:
        """The weight and the bonus of a best point. At the edge, better ones may lie beyond."""
        return None if _IS_EDGE[point] else (self.weights[point[0]], self.bonuses[point[1]])


def best_point(totals: np.ndarray) -> Point:
    """The point of the grid with the fewest errors.

    Ties are common. They go to a point inside the grid, then to the one whose neighbours do best,
    and then to the one that changes the recogniser's scores least.
    """
    nearby = scipy.ndimage.convolve(totals, np.ones((3, 3), int), mode="nearest")
    size = _WEIGHTS[:, None] + np.abs(_BONUSES)
    best = np.lexsort([key.ravel() for key in (size, nearby, _IS_EDGE, totals)])[0]
    return divmod(int(best), len(_BONUSES))
