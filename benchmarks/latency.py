"""What one call costs, for Kneser-Ney and `similarity`, beside the kenlm module in one run.

    python benchmarks/latency.py ptb-folder --work FOLDER [--model similarity.lm]

The folder has train.txt, valid.txt and test.txt. Without --model, `similarity` is trained first.
Each time is the best of several runs, after one that fills the caches. With --large, it also times
`lmcore perplexity` on that text at order 3 against KenLM's `query`, as whole processes.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import kenlm
import lmcore
from measure import LMCORE, run

BEAM = 1000  # steps in a batch


def best(action: Callable[[], object], runs: int = 5) -> float:
    action()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def words_of(lines: list[str]) -> list[list[str]]:
    return [[*line.split(), "</s>"] for line in lines]


def of_kenlm(model: kenlm.Model, lines: list[str], vocabulary: list[str]) -> dict[str, float]:
    """Seconds for each unit of work. The module has no batches, so those rows are its loops."""
    sentences, start, score = words_of(lines), kenlm.State(), model.BaseScore
    tokens = sum(map(len, sentences))
    model.BeginSentenceWrite(start)

    def steps() -> None:
        state, after = kenlm.State(), kenlm.State()
        for words in sentences:
            model.BeginSentenceWrite(state)
            for word in words:
                score(state, word, after)
                state, after = after, state

    step, unused = best(steps) / tokens, kenlm.State()
    return {
        "step": step,
        "step_many, a word": step,
        "score_many, a token": best(lambda: [model.score(line) for line in lines]) / tokens,
        "distributions, each": best(lambda: [score(start, word, unused) for word in vocabulary]),
    }


def of_lmcore(lm: lmcore.LanguageModel, lines: list[str], stepped: int) -> dict[str, float]:
    """Seconds for each unit of work. Steps are timed on the first `stepped` lines."""
    sentences, step = words_of(lines[:stepped]), lm.step
    words = [word for sentence in sentences for word in sentence]
    states = [lm.state()]
    for word in words[:-1]:
        states.append(step(states[-1], word)[1])

    def steps() -> None:
        state = lm.state()
        for word in words:
            _, state = step(state, word)

    def batches() -> None:
        for first in range(0, len(words), BEAM):
            lm.step_many(states[first : first + BEAM], words[first : first + BEAM])

    histories = [" ".join(line.split()[: i % 9]) for i, line in enumerate(lines[:1000])]
    drawn = sum(map(len, words_of(lm.sample(12_000))))
    return {
        "step": best(steps) / len(words),
        "step_many, a word": best(batches) / len(words),
        "score_many, a token": best(lambda: lm.score_many(lines)) / sum(map(len, words_of(lines))),
        "distributions, each": best(lambda: lm.distributions(histories), 3) / len(histories),
        "distribution": best(lambda: [lm.distribution(h)[0] for h in histories[:200]], 3) / 200,
        "sample, a token": best(lambda: lm.sample(12_000), 2) / drawn,
    }


def compare_perplexity(text: Path, work: Path) -> None:
    native, binary = work / "large.lm", work / "large.binary"
    run(*LMCORE, "train", text, "-o", 3, "--save", native)
    run(*LMCORE, "convert", native, binary)
    ours = best(lambda: run(*LMCORE, "perplexity", native, text), 3)
    theirs = best(lambda: run("query", "-v", "summary", binary, stdin=text), 3)
    print(f"perplexity: {ours:.2f} s, query {theirs:.2f} s, {theirs / ours:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", type=Path, help="a similarity model of train.txt at order 5")
    parser.add_argument("--large", type=Path, help="an uncompressed text with no literal <unk>")
    arguments = parser.parse_args()
    folder, work = arguments.folder, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    files = [work / "small.binary", work / "small.lm", arguments.model or work / "similarity.lm"]
    trained = lmcore.train(folder / "train.txt", 5)
    trained.save(files[0])
    trained.save(files[1])
    if not arguments.model:
        valid = folder / "valid.txt"
        lmcore.train(folder / "train.txt", 5, "similarity", valid=valid).save(files[2])

    lines = (folder / "test.txt").read_text(encoding="utf-8").splitlines()
    theirs = of_kenlm(kenlm.Model(str(files[0])), lines, list(trained.vocabulary))
    back_off = of_lmcore(lmcore.load(files[1]), lines, len(lines))
    similarity = of_lmcore(lmcore.load(files[2]), lines, 400)

    def row(name: str, *cells: str) -> None:
        print(f"{name:<30}", *(f"{cell:>18}" for cell in cells), flush=True)

    row("µs (times kenlm's)", "kenlm", "Kneser-Ney", "similarity")
    for name in back_off:
        unit = theirs.get(name)
        cells = [
            f"{ours[name] * 1e6:.2f}" + (f" ({ours[name] / unit:.3g})" if unit else "")
            for ours in (back_off, similarity)
        ]
        row(name, f"{unit * 1e6:.2f}" if unit else "", *cells)
    rates = (f"{1 / ours['sample, a token']:,.0f}" for ours in (back_off, similarity))
    row("sampled tokens a second", "", *rates)
    row("file, MB", *(f"{file.stat().st_size / 1e6:.1f}" for file in files))
    if arguments.large:
        compare_perplexity(arguments.large, work)


if __name__ == "__main__":
    main()
