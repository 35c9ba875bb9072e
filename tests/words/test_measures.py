import numpy as np
import pytest
from scipy.integrate import quad

from lmcore.words import laws, measures
from lmcore.words.measures import GeneralisedZipf, frequency_spectrum
from lmcore.words.occurrences import Occurrences

M = np.array([1, 2, 7, 300, 100_000])


@pytest.mark.parametrize(
    ("law", "level"),
    [
        (laws.Binomial(200, 0.1), -1),
        (laws.Poisson(2.0), -1),
        (laws.Geometric(0.3), -1),
        (laws.NegativeBinomial(1.5, 0.5), -1),
        (laws.NegativeBinomial(0.9, 0.5), 0),
        (laws.BetaNegativeBinomial(12.0), 0),
        (laws.GeneralBetaNegativeBinomial(0.8, 3.0, 2.0), 0),
        (laws.GeneralBetaNegativeBinomial(5.0, 5.0, 3.0), 11),  # (n + 5)² / ((n + 1) (n + 13))
    ],
)
def test_the_ratio_test_gives_the_papers_verdicts(law, level):
    assert measures.burstiness_level(law.ratio(np.arange(100))) == level


def test_observed_measures_on_a_small_histogram():
    data = Occurrences.of(np.array([[0, 0, 0, 0, 1, 1, 3, 3]]).T)
    histogram = data.histogram(0)
    assert measures.church_gale(data) == [2]
    assert measures.observed_ratios(histogram) == pytest.approx([0.5, 0, np.nan, 0], nan_ok=True)
    assert measures.observed_continuation(histogram) == pytest.approx([0.5, 0.5, 1, 0])
    assert measures.normalisation_l(3) == 0.75
    assert measures.normalisation_b(3, frequency=8, documents=4) == 1 - 9 / 16


def test_scattered_words_have_concentration_one_whatever_their_frequency_or_the_lengths():
    random = np.random.default_rng(0)
    counts = random.multinomial(random.geometric(0.01, 4000), [0.002, 0.02, 0.978])
    packed = np.where(np.arange(4000) % 200 == 0, 10, 0)
    found = measures.concentration(Occurrences.of(np.column_stack([counts, packed])))
    assert found[:3] == pytest.approx(1, rel=0.05) and found[3] > 9


def test_zipf_and_the_bnb_are_members_of_the_family():
    assert GeneralisedZipf().share(M) == pytest.approx(1 / (M * (M + 1)), rel=1e-8)
    bnb = laws.BetaNegativeBinomial(0.4)
    assert GeneralisedZipf(beta=0.4).share(M) == pytest.approx(bnb.pmf(M - 1), rel=1e-8)


@pytest.mark.parametrize(("beta", "gamma", "delta"), [(1.3, 0.5, 0.7), (3.9, -2.1, 3.9), (2, 3, 1)])
def test_shares_equal_equation_2_as_printed(beta, gamma, delta):
    def integral(power, exponent):
        def term(x):
            return np.log1p(x) ** (gamma - 1) * x**power * (1 + x) ** -exponent

        return quad(term, 0, 1)[0] + quad(term, 1, np.inf)[0]

    expected = [integral(delta, m + beta + 1) / integral(delta - 1, beta + 1) for m in M[:3]]
    assert GeneralisedZipf(beta, gamma, delta).share(M[:3]) == pytest.approx(expected, rel=1e-5)


def test_the_family_fits_a_simulated_spectrum():
    random = np.random.default_rng(0)
    frequencies = 1 + random.negative_binomial(2, random.uniform(1e-9, 1, 50_000))
    m, words = frequency_spectrum(np.append(frequencies, 0))
    assert words.sum() == 50_000
    fitted, true = GeneralisedZipf.fit(m, words), GeneralisedZipf(beta=2)
    assert fitted.share(M[:4]) == pytest.approx(true.share(M[:4]), rel=0.06)
    assert fitted.log_share(m) @ words >= true.log_share(m) @ words
