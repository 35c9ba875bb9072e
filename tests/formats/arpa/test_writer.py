import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import lmcore
from arpa_samples import (
    PETS,
    entries,
    entries_of,
    random_sentences,
    random_table,
    render,
    score,
    toy,
    written,
)
from lmcore.formats.arpa import writer as arpa_writer
from lmcore.formats.arpa.reader import read_arpa
from lmcore.formats.arpa.writer import write_arpa
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.trie import Trie
from lmcore.storage.columns import DiskArray
from lmcore.testing import toy_sentences

TEST = ["n0 unheard v0", *filter(None, toy_sentences(60, seed=5))]


def test_conversion_both_ways_gives_the_same_file(cli, tmp_path):
    assert cli("convert", written(tmp_path, PETS), tmp_path / "m.lm", "--lowercase").status == 0
    assert lmcore.load(tmp_path / "m.lm").score("CHAT") == pytest.approx(-1.09691)
    back = cli("convert", tmp_path / "m.lm", "-")
    assert back.out == "# lmcore-text lowercase true\n# lmcore-text merges_padding true\n" + PETS


def test_conversion_spares_its_input(cli, tmp_path):
    path = written(tmp_path, PETS.replace("\t", " "))
    assert cli("convert", path, path).status == 2
    assert "\t" not in path.read_text(encoding="utf-8")


def test_float32_values_survive(tmp_path):
    model = toy(sentences=2000).model
    random = np.random.default_rng(0)
    log10 = (-(10 ** random.uniform(-8, 1.9, len(model.log10)))).astype(np.float32)
    log10[1] = -np.inf
    backoff = log10[3 : 3 + len(model.backoff)] * random.choice([-1, 0, 1], len(model.backoff))
    write_arpa(replace(model, log10=log10, backoff=backoff.astype(np.float32)), tmp_path / "m.arpa")
    found = read_arpa(tmp_path / "m.arpa")[0]
    assert np.array_equal(found.log10, log10)
    assert np.array_equal(found.backoff, backoff)
    plain = entries((tmp_path / "m.arpa").read_text(encoding="utf-8"))
    assert np.array_equal(np.float32([value for value, _ in plain.values()][2:]), log10[2:])


def test_small_blocks_from_disk_give_the_same_file(tmp_path, monkeypatch):
    model = toy(order=4, prune=[0, 0, 1]).model
    write_arpa(model, tmp_path / "whole.arpa")

    def on_disk(name, array):
        column = DiskArray(tmp_path / name, array.dtype)
        column.append(array)
        return column

    trie = model.trie
    trie = Trie(on_disk("w", trie.words), on_disk("c", trie.children), trie.bounds)
    columns = on_disk("p", model.log10), on_disk("b", model.backoff)
    monkeypatch.setattr(arpa_writer, "_BLOCK", 7)
    write_arpa(BackoffModel(model.vocabulary, trie, *columns), tmp_path / "parts.arpa")
    assert (tmp_path / "parts.arpa").read_bytes() == (tmp_path / "whole.arpa").read_bytes()


@pytest.mark.parametrize("order", [1, 2, 3, 6])
@pytest.mark.parametrize("smoother", ["kneser-ney", "good-turing"])
def test_kenlm_and_a_plain_reader_agree_with_us(tmp_path, order, smoother, kenlm):
    lm = toy(order, smoother=smoother)
    table, theirs = entries_of(lm, tmp_path), kenlm.Model(str(tmp_path / "entries.arpa"))
    expected = pytest.approx(lm.score_many(TEST), abs=1e-4)
    assert [theirs.score(sentence) for sentence in TEST] == expected
    assert [score(table, sentence, order) for sentence in TEST] == expected
    assert lmcore.load(tmp_path / "entries.arpa").order == order


@pytest.mark.parametrize("order", [1, 3])
def test_every_word_has_the_three_columns_that_pyctcdecode_reads(tmp_path, order):
    toy(order).save(tmp_path / "m.arpa")
    section = (tmp_path / "m.arpa").read_text().split("\\1-grams:\n")[1].split("\n\n\\2-grams:")[0]
    assert {line.count("\t") for line in section.split("\n")} == {2}


def test_a_closed_vocabulary_stays_closed(tmp_path):
    closed = PETS.replace("1=5", "1=4").replace("-1\t<unk>\t0\n", "")
    lmcore.load(written(tmp_path, closed)).save(tmp_path / "again.arpa")
    assert (tmp_path / "again.arpa").read_text(encoding="utf-8") == closed


@pytest.mark.parametrize("contexts", [True, False])
def test_conversion_repairs_what_kenlm_refuses(cli, tmp_path, contexts, kenlm):
    table = random_table(3, 5, contexts)
    table = {g: values for g, values in table.items() if len(g) != 4 or g[0] == "<s>" or contexts}
    table = {g: values for g, values in table.items() if len(g) == 1 or g[0] == "<s>"}
    old, new = written(tmp_path, render(table, 5)), tmp_path / "new.arpa"
    with pytest.raises(OSError):
        kenlm.Model(str(old))
    assert lmcore.check(old).kenlm
    assert cli("convert", old, new).status == 0
    theirs, sentences = kenlm.Model(str(new)), random_sentences(0, 300)
    expected = [score(table, sentence, 5) for sentence in sentences]
    assert [theirs.score(sentence) for sentence in sentences] == pytest.approx(expected, abs=1e-4)


def test_a_model_with_no_arpa_form_is_refused(cli, tmp_path):
    lmcore.mix([toy(2), toy(3)], weights=[0.5, 0.5]).save(tmp_path / "m.lm")
    outcome = cli("convert", tmp_path / "m.lm", tmp_path / "m.arpa")
    assert outcome.status == 2
    assert "no exact ARPA form" in outcome.err
    assert not (tmp_path / "m.arpa").exists()


@pytest.mark.skipif(not shutil.which("lmplz"), reason="KenLM's lmplz program is not on PATH")
@pytest.mark.parametrize("prune", [[], [0, 1, 2]])
def test_entries_equal_those_of_lmplz(ptb, tmp_path, prune):
    # lmplz refuses <unk>, and miscounts unless the last new word of the text occurs once.
    text = (ptb / "train.txt").read_text(encoding="utf-8").replace("<unk>", "UNKNOWN")
    path = written(tmp_path, text.strip() + "\nthe lastword\n", "train.txt")
    command = ["lmplz", "-o", "3", "-S", "100M", "--vocab_estimate", "20000", "-T", f"{tmp_path}/"]
    command += ["--sort_block", "4M", "--text", path, "--arpa", tmp_path / "theirs.arpa"]
    command += ["--prune", *map(str, prune)] if prune else []
    subprocess.run(command, check=True, capture_output=True)
    lmcore.train(path, order=3, prune=prune).save(tmp_path / "ours.arpa")

    ours, theirs = read_arpa(tmp_path / "ours.arpa")[0], read_arpa(tmp_path / "theirs.arpa")[0]
    assert ours.details() == theirs.details()
    ids = ours.vocabulary.ids(theirs.vocabulary)
    for n in (1, 2, 3):
        level = np.arange(*theirs.trie.bounds[n - 1 : n + 1])
        nodes = ours.trie.nodes(ids[theirs.trie.spell(level, n)])
        assert nodes.min() >= 0
        np.testing.assert_allclose(ours.log10[nodes], theirs.log10[level], 0, 1e-5)
        if n < 3:
            np.testing.assert_allclose(ours.backoff[nodes], theirs.backoff[level], 0, 1e-5)
