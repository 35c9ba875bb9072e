"""`lmcore restore`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lmcore.base.errors import InputError
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import READING, TextFlags
from lmcore.storage.outputs import Output, check_output


@command(without=READING.keys() - {"encoding"})
def restore(
    flags: TextFlags,
    model: o.ModelFile,
    texts: o.TextsOrInput = None,
    accents: Annotated[bool, Option("--accents", help="Add the missing accents.")] = False,
    case: Annotated[bool, Option("--case", help="Add the missing capitals.")] = False,
    word_map: Annotated[
        Path | None,
        Option(
            "--map",
            metavar="FILE",
            help="Choose among your own candidates. Each line of FILE has a word, then the words "
            "that may replace it.",
        ),
    ] = None,
    output: o.OutputFile = Path("-"),
) -> None:
    """Restore missing accents or capitals.

    Nothing else in the text changes. The output is UTF-8.

    Example: lmcore restore model.lm plain.txt --accents --case
    """
    from lmcore.api.restoring import BATCH_CHARACTERS, Restorer
    from lmcore.storage.writing import open_output
    from lmcore.text.input import inputs
    from lmcore.text.records import Format

    reading = flags.reading()
    files = inputs(texts or "-", reading)
    for file in files:
        if file.format is not Format.LINES:
            raise InputError(f"{file} holds records, but restore reads only plain text")
    check_output(output, [model, word_map, *files, *flags.paths()], Output.TEXT)
    restorer = Restorer(
        flags.load(model), accents=accents, case=case, map=word_map, encoding=reading.encoding
    )
    with open_output(output) as out:
        for file in files:
            for block in file.verbatim(BATCH_CHARACTERS):
                out.write(restorer.restore(block).encode())
                out.flush()
