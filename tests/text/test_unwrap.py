import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lmcore
from lmcore.text import unwrap as module
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading
from lmcore.text.unwrap import unwrap, unwrapped

WRAPPED = "She went out of the\nroom. He stayed.\n\n\nThen he went out of\nthe house.\n"
JOINED = "She went out of the room. He stayed.\nThen he went out of the house.\n"


@pytest.mark.parametrize(
    ("text", "paragraphs"),
    [
        ("a b \n c\n \t\nd", "a b c/d"),
        (
            "Chapter 1\nIt was a dark night, and the rain\nfell.",
            "Chapter 1/It was a dark night, and the rain fell.",
        ),
        ("# Tea\nis\ngood\n* one\n* two", "# Tea/is good/* one/* two"),
        ("  One went\nout.\n  Two came\nin.", "One went out./Two came in."),
        ("    My first is wealth,\n      Lords of earth.", "My first is wealth, Lords of earth."),
        ("an example, an exam-\nple, a para-\ngraph", "an example, an example, a paragraph"),
        ("a well-\nknown man--\nso", "a well-known man-- so"),
        ("into in-\nto, a tea, a pot, a tea-\npot", "into into, a tea, a pot, a tea-pot"),
        (
            "soft\xad\nly, Anglo-\nSaxon, 1914-\n18, pre-\nand post",
            "softly, Anglo-Saxon, 1914-18, pre- and post",
        ),
        ("我喜欢\n苹果，\n你呢", "我喜欢苹果，你呢"),
    ],
)
def test_lines_are_joined(text, paragraphs):
    assert unwrap(text).split("\n") == paragraphs.split("/")


@given(st.lists(st.sampled_from(["", "ab a-", "b c.", "  A", "# h", "x"])), st.integers(1, 4))
def test_block_boundaries_change_nothing(lines, size):
    blocks = [(i + 1, "\n".join([*lines[i : i + size], ""])) for i in range(0, len(lines), size)]
    found = "".join(text for _, text in unwrapped(blocks))
    assert found.removesuffix("\n") == unwrap("\n".join(lines))


def test_an_endless_paragraph_is_closed_at_a_sentence_end(monkeypatch):
    monkeypatch.setattr(module, "_LONGEST", 100)
    found = unwrap("it goes on and\non and on.\n" * 100).split("\n")
    assert max(map(len, found)) < 150
    assert all(paragraph.endswith(".") for paragraph in found)
    assert max(map(len, unwrap("no stop\n" * 100).split("\n"))) < 250


def test_files_records_and_lines_from_python_agree(tmp_path):
    (tmp_path / "a.txt").write_text(WRAPPED)
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": WRAPPED}))
    for text in tmp_path / "a.txt", tmp_path / "a.jsonl", WRAPPED.splitlines():
        corpus = read_corpus(text, reading=Reading(unwrap=True))
        assert list(corpus.lines()) == [line.split() for line in JOINED.splitlines()]
        assert len(corpus.documents) == 2


def test_no_model_keeps_it_and_score_gives_a_row_a_paragraph(cli, tmp_path):
    lmcore.train(WRAPPED.splitlines(), unwrap=True).save(model := tmp_path / "m.lm")
    assert (
        cli("score", model, "-", "--unwrap", stdin=WRAPPED).out
        == cli("score", model, "-", stdin=JOINED).out
    )
    record = json.dumps({"text": WRAPPED})
    scored = cli("score", model, "-", "--unwrap", "--field", "text", stdin=record)
    assert json.loads(scored.out)["tokens"] == len(JOINED.split()) + 2
    assert lmcore.load(model).evaluate(WRAPPED.splitlines())["sentences"] == 4
    assert lmcore.load(model, unwrap=True).evaluate(WRAPPED.splitlines())["sentences"] == 2


def test_wrapping_is_undone():
    paragraph = " ".join(f"word{n}," for n in range(200))
    assert unwrap(textwrap.fill(paragraph, 70)) == paragraph


@pytest.mark.parametrize("gap", ["\xad\n", "\n\xad\n", "\n\xad"])
def test_a_soft_hyphen_joins_from_either_side_of_the_break(gap):
    assert unwrap(f"It was too expen{gap}sive to build.") == "It was too expensive to build."
