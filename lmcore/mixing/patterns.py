"""Evidence from histories seen through a pattern: some words skipped, some known by their group.

A pattern gives a distribution for each length of its context. Their supports are the weights that
interpolated Kneser-Ney would give them, and the gate corrects those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from typing import Self

import numpy as np

from lmcore.base.calls import Call, run_calls
from lmcore.base.limits import MAX_ORDER
from lmcore.mixing import pattern_kernels
from lmcore.mixing.compiled_part import CompiledPart
from lmcore.mixing.context_counts import Tree, count_contexts
from lmcore.mixing.context_table import ContextTable
from lmcore.mixing.groups import WordGroups
from lmcore.mixing.part import Evidence
from lmcore.mixing.pattern_kernels import COLUMN, CONTEXT, TARGET, WORDS, Layout
from lmcore.model import Histories, Step
from lmcore.ngrams.trie import NONE
from lmcore.storage.stored import Stored, read_only
from lmcore.storage.workspace import Workspace
from lmcore.text.corpus import Corpus
from lmcore.text.vocabulary import Vocabulary

_EXAMPLES = 4


@dataclass(eq=False, repr=False)
class Pattern(Stored, kind="pattern"):
    """One shape of context, such as "the words 1 and 3 places back". Build with `count`.

    It gives a distribution for each length of that context. `Patterns` makes a `Part` of it.
    """

    places: list[int]
    """How far back each label of the context is, the most telling first."""
    history_groups: WordGroups | None
    """What stands for the words of the history, or None for the words themselves."""
    target_groups: WordGroups | None
    """If given, P(w|h) = P(group of w | h) P(w | its group)."""
    shortest: int
    """Contexts of fewer labels give no distribution: other patterns have them."""
    table: ContextTable
    tree: int = 0
    """Which of the table's trees has its contexts."""
    exact: int = 0
    """How many of the first places are seen as words, despite `history_groups`."""

    def __post_init__(self) -> None:
        _check_shape(self.places, self.shortest)
        self.lengths = range(self.shortest, len(self.places) + 1)

    @classmethod
    def count(
        cls,
        text: Corpus,
        places: Sequence[int],
        history_groups: WordGroups | None = None,
        target_groups: WordGroups | None = None,
        shortest: int = 1,
        min_count: int = 1,
        exact: int = 0,
    ) -> Self:
        """Count what follows the words that are `places` back, the most telling place first.

        With `history_groups`, those words are seen as their groups, but for the first `exact` of
        them. With `target_groups`, it predicts a group and then a word within it. Contexts of fewer
        than `shortest` places give no distribution, and those seen less than `min_count` times are
        left out.
        """
        shape = places, history_groups, target_groups, shortest, min_count, exact
        return cls.count_together(text, [shape])[0]

    @classmethod
    def count_together(
        cls, text: Corpus, shapes: Sequence[tuple], workspace: Workspace | None = None
    ) -> list[Self]:
        """`count` for several shapes, each a tuple of its six arguments after `text`.

        The patterns share one table, so that one compiled call scores them all. With
        `data.workspace`, counting keeps to the memory bound and uses the cluster, if there is one.
        """
        ids, trees = np.arange(len(text.vocabulary), dtype=np.int32), []
        for places, history, target, shortest, min_count, exact in shapes:
            _check_shape(places, shortest)
            labels = [ids if groups is None else groups.group_of for groups in (history, target)]
            by_place = [ids if k < exact else labels[0] for k in range(len(places))]
            trees.append(Tree(places, by_place, labels[1], shortest, min_count))
        table = count_contexts(text, trees, workspace or Workspace())
        return [
            cls(list(places), history, target, shortest, table, tree, exact)
            for tree, (places, history, target, shortest, _, exact) in enumerate(shapes)
        ]

    def seen_as(self, place: int) -> WordGroups | None:
        """The groups that stand for the word at this place, or None for the word itself."""
        return None if place in self.places[: self.exact] else self.history_groups

    def name(self, length: int) -> str:
        """Such as `word _ word → group (of 45)`."""
        labels = {b: "group" if self.seen_as(b) else "word" for b in self.places[:length]}
        context = [labels.get(b, "_") for b in range(max(labels, default=0), 0, -1)]
        name = " ".join([*context, "→", "word" if self.target_groups is None else "group"])
        groups = self.target_groups or self.history_groups
        return name if groups is None else f"{name} (of {groups.size})"


def _check_shape(places: Sequence[int], shortest: int) -> None:
    if not (places and all(0 < back < MAX_ORDER for back in places)):
        raise ValueError(f"a pattern's places lie between 1 and {MAX_ORDER - 1}")
    if not 0 <= shortest <= len(places):
        raise ValueError("a pattern's shortest context has at most as many labels as places")


def _layout(
    table: ContextTable, patterns: list[Pattern], number: dict[WordGroups | None, int], column: int
) -> Layout:
    """`number` has the row of each grouping, and `column` is that of the first distribution."""
    contexts: list[list[int]] = []
    rows: dict[tuple[int, int], int] = {}  # by pattern and length
    lengths = [0]
    for length in range(1 + max(len(p.places) for p in patterns)):
        for n, p in enumerate(patterns):
            if length > len(p.places) or (p.shortest and not length):
                continue
            parent = rows[n, length - 1] if length > 1 else table.roots[p.tree]
            grouping = number[p.history_groups] if length > p.exact else WORDS
            firsts = table.first_starts[p.tree], table.first_starts[p.tree + 1]
            rows[n, length] = len(contexts)
            contexts.append([parent, grouping, p.places[length - 1] - 1, *firsts])
        lengths.append(len(contexts))

    widths = [len(p.lengths) for p in patterns]
    columns = list(accumulate(widths, initial=column))
    distributions, rounds, last = [], [0], [NONE] * len(patterns)
    for k in range(max(widths)):
        for n, p in enumerate(patterns):
            if k < widths[n]:
                context = rows[n, p.shortest + k]
                distributions.append([columns[n] + k, context, number[p.target_groups], last[n]])
                last[n] = len(distributions) - 1
        rounds.append(len(distributions))
    arrays = contexts, lengths, distributions, rounds, list(zip(last, widths, strict=True))
    return Layout(*(read_only(np.array(array, np.int64)) for array in arrays))


@dataclass(eq=False, repr=False)
class Patterns(CompiledPart, kind="patterns"):
    """A `Part` made of patterns: `Patterns("skips", data.vocabulary, [Pattern.count(...)])`.

    The title heads them in an explanation.
    """

    title: str = field()
    vocabulary: Vocabulary
    patterns: list[Pattern]

    def __post_init__(self) -> None:
        self._columns = [(pattern, n) for pattern in self.patterns for n in pattern.lengths]
        self.names = [pattern.name(length) for pattern, length in self._columns]
        self.feature_count = 2 * len(self.names)
        self.order = 1 + max(max(pattern.places) for pattern in self.patterns)
        used = (groups for p in self.patterns for groups in (p.history_groups, p.target_groups))
        self._groupings = [groups for groups in dict.fromkeys(used) if groups is not None]
        if any(len(groups.group_of) != len(self.vocabulary) for groups in self._groupings):
            raise ValueError("a pattern's groups have other words than its vocabulary")

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        """`group_of` and `within`, with a row for each grouping."""
        shape = len(self._groupings), len(self.vocabulary)
        group_of = np.array([g.group_of for g in self._groupings], np.int32).reshape(shape)
        within = np.array([g.within for g in self._groupings], np.float32).reshape(shape)
        return read_only(group_of), read_only(within)

    @cached_property
    def _runs(self) -> list[tuple[ContextTable, Layout]]:
        """The layout of each run of patterns that share a table."""
        number = {None: WORDS} | {groups: i for i, groups in enumerate(self._groupings)}
        runs, column = [], 0
        for table, run in groupby(self.patterns, lambda pattern: pattern.table):
            runs.append((table, layout := _layout(table, list(run), number, column)))
            column += len(layout.distributions)
        return runs

    def _nodes(
        self, table: ContextTable, layout: Layout, window: np.ndarray
    ) -> tuple[np.ndarray, Call]:
        """An array for the contexts of some histories, and the call that fills it."""
        size = len(layout.contexts) * window.shape[1]
        labels, nodes = np.empty(size, np.int32), np.empty(size, np.int64)
        fixed = table.firsts, table.labels, table.children, layout.contexts, layout.lengths
        return nodes, (pattern_kernels.find_nodes, *fixed, self._groups[0], window, labels, nodes)

    def _weighing(
        self, table: ContextTable, layout: Layout, nodes: np.ndarray, *outputs: np.ndarray
    ) -> Call:
        numbers = table.count_codes, table.left_codes, table.left_values, *table.logarithms
        fixed = numbers, layout.distributions, layout.longest
        return pattern_kernels.gate_inputs, *fixed, nodes, *outputs

    def calls(self, window: np.ndarray, words: np.ndarray, found: Evidence) -> list[Call]:
        (group_of, within), calls = self._groups, []
        for table, layout in self._runs:
            nodes, finding = self._nodes(table, layout, window)
            size = len(layout.distributions) * len(words)
            targets, entries = np.empty(size, np.int32), np.empty(size, np.int64)
            lists = table.targets, table.starts, layout.distributions, layout.rounds, group_of
            shares = table.scales, table.codes, table.values, layout.distributions, within
            calls += [
                finding,
                self._weighing(table, layout, nodes, found.support, found.features),
                (pattern_kernels.find_entries, *lists, nodes, words, targets, entries),
                (
                    pattern_kernels.shares,
                    *shares,
                    nodes,
                    entries,
                    words,
                    found.probabilities,
                ),
            ]
        return calls

    def gate_inputs(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        support = np.empty((len(histories), len(self.names)), np.float32)
        features = np.empty((len(histories), self.feature_count), np.float32)
        for table, layout in self._runs:
            nodes, finding = self._nodes(table, layout, histories.by_distance(self.order))
            run_calls([finding, self._weighing(table, layout, nodes, support, features)])
        return support, features

    def add_distributions(
        self, histories: Histories, weights: np.ndarray, rows: np.ndarray
    ) -> None:
        window, weights = histories.by_distance(self.order), np.array(weights, float, order="C")
        sums = np.zeros(max((groups.size for groups in self._groupings), default=0))
        for table, layout in self._runs:
            (nodes, finding), listed = self._nodes(table, layout, window), layout.distributions
            by_target = listed[np.lexsort((listed[:, COLUMN], listed[:, TARGET]))]
            arguments = table.arrays, by_target, *self._groups, nodes, weights, sums, rows
            run_calls([finding, (pattern_kernels.add_distributions, *arguments)])

    def draw(
        self, histories: Histories, columns: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        window, drawn = histories.by_distance(self.order), np.zeros(len(columns), np.int32)
        uniforms = random.random(len(columns))
        for table, layout in self._runs:
            contexts = np.full(len(self.names), NONE)
            contexts[layout.distributions[:, COLUMN]] = layout.distributions[:, CONTEXT]
            rows = np.flatnonzero(contexts[columns] != NONE)
            nodes, finding = self._nodes(table, layout, window)
            run_calls([finding])
            chosen, own = nodes[contexts[columns[rows]] * len(columns) + rows], drawn[rows]
            pattern_kernels.draw(table.arrays, chosen, uniforms[rows], own)
            drawn[rows] = own
        for groups in self._groupings:  # those draws were of a group
            rows = np.array([p.target_groups is groups for p, _ in self._columns])[columns]
            drawn[rows] = groups.draw(drawn[rows], random)
        return drawn

    def reasons(self, history: Histories, word: int, column: int, weight: float) -> list[Step]:
        pattern, length = self._columns[column]
        window = history.by_distance(self.order - 1)
        places, steps = pattern.places[:length], []
        if places:
            labels = [
                g.group_of[window[back - 1]] if (g := pattern.seen_as(back)) else window[back - 1]
                for back in places
            ]
            node = pattern.table.walk(np.array(labels), pattern.tree)[-1][0]
            context = " ".join(
                self._spell(window[back - 1, 0], pattern.seen_as(back)) if back in places else "_"
                for back in range(max(places), 0, -1)
            )
            count = pattern.table.count(node)
            steps.append(Step(f"count of '{context}': {'about ' * (count > 63)}{count:,}"))
        if (groups := pattern.target_groups) is not None and groups.within[word] < 1:
            share = f"{groups.within[word]:.2g} of {self._spell(word, groups)}"
            steps.append(Step(f"'{self.vocabulary[word]}' is {share}"))
        return steps

    def _spell(self, word: int, groups: WordGroups | None) -> str:
        """A word, or its group as the word and the group's likeliest others."""
        members = (
            np.flatnonzero(groups.group_of == groups.group_of[word]).tolist() if groups else [word]
        )
        if groups is None or len(members) == 1:
            return self.vocabulary[word]
        likeliest = sorted(members, key=lambda other: (other != word, -groups.within[other]))
        listed = [self.vocabulary[other] for other in likeliest[:_EXAMPLES]]
        return f"[{' '.join(listed)}{' …' * (len(members) > _EXAMPLES)}]"
