"""Linear interpolation of whole models: P(w|h) = sum_k weight_k P_k(w|h).

The vocabulary is the union of theirs. A model gives nothing to a word that it lacks, and reads
that word as `<unk>` in a history, so each still sums to 1 over the union.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lmcore.base.errors import InputError
from lmcore.model import Histories, Model, Step
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.masses import probability
from lmcore.ngrams.static import static_mixture
from lmcore.states import Predictor, Recoded, carry, ids_kept
from lmcore.storage.stored import require
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, EOS, UNK, Vocabulary

MIN_WEIGHT = 1e-6
"""A fitted weight stays above this, so that no model's words become impossible."""


@dataclass(eq=False, repr=False)
class LinearMixture(Model, kind="linear-mixture"):
    """A sum of models with fixed weights, over all their words. Build with `of`."""

    vocabulary: Vocabulary
    models: list[Model]
    ids: list[np.ndarray]
    """For each model, its own id of each word of `vocabulary`, or -1 if it lacks the word."""
    weights: list[float]

    def __post_init__(self) -> None:
        super().__post_init__()
        for model, ids, weight in zip(self.models, self.ids, self.weights, strict=True):
            require(ids, np.int32, len(self.vocabulary))
            own = np.sort(ids[ids != -1])
            if not np.array_equal(own, np.arange(len(model.vocabulary))) or not weight > 0:
                raise ValueError("each model of a mixture has a weight, and a place for each word")
        if abs(sum(self.weights) - 1) > 1e-9:
            raise ValueError("the weights of a mixture sum to 1")
        self._kept = [ids_kept(model) for model in self.models]
        self._states = [
            [Recoded(own, model.vocabulary, ids) for own in model.stateful()]
            for model, ids in zip(self.models, self.ids, strict=True)
        ]
        self.predicts_end = any(model.predicts_end for model in self.models)

    def built_on(self) -> list[Model]:
        return self.models

    def stateful(self) -> list[Predictor]:
        return [state for states in self._states for state in states]

    @classmethod
    def of(cls, models: Sequence[Model], weights: Sequence[float] | None = None) -> Self:
        """With weights in proportion to those given, or equal."""
        vocabulary, ids = _union([model.vocabulary for model in models])
        shares = np.ones(len(models)) if weights is None else np.array(weights, np.float64)
        return cls(vocabulary, list(models), ids, (shares / shares.sum()).tolist())

    @staticmethod
    def check_weights(weights: Sequence[float], models: int) -> None:
        """Refuse weights that a user gave, unless there is one for each model and they sum to 1."""
        if len(weights) != models:
            raise InputError(f"give a weight for each of the {models} models, not {len(weights)}")
        if not all(weight > 0 for weight in weights):
            raise InputError("each weight is above 0. Leave out a model that should have none.")
        if not abs(sum(weights) - 1) <= 0.011:  # thirds may be written 0.33
            raise InputError(f"the weights sum to {sum(weights):g}, not 1")

    def fitted(self, text: Corpus) -> Self:
        """With the weights that make the known words of `text` likeliest.

        Unknown words do not count, or a model would earn weight just by expecting many of them.
        """
        text = text.recode(self.vocabulary)
        known = (text.tokens != BOS) & (text.tokens != UNK)
        return replace(self, weights=fit_weights(self.by_model(text)[:, known]).tolist())

    def by_model(self, text: Corpus) -> np.ndarray:
        """A row for each model, with its probability of each of `text.tokens`."""
        rows = np.empty((len(self.models), len(text.tokens)))
        for row, model, ids in zip(rows, self.models, self.ids, strict=True):
            own = ids[text.tokens]
            row[:] = probability(model.score(_in_words_of(model, own, text.documents)))
            row[(own < 0) | (own == EOS) & (not model.predicts_end)] = 0
        return rows

    def score(self, text: Corpus) -> np.ndarray:
        with np.errstate(divide="ignore"):
            scores = np.log10(np.einsum("k,ki->i", self.weights, self.by_model(text)))
        scores[(text.tokens == BOS) | (text.tokens == EOS) & (not self.predicts_end)] = 0
        return scores

    def matched_orders(self, text: Corpus) -> np.ndarray:
        orders = np.zeros(len(text.tokens), np.int8)
        for model, ids in zip(self.models, self.ids, strict=True):
            own = ids[text.tokens]
            found = model.matched_orders(_in_words_of(model, own, text.documents))
            np.maximum(orders, found, out=orders, where=own >= 0)
        return orders

    def _views(self, histories: Histories) -> Iterator[tuple[Model, np.ndarray, float, Histories]]:
        """Each model, with the histories in its own ids."""
        columns = self.models, self.ids, self.weights, self._kept, self._states
        for model, ids, weight, kept, states in zip(*columns, strict=True):
            if (model.vocabulary is self.vocabulary and not states) or not len(histories):
                yield model, ids, weight, histories
                continue
            text, positions = histories.text, histories.positions
            start, stop = int(histories.document_starts().min()), int(positions.max()) + 1
            if kept is not None:  # translate no more of the text than is read
                start = max(start, int(positions.min()) - kept)
            documents = np.unique(text.documents.clip(start, stop)) - start
            own = _in_words_of(model, ids[text.tokens[start:stop]], documents)
            for state in states:
                carry(state.own, own, positions - start, histories.states(state))
            yield model, ids, weight, Histories(own, positions - start)

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        total = np.zeros(len(words))
        for model, ids, weight, seen in self._views(histories):
            own = ids[words]
            total += weight * (own >= 0) * model.probabilities(seen, np.maximum(own, UNK))
        return total

    def distributions(self, histories: Histories) -> np.ndarray:
        total = np.zeros((len(histories), len(self.vocabulary)))
        for model, ids, weight, seen in self._views(histories):
            rows = model.distributions(seen)
            if model.vocabulary is not self.vocabulary:
                rows = rows.take(np.where(ids < 0, BOS, ids), axis=1)  # that column is 0
            total += weight * rows
        return total

    def draw(self, histories: Histories, random: np.random.Generator) -> np.ndarray:
        """Draw a model by the weights, and then a word from that one alone."""
        drawn = np.empty(len(histories), np.int32)
        chosen = random.choice(len(self.models), len(histories), p=self.weights)
        for number, (model, ids, _, seen) in enumerate(self._views(histories)):
            if len(rows := np.flatnonzero(chosen == number)):
                in_union = np.argsort(ids)[-len(model.vocabulary) :]
                drawn[rows] = in_union[model.draw(seen[rows], random)]
        return drawn

    def explain(self, history: Histories, word: int) -> list[Step]:
        steps = []
        for number, (model, ids, weight, seen) in enumerate(self._views(history), 1):
            if ids[word] < 0:
                steps.append(Step(f"model {number} lacks the word", 0.0))
                continue
            found = float(model.probabilities(seen, ids[word : word + 1].copy())[0])
            details = [step.scaled(weight) for step in model.explain(seen, int(ids[word]))]
            steps.append(
                Step(f"model {number}: {weight:.3g} × {found:.3g}", weight * found, details)
            )
        return steps

    def details(self) -> dict[str, Any]:
        return {"weights": [round(weight, 6) for weight in self.weights]}

    def static(self) -> BackoffModel:
        """One table of n-grams that is exact on every n-gram of any model, and near elsewhere."""
        tables = []
        for number, model in enumerate(self.models, 1):
            try:
                tables.append(
                    model.static() if isinstance(model, LinearMixture) else BackoffModel.of(model)
                )
            except InputError as error:
                raise InputError(
                    f"model {number} cannot be merged into one table: {error}"
                ) from None
        return static_mixture(self.vocabulary, tables, self.ids, self.weights)

    def as_backoff(self) -> BackoffModel:
        if self.order == 1:
            return self.static()
        raise InputError(
            "a mixture has no exact ARPA form: each of its models backs off with a weight of its "
            "own. Save it as .lm, or write the usual approximation with `lmcore mix ... --save "
            "NAME.arpa` or the smoother's option static = true."
        )


def fit_weights(probabilities: np.ndarray) -> np.ndarray:
    """EM on a row of token probabilities for each model. The likelihood is concave in the weights.

    With g_k the mean of P_k / P, a step multiplies weight k by g_k, and the mean log-likelihood
    is within max(g) - 1 of its maximum.
    """
    weights = np.full(len(probabilities), 1 / len(probabilities))
    highest = probabilities.max(axis=0, initial=0)
    scaled = probabilities[:, highest > 0] / highest[highest > 0]
    for _ in range(2000 if scaled.size else 0):
        gains = scaled @ (1 / (weights @ scaled)) / scaled.shape[1]
        weights = np.maximum(weights * gains, MIN_WEIGHT)
        weights /= weights.sum()
        if gains.max() < 1 + 1e-6:
            break
    return weights


def _in_words_of(model: Model, ids: np.ndarray, documents: np.ndarray) -> Corpus:
    return Corpus(model.vocabulary, np.maximum(ids, UNK), documents)


def _union(vocabularies: Sequence[Vocabulary]) -> tuple[Vocabulary, list[np.ndarray]]:
    """Two Unicode forms of a word are one word, unless a model tells them apart."""
    first = vocabularies[0]
    if all(vocabulary is first for vocabulary in vocabularies):
        return first, [np.arange(len(first), dtype=np.int32)] * len(vocabularies)
    twins = any(vocabulary.has_twins() for vocabulary in vocabularies)
    key = str if twins else partial(unicodedata.normalize, "NFC")
    index: dict[str, int] = {}
    places = [
        [index.setdefault(word, len(index)) for word in map(key, vocabulary)]
        for vocabulary in vocabularies
    ]
    words = np.empty(len(index), object)
    ids = np.full((len(places), len(index)), -1, np.int32)
    for k in reversed(range(len(places))):  # the first model to have a word spells it
        words[places[k]] = vocabularies[k].words
        ids[k, places[k]] = np.arange(len(places[k]))
    imported = any(vocabulary.imported for vocabulary in vocabularies)
    written = {form: n for known in vocabularies for form, n in known.written_forms().items()}
    union = replace(Vocabulary.of(words, imported), new_share=max(vocabularies, key=len).new_share)
    return union.written_as({} if twins else written), list(ids)
