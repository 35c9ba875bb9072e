"""`lmcore categorize`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.progress import showing_progress
from lmcore.cli.commands import command
from lmcore.cli.options import (
    Encoding,
    Json,
    Plugins,
    Seed,
    TokenizerModel,
    component_table,
    given,
)
from lmcore.storage.figures import check_plot
from lmcore.storage.files import expand
from lmcore.storage.kind import NATIVE, kind_of
from lmcore.storage.outputs import Output, check_output

logger = logging.getLogger(__name__)


def _option(metavar: str, help: str, **checks: Any) -> Any:
    return Option(metavar=metavar, help=help, **checks)


@command()
def categorize(
    train: Annotated[
        Path,
        Argument(
            metavar="TRAIN",
            help="Labelled documents (TSV, CSV, JSON Lines, Parquet, fastText, or a folder for "
            "each class), or a saved classifier.",
        ),
    ],
    test: Annotated[
        Path | None,
        _option("FILE", "Labelled documents to test on. Default: random splits of TRAIN."),
    ] = None,
    classifier: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "A classifier that `lmcore plugins` lists. "
            f"Default: {', '.join(defaults.COMPARED_CLASSIFIERS)}; "
            f"{defaults.CLASSIFIER} for --save and --predict.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Set a classifier's option, such as mu=1000."),
    ] = None,
    splits: Annotated[
        int | None,
        _option("N", "How many random splits of TRAIN to test on. Default: 5.", min=1, max=1000),
    ] = None,
    test_share: Annotated[
        float | None,
        _option("SHARE", "The share of documents that each split tests on. Default: 0.2."),
    ] = None,
    seed: Seed = 0,
    per_class: Annotated[
        bool, Option("--per-class", help="Also show the results for each class.")
    ] = False,
    vary: Annotated[str | None, _option("KEY=A,B,...", "Try each value of an option.")] = None,
    plot: Annotated[
        Path | None, _option("FILE", "Plot accuracy against an option: .png, .svg or .pdf.")
    ] = None,
    save: Annotated[Path | None, _option("FILE", "Save the classifier, trained on TRAIN.")] = None,
    predict: Annotated[
        Path | None,
        _option(
            "NEW",
            "Label new documents: each line, row or record of this file, or each file of this "
            "folder.",
        ),
    ] = None,
    field: Annotated[
        str | None, _option("NAME", "The field or column that holds the text: a name or a number.")
    ] = None,
    label_field: Annotated[
        str | None, _option("NAME", "The field or column that holds the label: a name or a number.")
    ] = None,
    quote: Annotated[
        str | None, _option("MARK", "A table's quote character: \", ' or none.")
    ] = None,
    encoding: Encoding = None,
    language: Annotated[
        str | None,
        _option(
            "CODE",
            "The language whose stop words and case rules apply, such as fr, or none. Default: en.",
        ),
    ] = None,
    stop_words: Annotated[
        Path | None, _option("FILE", "Drop the words in this file as stop words.")
    ] = None,
    min_length: Annotated[
        int | None, _option("N", "Drop words of fewer than N characters. Default: 2.")
    ] = None,
    lowercase: Annotated[bool | None, Option(help="Convert to lower case. On by default.")] = None,
    tokenizer: Annotated[
        str | None,
        _option(
            "NAME",
            "How to cut text into words: letters, whitespace, fr, en, nltk, char or sentencepiece. "
            "Only `letters` drops stop words and short words by default. Default: letters.",
        ),
    ] = None,
    tokenizer_model: TokenizerModel = None,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Compare text classifiers, or label new documents.

    Example: lmcore categorize labelled.tsv --predict new.txt
    """
    from lmcore.categorization.comparison import Study, retest
    from lmcore.categorization.labelling import label_lines
    from lmcore.categorization.plot import plot as draw
    from lmcore.categorization.reading import read_labelled, read_new
    from lmcore.categorization.rows import rows_of
    from lmcore.categorization.trained import Trained
    from lmcore.categorization.words import Extractor, WordSettings
    from lmcore.components.registry import with_files

    reading = given(field=field, encoding=encoding, quote=quote)
    labelled = reading | given(label_field=label_field)
    words = given(tokenizer=tokenizer, tokenizer_model=tokenizer_model, lowercase=lowercase)
    words |= given(min_length=min_length, language=language, stop_words=stop_words)
    splitting, varying = given(splits=splits, test_share=test_share), given(vary=vary, plot=plot)
    if [str(path) for path in (train, test, predict)].count("-") > 1:
        raise InputError("only one of TRAIN, --test and --predict can be standard input")
    if test and splitting:
        raise InputError(f"{_flags(splitting)} cannot be used with --test")
    if predict and (clash := given(test=test) | splitting | varying):
        raise InputError(f"{_flags(clash)} cannot be used with --predict")

    trained, comparison = None, None
    with showing_progress():
        if train.is_file() and kind_of(train) in NATIVE:
            if plugins:
                with_files(plugins)
            trained, saved = Trained.load(train), f"{train} is a saved classifier"
            training = given(classifier=classifier, set=settings, **varying, save=save)
            if clash := training | splitting | words:
                raise InputError(f"{saved}, and keeps its own settings: leave out {_flags(clash)}")
            if not (test or predict):
                raise InputError(f"{saved}: add --predict NEW or --test TEST")
            comparison = retest(trained, read_labelled(test, **labelled), seed) if test else None
        else:
            only_one = save or predict
            usual = [defaults.CLASSIFIER] if only_one else defaults.COMPARED_CLASSIFIERS
            options, values = component_table(None, settings), _values(vary) if vary else None
            chosen = rows_of(classifier or usual, options, values, bool(plot), with_files(plugins))
            if only_one and len(chosen) > 1:
                raise InputError(
                    "--save and --predict take one classifier, with no --vary or --plot"
                )
            if not 0 < (share := 0.2 if test_share is None else test_share) < 1:
                raise InputError(f"--test-share should be between 0 and 1, not {share:g}")
            extractor = Extractor.of(WordSettings.parse(words))
            inputs = [train, test, predict, stop_words, tokenizer_model, *(plugins or [])]
            expand(filter(None, inputs))  # which refuses a missing one before any work is done
            inputs += [path for row in chosen for path in row.classifier.paths()]
            if save:
                check_output(save, inputs, Output.CLASSIFIER)
            if plot:
                check_plot(plot, inputs)

            study = Study(read_labelled(train, **labelled), extractor, seed)
            classifiers = {row.name: row.classifier for row in chosen}
            if test:
                comparison = study.on_test(classifiers, read_labelled(test, **labelled))
            elif splitting or not only_one:
                comparison = study.on_splits(classifiers, splits or 5, share)
            if comparison and plot:
                draw(plot, chosen, comparison.results)
            trained = study.fit(chosen[0].classifier) if only_one else None
            if trained and save:
                trained.save(save)
                logger.info(f"Saved {chosen[0].name} to {save}. Use it with --predict NEW.")
    if comparison:
        lines = [json.dumps(comparison.as_json())] if as_json else comparison.table(per_class)
        print(*lines, sep="\n")
    if trained and predict:
        new = read_new(predict, set(map(str, trained.classes)), **reading)
        for line in label_lines(trained, new, as_json):
            print(line)


def _flags(names: dict[str, Any]) -> str:
    return ", ".join("--" + name.replace("_", "-") for name in names)


def _values(vary: str) -> tuple[str, list[Any]]:
    key, _, values = vary.partition("=")
    if not (key.strip() and values.strip(", ")):
        raise InputError(f"--vary {vary}: write KEY=VALUE,VALUE,...")
    written = filter(None, map(str.strip, values.split(",")))
    return key.strip(), [component_table(None, [f"value={value}"])["value"] for value in written]
