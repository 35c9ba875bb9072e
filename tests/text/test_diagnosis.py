import unicodedata
from collections import Counter

import pytest

import lmcore
from lmcore.components.unknown_words import UnknownWords
from lmcore.text.diagnosis import unknown_word_warning
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import Vocabulary

TEXT = "Léa préfère l’été, le thé. Il coûte 12 ou 35 euros, dit-elle. Déjà ! Noël arrive.\n" * 5
FRENCH = {"tokenizer": "fr"}


def warning(text, trained, scoring, expected=0.01):
    vocabulary = Vocabulary.of(dict.fromkeys(Preprocessor(**trained).apply(TEXT).split()))
    preprocessor = Preprocessor(**scoring)
    tokens = preprocessor.apply(text).split()
    unknown = Counter(token for token in tokens if token not in vocabulary or token == "<unk>")
    return unknown_word_warning(unknown, len(tokens), vocabulary, preprocessor, expected)


@pytest.mark.parametrize("expected", [0.01, None])
@pytest.mark.parametrize(
    ("text", "trained", "scoring", "cause"),
    [
        (TEXT, FRENCH | {"lowercase": True}, FRENCH, "Try --lowercase."),
        (TEXT, FRENCH, {}, "punctuation is stuck to the words"),
        (TEXT, FRENCH | {"lowercase": True}, {}, "Try --tokenizer fr and --lowercase."),
        ("Il préfère l’été, dit-elle. " * 5, FRENCH, {"tokenizer": "en"}, "Try --tokenizer fr."),
        ("12 ou 35 " * 5, FRENCH | {"digits": True}, FRENCH, "Try --digits."),
        (TEXT, {"tokenizer": "char"}, {}, "Try --tokenizer char."),
        (TEXT, FRENCH, {"tokenizer": "char"}, "without --tokenizer char"),
        (unicodedata.normalize("NFD", TEXT), {}, {"normalize": False}, "Unicode forms"),
        (TEXT.encode().decode("cp1252"), FRENCH, FRENCH, "mojibake"),
        (TEXT.encode().decode("cp1252"), {}, {}, "mojibake"),
        (("l’ou — dit’il à " * 5).encode().decode("latin-1"), FRENCH, FRENCH, "mojibake"),
        ("The tea is hot, and I like it.\n" * 5, FRENCH, FRENCH, "another language"),
    ],
)
def test_the_cause_is_named(text, trained, scoring, cause, expected):
    assert cause in warning(text, trained, scoring, expected)


def test_ordinary_unknown_words_raise_no_warning():
    assert warning(TEXT + "mot " * 5, FRENCH, FRENCH, expected=0.03) is None
    assert warning(TEXT + "mot " * 20, FRENCH, FRENCH, expected=None) is None
    assert warning(TEXT + "<unk> " * 100, FRENCH, FRENCH) is None
    assert warning("un mot", FRENCH, FRENCH) is None  # too short to judge


def test_a_sample_of_the_unknown_words_is_enough():
    model = lmcore.train(["tea tea", "tea"], min_count=1).model
    unknown = UnknownWords(tokens=1000, oovs=400, sample=Counter({"Tea": 2}))
    found = unknown.warning(model, Preprocessor(), 0.02)
    assert found.startswith("40.0% of the tokens are unknown to the model, where about 2.0% was")
