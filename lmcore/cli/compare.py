"""`lmcore compare` and `lmcore demo`."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.progress import showing_progress
from lmcore.cli import options
from lmcore.cli.commands import command
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.writing import output_folder


@command(without=["plugins"])
def compare(
    flags: TextFlags,
    sources: Annotated[
        list[Path],
        Argument(
            metavar="TEXT...",
            help="Text files to split into training, validation and test text, or one experiment "
            "file (.toml).",
        ),
    ],
    as_json: options.Json = False,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Also write the table as CSV.")] = None,
    html: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a report with charts, as one HTML page."),
    ] = None,
    latex: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the tables for LaTeX.")
    ] = None,
    figures: Annotated[
        Path | None, Option(metavar="FOLDER", help="Also write each chart as PDF and PNG.")
    ] = None,
    save_models: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save the trained models in this folder.")
    ] = None,
    evaluator: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[:PATH]",
            help=f"What to measure, such as minimal-pairs:blimp.jsonl. `lmcore plugins` lists the "
            f"evaluators. Default: {', '.join(defaults.EVALUATORS)}.",
        ),
    ] = None,
    order: Annotated[
        int | None,
        Option(
            "--order",
            "-o",
            metavar="N",
            help="The length of the n-grams, for models that do not set their own. Default: 3.",
        ),
    ] = None,
    valid: Annotated[
        Path | None,
        Option(
            metavar="TEXT",
            help="Validation text, to tune the models on. Default: held out from TEXT.",
        ),
    ] = None,
    test: Annotated[
        Path | None,
        Option(
            metavar="TEXT", help="Test text, to measure the models on. Default: held out from TEXT."
        ),
    ] = None,
    min_count: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Words seen fewer than N times become <unk>. Default: 2, or 1 if the text already "
            "has <unk>.",
        ),
    ] = None,
    vocabulary: Annotated[
        Path | None,
        Option(metavar="FILE", help="Use only the words in this file. Others become <unk>."),
    ] = None,
    seed: options.OptionalSeed = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Train each model N times, with different seeds.")
    ] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train several models on your text, and see which is best.

    Given text, it compares a default set of smoothing methods. Given an experiment file, it
    compares the models listed there, and flags override the file's settings. If a model fails, the
    others are still reported, and the exit status is not 0.

    Example: lmcore compare corpus.txt --html report.html
    """
    given = options.given(order=order, valid=valid, test=test, min_count=min_count, seed=seed)
    evaluators = list(map(_evaluator, evaluator)) if evaluator else None
    given |= options.given(vocabulary=vocabulary, seeds=seeds, evaluators=evaluators)
    files = options.given(csv=csv, html=html, latex=latex)
    _compare(sources, flags.options() | given, files, scheduler, as_json, figures, save_models)


def _evaluator(written: str) -> dict[str, Any]:
    name, _, path = written.partition(":")
    return {"use": name} | ({"path": Path(path).expanduser().absolute()} if path else {})


@command()
def demo(
    folder: Annotated[
        Path, Argument(metavar="[FOLDER]", help="The folder for the experiment and its report.")
    ] = Path("lmcore-demo"),
) -> None:
    """Run an example comparison on the Penn Treebank.

    It writes an experiment file into FOLDER, runs it, and writes a report there.
    Files that are already there are kept, so the experiment can be edited and run again.
    """
    from lmcore.experiment.demo import write_demo

    experiment, report = write_demo(folder)
    _compare([experiment], {}, {"html": report})


def _compare(
    sources: list[Path],
    given: dict[str, Any],
    files: dict[str, Path],
    scheduler: str | None = None,
    as_json: bool = False,
    figures: Path | None = None,
    save_models: Path | None = None,
) -> None:
    """`files` has a path for each of "csv", "html" and "latex" that is wanted."""
    from lmcore.experiment.opening import open_experiment
    from lmcore.experiment.run import Interrupted, run_experiment

    piped = [str(path) for path in files.values()].count("-")
    if piped + as_json > 1 or len({path.resolve() for path in files.values()}) < len(files):
        raise InputError("two outputs would go to the same place. Give each a file of its own.")
    with ExitStack() as folders:
        try:
            # What a plugin prints must not end up in the JSON.
            with showing_progress(), redirect_stdout(sys.stderr):
                experiment = open_experiment(sources, **given)
                for folder in filter(None, (figures, save_models)):  # the files may go in them
                    folders.enter_context(output_folder(folder))
                if figures:
                    check_output(figures / "learning-curve.pdf")
                for kind, path in files.items():
                    check_output(path, [*sources, *experiment.paths()], Output[kind.upper()])
                results = run_experiment(experiment, scheduler, save_models)
        except Interrupted as stop:
            if not piped:
                _print(stop.results, as_json)
            raise Exit(130) from None
        try:
            if not piped:
                _print(results, as_json)
        finally:  # also after `| head`
            for kind, path in files.items():
                getattr(results, f"write_{kind}")(path)
                if str(path) != "-":
                    print(f"Wrote {path}", file=sys.stderr)
            if figures:
                count = len(results.write_figures(figures))
                print(f"Wrote {count} files of charts in {figures}", file=sys.stderr)
    if saved := [row.measured.saved_as for row in results.rows if row.measured.saved_as]:
        print(f"Saved in {save_models}: {', '.join(saved)}", file=sys.stderr)
    unsaved = [row for row in results.rows if row.measured.save_error]
    for row in unsaved:
        print(f"error: {row.name} was not saved: {row.measured.save_error}", file=sys.stderr)
    for row in results.failed:
        print(f"error: the model {row.name} failed: {row.error}", file=sys.stderr)
    if results.failed or unsaved:
        raise Exit(2 if all(row.measured.input_error for row in results.failed + unsaved) else 1)


def _print(results: Any, as_json: bool) -> None:
    print(json.dumps(results.to_dict(), indent=2, ensure_ascii=False) if as_json else results)
    sys.stdout.flush()
