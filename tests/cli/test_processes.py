"""What only a real process shows: start-up, pipes, signals and the kernel cache."""

import os
import signal
import subprocess
import sys
import time

import numba
import numpy as np
import pytest

import lmcore
from lmcore.base.kernels import kernel
from lmcore.ngrams.trie import extend
from lmcore.testing import toy_sentences

LMCORE = [sys.executable, "-m", "lmcore"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("processes") / "m.lm"
    lmcore.train(toy_sentences(100)).save(path)
    return path


def test_canary_unchecked_kernels_are_checked_under_test():
    trie = lmcore.train(["a b"]).model.trie
    with pytest.raises(IndexError):
        extend(trie.words, trie.children, np.zeros(9, np.int64), np.zeros(1, np.int32))


def test_help_imports_no_heavy_library():
    code = "import sys, lmcore.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "pydantic", "scipy"} & set(modules)


def test_score_answers_line_by_line_and_ends_quietly_on_a_closed_pipe(model):
    with subprocess.Popen([*LMCORE, "score", model], **PIPES, bufsize=0) as process:
        process.stdin.write(b"d0 n0 v0\n")
        first = float(process.stdout.readline().split()[0])
        assert first == pytest.approx(lmcore.load(model).score("d0 n0 v0"))
        process.stdout.close()
        process.stdin.write(b"d0\n")
        process.stdin.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without sending it a signal")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_leaves_no_partial_file(model, tmp_path, name):
    number = signal.Signals[name]
    command = [*LMCORE, "score", model, "--output", tmp_path / "scores.tsv"]
    default = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen(command, **PIPES, **default) as process:
        process.stdin.write(b"d0 n0 v0\n")
        process.stdin.flush()
        while not any(path.stat().st_size for path in tmp_path.iterdir()):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait() == 128 + number
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_one_line_and_leaves_nothing(model, tmp_path):
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = [*LMCORE, "convert", model, tmp_path / "copy.lm"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert result.returncode == 1
    assert result.stderr.startswith("error: cannot write")
    assert not list(tmp_path.iterdir())


def test_concurrent_first_runs_share_one_cache(tmp_path):
    code = "from lmcore.text.lexicon import Lexicon; print(Lexicon(b'a\\nb').find(b'b')[0])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    answer = f"1{os.linesep}".encode(), b""

    def start():
        return subprocess.Popen([sys.executable, "-c", code], env=environment, **PIPES)

    assert [process.communicate() for process in [start(), start()]] == [answer] * 2
    assert list(tmp_path.rglob("*.nbc"))
    assert start().communicate() == answer


def test_kernels_compile_where_no_folder_is_writable(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    def double(x):
        return 2 * x

    monkeypatch.setattr(os, "makedirs", refuse)
    with pytest.raises(RuntimeError):
        numba.njit(cache=True)(double)
    assert kernel(double)(2) == 4


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("closing", "message"), [(">&-", b"standard output is closed"), ("<&-", b"standard input")]
)
def test_a_closed_stream_is_a_plain_error(model, closing, message):
    command = ["sh", "-c", f'"$@" {closing}', "sh", *LMCORE, "score", model]
    result = subprocess.run(command, input=b"d0 n1\n", capture_output=True)
    assert result.returncode in (1, 2)
    assert result.stderr.startswith(b"error: " + message) and result.stderr.count(b"\n") == 1


@pytest.mark.skipif(os.name == "nt", reason="arguments are text on Windows, not bytes")
def test_a_word_that_is_not_utf8_is_refused(cli, model):
    assert "'caf\\xe9' is not UTF-8" in cli("predict", model, os.fsdecode(b"caf\xe9")).err
