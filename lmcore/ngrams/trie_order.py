"""Putting the n-grams of one order, given in any sequence, into the sequence of a trie."""

import numpy as np

from lmcore.base.kernels import kernel, prefetch
from lmcore.base.threads import blocks, cores, parallel_map


def trie_order(
    contexts: np.ndarray, words: np.ndarray, context_count: int, word_count: int
) -> tuple[np.ndarray | slice, np.ndarray]:
    """The index that sorts entries by context and then word, and where each context starts.

    Both arrays are uint32. lmplz lists n-grams by last word, which saves the first of two sorts.
    """
    words_rise = words[1:] >= words[:-1]
    contexts_rise = (contexts[1:] >= contexts[:-1]).all()
    if contexts_rise and (words_rise | (contexts[1:] > contexts[:-1])).all():
        return slice(None), _tally(contexts, context_count).cumsum(dtype=np.uint32)
    order = np.arange(len(words), dtype=np.uint32)
    if not words_rise.all():
        order = _counting_sort(words, order, word_count)[0]
        contexts = appended(contexts[:0], contexts, order)
    return _counting_sort(contexts, order, context_count)


def appended(lower: np.ndarray, values: np.ndarray, order: np.ndarray | slice) -> np.ndarray:
    """`lower`, and then `values[order]`."""
    if isinstance(order, slice):
        return np.concatenate([lower, values])
    result = np.empty(len(lower) + len(values), lower.dtype)
    result[: len(lower)], upper = lower, result[len(lower) :]
    parallel_map(
        lambda span: values.take(order[span], out=upper[span], mode="clip"),
        blocks(len(values), 1 << 18),
    )
    return result


def _counting_sort(keys: np.ndarray, items: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The items, stably sorted by their keys, and where each key starts. Each thread has a span."""
    spans = blocks(len(keys), len(keys) // min(cores(), 4) + 1)
    tallies = parallel_map(lambda span: _tally(keys[span], size), spans)
    starts = sum(tallies[1:], tallies[0]).cumsum(dtype=np.uint32)
    places = [starts[:-1].copy()]
    for tally in tallies[:-1]:
        places.append(places[-1] + tally[1:])
    result = np.empty(len(items), np.uint32)
    parallel_map(
        lambda k: _distribute(keys[spans[k]], items[spans[k]], places[k], result), range(len(spans))
    )
    return result, starts


def _tally(keys: np.ndarray, size: int) -> np.ndarray:
    """Entry k + 1 is the number of keys that equal k."""
    tally = np.zeros(size + 1, np.uint32)
    _count(keys, tally[1:])
    return tally


@kernel
def _count(keys: np.ndarray, counts: np.ndarray) -> None:
    for key in keys:
        counts[key] += 1


@kernel
def _distribute(
    keys: np.ndarray, items: np.ndarray, places: np.ndarray, result: np.ndarray
) -> None:
    for i in range(len(keys)):
        prefetch(places, keys[min(i + 32, len(keys) - 1)])
        prefetch(result, places[keys[min(i + 16, len(keys) - 1)]])
        result[places[keys[i]]] = items[i]
        places[keys[i]] += 1
