import gc
import os
import shutil
from types import SimpleNamespace

import pytest

import lmcore
from lmcore.api import resources, trainer
from lmcore.ngrams import counts, shards
from lmcore.storage import workspace
from lmcore.storage.memory import parse_size
from lmcore.testing import toy_sentences


@pytest.fixture
def text(tmp_path):
    (tmp_path / "temp").mkdir()
    (path := tmp_path / "text.txt").write_text("\n".join([*toy_sentences(400), "d0 n0 " * 400]))
    return path


@pytest.fixture
def small_machine(monkeypatch):
    """Scales the sizes down, so that a toy text needs many shards, windows and blocks."""
    monkeypatch.setattr(resources, "SMALLEST_BOUND", 0)
    for module in resources, trainer:
        monkeypatch.setattr(module, "BASELINE", 0)
    monkeypatch.setattr(workspace, "resident", lambda: 0)
    monkeypatch.setattr(workspace.Workspace, "block", 500)
    merged, merge = [], shards.merge
    monkeypatch.setattr(shards, "merge", lambda *a: merged.append(len(a[0])) or merge(*a))
    return merged


@pytest.mark.parametrize(
    "flags",
    [
        "-o 1",
        "-o 5",
        "-o 4 --prune 0,1,2 --min-count 2",
        "--smoother good-turing",
        "--smoother witten-bell",
        "--smoother jelinek-mercer",
    ],
)
def test_the_model_equals_the_one_made_in_memory(cli, text, small_machine, flags):
    folder = text.parent
    cli("train", text, "--save", folder / "a.lm", *flags.split())
    assert not small_machine
    bounded = "--memory", "12K", "--temp", folder / "temp"
    assert cli("train", text, "--save", folder / "b.lm", *flags.split(), *bounded).status == 0
    assert small_machine[0] > 4
    assert (folder / "a.lm").read_bytes() == (folder / "b.lm").read_bytes()
    assert not list((folder / "temp").iterdir())


@pytest.mark.parametrize("memory", [None, "20K"])
def test_a_text_with_too_many_ngrams_is_refused(text, small_machine, monkeypatch, memory):
    total = len(lmcore.train(text, 4).model.trie)
    monkeypatch.setattr(counts, "MAX_NGRAMS", total)
    assert len(lmcore.train(text, 4, memory=memory).model.trie) == total
    monkeypatch.setattr(counts, "MAX_NGRAMS", total - 1)
    with pytest.raises(lmcore.InputError, match="pass the limit"):
        lmcore.train(text, 4, memory=memory)
    assert len(small_machine) == (2 if memory else 0)


def test_counts_and_arpa_are_written_from_disk(cli, text, small_machine):
    for command in (["count", text], ["train", text, "--save", "-"]):
        expected = cli(*command).out
        assert expected
        assert cli(*command, "--memory", "20K").out == expected
    assert len(small_machine) == 2


def test_every_unicode_form_is_exported_from_disk(cli, text, small_machine):
    with text.open("a", encoding="utf-8") as file:
        file.write("\nd0 th\u00e9 n0\nd0 the\u0301 n0\n")
    expected = cli("train", text, "--save", "-").out
    assert "\td0 th\u00e9 n0\n" in expected and "\td0 the\u0301 n0\n" in expected
    assert cli("train", text, "--save", "-", "--memory", "20K").out == expected
    assert small_machine


def test_work_that_will_not_fit_goes_to_disk_by_itself(text, small_machine, monkeypatch):
    expected = lmcore.train(text).score("d0 n0 v1")
    monkeypatch.setattr(resources, "default_bound", lambda: 30_000)
    lm = lmcore.train(text, temp=text.parent / "temp")
    assert small_machine
    assert lm.score("d0 n0 v1") == expected
    if os.name == "nt":  # where a mapped file keeps its name for as long as it is mapped
        del lm
        gc.collect()
    assert not list((text.parent / "temp").iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        "--smoother similarity --set thesaurus=divergence --set folds=0",
        "--smoother bursty --set base=similarity --set folds=1",
    ],
)
def test_learned_mixtures_are_the_same_from_disk(cli, text, small_machine, monkeypatch, flags):
    folder = text.parent
    assert cli("train", text, "--save", folder / "a.lm", *flags.split()).status == 0
    monkeypatch.setattr(trainer, "_most_tokens", lambda *_: 1000)
    command = "train", text, "--save", folder / "b.lm", "--temp", folder / "temp", *flags.split()
    refused = cli(*command, "--memory", "1M")
    assert refused.status == 1 and "even on disk" in refused.err
    assert "works on disk" in cli(*command, "--memory", "100M").err and small_machine
    assert (folder / "a.lm").read_bytes() == (folder / "b.lm").read_bytes()
    assert not list((folder / "temp").iterdir())


def test_a_smoother_that_needs_memory_says_how_much(cli, text, small_machine):
    command = "train", text, "--save", text.parent / "m.lm", "--smoother", "dagan"
    refused = cli(*command, "--memory", "20K")
    assert refused.status == 1
    assert "needs about" in refused.err
    assert not small_machine


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(KeyboardInterrupt(), 130, ""), (OSError(28, "No space left"), 1, "too little disk")],
)
def test_temporary_files_go_on_failure(
    cli, text, small_machine, monkeypatch, failure, status, message
):
    def fail(*arguments):
        assert list((text.parent / "temp").rglob("*.words"))
        raise failure

    monkeypatch.setattr(shards, "merge", fail)
    outcome = cli("count", text, "--memory", "20K", "--temp", text.parent / "temp")
    assert outcome.status == status
    assert message in outcome.err
    assert not list((text.parent / "temp").iterdir())


def test_too_little_disk_is_seen_early(cli, text, small_machine, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert "too little disk" in cli("count", text, "--memory", "20K").err
    assert not small_machine


def test_counts_that_overflow_are_refused(cli, text, small_machine, monkeypatch):
    monkeypatch.setattr(shards, "MAX_COUNT", 450)
    assert "limit" in cli("count", text, "--memory", "20K").err


def test_sizes():
    assert [parse_size(s) for s in ("2G", "512mb", "1.5 GiB")] == [2 << 30, 512 << 20, 3 << 29]
