import json
import random
import textwrap

import pytest

import lmcore
from lmcore.base import defaults
from lmcore.text.input import inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.raw_text import as_flags, fitting_settings
from lmcore.text.settings import Reading

WORDS = {
    "en": "the of and she was with tea garden letter walked never house",
    "fr": "le la et elle était avec l’été jardin lettre dans jamais qu’il",
    "de": "der die und sie war mit Tee Garten Brief nicht auch Haus",
}
CHINESE = [f"{a}{b}{c}。" for a in "我你他她" for b in ("喜欢", "想买") for c in ("苹果", "面条")]


def prose(language="en", sentences=6):
    draw, words = random.Random(0), WORDS[language].split()

    def clause():
        return " ".join(draw.choices(words, k=draw.randint(3, 9)))

    return [
        " ".join(f"{clause().capitalize()}, {clause()}." for _ in range(sentences))
        for _ in range(60)
    ]


def wrapped(paragraphs):
    return "\n\n".join(textwrap.fill(paragraph, 70) for paragraph in paragraphs)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (wrapped(prose()), "--unwrap --tokenizer en --sentences"),
        ("\n".join(prose(sentences=1)), "--tokenizer en --sentences"),
        ("\n".join(prose("fr")), "--tokenizer fr --sentences"),
        ("\n".join(prose("de")), "--tokenizer en --sentences --language de"),
        ("\n".join(CHINESE), "--tokenizer char --sentences"),
        ("我 喜欢 苹果 。\n" * 50, ""),
        (Preprocessor("en").apply("\n".join(prose())), ""),
        (wrapped(prose()).lower().replace(",", "").replace(".", ""), ""),
    ],
    ids=range(8),
)
def test_the_flags_that_fit(tmp_path, text, flags):
    (path := tmp_path / "a.txt").write_text(text)
    assert as_flags(fitting_settings(inputs(path))) == flags
    path.write_text(text, "utf-16", newline="\r\n")
    assert as_flags(fitting_settings(inputs(path, Reading(encoding="utf-16")))) == flags


def test_the_penn_treebank_is_left_alone(ptb):
    assert not any(fitting_settings(inputs(path)) for path in ptb.glob("*.txt"))


def test_compare_chooses_and_train_only_names(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(defaults, "COMPARED_SMOOTHERS", ["kneser-ney"])
    (raw := tmp_path / "raw.txt").write_text(wrapped(prose()))
    (clean := tmp_path / "clean.txt").write_text(
        Preprocessor("en", sentences=True).apply("\n".join(prose()), "\n")
    )

    def table(*arguments, **options):
        outcome = cli("compare", *arguments, "--csv", "-", **options)
        header, row = (line.split(",") for line in outcome.out.splitlines())
        return row[header.index("perplexity")], outcome.err

    found, said = table(raw)
    assert "--unwrap --tokenizer en --sentences" in said
    assert found == table(clean)[0] == table("-", stdin=raw.read_text())[0]
    assert found != table(raw, "--tokenizer", "whitespace")[0]

    model = tmp_path / "m.lm"
    assert "--unwrap --tokenizer en --sentences" in cli("train", raw, "--save", model).err
    assert lmcore.load(model).preprocessor.flags() == []
    assert "--unwrap" in cli("train", raw, "--tokenizer", "en", "--sentences", "--save", model).err
    assert "--unwrap" in cli("perplexity", model, raw).err
    assert "--unwrap" not in cli("perplexity", model, raw, "--unwrap").err


def test_unsegmented_text_is_named(cli, tmp_path):
    model, text = tmp_path / "m.lm", "\n".join(CHINESE)
    assert "--tokenizer char" in cli("train", "-", "--save", model, stdin=text).err
    for command in "perplexity", "score":
        assert "--tokenizer char" in cli(command, model, "-", stdin="我们看见西瓜。").err
    assert (
        "is unsegmented"
        not in cli("train", "-", "--tokenizer", "char", "--save", model, stdin=text).err
    )


def test_nothing_but_unknown_words_is_explained(cli, tmp_path):
    lmcore.train(["a b c", "d e f"]).save(model := tmp_path / "m.lm")
    outcome = cli("perplexity", model, "-", "--json", stdin="x y z")
    assert json.loads(outcome.out)["oovs"] == 3
    assert "100.0% of the words are unknown" in outcome.err
