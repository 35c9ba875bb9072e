"""The README's perplexities on Penn Treebank."""

import pytest

import lmcore


def test_the_readmes_perplexities_on_penn_treebank(ptb):
    models = {
        "kn": "kneser-ney",
        "similarity": "similarity",
        "bursty": {"use": "bursty", "base": "similarity"},
    }
    corpus = {part: ptb / f"{part}.txt" for part in ("train", "valid", "test")}
    table = {"corpus": corpus, "models": models, "evaluators": ["perplexity"], "controls": False}
    results = lmcore.compare(table, order=5)
    assert results["kn"]["perplexity"] == pytest.approx(141.19, abs=0.005)
    # These two are fitted by gradient descent, which ends a little elsewhere on each processor.
    assert results["similarity"]["perplexity"] == pytest.approx(109.2, rel=0.005)
    assert results["bursty"]["perplexity"] == pytest.approx(87.5, rel=0.005)
