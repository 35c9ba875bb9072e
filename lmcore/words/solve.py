"""Roots and maxima of one small problem for each word, all solved at once."""

from collections.abc import Callable

import numpy as np

from lmcore.words.occurrences import Occurrences

_MOST_STEPS = 200
_LONGEST_STEP = 2.0
_TOLERANCE = 1e-7  # in log-likelihood


def falling_root(
    function: Callable[[np.ndarray], np.ndarray], size: int, low: float, high: float
) -> np.ndarray:
    """Where each of `size` functions turns from positive to negative, or the nearer bound."""
    left, width = np.full(size, np.log(low)), np.log(high / low)
    while width > 1e-10:  # bisection of the logarithm
        width /= 2
        left += width * (function(np.exp(left + width)) > 0)
    return np.exp(left + width / 2)


def maximise(
    value: Callable[[Occurrences, np.ndarray], np.ndarray],
    slopes: Callable[[Occurrences, np.ndarray], tuple[np.ndarray, np.ndarray]],
    data: Occurrences,
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """Newton's method within bounds, for a row of parameters a word.

    `slopes` gives the gradient and the Hessian of `value`. A word drops out once it has converged.
    """
    found = np.clip(start, low, high)
    active = np.arange(len(found))
    best, reach = value(data, found), np.ones(len(found))
    identity = np.eye(found.shape[1])
    for _ in range(_MOST_STEPS):
        at = found[active]
        gradient, hessian = slopes(data, at)
        free = ~(((at <= low) & (gradient < 0)) | ((at >= high) & (gradient > 0)))
        gradient = gradient * free
        hessian = np.where(free[:, :, None] & free[:, None, :], hessian, -identity)
        # Taking each curvature's absolute value climbs away from a saddle.
        curvatures, axes = np.linalg.eigh(hessian)
        along = np.einsum("wij,wi->wj", axes, gradient)
        bend = np.maximum(np.abs(curvatures), np.abs(along) / reach[:, None] + 1e-12)
        trial = np.clip(at + np.einsum("wij,wj->wi", axes, along / bend), low, high)
        reached = value(data, trial)
        better = reached > best
        found[active[better]] = trial[better]
        best = np.where(better, reached, best)
        moved = np.abs(along / bend).max(axis=1)
        reach = np.where(better, np.minimum(2 * reach, _LONGEST_STEP), moved / 4)
        going = (along**2 / bend).sum(axis=1) > _TOLERANCE
        if not going.any():
            break
        data, active, best, reach = data.select(going), active[going], best[going], reach[going]
    return found
