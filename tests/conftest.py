import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from lmcore.cli.main import run

# Every kernel is bounds-checked under test. Numba ignores that setting for kernels that it has
# cached without it, so the tests keep a cache of their own. It is read when numba is imported.
assert "numba" not in sys.modules
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "kernels")

pytest_plugins = ["category_fixtures", "experiment_fixtures"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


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


@pytest.fixture
def kenlm():
    return pytest.importorskip("kenlm", reason="needs the kenlm module: make kenlm")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that lmcore stops for want of a module that `make test` may not install."""
    try:
        return (yield)
    except Exception as error:
        for module, refusal in ("kenlm", "the 'kenlm' extra"), ("sentencex", "need sentencex"):
            if refusal in str(error):
                pytest.importorskip(module)
        raise
