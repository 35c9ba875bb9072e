"""Running an experiment: read the text once, measure each row, and test the differences."""

import logging
import uuid
from collections.abc import Generator
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lmcore.base.errors import InputError
from lmcore.base.progress import progress
from lmcore.components.registry import lacking_plugins
from lmcore.components.smoother import Smoother
from lmcore.experiment.config import Experiment
from lmcore.experiment.file_names import file_names
from lmcore.experiment.measure import Run, Runner, RunResult, measure_on_worker
from lmcore.experiment.opening import Source, open_experiment
from lmcore.experiment.results import Results
from lmcore.experiment.resume import SavedRuns
from lmcore.experiment.rows import RowResult, build_rows, picked
from lmcore.experiment.signature import relative, signature_of
from lmcore.experiment.texts import facts_of
from lmcore.held_out.splits import Splits
from lmcore.storage.files import PathLike
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.writing import output_folder
from lmcore.studies.bootstrap import Bootstrap, groups_drawn, resampling_units

logger = logging.getLogger(__name__)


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
    settings, runner = experiment.settings, Runner(experiment)
    facts, test = facts_of(experiment, runner.splits), runner.splits.test
    assert test
    resamples = settings.resamples or min(max(100 * len(experiment.rows), 1000), 10_000)
    signature = signature_of(experiment, runner.splits, resamples)

    sizes, seeds = runner.sizes, settings.run_seeds
    runs = [
        Run(number, words, seed, files.get(number) if (words, seed) == runner.main_run else None)
        for words in sizes
        for seed in seeds
        for number in range(len(experiment.fitted))
    ]
    saved = SavedRuns(experiment, signature)
    done = {run: kept for run in runs if (kept := saved.find(run))}
    if done:
        logger.info(f"{len(done)} of {len(runs)} rows are taken from an interrupted run.")

    def results() -> Results:
        in_blocks = any(measured.uses_document for measured in done.values())
        bootstraps = [
            Bootstrap(resampling_units(test, blocks), resamples, settings.seed)
            for blocks in (False, True)
        ]
        tables = []
        with progress("Resampling", len(sizes)) as advance:
            for words in sizes:
                by_row: dict[int, list[RunResult]] = {}
                for run in runs:
                    if run.words == words and run in done:
                        by_row.setdefault(run.number, []).append(done[run])
                # After Ctrl-C, some rows lack a seed. All keep the same ones, to stay paired.
                shared = min(map(len, by_row.values()), default=0)
                finished = [(experiment.fitted[n], found[:shared]) for n, found in by_row.items()]
                tables.append(build_rows(experiment, finished, bootstraps))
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
                "units": bootstraps[in_blocks].count,
                "sentence_units": bootstraps[False].count,
                "blocks": in_blocks,
                "items": items,
                "groups": {
                    each.name: groups_drawn(each.item_groups())
                    for each in experiment.evaluators
                    if each.name in items
                },
            },
            signature=signature | {"thesauri": relative(thesauri, experiment.folder)},
            test=test,
        )

    pending = [run for run in runs if run not in done]
    try:
        with (
            progress("Models", len(pending)) as advance,
            closing(_measure(runner, pending, scheduler)) as arriving,
        ):
            for run, measured in zip(pending, arriving, strict=True):
                done[run] = measured
                saved.add(run, measured)
                advance()
        found = results()
    except KeyboardInterrupt:
        if not done:
            raise
        logger.warning(
            f"Interrupted after {len(done)} of {len(runs)} rows."
            + (f" Run it again to resume. Rows saved: {count}." if (count := saved.count()) else "")
        )
        raise Interrupted(results()) from None
    saved.clear()
    return found


def _measure(
    runner: Runner, runs: list[Run], scheduler: str | None
) -> Generator[RunResult, None, None]:
    if scheduler is None:
        yield from (runner.measure(run) for run in runs)
        return
    from lmcore.storage.cluster import connect

    experiment = runner.experiment
    if Path("-") in experiment.paths():
        raise InputError("workers cannot read standard input. Give the text as a file.")
    with connect(scheduler) as cluster:
        files = [file.resolve() for file in experiment.settings.plugins]
        names = sorted(
            {
                (each.kind, each.name)
                for each in experiment.components()
                if type(each) in experiment.registry.origins
            }
        )
        folders = {run.save.parent for run in runs if run.save}
        cluster.require([*experiment.paths(), *folders], partial(lacking_plugins, files, names))
        shared = uuid.uuid4().hex, experiment.document, experiment.folder
        yield from cluster.map(partial(measure_on_worker, *shared), runs)


def one_model(experiment: Experiment, name: str | None) -> tuple[Smoother, Splits]:
    """A row's smoother and its text, to train it as the table did. A grid gives its pick."""
    alone = [replace(row, control=None) for row in experiment.rows]
    grid = [(n, row) for n, row in enumerate(alone) if name in (None, row.model)]
    picks = len({row.model for _, row in grid}) == 1 and grid[0][1].pick
    smoother = None if picks else experiment.smoother(name)
    runner = Runner(replace(experiment, evaluators=[], rows=alone))
    if smoother is None:
        rows = [RowResult.of(row, [runner.measure(Run(n, *runner.main_run))]) for n, row in grid]
        if not (best := picked(rows)):
            reason = rows[0].error or "none has the experiment's vocabulary"
            raise InputError(f"no point of '{rows[0].model}' can be picked: {reason}")
        logger.info(f"Picked {best[0].name}.")
        smoother = experiment.smoother(best[0].name)
    if not experiment.corpus.test:
        logger.info("As in the table, test text is split off, and not counted.")
    return smoother, runner.prepared(*runner.main_run)[0]
