"""Commands that make a model out of others: adapt, mix, prune and distill."""

import json
import logging
import math
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lmcore.base.errors import InputError
from lmcore.base.progress import showing_progress
from lmcore.base.table_printer import table_lines
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.kind import Kind

logger = logging.getLogger(__name__)

_COLUMNS = {
    "weight": ("weight", ".4f"),
    "words": ("words", ","),
    "ngrams": ("n-grams", ","),
    "perplexity": ("perplexity", ".2f"),
    "perplexity_known": ("known only", ".2f"),
    "perplexity_shared": ("shared only", ".2f"),
    "oovs": ("unknown", ","),
}


@command()
def adapt(
    flags: TextFlags,
    model: o.ModelFile,
    save: o.Save,
    texts: Annotated[
        list[Path] | None, Argument(metavar="[TEXT...]", help="More text to learn from.")
    ] = None,
    words: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Words or phrases to add, one on each line. A tab and a probability may follow "
            "each.",
        ),
    ] = None,
    thesaurus: Annotated[
        str | None,
        Option(
            metavar="SOURCE",
            help="Predict each new word where similar known words occur. SOURCE is a thesaurus's "
            "NAME, NAME:PATH or PATH.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Set an option of the thesaurus, such as k=6."),
    ] = None,
    valid: Annotated[
        list[Path] | None,
        Option(metavar="TEXT", help="Validation text, to fit the weight and measure the gain."),
    ] = None,
    weight: Annotated[
        float | None,
        Option(metavar="WEIGHT", help="The weight of the new text, such as 0.2. Default: fitted."),
    ] = None,
    quantize: o.Quantize = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Add text, words or phrases to a back-off model.

    A KenLM trie that is saved as NAME.bin stays a trie, with the same number of bits.

    Example: lmcore adapt model.arpa --words names.txt --save new.arpa
    """
    from lmcore.api.adding import adapt_with_report, check_adapt
    from lmcore.formats.kenlm.layout import EXACT_BITS
    from lmcore.formats.kenlm.model import KenLMBinary
    from lmcore.workbench.loading import choose_source

    check_adapt(bool(texts), words is not None, weight)
    if settings and not thesaurus:
        raise InputError("--set gives options to the source of --thesaurus, so name one")
    options, reading = o.component_table(None, settings), flags.reading()
    source = choose_source(thesaurus, options, flags.registry()) if thesaurus else None
    read = [model, *(texts or []), *(valid or []), *([words] if words else [])]
    kind = flags.format_to_write(save, quantize, [*read, *(source.paths() if source else [])])
    with showing_progress():
        lm = flags.load_to_save(model)
        if kind is Kind.KENLM and isinstance(lm.model, KenLMBinary) and not quantize:
            old = lm.model.layout  # a trie's, since a probing file is refused below
            quantize = max(old.log10_bits, old.backoff_bits) if old.quantized else EXACT_BITS
        adapted, report, text = adapt_with_report(
            lm, texts or None, words, source, valid or None, weight, seed, reading
        )
        report["after"] |= _saved(adapted, save, quantize, text)
    _report(report, report.items(), as_json, save, "perplexity_known")


@command()
def mix(
    flags: TextFlags,
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL...", help="The models to mix: .lm, ARPA or KenLM binary files."),
    ],
    save: o.Save,
    valid: Annotated[
        list[Path] | None, Option(metavar="TEXT", help="Validation text, to fit the weights.")
    ] = None,
    weights: Annotated[
        str | None,
        Option(
            metavar="W,W,...", help="Use these weights instead of fitting them, such as 0.7,0.3."
        ),
    ] = None,
    static: Annotated[
        bool,
        Option("--static", help="Merge the models into one back-off model even in a .lm file."),
    ] = False,
    quantize: o.Quantize = None,
    as_json: o.Json = False,
) -> None:
    """Mix several models into one, by linear interpolation.

    Give --weights, or --valid to fit them. The mixture knows the words of every model. A .lm file
    holds it exactly. An ARPA or KenLM file holds one back-off model that approximates it.

    Example: lmcore mix a.lm b.lm --valid valid.txt --save mixed.lm
    """
    from lmcore.api.adapting import check_mix, mix_with_report

    given, reading = None if weights is None else _parse_weights(weights), flags.reading()
    check_mix(models, bool(valid), given)
    static |= flags.format_to_write(save, quantize, [*models, *(valid or [])]) is not Kind.MODEL
    with showing_progress():
        opened = [flags.load_to_save(model) for model in models]
        mixed, report, text = mix_with_report(opened, valid or None, given, static, reading)
        report.get("static", {}).update(_saved(mixed, save, quantize, text))
    report["models"] = [
        {"model": str(path), **row} for path, row in zip(models, report["models"], strict=True)
    ]
    rows = [(row["model"], row) for row in report["models"]]
    if valid:
        rows.append(("mixture", report["mixture"]))
    differ = len({row.get("oovs") for _, row in rows}) > 1
    if static:
        rows.append(("static mixture", report["static"]))
    _report(report, rows, as_json, save, "perplexity_known" if differ else "perplexity_shared")
    if differ:
        logger.info(
            "The vocabularies differ, so compare the rows by 'shared only': their perplexity on "
            "the tokens that every model knows."
        )
    if static:
        excess = math.expm1(report["static"]["divergence"])
        logger.info(
            f"{save} is the usual static approximation: exact on every n-gram that a model lists, "
            f"and near elsewhere. On text drawn from the exact mixture, its perplexity is about "
            f"{excess:.2%} higher. A .lm file can hold the exact one."
        )


@command(without=["documents"])
def prune(
    flags: TextFlags,
    model: o.ModelFile,
    save: o.Save,
    threshold: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Drop each n-gram whose removal raises perplexity by less than this share, such "
            "as 1e-7.",
        ),
    ] = None,
    size: Annotated[
        int | None, Option(metavar="NGRAMS", help="Keep this many n-grams, of all orders together.")
    ] = None,
    valid: Annotated[
        list[Path] | None,
        Option(metavar="TEXT", help="Show the perplexity on this text, before and after."),
    ] = None,
    quantize: o.Quantize = None,
    as_json: o.Json = False,
) -> None:
    """Make a back-off model smaller, by entropy pruning.

    Give either --threshold or --size.

    Example: lmcore prune model.arpa --size 1000000 --save small.arpa
    """
    from lmcore.api import adapting
    from lmcore.ngrams.pruning import check_target
    from lmcore.text.reader import read_corpus

    check_target(threshold, size)
    flags.format_to_write(save, quantize, [model, *(valid or [])])
    reading = flags.reading()
    with showing_progress():
        lm = flags.load_to_save(model)
        text = read_corpus(valid, lm.preprocessor, reading) if valid else None
        pruned = adapting.prune(lm, threshold=threshold, size=size)
        before, after = (adapting.figures(one.model, text) for one in (lm, pruned))
        after |= _saved(pruned, save, quantize, text)
    report = {"before": before, "after": after}
    _report(report, report.items(), as_json, save)


@command(without=["documents"])
def distill(
    flags: TextFlags,
    model: o.ModelFile,
    save: o.Save,
    size: Annotated[
        int | None,
        Option(
            metavar="NGRAMS",
            help="Keep this many n-grams. Default: as many as in the n-gram model that MODEL is "
            "built on.",
        ),
    ] = None,
    valid: Annotated[
        list[Path] | None,
        Option(metavar="TEXT", help="Show the perplexity on this text, before and after."),
    ] = None,
    quantize: o.Quantize = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Approximate a model by a back-off model, for ARPA or KenLM.

    MODEL must not use context from earlier sentences. With --valid, the result is compared with
    MODEL, and with the n-gram model that MODEL is built on, pruned to the same size.

    Example: lmcore distill model.lm --save model.arpa
    """
    from lmcore.api.adapting import base_name, distill_with_report
    from lmcore.text.reader import read_corpus

    flags.format_to_write(save, quantize, [model, *(valid or [])])
    reading = flags.reading()
    with showing_progress():
        teacher = flags.load_to_save(model)
        text = read_corpus(valid, teacher.preprocessor, reading) if valid else None
        table, report = distill_with_report(teacher, size, text, seed)
        report["student"] |= _saved(table, save, quantize, text)
    rows = [(base_name(teacher) if name == "base" else name, row) for name, row in report.items()]
    _report(report, rows, as_json, save)


def _saved(lm: Any, save: Path, quantize: int | None, text: Any) -> dict[str, Any]:
    """Save a model. If the file is quantised, give its figures, which differ from the model's."""
    from lmcore.api.adapting import figures
    from lmcore.api.loading import load

    lm.save(save, quantize=quantize)
    return figures(load(save).model, text) if quantize and text else {}


def _parse_weights(text: str) -> list[float]:
    try:
        return [float(weight) for weight in re.split(r"[,;\s]+", text.strip())]
    except ValueError:
        raise InputError(f"--weights {text}: write numbers with commas, such as 0.7,0.3") from None


def _report(
    report: dict[str, Any],
    rows: Collection[tuple[str, dict[str, Any]]],
    as_json: bool,
    save: Path,
    hidden: str = "",
) -> None:
    """Print the report as JSON, or else a table of the named rows without the `hidden` column."""
    keys = [key for key in _COLUMNS if key != hidden and any(key in row for _, row in rows)]
    table = [["", *(_COLUMNS[key][0] for key in keys)]]
    for name, row in rows:
        cells = ("-" if row.get(k) is None else format(row[k], _COLUMNS[k][1]) for k in keys)
        table.append([name if len(name) <= 22 else f"...{name[-19:]}", *cells])
    lines = [json.dumps(report)] if as_json else table_lines(table)
    print(*lines, sep="\n", file=sys.stderr if str(save) == "-" else sys.stdout)
