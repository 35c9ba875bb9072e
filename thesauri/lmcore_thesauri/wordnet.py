"""Wordnets: words are alike as far as they share their synsets."""

import re
import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import scipy

from lmcore import InputError, SimilaritySource, Thesaurus, Vocabulary, hookimpl
from lmcore.toolkit import SPECIAL, FileSource, InputPath, OneOrMore, first_bytes

LARGEST_SYNSET = 1000  # each of its words is paired with all the others
_SYNSET = re.compile(r"\d+-[a-z]")
_CHANGE_LOG = re.compile(rb"(?m)^\d{4}-\d\d-\d\d\t[A-Z]+\t\d+-[a-z]\t")
_PLACEHOLDERS = ("", "GAP!", "PSEUDOGAP!")  # in Italian and Hebrew: the language has no such word
# Hebrew puts "!" before some words. Chinese joins a particle on with "+", as in 漂亮+的.
_MARKERS = re.compile(
    r"^!+(?=\w)|(?<=[\u3040-\u9fff])\+(?:[的地得\u3040-\u309f]+$|(?=[\u3040-\u9fff]))"
)


class WordNet(FileSource):
    """Synonyms from a wordnet, scored by the share of their synsets that they have in common."""

    name = "wordnet"
    suffixes = (".tab",)
    signature = rb"(?m)^\d+-[a-z]\t[\w:-]*lemma\t"
    example = "07933274-n<TAB>fra:lemma<TAB>thé"

    path: Annotated[list[InputPath], OneOrMore] = []  # noqa: RUF012 (pydantic copies it)
    """Open Multilingual Wordnet files, such as WOLF. Unset, NLTK's English WordNet is used."""

    def has_unlisted_inputs(self) -> bool:
        return not self.path  # NLTK finds its own copy

    def read(self) -> Thesaurus:
        ids, synsets = {word: number for number, word in enumerate(SPECIAL)}, dict[str, int]()
        senses = {
            (
                ids.setdefault(unicodedata.normalize("NFC", word), len(ids)),
                synsets.setdefault(synset, len(synsets)),
            )
            for synset, word in (self.file_senses() if self.path else nltk_senses())
            if word not in SPECIAL
        }
        pairs = tuple(np.array(list(senses), np.int32).reshape(-1, 2).T)
        members = scipy.sparse.csr_array((np.ones(len(senses)), pairs), (len(ids), len(synsets)))
        if senses and (sizes := members.sum(axis=0)).max() > LARGEST_SYNSET:
            raise InputError(
                f"{self.label()}: the synset {list(synsets)[sizes.argmax()]} has "
                f"{sizes.max():,.0f} words, and the limit is {LARGEST_SYNSET:,}"
            )
        shared, totals = (members @ members.T).tocoo(), members.sum(axis=1)
        jaccard = shared.data / (totals[shared.row] + totals[shared.col] - shared.data)
        return Thesaurus.from_arrays(Vocabulary.of(ids), shared.row, shared.col, jaccard)

    def file_senses(self) -> Iterator[tuple[str, str]]:
        files = [path for path in self.files() if not _CHANGE_LOG.search(first_bytes(path))]
        if not files:
            raise InputError(
                f"{self.label()} is a log of changes to a wordnet. Give its wn-data-*.tab file."
            )
        for path in files:
            yield from self.senses(path)

    def senses(self, path: Path) -> Iterator[tuple[str, str]]:
        with self.lines(path) as lines:
            for number, line in lines:
                if line.startswith("#"):
                    continue
                fields = [field.strip(string.whitespace) for field in line.split("\t")]
                if len(fields) < 3 or not _SYNSET.fullmatch(fields[0]):
                    problem = "is not a synset, a type and a word, with tabs between"
                    lines.skip(number, f"{line[:40]!r} {problem}")
                elif fields[1].rpartition(":")[2] == "lemma":  # not a gloss or an example
                    word = _MARKERS.sub("", fields[2])
                    if word not in _PLACEHOLDERS:
                        yield fields[0], word


def nltk_senses() -> Iterator[tuple[str, str]]:
    from nltk.corpus import wordnet

    try:
        for synset in wordnet.all_synsets():
            yield from ((synset.name(), word) for word in synset.lemma_names())
    except LookupError:
        raise InputError(
            "NLTK's WordNet is not installed, and lmcore downloads nothing unasked. Run: "
            "python -m nltk.downloader wordnet. Or set `path` to an Open Multilingual Wordnet file."
        ) from None


@hookimpl
def lmcore_similarity_sources() -> list[type[SimilaritySource]]:
    return [WordNet]
