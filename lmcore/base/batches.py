"""Gathering a stream of items into batches of about one size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], size: Callable[[Item], int], full: int) -> Iterator[list[Item]]:
    """A batch ends once its sizes reach `full`. Each item adds 1, as an empty one costs too."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        if (total := total + size(item) + 1) >= full:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
