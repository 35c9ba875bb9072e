"""Scoring rival continuations of a document, each as if it alone came next."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lmcore.base.batches import batched
from lmcore.model import Histories, Model, probabilities_of
from lmcore.ngrams.spelling import spelt_log10
from lmcore.states import borrow
from lmcore.text.corpus import Corpus

_MOST_CONTEXT = 1 << 14  # tokens, for a model that sets no `reach`, so that time stays linear
_BATCH_TOKENS = 1 << 21


Turn = tuple[range, int]
"""One place in a document: the numbers of the strings that may stand there, and of the one that
is kept for later turns to follow."""


class _Rival(NamedTuple):
    context: np.ndarray
    """The ids before it, which all the rivals of its turn share."""
    span: slice
    """Where its own ids are in the text."""


def reach_of(model: Model) -> int:
    """How many tokens of the earlier sentences are given to the model. 0 if it reads none."""
    readers = [each for each in (model, model.word_memory) if each and each.reads == "document"]
    return max((each.reach or _MOST_CONTEXT for each in readers), default=0)


def log10_in_turn(model: Model, text: Corpus, documents: Iterable[Iterable[Turn]]) -> np.ndarray:
    """The spelt log10 probability of each string, after the kept strings of the earlier turns.

    `text` has a document for each string, and is in the model's ids.
    """
    original = text.original or text
    same = np.arange(len(text.tokens))  # for each token, the one that is scored in its place
    scores, wanted = np.zeros(len(same)), model.scored(text)
    rivals = _rivals(original, documents, reach_of(model), same)
    for batch in batched(rivals, _size, _BATCH_TOKENS):
        own = [np.arange(each.span.start, each.span.stop) for each in batch]
        pieces = [np.append(each.context, original.tokens[each.span]) for each in batch]
        joined = Corpus.of(original.vocabulary, pieces).recode(model.vocabulary)
        shifts = joined.documents[1:] - [each.span.stop for each in batch]
        places = np.concatenate(own)
        positions = places + shifts.repeat(list(map(len, own)))
        for each in model.stateful():
            if each.reads != "document":  # then it need not read the context of each rival
                borrow(each, joined, positions, text, places)
        new = wanted[places] & (same[places] == places)
        histories = Histories(joined, positions[new])
        with np.errstate(divide="ignore"):
            plain = np.log10(probabilities_of(model, histories, joined.tokens[positions[new]]))
        scores[places[new]] = spelt_log10(model, histories, plain)
    return np.add.reduceat(scores[same], text.documents[:-1])


def _size(rival: _Rival) -> int:
    return len(rival.context) + rival.span.stop - rival.span.start


def _rivals(
    text: Corpus, documents: Iterable[Iterable[Turn]], reach: int, same: np.ndarray
) -> Iterator[_Rival]:
    """Each string with its context. Rivals that start alike are made to share scores in `same`."""
    edges = text.documents.tolist()
    for turns in documents:
        context = text.tokens[:0]
        for rivals, kept in turns:
            prefixes: dict[tuple[int, int], int] = {}
            for number in rivals:
                span, node, nodes = slice(edges[number], edges[number + 1]), -1, []
                for place, token in enumerate(text.tokens[span].tolist(), span.start):
                    nodes.append(node := prefixes.setdefault((node, token), place))
                same[span] = nodes
                yield _Rival(context, span)
            context = np.append(context, text.tokens[edges[kept] : edges[kept + 1]])[-reach:]
