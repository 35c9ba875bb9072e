"""All of `recurrent` that needs no PyTorch. The networks here have random weights."""

import math
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import lmcore
from lmcore import Histories, LanguageModel
from lmcore.testing import check_model, check_part, toy_sentences, toy_training
from lmcore.text.reader import read_corpus
from lmcore.toolkit import BOS, UNK
from lmcore_plugins.smoothers.recurrent import batches, shortlist
from lmcore_plugins.smoothers.recurrent.network import Network, NetworkModel
from lmcore_plugins.smoothers.recurrent.shortlist import HEAD, NO_HISTORY, START, Shortlist
from lmcore_plugins.smoothers.recurrent.smoother import Recurrent

DATA, TEST = toy_training(150)


@pytest.fixture(scope="module")
def network():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortlist, "HEAD_ROWS", 8)
        words = Shortlist.of(DATA.frequencies())
    assert words.bands == 3
    shapes = (words.rows, 6), words.rows, (12, 24), 24
    random = np.random.default_rng(0)
    return Network(words, *(random.standard_normal(shape, np.float32) for shape in shapes))


@pytest.fixture(scope="module")
def lm(network):
    return LanguageModel(NetworkModel(DATA.vocabulary, network, 3))


def plain_distribution(network, history):
    """The equations, a word at a time, in float64."""
    words, units = network.shortlist, network.units
    h = c = np.zeros(units)
    for row in [NO_HISTORY] * (history[:1] != [BOS]) + [words.row_of[word] for word in history]:
        z = np.append(network.embeddings[row], h) @ network.weights + network.bias
        i, f, _, o = np.split(1 / (1 + np.exp(-z)), 4)
        c = f * c + i * np.tanh(z[2 * units : 3 * units])
        h = o * np.tanh(c)
    scores, found = np.exp(network.embeddings @ h + network.output_bias), []
    for row, share in zip(words.row_of, words.within, strict=True):
        band = sum(row >= edge for edge in words.edges[1:])
        p = share * scores[HEAD + band - 1 if band else row] / scores[words.spans[0]].sum()
        found.append(p * scores[row] / scores[words.spans[band]].sum() if band else p)
    return found


def test_it_follows_its_equations(network, lm):
    histories = [[], [BOS], [7, 3], [BOS, 5, UNK, len(DATA.vocabulary) - 1, 20]]
    found = lm.model.distributions(Histories.of(DATA.vocabulary, histories))
    expected = [plain_distribution(network, history) for history in histories]
    assert found == pytest.approx(np.array(expected), rel=1e-4)


def test_it_keeps_the_contracts(network, lm):
    check_part(network, TEST, samples=10)
    check_model(lm.model, TEST, samples=10)
    assert lm.model.reads == "sentence"


def test_steps_add_up_to_the_score_and_a_sentence_forgets_the_last(lm):
    state, total = lm.state(), 0
    for word in ["d0", "n0", "new", "v1", "</s>", "d1", "n3", "</s>"]:
        score, state = lm.step(state, word)
        total += score
    assert total == pytest.approx(lm.score("d0 n0 new v1") + lm.score("d1 n3"), abs=1e-4)


def test_best_path_finds_the_best_sentence(lm):
    choices = [["d0", "d1"], ["n0", "a0", "new"], ["v0", ""], ["p0", "n1"]]
    best = max(product(*choices), key=lambda words: lm.score(" ".join(words), spelt=True))
    assert lm.best_path(choices) == list(best)


@pytest.mark.parametrize(
    "field, change",
    [
        ("row_of", lambda rows: rows + np.int32(1000) * (rows > 20)),
        ("row_of", lambda rows: np.where(rows > 20, np.int32(HEAD), rows)),
        ("edges", lambda edges: edges[::-1]),
        ("edges", lambda edges: edges[:1]),
        ("within", lambda within: within[1:]),
    ],
)
def test_a_damaged_shortlist_is_refused(network, field, change):
    with pytest.raises(ValueError):
        replace(network.shortlist, **{field: change(getattr(network.shortlist, field))})


def test_rare_and_unseen_words_share_a_row_by_their_counts():
    words = Shortlist.of(np.array([0, 9, 9, 50, 3, 2, 1, 0]))
    assert (words.row_of - words.rare).tolist() == [0, START - words.rare, 2, 1, 3, 0, 0, 0]
    assert words.within == pytest.approx([0.5 / 4, 0, 1, 1, 1, 2 / 4, 1 / 4, 0.5 / 4])


def test_a_huge_vocabulary_neither_grows_the_network_nor_crowds_out_the_rare_words():
    counts = np.append([0, 9, 9, *[5] * 100_000], np.zeros(1_000_000, int))
    words = Shortlist.of(counts)
    assert words.rows < shortlist.MOST_WORDS + 30
    assert words.within[counts == 0].sum() == pytest.approx(1 / 3)


@pytest.mark.parametrize("lines", [toy_sentences(300), [" ".join(toy_sentences(300))], ["a"]])
def test_a_pass_predicts_each_token_once_after_the_token_before_it(lines):
    text = read_corpus(lines)
    row_of = np.arange(len(text.vocabulary)) + 10
    row_of[BOS] = START
    rows, found, last = row_of[text.tokens], Counter(), None
    for batch in batches.batches(text, row_of, 200, np.random.default_rng(0)):
        assert len(batch.inputs) <= batches.STEPS and batch.inputs.size <= 200
        real = batch.targets != batches.IGNORED
        found.update(zip(batch.inputs[real], batch.targets[real], strict=True))
        if batch.continues:
            assert (batch.inputs[0] == last)[real[0]].all()
        else:
            assert np.isin(batch.inputs[0], [START, NO_HISTORY]).all()
        last = batch.targets[-1]
    expected = Counter(zip(rows[text.positions - 1], rows[text.positions], strict=True))
    cut = Counter({word: n for (before, word), n in found.items() if before == NO_HISTORY})
    assert Counter(word for _, word in (expected - found).elements()) == cut
    assert found.total() == expected.total() and bool(cut) == (lines != ["a"])


def test_the_defaults_follow_the_length_of_the_text_and_options_replace_them():
    small, medium, large = (Recurrent().plan(tokens) for tokens in (10_000, 10**6, 10**8))
    assert small.units < medium.units <= large.units
    assert small.passes > medium.passes > large.passes == 1
    assert small.dropout > medium.dropout > large.dropout
    assert Recurrent(units=8, passes=2, dropout=0.0).plan(10**6)[:3] == (8, 2, 0)


def test_without_pytorch_the_error_says_how_to_install_it(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "a.txt").write_text("\n".join(toy_sentences(300)))
    outcome = cli("train", tmp_path / "a.txt", "--smoother=recurrent", "--save", tmp_path / "m.lm")
    assert outcome.status == 2 and 'pip install ".[neural]"' in outcome.err


def test_a_saved_model_needs_no_pytorch(lm, tmp_path):
    lm.save(tmp_path / "m.lm")
    calls = '[lm.score("d0 n0"), lm.step(lm.state(), "d0")[0], lm.predict("d0"), lm.sample(seed=1)]'
    program = "import sys; sys.modules['torch'] = None; import lmcore; "
    program += f"lm = lmcore.load('m.lm'); print({calls})"
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert run.stdout.decode().strip() == str(eval(calls)), run.stderr


def test_it_can_be_distilled(lm):
    table = lmcore.distill(lm, size=3000)
    assert table.order == 3
    for word, _ in lm.predict("", k=3):
        ours, taught = (each.step(each.state(), word)[0] for each in (table, lm))
        assert math.isclose(ours, taught, abs_tol=0.05)
