import json
from dataclasses import replace

import numpy as np
import pytest

import lmcore
from arpa_samples import PETS, log10, random_table, render, toy, written
from formats.arpa.test_reader import SAME, edited
from lmcore.ngrams.editing import with_suffixes
from lmcore.ngrams.linear import LinearMixture
from lmcore.ngrams.masses import masses

MISSING_CONTEXT = edited(
    "2=3\n", "2=3\nngram 3=1\n", "\\end", "\\3-grams:\n-0.221849\tâgé chat âgé\n\n\\end"
)
OTHERS = {
    "comment": "# by a tool\n" + PETS,
    "spaces among bigrams": edited("\tchat âgé", "  chat  âgé"),
    "blank after an entry": edited("chat âgé", "chat âgé "),
    "tab after an entry": edited("chat âgé", "chat âgé\t"),
    "padded counts": edited("ngram 1=5", "ngram  1=    5"),
    "no gap after the counts": edited("2=3\n\n", "2=3\n"),
    "just positive": edited("-0.221849", "1e-7"),
    "infinite weight": edited("-0.60206", "-inf"),
    "no <s>": edited(
        "1=5", "1=4", "2=3", "2=2", "-99\t<s>\t-0.39794\n", "", "-0.09691\t<s> chat\n", ""
    ),
    "no <unk>": edited("1=5", "1=4", "-1\t<unk>\t0\n", ""),
    "missing context": MISSING_CONTEXT,
    "order 1": render(random_table(0, 1), 1),
    "order 7": render(random_table(0, 1), 7),
    **{f"missing suffixes {seed}": render(random_table(seed, 4), 4) for seed in range(6)},
}


@pytest.mark.parametrize("name", SAME | OTHERS)
def test_it_predicts_what_kenlm_refuses(tmp_path, name, kenlm):
    path = written(tmp_path, (SAME | OTHERS)[name])
    try:
        kenlm.Model(str(path))
    except (OSError, UnicodeError):
        assert lmcore.check(path).kenlm
    else:
        assert not lmcore.check(path).kenlm


@pytest.mark.parametrize("name", ["m.arpa", "m.lm"])
@pytest.mark.parametrize("order", [1, 4])
def test_our_files_pass(cli, tmp_path, name, order):
    toy(order).save(tmp_path / name)
    outcome = cli("check", tmp_path / name)
    assert outcome.status == 0
    assert "sum to 1" in outcome.out


def test_it_names_a_context_that_does_not_sum_to_one(cli, tmp_path):
    path = written(tmp_path, edited("-0.60206", "-0.30103"))
    outcome = cli("check", path)
    assert outcome.status == 1
    assert "1 of 4 contexts" in outcome.out
    assert "1.2 after 'âgé'" in outcome.out
    assert cli("check", path, "--tolerance", "0.3").status == 0


def test_a_closed_vocabulary_has_no_context_for_the_unknown_word(tmp_path):
    faults = lmcore.check(written(tmp_path, OTHERS["no <unk>"])).faults
    assert "3 of 3 contexts" in faults[1]
    assert "<unk>" not in faults[1]


def test_it_reports_missing_contexts(cli, tmp_path):
    found = json.loads(cli("check", written(tmp_path, MISSING_CONTEXT), "--json").out)
    assert not found["ok"]
    assert ["'âgé chat'" in fault for fault in found["faults"]] == [True]
    assert found["kenlm"] == ["line 19: an n-gram's context has no entry"]


def test_sums_equal_those_over_the_whole_vocabulary(tmp_path):
    table = random_table(2, 4, contexts=False)
    model, links = with_suffixes(lmcore.load(written(tmp_path, render(table, 4))).model)
    totals = np.concatenate([part.totals for part in masses(model, links)])
    words = [word for word in model.vocabulary if word != "<s>"]
    for n in (1, 2, 3):
        nodes = np.arange(*model.trie.bounds[n - 1 : n + 1])
        for node, ids in zip(nodes, model.trie.spell(nodes, n), strict=True):
            context = tuple(model.vocabulary[word] for word in ids)
            expected = sum(10 ** log10(table, (*context, word)) for word in words)
            assert totals[node] == pytest.approx(expected, rel=1e-5)


def test_a_model_with_no_arpa_form_is_sampled(cli, tmp_path):
    lm = toy()
    heavy = replace(lm.model, backoff=lm.model.backoff + np.float32(0.1))
    for model, status in (lm.model, 0), (heavy, 1):
        replace(lm, model=LinearMixture.of([lm.model, model])).save(tmp_path / "m.lm")
        assert cli("check", tmp_path / "m.lm").status == status


def test_it_reads_every_byte_of_a_native_file(cli, tmp_path):
    toy().save(path := tmp_path / "m.lm")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    for command in ["check", path], ["convert", path, tmp_path / "m.arpa"]:
        outcome = cli(*command)
        assert outcome.status == 2
        assert "damaged" in outcome.err
