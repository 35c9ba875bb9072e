import shutil
import sqlite3
from contextlib import closing

import pytest

import lmcore
from lmcore.experiment.measure import Runner

GRID = 'm = { use = "witten-bell", grid = { order = [1, 2, 3] } }'
PLUGIN = """
class Mine(lmcore.Smoother):
    name = "mine"
    def fit(self, data):
        return data.fit(lmcore.Smoother.parse("witten-bell"))

@lmcore.hookimpl
def lmcore_smoothers():
    return [Mine]
"""


@pytest.fixture
def measured(monkeypatch):
    """The numbers of the rows that were run. The first run is interrupted at its third row."""
    numbers = []

    def measure(self, task, real=Runner.measure):
        numbers.append(task.number)
        if len(numbers) == 3:
            raise KeyboardInterrupt
        return real(self, task)

    monkeypatch.setattr(Runner, "measure", measure)
    return numbers


def test_finished_rows_survive_an_interruption(experiment, folder, cli, run_json, measured):
    path, cache = experiment(GRID), folder.parent / "cache" / "lmcore" / "unfinished"
    stopped = cli("compare", path, "--csv", folder / "out.csv")
    assert stopped.status == 130 and "after 2 of 3 rows" in stopped.err
    assert "baseline" in stopped.out and not (folder / "out.csv").exists()
    assert len(list(cache.iterdir())) == 2
    resumed = run_json(path)["models"]
    assert measured[3:] == [2] and not list(cache.iterdir())
    for name, row in run_json(path)["models"].items():
        assert resumed[name] | {"seconds": 0} == row | {"seconds": 0}


@pytest.mark.parametrize("change", ["nothing", "text", "linked file", "link", "package"])
def test_a_changed_input_runs_the_rows_again(
    experiment, folder, cli, measured, change, monkeypatch
):
    for order in (1, 2):
        lmcore.train(folder / "train.txt", order=order).save(folder / f"{order}.arpa")
    (link := folder / "link.arpa").symlink_to("1.arpa")
    monkeypatch.syspath_prepend(folder)
    path = experiment('f = { use = "file", path = "link.arpa" }\na = "absolute"\nb = "witten-bell"')
    cli("compare", path)
    if change == "text":
        (folder / "test.txt").write_text("d0 n0 v0\n")
    elif change == "linked file":
        shutil.copy2(folder / "2.arpa", folder / "1.arpa")
    elif change == "link":
        link.unlink()
        link.symlink_to("2.arpa")
    elif change == "package":
        (folder / "new-1.0.dist-info").mkdir()
    assert cli("compare", path).status == 0
    assert measured[3:] == ([2] if change == "nothing" else [0, 1, 2])


@pytest.mark.parametrize("change", ["nothing", "moved folder", "link inside"])
def test_a_changed_thesaurus_folder_runs_the_rows_again(experiment, folder, cli, measured, change):
    for name, word in (("lists", "n1"), ("other", "n2")):
        (folder / f"{name}.data").write_text(f"N|n0\tN|{word}:0.5\n")
        (folder / name).mkdir()
        (folder / name / "a.txt").symlink_to(folder / f"{name}.data")
    dagan = 'd = { use = "dagan", thesaurus = { use = "fredist", path = "lists" } }'
    cli(
        "compare",
        path := experiment(f'{dagan}\na = "absolute"\nb = "witten-bell"', "controls = false"),
    )
    if change == "moved folder":
        (folder / "lists").rename(folder / "old")
        (folder / "other").rename(folder / "lists")
    elif change == "link inside":
        shutil.copy2(folder / "other.data", folder / "lists.data")
    assert cli("compare", path).status == 0
    assert measured[3:] == ([2] if change == "nothing" else [0, 1, 2])


def test_a_plugin_that_reads_sqlite_gets_its_new_data(experiment, folder, cli, run_json, measured):
    with closing(sqlite3.connect(folder / "data.db", isolation_level=None)) as database:
        database.executescript("CREATE TABLE t (name); INSERT INTO t VALUES ('witten-bell')")
        query = f"sqlite3.connect({str(folder / 'data.db')!r}).execute('SELECT name FROM t')"
        plugin = "import sqlite3" + PLUGIN.replace('"witten-bell"', f"{query}.fetchone()[0]")
        path = experiment('m = "mine"\na = "absolute"\nb = "witten-bell"', plugin=plugin)
        cli("compare", path)
        database.execute("UPDATE t SET name = 'absolute'")
    rows = run_json(path)["models"]
    assert rows["m"]["perplexity"] == rows["a"]["perplexity"] != rows["b"]["perplexity"]


def test_a_third_partys_row_is_run_again(experiment, cli, measured):
    path = experiment('m = "mine"\na = "absolute"\nb = "witten-bell"', plugin=PLUGIN)
    assert "Rows saved: 1" in cli("compare", path).err
    assert cli("compare", path).status == 0 and measured[3:] == [0, 2]


def test_wordnet_has_unlisted_inputs_only_without_a_path(folder):
    assert lmcore.SimilaritySource.parse("wordnet").has_unlisted_inputs()
    named = lmcore.SimilaritySource.parse({"use": "wordnet", "path": folder})
    assert not named.has_unlisted_inputs()


@pytest.mark.skipif(not shutil.which("lmplz"), reason="needs lmplz on PATH")
def test_a_row_that_runs_a_program_is_run_again(experiment, cli, measured, kenlm):
    models = 'k = { use = "kenlm", lmplz = "lmplz" }\na = "absolute"\nb = "witten-bell"'
    cli("compare", path := experiment(models))
    assert cli("compare", path).status == 0 and measured[3:] == [0, 2]
