"""Linear interpolation of any models, with weights fitted by EM or given."""

from itertools import compress
from typing import Self

from pydantic import Field, model_validator

from lmcore import Model, Smoother, Training, hookimpl
from lmcore.toolkit import LinearMixture, logger


class Mixture(Smoother):
    """A weighted sum of models, trained here or read from files, over all their words."""

    name = "mixture"
    fits_weights = True

    models: list[Smoother] = Field(
        ["kneser-ney", "good-turing"],
        min_length=2,
        validate_default=True,
    )
    """The models to mix. One that exists already is { use = "file", path = "..." }."""
    weights: list[float] | None = None
    """A weight for each model, summing to 1. By default they are fitted on validation text."""
    static: bool = False
    """Merge the models into one table of n-grams: an approximation, which ARPA can hold."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights is not None:
            LinearMixture.check_weights(self.weights, len(self.models))
        return self

    def needs_validation(self) -> bool:
        return self.weights is None or any(model.needs_validation() for model in self.models)

    def memory_needed(self, tokens: int) -> int:
        return sum(model.memory_needed(tokens) for model in self.models) * (1 + 2 * self.static)

    def fit(self, data: Training) -> Model:
        weights = self.weights or self._fit_weights(data)
        mixture = LinearMixture.of([data.fit(model) for model in self.models], weights)
        return mixture.static() if self.static else mixture

    def _fit_weights(self, data: Training) -> list[float]:
        tuning = _tuning(data)
        mixture = LinearMixture.of([tuning.fit(model) for model in self.models])
        if tuning.valid is None or not len(tuning.valid.tokens):
            logger.warning("The mixture has no validation text, so its weights are equal.")
            return mixture.weights
        weights = mixture.fitted(tuning.valid).weights
        shares = (f"{m.name} {w:.3f}" for m, w in zip(self.models, weights, strict=True))
        logger.info(f"Mixture weights: {', '.join(shares)}.")
        return weights


def _tuning(data: Training) -> Training:
    """Words that only the held-out text has must be unknown there, as new words will be later.

    `data.tuning` spells them `<unk>`, but a mixture with a file's words reads the original text.
    Known but uncounted, they would earn weight for a model that favours such words.
    """
    tuning = data.tuning
    kept = (tuning.corpus.frequencies > 0) | (data.corpus.frequencies == 0)
    if kept.all():
        return tuning
    return tuning.in_vocabulary(data.vocabulary.with_words(compress(data.vocabulary, kept)))


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Mixture]
