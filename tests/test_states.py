import gc
import pickle
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

import lmcore
from lmcore import Histories, LanguageModel, Model, Training, Vocabulary, states
from lmcore.ngrams.sampling import sample_sentences
from lmcore.testing import check_model, check_smoother
from lmcore.text.reader import read_corpus
from lmcore.toolkit import BOS, EOS, LinearMixture, Part, Sentences
from recurrent_stub import WORK, FadingModel, FadingPart, Remembering, topical_lines

TRAIN, VALID, TEST = topical_lines(600), topical_lines(300, 1), topical_lines(12, 2)
WORDS = Vocabulary.of([f"w{n}" for n in reversed(range(30))])
either = pytest.mark.parametrize("reads", ["sentence", "document"])


@pytest.fixture(scope="module", params=["sentence", "document"])
def lm(request):
    lm = lmcore.train(TRAIN, smoother=Remembering(reads=request.param), valid=VALID)
    assert lm.model.gate.trust > 0.5
    return lm


@pytest.fixture(autouse=True)
def no_work():
    WORK.clear()


def stepped(lm, lines):
    state, total = lm.state(), 0.0
    for word in " </s> ".join([*lines, ""]).split():
        score, state = lm.step(state, word)
        total += score
    return total, state


def plain_states(text, reads):
    rows, state = [], np.zeros(len(text.vocabulary))
    for place, token in enumerate(text.tokens):
        if place in text.documents or (token == BOS and reads == "sentence"):
            state = 0 * state
        rows.append(state)
        state = 0.95 * state + (np.arange(len(state)) == token) * (token > EOS)
    return np.array(rows)


def test_scoring_reads_each_token_once(lm, monkeypatch):
    monkeypatch.setenv("LMCORE_THREADS", "4")
    text = read_corpus(topical_lines(2000, 3)).recode(lm.vocabulary)
    lm.model.score(text)
    lm.model.distributions(Histories(text, text.positions[::5000]))
    assert len(text.positions) <= WORK["steps"] <= len(text.tokens)
    assert WORK["batch"] == states.BLOCK


def test_a_step_reads_one_token_and_its_state_does_not_grow(lm):
    state, sizes = lm.state(), set()
    for number in range(100):
        state = lm.step(state, f"w{number % 7}")[1]
        sizes.add(len(state[0]))
    assert WORK["steps"] == 101 and len(sizes) == 1


def test_steps_add_up_alone_and_in_batches(lm):
    assert stepped(lm, TEST)[0] == pytest.approx(lm.evaluate(TEST)["log10"])
    words = ["", *" </s> ".join(TEST).split(), "w1 w2", "unheard-of"]
    before, scores = [lm.state(False)], []
    for word in words:
        score, state = lm.step(before[-1], word)
        before.append(state)
        scores.append(score)
    found, after = lm.step_many(pickle.loads(pickle.dumps(before[:-1])), words)
    assert found == pytest.approx(scores) and after == before[1:]
    assert len(set(after)) > len(after) / 2
    assert lm.step_token(before[5], "w3") == lm.step(before[5], "w3")


@either
@pytest.mark.parametrize(
    "options", [{"tokenizer": "nltk", "sentences": True}, {"tokenizer": "char"}]
)
def test_steps_add_up_when_a_later_word_changes_earlier_tokens(reads, options):
    line = 'He said "we cannot go." Then Dr. Roy left the U.S. It rained. ok then. The end.'
    plain = lmcore.train([line], **options)
    lm = LanguageModel(FadingModel(plain.vocabulary, reads), plain.preprocessor)
    assert stepped(lm, [line])[0] == pytest.approx(lm.score(line))


def test_it_saves_and_loads(lm, tmp_path):
    lm.save(tmp_path / "m.lm")
    loaded = lmcore.load(tmp_path / "m.lm")
    assert loaded.model.reads == lm.model.parts[-1].reads
    assert stepped(loaded, TEST) == stepped(lm, TEST)


def test_predict_gives_the_probability_of_a_step(lm):
    history = "w5 w1 w5 w2 w5 w3 w4"
    words, probabilities = zip(*lm.predict(history, k=50), strict=True)
    scores = lm.step_many([lm.step(lm.state(), history)[1]] * len(words), words)[0]
    assert probabilities == pytest.approx(10**scores)
    base = dict(LanguageModel(lm.model.base).predict(history, k=50))
    assert probabilities[words.index("w5")] > base["w5"]


@either
def test_sampling_carries_the_state(reads):
    model, history = FadingModel(WORDS, reads), [BOS, 3, 4, 5, 6]
    text = sample_sentences(model, 1500, np.random.default_rng(0), history, max_words=3)
    assert WORK["steps"] == len(history) + text.word_count
    chance = model.probabilities(Histories.of(WORDS, [[*history, 3, 3]]), np.int32([3]))[0]
    thirds = [line[2] for line in text.lines() if line[:2] == [WORDS[3]] * 2 and line[2:]]
    assert thirds.count(WORDS[3]) / len(thirds) == pytest.approx(chance, abs=0.12)


@either
def test_a_long_text_is_prepared_in_pieces_and_few_are_kept(reads, monkeypatch):
    monkeypatch.setattr(states, "_PIECE_TOKENS", 50)
    monkeypatch.setenv("LMCORE_THREADS", "1")
    lines = [*topical_lines(40), "", *topical_lines(3), "", " ".join(["w1 w2 w3"] * 70)]
    text, model, pieces = read_corpus(lines).recode(WORDS), FadingModel(WORDS, reads), []
    walk = states.walk

    def watched(*arguments):
        pieces.append(weakref.ref(found := walk(*arguments)))
        return found

    monkeypatch.setattr(states, "walk", watched)
    expected = plain_states(text, reads)
    assert Histories(text, text.positions).states(model) == pytest.approx(
        expected[text.positions], abs=1e-4
    )
    assert WORK["steps"] <= len(text.tokens) and len(pieces) > 10
    assert sum(piece() is not None for piece in pieces) == 3
    for places in np.random.default_rng(0).choice(text.positions, (5, 9)):
        found = Histories(text, places).states(FadingModel(WORDS, reads))
        assert found == pytest.approx(expected[places], abs=1e-4)
    del model
    gc.collect()
    assert not any(piece() is not None for piece in pieces)


def test_prepare_may_replace_advance_on_a_text_and_runs_once():
    class Quick(FadingModel):
        def prepare(self, text):
            WORK["prepared"] += 1
            return plain_states(text, "document").astype(np.float32)

    text = read_corpus(TRAIN[:300]).recode(WORDS)
    found = Quick(WORDS, "sentence").score(text)
    assert (WORK["prepared"], WORK["steps"]) == (1, 0)
    assert found == pytest.approx(FadingModel(WORDS, "sentence").score(text), abs=1e-5)


@pytest.mark.parametrize("valid", [None, VALID[:30]])
def test_a_costly_part_is_trained_once_on_text_that_the_gate_is_not_fitted_on(valid):
    cheap, asked = [], set()

    class Watched(FadingPart):
        def evidence(self, histories, words):
            asked.update(map(tuple, histories.text.lines()))
            return super().evidence(histories, words)

    class Both(Remembering):
        def own_parts(self, data):
            cheap.append(data)
            return [FadingPart(len(data.vocabulary), "document")]

        def costly_parts(self, data):
            WORK["trained"] += 1
            WORK.seen = set(map(tuple, data.corpus.lines()))
            return [Watched(len(data.vocabulary), "sentence")]

    text = TRAIN if valid else topical_lines(2400)  # what is held out must show a sure gain
    model = Training(read_corpus(text), valid and read_corpus(valid)).fit(Both())
    assert WORK["trained"] == 1 and asked and not asked & WORK.seen
    assert len(cheap) == (4 if valid else 5)  # the tuning text, three folds, and any whole text
    text = read_corpus(VALID[100:]).recode(model.vocabulary)
    assert model.weights(Histories(text, text.positions))[:, 2].mean() > 0.15


def test_a_smoother_on_top_does_not_train_the_costly_part_again():
    data = Training(read_corpus(TRAIN))
    data.fit(Remembering())
    model = data.fit(lmcore.Smoother.parse({"use": "bursty", "base": Remembering()}))
    assert WORK["trained"] == 1 and model.reads == "document"
    lm = LanguageModel(model)
    assert stepped(lm, TEST)[0] == pytest.approx(lm.evaluate(TEST)["log10"])


def test_a_costly_part_with_no_sure_gain_is_left_out(caplog):
    random = np.random.default_rng(0)
    lines = [" ".join(f"w{n}" for n in random.permutation(40)[:6]) for _ in range(600)]
    top = {"use": "bursty", "base": Remembering()}
    with_part, without = (lmcore.train(lines, smoother=each) for each in (top, "bursty"))
    assert with_part.model.reads == "document" and not with_part.model.stateful()
    assert (with_part.score_many(TEST) == without.score_many(TEST)).all()
    assert "'recent words' shows no sure gain" in caplog.text


def test_rivals_in_a_document_do_not_reread_it_for_a_part_that_reads_the_sentence():
    lm = lmcore.train(TRAIN, smoother={"use": "bursty", "base": Remembering()}, valid=VALID)
    turns = [(range(at, at + 2), at + 1) for at in range(0, len(TEST), 2)]
    WORK.clear()
    found = Sentences(TEST, "guesses").log10(lm.model, lm.preprocessor, [turns])
    assert 0 < WORK["steps"] <= sum(len(line.split()) + 1 for line in TEST)
    before = stepped(lm, TEST[1:-2:2])[0]
    assert found[-1] == pytest.approx(stepped(lm, TEST[1::2])[0] - before, abs=0.01)


@either
def test_a_part_with_a_state_conforms(reads):
    check_smoother(Remembering(reads=reads))


@dataclass(eq=False)
class FirstWord(Model, kind="test-first-word"):
    """It reads the sentence, with no state."""

    vocabulary: Vocabulary
    reads = "sentence"

    def probabilities(self, histories, words):
        recent = histories.last(40)
        first = np.append(recent, recent[:, :1], 1)[
            range(len(words)), (recent == BOS).argmax(1) + 1
        ]
        rest = 1 / (len(self.vocabulary) - 1)
        return np.where(first > EOS, 0.5 * rest + 0.5 * (words == first), rest)


@pytest.mark.parametrize(
    "own", [FirstWord(WORDS), FadingModel(WORDS, "sentence"), FadingModel(WORDS, "document")]
)
def test_it_can_be_mixed_with_a_model_of_other_words(own):
    other = lmcore.train(TRAIN, order=2).model
    lm = LanguageModel(LinearMixture.of([LinearMixture.of([other, own]), other]))
    check_model(lm.model, read_corpus(TEST), samples=10)
    assert lm.model.reads == own.reads
    assert stepped(lm, TEST)[0] == pytest.approx(lm.evaluate(TEST)["log10"])


def test_a_wrapper_that_declares_only_an_order_reads_what_its_base_reads(lm):
    class Wrapper(Model):
        base, vocabulary, order = lm.model, lm.vocabulary, lm.order
        uses_document = lm.model.uses_document

        def probabilities(self, histories, words):
            return self.base.probabilities(histories, words)

    assert stepped(LanguageModel(Wrapper()), TEST)[0] == pytest.approx(lm.evaluate(TEST)["log10"])


def test_only_what_reads_the_sentence_is_distilled(lm):
    if lm.model.reads == "document":
        with pytest.raises(lmcore.InputError, match="whole document"):
            lmcore.distill(lm)
        return
    table, base = lmcore.distill(lm), LanguageModel(lm.model.base)
    assert table.order == 3 and WORK["batch"] <= states.BLOCK
    assert table.evaluate(VALID)["perplexity"] < base.evaluate(VALID)["perplexity"]


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({}, (0, 1, False, None)),
        ({"order": 4}, (3, 4, False, None)),
        ({"reads": 3}, (3, 4, False, None)),
        ({"reads": "sentence", "order": 5}, ("sentence", 5, False, None)),
        ({"reads": "document"}, ("document", 1, True, None)),
        ({"uses_document": True, "reach": 9}, ("document", 1, True, 9)),
    ],
)
def test_each_way_of_declaring_gives_the_others(declared, expected):
    part = type("Declared", (Part,), declared)()
    assert (part.reads, part.order, part.uses_document, part.reach) == expected
