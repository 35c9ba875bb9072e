"""From what is typed on the command line to a thesaurus."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lmcore.base import defaults
from lmcore.base.errors import InputError
from lmcore.components.registry import Registry, installed
from lmcore.components.source import SimilaritySource
from lmcore.components.training import Training
from lmcore.held_out.fingerprints import sketch
from lmcore.similarity.listed import FileSource
from lmcore.similarity.ranked import LIST_LENGTH, MAX_NEIGHBOURS, RankedSource, needs_text
from lmcore.storage.files import PathLike, first_bytes, in_order, suffix
from lmcore.storage.writing import open_output
from lmcore.thesaurus import Thesaurus


def choose_source(written: str, options: dict[str, Any], registry: Registry) -> SimilaritySource:
    """The source for NAME, NAME:PATH, or a PATH whose content or suffix tells its format."""
    name, _, path = written.partition(":")
    file = Path(written).expanduser()
    is_path = file.exists() or re.search(r"[./\\]", name) is not None
    if is_path and name not in registry.components[SimilaritySource.kind]:
        name, path = _format_of(file, registry), written
    named = registry.components[SimilaritySource.kind].get(name, [None])[0]
    option = getattr(named, "main_option", RankedSource.main_option)
    table = {"use": name} | ({option: path} if path else {}) | options
    return SimilaritySource.parse(table, registry=registry)


def _format_of(path: Path, registry: Registry) -> str:
    """The file source whose signature a file has, or else the one that lists the suffix.

    The default format wins the suffixes that it shares.
    """
    readers, signatures = defaultdict(list), {}
    for name, (source, *_) in registry.components[SimilaritySource.kind].items():
        if issubclass(source, FileSource):
            signatures[name] = source.signature
            for ending in source.suffixes:
                readers[ending].append(name)
    # Signatures decide only if every source that lists this suffix has one.
    listed = [name for name in readers[suffix(path)] if name != defaults.THESAURUS_FORMAT]
    if path.exists() and not path.is_dir() and all(map(signatures.get, listed)):
        start = first_bytes(path)
        for name in [*listed, *signatures]:
            if signatures[name] and re.search(signatures[name], start):
                return name
    for file in in_order(path.glob("*")) or [path]:
        if (names := readers[suffix(file)]) and defaults.THESAURUS_FORMAT not in names:
            if len(names) > 1:
                raise InputError(f"{' and '.join(names)} can read {file}. Write {names[0]}:{path}")
            return names[0]
    return defaults.THESAURUS_FORMAT


def save_thesaurus(thesaurus: Thesaurus, path: PathLike, sketches: Iterable[str] = ()) -> None:
    """Write a thesaurus in the default format, with the sketches of the texts behind it."""
    writer: Any = installed().get(SimilaritySource.kind, defaults.THESAURUS_FORMAT)
    with open_output(path, "wt") as file:
        writer.write(thesaurus, file)
        writer.write_origins(sketches, file)


def origins(source: SimilaritySource, data: Training | None) -> list[str]:
    """A sketch of each text that the source has learnt from, also through a file built earlier."""
    sources = [v for v in (source, *source.values()) if isinstance(v, SimilaritySource)]
    found = [sketched for each in sources for _, sketched in each.origins()]
    if data is not None:
        inner = [s for s in sources if not any(isinstance(v, SimilaritySource) for v in s.values())]
        if any(each.reads_training_text for each in inner):
            found.append(sketch(data.corpus))
        found += map(sketch, data.further)
    return list(dict.fromkeys(found))


def listing(source: SimilaritySource, length: int) -> SimilaritySource:
    """The source, with lists of at least this length unless its `k` is set."""
    if isinstance(source, RankedSource) and source.k is None and length > LIST_LENGTH:
        return source.model_copy(update={"k": min(length, MAX_NEIGHBOURS)})
    return source


def thesaurus_of(
    source: SimilaritySource, data: Training | None, words: Sequence[str] = ()
) -> Thesaurus:
    """A source's thesaurus over the words of a text or, with no text, over its own entries.

    `words` are the only ones whose lists will be read, if that is known.
    """
    if data is not None:
        return data.thesaurus(source)
    if not isinstance(source, RankedSource):
        raise needs_text(source)
    length = source.k or LIST_LENGTH
    return source.without_text(length, words).top(length)


def reference_for(
    source: SimilaritySource, thesaurus: Thesaurus, data: Training | None
) -> Thesaurus:
    """A source's thesaurus over the vocabulary of the one that it will judge."""
    if data is not None:
        return data.thesaurus(source)
    if not isinstance(source, FileSource):
        raise needs_text(source)
    length = source.k or LIST_LENGTH
    return source.project(thesaurus.vocabulary, length).top(length)
