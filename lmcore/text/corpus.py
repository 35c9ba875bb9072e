"""Text as one array of word ids."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from lmcore.base.threads import blocks, stream_map
from lmcore.storage.workspace import Workspace
from lmcore.text.vocabulary import BOS, EOS, Vocabulary

_BLOCK = 1 << 21


@dataclass(eq=False, repr=False)
class Corpus:
    """A text as one array of word ids. `read_corpus` makes one from files or sentences.

    Attributes:
        vocabulary: The words that the ids stand for.
        tokens: int32 ids: `<s> w ... w </s>` for each sentence in turn.
        documents: Where each document starts in `tokens`, and then the length of `tokens`.
        original: The same text before any of its words became `<unk>`, or None if it is this one.
    """

    vocabulary: Vocabulary
    tokens: np.ndarray
    documents: np.ndarray
    original: "Corpus | None" = None

    @classmethod
    def of(cls, vocabulary: Vocabulary, documents: Iterable[Sequence[int] | np.ndarray]) -> Self:
        """Build a corpus from the ids of each document, `<s>` and `</s>` included."""
        arrays = [np.empty(0, np.int32), *(np.asarray(ids, np.int32) for ids in documents)]
        return cls(vocabulary, np.concatenate(arrays), np.cumsum([len(ids) for ids in arrays]))

    @cached_property
    def sentences(self) -> np.ndarray:
        """Where each sentence starts in `tokens`, and then the length of `tokens`."""
        spans = blocks(len(self.tokens), _BLOCK)
        starts = [np.flatnonzero(self.tokens[span] == BOS) + span.start for span in spans]
        return np.concatenate([*starts, [len(self.tokens)]])

    @property
    def lengths(self) -> np.ndarray:
        """The number of words in each sentence."""
        return np.diff(self.sentences) - 2

    @cached_property
    def positions(self) -> np.ndarray:
        """Where the tokens that a model predicts are: everywhere but at `<s>`."""
        return np.flatnonzero(self.tokens != BOS)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """How often each id occurs."""
        counts = np.zeros(len(self.vocabulary), np.int64)
        pieces = (self.tokens[span] for span in blocks(len(self.tokens), _BLOCK))
        for found in stream_map(partial(np.bincount, minlength=len(counts)), pieces, 2):
            counts += found
        return counts

    @property
    def word_count(self) -> int:
        """The number of tokens other than `<s>` and `</s>`."""
        return len(self.tokens) - int(self.frequencies[BOS] + self.frequencies[EOS])

    def recode(self, vocabulary: Vocabulary) -> "Corpus":
        """The same text in the ids of another vocabulary, with `<unk>` for the words it lacks.

        It starts from `original`, so a word that an earlier vocabulary lacked is not lost.
        """
        if vocabulary is self.vocabulary:
            return self
        source = self.original or self
        ids = vocabulary.ids(source.vocabulary)
        return Corpus(vocabulary, ids[source.tokens], self.documents, source)

    def select(self, keep: np.ndarray, workspace: Workspace | None = None) -> "Corpus":
        """The sentences where `keep` is true. A gap between them starts a new document."""
        lengths = np.diff(self.sentences)
        opens = np.isin(self.sentences[:-1], self.documents) | ~np.append(False, keep)[:-1]
        starts = np.cumsum(lengths[keep]) - lengths[keep]
        edges = self.sentences

        def kept(span: slice) -> np.ndarray:
            block = self.tokens[edges[span.start] : edges[span.stop]]
            return block[np.repeat(keep[span], lengths[span])]

        pieces = map(kept, blocks(len(keep), 1 << 15))
        tokens: Any = (workspace or Workspace()).collect(pieces, np.int32)
        documents = np.append(starts[opens[keep]], len(tokens))
        original = self.original and self.original.select(keep)
        return Corpus(self.vocabulary, tokens, documents, original)

    def sum_by_sentence(self, values: np.ndarray) -> np.ndarray:
        """Add up, for each sentence, values that are aligned with `tokens`."""
        return np.add.reduceat(values, self.sentences[:-1], dtype=np.float64)

    def lines(self) -> Iterator[list[str]]:
        """The words of each sentence. This loops in Python: it is for export, not for models."""
        words = self.vocabulary.words
        for start, stop in zip(self.sentences[:-1], self.sentences[1:], strict=True):
            yield [words[number] for number in self.tokens[start + 1 : stop - 1].tolist()]

    def __repr__(self) -> str:
        return f"<Corpus of {self.word_count:,} words in {len(self.documents) - 1:,} documents>"
