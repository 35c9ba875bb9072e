import unicodedata
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lmcore.categorization import words
from lmcore.categorization.words import Extractor, WordSettings


def extract(*texts, **settings):
    return list(Extractor.of(WordSettings.parse(settings)).documents(texts).corpus.lines())


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("The 2 Cats don't eat X-rays,\r\nor CS414_b!", {}, "cats eat rays cs"),
        ("L’été, «le THE\u0301\u00a0vert» d'hi\u00adver", {"language": "fr"}, "thé vert hiver"),
        ("हिन्दी भाषा। Привет—мир ❤️ok m²", {}, "हिन्दी भाषा привет мир ok"),
        ("The A", {"language": "none", "lowercase": False, "min_length": 1}, "The A"),
        ("The c++ 42 a", {"tokenizer": "whitespace"}, "the c++ 42 a"),
        ("The cat, again", {"tokenizer": "en", "language": "English"}, "cat ,"),
        ("half \ud83d pair\0here", {"language": "none"}, "half pair here"),
    ],
)
def test_words(text, settings, expected):
    assert extract(text, **settings) == [expected.split()]


def test_a_file_of_stop_words_replaces_the_list(tmp_path):
    path = tmp_path / "stop.txt"
    path.write_bytes("\ufeffCat\r\n\r\nthe\u0301, dog\r\n".encode())
    assert extract("the cat thé dog bird", stop_words=path) == [["the", "bird"]]


@given(st.lists(st.text("abÉé\u0301ж 1_\n\r\t’<>/s\u2028", max_size=30), max_size=8))
def test_extraction_is_runs_of_letters(texts):
    def plain(text):
        text = unicodedata.normalize("NFC", text).lower()
        runs = groupby(text, lambda char: unicodedata.category(char)[0] in "LM")
        found = ["".join(run) for is_word, run in runs if is_word]
        return [word for word in found if len(word) > 1]

    assert extract(*texts, language="none") == [plain(text) for text in texts]


def test_batches_change_nothing(examples, monkeypatch):
    texts = ["", *examples[0], ""]
    whole = extract(*texts)
    monkeypatch.setattr(words, "_BATCH_CHARACTERS", 300)
    assert extract(*texts) == whole == [text.split() for text in texts]
