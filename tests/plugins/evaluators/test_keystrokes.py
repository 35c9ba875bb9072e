"""The keystrokes evaluator, against a typist who calls `predict`."""

import dataclasses
import random

import numpy as np
import pytest

import lmcore
from lmcore_plugins.evaluators.keystrokes import Keystrokes


def story(sentences, seed):
    """Common words, some with a capital, and names that come back for a while."""
    draw = random.Random(seed)
    common = ["".join(random.Random(i).choices("abcé", k=2 + i % 4)) for i in range(40)]
    lines = []
    for number in range(sentences):
        if number % 8 == 0:
            names = ["".join(draw.choices("abcd", k=9)).title() for _ in range(4)]
        words = draw.choices(common, [1 / rank for rank in range(1, 41)], k=5)
        words[draw.randrange(5)] = draw.choice(names)
        lines.append(" ".join([words[0].title(), *words[1:]]))
    return lines


def statistics(lm, lines, **options):
    """Of the lines as one document."""
    text = lm.scores(lines).text
    whole = {"documents": np.array([0, len(text.tokens)])}
    text = dataclasses.replace(text, original=dataclasses.replace(text.original, **whole), **whole)
    return Keystrokes(**options).statistics(lm.model, text, None)


def keys_of_a_typist(lm, lines, k):
    state, found = lm.state(), []
    for line in lines:
        keys = 0
        for word in line.split():
            typed = ""
            while typed != word and word not in dict(lm.predict(state, k, prefix=typed)):
                typed = word[: len(typed) + 1]
            keys += len(typed) + 1  # the last key takes the word, or is the space
            _, state = lm.step(state, word)
        _, state = lm.step(state, "</s>")
        found.append(keys)
    return found


@pytest.mark.parametrize("smoother", ["kneser-ney", "bursty"])
def test_it_counts_the_keys_of_a_typist(smoother):
    lm = lmcore.train(story(400, 0), valid=story(200, 1), smoother=smoother, order=2, min_count=1)
    assert lm.model.remembers_words == (smoother == "bursty")
    lines = story(16, 2)
    for k in (1, 3):
        saved, unaided = statistics(lm, lines, suggestions=k).T
        assert unaided.tolist() == [len(line) + 1 for line in lines]
        assert (unaided - saved).tolist() == keys_of_a_typist(lm, lines, k)


def test_an_unknown_word_is_typed_in_full_however_likely_unk_is():
    train = ["tea tea tea toast toast x y z w v"]
    lm = lmcore.train(train, order=1, smoother="witten-bell", min_count=2)
    found = statistics(lm, ["tea toast", "tomato <unk>", "<unk>"], suggestions=1)
    assert found.tolist() == [[3 + 3, 4 + 6], [0, 7], [0, 0]]
    summary = Keystrokes().summary
    assert summary(found.sum(axis=0))["keystroke_savings"] == 6 / 17
    assert summary(found[2])["keystroke_savings"] is None
