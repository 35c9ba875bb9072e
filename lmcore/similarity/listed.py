"""What the sources that read a file share: their options, and how odd lines are skipped."""

import logging
import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, ClassVar, Self, TextIO

import numpy as np
from pydantic import AfterValidator, Field

from lmcore.base.errors import InputError
from lmcore.components.training import Training
from lmcore.options import InputPath, OneOrMore
from lmcore.similarity.matching import Matcher, check_language
from lmcore.similarity.ranked import RankedSource
from lmcore.storage.files import display, expand, suffix
from lmcore.storage.reading import read_lines
from lmcore.text.vocabulary import SPECIAL, Vocabulary
from lmcore.thesaurus import Thesaurus

logger = logging.getLogger(__name__)

BLANKS = " \t\r\f\v"
_ENOUGH = 10_000  # lines between judgements, so that a wrong file is not read to its end
_BYTE = re.compile("[\udc80-\udcff]")  # how "surrogateescape" keeps a byte that it cannot decode
_LETTER = re.compile("[^\0-\x7f\udc80-\udcff]")
# The start of a UTF-8 character at the end of a word, as where word2vec cuts a long one short.
# One byte from E0 up is not counted: in Windows-1252 that is a common last letter, such as é.
_CUT = re.compile("([\udcc2-\udcde]|[\udce0-\udcf4][\udc80-\udcbf]{1,2})(?!\\S)")

_NOTES = re.compile("readme|licen[cs]e|copying|citation", re.IGNORECASE)


@dataclass
class Lines:
    """A file's lines that are not blank, stripped, each after its number.

    Real files have the odd bad line. Inside `with`, pass it to `skip`: there is one warning at the
    end, or an error if half of the lines or more are bad.
    """

    path: Path
    encoding: str
    expectation: str
    unit: str = "line"
    watched: bool = False
    """True inside `with`. Outside it, undecodable bytes are an error, as no warning follows."""
    seen: int = 0
    odd: int = 0
    first: str = ""
    """The place and the fault of the first odd line."""
    accented: int = 0
    """Lines beyond ASCII that decode, which suggests that the encoding is right."""
    foreign: int = 0
    """Lines that do not decode, which suggests that it is wrong."""
    first_foreign: int = 0

    def __iter__(self) -> Iterator[tuple[int, str]]:
        errors = "surrogateescape" if self.watched else "strict"
        for number, line in read_lines(self.path, self.encoding, errors=errors):
            if (line := line.strip(BLANKS)) and self.admits(number, line):
                yield number, line

    def admits(self, number: int, text: str) -> bool:
        """Count a line, and skip it if it holds bytes that could not be decoded."""
        if self.seen % _ENOUGH == 0:
            self.judge()
        self.seen += 1
        if text.isascii():
            return True
        if not _BYTE.search(text):
            self.accented += 1
            return True
        if _BYTE.search(_CUT.sub("", text)) and not _LETTER.search(text):
            self.foreign, self.first_foreign = self.foreign + 1, self.first_foreign or number
        self.skip(number, f"a word is cut inside a character, or is not in {self.encoding}")
        return False

    def skip(self, number: int, problem: str) -> None:
        """Note that a line cannot be read, and why."""
        self.odd += 1
        self.first = self.first or f"{self.where(number)}: {problem}"

    def where(self, number: int) -> str:
        """The file and the line, for messages."""
        return f"{display(self.path)}, {self.unit} {number}"

    def judge(self) -> None:
        """Refuse a file that is in another encoding or format, or is mostly unreadable."""
        if self.foreign and self.foreign >= self.accented:
            raise InputError(
                f"{self.where(self.first_foreign)}: not {self.encoding} text. Name its encoding, "
                "such as cp1252, with the source's option `encoding` (--set encoding=cp1252, or "
                "--encoding if the command reads no other file)."
            )
        if self.odd and 2 * self.odd >= self.seen:
            share = f"{self.odd:,} of {self.seen:,} {self.unit}s cannot be read"
            raise InputError(f"{self.first}, and {share}. {self.expectation}")

    def __enter__(self) -> Self:
        self.watched = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.judge()
        if self.odd and kind in (None, GeneratorExit):  # a reader may want only the first lines
            share = f"{self.odd:,} of {self.seen:,}"
            logger.warning(f"{self.first}. Odd {self.unit}s are skipped: {share}.")


class FileSource(RankedSource):
    """A thesaurus with words of its own. A subclass defines `pairs`, to read one file.

    It then gets folders, compressed files, `k`, and the matching of case and lemmas to a text.
    """

    reads_training_text = False
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Such as `(".dat",)`: which files of a folder to read, and which bare paths are its own."""
    signature: ClassVar[bytes] = b""
    """A pattern found in the first bytes of this format's files. It outranks a path's suffix."""
    example: ClassVar[str] = ""
    """What a line looks like, for error messages."""

    path: Annotated[list[InputPath], OneOrMore, Field(min_length=1)]
    """A file, a folder or a list of them. Files may be compressed."""
    lemmatize: Annotated[str, AfterValidator(check_language)] | None = None
    """A language code, such as "fr". A word with no entry of its own then takes its lemma's."""
    ignore_case: bool = True
    """A word with no entry spelt like it takes one that differs only in case."""
    encoding: str = "utf-8"
    """The encoding of the files."""

    def pairs(self, path: Path) -> Iterator[tuple[str, str, float]]:
        """Each (entry, neighbour, similarity) of a file."""
        raise NotImplementedError(f"{type(self).__name__} defines no pairs method")

    @classmethod
    def write(cls, thesaurus: Thesaurus, file: TextIO) -> None:
        """Write a thesaurus so that `pairs` reads it back. Defining this is optional."""
        raise NotImplementedError(f"{cls.__name__} defines no write method")

    def read(self) -> Thesaurus:
        """The thesaurus over its own entries. A pair listed twice keeps its higher score."""
        return collect(pair for path in self.files() for pair in self.pairs(path))

    def entries(self) -> Thesaurus:
        """As `read`, but refusing a thesaurus that holds nothing."""
        listed = self.read()
        if not listed.weights.nnz:
            raise InputError(f"{self.label()}: no word has a neighbour. {self.expectation()}")
        return listed

    def search(self, data: Training, length: int) -> Thesaurus:
        """The entries, mapped to the words of the training text."""
        return self.project(data.vocabulary, length)

    def without_text(self, length: int, words: Sequence[str] = ()) -> Thesaurus:
        return self.entries()

    def offered_words(self, data: Training) -> Iterable[str]:
        """The entries that list a word of the text, those with most links to its words first."""
        listed, matcher = self.entries(), self.matcher()
        entries, links = listed.vocabulary, listed.weights.astype(bool)
        in_text = np.zeros(len(entries))
        in_text[matcher.match(matcher.spellings(data.vocabulary.words), entries.index)] = 1
        lists, is_listed = links @ in_text, in_text @ links
        best = np.argsort(-(lists + is_listed), kind="stable")
        return (entries[number] for number in best[lists[best] > 0].tolist())

    def project(self, vocabulary: Vocabulary, length: int) -> Thesaurus:
        """The thesaurus over the words of a text, which are in order of frequency."""
        return self.matcher().project(self.entries(), vocabulary, length, self.label())

    def matcher(self) -> Matcher:
        """What finds the entry for a word, by `lemmatize` and `ignore_case`."""
        return Matcher(self.lemmatize, self.ignore_case)

    def label(self) -> str:
        """The paths, for messages."""
        return ", ".join(map(str, self.path)) or self.name

    def files(self) -> list[Path]:
        """The files to read: those in `path`, and those of its folders that `belongs` accepts."""
        files = []
        for path in self.path:
            found = expand([path])
            if path.is_dir():
                found = [file for file in found if self.belongs(file)]
            if not found:
                raise InputError(f"{path}: this folder has no {' or '.join(self.suffixes)} file")
            files += found
        return files

    def belongs(self, path: Path) -> bool:
        """Whether a file in a folder is part of the thesaurus."""
        return suffix(path) in self.suffixes and not _NOTES.match(path.name)

    def lines(self, path: Path, encoding: str | None = None) -> Lines:
        """The numbered lines of a file: `with self.lines(path) as lines`, and `lines.skip(...)`
        for each that cannot be read."""
        return Lines(path, encoding or self.encoding, self.expectation())

    def expectation(self) -> str:
        """A sentence that quotes `example`, for messages."""
        return f"The {self.name} format has lines like: {self.example}"

    def malformed(self, path: Path, number: int, problem: str) -> InputError:
        """The error to raise for a line without which the rest cannot be read."""
        return InputError(f"{path}, line {number}: {problem}. {self.expectation()}")

    def similarity(self, text: str) -> float:
        """The score that a field gives. A ValueError says why it gives none."""
        try:
            if math.isfinite(score := float(text)):
                return score
        except ValueError:
            if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text):
                problem = "has a decimal comma, where a point is needed"
                raise ValueError(f"{text[:40]!r} {problem}") from None
        raise ValueError(f"{text[:40]!r} is not a finite number")


def collect(pairs: Iterable[tuple[str, str, float]]) -> Thesaurus:
    """A thesaurus whose vocabulary is the words of its own pairs."""
    ids = {word: number for number, word in enumerate(SPECIAL)}
    id_of = cache(lambda word: ids.setdefault(unicodedata.normalize("NFC", word), len(ids)))
    words, neighbours, scores = array("i"), array("i"), array("d")
    for word, neighbour, score in pairs:
        if word not in SPECIAL and neighbour not in SPECIAL:
            words.append(id_of(word))
            neighbours.append(id_of(neighbour))
            scores.append(score)
    return Thesaurus.from_arrays(Vocabulary.of(ids), words, neighbours, scores)
