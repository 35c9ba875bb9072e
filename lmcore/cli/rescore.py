"""`lmcore rescore`."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lmcore.base import defaults
from lmcore.base.progress import showing_progress
from lmcore.base.table_printer import table_lines
from lmcore.cli import options as o
from lmcore.cli.commands import command
from lmcore.cli.text_flags import READING, TextFlags
from lmcore.storage.outputs import Output, check_output
from lmcore.storage.writing import open_output

logger = logging.getLogger(__name__)

_RESAMPLES = 10_000
# By the ending of the metric's name, after `wer` or `cer`.
_CHOICES = {
    "": "Rescored",
    "_no_model": "No model",
    "_first": "First in the list",
    "_oracle": "Oracle",
}
_RIVALS = "_no_model", "_first"


def _field(holds: str, default: str) -> Any:
    return Option(metavar="NAME", help=f"The field that holds {holds}. Default: {default}.")


@command(without=READING.keys() - {"encoding"})
def rescore(
    flags: TextFlags,
    model: o.ModelFile,
    nbest: Annotated[
        Path,
        Argument(
            metavar="NBEST",
            help="The n-best lists: JSON Lines or Parquet of"
            ' {"ref": ..., "hyps": [{"text": ..., "am": ...}]}, '
            "or a table with the columns id, ref, text and am, and a row for each hypothesis.",
        ),
    ],
    valid: Annotated[
        Path | None,
        Option(
            metavar="NBEST",
            help="N-best lists to tune the weights on. Default: cross-validation on NBEST.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        Option(
            metavar="FIELD",
            help="The field that names the recording. A model that uses document context, such as "
            "bursty, then sees the hypotheses for its earlier utterances.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the chosen transcripts, as JSON Lines.")
    ] = None,
    characters: Annotated[
        bool | None,
        Option(
            help="Count character errors instead of word errors. Default: only for text without "
            "spaces."
        ),
    ] = None,
    costs: Annotated[
        bool | None,
        Option(
            help="The recogniser's scores are costs, so lower is better. Default: inferred from "
            "the order of the lists."
        ),
    ] = None,
    ref_field: Annotated[str | None, _field("the reference transcript", "ref")] = None,
    hyps_field: Annotated[str | None, _field("the list of hypotheses", "hyps")] = None,
    text_field: Annotated[str | None, _field("a hypothesis's words", "text")] = None,
    score_field: Annotated[str | None, _field("the recogniser's score", "am")] = None,
    id_field: Annotated[str | None, _field("the utterance's ID", "id")] = None,
    as_json: o.Json = False,
) -> None:
    """Rescore a speech recogniser's n-best lists.

    It reports the word or character error rate. The model's weight and the word insertion bonus are
    tuned on utterances other than those that are measured.

    Example: lmcore rescore model.lm test.jsonl --valid dev.jsonl
    """
    from lmcore.components.evaluator import Evaluator
    from lmcore.experiment.estimates import differences, resample
    from lmcore.storage.snapshot import mapped_files
    from lmcore.studies.bootstrap import Bootstrap, groups_drawn

    if output:
        check_output(output, [model, nbest, valid, *flags.paths()], Output.TRANSCRIPTS)
    options = {
        "path": nbest,
        "valid": valid,
        "by": by,
        "characters": characters,
        "costs": costs,
        "ref_field": ref_field,
        "hyps_field": hyps_field,
        "text_field": text_field,
        "score_field": score_field,
        "id_field": id_field,
    }
    given = {name: value for name, value in options.items() if value is not None}
    evaluator: Any = Evaluator.parse({"use": defaults.RESCORING, **given, **flags.reading_options})
    with showing_progress():
        lm = flags.load(model)
    if output:
        with mapped_files(lm):
            chosen = list(evaluator.transcripts(lm.model, lm.preprocessor))
        with open_output(output, "wt") as file:
            file.writelines(
                json.dumps(each, ensure_ascii=False, default=str) + "\n" for each in chosen
            )
        if not evaluator.has_references():
            logger.info(f"Wrote {len(chosen):,} transcripts to {output}.")
            return
    with showing_progress(), mapped_files(lm):
        statistics = evaluator.item_statistics(lm.model, lm.preprocessor)
        groups = evaluator.item_groups()
        bootstrap = Bootstrap.of_items(len(statistics), _RESAMPLES, 0, groups)
        metrics, found = resample(evaluator, [statistics], bootstrap)
    for name, metric in metrics.items():
        found |= {name: metric.estimate.value, f"{name}_interval": metric.estimate.interval}
    if groups is not None:
        found["recordings"] = len(set(groups.tolist()))
        found["resampled"] = "recordings" if groups_drawn(groups) else "utterances"
    rate = evaluator.rate
    tested = differences([(metrics[rate], metrics[rate + ending]) for ending in _RIVALS])
    found |= {f"{rate}{ending}_p": each.p for ending, each in zip(_RIVALS, tested, strict=True)}
    report = json.dumps(found) if as_json else _table(found, rate, valid is None)
    print(report, file=sys.stderr if str(output) == "-" else sys.stdout)


def _table(found: dict[str, Any], rate: str, cross_validated: bool) -> str:
    from lmcore.experiment.report.wording import p_value

    rows = [("Hypothesis", rate.upper(), "95% interval", "p against Rescored")]
    for ending, label in _CHOICES.items():
        name = rate + ending
        ends = found[f"{name}_interval"]
        interval = "{:.2%}-{:.2%}".format(*ends) if ends else ""
        rows.append((label, f"{found[name]:.2%}", interval, p_value(found.get(f"{name}_p"))))
    tuned = "by cross-validation" if cross_validated else "on the validation lists"
    units = "characters" if rate == "cer" else "words"
    size = f"{found['utterances']:,} utterances, {found[f'reference_{units}']:,} {units}"
    notes = [f"{size}, tuned {tuned}."]
    if "recordings" in found:
        notes.append(
            f"Recordings: {found['recordings']:,}. Intervals resample {found['resampled']}."
        )
    return "\n".join([*table_lines(rows), "", *notes, _advice(found)])


def _advice(found: dict[str, Any]) -> str:
    weight, bonus = found["lm_weight"], found["word_bonus"]
    if weight is None:
        return "For new speech: no weight and bonus are best, as errors fall to the search's edge."
    if weight == 0:
        return f"For new speech: no weight made the model help. Word bonus {bonus:.3g}."
    return f"For new speech: weight {weight:.3g}, word bonus {bonus:.3g}."
