"""The base of smoothers that mix parts. One may add parts to another's, and fit all at once."""

import logging
import math
from collections.abc import Iterator
from functools import partial

from pydantic import Field

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.base.notices import quiet, some
from lmcore.components.base import nested
from lmcore.components.smoother import Smoother
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.held_out.finished import was_sketched
from lmcore.mixing.examples import Examples
from lmcore.mixing.fitting import FEWEST_CHECKED, fit_gate, is_sure_gain
from lmcore.mixing.gate import Gate
from lmcore.mixing.mixture import GatedMixture
from lmcore.mixing.model_part import ModelPart
from lmcore.mixing.part import Part
from lmcore.model import Histories, Model, WordMemory
from lmcore.text.corpus import Corpus

logger = logging.getLogger(__name__)

MOST_TOKENS = 400_000
"""The weights are fitted on a sample of at most this many tokens."""
ENOUGH_TOKENS = 150_000
"""With less validation text than this, folds of the training text are added."""
FOLDS = 5
FOLD_TOKENS = 250_000
"""Folds are added until they and the validation text hold this many tokens."""


class Mixing(Smoother):
    """A smoother that mixes `Part`s into a base model. A subclass defines `own_parts`.

    A small network, the gate, gives each part a weight that depends on the history. Fitting it on
    validation text, scoring, explaining and saving all follow from `own_parts`. A part that
    takes long to train goes in `costly_parts` instead. A subclass that lets `base` be None
    must then give a model from its own `fit`.
    """

    fits_weights = True
    may_be_arpa = False

    base: Smoother = nested(defaults.SMOOTHER)
    """The model to improve on. If it mixes parts too, all the weights are fitted together."""
    hidden_units: int = Field(48, ge=0, le=1024)
    """Size of the layer that turns a history's features into weights; 0 ignores the features."""

    folds: int = Field(3, ge=0, le=FOLDS)
    """If validation text is short, also fit the weights on up to this many fifths of training text.
    For each, the model is built once more, without that fifth."""

    def memory_needed(self, tokens: int) -> int:
        """The base's. An override adds what its own parts take."""
        return self.base.memory_needed(tokens)

    def training_for(self, data: Training) -> Training:
        """The text that the base and all the parts are built on. An override may add words."""
        return self._below.training_for(data) if self._below else data

    @property
    def _below(self) -> "Mixing | None":
        """The base, if it too mixes parts into a base."""
        return self.base if isinstance(self.base, Mixing) and self.base.base else None

    def own_parts(self, data: Training) -> list[Part]:
        """What this smoother adds to its base, built from `data.corpus`.

        It is called with `data`, `data.tuning` and folds: give the same columns each time.
        """
        if type(self).costly_parts is Mixing.costly_parts:
            raise NotImplementedError(f"{type(self).__name__} defines no own_parts method")
        return []

    def costly_parts(self, data: Training) -> list[Part]:
        """Parts that are built only once, from `data.corpus`. The gate is fitted on `data.valid`.

        `data` is the tuning text, so any text that is held out for the gate stays unseen by them.
        """
        return []

    def _costly_parts(self, tuning: Training) -> list[Part]:
        """Those of every `Mixing` below this one, and then its own."""
        owners = [x for x in self._mixing() if type(x).costly_parts is not Mixing.costly_parts]
        held = 0 if tuning.valid is None else len(tuning.valid.positions)
        if owners and held < FEWEST_CHECKED:
            logger.warning(
                f"{some(each.name for each in owners)} is left out, since {held} held-out tokens "
                "cannot show a gain. Give validation text, or more sentences (see --sentences)."
            )
            return []
        found = (
            tuning.shared((x.key(), "costly"), partial(x.costly_parts, tuning)) for x in owners
        )
        return [part for parts in found for part in parts]

    def _mixing(self) -> "list[Mixing]":
        """The smoothers whose parts it mixes, from the innermost to itself."""
        return [*(self._below._mixing() if self._below else ()), self]

    def _added_parts(self, data: Training) -> list[Part]:
        """The parts of every `Mixing` below this one, and then its own."""
        found = (data.shared(x.key(), partial(x.own_parts, data)) for x in self._mixing())
        return [part for parts in found for part in parts]

    def tuning_histories(self, data: Training) -> list[Histories]:
        """The validation positions that the weights are fitted on.

        An override may add other views of the same tokens, such as shorter documents.
        """
        if self._below:  # its parts are fitted here, and need its views
            return self._below.tuning_histories(data)
        valid = data.tuning.valid
        return [] if valid is None else [Histories(valid, valid.positions)]

    def memory_examples(self, data: Training, base: Model) -> Examples | None:
        """What a memory for unknown words is fitted on. `base` is the model of `data.tuning`.

        It is called with the training data and, unless that gives None, with each fold.
        """
        return self._below.memory_examples(data, base) if self._below else None

    def word_memory(self, data: Training, examples: list[Examples]) -> WordMemory | None:
        """The memory for unknown words, from all that `memory_examples` gave."""
        return self._below.word_memory(data, examples) if self._below else None

    def fit(self, data: Training) -> Model:
        """Fit the gate on `data.tuning` and its folds, and build the parts on the whole text."""
        given, base, data = data.vocabulary, self._innermost(), self.training_for(data)
        tuned = data.tuning.fit(base)
        if not tuned.predicts_end:
            raise InputError(f"base: {self.name} needs a model that predicts </s>")
        if data.vocabulary is not given and any(
            word not in tuned.vocabulary and word not in given for word in data.vocabulary
        ):
            raise InputError(f"base: {base.name} has its own vocabulary, so it takes no new words")
        # A base that comes from a file has its own word ids, and the parts must use them.
        own = data.in_vocabulary(tuned.vocabulary)
        gate, costly, memory = self._fit_weights(own, tuned)
        if own.tuning is not own:  # free the tables of the smaller text before building anew
            del tuned
            own.tuning.forget(self.smoothers())
        whole = data.fit(base)
        if whole.vocabulary.words != own.vocabulary.words:
            raise InputError("base: its vocabulary changes with the text. Give validation text.")
        return GatedMixture([ModelPart(whole), *self._added_parts(own), *costly], gate, memory)

    def _innermost(self) -> Smoother:
        return self._mixing()[0].base

    def _fit_weights(
        self, data: Training, base: Model
    ) -> tuple[Gate, list[Part], WordMemory | None]:
        """The gate, the costly parts if they are worth keeping, and the memory for new words."""
        costly = self._costly_parts(data.tuning)
        parts = self._added_parts(data.tuning)
        examples = [self._examples(data, [ModelPart(base), *parts])]
        recalled = [found] if (found := self.memory_examples(data, base)) else []
        if not (parts or costly):
            logger.warning(f"With these options, {self.name} adds nothing to its base.")
        for fold in self._folds(data.tuning) if parts else ():
            with quiet(True):
                model = fold.fit(self._innermost())  # it may number the fold's words anew
                own = fold.in_vocabulary(model.vocabulary)
                examples.append(self._examples(own, [ModelPart(model), *self._added_parts(own)]))
                if recalled and (found := self.memory_examples(own, model)):
                    recalled.append(found)
        examples = [each for each in examples if each.columns() == examples[0].columns()]
        total = sum(len(each.checked) for each in examples)
        if costly:
            gate, costly = self._gate_with_costly(data, examples, costly)
        else:
            gate = self._gate(examples, data.seed)
        if parts and not gate.trust:
            logger.warning(
                f"{self.name} shows no sure gain on its {total:,} held-out tokens, so it gives "
                f"the probabilities of {self._innermost().name}. More text, or more validation "
                "text, may help."
            )
        return gate, costly, self.word_memory(data, recalled) if recalled else None

    def _gate(self, examples: list[Examples], seed: int) -> Gate:
        for each in examples if examples[0].starves_unknown() else ():
            each.cap_unknown()
        return fit_gate(examples, self.hidden_units, seed)

    def _gate_with_costly(
        self, data: Training, examples: list[Examples], costly: list[Part]
    ) -> tuple[Gate, list[Part]]:
        """Fit a gate with them and one without, and keep them only for a sure gain."""
        more, narrow = self._examples(data, costly).evidence, examples[0]
        wide = narrow.beside(more)
        # They have seen the text of the folds, so they get no say there.
        gate = self._gate([wide, *(each.beside_silent(more) for each in examples[1:])], data.seed)
        plain = self._gate(examples, data.seed)
        if gate.trust and is_sure_gain(wide.mixed_by(gate), narrow.mixed_by(plain)):
            return gate, costly
        names = some(name for part in costly for name in part.names)
        logger.warning(
            f"Trained on {data.tuning.corpus.word_count:,} words, {names} shows no sure gain on "
            f"{len(narrow.checked):,} held-out tokens, so {self.name} leaves it out. More text, or "
            "more validation text, may help."
        )
        return plain, []

    def _examples(self, data: Training, parts: list[Part]) -> Examples:
        return Examples.of(
            parts, self.tuning_histories(data), data.vocabulary, MOST_TOKENS, data.seed
        )

    def _folds(self, tuning: Training) -> Iterator[Training]:
        """The same training text, less one fifth after another, with that as validation text."""
        text = tuning.corpus
        have = 0 if tuning.valid is None else len(tuning.valid.tokens)
        if have >= ENOUGH_TOKENS or not self.folds or self._cannot_forget(text):
            return
        if any(each.costly for each in self._innermost().smoothers()):
            return
        size = min(len(text.tokens) // FOLDS, FOLD_TOKENS - have)
        for number in range(min(self.folds, math.ceil((FOLD_TOKENS - have) / max(size, 1)))):
            start = len(text.tokens) * (2 * number % FOLDS) // FOLDS
            held = (start <= text.sentences[:-1]) & (text.sentences[:-1] < start + size)
            if held.any() and not held.all():
                yield tuning.fold(held)

    def _cannot_forget(self, text: Corpus) -> bool:
        """Whether a finished model or thesaurus may have learnt from this text.

        It would have seen each fold, and the gate would learn to trust it too much.
        """
        sources = [each for each in self.values() if isinstance(each, SimilaritySource)]
        return any(each.uses_outside_text() for each in self._innermost().smoothers()) or any(
            was_sketched(text, sketch) for source in sources for _, sketch in source.origins()
        )
