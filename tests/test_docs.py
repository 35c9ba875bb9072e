"""Runs the manual. Each page's `sh` and `python` blocks go in order, in a folder of small texts.

A block fenced like ```toml file=NAME is written to that file instead. One fenced like
```text output is what the block before it prints. With LMCORE_WRITE_OUTPUT=1, those are rewritten.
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
BLOCK = re.compile(r"^```(\w+)(?: (output)| file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"\d[\d,]*\.?\d*%?")
RUNNABLE = [page for page in PAGES if re.search(r"^```(sh|python)$", page.read_text(), re.M)]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.stem)
def test_examples_run_and_print_what_is_shown(page, ptb, tmp_path, monkeypatch, cli, capsys):
    for name, lines in (("train.txt", 1500), ("valid.txt", 200), ("test.txt", 100)):
        text = (ptb / name).read_text().splitlines(keepends=True)
        (tmp_path / name).write_text("".join(text[:lines]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace, printed, rewriting = {}, "", os.environ.get("LMCORE_WRITE_OUTPUT")

    def run(block):
        nonlocal printed
        language, output, file, code = block.groups()
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(code, encoding="utf-8")
        elif output and rewriting:
            return f"```text output\n{printed}```"
        elif output:
            assert comparable(printed) == comparable(code, near), printed
        elif language == "python":
            capsys.readouterr()
            exec(compile(code, str(page), "exec"), namespace)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = run_shell(code.replace("\\\n", ""), cli)
        return block[0]

    text = BLOCK.sub(run, page.read_text(encoding="utf-8"))
    if rewriting:
        page.write_text(text, encoding="utf-8")


def comparable(output, value=lambda number, line: float(number.rstrip("%"))):
    """Each line's words and numbers, without times, signatures and rules, which always differ."""
    output = re.sub(r"(?m)^Verdict:.*(\n   .*)*", lambda found: " ".join(found[0].split()), output)
    lines = re.sub(r"[\d.]+ (s|min)\b|Signature: \w+|-{4,}|\*", "", output).splitlines()
    return [
        (NUMBER.sub("#", x).split(), [value(n.replace(",", ""), x) for n in NUMBER.findall(x)])
        for x in lines
    ]


def near(number, line):
    """Within 0.5%, or one in the last digit. Another processor rounds differently, and the groups
    of `similarity` then differ, which moves its figures by up to 2%, or half a point."""
    last = 1.001 * 10 ** -len(number.rstrip("%").partition(".")[2]) * ("." in number)
    if line.startswith("similarity"):
        return pytest.approx(float(number.rstrip("%")), 0.02, 0.5 if "%" in number else last)
    return pytest.approx(float(number.rstrip("%")), 0.005, last)


def run_shell(code, cli):
    """Plain lmcore commands run in this process, which saves a start-up for each."""
    if not all(re.fullmatch(r"(lmcore [^|<>$;&*]*)?", line) for line in code.splitlines()):
        result = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True)
        assert result.returncode == 0, f"{code}\n{result.stderr.decode()}"
        return result.stdout.decode()
    printed = ""
    for line in filter(None, code.splitlines()):
        outcome = cli(*shlex.split(line, comments=True)[1:])
        assert outcome.status == 0, f"{line}\n{outcome.err}"
        printed += outcome.out
    return printed


def test_the_guide_is_short():
    assert len((ROOT / "docs" / "guide.md").read_text(encoding="utf-8").split()) <= 3000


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
