"""Runs each command and program of the README as a process. `.ci/wine` does this on Windows."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import treebank

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")


def test_the_readme_runs(tmp_path):
    (demo := tmp_path / "lmcore-demo").mkdir()  # the demo keeps these short texts, to save minutes
    for split, lines in (("train", 1500), ("valid", 200), ("test", 100)):
        text = "".join(treebank.penn[split].splitlines(keepends=True)[:lines])
        (tmp_path / f"{split}.txt").write_text(text, encoding="utf-8")
        shutil.copyfile(tmp_path / f"{split}.txt", demo / f"{split}.txt")
    blocks = "".join(README.split("```")[1::2])
    commands = dict.fromkeys(re.findall(r"^lmcore .*", blocks, re.MULTILINE))
    programs = re.findall(r"^```python\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
    assert commands and programs
    runs = [["-m", *shlex.split(command, comments=True)] for command in commands]
    for arguments in [*runs, *(["-c", program] for program in programs)]:
        result = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True)
        said = (result.stdout + result.stderr).decode()
        assert result.returncode == 0 and said and "Traceback" not in said, f"{arguments}\n{said}"
