"""Scoring a whole text as it streams by, and the rows of figures for strings and tokens."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lmcore.base.progress import progress
from lmcore.base.threads import stream_map
from lmcore.components.scores import Scores, finite, summary_of
from lmcore.components.unknown_words import TextModel, UnknownWords
from lmcore.model import bits_per_character, perplexity_of
from lmcore.text.corpus import Corpus
from lmcore.text.input import inputs, text_blocks
from lmcore.text.preprocess import Preprocessor
from lmcore.text.raw_text import warn_if_wrapped
from lmcore.text.reader import corpus_of_strings, encode, no_words, read_corpus
from lmcore.text.sources import Block, Text
from lmcore.text.vocabulary import EOS, Vocabulary

if TYPE_CHECKING:
    from lmcore.text.settings import Reading

LINE_COLUMNS = ("log10", "perplexity", "tokens", "oovs", "log10_spelt", "bits_per_character")
TOKEN_COLUMNS = ("token", "log10", "surprisal", "order", "unknown", "start", "end")
_BLOCK_BYTES = 1 << 23  # each distinct word of a block is looked up, so larger blocks are faster


def text_summary(
    lm: TextModel, text: Text, reading: "Reading"
) -> tuple[dict[str, Any], UnknownWords]:
    """`Scores.summary` of a text, and its unknown words. It streams where the model allows."""

    def of_corpus(corpus: Corpus) -> tuple[dict[str, Any], UnknownWords]:
        scores = Scores.of(lm.model, corpus)
        return scores.sums(), UnknownWords.of(scores.text)

    def of_block(block: Block) -> tuple[dict[str, Any], UnknownWords]:
        piece = encode(block, lm.preprocessor)
        words = Vocabulary(np.frombuffer(piece.spelling, np.uint8))
        return of_corpus(Corpus(words, piece.tokens, np.array([0, len(piece.tokens)])))

    text = (files := inputs(text, reading)) or text
    if lm.preprocessor.sentences:  # otherwise the model itself may have been trained on such lines
        warn_if_wrapped(files)
    sums: Counter[str] = Counter()
    unknown = UnknownWords()
    with progress("Scoring"):
        found: Iterable[tuple[dict[str, Any], UnknownWords]]
        if lm.model.uses_document:
            found = [of_corpus(read_corpus(text, lm.preprocessor, reading))]
        else:
            found = stream_map(of_block, text_blocks(text, reading, size=_BLOCK_BYTES))
        for more, words in found:
            sums.update(more)
            unknown.add(words)
    if not sums["sentences"]:
        raise no_words(text)
    return summary_of(sums), unknown


def string_scores(
    lm: TextModel, strings: Sequence[str], source: str = "the text", line: int = 1
) -> Scores:
    """Each string is a document of its own. `source` and `line` name the first in an error."""
    return Scores.of(lm.model, corpus_of_strings(strings, lm.preprocessor, source, line))


def string_bits(scores: Scores) -> list[float | None]:
    """The bits per character of each string."""
    sums = (scores.by_document(x).tolist() for x in (scores.log10_spelt, scores.characters))
    return list(map(bits_per_character, *sums))


def line_columns(scores: Scores) -> list[list[Any]]:
    """Each of LINE_COLUMNS, with a figure for each string. An undefined figure is None."""
    columns = scores.log10, scores.scored, scores.unknown, scores.log10_spelt, scores.characters
    log10, tokens, oovs, spelt, characters = (scores.by_document(x).tolist() for x in columns)
    return [
        list(map(finite, log10)),
        list(map(perplexity_of, log10, tokens)),
        tokens,
        oovs,
        list(map(finite, spelt)),
        list(map(bits_per_character, spelt, characters)),
    ]


def token_spans(
    scores: Scores, strings: Iterable[str], preprocessor: Preprocessor
) -> list[list[tuple[int, int, int]]]:
    """For each string, each scored token's place in the arrays, and its start and end."""
    ids, scored = scores.text.tokens.tolist(), scores.scored.tolist()
    edges = scores.text.documents.tolist()
    found: list[list[tuple[int, int, int]]] = []
    for string, first, last in zip(strings, edges, edges[1:], strict=False):
        spans, start, end = deque(preprocessor.spans(string)), 0, 0
        found.append([])
        for i in range(first, last):
            if scored[i]:
                start, end = (end, end) if ids[i] == EOS else spans.popleft()
                found[-1].append((i, start, end))
    return found


def token_rows(
    scores: Scores, strings: Iterable[str], preprocessor: Preprocessor
) -> list[list[dict[str, Any]]]:
    """For each string, TOKEN_COLUMNS for each token."""
    figures = (map(finite, column.tolist()) for column in (scores.log10, scores.surprisal))
    columns = scores.tokens, *figures, scores.orders.tolist(), scores.unknown.tolist()
    rows = list(zip(*columns, strict=True))
    return [
        [dict(zip(TOKEN_COLUMNS, (*rows[i], *span), strict=True)) for i, *span in spans]
        for spans in token_spans(scores, strings, preprocessor)
    ]
