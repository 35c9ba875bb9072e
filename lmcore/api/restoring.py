"""Putting back accents and capitals, or choosing among the candidates of a map.

Each sentence becomes a lattice for `best_paths`. Beside each candidate lies the text to write for
it, with the spaces around it, so that joining those texts changes nothing else.
"""

import re
from dataclasses import replace
from itertools import chain, pairwise
from operator import getitem
from unicodedata import normalize

from lmcore.api.best_path import BEAM, Candidate, best_paths
from lmcore.api.language_model import LanguageModel
from lmcore.base.batches import batched
from lmcore.base.collector import collector_paused
from lmcore.base.errors import InputError
from lmcore.formats.word_map import read_word_map
from lmcore.storage.files import PathLike
from lmcore.text.accents import Respelling, skeleton
from lmcore.text.sentences import BREAK
from lmcore.text.tokenizers import Memo
from lmcore.text.vocabulary import SPECIAL

BATCH_CHARACTERS = 1 << 18

_SPACES = " \t\n\r\f\v\ufeff"
_CHUNK = re.compile(f"[^{_SPACES}]+[{_SPACES}]*|[{_SPACES}]+")
_STOPS = re.escape("«»“”„‘’\"'()[].,;:!?¿¡…—–")
# Punctuation, any elided word, a word, and more punctuation.
_IN_PUNCTUATION = re.compile(rf"[{_STOPS}]*+((?:\w++['’](?=\w))?)([^{_STOPS}]++)[{_STOPS}]*+")
_LINE = re.compile(r"(?=.)([^\r\n]*)([\r\n]*)", re.DOTALL)

Choices = tuple[list[Candidate], list[str]]
"""The candidates for a place, and what to write for each."""


class Restorer:
    """Mends text under a model: `Restorer(lm, accents=True).restore("deja l'ete")`.

    Args:
        lm: The model that chooses.
        accents: Add accents, from the forms that the model knows.
        case: Add capitals, likewise.
        map: Instead, a file in which each line is a word and its candidates.
        beam: How many hypotheses to keep. A back-off model is always searched in full.
        encoding: That of the map.
    """

    def __init__(
        self,
        lm: LanguageModel,
        *,
        accents: bool = False,
        case: bool = False,
        map: PathLike | None = None,
        beam: int = BEAM,
        encoding: str = "utf-8",
    ) -> None:
        if (accents or case) == (map is not None):
            raise InputError("say what to restore: --accents, --case or both, or else --map FILE")
        self._settings = settings = lm.preprocessor
        self._has_words = settings.tokenizer not in ("char", "sentencepiece")
        self._map = {} if map is None else read_word_map(map, encoding)
        self._forms = self._known_forms(lm) if map is None else {}
        if case:
            _check_has_case(lm)
        self._respelling = Respelling(settings.fold, settings.language, accents, case)
        # Capitals decide where sentences end, so a search that may add them finds the ends itself.
        self._splits = settings.sentences and accents and not case
        self._lm = (
            replace(lm, preprocessor=replace(settings, sentences=False)) if self._splits else lm
        )
        self._beam = beam
        self._chunks = Memo(self._places)

    def restore(self, text: str) -> str:
        """The text, of any number of lines, with the likeliest candidate for each word."""
        if not isinstance(text, str):
            raise InputError(f"restore takes the text as a string, not {type(text).__name__}")
        with collector_paused():
            batches = batched(self._sentences(text), len, BATCH_CHARACTERS)
            return "".join(map(self._restored, batches))

    def _sentences(self, text: str) -> list[str]:
        sentences: list[str] = []
        for line, ends in _LINE.findall(text):
            sentences += self._settings.marked(line).split(BREAK) if self._splits else [line]
            sentences[-1] += ends
        return sentences

    def _restored(self, sentences: list[str]) -> str:
        chunks = [list(map(self._chunks.__getitem__, _CHUNK.findall(x))) for x in sentences]
        lattices = [[place for places, _ in row for place in places] for row in chunks]
        written = [options for row in chunks for _, texts in row for options in texts]
        chosen = best_paths(self._lm, lattices, self._beam)
        return "".join(map(getitem, written, chain.from_iterable(chosen)))

    def _places(self, spaced: str) -> tuple[list[list[Candidate]], list[list[str]]]:
        """The `Choices` of each word of a chunk, which comes with the spaces after it."""
        chunk = spaced.rstrip(_SPACES)
        spans = self._spans(chunk)
        if not spans:
            return [[("", 0.0)]], [[spaced]]
        places, texts, done = [], [], 0
        for start, end in spans:
            candidates, options = self._choices(chunk[start:end])
            before, after = chunk[done:start], spaced[end:] if end == spans[-1][1] else ""
            places.append(candidates)
            texts.append([before + option + after for option in options])
            done = end
        return places, texts

    def _spans(self, chunk: str) -> list[tuple[int, int]]:
        """Where the words of a chunk lie."""
        if chunk in ("", "<s>", "</s>"):
            return []
        if not self._has_words or chunk.isalpha() or normalize("NFC", chunk) in self._map:
            return [(0, len(chunk))]
        if self._settings.tokenizer == "whitespace":
            return self._spans_in_punctuation(chunk)
        spans: list[tuple[int, int]] = []
        for start, end in self._settings.spans(chunk):
            # An accent can change the cut: `celui-là` is one token, but `celui-la` is two.
            if spans and (start < spans[-1][1] or self._is_listed(chunk[spans[-1][0] : end])):
                start = spans.pop()[0]
            spans.append((start, end))
        return spans

    def _spans_in_punctuation(self, chunk: str) -> list[tuple[int, int]]:
        """A model of text that was cut beforehand knows `l'` and `été`, but not `l'été,`."""

        def is_known(typed: str) -> bool:
            return skeleton(self._settings.fold(typed)).replace("’", "'") in self._forms

        found = None if is_known(chunk) else _IN_PUNCTUATION.fullmatch(chunk)
        if not found or not all(map(is_known, filter(None, found.groups()))):
            return [(0, len(chunk))]
        (start, middle), end = found.span(1), found.end(2)
        edges = sorted({*range(start + 1), middle, *range(end, len(chunk) + 1)})
        return list(pairwise(edges))

    def _is_listed(self, typed: str) -> bool:
        folded = self._settings.fold(typed)
        forms = self._forms.get(skeleton(folded), ())
        return normalize("NFC", typed) in self._map or any(
            form.lower() != folded.lower() and self._respelling.like(typed, form) for form in forms
        )

    def _choices(self, typed: str) -> Choices:
        if scores := self._map.get(normalize("NFC", typed)):
            return list(scores.items()), list(scores)
        fold = self._settings.fold
        forms = self._forms.get(skeleton(fold(typed)), ())
        fitting = {form: text for form in forms if (text := self._respelling.like(typed, form))}
        if len(fitting) > 1:
            # A form in another case, as `école` is for `Ecole`, is only the last resort.
            exact = {form: text for form, text in fitting.items() if fold(text) == form}
            fitting = exact or fitting
        fitting = fitting or {typed: typed}
        return [(form, 0.0) for form in fitting], list(fitting.values())

    def _known_forms(self, lm: LanguageModel) -> dict[str, list[str]]:
        """The model's words, by their skeleton."""
        if not (self._has_words and lm.vocabulary.listed):
            raise InputError(
                "--accents and --case choose among the words that a model lists. This one lists "
                f"{'none' if self._has_words else 'only characters or pieces of words'}. "
                "Train one on whole words."
            )
        words = lm.vocabulary.words[len(SPECIAL) :]
        forms: dict[str, list[str]] = {}
        for key, word in zip(skeleton("\n".join(words)).split("\n"), words, strict=False):
            forms.setdefault(key, []).append(word)
        return forms


def _check_has_case(lm: LanguageModel) -> None:
    settings = lm.preprocessor
    if settings.lowercase or settings.uppercase:
        cause = f"it reads all text with --{'lowercase' if settings.lowercase else 'uppercase'}"
    # Lower-cased text may still have placeholders in capitals, such as N for a number.
    elif not any(word.lower() != word != word.upper() for word in lm.vocabulary.words):
        cause = "its training text was all in one case, with no word such as 'Paris'"
    else:
        return
    raise InputError(
        f"--case: this model cannot tell where capitals go, because {cause}. "
        "Train one on text that has its capitals, without --lowercase or --uppercase."
    )
