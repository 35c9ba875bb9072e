"""An experiment's splits: reading them, the smaller ones of a learning curve, and their facts."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.notices import quiet
from lmcore.experiment.config import Experiment
from lmcore.experiment.in_memory import Lines
from lmcore.experiment.settings import LearningCurve
from lmcore.held_out.fingerprints import also_in
from lmcore.held_out.splits import SHARE, Splits, hold_out, read_splits
from lmcore.options import listed
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate, unknown_word_warning
from lmcore.text.vocabulary import UNK

logger = logging.getLogger(__name__)

_PICK_SHARE = 1 / 3  # of the validation text
_CURVE_BLOCKS = 1000


def splits_of(experiment: Experiment) -> Splits:
    """The experiment's text. It does not depend on the models."""
    corpus, seed = experiment.corpus, experiment.settings.seed
    words = corpus.vocabulary.lines if isinstance(corpus.vocabulary, Lines) else corpus.vocabulary
    texts = corpus.train, corpus.valid, corpus.test
    splits = read_splits(*texts, corpus, "compare", vocabulary=words, seed=seed)
    if not (splits.test and len(splits.test.tokens)):
        raise InputError(
            f"{listed(corpus.train)[0]} is one sentence, so no test text can be split off. "
            "Give a test text, or split its lines with --sentences (sentences = true)."
        )
    return splits


def for_picking(valid: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    """The validation text in two: a grid fits weights on the first, and competes on the second."""
    return hold_out(valid, _PICK_SHARE, seed)


def training_sizes(train: Corpus, curve: LearningCurve) -> list[int]:
    """The numbers of words to train on, the largest first."""
    total, wanted = train.word_count, curve.sizes
    if too_large := [size for size in wanted if size > total]:
        raise InputError(
            f"learning_curve: {too_large[0]:,.0f} words are more than the {total:,} in training"
        )
    sizes = {max(round(size * total if size <= 1 else size), 1) for size in wanted}
    return sorted(sizes | {total} if curve.full or not sizes else sizes, reverse=True)


def reduced(splits: Splits, words: int, curve: LearningCurve, seed: int) -> Splits:
    """The splits at one size of the learning curve. The validation text shrinks too.

    If none was given, it comes from the training text that this size leaves unused.
    """
    train, valid, drawn_by = splits.train, splits.valid, None if curve.sample == "first" else seed
    if words >= train.word_count:
        return splits
    used = subset(train, words, drawn_by)
    ratio = curve.valid_ratio or (valid.word_count / train.word_count if valid else SHARE)
    if valid is None and not used.all():
        valid, ratio = train.select(~used), min(ratio, SHARE * train.word_count / words)
    valid = valid and valid.select(subset(valid, round(ratio * words), drawn_by))
    smaller, outer = train.select(used), (splits.valid,) if splits.valid else ()
    return replace(splits, train=smaller, valid=valid, whole=splits.whole and smaller, outer=outer)


def subset(text: Corpus, words: int, seed: int | None) -> np.ndarray:
    """Mark random blocks of sentences, or with no seed the first ones, just enough for `words`.

    The blocks are taken in the same order at every size, so the subset of 2,000 words includes
    all of the subset of 1,000.
    """
    lengths = text.lengths
    blocks = min(_CURVE_BLOCKS, len(lengths) // 20 + 1)
    turn = np.arange(blocks) if seed is None else np.random.default_rng(seed).permutation(blocks)
    shuffled = np.argsort(turn[np.arange(len(lengths)) * blocks // len(lengths)], kind="stable")
    keep = np.zeros(len(lengths), bool)
    keep[shuffled[: np.searchsorted(np.cumsum(lengths[shuffled]), words) + 1]] = True
    return keep


def facts_of(experiment: Experiment, splits: Splits) -> dict[str, Any]:
    """The `corpus` of the results. It warns of test text that was seen, or prepared otherwise."""
    train, test, picks = splits.train, splits.test, any(row.pick for row in experiment.rows)
    assert test
    texts, split_off = (
        {"train": train, "valid": splits.valid},
        ["test"] * (not experiment.corpus.test),
    )
    if not splits.valid and (picks or any(r.smoother.needs_validation() for r in experiment.rows)):
        with quiet(True):
            texts["valid"], split_off = splits.tuning().valid, ["valid", *split_off]
    if picks and (valid := texts["valid"]):
        texts["pick"] = judged = for_picking(valid, splits.seed)[1]
        if not len(judged.tokens):
            raise InputError("pick needs a validation text of two sentences or more")
    seen = also_in(test, train)
    overlap = {"sentences": int(seen.sum()), "words": int(test.lengths[seen].sum())}
    if seen.any():
        logger.warning(overlap_note(test, overlap))
    _warn_of_mismatch(splits, test)
    return {f"{name}_words": t.word_count for name, t in (texts | {"test": test}).items() if t} | {
        "split_off": split_off,
        "vocabulary": len(train.vocabulary),
        "min_count": splits.min_count,
        "unknown_words": int(test.frequencies[UNK]),
        "test_in_train": overlap,
    }


def overlap_note(test: Corpus, overlap: dict[str, int]) -> str:
    sentences, total = overlap["sentences"], len(test.lengths)
    return (
        f"{sentences:,} of {total:,} test sentences ({sentences / total:.1%}, with "
        f"{overlap['words'] / max(test.word_count, 1):.1%} of the test words) also occur in the "
        "training text. This favours the models that memorise most."
    )


def _warn_of_mismatch(splits: Splits, test: Corpus) -> None:
    """Warn if the test text has far more unknown words than training leads one to expect."""
    train, raw = splits.train, test.original or test
    counted = train.original if splits.min_count else None  # a fixed vocabulary has its own <unk>
    expected = expected_unknown_rate((counted or train).frequencies, splits.min_count or 1)
    ids, tallies = np.unique(raw.tokens[test.tokens == UNK], return_counts=True)
    unknown = dict(zip(map(raw.vocabulary.__getitem__, ids), tallies.tolist(), strict=True))
    tokens, ends = len(test.positions), len(test.lengths)
    if warning := unknown_word_warning(
        unknown, tokens, train.vocabulary, splits.preprocessor, expected, sentences=ends
    ):
        logger.warning(warning)
