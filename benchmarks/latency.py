"""What one call costs, for Kneser-Ney and `similarity`, beside the kenlm module in one run.

    python benchmarks/latency.py ptb-folder --work FOLDER [--model similarity.lm]

The folder has train.txt, valid.txt and test.txt. Without --model, `similarity` is trained first.
Each time is the best of several runs, after one that fills the caches. The kenlm module is timed
again for each row, on the same binary, or on the probing file where lmcore has a native one.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import kenlm
import lmcore
import lmcore.kenlm
from measure import run

BEAM = 1000  # steps in a batch
Work = tuple[Callable[[], object], int]
"""An action, and how many units of work it does."""


def best(*works: Work, runs: int = 7) -> list[float]:
    """Microseconds for a unit of each work. They take turns, so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs + 1):
        for (action, units), found in zip(works, times, strict=True):
            start = time.perf_counter()
            action()
            found.append((time.perf_counter() - start) / units * 1e6)
    return [min(found[1:]) for found in times]


def row(name: str, *cells: str) -> None:
    print(f"{name:<52}", *(f"{cell:>10}" for cell in cells), flush=True)


def compare(name: str, ours: Work, theirs: Work, runs: int = 7) -> None:
    mine, unit = best(ours, theirs, runs=runs)
    row(name, f"{mine:.2f}", f"{unit:.2f}", f"{mine / unit:.2f}")


def words_of(lines: list[str]) -> list[str]:
    return [word for line in lines for word in (*line.split(), "</s>")]


def scores(model: Any, lines: list[Any], **markers: bool) -> Work:
    score = partial(model.score, **markers) if markers else model.score
    return lambda: [score(line) for line in lines], len(lines)


def base_scores(module: Any, model: Any, lines: list[str]) -> Work:
    sentences, score = [words_of([line]) for line in lines], model.BaseScore

    def action() -> None:
        state, after = module.State(), module.State()
        for words in sentences:
            model.BeginSentenceWrite(state)
            for word in words:
                score(state, word, after)
                state, after = after, state

    return action, sum(map(len, sentences))


def steps(lm: lmcore.LanguageModel, lines: list[str]) -> Work:
    words, step = words_of(lines), lm.step

    def action() -> None:
        state = lm.state()
        for word in words:
            _, state = step(state, word)

    return action, len(words)


def batches(lm: lmcore.LanguageModel, lines: list[str]) -> Work:
    words, states = words_of(lines), [lm.state()]
    for word in words[:-1]:
        states.append(lm.step(states[-1], word)[1])

    def action() -> None:
        for first in range(0, len(words), BEAM):
            lm.step_many(states[first : first + BEAM], words[first : first + BEAM])

    return action, len(words)


def single_calls(name: str, file: Path, theirs: kenlm.Model, lines: list[str]) -> None:
    lm, stand_in = lmcore.load(file), lmcore.kenlm.Model(str(file))
    compare(f"{name}: score", scores(lm, lines), scores(theirs, lines))
    compare(f"{name}: lmcore.kenlm score", scores(stand_in, lines), scores(theirs, lines))
    encoded = [line.encode() for line in lines]
    bare = (scores(model, encoded, bos=False, eos=False) for model in (stand_in, theirs))
    compare(f"{name}: lmcore.kenlm score, bytes, no markers", *bare)
    loop = base_scores(kenlm, theirs, lines)
    compare(f"{name}: step", steps(lm, lines), loop, 3)
    compare(f"{name}: step, copy=True", steps(lmcore.load(file, copy=True), lines), loop, 3)
    compare(f"{name}: lmcore.kenlm BaseScore", base_scores(lmcore.kenlm, stand_in, lines), loop, 3)


def many_calls(name: str, lm: lmcore.LanguageModel, theirs: kenlm.Model, lines: list[str]) -> None:
    """The kenlm module has no batches, so these stand beside its loops."""
    tokens, vocabulary = len(words_of(lines)), list(lm.vocabulary)
    loop = base_scores(kenlm, theirs, lines)
    compare(f"{name}: step_many, a word", batches(lm, lines[:400]), loop)
    each = scores(theirs, lines)[0], tokens
    compare(f"{name}: score_many, a token", (lambda: lm.score_many(lines), tokens), each, 3)

    start, unused, score = kenlm.State(), kenlm.State(), theirs.BaseScore
    theirs.BeginSentenceWrite(start)
    loop = lambda: [score(start, word, unused) for word in vocabulary], 1
    histories = [" ".join(line.split()[: i % 9]) for i, line in enumerate(lines[:1000])]
    together = lambda: lm.distributions(histories), len(histories)
    compare(f"{name}: distributions, each", together, loop, 3)
    alone = lambda: [lm.distribution(history)[0] for history in histories[:200]], 200
    compare(f"{name}: distribution", alone, loop, 3)
    (drawn,) = best((lambda: lm.sample(12_000), len(words_of(lm.sample(12_000)))), runs=1)
    row(f"{name}: sample, a token", f"{drawn:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", type=Path, help="a similarity model of train.txt at order 5")
    arguments = parser.parse_args()
    folder, work = arguments.folder, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    native, arpa, probing, trie = (work / f"small.{end}" for end in ("lm", "arpa", "bin", "trie"))
    trained = lmcore.train(folder / "train.txt", 5)
    for file in (native, arpa, probing):
        trained.save(file)
    run("build_binary", "trie", arpa, trie)
    similar = arguments.model or work / "similarity.lm"
    if not arguments.model:
        valid = folder / "valid.txt"
        lmcore.train(folder / "train.txt", 5, "similarity", valid=valid).save(similar)

    lines = (folder / "test.txt").read_text(encoding="utf-8").splitlines()
    theirs, similarity = kenlm.Model(str(probing)), lmcore.load(similar)
    row("µs", "lmcore", "kenlm", "ratio")
    single_calls(".lm", native, theirs, lines)
    single_calls("probing", probing, theirs, lines)
    single_calls("trie", trie, kenlm.Model(str(trie)), lines)
    many_calls(".lm", lmcore.load(native), theirs, lines)
    loop = base_scores(kenlm, theirs, lines)
    compare("similarity: step", steps(similarity, lines[:400]), loop, 5)
    many_calls("similarity", similarity, theirs, lines)
    for file in (native, probing, trie, similar):
        row(f"{file.name}, MB", f"{file.stat().st_size / 1e6:.1f}")


if __name__ == "__main__":
    main()
