"""A table of n-gram probabilities and back-off weights: what an ARPA file holds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lmcore.base.calls import run_calls
from lmcore.base.errors import InputError
from lmcore.base.kernels import bound, brief_kernel, kernel, prefetch, unchecked_kernel
from lmcore.base.sparse import Sparse
from lmcore.base.threads import blocks, parallel_map
from lmcore.model import PAD, Histories, Model, Step
from lmcore.ngrams.trie import NONE, Trie, extend
from lmcore.storage.stored import require
from lmcore.text.corpus import Corpus
from lmcore.text.lexicon import Lexicon
from lmcore.text.line import line_ids
from lmcore.text.vocabulary import BOS, EOS, Vocabulary

_LN10 = math.log(10)
_RUN = 2048  # tokens whose nodes stay in the processor's cache from one order to the next
_BLOCK = 1 << 16
_MOST_REDRAWS = 100_000  # reached only in a table that leaves mass to no word

LineScorer = Callable[[bytes], tuple[float, int, int]]


class BackingOff(Model):
    """What every back-off model does alike, however it stores its n-grams."""

    most_histories = 1 << 17

    def score_tokens(self, ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The log10 probability and matched order of each id. `<s>` and PAD cut the history."""
        raise NotImplementedError

    def last_scorer(self) -> Callable[[bytes], tuple[float, int]]:
        """`score_tokens` for the last id alone, as a function of the bytes of some int32 ids."""
        raise NotImplementedError

    def line_scorer(self, lexicon: Lexicon, bos: bool, eos: bool) -> LineScorer:
        """A function from a line's bytes to its log10 probability, its tokens and the unknown ones.
        It gives NaN, 0 and 0 for a line that has no `line_ids`."""
        raise NotImplementedError

    def distributions_after(self, windows: np.ndarray) -> np.ndarray:
        """The distribution after each row of at most `order - 1` ids. Rows may start with PAD."""
        raise NotImplementedError

    def entry(self, ngram: Sequence[int]) -> tuple[float, float] | None:
        """The log10 probability and back-off weight of an n-gram, if it is listed."""
        raise NotImplementedError

    def score_ngrams(self, ngrams: np.ndarray) -> np.ndarray:
        """log10 P(last id | the ids before it) for each row. Rows may start with PAD."""
        scores = np.empty(len(ngrams))
        for span in blocks(len(ngrams), 1 << 19):
            rows = np.pad(ngrams[span, -self.order :], ((0, 0), (1, 0)), constant_values=PAD)
            scores[span] = self.score_tokens(rows.ravel())[0].reshape(rows.shape)[:, -1]
        return scores

    def _score_text(self, text: Corpus) -> tuple[np.ndarray, np.ndarray]:
        starts = text.documents[1:-1]
        # Documents that no <s> cuts off from the one before.
        bare = starts[text.tokens[starts] != BOS] if len(starts) else starts
        if not len(bare):
            return self.score_tokens(text.tokens)
        scores, orders = self.score_tokens(np.insert(text.tokens, bare, PAD))
        pads = bare + np.arange(len(bare))
        return np.delete(scores, pads), np.delete(orders, pads)

    def score(self, text: Corpus) -> np.ndarray:
        scores = self._score_text(text)[0]
        if not self.predicts_end:
            scores[text.tokens == EOS] = 0
        return scores

    def matched_orders(self, text: Corpus) -> np.ndarray:
        return self._score_text(text)[1]

    def probabilities(self, histories: Histories, words: np.ndarray) -> np.ndarray:
        ngrams = np.column_stack([histories.last(self.order - 1), words])
        return np.exp(self.score_ngrams(ngrams) * _LN10)

    def distributions(self, histories: Histories) -> np.ndarray:
        return self.distributions_after(histories.last(self.order - 1))

    def explain(self, history: Histories, word: int) -> list[Step]:
        context = [number for number in history.last(self.order - 1)[0].tolist() if number != PAD]
        steps: list[Step] = []
        weight = 1.0
        while True:
            ngram = [*context, word]
            spelt = " ".join(self.vocabulary[number] for number in ngram)
            if found := self.entry(ngram):
                entry = 10 ** found[0]
                return [*steps, Step(f"'{spelt}' has probability {entry:.4g}", weight * entry)]
            if not (found := self.entry(context)):
                steps.append(Step(f"'{spelt}' is unseen, and so is its context: back off"))
            else:
                factor = 10 ** found[1]
                weight *= factor
                steps.append(Step(f"'{spelt}' is unseen: back off with weight {factor:.4g}"))
            context = context[1:]


@dataclass(eq=False, repr=False)
class BackoffModel(BackingOff, kind="backoff"):
    """A table of n-grams, as in an ARPA file. Every `Discounting` smoother gives one.

    p(w|h) is the entry of hw if there is one. Otherwise it is backoff(h) p(w|h'), where h' is h
    without its first word. `trie` numbers the n-grams, and the arrays `log10` and `backoff` hold
    their log10 probabilities and back-off weights.
    """

    vocabulary: Vocabulary
    trie: Trie
    log10: np.ndarray
    """For each node, as float32. It is -inf for `<s>`, and for `<unk>` in a closed vocabulary."""
    backoff: np.ndarray
    """The log10 weight of each node below the top order."""
    interpolated: bool = False
    """Whether every entry includes the share backoff(h) p(w|h') of the shorter history."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.log10, np.float32, len(self.trie))
        require(self.backoff, np.float32, len(self.trie.children) - 1)
        if self.trie.bounds[1] != len(self.vocabulary):
            raise ValueError("the trie and the vocabulary have different words")
        self.order = self.trie.order
        self.predicts_end = bool(self.log10[EOS : EOS + 1][0] > -np.inf)

    @staticmethod
    def of(model: Model) -> "BackoffModel":
        """The model as a table of n-grams. An InputError says why if it has no such form."""
        table = model.as_backoff()
        assert isinstance(table, BackoffModel)
        return table

    @cached_property
    def unigram(self) -> np.ndarray:
        """The lowest-order distribution."""
        probabilities = np.exp(self.log10[self.trie.level(1)].astype(np.float64) * _LN10)
        probabilities[BOS] = 0
        return probabilities

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The trie's words and children, `log10` and `backoff`, as kernels take them."""
        return self.trie.words, self.trie.children, self.log10, self.backoff

    def bigram_level(self) -> tuple[np.ndarray, Sparse]:
        """(floor, excess), such that P(w|v) = floor[v] unigram[w] + excess[v, w]."""
        size, level = len(self.vocabulary), self.trie.level(2)
        floor, seconds = 10 ** self.backoff[:size].astype(np.float64), self.trie.words[level].copy()
        excess = 10 ** self.log10[level].astype(np.float64)
        excess -= floor[self.trie.parents(2)] * self.unigram[seconds]
        starts = self.trie.children[: size + 1].astype(np.int64) - size
        return floor, scipy.sparse.csr_array((excess, seconds, starts), shape=(size, size))

    def context_nodes(self, histories: Histories) -> np.ndarray:
        """Row k has the node of each history's last k + 1 words, or NONE."""
        nodes = np.empty((self.order - 1, len(histories)), np.int64)
        run_calls([self.trie.suffix_call(histories.by_distance(self.order), nodes)])
        return nodes

    def score_tokens(self, ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        tokens = np.array(ids, np.int32)
        scores, orders = np.empty(len(tokens)), np.empty(len(tokens), np.int8)

        def score_block(span: slice) -> None:
            _score(*self.arrays, self.order, tokens, span.start, span.stop, scores, orders)

        parallel_map(score_block, blocks(len(tokens), _BLOCK))
        return scores, orders

    def last_scorer(self) -> Callable[[bytes], tuple[float, int]]:
        return bound(_score_last, *self.arrays, self.order, like=b"")

    def line_scorer(self, lexicon: Lexicon, bos: bool, eos: bool) -> LineScorer:
        return bound(_score_line, *self.arrays, self.order, *lexicon.arrays, bos, eos, like=b"")

    def distributions_after(self, windows: np.ndarray) -> np.ndarray:
        windows = np.array(windows, np.int32, order="C")
        rows = np.empty((len(windows), len(self.vocabulary)))
        arrays = *self.arrays, self.unigram

        def fill(span: slice) -> None:
            _distributions(*arrays, windows[span], rows[span])

        try:
            parallel_map(fill, blocks(len(rows), 1 + (1 << 20) // rows.shape[1]))
        except IndexError:
            raise InputError("the model is damaged: its n-grams point outside it") from None
        return rows

    def entry(self, ngram: Sequence[int]) -> tuple[float, float] | None:
        if (node := self.trie.nodes(np.array([ngram]))[0]) == NONE:
            return None
        return float(self.log10[node]), float(self.backoff[node]) if len(ngram) < self.order else 0

    def draw(self, histories: Histories, random: np.random.Generator) -> np.ndarray:
        contexts, seed = self.context_nodes(histories), int(random.integers(2**32))
        return _draw(self.arrays, self._unigram_totals, contexts, seed)

    @cached_property
    def _unigram_totals(self) -> np.ndarray:
        return self.unigram.cumsum()

    def details(self) -> dict[str, Any]:
        return {"ngrams": np.diff(self.trie.bounds).tolist()}

    def as_backoff(self) -> Self:
        return self


@unchecked_kernel
def _score(
    words: np.ndarray,
    children: np.ndarray,
    log10: np.ndarray,
    backoff: np.ndarray,
    order: int,
    tokens: np.ndarray,
    start: int,
    stop: int,
    scores: np.ndarray,
    orders: np.ndarray,
) -> None:
    """Score tokens[start:stop] from the shortest n-gram up: a longer match replaces the score,
    and a longer context that lacks the word adds its weight."""
    scratch = np.empty((3, min(_RUN, stop - start) + order), np.int64)
    for run in range(start, stop, _RUN):
        last = min(run + _RUN, stop)
        text = tokens[max(run - order + 1, 0) : last]
        skip = len(text) - (last - run)  # tokens that are here only as history
        sums, matched, best = scores[run:last], orders[run:last], scratch[2]
        nodes, longer = scratch[0, : len(text)], scratch[1, : len(text)]
        for i in range(len(text)):
            nodes[i] = text[i]
        for i in range(len(sums)):
            word = best[i] = text[skip + i]
            sums[i], matched[i] = 0.0, word != PAD and word != BOS
        for n in range(2, order + 1):
            longer[0] = NONE
            for i in range(len(text) - 1):
                longer[i + 1] = nodes[i]
            extend(words, children, longer, text)
            found = longer[skip:]
            for i in range(len(sums)):
                if found[i] != NONE:
                    best[i], sums[i], matched[i] = found[i], 0.0, n
                elif matched[i] and skip + i and 0 <= nodes[skip + i - 1] < len(backoff):
                    sums[i] += backoff[nodes[skip + i - 1]]
            nodes, longer = longer, nodes
        for i in range(len(sums)):
            prefetch(log10, best[min(i + 16, len(sums) - 1)])
            if matched[i]:
                sums[i] += log10[best[i]] if 0 <= best[i] < len(log10) else np.nan


@brief_kernel
def _score_last(
    words: np.ndarray,
    children: np.ndarray,
    log10: np.ndarray,
    backoff: np.ndarray,
    order: int,
    packed: bytes,
) -> tuple[float, int]:
    """Walk down from the first word of each n-gram that ends the ids, the longest first."""
    ids, total = np.frombuffer(packed, np.int32), 0.0
    last = len(ids) - 1
    if last < 0 or ids[last] == BOS:
        return 0.0, 0
    for first in range(max(last - order + 1, 0), last + 1):
        node, i = np.int64(ids[first]), first
        while i < last and 0 <= node < len(backoff) and ids[i + 1] != BOS:
            i += 1
            start, word = np.int64(children[node]), ids[i]
            size = min(min(children[node + 1], len(words)) - start, word + 1)
            while size > 1:
                half = size >> 1
                start += half * (words[np.uint64(start + half)] <= word)
                size -= half
            found = size > 0 and words[start] == word
            if i == last and not found:
                total += backoff[node]
            node = start if found else np.int64(NONE)
        if i == last and 0 <= node < len(log10):
            return total + log10[node], last - first + 1
    return np.nan, 1


@brief_kernel
def _score_line(
    words: np.ndarray,
    children: np.ndarray,
    log10: np.ndarray,
    backoff: np.ndarray,
    order: int,
    table: np.ndarray,
    starts: np.ndarray,
    spelling: np.ndarray,
    bos: bool,
    eos: bool,
    line: bytes,
) -> tuple[float, int, int]:
    ids, unknown = line_ids(table, starts, spelling, bos, eos, line)
    if not len(ids):
        return np.nan, 0, 0
    scores, orders, total = np.empty(len(ids)), np.empty(len(ids), np.int8), 0.0
    _score(words, children, log10, backoff, order, ids, int(np.int64(0)), len(ids), scores, orders)
    for i in range(len(ids)):
        total += scores[i]
    return total, len(ids) - bos, unknown


@kernel
def _distributions(
    words: np.ndarray,
    children: np.ndarray,
    log10: np.ndarray,
    backoff: np.ndarray,
    unigram: np.ndarray,
    windows: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Write the shortest history's distribution first, and longer ones' entries over it."""
    length = windows.shape[1]
    nodes = np.empty(length, np.int64)  # of each suffix of the window, the longest first
    targets = np.empty(length, np.int32)
    above = np.zeros(length + 1)  # the summed weights of the contexts longer than each
    for row in range(len(rows)):
        for k in range(length):
            for j in range(k):
                targets[j] = windows[row, k]
            extend(words, children, nodes[:k], targets[:k])
            nodes[k] = windows[row, k]
        for k in range(length):
            above[k + 1] = above[k] + (backoff[nodes[k]] if nodes[k] != NONE else 0.0)
        scale = math.exp(above[length] * _LN10)
        distribution = rows[row]
        for word in range(len(unigram)):
            distribution[word] = scale * unigram[word]
        for k in range(length - 1, -1, -1):
            if nodes[k] != NONE:
                for node in range(children[nodes[k]], children[nodes[k] + 1]):
                    distribution[words[node]] = math.exp((log10[node] + above[k]) * _LN10)
        distribution[BOS] = 0.0


@kernel
def _draw(
    arrays: tuple[np.ndarray, ...], totals: np.ndarray, contexts: np.ndarray, seed: int
) -> np.ndarray:
    """Draw among the longest context's entries, or else from the next shorter context. A word
    that a longer context lists could not have come that way, so it is drawn again."""
    words, children, log10, _ = arrays
    np.random.seed(seed)  # numba keeps a generator for each thread
    drawn = np.empty(contexts.shape[1], np.int32)
    for i in range(len(drawn)):
        k = len(contexts) - 1
        for _ in range(_MOST_REDRAWS):
            left, word = np.random.random(), NONE
            if k < 0:
                word = min(np.searchsorted(totals, left * totals[-1], "right"), len(totals) - 1)
            elif contexts[k, i] != NONE:
                for node in range(children[contexts[k, i]], children[contexts[k, i] + 1]):
                    left -= math.exp(log10[node] * _LN10)
                    if left < 0:
                        word = words[node]
                        break
            if word == NONE:
                k -= 1
                continue
            drawn[i] = word
            for k in range(k + 1, len(contexts) + 1):  # noqa: B020
                if k < len(contexts) and contexts[k, i] != NONE:
                    listed = words[children[contexts[k, i]] : children[contexts[k, i] + 1]]
                    place = np.searchsorted(listed, word)
                    if place < len(listed) and listed[place] == word:
                        break
            if k == len(contexts):
                break
            k -= 1
    return drawn
