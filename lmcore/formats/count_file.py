"""SRILM-style count files: an n-gram, a tab and its count on each line."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.kernels import kernel
from lmcore.base.limits import MAX_COUNT
from lmcore.base.progress import progress
from lmcore.base.threads import blocks, stream_map
from lmcore.ngrams.counts import Counts
from lmcore.ngrams.trie import NONE, Trie
from lmcore.storage.files import PathLike
from lmcore.storage.reading import read_blocks
from lmcore.storage.writing import open_output
from lmcore.text.input import Input
from lmcore.text.lexicon import Lexicon
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import with_written_forms
from lmcore.text.scan import scan
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary, word_of

_BLOCK = 1 << 16
_IF_TEXT = "If this is text, add --no-counts."
Rows = tuple[np.ndarray, np.ndarray]  # n-grams of one order, a row of ids each, and their counts


def write_counts(counts: Counts, path: PathLike) -> None:
    """Write every order in turn. The first line is the count of `<s>`, which marks the format."""
    text, starts = counts.vocabulary.spelling()
    lengths = np.diff(starts)

    def lines(block: tuple[slice, np.ndarray]) -> np.ndarray:
        nodes, ngrams = block
        values = counts.counts[nodes].astype(np.int64)
        if nodes.start == 0:
            ngrams[:2], values[:2] = ngrams[[1, 0]], values[[1, 0]]
        output = np.empty(lengths[ngrams].sum() + 11 * len(values), np.uint8)
        return output[: _format(ngrams, values, text, starts, output)]

    with open_output(path) as file, progress("Writing counts", counts.order) as advance:
        for n in range(1, counts.order + 1):
            for output in stream_map(lines, counts.trie.spelt_blocks(n, _BLOCK)):
                file.write(output.data)
            advance()


@kernel
def _format(
    ngrams: np.ndarray, counts: np.ndarray, text: np.ndarray, starts: np.ndarray, output: np.ndarray
) -> int:
    at = 0
    for row in range(len(ngrams)):
        if counts[row] == 0:
            continue
        for word in ngrams[row]:
            for i in range(starts[word], starts[word + 1]):
                output[at] = text[i]
                at += 1
            output[at - 1] = 32
        output[at - 1] = 9
        unit = 1
        while unit * 10 <= counts[row]:
            unit *= 10
        while unit:
            output[at] = 48 + counts[row] // unit % 10
            at += 1
            unit //= 10
        output[at] = 10
        at += 1
    return at


def read_counts(
    files: list[Input],
    order: int,
    choose: Callable[[Vocabulary, np.ndarray], Vocabulary],
    preprocessor: Preprocessor,
) -> Counts:
    """Add up count files, as far as `order`. `choose` picks the vocabulary from the words seen."""
    names = ", ".join(map(str, files))
    lexicon = Lexicon("\n".join(SPECIAL).encode())
    # Even a 1-gram model needs the 2-grams, if there are any, to know that the file is whole.
    found: list[list[Rows]] = [[] for _ in range(max(order, 2))]
    # The words are cut already, but those that scoring would fold must be folded here too.
    folding = Preprocessor(normalize=preprocessor.normalize)
    if preprocessor.tokenizer_model is None:  # pieces such as <0xC3> are not text
        folding = replace(preprocessor, tokenizer="whitespace")
    respelt: Counter[str] = Counter()
    for file in files:
        for rows in _read_rows(file, folding.fold, lexicon, respelt):
            if rows[0].shape[1] <= len(found):
                found[rows[0].shape[1] - 1].append(rows)
    if not all(found[:order]):
        n = [bool(rows) for rows in found].index(False) + 1
        remedy = f"Train with -o {n - 1}, or count again." if n > 1 else "Every order is needed."
        raise InputError(f"{names}: no counts of order {n}. {remedy} {_IF_TEXT}")

    def joined(n: int) -> Rows:
        ngrams, values = zip(*found[n - 1], strict=True)
        found[n - 1].clear()
        return np.concatenate(ngrams), np.concatenate(values)

    seen, (words, values) = Vocabulary(lexicon.spelling()), joined(1)
    frequencies = np.bincount(words[:, 0], values, len(seen)).astype(np.int64)
    if respelt and preprocessor.tokenizer == "whitespace":
        seen = with_written_forms(seen, frequencies, respelt)
    vocabulary = choose(seen, frequencies)
    ids, size = vocabulary.ids(seen), len(vocabulary)
    totals = _checked(np.bincount(ids[words[:, 0]], values, size), names)
    totals[EOS] = totals[EOS] or totals[BOS]  # MITLM has one 1-gram for both markers
    totals[BOS] = totals[BOS] or totals[EOS]
    if not totals[BOS]:
        raise InputError(
            f"{names}: no counts of <s> and </s>. Count with sentence markers. {_IF_TEXT}"
        )
    counts = Counts(vocabulary, Trie.of_words(size), totals, np.zeros(size, np.uint32))
    longest = counts
    for n in range(2, len(found) + 1 if found[-1] else 2):
        ngrams, values = joined(n)
        longest = _extended(longest, ids[ngrams], values, names)
    return counts if order == 1 else longest


def _read_rows(
    file: Input, fold: Callable[[str], str], lexicon: Lexicon, respelt: Counter[str]
) -> Iterator[Rows]:
    """The n-grams of a file. `respelt` gains the counts of the words that are not in NFC."""
    for number, block in read_blocks(file.path, file.reading.encoding):
        # `scan` would take <s> and </s> for markers. A NUL inside makes them ordinary words.
        tokens, lines, spelling = scan(block.encode().replace(b"s>", b"s\0>"), keep_blank=False)
        words = spelling.replace(b"\0", b"").decode().split("\n")
        numbers = np.array([int(w) if len(w) < 19 and w.isdecimal() else -1 for w in words])
        filled = np.flatnonzero(np.diff(lines))
        starts, ends = lines[filled] + 1, lines[filled + 1] - 2  # the first word, and the count
        values, orders = numbers[tokens[ends]], ends - starts
        total = (number + filled == 1) & block.startswith("\t")  # MITLM may start with a 0-gram
        if (faulty := (values < 0) | (values > MAX_COUNT) | (orders < 1) & ~total).any():
            raise InputError(
                f"{file}, line {number + filled[faulty.argmax()]}: a line of counts is "
                f"an n-gram, a tab and a whole number up to {MAX_COUNT:,}"
            )
        used = np.union1d(np.flatnonzero(np.bincount(np.delete(tokens, ends))), [UNK])
        ids = np.zeros(len(words), np.int32)
        ids[used] = lexicon.add("\n".join([fold(words[k]) for k in used.tolist()]).encode())
        single = (orders == 1) & (values > 0)
        for k, count in zip(tokens[starts[single]].tolist(), values[single].tolist(), strict=True):
            if words[k] != word_of(words[k]) == fold(words[k]):
                respelt[words[k]] += count
        for n in np.unique(orders[(values > 0) & ~total]).tolist():
            chosen = (orders == n) & (values > 0)
            yield ids[tokens[starts[chosen, None] + np.arange(n)]], values[chosen]


def _extended(counts: Counts, ngrams: np.ndarray, values: np.ndarray, names: str) -> Counts:
    """The counts with one more order."""
    trie = counts.trie
    parents, suffixes = np.empty((2, len(ngrams)), np.int64)
    for span in blocks(len(ngrams), 1 << 21):
        parents[span] = trie.nodes(ngrams[span, :-1])
        suffixes[span] = trie.nodes(ngrams[span, 1:])
    across = (ngrams[:, 1:] == BOS).any(axis=1) | (ngrams[:, :-1] == EOS).any(axis=1)
    lacking = (parents == NONE) | (suffixes == NONE) | (counts.counts[suffixes] == 0)
    problems = (
        (across, "crosses a sentence boundary"),
        (lacking, "lacks the counts of its shorter n-grams"),
    )
    for faulty, problem in problems:
        if faulty.any():
            spelt = " ".join(counts.vocabulary[word] for word in ngrams[faulty.argmax()])
            raise InputError(f"{names}: '{spelt}' {problem}. Is the file whole?")
    _check_sums(counts, parents, values, names)
    longer, nodes = trie.with_ngrams(parents, ngrams[:, -1])
    totals = np.append(counts.counts, _checked(np.bincount(nodes - len(trie), values), names))
    links = np.resize(counts.suffixes, len(longer))
    links[nodes] = suffixes
    return Counts(counts.vocabulary, longer, totals, links)


def _check_sums(counts: Counts, parents: np.ndarray, values: np.ndarray, names: str) -> None:
    """Something follows each occurrence of an n-gram, unless it ends a sentence."""
    first = counts.trie.bounds[-2]
    own, followed = (
        counts.counts[first:],
        np.bincount(parents - first, values, len(counts.trie) - first),
    )
    if (faulty := (own != followed) & (counts.trie.words[first:] != EOS)).any():
        at, n = faulty.argmax(), counts.order
        raise InputError(
            f"{names}: a {n}-gram has the count {own[at]:,}, but the {n + 1}-grams that start with "
            f"it add up to {followed[at]:,.0f}. Is the file cut short, or were rare n-grams left "
            "out? Every count is needed."
        )


def _checked(totals: np.ndarray, names: str) -> np.ndarray:
    if totals.max() > MAX_COUNT:
        raise InputError(f"{names}: an n-gram's counts add up past the limit of {MAX_COUNT:,}")
    return totals.astype(np.uint32)
