import json
import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

import lmcore
from arpa_samples import all_sums, entries_of, log10, random_table, render, toy, written
from lmcore.ngrams.editing import with_suffixes
from lmcore.ngrams.masses import context_probabilities
from lmcore.ngrams.pruning import removal_costs
from lmcore.testing import toy_sentences

TEST = list(filter(None, toy_sentences(80, seed=7)))


def brute_force_cost(table, words, ngram, history):
    """Remove one n-gram, normalise its context again, and sum over the vocabulary."""
    context = ngram[:-1]
    before = {word: 10 ** log10(table, (*context, word)) for word in words}
    lower = {word: 10 ** log10(table, (*context[1:], word)) for word in words}
    listed = {word for word in words if (*context, word) in table} - {ngram[-1]}
    weight = (1 - sum(map(before.get, listed))) / (1 - sum(map(lower.get, listed)))
    unlisted = set(words) - listed
    divergence = sum(before[w] * math.log(before[w] / (weight * lower[w])) for w in unlisted)
    return history[context] * divergence


@pytest.fixture(scope="module", params=["kneser-ney", "good-turing"])
def small(request, tmp_path_factory):
    lm = toy(sentences=60, smoother=request.param)
    table = entries_of(lm, tmp_path_factory.mktemp("small"))
    words = [word for word in lm.vocabulary if word != "<s>"]
    # The file lists the n-grams in the order of their nodes.
    history = dict(zip(table, context_probabilities(*with_suffixes(lm.model)), strict=False))
    return lm, table, {g: brute_force_cost(table, words, g, history) for g in table if len(g) > 1}


@pytest.mark.parametrize("order", [2, 3, 4])
def test_context_probabilities_equal_those_of_the_dense_chain(tmp_path, order):
    lm = lmcore.train(["a b a c", "a b b", "c a b a", "b", "a a a b c <unk>"], order=order)
    table = entries_of(lm, tmp_path)
    chain = {("<s>",): 1.0}
    for _ in range(80):
        before, chain = chain, Counter()
        for (history, mass), word in product(before.items(), set(lm.vocabulary) - {"<s>"}):
            after = ("<s>",) if word == "</s>" else (*history, word)[1 - order :]
            chain[after] += mass * 10 ** log10(table, (*history, word))
    contexts = [ngram for ngram in table if len(ngram) < order]
    expected = [sum(mass for h, mass in chain.items() if h[-len(g) :] == g) for g in contexts]
    found = context_probabilities(*with_suffixes(lm.model), tolerance=1e-8, most_steps=200)
    assert found == pytest.approx(expected, abs=1e-5)


def test_costs_equal_brute_force(small):
    lm, _, expected = small
    costs = removal_costs(*with_suffixes(lm.model))[len(lm.vocabulary) :]
    assert costs == pytest.approx(list(expected.values()), rel=1e-3, abs=1e-7)


@pytest.mark.parametrize("threshold", [1e-4, 2e-3])
def test_a_threshold_keeps_the_costly_with_their_contexts_and_suffixes(small, tmp_path, threshold):
    lm, table, costs = small
    costly = [ngram for ngram, cost in costs.items() if math.expm1(cost) >= threshold]
    expected = {part for g in costly for part in (g, g[1:], g[:-1]) if len(part) > 1}
    pruned = lmcore.prune(lm, threshold=threshold)
    kept = entries_of(pruned, tmp_path)
    assert 0 < len(expected) < len(costs)
    assert {ngram for ngram in kept if len(ngram) > 1} == expected
    assert all(values[0] == table[ngram][0] for ngram, values in kept.items())
    assert all_sums(pruned, table) == pytest.approx(1, abs=1e-5)


def test_sizes_are_exact_and_load_in_kenlm(tmp_path, kenlm):
    lm = toy(order=5, sentences=600)
    whole, words = len(lm.model.trie), len(lm.vocabulary)
    for size in words, words + 1, words + 200, whole // 3, whole:
        pruned = lmcore.prune(lm, size=size)
        assert len(entries_of(pruned, tmp_path)) == size
        assert lmcore.check(tmp_path / "entries.arpa", tolerance=1e-5).ok
        theirs = kenlm.Model(str(tmp_path / "entries.arpa"))
        assert list(map(theirs.score, TEST)) == pytest.approx(pruned.score_many(TEST), abs=1e-4)
    assert np.array_equal(lmcore.prune(lm, size=10 * whole).score_many(TEST), lm.score_many(TEST))


def test_a_size_may_be_written_with_an_exponent():
    assert len(lmcore.prune(toy(), size=3e2).model.trie) == 300


def test_a_model_with_gaps_keeps_its_sums(tmp_path):
    table = random_table(4, 4, contexts=False)
    lm = lmcore.load(written(tmp_path, render(table, 4)))
    pruned = lmcore.prune(lm, size=80)
    kept = entries_of(pruned, tmp_path)
    contexts = {ngram[:-1] for ngram in kept if len(ngram) == 2}
    assert contexts
    assert all_sums(pruned, contexts) == pytest.approx(all_sums(lm, contexts), rel=1e-5)


def test_a_context_that_saw_every_word(tmp_path):
    lm = lmcore.train(["a a b b <unk> a <unk> b a", "b <unk> <unk>", "a", "<unk> b"] * 3, order=3)
    table = entries_of(lm, tmp_path)
    for size in range(len(lm.vocabulary), len(table)):
        assert all_sums(lmcore.prune(lm, size=size), table) == pytest.approx(1, abs=1e-5)


def test_other_kinds_of_model_are_refused():
    with pytest.raises(lmcore.InputError, match="only a table of n-grams"):
        lmcore.prune(lmcore.mix([toy(2), toy(3)], weights=[0.5, 0.5]), size=500)


def test_command(cli, tmp_path):
    toy(lowercase=True).save(model := tmp_path / "m.lm")
    valid, out = written(tmp_path, "\n".join(TEST), "valid.txt"), tmp_path / "small.lm"
    found = json.loads(
        cli("prune", model, "--size", 300, "--save", out, "--valid", valid, "--json").out
    )
    assert found["after"]["ngrams"] == 300 < found["before"]["ngrams"]
    assert found["after"]["log10"] == pytest.approx(lmcore.load(out).score_many(TEST).sum())
    assert lmcore.load(out).preprocessor.lowercase
    for flags, message in [
        ([], "either"),
        (["--size", 300, "--threshold", 1e-7], "either"),
        (["--size", 5], "at least"),
        (["--threshold", "nan"], "such as 1e-7"),
    ]:
        outcome = cli("prune", model, "--save", out, *flags)
        assert outcome.status == 2
        assert message in outcome.err
