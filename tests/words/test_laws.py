import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import optimize, special, stats

from lmcore.text.reader import read_corpus
from lmcore.words.laws import (
    EDCM,
    LAWS,
    BetaNegativeBinomial,
    Binomial,
    GeneralBetaNegativeBinomial,
    Geometric,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from lmcore.words.occurrences import Occurrences, document_counts

X = np.arange(30)
EXAMPLES = [
    (Binomial(50, 0.1), stats.binom(50, 0.1)),
    (Poisson(2.5), stats.poisson(2.5)),
    (Geometric(0.3), stats.nbinom(1, 0.3)),
    (NegativeBinomial(0.4, 0.7), stats.nbinom(0.4, 0.3)),
    (BetaNegativeBinomial(3.0), stats.betanbinom(3, 1, 1)),
    (GeneralBetaNegativeBinomial(2.0, 0.6, 3.5), stats.betanbinom(2, 3.5, 0.6)),
]


def beta_negative_binomial(r, a, b, documents, seed=0):
    random = np.random.default_rng(seed)
    size = documents, len(r)
    return random.negative_binomial(r, random.beta(b, a, size).clip(1e-9))


@pytest.fixture(scope="module")
def mixed():
    """Counts with every sort of spread, from under-dispersed to heavy-tailed."""
    random = np.random.default_rng(1)
    heavy = beta_negative_binomial(np.array([0.05, 0.5, 3, 40]), 2.0, 3.0, 300)
    lighter = random.negative_binomial([0.1, 1, 8], [0.2, 0.5, 0.7], (300, 3))
    return np.column_stack([heavy, lighter, random.binomial(2, 0.1, 300), np.arange(300) == 7])


@pytest.mark.parametrize(("law", "peer"), EXAMPLES, ids=lambda law: getattr(law, "name", ""))
def test_laws_and_their_ratios_equal_scipys(law, peer):
    assert law.pmf(X) == pytest.approx(peer.pmf(X), rel=1e-9)
    assert law.ratio(X) == pytest.approx(peer.pmf(X + 1) / peer.pmf(X), rel=1e-9)


def test_general_bnb_with_fractional_r_is_a_beta_mixture_of_negative_binomials():
    mixture = [
        stats.beta(1.5, 4).expect(lambda b, x=x: stats.nbinom.pmf(x, 0.3, 1 - b)) for x in X[:3]
    ]
    assert GeneralBetaNegativeBinomial(0.3, 1.5, 4.0).pmf(X[:3]) == pytest.approx(mixture)
    bnb = BetaNegativeBinomial(0.3)
    assert GeneralBetaNegativeBinomial(0.3, 1.0, 1.0).pmf(X) == pytest.approx(bnb.pmf(X))


def test_fits_recover_known_parameters():
    random, size = np.random.default_rng(0), (40_000, 3)
    r, p = np.array([0.1, 0.7, 5]), np.array([0.2, 0.5, 0.7])

    def fit(law, counts):
        return law.fit(Occurrences.of(counts))

    assert fit(Poisson, random.poisson(r, size)).mean == pytest.approx(r, rel=0.05)
    assert fit(Geometric, random.geometric(p, size) - 1).p == pytest.approx(p, rel=0.02)
    binomial = fit(Binomial, random.multinomial(40, p / p.sum(), size[0]))
    assert (binomial.trials == 40).all() and binomial.p == pytest.approx(p / p.sum(), rel=0.01)
    found = fit(NegativeBinomial, random.negative_binomial(r, p, size))
    assert found.r == pytest.approx(r, rel=0.06) and found.beta == pytest.approx(1 - p, rel=0.06)
    found = fit(BetaNegativeBinomial, beta_negative_binomial(r, 1, 1, size[0]))
    assert found.r == pytest.approx(r, rel=0.05)
    found = fit(GeneralBetaNegativeBinomial, beta_negative_binomial(r, 20, 3, 200_000))
    assert np.array([found.r, found.a, found.b]) == pytest.approx(
        np.array([r, [20] * 3, [3] * 3]), rel=0.1
    )


@pytest.mark.parametrize(
    ("law", "build", "starts"),
    [
        (Poisson, Poisson, [[0]]),
        (Geometric, lambda odds: Geometric(1 / (1 + odds)), [[0]]),
        (NegativeBinomial, lambda r, mean: NegativeBinomial(r, mean / (mean + r)), [[0, 0]]),
        (BetaNegativeBinomial, BetaNegativeBinomial, [[0]]),
        (GeneralBetaNegativeBinomial, GeneralBetaNegativeBinomial, [[-1, 1, 1], [4, 5, 10]]),
    ],
    ids=lambda law: getattr(law, "name", ""),
)
def test_a_numerical_optimiser_finds_the_same_likelihood(mixed, law, build, starts):
    data = Occurrences.of(mixed)
    for ours, column in zip(law.fit(data).log_likelihood(data), mixed.T, strict=True):
        x, documents = np.unique(column, return_counts=True)

        def cost(logs, x=x, documents=documents):
            return -build(*np.exp(logs)).log_pmf(x) @ documents

        search = {"method": "Nelder-Mead", "bounds": [(-15, 11.5)] * len(starts[0])}
        best = min(optimize.minimize(cost, start, **search).fun for start in starts)
        assert -best - 1e-3 < ours < -best + 0.05


def test_bnb_on_one_document_is_equation_5():
    x = np.array([1, 2, 10, 5000])
    assert BetaNegativeBinomial.fit(Occurrences.of(x[None])).r == pytest.approx(
        (x * (x + 1)) ** 0.5
    )


@pytest.mark.parametrize("law", LAWS)
def test_absent_constant_and_repeated_words_fit_as_they_do_alone(law, mixed):
    counts = np.column_stack([np.zeros(300, int), mixed, np.full(300, 3), mixed[::-1, :2]])
    data = Occurrences.of(counts)
    together = law.fit(data).log_likelihood(data)
    assert np.isfinite(together).all() and together[0] == pytest.approx(0, abs=1e-5)
    for word, expected in enumerate(together):
        alone = data.select(np.arange(len(data)) == word)
        assert law.fit(alone).log_likelihood(alone)[0] == pytest.approx(expected, abs=1e-4)


def test_histograms_and_blocks_match_plain_counting():
    corpus = read_corpus(["a b a", "c a", "", "b", "", "a a c c a b b"])
    ids = corpus.vocabulary.ids("abc")
    assert document_counts(corpus).toarray()[:, ids].tolist() == [[3, 1, 1], [0, 1, 0], [3, 2, 2]]
    blocks = document_counts(corpus, block=3)
    expected = [[1, 1, 0], [2, 0, 1], [0, 1, 0], [2, 0, 1], [1, 2, 1]]
    assert blocks.toarray()[:, ids].tolist() == expected
    data = Occurrences.of(blocks)
    assert data.lengths.tolist() == [2, 3, 1, 3, 4]
    for word, column in zip(ids, zip(*expected, strict=True), strict=True):
        assert Counter(dict(enumerate(data.histogram(word)))) == Counter(column)


def test_edcm_bounds_the_dirichlet_multinomial_and_equals_it_without_repeats():
    beta = np.array([0.01, 0.03, 0.002])
    for x in ([1, 0, 1], [4, 0, 2]):
        ours = EDCM(beta).log_likelihood(Occurrences.of(np.array([x])))
        exact = stats.dirichlet_multinomial.logpmf(x, beta, sum(x))
        assert exact - (0.03 if max(x) > 1 else 1e-9) < ours <= exact + 1e-9
    multinomial = Multinomial(beta / beta.sum())
    assert multinomial.log_likelihood(Occurrences.of(np.array([x]))) == pytest.approx(
        stats.multinomial.logpmf(x, sum(x), multinomial.p)
    )


def test_edcm_fit_recovers_beta_and_agrees_with_an_optimiser(mixed):
    random = np.random.default_rng(0)
    beta = np.tile([0.005, 0.02], 200)
    data = Occurrences.of(random.multinomial(40, random.dirichlet(beta, 2000)))
    assert EDCM.fit(data).beta.reshape(-1, 2).mean(axis=0) == pytest.approx(beta[:2], rel=0.05)
    data = Occurrences.of(mixed)
    best = optimize.minimize(lambda logs: -EDCM(np.exp(logs)).log_likelihood(data), [0] * len(data))
    assert EDCM.fit(data).beta == pytest.approx(np.exp(best.x), rel=1e-2)


def test_edcm_marginal_is_the_sum_over_documents_and_is_bursty_only_at_first():
    def marginal_of_first(beta, length):  # with the factor 1 / (n - x)! that the paper lacks
        x = np.arange(length + 1)
        logs = special.gammaln(sum(beta[1:]) + length - x) - special.gammaln(length - x + 1)
        return special.softmax(logs + np.append(0, np.log(beta[0] / x[1:])))

    law, length = EDCM(np.array([0.003, 0.002, 0.004])), 6
    sums = np.zeros(length + 1)
    for x in itertools.product(range(length + 1), repeat=3):
        if sum(x) == length:
            sums[x[0]] += np.exp(law.log_likelihood(Occurrences.of(np.array([x]))))
    assert marginal_of_first(law.beta, length) == pytest.approx(sums / sums.sum(), rel=0.02)
    marginal = marginal_of_first([0.1, 30], 100)
    rises = np.diff(marginal[1:] / marginal[:-1]) > 0
    assert rises[:5].all() and not rises[50:].any()
