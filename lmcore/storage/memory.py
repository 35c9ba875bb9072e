"""Sizes, and how much memory this process may use."""

import re

from lmcore.base.cgroups import memory_limits
from lmcore.base.errors import InputError

SMALLEST_BOUND = 400 << 20
"""The lowest `--memory` that training can stay under: Python, numba and buffers take most of it."""


def parse_size(size: str | int) -> int:
    """Bytes, from `2G`, `512MB` or `1.5 GiB`. Units are powers of 1024, as in lmplz."""
    if isinstance(size, int):
        return size
    match = re.fullmatch(r"(\d{1,12}\.?\d*) *([KMGT])(?:I?B|O)?", size.strip().upper())
    if not match:
        raise InputError(f"'{size}' is not a size. Give a number and a unit, such as 800M or 2G.")
    return int(float(match[1]) * 1024 ** ("KMGT".index(match[2]) + 1))


def size_text(size: float) -> str:
    return f"{size / 2**30:.1f}G" if size >= 2**30 else f"{size / 2**20:.0f}M"


def resident() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def default_bound() -> int:
    """Four fifths of what is free, or of what a container, a batch job or `ulimit -v` allows."""
    import psutil

    process = psutil.Process()
    limits = [psutil.virtual_memory().available + resident(), *memory_limits()]
    if hasattr(process, "rlimit"):
        space = process.rlimit(psutil.RLIMIT_AS)[0]
        if space != psutil.RLIM_INFINITY:  # thread stacks and arenas will take address space too
            limits.append((space - process.memory_info().vms) // 2 + resident())
    return min(limits) * 4 // 5
