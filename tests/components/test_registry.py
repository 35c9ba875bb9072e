import json
import os
import re
import shutil
import subprocess
import sys

import pytest

BROKEN = {
    "def broken(:\n": "SyntaxError",
    "import not_installed\n": "No module named 'not_installed' (plugin.py, line 3)",
    "raise SystemExit(3)\n": "SystemExit",
    "@lmcore.hookimpl\ndef lmcore_smothers():\n    return []\n": "Did you mean 'lmcore_smoothers'?",
    "def lmcore_smoothers():\n    return []\n": "announces nothing",
    "class A(lmcore.Smoother):\n    name = 'mine'\n    x: np.ndarray\n"
    "@lmcore.hookimpl\ndef lmcore_smoothers():\n    return [A]\n": "ndarray",
}
CLASH = """
class Mine(lmcore.Smoother):
    name = "absolute"

@lmcore.hookimpl
def lmcore_smoothers():
    return [Mine]
"""
PEEKING = """
class Oracle(lmcore.Model):
    order = 1
    def probabilities(self, histories, words):
        true = histories.text.tokens[histories.positions] == words
        return 0.5 * true + 0.5 / (len(self.vocabulary) - 1)

class Peeking(lmcore.Smoother):
    name = "peeking"
    def fit(self, data):
        model = Oracle()
        model.vocabulary = data.vocabulary
        return model

@lmcore.hookimpl
def lmcore_smoothers():
    return [Peeking]
"""


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize(("code", "reason"), BROKEN.items(), ids=BROKEN.values())
def test_a_broken_plugin_stops_only_what_uses_it(experiment, folder, cli, code, reason):
    unused = cli("compare", experiment('kn = "kneser-ney"', plugin=code))
    assert unused.status == 0 and reason in unused.err
    used = cli("compare", experiment('m = "mine"', plugin=code))
    assert used.status == 2 and reason in used.err
    listed = cli("plugins", "--plugin", folder / "plugin.py")
    assert listed.status == 0 and reason in flat(listed.out) and "kneser-ney" in listed.out


def test_a_quick_edit_of_a_plugin_is_seen(folder, cli, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for name in ("first", "other"):
        (folder / "p.py").write_text("import lmcore\n" + CLASH.replace("absolute", name))
        os.utime(folder / "p.py", (1e9, 1e9))
        assert cli("plugins", name, "--plugin", folder / "p.py").status == 0


def test_a_clash_matters_only_when_the_name_is_used(experiment, folder, cli):
    assert cli("compare", experiment('kn = "kneser-ney"', plugin=CLASH)).status == 0
    used = cli("compare", experiment('m = "absolute"', plugin=CLASH))
    assert used.status == 2 and "plugin.py" in used.err and "smoothers.absolute" in used.err
    assert "CLASH" in cli("plugins", "--plugin", folder / "plugin.py").out


def test_a_model_that_reads_the_answer_is_caught(experiment, folder, cli):
    compared = cli("compare", experiment('m = "peeking"', plugin=PEEKING))
    checked = cli("plugins", "--check", "peeking", "--plugin", folder / "plugin.py")
    for outcome in (compared, checked):
        assert outcome.status == 1 and "outside the history" in outcome.err


@pytest.mark.parametrize("name", ["witten-bell", "strong-neighbours", "ranking", "bnb"])
def test_each_kind_can_be_checked(cli, name):
    assert f"{name} passes" in cli("plugins", "--check", name).out


def test_listing_and_description(cli):
    listed = cli("plugins").out
    assert max(map(len, listed.split("\n"))) <= 80 and "Failed to load" not in listed
    assert "sample (integer, at least 0; default 5000)" in cli("plugins", "ranking").out
    assert "Did you mean 'dagan'?" in cli("plugins", "dagn").err
    assert "--set" in cli("plugins", "--check", "fredist").err


def test_the_reference_is_current(cli, project):
    page = (project / "docs" / "reference.md").read_text("utf-8")
    assert cli("plugins", "--markdown").out == page, "lmcore plugins --markdown > docs/reference.md"


def test_the_tutorial_shows_the_example_files(project):
    page, examples = (project / "docs" / "plugins.md").read_text("utf-8"), project / "examples"
    shown = dict(re.findall(r"(?ms)^```\w+ file=(\S+)\n(.*?)^```$", page))
    assert shown == {"dirichlet.py": (examples / "local" / "dirichlet.py").read_text("utf-8")}
    (entry_point,) = re.findall(r"(?ms)^```toml\n(.*?)^```$", page)
    assert entry_point in (examples / "package" / "pyproject.toml").read_text("utf-8")


def test_the_example_with_a_thesaurus(project, folder, cli, run_json):
    shutil.copytree(project / "examples" / "local", folder, dirs_exist_ok=True)
    assert cli("plugins", "--check", "spreading", "--plugin", folder / "spreading.py").status == 0
    models = run_json(folder / "spreading.toml")["models"]
    assert len({row["perplexity"] for row in models.values()}) >= 3


def test_the_local_example(project, folder, cli, run_json):
    shutil.copytree(project / "examples" / "local", folder, dirs_exist_ok=True)
    models = run_json(folder / "experiment.toml")["models"]
    assert len({row["perplexity"] for row in models.values()}) == 4
    assert cli("plugins", "--check", "dirichlet", "--plugin", folder / "dirichlet.py").status == 0


def test_the_example_package_installs_and_serves_a_config(project, folder):
    package = shutil.copytree(project / "examples" / "package", folder / "package")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site"]
    subprocess.run([*install, package], check=True, capture_output=True)
    ran = subprocess.run(
        [sys.executable, "-m", "lmcore", "compare", package / "experiment.toml", "--json"],
        env=os.environ | {"PYTHONPATH": str(folder / "site")},
        capture_output=True,
    )
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)
    assert found["models"]["hedged"]["perplexity"] < found["models"]["wb"]["perplexity"]
    assert 0 < found["models"]["endings"]["surprise_rate"] < 1
    assert found["signature"]["thesauri"]["endings"][0]["types"] > 0.3
    assert found["signature"]["versions"]["lmcore-example"] == "1.0"
