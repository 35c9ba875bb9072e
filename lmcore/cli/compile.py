"""`lmcore compile`."""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lmcore.base.errors import InputError, LmcoreError
from lmcore.base.notices import quiet
from lmcore.base.progress import progress, showing_progress
from lmcore.cli import options as o
from lmcore.cli.commands import app, command

logger = logging.getLogger(__name__)

_ON_ANY_MODEL = """\
perplexity valid.txt
score valid.txt
score valid.txt --tokens
score records.jsonl
filter records.jsonl --keep 0.5
check"""
_ON_TEXT = """\
train train.txt --save plain.lm
train train.txt --save raw.arpa --tokenizer en --sentences --lowercase
train train.txt --save raw.lm --tokenizer fr --sentences --lowercase
train train.txt --save pruned.lm --prune 0,0,1 --min-count 2
train train.txt --save bounded.lm --memory 1G
count train.txt --save train.counts
train train.counts --save counted.lm
perplexity raw.lm valid.txt
mix plain.lm pruned.lm --valid valid.txt --save mixed.lm
mix plain.lm pruned.lm --weights 0.5,0.5 --save mixed.arpa
prune plain.lm --size 1000 --valid valid.txt --save small.lm
rescore plain.lm records.jsonl
explain plain.lm d0 n0
prepare train.txt --dedupe
burstiness train.txt
thesaurus build train.txt --source distributional --save near.txt
thesaurus build train.txt --source spelling --save alike.txt
categorize records.jsonl --splits 1 --tokenizer whitespace
compare train.txt"""


@command("compile")
def compile_kernels(
    models: Annotated[
        list[Path] | None,
        Argument(
            metavar="[MODEL...]",
            help="Compile only the code that scoring with these models needs. Default: the code "
            "that most commands need.",
        ),
    ] = None,
    portable: Annotated[
        bool, Option(help="Also compile code that runs on any processor of this architecture.")
    ] = True,
    plugins: o.Plugins = None,
) -> None:
    """Compile lmcore's numerical code ahead of time.

    Otherwise each piece is compiled on first use, which delays that run. Use this when you build a
    container image, for example.
    """
    from lmcore.api.loading import import_plugins
    from lmcore.base.kernel_cache import KernelCache

    if plugins and not models:
        raise InputError("--plugin defines a model's classes: name that model too")
    paths, files = [path.absolute() for path in models or []], import_plugins(plugins or [])
    arguments = [*map(str, paths), *(f"--plugin={file}" for file in files)]
    KernelCache.ahead = True
    try:
        with showing_progress(), progress("Compiling"), _portable_too(portable, arguments):
            _exercise(paths, files)
    finally:
        KernelCache.ahead = False
    logger.info(f"Compiled for this processor{' and for any other' * portable}.")


@contextmanager
def _portable_too(wanted: bool, arguments: list[str]) -> Iterator[None]:
    """Meanwhile do the same in a second process, since numba has one target for each."""
    from lmcore.base.kernel_cache import PORTABLE

    if not wanted:
        yield
        return
    line = [sys.executable, "-m", "lmcore", "compile", "--no-portable", *arguments]
    with subprocess.Popen(line, env=os.environ | PORTABLE, stderr=subprocess.PIPE) as child:
        try:
            yield
            said = child.communicate()[1].decode(errors="replace").strip()
        finally:
            child.terminate()
    if child.returncode:
        raise LmcoreError(f"compiling for other processors failed: {said or child.returncode}")


def _exercise(models: list[Path], plugins: list[Path]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        quiet(True),
    ):
        for model in models:
            _use_file(model, plugins, Path(folder))
        if not models:
            _use_everything(Path(folder))


def _use_file(path: Path, plugins: list[Path], folder: Path) -> None:
    from lmcore import kenlm
    from lmcore.api.compiling import sample_lines, use_model
    from lmcore.api.loading import load

    _write_texts(folder, lines := sample_lines(load(path, plugins=plugins)))
    for copy in (False, True):
        model = kenlm.Model(path, copy=copy, plugins=plugins)
        use_model(model.lm)
        start, after = kenlm.State(), kenlm.State()
        model.BeginSentenceWrite(start)
        for line in lines:
            model.score(line)
            list(model.full_scores(line))
            for word in line.split()[:2] * 2:
                model.BaseScore(start, word, after)
                model.BaseFullScore(start, word, after)
    for line in _ON_ANY_MODEL.splitlines():
        with suppress(LmcoreError):  # a command may refuse this kind of model
            name, *rest = line.split()
            _run([name, str(path), *rest, *(f"--plugin={file}" for file in plugins)], folder)


def _use_everything(folder: Path) -> None:
    from lmcore.api.compiling import saved_forms, trained_models, use_model
    from lmcore.testing import toy_sentences

    (folder / "train.txt").write_text("\n".join(toy_sentences(600)), "utf-8")
    _write_texts(folder, toy_sentences(100, seed=1))
    for line in _ON_TEXT.splitlines():
        _run(line.split(), folder)
    for number, lm in enumerate(trained_models(folder / "train.txt", folder / "valid.txt")):
        use_model(lm)
        (own := folder / str(number)).mkdir()
        for path in saved_forms(lm, own):
            _use_file(path, [], own)


def _write_texts(folder: Path, lines: list[str]) -> None:
    """The lines as plain text, and as labelled records that are also n-best lists."""
    (folder / "valid.txt").write_text("\n".join(lines), "utf-8")
    hyps = [{"text": line, "am": 0} for line in lines[:2]]
    records = [
        {"text": line, "label": "ab"[number % 2], "ref": line, "hyps": hyps}
        for number, line in enumerate(filter(None, lines))
    ]
    (folder / "records.jsonl").write_text("\n".join(map(json.dumps, records)), "utf-8")


def _run(words: list[str], folder: Path) -> None:
    with chdir(folder):
        app(words, standalone_mode=False)
