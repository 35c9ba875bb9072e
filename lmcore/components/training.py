"""What a smoother or a similarity source learns from, and the results that they share."""

import logging
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lmcore.base.errors import InputError
from lmcore.components.cache import Cache, Keyed, Record, Value
from lmcore.held_out.finished import refuse_if_seen, was_sketched
from lmcore.held_out.splits import Splits
from lmcore.model import Model
from lmcore.ngrams.counts import Counts
from lmcore.ngrams.shards import count_corpus
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sources import Text
from lmcore.text.vocabulary import BOS, SPECIAL, UNK, Vocabulary
from lmcore.thesaurus import Thesaurus

logger = logging.getLogger(__name__)

VALIDATION = "validation"
"""A key of the cache, which every result that has read the validation text is built from."""


class Fits(Keyed, Protocol):
    """A `Smoother`, as far as `Training` needs to know it."""

    def fit(self, data: "Training") -> Model: ...


class Builds(Keyed, Protocol):
    """A `SimilaritySource`, as far as `Training` needs to know it."""

    def build(self, data: "Training") -> Thesaurus: ...
    def length(self, default: int | None) -> int | None: ...
    def with_length(self, length: int) -> "Builds": ...


class Training:
    """The text that a smoother or a similarity source learns from. It gives out no test text.

    Attributes:
        corpus: The training text, as word ids.
        vocabulary: Its words. Some may have a count of 0.
        seed: The seed for anything random.
        preprocessor: How the text was cut into tokens.

    `order` is the highest order that `counts` will be asked for, so that the text is counted once.
    """

    def __init__(
        self,
        corpus: Corpus | Splits,
        valid: Corpus | None = None,
        *,
        order: int = 1,
        seed: int = 0,
        preprocessor: Preprocessor | None = None,
        workspace: Workspace | None = None,
        counts: Counts | None = None,
    ) -> None:
        if isinstance(corpus, Corpus):
            valid = valid and valid.recode(corpus.vocabulary)
            corpus = Splits(corpus, valid, None, preprocessor or Preprocessor(), seed=seed)
        self._splits, self._counts = corpus, counts
        self.corpus, self.preprocessor = corpus.train, corpus.preprocessor
        self.vocabulary = self.corpus.vocabulary
        self.order, self.seed = order, seed
        self.workspace = workspace or Workspace()
        self.cache = Cache()
        self.further: list[Corpus] = []
        """The texts that `read` has given."""

    @property
    def valid(self) -> Corpus | None:
        """The validation sentences that are not copies of training text, if there are any.

        To fit weights, use `tuning.valid`, which is always set.
        """
        return self._splits.valid and self.cache.get(VALIDATION, self._splits.new_valid)

    @property
    def tuning(self) -> "Training":
        """Where weights are fitted: `tuning.valid` is text that `tuning.corpus` does not hold.

        With validation text that is new, this is the same object. Otherwise some training text is
        held out, with any copies of it: fit the weights here, then build the model on the whole
        text. Both have the same word ids. The held-out text is empty if there is only one sentence.
        """
        self.cache.get(VALIDATION, self._splits.new_valid)  # records that the caller depends on it
        return self._smaller or self

    @cached_property
    def _smaller(self) -> "Training | None":
        """`tuning`, or None if that is this object: a cycle would keep the arrays alive."""
        if (splits := self._splits.tuning(self._for_text)) is self._splits:
            return None
        other = self._of(splits)
        other.cache = self.cache.inner()
        return other

    @property
    def learns_unknown(self) -> bool:
        """Whether the text shows how likely `<unk>` is: rare words became it, or it is common.

        If not, as with `min_count = 1`, a model must not gain by raising its probability.
        """
        counts, replaced = self.frequencies(), (self._splits.min_count or 1) > 1
        lacking = self.vocabulary.new_share * (counts.sum() - counts[BOS])
        return bool(counts[UNK] > (0 if replaced else lacking / 2))

    def counts(self, order: int) -> Counts:
        """The n-grams of the training text, up to this order."""
        if self._counts is None or self._counts.order < order:
            self._counts = count_corpus(self.corpus, max(order, self.order), self.workspace)
        return self._counts.truncated(order)

    def frequencies(self) -> np.ndarray:
        """How often each id occurs in the training text."""
        return self.corpus.frequencies if self._counts is None else self._counts.unigrams

    def frequent_words(self, most: int | None = None) -> np.ndarray:
        """The ids of up to `most` ordinary words, the most frequent first."""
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
        # A source expects any counts and models to be in memory.
        data = Training(self._splits, seed=self.seed) if self.workspace.on_disk else self
        built = source.build(data)
        logger.info(f"{source.name} has neighbours for {built.coverage(self.frequencies())}.")
        return built

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result of `compute()`, computed once for all the models of this text.

        The key names the result, so put in it every option that the result depends on.
        """
        return self.cache.get(("shared", key), compute)

    def forget(self, components: Iterable[Keyed]) -> None:
        """Free the models of these components, and what was shared under their `key()` alone."""
        for component in components:
            for name in component.key(), ("shared", component.key()):
                self.cache.values.pop((self.cache.scope, name), None)

    def read(self, text: Text) -> Corpus:
        """Further text to learn from, read like the training text and in its word ids.

        Its copies of validation and test sentences are left out.
        """
        self.further.append(found := self._splits.further(text))
        return found

    def check_origin(self, name: str, sketch: str) -> None:
        """Refuse the file `name` if the text that it was made from held validation or test text.

        `sketch` is the record of that text which `lmcore thesaurus build` puts in its files.
        """
        if any(was_sketched(held, sketch, self.corpus) for held in self._splits.held_out):
            raise InputError(
                f"{name} was built from text that holds the validation or test text, so its gain "
                "would be false. Build it from the training text alone and give separate "
                "validation and test text, or name its source in place of the file."
            )

    def check_finished(self, smoother: Fits, name: str, fits_weights: bool) -> None:
        """Refuse a finished model that has seen the test text, or the text that fits weights."""
        if test := self._splits.test:
            refuse_if_seen(self.fit(smoother), name, test, "test", self.corpus)
        if fits_weights and (tuning := self.tuning).valid:
            refuse_if_seen(tuning.fit(smoother), name, tuning.valid, "validation", tuning.corpus)

    def with_text(self, corpus: Corpus, valid: Corpus | None = None) -> "Training":
        """Other texts with the same settings.

        With the same `corpus`, it keeps the counts, and the models and thesauri that never asked
        for the validation text.
        """
        other = self._of(self._splits.with_text(corpus, valid))
        if corpus is self.corpus:
            other._counts = self._counts
            other.cache = self.cache.keeping(lambda key, _: key != VALIDATION)
        return other

    def fold(self, held: np.ndarray) -> "Training":
        """The text without the sentences that are marked `held`, with those as validation text.

        It keeps the thesauri that have not read the training text.
        """
        other = self._of(self._splits.fold(held, self._for_text))
        other.cache = self.cache.keeping(_reads_no_text)
        return other

    def in_vocabulary(self, vocabulary: Vocabulary) -> "Training":
        """The same texts in other word ids. Words that `vocabulary` lacks become `<unk>`."""
        if vocabulary is self.vocabulary:
            return self
        if valid := self._splits.valid:  # what is built there may read it, so the caller does
            self.cache.get(VALIDATION, self._splits.new_valid)
        train, valid = self.corpus.recode(vocabulary), valid and valid.recode(vocabulary)
        return self._of(replace(self._splits, train=train, valid=valid))

    def _of(self, splits: Splits) -> "Training":
        return Training(splits, order=self.order, seed=self.seed, workspace=self.workspace)

    @property
    def _for_text(self) -> Workspace | None:
        """Where some of the training text goes: to disk only if the whole is there."""
        return None if isinstance(self.corpus.tokens, np.ndarray) else self.workspace


def _reads_no_text(key: Hashable, record: Record) -> bool:
    """A step such as a search has no component. It is judged with the source that ran it."""
    return record.component is None or not getattr(record.component, "reads_training_text", True)
