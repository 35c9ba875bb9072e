"""From text and options to a LanguageModel, within a memory bound."""

import logging
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from lmcore.api.adapting import figures
from lmcore.api.language_model import LanguageModel
from lmcore.api.loading import load
from lmcore.api.model_files import format_to_write, save_model
from lmcore.api.resources import BASELINE, Resources, fit_in_memory
from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_SHARD_TOKENS
from lmcore.components.discounting import Discounting
from lmcore.components.registry import with_files
from lmcore.components.smoother import Smoother, checked_fit, choose_smoother
from lmcore.components.training import Training
from lmcore.formats.count_file import read_counts, write_counts
from lmcore.held_out.splits import CorpusOptions, Splits, files_apart, read_splits
from lmcore.options import listed
from lmcore.storage import container
from lmcore.storage.files import PathLike
from lmcore.storage.kind import Kind
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate
from lmcore.text.input import Input, inputs
from lmcore.text.keywords import with_keywords
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sources import Text, named_files
from lmcore.text.vocabulary import BOS, EOS
from lmcore.text.word_list import read_word_list

logger = logging.getLogger(__name__)


class TrainOptions(CorpusOptions, Resources):
    """All that `train` takes besides the smoother."""

    seed: int = Field(0, ge=0)
    """The seed of anything random."""


@with_keywords(TrainOptions)
def train(
    text: Text,
    order: int | None = None,
    smoother: str | dict[str, Any] | Smoother = defaults.SMOOTHER,
    *,
    valid: Text | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    **options: Any,
) -> LanguageModel:
    """Train a language model: `train("train.txt", order=4, lowercase=True, prune=[0, 0, 1])`.

    Any other keyword is an option of the smoother. `lmcore plugins NAME` lists them.

    Args:
        text: A path, a glob, a list of paths, or any iterable of sentences (strings or word lists).
        order: The length of the n-grams. The default is the smoother's own, which is usually 3.
        smoother: A name from `lmcore plugins`, a table `{"use": name, ...}` or a `Smoother`.
        valid: Text to fit weights on. Without it, a smoother that needs some holds it out.
        vocabulary: A fixed list of words, or a file of them. Other words become `<unk>`.
        plugins: Local plugin files to load.
    """
    # Options are checked strictly, so numpy's numbers, as from `np.arange`, become Python's.
    options = {
        name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for name, value in (options if order is None else options | {"order": order}).items()
    }
    own = {name: options.pop(name) for name in TrainOptions.model_fields if name in options}
    files = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    chosen = choose_smoother(smoother, options, with_files(map(Path, files)))
    with _training(text, chosen, TrainOptions.parse(own), valid, vocabulary) as data:
        trained = fitted(chosen, data)
        if data.workspace.on_disk:  # its files are about to be deleted
            return container.mapped_copy(trained, data.workspace.temp)
        return trained


def train_to_file(
    path: Path,
    text: Text | Splits,
    smoother: Smoother,
    options: TrainOptions,
    valid: Text | None = None,
    vocabulary: PathLike | None = None,
    quantize: int | None = None,
) -> str:
    """Train a model, save it and describe it. A name that cannot hold it is refused first."""
    if format_to_write(path, quantize) is not Kind.MODEL and not smoother.may_be_arpa:
        raise InputError(
            f"'{smoother.name}' has no exact ARPA form. Save it as .lm. A model that reads only "
            "the sentence can also be distilled into a table: --smoother "
            f"{defaults.DISTILLING_SMOOTHER} --set base.use={smoother.name}, or lmcore distill."
        )
    with _training(text, smoother, options, valid, vocabulary) as data:
        lm = fitted(smoother, data)
        save_model(lm, path, quantize, data.workspace)
        if quantize and (held := data.valid):
            saved = figures(load(path).model, held)["perplexity"]
            logger.info(f"Quantised, its perplexity on the validation text is {saved or inf:.2f}.")
    facts = [smoother.name, f"order {lm.order}", f"vocabulary {len(lm.vocabulary):,}"]
    if ngrams := sum(lm.model.details().get("ngrams", [])):
        facts.append(f"{ngrams:,} n-grams")
    return f"{', '.join(facts)}, from {lm.recipe['text']['words']:,} words"


def count_to_file(
    path: Path, text: Text, order: int | None, options: TrainOptions, vocabulary: PathLike | None
) -> None:
    """Write the text's n-gram counts, within the memory that a back-off smoother would take."""
    counter = Discounting.parse({} if order is None else {"order": order})
    flags = Preprocessor.of(options).flags()
    if not (flags or vocabulary or options.max_vocabulary or (options.min_count or 1) > 1):
        # Other tools compare bytes, so keep the text's spellings. `train` composes them itself.
        options = options.model_copy(update={"normalize": False})
    with _training(text, counter, options, None, vocabulary) as data:
        write_counts(data.counts(counter.order), path)
    if flags:
        logger.warning(f"Count files cannot hold text settings. Train with: {' '.join(flags)}")


def fitted(smoother: Smoother, data: Training) -> LanguageModel:
    """The smoother's model of this text, with its text settings and its recipe."""
    model = checked_fit(smoother, data)
    counts = data.frequencies()
    words = int(counts.sum() - counts[BOS] - counts[EOS])
    text = {
        "words": words,
        "sentences": int(counts[EOS]),
        "unknown_rate": expected_unknown_rate(counts),
    }
    return LanguageModel(model, data.preprocessor, {"smoother": smoother.recipe(), "text": text})


@contextmanager
def _training(
    text: Text | Splits,
    smoother: Smoother,
    options: TrainOptions,
    valid: Text | None,
    vocabulary: PathLike | Iterable[str] | None,
) -> Iterator[Training]:
    """What the smoother learns from. Any arrays on disk, the model's too, are deleted on exit."""
    if valid is not None and not smoother.needs_validation():
        logger.info(f"'{smoother.name}' fits no weights, so it has no use for validation text.")
    if not isinstance(text, Splits):
        files = inputs([Path(name) for name in listed(text)] if options.counts else text, options)
        if files and files[0].kind is Kind.COUNTS:
            yield _from_counts(files, smoother, options, vocabulary)
            return
        text = files_apart(files, named_files(valid or []), listed(text)) if files else text
    with options.workspace(smoother) as workspace:
        most = _most_tokens(smoother, workspace.memory or 0)
        if isinstance(splits := text, Splits):  # an experiment has read them, in memory
            splits.train.tokens = workspace.collect([splits.train.tokens], np.int32, most)  # type: ignore[assignment]
        else:
            splits = read_splits(
                splits,
                valid,
                None,
                options,
                "tune" if smoother.needs_validation() else "count",
                vocabulary=vocabulary,
                seed=options.seed,
                workspace=workspace,
                most_in_memory=most,
            )
        fit_in_memory(smoother, splits.train, workspace)
        order = smoother.highest_order()
        yield Training(splits, order=order, seed=options.seed, workspace=workspace)


def _from_counts(
    files: list[Input],
    smoother: Smoother,
    options: TrainOptions,
    vocabulary: PathLike | Iterable[str] | None,
) -> Training:
    if not isinstance(smoother, Discounting) or smoother.needs_validation():
        raise InputError(f"'{smoother.name}' needs the text itself, not its counts")
    if options.memory or options.scheduler:
        raise InputError("count files are read in memory: leave out --memory and --scheduler")
    preprocessor = Preprocessor.of(options)
    fixed = read_word_list(vocabulary, preprocessor, options.encoding)
    choose = partial(options.choose, fixed=fixed)
    counts = read_counts(files, smoother.order, choose, preprocessor)
    no_text = Corpus.of(counts.vocabulary, [])
    return Training(no_text, counts=counts, seed=options.seed, preprocessor=preprocessor)


def _most_tokens(smoother: Smoother, bound: int) -> int:
    """The longest text that the smoother can take in memory."""
    sizes = range(1, MAX_SHARD_TOKENS + 1)
    return bisect_right(sizes, bound - BASELINE, key=smoother.memory_needed)
