"""A word once seen is likely to return (Church and Gale, 1995; Clinchant and Gaussier)."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from lmcore import Corpus, Counts, Histories, Model, SimilaritySource, Smoother, Training, hookimpl
from lmcore.toolkit import (
    BOS,
    UNK,
    Examples,
    Mixing,
    NegativeBinomial,
    Occurrences,
    Part,
    WordMemory,
    document_counts,
    fit_gate,
    mapped,
)

from .new_words import Columns, NewWords, last_word_features
from .ngram_cache import MOST_MEMORY, NGramCache
from .word_cache import (
    EMPHASIS_UNIT,
    RAISE_UNIT,
    WordCache,
    WordLists,
    staircase,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PRIOR_OCCURRENCES = 10
LEAST_BURSTINESS = 0.05
MOST_FOLLOWERS = 1024
NEW_WORD_TOKENS = 100_000  # the most that each held-out text gives the new words' gate
NEW_WORD_UNITS = 16
DISCOUNT = 0.75
RARE = 1e-4  # a word with this relative frequency gets half the emphasis of the rarest


def fitted_burstiness(corpus: Corpus, block: int) -> np.ndarray:
    """Each word's negative-binomial beta, drawn to the typical one when the word is rare.

    After x occurrences in a block, that law expects (1 - beta) mean + beta x in the next.
    """
    data = Occurrences.of(document_counts(corpus, block))
    beta, seen = NegativeBinomial.fit(data).beta, data.frequency
    frequent = seen > 2 * PRIOR_OCCURRENCES
    typical = beta[frequent].mean() if frequent.any() else 1
    shrunk = (seen * beta + PRIOR_OCCURRENCES * typical) / (seen + PRIOR_OCCURRENCES)
    return np.maximum(shrunk, LEAST_BURSTINESS)


def follower_ratios(counts: Counts) -> WordLists:
    """Discounted P(w|u) / P(w), for each u's followers of lowest id, which are the commonest."""
    ratios, seen = counts.bigrams(), counts.unigrams
    before = np.repeat(np.arange(len(seen)), np.diff(ratios.indptr))
    ratios.data = (ratios.data - DISCOUNT) / seen[before] * (seen.sum() / seen[ratios.indices])
    ratios.data[np.arange(len(before)) - ratios.indptr[before] >= MOST_FOLLOWERS] = 0
    return WordLists.of(ratios)


def whole_weights(matrix: "csr_array") -> WordLists:
    matrix.data = np.rint(RAISE_UNIT * matrix.data)
    return WordLists.of(matrix)


def cut_short(text: Corpus, seed: int) -> Corpus:
    """The same text in short documents: from single sentences to a few dozen."""
    first = text.sentences[:-1]
    random = np.random.default_rng(seed)
    # Each run of sentences has its own chance of a cut before each one.
    runs = len(first) // 16 + 1
    chance = np.minimum(2 ** random.uniform(-7, 4, runs), 1).repeat(16)[: len(first)]
    cuts = first[random.random(len(first)) < chance]
    return Corpus(text.vocabulary, text.tokens, np.union1d(text.documents, cuts), text.original)


class Bursty(Mixing):
    """Raises the words and n-grams that the document has already used."""

    name = "bursty"

    memory: int = Field(16384, ge=16, le=MOST_MEMORY)
    """How many tokens back it reads."""
    burstiness: bool = True
    """Raise each word by its own fitted burstiness. If false, all words count alike."""
    block: int = Field(2000, ge=10)
    """To fit burstiness, longer documents are cut into blocks of about this many words."""
    new_words: bool = True
    """Remember unknown words by their spelling. It changes the spelt figures and completions."""
    thesaurus: SimilaritySource | None = None
    """If given, a word also raises its neighbours."""
    neighbours: int = Field(30, ge=1, le=1000)
    """How many neighbours of each word it raises."""

    def memory_needed(self, tokens: int) -> int:
        return super().memory_needed(tokens) + 300_000_000 + 20 * tokens

    def memory_needed_on_disk(self, tokens: int) -> int | None:
        base = self.base.memory_needed_on_disk(tokens)  # the gate reads the base's mapped table
        return None if base is None else max(base, min(400_000_000, 2000 * tokens) + 50 * tokens)

    def own_parts(self, data: Training) -> list[Part]:
        from scipy.sparse import diags_array

        counts = data.counts(2)
        seen = counts.unigrams
        beta = fitted_burstiness(data.corpus, self.block) if self.burstiness else np.ones(len(seen))
        beta[BOS], beta[UNK] = 0, beta[UNK] * data.learns_unknown
        # As in Kneser-Ney: the share of a word's occurrences that came after a new word.
        contexts = counts.continuation_counts
        rarity = 1 / (1 + seen / (RARE * seen.sum()))
        emphasis = np.column_stack([(contexts + 1) / (seen + 1), rarity])
        shared = np.ceil(EMPHASIS_UNIT * emphasis).astype(np.float32), follower_ratios(counts)

        def cache(name: str, steps: np.ndarray, raises: WordLists) -> WordCache:
            names = [f"{name}{which}" for which in ("", ", rare ones", " that suit the last word")]
            return WordCache(names, steps, raises, *shared)

        itself = whole_weights(diags_array(beta, format="csr"))
        recent = staircase(min(self.memory, 1024), lambda distance: (distance + 100) ** -2)
        distant = staircase(self.memory, lambda distance: 1 / (distance + 200))
        parts: list[Part] = [
            cache("recent words", recent, itself),
            cache("document's words", distant, itself),
            NGramCache(self.memory, longest=4),
            NGramCache(self.memory, longest=1, gap=1),
        ]
        if self.thesaurus is not None:
            shares = data.thesaurus(self.thesaurus).top(self.neighbours).weights.astype(np.float64)
            shares = shares @ diags_array(np.sqrt(seen + 1) * (beta > 0))
            shares = diags_array(beta * rarity / shares.sum(axis=1).clip(1e-30)) @ shares
            steps = staircase(min(self.memory, 2048), lambda distance: 1 / (distance + 50))
            parts.append(cache("neighbours of recent words", steps, whole_weights(shares.tocsr())))
        return parts

    def tuning_histories(self, data: Training) -> list[Histories]:
        """The gate must also learn what a cache is worth when it holds little."""
        views = super().tuning_histories(data)
        return views + [Histories(cut_short(v.text, data.seed), v.positions) for v in views[:1]]

    def memory_examples(self, data: Training, base: Model) -> Examples | None:
        """None if the held-out text has no new words."""
        valid = data.tuning.valid
        if not (self.new_words and valid and valid.original and data.vocabulary.listed):
            return None
        if not (valid.original.tokens[valid.tokens == UNK] != UNK).any():
            return None
        columns = Columns(mapped(base), self.memory, last_word_features(data.tuning.counts(2)))
        views = self.tuning_histories(data)
        return Examples.of([columns], views, data.vocabulary, NEW_WORD_TOKENS, data.seed)

    def word_memory(self, data: Training, examples: list[Examples]) -> WordMemory | None:
        """None if it shows no sure gain."""
        gate = fit_gate(examples, min(self.hidden_units, NEW_WORD_UNITS), data.seed)
        last_words = last_word_features(data.tuning.counts(2))
        return NewWords(self.memory, last_words, gate) if gate.trust else None


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Bursty]
