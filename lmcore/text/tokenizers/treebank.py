"""The `nltk` tokeniser."""

import re

from lmcore.text.sentences import BREAK, mark_sentences
from lmcore.text.tokenizers.base import Tokenizer

_KEPT = re.compile(r"<unk>|</?s>|\0", re.IGNORECASE)


class Nltk(Tokenizer):
    """NLTK's `word_tokenize`, with our sentence splitter in place of Punkt, which is a download."""

    def __init__(self) -> None:
        from nltk.tokenize import NLTKWordTokenizer

        super().__init__()
        self._tokenize = NLTKWordTokenizer().tokenize

    def cut(self, sentence: str) -> str:
        # NLTK would cut <unk> in three, so NUL stands in for it. It frees only a sentence's last
        # full stop, which a </s> after it would hide.
        kept = iter(_KEPT.findall(sentence))
        text = mark_sentences(" ".join(sentence.split())).replace("</s>", BREAK + "</s>")
        parts = _KEPT.sub(" \0 ", text).split(BREAK)
        tokens = [token for part in parts for token in self._tokenize(part.strip())]
        return " ".join([next(kept) if token == "\0" else token for token in tokens])
