"""`lmcore burstiness`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lmcore.base.errors import InputError, near_match
from lmcore.base.progress import showing_progress
from lmcore.cli.commands import command
from lmcore.cli.options import Json, Seed, Texts
from lmcore.cli.text_flags import TextFlags
from lmcore.storage.figures import check_plot

if TYPE_CHECKING:
    from lmcore.text.corpus import Corpus
    from lmcore.text.preprocess import Preprocessor


@command(without=["plugins"])
def burstiness(
    flags: TextFlags,
    texts: Texts,
    word: Annotated[
        list[str] | None,
        Option(
            "--word", metavar="WORD", help="Show the details of this word instead of the summary."
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Plot the fitted distributions against the counts: .png, .svg or .pdf.",
        ),
    ] = None,
    top: Annotated[
        int, Option(min=0, metavar="N", help="How many of the most and least bursty words to list.")
    ] = 10,
    min_documents: Annotated[
        int, Option(min=1, metavar="N", help="Use only words that occur in at least N documents.")
    ] = 5,
    block: Annotated[
        int | None,
        Option(
            min=0,
            metavar="WORDS",
            help="Cut documents into blocks of this many words; 0 keeps them whole. Default: "
            "blocks of up to 500 words if there are under 20 documents.",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure how words cluster in documents.

    A word is bursty if it tends to recur in a document once it has occurred. This finds the
    distribution that best fits the word counts, and lists the most and least bursty words.
    """
    from lmcore.text.reader import read_corpus
    from lmcore.words import figures, tables
    from lmcore.words.collection import Collection

    if plot:
        check_plot(plot, texts)
    preprocessor = flags.preprocessor()
    with showing_progress():
        corpus = read_corpus(texts, preprocessor, flags.reading())
        ids = [_word_id(written, corpus, preprocessor) for written in word or []]
        collection = Collection.of(corpus, block)
        found = collection.size()
        if ids:
            found["words"] = [collection.word(number) for number in ids]
        else:
            found |= collection.compare_laws(min_documents, seed)
            found |= collection.extremes(top, min_documents) | {"spectrum": collection.spectrum()}
        if plot:
            figures.plot(plot, collection, ids or figures.typical_words(collection, min_documents))
    if as_json:
        print(json.dumps(found, ensure_ascii=False))
    elif ids:
        lines = (line for one in found["words"] for line in tables.word_lines(one, found))
        print(tables.size_line(found), *lines, sep="\n")
    else:
        print(tables.size_line(found), *tables.collection_lines(found), sep="\n")


def _word_id(word: str, corpus: "Corpus", preprocessor: "Preprocessor") -> int:
    """The id of a word, folded as the text was."""
    from lmcore.text.vocabulary import BOS, EOS

    index, folded = corpus.vocabulary.index, preprocessor.fold(word.strip())
    number = index.get(folded)
    if number is not None and number not in (BOS, EOS) and corpus.frequencies[number]:
        return number
    commonest = (-corpus.frequencies[EOS + 1 :]).argsort()[:20_000] + EOS + 1
    hint = near_match(folded, (corpus.vocabulary[number] for number in commonest.tolist()))
    hint = hint or "It must be one token: see --tokenizer and --lowercase."
    raise InputError(f"--word: '{word}' is not in the text. {hint}")
