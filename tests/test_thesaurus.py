import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from lmcore import Thesaurus, Vocabulary
from lmcore.similarity.pairs import lookup, pair_counts
from lmcore.storage import container
from training_text import training_of

WORDS = Vocabulary.of(["thé", "café", "eau", "vin"])
PAIRS = [("thé", "eau", 0.2), ("thé", "café", 0.9), ("thé", "vin", 0.2), ("eau", "vin", 1)]


def test_pairs_are_cleaned_and_listed_nearest_first():
    noise = [("thé", "café", 0.1), ("thé", "thé", 1), ("thé", "lait", 1), ("vin", "eau", -1)]
    thesaurus = Thesaurus.from_pairs(WORDS, PAIRS + noise)
    assert thesaurus.neighbours("thé") == [("café", 0.9), ("eau", 0.2), ("vin", 0.2)]
    assert thesaurus.neighbours("vin") == thesaurus.neighbours("lait") == []
    assert thesaurus.top(2).neighbours("thé") == [("café", 0.9), ("eau", 0.2)]


def test_a_word_without_neighbours_counts_against_coverage():
    coverage = Thesaurus.from_pairs(WORDS, PAIRS).coverage(np.array([9, 9, 9, 5, 2, 1, 0]))
    assert (coverage.covered, coverage.words, coverage.types) == (2, 3, pytest.approx(2 / 3))
    assert coverage.tokens == 6 / 8


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.eye(7), "diagonal"),
        (-np.eye(7, k=1), "negative"),
        (np.where(np.eye(7, k=1), np.nan, 0), "finite"),
        (np.zeros((7, 6)), "columns"),
    ],
)
def test_the_contract_is_checked(weights, message):
    with pytest.raises(ValueError, match=message):
        Thesaurus(WORDS, csr_array(weights))


def test_top_and_lookup_agree_with_dense_arrays():
    vocabulary = Vocabulary.of(map(str, range(47)))
    dense = random_array((50, 50), density=0.2, random_state=0).toarray() * (1 - np.eye(50))
    dense[:, :3] = 0
    top = Thesaurus(vocabulary, csr_array(dense)).top(8).weights
    assert np.array_equal(top.toarray(), dense * (dense >= np.sort(dense)[:, [-8]]))
    assert np.array_equal(lookup(top)(*np.indices((50, 50)).reshape(2, -1)), top.toarray().ravel())


def test_it_survives_saving(tmp_path):
    container.write(tmp_path / "t.lm", Thesaurus.from_pairs(WORDS, PAIRS))
    assert container.read(tmp_path / "t.lm").top(1).neighbours("thé") == [("café", 0.9)]


def test_windows_stay_inside_sentences():
    data = training_of(["a b c d", "a c"])
    counts, at = pair_counts(data, 2).toarray(), data.vocabulary.index
    assert counts[at["a"], at["c"]] == 2
    assert counts[at["a"], at["d"]] == counts[at["d"], at["a"]] == 0
    assert not counts[:, at["<s>"]].any() and not counts[at["</s>"]].any()
