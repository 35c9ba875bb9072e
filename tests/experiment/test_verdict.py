"""The answer that the page leads with and the terminal ends with."""

import dataclasses
import json
import math

import pytest

import lmcore
from lmcore.experiment.estimates import Estimate
from lmcore.experiment.report import charts
from lmcore.experiment.report.main_chart import main_chart
from lmcore.experiment.report.verdict import verdict
from lmcore.testing import toy_sentences

UNIGRAM = 'uni = { use = "kneser-ney", order = 1 }\n'
BIGRAM = 'kn = { use = "kneser-ney", order = 2 }\n'
TRIGRAM = 'wb = { use = "witten-bell", order = 3 }\n'
BROKEN = 'broken = { use = "file", path = "test.txt" }\n'
LENGTH = """
class Length(lmcore.Evaluator):
    name = "length"
    def statistics(self, model, test, counts):
        return np.ones((len(test.lengths), 1)) * [model.order, 1]
    def summary(self, sums):
        return {"depth": sums[0] / sums[1]}
@lmcore.hookimpl
def lmcore_evaluators():
    return [Length]
"""


@pytest.fixture
def compare(experiment):
    def run(models, top="", evaluators="perplexity", **options):
        top += f'\nevaluators = "{evaluators}"'
        return lmcore.compare(experiment(models, top=top, **options))

    return run


def test_the_winner_is_tested_against_the_baseline_only(compare):
    found = compare(UNIGRAM + TRIGRAM + BIGRAM)
    uni, wb, kn = (found[name]["perplexity"] for name in found)
    assert kn < wb < uni
    answer, p = verdict(found), f"{math.ceil(found['kn']['perplexity_p'] * 1000) / 1000:.3f}"
    claim = f"kn has the best perplexity, {1 - kn / uni:.1%} lower than uni's"
    assert answer.headline == f"{claim}."
    assert " ".join(str(found).split()).endswith(f"Verdict: {claim} (p={p}).")
    low, high = found.rows[2].metrics["perplexity"].from_baseline.interval
    assert f"(95% interval: {-high:.1%} to {-low:.1%} lower). Chance is unlikely" in answer.evidence
    assert f"wb, at {wb:.2f}; the two were not tested" in answer.evidence
    page = found._repr_html_()
    assert page.index("kn has the best") < page.index("<table")
    (chart,) = main_chart(found)
    assert list(chart.ticks.values()) == ["kn", "wb", "uni"] and chart.best == 0
    assert chart.lines[0].y == [pytest.approx(kn / uni - 1), pytest.approx(wb / uni - 1), None]


def test_the_baseline_wins(compare):
    found = compare(BIGRAM + UNIGRAM)
    change = found["uni"]["perplexity"] / found["kn"]["perplexity"] - 1
    assert verdict(found).headline == (
        f"kn (the baseline) has the best perplexity, and uni's is {change:.1%} higher."
    )


def test_a_lead_that_may_be_chance(compare, folder):
    found = compare(UNIGRAM + BIGRAM)
    found.rows[1].metrics["perplexity"].from_baseline.p = 0.2
    assert "may be chance (p=0.200)" in verdict(found).sentence
    assert "Chance could give" in verdict(found).evidence
    lines = (folder / "test.txt").read_text().splitlines(keepends=True)
    (folder / "test.txt").write_text("".join(lines[:20]))
    found = compare(UNIGRAM + BIGRAM)
    assert found["kn"]["perplexity_p"] < 0.05
    assert "may be chance" in verdict(found).headline and "too little" in verdict(found).evidence


def test_a_tie_has_no_winner_and_no_legend_for_stars(compare, folder):
    found = compare(BIGRAM + BIGRAM.replace("kn =", "same ="))
    assert verdict(found).sentence == "kn (the baseline) and same tie for the best perplexity."
    found.write_latex(folder / "t.tex")
    for text in (str(found), found._repr_html_(), (folder / "t.tex").read_text()):
        assert "differs from the baseline" not in text and 'class="best"' not in text
    assert "*  differs from the baseline" in str(compare(BIGRAM + UNIGRAM))


def test_one_row_and_failed_rows(compare):
    found = compare(BIGRAM + BROKEN)
    figure = f"{found['kn']['perplexity']:.2f}"
    assert verdict(found).sentence == f"no winner, as only kn is ranked (perplexity {figure})."
    assert verdict(found).cautions == ["Not ranked (failed): broken."]
    found = compare(BROKEN + UNIGRAM + BIGRAM)
    assert verdict(found).sentence == (
        "kn has the best perplexity, but that may be chance (no test against the baseline was "
        "possible); not every row is ranked."
    )
    assert not list(main_chart(found))


def test_a_grid_enters_its_pick_or_is_said_to_be_flattered(compare):
    grid = 'g = { use = "kneser-ney", grid = { order = [2, 3] }, pick = %s }'
    assert (
        "best of 2 grid points on the test" in verdict(compare(UNIGRAM + grid % "false")).sentence
    )
    found = compare(UNIGRAM + grid % "true")
    other = next(row for row in found.rows if row.point and not row.picked)
    other.metrics["perplexity"].value = 1.5
    answer = verdict(found)
    assert answer.best.name == found.picked["g"] and "grid points" not in answer.sentence
    assert f"not picked on validation text: {other.name}." in answer.cautions[-1]


@pytest.mark.parametrize(
    ("field", "value", "winner", "caution"),
    [
        ("other_vocabulary", "other", "wb", "Not ranked (another vocabulary): kn."),
        ("sums_to", 1.2, "wb", "Not ranked (probabilities sum to more than 1): kn."),
        ("uses_validation", True, "kn", "kn also used validation text."),
        ("uses_document", True, "kn", "kn also used document context."),
        ("uses_outside_text", True, "kn", "kn also used outside text."),
    ],
)
def test_what_favours_a_row_is_said(compare, field, value, winner, caution):
    found = compare(UNIGRAM + TRIGRAM + BIGRAM)
    found.rows[2].measured = dataclasses.replace(found.rows[2].measured, **{field: value})
    assert (verdict(found).best.name, verdict(found).cautions) == (winner, [caution])


def test_what_every_row_has_favours_none(compare):
    found = compare(UNIGRAM + BIGRAM)
    for row in found.rows:
        row.measured = dataclasses.replace(row.measured, uses_validation=True)
    assert verdict(found).cautions == []


def test_corrected_figures_decide(compare):
    found = compare(UNIGRAM + BIGRAM)
    found.rows[0].metrics["perplexity"].uncorrected = Estimate(1.5)
    answer = verdict(found)
    assert answer.best.name == "kn" and "uni are corrected for <unk>" in answer.cautions[0]


def test_a_learning_curve_names_another_leader(compare):
    found = compare(UNIGRAM + BIGRAM, top="learning_curve = [0.5]")
    (largest,) = verdict(found).cautions
    assert f"{found.corpus['train_words']:,} words" in largest
    small = found.smaller[0]
    small.metrics["perplexity"].value = 1.5
    words = f"{small.measured.train_words:,}"
    assert verdict(found).cautions[1] == f"With {words} words, uni has the best perplexity."


def test_other_metrics_are_ranked_only_if_their_direction_is_known(compare):
    found = compare(UNIGRAM + BIGRAM, evaluators="ranking")
    change = found["kn"]["mrr"] / found["uni"]["mrr"] - 1
    assert f"kn has the best mean reciprocal rank, {change:.1%} higher" in verdict(found).headline
    answer = verdict(compare(UNIGRAM + BIGRAM, evaluators="length", plugin=LENGTH))
    assert answer.best is None and "whether a lower or a higher depth" in answer.sentence


def test_character_errors_name_a_winner_too(tmp_path):
    guesses = [{"text": "x", "am": -1.0}, {"text": "d0 n0", "am": -1.1}]
    lists = tmp_path / "lists.jsonl"
    lists.write_text((json.dumps({"ref": "d0 n0", "hyps": guesses}) + "\n") * 4)
    evaluator = {"use": "rescoring", "path": lists, "characters": True}
    models = {"a": "kneser-ney", "b": "witten-bell"}
    found = lmcore.compare(toy_sentences(200), models=models, evaluators=[evaluator])
    assert "best character error rate" in verdict(found).headline


def test_the_bars_of_a_row_add_up_to_its_gain(compare):
    found = compare(UNIGRAM + BIGRAM)
    gain = math.log2(found["uni"]["perplexity"] / found["kn"]["perplexity"])
    totals = [sum(chart.lines[1].y) for chart in charts.gain_charts(found)]
    assert totals == pytest.approx([gain, gain], rel=1e-4)
