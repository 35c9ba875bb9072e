"""Spelling out the words that a model does not know.

    known:    (1 - u) P(word | h)
    unknown:  (u + (1 - u) P(<unk> | h)) C(word) / (1 - sum of C(v) over the known words v)

u is the vocabulary's `new_share`. C is a character n-gram model of its words, each counted once.
A model's `word_memory` then moves some probability to the unknown words of the history.
"""

import threading
import weakref
from typing import TYPE_CHECKING

import numpy as np

from lmcore.base.kernels import kernel
from lmcore.base.threads import blocks
from lmcore.model import Histories, Model
from lmcore.ngrams.counts import count
from lmcore.ngrams.estimate import NGrams, estimate
from lmcore.text.characters import CODE_POINTS, code_points
from lmcore.text.corpus import Corpus
from lmcore.text.lexicon import FNV_START, NEWLINE, fnv
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ORDER = 6
_DISCOUNTS = np.array([0, 0.7, 1.1, 1.5])  # of the counts 0, 1, 2, and 3 or more
_MOST_BYTES = 1 << 20  # of a vocabulary, to learn from and to leave out
_PAGE = 128  # neighbouring code points, which are mostly of one script
_SURROGATES = slice(0xD800 // _PAGE, 0xE000 // _PAGE)  # no text holds these
_RECALLED = 1 << 16  # histories that a memory is asked about at a time
_LN_10 = np.log(10)
_IMPOSSIBLE = -50  # files write a probability of 0 as -99 or -100, and back-off weights move it
_CLOSED_VOCABULARY = -7  # log10 P(<unk>) in its place: less than an ARPA file's rounding


class Speller:
    """A distribution over the strings that are not words of a vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        text, starts = vocabulary.spelling()
        text, sizes = text[starts[len(SPECIAL)] :], np.diff(starts[len(SPECIAL) :])

        def words(keep: np.ndarray) -> np.ndarray:
            """Those words and the empty one, which no text holds, each followed by a newline."""
            return code_points("\n" + text[np.repeat(keep, sizes)].tobytes().decode())

        sample = words(_fractions(text, len(sizes)) * len(text) <= _MOST_BYTES)
        alphabet = np.unique(sample[sample != NEWLINE])
        self._ids = np.full(CODE_POINTS, UNK, np.int32)
        self._ids[alphabet] = np.arange(len(alphabet)) + len(SPECIAL)
        self._ids[NEWLINE] = EOS
        self._new_character = _new_character_log10(alphabet)
        letters = Vocabulary.of(map(chr, alphabet.tolist()))
        counts = count(self._sentences(sample)[0], letters, _ORDER)
        self._model = estimate(counts, _kept_mass, continuation=True)

        # The shortest words hold nearly all the mass, so a huge vocabulary's others are not summed.
        short = np.cumsum(np.bincount(sizes, sizes)) <= _MOST_BYTES
        self._rest = np.log10(1 - np.sum(10 ** self._log10(words(short[sizes]))))

    def log10(self, words: str) -> np.ndarray:
        """The log10 probability of each of some unknown words, each followed by a newline."""
        return self._log10(code_points(words)) - self._rest

    def _sentences(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids `<s> c ... c </s>` of each word, and where each starts."""
        firsts = np.append(0, np.flatnonzero(codes == NEWLINE)[:-1] + 1)
        return np.insert(self._ids.take(codes), firsts, BOS), firsts + np.arange(len(firsts))

    def _log10(self, codes: np.ndarray) -> np.ndarray:
        tokens, starts = self._sentences(codes)
        scores = self._model.score_tokens(tokens)[0]
        if (new := tokens == UNK).any():
            scores[new] += self._new_character[codes[new[tokens != BOS]] // _PAGE]
        return np.add.reduceat(scores, starts)


def _kept_mass(ngrams: NGrams) -> np.ndarray:
    discounts = _DISCOUNTS.take(ngrams.counts.astype(np.intp), mode="clip")
    return (ngrams.counts - discounts) / ngrams.totals


def _new_character_log10(alphabet: np.ndarray) -> np.ndarray:
    """For each page, log10 P(c | c is not in the alphabet) of its characters c.

    A page weighs as many as the alphabet has of it, and all pages share one count more. So a new
    Chinese character costs less in a model of Chinese.
    """
    seen = np.bincount(alphabet // _PAGE, minlength=CODE_POINTS // _PAGE)
    free = _PAGE - seen
    free[NEWLINE // _PAGE] -= 1
    free[_SURROGATES] = 0
    weights = seen + 1 / len(seen)
    return np.log10(weights / (weights * free).sum())


@kernel
def _fractions(text: np.ndarray, words: int) -> np.ndarray:
    """A number from 0 to 1 for each word, which looks random and depends only on its bytes."""
    found, word, digest = np.empty(words), 0, FNV_START
    for byte in text:
        digest = fnv(digest, byte)
        if byte == NEWLINE:
            found[word] = (digest & np.uint64(0xFFFFFFFF)) / 2.0**32
            word, digest = word + 1, FNV_START
    return found


_spellers: "weakref.WeakKeyDictionary[Vocabulary, Speller]" = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def speller_of(vocabulary: Vocabulary) -> Speller:
    """The vocabulary's speller, which is built at the first call."""
    with _lock:
        if vocabulary not in _spellers:
            _spellers[vocabulary] = Speller(vocabulary)
        return _spellers[vocabulary]


def spelt_scores(text: Corpus, scores: np.ndarray, model: Model | None = None) -> np.ndarray:
    """`scores`, which are `model.score(text)`, as a distribution over all strings.

    Without `model`, no new word is remembered.
    """
    spelt, at = scores.copy(), text.positions
    spelt[at] = spelt_log10(model, Histories(text, at), scores[at])
    return spelt


def spelt_log10(model: Model | None, histories: Histories, log10: np.ndarray) -> np.ndarray:
    """The log10 probability, among all strings, of the token at each position, from its plain one.

    Unknown words get their real share, and pay for their spelling, which is in `text.original`. A
    literal `<unk>` has none to pay for. Where `<unk>` would have no probability, it gets 1e-7.
    """
    text, positions = histories.text, histories.positions
    places = np.flatnonzero(text.tokens[positions] == UNK)
    spelt = log10 + np.log10(1 - text.vocabulary.new_share)
    share, spelling = unknown_log10(histories[places], log10[places])
    if model is None or model.word_memory is None or not len(positions):
        spelt[places] = share + spelling
        return spelt

    unknown, words = np.zeros(len(spelt)), np.full(len(spelt), UNK, np.int32)
    unknown[places], words[places] = 10**share, (text.original or text).tokens[positions[places]]
    recall, spans = model.word_memory.recall, blocks(len(spelt), _RECALLED)
    found = [recall(histories[span], unknown[span], words[span]) for span in spans]
    known, unspelt, cached = map(np.concatenate, zip(*found, strict=True))
    spelt += np.log10(known)
    with np.errstate(divide="ignore"):  # in logs, since a long spelling is too unlikely for a float
        ways = np.log(unspelt[places]) + spelling * _LN_10, np.log(cached[places])
    spelt[places] = np.logaddexp(*ways) / _LN_10
    return spelt


def unknown_log10(histories: Histories, log10: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For positions that hold `<unk>`, from their plain log10 and with no memory: the log10 of the
    share of all unknown words, and the log10 of the spelling."""
    share = histories.text.vocabulary.new_share
    unknown = np.log10(share + (1 - share) * 10**log10) if share else log10.copy()
    unknown[unknown < _IMPOSSIBLE] = _CLOSED_VOCABULARY
    return unknown, _spelling_log10(histories.text, histories.positions)


def spelt_distributions(model: Model, histories: Histories) -> tuple[np.ndarray, "csr_array"]:
    """For each history, a row over the model's ids and a row over those of `text.original`.

    In the first, `<unk>` has what is left for words to be spelt. The second has what the model's
    memory adds for each unknown word that it holds. Together they sum to 1.
    """
    from scipy.sparse import csr_array

    text, share = histories.text, model.vocabulary.new_share
    rows = model.distributions(histories) * (1 - share)
    rows[:, UNK] += share
    if model.word_memory is None:
        return rows, csr_array((len(rows), len((text.original or text).vocabulary)))
    known, unspelt, cached = model.word_memory.recall_all(histories, rows[:, UNK])
    rows *= known[:, None]
    rows[:, UNK] = unspelt
    return rows, cached


def _spelling_log10(text: Corpus, places: np.ndarray) -> np.ndarray:
    if not len(places):
        return np.empty(0)
    original = text.original or text
    ids = original.tokens[places]
    wanted = np.zeros(len(original.vocabulary), bool)
    wanted[ids] = True
    wanted[UNK] = False
    costs = np.zeros(len(wanted))
    if not text.vocabulary.listed:  # there are no words to learn spelling from
        costs[wanted] = np.nan
    elif wanted.any():
        spelling, starts = original.vocabulary.spelling()
        words = spelling[np.repeat(wanted, np.diff(starts))].tobytes().decode()
        costs[wanted] = speller_of(text.vocabulary).log10(words)
    return costs[ids]
