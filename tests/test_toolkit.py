"""The boundary between the core and its plugins."""

import ast
import importlib
import inspect
import pydoc
import re
import shutil
from pathlib import Path

import pytest

import lmcore
from lmcore import toolkit
from lmcore.components.registry import installed
from lmcore.testing import toy_sentences

ROOT = Path(__file__).parents[1]
PUBLIC = {m.__name__: [name for name in dir(m) if name[0] != "_"] for m in (lmcore, toolkit)}


def nodes(*folders):
    for folder in folders:
        for file in sorted((ROOT / folder).rglob("*.py")):
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
                yield file.relative_to(ROOT).as_posix(), node


def test_plugins_import_only_public_names():
    used = set()
    for _, node in nodes("plugins", "thesauri"):
        if isinstance(node, ast.ImportFrom) and not node.level:
            used |= {(node.module, alias.name) for alias in node.names}
        elif isinstance(node, ast.Import):
            used |= {(alias.name, "") for alias in node.names}
    used = {(module, name) for module, name in used if module.split(".")[0] == "lmcore"}
    assert ("lmcore.toolkit", "Mixing") in used
    assert [pair for pair in used if pair[1] not in PUBLIC.get(pair[0], [])] == []


def test_only_the_defaults_name_a_plugin():
    plain_words = {"file", "perplexity", "mixture", "similarity", "kenlm", "divergence", "none"}
    names = {name for named in installed().components.values() for name in named} - plain_words
    found = {
        (file, node.value)
        for file, node in nodes("lmcore")
        if isinstance(node, ast.Constant) and node.value in names
    }
    # The law of word counts and the kind of a saved model share a name with a classifier.
    found = {(f, name) for f, name in found if not f.startswith("lmcore/words/")}
    found -= {(f"lmcore/api/{f}.py", "language-model") for f in ("language_model", "model_files")}
    assert {file for file, _ in found} == {"lmcore/base/defaults.py"}


def test_the_manual_lists_every_name_of_the_toolkit():
    page = (ROOT / "docs" / "toolkit.md").read_text(encoding="utf-8")
    groups = re.findall(r"^- (`.*?`): \w", page.partition("## The toolkit")[2], re.MULTILINE)
    listed = [name for group in groups for name in re.findall(r"`(\w+)`", group)]
    assert sorted(listed) == sorted(PUBLIC["lmcore.toolkit"])


def test_every_public_name_has_a_docstring_of_its_own():
    bare = []
    for module in lmcore, toolkit:
        for name in PUBLIC[module.__name__]:
            found = getattr(module, name)
            if not (inspect.isclass(found) or inspect.isfunction(found)):
                continue
            if not found.__doc__ or found.__doc__.startswith(f"{name}("):  # a dataclass's own
                bare.append(name)
            for key, member in vars(found).items() if inspect.isclass(found) else ():
                member = getattr(found, key) if isinstance(member, classmethod) else member
                method = inspect.isroutine(member) or isinstance(member, property)
                if method and not key.startswith(("_", "model_")) and not inspect.getdoc(member):
                    bare.append(f"{name}.{key}")
    assert bare == []


def test_help_on_a_contract_is_short_and_shows_what_to_define():
    text = pydoc.render_doc(lmcore.Smoother, renderer=pydoc.plaintext)
    assert "data.thesaurus(source)" in text and "model_validate" not in text
    assert len(text.splitlines()) < 100


def test_a_copy_of_the_similarity_plugin_works_from_outside(tmp_path, monkeypatch):
    source = ROOT / "plugins" / "lmcore_plugins" / "smoothers" / "similarity"
    shutil.copytree(source, tmp_path / "likeness", ignore=shutil.ignore_patterns("__pycache__"))
    for file in (tmp_path / "likeness").glob("*.py"):
        text = file.read_text(encoding="utf-8")
        assert "lmcore_plugins" not in text
        text = re.sub(r'(class .*kind=")', r"\1likeness-", text).replace(
            '"similarity"', '"likeness"'
        )
        file.write_text(text, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    (copy,) = importlib.import_module("likeness.smoother").lmcore_smoothers()
    options = {"valid": toy_sentences(600, seed=1), "groups": [8]}
    ours = lmcore.train(toy_sentences(600), smoother="similarity", **options)
    lmcore.train(toy_sentences(600), smoother=copy(), **options).save(tmp_path / "m.lm")
    theirs, test = lmcore.load(tmp_path / "m.lm"), toy_sentences(50, seed=2)
    assert theirs.model.gate.trust and "likeness" in type(theirs.model.parts[2]).__module__
    assert (theirs.score_many(test) == ours.score_many(test)).all()


def test_two_classes_cannot_share_a_kind():
    with pytest.raises(lmcore.InputError, match=r'Rival has kind="gate", and so has .*\.Gate'):

        class Rival(lmcore.Model, kind="gate"):
            pass

    for _ in range(2):  # as when a notebook's cell is run again

        class Again(lmcore.Model, kind="test-again"):
            pass
