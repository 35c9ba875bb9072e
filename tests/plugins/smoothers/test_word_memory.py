from dataclasses import replace

import numpy as np
import pytest

import lmcore
from lmcore import Corpus, Histories, Smoother, Training
from lmcore.components.scores import Scores
from lmcore.experiment.fair import Fair
from lmcore.mixing.smoother import Mixing
from lmcore.ngrams.linear import LinearMixture
from lmcore.ngrams.spelling import speller_of, spelt_distributions, spelt_log10
from lmcore.testing import toy_sentences
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import UNK
from lmcore.text.word_list import VocabularyLimits
from lmcore_plugins.smoothers.bursty import new_words

MEMORY = 150
BURSTY = {"use": "bursty", "order": 2, "memory": MEMORY, "folds": 0}


def with_names(sentences, seed):
    """Each run of 20 sentences has three names of its own, and a few words that never return."""
    random, lines = np.random.default_rng(seed), []
    for number, line in enumerate(toy_sentences(sentences, seed=seed)):
        name = f"name{seed}x{number // 20}x{random.integers(3)}"
        lines.append(f"{line} {name if random.random() < 0.8 else f'once{seed}x{number}'}")
    return lines


def training(min_count=1, valid=None):
    raw = read_corpus(with_names(300, 0))
    words = VocabularyLimits(min_count=min_count).choose(raw.vocabulary, raw.frequencies, None)
    return Training(raw.recode(words), read_corpus(valid or with_names(300, 1)))


@pytest.fixture(scope="module", params=[1, 2], ids="min_count={}".format)
def model(request):
    return training(request.param).fit(Smoother.parse(BURSTY))


@pytest.fixture(scope="module")
def text(model):
    text = read_corpus([*with_names(15, 2), "<unk> n0 <unk>", *with_names(45, 2)])
    text = replace(text, documents=np.union1d(text.documents, text.sentences[50]))
    return text.recode(model.vocabulary)


def test_a_new_word_is_likelier_when_it_returns(model, text):
    plain = Scores.of(replace(model, word_memory=None), text)
    scores = Scores.of(model, text)
    assert np.array_equal(scores.log10, plain.log10)
    assert scores.log10_spelt.sum() > plain.log10_spelt.sum() + 20
    long = "z" * 900  # its spelling is too unlikely for a float
    twice = Scores.of(model, read_corpus([f"n0 {long}", f"n0 {long}"])).log10_spelt
    assert -np.inf < twice[2] < -400 and twice[6] > -3


@pytest.mark.parametrize("corrected", [False, True])
def test_all_strings_sum_to_one_and_both_functions_agree(model, text, corrected):
    model = Fair(model, 0.1, 1) if corrected else model
    text = text.recode(model.vocabulary)
    histories = Histories(text, text.positions)
    rows, new = spelt_distributions(model, histories)
    assert new.nnz and not new[:, [UNK]].nnz
    np.testing.assert_allclose(rows.sum(1) + new.sum(1), 1, atol=1e-5)
    expected, speller = [], speller_of(model.vocabulary)
    for row, held, at in zip(rows, new.toarray(), text.positions, strict=True):
        found, own = row[text.tokens[at]], text.original.tokens[at]
        if text.tokens[at] == UNK and own != UNK:
            found = found * 10 ** speller.log10(text.original.vocabulary[own] + "\n")[0] + held[own]
        expected.append(found)
    spelt = Scores.of(model, text).log10_spelt[text.positions]
    np.testing.assert_allclose(10**spelt, expected, rtol=1e-4)


def test_only_the_earlier_words_within_reach_count(model, text):
    whole = Scores.of(model, text)
    starts = Histories(text, text.positions).document_starts()
    for at, start in list(zip(text.positions, starts, strict=True))[::3]:
        span = slice(max(start, at - MEMORY), at + 1)
        own = Corpus.of(text.original.vocabulary, [text.original.tokens[span]])
        history = Histories(own.recode(model.vocabulary), own.documents[1:] - 1)
        found = spelt_log10(model, history, whole.log10[[at]])
        assert found[0] == pytest.approx(whole.log10_spelt[at], abs=1e-9)
        if at % 10 == 0:
            own.tokens[-1] = UNK
            hidden = Histories(own.recode(model.vocabulary), history.positions)
            one, other = (
                spelt_distributions(model, h) for h in (hidden, Histories(text, at[None]))
            )
            np.testing.assert_allclose(one[0], other[0], rtol=1e-5)
            np.testing.assert_allclose(one[1].toarray(), other[1].toarray(), rtol=1e-5)


def test_the_kernels_match_a_plain_version(model, text):
    histories, ids = Histories(text, text.positions[::-1]), text.original.tokens
    held, found = new_words.read(histories, MEMORY, model.word_memory.last_words)
    asked = np.where(text.tokens == UNK, ids, UNK)[histories.positions].astype(np.int32)
    cached = new_words._probabilities(*held, asked)
    assert (cached > 0).any(axis=0).all()
    for i, (at, start) in enumerate(
        zip(histories.positions, histories.document_starts(), strict=True)
    ):
        first, caches = max(start, at - MEMORY), np.zeros((4, len(text.original.vocabulary)))
        unknown = [p for p in range(first, at) if text.tokens[p] == UNK]
        spelt = [p for p in unknown if ids[p] != UNK]
        for p in spelt:
            follows = p > first and ids[p - 1] == ids[at - 1]
            whole, again = 1 / (at - p + 1000), caches[1, ids[p]] > 0
            caches[:, ids[p]] += (at - p + 50) ** -2.0, whole, whole * follows, whole * again
        totals = caches.sum(axis=1)
        np.testing.assert_allclose(cached[i] * totals, caches[:, asked[i]])
        assert np.array_equal(found.support[i, 1:5] > 0, totals > 0)
        recurred = len(spelt) - len(set(ids[spelt]))
        assert np.exp(found.features[i, 3]) == pytest.approx(
            (recurred + 0.5) / (len(unknown) + 4), 1e-5
        )


def test_the_memory_is_saved(model, text, tmp_path):
    lmcore.LanguageModel(model).save(tmp_path / "m.lm")
    loaded = lmcore.load(tmp_path / "m.lm").model
    assert np.array_equal(Scores.of(loaded, text).log10_spelt, Scores.of(model, text).log10_spelt)


def test_a_linear_mixture_has_no_memory(model, text):
    mixed = LinearMixture.of([model, model])
    expected = Scores.of(replace(model, word_memory=None), text).log10_spelt
    assert not mixed.remembers_words
    np.testing.assert_allclose(Scores.of(mixed, text).log10_spelt, expected, atol=1e-6)


def test_the_option_changes_only_the_memory():
    data = training()
    on, off = (data.fit(Smoother.parse(BURSTY | {"new_words": x})) for x in (True, False))
    assert on.remembers_words and not off.remembers_words
    assert np.array_equal(on.score(data.valid), off.score(data.valid))


def test_a_model_over_bursty_keeps_the_memory():
    class Above(Mixing):
        name = "above"

        def own_parts(self, data):
            return []

    assert training().fit(Above(base=BURSTY, folds=0)).remembers_words


@pytest.mark.parametrize("valid", [[f"n0 <unk> v{n % 3}" for n in range(200)], ["n0 a a v0"]])
def test_there_is_no_memory_without_new_words_to_fit_it_on(valid):
    assert not training(valid=valid).fit(Smoother.parse(BURSTY)).remembers_words
