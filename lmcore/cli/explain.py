"""`lmcore explain`: where one probability came from."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lmcore.base.progress import showing_progress
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import TextFlags


@command(without=["documents"])
def explain(
    flags: TextFlags,
    model: o.ModelFile,
    history: Annotated[
        str, Argument(metavar="HISTORY", help='The start of a sentence, in quotes; "" for none.')
    ],
    word: Annotated[
        str, Argument(metavar="WORD", help="The next word, or </s> for the end of the sentence.")
    ],
    texts: Annotated[
        list[Path] | None,
        Option(
            "--text", metavar="TEXT", help="Also show how often the n-grams occur in this text."
        ),
    ] = None,
    top: Annotated[
        int,
        Option(
            "-k",
            "--top",
            min=0,
            metavar="N",
            help="How many details to list under each step; 0 lists all.",
        ),
    ] = 3,
    as_json: o.Json = False,
) -> None:
    """Show how a model computes one word's probability.

    Example: lmcore explain model.lm "the stock" market
    """
    from lmcore.explanation import explain
    from lmcore.storage.snapshot import mapped_files

    reading = flags.reading()
    with showing_progress(), mapped_files(lm := flags.load(model)):
        found = explain(lm, history, word, texts, reading)
    print(json.dumps(asdict(found), ensure_ascii=False) if as_json else found.report(top))
