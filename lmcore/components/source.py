"""The SimilaritySource contract."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, Self

from lmcore.components.base import Component
from lmcore.components.training import Training
from lmcore.thesaurus import Thesaurus


class SimilaritySource(Component):
    """A file or a method that says which words are alike. A subclass defines `build`.

    Class attributes:
        reads_training_text: Set it to False if `build` needs only `data.vocabulary`, and perhaps
            which words are frequent. It is then not run again for each fold of the training text.
    """

    kind = "similarity source"
    reads_training_text: ClassVar[bool] = True

    def build(self, data: Training) -> Thesaurus:
        """The thesaurus over `data.vocabulary`. Seed anything random with `data.seed`.

        Smoothers call it through `data.thesaurus(source)`, so it runs once for a text.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no build method")

    def new_words(self, data: Training, most: int) -> list[str]:
        """Up to `most` words that `data.vocabulary` lacks and `build` could find neighbours for.

        They are distinct tokens under `data.preprocessor`, the likeliest to be of use first.
        """
        return []

    def origins(self) -> Iterable[tuple[Path, str]]:
        """Its files that `lmcore thesaurus build` wrote, each with a sketch of a text behind it."""
        return ()

    def uses_outside_text(self) -> bool:
        """True if an option names a file, or if it finds one itself, as `wordnet` may."""
        return super().uses_outside_text() or self.has_unlisted_inputs()

    def length(self, default: int | None) -> int | None:
        """How many neighbours a smoother should use: the option `k` if it is set, or `default`."""
        return getattr(self, "k", None) or default

    def with_length(self, length: int) -> Self:
        """This source, asked for `length` neighbours. Override it if that changes the search."""
        return self
