import base64
import json
import random

import numpy as np
import pytest

import lmcore
from lmcore.api import saved_state
from lmcore.api.stepping import packed
from lmcore.testing import toy_sentences


def trained(memory, **options):
    """Each run of 20 sentences has names of its own, so the model learns to remember them."""
    draw, lines = random.Random(0), toy_sentences(600)
    lines = [f"{line} name{i // 20}x{draw.randrange(3)}" for i, line in enumerate(lines)]
    smoother = {"use": "bursty", "memory": memory, "folds": 0}
    lm = lmcore.train(lines[:400], smoother=smoother, valid=lines[400:], **options)
    assert lm.model.remembers_words
    return lm


@pytest.fixture(scope="module")
def lm():
    return trained(200, tokenizer="en", sentences=True)


def document(sentences):
    draw, names = random.Random(1), ["Zork", "zork.", "quux's", "<unk>", "Blé", "Dr.", "xy"]
    lines = toy_sentences(sentences, seed=3)
    return [
        f"{draw.choice(names)} {line} {draw.choice(names)} new{draw.randrange(30)}"
        for line in lines
    ]


def states_of(lm, lines):
    words = [word for line in lines for word in [*line.split(), "</s>"]]
    states, total = [lm.state()], 0.0
    for word in words:
        score, state = lm.step(states[-1], word, spelt=True)
        states.append(state)
        total += score
    return words, states, total


def test_spelt_steps_add_up_over_a_document_longer_than_the_memory(lm):
    _, states, total = states_of(lm, lines := document(60))
    assert total == pytest.approx(lm.evaluate(lines)["log10_spelt"], rel=1e-7)
    assert len(states[-1][0]) == len(packed(0)) * 200


def test_a_score_does_not_depend_on_the_calls_before_it(lm):
    words, states, _ = states_of(lm, document(40))
    expected = [lm.step(*pair, spelt=True) for pair in zip(states, words, strict=False)]
    places = list(range(len(words)))
    for i in places[::-3] + random.Random(0).sample(places, 100):
        assert lm.step(states[i], words[i], spelt=True) == expected[i]


def test_candidates_that_share_a_state_score_as_they_do_alone():
    lm = trained(16384)
    states = states_of(lm, document(20))[1][-3:]
    pairs = [(s, w) for s in states for w in ["d0", "Zork", "n0", "</s>", "d0 Blé", "", "other"]]
    scores, after = lm.step_many(*zip(*pairs, strict=True), spelt=True)
    alone = [lm.step(*pair, spelt=True) for pair in pairs]
    assert scores == pytest.approx([score for score, _ in alone], abs=1e-5)
    assert after == [state for _, state in alone]


def test_a_new_word_is_offered_after_text_and_after_a_state(lm):
    state = lm.step_token(lm.step(lm.state(), "Zanzibar")[1], "Zambezi")[1]
    found = lm.predict(state, prefix="Za")
    assert {word for word, _ in found} == {"Zanzibar", "Zambezi"}
    assert found == lm.predict("Zanzibar Zambezi", prefix="Za")
    assert lm.predict(lm.state(), prefix="Za") == []


def test_a_state_is_restored_by_the_saved_model_and_by_no_other(lm, tmp_path):
    state = states_of(lm, document(30))[1][-2]
    data = lm.state_to_bytes(state)
    lm.save(tmp_path / "m.lm")
    assert lmcore.load(tmp_path / "m.lm").state_from_bytes(data) == state
    for other in lmcore.train(toy_sentences(300)), lmcore.load(tmp_path / "m.lm", lowercase=True):
        with pytest.raises(lmcore.InputError, match="another model"):
            other.state_from_bytes(data)


def test_a_state_with_ids_that_the_model_lacks_is_refused(lm):
    state = packed(1, 10**6), "", ()
    for call in lm.predict, lambda s: lm.step(s, "d0"), lambda s: lm.step_many([s], ["d0"]):
        with pytest.raises(lmcore.InputError, match="another model"):
            call(state)


def test_a_damaged_state_is_refused(lm):
    data = lm.state_to_bytes(lm.step(lm.state(), "Zork")[1])
    owner = json.loads(data.partition(b"\n")[2])[0]
    wrong = [
        (packed(1, 10**9), []),
        (packed(-7), []),
        (b"odd", []),
        (packed(0), []),
        (packed(0), [3]),
    ]
    bodies = [json.dumps([owner, base64.b64encode(ids).decode(), "", new]) for ids, new in wrong]
    sealed = [saved_state._sealed(body.encode()) for body in [*bodies, "7", "["]]
    for damaged in data[:-3], data.replace(b"Zork", b"Zorc"), *sealed:
        with pytest.raises(lmcore.InputError, match="damaged"):
            lm.state_from_bytes(damaged)
    with pytest.raises(lmcore.InputError, match="not a saved state"):
        lm.state_from_bytes(np.zeros(3).tobytes())
