"""Strip a text of its accents, restore them, and count the words that come out wrong.

python benchmarks/restoring.py test.txt model.lm [model.lm ...]

The time is CPU time, with the indexing of the vocabulary but without loading or compiling. The exit
status is 1 if anything but accents changed.
"""

import argparse
import sys
import time
from pathlib import Path
from unicodedata import normalize

import lmcore
from lmcore.text.accents import without_accents

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", type=Path)
parser.add_argument("models", type=Path, nargs="+")
arguments = parser.parse_args()

original = normalize("NFC", arguments.text.read_text(encoding="utf-8"))
typed, words = normalize("NFC", without_accents(original)), original.split()


def wrong(text: str) -> int:
    return sum(word != other for word, other in zip(words, text.split(), strict=True))


print(f"{len(words):,} words, of which {wrong(typed):,} lost an accent")
for path in arguments.models:
    lm = lmcore.load(path)
    lmcore.Restorer(lm, accents=True).restore(typed[:2000])
    start = time.process_time()
    restored = lmcore.Restorer(lm, accents=True).restore(typed)
    speed = len(words) / (time.process_time() - start)
    print(f"{path.name}: {wrong(restored):,} wrong, {speed:,.0f} words a second")
    if without_accents(restored) != without_accents(typed):
        sys.exit("more than the accents changed")
