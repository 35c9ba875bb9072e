import io
import pickle
import random
from functools import partial

import numpy as np
import pytest

import lmcore
from lmcore.api.stepping import unpacked
from lmcore.testing import toy_sentences

TEXT = [
    "I don't know John's dog. It rained, and Dr. Roy left the U.S. The end.",
    'He said "we cannot go." Then (at last) it rained.',
    "IV. L'été qu'il aime : viendra-t-il ? « Oui ! » dit-elle.",
    "it rained . The dog left",
]
WORDS = [*" ".join(TEXT).split(), "<unk>", "unheard-of", "A", ".", '"', "J.", "\xad", "12"]


def pieces(tmp_path, **options):
    model = io.BytesIO()
    pytest.importorskip("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT * 5),
        model_writer=model,
        vocab_size=90,
        model_type="bpe",
        minloglevel=2,
        **options,
    )
    (tmp_path / "sp.model").write_bytes(model.getvalue())
    return {"tokenizer": "sentencepiece", "tokenizer_model": tmp_path / "sp.model"}


def stepped(lm, words, bos=True, step=None):
    state, total = lm.state(bos), 0.0
    for word in words:
        score, state = (step or lm.step)(state, word)
        total += score
    return total, state


def check_batch(lm, words):
    states, scores = [lm.state(False)], []
    for word in words:
        score, state = lm.step(states[-1], word)
        states.append(state)
        scores.append(score)
    found, after = lm.step_many(pickle.loads(pickle.dumps(states[:-1])), words)
    assert after == states[1:]
    assert found == pytest.approx(scores, abs=1e-9)
    found, after = lm.step_many(states[:-1], words, spelt=True)
    assert after == states[1:]
    alone = [lm.step(*pair, spelt=True)[0] for pair in zip(states, words[:40], strict=False)]
    assert found[:40] == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("form", ["1.lm", "2.lm", "5.lm", "3.binary", "3.bursty"])
def test_every_kind_of_model_steps_alike_alone_and_in_batches(form, tmp_path):
    smoother = "bursty" if "bursty" in form else "kneser-ney"
    lmcore.train(toy_sentences(300), int(form[0]), smoother).save(tmp_path / form)
    lm, lines = lmcore.load(tmp_path / form), [*toy_sentences(20, seed=3), "d0 unheard-of n0"]
    words = ["", *" </s> ".join(lines).split(), "</s>"]
    assert stepped(lm, words)[0] == pytest.approx(lm.evaluate(lines)["log10"])
    spelt = stepped(lm, words, step=partial(lm.step, spelt=True))[0]
    assert spelt == pytest.approx(lm.evaluate(lines)["log10_spelt"])
    check_batch(lm, [*words, "d0 n0", b"d0", "</s> <s>"])
    check_batch(lm, [""])
    check_batch(lm, [])


def test_a_batch_needs_a_state_for_each_word():
    lm = lmcore.train(TEXT)
    for words, message in ("it", "list of words"), (["a", "b"], "1 for 2"), (["<s>"], "never"):
        with pytest.raises(lmcore.InputError, match=message):
            lm.step_many([lm.state()], words)


@pytest.mark.parametrize("sentences", [False, True])
@pytest.mark.parametrize("name", ["whitespace", "fr", "en", "nltk", "char", "pieces", "no-prefix"])
def test_steps_add_up_to_the_score(name, sentences, tmp_path):
    options = {"tokenizer": name}
    if name in ("pieces", "no-prefix"):
        options = pieces(tmp_path, add_dummy_prefix=name == "pieces")
    lm = lmcore.train(TEXT, order=3, sentences=sentences, lowercase=sentences, **options)
    draw = random.Random(0)
    words = [word for word in WORDS if word != "<unk>" or name != "no-prefix"]
    lines = TEXT + [" ".join(draw.choices(words, k=draw.randint(1, 40))) for _ in range(40)]
    for line in lines:
        assert stepped(lm, [*line.split(), "</s>"])[0] == pytest.approx(lm.score(line)), line
        assert stepped(lm, line.split(), False)[0] == pytest.approx(lm.score(line, False, False))
    check_batch(lm, " </s> ".join(lines[:12]).split())
    lines, step = [*lines[:12], "a zork. zork. Zork 'zork'. it zork."], partial(lm.step, spelt=True)
    scores = lm.scores(lines)
    assert lm.score_many(lines, spelt=True) == pytest.approx(scores.by_document(scores.log10_spelt))
    for line, spelt in zip(lines, scores.by_document(scores.log10_spelt), strict=True):
        assert lm.score(line, spelt=True) == pytest.approx(spelt), line
        assert stepped(lm, [*line.split(), "</s>"], step=step)[0] == pytest.approx(spelt), line
        expected = [pair for pair in lm.predict(line, 7) if pair[0] not in ("</s>", "<unk>")]
        found = lm.predict(stepped(lm, line.split())[1], 5)
        assert dict(found) == pytest.approx(dict(expected[:5])), line


def test_a_tuple_of_words_is_not_taken_for_a_state():
    lm = lmcore.train(TEXT)
    assert lm.predict((b"and", "it")) == lm.predict("and it")
    assert lm.predict((b"and", "it", "rained")) == lm.predict("and it rained")


def test_tokens_can_be_stepped_as_they_are():
    lm = lmcore.train(TEXT, order=4, tokenizer="char")
    total = stepped(lm, [*"it▁rained", "</s>"], step=lm.step_token)[0]
    assert total == pytest.approx(lm.score("it rained"))
    with pytest.raises(lmcore.InputError, match="step_token"):
        lm.step(lm.state(), "▁")


def test_pieces_that_span_words_are_refused(tmp_path):
    lm = lmcore.train(TEXT, **pieces(tmp_path, split_by_whitespace=False))
    with pytest.raises(lmcore.InputError, match="span several words"):
        lm.step(lm.state(), "it")


def test_a_cache_keeps_only_what_it_reads():
    lm = lmcore.train(toy_sentences(300), smoother={"use": "bursty", "memory": 16})
    lines = toy_sentences(12, seed=3)
    total, state = stepped(lm, [word for line in lines for word in [*line.split(), "</s>"]])
    assert total == pytest.approx(lm.evaluate(lines)["log10"])
    assert len(unpacked(state[0])) == lm.model.reach == 16


def test_sampling_passes_on_only_what_the_model_reads(monkeypatch):
    lm, lengths = lmcore.train(["a b c"], order=3), []

    def endless(histories, random):
        lengths.append(len(histories.text.tokens))
        return np.array([3])

    monkeypatch.setattr(lm.model, "draw", endless)
    assert len(lm.sample(max_words=50)[0].split()) == 50
    assert max(lengths) == 3


def test_samples_depend_neither_on_their_number_nor_on_threads(monkeypatch):
    lm = lmcore.train(toy_sentences(300), order=3)
    monkeypatch.setenv("LMCORE_THREADS", "3")
    many = lm.sample(5000, seed=4)
    monkeypatch.setenv("LMCORE_THREADS", "1")
    for n in 0, 1, 10, 300, 5000:
        assert lm.sample(n, seed=4) == many[:n]
    assert len(many) == 5000 and next(lm.samples(seed=4)) == many[0]
