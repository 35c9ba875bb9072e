"""A model with its tokeniser: the object that users train, load and score strings with."""

import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from lmcore.api.best_path import BEAM, Place, best_paths, checked_place
from lmcore.api.completion import completions, next_words
from lmcore.api.encoding import Originals, cut_history, history_ids, sentence_ids, spellings_of
from lmcore.api.model_files import save_model
from lmcore.api.saved_state import model_digest, state_bytes, state_of
from lmcore.api.scoring import string_scores, text_summary, token_rows
from lmcore.api.sentence_score import SentenceScorer, sentence_scorer
from lmcore.api.stepping import State, Stepper, is_state, packed, unpacked
from lmcore.api.word_scores import word_scores
from lmcore.base.batches import batched
from lmcore.base.errors import InputError
from lmcore.base.threads import stream_map
from lmcore.components.scores import Scores
from lmcore.components.unknown_words import UnknownWordWatch
from lmcore.model import Histories, Model, perplexity_of
from lmcore.ngrams.sampling import continuations
from lmcore.ngrams.spelling import spelt_log10
from lmcore.storage.files import PathLike
from lmcore.storage.snapshot import Snapshot, mapped_files
from lmcore.storage.stored import Stored
from lmcore.text.corpus import Corpus
from lmcore.text.keywords import with_keywords
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import encode_documents
from lmcore.text.setting_fields import ReadingFields
from lmcore.text.sources import Text, as_line, names_files
from lmcore.text.vocabulary import BOS, EOS, UNK, Vocabulary

Sentence = str | bytes | Sequence[str] | Sequence[bytes]

_BATCH_CHARACTERS = 1 << 20
_BOS, _EOS, _UNK = map(packed, (BOS, EOS, UNK))


class Origin(NamedTuple):
    """The file that a model was loaded from, which its pickle names in place of the arrays."""

    snapshot: Snapshot
    model: Model
    reopen: Callable[..., "LanguageModel"]


@dataclass(eq=False, repr=False)
class LanguageModel(Stored, kind="language-model"):
    """A model that scores strings. `lmcore.train` and `lmcore.load` make one.

    A sentence is a string, UTF-8 bytes or a list of words. Scores are log10 probabilities. `bos`
    and `eos` say whether `<s>` is added before the sentence and `</s>` after it. They never remove
    a marker that was typed. If a history ends a sentence, with `</s>` or under `sentences=True`
    with a full stop, the next word opens a new one. `word in lm` tells whether the model knows a
    token.

    Attributes:
        model: The `Model`, which works on word ids.
        preprocessor: How strings are cut into tokens.
        recipe: How the model was made: its smoother with every option, and facts about its text.
    """

    model: Model
    preprocessor: Preprocessor = field(default_factory=Preprocessor)
    recipe: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = (self.model, Model), (self.preprocessor, Preprocessor), (self.recipe, dict)
        if not all(isinstance(value, kind) for value, kind in given):
            raise TypeError("a language model is a Model, a Preprocessor and a recipe")
        self._file: Origin | None = None
        self._unwrap = False
        self._watch = UnknownWordWatch()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("model", "preprocessor"):
            self._stepper: Stepper | None = None
            self._scorer: SentenceScorer | None = None
            # Whatever reads the model does so inside `with self._files`.
            self._files = mapped_files(vars(self).get("model"), vars(self).get("preprocessor"))

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's words, `<unk>`, `<s>` and `</s>` among them."""
        with self._files:
            return self.model.vocabulary

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return self.model.order

    def encode(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> Corpus:
        """The ids that the model sees for a string."""
        with self._files:
            return self._encode(as_line(sentence), bos, eos)

    def _encode(self, line: str, bos: bool, eos: bool) -> Corpus:
        tokens = sentence_ids(line, self.preprocessor, self.model.vocabulary, bos, eos)
        return Corpus(self.model.vocabulary, tokens, np.array([0, len(tokens)]))

    def encode_many(self, documents: Sequence[str]) -> Corpus:
        """The ids of several strings, each a document of its own."""
        with self._files:
            return encode_documents(documents, self.preprocessor, self.model.vocabulary)

    def history(self, words: Sentence = "", bos: bool = True) -> Histories:
        """The start of a sentence, in the form that the methods of `model` take."""
        with self._files:
            return self._histories([words], bos)

    def _histories(self, histories: Iterable[Sentence], bos: bool) -> Histories:
        known, lines = self.model.vocabulary, map(as_line, histories)
        return Histories.of(known, (history_ids(x, self.preprocessor, known, bos) for x in lines))

    def _watched(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> Corpus:
        """`encode`, for a sentence that counts towards the warning about unknown words."""
        text = self._encode(line := as_line(sentence), bos, eos)
        self._watch.add(self, [line], text.tokens.tolist())
        return text

    def word_id(self, word: str | bytes) -> int:
        """The id of one token, after the model's case folding and normalisation."""
        with self._files:
            if (number := self.model.vocabulary.index.get(as_line(word))) is not None:
                return number
        tokens = self.encode(word, bos=False, eos=False).tokens
        return int(tokens[0]) if len(tokens) == 1 else UNK

    def __contains__(self, word: str | bytes) -> bool:
        return self.word_id(word) != UNK

    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, spelt: bool = False
    ) -> float:
        """The log10 probability of a sentence, between `<s>` and `</s>` unless they are off.

        With `spelt`, an unknown word pays for its spelling, as in the figure `log10_spelt`.
        """
        if spelt:
            with self._files:
                text = self._watched(line := as_line(sentence), bos, eos)
                Originals().add(text, [spellings_of(line, self.preprocessor, text.vocabulary)])
                log10 = self.model.score(text)[text.positions]
                return float(spelt_log10(self.model, Histories(text, text.positions), log10).sum())
        if not self._scorer:
            with self._files:
                self._scorer = sentence_scorer(self, self._files, self._watch)
        if type(sentence) is not str and type(sentence) is not bytes:
            sentence = as_line(sentence)  # only once, since the words may come from an iterator
        if not math.isnan(found := self._scorer(self, sentence, bos, eos)):
            return found
        with self._files:
            return float(self.model.score(self._watched(sentence, bos, eos)).sum())

    @overload
    def score_many(self, sentences: Iterable[Sentence], *, spelt: bool = False) -> np.ndarray: ...
    @overload
    def score_many(
        self, sentences: Iterable[Sentence], *, return_counts: Literal[True], spelt: bool = False
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def score_many(
        self, sentences: Iterable[Sentence], *, return_counts: bool = False, spelt: bool = False
    ) -> Any:
        """`score` for each sentence on its own, far faster than a loop.

        With `return_counts`, it gives a second array: each sentence's tokens, `</s>` included.
        """
        _check_several(sentences, "score_many")

        def score_batch(batch: list[str]) -> np.ndarray:
            with self._files:
                if spelt:
                    scores = string_scores(self, batch)
                    text, log10 = scores.text, scores.log10_spelt
                else:
                    log10 = self.model.score(text := self.encode_many(batch))
                self._watch.add(self, batch, text.tokens)
                columns = [log10] + [self.model.scored(text)] * return_counts
            return np.array([np.add.reduceat(x, text.documents[:-1]) for x in columns])

        found = stream_map(score_batch, batched(map(as_line, sentences), len, _BATCH_CHARACTERS))
        sums = np.hstack([np.empty((1 + return_counts, 0)), *found])
        return (sums[0], sums[1].astype(int)) if return_counts else sums[0]

    def scores(self, sentences: Iterable[Sentence]) -> Scores:
        """Every figure for every token of these sentences, each scored on its own, as arrays.

        `log10`, `log10_spelt`, `surprisal`, `orders`, `unknown`, `characters` and `scored` have an
        entry for each of `tokens`. `<s>` is among those, and is not `scored`. `by_document(array)`
        sums over each sentence, and `summary()` has the keys of `evaluate`.
        """
        _check_several(sentences, "scores")
        lines = list(map(as_line, sentences))
        with self._files:
            scores = string_scores(self, lines)
            self._watch.add(self, lines, scores.text.tokens)
        return scores

    def token_scores(self, sentence: Sentence) -> list[dict[str, Any]]:
        """A dict for each token, as `lmcore score --tokens` gives.

        Its keys are `token`, `log10`, `surprisal` (bits, with an unknown word's spelling), `order`,
        `unknown`, and `start` and `end`: the token was cut from `sentence[start:end]`.
        """
        lines = [as_line(sentence)]
        return token_rows(self.scores(lines), lines, self.preprocessor)[0]

    def word_scores(
        self,
        words: Iterable[str],
        by: Iterable[Hashable] | None = None,
        position: Iterable[int] | None = None,
    ) -> dict[str, np.ndarray]:
        """The arrays `surprisal`, `entropy` and `unknown`, each summed over every word's tokens.

        With pandas: `table.assign(**lm.word_scores(table["word"], by=table["item"]))`.

        Args:
            words: Words as they were shown, with their punctuation. A blank one gets NaN.
            by: A label for each word. The words with one label are read as one text, in their
                order. Without labels, all are.
            position: Each word's place in its text. Words may then come in any order, and more
                than once. Those just after a place that no word has get NaN.
        """
        found, unknown = word_scores(self, words, by, position)
        self._watch.check(self, unknown)
        return found

    def full_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each token: its log10 probability, the order matched, and whether it is unknown."""
        with self._files:
            text = self._watched(sentence, bos, eos)
            columns = self.model.score(text), self.model.matched_orders(text), text.tokens == UNK
        return zip(*(column[text.positions].tolist() for column in columns), strict=True)

    def perplexity(self, sentence: Sentence) -> float:
        """The perplexity of one sentence, `</s>` included, or `inf` where that is undefined.

        For a file or a list of sentences, use `evaluate`.
        """
        with self._files:
            text = self._watched(_one_sentence(sentence))
            log10, tokens = self.model.score(text).sum(), self.model.scored(text).sum()
        found = perplexity_of(float(log10), tokens)
        return math.inf if found is None else float(found)

    @with_keywords(ReadingFields)
    def evaluate(self, text: Text, *, unwrap: bool | None = None, **options: Any) -> dict[str, Any]:
        """The figures of `lmcore perplexity --json`: `lm.evaluate("test.txt")["perplexity"]`.

        The other keys are `perplexity_known`, `log10`, `tokens`, `oovs`, `sentences`,
        `log10_spelt`, `bits_per_character` and `characters`.

        Args:
            text: A path, a glob, a list of paths, or any iterable of sentences.
            unwrap: Join hard-wrapped lines into paragraphs. The default is that of `load`.
        """
        from lmcore.text.settings import Reading

        reading = Reading.parse(options | {"unwrap": self._unwrap if unwrap is None else unwrap})
        summary, unknown = text_summary(self, text, reading)
        self._watch.check(self, unknown)
        return summary

    def state(self, bos: bool = True) -> State:
        """The state at the start of a sentence, or with no history at all."""
        return _BOS if bos else b"", "", ()

    def step(self, state: State, word: str | bytes, spelt: bool = False) -> tuple[float, State]:
        """The log10 probability of a word as typed, or of `</s>`, and the state after it.

        A word may be several tokens, such as `do n't`. A sentence's steps add up to its `score`,
        with `spelt` or without. The state is the same either way.
        """
        # The usual case is written out, since each further call would add a tenth.
        stepper = None if spelt else self._stepper
        if stepper and type(word) is str and (added := stepper.plain.get(word)):
            score, order = stepper.guarded_last(ids := state[0] + added)
            if added == _UNK:
                self._watch.add_line(self, word, 1, 1)
            else:
                self._watch.known += 1
            return score, (_BOS if added == _EOS else ids[stepper.kept[order]], "", ())
        with self._files:
            stepper = self._steps(words := [as_line(word)])
            if type(word) is str and word not in stepper.plain:
                _ = stepper.plain[word]  # so that it takes the usual case next time
            score, after, ids = stepper.word(state, words[0], spelt)
            self._watch.add(self, words, unpacked(ids))
        return score, after

    def step_many(
        self, states: Iterable[State], words: Iterable[str | bytes], spelt: bool = False
    ) -> tuple[np.ndarray, list[State]]:
        """`step` for each state and its word: an array of scores, and a list of states.

        It is far faster than a loop. To try several words after one state, repeat the state.
        """
        if isinstance(words, str | bytes):
            raise InputError("step_many takes a list of words. For one word, use step.")
        states, lines = list(states), [w if type(w) is str else as_line(w) for w in words]
        if len(states) != len(lines):
            raise InputError(
                f"step_many takes a state for each word, not {len(states)} for {len(lines)}"
            )
        if not lines:
            return np.empty(0), []
        with self._files:
            scores, after, ids = self._steps(lines).words(states, lines, spelt)
            self._watch.add(self, [" ".join(lines)], np.frombuffer(ids, np.int32))
        return scores, after

    def step_token(self, state: State, token: str | bytes) -> tuple[float, State]:
        """`step` for one token of `vocabulary`, such as a character or a piece. It is not cut."""
        with self._files:
            return self._steps([token := as_line(token)]).token(state, token)

    def best_path(
        self, choices: Iterable[Place], *, beam: int = BEAM, bos: bool = True, eos: bool = True
    ) -> list[Any]:
        """The candidate to take at each place, as it was given, for the likeliest sentence.

        It maximises `score(sentence, spelt=True)` plus the candidates' own scores. Ties go to the
        earlier candidate.

        Args:
            choices: For each place, a list of strings or of (string, log10 score) pairs, or a dict
                from string to score. A string holds any number of words, so "" holds none.
            beam: How many hypotheses to keep at each place. A back-off table keeps all, so its
                result is exact.
        """
        if isinstance(choices, str | bytes) or not isinstance(choices, Iterable):
            raise InputError("best_path takes a list that has a list of candidates for each place")
        places = [checked_place(place, number) for number, place in enumerate(choices)]
        (path,) = best_paths(self, [[pairs for _, pairs in places]], beam, bos, eos)
        return [given[index] for (given, _), index in zip(places, path, strict=True)]

    def state_to_bytes(self, state: State) -> bytes:
        """A state as plain data, for `state_from_bytes` in this process or another."""
        with self._files:
            stepper = self._steps([])
            return state_bytes(state, stepper, model_digest(stepper, self.recipe))

    def state_from_bytes(self, data: bytes) -> State:
        """Restore a state, running no code. One that is damaged or another model's is refused."""
        with self._files:
            stepper = self._steps([])
            return state_of(data, stepper, model_digest(stepper, self.recipe))

    def _steps(self, words: list[str]) -> Stepper:
        if "<s>" in words:
            raise InputError("<s> is never predicted. Start from state(), which holds it.")
        self._stepper = self._stepper or Stepper(self.model, self.preprocessor)
        return self._stepper

    def distribution(self, history: Sentence = "", bos: bool = True) -> np.ndarray:
        """P(word | `<s>` history), in the order of `list(self.vocabulary)`."""
        return self.distributions([history], bos)[0]

    def distributions(self, histories: Iterable[Sentence], bos: bool = True) -> np.ndarray:
        """`distribution` for each history, a row each."""
        if isinstance(histories, str | bytes | os.PathLike):
            raise InputError("distributions takes a list of histories. For one, use distribution.")
        with self._files:
            return self.model.distributions(self._histories(histories, bos))

    def predict(
        self, history: Sentence | State = "", k: int = 10, prefix: str = "", bos: bool = True
    ) -> list[tuple[str, float]]:
        """The k likeliest next words after some text or a state, with their probabilities.

        With a `prefix` or a state they are completions: never `</s>` or `<unk>`, and written with
        the prefix's capitals. A model that remembers the history's new words offers those too.
        """
        if k < 1:
            raise InputError("k is the number of words to give: at least 1")
        with self._files:
            if is_state(history):
                before = self._steps([]).history(history)
            else:
                before = self._spelt_history(as_line(history), bos)
                if not prefix:
                    return next(next_words(self.model, before)).likeliest(k)
            return completions(self.model, self.preprocessor, before, as_line(prefix), k)

    def _spelt_history(self, line: str, bos: bool) -> Histories:
        known = self.model.vocabulary
        ids, line = cut_history(line, self.preprocessor, known, bos)
        history = Histories.of(known, [ids])
        if self.model.remembers_words:
            spellings = spellings_of(line, self.preprocessor, known)[: ids.count(UNK)]
            Originals().add(history.text, [spellings])
        return history

    def sample(
        self, n: int = 1, *, history: Sentence = "", seed: int = 0, max_words: int = 200
    ) -> list[str]:
        """Draw n sentences, or continuations of `history`, as tokens joined by spaces.

        With the same seed, a larger n leaves the first sentences as they were.
        """
        return list(self.samples(history, seed, max_words, n))

    def samples(
        self, history: Sentence = "", seed: int = 0, max_words: int = 200, n: int | None = None
    ) -> Iterator[str]:
        """The sentences of `sample`, one at a time, and without end unless `n` is given."""
        with self._files:
            words = self.model.vocabulary.words
            start = history_ids(as_line(history), self.preprocessor, self.model.vocabulary, True)
        drawn = continuations(self.model, start, seed, max_words, n)
        while True:
            with self._files:
                if (ids := next(drawn, None)) is None:
                    return
            yield " ".join([words[number] for number in ids])

    def save(
        self,
        path: PathLike,
        *,
        quantize: int | None = None,
        force: bool = False,
        comments: bool = True,
    ) -> None:
        """Write the format that the name asks for.

        `.arpa`, compressed or not, is ARPA. `.bin`, `.binary` and `.klm` are KenLM's probing file,
        or with `quantize` its trie with that many bits a value. Any other name gets a native file.
        Replacing a file that is not a model needs `force`. With `comments=False`, an ARPA file
        starts with `\\data\\`, as NeMo needs, and so holds no text settings.
        """
        save_model(self, path, quantize, force=force, comments=comments)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A loaded model is pickled as its path, so that processes share the file's memory.
        state = {"preprocessor": self.preprocessor, "recipe": self.recipe, "_unwrap": self._unwrap}
        with self._files:
            if (file := self._file) and file.model is self.model and file.snapshot.is_at_path():
                return file.reopen, (file.snapshot.checksum(),), state
        return type(self), (self.model,), state

    def __repr__(self) -> str:
        name = self.recipe.get("smoother", {}).get("use", self.model.kind)
        return f"<LanguageModel: {name}, order {self.order}, {len(self.vocabulary):,} words>"


def _check_several(sentences: object, method: str) -> None:
    if isinstance(sentences, str | bytes | os.PathLike):
        raise InputError(
            f"{method} takes a list of sentences, or an open file. For one sentence use score, "
            "and for a path use evaluate."
        )


def _one_sentence(sentence: Sentence) -> str:
    """The sentence as a line. What is more likely a file or several sentences is refused."""
    is_line = isinstance(sentence, str | bytes | os.PathLike) or not isinstance(sentence, Iterable)
    words = [as_line(sentence)] if is_line else [as_line([word]) for word in sentence]
    if words and all(map(names_files, words)):
        raise InputError(
            f"perplexity takes one sentence, and {words[0]!r:.80} is the name of a file. For a "
            'file, use evaluate(path)["perplexity"].'
        )
    if not is_line and any(" " in word.strip() for word in words):
        raise InputError(
            'perplexity takes one sentence. For several, use evaluate(sentences)["perplexity"].'
        )
    return " ".join(words)
