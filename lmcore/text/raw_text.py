"""Telling raw text from tokenised text by its start, and the settings that fit it."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from lmcore.base.errors import InputError
from lmcore.storage.files import display, first_bytes, open_bytes
from lmcore.storage.kind import Kind, kind_of
from lmcore.text.corpus import Corpus
from lmcore.text.diagnosis import unsegmented_example, unsegmented_warning
from lmcore.text.languages import listed_languages, lower, stop_words
from lmcore.text.preprocess import Preprocessor
from lmcore.text.sentences import STOPS
from lmcore.text.settings import Reading
from lmcore.text.sources import is_json_lines, parse_record
from lmcore.text.vocabulary import SPECIAL

logger = logging.getLogger(__name__)

_SAMPLE_BYTES = 1 << 17
_MOST_FILES = 20
_FEWEST = 10  # marks or lines, below which nothing is plain
_WIDEST = 132  # columns that text is wrapped at
# The Penn Treebank keeps the stop of `mr.`, so a stop counts only before a capital or a line's end.
_STUCK = re.compile(r"""[^\s\d,.]{2}(?:[,!?،।۔։።]|\.(?=["”’]?(?:\n| +[^\sa-z\d<$N])))(?!\w)""")
_FREE = re.compile(r" [,.،।۔։።](?!\S)")  # not ! or ?, which French sets apart when it is raw too
_ENDED = re.compile(rf"[{STOPS}]\W*$")


def fitting_settings(paths: Sequence[Path], reading: Reading) -> dict[str, Any]:
    """The settings for files that plainly hold raw text, and none for any others."""
    text = _sample(paths, reading)
    unwrap = {"unwrap": True} if _is_wrapped(text) else {}
    if unsegmented_example(Counter(text.split())):
        return unwrap | {"tokenizer": "char", "sentences": True}
    if not _is_raw(text):
        return {}
    language = _language(text)
    settings = unwrap | {"tokenizer": "fr" if language == "fr" else "en", "sentences": True}
    return settings if language in (None, "en", "fr") else settings | {"language": language}


def as_flags(settings: dict[str, Any]) -> str:
    """`--unwrap --tokenizer en`, for `{"unwrap": True, "tokenizer": "en"}`."""
    return " ".join(f"--{k}" if v is True else f"--{k} {v}" for k, v in settings.items())


def name_fitting_flags(paths: Sequence[Path], preprocessor: Preprocessor, reading: Reading) -> None:
    """Warn if raw text is about to be cut at white space only, or wrapped text line by line."""
    if preprocessor.tokenizer != "whitespace":
        warn_if_wrapped(paths, reading)
    # Text without spaces is named once it is read, since it may not come from a file.
    elif (settings := fitting_settings(paths, reading)) and settings["tokenizer"] != "char":
        logger.warning(
            f"{display(paths[0])} looks like raw text, but each line is read as a sentence, with "
            f"punctuation stuck to its words. These flags fit it: {as_flags(settings)}"
            if not (reading.unwrap or preprocessor.sentences)
            else f"Punctuation stays stuck to the words without --tokenizer {settings['tokenizer']}"
        )


def warn_if_wrapped(paths: Sequence[Path], reading: Reading) -> None:
    """Warn if hard-wrapped prose is about to be read line by line."""
    if not reading.unwrap and _is_wrapped(text := _sample(paths, reading)) and _is_raw(text):
        logger.warning(
            f"{display(paths[0])} looks hard-wrapped, but each line ends a sentence. Add --unwrap."
        )


def warn_if_unsegmented(corpus: Corpus, preprocessor: Preprocessor) -> None:
    """Warn if the first tokens of a text are phrases, in a script that has no spaces."""
    ids = Counter(corpus.tokens[: min(len(corpus.tokens), 3000)].tolist())
    # Ids go by first appearance, so only the start of the spelling is needed.
    words = corpus.vocabulary.text.tobytes().split(b"\n", max(ids) + 1)
    counts = {words[number].decode(): n for number, n in ids.items() if number >= len(SPECIAL)}
    if warning := unsegmented_warning(counts, preprocessor):
        logger.warning(warning)


def _sample(paths: Sequence[Path], reading: Reading) -> str:
    """The first lines of a few files. Any fault in them is left for the reader to report."""
    chosen, lines = paths[:: 1 + len(paths) // _MOST_FILES], []
    for path in chosen:
        if not os.path.isfile(path) and path != paths[0]:
            continue  # a later pipe may not be fed until the first has been read
        if kind_of(path) not in (Kind.TEXT, Kind.JSON_LINES):
            continue
        if os.path.isfile(path):
            with open_bytes(path) as file:
                data = file.read(_SAMPLE_BYTES // len(chosen))
        else:
            data = first_bytes(path)
        try:
            own = re.split(r"\r\n?|\n", data.decode(reading.encoding, "ignore").lstrip("\ufeff"))
            if is_json_lines(path, reading):
                records = filter(str.strip, own[:-1])
                own = [parse_record(x, reading.field or "text", "")[1] + "\n" for x in records]
        except (InputError, LookupError, ValueError):
            continue
        lines += own
    return "\n".join(lines)


def _is_raw(text: str) -> bool:
    """Whether punctuation is stuck to the words, often and as a rule."""
    stuck = len(_STUCK.findall(text))
    return stuck >= max(_FEWEST, len(text.split()) / 50, 2 * len(_FREE.findall(text)))


def _is_wrapped(text: str) -> bool:
    """Whether many lines stop in mid-sentence, and most of those near one margin."""
    lines = [line.strip() for line in text.split("\n")]
    lengths = sorted(len(line) for line in lines if line)
    if not lengths or (margin := lengths[len(lengths) * 9 // 10]) > _WIDEST:
        return False
    broken = [
        len(line) + len(following.partition(" ")[0][:15])
        for line, following in pairwise(lines)
        if line and following[:1].isalpha() and not following[0].isupper()
        if not _ENDED.search(line[-5:])
    ]
    full = sum(length >= 0.85 * margin for length in broken)
    punctuated = sum(bool(re.search(rf"[{STOPS}].*\w", line)) for line in lines) >= len(broken) / 10
    return punctuated and full >= max(_FEWEST, len(lengths) / 4, 0.75 * len(broken))


def _language(text: str) -> str | None:
    """The language whose stop words cover most of the text, if they cover a good part of it."""
    words = Counter(re.findall(r"[^\s\d.,;:!?'’\"“”«»()-]+", lower(text, None)))
    covered = {
        code: sum(words[word] for word in set(stop_words(code)) if len(word) > 1)
        for code in listed_languages()
    }
    best = max(covered, key=covered.__getitem__)
    return best if covered[best] >= words.total() / 10 else None
