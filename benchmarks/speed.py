"""lmcore beside KenLM's programs and Python module, in one run.

    python benchmarks/speed.py corpus.txt --small ptb-folder --work FOLDER

The corpus is uncompressed and holds no literal <unk>. The small folder has train.txt and test.txt.
Commands are timed as whole processes, after a warm-up that fills the kernel cache.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import kenlm
import lmcore
from measure import LMCORE, run


def report(work: str, ours: float, theirs: float) -> None:
    print(f"{work:<44} {ours:8.2f} s {theirs:8.2f} s {theirs / ours:7.1f}x", flush=True)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def write_start(corpus: Path, target: Path, share: float) -> Path:
    with corpus.open("rb") as source:
        target.write_bytes(source.read(int(corpus.stat().st_size * share)) + source.readline())
    return target


def warm_up(corpus: Path, work: Path) -> None:
    text = write_start(corpus, work / "warm.txt", 0.002)
    run(*LMCORE, "train", text, "--save", work / "warm.arpa")
    run(*LMCORE, "convert", work / "warm.arpa", work / "warm.lm")
    run(*LMCORE, "score", work / "warm.lm", text)


def compare_at(order: int, corpus: Path, work: Path) -> None:
    arpa, binary, native = work / "kenlm.arpa", work / "kenlm.binary", work / "model.lm"

    def timed(*command: object, stdin: Path | None = None) -> float:
        os.sync()  # so that no run pays for writing out the one before
        return run(*command, stdin=stdin).seconds

    lmplz = timed("lmplz", "-o", order, "-S", "8G", "-T", work, "--arpa", arpa, stdin=corpus)
    build = timed("build_binary", arpa, binary)
    convert = timed(*LMCORE, "convert", arpa, native)
    arpa.unlink()
    native.unlink()
    export = timed(*LMCORE, "train", corpus, "-o", order, "--save", arpa)
    arpa.unlink()
    os.sync()
    train = run(*LMCORE, "train", corpus, "-o", order, "--save", native)
    report(f"order {order}: text to .lm", train.seconds, lmplz + build)
    report(f"order {order}: text to ARPA", export, lmplz)
    report(f"order {order}: ARPA to .lm", convert, build)
    query = timed("query", "-v", "summary", binary, stdin=corpus)
    report(f"order {order}: perplexity", timed(*LMCORE, "perplexity", native, corpus), query)

    with corpus.open(encoding="utf-8") as file:
        lines = list(islice(file, 200_000))
    ours, theirs = lmcore.load(native), kenlm.Model(str(binary))
    ours.score_many(lines[:10])
    many = seconds(lambda: ours.score_many(lines))
    report(f"order {order}: score_many", many, seconds(lambda: [theirs.score(s) for s in lines]))

    facts = json.loads(run(*LMCORE, "info", native, "--json").output)
    line = write_start(corpus, work / "line.txt", 0)
    tenth = write_start(corpus, work / "tenth.txt", 0.1)
    short = timed(*LMCORE, "train", tenth, "-o", order, "--save", work / "tenth.lm")
    shorter = json.loads(run(*LMCORE, "info", work / "tenth.lm", "--json").output)["text"]["words"]
    words = facts["text"]["words"]
    print(
        f"  peak memory {train.peak / words:.0f} bytes a word;",
        f"{facts['bytes'] / sum(facts['ngrams']):.1f} bytes an n-gram",
        f"(KenLM {binary.stat().st_size / sum(facts['ngrams']):.1f});",
        f"load and score a line {timed(*LMCORE, 'score', native, line):.2f} s;",
        f"training {train.seconds / words * 1e9:.0f} ns a word,",
        f"{short / shorter * 1e9:.0f} on a tenth of the text",
        flush=True,
    )
    binary.unlink()


def compare_distributions(folder: Path, work: Path) -> None:
    ours = lmcore.train(folder / "train.txt", order=5)
    ours.save(work / "small.arpa")
    theirs, words = kenlm.Model(str(work / "small.arpa")), list(ours.vocabulary)
    lines = (folder / "test.txt").read_text(encoding="utf-8").splitlines()[:2000]
    histories = [" ".join(line.split()[:6]) for line in lines]

    def loop(history: str) -> list[float]:
        state, after = kenlm.State(), kenlm.State()
        theirs.BeginSentenceWrite(state)
        for word in history.split():
            theirs.BaseScore(state, word, after)
            state, after = after, state
        return [theirs.BaseScore(state, word, after) for word in words]

    ours.distributions(histories[:2])
    looping = seconds(lambda: [loop(history) for history in histories])
    name = f"{len(histories)} distributions"
    report(f"{name}, in one call", seconds(lambda: ours.distributions(histories)), looping)
    report(
        f"{name}, a call each",
        seconds(lambda: [ours.distribution(h)[0] for h in histories]),
        looping,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--small", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--orders", type=int, nargs="*", default=[3, 5])
    arguments = parser.parse_args()
    warm_up(arguments.corpus, arguments.work)
    print(f"{'':<44} {'lmcore':>10} {'KenLM':>10}")
    for order in arguments.orders:
        compare_at(order, arguments.corpus, arguments.work)
    compare_distributions(arguments.small, arguments.work)
    print(f"lmcore --help: {run(*LMCORE, '--help').seconds:.2f} s")


if __name__ == "__main__":
    main()
