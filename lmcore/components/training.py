"""What a smoother or a similarity source learns from."""

import logging
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from lmcore.base.errors import InputError
from lmcore.components.cache import Cache, Keyed, Record, Value
from lmcore.model import Model
from lmcore.ngrams.counts import Counts
from lmcore.ngrams.shards import count_corpus
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import expected_unknown_rate
from lmcore.text.fingerprints import fingerprints
from lmcore.text.held_out import apart, as_unseen, copies, hold_out, was_sketched, without
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import read_corpus
from lmcore.text.sources import Text
from lmcore.text.vocabulary import SPECIAL, UNK, Vocabulary
from lmcore.thesaurus import Thesaurus

logger = logging.getLogger(__name__)

VALIDATION = "validation"
"""A key of the cache, which every result that has read the validation text is built from."""


class Fits(Protocol):
    """A `Smoother`, as far as `Training` needs to know it."""

    def key(self) -> str: ...
    def fit(self, data: "Training") -> Model: ...


class Builds(Protocol):
    """A `SimilaritySource`, as far as `Training` needs to know it."""

    def key(self) -> str: ...
    def build(self, data: "Training") -> Thesaurus: ...
    def length(self, default: int | None) -> int | None: ...
    def with_length(self, length: int) -> "Builds": ...


class Training:
    """The text that a smoother or a similarity source learns from. It holds no test text.

    Attributes:
        corpus: The training text, as word ids.
        vocabulary: Its words. Some may have a count of 0.
        seed: The seed for anything random.
        preprocessor: How the text was cut into tokens.

    `order` is the highest order that `counts` will be asked for, so that the text is counted once.
    `held_out` are further texts that nothing may be learnt from, such as the test text.
    """

    def __init__(
        self,
        corpus: Corpus,
        valid: Corpus | None = None,
        *,
        order: int = 1,
        seed: int = 0,
        preprocessor: Preprocessor | None = None,
        workspace: Workspace | None = None,
        counts: Counts | None = None,
        held_out: Iterable[Corpus] = (),
    ) -> None:
        self.corpus = corpus
        self.vocabulary = corpus.vocabulary
        self._valid = valid and valid.recode(corpus.vocabulary)
        self.order = order
        self.seed = seed
        self.preprocessor = preprocessor or Preprocessor()
        self.workspace = workspace or Workspace()
        self.cache = Cache()
        self._counts = counts
        self._held_out = list(dict.fromkeys([*held_out, *([valid] if valid else [])]))
        self._is_tuning = False
        self._whole_frequencies: np.ndarray | None = None  # of the text that this is a part of
        self.further: list[Text] = []
        """The texts that `read` was asked for."""

    @property
    def valid(self) -> Corpus | None:
        """The validation sentences that are not copies of training text, if there are any.

        To fit weights, use `tuning.valid`, which is always set.
        """
        valid = self._valid
        if valid is None:
            return None
        return self.cache.get(VALIDATION, lambda: self._new_sentences(valid))

    def _new_sentences(self, valid: Corpus) -> Corpus | None:
        if self._is_tuning or not len(copied := copies(self.corpus, valid)):
            return valid
        seen = self.corpus.select(np.isin(np.arange(len(self.corpus.sentences) - 1), copied))
        new = without(valid, np.flatnonzero(np.isin(fingerprints(valid), fingerprints(seen))))
        return new if len(new.tokens) else None

    @property
    def _for_text(self) -> Workspace | None:
        """Where a part of the training text goes: to disk only if the whole is there."""
        return None if isinstance(self.corpus.tokens, np.ndarray) else self.workspace

    def counts(self, order: int) -> Counts:
        """The n-grams of the training text, up to this order."""
        if self._counts is None or self._counts.order < order:
            self._counts = count_corpus(self.corpus, max(order, self.order), self.workspace)
        return self._counts.truncated(order)

    def frequencies(self) -> np.ndarray:
        """How often each id occurs in the training text."""
        return self.corpus.frequencies if self._counts is None else self._counts.unigrams

    def frequent_words(self, most: int | None = None) -> np.ndarray:
        """The ids of the ordinary words, the most frequent first, and at most so many."""
        return np.argsort(-self.frequencies()[len(SPECIAL) :], kind="stable")[:most] + len(SPECIAL)

    def fit(self, smoother: Fits) -> Model:
        """The smoother's model of this text, fitted once however many others build on it."""
        return self.cache.get(smoother.key(), lambda: smoother.fit(self), smoother)

    def thesaurus(self, source: Builds, neighbours: int | None = None) -> Thesaurus:
        """The source's thesaurus for this text, built once.

        With `neighbours`, each word keeps that many, unless the user has set the source's `k`.
        """
        if neighbours is not None:
            length = source.length(neighbours) or neighbours
            return self.thesaurus(source.with_length(length)).top(length)
        return self.cache.get(source.key(), lambda: self._built(source), source)

    def _built(self, source: Any) -> Thesaurus:
        data = self
        if self.workspace.on_disk:  # a source expects any counts and models to be in memory
            data = self.with_text(replace(self.corpus), self._valid)
            data.workspace, data.order, data._is_tuning = Workspace(), 1, self._is_tuning
        built = source.build(data)
        logger.info(f"{source.name} has neighbours for {built.coverage(self.frequencies())}.")
        return built

    def read(self, text: Text) -> Corpus:
        """Further text to learn from, tokenised like the training text and in its word ids.

        Its copies of validation and test sentences are left out.
        """
        self.further.append(text)
        whole = kept = read_corpus(text, self.preprocessor).recode(self.vocabulary)
        for held in self._held_out:
            kept = without(kept, copies(kept, held, chance=0))
        if kept is not whole:
            if not len(kept.tokens):
                raise InputError("its corpus holds nothing but validation or test text")
            left = len(whole.sentences) - len(kept.sentences)
            logger.info(f"Left out of a corpus, as validation or test text: {left:,} sentences.")
        return kept

    def check_origin(self, name: str, sketch: str) -> None:
        """Refuse the file `name` if the text that it was made from held validation or test text.

        `sketch` is the record of that text which `lmcore thesaurus build` puts in its files.
        """
        if any(was_sketched(held, sketch) for held in self._held_out):
            raise InputError(
                f"{name} was built from text that holds the validation or test text, so its gain "
                "would be false. Build it from the training text alone and give separate "
                "validation and test text, or name its source in place of the file."
            )

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result of `compute()`, computed once for all the models of this text.

        The key names the result, so put in it every option that the result depends on.
        """
        return self.cache.get(("shared", key), compute)

    def forget(self, components: Iterable[Keyed]) -> None:
        """Free the models of these components, and what was shared under their `key()` alone."""
        for component in components:
            self.cache.values.pop(component.key(), None)
            self.cache.values.pop(("shared", component.key()), None)

    @property
    def tuning(self) -> "Training":
        """Where weights are fitted: `tuning.valid` is text that `tuning.corpus` does not hold.

        With validation text that is new, this is the same object. Otherwise some training text is
        held out, with any copies of it: fit the weights here, then build the model on the whole
        text. Both have the same word ids. The held-out text is empty if there is only one sentence.
        """
        if self._is_tuning:
            return self
        return self.cache.get("tuning", self._for_tuning) or self

    def _for_tuning(self) -> "Training | None":
        rest, held = None, self._valid
        if held is not None:
            self._check_validation(held)
            if self.valid is held:
                return None  # not self: a cycle would keep the arrays alive
            rest = apart(self.corpus, held, self._for_text)
            logger.warning(
                "Many validation sentences are also in the training text, so the weights are "
                + ("fitted without those copies." if rest else "fitted on other text.")
            )
        if rest is None or held is None:
            rest, held = hold_out(self.corpus, seed=self.seed, workspace=self._for_text)
            logger.info(
                f"Weights are fitted on {held.word_count:,} words held out of "
                f"{self.corpus.word_count:,}, which are then counted back in."
            )
        tuning = self.with_text(rest, as_unseen(held, rest))
        tuning._is_tuning, tuning._whole_frequencies = True, self.frequencies()
        return tuning

    def _check_validation(self, valid: Corpus) -> None:
        """Weights fitted on another kind of text would make a model far worse than its base."""
        share = valid.frequencies[UNK] / max(valid.word_count, 1)
        if valid.word_count >= 100 and share > 0.5 + expected_unknown_rate(self.frequencies()):
            raise InputError(
                f"{share:.0%} of the validation words are not in the training text, so no weights "
                "can be fitted on them. Check its language, case and tokenisation, or leave it out."
            )

    def with_text(self, corpus: Corpus, valid: Corpus | None = None) -> "Training":
        """Other texts with the same settings.

        With the same `corpus`, it keeps the counts, and the models and thesauri that never asked
        for the validation text.
        """
        other = Training(
            corpus,
            valid,
            order=self.order,
            seed=self.seed,
            preprocessor=self.preprocessor,
            workspace=self.workspace,
            held_out=self._held_out,
        )
        if corpus is self.corpus:
            other._counts = self._counts
            other.cache = self.cache.keeping(lambda key, _: key != VALIDATION)
        return other

    def fold(self, held: np.ndarray) -> "Training":
        """The text without the sentences that are marked `held`, with those as validation text.

        It keeps the thesauri that have not read the training text.
        """
        rest, valid = self.corpus.select(~held, self._for_text), self.corpus.select(held)
        rest = apart(rest, valid, self._for_text) or rest
        valid = self.with_text(rest, valid).valid or valid.select(np.zeros(held.sum(), bool))
        # New words stay themselves if the vocabulary is made to know words that the text lacks.
        whole = self.frequencies() if self._whole_frequencies is None else self._whole_frequencies
        knows_more = not whole[len(SPECIAL) :].all()
        other = self.with_text(rest, valid if knows_more else as_unseen(valid, rest))
        other._is_tuning, other._whole_frequencies = True, whole
        other.cache = self.cache.keeping(_reads_no_text)
        return other

    def in_vocabulary(self, vocabulary: Vocabulary) -> "Training":
        """The same texts in other word ids. Words that `vocabulary` lacks become `<unk>`."""
        if vocabulary is self.vocabulary:
            return self
        if self._valid is not None:
            self.valid  # noqa: B018 (records that the caller's result depends on it)
        other = self.with_text(self.corpus.recode(vocabulary), self._valid)
        other._is_tuning = self._is_tuning
        return other


def _reads_no_text(key: Hashable, record: Record) -> bool:
    """True of an intermediate step, such as a search: the source that took it answers for it."""
    return record.component is None or not getattr(record.component, "reads_training_text", True)
