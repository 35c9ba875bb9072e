import numpy as np
import pytest

import lmcore
from lmcore import InputError
from lmcore.ngrams import borrowing


@pytest.fixture(scope="module")
def lines(ptb):
    return (ptb / "train.txt").read_text().splitlines()[:900]


@pytest.fixture(scope="module")
def base(lines):
    return lmcore.train(lines[:500], order=3, lowercase=True)


def alone(lm, entry):
    return 10 ** lm.score(entry, bos=False, eos=False)


def assert_sums_to_one(lm, histories):
    for bos in True, False:
        assert lm.distributions(["", "of the", *histories], bos).sum(1) == pytest.approx(1, 1e-5)


def test_text_that_is_spelt_otherwise_than_the_model_is_warned_of(lines, caplog):
    model = lmcore.train(lines[:500])
    lmcore.adapt(model, lines[500:], weight=0.3)
    assert "In the new text" not in caplog.text
    lmcore.adapt(model, [line.title() for line in lines[500:]], weight=0.3)
    assert "In the new text" in caplog.text and "--lowercase" in caplog.text


def test_text_with_a_weight_is_the_static_mixture(base, lines):
    adapted = lmcore.adapt(base, lines[500:], weight=0.3)
    other = lmcore.train(lines[500:], order=3, lowercase=True)
    mixed = lmcore.mix([base, other], weights=[0.7, 0.3], static=True)
    assert adapted.score_many(lines[490:510]) == pytest.approx(mixed.score_many(lines[490:510]))
    assert adapted.order == 3 and adapted.preprocessor.lowercase


def test_new_words_earn_the_text_its_weight_and_are_counted_back_in(base):
    random = np.random.default_rng(0)
    text = [" ".join(f"w{n}" for n in random.integers(50, size=8)) + f" x{i}" for i in range(200)]
    adapted = lmcore.adapt(base, text)
    assert adapted.recipe["adapted"]["weight"] > 0.95
    assert all(f"x{i}" in adapted for i in range(200))


def test_entries_get_the_probability_that_they_ask_for(base):
    asked = {"Zyx": 0.002, "market": 0.02, "qa qb qc qd": 1e-4, "the qe": 1e-3, "boeing 747": 1e-5}
    adapted = lmcore.adapt(base, words=asked)
    assert {entry: alone(adapted, entry) for entry in asked} == pytest.approx(asked, 1e-4)
    assert adapted.predict("he said qa qb", 1) == [("qc", pytest.approx(0.9, 1e-4))]
    assert_sums_to_one(adapted, ["qa", "qa qb", "the", "the qe", "zyx"])


def test_listing_never_lowers_a_known_word(base):
    adapted = lmcore.adapt(base, words={"the": 1e-9, "of": None, "zyx": 0.1})
    for word in "the", "of":
        assert alone(adapted, word) == pytest.approx(alone(base, word), 1e-5)


def test_a_whole_lexicon_leaves_the_model_nearly_as_it_was(base, lines):
    adapted = lmcore.adapt(base, words=[*base.vocabulary, "zyx"])
    assert adapted.score(lines[0]) == pytest.approx(base.score(lines[0]), 1e-3)
    assert alone(adapted, "zyx") > 0


def test_phrases_that_compete_for_a_context_still_sum_to_one(base):
    adapted = lmcore.adapt(base, words=["qa qx qy qp", "qb qx qy qq"])
    assert dict(adapted.predict("qx qy", 2)) == pytest.approx({"qp": 0.475, "qq": 0.475}, 1e-4)
    assert_sums_to_one(adapted, ["qx qy"])


def test_a_new_word_takes_its_neighbours_contexts(base, monkeypatch):
    words = ["zillion", "zompany"]
    bare, near = (lmcore.adapt(base, words=words, thesaurus=name) for name in (None, "spelling"))
    assert alone(near, "zillion") == pytest.approx(alone(bare, "zillion"))
    assert alone(near, "N zillion") > 2 * alone(near, "N zompany")
    assert alone(near, "the zompany") > alone(bare, "the zompany")
    assert_sums_to_one(near, ["N", "the", "zillion"])
    monkeypatch.setattr(borrowing, "_MOST_BIGRAMS", 24)
    small = lmcore.adapt(base, words=words, thesaurus="spelling")
    assert 0 < len(small.model.trie) - len(bare.model.trie) <= 24


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "something to add"),
        ({"words": ["zyx 0.001"]}, "line 1.*put a tab"),
        ({"words": ["zyx,0.001"]}, "put a tab"),
        ({"words": ["zyx .001"]}, "put a tab"),
        ({"words": ["covid19 1e-4"]}, "put a tab"),
        ({"words": ["mp3,0.001\r\n"]}, "put a tab"),
        ({"words": ["a", "zyx\t12"]}, "line 2.*between 0 and 1"),
        ({"words": {"a": 0.6, "b": 0.6}}, "sum to 1.2"),
        ({"words": [""]}, "no words"),
        ({"words": ["a"], "weight": 0.1}, "needs a text"),
        ({"words": ["zyx"], "thesaurus": "distributional"}, "learns from text"),
        ({"text": ["one sentence"]}, "too short"),
    ],
)
def test_refusals(base, arguments, message):
    with pytest.raises(InputError, match=message):
        lmcore.adapt(base, **arguments)


def test_refuses_a_mixture_and_a_weight_from_seen_text(base, lines):
    with pytest.raises(InputError, match="only a back-off table"):
        lmcore.adapt(lmcore.mix([base, base], weights=[0.5, 0.5]), words=["zyx"])
    with pytest.raises(InputError, match="has seen"):
        lmcore.adapt(base, lines[500:], valid=lines[:100])


def test_a_quantised_trie_stays_one(base, tmp_path, cli):
    old, new, words = (tmp_path / name for name in ("old.bin", "new.bin", "words.txt"))
    base.save(old, quantize=8)
    words.write_text("zyx\t0.001\nversion 0.5\t\n")
    cli("adapt", old, "--words", words, "--save", new)
    adapted = lmcore.load(new)
    assert adapted.model.layout.log10_bits == 8
    assert alone(adapted, "zyx") == pytest.approx(0.001, 1e-4)
    assert "0.5" in adapted


def test_an_exact_trie_stays_one_and_can_be_adapted_again(base, lines, tmp_path, cli):
    path, words = tmp_path / "0.bin", tmp_path / "words.txt"
    base.save(path, quantize=32)
    for word in "zyx", "qa":
        words.write_text(word)
        cli("adapt", path, "--words", words, "--save", path := tmp_path / f"{word}.bin")
        base = lmcore.adapt(base, words=[word])
    adapted, text = lmcore.load(path), ["zyx qa", *(line.lower() for line in lines[490:510])]
    assert adapted.model.details()["format"] == "KenLM trie"
    assert adapted.score_many(text) == pytest.approx(base.score_many(text), 1e-5)


def test_long_phrases_that_compete_get_what_they_ask_for(base):
    asked = {"qa qx qy qp": 1e-4, "qb qx qy qq": 1e-3, "qc qc qc qc qd": 1e-5}
    adapted = lmcore.adapt(base, words=asked)
    assert {entry: alone(adapted, entry) for entry in asked} == pytest.approx(asked, 1e-3)
    assert_sums_to_one(adapted, ["qx qy", "qc qc"])


def test_order_one_takes_a_phrases_words_but_not_its_probability(lines):
    unigrams = lmcore.train(lines[:50], order=1)
    assert "qb" in lmcore.adapt(unigrams, words=["qa qb"])
    with pytest.raises(InputError, match="order 1 cannot give the phrase 'qa qb'"):
        lmcore.adapt(unigrams, words={"qa qb": 1e-4})


def test_a_list_from_windows_with_repeats_and_capitals(base, tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeffZyx\t0.002\r\nzyx\t0.001\r\n\r\nQa 1,000\r\n".encode())
    adapted = lmcore.adapt(base, words=path)
    assert set(adapted.vocabulary) - set(base.vocabulary) == {"zyx", "qa", "1,000"}
    assert alone(adapted, "zyx") == pytest.approx(0.002, 1e-4)


def test_borrowed_contexts_take_nothing_from_a_phrase(lines):
    bigrams = lmcore.train(lines[:200], order=2)
    adapted = lmcore.adapt(bigrams, words={"a qq rr": 1e-4}, thesaurus="spelling")
    assert alone(adapted, "a qq rr") == pytest.approx(1e-4, 1e-4)
