import json
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

import lmcore
from lmcore import Histories, InputError, LanguageModel, Model, Vocabulary
from lmcore.ngrams import distilling
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.distilling import distilled
from lmcore.ngrams.editing import with_suffixes
from lmcore.ngrams.masses import context_probabilities, ngram_probabilities
from lmcore.ngrams.pruning import entropy_prune
from lmcore.text.vocabulary import BOS, EOS

WORDS = Vocabulary.of("abcdefg")
IDS = [number for number in range(len(WORDS)) if number != BOS]


@dataclass(eq=False)
class Outside(Model):
    """A third party's model: it defines only `probabilities`, and is no back-off table."""

    order: int = 3
    predicts_end: bool = True
    vocabulary = WORDS

    def __post_init__(self):
        random, size = np.random.default_rng(0), len(WORDS)
        near, far = random.normal(size=(2, size + 1, size))
        far[-1] = 0  # PAD
        weights = np.exp(near[None] + 0.7 * far[:, None] * (self.order > 2))
        weights[..., BOS] = 0
        weights[..., EOS] *= 2 * self.predicts_end
        self.table = weights / weights.sum(-1, keepdims=True)

    def probabilities(self, histories, words):
        last = histories.last(2)
        return self.table[last[:, 0], last[:, 1] if self.order > 1 else -1, words]


def after(model, history):
    return model.distributions(Histories.of(model.vocabulary, [history]))[0]


@cache
def history_shares(model):
    """How often each pair of last words comes up in the model's text, by plain iteration."""
    shares, row = {(BOS,): 1.0}, cache(lambda history: after(model, history))
    for _ in range(60):
        following = defaultdict(float)
        for history, share in shares.items():
            for word in IDS:
                following[(BOS,) if word == EOS else (history[-1], word)] += (
                    share * row(history)[word]
                )
        shares = following
    return shares


def divergence(teacher, table):
    return sum(
        share
        * sum(
            p * math.log(p / q)
            for p, q in zip(after(teacher, h), after(table, h), strict=True)
            if p
        )
        for h, share in history_shares(teacher).items()
    )


def ngrams_of(table):
    levels = range(1, table.order + 1)
    return [
        tuple(row) for n in levels for _, rows in table.trie.spelt_blocks(n, 999) for row in rows
    ]


def plain_table(teacher, ngrams):
    """The teacher's probability for each n-gram, and back-off weights that make the sums 1."""

    class Plain:
        vocabulary = WORDS

        def distributions(self, histories):
            return [row(tuple(histories.text.tokens[:-1]))]

    @cache
    def row(history):
        own = after(teacher, history)
        listed = np.array([(*history, word) in ngrams for word in range(len(WORDS))])
        if listed[IDS].all():
            return own
        lower = row(history[1:])
        return np.where(listed, own, lower * own[~listed].sum() / lower[~listed].sum())

    return Plain()


@pytest.fixture(scope="module")
def teacher():
    return Outside()


def test_with_room_for_every_ngram_the_table_is_the_teacher(teacher):
    assert divergence(teacher, distilled(teacher, 10_000)) < 1e-4


@pytest.mark.parametrize("size", [10, 60, 250])
def test_a_small_table_sums_to_one_and_beats_the_plain_one_with_its_ngrams(teacher, size):
    table = distilled(teacher, size)
    assert len(table.trie) == size and with_suffixes(table)[0] is table
    for history in history_shares(teacher):
        assert after(table, history).sum() == pytest.approx(1, abs=1e-5)
    plain = plain_table(teacher, set(ngrams_of(table)))
    assert divergence(teacher, table) < 0.99 * divergence(teacher, plain)


def test_refitting_gives_each_entry_its_share_of_the_teachers_text(teacher):
    """At the best fit, the table expects each of its n-grams as often as the teacher writes it."""
    table, errors = distilled(teacher, 120), defaultdict(float)
    for history, share in history_shares(teacher).items():
        for word, error in enumerate(after(teacher, history) - after(table, history)):
            for start in range(len(history) + 1):
                errors[(*history[start:], word)] += share * error
    assert max(abs(errors[ngram]) for ngram in ngrams_of(table)) < 1e-3


def test_ngram_probabilities_match_plain_iteration(teacher):
    table, links = with_suffixes(distilled(teacher, 120))
    expected = defaultdict(float)
    for history, share in history_shares(table).items():
        for word, probability in enumerate(after(table, history)):
            for start in range(len(history) + 1):
                expected[(*history[start:], word)] += share * probability
    found = ngram_probabilities(table, links, context_probabilities(table, links, 1e-9, 200))
    assert found == pytest.approx([expected[ngram] for ngram in ngrams_of(table)], abs=1e-6)


def test_missed_ngrams_are_those_whose_gain_passes_the_limit(teacher):
    table, contexts = distilled(teacher, 40), [h for h in history_shares(teacher) if len(h) == 2]
    expected = [
        [*h, word]
        for h in contexts
        for word, (p, q) in enumerate(zip(after(teacher, h), after(table, h), strict=True))
        if p and p * math.log(p / q) - p + q > 0.02
    ]
    least = np.full(len(contexts), 0.02)
    assert (
        expected
        and distilling.missed_ngrams(teacher, table, np.array(contexts), least).tolist() == expected
    )


@pytest.mark.parametrize("order", [1, 2])
def test_low_orders(order):
    teacher = Outside(order)
    table = distilled(teacher)
    assert table.order == order and divergence(teacher, table) < 1e-4


def test_a_teacher_with_no_end_gives_a_table_with_none():
    table = distilled(Outside(predicts_end=False), 200)
    assert not table.predicts_end and np.isfinite(table.log10[len(WORDS) :]).all()
    assert after(table, [BOS, 4]).sum() == pytest.approx(1, abs=1e-5)


@pytest.fixture(scope="module")
def texts(ptb, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("texts"), (ptb / "train.txt").read_text().splitlines()
    (folder / "train.txt").write_text("\n".join(lines[:1200]))
    (folder / "valid.txt").write_text("\n".join(lines[1200:1500]))
    (folder / "test.txt").write_text("\n".join(lines[1500:1800]))
    return folder


@pytest.fixture(scope="module")
def similar(texts):
    options = {"valid": texts / "valid.txt", "max_vocabulary": 600, "folds": 0, "groups": [30]}
    return lmcore.train(texts / "train.txt", 3, "similarity", **options)


def test_the_seed_decides_the_table_and_the_cores_do_not(similar, monkeypatch):
    monkeypatch.setattr(distilling, "_BATCH_TOKENS", 5000)
    tables = []
    for threads, seed in ("1", 0), ("3", 0), ("3", 1):
        monkeypatch.setenv("LMCORE_THREADS", threads)
        tables.append(lmcore.distill(similar, seed=seed).model.log10)
    assert np.array_equal(tables[0], tables[1]) and not np.array_equal(tables[0], tables[2])


@pytest.mark.parametrize("name", ["m.lm", "m.arpa", "m.klm"])
def test_the_command_writes_a_table_between_the_teacher_and_its_base(
    similar, texts, cli, tmp_path, name
):
    similar.save(source := tmp_path / "teacher.lm")
    done = cli(
        "distill", source, "--save", tmp_path / name, "--valid", texts / "test.txt", "--json"
    )
    teacher, base, table = json.loads(done.out).values()
    assert teacher["perplexity"] < table["perplexity"] < base["perplexity"]
    assert table["ngrams"] == base["ngrams"] == len(similar.model.base.trie)
    saved = lmcore.load(tmp_path / name).evaluate(texts / "test.txt")
    assert saved["perplexity"] == pytest.approx(table["perplexity"], rel=1e-4)
    assert lmcore.check(tmp_path / name).ok


def test_one_command_goes_from_text_to_a_quantised_trie(texts, cli, tmp_path):
    options = "--set", "size=4000", "--set", "base.folds=0", "--set", "base.groups=30"
    done = cli(
        *("train", texts / "train.txt", "--valid", texts / "valid.txt", "--max-vocabulary", 600),
        *("--smoother", "distilled", *options, "--quantize", 8, "--save", tmp_path / "m.klm"),
    )
    assert "its teacher" in done.err and "Kneser-Ney with 4,000 n-grams" in done.err
    assert sum(lmcore.load(tmp_path / "m.klm").model.details()["ngrams"]) == 4000


def test_a_table_distils_to_itself_or_to_less_loss_than_pruning(teacher):
    whole = distilled(teacher, 500)
    assert distilled(whole).log10 == pytest.approx(whole.log10, abs=1e-3)
    assert divergence(whole, distilled(whole, 80)) < divergence(
        whole, entropy_prune(whole, size=80)
    )


def test_a_mixture_is_distilled_from_the_ngrams_of_all_its_models(similar, texts):
    mixed = lmcore.mix(
        [similar, lmcore.train(texts / "valid.txt", 2, max_vocabulary=300)], weights=[0.6, 0.4]
    )
    table = lmcore.distill(mixed, valid=texts / "test.txt")
    found = table.recipe["distillation"]["valid"]
    assert isinstance(table.model, BackoffModel) and list(table.vocabulary) == list(
        mixed.vocabulary
    )
    assert found["student"]["perplexity"] < found["base"]["perplexity"]


@pytest.mark.parametrize("bits", [None, 4])
def test_a_kenlm_binary_gives_a_table_that_sums_to_one(teacher, tmp_path, bits):
    LanguageModel(distilled(teacher, 300)).save(tmp_path / "m.klm", quantize=bits)
    table = lmcore.distill(tmp_path / "m.klm")
    assert table.distributions(["", "a", "a b"]).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert table.score("a b c") == pytest.approx(
        lmcore.load(tmp_path / "m.klm").score("a b c"), 0.05
    )


def test_orders_with_no_ngrams():
    for smoother in "witten-bell", "mixture":
        table = lmcore.train(["a", "b", "a"], 6, "distilled", base=smoother)
        assert table.order == 6 and table.distribution("a").sum() == pytest.approx(1, abs=1e-5)


def test_refusals(similar, teacher, texts, cli, tmp_path):
    reader = Outside()
    reader.uses_document = True
    with pytest.raises(InputError, match="reads the whole document"):
        lmcore.distill(LanguageModel(reader))
    for size, message in (0, "at least 10"), (9, "at least 10"), (-1, "whole"), (50.5, "whole"):
        with pytest.raises(InputError, match=message):
            lmcore.distill(LanguageModel(teacher), size=size)
    with pytest.raises(InputError, match="lmcore distill"):
        similar.save(tmp_path / "m.arpa")
    done = cli(
        "train", texts / "train.txt", "--smoother", "similarity", "--save", tmp_path / "m.arpa"
    )
    assert done.status and "distilled" in done.err
