"""Perplexity by how often the word occurs in training. Every experiment measures it."""

import numpy as np

from lmcore.components.evaluator import Evaluator, scores_of
from lmcore.model import Model, perplexity_of
from lmcore.ngrams.counts import Counts
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import UNK

BANDS = {
    "count_0": "0",
    "count_1": "1",
    "count_2_9": "2-9",
    "count_10_99": "10-99",
    "count_100_999": "100-999",
    "count_1000_up": "1000+",
    "unknown": "<unk>",
}
"""The end of each band's keys, as in `perplexity_count_0` and `tokens_count_0`, and its heading."""
_LEAST_COUNTS = 1, 2, 10, 100, 1000


class FrequencyBands(Evaluator):
    """The bands are the same for all models: they go by the experiment's text and vocabulary."""

    name = "bands"

    def statistics(self, model: Model, test: Corpus, counts: Counts) -> np.ndarray:
        """For each band: its tokens, their log10, and how many of them have probability 0."""
        band_of = np.digitize(counts.unigrams, _LEAST_COUNTS)
        band_of[UNK] = len(BANDS) - 1
        bands, scored = band_of[test.recode(counts.vocabulary).tokens], model.scored(test)
        scores = scores_of(model, test)
        impossible = np.isneginf(scores)
        columns: list[np.ndarray] = []
        for band in range(len(BANDS)):
            inside = scored & (bands == band)
            sums = inside, np.where(inside & ~impossible, scores, 0), inside & impossible
            columns += map(test.sum_by_sentence, sums)
        return np.column_stack(columns)

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        found: dict[str, float | None] = {}
        for band, (tokens, log10, zeros) in zip(BANDS, sums.reshape(-1, 3).tolist(), strict=True):
            found[f"perplexity_{band}"] = None if zeros else perplexity_of(log10, tokens)
            found[f"tokens_{band}"] = int(tokens)
        return found
