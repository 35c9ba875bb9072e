"""Runs the manual. Each page's `sh` and `python` blocks go in order, in a folder of small texts.

A block fenced like ```toml file=NAME is written to that file instead.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNABLE = [page for page in PAGES if re.search(r"^```(sh|python)$", page.read_text(), re.M)]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.stem)
def test_examples_run(page, ptb, tmp_path, monkeypatch, cli):
    for name, lines in (("train.txt", 1500), ("valid.txt", 200), ("test.txt", 100)):
        text = (ptb / name).read_text().splitlines(keepends=True)
        (tmp_path / name).write_text("".join(text[:lines]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {}
    for language, file, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif language == "sh":
            run_shell(code.replace("\\\n", ""), cli)


def run_shell(code, cli):
    """Plain lmcore commands run in this process, which saves a start-up for each."""
    if not all(re.fullmatch(r"(lmcore [^|<>$;&*]*)?", line) for line in code.splitlines()):
        result = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True)
        assert result.returncode == 0, f"{code}\n{result.stderr.decode()}"
        return
    for line in filter(None, code.splitlines()):
        outcome = cli(*shlex.split(line, comments=True)[1:])
        assert outcome.status == 0, f"{line}\n{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{file}#{anchor}"
