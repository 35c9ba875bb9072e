"""The surprisal and entropy of words as people read them, each of which may be several tokens."""

from collections.abc import Hashable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from lmcore.api.scoring import string_scores, token_spans
from lmcore.base.batches import batched
from lmcore.base.errors import InputError
from lmcore.base.threads import blocks, parallel_map
from lmcore.components.scores import Scores
from lmcore.components.unknown_words import TextModel, UnknownWords
from lmcore.model import Histories, Model
from lmcore.storage.snapshot import mapped_files
from lmcore.text.vocabulary import EOS

WORD_COLUMNS = ("surprisal", "entropy", "unknown")
_BATCH_WORDS = 100_000
_PROBABILITIES = 1 << 21  # held at once by each thread


def word_scores(
    lm: TextModel, words: Iterable[str], by: Iterable[Hashable] | None = None
) -> tuple[dict[str, np.ndarray], UnknownWords]:
    """`LanguageModel.word_scores`, and the text's unknown words."""
    if isinstance(words, str) or isinstance(by, str):
        raise InputError("word_scores takes a list of words, and `by` a list with a label for each")
    cells = [_one_line(word, number) for number, word in enumerate(words)]
    labels = [None] * len(cells) if by is None else list(by)
    if len(labels) != len(cells):
        raise InputError(f"`by` has {len(labels):,} labels for {len(cells):,} words")
    items: dict[Hashable, list[int]] = {}
    for row, label in enumerate(labels):
        if cells[row]:  # NaN, a missing label, is not equal to itself
            items.setdefault(label if label == label else None, []).append(row)

    sums, counted = np.zeros((4, len(cells))), UnknownWords()
    for batch in batched(items.values(), len, _BATCH_WORDS):
        strings = [" ".join(cells[row] for row in item) for item in batch]
        scores = string_scores(lm, strings)
        places, rows = _alignment(
            scores, token_spans(scores, strings, lm.preprocessor), batch, cells
        )
        entropy = entropies(lm.model, Histories(scores.text, places))
        columns: tuple[Any, ...] = scores.surprisal[places], entropy, scores.unknown[places], 1
        for total, values in zip(sums, columns, strict=True):
            np.add.at(total, rows, values)
        counted.add(UnknownWords.of(scores.text))
    surprisal, entropy, unknown, tokens = sums
    sums[:2, tokens == 0] = np.nan
    return dict(zip(WORD_COLUMNS, (surprisal, entropy, unknown.astype(int)), strict=True)), counted


def _one_line(word: object, number: int) -> str:
    if not isinstance(word, str):
        raise InputError(
            f"word {number + 1:,} is {word!r:.40}, not a string. pandas reads words such as "
            '"null" as missing, unless it is given keep_default_na=False.'
        )
    return " ".join(word.split())


def _alignment(
    scores: Scores,
    spans_of: list[list[tuple[int, int, int]]],
    items: list[list[int]],
    cells: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """The place of each token but `</s>`, and its word's row. A space goes with the next word."""
    places, rows = [], []
    for item, spans in zip(items, spans_of, strict=True):
        place, start, _ = np.array(spans, np.int64).reshape(-1, 3).T
        spaces = [end - 1 for end in accumulate(len(cells[row]) + 1 for row in item[:-1])]
        places.append(place)
        rows.append(np.take(item, np.searchsorted(spaces, start, "right")))
    place, row = np.concatenate(places), np.concatenate(rows)
    keep = scores.text.tokens[place] != EOS
    return place[keep], row[keep]


def entropies(model: Model, histories: Histories) -> np.ndarray:
    """The entropy, in bits, of the next token after each history. `<unk>` is one outcome."""
    files = mapped_files(model)

    def of_block(span: slice) -> np.ndarray:
        with files:
            p = model.distributions(histories[span])
        return 0 - np.einsum("ij,ij->i", p, np.log2(np.maximum(p, 1e-300)))

    spans = blocks(len(histories), _PROBABILITIES // len(model.vocabulary) + 1)
    return np.concatenate([[], *parallel_map(of_block, spans)])
