"""What Windows does differently by default, and lmcore must not. `.ci/wine` runs these there."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import lmcore
from lmcore.storage.files import expand
from lmcore.storage.writing import open_output

LMCORE = [sys.executable, "-m", "lmcore"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/part").mkdir(parents=True)
    Path("data/part/text").write_text("thé 茶\n", encoding="utf-8")


@pytest.mark.parametrize("name", ["data/part", "data/part/text", "data/p*", str(Path("data/part"))])
def test_a_list_of_paths_may_use_either_slash(name):
    assert set(list(lmcore.train([name]).vocabulary)[3:]) == {"thé", "茶"}


def test_files_come_in_the_order_of_their_names_code_points():
    files = [Path("data", name) for name in ("B", "Z", "_", "a", "part/text", "part-2")]
    for file in files:
        file.touch()
    assert expand(["data"]) == expand(["data/*"]) == files


def test_redirected_streams_are_utf8_with_plain_line_ends():
    def run(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run([*LMCORE, *arguments], capture_output=True, env=environment)

    assert run("prepare", "thé 茶.txt").stderr == "error: thé 茶.txt: no such file\n".encode()
    lmcore.train("data").save("m.lm")
    assert run("score", "m.lm", "data", "--tokens", "--output", "scores.tsv").returncode == 0
    printed = run("score", "m.lm", "data", "--tokens").stdout
    assert printed == Path("scores.tsv").read_bytes()
    assert "茶".encode() in printed and b"\r" not in printed


@pytest.mark.skipif(os.name != "nt", reason="other systems can replace an open file")
def test_saving_over_an_open_model_says_why_it_cannot(cli):
    lmcore.train(["a b"]).save("m.lm")
    before = Path("m.lm").read_bytes()
    held = lmcore.load("m.lm", copy=False)
    with pytest.raises(lmcore.LmcoreError, match="is open in"):
        lmcore.train("data").save("m.lm")
    refused = cli("train", "data", "--save", "m.lm")
    assert refused.status == 2 and "is open in" in refused.err  # before it trains
    assert Path("m.lm").read_bytes() == before and sorted(os.listdir()) == ["data", "m.lm"]
    del held
    assert cli("train", "data", "--save", "m.lm").status == 0


@pytest.mark.skipif(os.name != "nt", reason="other systems can replace an open file")
def test_so_does_an_output_that_was_opened_during_the_work():
    refusal = pytest.raises(lmcore.LmcoreError, match="is open in")
    with ExitStack() as stack, refusal, open_output("data/part/text"):
        stack.enter_context(open("data/part/text"))
