"""A thesaurus's words join the vocabulary."""

import pytest

import lmcore
from lmcore import SimilaritySource, Training
from lmcore.similarity.ranked import as_new_tokens
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus


def training(*lines, valid=None, **settings):
    preprocessor = Preprocessor(**settings)
    held = valid and read_corpus(valid)
    return Training(read_corpus(lines, preprocessor), held, preprocessor=preprocessor)


def new_words(source, data, most=10):
    return SimilaritySource.parse(source).new_words(data, most)


@pytest.fixture
def vectors(tmp_path):
    (path := tmp_path / "v.vec").write_text("tea 1 0\nwine 1 0.2\ncat 0 1\nmilk 1 0.1\ndog 0.1 1\n")
    return {"use": "vectors", "path": path}


@pytest.fixture
def wordnet(tmp_path):
    synsets = ["tea brew", "tea cuppa", "coffee cuppa", "car auto"]
    lines = [f"{n}-n\tlemma\t{w}\n" for n, words in enumerate(synsets) for w in words.split()]
    (path := tmp_path / "w.tab").write_text("".join(lines))
    return {"use": "wordnet", "path": path}


@pytest.mark.parametrize(
    ("text", "settings", "wanted"),
    [
        ("The tea", {}, ["Paris", "paris", "Tea", "café"]),
        ("the tea", {}, ["paris", "café"]),
        ("The tea", {"uppercase": True}, ["PARIS", "CAFÉ"]),
        ("the tea x_ray isn't 12", {"digits": True}, ["paris", "hot_dog", "can't", "b00", "café"]),
        ("the tea isn't", {"tokenizer": "en"}, ["paris", "café"]),
    ],
)
def test_each_is_one_new_token_as_the_text_would_write_it(text, settings, wanted):
    words = ["Paris", "paris", "Tea", "ice cream", "hot_dog", "can't", "b52", "<s>", "cafe\u0301"]
    assert list(as_new_tokens(words, training(text, **settings))) == wanted


def test_vectors_give_them_in_the_order_of_the_file(vectors):
    assert new_words(vectors, training("tea cat"), 2) == ["wine", "milk"]


def test_a_file_gives_the_entries_that_are_most_linked_to_the_text(wordnet):
    assert new_words(wordnet, training("tea coffee")) == ["cuppa", "brew"]


def test_merged_sources_take_turns(vectors, wordnet, caplog):
    found = new_words([vectors, "spelling", wordnet, vectors], training("tea coffee"), 3)
    assert found == ["wine", "cuppa", "cat"] and "no word" not in caplog.text


def test_a_corpus_gives_its_frequent_words_but_not_those_of_held_out_text(tmp_path):
    held = "only the validation text has this sentence about a zebra"
    (path := tmp_path / "more.txt").write_text(f"tea milk wine\nwine tea\n{held}\n")
    source = {"use": "distributional", "corpus": path}
    assert new_words(source, training("tea cat", valid=[held])) == ["wine", "milk"]


@pytest.mark.parametrize("source", ["distributional", ["spelling", "divergence"]])
def test_a_source_with_none_says_so(source, caplog):
    assert new_words(source, training("tea cat")) == []
    assert caplog.text.count("has no word to add") == 1


@pytest.mark.parametrize("bursty", [False, True])
def test_they_join_the_vocabulary_of_a_model(vectors, bursty):
    smoother = {"use": "similarity", "thesaurus": vectors, "new_words": 2}
    smoother = {"use": "bursty", "base": smoother} if bursty else smoother
    lm = lmcore.train(["the tea", "a cat", "the cat", "a tea"], 2, smoother)
    assert [word in lm.vocabulary for word in ("wine", "milk", "dog")] == [True, True, False]
