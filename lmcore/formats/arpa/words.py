"""The vocabulary of an ARPA file, and finding its words in the entries that follow.

Words are found in a hash table of their 64-bit digests. That is many times faster than comparing
bytes, as `text.lexicon` does: the parser has the digest already, so a lookup reads one slot.
"""

import itertools

import numpy as np

from lmcore.base.kernels import kernel, prefetch
from lmcore.base.limits import MAX_TOKEN_BYTES
from lmcore.formats.arpa.entries import Entries, parse_entries
from lmcore.formats.arpa.sections import Sections, other_encoding
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary

_AHEAD = 24  # digests between the prefetch of a slot and its use


class Words:
    """The vocabulary, built from the words of the 1-grams and the line number of each."""

    def __init__(self, listed: list[bytes], lines: np.ndarray, sections: Sections) -> None:
        present = _checked(listed, lines, sections)
        standard = [word.encode() for word in SPECIAL]
        special = standard.copy()
        if b"<UNK>" in present and b"<unk>" not in present:  # as KenLM and older tools read it
            special[UNK] = b"<UNK>"
        for marker in special[BOS], special[EOS]:
            if marker not in present:
                sections.kenlm_refuses(f"the 1-grams end without {marker.decode()}")
        self._has_end = special[EOS] in present

        places = [listed.index(word) if word in present else -1 for word in special]
        taken = sorted((place for place in places if place >= 0), reverse=True)
        self.places = np.append(places, np.delete(np.arange(len(listed)), taken))
        """Where each id is listed, or -1."""
        ordinary = listed.copy()
        for place in taken:
            del ordinary[place]
        text = np.frombuffer(b"\n".join(standard + ordinary), np.uint8)
        self.vocabulary = Vocabulary(text, imported=True)

        entries = b"0 " + b"\n0 ".join(special + ordinary) + b"\n"
        for self.seed in itertools.count():  # until no two words have the same digest
            digests = parse_entries(entries, 1, self.seed).digests
            self._slots = np.full((1 << (3 * len(digests) // 2).bit_length(), 2), -1, np.int64)
            if _insert(self._slots, digests):
                break

    def ids(self, entries: Entries) -> np.ndarray:
        """The id of each word, or -1, of entries that were parsed with this `seed`.

        N-grams may use `<s>` and `<unk>` unlisted, but an unlisted `</s>` is never scored.
        """
        ids = np.empty(len(entries.digests), np.int32)
        _look_up(self._slots, entries.digests, ids)
        if not self._has_end:
            ids[ids == EOS] = -1
        return ids


def _checked(words: list[bytes], lines: np.ndarray, sections: Sections) -> set[bytes]:
    if not words:
        raise sections.error("the model has no words")
    if len(distinct := set(words)) < len(words):
        first: dict[bytes, int] = {}
        for word, line in zip(words, lines.tolist(), strict=True):
            if first.setdefault(word, line) != line:
                raise sections.twice(word, first[word], line)
    if len(longest := max(words, key=len)) > MAX_TOKEN_BYTES:
        message = f"a word passes the limit of {MAX_TOKEN_BYTES:,} bytes"
        raise sections.error(message, lines[words.index(longest)])
    text = b"\n".join(words)
    try:
        text.decode()
    except UnicodeDecodeError as error:
        raise other_encoding(sections.path, lines[text.count(b"\n", 0, error.start)]) from None
    return distinct


@kernel
def _insert(slots: np.ndarray, digests: np.ndarray) -> bool:
    """Open addressing: a slot holds a digest and a place, or -1. False if two digests are equal."""
    mask = len(slots) - 1
    for i in range(len(digests)):
        prefetch(slots, 2 * (digests[min(i + _AHEAD, len(digests) - 1)] >> 34 & mask))
        slot = digests[i] >> 34 & mask
        while slots[slot, 1] >= 0:
            if slots[slot, 0] == digests[i]:
                return False
            slot = (slot + 1) & mask
        slots[slot, 0], slots[slot, 1] = digests[i], i
    return True


@kernel
def _look_up(slots: np.ndarray, digests: np.ndarray, places: np.ndarray) -> None:
    mask = len(slots) - 1
    for i in range(len(digests)):
        prefetch(slots, 2 * (digests[min(i + _AHEAD, len(digests) - 1)] >> 34 & mask))
        slot = digests[i] >> 34 & mask
        while slots[slot, 0] != digests[i] and slots[slot, 1] >= 0:
            slot = (slot + 1) & mask
        places[i] = slots[slot, 1]
