"""Dagan's models and their sources, against dense versions written straight from the equations."""

import numpy as np
import pytest

import lmcore
from lmcore import Histories, InputError, SimilaritySource, Smoother
from lmcore.model import Model
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import Trie
from lmcore.similarity import ranked
from lmcore.testing import check_model, check_smoother, toy_sentences, toy_training
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import BOS
from lmcore_plugins.smoothers.dagan.backing import require_suffixes
from lmcore_thesauri.strong_neighbours import StrongNeighbours
from training_text import training_of


@pytest.fixture(scope="module")
def data():
    return toy_training()[0]


def fit(data, use="dagan", **options):
    return data.fit(Smoother.parse({"use": use, "order": 2, **options}))


def source(data, use="strong-neighbours", **options):
    return data.thesaurus(SimilaritySource.parse({"use": use, **options})).weights.toarray()


def bigram_table(model):
    return model.distributions(Histories.of(model.vocabulary, np.c_[: len(model.vocabulary)]))


def dense_counts(data):
    counts = np.zeros((len(data.vocabulary),) * 2)
    for sentence in data.corpus.lines():
        ids = data.vocabulary.ids(["<s>", *sentence, "</s>"])
        np.add.at(counts, (ids[:-1], ids[1:]), 1)
    return counts


def dense_information(data):
    c = dense_counts(data)
    with np.errstate(all="ignore"):
        return np.fmax(0, np.log2(c.sum() * c / np.outer(c.sum(axis=1), c.sum(axis=0))))


def dense_estimate(data, unigram, itself, k=6):
    information = dense_information(data)
    similar = [np.flatnonzero(row) for row in source(data, k=k)]
    rows = np.zeros_like(information)
    for u, w in np.ndindex(rows.shape):
        terms = [*information[similar[u], w], *information[u, similar[w]]]
        terms = [term for term in terms + [information[u, w]] * itself if term]
        rows[u, w] = unigram[w] * 2 ** (sum(terms) / max(len(terms), 1))
    return rows / rows.sum(axis=1, keepdims=True)


def test_similarities_are_dagans_ratio(data):
    contexts = np.hstack([dense_information(data), dense_information(data).T])[3:]
    dense = np.array(
        [np.minimum(a, contexts).sum(1) / np.maximum(a, contexts).sum(1) for a in contexts]
    )
    np.fill_diagonal(dense, 0)
    assert source(data, exhaustive=True, k=1000)[3:, 3:] == pytest.approx(dense)

    narrow = source(data, strong=3, effort=30, k=6)[3:, 3:]
    assert narrow[narrow > 0] == pytest.approx(dense[narrow > 0])  # fewer candidates, exact scores
    assert narrow.sum() < np.sort(dense)[:, -6:].sum()
    assert np.sort(source(data, k=6))[3:, -6:] == pytest.approx(np.sort(dense)[:, -6:])


def test_estimating_every_bigram_matches_brute_force(data):
    frequencies = np.maximum(dense_counts(data).sum(axis=0), 0.5)
    frequencies[BOS] = 0
    expected = dense_estimate(data, frequencies, itself=True)
    assert bigram_table(fit(data, mode="all")) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("k", [3, 20])
def test_backing_off_matches_brute_force(data, k):
    model, base = fit(data, thesaurus={"k": k}), fit(data, "kneser-ney")
    gamma, weight = 10.0 ** base.backoff[:, None], model.weight[:, None]
    kept = bigram_table(base) - gamma * base.unigram
    lower = (1 - weight) * base.unigram + weight * dense_estimate(data, base.unigram, False, k)
    assert bigram_table(model) == pytest.approx(kept + gamma * lower, rel=1e-4)
    assert 0 < weight.min() < weight.max() < 1


@pytest.mark.parametrize("name", ["good-turing", "kneser-ney"])
def test_the_1994_model_matches_brute_force(data, name):
    model = fit(data, "dagan-lee", base=name, sharpness=2.0, thesaurus={"k": 10})
    base = fit(data, name)
    katz, unseen = bigram_table(base), dense_counts(data) == 0
    weights = source(data, "divergence", k=10) ** 2
    for u in range(3, len(katz)):
        borrowed = weights[u] @ katz * unseen[u]
        borrowed *= katz[u, unseen[u]].sum() / borrowed.sum()
        mixed = (1 - model.weight[u]) * katz[u] + model.weight[u] * borrowed
        row = model.distributions(Histories.of(data.vocabulary, [[u]]))[0]
        assert row == pytest.approx(np.where(unseen[u], mixed, katz[u]), rel=1e-4)


def test_divergence_is_kullback_leibler(data):
    smoothed, counts = bigram_table(fit(data, "kneser-ney")), dense_counts(data)
    found = source(data, "divergence", k=1000)
    for u in (3, 20, 100):
        seen = counts[u] > 0
        p = counts[u, seen] / counts[u].sum()
        expected = np.exp(-np.log(p / smoothed[:, seen]) @ p)
        expected[[0, 1, 2, u]] = 0
        assert found[u] == pytest.approx(expected, rel=1e-4)


SMOOTHERS = [
    {"use": "dagan", "order": 2},
    {"use": "dagan", "order": 4},
    {"use": "dagan", "order": 2, "mode": "all", "base": "good-turing"},
    {"use": "dagan", "order": 4, "mode": "all"},
    {"use": "dagan", "order": 4, "base": "good-turing"},
    {"use": "dagan", "base": "witten-bell", "thesaurus": ["divergence", "strong-neighbours"]},
    {"use": "dagan", "base": {"prune": [0, 1, 1]}},
    {"use": "dagan-lee"},
    {"use": "dagan-lee", "base": "good-turing", "thesaurus": "strong-neighbours"},
]


@pytest.mark.parametrize("options", SMOOTHERS, ids=str)
def test_it_conforms_and_explains_itself(options):
    model = check_smoother(options)
    for context, word in (["<s>", "d0", "n0"], "v0"), (["n1"], "n7"), (["a3"], "v9"), ([], "d0"):
        history = Histories.of(model.vocabulary, [model.vocabulary.ids(context)])
        ids = model.vocabulary.ids([word])
        steps = model.explain(history, int(ids[0]))
        explained = sum(step.probability or 0 for step in steps)
        assert explained == pytest.approx(model.probabilities(history, ids)[0], rel=1e-5)
    fast, plain = model.distributions(history), Model.distributions(model, history)
    assert fast == pytest.approx(plain, rel=1e-6)


@pytest.mark.parametrize("use", ["dagan", "dagan-lee"])
@pytest.mark.parametrize("text", [["a"], ["a b"], ["a a", "a b", "a"], ["<unk>"]], ids=str)
@pytest.mark.parametrize("base", ["kneser-ney", "good-turing"])
def test_tiny_texts_give_distributions(use, text, base):
    model = lmcore.train(text, smoother=use, base=base).model
    check_model(model, read_corpus(["a b c", "b a"]))


def test_a_word_without_neighbours_still_sums_to_one(data, tmp_path):
    (tmp_path / "t.txt").write_text("N|n0\tN|n1:0.5\n")
    for use in "dagan", "dagan-lee":
        model = fit(data, use, thesaurus={"use": "fredist", "path": tmp_path / "t.txt"})
        assert bigram_table(model).sum(axis=1) == pytest.approx(1, abs=1e-5)
        assert not np.allclose(bigram_table(model), bigram_table(fit(data, use)))


def test_k_decides_how_many_neighbours_are_used(data):
    def most(thesaurus):
        return np.diff(fit(data, thesaurus=thesaurus).estimate.neighbours.indptr).max()

    assert [most({}), most({"k": 2}), most({"k": 120})] == [6, 2, 120]
    assert most([{"use": "strong-neighbours", "k": 9}, {"use": "divergence", "k": 9}]) == 18
    assert most({"use": "merged", "sources": ["divergence"], "k": 130}) == 130


@pytest.mark.parametrize("use", ["dagan", "dagan-lee"])
def test_a_large_vocabulary_is_searched_no_more_than_it_must_be(monkeypatch, use):
    data, lengths, search = (
        training_of(toy_sentences(300)),
        [],
        StrongNeighbours.search,
    )
    monkeypatch.setattr(ranked, "SHARED_PAIRS", 60 * len(data.vocabulary))
    monkeypatch.setattr(
        StrongNeighbours, "search", lambda *given: lengths.append(given[2]) or search(*given)
    )
    for k in None, 3, 70:
        fit(data, use, thesaurus={"use": "strong-neighbours", "k": k})
    assert lengths == [60, 70]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 1}, "order"),
        ({"base": {"order": 1}}, "no bigram level"),
        ({"base": "dagan"}, "no back-off table"),
        ({"order": 3, "mode": "all", "base": "good-turing"}, "interpolated base"),
    ],
)
def test_what_cannot_be_exact_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        fit(data, **options)


def test_a_base_that_lacks_the_suffix_of_an_ngram_is_refused():
    vocabulary = lmcore.Vocabulary.of(["a", "b"])  # it holds "a a" and "a a b", but not "a b"
    children = np.array([5, 5, 5, 5, 6, 6, 7], np.uint32)
    trie = Trie(np.array([0, 1, 2, 3, 4, 3, 4], np.int32), children, np.array([0, 5, 6, 7]))
    base = BackoffModel(vocabulary, trie, np.zeros(7, np.float32), np.zeros(6, np.float32))
    with pytest.raises(InputError, match="last bigram"):
        require_suffixes(base)


def test_only_backing_off_needs_validation_text():
    assert Smoother.parse("dagan").needs_validation()
    assert not Smoother.parse({"use": "dagan", "mode": "all"}).needs_validation()
    model = lmcore.train(toy_sentences(300), smoother="dagan").model  # which it holds out itself
    check_model(model, read_corpus(toy_sentences(20, seed=5)))


def test_penn_treebank(ptb):
    data = training_of(ptb / "train.txt", ptb / "valid.txt")
    test = read_corpus(ptb / "test.txt").recode(data.vocabulary)

    def perplexity(**options):
        return 10 ** (-fit(data, **options).score(test).sum() / len(test.positions))

    assert perplexity() < 183
    assert perplexity(mode="all") < 450
    assert perplexity(use="dagan-lee", sharpness=4.0) < 183
