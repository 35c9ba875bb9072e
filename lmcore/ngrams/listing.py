"""Mixing a list of words and phrases into a table.

The list is a model of single words, with the least weight that gives each its probability. The
later words of a phrase, and borrowed contexts, are floors under n-grams of the static mixture.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from lmcore.base.errors import InputError
from lmcore.model import PAD
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.static import Floors, static_mixture
from lmcore.ngrams.trie import Trie
from lmcore.text.vocabulary import Vocabulary

Phrase = tuple[int, ...]

_GOES_ON = 0.9  # the probability of a phrase's next word, where its earlier words are a new n-gram
_NEAR_ENOUGH = 0.999  # of the probability that an entry asks for


def targets(
    model: BackoffModel, size: int, entries: Mapping[Phrase, float]
) -> tuple[np.ndarray, list[Floors]]:
    """The 1-gram probability that a list sets for each of `size` ids, or 0, and its floors.

    Ids past the model's are new words. An entry that asks for 0 gets an even share of what the
    unlisted words have, so even a whole lexicon leaves room for `</s>`.
    """
    known = len(model.vocabulary)
    listed = [entry[0] for entry in entries if len(entry) == 1 and entry[0] < known]
    phrases = sum(len(entry) > 1 for entry in entries)
    usual = np.delete(model.unigram, listed).sum() / (size + phrases)
    asked: dict[Phrase, float] = {(word,): usual for word in range(known, size)}
    asked |= {entry: probability or usual for entry, probability in entries.items()}

    by_length = _starts(asked)
    before = _joint(model, by_length)
    # A phrase's start gains what the phrase does, so its other continuations lose nothing.
    gained: dict[Phrase, float] = defaultdict(float)
    after = {}
    for start in reversed(by_length):
        after[start] = max(asked.get(start, 0), before[start] + gained[start] / _GOES_ON)
        gained[start[:-1]] += after[start] - before[start]

    words, ngrams = np.zeros(size), defaultdict(list)
    for start in by_length:
        if len(start) == 1:
            words[start[0]] = after[start]
        elif model.order > 1:
            ngram = start[-model.order :]
            ngrams[len(ngram)].append((ngram, after[start] / after[start[:-1]]))
    columns = (zip(*pairs, strict=True) for pairs in ngrams.values())
    return words, [(np.array(rows), np.array(least)) for rows, least in columns]


def _starts(phrases: Iterable[Phrase]) -> list[Phrase]:
    """The phrases and all their starts, shortest first."""
    starts = {phrase[:n] for phrase in phrases for n in range(1, len(phrase) + 1)}
    return sorted(starts, key=lambda start: (len(start), start))


def _joint(model: BackoffModel, phrases: list[Phrase]) -> dict[Phrase, float]:
    """The probability of each phrase with no history. Each comes after its own start."""
    rows = np.array([((PAD,) * model.order + p)[-model.order :] for p in phrases], np.int32)
    rows = rows.reshape(-1, model.order)
    known = (rows < len(model.vocabulary)).all(axis=1)
    last = np.zeros(len(rows))
    last[known] = 10 ** model.score_ngrams(rows[known])
    joint: dict[Phrase, float] = {(): 1.0}
    for phrase, probability in zip(phrases, last.tolist(), strict=True):
        joint[phrase] = joint[phrase[:-1]] * probability
    return joint


def with_list(
    model: BackoffModel,
    vocabulary: Vocabulary,
    entries: Mapping[Phrase, float],
    words: np.ndarray,
    floors: Sequence[Floors],
) -> tuple[BackoffModel, float]:
    """The mixture that meets the entries' `targets`, and the list's weight in it.

    `vocabulary` starts with the model's words. Floors in one context may sum to more than it has,
    as when long phrases share their middle. A phrase's first word then makes up what it lacks.
    """
    asked = {entry: least for entry, least in entries.items() if least and len(entry) > 1}
    while True:
        table, weight = _mixture(model, vocabulary, words, floors)
        found, factors = _joint(table, _starts(asked)), np.ones(len(words))
        for entry, least in asked.items():
            if found[entry] < _NEAR_ENOUGH * least:
                factors[entry[0]] = max(factors[entry[0]], least / max(found[entry], 1e-300))
        if factors.max() == 1:
            return table, weight
        words = words * factors
        del table


def _mixture(
    model: BackoffModel, vocabulary: Vocabulary, words: np.ndarray, floors: Sequence[Floors]
) -> tuple[BackoffModel, float]:
    if words.sum() >= 1:
        raise InputError(
            f"the list needs probabilities that sum to {words.sum():.3g}, which leaves nothing for "
            "other words. Each is a share of all text, such as 0.0001."
        )
    size, known = len(vocabulary), len(model.vocabulary)
    old = np.pad(model.unigram, (0, size - known))
    kept = (1 - words.sum()) / old[words == 0].sum()
    added = np.maximum(words - kept * old, 0)
    weight, ids = float(added.sum()), np.arange(size, dtype=np.int32)
    with np.errstate(divide="ignore"):
        log10 = np.log10(added / (weight or 1)).astype(np.float32)
    listed = BackoffModel(vocabulary, Trie.of_words(size), log10, np.zeros(0, np.float32))
    own = [np.where(ids < known, ids, -1), ids]
    return static_mixture(vocabulary, [model, listed], own, [kept, weight], floors), weight
