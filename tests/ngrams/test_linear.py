import json
import pickle
import unicodedata

import numpy as np
import pytest

import lmcore
from arpa_samples import PETS, all_sums, entries, entries_of, log10, toy, written
from lmcore.api.adapting import divergence
from lmcore.ngrams.linear import fit_weights
from lmcore.testing import check_model, check_smoother, toy_sentences
from lmcore.text.reader import read_corpus


def dialect(count, seed):
    """Other nouns, and some unknown words, so that `<unk>` is in n-grams."""
    lines = filter(None, toy_sentences(count, seed))
    return [line.replace("n1", "m1").replace("a2", "<unk> a2") for line in lines]


VALID = [*filter(None, toy_sentences(90, seed=8)), *dialect(30, 9), "d0 unheard v0"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    toy(order=4, sentences=150).save(folder / "a.arpa")
    lmcore.train(dialect(150, 1), order=3, smoother="good-turing").save(folder / "b.arpa")
    return folder / "a.arpa", folder / "b.arpa", written(folder, "\n".join(VALID), "valid.txt")


def plain_mixture(paths, weights):
    tables = [entries(path.read_text(encoding="utf-8")) for path in paths]

    def probability(ngram):
        return sum(
            weight * 10 ** log10(table, tuple(w if (w,) in table else "<unk>" for w in ngram))
            for table, weight in zip(tables, weights, strict=True)
            if ngram[-1:] in table
        )

    return tables, probability


def test_it_is_the_weighted_sum_over_the_union(files, tmp_path):
    lm = lmcore.mix(files[:2], weights=[0.7, 0.3])
    tables, probability = plain_mixture(files[:2], [0.7, 0.3])
    assert set(lm.vocabulary) == {g[0] for table in tables for g in table}
    assert len(lm.vocabulary) > max(sum(len(g) == 1 for g in table) for table in tables)
    for sentence in VALID[-40:]:
        words = ["<s>", *(w if w in lm else "<unk>" for w in sentence.split()), "</s>"]
        expected = [probability(tuple(words[:end][-4:])) for end in range(2, len(words) + 1)]
        assert [10**s for s, _, _ in lm.full_scores(sentence)] == pytest.approx(expected, rel=1e-5)
    check_model(lm.model, read_corpus(VALID))
    for word in "n1", "m1", "v0":
        steps = lm.model.explain(lm.history("d0"), lm.word_id(word))
        assert sum(step.probability for step in steps) == pytest.approx(
            probability(("<s>", "d0", word))
        )
    assert pickle.loads(pickle.dumps(lm)).score(VALID[0]) == lm.score(VALID[0])


def test_the_static_form_is_exact_where_listed_and_sums_to_one(files, tmp_path, kenlm):
    lm = lmcore.mix(files[:2], weights=[0.7, 0.3], static=True)
    tables, probability = plain_mixture(files[:2], [0.7, 0.3])
    table = entries_of(lm, tmp_path)
    assert set(table) == {*tables[0], *tables[1]}
    del table["<s>",]
    expected = [probability(ngram) for ngram in table]
    assert [10**value for value, _ in table.values()] == pytest.approx(expected, rel=1e-5)
    assert all_sums(lm, [("<s>",), *table]) == pytest.approx(1, abs=1e-5)
    theirs = kenlm.Model(str(tmp_path / "entries.arpa"))
    assert list(map(theirs.score, VALID)) == pytest.approx(lm.score_many(VALID), abs=1e-4)


def test_divergence_measures_the_approximation(files):
    exact = lmcore.mix(files[:2], weights=[0.5, 0.5]).model
    assert 1e-5 < divergence(exact, exact.static()) < 0.3
    same = lmcore.mix([files[0], files[0]], weights=[0.5, 0.5]).model
    assert divergence(same, same.static()) < 1e-6


def test_em_finds_the_best_weights():
    random = np.random.default_rng(0)
    parts = random.dirichlet(np.full(30, 0.3), 3)
    words = random.choice(30, 50_000, p=np.array([0.6, 0.3, 0.1]) @ parts)
    assert fit_weights(parts[:, words]) == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    assert fit_weights(np.array([[0.5, 0.0], [0.0, 0.0]])) == pytest.approx([1, 1e-6], rel=1e-3)


def test_fitted_weights_beat_all_others_on_the_known_words(files):
    def known(**how):
        return lmcore.mix(files[:2], **how).evaluate(VALID)["perplexity_known"]

    best = known(valid=files[2])
    assert all(known(weights=[w, 1 - w]) > best for w in np.linspace(0.05, 0.95, 19))


def test_closed_vocabularies_and_unicode_forms(tmp_path):
    closed = PETS.replace("1=5", "1=4").replace("-1\t<unk>\t0\n", "")
    paths = (
        written(tmp_path, unicodedata.normalize("NFD", PETS)),
        written(tmp_path, closed, "c.arpa"),
    )
    lm = lmcore.mix(paths, weights=[0.25, 0.75])
    assert len(lm.vocabulary) == 5
    assert 10 ** lm.score("âgé", bos=False, eos=False) == pytest.approx(0.2)
    assert 10 ** lm.score("noir", bos=False, eos=False) == pytest.approx(0.025)
    static = lmcore.mix(paths, valid=["chat noir"], static=True)
    assert all_sums(static, entries(PETS)) == pytest.approx(1, abs=1e-5)


def test_command(cli, files, tmp_path):
    first, second, valid = files
    exact = cli("mix", first, second, "--valid", valid, "--save", tmp_path / "m.lm", "--json")
    found = json.loads(exact.out)
    assert found["models"][0]["weight"] > found["models"][1]["weight"]
    scores = lmcore.load(tmp_path / "m.lm").score_many(VALID)
    assert found["mixture"]["log10"] == pytest.approx(scores.sum())
    assert "approximation" not in exact.err

    static = cli("mix", first, second, "--valid", valid, "--save", tmp_path / "m.arpa")
    assert "static approximation" in static.err
    assert f"{found['mixture']['perplexity']:.2f}" in static.out
    assert max(map(len, static.out.splitlines())) <= 80
    assert cli("check", tmp_path / "m.arpa").status == 0


def test_models_with_other_words_are_compared_on_those_that_all_know(cli, files, tmp_path):
    command = "mix", *files[:2], "--valid", files[2], "--save", tmp_path / "m.lm"
    found = json.loads(cli(*command, "--json").out)
    models = [lmcore.load(path) for path in (*files[:2], tmp_path / "m.lm")]
    tokens = np.array([[t for line in VALID for t in lm.full_scores(line)] for lm in models])
    expected = 10 ** -tokens[:, ~tokens[:, :, 2].any(axis=0), 0].mean(axis=1)
    rows = [*found["models"], found["mixture"]]
    assert [row["perplexity_shared"] for row in rows] == pytest.approx(expected)
    assert f"{expected[2]:.2f}" in cli(*command).out
    assert "shared" not in cli("mix", files[0], files[0], *command[3:]).out


@pytest.mark.parametrize(
    "flags, message",
    [
        ([], "--valid"),
        (["--weights", "0.5"], "each of the 2 models"),
        (["--weights", "0.5,0.7"], "sum to 1.2"),
        (["--weights", "1,0"], "above 0"),
        (["--weights", "half,half"], "such as 0.7,0.3"),
    ],
)
def test_bad_weights(cli, files, tmp_path, flags, message):
    outcome = cli("mix", *files[:2], "--save", tmp_path / "m.arpa", *flags)
    assert outcome.status == 2
    assert message in outcome.err


def test_models_must_cut_text_alike(files):
    folded = toy(lowercase=True)
    with pytest.raises(lmcore.InputError, match="--lowercase"):
        lmcore.mix([folded, toy()], weights=[0.5, 0.5])
    assert lmcore.mix([files[0], folded], weights=[0.5, 0.5]).preprocessor.lowercase


@pytest.mark.parametrize("static", [False, True])
def test_the_smoother_conforms(files, static):
    check_smoother({"use": "mixture", "static": static})
    inner = {"use": "mixture", "order": 2, "weights": [0.5, 0.5]}
    models = ["witten-bell", {"use": "file", "path": str(files[1])}, inner]
    assert "m1" in check_smoother({"use": "mixture", "static": static, "models": models}).vocabulary


def test_the_smoother_fits_on_text_that_its_models_have_not_seen():
    models = [{"use": "kneser-ney", "order": 2}, {"use": "witten-bell", "order": 6}]
    assert toy(smoother="mixture", models=models, sentences=1500).model.weights[0] > 0.5
    assert lmcore.train(["one line"], smoother="mixture").model.weights == [0.5, 0.5]


def test_held_out_weights_are_near_those_from_validation_text(ptb):
    lines = (ptb / "train.txt").read_text(encoding="utf-8").split("\n")
    held_out = lmcore.train(lines[:2000], smoother="mixture").model.weights
    validated = lmcore.train(lines[:2000], smoother="mixture", valid=lines[2000:2300]).model.weights
    assert held_out == pytest.approx(validated, abs=0.15)


def test_a_file_keeps_its_words_and_says_when_settings_differ(files, tmp_path, caplog):
    model = check_smoother({"use": "file", "path": str(files[1])})
    assert list(model.vocabulary) == list(lmcore.load(files[1]).vocabulary)
    assert "text settings" not in caplog.text
    toy(lowercase=True).save(tmp_path / "m.lm")
    check_smoother({"use": "file", "path": str(tmp_path / "m.lm")})
    assert "other text settings (--lowercase)" in caplog.text
