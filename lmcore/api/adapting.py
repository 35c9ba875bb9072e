"""Making a model out of others: pruning, mixing and distilling."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lmcore.api.language_model import LanguageModel
from lmcore.api.loading import load
from lmcore.base.errors import InputError
from lmcore.base.threads import blocks
from lmcore.components.scores import Scores
from lmcore.held_out.finished import refuse_if_seen
from lmcore.model import Histories, Model, perplexity_of
from lmcore.ngrams.backoff import BackingOff, BackoffModel
from lmcore.ngrams.distilling import base_table, distilled
from lmcore.ngrams.linear import LinearMixture
from lmcore.ngrams.pruning import entropy_prune
from lmcore.ngrams.sampling import sampled_text
from lmcore.storage.files import PathLike
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading
from lmcore.text.sources import Text
from lmcore.text.vocabulary import UNK

logger = logging.getLogger(__name__)

Source = LanguageModel | PathLike


def table_of(lm: LanguageModel, refusal: str) -> BackoffModel:
    """The model's table of n-grams. `refusal` is the error for a model that does not back off."""
    try:
        return BackoffModel.of(lm.model)
    except InputError:
        if isinstance(lm.model, BackingOff):  # a KenLM binary gives its own reason
            raise
        raise InputError(refusal) from None


def prune(
    model: Source, *, threshold: float | None = None, size: int | None = None
) -> LanguageModel:
    """A smaller back-off model, pruned by relative entropy. Give `threshold` or `size`.

    Args:
        model: A `LanguageModel`, or the path of one.
        threshold: Drop each n-gram whose loss raises perplexity by a smaller share, such as 1e-7.
        size: Keep this many n-grams, of all orders together.
    """
    model = opened(model)
    table = table_of(
        model,
        "only a table of n-grams can be pruned, and this model has no such form. Train it with "
        "count pruning (the option prune), mix with --static first if it is a mixture, or use "
        "lmcore distill with --size.",
    )
    with mapped_files(model):
        pruned = entropy_prune(table, threshold, size)
    how = {"threshold": threshold} if size is None else {"size": size}
    return LanguageModel(pruned, model.preprocessor, {**model.recipe, "pruned": how})


def mix(
    models: Sequence[Source],
    *,
    valid: Text | None = None,
    weights: Sequence[float] | None = None,
    static: bool = False,
) -> LanguageModel:
    """The linear interpolation of models, over the union of their vocabularies.

    Args:
        models: Two or more `LanguageModel`s, or their paths.
        valid: Text to fit the weights on. The result has them in `recipe["weights"]`.
        weights: The weights themselves, one for each model.
        static: Merge the models into one table of n-grams: an approximation that ARPA can hold.
    """
    check_mix(models, valid is not None, weights)
    loaded = [opened(model) for model in models]
    with mapped_files(loaded):
        mixed, _ = _interpolated(loaded, valid if weights is None else None, weights)
        return as_static(mixed) if static else mixed


def mix_with_report(
    models: Sequence[LanguageModel],
    valid: Text | None,
    weights: Sequence[float] | None,
    static: bool,
    reading: Reading,
) -> tuple[LanguageModel, dict[str, Any], Corpus | None]:
    """`mix`; the `figures` of the "models", the "mixture" and any "static" form; and the text."""
    mixed, text = _interpolated(models, valid, weights, reading)
    shared = np.all([known_tokens(lm.model, text) for lm in models], axis=0) if text else None
    report: dict[str, Any] = {
        "models": [
            {"weight": weight, **figures(lm.model, text, shared)}
            for lm, weight in zip(models, mixed.recipe["weights"], strict=True)
        ],
        "mixture": figures(mixed.model, text, shared),
    }
    if not static:
        return mixed, report, text
    table = as_static(mixed)
    nats = divergence(mixed.model, table.model)
    report["static"] = {"divergence": nats, **figures(table.model, text, shared)}
    return table, report, text


def _interpolated(
    models: Sequence[LanguageModel],
    valid: Text | None,
    weights: Sequence[float] | None,
    reading: Reading | None = None,
) -> tuple[LanguageModel, Corpus | None]:
    """The mixture, and the validation text as it reads it. Standard input can be read only once."""
    preprocessor = _shared_preprocessor(models)
    mixture = LinearMixture.of([lm.model for lm in models], weights)
    if mixture.vocabulary.has_twins():
        preprocessor = replace(preprocessor, normalize=False)
    text = None if valid is None else read_corpus(valid, preprocessor, reading)
    if text and weights is None:
        for number, lm in enumerate(models, 1):
            refuse_if_seen(lm.model, f"model {number}", text, "validation", None)
        mixture = mixture.fitted(text)
    recipe: dict[str, Any] = {"mixed": [lm.recipe for lm in models], "weights": mixture.weights}
    markers, *others = (lm.recipe.get("markers", {}).items() for lm in models)
    if shared := dict(item for item in markers if all(item in other for other in others)):
        recipe["markers"] = shared
    return LanguageModel(mixture, preprocessor, recipe), text


def as_static(mixed: LanguageModel) -> LanguageModel:
    """The approximation of a result of `mix` by one table of n-grams."""
    if not isinstance(mixed.model, LinearMixture):
        raise InputError("this model is not a linear mixture")
    return LanguageModel(mixed.model.static(), mixed.preprocessor, {**mixed.recipe, "static": True})


def check_mix(models: Sequence[Source], has_text: bool, weights: Sequence[float] | None) -> None:
    """Refuse arguments that `mix` cannot use, before any model is loaded."""
    if isinstance(models, str | os.PathLike) or len(models) < 2:
        raise InputError("name at least two models to mix")
    if weights is not None:
        LinearMixture.check_weights(weights, len(models))
    elif not has_text:
        raise InputError("give --valid TEXT to fit the weights on, or the --weights themselves")


def _shared_preprocessor(models: Sequence[LanguageModel]) -> Preprocessor:
    """The text settings that the models agree on. One from ARPA has none, and takes the others'."""
    stated = [
        lm.preprocessor
        for lm in models
        if "imported" not in lm.recipe or replace(lm.preprocessor, normalize=True).flags()
    ] or [models[0].preprocessor]
    for other in stated[1:]:
        if not other.same_as(stated[0]):
            one, two = (" ".join(p.flags()) or "the defaults" for p in (stated[0], other))
            raise InputError(
                f"the models cut text differently: one with {one}, another with {two}. Train them "
                "with the same settings, or give the flags that all should use."
            )
    if len(stated) < len(models) and (flags := stated[0].flags()):
        logger.info(f"Every model gets text read with: {' '.join(flags)}")
    return stated[0]


def distill(
    model: Source, *, size: int | None = None, valid: Text | None = None, seed: int = 0
) -> LanguageModel:
    """A back-off table that imitates a model, and that ARPA and KenLM's binaries can hold.

    Args:
        model: The teacher: a `LanguageModel` that reads only the sentence, or the path of one.
        size: Keep at most this many n-grams. The default is as many as the teacher's base has.
        valid: Text to measure the result on. `recipe["distillation"]["valid"]` then has figures
            for the "teacher", its "base" pruned to the same size, and the table, or "student".
        seed: The seed of the text that is drawn from the teacher.
    """
    teacher = opened(model)
    text = None if valid is None else read_corpus(valid, teacher.preprocessor)
    with mapped_files(teacher):
        return distill_with_report(teacher, size, text, seed)[0]


def distill_with_report(
    teacher: LanguageModel, size: int | None, text: Corpus | None, seed: int
) -> tuple[LanguageModel, dict[str, Any]]:
    """`distill`, and the `figures` of the table and, if there is a text, of its rivals."""
    for name, value in ("size", 0 if size is None else size), ("seed", seed):
        if not isinstance(value, int | np.integer) or value < 0:
            raise InputError(f"{name} is a whole number that is not negative, not {value!r}")
    table = distilled(teacher.model, size and int(size), int(seed))
    how: dict[str, Any] = {"size": len(table.trie), "seed": int(seed)}
    if size and len(table.trie) < size:
        logger.info(f"The teacher has only {len(table.trie):,} n-grams that are worth keeping.")
    report = {"student": figures(table, text)}
    if text is not None:
        rivals = {"teacher": figures(teacher.model, text)}
        if base := base_table(teacher.model):
            if len(base.trie) > len(table.trie):
                base = entropy_prune(base, size=len(table.trie))
            rivals["base"] = figures(base, text)
        report = how["valid"] = rivals | report
    recipe = {**teacher.recipe, "distillation": how}
    return LanguageModel(table, teacher.preprocessor, recipe), report


def base_name(teacher: LanguageModel) -> str:
    """The smoother of the table that the teacher refines, or "base" if its recipe does not say."""
    recipe: Any = teacher.recipe.get("smoother")
    while isinstance(recipe, dict) and "base" in recipe:
        recipe = recipe["base"]
    known = isinstance(recipe, dict) and "distillation" not in teacher.recipe
    return str(recipe.get("use", "base")) if known else "base"


def figures(model: Model, text: Corpus | None, shared: np.ndarray | None = None) -> dict[str, Any]:
    """A model's number of n-grams, and its perplexities on a text and on the `shared` tokens."""
    counts = model.details().get("ngrams")
    found: dict[str, Any] = {"ngrams": sum(counts)} if counts else {}
    if text is None:
        return found
    text = text.recode(model.vocabulary)
    scores = model.score(text)
    found |= Scores(model, text, scores).summary()
    if shared is not None:
        found["perplexity_shared"] = perplexity_of(float(scores[shared].sum()), int(shared.sum()))
    return found


def known_tokens(model: Model, text: Corpus) -> np.ndarray:
    """Which of `text.tokens` the model scores as the word itself, and not as `<unk>`."""
    text = text.recode(model.vocabulary)
    return model.scored(text) & (text.tokens != UNK)


def divergence(exact: Model, other: Model, tokens: int = 500, seed: int = 0) -> float:
    """The mean Kullback-Leibler divergence in nats, after histories that `exact` draws itself."""
    text = sampled_text(exact, tokens, seed)
    total = 0.0
    for span in blocks(len(text.positions), 1 + (1 << 22) // len(exact.vocabulary)):
        histories = Histories(text, text.positions[span])
        p, q = exact.distributions(histories), other.distributions(histories)
        possible = (p > 0) & (q > 0)
        total += p[possible] @ np.log(p[possible] / q[possible])
    return max(total / len(text.positions), 0.0)


def opened(model: Source) -> LanguageModel:
    """The model itself, or the one at this path."""
    return model if isinstance(model, LanguageModel) else load(model, copy=True)
