"""Long texts are cut with arrays. They must get the tokens that the plain rules give."""

import random

import pytest

from lmcore.text import chunks, reader, sentences
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sources import Block
from lmcore.text.tokenizers import French

WORDS = [
    *"thé maison l'eau dit-il don't Paris Été À ÉTÉ ΟΔΟΣ İ a A y I IV 12 1984 3,5 M Mr etc".split(),  # noqa: SIM905
    *"cf v U.S J.-C z.B bzw med The Le Il Dann Xx Ⓐ Ⅳ ǅ _ n° ა არის שלום www.a.org fin.Il".split(),  # noqa: SIM905
    *"<unk> <s> </s> <S> s> « “ ( — - anticonstitutionnellement-parlant".split(),  # noqa: SIM905
    *["e\u0301", "\u00ad", "\ufeff", "\0", "\ud800", ""],
]
OTHER_SCRIPTS = ["中文", "。", "।", "։", "؟", "\U00011141", "\U00020000"]
STOPS = [
    *[""] * 8,
    *"....!?…,;\u037e»”\"')",
    " .",
    " ?",
    "  !",
    "...",
    "?!",
    ". »",
    "\u00a0!",
    ".“",
]
SPACES = [*" " * 24, "", "  ", " " * 22, "\n", "\n", "\n\n", " \n", *"\t\r\f\x1c\x85\u00a0\u2028"]


def generated(seed, words, length):
    pick = random.Random(seed).choice
    return "".join(pick(words) + pick(STOPS) + pick(SPACES) for _ in range(length))


@pytest.mark.parametrize("tokenizer", ["whitespace", "fr", "en", "char"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lowercase": True, "digits": True},
        {"sentences": True, "sentence_rules": 1, "normalize": False},
        {"sentences": True, "sentence_rules": 3, "lowercase": True},
        {"sentences": True, "sentence_rules": 2, "language": "de", "uppercase": True},
        {"sentences": True, "sentence_rules": 3, "language": "sv", "common_words": "med"},
        {"sentences": True, "sentence_rules": 3, "language": "el", "normalize": False},
    ],
)
def test_arrays_give_the_tokens_of_the_plain_rules(tokenizer, settings, monkeypatch):
    preprocessor = Preprocessor(tokenizer, **settings)
    texts = [generated(0, WORDS, 3000), generated(1, WORDS + OTHER_SCRIPTS, 500)]
    texts += [generated(seed, WORDS + OTHER_SCRIPTS, seed % 5) for seed in range(60)]
    monkeypatch.setattr(sentences, "_LONG", float("inf"))
    expected = [preprocessor.apply(text) for text in texts]
    monkeypatch.setattr(sentences, "_LONG", 0)
    monkeypatch.setattr(chunks, "_LONG", 0)
    for text, tokens in zip(texts, expected, strict=True):
        assert preprocessor.apply(text, cut=chunks.cut_by_chunks).split("\n") == tokens.split("\n")


def test_chunks_are_forgotten_when_they_pass_their_limit(monkeypatch):
    monkeypatch.setattr(chunks, "_LONG", 0)
    monkeypatch.setattr(chunks, "_MOST_BYTES", 100)
    monkeypatch.setattr(chunks, "_known", {})
    french = French()
    for count, remembered in [(1, True), (2, True), (30, False), (1, True)]:
        text = " ".join(f"l'an{number}," for number in range(count))
        tokens = " ".join(f"l' an{number} ," for number in range(count))
        assert chunks.cut_by_chunks(french, text) == tokens
        assert (french in chunks._known) == remembered


@pytest.mark.parametrize("tokenizer", ["whitespace", "fr", "char"])
@pytest.mark.parametrize("case", ["lowercase", "uppercase"])
@pytest.mark.parametrize("language", [None, "tr"])
@pytest.mark.parametrize("markers", [False, True])
def test_a_block_read_in_steps_has_the_same_ids(tokenizer, case, language, markers, monkeypatch):
    settings = {case: True, "language": language, "sentences": True, "sentence_rules": 3}
    preprocessor = Preprocessor(tokenizer, **settings)
    words = [word for word in WORDS if markers or ">" not in word]
    block = Block(generated(2, words, 1500) + "\n", "text", 1, "line", True)
    whole = reader.encode(block, preprocessor)
    monkeypatch.setattr(reader, "_STEP", 30)
    stepped = reader.encode(block, preprocessor)
    assert (stepped.spelling, stepped.written) == (whole.spelling, whole.written)
    assert stepped.tokens.tolist() == whole.tokens.tolist()
    assert stepped.lines.tolist() == whole.lines.tolist()
