import math
import random
from itertools import product

import pytest

import lmcore
from lmcore.api.best_path import best_paths
from lmcore.testing import toy_sentences

TEXT = [
    "I don't know the dog. It rained, and Dr. Roy left the U.S. The end.",
    'He said "we cannot go." Then it rained and the dog left',
    "L'été qu'il aime : viendra-t-il ? « Oui ! » dit-elle.",
    "it rained . The dog left",
]
WORDS = [*" ".join(TEXT).split(), "", "", "zork", "Zork.", "the dog", "left. It", "\xad"]


def lattices(words, count):
    """Up to four choices, among places with one candidate at which the search may cut."""
    draw = random.Random(0)
    for _ in range(count):
        sizes = [draw.randint(1, 3) for _ in range(4)] + [1] * draw.randint(0, 12)
        draw.shuffle(sizes)
        yield [[(word, -2 * draw.random()) for word in draw.sample(words, n)] for n in sizes]


def check_against_every_path(lm, words, count, beam, bos=True, eos=True):
    def total(path):
        line = " ".join(word for word, _ in path if word)
        return lm.score(line, bos, eos, spelt=True) + sum(score for _, score in path)

    given = [[], *lattices(words, count)]
    for lattice, found in zip(given, best_paths(lm, given, beam, bos, eos), strict=True):
        path = [place[index] for place, index in zip(lattice, found, strict=True)]
        assert total(path) == pytest.approx(max(map(total, product(*lattice))), abs=1e-5), lattice
    assert lm.best_path(lattice, beam=beam, bos=bos, eos=eos) == path


@pytest.mark.parametrize("sentences", [False, True])
@pytest.mark.parametrize("tokenizer", ["whitespace", "fr", "nltk", "char"])
def test_a_table_is_searched_exactly_whatever_the_beam(tokenizer, sentences):
    lm = lmcore.train(TEXT, order=3, tokenizer=tokenizer, sentences=sentences, lowercase=sentences)
    check_against_every_path(lm, WORDS, 20, beam=1)


@pytest.mark.parametrize(
    ("order", "bos", "eos"),
    [(1, True, True), (2, False, True), (3, True, False), (5, False, False)],
)
def test_every_order_with_and_without_markers(order, bos, eos):
    lm = lmcore.train(toy_sentences(300), order=order)
    words = [*" ".join(toy_sentences(5)).split(), "", "zork"]
    check_against_every_path(lm, words, 20, 1, bos, eos)


def test_a_wide_beam_is_exact_for_a_model_that_reads_the_document():
    lm = lmcore.train(toy_sentences(300), 3, "bursty")
    words = [*toy_sentences(1)[0].split(), "", "zork", "zork zork"]
    check_against_every_path(lm, words, 6, beam=81)


def test_a_narrow_beam_drops_a_slow_start():
    lm = lmcore.train(["a x", "a x", "a x", "b y"] * 50, 2, "bursty", valid=["a x", "b y", "a x"])
    choices = [["a", "b"], ["y"]]
    assert lm.best_path(choices, beam=1) == ["a", "y"]
    assert lm.best_path(choices, beam=2) == ["b", "y"]


def test_candidates_come_back_as_given():
    lm = lmcore.train(TEXT)
    choices = [("it", "xq"), {"left": -9, "rained": 0}, [["dog", -math.inf], ["", -1]], [("a", 0)]]
    assert lm.best_path(iter(choices)) == ["it", "rained", ["", -1], ("a", 0)]
    assert lm.best_path([]) == []
    assert best_paths(lm, []) == []


def test_ties_go_to_the_earlier_candidate():
    lm = lmcore.train(TEXT, lowercase=True)
    assert lm.best_path([["THE", "the"], ["dog", "Dog"]]) == ["THE", "dog"]
    assert lm.best_path([["", "it"], ["", "it"], ["rained"]]) == ["", "it", "rained"]
    assert lm.best_path([[("a", -math.inf)], ["xq", "dog"]])[1] == "xq"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ("the dog", "takes a list"),
        (None, "takes a list"),
        (["the", "dog"], r"choices\[0\] must be a list"),
        ([["the"], []], r"choices\[1\] has no candidate"),
        ([[None]], "holds None"),
        ([("the", -1.0)], "holds -1.0"),
        ([[["the", "dog"]]], "log10 score"),
        ([{"the": math.nan}], "NaN"),
        ([[("the", math.inf)]], "inf"),
    ],
)
def test_bad_choices_are_refused(choices, message):
    with pytest.raises(lmcore.InputError, match=message):
        lmcore.train(TEXT).best_path(choices)


@pytest.mark.parametrize("beam", [0, 1.5, None])
def test_a_bad_beam_is_refused(beam):
    with pytest.raises(lmcore.InputError, match="at least 1"):
        lmcore.train(TEXT).best_path([["it"]], beam=beam)


@pytest.mark.parametrize("between", [[], [[","]], [["."]]])
def test_paths_merge_although_sentence_ends_are_read_from_the_words_as_typed(between, monkeypatch):
    lm = lmcore.train(TEXT, order=3, tokenizer="en", sentences=True)
    stepper, batches = lm._steps([]), []
    words = stepper.words
    monkeypatch.setattr(
        stepper,
        "words",
        lambda *given, spelt: batches.append(len(given[0])) or words(*given, spelt),
    )
    assert len(lm.best_path([["It", "He", "I"], *between] * 9)) == 9 * (1 + len(between))
    assert max(batches) < 500  # of 3 ** 9 paths
