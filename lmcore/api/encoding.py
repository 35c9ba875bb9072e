"""The ids that a model sees for one string: a sentence, part of one, or a history."""

import numpy as np

from lmcore.text.preprocess import Preprocessor
from lmcore.text.reader import encode_one
from lmcore.text.vocabulary import BOS, EOS, Vocabulary

_CAPITALISED = "Xx"  # stands for a word that could open a sentence


def sentence_ids(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool, eos: bool
) -> np.ndarray:
    """`bos` and `eos` add `<s>` and `</s>`. Where the line has them itself, they stay."""
    tokens = encode_one(line, preprocessor, vocabulary)
    if not (bos and eos) and ">" in line:
        words = preprocessor.apply(line).encode(errors="replace").split()  # at ASCII spaces only
        bos, eos = bos or words[:1] == [b"<s>"], eos or words[-1:] == [b"</s>"]
    return tokens[int(not bos) : len(tokens) - (not eos)]


def history_ids(
    line: str, preprocessor: Preprocessor, vocabulary: Vocabulary, bos: bool
) -> list[int]:
    """The ids before the next word. If the line ends a sentence, that word opens a new one."""
    ids = sentence_ids(line, preprocessor, vocabulary, bos, False).tolist()
    if ids[-1:] == [EOS]:
        return [*ids, BOS]
    if preprocessor.sentences:  # a sentence's end shows only once a word follows it
        longer = sentence_ids(f"{line} {_CAPITALISED}", preprocessor, vocabulary, bos, False)
        if np.count_nonzero(longer == EOS) > ids.count(EOS):
            added = sentence_ids(_CAPITALISED, preprocessor, vocabulary, False, False)
            return longer[: -len(added)].tolist()
    return ids
