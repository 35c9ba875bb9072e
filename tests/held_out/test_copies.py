import random

import numpy as np
import pytest

from lmcore.held_out import fingerprints
from lmcore.held_out.copies import PASSAGE, copies, first_copies, repeats
from lmcore.held_out.finished import was_sketched
from lmcore.held_out.splits import hold_out
from lmcore.testing import toy_sentences
from lmcore.text.reader import read_corpus


def prose(count, seed=0):
    """Distinct long sentences, and a "yes" after every fifth."""
    draw = random.Random(seed)
    words = ["".join(draw.choices("abcdefgh", k=4)) for _ in range(10 * count)]
    return ["yes" if n % 6 == 5 else " ".join(words[10 * n : 10 * n + 10]) for n in range(count)]


def sentences(text):
    return [" ".join(words) for words in text.lines()]


def test_chance_repeats_are_not_copies():
    train = prose(600)
    assert not copies(read_corpus(train), read_corpus([*prose(200, 1), train[0]])).any()


def test_removing_a_copied_text_leaves_the_chance_repeats():
    train, valid = prose(599), prose(100, 1)
    both = read_corpus(train + valid)
    assert sentences(both.select(~copies(both, read_corpus(valid)))) == train


@pytest.mark.parametrize("times", [2, 3, 100])
def test_held_out_text_has_no_copy_in_the_rest(times):
    text = read_corpus(prose(600) * times + prose(200, 1))
    if times > 3:  # as `read_splits` does, or the text would be mostly "yes"
        text = text.select(~repeats(text))
    rest, held = map(sentences, hold_out(text))
    assert set(rest) & set(held) <= {"yes"}
    assert 20 < len(held) < 60 and len(set(rest)) > 600


@pytest.mark.parametrize("times", [1, 2, 3])
def test_a_repeated_text_counts_once_and_a_repeated_part_does_not(times):
    text = prose(300) + prose(100)
    whole = read_corpus(text * times)
    assert sentences(whole.select(~repeats(whole))) == text


def commands(size, seed, names=2000):
    weights = [1 / rank for rank in range(1, names + 1)]
    chosen = random.Random(seed).choices(range(names), weights, k=size)
    return [f"please call n{name} on the phone at work right now and wait" for name in chosen]


def test_commands_that_all_recur_are_counted_in_full():
    assert not repeats(read_corpus(commands(6000, 0, names=150))).any()


def test_commands_that_recur_stay_but_a_pasted_test_text_goes():
    rare = [f"please call m{name} on the phone at work right now and wait" for name in range(3300)]
    train, test = commands(1500, 0) + rare[:3000], commands(150, 1) + rare[3000:]
    assert not copies(read_corpus(train), read_corpus(test)).any()
    assert copies(read_corpus(train + test), read_corpus(test)).tolist() == [0] * 4500 + [1] * 450


@pytest.mark.parametrize("seed", range(20))
def test_passages_are_those_that_a_plain_search_finds(seed):
    draw = np.random.default_rng(seed)
    pieces = [draw.integers(60, size=draw.integers(1, 14)) for _ in range(6)]
    kinds = np.unique(np.concatenate([pieces[n] for n in draw.integers(6, size=12)]), False, True)[
        1
    ]
    words = draw.integers(10, 70, 60)[kinds]
    copied, opens = np.zeros((2, len(kinds)), bool)
    for start in range(len(kinds)):
        for earlier in range(start):
            same = np.append(kinds[start:] == kinds[earlier:][: len(kinds) - start], False).argmin()
            run = slice(start, start + same)
            if sum(dict(zip(kinds[run], words[run], strict=True)).values()) >= PASSAGE:
                copied[run] = opens[start] = True
    found = first_copies(kinds, words)
    moved = found < np.arange(len(kinds))
    assert (opens <= moved).all() and (moved <= copied).all()
    assert (kinds[found] == kinds).all() and (found[found] == found).all()


def test_fingerprints_agree_with_comparing_words_across_blocks():
    lines = list(filter(None, toy_sentences(300))) * 300
    text = read_corpus(lines)
    assert len(text.tokens) > 1 << 19
    found = fingerprints.fingerprints(text).tolist()
    assert len(set(zip(lines, found, strict=True))) == len(set(lines)) == len(set(found))


@pytest.mark.parametrize("size", [8192, 200])
def test_a_sketch_knows_its_text_under_any_tokeniser(monkeypatch, size):
    monkeypatch.setattr(fingerprints, "SKETCH_SIZE", size)
    text = prose(2000)
    sketch = fingerprints.sketch(read_corpus(text))
    assert len(sketch) <= 8 * size
    recut = [line.upper().replace(" ", " - ", 1).replace("A", "A ") for line in text[:100]]
    assert was_sketched(read_corpus(recut), sketch)
    assert not was_sketched(read_corpus([*prose(100, 1), text[0]]), sketch)
