"""Writing a back-off model as an ARPA file, by slices of its arrays and in bounded memory."""

import logging
from functools import partial

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel, prefetch
from lmcore.base.progress import progress
from lmcore.base.threads import blocks, cores, stream_map
from lmcore.formats.arpa.settings import NO_END, setting_lines
from lmcore.formats.arpa.spellings import in_written_forms
from lmcore.formats.markers import Markers, lacks_end, special_log10
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import suffix_links, with_suffixes
from lmcore.ngrams.trie import NONE, Run, Trie
from lmcore.storage.files import PathLike
from lmcore.storage.workspace import Workspace
from lmcore.storage.writing import open_output
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import EOS, UNK

logger = logging.getLogger(__name__)

LOG_ZERO = -99.0
"""How ARPA files spell the logarithm of 0."""

_BLOCK = 1 << 15  # n-grams
_NUMBER = 24  # bytes of the longest number, with its separator
_POWERS = 10.0 ** np.arange(19)
_TAB, _NEWLINE, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"


def write_arpa(
    model: BackoffModel,
    path: PathLike,
    preprocessor: Preprocessor | None = None,
    workspace: Workspace | None = None,
    markers: Markers | None = None,
    comments: bool = True,
) -> None:
    """Every entry below the top order has its back-off column, which pyctcdecode needs."""
    if model.vocabulary.imported:  # only other tools leave suffixes out
        model = _loadable(model)
    unknown = b"<UNK>" if "<UNK>" in model.vocabulary.written_forms() else b"<unk>"
    model = in_written_forms(model, workspace or Workspace())
    trie, (spelling, starts) = model.trie, model.vocabulary.spelling()
    spelling[: len(unknown)] = list(unknown)
    lengths = np.diff(starts)
    if lengths.min() < 2 or np.isin(spelling, list(b" \t\r")).any():
        raise InputError("ARPA cannot hold a word that is empty or has a blank in it")
    first = int(_is_closed(model))  # <unk> is node 0
    counts = np.diff(trie.bounds).tolist()
    counts[0] -= first
    if len(counts) == 1:  # KenLM wants a bigram section, and takes an empty one
        counts.append(0)
    if "<UNK>" in model.vocabulary.words:
        logger.warning("KenLM will take the word <UNK> for <unk>. Write <unk> in the text.")
    special, no_end = special_log10(model, markers or {}), lacks_end(model, markers or {})
    if no_end and not comments:
        logger.warning(f"The model has no </s>, so {path} scores the end of a sentence as <unk>.")

    def lines(n: int, run: Run) -> tuple[int, np.ndarray]:
        nodes, contexts, sizes = run
        words = np.array(trie.words[nodes])
        values = np.zeros((1 + (n < len(counts)), len(words)), np.float32)
        values[0] = model.log10[nodes]
        if n < trie.order:
            values[1] = model.backoff[nodes]
        if n == 1:
            values[0, words <= EOS] = special[words[words <= EOS]]
            if no_end and trie.order > 1:
                values[1, words == EOS] = model.backoff[:1]
        if not values.max() < np.inf:
            raise InputError("the model holds values that are not numbers, so it is damaged")
        room = lengths.take(contexts).sum(axis=1) @ sizes + lengths.take(words).sum()
        text = np.empty(room + 2 * _NUMBER * len(words), np.uint8)
        return len(words), text[: _format(spelling, starts, contexts, sizes, words, values, text)]

    with open_output(path) as file, progress("Writing ARPA", sum(counts)) as advance:
        header = "".join(f"ngram {n}={count}\n" for n, count in enumerate(counts, 1))
        if comments:
            file.write(setting_lines(preprocessor or Preprocessor()) + (NO_END + b"\n") * no_end)
        file.write(f"\\data\\\n{header}".encode())
        for n, count in enumerate(counts, 1):
            file.write(f"\n\\{n}-grams:\n".encode())
            runs = trie.runs(n, _BLOCK, first) if count else ()
            for written, text in stream_map(partial(lines, n), runs, min(cores(), 8)):
                file.write(text.data)
                advance(written)
        file.write(b"\n\\end\\\n")


def overflows_kenlm(trie: Trie, closed: Trie) -> bool:
    """KenLM gives each order 1.5 slots an entry, and puts missing suffixes in the spare ones."""
    listed, needed = np.diff(trie.bounds), np.diff(closed.bounds)
    return bool((needed >= np.maximum(listed + 1, listed * 3 // 2)).any())


def _loadable(model: BackoffModel) -> BackoffModel:
    """The same distributions, with the missing suffixes added if KenLM has no room for them."""
    if model.order < 3 or (suffix_links(model.trie)[model.trie.level(3).start :] != NONE).all():
        return model
    closed = with_suffixes(model)[0]
    return closed if overflows_kenlm(model.trie, closed.trie) else model


def _is_closed(model: BackoffModel) -> bool:
    """Whether `<unk>` has no probability and is in no n-gram, so that it needs no entry."""
    trie = model.trie
    if model.log10[UNK : UNK + 1][0] > -np.inf:
        return False
    if trie.order > 1 and (np.diff(trie.children[: UNK + 2]).any() or model.backoff[:1].any()):
        return False
    longer = blocks(len(trie), 1 << 20, trie.level(1).stop)
    return not any((trie.words[span] == UNK).any() for span in longer)


@kernel
def _format(
    spelling: np.ndarray,
    starts: np.ndarray,
    contexts: np.ndarray,
    sizes: np.ndarray,
    words: np.ndarray,
    values: np.ndarray,
    text: np.ndarray,
) -> int:
    """Write the lines into `text`, and return their length."""
    at = entry = 0
    length = contexts.shape[1]
    for context in range(len(sizes)):
        for _ in range(sizes[context]):
            prefetch(starts, words[min(entry + 8, len(words) - 1)])
            prefetch(spelling, starts[words[min(entry + 4, len(words) - 1)]])
            for column in range(len(values)):
                # The fewest decimals that read back as the same float32.
                value = values[column, entry]
                size = min(abs(np.float64(value)), 1e9) if value > -np.inf else -LOG_ZERO
                decimals = 6 if size < 8 else 4
                rounded = np.rint(size * _POWERS[decimals])
                while decimals < 18 and np.float32(rounded / _POWERS[decimals]) != size:
                    decimals += 1
                    rounded = np.rint(size * _POWERS[decimals])
                digits, ten = np.uint64(rounded), np.uint64(10)
                while decimals and not digits % ten:
                    digits //= ten
                    decimals -= 1

                text[at] = _MINUS
                at += 1 if value < 0 and digits > 0 else 0
                width = decimals + 1
                while width < 18 and _POWERS[width] <= digits:
                    width += 1
                end = at + width + (decimals > 0)
                for place in range(width):
                    text[end - 1 - place - (0 < decimals <= place)] = _ZERO + np.int64(digits % ten)
                    digits //= ten
                if decimals:
                    text[end - 1 - decimals] = _POINT
                text[end] = _TAB
                at = end + 1

                if column == 0:
                    for k in range(length + 1):
                        word = contexts[context, k] if k < length else words[entry]
                        for i in range(starts[word], starts[word + 1]):
                            text[np.uint64(at)] = spelling[np.uint64(i)]
                            at += 1
                        text[at - 1] = _SPACE if k < length else _TAB
            text[at - 1] = _NEWLINE
            entry += 1
    return at
