"""What a first run costs: python benchmarks/first_run.py TRAIN.txt SIMILARITY.lm

It times `train` and `predict` with an empty kernel cache and with a full one, a process that loads
a model and scores a sentence, and the portable kernels of `lmcore compile` beside the host's.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measure import LMCORE, run

SCORE = "import lmcore, sys; lmcore.load(sys.argv[1]).score('the company said')"
REPEATS = 7


def best(*commands: tuple[object, ...]) -> list[float]:
    """Each command's least time. They take turns, so that a slow moment affects all."""
    rounds = [[run(*command).seconds for command in commands] for _ in range(REPEATS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("similarity", type=Path, help="a model of the similarity smoother")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), Path(name, "model.lm")
        train = (*LMCORE, "train", given.text, "--save", model)
        predict = (*LMCORE, "predict", given.similarity, "the company")
        perplexity = (*LMCORE, "perplexity", model, *[given.text] * 10)
        score = (sys.executable, "-c", SCORE, model)

        # An installed package has its bytecode, so write that first.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "host")
        for command in (train, perplexity, score):
            run(*command)

        for label, command in (("train", train), ("predict", predict)):
            os.environ["NUMBA_CACHE_DIR"] = str(folder / label)
            cold, warm = run(*command).seconds, run(*command).seconds
            print(f"{label}: {cold:.1f} s with an empty cache, then {warm:.1f} s")

        os.environ["NUMBA_CACHE_DIR"] = str(folder / "host")
        ours, numba = best(score, (sys.executable, "-c", "import numba"))
        print(f"load and score: {ours:.2f} s, {ours / numba:.2f} times `import numba`")

        generic = ("env", "NUMBA_CPU_NAME=generic", f"NUMBA_CACHE_DIR={folder / 'portable'}")
        for label, command in (("train", train), ("perplexity", perplexity)):
            host, portable = best(command, (*generic, *command))
            print(f"portable {label}: {portable:.2f} s, {portable / host:.2f} times the host's")


if __name__ == "__main__":
    main()
