"""What kind of file this is: told by its first bytes when reading, and by its name when writing."""

import re
from enum import Enum

from lmcore.base.errors import InputError
from lmcore.storage.files import START_BYTES, PathLike, display, first_bytes, suffix


class Kind(Enum):
    """A kind of file. The value names it in messages."""

    MODEL = "an lmcore model"
    CLASSIFIER = "an lmcore classifier"
    ARPA = "a model in ARPA format"
    KENLM = "a KenLM binary"
    SPHINX = "a model in CMU Sphinx's binary format"
    IRSTLM = "a model in one of IRSTLM's own formats"
    COUNTS = "a file of n-gram counts"
    WIKI_DUMP = "a MediaWiki XML dump"
    JSON_LINES = "JSON Lines"
    PARQUET = "a Parquet file"
    BINARY = "a binary file"
    TEXT = "text"


NATIVE = (Kind.MODEL, Kind.CLASSIFIER)
"""The kinds that `storage.container` reads."""

ARPA_SETTING = b"# lmcore-text "
"""Starts each line of an ARPA file that holds a text setting. They come first, and may be many."""

_ADVICE = {
    Kind.ARPA: "To change its format: lmcore convert",
    Kind.KENLM: "To change its format: lmcore convert",
    Kind.SPHINX: "Turn it into ARPA with Sphinx's sphinx_lm_convert.",
    Kind.IRSTLM: "Run `compile-lm --text=yes IN OUT`, or use the model that it was made from.",
    Kind.COUNTS: "Give `lmcore train` count files only. If this is text, add --no-counts.",
    Kind.WIKI_DUMP: "Turn it into text first: lmcore prepare DUMP --output text.txt",
    Kind.PARQUET: "Its text can be read from a file, but not from a pipe.",
    Kind.BINARY: "Unpack or export it first.",
}
_BINARY_STARTS = {
    Kind.CLASSIFIER: rb'.{6}\0\0\{"__metadata__".{,200}"content": ?"classifier"',
    Kind.MODEL: rb'.{6}\0\0\{".*"lmcore"',
    Kind.KENLM: rb"mmap lm http://",
    Kind.SPHINX: rb"Trie Language Model[\0-\10]|.{4}Darpa (Tri|Quadri|\d-)gram LM\0",
    Kind.IRSTLM: rb"\s*([iq]ARPA[ \d\r]*\n|Q?blmtI? \d)",
    Kind.PARQUET: rb"PAR1\x15",
    # Other safetensors; zip, and so Office and EPUB; 7z; PDF.
    Kind.BINARY: rb'.{6}\0\0\{"|PK\x03\x04|7z\xbc\xaf|%PDF-\d',
}
_WIKI_DUMP = rb"(?s)\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!DOCTYPE\s+)?mediawiki[\s>]"
_ARPA_HEADER = rb"(^|[\r\n])[ \t]*\\data\\\s+ngram\s"
_WHOLE_LINES = rb"[^\0-\10\n\16-\37]*\n[^\0-\10\16-\37]*"
_JSON_RECORD = rb'\s*\{\s*"[^"\n]*"\s*:.*(\}\s*[\r\n]|\Z)'


def kind_of(path: PathLike) -> Kind:
    """What a file holds, whatever its name and compression. A pipe can still be read whole."""
    return kind_of_start(first_bytes(path))


def kind_of_start(start: bytes) -> Kind:
    """`kind_of`, for the first bytes of a file once it is decompressed."""
    start = start[:START_BYTES]
    for kind, pattern in _BINARY_STARTS.items():
        if re.match(pattern, start, re.DOTALL):
            return kind
    # Without its NULs and byte-order mark, the ASCII in a UTF-16 file reads as it does in UTF-8.
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    # Text has no such run of NULs in any encoding, unless a crash left it among whole lines.
    before, run, _ = start.partition(bytes(8))
    if run and not (re.fullmatch(_WHOLE_LINES, before) or re.match(_JSON_RECORD, text)):
        return Kind.BINARY
    if re.match(_WIKI_DUMP, text):
        return Kind.WIKI_DUMP
    if text.startswith(ARPA_SETTING) or (b"\\data\\" in text and re.search(_ARPA_HEADER, text)):
        return Kind.ARPA
    if re.match(_JSON_RECORD, text):
        return Kind.JSON_LINES
    lines = text.splitlines()
    if len(start) == START_BYTES or (len(lines) > 3 and not text.endswith((b"\n", b"\r"))):
        del lines[-1:]  # it may be cut
    return Kind.COUNTS if _are_counts(lines) else Kind.TEXT


def _are_counts(lines: list[bytes]) -> bool:
    """Whether the lines are n-grams, each followed by its count.

    Lines of text can all end in a number too, as `route 66` does. So counts must also count a
    sentence marker, or list each n-gram once and with its context: `red 30` as well as
    `red tea 20`. N-grams of one length show no contexts, so each needs a tab and a count over 0.
    """
    if re.fullmatch(rb"(\t\d+\n)?<s>\t\d+\s*(\n.*)?", b"\n".join(lines[:2])):
        return True
    lines = [line.strip() for line in lines if line.strip()]
    ngrams = []
    for *ngram, count in map(bytes.split, lines):
        if not ngram or not count.replace(b".", b"", 1).isdigit():
            return False
        ngrams.append(tuple(ngram))
    if any(ngram[-1] == b"</s>" for ngram in ngrams):
        return True
    if not ngrams or len(listed := set(ngrams)) < len(ngrams):
        return False
    shortest = min(map(len, ngrams))
    if longer := [ngram for ngram in ngrams if len(ngram) > shortest]:
        return all(ngram[:-1] in listed for ngram in longer)
    return all(re.search(rb"\t[1-9]\d*$", line) for line in lines)


def kind_to_write(path: PathLike) -> Kind:
    """The format that the name of a model asks for: ARPA for `.arpa`, `.arpa.gz` and the like, and
    for standard output; KenLM's for `.bin`, `.binary` and `.klm`. Any other name gets our own."""
    if suffix(path) in (".bin", ".binary", ".klm"):
        return Kind.KENLM
    return Kind.ARPA if suffix(path) == ".arpa" or str(path) == "-" else Kind.MODEL


def wrong_kind(path: PathLike, kind: Kind, wanted: str) -> InputError:
    """The error for a file that is not what was `wanted`, such as "text", with what to do."""
    message = f"{display(path)} is {kind.value}, not {wanted}. {_ADVICE.get(kind, '')}"
    return InputError(message.rstrip())
