import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import lmcore
from lmcore import Histories, InputError, SimilaritySource, Smoother, Thesaurus, Training
from lmcore.mixing.part import Part
from lmcore.mixing.patterns import Pattern
from lmcore.testing import check_model, check_smoother, toy_sentences, toy_training
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import BOS, UNK
from lmcore_plugins.smoothers.similarity.histories import SimilarHistories
from lmcore_plugins.smoothers.similarity.targets import SimilarTargets


class Listed(SimilaritySource):
    """The words of each family are one another's neighbours."""

    name = "listed"
    families: list[list[str]] = []  # noqa: RUF012

    def build(self, data):
        pairs = [(a, b, 0.5) for family in self.families for a, b in permutations(family, 2)]
        return Thesaurus.from_pairs(data.vocabulary, pairs)


def similarity(**options):
    return Smoother.parse({"use": "similarity", **options})


def perplexity(model, text):
    return 10 ** (-model.score(text).sum() / len(text.positions))


@pytest.fixture(scope="module")
def toy():
    data, test = toy_training()
    return data.fit(similarity(order=5)), test


def test_it_conforms_and_beats_its_base(toy):
    model, test = toy
    check_model(model, test)
    assert perplexity(model, test) < 0.99 * perplexity(model.base, test)


def test_words_scored_one_at_a_time_on_threads_score_as_in_a_batch(toy):
    model, test = toy
    histories, words = Histories(test, test.positions), test.tokens[test.positions]
    rows = [slice(i, i + 1) for i in range(300)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda row: model.probabilities(histories[row], words[row]), rows))
    assert np.array_equal(np.concatenate(alone), model.probabilities(histories, words)[:300])
    copy = pickle.loads(pickle.dumps(model))
    assert copy.probabilities(histories[rows[7]], words[rows[7]]) == alone[7]


@pytest.mark.parametrize(
    "options",
    [
        {"order": 1},
        {"order": 2},
        {"order": 7, "evidence": "skips"},
        {"evidence": ["targets", "histories"], "hidden_units": 0},
        {"thesaurus": Listed()},
        {"thesaurus": Listed(families=[["n5", "n6"]]), "refine": 0},
        {"base": "good-turing", "groups": 8},
    ],
)
def test_other_options_conform(options):
    check_smoother(similarity(**options))


def test_every_distribution_of_every_part_sums_to_one(toy):
    model, test = toy
    cases = [Histories(test, test.positions[:25]), Histories.of(model.vocabulary, [[], [UNK], [5]])]
    words = np.delete(np.arange(len(model.vocabulary), dtype=np.int32), BOS)
    for part in model.parts:
        for histories in cases:
            every = histories[np.arange(len(histories)).repeat(len(words))]
            found = part.evidence(every, np.tile(words, len(histories)))
            support = found.support[:: len(words)]
            sums = found.probabilities.reshape(len(histories), len(words), -1).sum(axis=1)
            assert sums[support > 0] == pytest.approx(1, abs=1e-5)
            fast, slow = np.zeros((2, len(histories), len(model.vocabulary)))
            part.add_distributions(histories, support * 1.0, fast)
            Part.add_distributions(part, histories, support * 1.0, slow)
            assert np.allclose(fast, slow, atol=1e-6)


def test_every_part_draws_from_its_own_distributions(toy):
    model, test = toy
    random, history = np.random.default_rng(0), Histories(test, test.positions[8:9])
    words = np.delete(np.arange(len(model.vocabulary), dtype=np.int32), BOS)
    for part in model.parts:
        found = part.evidence(history[np.zeros(len(words), int)], words)
        for column in np.flatnonzero(found.support[0]):
            drawn = part.draw(history[np.zeros(4000, int)], np.full(4000, column), random)
            assert_drawn_from(words, drawn, found.probabilities[:, column])
    drawn = model.draw(history[np.zeros(20_000, int)], random)
    assert_drawn_from(words, drawn, model.distributions(history)[0, words])


def assert_drawn_from(words, drawn, probabilities):
    counts = np.bincount(drawn, minlength=words.max() + 1)[words]
    expected = probabilities * len(drawn)
    assert counts.sum() == len(drawn) and not counts[expected == 0].any()
    assert (abs(counts - expected) < 5 * np.sqrt(expected) + 3).all()


def test_the_network_agrees_with_its_formula(toy):
    model, test = toy
    part, histories = model.parts[-1], Histories(test, test.positions[:50])
    sums, start = 0, 0
    for groups in part.history_groups:
        for place, ids in enumerate(histories.by_distance(4)):
            sums += part.vectors[place, start + groups.group_of[ids]].astype(float)
        start += groups.size
    raw = np.exp(np.maximum(sums, 0) @ part.output_weights + part.output_bias)
    raw[:, BOS] = 0
    words, groups = test.tokens[histories.positions], part.target_groups
    expected = raw[np.arange(50), groups.group_of[words]] / raw.sum(1) * groups.within[words]
    assert part.evidence(histories, words).probabilities[:, 0] == pytest.approx(expected, rel=5e-3)


def test_a_word_with_no_count_takes_its_place_from_the_thesaurus():
    lines = toy_sentences(1500)
    words = sorted({word for line in lines for word in line.split()})
    families = [[word for word in words if word[0] == tag] + [f"new-{tag}"] for tag in "nv"]
    vocabulary = [*words, "new-n", "new-v"]
    smoother = similarity(thesaurus=Listed(families=families), groups=[8])
    lm = lmcore.train(lines, smoother=smoother, vocabulary=vocabulary)
    assert lm.score("d0 new-n v0") > lm.score("d0 new-v v0") + 0.5
    assert lm.score("d0 n0 new-v") > lm.score("d0 n0 new-n") + 0.5


def test_the_words_of_a_thesaurus_can_join_the_vocabulary():
    class Offering(Listed):
        def new_words(self, data, most):
            return ["new-n", "new-v"][:most]

    source = Offering(families=[["n0", "n1", "n2", "new-n"]])
    model = check_smoother(similarity(thesaurus=source, new_words=1))
    assert "new-n" in model.vocabulary and "new-v" not in model.vocabulary


def test_the_order_bounds_how_far_back_it_looks():
    data, _ = toy_training()
    model = data.fit(similarity(order=3))
    rows = model.distributions(Histories.of(model.vocabulary, [[BOS, 7, 3, 4], [BOS, 9, 3, 4]]))
    assert model.order == 3
    assert rows[0] == pytest.approx(rows[1])


def drinks():
    text = read_corpus(["hot tea please", "iced coffee now", "iced cocoa later"])
    thesaurus = Listed(families=[["tea", "coffee", "cocoa"]]).build(Training(text))
    return text.vocabulary, thesaurus, Pattern.count(text, [1, 2]).table


def ask(part, vocabulary, history, word):
    histories = Histories.of(vocabulary, [vocabulary.ids(history.split())])
    return part.evidence(histories, vocabulary.ids([word])).probabilities[0].tolist()


def test_similar_histories_lend_what_followed_them():
    vocabulary, thesaurus, table = drinks()
    part = SimilarHistories.of(thesaurus, table, 2)
    assert part.names == ["similar → word", "word similar → word", "similar word → word"]
    assert ask(part, vocabulary, "iced tea", "now") == pytest.approx([0.5, 0.5, 0])
    assert ask(part, vocabulary, "hot coffee", "please") == pytest.approx([0.5, 1, 0])
    assert ask(part, vocabulary, "tea now", "</s>") == pytest.approx([0, 0, 1])


def test_similar_targets_receive_from_the_words_seen():
    vocabulary, thesaurus, table = drinks()
    part = SimilarTargets.of(thesaurus, table, 1, np.ones(len(vocabulary)))
    assert ask(part, vocabulary, "hot", "coffee") == pytest.approx([1 / 2.02])
    assert ask(part, vocabulary, "hot", "tea") == pytest.approx([0.02 / 2.02])
    assert ask(part, vocabulary, "tea", "please") == pytest.approx([1])  # it has no neighbour


def test_a_true_thesaurus_beats_a_shuffled_one():
    data, test = toy_training()
    words = data.vocabulary.words[3:]
    shuffled = np.random.default_rng(0).permutation(words).tolist()

    def with_families(names):
        pairs = list(zip(words, names, strict=True))
        families = [[name for word, name in pairs if word[0] == tag] for tag in "danvp"]
        smoother = similarity(thesaurus=Listed(families=families), groups=6, refine=0)
        return perplexity(data.fit(smoother), test)

    assert with_families(words) < 0.98 * with_families(shuffled)


@pytest.mark.parametrize("sentences", [1, 3, 30, 150])
def test_on_a_tiny_text_it_is_no_worse_than_its_base(sentences):
    model = lmcore.train(toy_sentences(sentences), smoother="similarity").model
    test = read_corpus(toy_sentences(200, seed=5)).recode(model.vocabulary)
    check_model(model, test, samples=5)
    assert perplexity(model, test) <= perplexity(model.base, test) * (1 + 1e-6)


def test_on_a_text_given_twice_it_is_no_worse_than_its_base():
    model = lmcore.train(toy_sentences(400) * 2, smoother="similarity").model
    test = read_corpus(toy_sentences(200, seed=5)).recode(model.vocabulary)
    assert perplexity(model, test) <= perplexity(model.base, test) * (1 + 1e-6)


def test_held_out_text_is_counted_back_in():
    text = read_corpus(toy_sentences(1500))
    model = Training(text).fit(similarity())
    assert model.gate.trust > 0
    assert model.base.score(text) == pytest.approx(
        Training(text).fit(similarity().base).score(text)
    )
    assert (model.score(text) == Training(text).fit(similarity()).score(text)).all()


@pytest.mark.parametrize("with_valid", [True, False])
def test_a_base_from_a_file_keeps_its_own_vocabulary(tmp_path, with_valid):
    lmcore.train([*toy_sentences(300, seed=7), "only there"]).save(tmp_path / "other.arpa")
    data, test = toy_training(1500)
    data = data if with_valid else Training(data.corpus)
    model = data.fit(similarity(base={"use": "file", "path": tmp_path / "other.arpa"}))
    check_model(model, test, samples=5)
    test = test.recode(model.vocabulary)
    assert "there" in model.vocabulary
    assert perplexity(model, test) < perplexity(model.base, test)


def test_it_has_no_arpa_form(toy):
    with pytest.raises(InputError, match="no exact ARPA form"):
        toy[0].as_backoff()


def test_it_is_far_below_kneser_ney_on_real_text(ptb):
    lines = (ptb / "train.txt").read_text().splitlines()[:2500]
    valid, test = ((ptb / f"{part}.txt").read_text().splitlines() for part in ("valid", "test"))
    model = lmcore.train(lines, 4, "similarity", valid=valid[:600]).model
    text = read_corpus(test[:600]).recode(model.vocabulary)
    assert perplexity(model, text) < 0.9 * perplexity(model.base, text)


def test_the_model_does_not_depend_on_the_number_of_threads(ptb, monkeypatch):
    lines = (ptb / "train.txt").read_text().splitlines()[:2500]
    scores = []
    for threads in (1, 2):
        monkeypatch.setenv("LMCORE_THREADS", str(threads))
        with threadpool_limits(threads):
            lm = lmcore.train(lines[:2000], 2, "similarity", valid=lines[2000:], groups=[30])
        scores.append(lm.score_many(lines[-20:]).tolist())
    assert scores[0] == scores[1]


def test_a_fold_may_have_no_word_of_the_vocabulary():
    lines = ["other0", *toy_sentences(100)]
    vocabulary = [f"other{n}" for n in range(60)]
    model = lmcore.train(lines, smoother="similarity", vocabulary=vocabulary).model
    check_model(model, read_corpus(lines[:9]).recode(model.vocabulary), samples=5)


def test_a_network_that_claims_a_huge_history_is_refused(toy):
    network = toy[0].parts[-1]
    vectors = np.empty((10**9, network.vectors.shape[1], 0), np.float32)
    with pytest.raises(ValueError, match="1 to 8 words"):
        replace(network, vectors=vectors, output_weights=network.output_weights[:0])
