"""`lmcore rescore`."""

import json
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

_RESAMPLES = 10_000
_CHOICES = {
    "wer": "Rescored",
    "wer_no_model": "No model",
    "wer_first": "First in the list",
    "wer_oracle": "Oracle",
}
_RIVALS = "wer_no_model", "wer_first"


@command(without=READING)
def rescore(
    flags: TextFlags,
    model: o.ModelFile,
    nbest: Annotated[
        Path, Argument(help='JSON Lines of {"ref": ..., "hyps": [{"text": ..., "am": ...}]}.')
    ],
    valid: Annotated[
        Path | None,
        Option(metavar="NBEST", help="Lists to tune on. Default: cross-validate NBEST itself."),
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the chosen transcripts, as JSON Lines.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Rescore n-best lists with a model, and give the word error rate.

    The model's weight and the word bonus are tuned on other utterances than those reported.
    """
    from lmcore.components.evaluator import Evaluator
    from lmcore.experiment.estimates import differences, resample
    from lmcore.storage.snapshot import mapped_files
    from lmcore.studies.bootstrap import Bootstrap

    if output:
        check_output(output, [model, nbest, valid, *flags.paths()], Output.TRANSCRIPTS)
    evaluator: Any = Evaluator.parse({"use": defaults.RESCORING, "path": nbest, "valid": valid})
    with showing_progress():
        lm = flags.load(model)
    if output:
        with mapped_files(lm):
            chosen = list(evaluator.transcripts(lm.model, lm.preprocessor))
        with open_output(output, "wt") as file:
            file.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in chosen)
        if not evaluator.has_references():
            return
    with showing_progress(), mapped_files(lm):
        statistics = evaluator.item_statistics(lm.model, lm.preprocessor)
        bootstrap = Bootstrap.of_items(len(statistics), _RESAMPLES, seed=0)
        metrics, found = resample(evaluator, [statistics], bootstrap)
    for name, metric in metrics.items():
        found |= {name: metric.estimate.value, f"{name}_interval": metric.estimate.interval}
    tested = differences([(metrics["wer"], metrics[name]) for name in _RIVALS])
    found |= {f"{name}_p": each.p for name, each in zip(_RIVALS, tested, strict=True)}
    report = json.dumps(found) if as_json else _table(found, valid is None)
    print(report, file=sys.stderr if str(output) == "-" else sys.stdout)


def _table(found: dict[str, Any], cross_validated: bool) -> str:
    from lmcore.experiment.report.wording import p_value

    rows = [("Hypothesis", "WER", "95% interval", "p against Rescored")]
    for name, label in _CHOICES.items():
        ends = found[f"{name}_interval"]
        interval = "{:.2%}-{:.2%}".format(*ends) if ends else ""
        rows.append((label, f"{found[name]:.2%}", interval, p_value(found.get(f"{name}_p"))))
    tuned = "by cross-validation" if cross_validated else "on the validation lists"
    notes = (
        f"{found['utterances']:,} utterances, {found['reference_words']:,} words, tuned {tuned}.",
        f"For new speech: weight {found['lm_weight']:.3g}, word bonus {found['word_bonus']:.3g}.",
    )
    return "\n".join([*table_lines(rows), "", *notes])
