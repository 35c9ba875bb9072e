"""A partition of the vocabulary into groups of words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmcore.base.calls import in_place
from lmcore.base.kernels import kernel, unchecked_kernel
from lmcore.storage.stored import Stored, require
from lmcore.text.vocabulary import SPECIAL


@dataclass(eq=False, repr=False)
class WordGroups(Stored, kind="word-groups"):
    """Word classes, for a `Pattern` that sees a word only as its group. Build with `weighted`.

    Attributes:
        group_of: The group of each id. `<unk>`, `<s>` and `</s>` are alone, as groups 0, 1 and 2.
        within: P(word | its group), for each id.
        size: The number of groups.
    """

    group_of: np.ndarray
    within: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.group_of, np.int32, None)
        require(self.within, np.float32, len(self.group_of))
        self.size = int(self.group_of.max()) + 1
        if self.group_of.min() < 0 or self.size > len(self.group_of):
            raise ValueError("groups are numbered from 0, and there are no more of them than words")
        alone = len(SPECIAL)
        if np.any(self.group_of[:alone] != range(alone)) or np.any(self.group_of[alone:] < alone):
            raise ValueError("<unk>, <s> and </s> must be alone in the groups 0, 1 and 2")

    @classmethod
    def upgraded(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return fields if version > 1 else {"group_of": fields["of"], "within": fields["within"]}

    @classmethod
    def weighted(cls, group_of: np.ndarray, weights: np.ndarray) -> "WordGroups":
        """With each word's probability in its group in proportion to its weight."""
        within = weights / np.maximum(np.bincount(group_of, weights), 1e-30)[group_of]
        return cls(group_of.astype(np.int32), within.astype(np.float32))

    def share_out(self, probabilities: np.ndarray, rows: np.ndarray) -> None:
        """Add to each row of words a row of groups, each shared among its words."""
        _share_out_rows(np.ascontiguousarray(probabilities), self.group_of, self.within, rows)

    def draw(self, groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A word from each of these groups."""
        words, totals, starts = self._by_group
        low, high = totals[starts[groups]], totals[starts[groups + 1]]
        places = totals.searchsorted(low + random.random(len(groups)) * (high - low), "right") - 1
        return words[np.minimum(places, starts[groups + 1] - 1)]

    @cached_property
    def _by_group(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The words in order of group, the probability before each, and where each group starts."""
        words = np.argsort(self.group_of, kind="stable")
        totals = np.append(0, np.cumsum(self.within[words], dtype=np.float64))
        return words, totals, np.append(0, np.cumsum(np.bincount(self.group_of)))


@in_place
@unchecked_kernel
def share_out(sums: np.ndarray, group_of: np.ndarray, within: np.ndarray, row: np.ndarray) -> None:
    """Add to a row each word's share of the probability of its group."""
    last = np.uint64(len(sums) - 1)
    for word in range(min(len(row), len(group_of))):
        row[word] += sums[min(np.uint64(group_of[word]), last)] * within[word]


@in_place
@kernel
def _share_out_rows(
    sums: np.ndarray, group_of: np.ndarray, within: np.ndarray, rows: np.ndarray
) -> None:
    for i in range(len(rows)):
        share_out(sums[i], group_of, within, rows[i])
