import numpy as np
import pytest

import lmcore
from lmcore.experiment.config import control_of
from lmcore.experiment.opening import open_experiment
from lmcore.testing import check_smoother

KN = 'kn = "kneser-ney"\n'
TOP = 'evaluators = ["perplexity"]\n'
NEEDY = """
from lmcore.toolkit import nested

class Needy(lmcore.Smoother):
    name = "needy"
    thesaurus: lmcore.SimilaritySource = nested("strong-neighbours")
    def fit(self, data):
        assert data.thesaurus(self.thesaurus).weights.nnz
        return data.fit(lmcore.Smoother.parse("absolute"))

@lmcore.hookimpl
def lmcore_smoothers():
    return [Needy]
"""


def test_the_control_is_the_model_with_no_thesaurus_and_is_fitted_once(experiment):
    grid = 'd = { use = "dagan", mode = "all", order = 2, grid = { "thesaurus.k" = [2, 5] } }\n'
    path = experiment(KN + grid, top=TOP)
    assert [row.only_control for row in open_experiment(path).fitted] == [False, False, True, False]
    results = lmcore.compare(path)
    assert len(results) == 3 and "control" not in results["kn"]

    alone = 'none = { use = "dagan", mode = "all", order = 2, thesaurus = "none" }'
    path = experiment(grid + alone, top=TOP + 'baseline = "none"')
    assert len(open_experiment(path).fitted) == 3
    by_hand = lmcore.compare(path)
    for name in list(results)[1:]:
        row, base = results[name], by_hand["none"]["perplexity"]
        assert row["perplexity_control"] == base != row["perplexity"]
        assert row["perplexity_control_change"] == pytest.approx(row["perplexity"] / base - 1)
        low, high = row["perplexity_control_change_interval"]
        assert low < row["perplexity_control_change"] < high
        assert row["perplexity_control_p"] == by_hand[name]["perplexity_p"]
    assert "Did the thesaurus help?" in str(results)
    assert results.records()[2]["perplexity_control_change_high"] == high


def test_every_nested_source_is_replaced():
    def mixture(first, second):
        dagan = {"use": "dagan", "thesaurus": first}
        bursty = {"use": "bursty", "base": {"use": "similarity", "thesaurus": second}}
        return lmcore.Smoother.parse({"use": "mixture", "models": [dagan, bursty]})

    empty = mixture("none", "none")
    assert control_of(mixture("divergence", ["distributional", "none"])).key() == empty.key()
    assert control_of(empty) is None


@pytest.mark.parametrize(
    "table",
    [
        {"use": "dagan"},
        {"use": "dagan", "mode": "all"},
        {"use": "dagan", "base": "good-turing"},
        {"use": "dagan-lee"},
        {"use": "similarity"},
    ],
    ids=str,
)
def test_built_in_smoothers_work_with_no_neighbours(table):
    assert check_smoother(control_of(lmcore.Smoother.parse(table))).order == 3


def test_a_control_that_fails_leaves_its_row_standing(experiment, run_json):
    row = run_json(experiment('m = "needy"', top=TOP, plugin=NEEDY))["models"]["m"]
    assert np.isfinite(row["perplexity"]) and "AssertionError" in row["control_error"]
    assert "perplexity_control" not in row


def test_outside_text_is_marked_and_its_folder_is_not_named(experiment, folder):
    (folder / "th.txt").write_text("N|n0\tN|n1:0.5\nN|n1\tN|n0:0.5\n")
    grid = {"thesaurus.path": [folder / "th.txt"]}
    models = {"own": "dagan", "d": {"use": "dagan", "thesaurus": "fredist", "grid": grid}}
    results = lmcore.compare(experiment(KN, top=TOP), models=models)
    marked = {name: row["uses_outside_text"] for name, row in results.models.items()}
    assert marked == {"own": False, "d[thesaurus.path=th.txt]": True}
    assert "th.txt (vo)" in str(results)
    assert lmcore.SimilaritySource.parse("wordnet").uses_outside_text()
