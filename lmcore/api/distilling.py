"""Turning any model of the sentence into a table of n-grams, which decoders can load."""

import logging
from typing import Any

import numpy as np

from lmcore.api.adapting import Source, figures, opened
from lmcore.api.language_model import LanguageModel
from lmcore.base.errors import InputError
from lmcore.ngrams.distilling import base_table, distilled
from lmcore.ngrams.pruning import entropy_prune
from lmcore.storage.snapshot import mapped_files
from lmcore.text.corpus import Corpus
from lmcore.text.reader import read_corpus
from lmcore.text.sources import Text

logger = logging.getLogger(__name__)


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
    return LanguageModel(
        table, teacher.preprocessor, {**teacher.recipe, "distillation": how}
    ), report


def base_name(teacher: LanguageModel) -> str:
    """The smoother of the table that the teacher refines, or "base" if its recipe does not say."""
    recipe: Any = teacher.recipe.get("smoother")
    while isinstance(recipe, dict) and "base" in recipe:
        recipe = recipe["base"]
    known = isinstance(recipe, dict) and "distillation" not in teacher.recipe
    return str(recipe.get("use", "base")) if known else "base"
