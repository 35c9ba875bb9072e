"""The one place that decides which text is counted, which fits weights, and which is the test."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, TypeVar

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.threads import blocks, parallel_map
from lmcore.held_out.copies import copies, originals, repeats
from lmcore.held_out.fingerprints import also_in
from lmcore.storage.files import PathLike
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate
from lmcore.text.input import inputs
from lmcore.text.preprocess import Preprocessor
from lmcore.text.raw_text import hint_at_settings, warn_if_unsegmented
from lmcore.text.reader import read_corpus
from lmcore.text.settings import Reading, TextSettings
from lmcore.text.sources import Text
from lmcore.text.vocabulary import SPECIAL, UNK, Vocabulary
from lmcore.text.word_list import VocabularyLimits, read_word_list

logger = logging.getLogger(__name__)

File = TypeVar("File", bound=os.PathLike[str])

SHARE = 0.05
MOST_WORDS = 200_000
_COUNTED_BACK = "The weights are fitted without them, and then they are counted back in."
_PIECES = 10  # what is held out comes from at least about this many places


class CorpusOptions(TextSettings, Reading, VocabularyLimits):
    """How files become word ids."""


@dataclass(frozen=True, eq=False)
class Splits:
    """The training, validation and test text, in one vocabulary. `read_splits` makes them."""

    train: Corpus
    valid: Corpus | None = None
    test: Corpus | None = None
    preprocessor: Preprocessor = field(default_factory=Preprocessor)
    reading: Reading = field(default_factory=Reading)
    seed: int = 0
    min_count: int | None = None
    """What the vocabulary was chosen by, unless it is fixed."""
    whole: Corpus | None = None
    """Once `train` holds no copies of `valid`: the training text that it was cut from."""
    outer: tuple[Corpus, ...] = ()
    """The validation texts of the splits that these were cut from."""

    @property
    def held_out(self) -> list[Corpus]:
        """Every text that nothing may be learnt from."""
        return [text for text in (self.test, self.valid, *self.outer) if text]

    @cached_property
    def copied(self) -> np.ndarray:
        """Which training sentences are copies of the validation text."""
        return (
            copies(self.train, self.valid) if self.valid and not self.whole else np.zeros(0, bool)
        )

    def new_valid(self) -> Corpus | None:
        """The validation text, without what was copied from the training text."""
        if not (self.valid and self.copied.any()):
            return self.valid
        new = ~also_in(self.valid, self.train.select(self.copied))
        return self.valid.select(new) if new.any() else None

    def with_text(self, train: Corpus, valid: Corpus | None, whole: Corpus | None = None) -> Self:
        """Other texts, which keep clear of all that is held out here."""
        outer = (*self.outer, self.valid) if self.valid else self.outer
        valid = valid and valid.recode(train.vocabulary)
        return replace(self, train=train, valid=valid, whole=whole, outer=outer)

    def tuning(self, workspace: Workspace | None = None) -> Self:
        """The splits that weights are fitted on: their `train` does not hold their `valid`.

        Without validation text, or if it is most of the training text, some is held out.
        """
        if self.valid and not self.outer and self.whole in (None, self.train):  # the user gave it
            _check_words(self.valid, self.train)
        if self.valid and not self.copied.any():
            return self
        if self.valid and self.copied.mean() <= 0.5:
            rest, held = self.train.select(~self.copied, workspace), self.valid
            logger.warning("The training text has copies of the validation text. " + _COUNTED_BACK)
        else:
            if self.valid:
                logger.warning("The validation text is most of the training text, so it is unused.")
            rest, held = hold_out(self.train, seed=self.seed, workspace=workspace)
            logger.info(f"{held.word_count:,} words are held out. " + _COUNTED_BACK)
        return replace(self, train=rest, valid=_as_unseen(held, rest), whole=self.train)

    def fold(self, held: np.ndarray, workspace: Workspace | None = None) -> Self:
        """The training text without the sentences marked `held`, and those as validation text."""
        whole, first = self.whole or self.train, originals(self.train)
        if (gone := np.isin(first, first[held])).all():  # it is all copies, so nothing is new
            gone, held = held, np.zeros_like(held)
        rest, valid = self.train.select(~gone, workspace), self.train.select(held)
        # Where the vocabulary has words that the text lacks, a word with no count stays known.
        counted = np.count_nonzero(whole.frequencies[len(SPECIAL) :])
        if counted >= len(rest.vocabulary) - len(SPECIAL):
            valid = _as_unseen(valid, rest)
        return self.with_text(rest, valid, whole)

    def further(self, text: Text) -> Corpus:
        """More text to learn from, read as the training text was, and without the held-out text."""
        files = inputs(text, self.reading, field_optional=True)
        found = read_corpus(files or text, self.preprocessor, self.reading)
        gone = np.zeros(len(found.lengths), bool)
        for held in self.held_out:
            new = held.select(~also_in(held, self.train))
            gone |= copies(found, held) | also_in(found, new)
        if gone.all():
            raise InputError("its corpus holds nothing but validation or test text")
        if gone.any():
            logger.info(f"Left out of a corpus, as held-out text: {gone.sum():,} sentences.")
        return _without(found, gone).recode(self.train.vocabulary)


def read_splits(
    train: Text,
    valid: Text | None,
    test: Text | None,
    options: CorpusOptions,
    purpose: Literal["count", "tune", "compare"],
    *,
    vocabulary: PathLike | Iterable[str] | None = None,
    seed: int = 0,
    workspace: Workspace | None = None,
    most_in_memory: int | None = None,
) -> Splits:
    """Read the texts, keep them apart, and choose the vocabulary.

    To "count", the training text stays as it is. To "tune" weights, a text that was given several
    times over counts once: discounts and weights are estimated from its rare events, and it would
    have none. To "compare", it also loses the test text and the copies of the validation text.
    Past `most_in_memory` tokens, the training text goes to the disk of `workspace`.
    """
    preprocessor, workspace = Preprocessor.of(options), workspace or Workspace()
    fixed = read_word_list(vocabulary, preprocessor, options.encoding)
    given = [None if t is None else read_corpus(t, preprocessor, options) for t in (valid, test)]
    hint_at_settings(files := inputs(train, options), preprocessor, options)
    text = read_corpus(files or train, preprocessor, options, workspace, most_in_memory)
    warn_if_unsegmented(text, preprocessor)
    if purpose != "count" and (surplus := repeats(text)).any():
        times = len(surplus) / np.count_nonzero(~surplus)
        logger.warning(f"The training text is one text {times:.0f} times over. It is counted once.")
        text = text.select(~surplus, workspace)

    held, tested = given
    if purpose == "compare":
        text, held, tested = _apart(text, held, tested, seed)
        if not (fixed or options.min_count):  # so that the models can learn how likely <unk> is
            has_unknowns = text.frequencies[UNK] >= 0.001 * text.word_count
            options = options.model_copy(update={"min_count": 1 if has_unknowns else 2})
    words = options.choose(text.vocabulary, text.frequencies, fixed)
    text = text.recode(words) if tested else _renumbered(text, words, workspace)
    held, tested = (each and each.recode(text.vocabulary) for each in (held, tested))
    min_count, whole = None if fixed else options.min_count or 1, text if tested and held else None
    return Splits(text, held, tested, preprocessor, options, seed, min_count, whole)


def _apart(
    train: Corpus, valid: Corpus | None, test: Corpus | None, seed: int
) -> tuple[Corpus, Corpus | None, Corpus]:
    """The three texts of a comparison, none with copies of another."""
    if test is None:
        train, test = hold_out(train, seed=seed)
    elif not (copied := copies(train, test)).all():  # or the user asks to test on the training text
        train = _without(train, copied, "training", "test")
    if valid and (copied := copies(valid, test)).mean() <= 0.5:
        valid = _without(valid, copied, "validation", "test")
        if (copied := copies(train, valid)).mean() <= 0.5:
            return _without(train, copied, "training", "validation"), valid, test
    if valid:
        logger.warning("The validation text is mostly test or training text, so it is unused.")
    return train, None, test


def _without(text: Corpus, gone: np.ndarray, role: str = "", other: str = "") -> Corpus:
    if not gone.any():
        return text
    if role:
        logger.warning(f"{gone.sum():,} {role} sentences are left out, as copies of {other} text.")
    return text.select(~gone)


def hold_out(
    text: Corpus, share: float = SHARE, seed: int = 0, workspace: Workspace | None = None
) -> tuple[Corpus, Corpus]:
    """The rest of a text, and random documents of it, or blocks of sentences where those are long.

    The copies of a passage that is held out are in neither. A single sentence stays in the rest.
    """
    first = originals(text)
    is_first = first == np.arange(len(first))
    words = np.append(0, np.cumsum(text.lengths * is_first))  # before each sentence
    target = min(share * words[-1], MOST_WORDS)
    # Cut at documents, and inside any that is longer than a piece.
    opening = np.searchsorted(text.sentences, text.documents[:-1])
    document = np.repeat(np.arange(len(opening)), np.diff(opening, append=len(first)))
    block = (words[:-1] - words[opening][document]) // max(int(target / _PIECES), 1)
    piece = np.cumsum((np.diff(document, prepend=-1) != 0) | (np.diff(block, prepend=-1) != 0)) - 1
    sizes = np.bincount(piece, np.diff(words))
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    taken = max(int(np.searchsorted(np.cumsum(sizes[shuffled]), target, "right")), 1)
    held = np.isin(piece, shuffled[: min(taken, len(shuffled) - 1)]) & is_first
    return text.select(~held[first], workspace), text.select(held)


def files_apart(files: list[File], held: Iterable[Path], named: Iterable[PathLike]) -> list[File]:
    """The training files, without the `held` ones that only a folder or glob brought in."""
    unwanted = {file.resolve() for file in held} - {Path(n).expanduser().resolve() for n in named}
    kept = [file for file in files if not unwanted or Path(file).resolve() not in unwanted] or files
    if left := len(files) - len(kept):
        logger.info(f"Left out of train, as validation or test text: {left} of its files.")
    return kept


def _as_unseen(held: Corpus, rest: Corpus) -> Corpus:
    """The held-out text with `<unk>` for each word that the rest lacks, as new text would have."""
    tokens = np.where((rest.frequencies == 0)[held.tokens], UNK, held.tokens).astype(np.int32)
    return Corpus(held.vocabulary, tokens, held.documents, held.original or held)


def _check_words(valid: Corpus, train: Corpus) -> None:
    """Weights fitted on another kind of text would make a model far worse than its base."""
    share = valid.frequencies[UNK] / max(valid.word_count, 1)
    if valid.word_count >= 100 and share > 0.5 + expected_unknown_rate(train.frequencies):
        raise InputError(
            f"{share:.0%} of the validation words are not in the training text, so no weights "
            "can be fitted on them. Check its language, case and tokenisation, or leave it out."
        )


def _renumbered(text: Corpus, vocabulary: Vocabulary, workspace: Workspace) -> Corpus:
    """`text.recode`, in place, since the tokens may fill the memory or be on disk."""
    ids = vocabulary.ids(text.vocabulary)

    def renumber(span: slice) -> None:
        text.tokens[span] = ids.take(text.tokens[span])

    parallel_map(renumber, blocks(len(text.tokens), workspace.block), workspace.threads)
    # A fresh copy of the vocabulary drops its lookup tables, which counting has no use for.
    return Corpus(replace(vocabulary), text.tokens, text.documents)
