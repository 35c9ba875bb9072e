"""A loaded model shares its file's memory, notices when that is overwritten, and pickles."""

import os
import pickle
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import lmcore
from lmcore.api import loading
from lmcore.storage import container
from lmcore.testing import toy_sentences

TRAIN, TEST = toy_sentences(300), toy_sentences(10, seed=2)
CALLS = [
    lambda lm: lm.score("d0 n0"),
    lambda lm: lm.score_many(TEST).tolist(),
    lambda lm: list(lm.full_scores("d0 n0")),
    lambda lm: lm.token_scores("d0 new"),
    lambda lm: lm.word_scores(["d0", "n0"])["entropy"].tolist(),
    lambda lm: lm.perplexity("d0 n0"),
    lambda lm: lm.evaluate(TEST),
    lambda lm: [lm.step(lm.state(), "d0") for _ in range(2)],
    lambda lm: lm.step(lm.state(), "new"),
    lambda lm: lm.step_many([lm.state()], ["d0"])[1],
    lambda lm: lm.step_token(lm.state(), "d0"),
    lambda lm: lm.distribution("d0").tolist(),
    lambda lm: lm.predict("d0"),
    lambda lm: lm.sample(2),
    lambda lm: "d0" in lm,
    lambda lm: list(lm.vocabulary),
    lambda lm: pickle.loads(pickle.dumps(lm)).score("d0 n0"),
]
OVERWRITTEN = {"expected_exception": lmcore.InputError, "match": "was overwritten"}
NO_SHORTENING = pytest.mark.skipif(os.name == "nt", reason="Windows cannot shorten a mapped file")
# Mapping is the default except on Windows.
mapped = partial(lmcore.load, copy=False) if os.name == "nt" else lmcore.load


@pytest.fixture(params=["m.lm", "m.bin"])
def path(request, tmp_path):
    lmcore.train(TRAIN).save(tmp_path / request.param)
    return tmp_path / request.param


def zero_in_place(path):
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


def shorten(path):
    os.truncate(path, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_file_itself_is_mapped_unless_it_is_copied(path):
    for copy in (True, False):
        lm = lmcore.load(path, copy=copy)
        assert (str(path) in Path("/proc/self/maps").read_text()) != copy
    del lm
    assert str(path) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("overwrite", [zero_in_place, pytest.param(shorten, marks=NO_SHORTENING)])
def test_every_call_refuses_an_overwritten_file_and_a_copy_goes_on(path, overwrite):
    lm, unused, copied = mapped(path), mapped(path), lmcore.load(path, copy=True)
    expected, samples = [call(lm) for call in CALLS], lm.samples()
    next(samples)
    overwrite(path)
    for call in [*CALLS, lambda lm: next(samples), lambda lm: lm.save(path.with_name("new.lm"))]:
        with pytest.raises(**OVERWRITTEN):
            call(lm)
    with pytest.raises(**OVERWRITTEN):
        unused.score("d0")
    assert [call(copied) for call in CALLS] == expected


@NO_SHORTENING
def test_copying_a_model_of_the_same_size_with_its_time_is_noticed(tmp_path):
    first, second = lmcore.train(["a b"]), lmcore.train(["b a"])
    first.save(tmp_path / "a.bin")
    second.save(tmp_path / "b.bin")
    lm = lmcore.load(tmp_path / "a.bin")
    shutil.copy2(tmp_path / "b.bin", tmp_path / "a.bin")
    with pytest.raises(**OVERWRITTEN):
        lm.score("a b")


def test_a_new_file_of_the_same_name_leaves_the_model_working(path):
    lm = lmcore.load(path)
    expected = [call(lmcore.load(path)) for call in CALLS]
    lmcore.train(["c"]).save(path)
    assert [call(lm) for call in CALLS] == expected
    path.unlink()
    assert [call(lm) for call in CALLS] == expected


def test_an_overwrite_during_a_call_is_noticed(path):
    def sentences():
        yield "d0 n0"
        zero_in_place(path)

    lm = mapped(path)
    with pytest.raises(**OVERWRITTEN):
        lm.score_many(sentences())


def test_an_overwrite_during_a_save_leaves_the_older_output(path, monkeypatch):
    lm, checksums = mapped(path), container._checksums
    lmcore.train(["c"]).save(output := path.with_name("out.lm"))
    older = output.read_bytes()
    monkeypatch.setattr(container, "_checksums", lambda *a: zero_in_place(path) or checksums(*a))
    with pytest.raises(**OVERWRITTEN):
        lm.save(output)
    assert output.read_bytes() == older


def test_a_model_that_is_built_on_a_loaded_one_notices_too(path):
    lm, other = mapped(path), lmcore.train(TEST)
    built = [lmcore.mix([other, lm], weights=[0.5, 0.5]), lmcore.LanguageModel(lm.model), other]
    other.model = lm.model
    zero_in_place(path)
    for each in built:
        with pytest.raises(**OVERWRITTEN):
            each.score("d0 n0")


@NO_SHORTENING
@pytest.mark.parametrize("command", ["score", "perplexity", "filter --keep 1"])
def test_a_command_stops_when_its_model_is_overwritten(path, cli, monkeypatch, command):
    def load_and_shorten(*arguments, **options):
        lm = load(*arguments, **options)
        shorten(path)
        return lm

    load = loading.load
    monkeypatch.setattr(loading, "load", load_and_shorten)
    outcome = cli(*command.split(), path, "-", stdin="d0 n0\n")
    assert (outcome.status, outcome.out) == (2, "") and "was overwritten" in outcome.err


def test_a_pickle_keeps_what_was_changed(path):
    wrapped, other = path.with_name("wrapped.txt"), lmcore.train(TEST, lowercase=True)
    wrapped.write_text("d0 n0\nv0 d1\n")
    lm = lmcore.load(path, unwrap=True)
    lm.preprocessor, lm.recipe = other.preprocessor, {"mine": 1}
    for model in (lm.model, other.model):
        lm.model = model
        again = pickle.loads(pickle.dumps(lm))
        assert again.evaluate(wrapped) == lm.evaluate(wrapped, unwrap=True)
        assert again.evaluate(wrapped)["sentences"] == 1
        assert (again.score("D0 N0"), again.recipe) == (lm.score("d0 n0"), {"mine": 1})


@pytest.mark.parametrize("name", ["m.lm", "m.bin", "m.arpa"])
def test_a_pickle_depends_only_on_what_the_file_holds(tmp_path, name):
    lmcore.train(TRAIN).save(path := tmp_path / name)
    pickled = pickle.dumps(lm := lmcore.load(path))
    for call in CALLS:
        call(lm)
    assert pickle.dumps(lm) == pickled
    lmcore.train(TRAIN).save(path)
    code = "import lmcore, pickle, sys; pickle.dump(lmcore.load(sys.argv[1]), sys.stdout.buffer)"
    assert subprocess.check_output([sys.executable, "-c", code, path]) == pickled
    lmcore.train([*TRAIN, TRAIN[0]]).save(path)
    assert pickle.dumps(lmcore.load(path)) != pickled


def test_a_pickle_is_small_and_refuses_another_file(path):
    pickled = pickle.dumps(lmcore.load(path))
    assert len(pickled) < 1000
    lmcore.train([*TRAIN, TRAIN[0]]).save(path)
    with pytest.raises(lmcore.InputError, match="was replaced"):
        pickle.loads(pickled)


@pytest.mark.parametrize("smoother", ["kneser-ney", "dagan", "bursty"])
def test_using_a_trained_model_does_not_change_its_pickle(smoother):
    pickled = pickle.dumps(lm := lmcore.train(TRAIN, smoother=smoother))
    for call in CALLS:
        call(lm)
    assert pickle.dumps(lm) == pickled
