"""Pseudo-word disambiguation, where counts cannot help."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from lmcore import Corpus, Counts, Evaluator, Histories, Model, hookimpl
from lmcore.toolkit import SPECIAL, UNK, blocks


class PseudoWords(Evaluator):
    """How often a model prefers a word of like frequency to the true word, on unseen bigrams.

    Words are paired by frequency. A position counts if training saw neither word of the pair after
    the word before it. A tie is half an error, so frequency alone errs half the time.
    """

    name = "pseudo-words"
    better: ClassVar = {"pseudo_word_error": ("lower", "pseudo-word error rate")}
    headings: ClassVar = {"pseudo_word_error": "Pseudo-words"}

    seed: int = Field(0, ge=0)
    """Decides the pairs among words of equal frequency. They are the same for every model."""

    def statistics(self, model: Model, test: Corpus, counts: Counts) -> np.ndarray:
        ids, at = test.recode(counts.vocabulary).tokens, test.positions[test.positions > 0]
        before, decoys = ids[at - 1], self.partners(counts.unigrams)[ids[at]]
        usable = (decoys != UNK) & (before != UNK)
        for words in ids[at], decoys:
            usable &= counts.of(np.column_stack([before, words])) == 0
        at, decoys = at[usable], decoys[usable]
        if model.vocabulary is not counts.vocabulary:
            decoys = model.vocabulary.ids(counts.vocabulary)[decoys]

        errors, cases = np.zeros((2, len(ids)))
        cases[at] = 1
        for span in blocks(len(at), model.most_histories):
            histories = Histories(test, at[span])
            true = model.probabilities(histories, test.tokens[at[span]])
            false = model.probabilities(histories, decoys[span])
            errors[at[span]] = np.where(np.isclose(true, false, 1e-9, 0), 0.5, true < false)
        return np.column_stack([test.sum_by_sentence(errors), test.sum_by_sentence(cases)])

    def partners(self, frequencies: np.ndarray) -> np.ndarray:
        """For each id, the word next to it in frequency, or UNK if it has none."""
        words = np.flatnonzero(frequencies[len(SPECIAL) :]) + len(SPECIAL)
        words = np.random.default_rng(self.seed).permutation(words)
        words = words[np.argsort(-frequencies[words], kind="stable")]
        pairs = words[: len(words) // 2 * 2].reshape(-1, 2)
        partners = np.full(len(frequencies), UNK, np.int32)
        partners[pairs] = pairs[:, ::-1]
        return partners

    def summary(self, sums: np.ndarray) -> dict[str, float | None]:
        errors, cases = sums.tolist()
        return {
            "pseudo_word_error": errors / cases if cases else None,
            "pseudo_word_cases": int(cases),
        }


@hookimpl
def lmcore_evaluators() -> list[type[Evaluator]]:
    return [PseudoWords]
