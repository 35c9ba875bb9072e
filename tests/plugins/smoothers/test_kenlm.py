import pickle
import shutil
import subprocess
import sys

import pytest

import lmcore
from arpa_samples import PETS, toy, written
from lmcore import InputError
from lmcore.base.errors import LmcoreError
from lmcore.ngrams.backoff import BackoffModel
from lmcore.testing import check_smoother, toy_sentences

pytestmark = pytest.mark.usefixtures("kenlm")
TEST = ["n0 unheard v0", *filter(None, toy_sentences(40, seed=5))]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"KenLM's {program} is not on PATH")


@pytest.mark.parametrize("order", [1, 2, 5])
def test_it_conforms_and_equals_kneser_ney(order):
    check_smoother({"use": "kenlm", "order": order})
    expected = toy(order).score_many(TEST)
    assert toy(order, smoother="kenlm").score_many(TEST) == pytest.approx(expected, abs=1e-4)


def test_the_scores_come_from_the_module(tmp_path):
    lm, other = toy(smoother="kenlm"), toy(2, smoother="kenlm")
    assert lm.score(TEST[1]) != other.score(TEST[1])
    lm.model.engine = other.model.engine
    assert lm.score(TEST[1]) == other.score(TEST[1])


def test_reference_perplexity(ptb):
    lm = lmcore.train(ptb / "train.txt", order=2, smoother="kenlm")
    lines = (ptb / "test.txt").read_text(encoding="utf-8").strip().split("\n")
    assert 10 ** (-lm.score_many(lines).sum() / 82_430) == pytest.approx(185.70, abs=0.02)


def test_it_saves_without_needing_the_module(tmp_path, monkeypatch):
    lm = toy(smoother="kenlm")
    lm.save(tmp_path / "m.lm")
    pickled = pickle.dumps(lm)
    monkeypatch.setitem(sys.modules, "kenlm", None)
    for copy in lmcore.load(tmp_path / "m.lm"), pickle.loads(pickled):
        assert type(copy.model) is BackoffModel
        assert copy.score_many(TEST) == pytest.approx(lm.score_many(TEST), abs=1e-4)
    with pytest.raises(InputError, match=r"pip install .*kenlm"):
        toy(smoother="kenlm")


@pytest.mark.parametrize("name", ["m.arpa", "m.arpa.zst"])
def test_a_users_arpa_file(tmp_path, name):
    (lm := toy(4, seed=3)).save(tmp_path / name)
    model = check_smoother({"use": "kenlm", "path": str(tmp_path / name)})
    assert model.order == 4
    assert lmcore.LanguageModel(model).score(TEST[0]) == pytest.approx(lm.score(TEST[0]), abs=1e-4)


def test_what_kenlm_refuses_is_explained(tmp_path):
    with pytest.raises(InputError, match=r"(?s)Expected tab.*lmcore convert"):
        toy(smoother="kenlm", path=written(tmp_path, PETS.replace("\t", " ")))
    with pytest.raises(InputError, match="not a program"):
        toy(smoother="kenlm", lmplz=str(tmp_path / "lmplz"))
    with pytest.raises(InputError, match="start with 0"):
        toy(smoother="kenlm", prune=[1])


def test_the_program_is_named_and_its_failure_explained(tmp_path, caplog):
    program = written(tmp_path, "#!/bin/sh\necho out of memory >&2\nexit 3\n", "lmplz")
    program.chmod(0o755)
    caplog.set_level("INFO", "lmcore")
    with pytest.raises(LmcoreError, match=r"status 3.*out of memory"):
        toy(smoother="kenlm", lmplz=str(program))
    assert f"the program {program}" in caplog.text


@needs("lmplz")
@pytest.mark.parametrize("options", [{"order": 1}, {"order": 3}, {"order": 3, "prune": [0, 1]}])
def test_training_with_lmplz(options):
    check_smoother({"use": "kenlm", "lmplz": "lmplz", **options})
    text = [*toy_sentences(600), "n0 <unk> v0", "d0 lastword"]
    for words in None, ["never", *{word for line in text for word in line.split()}]:
        ours = lmcore.train(text, vocabulary=words, **options)
        theirs = lmcore.train(text, vocabulary=words, smoother="kenlm", lmplz="lmplz", **options)
        for history in "", "n0", "d0 n0":
            assert theirs.distribution(history).sum() == pytest.approx(1, abs=1e-6)
            # With <unk> in the text, lmplz may count one word more.
            found, expected = theirs.distribution(history)[1:], ours.distribution(history)[1:]
            assert found == pytest.approx(expected, rel=1e-4 if words else 1e-2)


@needs("build_binary")
@pytest.mark.parametrize("layout", ["probing", "trie"])
def test_a_binary_scores_and_ranks(tmp_path, layout):
    lm = lmcore.train([*toy_sentences(300), "d0 x<unk> été"])
    lm.save(tmp_path / "m.arpa")
    binary = tmp_path / "m.binary"
    subprocess.run(["build_binary", layout, tmp_path / "m.arpa", binary], capture_output=True)
    model = check_smoother({"use": "kenlm", "path": str(binary)})
    assert model.vocabulary.same_words(lm.vocabulary)
    theirs = lmcore.LanguageModel(model)
    assert theirs.score_many(TEST) == pytest.approx(lm.score_many(TEST), abs=1e-4)
    assert theirs.predict("d0", 1)[0][0] == lm.predict("d0", 1)[0][0]
