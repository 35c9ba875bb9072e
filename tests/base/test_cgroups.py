import pytest

from lmcore.base import cgroups, threads


def quota(folder):
    return {f"{folder}/cpu.cfs_quota_us": "4000", f"{folder}/cpu.cfs_period_us": "1000"}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpu:/docker/1", {"cpu/cpu.cfs_quota_us": "500", "cpu/cpu.cfs_period_us": "1000"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 64),
        ("3:cpuacct,cpu:/a", quota("cpu,cpuacct/a"), 4),
        ("3:cpuacct,cpu:/a", quota("cpu"), 4),
        ("3:cpu,cpuacct:/a", quota("cpu,cpuacct"), 4),
        ("3:cpuset:/a\n2:cpu:/b", quota("cpu/a"), 64),
    ],
)
def test_cores_follow_the_cpu_quota(tmp_path, monkeypatch, membership, files, cores):
    for name, text in (files | {"self": membership, "memory.max": "4096"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(threads, "_quotas", cgroups.cpu_limits)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("LMCORE_THREADS", raising=False)
    assert threads.cores() == cores
    assert cgroups.memory_limits() == [4096] * membership.startswith("0")


@pytest.mark.parametrize(("high", "limits"), [("1024", [1024]), ("max", [])])
def test_memory_high_is_a_limit(tmp_path, monkeypatch, high, limits):
    for name, text in {"self": "0::/job", "memory.max": "max", "memory.high": high}.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "self")
    assert cgroups.memory_limits() == limits
