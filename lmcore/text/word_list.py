"""Choosing a model's vocabulary, and reading lists of words."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from pydantic import PositiveInt

from lmcore.base.errors import InputError
from lmcore.options import Options
from lmcore.storage.files import PathLike
from lmcore.storage.reading import read_lines
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import BOS, SPECIAL, UNK, Vocabulary, word_of

MOST_NEW = 0.5
"""The most probability that is set aside for new words. In a tiny text, every word is rare."""

_NUMBER = re.compile(rb"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_LAST_FRACTION = re.compile(r"[\s,;](0?\.\d+|0,\d+|\d+(\.\d*)?[eE]-\d+)\s*$")
_EMPTY_SYMBOLS = {"<eps>", "<epsilon>"}
_GRAPH_SYMBOL = re.compile(r"#\d+|#nonterm_(bos|begin|end|reenter)")


class VocabularyLimits(Options):
    min_count: PositiveInt | None = None
    """Words seen less often become `<unk>`. By default all are kept."""
    max_vocabulary: PositiveInt | None = None
    """Keep this many words at most, besides `<unk>`, `<s>` and `</s>`."""

    def choose(self, seen: Vocabulary, counts: np.ndarray, fixed: Vocabulary | None) -> Vocabulary:
        """The words of a text that pass the limits, or else all the `fixed` ones, seen or not.

        By Good and Turing, words seen fewer than r times are as common in new text as words seen
        up to r times are in the old one. So `<unk>` lacks the share of the rarest words kept.
        """
        least, own = self.min_count or 1, counts[len(SPECIAL) :]
        if fixed is None:
            kept = Vocabulary.by_frequency(seen.words, counts, least, self.max_vocabulary)
            if np.count_nonzero(own >= least) > (size := len(kept) - len(SPECIAL)):
                least = np.sort(own)[-size]
            lacking = own[own == least].sum()
        elif least > 1 or self.max_vocabulary:
            raise InputError("a fixed vocabulary leaves no choice to min_count or max_vocabulary")
        else:
            found = np.bincount(fixed.ids(seen), counts, len(fixed))
            if not found[len(SPECIAL) :].any():
                raise InputError(
                    f"the vocabulary ({', '.join(fixed.words[3:8])}, ...) shares no word with the "
                    f"text ({', '.join(seen.words[3:8])}, ...). Check the case and the tokeniser."
                )
            kept = Vocabulary.by_frequency(fixed.words, found, min_count=0)
            # A list from elsewhere misses new text as it misses this one. A list that has all the
            # rare words of this text was made from it.
            lacking = max(np.count_nonzero(found[len(SPECIAL) :] == 1) - found[UNK], 0)
            lacking *= found[len(SPECIAL) :].all()
        share = min(float(lacking / (counts.sum() - counts[BOS])), MOST_NEW)
        return replace(kept, new_share=share).written_as((fixed or seen).written_forms())


def read_word_list(
    source: PathLike | Iterable[str] | None, preprocessor: Preprocessor, encoding: str = "utf-8"
) -> Vocabulary | None:
    """Distinct words, from a file or from Python. A column of counts, ids or scores is left out.

    Of a Kaldi `words.txt`, `<eps>`, `#0`, `#1`... are left out too, and an ARPA file keeps its
    spelling `<UNK>`.
    """
    if source is None:
        return None
    rows = [row for _, line in _lines(source, encoding) if (row := line.encode().split())]
    # Allow for a header row. `uniq -c` puts the number first.
    for number, word in ((1, 0), (0, 1)):
        if len(rows) > 1 and all(
            len(row) == 2 and _NUMBER.fullmatch(row[number]) for row in rows[1:]
        ):
            header = len(rows[0]) != 2 or not _NUMBER.fullmatch(rows[0][number])
            rows = [[row[word]] for row in rows[header:]]
    words = [word.decode() for row in rows for word in row]
    is_symbol_table = not _EMPTY_SYMBOLS.isdisjoint(words)
    if is_symbol_table:  # Kaldi's words.txt also lists labels of its graphs, which are no words
        words = [w for w in words if w not in _EMPTY_SYMBOLS and not _GRAPH_SYMBOL.fullmatch(w)]
    fold = replace(preprocessor, normalize=False).fold
    forms = {word if word in SPECIAL else fold(word): word for word in words}
    meant = {form: preprocessor.fold(word) for form, word in forms.items() if form not in SPECIAL}
    if is_symbol_table and "<UNK>" in forms and "<unk>" not in forms:
        meant["<UNK>"] = "<unk>"
    respelt = {word for form, word in meant.items() if form != word == word_of(form)}
    written = {form: 1 for form, word in meant.items() if word in respelt}
    return Vocabulary.of(dict.fromkeys(meant.values())).written_as(written)


def read_entries(
    source: PathLike | Iterable[str] | Mapping[str, float | None],
    preprocessor: Preprocessor,
    encoding: str = "utf-8",
) -> dict[tuple[str, ...], float]:
    """The tokens of each word or phrase, with the probability after its tab, or else 0."""
    if isinstance(source, Mapping):
        source = [f"{entry}\t{'' if p is None else p}" for entry, p in source.items()]
    name = source if isinstance(source, str | os.PathLike) else "words"
    entries: dict[tuple[str, ...], float] = {}
    for number, line in _lines(source, encoding):
        where = f"{name}, line {number}"
        entry, tab, asked = line.lstrip().partition("\t")
        if not tab and _LAST_FRACTION.search(entry):
            raise InputError(
                f"{where}: {entry!r:.80} may end in a probability. If so, put a tab before the "
                "number. If the number is part of the phrase, put a tab after it."
            )
        words = preprocessor.apply(entry).encode().split()  # at ASCII spaces only
        tokens = tuple(preprocessor.fold(word.decode()) for word in words)
        if not tokens or entry.strip() in SPECIAL:
            continue
        if not set(SPECIAL).isdisjoint(tokens):
            raise InputError(f"{where}: a phrase cannot hold {', '.join(SPECIAL)}")
        if (asked := asked.strip()) and not (
            _NUMBER.fullmatch(asked.encode()) and 0 < float(asked) < 1
        ):
            raise InputError(
                f"{where}: after the tab comes a probability between 0 and 1, such as 0.0001 or "
                f"1e-4, not {asked!r:.80}"
            )
        entries[tokens] = max(entries.get(tokens, 0), float(asked or 0))
    if not entries:
        raise InputError(f"{name} lists no words")
    return entries


def _lines(source: PathLike | Iterable[str], encoding: str) -> Iterable[tuple[int, str]]:
    is_file = isinstance(source, str | os.PathLike)
    return read_lines(source, encoding) if is_file else enumerate(source, 1)  # type: ignore[arg-type]
