"""A hash table from 64-bit digests to their places in an array."""

import numpy as np

from lmcore.kernels import kernel

SCATTER = 0x2545F4914F6CDD1D
"""Multiplying by this odd number spreads a key over the high bits, and keeps keys distinct."""


class DigestTable:
    def __init__(self, digests: np.ndarray) -> None:
        self._slots = np.full((1 << (3 * len(digests) // 2).bit_length(), 2), -1, np.int64)
        self.distinct = _insert(self._slots, digests)
        """If False, the table is incomplete."""

    def find(self, digests: np.ndarray) -> np.ndarray:
        """The place of each digest, or -1."""
        places = np.empty(len(digests), np.int32)
        _look_up(self._slots, digests, places)
        return places


@kernel
def _insert(slots: np.ndarray, digests: np.ndarray) -> bool:
    """Open addressing: a slot holds a digest and a place, or -1. False if two digests are equal."""
    mask = len(slots) - 1
    for i in range(len(digests)):
        slot = digests[i] >> 34 & mask
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == digests[i]:
                return False
            slot = (slot + 1) & mask
        slots[slot, 0], slots[slot, 1] = digests[i], i
    return True


@kernel
def _look_up(slots: np.ndarray, digests: np.ndarray, places: np.ndarray) -> None:
    mask = len(slots) - 1
    # Each digest's first slot is tried without a branch, so that the cache misses overlap.
    for i in range(len(digests)):
        slot = digests[i] >> 34 & mask
        places[i] = slots[slot, 1] | -np.int64(slots[slot, 0] != digests[i])
    for i in range(len(digests)):
        if places[i] < 0:
            slot = digests[i] >> 34 & mask
            while slots[slot, 1] >= 0 and slots[slot, 0] != digests[i]:
                slot = (slot + 1) & mask
            places[i] = slots[slot, 1]
