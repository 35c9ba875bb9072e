"""Drawing words and text from a model."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

import numpy as np

from lmcore.base.threads import blocks, stream_map
from lmcore.model import Histories, Model
from lmcore.states import advanced, carry, ids_kept
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import BOS, EOS

_LENGTH = 25  # tokens in a document
_SMALL_BATCHES = 8  # 1 to 128 sentences, which are not worth a thread
_MOST_SENTENCES, _MOST_HISTORY = 2048, 1 << 22  # in a batch


def sample_sentences(
    model: Model,
    count: int,
    random: np.random.Generator,
    history: Sequence[int] | np.ndarray = (BOS,),
    max_words: int = 200,
) -> Corpus:
    """`count` ways to finish the sentence after `history`, drawn side by side with `model.draw`.

    Each is a document of its own: `<s>`, the drawn words and `</s>`, without the history. One that
    reaches `max_words` is closed there.
    """
    kept, stateful = slice(-(ids_kept(model) or 0), None), model.stateful()
    first = Histories.of(model.vocabulary, [history])
    states = [first.states(each).repeat(count, axis=0) for each in stateful]
    unfinished, lengths = np.arange(count), np.zeros(count, np.int64)
    recent = np.tile(np.asarray(history, np.int32)[kept], (count, 1))
    steps: list[tuple[np.ndarray, np.ndarray]] = []
    while len(unfinished) and len(steps) < max_words:
        histories = Histories.of_rows(model.vocabulary, recent)
        for each, state in zip(stateful, states, strict=True):
            carry(each, histories.text, histories.positions, state)
        spans = blocks(len(histories), model.most_histories)
        drawn = np.concatenate([model.draw(histories[span], random) for span in spans])
        rows = np.column_stack([recent, drawn.astype(np.int32)])
        goes_on = rows[:, -1] != EOS
        unfinished, recent = unfinished[goes_on], rows[goes_on, kept]
        states = [
            advanced(each, state[goes_on], recent[:, -1].copy())
            for each, state in zip(stateful, states, strict=True)
        ]
        lengths[unfinished] += 1
        steps.append((unfinished, recent[:, -1].copy()))
    starts = np.append(0, np.cumsum(lengths + 2))
    tokens = np.full(starts[-1], EOS, np.int32)
    tokens[starts[:-1]] = BOS
    for place, (sentences, words) in enumerate(steps, 1):
        tokens[starts[sentences] + place] = words
    return Corpus(model.vocabulary, tokens, starts)


def continuations(
    model: Model, history: Sequence[int], seed: int, max_words: int, count: int | None = None
) -> Iterator[list[int]]:
    """The ids of `count` ways to finish the sentence, without `</s>`. None is without end.

    Batches double in size, so the first sentence comes at once. Each has its own seed and is drawn
    whole, so the sentences depend neither on `count` nor on the number of threads.
    """
    most = min(_MOST_SENTENCES, 1 + _MOST_HISTORY // (ids_kept(model) or len(history) or 1))

    def batches() -> Iterator[tuple[int, int]]:
        first, size = 0, 1
        while count is None or first < count:
            yield first, size
            first, size = first + size, min(2 * size, most)

    def drawn(batch: tuple[int, int]) -> list[list[int]]:
        random = np.random.default_rng([seed, batch[0]])
        text = sample_sentences(model, batch[1], random, history, max_words)
        ids = text.tokens.tolist()
        return [ids[start + 1 : stop - 1] for start, stop in pairwise(text.documents.tolist())]

    waiting = batches()
    found = chain(map(drawn, islice(waiting, _SMALL_BATCHES)), stream_map(drawn, waiting))
    return islice(chain.from_iterable(found), count)


def sampled_text(model: Model, tokens: int, seed: int = 0) -> Corpus:
    """About this many tokens in short documents, to examine a model where there is no text."""
    sentences = continuations(model, [BOS], seed, _LENGTH)
    documents: list[list[int]] = [[] for _ in range(max(tokens // _LENGTH, 1))]
    for ids in documents:
        while len(ids) - ids.count(BOS) < _LENGTH:
            ids += [BOS, *next(sentences), EOS]
    return Corpus.of(model.vocabulary, documents)
