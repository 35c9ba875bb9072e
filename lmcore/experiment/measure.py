"""Fitting and evaluating one run of a row, in this process or on a cluster's worker."""

import hashlib
import threading
import zlib
from dataclasses import dataclass, field, replace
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
from lmcore.components.smoother import Smoother, checked_fit
from lmcore.components.source import SimilaritySource
from lmcore.components.training import VALIDATION, Training
from lmcore.experiment.config import Experiment, Row, parse_experiment
from lmcore.experiment.fair import fair, mean_sum
from lmcore.experiment.texts import for_picking, reduced, splits_of, training_sizes
from lmcore.held_out.splits import Splits
from lmcore.model import Model, perplexity_of
from lmcore.storage.container import stored_size
from lmcore.storage.memory import default_bound, size_text
from lmcore.storage.stored import Stored
from lmcore.text.corpus import Corpus
from lmcore.thesaurus import Thesaurus

_MOST_CORRECTED = 1.01  # past this mean sum, a file is too far from a distribution to be ranked
_CHECKED_PROBABILITIES = 4_000_000  # histories times words


class Run(NamedTuple):
    """One fit of the row `experiment.fitted[number]`, on `words` words of text, with one seed."""

    number: int
    words: int
    seed: int
    save: Path | None = None
    """Where to save the model."""


@dataclass(eq=False)
class RunResult(Stored, kind="measurement"):
    """All that is kept of a model once it has been evaluated."""

    train_words: int
    error: str | None = None
    input_error: bool = False
    statistics: list[Any] = field(default_factory=list)
    """Each evaluator's matrix, with a row per test sentence or per item of its own."""
    uncorrected: list[Any] = field(default_factory=list)
    """The same for the model as it is, if `statistics` are those of its `Fair` form."""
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
    """The mean of its sums, if that is too far above 1 to be corrected."""
    thesauri: list[dict[str, Any]] = field(default_factory=list)
    saved_as: str | None = None
    """The name of the model's file, if it was saved."""
    save_error: str | None = None


class Runner:
    """Measures runs. It keeps the text, and what was counted and fitted at one training size."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.splits = splits_of(experiment)
        self.sizes = training_sizes(self.splits.train, experiment.settings.learning_curve)
        self.main_run = self.sizes[0], experiment.settings.run_seeds[0]
        """The size and seed of the models that are saved, and that the page looks into."""
        self._prepared: tuple[tuple[int, int], Splits, Training] | None = None

    def measure(self, run: Run) -> RunResult:
        """Fit and evaluate one model. If it fails, the result has an `error`."""
        rows, number = self.experiment.fitted, run.number
        splits, data = self.prepared(run.words, run.seed)
        train_words, before = data.corpus.word_count, {}
        try:
            with progress(f"{rows[number].name:.50}"), quiet(rows[number].only_control):
                _check_memory(rows[number].smoother, data)
                before = _checksums(splits, data)
                found = self._measure(rows[number], run)
        except (Exception, SystemExit) as error:
            let_signals_pass(error)
            message = describe_error(error) or "it gave no reason"
            found = RunResult(train_words, message, isinstance(error, InputError))
        data.cache.release(
            (each for row in rows[: number + 1] for each in row.components()),
            (each for row in rows[number + 1 :] for each in row.components()),
        )
        if before and (changed := before.items() - _checksums(splits, data).items()):
            self._prepared = None
            message = f"it changed {min(changed)[0]}, which all models share. Use a .copy()."
            return RunResult(train_words, message)
        return found

    def prepared(self, words: int, seed: int) -> tuple[Splits, Training]:
        """The splits at this size and seed, in arrays of their own, and what rows learn from."""
        if self._prepared is None or self._prepared[0] != (words, seed):
            splits = reduced(self.splits, words, self.experiment.settings.learning_curve, seed)
            train, valid, test = map(_copy, (splits.train, splits.valid, splits.test))
            splits = replace(
                splits, train=train, valid=valid, test=test, whole=splits.whole and train
            )
            order = max(2, *(row.smoother.highest_order() for row in self.experiment.rows))
            self._prepared = (words, seed), splits, Training(splits, order=order, seed=seed)
        return self._prepared[1:]

    def _measure(self, row: Row, run: Run) -> RunResult:
        splits, data = self.prepared(run.words, run.seed)
        counts, smoother = data.counts(data.order), row.smoother
        if not isinstance(model := checked_fit(smoother, data, row.pick), Model):
            raise ConformanceError(f"fit() should return a Model, not {model!r:.60}")
        behind = data.cache.behind(smoother.key())
        sources = {
            source.key(): (source, data if scope is None else data.tuning)
            for (scope, _), record in behind.items()
            if isinstance(source := record.component, SimilaritySource)
        }
        assert splits.test
        test = splits.test.recode(model.vocabulary)
        total = mean_sum(model, test, _checked_sums(smoother, model, test, data))
        preprocessor = smoother.own_preprocessor(data) or data.preprocessor
        uses_validation = (None, VALIDATION) in behind or smoother.needs_validation()
        valid = data.tuning.valid if uses_validation else splits.valid
        used = [*row.components(), *(source for source, _ in sources.values())]
        found = RunResult(
            data.corpus.word_count,
            statistics=[
                checked_statistics(each, model, test, counts, preprocessor)
                for each in self.experiment.measures
            ],
            seconds=sum(record.seconds for record in behind.values()),
            size=_size(model),
            sums_to=total if total > _MOST_CORRECTED else None,
            uses_document=bool(model.uses_document),
            uses_validation=uses_validation,
            uses_outside_text=any(c.uses_outside_text() for c in used),
            predicts_end=bool(model.predicts_end),
            valid_words=valid.word_count if valid else 0,
            vocabulary_size=len(model.vocabulary),
            thesauri=[_describe(s, text.thesaurus(s), data.corpus) for s, text in sources.values()],
        )
        if not (model.predicts_end and model.vocabulary.same_words(data.vocabulary)):
            own = sorted(model.vocabulary) if model.vocabulary.listed else [str(smoother.key())]
            words = "\n".join([str(model.predicts_end), *own])
            found.other_vocabulary = hashlib.sha256(words.encode()).hexdigest()
        if (judged := fair(model, data, test, 1 if found.sums_to else total)) is not model:
            found.uncorrected, test = found.statistics, test.recode(judged.vocabulary)
            found.statistics = [
                own
                if e.has_own_items()
                else checked_statistics(e, judged, test, counts, preprocessor)
                for e, own in zip(self.experiment.measures, found.uncorrected, strict=True)
            ]
        if (run.words, run.seed) == self.main_run and not row.only_control:
            found.scores = scores_of(judged, test).astype(np.float32)
            nodes = counts.trie.walk(splits.test.tokens)
            found.longest_seen = (nodes >= 0).sum(axis=0, dtype=np.int8)
        if run.save and not smoother.is_finished(data):
            try:
                fitted(smoother, data).save(run.save)
                found.saved_as = run.save.name
            except LmcoreError as error:  # its figures still stand
                found.save_error = str(error)
        if row.pick:
            found.pick_perplexity = _pick_perplexity(smoother, data, splits.seed)
        return found


def _pick_perplexity(smoother: Smoother, data: Training, seed: int) -> float | None:
    """On validation text that the model neither counts nor fits its weights on."""
    tuning = data.tuning
    assert tuning.valid
    rest, text = for_picking(tuning.valid, seed)
    model = tuning.with_text(tuning.corpus, rest).fit(smoother)
    text = text.recode(model.vocabulary)
    model = fair(model, tuning, text, 1)
    return perplexity_of(float(model.score(text).sum()), int(model.scored(text).sum()))


def _copy(text: Any) -> Any:
    return text and replace(text, tokens=text.tokens.copy(), documents=text.documents.copy())


def _checksums(splits: Splits, data: Training) -> dict[str, int]:
    """A checksum of each array that all rows share, to notice a plugin that writes to one.

    Making them read-only would have numba compile each kernel a second time.
    """
    arrays = {"the n-gram counts": data.counts(data.order).counts} | {
        f"the {name} of the {split} text": getattr(text, name)
        for split in ("train", "valid", "test")
        if (text := getattr(splits, split))
        for name in ("tokens", "frequencies", "sentences", "documents")
    }
    return {name: zlib.crc32(np.ascontiguousarray(array).data) for name, array in arrays.items()}


def _check_memory(smoother: Smoother, data: Training) -> None:
    needed, bound = smoother.memory_needed(len(data.corpus.tokens)), default_bound()
    if needed > bound:  # a failed row is better than a killed run
        raise LmcoreError(
            f"it needs about {size_text(needed)} of memory, and {size_text(bound)} can be "
            "spared. Use less text or a lower order, or `lmcore train --memory`."
        )


def _checked_sums(smoother: Smoother, model: Model, test: Corpus, data: Training) -> np.ndarray:
    """Check the model on the test text. Returns the sums of some of its distributions."""
    finished = any(each.is_finished(data) for each in smoother.smoothers())  # a file is rounded
    samples = min(max(_CHECKED_PROBABILITIES // len(model.vocabulary), 40), 400)
    try:
        return check_distributions(model, test, samples, data.seed, IMPORTED if finished else EXACT)
    except ConformanceError as error:
        raise ConformanceError(f"it is not normalised: {error}") from None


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


_runners: dict[str, Runner] = {}
_lock = threading.Lock()


def measure_on_worker(key: str, document: dict[str, Any], folder: Path, run: Run) -> RunResult:
    """A worker keeps its text, counts and thesauri for as long as the `key` stays the same."""
    with _lock:
        if key not in _runners:
            _runners.clear()
            _runners[key] = Runner(parse_experiment(document, folder, "the experiment"))
        return _runners[key].measure(run)
