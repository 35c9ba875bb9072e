"""Files that a release wrote must open in every later one, and score as they did.

Run this file as a script to write the folder of a new format version. Never rewrite an older one.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import lmcore
from lmcore.components.registry import installed
from lmcore.storage import container
from lmcore.storage.container import FORMAT_VERSION
from lmcore.testing import toy_sentences

HERE = Path(__file__).parent
TEXT = ["d0 n0 v0 d1 n0", "D0 new n3", "d0 a1 n2 v1 p0 d0 a1 n2", ""]
DOCUMENTS = ["green leaves", "grains", "white leaves boiled", "neverseen", ""]
LABELLED = "tea\tgreen leaves brewed\ntea\tblack leaves\nrice\tboiled grains\nrice\twhite grains\n"


def smoothers():
    return sorted(installed().components["smoother"])


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("v?/*.lm")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_scores_as_it_did(path):
    expected = json.loads((path.parent / "scores.json").read_text())[path.stem]
    lm = lmcore.load(path, verify=True)
    assert lm.score_many(TEXT) == pytest.approx(expected, abs=1e-4)
    assert lm.distribution("d0").sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.clf")), ids=lambda p: p.stem)
def test_a_saved_classifier_scores_as_it_did(path):
    expected = json.loads((path.parent / "classifier-scores.json").read_text())[path.stem]
    saved = lmcore.Categorizer.load(path)
    assert saved.scores(DOCUMENTS) == pytest.approx(np.array(expected), abs=1e-6)
    assert list(saved.predict(DOCUMENTS[:2])) == ["tea", "rice"]


def test_a_saved_thesaurus_keeps_its_neighbours():
    thesaurus = container.read(HERE / "v1" / "drinks.thesaurus", "thesaurus")
    assert thesaurus.neighbours("tea") == [("coffee", 0.9), ("water", 0.2)]
    assert thesaurus.neighbours("coffee") == [("tea", 0.8)]


def test_arrays_that_point_outside_a_model_end_a_command_cleanly(tmp_path, cli):
    lm = lmcore.load(HERE / "v1" / "dagan.lm")
    trie = lm.model.base.trie
    trie.words = trie.words + np.int32(1 << 20)
    lm.save(tmp_path / "m.lm")
    outcome = cli("predict", tmp_path / "m.lm", "d0")
    assert outcome.status in (1, 2)
    assert "damaged" in outcome.err


def test_every_smoother_and_classifier_has_a_saved_file():
    saved = {path.stem for path in HERE.glob("v*/*")}
    assert saved >= {*smoothers(), *installed().components["classifier"]}


def write(folder):
    folder.mkdir()
    options = {
        "similarity": {"groups": [4], "hidden_units": 4, "thesaurus": {"k": 3}},
        "bursty": {"hidden_units": 4, "thesaurus": "strong-neighbours", "neighbours": 3},
        "recurrent": {"base": "none", "units": 4, "passes": 2},
        "distilled": {"base": "jelinek-mercer", "size": 300},
        "mixture": {"models": ["kneser-ney", "good-turing"]},
        "file": {"path": str((folder / "absolute.lm").relative_to(Path.cwd()))},
    }
    shared = {"valid": toy_sentences(600, seed=1), "max_vocabulary": 40, "lowercase": True}
    scores = {}
    for name in smoothers():
        lm = lmcore.train(toy_sentences(150), 3, name, **shared, **options.get(name, {}))
        lm.save(folder / f"{name}.lm")
        scores[name] = lm.score_many(TEXT).tolist()
    (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")
    labels, texts = zip(*(line.split("\t") for line in LABELLED.splitlines()), strict=True)
    scores = {}
    for name in installed().components["classifier"]:
        fitted = lmcore.Categorizer(name).fit(texts, labels)
        fitted.save(folder / f"{name}.clf")
        scores[name] = fitted.scores(DOCUMENTS).tolist()
    (folder / "classifier-scores.json").write_text(json.dumps(scores, indent=1) + "\n")


if __name__ == "__main__":
    write(HERE.resolve() / f"v{FORMAT_VERSION}")
