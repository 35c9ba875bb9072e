"""Distilling: a back-off table that imitates any model of the sentence, its teacher.

1. Take the n-grams of the teacher's base, and of text drawn from the teacher.
2. Give each the teacher's probability after its context, with nothing before that.
3. After the commonest contexts, compare whole distributions and add the n-grams that differ most.
4. Prune by relative entropy, and fit what is left to the table before pruning.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel
from lmcore.base.limits import MAX_ORDER
from lmcore.base.progress import progress
from lmcore.base.threads import blocks, stream_map
from lmcore.model import Histories, Model, probabilities_of
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.counts import count
from lmcore.ngrams.editing import Levels, levels_of, subtrie, suffix_links, union, with_suffixes
from lmcore.ngrams.linear import LinearMixture
from lmcore.ngrams.masses import context_probabilities, ngram_probabilities, normalised, probability
from lmcore.ngrams.pruning import check_size, entropy_prune, highest, removal_costs, with_dependants
from lmcore.ngrams.refitting import refitted
from lmcore.ngrams.sampling import sample_sentences
from lmcore.ngrams.trie import Trie
from lmcore.storage.workspace import Workspace
from lmcore.text.vocabulary import BOS

NGRAMS_PER_WORD = 100
"""The default size, for each word of a teacher that has no table of n-grams."""

# The work grows with `effort`, which is the size asked for, kept within these limits.
_LEAST_EFFORT, _USUAL_EFFORT, _MOST_EFFORT = 10_000, 2_000_000, 12_000_000
_CELLS = 500  # probabilities read from whole distributions, for each unit of effort
_ROW_CELLS = 500  # a distribution costs as much as this many more words
_LEAST_GAIN = 0.02  # in nats, over the effort: about half of what the last n-gram kept will gain
_LEAST_PROBABILITY = 1e-12

_MAX_WORDS = 1000  # in a sampled sentence
_FIRST_SENTENCES = 32
_BATCH_TOKENS = 250_000


def distilled(teacher: Model, size: int | None = None, seed: int = 0) -> BackoffModel:
    """A table of at most `size` n-grams. By default it has as many as the teacher's base.

    A teacher with its own `draw` and `distributions` methods is distilled faster.
    """
    if teacher.uses_document:
        raise InputError(
            "this model reads the whole document, and a table of n-grams sees only the last few "
            "words. Distil a model that reads only the sentence, such as the base of this one."
        )
    order, words = min(teacher.order, MAX_ORDER), len(teacher.vocabulary)
    check_size(size, words)
    with suppress(InputError):
        teacher = BackoffModel.of(teacher)
    base = base_table(teacher)
    usual = len(base.trie) if base else _size_without_table(teacher)
    size = size or usual
    if order == 1:
        return _Table.asked(teacher, Trie.of_words(words), np.full(words, np.nan)).model
    if base is teacher:  # it already lists every n-gram that it needs
        whole = with_suffixes(base)[0]
        return _Table.asked(whole, whole.trie, probability(whole.log10)).pruned(size)

    effort = max(min(size, 10 * usual, _MOST_EFFORT), min(usual, _USUAL_EFFORT), _LEAST_EFFORT)
    rows = _CELLS * effort // (words + _ROW_CELLS)
    # Without a `draw` of its own, a teacher works out a whole distribution for each token.
    tokens = min(rows, effort) if type(teacher).draw is Model.draw else effort
    sources = [levels_of(sampled_ngrams(teacher, order, tokens, seed))]
    if base:
        most = max(size, effort * 3 // 2)
        base = (
            entropy_prune(base, size=max(most, words)) if usual > most else with_suffixes(base)[0]
        )
        sources.append(levels_of(base.trie.truncated(min(order, base.order))))
    trie = union(words, sources)[0]
    del base, sources
    table = _Table.asked(teacher, trie, np.full(len(trie), np.nan))
    # Bigrams come first, because every longer context backs off to them.
    singles = min(words, rows // 2) if order > 2 else rows
    table = table.grown(range(1, 2), singles, _LEAST_GAIN / effort)
    if order > 2:
        table = table.grown(range(2, order), rows - singles, _LEAST_GAIN / effort)
    return table.pruned(size)


def _size_without_table(teacher: Model) -> int:
    """A KenLM probing file lists no n-grams, but says how many it has of each order."""
    counts = teacher.details().get("ngrams")
    return sum(counts) if isinstance(counts, list) else NGRAMS_PER_WORD * len(teacher.vocabulary)


@dataclass(eq=False, repr=False)
class _Table:
    """Some n-grams, with all their suffixes, and the teacher's probability of each."""

    teacher: Model
    trie: Trie
    entries: np.ndarray

    @classmethod
    def asked(cls, teacher: Model, trie: Trie, entries: np.ndarray) -> "_Table":
        """Ask the teacher for each of the entries that is NaN."""
        entries[trie.words == BOS] = 0

        def ask(task: tuple[int, slice]) -> None:
            n, span = task
            if len(nodes := np.flatnonzero(np.isnan(entries[span])) + span.start):
                ngrams = trie.spell(nodes, n)
                histories = Histories.of_rows(teacher.vocabulary, ngrams[:, :-1])
                entries[nodes] = probabilities_of(teacher, histories, ngrams[:, -1].copy())
                advance(len(nodes))

        levels = enumerate(map(trie.level, range(1, trie.order + 1)), 1)
        tasks = [(n, span) for n, at in levels for span in blocks(at.stop, 1 << 16, at.start)]
        with progress("Asking the teacher", np.isnan(entries).sum()) as advance:
            for _ in stream_map(ask, tasks):
                pass
        if not (entries.min() >= 0 and entries.max() < 1.001):
            raise InputError("the teacher gives probabilities outside 0 to 1: run `lmcore check`")
        # A word that the teacher can predict at all must stay possible after backing off.
        possible = np.bincount(trie.words, entries) > 0
        np.maximum(entries, _LEAST_PROBABILITY, out=entries, where=possible[trie.words])
        return cls(teacher, trie, entries)

    @cached_property
    def links(self) -> np.ndarray:
        return suffix_links(self.trie)

    @cached_property
    def model(self) -> BackoffModel:
        return normalised(self.teacher.vocabulary, self.trie, self.links, self.entries.copy())

    def grown(self, lengths: range, rows: int, least_gain: float) -> "_Table":
        """With the n-grams that it lacks most, after `rows` contexts of these lengths."""
        with progress("Weighing the contexts"):
            histories = context_probabilities(self.model, self.links, most_steps=self.trie.order)
        levels = [self.trie.level(n) for n in lengths]
        # A longer context has less to add, so it must be commoner to be chosen.
        worth = np.concatenate([histories[level] / 2**k for k, level in enumerate(levels)])
        chosen = np.flatnonzero(highest(worth, min(max(rows, 1), len(worth))) & (worth > 0))
        chosen += levels[0].start
        sources: list[Levels] = [levels_of(self.trie)]
        for n, level in zip(lengths, levels, strict=True):
            nodes = chosen[(level.start <= chosen) & (chosen < level.stop)]
            contexts, least = self.trie.spell(nodes, n), least_gain / histories[nodes]
            found = missed_ngrams(self.teacher, self.model, contexts, least)
            # A new n-gram brings every shorter one inside it.
            places = np.arange(len(found))
            sources += [[(places, column) for column in found.T[k:]] for k in range(n)]
        with progress("Merging the n-grams"):
            trie, (moved, *_) = union(len(self.teacher.vocabulary), sources)
        entries = np.full(len(trie), np.nan)
        entries[moved] = self.entries
        return self.asked(self.teacher, trie, entries)

    def pruned(self, size: int) -> BackoffModel:
        """The best `size` n-grams, fitted to the text that the whole table would write."""
        with progress("Pruning"):
            vocabulary, model, links = self.teacher.vocabulary, self.model, self.links
            histories = context_probabilities(model, links)
            ngrams, entries = ngram_probabilities(model, links, histories), self.entries
            # Refitting changes what each n-gram is worth, so the last of them go after it.
            for target in size * 3 // 2, size:
                costs = removal_costs(model, links, histories)
                costs[(entries == 0) & (links >= 0)] = -1  # such as a </s> that was never drawn
                costs = with_dependants(model.trie, links, costs)
                keep = highest(costs, min(target, int((costs >= 0).sum())))
                trie = subtrie(model.trie, keep, Workspace())
                links, entries, ngrams = suffix_links(trie), entries[keep], ngrams[keep]
                histories = histories[keep[: len(histories)]]
                model = refitted(vocabulary, trie, links, entries, histories, ngrams)
        return model


def base_table(model: Model) -> BackoffModel | None:
    """The table of n-grams that a model is or refines, if it has one."""
    if isinstance(model, LinearMixture):
        tables = [table for one in model.models if (table := base_table(one))]
        whole = len(tables) == len(model.models)
        return replace(model, models=list(tables)).static() if whole else None
    try:
        return BackoffModel.of(model)
    except InputError:
        base = model.underlying()
        return None if base is None else base_table(base)


def sampled_ngrams(teacher: Model, order: int, tokens: int, seed: int) -> Trie:
    """The n-grams of about `tokens` sampled tokens. Above order 3, they must occur twice."""

    def draw(number: int, sentences: int) -> np.ndarray:
        random = np.random.default_rng([seed, number])
        drawn = sample_sentences(teacher, sentences, random, max_words=_MAX_WORDS).tokens
        advance(len(drawn))
        return drawn

    with progress("Sampling the teacher", tokens) as advance:
        # A few sentences show how long they are. Each batch has its own seed, whatever the cores.
        first = draw(0, _FIRST_SENTENCES)
        batches = math.ceil(max(tokens - len(first), 0) / _BATCH_TOKENS)
        each = math.ceil((tokens / len(first) - 1) * _FIRST_SENTENCES / max(batches, 1))
        rest = stream_map(lambda number: draw(1 + number, each), range(batches))
        counts = count(np.concatenate([first, *rest]), teacher.vocabulary, order)
    keep = counts.counts > 1
    keep[: counts.trie.bounds[min(order, 3)]] = True
    return subtrie(counts.trie, keep, Workspace())


def missed_ngrams(
    teacher: Model, table: BackoffModel, contexts: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """The n-grams, as rows, where the table is furthest from the teacher after these contexts.

    An entry that changes q to p gains about p log(p / q) - p + q nats after its context. That must
    pass the context's `least`. Unlike a sample, this also finds words that the table overrates.
    """

    def compare(span: slice) -> np.ndarray:
        histories = Histories.of_rows(teacher.vocabulary, contexts[span])
        wanted = np.ascontiguousarray(teacher.distributions(histories), np.float64)
        rows, words = _gains(wanted, table.distributions(histories), least[span]).nonzero()
        advance(len(histories))
        return np.column_stack([contexts[span][rows], words.astype(np.int32)])

    length = contexts.shape[1] + 1
    with progress(f"Looking for more {length}-grams", len(contexts)) as advance:
        spans = blocks(len(contexts), 1 + (1 << 20) // len(teacher.vocabulary))
        return np.concatenate([np.empty((0, length), np.int32), *stream_map(compare, spans)])


@kernel
def _gains(wanted: np.ndarray, given: np.ndarray, least: np.ndarray) -> np.ndarray:
    found = np.zeros(wanted.shape, np.bool_)
    for row in range(len(wanted)):
        for word in range(wanted.shape[1]):
            p, q = wanted[row, word], given[row, word]
            if (p - q) ** 2 > least[row] * q:  # the gain is below (p - q)^2 / q, which needs no log
                found[row, word] = p * math.log((p + 1e-30) / (q + 1e-30)) - p + q > least[row]
    return found
