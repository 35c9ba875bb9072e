"""The surprisal and entropy of words as people read them, each of which may be several tokens."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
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
from lmcore.text.tokenizers import SPACE
from lmcore.text.unwrap import separator
from lmcore.text.vocabulary import EOS
from lmcore.text.word_order import GAP, Item, by_position, check_running_text, items_of

logger = logging.getLogger(__name__)

WORD_COLUMNS = ("surprisal", "entropy", "unknown")
_BATCH_WORDS = 100_000
_PROBABILITIES = 1 << 21  # held at once by each thread
_PROBES = 200  # words after which the model is asked whether a space comes


def word_scores(
    lm: TextModel,
    words: Iterable[str],
    by: Iterable[Hashable] | None = None,
    position: Iterable[Any] | None = None,
    columns: Mapping[str, Sequence[str]] | None = None,
    name: Callable[[int], str] = lambda row: f"word {row + 1:,}",
) -> tuple[dict[str, np.ndarray], UnknownWords]:
    """`LanguageModel.word_scores`, and the text's unknown words.

    A table also gives its other `columns`, and a `name` for each row in messages.
    """
    if any(isinstance(values, str) for values in (words, by, position)):
        raise InputError(
            "word_scores takes a list of words, and `by` and `position` lists with a value for each"
        )
    cells = [_one_line(word, number) for number, word in enumerate(words)]
    items = items_of([None] * len(cells) if by is None else _for_each(cells, by, "by"))
    if position is None:
        check_running_text(cells, items, columns or {})
        stands_for = list(range(len(cells)))
    else:
        items, stands_for = by_position(cells, items, _for_each(cells, position, "position"), name)
    cells.append("<unk>")  # cells[GAP]
    items = [kept for item in items if (kept := [row for row in item if cells[row]])]

    sums, counted = _sums(lm, cells, items)
    surprisal, entropy, unknown, tokens, after_gap = sums[:, stands_for]
    if after_gap.any():
        logger.warning(
            f"Some positions have no row, so {np.count_nonzero(after_gap):,} rows that follow "
            f"a gap have no surprisal, first {name(int(np.flatnonzero(after_gap)[0]))}. Score the "
            "table before dropping rows, and leave the participant out of --by."
        )
    undefined = (tokens == 0) | (after_gap > 0)
    surprisal[undefined] = entropy[undefined] = np.nan
    return dict(zip(WORD_COLUMNS, (surprisal, entropy, unknown.astype(int)), strict=True)), counted


def _for_each(cells: list[str], given: Iterable[Any], option: str) -> list[Any]:
    values = list(given)
    if len(values) != len(cells):
        raise InputError(f"`{option}` has {len(values):,} values for {len(cells):,} words")
    return values


def _one_line(word: object, number: int) -> str:
    if not isinstance(word, str):
        raise InputError(
            f"word {number + 1:,} is {word!r:.40}, not a string. pandas reads words such as "
            '"null" as missing, unless it is given keep_default_na=False.'
        )
    return " ".join(word.split())


def _sums(lm: TextModel, cells: list[str], items: list[Item]) -> tuple[np.ndarray, UnknownWords]:
    """For each cell: surprisal, entropy, unknown tokens, tokens, and tokens after a gap."""
    sums, counted = np.zeros((5, len(cells))), UnknownWords()
    spaced = _expects_spaces(lm, cells)
    for batch in batched(items, len, _BATCH_WORDS):
        texts = [_with_spaces([cells[row] for row in item], spaced) for item in batch]
        strings = list(map("".join, texts))
        scores = string_scores(lm, strings)
        spans = token_spans(scores, strings, lm.preprocessor)
        aligned = zip(*map(_alignment, spans, texts, batch), strict=True)
        places, rows, shares = map(np.concatenate, aligned)
        keep = scores.text.tokens[places] != EOS
        places, rows, shares = places[keep], rows[keep], shares[keep]
        columns: tuple[Any, ...] = (
            shares * scores.surprisal[places],
            shares * entropies(lm.model, Histories(scores.text, places)),
            scores.unknown[places],
            1,
            _after_gap(scores, places[rows == GAP], lm.model.order)[places],
        )
        for total, values in zip(sums, columns, strict=True):
            np.add.at(total, rows, values)
        counted.add(UnknownWords.of(scores.text))
    return sums, counted


def _is_unspaced(character: str) -> bool:
    return bool(character) and not separator(character, character)


def _expects_spaces(lm: TextModel, cells: list[str]) -> bool:
    """Whether the model's text had spaces between words even in scripts that have none.

    A model of words needs them. One of characters or pieces is asked how likely a space is after
    such words: it is over a half after training on segmented text, and otherwise near 0.
    """
    if lm.preprocessor.tokenizer not in ("char", "sentencepiece"):
        return True
    words = sorted({cell for cell in cells if _is_unspaced(cell[-1:])})
    if not words:
        return False
    scores = string_scores(lm, words[:: len(words) // _PROBES + 1])
    ends = np.flatnonzero(scores.text.tokens == EOS)
    after_known = ends[~scores.unknown[ends - 1]]
    with mapped_files(lm.model):
        histories = Histories(scores.text, after_known if len(after_known) else ends)
        expected = lm.model.distributions(histories).sum(axis=0)
    spaces = [token.startswith(SPACE) for token in lm.model.vocabulary]
    return bool(expected[spaces].sum() > (expected.sum() - expected[EOS]) / 4)


def _with_spaces(words: list[str], spaced: bool) -> list[str]:
    """Each word with the space before it, if it has one."""
    return words[:1] + [
        word if not spaced and (_is_unspaced(before[-1]) or _is_unspaced(word[0])) else " " + word
        for before, word in pairwise(words)
    ]


def _alignment(
    spans: list[tuple[int, int, int]], words: list[str], item: Item
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each token and each word that it lies in: the token's place, the row, and its share.

    A token that spans words, which have no space between them, is shared by its characters.
    """
    place, start, end = np.array(spans, np.int64).reshape(-1, 3).T
    edges = np.cumsum([0, *map(len, words)])
    first = np.searchsorted(edges[1:-1], start, "right")
    counts = np.maximum(np.searchsorted(edges[1:-1], end) - first, 0) + 1
    token = np.repeat(np.arange(len(place)), counts)
    word = first[token] + np.arange(len(token)) - (np.cumsum(counts) - counts)[token]
    inside = np.minimum(end[token], edges[word + 1]) - np.maximum(start[token], edges[word])
    shares = np.divide(inside, (end - start)[token], np.ones(len(token)), where=counts[token] > 1)
    return place[token], np.take(item, word), shares


def _after_gap(scores: Scores, gaps: np.ndarray, order: int) -> np.ndarray:
    """Whether each token's n-gram holds one of the places in `gaps`."""
    found = np.zeros(len(scores.text.tokens), bool)
    for _ in range(order - 1):
        gaps = gaps[scores.text.tokens[gaps] != EOS] + 1
        found[gaps] = True
    return found


def entropies(model: Model, histories: Histories) -> np.ndarray:
    """The entropy, in bits, of the next token after each history. `<unk>` is one outcome."""
    files = mapped_files(model)

    def of_block(span: slice) -> np.ndarray:
        with files:
            p = model.distributions(histories[span])
        return 0 - np.einsum("ij,ij->i", p, np.log2(np.maximum(p, 1e-300)))

    spans = blocks(len(histories), _PROBABILITIES // len(model.vocabulary) + 1)
    return np.concatenate([[], *parallel_map(of_block, spans)])
