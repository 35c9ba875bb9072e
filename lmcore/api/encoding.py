"""The ids that a model sees for one string: a sentence, part of one, or a history."""

from collections.abc import Sequence

import numpy as np

from lmcore.text.corpus import Corpus
from lmcore.text.lexicon import Lexicon
from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import corpus_of_strings, encode_one, short_line_words
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK, Vocabulary

CAPITALISED = "Xx"  # stands for a word that could open a sentence

Spellings = tuple[str, ...]
"""How each `<unk>` among some ids was written, in their order."""


def sentence_ids(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool, eos: bool
) -> np.ndarray:
    """`bos` and `eos` add `<s>` and `</s>`. Where the line has them itself, they stay."""
    tokens = encode_one(line, preprocessor, vocabulary)
    if not (bos and eos) and ">" in line:
        words = preprocessor.apply(line).encode(errors="replace").split()  # at ASCII spaces only
        bos, eos = bos or words[:1] == [b"<s>"], eos or words[-1:] == [b"</s>"]
    return tokens[int(not bos) : len(tokens) - (not eos)]


def spellings_of(line: str, preprocessor: Preprocessor, vocabulary: Vocabulary) -> Spellings:
    """The tokens of a line that `sentence_ids` makes `<unk>`."""
    if (words := short_line_words(line, preprocessor)) is not None:
        return tuple(word for word in words if vocabulary.index.get(word, UNK) == UNK)
    text = corpus_of_strings([line], preprocessor)
    unknown = text.tokens[text.recode(vocabulary).tokens == UNK]
    return tuple(map(text.vocabulary.words.__getitem__, unknown.tolist()))


def spell(text: Corpus, spellings: Sequence[str]) -> None:
    """Give a text the `original` of its unknown words. The known words are left out of it."""
    if spellings:
        lexicon, tokens = Lexicon("\n".join(SPECIAL).encode()), np.zeros_like(text.tokens)
        tokens[text.tokens == UNK] = lexicon.add("\n".join(spellings).encode())
        text.original = Corpus(Vocabulary(lexicon.spelling()), tokens, text.documents)


def history_ids(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool
) -> list[int]:
    """The ids before the next word. If the line ends a sentence, that word opens a new one."""
    return cut_history(line, preprocessor, vocabulary, bos)[0]


def cut_history(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool
) -> tuple[list[int], str]:
    """`history_ids`, and a line whose tokens start with them."""
    ids = sentence_ids(line, preprocessor, vocabulary, bos, False).tolist()
    if ids[-1:] == [EOS]:
        return [*ids, BOS], line
    if preprocessor.sentences:  # a sentence's end shows only once a word follows it
        longer = sentence_ids(text := f"{line} {CAPITALISED}", preprocessor, vocabulary, bos, False)
        if np.count_nonzero(longer == EOS) > ids.count(EOS):
            added = sentence_ids(CAPITALISED, preprocessor, vocabulary, False, False)
            return longer[: -len(added)].tolist(), text
    return ids, line
