"""A stand-in for the kenlm module, with its names and behaviour, for any model that lmcore opens.

Write `from lmcore import kenlm`, or call `install()` before importing a package that needs it.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from lmcore.api.loading import load
from lmcore.api.stepping import packed
from lmcore.base.errors import LmcoreError
from lmcore.kenlm.steps import KenLMStepper, decoded, words_of
from lmcore.ngrams.backoff import BackingOff
from lmcore.storage.files import PathLike
from lmcore.storage.snapshot import mapped_files
from lmcore.text.vocabulary import UNK

__all__ = [
    "ARPALoadComplain",
    "Config",
    "FullScoreReturn",
    "LanguageModel",
    "LoadMethod",
    "Model",
    "State",
    "install",
]

_UNK = packed(UNK)
_installed_options: dict[str, Any] = {}


def install(**options: Any) -> None:
    """Make `import kenlm` give this module, from now on, in this process and in its forks.

    The keywords are those of `lmcore.load`, such as `lowercase=True`, for each model opened later.
    """
    global _installed_options
    _installed_options = options
    sys.modules["kenlm"] = sys.modules[__name__]


class LoadMethod:
    """`LAZY` maps the file, which processes then share. All the others read it into memory."""

    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    """The values of `Config.arpa_complain`."""

    ALL, EXPENSIVE, NONE = range(3)


@dataclass(slots=True)
class Config:
    """How to open a model. Only `load_method` has an effect."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    """A word's log10 probability, the order that its last token matches, and whether any of its
    tokens is unknown."""

    log_prob: float
    ngram_length: int
    oov: bool

    def __repr__(self) -> str:
        return f"FullScoreReturn{tuple(self)}"


@dataclass(order=True, unsafe_hash=True, slots=True)
class State:
    """A history, which a model overwrites. After equal states, every word scores the same.

    A new one is the empty history.
    """

    _ids: bytes = b""
    _tail: str = ""

    def __copy__(self) -> "State":
        return State(self._ids, self._tail)


class Model:
    """A model that scores as KenLM's does. The keywords are those of `lmcore.load`.

    Attributes:
        path: The file's full path, as bytes.
        order: The length of the longest n-grams.
        lm: The `lmcore.LanguageModel`, for what KenLM lacks, such as `score_many`.
    """

    def __init__(
        self, path: PathLike | bytes, config: Config | None = None, **options: Any
    ) -> None:
        if not isinstance(config, Config | None):
            raise TypeError(f"config is a Config, not {type(config).__name__}")
        self.path = os.path.abspath(os.fsencode(path))
        # A mapped file is checked around each call, which takes longer than scoring a word.
        lazy = config is not None and config.load_method == LoadMethod.LAZY
        self._options: dict[str, Any] = {"copy": not lazy} | _installed_options | options
        try:
            self.lm = load(os.fsdecode(path), **self._options)
        except (LmcoreError, OSError) as error:
            reason = str(error).replace("\n", " ")
            raise OSError(f"Cannot read model '{path!s}' ({reason})") from error
        self.order = self.lm.order
        self._files = mapped_files(self.lm.model, self.lm.preprocessor)
        with self._files:
            self._stepper = KenLMStepper(self.lm)
        self._single: dict[str, bytes] = {} if self._files else self._stepper.single
        if isinstance(self.lm.model, BackingOff):
            self._score_last, self._kept = self._stepper.score_last, self._stepper.kept
        self._ends = self.lm.model.predicts_end

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence, between `<s>` and `</s>` unless they are off."""
        if type(sentence) is not str:
            sentence = decoded(sentence)
        # lmcore's own score differs only at line ends, markers and probabilities of zero.
        if self._ends and "s>" not in sentence:
            score = self.lm.score(sentence.replace("\n", " ").replace("\r", " "), bos, eos)
            if score > -1e300:
                return score
        return sum([found[0] for found in self.full_scores(sentence, bos, eos)], 0.0)

    def perplexity(self, sentence: str | bytes) -> float:
        """The perplexity of a sentence, for each word as typed and `</s>`."""
        return 10.0 ** (-self.score(sentence) / (len(words_of(sentence)) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """The three fields of `BaseFullScore` for each word as typed, and then for `</s>`."""
        state = State(*self.lm.state(bool(bos))[:2])
        for word in words_of(sentence):
            yield self._full_score(state, word, state)
        if eos:
            yield *self._full_score(state, "</s>", state)[:2], False

    def BeginSentenceWrite(self, state: State) -> None:
        """Make `state` the start of a sentence."""
        _check(state)
        state._ids, state._tail, _ = self.lm.state()

    def NullContextWrite(self, state: State) -> None:
        """Make `state` the empty history."""
        _check(state)
        state._ids, state._tail, _ = self.lm.state(bos=False)

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """log10 P(word | in_state), summed over the word's tokens. It overwrites `out_state`."""
        if added := self._single.get(word):
            try:
                score, order = self._score_last(ids := in_state._ids + added)
                out_state._ids = ids[self._kept[order]]
                return score
            except AttributeError:
                _check(in_state, out_state)
                raise
        _check(in_state, out_state, word=word)
        with self._files:
            score, after = self._stepper.scored((in_state._ids, in_state._tail, ()), word)
        out_state._ids, out_state._tail, _ = after
        return score

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        """`BaseScore`, with the order matched and whether the word is unknown."""
        _check(in_state, out_state, word=word)
        return FullScoreReturn(*self._full_score(in_state, word, out_state))

    def _full_score(self, in_state: State, word: str, out_state: State) -> tuple[float, int, bool]:
        if added := self._single.get(word):
            score, order = self._score_last(ids := in_state._ids + added)
            out_state._ids = ids[self._kept[order]]
            return score, order, added == _UNK
        with self._files:
            order, unknown = self._stepper.matched((in_state._ids, in_state._tail, ()), word)
        return self.BaseScore(in_state, word, out_state), order, unknown

    def __contains__(self, word: str | bytes) -> bool:
        """Whether the model knows every token of the word."""
        if type(word) is str and (known := self._stepper.known.get(word)) is not None:
            return known
        with self._files:
            return self._stepper.known[decoded(word)]

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Model, **self._options), (self.path,)


class LanguageModel(Model):
    """The older name of `Model`."""


def _check(*states: object, word: object = "") -> None:
    if not isinstance(word, str):
        raise TypeError(f"a word is a str, not {type(word).__name__}")
    for state in states:
        if not isinstance(state, State):
            raise TypeError(f"a state is a {__name__}.State, not {type(state).__name__}")
