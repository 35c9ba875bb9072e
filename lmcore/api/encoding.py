"""The ids that a model sees for one string: a sentence, part of one, or a history."""

import threading
from collections.abc import Sequence

import numpy as np

from lmcore.text.corpus import Corpus
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import corpus_of_strings, encode_one, short_line_words
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary

CAPITALISED = "Xx"  # stands for a word that could open a sentence
_NEAR = 4  # words, by which one state's spellings usually differ from the next one's at either end
_SPARE_WORDS = 1024

Spellings = tuple[str, ...]
"""How each `<unk>` among some ids was written, in their order."""


def sentence_ids(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool, eos: bool
) -> np.ndarray:
    """`bos` and `eos` add `<s>` and `</s>`. Where the line has them itself, they stay."""
    tokens = encode_one(line, preprocessor, vocabulary)
    if not (bos and eos) and ">" in line:
        encoded = preprocessor.apply(line).encode(errors="xmlcharrefreplace")
        words = encoded.split()  # at ASCII spaces only
        bos, eos = bos or words[:1] == [b"<s>"], eos or words[-1:] == [b"</s>"]
    return tokens[int(not bos) : len(tokens) - (not eos)]


def spellings_of(line: str, preprocessor: Preprocessor, vocabulary: Vocabulary) -> Spellings:
    """The tokens of a line that `sentence_ids` makes `<unk>`."""
    if (words := short_line_words(line, preprocessor)) is not None:
        return tuple(word for word in words if vocabulary.index.get(word, UNK) == UNK)
    text = corpus_of_strings([line], preprocessor)
    unknown = text.tokens[text.recode(vocabulary).tokens == UNK]
    return tuple(map(text.vocabulary.words.__getitem__, unknown.tolist()))


class Originals:
    """Gives texts the `original` of their unknown words. The known words are left out of it.

    The states of a document have nearly the same spellings, so their ids are kept between calls.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._index = {word: number for number, word in enumerate(SPECIAL)}
        self._vocabulary = Vocabulary.of([])
        self._last: tuple[Spellings, np.ndarray] = (), np.empty(0, np.int32)

    def add(self, text: Corpus, spellings: Sequence[Spellings]) -> None:
        """`spellings` has those of each document."""
        if not any(spellings):
            return
        with self._lock:
            if len(self._index) > 2 * max(map(len, spellings)) + _SPARE_WORDS:
                self._forget()
            ids = np.concatenate(list(map(self._ids, spellings)))
            if len(self._index) > len(self._vocabulary):
                words = "\n".join(self._index).encode(errors="xmlcharrefreplace")
                self._vocabulary = Vocabulary(np.frombuffer(words, np.uint8))
            vocabulary = self._vocabulary
        tokens = np.zeros(len(text.tokens), np.int32)
        tokens[(text.tokens == UNK).nonzero()] = ids
        text.original = Corpus(vocabulary, tokens, text.documents)

    def _ids(self, words: Spellings) -> np.ndarray:
        (last, ids), index = self._last, self._index
        if words is last:
            return ids
        count = max(min(len(last), len(words)) - _NEAR, 0)
        starts = (i for i in range(_NEAR + 1) if last[i : i + 1] == words[:1])
        start = next((i for i in starts if last[i : i + count] == words[:count]), None)
        same = ids[:0] if start is None else ids[start : start + count]
        rest = [index.setdefault(word, len(index)) for word in words[len(same) :]]
        self._last = words, np.concatenate([same, np.array(rest, np.int32)])
        return self._last[1]


def history_ids(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool
) -> list[int]:
    """The ids before the next word. If the line ends a sentence, that word opens a new one."""
    return cut_history(line, preprocessor, vocabulary, bos)[0]


def cut_history(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool
) -> tuple[list[int], str]:
    """`history_ids`, and a line whose tokens start with them."""
    ids = sentence_ids(line, preprocessor, vocabulary, bos, False).tolist()
    if ids[-1:] == [EOS]:
        return [*ids, BOS], line
    if preprocessor.sentences:  # a sentence's end shows only once a word follows it
        longer = sentence_ids(text := f"{line} {CAPITALISED}", preprocessor, vocabulary, bos, False)
        if np.count_nonzero(longer == EOS) > ids.count(EOS):
            added = sentence_ids(CAPITALISED, preprocessor, vocabulary, False, False)
            return longer[: -len(added)].tolist(), text
    return ids, line
