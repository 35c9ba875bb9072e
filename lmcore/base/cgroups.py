"""The limits that a container or batch job sets through Linux's control groups, v1 or v2."""

import math
from collections.abc import Iterator
from pathlib import Path

MEMBERSHIP, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limits() -> list[int]:
    """In bytes. Past `memory.high` a process is not killed, but it is slowed to a crawl."""
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    return [limit for name in names for limit, *_ in _numbers(name)]


def cpu_limits() -> list[int]:
    """In cores, rounded up: the CPU time allowed in each period, over the period."""
    shares = [*_numbers("cpu.max"), *_numbers("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in shares]


def _numbers(*names: str) -> Iterator[list[int]]:
    """What these files hold in each group that has a limit."""
    for folder in _groups():
        try:
            fields = " ".join((folder / name).read_text() for name in names).split()
        except OSError:
            continue
        if all(map(str.isdecimal, fields)):  # else "max" or -1
            yield [int(field) for field in fields]


def _groups() -> Iterator[Path]:
    """The folders of this process's groups, and of those above them."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for mount in _mounts(controllers):
            yield from (mount / folder for folder in (group, *group.parents))


def _mounts(controllers: str) -> list[Path]:
    """Version 2 lists no controllers. In version 1 a folder is named after some of them, in any
    order: `cpuacct,cpu` may be mounted at `cpu,cpuacct` or at `cpu`."""
    if not controllers:
        return [ROOT]
    listed = set(controllers.split(","))
    return [folder for folder in ROOT.glob("*") if listed & set(folder.name.split(","))]
