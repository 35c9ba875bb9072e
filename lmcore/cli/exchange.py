"""Commands that take models to and from other tools: convert and check."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lmcore.base.escaping import for_terminal
from lmcore.base.progress import showing_progress
from lmcore.base.table_printer import WIDTH
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import READING, TextFlags

ArpaEncoding = Annotated[
    str, Option(metavar="NAME", help="The encoding of MODEL, if it is an ARPA or KenLM file.")
]


@command(without=READING)
def convert(
    flags: TextFlags,
    model: o.ModelFile,
    out: Annotated[
        Path,
        Argument(
            metavar="OUT",
            help="The file to write: NAME.lm, NAME.arpa (or compressed, such as NAME.arpa.gz), or "
            "NAME.bin for KenLM.",
        ),
    ],
    quantize: o.Quantize = None,
    comments: Annotated[
        bool,
        Option(
            help="Record the tokenising settings as comments in an ARPA file. NeMo needs "
            "--no-comments."
        ),
    ] = True,
    encoding: ArpaEncoding = "utf-8",
) -> None:
    """Convert a model between .lm, ARPA and KenLM's binary format.

    A .lm file stores the tokenising flags given here, and applies them whenever it scores. With
    --uppercase, the model's own words are put in upper case too.
    """
    flags.format_to_write(out, quantize, [model])
    with showing_progress():
        lm = flags.load_to_save(model, encoding=encoding, copy=False)
        lm.save(out, quantize=quantize, comments=comments)


@command()
def check(
    model: o.ModelFile,
    tolerance: Annotated[
        float,
        Option(metavar="NUMBER", help="How far from 1 the probabilities after a context may sum."),
    ] = 1e-3,
    as_json: o.Json = False,
    encoding: ArpaEncoding = "utf-8",
    plugins: o.Plugins = None,
) -> None:
    """Check a model file for faults.

    It checks that the probabilities sum to 1, and that KenLM would load the file. The exit status
    is 0 if all is well, 1 if faults are found, and 2 if the file cannot be read.
    """
    from lmcore.api import checking
    from lmcore.api.loading import import_plugins

    import_plugins(plugins or [])
    with showing_progress():
        found = checking.check(model, tolerance=tolerance, encoding=encoding)
    if as_json:
        print(json.dumps({"ok": found.ok, **asdict(found)}, ensure_ascii=False))
    else:
        _print_list("Faults:", found.faults)
        _print_list("KenLM would refuse this file:", found.kenlm)
        _print_list("Notes:", found.notes)
        print(f"{model}: {'OK' if found.ok else 'problems found'}")
    raise Exit(0 if found.ok else 1)


def _print_list(title: str, items: list[str]) -> None:
    if items:
        print(title)
    for item in items:
        first, *examples = map(for_terminal, item.expandtabs(1).split("\n"))
        print(textwrap.fill(first, WIDTH, initial_indent="  - ", subsequent_indent="    "))
        for example in examples:
            print(f"      {example}")
