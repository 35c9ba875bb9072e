from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from lmcore import Histories, InputError, SimilaritySource, Smoother, Thesaurus, Training, train
from lmcore.experiment.in_memory import as_options
from lmcore.held_out.fingerprints import sketch
from lmcore.mixing.examples import Examples
from lmcore.mixing.fitting import fit_gate, gradients
from lmcore.mixing.gate import Gate
from lmcore.mixing.part import Evidence, Part
from lmcore.mixing.smoother import Mixing
from lmcore.testing import check_model, check_smoother, toy_sentences, toy_training
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import BOS, Vocabulary
from lmcore.workbench.loading import save_thesaurus


@dataclass(eq=False)
class Echo(Part, kind="test-echo"):
    """All its mass is on the word `back` places before."""

    back: int
    names = ("echo",)

    def __post_init__(self):
        self.order = self.back + 1

    def evidence(self, histories, words):
        earlier = histories.last(self.back)[:, :1]
        return Evidence(1.0 * (earlier == words[:, None]), earlier > BOS, np.log(2.0 + earlier))


class Echoing(Mixing):
    name = "echoing"
    back: int = 2

    def own_parts(self, data):
        return [Echo(self.back)]


@pytest.fixture(scope="module")
def echoed():
    """A model whose gate trusts its part, and a test text."""
    lines = [f"a{n % 97} b{n % 89} a{n % 97}" for n in range(2020)]
    model = Training(read_corpus(lines[:1500]), read_corpus(lines[1500:2000])).fit(Echoing(order=2))
    assert model.gate.trust > 0.9
    return model, read_corpus(lines[2000:]).recode(model.vocabulary)


def test_a_part_with_only_evidence_makes_a_conforming_model(echoed):
    check_model(*echoed)


def test_a_mixing_base_gives_its_parts_to_one_gate():
    model = check_smoother(Echoing(back=3, base=Echoing(back=2)))
    assert model.names == ["base model", "echo", "echo"]
    assert model.order == 4


def test_the_steps_of_an_explanation_add_up(echoed):
    model, test = echoed
    history, word = Histories(test, np.array([8])), test.tokens[8:9]
    steps = model.explain(history, int(word[0]))
    assert steps[0].description.startswith("echo") and steps[0].probability > 0.5
    total = sum(step.probability for step in steps)
    assert total == pytest.approx(model.probabilities(history, word)[0])


@pytest.mark.parametrize("sentences", [1, 2, 10])
def test_too_little_text_gives_the_base(sentences, caplog):
    corpus = read_corpus(toy_sentences(sentences))
    model = Training(corpus).fit(Echoing())
    assert model.score(corpus) == pytest.approx(model.base.score(corpus))
    assert "no sure gain" in caplog.text


def test_a_mixing_base_keeps_its_views_of_the_validation_text():
    data, _ = toy_training()
    views = Echoing(base=Smoother.parse("bursty")).tuning_histories(data)
    assert len(views[-1].text.documents) > len(data.valid.documents)


def two_sources(share, rows=20_000):
    """Tokens from one of two sources, the second with a probability that a feature decides."""
    random = np.random.default_rng(0)
    feature = random.integers(2, size=rows)
    second = random.random(rows) < np.take(share, feature)
    probabilities = np.column_stack([~second, second]) * 0.1 + 1e-6
    features = np.column_stack([feature, random.normal(size=rows)]).astype(np.float32)
    return Evidence(probabilities, np.ones((rows, 2), np.float32), features)


def examples(evidence):
    rows = np.arange(len(evidence.support))
    return Examples(evidence, checked=rows % 8 == 0, unknown=rows < 0)


def test_the_gate_recovers_weights_that_depend_on_a_feature():
    gate = fit_gate([examples(two_sources([0.2, 0.7]))])
    weights = gate.weights(np.array([[0, 0], [1, 0], [99, 0], [1, 0]]), [[1, 1]] * 3 + [[1, 0]])
    assert weights[:, 1] == pytest.approx([0.2, 0.7, 0.7, 0], abs=0.03)
    assert weights.sum(axis=1) == pytest.approx(1)


def test_a_useless_part_gets_no_weight():
    assert fit_gate([examples(two_sources([0, 0], 2000))]).trust == 0


def test_gradients_agree_with_finite_differences():
    random = np.random.default_rng(0)
    data = Evidence(random.random((9, 3)), random.random((9, 3)), random.normal(size=(9, 4)))
    layers = [random.normal(size=shape) for shape in [(4, 5), 5, (5, 3), 3]]

    def loss():
        hidden = np.maximum(data.features @ layers[0] + layers[1], 0)
        weights = data.support * np.exp(hidden @ layers[2] + layers[3])
        return -np.log((weights * data.probabilities).sum(1) / weights.sum(1)).mean()

    for layer, gradient in zip(layers, gradients(layers, data), strict=True):
        for index in np.ndindex(layer.shape):
            before = loss()
            layer[index] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[index], abs=1e-5)


def test_the_gate_agrees_with_its_formula():
    random = np.random.default_rng(0)
    a, b, c, d = (random.normal(size=n).astype("f4") for n in [(7, 5), 5, (5, 3), 3])
    features, support = random.normal(size=(20, 7)), random.integers(3, size=(20, 3)) + np.eye(3)[0]
    found = Gate(np.repeat(np.float32([[-1], [1]]), 7, 1), a, b, c, d, 0.9).weights(
        features, support
    )
    raw = support * np.exp(np.maximum(features.clip(-1, 1) @ a + b, 0) @ c + d)
    assert found == pytest.approx(0.9 * raw / raw.sum(1, keepdims=True) + [0.1, 0, 0], abs=1e-5)


def test_folds_feed_the_gate_with_text_that_their_parts_never_saw():
    seen = []

    class Watching(Echoing):
        def own_parts(self, data):
            seen.append([set(map(tuple, text.lines())) for text in (data.corpus, data.valid)])
            return super().own_parts(data)

    lines = [f"a{n % 50} b{n % 7} a{n % 50} c{n // 50} d{n % 3}" for n in range(700)]
    text = read_corpus(lines)
    Training(text.select(np.arange(700) >= 3), text.select(np.arange(700) < 3)).fit(
        Watching(folds=5)
    )
    assert len(seen) == 6 and not any(train & held for train, held in seen)
    assert sum(len(held) for _, held in seen[1:]) > 690


def test_folds_show_a_gain_that_three_validation_sentences_cannot():
    lines = [f"a{n % 97} b{n % 89} a{n % 97}" for n in range(2000)]
    text, first = read_corpus(lines), np.arange(2000) < 3
    data = Training(text.select(~first), text.select(first))
    assert data.fit(Echoing(folds=0, order=2)).gate.trust == 0
    assert data.fit(Echoing(order=2)).gate.trust > 0.9


class Spying(Echoing):
    """Notes each text that its parts are built on, and asks for each thesaurus."""

    sources: list[SimilaritySource] = []  # noqa: RUF012
    seen: ClassVar[list] = []

    def own_parts(self, data):
        self.seen.append(data)
        for source in self.sources:
            data.thesaurus(source)
        return super().own_parts(data)


@pytest.fixture
def seen():
    Spying.seen.clear()
    return Spying.seen


def test_a_fold_keeps_only_the_thesauri_that_read_no_text():
    builds = Counter()

    class Fixed(SimilaritySource):
        reads_training_text = False

        def build(self, data):
            builds[type(self).__name__] += 1
            return Thesaurus.from_pairs(data.vocabulary, [])

    class Reading(Fixed):
        reads_training_text = True

    class Wrapping(Fixed):
        def build(self, data):
            data.thesaurus(Reading())
            return super().build(data)

    toy_training()[0].fit(Spying(sources=[Fixed(), Reading(), Wrapping()]))
    assert builds == {"Fixed": 1, "Reading": 4, "Wrapping": 4}


@pytest.mark.parametrize(("origin", "texts"), [(slice(400), 1), (slice(450, None), 4)])
def test_a_thesaurus_file_built_from_the_training_text_stops_folds(tmp_path, seen, origin, texts):
    random = np.random.default_rng(0)
    lines = [" ".join(random.choice(["tea", "coffee", "cocoa", "milk"], 20)) for _ in range(800)]
    data = Training(read_corpus(lines[:400]), read_corpus(lines[400:450]))
    thesaurus = Thesaurus.from_pairs(data.vocabulary, [("tea", "coffee", 1.0)])
    save_thesaurus(thesaurus, tmp_path / "built.txt", [sketch(read_corpus(lines[origin]))])
    data.fit(Spying(sources=[{"use": "fredist", "path": tmp_path / "built.txt"}]))
    assert len(seen) == texts


def test_a_base_that_is_trained_already_stops_folds(seen):
    toy_training()[0].fit(Spying(base=as_options(train(toy_sentences(300)))))
    assert len(seen) == 1


class Renumbering(Smoother):
    """It numbers the words of each text anew, as an outside program does."""

    def fit(self, data):
        return train(list(data.corpus.lines())).model


def test_the_parts_of_a_fold_use_the_word_ids_of_its_base(seen):
    toy_training()[0].fit(Spying(base=Renumbering()))
    assert len({tuple(data.vocabulary) for data in seen}) == 4
    for data in seen:
        assert data.vocabulary.words == Renumbering().fit(data).vocabulary.words


def test_new_words_are_refused_if_the_base_cannot_take_them():
    class Adding(Echoing):
        def training_for(self, data):
            return data.in_vocabulary(Vocabulary.of([*data.vocabulary, "novel"]))

    assert "novel" in toy_training()[0].fit(Echoing(base=Adding())).vocabulary
    with pytest.raises(InputError, match="takes no new words"):
        toy_training()[0].fit(Adding(base=Renumbering()))


def test_a_part_of_order_one_gets_an_empty_window():
    assert Histories.of(Vocabulary.of(["a"]), [[BOS], []]).by_distance(0).shape == (0, 2)
