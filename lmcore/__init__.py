"""N-gram language models with pluggable smoothing.

The names that __init__.pyi lists are imported on first use, so that `lmcore --help` does not wait
for numpy and numba.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from lmcore.base.collector import collector_paused
from lmcore.base.version import __version__ as __version__

_STUB = Path(__file__).with_name("__init__.pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import ([A-Za-z]\w*)", _STUB)}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmcore' has no attribute {name!r}")
    with collector_paused():
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
