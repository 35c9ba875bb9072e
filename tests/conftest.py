import io
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from lmcore.cli.main import run

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path_factory):
    """Run a command line in this process: `cli("train", path, "--save", model)`."""

    def invoke(*arguments, stdin=""):
        source = tmp_path_factory.mktemp("stdin") / "stdin"
        source.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        capsys.readouterr()
        with source.open("rb") as file:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(file))
            status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def ptb(tmp_path_factory):
    """A folder with Penn Treebank's train.txt, valid.txt and test.txt."""
    import treebank

    folder = tmp_path_factory.mktemp("ptb")
    for part in ("train", "valid", "test"):
        (folder / f"{part}.txt").write_text(treebank.penn[part], encoding="utf-8")
    return folder
