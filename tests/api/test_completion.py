"""Completions of a prefix."""

import unicodedata

import pytest

import lmcore
from lmcore.api.completion import completions


def offered(lm, prefix, k=3, history=""):
    found = completions(lm.model, lm.preprocessor, lm.history(history), prefix, k)
    return [word for word, _ in found]


def trained(text, **options):
    return lmcore.train(text.split(), order=2, smoother="witten-bell", min_count=1, **options)


def test_they_are_the_likeliest_ordinary_words_with_the_prefix():
    lm = trained("the the then they <b> a <unk> <unk> <unk> t\U0010ffffx")
    for history in ("", "the"):
        pairs = sorted(
            zip(lm.vocabulary, lm.distribution(history), strict=True), key=lambda p: -p[1]
        )
        for prefix in ("", "t", "the", "then", "<", "z"):
            wanted = [p for p in pairs if p[0].startswith(prefix)]
            wanted = [p for p in wanted if p[0] not in ("<unk>", "<s>", "</s>")]
            for k in (1, 2, 100):
                found = completions(lm.model, lm.preprocessor, lm.history(history), prefix, k)
                assert found == wanted[:k]


@pytest.mark.parametrize(
    ("text", "options", "prefix", "wanted"),
    [
        ("The the then", {"lowercase": True}, "Th", ["The", "Then"]),
        ("The the then", {"lowercase": True}, "T", ["The", "Then"]),
        ("The the then", {"lowercase": True}, "TH", ["THE", "THEN"]),
        ("McCoy", {"lowercase": True}, "McC", ["McCoy"]),
        ("the the then", {"uppercase": True}, "Th", ["THE", "THEN"]),
        ("the the Thomas", {}, "Th", ["Thomas"]),
        ("the the Thomas", {}, "th", ["the"]),
        ("the the then", {}, "Th", ["The", "Then"]),
        ("ılık ilik", {"lowercase": True, "language": "tr"}, "I", ["Ilık"]),
        ("ılık ilik", {"lowercase": True, "language": "tr"}, "İL", ["İLİK"]),
        ("İzmir", {"lowercase": True}, "İz", ["İzmir"]),
        ("προς προς προσοχη", {"lowercase": True}, "ΠΡΟΣ", ["ΠΡΟΣ", "ΠΡΟΣΟΧΗ"]),
        ("été et", {}, "e\u0301", ["été"]),
        ("été et", {"lowercase": True}, "E\u0301", ["Été"]),
    ],
)
def test_capitals_and_accents(text, options, prefix, wanted):
    assert offered(trained(text, **options), prefix) == wanted


def test_an_imported_word_in_nfd_is_offered_once(tmp_path):
    word = unicodedata.normalize("NFD", "thé")
    grams = f"-99\t<s>\n-0.60206\t</s>\n-0.60206\t<unk>\n-0.30103\t{word}\n"
    arpa = f"\\data\\\nngram 1=4\n\n\\1-grams:\n{grams}\n\\end\\\n"
    (tmp_path / "m.arpa").write_text(arpa, encoding="utf-8")
    lm = lmcore.load(tmp_path / "m.arpa")
    assert offered(lm, "t") == offered(lm, "thé") == [word]
    assert offered(lm, "Thé") == ["Thé"]
