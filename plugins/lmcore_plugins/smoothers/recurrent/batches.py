"""The training text as rectangles of the network's rows, in random order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lmcore import Corpus
from lmcore.toolkit import BOS

from .shortlist import NO_HISTORY, START

IGNORED = -1
"""The target after a piece has ended."""
STEPS = 64
"""The most tokens that a gradient flows back through. The state itself is carried further."""
_TOKENS_PER_CUT = 400


class Batch(NamedTuple):
    """Each array has a row for each step, and a column for each piece of text."""

    inputs: np.ndarray
    targets: np.ndarray
    continues: bool
    """Whether its pieces go on from the state that the last batch ended in."""


def batches(
    text: Corpus, row_of: np.ndarray, size: int, random: np.random.Generator
) -> Iterator[Batch]:
    """One pass, which predicts each token once, about `size` at a time.

    Some sentences are cut at a random place. The network then learns to read a fragment too, as
    distilling and `bos=False` ask it to, and a very long line is read in pieces side by side.
    """
    tokens = text.tokens
    cuts = random.integers(len(tokens), size=len(tokens) // _TOKENS_PER_CUT)
    edges = np.unique(np.concatenate([text.sentences, text.sentences[:-1] + 1, cuts]))
    predicted = tokens[edges[:-1]] != BOS
    starts, lengths = edges[:-1][predicted], np.diff(edges)[predicted]
    # Pieces of like length go together, so that little of a rectangle is padding.
    order, groups = np.argsort(-lengths - random.random(len(lengths))), []
    while len(order):
        longest = int(lengths[order[0]])
        steps = -(-longest // -(-longest // STEPS))  # equal runs of at most STEPS
        count = max(size // steps, 1)
        groups.append((order[:count], longest, steps))
        order = order[count:]
    for number in random.permutation(len(groups)):
        pieces, longest, steps = groups[number]
        offsets = np.arange(longest)[:, None]
        places = np.minimum(starts[pieces] + offsets, len(tokens) - 1)
        inputs = row_of[tokens[places - 1]]
        inputs[0, inputs[0] != START] = NO_HISTORY
        targets = np.where(offsets < lengths[pieces], row_of[tokens[places]], IGNORED)
        for first in range(0, longest, steps):
            yield Batch(inputs[first : first + steps], targets[first : first + steps], first > 0)
