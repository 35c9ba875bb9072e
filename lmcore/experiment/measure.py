"""Fitting and evaluating one row, in this process or on a cluster's worker."""

import hashlib
import threading
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lmcore.api.trainer import fitted
from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.notices import quiet
from lmcore.base.progress import progress
from lmcore.components.conformance import (
    EXACT,
    IMPORTED,
    ConformanceError,
    check_distributions,
    checked_statistics,
)
from lmcore.components.evaluator import scores_of
from lmcore.components.registry import describe_error, let_signals_pass
from lmcore.components.smoother import Smoother
from lmcore.components.source import SimilaritySource
from lmcore.components.training import VALIDATION, Training
from lmcore.experiment.config import Candidate, Experiment, parse_experiment
from lmcore.experiment.in_memory import Trained
from lmcore.experiment.texts import Texts, read_texts, training_sizes
from lmcore.model import Model, perplexity_of
from lmcore.storage.container import stored_size
from lmcore.storage.memory import default_bound, size_text
from lmcore.storage.stored import Stored
from lmcore.text.corpus import Corpus
from lmcore.thesaurus import Thesaurus

_ROUNDING = 1.005  # a larger sum is more than rounding in a model file can explain
_CHECKED_PROBABILITIES = 4_000_000  # histories times words


class Task(NamedTuple):
    """One fit: the model `experiment.fitted[number]`, on so many words, with one seed."""

    number: int
    words: int
    seed: int
    save: Path | None = None
    """Where to save the model."""


@dataclass(eq=False)
class Measurement(Stored, kind="measurement"):
    """All that is kept of a model once it has been evaluated."""

    train_words: int
    error: str | None = None
    input_error: bool = False
    statistics: list[Any] = field(default_factory=list)
    """Each evaluator's matrix, with a row per test sentence or per item of its own."""
    scores: np.ndarray | None = None
    """The log10 probability of each test token."""
    longest_seen: np.ndarray | None = None
    """For each test token, the longest n-gram of the training text that it ends."""
    pick_perplexity: float | None = None
    seconds: float = 0.0
    size: int | None = None
    uses_document: bool = False
    uses_validation: bool = False
    uses_outside_text: bool = False
    predicts_end: bool = True
    valid_words: int = 0
    vocabulary_size: int = 0
    other_vocabulary: str | None = None
    """A hash of the model's words, if they are not the experiment's."""
    sums_to: float | None = None
    """The largest sum of a distribution that was sampled, if it is past 1 by more than rounding."""
    thesauri: list[dict[str, Any]] = field(default_factory=list)
    saved_as: str | None = None
    """The name of the model's file, if it was saved."""
    save_error: str | None = None


class Runner:
    """Measures rows. It keeps the text, and the counts and fitted parts of one training size."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.texts = read_texts(experiment)
        self.sizes = training_sizes(self.texts.train, experiment.settings.learning_curve)
        self.main_run = self.sizes[0], experiment.settings.run_seeds[0]
        """The size and seed of the models that are saved, and that the page looks into."""
        self._data: tuple[tuple[int, int], Texts, Training] | None = None

    def measure(self, task: Task) -> Measurement:
        """Fit and evaluate one model. If it fails, the result has an `error`."""
        rows, number = self.experiment.fitted, task.number
        data = self.prepared(task.words, task.seed)[1]
        train_words, before = data.corpus.word_count, {}
        try:
            with progress(f"{rows[number].name:.50}"), quiet(rows[number].only_control):
                _check_memory(rows[number].smoother, data)
                before = self._checksums(data)
                found = self._measure(rows[number], task)
        except (Exception, SystemExit) as error:
            let_signals_pass(error)
            message = describe_error(error) or "it gave no reason"
            found = Measurement(train_words, message, isinstance(error, InputError))
        data.cache.release(
            (part for row in rows[: number + 1] for part in row.components()),
            (part for row in rows[number + 1 :] for part in row.components()),
        )
        if before and (changed := before.items() - self._checksums(data).items()):
            self.texts, self._data = self.texts.restored(), None
            message = f"it changed {min(changed)[0]}, which all models share. Use a .copy()."
            return Measurement(train_words, message)
        return found

    def _checksums(self, data: Training) -> dict[str, int]:
        """A checksum of each array that all rows share, to notice a plugin that writes to one.

        Making them read-only would have numba compile each kernel a second time.
        """
        texts = self.texts.parts() | {"train": data.corpus}
        arrays = {"the n-gram counts": data.counts(data.order).counts} | {
            f"the {name} of the {part} text": getattr(text, name)
            for part, text in texts.items()
            for name in ("tokens", "frequencies", "sentences", "documents")
        }
        return {
            name: zlib.crc32(np.ascontiguousarray(array).data) for name, array in arrays.items()
        }

    def prepared(self, words: int, seed: int) -> tuple[Texts, Training]:
        """The texts at this training size and seed, and what its rows learn from."""
        if self._data is None or self._data[0] != (words, seed):
            whole = self.texts
            texts = whole.reduced(words, self.experiment.settings.learning_curve, seed)
            order = max(2, *(row.smoother.highest_order() for row in self.experiment.candidates))
            data = Training(
                texts.train,
                texts.valid,
                order=order,
                seed=seed,
                preprocessor=texts.preprocessor,
                held_out=filter(None, [whole.test, whole.valid]),
            )
            self._data = (words, seed), texts, data
        return self._data[1:]

    def _measure(self, row: Candidate, task: Task) -> Measurement:
        texts, data = self.prepared(task.words, task.seed)
        counts = data.counts(data.order)
        model = data.fit(row.smoother)
        behind = data.cache.behind(row.smoother.key())
        sources = [
            r.component for r in behind.values() if isinstance(r.component, SimilaritySource)
        ]
        if not isinstance(model, Model):
            raise ConformanceError(f"fit() should return a Model, not {model!r:.60}")
        test = self.texts.test.recode(model.vocabulary)
        sums_to = _check_model(row.smoother, model, test, data)
        preprocessor = row.smoother.own_preprocessor(data) or data.preprocessor
        found = Measurement(
            data.corpus.word_count,
            statistics=[
                checked_statistics(each, model, test, counts, preprocessor)
                for each in self.experiment.measures
            ],
            seconds=sum(record.seconds for record in behind.values()),
            size=_size(model),
            sums_to=sums_to,
            uses_document=bool(model.uses_document),
            uses_validation=VALIDATION in behind or row.smoother.needs_validation(),
            uses_outside_text=any(
                part.uses_outside_text() for part in (*row.components(), *sources)
            ),
            predicts_end=bool(model.predicts_end),
            valid_words=texts.valid.word_count if texts.valid else 0,
            vocabulary_size=len(model.vocabulary),
            thesauri=[_describe(source, data.thesaurus(source), data.corpus) for source in sources],
        )
        if not (model.predicts_end and model.vocabulary.same_words(data.vocabulary)):
            words = "\n".join([str(model.predicts_end), *sorted(model.vocabulary)])
            found.other_vocabulary = hashlib.sha256(words.encode()).hexdigest()
        if (task.words, task.seed) == self.main_run and not row.only_control:
            found.scores = scores_of(model, test).astype(np.float32)
            nodes = counts.trie.walk(self.texts.test.tokens)
            found.longest_seen = (nodes >= 0).sum(axis=0, dtype=np.int8)
        if task.save and not _is_imported(row.smoother, data):
            try:
                fitted(row.smoother, data).save(task.save)
                found.saved_as = task.save.name
            except LmcoreError as error:  # its figures still stand
                found.save_error = str(error)
        if row.pick and texts.pick and len(texts.pick[1].tokens):
            rest, judged = texts.pick
            model = data.with_text(data.corpus, rest).fit(row.smoother)
            text = judged.recode(model.vocabulary)
            scores = model.score(text)[model.scored(text)]
            found.pick_perplexity = perplexity_of(float(scores.sum()), len(scores))
        return found


def _check_memory(smoother: Smoother, data: Training) -> None:
    needed, bound = smoother.memory_needed(len(data.corpus.tokens)), default_bound()
    if needed > bound:  # a failed row is better than a killed run
        raise LmcoreError(
            f"it needs about {size_text(needed)} of memory, and {size_text(bound)} can be "
            "spared. Use less text or a lower order, or `lmcore train --memory`."
        )


def _is_imported(smoother: Smoother, data: Training) -> bool:
    """Whether it trains nothing, and gives a model from a file or from memory."""
    names_file = any(isinstance(value, Path) for _, value in smoother)
    return isinstance(smoother, Trained) or (
        names_file and data.fit(smoother).vocabulary is not data.vocabulary
    )


def _check_model(smoother: Smoother, model: Model, test: Corpus, data: Training) -> float | None:
    """Check the model on the test text. Returns its largest sum, if that is clearly above 1."""
    # A model that was read from a file comes with its own words, and with the file's rounding.
    imported = any(_is_imported(part, data) for part in smoother.smoothers())
    samples = min(max(_CHECKED_PROBABILITIES // len(model.vocabulary), 40), 400)
    sums = IMPORTED if imported else EXACT
    try:
        total = check_distributions(model, test, samples, data.seed, sums).max(initial=0)
    except ConformanceError as error:
        raise ConformanceError(f"it is not normalised: {error}") from None
    return total if total > _ROUNDING else None


def _describe(source: SimilaritySource, thesaurus: Thesaurus, train: Corpus) -> dict[str, Any]:
    """A thesaurus's hash, and the shares of training types and tokens that have neighbours."""
    weights, coverage = thesaurus.weights, thesaurus.coverage(train.frequencies)
    hashed = hashlib.sha256(weights.indptr.astype("<i8").data)
    hashed.update(weights.indices.astype("<i4").data)
    hashed.update(weights.data.astype("<f4").data)
    return {
        "source": source.recipe(),
        "types": float(coverage.types),
        "tokens": float(coverage.tokens),
        "sha256": hashed.hexdigest(),
    }


def _size(model: Model) -> int | None:
    try:
        return stored_size(model)
    except InputError:  # it cannot be saved
        return None


@dataclass(frozen=True)
class Job:
    """One row, in plain data that a worker can take."""

    run: str
    """An id for this run, so that a worker does not reuse the text of an earlier run."""
    document: dict[str, Any]
    folder: Path
    task: Task


_runners: dict[str, Runner] = {}
_lock = threading.Lock()


def run_job(job: Job) -> Measurement:
    """A worker keeps the text, counts and thesauri of its latest run from one job to the next."""
    with _lock:
        if job.run not in _runners:
            _runners.clear()
            _runners[job.run] = Runner(parse_experiment(job.document, job.folder, "the experiment"))
        return _runners[job.run].measure(job.task)
