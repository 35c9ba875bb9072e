"""A short use of each dependency. `make lowest` runs it at the lowest declared versions."""

import importlib
import pkgutil

import pytest

import lmcore
from lmcore.similarity.matching import Matcher, check_language
from lmcore.storage.cluster import Cluster, connect


@pytest.mark.parametrize("name", ["lmcore", "lmcore_plugins", "lmcore_thesauri"])
def test_every_module_imports(name):
    modules = pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}.")
    left_out = "__main__", "recurrent.training"  # the second is loaded only if PyTorch is there
    assert [importlib.import_module(m.name) for m in modules if not m.name.endswith(left_out)]


@pytest.mark.parametrize(
    "line",
    [
        "train --help",
        "plugins",
        "prepare train.txt --tokenizer nltk --sentences --output prepared.txt.zst",
        "compare e.toml --html report.html --csv rows.csv",
        "burstiness train.txt --plot laws.png",
    ],
)
def test_commands(cli, experiment, folder, monkeypatch, line):
    monkeypatch.chdir(folder)
    experiment('kn = { use = "kneser-ney" }\nwb = { use = "witten-bell" }')
    outcome = cli(*line.split())
    assert outcome.status == 0, outcome.err


def test_a_saved_model(tmp_path):
    (lm := lmcore.train(["a b"])).save(tmp_path / "m.lm")
    assert lmcore.load(tmp_path / "m.lm").score("a b") == lm.score("a b")


def test_a_classifier(cli, tsv):
    assert "bnb" in cli("categorize", tsv, "--classifier", "bnb", "--splits", 2).out


def test_lemmas():
    assert Matcher(check_language("en")).spellings(["cats"])[1] == ["cat"]


def test_abbreviations():
    pytest.importorskip("sentencex")
    lm = lmcore.train(["Tee bzw. Kuchen. Gut so."], language="de", sentences=True)
    assert lm.recipe["text"]["sentences"] == 2


def test_dask():
    with connect("local", memory=1) as started:
        cluster = Cluster(started.client, local=False)  # as if someone else had started it
        assert list(cluster.map(abs, [-1, 2])) == [1, 2]
        assert cluster.task_memory(None) > 0
