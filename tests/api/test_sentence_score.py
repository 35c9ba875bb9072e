"""`score` has a short path for ordinary lines, which must give what the general one does."""

import random

import pytest

import lmcore
from lmcore.testing import toy_sentences

TRAIN = [*toy_sentences(200), "thé d0 <unk> 7 Été", "a\xa0b n0 . D0 l'as>"]
WORDS = [*" ".join(TRAIN[:5] + TRAIN[-2:]).split(" "), "new", "the\u0301", "N0", "<UNK>", "\ud800"]
ODD = ["<s>", "</s>", "<S>", "\n", "\r", "\t", "\v", "\f", "\0", "\x1c", "\x85", "\xa0", "\ufeff"]


def generated(count):
    draw = random.Random(0)
    for _ in range(count):
        pieces = draw.choices(WORDS, k=draw.randrange(7)) + draw.choices(ODD, k=draw.randrange(3))
        draw.shuffle(pieces)
        line = "".join(piece + draw.choice([" ", " ", "  ", ""]) for piece in pieces)
        yield line + draw.choice(["", "", "\n", "\r\n"])


@pytest.mark.parametrize(
    ("name", "saving", "settings"),
    [
        ("m.lm", {}, {}),
        ("m.bin", {}, {}),
        ("m.bin", {"quantize": 8}, {}),
        ("m.lm", {}, {"order": 1, "normalize": False}),
        ("m.lm", {}, {"lowercase": True, "digits": True}),
        ("m.lm", {}, {"tokenizer": "fr", "sentences": True}),
        ("m.lm", {}, {"tokenizer": "char"}),
    ],
)
def test_a_score_is_the_sum_of_its_tokens(tmp_path, name, saving, settings):
    lmcore.train(TRAIN, **settings).save(tmp_path / name, **saving)
    lm = lmcore.load(tmp_path / name)
    for line in [*generated(300), "", "d0 n0 " * 1500, "d0 " * 30_000]:
        for bos, eos in ((True, True), (True, False), (False, True), (False, False)):
            expected = pytest.approx(lm.model.score(lm.encode(line, bos, eos)).sum(), rel=1e-12)
            assert lm.score(line, bos, eos) == expected, (line, bos, eos)
            assert "\ud800" in line or lm.score(line.encode(), bos, eos) == expected


def test_words_may_come_from_an_iterator():
    lm = lmcore.train(TRAIN)
    assert lm.score(iter(["<s>", "d0", "n0"])) == lm.score(iter(["d0", "n0"])) == lm.score("d0 n0")


def test_a_marker_joined_to_a_word_by_a_hard_space_is_part_of_it():
    lm = lmcore.train(TRAIN)
    assert lm.encode("<s>\xa0d0\xa0</s>", bos=False, eos=False).tokens.tolist() == [0]


def test_new_settings_apply_to_the_next_score():
    lm = lmcore.train(TRAIN)
    expected = lm.score("d0 n0")
    lm.preprocessor = lm.preprocessor.updated({"lowercase": True})
    assert lm.score("D0 N0") == expected


def test_the_warning_about_unknown_words_is_that_of_the_general_path(caplog):
    lines = TRAIN[:20] + [line.upper() for line in TRAIN[:200]]
    found = []
    for method, given in (("full_scores", str), ("score", str), ("score", str.encode)):
        call = getattr(lmcore.train(TRAIN), method)
        caplog.clear()
        for line in lines:
            call(given(line))
        found.append(caplog.messages)
    assert len(found[0]) == 1 and found[0] == found[1] == found[2]


def test_a_word_steps_alike_the_first_time_and_later(caplog):
    lm = lmcore.train(TRAIN)
    state = lm.step(lm.state(), "d0")[1]
    for word in ("n0", "</s>", "<unk>", "D1"):
        scores, states = lm.step_many([state], [word])
        for _ in range(2):
            assert lm.step(state, word) == (pytest.approx(scores[0]), states[0])
    for _ in range(500):
        lm.step(state, "D1")
    assert len(caplog.messages) == 1


@pytest.mark.parametrize("tokenizer", ["whitespace", "en", "char"])
def test_half_a_surrogate_pair_is_an_unknown_word_and_no_question_mark(tokenizer):
    lm = lmcore.train([*TRAIN, "d0 ?"], tokenizer=tokenizer)
    line = "d0 \ud83d"
    assert lm.score(line) == pytest.approx(lm.score("d0 \u2603"))
    assert lm.score_many([line])[0] == pytest.approx(lm.score(line))
    last = lm.token_scores(line)[-2]
    assert (last["unknown"], last["start"], last["end"]) == (True, 3, 4)
