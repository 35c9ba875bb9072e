"""An experiment's training, validation and test text, in one vocabulary."""

import hashlib
import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lmcore.base.errors import InputError
from lmcore.experiment.config import Experiment
from lmcore.experiment.in_memory import Lines
from lmcore.experiment.settings import LearningCurve
from lmcore.options import listed
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate, unknown_word_warning
from lmcore.text.fingerprints import also_in
from lmcore.text.held_out import SHARE, apart, chance_in, hold_out, once
from lmcore.text.input import inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.raw_text import hint_at_settings, warn_if_unsegmented
from lmcore.text.reader import read_corpus
from lmcore.text.vocabulary import UNK, Vocabulary
from lmcore.text.word_list import VocabularyLimits, read_word_list

logger = logging.getLogger(__name__)

_PICK_SHARE = 1 / 3  # of the validation text
_CURVE_BLOCKS = 1000


@dataclass(frozen=True)
class Texts:
    """The parts of an experiment's text."""

    preprocessor: Preprocessor
    min_count: int | None
    """None if the vocabulary is fixed."""
    train: Corpus
    test: Corpus
    valid: Corpus | None
    """Where weights are fitted."""
    pick: tuple[Corpus, Corpus] | None
    """`valid` cut in two: grid points fit their weights on the first, and compete on the second."""
    split_off: list[str]
    """Which parts were taken out of the training text."""

    def parts(self) -> dict[str, Corpus]:
        pick = self.pick[1] if self.pick else None
        parts = {"train": self.train, "valid": self.valid, "pick": pick, "test": self.test}
        return {name: text for name, text in parts.items() if text is not None}

    def restored(self) -> "Texts":
        """The same texts in new arrays, made again from the words as they were read."""

        def again(text: Corpus) -> Corpus:
            return _recoded(text.original or text, text.vocabulary)

        return replace(
            self,
            train=again(self.train),
            test=again(self.test),
            valid=self.valid and again(self.valid),
            pick=self.pick and (again(self.pick[0]), again(self.pick[1])),
        )

    def reduced(self, words: int, curve: LearningCurve, seed: int) -> "Texts":
        """The texts at one size of the learning curve. The validation text shrinks too."""
        if words >= self.train.word_count:
            return self
        drawn_by, valid, pick = None if curve.sample == "first" else seed, self.valid, None
        if valid:
            ratio = curve.valid_ratio or valid.word_count / self.train.word_count
            valid = subset(valid, round(ratio * words), drawn_by)
            pick = self.pick and hold_out(valid, _PICK_SHARE, seed=seed)
        return replace(self, train=subset(self.train, words, drawn_by), valid=valid, pick=pick)

    def sizes(self) -> dict[str, Any]:
        words = {f"{name}_words": text.word_count for name, text in self.parts().items()}
        return words | {
            "split_off": self.split_off,
            "vocabulary": len(self.train.vocabulary),
            "min_count": self.min_count,
            "unknown_words": int(self.test.frequencies[UNK]),
        }


def read_texts(experiment: Experiment) -> Texts:
    """Read the text, split off the parts that were not given, and choose the vocabulary."""
    settings, seed = experiment.corpus, experiment.settings.seed
    preprocessor = Preprocessor.of(settings)
    hint_at_settings(inputs(settings.train_files(), settings), preprocessor, settings)
    train, valid, test = (
        read_corpus(files, preprocessor, settings) if files else None
        for files in (settings.train, settings.valid, settings.test)
    )
    assert train
    warn_if_unsegmented(train, preprocessor)
    picks = any(row.pick for row in experiment.candidates)
    tunes = picks or any(row.smoother.needs_validation() for row in experiment.candidates)
    train = once(train) if tunes else train
    words, split_off, chance = train.word_count, [], chance_in(train)
    if test is None:
        train, test = hold_out(train, seed=seed, chance=chance)
        split_off.append("test")
        if not len(test.tokens):
            raise InputError(
                f"{listed(settings.train)[0]} is one sentence, so no test text can be split off. "
                "Give a test text, or split its lines with --sentences (sentences = true)."
            )
    else:
        train = _apart(train, "training", test, "test", chance) or train
    if tunes and valid:
        valid = _apart(valid, "validation", test, "test", chance)
        if valid and (rest := _apart(train, "training", valid, "validation", chance)):
            train = rest
        else:
            valid = None
            logger.warning(
                "The validation text is mostly test or training text, so another is split off."
            )
    if tunes and valid is None:
        share = SHARE * words / max(train.word_count, 1)
        train, valid = hold_out(train, share, seed=seed, chance=chance)
        split_off.insert(0, "valid")

    has_unknowns = train.frequencies[UNK] >= 0.001 * train.word_count
    min_count, fixed = None, None
    if (source := settings.vocabulary) is None:
        min_count = settings.min_count or (1 if has_unknowns else 2)
    else:
        word_list = source.lines if isinstance(source, Lines) else source
        fixed = read_word_list(word_list, preprocessor, settings.encoding)
    limits = VocabularyLimits(min_count=min_count or 1, max_vocabulary=None)
    vocabulary = limits.choose(train.vocabulary, train.frequencies, fixed)
    train, test = _recoded(train, vocabulary), _recoded(test, vocabulary)
    valid = valid and _recoded(valid, vocabulary)
    pick = hold_out(valid, _PICK_SHARE, seed=seed) if picks and valid else None
    if pick and not len(pick[1].tokens):
        raise InputError("pick needs a validation text of two sentences or more")
    return Texts(preprocessor, min_count, train, test, valid, pick, split_off)


def _apart(text: Corpus, name: str, held: Corpus, held_name: str, chance: float) -> Corpus | None:
    rest = apart(text, held, chance=chance)
    if rest and rest is not text:
        logger.warning(
            f"{overlap(held, text)['sentences']:,} of {len(held.sentences) - 1:,} {held_name} "
            f"sentences also occur in the {name} text. Their copies are left out of it."
        )
    return rest


def _recoded(text: Corpus, vocabulary: Vocabulary) -> Corpus:
    """The text in the models' vocabulary. It shares no array with its `original`."""
    return replace(text.recode(vocabulary), documents=text.documents.copy())


def training_sizes(train: Corpus, curve: LearningCurve) -> list[int]:
    """The numbers of words to train on, the largest first."""
    total, wanted = train.word_count, curve.sizes
    if too_large := [size for size in wanted if size > total]:
        raise InputError(
            f"learning_curve: {too_large[0]:,.0f} words are more than the {total:,} in training"
        )
    sizes = {max(round(size * total if size <= 1 else size), 1) for size in wanted}
    return sorted(sizes | {total} if curve.full or not sizes else sizes, reverse=True)


def subset(train: Corpus, words: int, seed: int | None) -> Corpus:
    """Random blocks of sentences, or with no seed the first ones, just enough for `words` words.

    The blocks are taken in the same order at every size, so the subset of 2,000 words includes
    all of the subset of 1,000.
    """
    if words >= train.word_count:
        return train
    lengths = np.diff(train.sentences) - 2
    blocks = min(_CURVE_BLOCKS, len(lengths) // 20 + 1)
    turn = np.arange(blocks) if seed is None else np.random.default_rng(seed).permutation(blocks)
    shuffled = np.argsort(turn[np.arange(len(lengths)) * blocks // len(lengths)], kind="stable")
    keep = np.zeros(len(lengths), bool)
    keep[shuffled[: np.searchsorted(np.cumsum(lengths[shuffled]), words) + 1]] = True
    return train.select(keep)


def digest(text: Corpus) -> str:
    """SHA-256 of the words as they were read, and of where documents end."""
    text = text.original or text
    hashed = hashlib.sha256(text.vocabulary.text.data)
    hashed.update(np.ascontiguousarray(text.tokens, "<i4").data)
    hashed.update(np.ascontiguousarray(text.documents, "<i8").data)
    return hashed.hexdigest()


def mismatch_warning(texts: Texts) -> str | None:
    """A warning if the test text has far more unknown words than training leads one to expect."""
    train, test = (text.original or text for text in (texts.train, texts.test))
    counted = train if texts.min_count else texts.train  # a fixed vocabulary has its own <unk>
    expected = expected_unknown_rate(counted.frequencies, texts.min_count or 1)
    ids, tallies = np.unique(test.tokens[texts.test.tokens == UNK], return_counts=True)
    unknown = dict(zip(map(test.vocabulary.__getitem__, ids), tallies.tolist(), strict=True))
    known = texts.train.vocabulary
    return unknown_word_warning(
        unknown,
        len(test.positions),
        known,
        texts.preprocessor,
        expected,
        sentences=len(test.sentences) - 1,
    )


def overlap(test: Corpus, other: Corpus) -> dict[str, int]:
    """How many test sentences also occur in the other text, and how many words they hold."""
    repeated = also_in(test, other)
    words = (np.diff(test.sentences) - 2)[repeated].sum()
    return {"sentences": int(repeated.sum()), "words": int(words)}
