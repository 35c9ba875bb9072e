"""Choosing a model's vocabulary."""

import os
import re
from collections.abc import Iterable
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
    """Distinct words, from a file or from Python. A column of counts, ids or scores is left out."""
    if source is None:
        return None
    from_file = isinstance(source, str | os.PathLike)
    lines = (line for _, line in read_lines(source, encoding)) if from_file else source  # type: ignore[arg-type]
    rows = [row for line in lines if (row := line.encode().split())]  # type: ignore[union-attr]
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
