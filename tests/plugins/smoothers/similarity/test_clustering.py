from itertools import permutations

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import xlogy

from lmcore import Thesaurus
from lmcore.testing import toy_training
from lmcore_plugins.smoothers.similarity.clustering import (
    ELSEWHERE,
    SIZE_PENALTY,
    both_sides,
    cluster,
    exchange,
)
from lmcore_plugins.smoothers.similarity.neighbours import lists_of


def likelihood(of, bigrams):
    members = np.eye(of.max() + 1)[of]
    joint = members.T @ bigrams @ members
    f = [xlogy(x, x).sum() for x in (joint, joint.sum(axis=0), joint.sum(axis=1))]
    return f[0] - f[1] - f[2]


def prior(word, of, votes):
    members = np.sum(np.delete(of, word) == of[word]) + 0.5
    share = votes[word, of == of[word]].sum() * np.sum(of >= 2) / ELSEWHERE
    return np.log(share + members) - SIZE_PENALTY * np.log(members)


@pytest.mark.parametrize("seed", range(8))
def test_each_exchange_is_the_best_move(seed, monkeypatch):
    if seed % 2:  # as in a long text, whose counts are past the table
        monkeypatch.setattr("lmcore_plugins.smoothers.similarity.clustering._TABULATED", 20)
    random = np.random.default_rng(seed)
    bigrams = random.integers(1, 8, (14, 14)) * (random.random((14, 14)) < 0.3)
    bigrams[13], bigrams[:, 13] = 0, 0  # only its neighbours can place this word
    votes = random.dirichlet([0.2] * 14, 14).astype("f4") * (1 - np.eye(14))
    start = np.array([0, 1, *range(2, 6), *random.integers(2, 6, 8)])
    expected, moves = start.copy(), np.tile(np.arange(2, 14), 2)
    for word in moves:
        moved = [np.where(np.arange(14) == word, group, expected) for group in range(2, 6)]
        scores = [likelihood(of, bigrams) + prior(word, of, votes) for of in [expected, *moved]]
        expected = [expected, *moved][np.argmax(np.round(scores, 5))]
    found = exchange(start, both_sides(csr_array(bigrams)), lists_of(csr_array(votes)), moves, 2)
    assert found.tolist() == expected.tolist() != start.tolist()


def test_groups_follow_the_thesaurus_and_leave_other_words_apart():
    data, _ = toy_training()
    vocabulary = data.vocabulary
    families = [vocabulary.words[start : start + 4] for start in (40, 60, 80)]
    pairs = [(a, b, 0.5) for family in families for a, b in permutations(family, 2)]
    (of,) = cluster(data, Thesaurus.from_pairs(vocabulary, pairs), [40], 0)
    for family in families:
        (group,) = set(of[vocabulary.ids(family)])
        assert set(np.flatnonzero(of == group)) <= {vocabulary.index[a] for a, _, _ in pairs}
    assert of[:19].tolist() == list(range(19))  # the special and the commonest words are alone
    assert of[19:].min() == 19


def test_refining_finds_the_word_classes_of_the_text():
    data, _ = toy_training()
    empty = Thesaurus.from_pairs(data.vocabulary, [])
    tags = np.array([ord(word[0]) for word in data.vocabulary])

    def purity(passes):
        (of,) = cluster(data, empty, [12], passes)
        return sum(np.bincount(tags[of == group]).max() for group in set(of)) / len(of)

    assert purity(0) < 0.7
    assert purity(3) > 0.85


def test_a_size_that_would_join_no_words_is_left_out():
    data, _ = toy_training()
    assert len(cluster(data, Thesaurus.from_pairs(data.vocabulary, []), [5, 900], 0)) == 1


@pytest.mark.parametrize("passes", [0, 2])
def test_words_past_the_embedded_ones_join_their_neighbours(passes, monkeypatch):
    monkeypatch.setattr("lmcore_plugins.smoothers.similarity.clustering.EMBEDDED", 60)
    data, _ = toy_training()
    words = data.vocabulary.words[3:]
    pairs = [(a, b, 1.0) for a in words for b in words[:60] if a[0] == b[0]]
    (of,) = cluster(data, Thesaurus.from_pairs(data.vocabulary, pairs), [6], passes)
    tags = np.array([ord(word[0]) for word in data.vocabulary])
    assert sum(np.bincount(tags[of == group]).max() for group in set(of)) > 0.95 * len(of)
