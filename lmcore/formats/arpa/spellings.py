"""Exporting each word as its training text spelt it, since other tools look words up by bytes.

A word that the text had in several Unicode forms gets an entry for each. They share its probability
by their counts, P(form | h) = P(word | h) c(form) / c(word), and are alike in a history. So every
distribution still sums to 1.
"""

import logging
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.threads import blocks
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import Trie
from lmcore.storage.workspace import Workspace
from lmcore.text.vocabulary import Vocabulary, word_of

logger = logging.getLogger(__name__)

_MOST_GROWTH, _SMALL = 16, 1 << 20  # a file may grow this many times, or to this many entries


def in_written_forms(model: BackoffModel, workspace: Workspace) -> BackoffModel:
    """The model with the forms as its words. It may be on disk, and so may the result."""
    if model.vocabulary.written is None:
        return model
    written: dict[str, dict[str, int]] = {}
    for form, count in model.vocabulary.written_forms().items():
        written.setdefault(word_of(form), {})[form] = count
    written.pop("<unk>", None)  # only ARPA can spell it <UNK>
    forms = [written.get(word, {word: 1}) for word in model.vocabulary]
    text = "\n".join(form for own in forms for form in own).encode()
    vocabulary = Vocabulary(np.frombuffer(text, np.uint8), imported=True)
    if len(vocabulary) == len(forms):
        return BackoffModel(vocabulary, model.trie, model.log10, model.backoff)
    return BackoffModel(vocabulary, *_multiplied(model, forms, workspace))


def _multiplied(
    model: BackoffModel, forms: list[dict[str, int]], workspace: Workspace
) -> tuple[Trie, Any, Any]:
    """The trie and the values with an entry for each way to write each n-gram."""
    trie, ways = model.trie, np.array([len(own) for own in forms])
    first_forms = ways.cumsum() - ways
    shares = np.log10([n / sum(own.values()) for own in forms for n in own.values()])
    bounds = np.cumsum([0, *_entries_by_order(trie, ways)])
    size, contexts = int(bounds[-1]), int(bounds[-2])
    words, log10 = workspace.zeros(size, np.int32), workspace.zeros(size, np.float32)
    origins = workspace.zeros(contexts, np.uint32)  # the model's node for each new context
    children = workspace.zeros(contexts + 1, np.uint32)
    backoff = workspace.zeros(contexts, np.float32)

    def add(at: int, nodes: np.ndarray) -> np.ndarray:
        """Put each form of these nodes from `at` on. Returns where each starts, and the end."""
        own = _taken(trie.words, nodes)
        ids, nodes = _ranges(first_forms[own], ways[own]), nodes.repeat(ways[own])
        span = slice(at, at + len(nodes))
        words[span], log10[span] = ids, _taken(model.log10, nodes) + shares[ids]
        if at < contexts:
            origins[span], backoff[span] = nodes, _taken(model.backoff, nodes)
        return at + np.append(0, ways[own].cumsum())

    end = add(0, np.arange(len(ways)))[-1]
    for n in range(1, trie.order):
        # One word has far more n-grams after it than a longer context has.
        for span in blocks(bounds[n], 64 if n == 1 else 1 << 13, bounds[n - 1]):
            old = origins[span].astype(np.int64)
            starts = _taken(trie.children, old).astype(np.int64)
            sizes = _taken(trie.children, old + 1) - starts
            places = add(end, _ranges(starts, sizes))
            children[span], end = places[sizes.cumsum() - sizes], places[-1]
    children[contexts:] = np.array([size])
    return Trie(words, children, bounds), log10, backoff  # type: ignore[arg-type]


def _entries_by_order(trie: Trie, ways: np.ndarray) -> list[int]:
    """Given each word's number of forms. An InputError says if the entries are too many."""
    counts = [0.0] * trie.order
    for n in range(1, trie.order + 1):
        for nodes, contexts, sizes in trie.runs(n, 1 << 15):
            of_contexts = ways[contexts].prod(axis=1, dtype=np.float64).repeat(sizes)
            counts[n - 1] += of_contexts @ ways[trie.words[nodes]]
    cause = f"the training text has {(ways > 1).sum():,} of its words in several Unicode forms"
    if sum(counts) > max(_MOST_GROWTH * len(trie), _SMALL):
        raise InputError(
            f"{cause}, and listing them all takes {sum(counts):,.0f} entries. Give the text "
            "one form with `lmcore prepare`, or train with --no-normalize."
        )
    logger.info(f"Since {cause}, the file lists each form, with its share of the probability.")
    return list(map(int, counts))


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges with these starts and sizes, one after another."""
    return (starts - (sizes.cumsum() - sizes)).repeat(sizes) + np.arange(sizes.sum())


def _taken(column: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`column[places]`, for places near each other in a column that may be on disk."""
    first, last = (places.min(), places.max()) if len(places) else (0, 0)
    return column[first : last + 1][places - first]
