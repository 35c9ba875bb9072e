"""The demo's time with no kernel compiled yet, and then again: python benchmarks/demo.py"""

import os
import tempfile
from pathlib import Path

from measure import LMCORE, run

with tempfile.TemporaryDirectory() as folder:
    for cache in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
        os.environ[cache] = str(Path(folder, cache))
    for label in ("First run", "Second run"):
        finished = run(*LMCORE, "demo", Path(folder, "demo"))
        print(f"{label}: {finished}")
    print(finished.output)
