"""What `recurrent` gains and costs: python benchmarks/recurrent.py DATA/CORPUS --work FOLDER

The rows share one network and one `similarity`, but each is charged for all that it is built from.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import lmcore
from similarity import load, smoother

ROWS = {
    "similarity": smoother(),
    "alone": smoother("recurrent", base="none"),
    "over-kneser-ney": smoother("recurrent", base="kneser-ney"),
    "recurrent": smoother("recurrent"),
    "bursty": smoother("bursty", base="recurrent"),
}


def seconds(work: Callable[[], object]) -> float:
    """The better of two runs, since the first may load kernels."""
    found = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        found.append(time.perf_counter() - start)
    return min(found)


def costs(lm: lmcore.LanguageModel, test: Path) -> str:
    words, states = test.read_text(encoding="utf-8").split()[:300], []

    def steps() -> None:
        states[:] = [lm.state()]
        for number, word in enumerate(words, 1):
            states.append(lm.step(states[-1], word if number % 20 else "</s>")[1])

    figures = lm.evaluate(test)
    token = seconds(lambda: lm.evaluate(test)) / figures["tokens"]
    step = seconds(steps) / len(words)
    predict = seconds(lambda: [lm.predict(state) for state in states]) / len(states)
    return (
        f"perplexity {figures['perplexity']:.1f}, {token * 1e6:.1f} µs a token, "
        f"step {step * 1e6:.0f} µs, predict {predict * 1e6:.0f} µs"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="where the models are saved")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    data, _ = load(arguments.corpus)
    for name, row in ROWS.items():
        path = arguments.work / f"{arguments.corpus.name}-{name}.lm"
        lmcore.LanguageModel(data.fit(row)).save(path)
        trained = sum(record.seconds for record in data.cache.behind(row.key()).values())
        scoring = costs(lmcore.load(path), arguments.corpus / "test.txt")
        size = path.stat().st_size / 1e6
        print(f"{name}: trained in {trained:.0f} s, {size:.0f} MB, {scoring}", flush=True)
