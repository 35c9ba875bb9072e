"""Running an experiment: read the text once, measure each row, and test the differences."""

import logging
import os
import re
import uuid
from collections.abc import Generator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.progress import progress
from lmcore.components.registry import lacking_plugins
from lmcore.experiment.config import Experiment, parse_experiment, read_document
from lmcore.experiment.file_names import file_names
from lmcore.experiment.in_memory import Lines, as_options, files_or_lines
from lmcore.experiment.measure import Job, Measurement, Runner, Task, run_job
from lmcore.experiment.report import wording
from lmcore.experiment.results import Results
from lmcore.experiment.resume import SavedRows
from lmcore.experiment.rows import build_rows
from lmcore.experiment.settings import CorpusSettings
from lmcore.experiment.signature import relative, signature_of
from lmcore.experiment.texts import Texts, mismatch_warning, overlap
from lmcore.options import listed
from lmcore.storage.files import PathLike, suffix
from lmcore.storage.outputs import Output
from lmcore.storage.writing import check_output, output_folder
from lmcore.studies.bootstrap import Bootstrap, resampling_units
from lmcore.text.input import inputs
from lmcore.text.raw_text import as_flags, fitting_settings
from lmcore.text.settings import TextSettings
from lmcore.text.sources import Text

logger = logging.getLogger(__name__)

Source = Text | dict[str, Any]
_TEXTS = "train", "valid", "test"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `results` has the rows that were finished."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


def compare(
    source: Source,
    *,
    scheduler: str | None = None,
    save_models: PathLike | None = None,
    **options: Any,
) -> Results:
    """Train several models on one text, measure them on another, and test their differences.

        results = lmcore.compare("experiment.toml", order=5)
        print(results)
        print(results["kn"]["perplexity"])

    Args:
        source: An experiment's .toml file, the same tables as a dict, or text files to run the
            default models on. Given no text settings, it chooses some for raw text.
        scheduler: The address of a Dask scheduler, or "local" to start one on this machine.
        save_models: A folder to save each row's model in.
        **options: Settings that replace the experiment's own. From the top of the file: `models`,
            `order`, `baseline`, `evaluators`, `learning_curve`, `controls`, `seed`, `seeds`,
            `resamples` and `plugins`. From its `[corpus]`: `valid`, `test`, `vocabulary`,
            `min_count`, `tokenizer` and the other text settings.

    Any text may be sentences in place of files. In `models`, a trained model may be a row, and a
    class may stand for a name: `{"old": lm, "new": {"use": MySmoother, "grid": {"k": [1, 2]}}}`.

    Returns:
        A `Results`. A model that fails raises nothing: it is listed in `Results.failed`.

    Raises:
        InputError: The experiment or its text is at fault. The message lists every fault found.
    """
    return run_experiment(open_experiment(source, **options), scheduler, save_models)


def open_experiment(source: Source, **options: Any) -> Experiment:
    """Read and validate what `compare` was given."""
    folder, name = Path.cwd(), "the experiment"
    chooses_settings = False
    if isinstance(source, dict):
        document = dict(source)
        if isinstance(document.get("corpus"), dict):
            document["corpus"] = _with_lines(document["corpus"])
    else:
        text = files_or_lines(source)
        paths = [] if isinstance(text, Lines) else listed(text)
        if not any(suffix(path) == ".toml" for path in paths):
            _refuse_misnamed(paths)
            models = {model: model for model in defaults.COMPARED_SMOOTHERS}
            document, name = (
                {"corpus": {"train": paths or text}, "models": models},
                "the comparison",
            )
            chooses_settings = options.keys().isdisjoint([*TextSettings.model_fields, "unwrap"])
        elif len(paths) > 1:
            raise InputError("give either one experiment file or text files")
        else:
            document, name = read_document(paths[0]), str(paths[0])
            folder = Path(paths[0]).absolute().parent
    # Paths given here are the caller's, not relative to the experiment file.
    options = _with_lines(options)
    for key in options.keys() & {*_TEXTS, "tokenizer_model", "plugins"}:
        options[key] = _absolute(options[key])
    if isinstance(options.get("vocabulary"), str | os.PathLike):  # a list holds words
        options["vocabulary"] = _absolute(options["vocabulary"])
    if isinstance(source, dict):
        document = as_options(document)
    options = as_options(options)
    corpus = {key: options.pop(key) for key in list(options) if key in CorpusSettings.model_fields}
    if corpus and isinstance(document.get("corpus", {}), dict):
        options["corpus"] = document.get("corpus", {}) | corpus
    experiment = parse_experiment(document := document | options, folder, name)
    if chooses_settings and (
        chosen := fitting_settings(inputs(experiment.corpus.train_files(), experiment.corpus))
    ):
        logger.info(f"This is raw text, so it is read with: {as_flags(chosen)}")
        return parse_experiment(document | {"corpus": document["corpus"] | chosen}, folder, name)
    return experiment


def _with_lines(table: dict[str, Any]) -> dict[str, Any]:
    return table | {key: files_or_lines(table[key]) for key in table.keys() & _TEXTS}


def _absolute(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_absolute(item) for item in value]
    is_path = isinstance(value, str | os.PathLike) and str(value) != "-"
    return Path(value).expanduser().absolute() if is_path else value


def _refuse_misnamed(paths: list[PathLike]) -> None:
    """An editor may save experiment.toml as experiment.toml.txt, which would pass for text."""
    if len(paths) == 1 and os.path.isfile(paths[0]):
        with open(paths[0], "rb") as file:
            if re.search(rb"(?m)^(\xef\xbb\xbf)?\[models\.\S+\]", file.read(4096)):
                raise InputError(f"{paths[0]} looks like an experiment. End its name in .toml.")


def run_experiment(
    experiment: Experiment, scheduler: str | None = None, save_models: PathLike | None = None
) -> Results:
    """Measure every row at every training size and seed. Ctrl-C raises `Interrupted`."""
    folder = None if save_models is None else Path(save_models).expanduser().absolute()
    with output_folder(folder) if folder else nullcontext():
        return _run(experiment, scheduler, _model_files(experiment, folder) if folder else {})


def _model_files(experiment: Experiment, folder: Path) -> dict[int, Path]:
    """A file for each row, by its number. They are checked before the work starts."""
    rows = {n: row.name for n, row in enumerate(experiment.fitted) if not row.only_control}
    files = [folder / f"{name}.lm" for name in file_names(rows.values())]
    inputs = [path for path in experiment.paths() if not path.is_dir()]
    for file in files:
        check_output(file, inputs, Output.MODEL)
    return dict(zip(rows, files, strict=True))


def _run(experiment: Experiment, scheduler: str | None, files: dict[int, Path]) -> Results:
    settings, candidates = experiment.settings, experiment.candidates
    runner = Runner(experiment)
    texts = runner.texts
    facts = texts.sizes() | {"test_in_train": overlap(texts.test, texts.train)}
    _warn_of_faults(texts, facts["test_in_train"])
    resamples = settings.resamples or min(max(100 * len(candidates), 1000), 10_000)
    signature = signature_of(experiment, texts, resamples)

    sizes, seeds = runner.sizes, settings.run_seeds
    tasks = [
        Task(number, words, seed, files.get(number) if (words, seed) == runner.main_run else None)
        for words in sizes
        for seed in seeds
        for number in range(len(experiment.fitted))
    ]
    saved = SavedRows(experiment, signature)
    done = {task: kept for task in tasks if (kept := saved.find(task))}
    if done:
        logger.info(f"{len(done)} of {len(tasks)} rows are taken from an interrupted run.")

    def results() -> Results:
        in_blocks = any(measured.uses_document for measured in done.values())
        bootstrap = Bootstrap(
            resampling_units(runner.texts.test, in_blocks), resamples, settings.seed
        )
        tables = []
        with progress("Resampling", len(sizes)) as advance:
            for words in sizes:
                runs: dict[int, list[Measurement]] = {}
                for task in tasks:
                    if task.words == words and task in done:
                        runs.setdefault(task.number, []).append(done[task])
                # After Ctrl-C, some rows lack a seed. All keep the same ones, to stay paired.
                shared = min(map(len, runs.values()), default=0)
                finished = [(experiment.fitted[n], found[:shared]) for n, found in runs.items()]
                tables.append(build_rows(experiment, finished, bootstrap))
                advance()
        thesauri = {row.name: row.measured.thesauri for row in tables[0] if row.measured.thesauri}
        measured = next((each for each in done.values() if each.error is None), None)
        items = {
            evaluator.name: measured.statistics[number].shape[0]
            for number, evaluator in enumerate(experiment.evaluators)
            if measured and evaluator.has_own_items()
        }
        return Results(
            rows=tables[0],
            smaller=[row for table in reversed(tables[1:]) for row in table],
            corpus=facts,
            bootstrap={
                "resamples": resamples,
                "units": bootstrap.count,
                "blocks": in_blocks,
                "items": items,
            },
            signature=signature | {"thesauri": relative(thesauri, experiment.folder)},
            test=runner.texts.test,
        )

    pending = [task for task in tasks if task not in done]
    try:
        with (
            progress("Models", len(pending)) as advance,
            closing(_measure(runner, pending, scheduler)) as measurements,
        ):
            for task, measured in zip(pending, measurements, strict=True):
                done[task] = measured
                saved.add(task, measured)
                advance()
        found = results()
    except KeyboardInterrupt:
        if not done:
            raise
        logger.warning(
            f"Interrupted after {len(done)} of {len(tasks)} rows."
            + (f" Run it again to resume. Rows saved: {count}." if (count := saved.count()) else "")
        )
        raise Interrupted(results()) from None
    saved.clear()
    return found


def _measure(
    runner: Runner, tasks: list[Task], scheduler: str | None
) -> Generator[Measurement, None, None]:
    if scheduler is None:
        yield from (runner.measure(task) for task in tasks)
        return
    from lmcore.storage.cluster import connect

    experiment, run = runner.experiment, uuid.uuid4().hex
    if Path("-") in experiment.paths():
        raise InputError("workers cannot read standard input. Give the text as a file.")
    with connect(scheduler) as cluster:
        files = [file.resolve() for file in experiment.settings.plugins]
        names = sorted(
            {
                (part.kind, part.name)
                for part in experiment.components()
                if type(part) in experiment.registry.origins
            }
        )
        folders = {task.save.parent for task in tasks if task.save}
        cluster.require([*experiment.paths(), *folders], partial(lacking_plugins, files, names))
        jobs = [Job(run, experiment.document, experiment.folder, task) for task in tasks]
        yield from cluster.map(run_job, jobs)


def _warn_of_faults(texts: Texts, in_train: dict[str, int]) -> None:
    """Test text that the models have seen, or that was prepared unlike the training text."""
    test = texts.test
    if in_train["sentences"]:
        logger.warning(wording.overlap(test, in_train, "training"))
    if warning := mismatch_warning(texts):
        logger.warning(warning)
