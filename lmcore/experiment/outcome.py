"""The data that an experiment's tables and page are made from."""

from dataclasses import dataclass
from typing import Any

from lmcore.experiment.rows import RowResult
from lmcore.text.corpus import Corpus


@dataclass(eq=False, repr=False)
class Outcome:
    """An experiment's rows, with the facts about its text. `Results` adds the ways to show them."""

    rows: list[RowResult]
    """The models, trained on the whole text, or else on the learning curve's largest size."""
    smaller: list[RowResult]
    """The same at the learning curve's other sizes, the smallest first."""
    corpus: dict[str, Any]
    bootstrap: dict[str, Any]
    signature: dict[str, Any]
    test: Corpus

    @property
    def baseline(self) -> RowResult | None:
        """The row that the others are tested against."""
        return next((row for row in self.rows if row.baseline), None)

    @property
    def failed(self) -> list[RowResult]:
        """The rows that failed, each with its `name` and `error`. No failure is listed twice."""
        found: dict[tuple[str, str], RowResult] = {}
        for row in (*self.rows, *self.smaller):
            if row.error is not None:
                found.setdefault((row.name, row.error), row)
        return list(found.values())

    @property
    def headings(self) -> dict[str, str]:
        """The metrics that tables show, the main one first."""
        return {key: text for row in self.rows for key, text in row.headings.items()}

    @property
    def controlled(self) -> list[RowResult]:
        """The rows that were tested against their control."""
        return [r for r in self.rows if any(each.from_control for each in r.metrics.values())]

    @property
    def control_metric(self) -> str | None:
        """The first of `headings` that they all have a test on. It must suit their vocabularies."""
        rows = self.controlled
        shared = (m for m in self.headings if all(r.estimate(m).from_control for r in rows))
        return next(shared, None) if rows else None

    def by_size(self) -> dict[int, dict[str, RowResult]]:
        """For each number of training words, from the smallest, the rows by their names."""
        found: dict[int, dict[str, RowResult]] = {}
        for row in (*self.smaller, *self.rows):
            found.setdefault(row.measured.train_words, {})[row.name] = row
        return found
