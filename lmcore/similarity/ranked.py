"""Sources with the option `k`, and how a smoother honours it."""

from typing import TYPE_CHECKING

from pydantic import Field

from lmcore.components.source import SimilaritySource
from lmcore.similarity.thesaurus import Thesaurus

if TYPE_CHECKING:
    from lmcore.training import Training

LIST_LENGTH = 100
"""Neighbours kept for each word when `k` is unset: as many as FreDist lists."""
MAX_NEIGHBOURS = 1000


class RankedSource(SimilaritySource):
    """A source that finds each word's nearest neighbours. A subclass defines `search`."""

    k: int | None = Field(None, ge=1, le=MAX_NEIGHBOURS)
    """Neighbours for each word. Unset, the smoother takes as many as suit it, up to 100."""

    def search(self, data: "Training", length: int) -> Thesaurus:
        """At least each word's `length` nearest neighbours, where it has so many."""
        raise NotImplementedError(f"{type(self).__name__} defines no search method")

    def build(self, data: "Training") -> Thesaurus:
        # One search serves a whole grid over k.
        length = max(self.k or 0, LIST_LENGTH)
        key = "search", self.model_copy(update={"k": length}).key()
        return data.shared(key, lambda: self.search(data, length).top(length)).top(self.k or length)

    def length(self, default: int) -> int:
        """How many neighbours a smoother should use, if left alone it would use `default`."""
        return self.k or default


def nearest(data: "Training", source: SimilaritySource, default: int) -> Thesaurus:
    """The thesaurus for a smoother: as many neighbours as the source's `k` says, or `default`."""
    if isinstance(source, RankedSource):
        return data.thesaurus(source).top(source.length(default))
    return data.thesaurus(source).top(getattr(source, "k", None) or default)
