"""The figures of back-off models: the kenlm smoother, pruning and mixing.

Usage: python benchmarks/exchange.py DATA, where DATA holds ptb, wikitext2 and fr-small.
Pruning is also compared with OpenGrm's, if its programs are on PATH.
"""

import logging
import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import lmcore
from lmcore.api.adapting import as_static, divergence


def perplexity(lm: lmcore.LanguageModel, text: Path) -> float:
    return lm.evaluate(text)["perplexity"]


def size(lm: lmcore.LanguageModel) -> int:
    return sum(lm.model.details()["ngrams"])


def through_kenlm(data: Path) -> None:
    print("| `kenlm` smoother | Order 2 | Order 3 | Order 5 |")
    for corpus in ("ptb", "wikitext2", "fr-small"):
        folder = data / corpus
        models = (lmcore.train(folder / "train.txt", order, "kenlm") for order in (2, 3, 5))
        cells = (f"{perplexity(lm, folder / 'test.txt'):.2f}" for lm in models)
        print(f"| {corpus} | {' | '.join(cells)} |", flush=True)


def by_opengrm(lm: lmcore.LanguageModel, target: int) -> lmcore.LanguageModel:
    with tempfile.TemporaryDirectory() as folder:
        lm.save(Path(folder, "whole.arpa"))
        for command in (
            "ngramread --ARPA whole.arpa whole.fst",
            f"ngramshrink --method=relative_entropy --target_number_of_ngrams={target} whole.fst s",
            "ngramprint --ARPA s small.arpa",
        ):
            subprocess.run(command.split(), cwd=folder, check=True)
        return lmcore.load(Path(folder, "small.arpa"))


def pruning(ptb: Path) -> None:
    print("| Order 3 on ptb | N-grams | By count | `lmcore prune` | OpenGrm |")
    train, test = ptb / "train.txt", ptb / "test.txt"
    for name in "kneser-ney", "good-turing":
        whole = lmcore.train(train, 3, name, prune=[0])
        print(f"| `{name}`, whole | {size(whole):,} | {perplexity(whole, test):.1f} | | |")
        for counts in [0, 0, 1], [0, 1], [0, 5]:
            cut = lmcore.train(train, 3, name, prune=counts)
            models = [cut, lmcore.prune(whole, size=size(cut))]
            if shutil.which("ngramshrink"):
                models.append(by_opengrm(whole, size(cut)))
            cells = (f"{perplexity(lm, test):.1f}" for lm in models)
            print(f"| `prune = {counts}` | {size(cut):,} | {' | '.join(cells)} |", flush=True)


def mixing(ptb: Path, wikitext: Path) -> None:
    print("| Mixed at order 3 | First weight | First alone | Exact | Static | Divergence |")
    first = lmcore.train(ptb / "train.txt", 3)
    others = {
        "Good-Turing on ptb": lmcore.train(ptb / "train.txt", 3, "good-turing"),
        "Kneser-Ney on wikitext2": lmcore.train(wikitext / "train.txt", 3, lowercase=True),
    }
    for name, other in others.items():
        exact = lmcore.mix([first, lmcore.LanguageModel(other.model)], valid=ptb / "valid.txt")
        static = as_static(exact)
        cells = [f"{perplexity(lm, ptb / 'test.txt'):.2f}" for lm in (first, exact, static)]
        cells.append(f"{math.expm1(divergence(exact.model, static.model)):.2%}")
        print(f"| {name} | {exact.recipe['weights'][0]:.3f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    data = Path(sys.argv[1])
    through_kenlm(data)
    pruning(data / "ptb")
    mixing(data / "ptb", data / "wikitext2")
