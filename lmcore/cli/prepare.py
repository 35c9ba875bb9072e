"""`lmcore prepare`: raw text and Wikipedia dumps to tokenised text."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from lmcore.base.errors import InputError
from lmcore.base.progress import progress, showing_progress
from lmcore.cli import options
from lmcore.cli.commands import command
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.writing import open_output, output_folder

logger = logging.getLogger(__name__)


@command(without=["plugins"])
def prepare(
    flags: TextFlags,
    texts: options.Texts,
    output: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The file to write. A suffix such as .gz compresses it. Default: standard output.",
        ),
    ] = None,
    split: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="Split the text into train.txt, valid.txt and test.txt in this folder.",
        ),
    ] = None,
    share: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="With --split, the share of the text for valid.txt, and the same for test.txt. "
            "Default: 0.05.",
        ),
    ] = None,
    seed: options.Seed = 0,
    dedupe: Annotated[
        bool, Option("--dedupe", help="Drop repeated lines, keeping the first.")
    ] = False,
    dedupe_documents: Annotated[
        bool, Option("--dedupe-documents", help="Drop repeated documents, keeping the first.")
    ] = False,
) -> None:
    """Turn raw text or a Wikipedia dump into tokenised text.

    A blank line separates documents. From a MediaWiki XML dump, only the prose of articles is
    kept.

    Example: lmcore prepare raw.txt --tokenizer en --sentences --split data
    """
    if split and output:
        raise InputError("give --output or --split, not both")
    if share is not None and not (split and 0 < share < 0.5):
        raise InputError("--share goes with --split, and lies between 0 and 0.5")

    from lmcore.text.input import inputs
    from lmcore.text.prepare.partition import SPLITS, write_split
    from lmcore.text.prepare.stream import Duplicates, tokenised_lines, write
    from lmcore.text.raw_text import warn_if_wrapped

    files = inputs(texts, flags.reading())
    paths = [file.path for file in files]
    warn_if_wrapped(files)
    lines = tokenised_lines(files, flags.preprocessor())
    repeated = {"documents": Duplicates(), "lines": Duplicates()}
    lines = repeated["documents"].of_documents(lines) if dedupe_documents else lines
    lines = repeated["lines"].of_lines(lines) if dedupe else lines

    if split:
        with output_folder(split), showing_progress(), progress("Preparing"):
            targets = {name: split / f"{name}.txt" for name in SPLITS}
            for target in targets.values():
                check_output(target, paths, Output.SPLIT)
            written, overlap = write_split(lines, targets, share or 0.05, seed)
        sizes = {str(targets[name]): size for name, size in written.items()}
    elif output and str(output) != "-":
        check_output(output, paths, Output.TEXT)
        with showing_progress(), progress("Preparing"), open_output(output) as file:
            sizes = {str(output): write(lines, file)}
    else:  # a progress bar would draw over the text
        check_output("-", paths)
        with open_output("-") as file:
            sizes = {"standard output": write(lines, file)}

    for unit, duplicates in repeated.items():
        if duplicates.dropped:
            logger.info(f"Repeated {unit} dropped: {duplicates.dropped:,}")
    for name, size in sizes.items():
        logger.info(f"{name}: {size}")
    for (name, other), (shared, words) in overlap.items() if split else ():
        logger.info(
            f"Overlap: {shared:,} of {written[name].sentences:,} {name} lines, with "
            f"{words / written[name].words:.1%} of its words, also occur in {other}."
        )
