"""From text to a Corpus. Each block is scanned alone, and its distinct words are then numbered."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.limits import MAX_TOKEN_BYTES
from lmcore.base.progress import progress
from lmcore.base.threads import cores, stream_map
from lmcore.storage.reading import LineLimits, long_token
from lmcore.storage.workspace import Workspace
from lmcore.text.chunks import cut_by_chunks, forget_chunks
from lmcore.text.corpus import Corpus
from lmcore.text.input import inputs, text_blocks
from lmcore.text.lexicon import Lexicon
from lmcore.text.preprocess import Preprocessor
from lmcore.text.scan import scan
from lmcore.text.sources import Block, Text, lines_of
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary, word_of

if TYPE_CHECKING:
    from lmcore.text.settings import Reading

_SHORT = 2000  # characters. For a shorter line, a dictionary is faster than the kernels.
_STEP = 1 << 20  # characters


@dataclass(frozen=True)
class Piece:
    """A block of text as ids that number only its own words, so that threads share no table."""

    block: Block
    spelling: bytes
    """The words of those ids, in UTF-8, with a newline between them."""
    tokens: np.ndarray
    lines: np.ndarray
    """Where each line starts in `tokens`, and then the length of `tokens`."""
    written: bytes
    """`spelling` before its accents were composed."""

    @cached_property
    def words(self) -> list[str]:
        return self.spelling.decode().split("\n")

    def document_starts(self) -> np.ndarray:
        starts = self.lines[:-1]
        if self.block.documents == "line":
            return starts
        blank = (np.diff(self.lines) == 0) & (self.block.documents == "blank-line")
        return np.append(starts[: int(self.block.opens)], starts[blank])


def _tokenized(text: str, preprocessor: Preprocessor) -> bytes:
    """The rules copy their text many times, so they are given a few lines at a time."""
    step = len(text) if preprocessor.only_splits else _STEP
    done, start = [], 0
    while start < len(text):
        end = text.find("\n", start + step) + 1 or len(text)
        lines = preprocessor.apply(text[start:end], cut=cut_by_chunks)
        # JSON can spell half a surrogate pair, which UTF-8 cannot.
        # Half a surrogate pair has no UTF-8. Its number is an unknown word, where "?" is known.
        done.append(lines.encode(errors="xmlcharrefreplace"))
        start = end
    return b"".join(done)


def _scanned(
    text: str, preprocessor: Preprocessor, keep_blank: bool
) -> tuple[np.ndarray, np.ndarray, bytes]:
    """`scan` of the tokenised text. In a long one, each distinct word has its case folded once."""
    # Folding can make a marker, of <S>, which `scan` must see.
    if len(text) < _STEP or not preprocessor.folds_last or ">" in text:
        return scan(_tokenized(text, preprocessor), keep_blank)
    unfolded = replace(preprocessor, lowercase=False, uppercase=False)
    tokens, lines, spelling = scan(_tokenized(text, unfolded), keep_blank)
    folded = preprocessor.cased(spelling.decode()).encode()
    words = Lexicon(folded)
    return words.find(folded).take(tokens), lines, words.spelling().tobytes()


def encode(block: Block, preprocessor: Preprocessor, keep_blank: bool = False) -> Piece:
    tokens, lines, spelling = _scanned(block.text, preprocessor, keep_blank)
    if len(spelling) > MAX_TOKEN_BYTES:
        ends = np.flatnonzero(np.frombuffer(spelling + b"\n", np.uint8) == ord("\n"))
        lengths = np.diff(ends, prepend=-1) - 1
        if lengths.max() > MAX_TOKEN_BYTES:
            line = np.searchsorted(lines, np.argmax(tokens == lengths.argmax()), "right") - 1
            raise long_token(f"{block.source}, line {block.line + line}")
    written = spelling
    if preprocessor.normalize:
        spelling = unicodedata.normalize("NFC", spelling.decode()).encode()
    return Piece(block, spelling, tokens, lines, written)


def _respelt_words(piece: Piece, preprocessor: Preprocessor) -> dict[str, int]:
    """The count of each word that is not in NFC in the text itself, under its spelling there."""
    if preprocessor.sentences and preprocessor.normalize and preprocessor.tokenizer == "whitespace":
        if unicodedata.is_normalized("NFC", piece.block.text):
            return {}
        # To find the sentences, the whole text was composed before it was cut.
        piece = encode(piece.block, replace(preprocessor, sentences=False))
    if piece.written == piece.spelling:
        return {}
    forms = piece.written.decode().split("\n")
    counts = np.bincount(piece.tokens, minlength=len(forms)).tolist()
    found = zip(forms, piece.words, counts, strict=True)
    return {form: count for form, word, count in found if form != word}


def with_written_forms(words: Vocabulary, counts: np.ndarray, respelt: Counter[str]) -> Vocabulary:
    """`words`, which occur `counts` times, knowing that the text had some of them as `respelt`."""
    composed: Counter[str] = Counter()  # how often each such word was in NFC already
    for form, count in respelt.items():
        if (word := word_of(form)) in words:
            composed.setdefault(word, int(counts[words.index[word]]))
            composed[word] -= count
    return words.written_as(respelt + +composed)


def line_limits(preprocessor: Preprocessor, memory: int | None = None) -> LineLimits:
    """The limits that let a reader refuse a huge token or line before it holds all of it."""
    if preprocessor.tokenizer in ("char", "sentencepiece"):
        return LineLimits(None, memory)
    return LineLimits(r"[ \t\f\v]" if preprocessor.only_splits else r"\W", memory)


def read_corpus(
    text: Text,
    preprocessor: Preprocessor | None = None,
    reading: "Reading | None" = None,
    workspace: Workspace | None = None,
    most_in_memory: int | None = None,
) -> Corpus:
    """Read a text into a `Corpus`, whose vocabulary has every word in order of first appearance.

    Args:
        text: A path, folder or glob; a list of them; or sentences, as strings or lists of words.
        preprocessor: How lines become tokens, such as a model's own `lm.preprocessor`. By default
            they are cut at white space.
        reading: The files' encoding, what ends a document, and the field that holds the text.
        workspace: Where the tokens go, on disk, once there are more than `most_in_memory`.
    """
    lexicon = Lexicon("\n".join(SPECIAL).encode())
    starts = [np.zeros(1, np.int64)]
    length = 0
    preprocessor = preprocessor or Preprocessor()
    respelt: Counter[str] = Counter()
    limits = line_limits(preprocessor, workspace.memory if workspace else None)
    blocks = text_blocks(text, reading, limits)

    def numbered() -> Iterator[np.ndarray]:
        nonlocal length
        # Decoding holds the interpreter lock, so more threads would only wait.
        for piece in stream_map(
            partial(encode, preprocessor=preprocessor), blocks, min(cores(), 4)
        ):
            respelt.update(_respelt_words(piece, preprocessor))
            ids = lexicon.add(piece.spelling)
            found = piece.document_starts()  # each of several blank lines gives the same start
            starts.append(found[np.diff(found, prepend=-1) > 0] + length)
            length += len(piece.tokens)
            yield ids.take(piece.tokens)

    with progress("Reading"):
        tokens = (workspace or Workspace()).collect(numbered(), np.int32, most_in_memory)
    forget_chunks()  # counting needs the room
    if not length:
        raise no_words(text)
    documents = np.unique(np.concatenate([*starts, [length]]))
    corpus = Corpus(Vocabulary(lexicon.spelling()), tokens, documents)  # type: ignore[arg-type]
    if respelt:
        corpus.vocabulary = with_written_forms(corpus.vocabulary, corpus.frequencies, respelt)
    return corpus


def no_words(text: Text) -> InputError:
    names = ", ".join(map(str, inputs(text)[:3]))
    return InputError(f"{names or 'the text'} is empty: it holds no words")


def _encode_each(
    documents: Sequence[str], preprocessor: Preprocessor, source: str = "the text", line: int = 1
) -> tuple[Piece, np.ndarray]:
    """The tokens of several strings, and where each starts. An empty one is `<s> </s>`."""
    text = "\n".join([*documents, ""])
    first_lines = np.arange(len(documents) + 1)
    if text.count("\n") != len(documents) or "\r" in text:
        split = [lines_of(document) or [""] for document in documents]
        first_lines = np.cumsum([0, *map(len, split)])
        text = "".join(line + "\n" for lines in split for line in lines)
    block = Block(text, source, line, "line", True)
    piece = encode(block, preprocessor, keep_blank=True)
    return piece, piece.lines[first_lines]


def corpus_of_strings(
    documents: Sequence[str], preprocessor: Preprocessor, source: str = "the text", line: int = 1
) -> Corpus:
    """A document for each string, in ids of its own. An error names `source` and `line`."""
    piece, starts = _encode_each(documents, preprocessor, source, line)
    return Corpus(Vocabulary(np.frombuffer(piece.spelling, np.uint8)), piece.tokens, starts)


def encode_documents(
    documents: Sequence[str], preprocessor: Preprocessor, vocabulary: Vocabulary
) -> Corpus:
    """A corpus with exactly one document for each string."""
    piece, starts = _encode_each(documents, preprocessor)
    return Corpus(vocabulary, vocabulary.ids_of_spelling(piece.spelling).take(piece.tokens), starts)


def short_line_words(document: str, preprocessor: Preprocessor) -> list[str] | None:
    """The tokens of a short line that is one sentence with no markers, or None for other text."""
    if len(document) < _SHORT and document.isprintable():
        line = preprocessor.apply(document)
        if "s>" not in line:
            line = unicodedata.normalize("NFC", line) if preprocessor.normalize else line
            return list(filter(None, line.split(" ")))
    return None


def encode_one(document: str, preprocessor: Preprocessor, vocabulary: Vocabulary) -> np.ndarray:
    """The tokens that `encode_documents` gives one string, with a fast path for a short line."""
    if (words := short_line_words(document, preprocessor)) is not None:
        known = vocabulary.index.get
        return np.array([BOS, *[known(word, UNK) for word in words], EOS], np.int32)
    return encode_documents([document], preprocessor, vocabulary).tokens
