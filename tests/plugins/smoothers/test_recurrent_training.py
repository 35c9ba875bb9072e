"""Training `recurrent`, which needs PyTorch."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest

import lmcore
from lmcore.testing import check_model, toy_sentences, toy_training
from lmcore.text.reader import read_corpus
from lmcore_plugins.smoothers.recurrent import batches, schedule, shortlist, smoother
from lmcore_plugins.smoothers.recurrent.network import NetworkModel

torch = pytest.importorskip("torch", reason="needs PyTorch: make neural")
from lmcore_plugins.smoothers.recurrent.training import Learner  # noqa: E402

SMALL = {"units": 16, "passes": 2, "device": "cpu"}


def echoing(count, seed=0):
    """The last word of each sentence is its first, which is further back than a bigram sees."""
    words = np.random.default_rng(seed).integers(6, size=(count, 3))
    return [f"a{a} b{b} c{c} d{a}" for a, b, c in words]


@pytest.fixture
def trainings(monkeypatch):
    """The texts that networks have been trained on."""
    found, trained = [], smoother.trained
    monkeypatch.setattr(smoother, "trained", lambda *a: found.append(a[0].corpus) or trained(*a))
    return found


def alone(text, **options):
    return lmcore.train(text, smoother="recurrent", **{"base": "none", **SMALL, **options})


@pytest.mark.parametrize("long_line", [False, True])
def test_the_arrays_score_as_pytorch_does(monkeypatch, long_line):
    monkeypatch.setattr(shortlist, "HEAD_ROWS", 8)
    data, _ = toy_training(150)
    words = shortlist.Shortlist.of(data.frequencies())
    learner = Learner(words, data.frequencies(), 16, 0, torch.device("cpu"))
    random = np.random.default_rng(0)
    for batch in batches.batches(data.corpus, words.row_of, 64, random):
        learner.descend(batch, 64, 0.1, 1)
    lines = toy_sentences(40, seed=3)  # too short to be cut
    text = read_corpus([" ".join(lines)] if long_line else lines).recode(data.vocabulary)
    cut = list(batches.batches(text, words.row_of, 64, random))
    assert words.bands > 1 and any(batch.continues for batch in cut) == long_line
    theirs = -sum(learner.loss(batch, 0).item() for batch in cut)
    ours = NetworkModel(data.vocabulary, learner.network(), 3).score(text).sum() * np.log(10)
    shares = np.log(words.within[text.tokens[text.positions]]).sum()
    assert ours == pytest.approx(theirs + shares, rel=1e-5)


def test_it_learns_what_its_base_cannot_see():
    options = {"valid": echoing(200, 1), "units": 32, "passes": 8, "dropout": 0.0}
    lm = lmcore.train(echoing(1000), 2, "recurrent", base="kneser-ney", **options)
    # Three free choices among six in five tokens, where a bigram model faces four.
    assert lm.evaluate(echoing(100, 2))["perplexity"] == pytest.approx(6 ** (3 / 5), rel=0.1)
    assert lm.predict("a4 b0 c0", k=1)[0][0] == "d4"
    assert lm.model.details()["recurrent_units"] == 32
    check_model(lm.model, read_corpus(echoing(20, 2)), samples=8)


def test_the_seed_decides_the_network_and_pytorch_is_left_as_it_was():
    before, threads = torch.get_rng_state(), torch.get_num_threads()
    scores = [alone(echoing(100), seed=seed).score("a1 b1") for seed in (0, 0, 3**50)]
    assert scores[0] == scores[1] != scores[2]
    assert torch.equal(before, torch.get_rng_state()) and threads == torch.get_num_threads()


def test_on_a_tiny_text_it_is_never_worse_than_its_base(caplog):
    lines, test = toy_sentences(100), toy_sentences(20, seed=2)
    mixed, base = (lmcore.train(lines, smoother=name) for name in ("recurrent", "similarity"))
    assert mixed.score_many(test) == pytest.approx(base.score_many(test))
    assert "'recurrent network' shows no sure gain" in caplog.text


@pytest.mark.parametrize("lines", [["a"], ["a b", "b a", "c"], [" ".join(toy_sentences(60))]])
def test_it_is_not_trained_where_no_gain_could_be_shown(lines, trainings, caplog):
    mixed = lmcore.train(lines, smoother="recurrent", base="kneser-ney")
    assert mixed.score("a d0") == pytest.approx(lmcore.train(lines).score("a d0"), abs=1e-5)
    assert not trainings and "Give validation text" in caplog.text
    assert np.isfinite(alone(lines).score("a d0"))


def test_a_pass_that_overflows_is_not_kept(monkeypatch, caplog):
    kept, network = [], Learner.network

    def overflowing(learner):
        kept.append(network(learner))
        learner.embeddings.data[5] = np.nan
        return kept[-1]

    monkeypatch.setattr(Learner, "network", overflowing)
    assert alone(echoing(100), passes=5).model.network is kept[0]
    assert len(kept) == 2 and "overflowed in pass 2" in caplog.text


def test_one_network_serves_every_row_of_a_table(trainings):
    mixed, single = ({"use": "recurrent", "base": base, **SMALL} for base in ("absolute", "none"))
    models = {"alone": single, "mixed": mixed}
    models |= {f"bursty {name}": {"use": "bursty", "base": row} for name, row in models.items()}
    results = lmcore.compare(toy_sentences(200), models=models, evaluators=["perplexity"])
    assert not results.failed and len(trainings) == 1


def test_it_never_trains_on_the_text_that_it_is_stopped_by(trainings):
    lines = [f"w{n} x" for n in range(200)]
    lm = alone(lines)
    assert 150 < len(trainings[0].lengths) < 200
    assert np.isfinite(lm.score_many([*lines, "new"])).all()


def test_it_keeps_its_best_pass_and_stops_when_passes_no_longer_help(caplog):
    caplog.set_level(logging.INFO)
    valid = toy_sentences(40, seed=1)
    lm = alone(toy_sentences(40), valid=valid, passes=500, units=32, dropout=0.0)
    shown = [float(line.split()[-1][:-1]) for line in caplog.messages if line.startswith("Pass")]
    assert len(shown) < 100 and shown[-1] > shown[-1 - schedule.PATIENCE] == min(shown)
    assert lm.evaluate(valid)["perplexity"] == pytest.approx(min(shown), abs=0.06)


def test_a_time_limit_ends_it_at_a_low_rate(monkeypatch, caplog):
    rates, descend = [], Learner.descend
    monkeypatch.setattr(Learner, "descend", lambda *a: rates.append(a[-1]) or descend(*a))
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: len(rates)))
    alone(echoing(300), passes=1000, minutes=1)
    assert len(rates) == 60 and rates[-1] < 0.1 * max(rates)
    assert "minutes = 1" in caplog.text


def test_a_device_that_is_not_there_is_named():
    for device in "cuda:99", "abacus":
        with pytest.raises(lmcore.InputError, match=f"device: PyTorch cannot use {device}"):
            alone(echoing(50), device=device)


def test_compile_does_not_train_it(monkeypatch, trainings):
    from lmcore.api import compiling

    monkeypatch.setattr(compiling, "train", lambda text, smoother, valid: smoother.name)
    names = list(compiling.trained_models(None, None))
    assert "similarity" in names and "recurrent" not in names
