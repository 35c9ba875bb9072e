"""Commands that use a model: perplexity, score, predict, sample and info."""

import json
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lmcore.base.errors import InputError
from lmcore.base.progress import showing_progress
from lmcore.base.table_printer import table_lines
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import READING, TextFlags
from lmcore.storage.files import suffix
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.writing import open_output

if TYPE_CHECKING:
    from lmcore.api.score_rows import RowFormat


History = Annotated[
    str,
    Argument(
        metavar="[HISTORY]", help="The start of a sentence, in quotes. Default: no words yet."
    ),
]


@command()
def perplexity(
    flags: TextFlags, model: o.ModelFile, texts: o.Texts, as_json: o.Json = False
) -> None:
    """Measure a model's perplexity on a text.

    Lower is better. Perplexities are comparable only between models with the same vocabulary.

    Example: lmcore perplexity model.lm test.txt
    """
    from lmcore.api.scoring import text_summary

    reading = flags.reading()
    with showing_progress():
        lm = flags.load(model)
        found, unknown = text_summary(lm, texts, reading)
    unknown.warn(lm)
    if as_json:
        print(json.dumps(found))
        return
    shown = {
        name: "undefined" if value is None else f"{value:.2f}" for name, value in found.items()
    }
    bits = found["bits_per_character"]
    share = found["oovs"] / max(found["tokens"], 1)
    rows = [
        ("perplexity", shown["perplexity"]),
        ("without unknown words", shown["perplexity_known"]),
        ("log10 probability", shown["log10"]),
        ("tokens", f"{found['tokens']:,}"),
        ("unknown words", f"{found['oovs']:,} ({share:.2%})"),
        ("sentences", f"{found['sentences']:,}"),
        ("log10, unknown words spelt", shown["log10_spelt"]),
        ("bits per character", "undefined" if bits is None else f"{bits:.4f}"),
    ]
    print(*table_lines(rows, left=2), sep="\n")


@command(without=["documents"])
def score(
    flags: TextFlags,
    model: o.ModelFile,
    texts: o.TextsOrInput = None,
    per_token: Annotated[
        bool, Option("--tokens", help="Write a row for each token instead of each line.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Write JSON Lines.")] = False,
    words: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Read TEXT as such a table, with the words in this column. Each row gains the "
            "columns surprisal, entropy and unknown.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The column that says which sentence or story a word belongs to. Default: the "
            "table is one text.",
        ),
    ] = None,
    position: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column that gives each word's position in its sentence or story. Default: "
            "the order of the rows.",
        ),
    ] = None,
    quote: Annotated[
        str | None,
        Option(metavar="MARK", help="""The table's quote character: ", ' or none."""),
    ] = None,
    one_line: o.OneLine = False,
    skip_bad_lines: o.SkipBadLines = False,
    output: o.OutputFile = Path("-"),
    prefix: Annotated[
        str,
        Option(
            metavar="PREFIX",
            help="Put this before the names of the score fields that are added to each record.",
        ),
    ] = "",
    scheduler: o.Scheduler = None,
) -> None:
    """Score each line, record or word of a text.

    For each line it writes these columns: log10 probability, perplexity, tokens, unknown words,
    log10 probability with unknown words scored character by character, and bits per character.

    Example: lmcore score model.lm test.txt --tokens
    """
    from lmcore.api.score_rows import RowFormat, WorkerModel
    from lmcore.api.scoring import LINE_COLUMNS, TOKEN_COLUMNS
    from lmcore.components.unknown_words import UnknownWords
    from lmcore.storage.cluster import connect
    from lmcore.storage.snapshot import stamp
    from lmcore.text.input import inputs
    from lmcore.text.raw_text import warn_before_scoring
    from lmcore.text.reader import line_limits
    from lmcore.text.records import Faults, Format, Parsing

    reading = flags.reading()
    files = inputs(texts or "-", reading)
    row_format = RowFormat(per_token, as_json, prefix, Parsing(skip_bad_lines, one_line))
    if words is not None:
        for_records = reading.field or reading.unwrap or one_line or skip_bad_lines
        if len(files) > 1 or per_token or scheduler or for_records:
            raise InputError(
                "--words takes one table, and no --tokens, --scheduler, --field, --unwrap, "
                "--one-line or --skip-bad-lines"
            )
        path = files[0].path
        _score_words(flags, model, path, words, by or [], position, quote, row_format, output)
        return
    if by or position or quote:
        raise InputError(
            "--by, --position and --quote go with --words, which names a table's column of words"
        )
    in_json = as_json or any(text.format is Format.JSON for text in files)
    kind = Output.JSON_SCORES if in_json else Output.SCORES
    check_output(output, [model, *files, *flags.paths()], kind)
    before, lm, unknown, faults = stamp(model), flags.load(model), UnknownWords(), Faults()
    limits = line_limits(lm.preprocessor)
    if not one_line:
        warn_before_scoring(files, lm.preprocessor)
    with ExitStack() as stack:
        apply: Any = map
        work = partial(row_format.rows, lm)
        if scheduler:
            cluster = stack.enter_context(connect(scheduler))
            cluster.require([model, *flags.paths()])
            on_worker = WorkerModel.of(model, before, lm, flags.settings, flags.plugins)
            apply, work = cluster.map, partial(on_worker.rows, row_format)
        file = stack.enter_context(open_output(output, "wt"))
        if not in_json:
            if per_token:
                print("line", *TOKEN_COLUMNS, sep="\t", file=file)
            elif str(output) == "-" and sys.stdout.isatty():
                print(*LINE_COLUMNS, sep="\t", file=sys.stderr)
        records = (batch for text in files for batch in text.batches(limits))
        for rows, found, unscored in apply(work, records):
            file.write(rows)
            file.flush()
            unknown.add(found)
            faults.add(unscored)
        faults.report()
    unknown.warn(lm)


def _score_words(
    flags: TextFlags,
    model: Path,
    path: Path,
    words: str,
    by: list[str],
    position: str | None,
    quote: str | None,
    row_format: "RowFormat",
    output: Path,
) -> None:
    from lmcore.text.tables import Column, Table

    kind = Output.JSON_SCORES if row_format.as_json else Output.WORD_SCORES
    check_output(output, [model, path, *flags.paths()], kind)
    column, items = Column("--words", words), [Column("--by", name) for name in by]
    place = None if position is None else Column("--position", position)
    table = Table.read(path, flags.reading().encoding, quote)
    table = table.with_header(column, *items).with_row_names()
    other_format = {".csv": ",", ".tsv": "\t"}.get(suffix(output))
    delimiter = None if suffix(output) == suffix(path) else other_format
    lm = flags.load(model)
    with open_output(output, "wt") as file:
        unknown = row_format.write_words(lm, table, column, items, place, file, delimiter)
    unknown.warn(lm)


@command(without=READING)
def predict(
    flags: TextFlags,
    model: o.ModelFile,
    history: History = "",
    k: Annotated[
        int, Option("-k", "--top", min=1, metavar="N", help="How many words to list.")
    ] = 10,
    prefix: Annotated[
        str,
        Option(
            metavar="LETTERS",
            help="List only words that start with these letters. Capitals are kept as typed.",
        ),
    ] = "",
    as_json: o.Json = False,
) -> None:
    """List the most likely next words, or complete a word.

    Example: lmcore predict model.lm "the stock" --prefix ma
    """
    best = flags.load(model).predict(history, k, prefix)
    if as_json:
        print(
            json.dumps([{"word": word, "probability": p} for word, p in best], ensure_ascii=False)
        )
    else:
        sys.stdout.writelines(f"{p:.6g}\t{word}\n" for word, p in best)


@command(without=READING)
def sample(
    flags: TextFlags,
    model: o.ModelFile,
    history: History = "",
    n: Annotated[
        int, Option("-n", "--number", min=1, metavar="N", help="How many sentences to generate.")
    ] = 10,
    seed: o.Seed = 0,
    max_words: Annotated[
        int, Option(min=1, metavar="N", help="Stop a sentence after this many words.")
    ] = 200,
) -> None:
    """Generate random sentences from a model."""
    lm = flags.load(model)
    for rest in lm.samples(history, seed, max_words, n):
        print(f"{history} {rest}".strip(" "), flush=True)


@command()
def info(model: o.ModelFile, as_json: o.Json = False, plugins: o.Plugins = None) -> None:
    """Show a model's size, and how it was trained."""
    lm = TextFlags(plugins=plugins or []).load(model)
    facts = {
        "kind": lm.model.kind,
        "order": lm.order,
        "vocabulary": len(lm.vocabulary),
        **lm.model.details(),
        "uses_document": lm.model.uses_document,
        "bytes": model.stat().st_size if model.is_file() else None,
        "text_flags": " ".join(lm.preprocessor.flags()) or "--tokenizer whitespace",
        **lm.recipe,
    }
    if as_json:
        print(json.dumps(facts, ensure_ascii=False))
    else:
        print(*table_lines(_flattened(facts).items(), left=2), sep="\n")


def _flattened(facts: dict[str, Any], path: str = "") -> dict[str, str]:
    """Nested facts as rows with dotted names, such as `smoother.order`."""
    rows: dict[str, str] = {}
    for name, value in facts.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            rows |= _flattened(value, f"{path}{name}.")
        elif value is not None:
            items = value if isinstance(value, list) else [value]
            rows[f"{path}{name}"] = ", ".join(map(_shown, items)) or "none"
    return rows


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
