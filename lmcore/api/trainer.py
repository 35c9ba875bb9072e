"""From text and options to a LanguageModel, within a memory bound."""

import logging
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from lmcore.api.language_model import LanguageModel
from lmcore.api.saving import format_to_write, save_model
from lmcore.base import defaults
from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.limits import MAX_SHARD_TOKENS
from lmcore.base.threads import blocks, parallel_map
from lmcore.components.base import as_table
from lmcore.components.discounting import Discounting
from lmcore.components.registry import with_files
from lmcore.components.smoother import Smoother
from lmcore.components.training import Training
from lmcore.formats.count_file import read_counts, write_counts
from lmcore.storage import container
from lmcore.storage.cluster import connect
from lmcore.storage.files import PathLike
from lmcore.storage.kind import Kind
from lmcore.storage.memory import SMALLEST_BOUND, default_bound, parse_size, size_text
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate
from lmcore.text.held_out import files_apart, once
from lmcore.text.input import Input, inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.raw_text import hint_at_settings, warn_if_unsegmented
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading, TextSettings
from lmcore.text.sources import Text, named_files
from lmcore.text.vocabulary import BOS, EOS, Vocabulary
from lmcore.text.word_list import VocabularyLimits, read_word_list

logger = logging.getLogger(__name__)

_BASELINE = 300 << 20  # bytes for Python, numba, a vocabulary and buffers


class TrainOptions(TextSettings, Reading, VocabularyLimits):
    """All that `train` takes besides the smoother."""

    seed: int = Field(0, ge=0)
    """The seed of anything random."""
    memory: int | str | None = None
    """A bound on resident memory: bytes, or a size such as "2G"."""
    temp: Path | str | None = None
    """The folder for temporary files."""
    scheduler: str | None = None
    """The address of a Dask scheduler, or "local"."""

    def bound(self) -> int:
        """`memory` in bytes, or what this machine can spare."""
        if self.memory is None:
            return max(default_bound(), SMALLEST_BOUND)
        if (bound := parse_size(self.memory)) < SMALLEST_BOUND:
            raise InputError(f"--memory must be at least {size_text(SMALLEST_BOUND)}")
        return bound


def train(
    text: Text,
    order: int | None = None,
    smoother: str | dict[str, Any] | Smoother = defaults.SMOOTHER,
    *,
    valid: Text | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int = 1,
    max_vocabulary: int | None = None,
    tokenizer: str = "whitespace",
    tokenizer_model: PathLike | None = None,
    language: str | None = None,
    lowercase: bool = False,
    uppercase: bool = False,
    digits: bool = False,
    sentences: bool = False,
    normalize: bool = True,
    encoding: str = "utf-8",
    documents: str = "blank-line",
    field: str | None = None,
    unwrap: bool = False,
    counts: bool | None = None,
    seed: int = 0,
    memory: int | str | None = None,
    temp: PathLike | None = None,
    scheduler: str | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    **smoother_options: Any,
) -> LanguageModel:
    """Train a language model: `train("train.txt", order=4, lowercase=True, prune=[0, 0, 1])`.

    Args:
        text: A path, a glob, a list of paths, or any iterable of sentences (strings or word lists).
        order: The length of the n-grams. The default is the smoother's own, which is usually 3.
        smoother: A name from `lmcore plugins`, a table `{"use": name, ...}` or a `Smoother`.
        valid: Text to fit weights on. Without it, a smoother that needs some holds it out.
        vocabulary: A fixed list of words, or a file of them. Other words become `<unk>`.
        min_count: Words seen less often become `<unk>`.
        max_vocabulary: Keep only this many of the commonest words.
        tokenizer: "whitespace", "fr", "en", "nltk", "char" or "sentencepiece".
        tokenizer_model: The model file of the sentencepiece tokeniser.
        language: A code such as "de", for that language's sentence ends and case folding.
        lowercase: Fold case.
        uppercase: Fold to upper case.
        digits: Replace each digit by 0.
        sentences: Split lines into sentences.
        normalize: Compose accents (Unicode NFC).
        encoding: The encoding of the files.
        documents: What ends a document: "blank-line", "file" or "line".
        field: The field or column that holds the text.
        unwrap: Join hard-wrapped lines into paragraphs.
        counts: Whether the files hold n-gram counts. By default their first lines decide.
        seed: The seed of anything random.
        memory: Stay near this many bytes, or a size such as "2G", by working on disk.
        temp: The folder for temporary files.
        scheduler: Count on the Dask cluster at this address; "local" starts one.
        plugins: Local plugin files to load.
        **smoother_options: The smoother's own, such as `prune`. `lmcore plugins NAME` lists them.
    """
    options = _python_values(
        min_count=min_count,
        max_vocabulary=max_vocabulary,
        tokenizer=tokenizer,
        tokenizer_model=tokenizer_model,
        language=language,
        lowercase=lowercase,
        uppercase=uppercase,
        digits=digits,
        sentences=sentences,
        normalize=normalize,
        encoding=encoding,
        documents=documents,
        field=field,
        unwrap=unwrap,
        counts=counts,
        seed=seed,
        memory=memory,
        temp=temp,
        scheduler=scheduler,
    )
    if order is not None:
        smoother_options["order"] = order
    files = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    chosen = choose_smoother(smoother, _python_values(**smoother_options), files)
    with _training(text, chosen, TrainOptions.parse(options), valid, vocabulary) as data:
        trained = fitted(chosen, data)
        if data.workspace.on_disk:
            # The workspace is about to be deleted. A mapped file stays readable after that.
            path = data.workspace.path()
            container.write(path, trained)
            trained = container.read(container.opened(path, copy=False), verify=False)
        return trained


def train_to_file(
    path: Path,
    text: Text,
    smoother: Smoother,
    options: TrainOptions,
    valid: Text | None = None,
    vocabulary: PathLike | None = None,
    read: Training | None = None,
    quantize: int | None = None,
) -> str:
    """Train a model, save it and describe it. A name that cannot hold it is refused first.

    `read` is the text, if an experiment has already read and split it.
    """
    if format_to_write(path, quantize) is not Kind.MODEL and not smoother.may_be_arpa:
        raise InputError(
            f"'{smoother.name}' has no exact ARPA form. Save it as .lm. A model that reads only "
            "the sentence can also be distilled into a table: --smoother "
            f"{defaults.DISTILLING_SMOOTHER} --set base.use={smoother.name}, or lmcore distill."
        )
    with _training(text, smoother, options, valid, vocabulary, read) as data:
        lm = fitted(smoother, data)
        save_model(lm, path, quantize, data.workspace)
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
    if not (flags or vocabulary or options.max_vocabulary or options.min_count > 1):
        # Other tools compare bytes, so keep the text's spellings. `train` composes them itself.
        options = options.model_copy(update={"normalize": False})
    with _training(text, counter, options, None, vocabulary) as data:
        write_counts(data.counts(counter.order), path)
    if flags:
        logger.warning(f"Count files cannot hold text settings. Train with: {' '.join(flags)}")


def _python_values(**options: Any) -> dict[str, Any]:
    """Options are checked strictly, so numpy's numbers, as from `np.arange`, become Python's."""
    return {
        name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for name, value in options.items()
    }


def choose_smoother(
    smoother: Any, options: dict[str, Any], plugins: Iterable[PathLike]
) -> Smoother:
    """The smoother for a name, a table or a `Smoother`. `options` replace its own."""
    registry = with_files([Path(file) for file in plugins])
    if isinstance(smoother, Smoother):
        if not options:
            return smoother
        own = smoother.recipe()
        del own["use"]
        return type(smoother).parse(_merged(own, options), registry=registry)
    table = as_table(smoother)
    return Smoother.parse(
        _merged(table, options) if isinstance(table, dict) else table, registry=registry
    )


def _merged(table: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A copy of the table with these options set, in nested tables too."""
    table = dict(table)
    if "order" in options:  # nested smoothers that shared the old order take the new one
        for name, inner in table.items():
            if isinstance(inner, dict) and inner.get("order", 0) == table.get("order"):
                table[name] = _merged(inner, {"order": options["order"]})
    for name, value in options.items():
        inner = table.get(name)
        refines = isinstance(inner, dict) and isinstance(value, dict) and "use" not in value
        table[name] = _merged(inner, value) if refines else value  # type: ignore[arg-type]
    return table


def fitted(smoother: Smoother, data: Training) -> LanguageModel:
    """The smoother's model of this text, with its text settings and its recipe."""
    model = data.fit(smoother)
    counts = data.frequencies()
    words = int(counts.sum() - counts[BOS] - counts[EOS])
    text = {
        "words": words,
        "sentences": int(counts[EOS]),
        "unknown_rate": expected_unknown_rate(counts),
    }
    return LanguageModel(model, data.preprocessor, {"smoother": smoother.recipe(), "text": text})


def read_training(
    text: Text,
    options: TrainOptions,
    valid: Text | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    *,
    order: int = 1,
    workspace: Workspace | None = None,
    most_in_memory: int | None = None,
    fits_weights: bool = False,
) -> Training:
    """Read a text and choose its vocabulary: `read_training(paths, TrainOptions(min_count=2))`.

    `order` is the highest that will be counted. Past `most_in_memory` tokens, the text goes to
    the disk of `workspace`. With `fits_weights`, a text that was given twice over counts once.
    """
    preprocessor, workspace = Preprocessor.of(options), workspace or Workspace()
    fixed = _word_list(vocabulary, preprocessor, options)
    held = None if valid is None else read_corpus(valid, preprocessor, options)
    if valid is not None and (files := named_files(text)):
        named: Any = [text] if isinstance(text, str | os.PathLike) else text
        text = files_apart(files, named_files(valid), (Path(name).expanduser() for name in named))
    text = (found := inputs(text, options)) or text
    hint_at_settings(found, preprocessor, options)
    corpus = read_corpus(text, preprocessor, options, workspace, most_in_memory)
    warn_if_unsegmented(corpus, preprocessor)
    corpus = once(corpus, workspace) if fits_weights else corpus
    corpus = _renumbered(corpus, options, fixed, workspace)
    return Training(
        corpus, held, order=order, seed=options.seed, preprocessor=preprocessor, workspace=workspace
    )


@contextmanager
def _training(
    text: Text,
    smoother: Smoother,
    options: TrainOptions,
    valid: Text | None,
    vocabulary: PathLike | Iterable[str] | None,
    read: Training | None = None,
) -> Iterator[Training]:
    """What the smoother learns from. Any arrays on disk, the model's too, are deleted on exit."""
    works_on_disk = smoother.memory_needed_on_disk(0) is not None
    if options.scheduler and not works_on_disk:
        raise InputError(f"'{smoother.name}' trains in one process's memory: leave out --scheduler")
    text = (files := inputs(text, options)) or text
    if valid is not None and not smoother.needs_validation():
        logger.info(f"'{smoother.name}' fits no weights, so it has no use for validation text.")
    if options.counts or (files and files[0].kind is Kind.COUNTS):
        files = files or inputs([Path(name) for name in text], options)  # type: ignore[arg-type,union-attr]
        yield _from_counts(files, smoother, options, vocabulary)
        return

    bound = options.bound()
    with ExitStack() as stack:
        workspace = stack.enter_context(Workspace(bound, options.temp))
        if options.scheduler:
            cluster = workspace.cluster = stack.enter_context(connect(options.scheduler, bound))
            workspace.spill()
            cluster.require(paths=[workspace.folder], hint="Put --temp on storage that they share.")
        order, most = smoother.highest_order(), _most_tokens(smoother, bound)
        data = read or read_training(
            text,
            options,
            valid,
            vocabulary,
            order=order,
            workspace=workspace,
            most_in_memory=most,
            fits_weights=smoother.needs_validation(),
        )
        if read:
            data = _adopted(read, options, vocabulary, workspace, most)
            data.order = order
        if not works_on_disk:
            _announce_memory(smoother, len(data.corpus.tokens), most, bound)
        elif workspace.on_disk:
            _prepare_for_disk(smoother, data, bound)
        yield data


def _adopted(
    data: Training,
    options: TrainOptions,
    vocabulary: PathLike | Iterable[str] | None,
    workspace: Workspace,
    most_in_memory: int,
) -> Training:
    """An experiment's text, under the flags that an experiment file has no setting for."""
    if vocabulary or options.max_vocabulary:
        raw = data.corpus.original or data.corpus
        fixed = _word_list(vocabulary, data.preprocessor, options)
        data = data.in_vocabulary(options.choose(raw.vocabulary, raw.frequencies, fixed))
    data.workspace = workspace
    tokens: Any = workspace.collect([data.corpus.tokens], np.int32, most_in_memory)
    data.corpus.tokens = tokens
    return data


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
    choose = partial(options.choose, fixed=_word_list(vocabulary, preprocessor, options))
    counts = read_counts(files, smoother.order, choose, preprocessor)
    no_text = Corpus.of(counts.vocabulary, [])
    return Training(no_text, counts=counts, seed=options.seed, preprocessor=preprocessor)


def _word_list(
    source: PathLike | Iterable[str] | None, preprocessor: Preprocessor, reading: Reading
) -> Vocabulary | None:
    return None if source is None else read_word_list(source, preprocessor, reading.encoding)


def _most_tokens(smoother: Smoother, bound: int) -> int:
    """The longest text that the smoother can take in memory."""
    sizes = range(1, MAX_SHARD_TOKENS + 1)
    return bisect_right(sizes, bound - _BASELINE, key=smoother.memory_needed)


def _prepare_for_disk(smoother: Smoother, data: Training, bound: int) -> None:
    if needed := smoother.memory_needed_on_disk(len(data.corpus.tokens)):
        if _BASELINE + needed > bound:
            raise LmcoreError(
                f"even on disk, '{smoother.name}' needs about {size_text(_BASELINE + needed)} of "
                f"memory for this text, and the bound is {size_text(bound)}. Raise --memory."
            )
        data.corpus.tokens = data.corpus.tokens[:]
    if not data.workspace.cluster:
        logger.info(
            f"To stay within {size_text(bound)}, this works on disk in {data.workspace.temp}."
        )


def _announce_memory(smoother: Smoother, tokens: int, most: int, bound: int) -> None:
    needed = size_text(_BASELINE + smoother.memory_needed(tokens))
    message = (
        f"'{smoother.name}' keeps everything in memory, and needs about {needed} for this text"
    )
    if tokens > most:
        raise LmcoreError(
            f"{message}, but the bound is {size_text(bound)}. Raise --memory, use less text, or "
            f"choose a back-off smoother such as {defaults.SMOOTHER}, which can work on disk."
        )
    logger.info(f"{message}.")


def _renumbered(
    corpus: Corpus, limits: VocabularyLimits, fixed: Vocabulary | None, workspace: Workspace
) -> Corpus:
    """The corpus in its final vocabulary. Its tokens are overwritten, since they may be on disk."""
    vocabulary = limits.choose(corpus.vocabulary, corpus.frequencies, fixed)
    ids = vocabulary.ids(corpus.vocabulary)

    def renumber(span: slice) -> None:
        corpus.tokens[span] = ids.take(corpus.tokens[span])

    parallel_map(renumber, blocks(len(corpus.tokens), workspace.block), workspace.threads)
    # A fresh copy of the vocabulary drops its lookup tables, which counting has no use for.
    return Corpus(replace(vocabulary), corpus.tokens, corpus.documents)
