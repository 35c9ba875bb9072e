"""Commands that read training text: train and count."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.progress import showing_progress
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.outputs import Output, check_output

logger = logging.getLogger(__name__)

Order = Annotated[
    int | None, Option("-o", "--order", metavar="N", help="The length of the n-grams. Default: 3.")
]
WordList = Annotated[
    Path | None,
    Option(metavar="FILE", help="Use only the words in this file. Others become <unk>."),
]
MinCount = Annotated[
    int | None, Option(metavar="N", help="Words seen fewer than N times become <unk>. Default: 1.")
]
MaxVocabulary = Annotated[
    int | None, Option(metavar="N", help="Keep only the N most frequent words. Default: all.")
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE", help="Use about this much memory, such as 2G, and keep the rest on disk."
    ),
]


@command()
def train(
    flags: TextFlags,
    texts: o.Texts,
    save: o.Save,
    order: Order = None,
    smoother: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"The smoothing method. `lmcore plugins` lists them. Default: "
            f"{defaults.SMOOTHER}.",
        ),
    ] = None,
    settings: o.Settings = None,
    prune: Annotated[
        str | None,
        Option(
            metavar="N,N,...",
            help="Drop n-grams seen at most N times, with one N for each order: 0,0,1 drops the "
            "trigrams seen once.",
        ),
    ] = None,
    quantize: o.Quantize = None,
    valid: Annotated[
        list[Path] | None,
        Option(
            metavar="TEXT",
            help="Validation text, for a smoother that fits weights. Default: part of the training "
            "text is held out.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Which model to train, when TEXT is an experiment file (.toml)."
        ),
    ] = None,
    vocabulary: WordList = None,
    min_count: MinCount = None,
    max_vocabulary: MaxVocabulary = None,
    memory: Memory = None,
    temp: o.Temp = None,
    scheduler: o.Scheduler = None,
    seed: o.OptionalSeed = None,
) -> None:
    """Train a model and save it.

    TEXT may also be n-gram counts, or an experiment file that describes the model.

    Example: lmcore train corpus.txt --order 4 --save model.lm
    """
    from lmcore.api.trainer import TrainOptions, train_to_file
    from lmcore.components.smoother import choose_smoother

    given = flags.options() | o.given(min_count=min_count, max_vocabulary=max_vocabulary)
    given |= o.given(seed=seed, memory=memory, temp=temp, scheduler=scheduler)
    table = o.component_table(smoother, settings) | o.given(order=order)
    if prune is not None:
        parts = prune.replace(",", " ").split()
        table["prune"] = [int(part) if part.isdecimal() else part for part in parts]
    inputs = [*texts, *(valid or []), vocabulary, *flags.paths()]
    text: Any = texts
    if texts[0].suffix == ".toml" or model:
        from lmcore.experiment.opening import open_experiment
        from lmcore.experiment.run import one_model
        from lmcore.experiment.settings import CorpusSettings

        if len(texts) > 1 or smoother:
            raise InputError("an experiment file names the text and the smoother: give it alone")
        if flags.plugins:
            raise InputError("an experiment file lists its own plugins: leave out --plugin")
        if given.get("counts"):
            raise InputError("an experiment file names text: leave out --counts")
        own = {k: v for k, v in given.items() if k == "seed" or k in CorpusSettings.model_fields}
        experiment = open_experiment(
            texts[0], **own, **o.given(valid=valid or None, vocabulary=vocabulary)
        )
        inputs += experiment.paths()
        check_output(save, inputs, Output.MODEL)
        with showing_progress():
            row, text = one_model(experiment, model)
        chosen = choose_smoother(row, table, experiment.registry)
        given["seed"], valid = experiment.settings.run_seeds[0], None
    else:
        chosen = choose_smoother(defaults.SMOOTHER, table, flags.registry())
    options = TrainOptions.parse(given)
    check_output(save, [*inputs, *chosen.paths()], Output.MODEL)
    with showing_progress():
        description = train_to_file(save, text, chosen, options, valid, vocabulary, quantize)
    logger.info(f"Saved {save}: {description}.")


@command(without=["documents", "plugins"])
def count(
    flags: TextFlags,
    texts: o.Texts,
    save: o.OutputFile = Path("-"),
    order: Order = None,
    vocabulary: WordList = None,
    min_count: MinCount = None,
    max_vocabulary: MaxVocabulary = None,
    memory: Memory = None,
    temp: o.Temp = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Count the n-grams of a text.

    The counts are written in SRILM's format, and `lmcore train` can train on them.
    """
    from lmcore.api.trainer import TrainOptions, count_to_file

    given = flags.options() | o.given(min_count=min_count, max_vocabulary=max_vocabulary)
    options = TrainOptions.parse(given | o.given(memory=memory, temp=temp, scheduler=scheduler))
    check_output(save, [*texts, vocabulary, *flags.paths()], Output.COUNTS)
    with showing_progress():
        count_to_file(save, texts, order, options, vocabulary)
