"""The `fr` and `en` tokenisers.

A sentence is cut at white space into chunks, and the rules see one chunk at a time. A chunk's
tokens are remembered, so the rules run on a few chunks in a hundred. Every token is a chunk that
the rules leave whole, in any case: tokenising twice changes nothing.
"""

import re
import unicodedata
from functools import cache
from itertools import chain

from lmcore.text.sentences import ABBREVIATIONS, TITLES
from lmcore.text.tokenizers.base import Memo, Tokenizer

_REPLACEMENTS = {
    **dict.fromkeys("’‘ʼ", "'"),
    **dict.fromkeys("\u2010\u2011", "-"),
    **dict.fromkeys("\u00ad\u200e\u200f\u2060", ""),  # soft hyphen, direction marks, word joiner
    "\u200b": " ",
    # Printers' ligatures. Œ and æ are spelling, and stay.
    **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"},
}
_ADDRESS_ENDS = "com|org|net|edu|gov|info|io|fr|uk|eu|ca|ch|js|py|txt|html|pdf"
_LONGEST_ABBREVIATION = max(map(len, TITLES | ABBREVIATIONS))


@cache
def _marks() -> str:
    """A class of what belongs to the character before it: accents, joiners and skin tones."""
    codes = chain(range(0x300, 0x3400), range(0xA000, 0xAC00), range(0xFB00, 0x1F000))
    marks = "".join(mark for mark in map(chr, codes) if unicodedata.category(mark)[0] == "M")
    # `re` tests characters past U+FFFF one at a time, so turn the commonest ones away first.
    return f"(?:(?![\0-\u02ff])[{marks}\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef])"


class _Words(Tokenizer):
    frees_punctuation = True
    particles: str
    """A pattern for the language's own tokens, which are tried before plain words."""
    one_letter_words: str
    """A full stop after one of these is not an initial's."""

    def __init__(self) -> None:
        super().__init__()
        self._chunks = Memo(self._cut_chunk)
        mark = _marks()
        misread = r"(?<=Ã)(?:[¡-©¬®-±´¶-¸¿]|[«»](?=[^\W_]))"  # Ã© was once é: do not cut there
        run = rf"[^\W_]+(?:(?:{mark}|{misread})[^\W_]*)*"
        letter = rf"[a-zà-öø-ɏЀ-ҁ]{mark}*"
        stop = r"\.(?!\.)"
        word_ends = rf"(?![^\W_]|{mark})"
        address_dot = rf"\.(?=(?-i:(?:[a-z\d]{{1,30}}[-.@]){{0,4}}(?:{_ADDRESS_ENDS})){word_ends})"
        short = "|".join(map(re.escape, sorted(TITLES | ABBREVIATIONS)))
        rules = [
            r"<unk>|</?s>",
            r"""(?:https?://|www\.)[^<>"«»“”]*[\w/]""" + f"{mark}*",
            self.particles.format(end=word_ends),
            rf"(?=.{{1,{_LONGEST_ABBREVIATION}}}\.)(?:{short}){stop}",
            rf"{letter}(?:\.-?{letter}{word_ends})+(?:{stop})?",  # U.S.A., J.-C.
            rf"(?![{self.one_letter_words}]){letter}{stop}(?!(?-i:[a-z]))",  # an initial
            # Inside a word: porte-clés, aujourd'hui, AT&T, example.org, 3,14, 10:30.
            rf"{run}(?:(?:[-'&@]|_+|{address_dot}|(?<=\d)[.,:/](?=\d)){run})*",
            rf"\.{{2,}}|-{{2,}}|``|''|°[cf]{word_ends}",
            rf".(?:\u200d[\u2640-\u2764\U0001f300-\U0001faff]|{mark})*",
        ]
        self._tokens = re.compile("|".join(rules), re.IGNORECASE).findall

    def clean(self, text: str) -> str:
        for old, new in _REPLACEMENTS.items():
            text = text.replace(old, new)
        return text

    def cut(self, sentence: str) -> str:
        return " ".join(map(self._chunks.__getitem__, sentence.split()))

    def _cut_chunk(self, chunk: str) -> str:
        if chunk.isalpha():
            return chunk
        word, last = chunk[:-1], chunk[-1]
        if last in ",;:?!…" and word[-1:].isalpha():
            return f"{self._chunks[word]} {last}"
        if last == "." and len(word) > _LONGEST_ABBREVIATION and word.isalpha():
            return word + " ."
        return self._by_rule(chunk)

    def _by_rule(self, chunk: str) -> str:
        return " ".join(map(self.detach, self._tokens(chunk)))

    def detach(self, token: str) -> str:
        """Put a space before each clitic at the end of a word."""
        raise NotImplementedError


_PRONOUNS = "je|tu|il|elle|on|nous|vous|ils|elles|ce|moi|toi|lui|leur|le|la|les|en|y|ci|là"
_CLITIC = re.compile(rf"{_PRONOUNS}|[mtl]'(?:en|y)")
_AFTER_T = frozenset(["il", "elle", "on", "ils", "elles", "en"])
_COMPOUNDS = frozenset(
    [f"{word}-{place}" for word in ("celui", "celle", "ceux", "celles") for place in ("ci", "là")]
    + ["rendez-vous", "chez-moi", "chez-toi", "chez-nous", "garde-à-vous"]
)


class French(_Words):
    """`l' été`, `dit -il`, `a -t-il`, `ce jour -là`, but `aujourd'hui` and `peut-être`."""

    one_letter_words = "ayàô"
    particles = "|".join(
        [
            r"(?:[cçdjlmnst]|c\u0327|qu|jusqu|lorsqu|puisqu|quoiqu)'",
            r"n°",
            # -Il, with a capital, is a dialogue dash and a word.
            rf"(?-i:-(?:t-(?=il|elle|on|en))?(?:{_PRONOUNS}|la\u0300)|-[mtl]'$){{end}}",
            rf"(?-i:-(?:T-(?=IL|ELLE|ON|EN))?(?:{_PRONOUNS.upper()}|LA\u0300)|-[MTL]'$){{end}}",
        ]
    )

    def detach(self, token: str) -> str:
        if "-" not in token or not token[0].isalnum() or "/" in token or "." in token:
            return token
        parts = token.split("-")
        folded = unicodedata.normalize("NFC", token.lower()).split("-")
        clitics = []
        while len(parts) > 1 and _CLITIC.fullmatch(folded[len(parts) - 1]):
            if len(parts) <= 3 and "-".join(folded[: len(parts)]) in _COMPOUNDS:
                break
            euphonic = len(parts) > 2 and folded[len(parts) - 2] == "t"
            clitic = parts.pop()
            if euphonic and clitic.lower() in _AFTER_T:
                clitic = f"{parts.pop()}-{clitic}"
            if clitic.islower() or clitic.isupper():
                clitics.append("-" + clitic.replace("'", "' "))
            else:  # Dit-Il
                clitics.append("- " + clitic.replace("'", "' ").replace("-", " - "))
        return " ".join(["-".join(parts), *reversed(clitics)])


_CONTRACTION = re.compile(r"(?<![-'&@_./])(?:n't|'(?:s|re|ve|ll|d|m))$", re.IGNORECASE)


class English(_Words):
    """Contractions as in the Penn Treebank: `do n't`, `John 's`. Hyphenated words stay whole."""

    one_letter_words = "ai"
    particles = r"'(?:s|re|ve|ll|d|m){end}(?!')"

    def detach(self, token: str) -> str:
        if "'" not in token or "//" in token or token[:4].lower() == "www.":
            return token
        end, clitics = len(token), []
        while found := _CONTRACTION.search(token, max(end - 3, 1), end):
            clitics.append(found[0])
            end = found.start()
        return " ".join([token[:end], *reversed(clitics)])
