import json
import time
from pathlib import Path

import pytest

import lmcore
from lmcore.testing import toy_sentences

TEXT = "\n".join(toy_sentences(200)) + "\n"
COMMANDS = [
    "train --save",
    "count --save",
    "score m.lm --output",
    "score m.lm --json --output",
    "score m.lm --tokens --output",
    "compare --csv",
    "compare --html",
    "thesaurus build --save",
    "prepare --output",
    "filter m.lm --keep 0.5 --output",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        (tmp_path / name).write_text(TEXT)
    lmcore.train(["a b"]).save("m.lm")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_forgotten_name_loses_no_text(cli, tmp_path, command):
    result = cli(*command.split(), "a", "b")
    assert result.status == 2 and "left out?" in result.err
    assert (tmp_path / "a").read_text() == TEXT


@pytest.mark.parametrize("command", [c for c in COMMANDS if "compare" not in c])
def test_an_output_replaces_an_empty_file_and_its_own_output_unless_read_only(
    cli, tmp_path, command
):
    (output := tmp_path / "out").touch()
    assert [cli(*command.split(), "out", "b").status for _ in range(2)] == [0, 0]
    output.chmod(0o444)
    assert "read-only" in cli(*command.split(), "out", "b", "--force").err


@pytest.mark.parametrize("command", [c for c in COMMANDS if "compare" not in c])
def test_force_replaces_any_file_but_an_input(cli, command):
    assert cli(*command.split(), "a", "b", "--force").status == 0
    assert cli(*command.split(), "fresh", "b").status == 0
    assert Path("a").read_bytes() == Path("fresh").read_bytes()
    assert "also an input" in cli(*command.split(), "b", "b", "--force").err


def test_an_output_that_was_edited_renamed_or_written_by_another_command_is_kept(cli):
    for name in ("edited", "old", "prepared"):
        assert cli("prepare", "a", "--output", name).status == 0
        assert 0 <= time.time() - Path(name).stat().st_mtime < 60
    Path("edited").write_text(Path("edited").read_text().upper())
    Path("old").rename("renamed")
    for name in ("edited", "renamed"):
        assert "--force" in cli("prepare", "a", "--output", name).err
    assert "--force" in cli("filter", "m.lm", "--keep", 0.5, "--output", "prepared", "a").err


def test_score_replaces_its_long_records_and_with_other_options(cli):
    Path("long.jsonl").write_text(json.dumps({"text": "a b " * 10_000}) + "\n")
    for arguments in (["long.jsonl"], ["long.jsonl"], ["a", "--tokens"], ["a"]):
        assert cli("score", "m.lm", *arguments, "--output", "out.txt").status == 0


def test_prepare_splits_again_but_keeps_the_users_own_text(cli):
    Path("many").write_text("\n\n".join(toy_sentences(400)))
    assert [cli("prepare", "many", "--split", "new", "--seed", n).status for n in (0, 1)] == [0, 0]
    assert "left out?" in cli("prepare", "--output", *sorted(Path("new").iterdir())).err
    Path("a").rename("train.txt")
    assert "--force" in cli("prepare", "many", "--split", ".").err
    assert Path("train.txt").read_text() == TEXT and not Path("test.txt").exists()


@pytest.mark.parametrize("line", ["mix m.lm n.lm --weights 0.5,0.5", "prune n.lm --size 300"])
def test_a_command_that_reads_models_replaces_only_its_own(cli, line):
    for name in ("first.lm", "n.lm"):
        assert cli("train", "a", "--save", name).status == 0
    before = Path("first.lm").read_bytes()
    assert "left out?" in cli(*line.split(), "--save", "first.lm").err
    assert Path("first.lm").read_bytes() == before
    assert [cli(*line.split(), "--save", "new.lm").status for _ in range(2)] == [0, 0]
    assert cli("train", "a", "--save", "new.lm").status == 0


def test_a_chart_replaces_only_a_chart_of_ours(cli):
    Path("many").write_text("\n\n".join(" ".join(toy_sentences(9, seed=n)) for n in range(30)))
    assert [cli("burstiness", "many", "--plot", "new.svg").status for _ in range(2)] == [0, 0]
    Path("mine.svg").write_text("<svg/>")
    assert "--force" in cli("burstiness", "many", "--plot", "mine.svg").err


@pytest.mark.parametrize(
    "line",
    [
        "train a --save out.parquet",
        "train a --save model.CSV",
        "count a --save counts.arpa.gz",
        "score m.lm a --output scores.arpa",
        "score m.lm a --output scores.jsonl",
        "prepare a --output text.jsonl",
    ],
)
def test_no_format_goes_under_the_name_of_another(cli, tmp_path, line):
    assert "End the name in" in cli(*line.split()).err
    assert not (tmp_path / line.split()[-1]).exists()


def test_python_saves_by_the_same_rules():
    with pytest.raises(lmcore.InputError, match="will not replace"):
        lmcore.load("m.lm").save("a")
    lmcore.load("m.lm").save("a", force=True)
    assert lmcore.load("a").score("a b") == lmcore.load("m.lm").score("a b")
