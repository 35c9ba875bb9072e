"""`lmcore filter`."""

import logging
import math
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from lmcore.base.errors import InputError
from lmcore.base.progress import progress, showing_progress
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.outputs import check_output

logger = logging.getLogger(__name__)


@command("filter", without=["documents"])
def filter_records(
    flags: TextFlags,
    model: o.ModelFile,
    texts: o.TextsOrInput = None,
    keep: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Keep this share of the records, those with the best scores, such as 0.3.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="BITS", help="Keep records with at most this many bits per character."),
    ] = None,
    min_bits: Annotated[
        float | None,
        Option(
            metavar="BITS",
            help="Drop records with fewer bits per character than this, such as repeated "
            "boilerplate.",
        ),
    ] = None,
    against: Annotated[
        Path | None,
        Option(
            metavar="MODEL",
            help="Subtract this general model's score, to select text of the first model's domain "
            "(cross-entropy difference).",
        ),
    ] = None,
    output: o.OutputFile = Path("-"),
    one_line: o.OneLine = False,
    skip_bad_lines: o.SkipBadLines = False,
    temp: o.Temp = None,
) -> None:
    """Keep the lines or records that a model finds most likely.

    The score is bits per character, and lower is better. It reads text, JSON Lines, Parquet or a
    table, and writes the same format, in the same order.

    Example: lmcore filter model.lm crawl.jsonl --keep 0.3 --output kept.jsonl
    """
    if keep is None and threshold is None and min_bits is None:
        raise InputError("say what to keep: --keep SHARE, such as 0.3, or --threshold BITS")
    if keep is not None and not 0 < keep <= 1:
        raise InputError(f"--keep is a share above 0 and at most 1, such as 0.3, not {keep:g}")
    lowest = -math.inf if min_bits is None else min_bits
    highest = math.inf if threshold is None else threshold
    if math.isnan(lowest) or math.isnan(highest):
        raise InputError("--threshold and --min-bits are numbers of bits per character")
    if lowest > highest:
        raise InputError(
            f"--min-bits {lowest:g} is over --threshold {highest:g}: nothing passes both"
        )
    if temp and not temp.is_dir():
        raise InputError(f"--temp: the folder {temp} does not exist")

    from lmcore.api.filtering import UNSPELT_BITS, Filter, output_kind
    from lmcore.text.input import inputs
    from lmcore.text.raw_text import warn_before_scoring
    from lmcore.text.records import Parsing

    files = inputs(texts or "-", flags.reading())
    models = [model, against] if against else [model]
    check_output(output, [*models, *files, *flags.paths()], output_kind(files))
    # A progress bar would draw over the records.
    with nullcontext() if str(output) == "-" else showing_progress(), progress("Filtering"):
        lm, general = flags.load(model), flags.load(against) if against else None
        job = Filter(lm, general, Parsing(skip_bad_lines, one_line), keep, highest, temp, lowest)
        if not one_line:
            warn_before_scoring(files, lm.preprocessor)
        job.write(files, output)
    if not all(used.vocabulary.listed for used in (lm, general) if used):
        logger.info(f"With no list of words, unknown ones cost {UNSPELT_BITS} bits a character.")
    job.unknown.warn(lm, name=model if general else None)
    if general:
        job.unknown_against.warn(general, name=against)
    figure = "a difference in bits per character" if against else "bits per character"
    up_to = f", with {figure} up to {job.short_threshold()}" if job.kept else ""
    logger.info(f"Kept {job.kept:,} of {job.records:,} records{up_to}.")
    if job.too_low:
        logger.info(f"Records under --min-bits: {job.too_low:,}.")
    if job.ties_dropped:
        logger.info(
            f"Records that tie with the worst one kept, but did not fit in --keep: "
            f"{job.ties_dropped:,}. --threshold would keep them too."
        )
