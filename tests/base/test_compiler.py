import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from lmcore.base.kernels import kernel


def test_direct_calls_give_what_python_gives():
    @kernel
    def made(n, x):
        grid, row = np.zeros((n, 2), np.uint8), np.empty(n)
        row[0], row[1], row[2] = max(n, x), min(x, n), max(x, np.nan)
        return grid, row

    grid, row = made(3, -0.5)
    assert (grid.dtype, grid.tolist(), row.tolist()) == (np.uint8, [[0, 0]] * 3, [3, -0.5, -0.5])
    with pytest.raises(ValueError, match="negative"):
        made(-1, 0.0)


def test_a_view_keeps_its_array_alive_and_nothing_leaks():
    @kernel
    def tail(values):
        return values[1:]

    @kernel
    def second(pair):
        return pair[0][1:][0]

    values = np.arange(3.0)
    before, view = sys.getrefcount(values), tail(values)
    assert sys.getrefcount(values) > before
    del view
    assert (second((values, 1)), sys.getrefcount(values)) == (1, before)


def test_a_copy_between_overlapping_slices_may_take_memory():
    @kernel
    def shift(values):
        values[1:] = values[:-1]

    shift(values := np.arange(4))
    assert values.tolist() == [0, 0, 1, 2]


def test_a_kernel_is_compiled_for_a_constant_only_if_it_needs_one(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    add, item = kernel(lambda x, y: x + y), kernel(lambda pair, i: pair[i])
    assert kernel(lambda x: add(x, 1) + add(x, 2) + item((x, 0.5), 1))(4) == 11.5
    assert len(add.signatures) == 1


def test_a_wrong_call_gets_numbas_own_message():
    with pytest.raises(TypingError, match="zeros"):
        kernel(lambda x: np.zeros(x))(0.5)


SCRIPT = """
import sys
from lmcore.base.kernel_cache import KernelCache
from lmcore.base.kernels import kernel

KernelCache.ahead = "ahead" in sys.argv
sys.stderr.isatty = lambda: "terminal" in sys.argv
if "read-only" in sys.argv:  # permissions would not stop root
    def refuse(event, arguments):
        if event == "os.mkdir":
            raise PermissionError(13, "Permission denied")
    sys.addaudithook(refuse)

@kernel
def double(x):
    return 2 * x

print(double(21), "cached" if double.stats.cache_hits else "compiled")
"""


def test_a_run_takes_portable_code_from_a_read_only_cache_but_never_another_processors(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def run(*words, **processor):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | processor
        command = [sys.executable, script, *words]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.strip(), done.stderr.partition(",")[0]

    assert run("terminal") == ("42 compiled", "Compiling kernels")
    assert run(NUMBA_CPU_NAME="generic") == ("42 compiled", "")
    assert run("read-only", "terminal", NUMBA_CPU_FEATURES="") == ("42 cached", "")
    assert len(list(tmp_path.rglob("*.nbc"))) == 2
