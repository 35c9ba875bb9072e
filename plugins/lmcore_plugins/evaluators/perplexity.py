"""Perplexity, in both conventions for unknown words, and on seen and unseen bigrams."""

from typing import ClassVar

import numpy as np

from lmcore import Corpus, Counts, Evaluator, Model, hookimpl
from lmcore.toolkit import (
    UNK,
    bits_per_character,
    character_counts,
    perplexity_of,
    scores_of,
    spelt_scores,
)


class Perplexity(Evaluator):
    """Perplexity of every word and `</s>`, with unknown words scored as `<unk>`.

    `perplexity_known` leaves unknown words out. `perplexity_seen` and `perplexity_unseen` split the
    tokens by whether the bigram that they end occurs in the training text. `log10_spelt` adds the
    spelling of each unknown word, so `bits_per_character` can rank models with different words.
    """

    name = "perplexity"
    better: ClassVar = {"perplexity": ("lower", "perplexity")}
    headings: ClassVar = {
        "perplexity": "Perplexity",
        "perplexity_known": "Known",
        "perplexity_seen": "Seen",
        "perplexity_unseen": "Unseen",
        "bits_per_character": "Bits/char",
    }
    any_vocabulary = ("bits_per_character", "log10_spelt")

    def statistics(self, model: Model, test: Corpus, counts: Counts) -> np.ndarray:
        scores = scores_of(model, test)
        impossible = np.isneginf(scores)  # counted apart, so that the sums stay finite
        scored = model.scored(test)
        ids = test.recode(counts.vocabulary).tokens
        seen = np.append(False, counts.of(np.column_stack([ids[:-1], ids[1:]])) > 0)
        columns = [np.ones(len(test.sentences) - 1)]
        for which in (scored, scored & (test.tokens != UNK), scored & seen, scored & ~seen):
            sums = which, np.where(which & ~impossible, scores, 0), which & impossible
            columns += map(test.sum_by_sentence, sums)
        spelt = spelt_scores(test, scores, model)
        impossible = ~np.isfinite(spelt)
        sums = character_counts(test), np.where(impossible, 0, spelt), impossible
        return np.column_stack([*columns, *map(test.sum_by_sentence, sums)])

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        whole, known, seen, unseen, spelt = sums[1:].reshape(5, 3).tolist()
        characters, log10_spelt, unspelt = spelt
        tokens, log10, impossible = whole
        return {
            "perplexity": _perplexity(*whole),
            "perplexity_known": _perplexity(*known),
            "perplexity_seen": _perplexity(*seen),
            "perplexity_unseen": _perplexity(*unseen),
            "log10": None if impossible else log10,
            "log10_spelt": None if unspelt else log10_spelt,
            "bits_per_character": None if unspelt else bits_per_character(log10_spelt, characters),
            "oov_rate": (tokens - known[0]) / tokens if tokens else None,
            "tokens": int(tokens),
            "oovs": int(tokens - known[0]),
            "unseen_tokens": int(unseen[0]),
            "sentences": int(sums[0]),
            "characters": int(characters),
        }


def _perplexity(tokens: float, log10: float, impossible: float) -> float | None:
    return None if impossible else perplexity_of(log10, tokens)


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [Perplexity]
