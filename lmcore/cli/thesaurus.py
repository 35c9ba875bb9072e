"""The thesaurus workbench: build, show, evaluate and recover."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from lmcore.base import defaults
from lmcore.base.errors import InputError, near_match
from lmcore.base.escaping import for_terminal
from lmcore.base.progress import showing_progress
from lmcore.base.table_printer import table_lines
from lmcore.cli import options as o
from lmcore.cli.arguments import Commands
from lmcore.cli.commands import app, command
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.outputs import Output, check_output

if TYPE_CHECKING:
    from lmcore.components.source import SimilaritySource
    from lmcore.components.training import Training
    from lmcore.similarity.matching import Matcher

group = Typer(
    cls=Commands,
    help="Build, inspect and evaluate thesauri (lists of similar words).",
    no_args_is_help=True,
)
app.add_typer(group, name="thesaurus")
logger = logging.getLogger(__name__)

_SOURCE = "The thesaurus: a NAME that `lmcore plugins` lists, NAME:PATH, or a file's PATH."
Source = Annotated[str, Option("--source", metavar="SOURCE", help=_SOURCE)]
SourceFirst = Annotated[str, Argument(metavar="SOURCE", help=_SOURCE)]
TextOption = Annotated[
    list[Path] | None,
    Option("--text", metavar="TEXT", help="Find neighbours for the words of this text."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set an option of the thesaurus, such as k=6."),
]
MinCount = Annotated[
    int, Option(min=1, metavar="N", help="Leave out words that the text has fewer than N times.")
]


def _source(
    source: str, settings: list[str] | None, flags: TextFlags, alone: bool = False
) -> "SimilaritySource":
    """If the command reads the source `alone`, with no other file, --encoding is meant for it."""
    from lmcore.similarity.listed import FileSource
    from lmcore.workbench.loading import choose_source

    chosen = choose_source(source, o.component_table(None, settings), flags.registry())
    encoding = alone and flags.reading_options.get("encoding")
    if encoding and isinstance(chosen, FileSource) and "encoding" not in chosen.model_fields_set:
        return chosen.model_copy(update={"encoding": encoding})
    return chosen


def _training(
    texts: list[Path] | None, flags: TextFlags, min_count: int, seed: int
) -> "Training | None":
    from lmcore.components.training import Training
    from lmcore.held_out.splits import CorpusOptions, read_splits
    from lmcore.text.vocabulary import Vocabulary

    if not texts:
        return None
    options = CorpusOptions.parse(flags.options())
    data = Training(read_splits(texts, None, None, options, "count", seed=seed), seed=seed)
    if min_count == 1:
        return data
    # Recoding keeps the rare words in `original`, where the text's sketch needs them.
    words, counts = data.vocabulary.words, data.frequencies()
    return data.in_vocabulary(Vocabulary.by_frequency(words, counts, min_count))


def _matcher(source: "SimilaritySource") -> "Matcher":
    from lmcore.similarity.listed import FileSource
    from lmcore.similarity.matching import Matcher

    return source.matcher() if isinstance(source, FileSource) else Matcher()


@command(without=["documents"], group=group)
def build(
    flags: TextFlags,
    texts: Annotated[
        list[Path] | None,
        Argument(
            metavar="[TEXT...]",
            help="Find neighbours for the words of this text. Without it, a thesaurus file keeps "
            "its own entries.",
        ),
    ] = None,
    source: Source = defaults.SOURCE,
    save: o.OutputFile = Path("-"),
    settings: Settings = None,
    min_count: MinCount = 1,
    seed: o.Seed = 0,
) -> None:
    """Build a thesaurus, and save it as text in FreDist's format.

    Example: lmcore thesaurus build corpus.txt --save similar.txt
    """
    from lmcore.workbench.loading import origins, save_thesaurus, thesaurus_of

    chosen = _source(source, settings, flags, alone=not texts)
    check_output(save, [*(texts or []), *chosen.paths(), *flags.paths()], Output.THESAURUS)
    with showing_progress():
        data = _training(texts, flags, min_count, seed)
        thesaurus = thesaurus_of(chosen, data)
    save_thesaurus(thesaurus, save, origins(chosen, data))
    if str(save) != "-":
        logger.info(f"Saved {save}: {len(thesaurus.heads()):,} entries.")


@command(without=["documents"], group=group)
def show(
    flags: TextFlags,
    source: SourceFirst,
    words: Annotated[list[str], Argument(metavar="WORD...", help="The words to look up.")],
    top: Annotated[
        int,
        Option("-k", "--top", min=1, metavar="N", help="How many neighbours to list, up to 1,000."),
    ] = 10,
    texts: TextOption = None,
    settings: Settings = None,
    as_json: o.Json = False,
    min_count: MinCount = 1,
    seed: o.Seed = 0,
) -> None:
    """List a word's neighbours, the most similar first.

    Example: lmcore thesaurus show distributional market --text corpus.txt
    """
    from lmcore.workbench.loading import listing, thesaurus_of

    chosen = listing(_source(source, settings, flags, alone=not texts), top)
    with showing_progress():
        thesaurus = thesaurus_of(chosen, _training(texts, flags, min_count, seed), words)
    matcher, heads, lists = _matcher(chosen), thesaurus.heads(), {}
    for word, number in zip(words, matcher.match(matcher.spellings(words), heads), strict=True):
        entry = thesaurus.vocabulary[number]
        lists[word] = thesaurus.neighbours(entry)[:top] if number else []
        if not number:
            logger.warning(f"'{word}' has no neighbours. {near_match(word, heads)}".strip())
        elif not as_json:
            rows = [["", neighbour, f"{score:.4f}"] for neighbour, score in lists[word]]
            print(for_terminal(word if entry == word else f"{word} (as {entry})"))
            print(*table_lines(rows, left=2), sep="\n")
    if as_json:
        print(json.dumps(lists, ensure_ascii=False))
    elif not any(lists.values()):
        raise InputError("the thesaurus has none of these words")


@command(without=["documents"], group=group)
def evaluate(
    flags: TextFlags,
    source: SourceFirst,
    texts: TextOption = None,
    reference: Annotated[
        str | None, Option(metavar="SOURCE", help="A thesaurus of true synonyms to compare with.")
    ] = None,
    pairs: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Word pairs with similarity ratings to compare with."),
    ] = None,
    settings: Settings = None,
    reference_settings: Annotated[
        list[str] | None,
        Option(
            "--set-reference", metavar="KEY=VALUE", help="Set an option of the reference thesaurus."
        ),
    ] = None,
    as_json: o.Json = False,
    min_count: MinCount = 1,
    seed: o.Seed = 0,
) -> None:
    """Measure the coverage and quality of a thesaurus.

    --text gives its coverage of that text. --reference gives the inverse rank score (INVR): the sum
    of 1/rank over a word's true synonyms, averaged over words. --pairs gives the Spearman
    correlation with the ratings.
    """
    from lmcore.workbench.loading import reference_for, thesaurus_of
    from lmcore.workbench.quality import correlation, inverse_ranks, read_ratings

    chosen = _source(source, settings, flags, alone=not (texts or pairs or reference))
    truth = reference and _source(reference, reference_settings, flags)
    rated = {str(path): read_ratings(path, flags.reading().encoding) for path in pairs or []}
    with showing_progress():
        data = _training(texts, flags, min_count, seed)
        thesaurus = thesaurus_of(chosen, data)
        synonyms = reference_for(truth, thesaurus, data) if truth else None

    result: dict[str, Any] = {"entries": len(thesaurus.heads())}
    lines = [f"Entries   {result['entries']:,}"]
    if data:
        coverage = thesaurus.coverage(data.corpus.frequencies)
        result["coverage"] = asdict(coverage)
        lines.append(f"Coverage  {coverage}")
    if synonyms:
        ranks = inverse_ranks(thesaurus, synonyms)
        result |= {"invr": ranks.invr, "invr_words": ranks.words}
        lines.append(
            f"INVR      {_figure(ranks.invr)} over the {ranks.words:,} words that both list"
        )
    for name, ratings in rated.items():
        found = correlation(thesaurus, ratings, _matcher(chosen))
        result.setdefault("correlations", {})[name] = asdict(found)
        lines.append(
            f"Spearman  {_figure(found.spearman)} over {found.covered:,} of {found.pairs:,} pairs "
            f"({found.listed:,} listed), {Path(name).name}"
        )
    print(json.dumps(result, ensure_ascii=False) if as_json else "\n".join(lines))
    if len(lines) == 1:
        logger.info("For more, give --text, --reference or --pairs.")


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


@command(without=["documents"], group=group)
def recover(
    flags: TextFlags,
    texts: o.Texts,
    source: Source = defaults.RECOVERY_SOURCE,
    settings: Settings = None,
    pairs: Annotated[
        int,
        Option(
            min=4, max=10_000, metavar="N", help="How many word pairs to delete, from 4 to 10,000."
        ),
    ] = 150,
    window: Annotated[
        int,
        Option(
            min=1, max=10, metavar="N", help="How many words apart the two may be, from 1 to 10."
        ),
    ] = 3,
    least: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Use words that occur between N and 5N times. Default: chosen from the size of "
            "the text.",
        ),
    ] = None,
    as_json: o.Json = False,
    min_count: MinCount = 2,
    seed: o.Seed = 0,
) -> None:
    """Test whether a thesaurus predicts unseen word pairs.

    This is Dagan's data recovery test. Some word pairs are deleted from the text, and the thesaurus
    must tell them from pairs that never occurred.
    """
    from lmcore.workbench import recovery

    chosen = _source(source, settings, flags)
    with showing_progress():
        data = _training(texts, flags, min_count, seed)
        assert data is not None
        result = recovery.recover(data, chosen, pairs, window, least)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    print(
        f"{result.pairs:,} deleted pairs and as many never seen, of words that occur "
        f"{result.least:,} to {result.most:,} times\n"
    )
    found = {chosen.name: result.similarity, "frequency alone": result.frequency}
    rows = [[name, f"{one.accuracy:.1%}", f"{one.auc:.3f}"] for name, one in found.items()]
    print(*table_lines([["", "Accuracy", "AUC"], *rows]), sep="\n")
