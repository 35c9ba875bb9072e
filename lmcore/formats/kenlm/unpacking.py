"""Turning a KenLM trie, which lists n-grams from their last word, into a table of ours."""

from typing import Any

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.base.progress import progress
from lmcore.base.threads import blocks, parallel_map
from lmcore.formats.kenlm.search import children, field, values
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import NONE, Trie
from lmcore.ngrams.trie_order import appended, trie_order
from lmcore.text.vocabulary import BOS, UNK, Vocabulary

_BLOCK = 1 << 18


def unpack(
    data: np.ndarray, levels: np.ndarray, vocabulary: Vocabulary, ids: np.ndarray
) -> BackoffModel:
    """Every n-gram, with the suffixes that KenLM added to a pruned model. `ids` are the file's.

    A LookupError means that the entries do not form a trie, as in `search.match`.
    """
    ours = np.full(int(ids.max()) + 1, UNK, np.int32)
    ours[ids] = np.arange(len(ids))
    ours[0] = UNK  # which a missing <s> or </s> shares
    trie = Trie.of_words(len(ids))
    with progress("Listing the n-grams", int(levels["slots"].sum())) as advance:
        _, log10, backoff, starts = _entries(data, levels[0])
        starts = starts[: len(ours) + 1]
        absent = (ids == 0) & (np.arange(len(ids)) != UNK)
        log10, backoff = log10[ids], backoff[ids]
        log10[absent], backoff[absent], log10[BOS] = -np.inf, 0, -np.inf
        firsts, suffixes = [ours], []
        for level in levels[1:]:
            if starts[0] or starts[-1] != level["slots"] or np.diff(starts).min(initial=0) < 0:
                raise LookupError
            suffixes.append(np.arange(len(starts) - 1, dtype=np.uint32).repeat(np.diff(starts)))
            words, more_log10, more_backoff, starts = _entries(data, level)
            rising = (words[1:] > words[:-1]) | (suffixes[-1][1:] > suffixes[-1][:-1])
            if words.max(initial=0) >= len(ours) or not rising.all():
                raise LookupError
            firsts.append(ours[words])
            trie, order = _with_order(trie, firsts, suffixes)
            log10 = appended(log10, more_log10, order)
            if trie.order < len(levels):
                backoff = appended(backoff, more_backoff, order)
            advance(len(words))
    if not max(log10.max(), 0) < np.inf or not backoff.max() < np.inf:
        raise LookupError
    return BackoffModel(vocabulary, trie, log10, backoff + np.float32(0))  # -0 becomes 0


def _with_order(
    trie: Trie, firsts: list[np.ndarray], suffixes: list[np.ndarray]
) -> tuple[Trie, np.ndarray]:
    """The trie with the next order, and the file's entry for each new node.

    For each order so far, the lists give each entry's first word and the entry of its suffix.
    """
    below, count = trie.level(trie.order), len(firsts[-1])
    contexts, words = np.empty(count, np.uint32), np.empty(count, np.int32)
    kept = np.empty(count, bool)

    def locate(span: slice) -> None:
        entries: Any = span
        columns = [firsts[-1][span]]
        for first, suffix in zip(firsts[-2::-1], suffixes[::-1], strict=True):
            entries = suffix[entries]
            columns.append(first[entries])
        ngrams = np.array(columns).T
        nodes = trie.nodes(ngrams[:, :-1])
        kept[span] = (ngrams[:, 1:] != BOS).all(axis=1)  # no history reaches the others
        if (nodes[kept[span]] == NONE).any():
            raise LookupError
        contexts[span], words[span] = nodes - below.start, ngrams[:, -1]

    parallel_map(locate, blocks(count, _BLOCK))
    contexts, words = contexts[kept], words[kept]
    sizes = below.stop - below.start, trie.level(1).stop
    order, starts = trie_order(contexts, words.view(np.uint32), *sizes)
    return trie.with_order(words[order], starts), np.flatnonzero(kept)[order]


def _entries(data: np.ndarray, level: Any) -> tuple[np.ndarray, ...]:
    """Each entry's word, probability and weight, and where its children start, with their end."""
    count = int(level["slots"])
    words, starts = np.empty(count, np.uint32), np.zeros(count + 1, np.int64)
    log10, backoff = np.empty(count, np.float32), np.empty(count, np.float32)
    parallel_map(
        lambda span: _decode(data, level, span.start, span.stop, words, log10, backoff, starts),
        blocks(count, _BLOCK),
    )
    return words, log10, backoff, starts


@kernel
def _decode(
    data: np.ndarray,
    level: Any,
    first: int,
    last: int,
    words: np.ndarray,
    log10: np.ndarray,
    backoff: np.ndarray,
    starts: np.ndarray,
) -> None:
    for entry in range(first, last):
        words[entry] = field(data, level, entry, 0, level.word_bits)
        log10[entry], backoff[entry] = values(data, level, entry)
        starts[entry], starts[entry + 1] = children(data, level, entry)
