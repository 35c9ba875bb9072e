"""What a thesaurus gains for added words: python benchmarks/adding.py TRAIN TEXT [SOURCE]...

The words of TEXT that TRAIN lacks are added to a Kneser-Ney trigram. Their perplexity is set beside
that of bare 1-grams with the same total probability, as a mean over all the histories of TEXT.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import lmcore
from lmcore.components.registry import installed
from lmcore.model import Histories
from lmcore.workbench.loading import choose_source


def measure(lm, lines, known):
    """The new words' total probability and perplexity, and the perplexity of the whole text."""
    text = lm.encode_many(lines)
    pieces = np.array_split(text.positions, 20)
    total = sum(lm.model.distributions(Histories(text, at))[:, known:].sum() for at in pieces)
    scores = lm.model.score(text)
    new, every = scores[text.tokens >= known].mean(), scores[text.positions].mean()
    return total / len(text.positions), 10**-new, 10**-every


def main(train, text, *sources):
    base, lines = lmcore.train(train, order=3), Path(text).read_text("utf-8").splitlines()
    words = sorted({word for line in lines for word in line.split() if word not in base})
    known = len(base.vocabulary)

    def bare(each):
        return measure(lmcore.adapt(base, words=dict.fromkeys(words, each)), lines, known)

    def excess(each, total):
        return bare(each)[0] - total

    print(f"{len(words)} new words")
    for name in sources:
        lm = lmcore.adapt(base, words=words, thesaurus=choose_source(name, {}, installed()))
        total, new, every = measure(lm, lines, known)
        each = brentq(excess, 1e-7, 0.5 / len(words), args=(total,), rtol=1e-3)
        _, bare_new, bare_every = bare(each)
        print(
            f"{name}: total {total:.4f}; new words {new:,.0f} against {bare_new:,.0f} "
            f"({new / bare_new - 1:+.1%}); all words {every:.1f} against {bare_every:.1f}; "
            f"new words with an even share after every history {len(words) / total:,.0f}; "
            f"{len(lm.model.trie) - len(base.model.trie):,} more n-grams"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
