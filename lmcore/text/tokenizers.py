"""The tokenisers, which cut a sentence into tokens and say where each one lies.

Offsets rest on one fact: composing accents, folding case and folding digits all keep the length of
a string's canonical decomposition (NFD). Measured in that *size*, with white space counting for
nothing, a token lies at the same place before and after those changes.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate, chain
from typing import TypeVar

from lmcore.base.errors import InputError, import_extra
from lmcore.text.sentences import ABBREVIATIONS, BREAK, TITLES, mark_sentences

Value = TypeVar("Value")
Located = tuple[str, int, int]
"""A token, with its start and end as measured by `Tokenizer.ruler`."""

MARKER = re.compile(r"(<unk>|</?s>)")
_WORD = re.compile(r"[^ \t\n\r\f\v]+")

SPACE = "▁"
"""How `char` and `sentencepiece` write a space."""

_KEPT = re.compile(r"<unk>|</?s>|\0", re.IGNORECASE)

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


class Memo(dict[str, Value]):
    """A function's results for short strings, at the speed of a dict and in bounded memory."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, key: str) -> Value:
        value = self._function(key)
        if len(key) <= 40:
            if len(self) >= 250_000:
                self.clear()
            self[key] = value
        return value


class Tokenizer:
    """Cuts at ASCII white space, as ARPA files do. Subclasses cut further."""

    folds_first = False
    """Whether case is folded before the cut. Otherwise the cut may use it."""
    frees_punctuation = False
    """Whether it detaches punctuation, which can reveal sentence ends, as in `end.Next`."""
    cuts_chunks_alone = True
    """Whether the tokens of a chunk, a string between spaces, depend on that chunk alone."""

    def __init__(self) -> None:
        # The preprocessor drops byte-order marks before any tokeniser sees them.
        self._sizes = Memo(lambda character: 0 if character == "\ufeff" else self.size(character))

    def clean(self, text: str) -> str:
        """Replace single characters, such as a curly apostrophe by a straight one."""
        return text

    def cut(self, sentence: str) -> str:
        """The tokens of a cleaned sentence, with single spaces between them."""
        return " ".join(_WORD.findall(sentence))

    def cut_lines(self, text: str) -> str:
        """`cut` for each sentence of a text. The newlines and BREAKs between them stay."""
        lines = text.split("\n")
        if BREAK not in text:
            return "\n".join(map(self.cut, lines))
        return "\n".join([BREAK.join(map(self.cut, line.split(BREAK))) for line in lines])

    def cut_chunk(self, chunk: str) -> str:
        """`cut` for a string with no ASCII white space, if it `cuts_chunks_alone`."""
        return chunk

    def size(self, character: str) -> int:
        return len(unicodedata.normalize("NFD", self.cut(self.clean(character)).replace(" ", "")))

    def ruler(self, text: str) -> list[int]:
        """The size of each prefix of the text, from the empty one to the whole."""
        return list(accumulate(map(self._sizes.__getitem__, text), initial=0))

    def locate(self, sentence: str) -> Iterable[Located]:
        """The tokens of `cut`, each with its place."""
        end = 0
        for token in _WORD.findall(self.cut(sentence)):
            start, end = end, end + sum(map(self._sizes.__getitem__, token))
            yield token, start, end


class Characters(Tokenizer):
    """A token for each character, and one ▁ for the white space between two words."""

    folds_first = True
    cuts_chunks_alone = False

    def cut(self, sentence: str) -> str:
        if "<" not in sentence:
            return " ".join(SPACE.join(sentence.split()))
        spans = MARKER.split(" ".join(sentence.split()))
        tokens: list[str] = []
        for index in range(0, len(spans), 2):
            text, marker = spans[index], spans[index + 1 : index + 2]
            # The spaces next to <s> and </s> are no part of the sentence.
            if index and spans[index - 1] != "<unk>":
                text = text.lstrip()
            if marker != ["<unk>"]:
                text = text.rstrip()
            tokens += [*text.replace(" ", SPACE), *marker]
        return " ".join(tokens)

    def locate(self, sentence: str) -> Iterator[Located]:
        end = 0
        for token in self.cut(sentence.replace(SPACE, "_")).split():  # any ▁ left is a space
            start, end = end, end + (0 if token == SPACE else self.ruler(token)[-1])
            yield token, start, end


class SentencePiece(Tokenizer):
    folds_first = True
    cuts_chunks_alone = False

    def __init__(self, model: bytes) -> None:
        super().__init__()
        library = import_extra("sentencepiece", "subword")
        try:
            self._encode = library.SentencePieceProcessor(model_proto=model).encode
            self._encode("")
        except (RuntimeError, ValueError):
            raise InputError(
                "--tokenizer-model: not a sentencepiece model. Give the .model file that its "
                "trainer wrote, not the .vocab file."
            ) from None

    def cut(self, sentence: str) -> str:
        tokens: list[str] = []
        for index, span in enumerate(_stretches(sentence)):
            tokens += [span] if index % 2 else self._encode(span, return_type=str)
        return " ".join(tokens)

    def size(self, character: str) -> int:
        return 0 if character.isspace() else len(unicodedata.normalize("NFD", character))

    def locate(self, sentence: str) -> Iterator[Located]:
        before = 0
        for index, span in enumerate(_stretches(sentence)):
            ruler = self.ruler(span)
            if index % 2:
                yield span, before, before + ruler[-1]
            else:
                found = self._encode(span, return_type="offset_mapping")
                for piece, (start, end) in zip(found["pieces"], found["offsets"], strict=True):
                    for token in piece.split(" "):  # a model's own normalisation may leave spaces
                        if token:
                            yield token, before + ruler[start], before + ruler[end]
            before += ruler[-1]


def _stretches(sentence: str) -> list[str]:
    """Stretches of text, with a marker between each two."""
    encodable = re.sub("[\ud800-\udfff]", "\ufffd", sentence)  # halves of surrogate pairs
    return [" ".join(span.split()) for span in MARKER.split(encodable)]


class Nltk(Tokenizer):
    """NLTK's `word_tokenize`, with our sentence splitter in place of Punkt, which is a download."""

    cuts_chunks_alone = False

    def __init__(self) -> None:
        from nltk.tokenize import NLTKWordTokenizer

        super().__init__()
        self._tokenize = NLTKWordTokenizer().tokenize

    def cut(self, sentence: str) -> str:
        # NLTK would cut <unk> in three, so NUL stands in for it. It frees only a sentence's last
        # full stop, which a </s> after it would hide.
        kept = iter(_KEPT.findall(sentence))
        text = mark_sentences(" ".join(sentence.split())).replace("</s>", BREAK + "</s>")
        spans = _KEPT.sub(" \0 ", text).split(BREAK)
        tokens = [token for span in spans for token in self._tokenize(span.strip())]
        return " ".join([next(kept) if token == "\0" else token for token in tokens])


@cache
def _marks() -> str:
    """A class of what belongs to the character before it: accents, joiners and skin tones."""
    codes = chain(range(0x300, 0x3400), range(0xA000, 0xAC00), range(0xFB00, 0x1F000))
    marks = "".join(mark for mark in map(chr, codes) if unicodedata.category(mark)[0] == "M")
    # `re` tests characters past U+FFFF one at a time, so turn the commonest ones away first.
    return f"(?:(?![\0-\u02ff])[{marks}\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef])"


class _Words(Tokenizer):
    """The base of `fr` and `en`. Its rules see one chunk between white space at a time.

    A chunk's tokens are remembered, so the rules run on a few chunks in a hundred. Every token is a
    chunk that the rules leave whole, in any case: tokenising twice changes nothing.
    """

    frees_punctuation = True
    particles: str
    """A pattern for the language's own tokens, which are tried before plain words."""
    one_letter_words: str
    """A full stop after one of these is not an initial's."""

    def __init__(self) -> None:
        super().__init__()
        self._chunks = Memo(self.cut_chunk)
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
            if old in text:  # much faster than a `replace` that finds nothing
                text = text.replace(old, new)
        return text

    def cut(self, sentence: str) -> str:
        return " ".join(map(self._chunks.__getitem__, sentence.split()))

    def cut_chunk(self, chunk: str) -> str:
        if chunk.isalpha():
            return chunk
        if not chunk.isprintable() and chunk.split() != [chunk]:  # a space that is not ASCII
            return self.cut(chunk)
        word, last = chunk[:-1], chunk[-1]
        if last in ",;:?!…" and word[-1:].isalpha():
            return f"{word if word.isalpha() else self._chunks[word]} {last}"
        if last == "." and len(word) > _LONGEST_ABBREVIATION and word.isalpha():
            return word + " ."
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
        spans = token.split("-")
        folded = unicodedata.normalize("NFC", token.lower()).split("-")
        clitics = []
        while len(spans) > 1 and _CLITIC.fullmatch(folded[len(spans) - 1]):
            if len(spans) <= 3 and "-".join(folded[: len(spans)]) in _COMPOUNDS:
                break
            euphonic = len(spans) > 2 and folded[len(spans) - 2] == "t"
            clitic = spans.pop()
            if euphonic and clitic.lower() in _AFTER_T:
                clitic = f"{spans.pop()}-{clitic}"
            if clitic.islower() or clitic.isupper():
                clitics.append("-" + clitic.replace("'", "' "))
            else:  # Dit-Il
                clitics.append("- " + clitic.replace("'", "' ").replace("-", " - "))
        return " ".join(["-".join(spans), *reversed(clitics)])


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
