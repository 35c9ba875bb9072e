"""Whole processes: `perplexity` beside KenLM's `query`, and `score` beside `filter`.

    python benchmarks/scoring.py large.txt sentences.txt --work FOLDER

The large text is uncompressed and has no literal <unk>. It is scored with its own model of order 3.
The sentences are repeated as JSON records, and scored with their own model of order 5. The models
stay in the folder for the next run. The exit status is 1 if a ratio misses its target.
"""

import argparse
import json
import sys
from itertools import cycle, islice
from pathlib import Path

from measure import LMCORE, run

TIMES_AS_FAST = {"large.lm": 2.5, "large.binary": 1.2}  # as `query`, at least
TIMES_AS_LONG = 1.2  # as `filter`, at most


def write_records(sentences: Path, count: int, path: Path) -> None:
    lines = filter(None, map(str.strip, sentences.read_text(encoding="utf-8").splitlines()))
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(islice(cycle(lines), count)):
            print(json.dumps({"id": number, "text": text}, ensure_ascii=False), file=file)


def best(runs: int, *command: object) -> float:
    return min(run(*LMCORE, *command).seconds for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("large", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--records", type=int, default=400_000)
    parser.add_argument("--runs", type=int, default=1, help="each time is the best of this many")
    arguments = parser.parse_args()
    large, sentences, work = arguments.large, arguments.sentences, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    native, probing, small = work / "large.lm", work / "large.binary", work / "sentences.lm"
    if not native.exists():
        run(*LMCORE, "train", large, "-o", 3, "--save", native)
    if not probing.exists():
        run(*LMCORE, "convert", native, probing)
    if not small.exists():
        run(*LMCORE, "train", sentences, "-o", 5, "--save", small)

    records, output = work / "records.jsonl", work / "output.jsonl"
    write_records(sentences, 1000, records)
    for model in (native, probing, small):  # compiles the kernels
        run(*LMCORE, "perplexity", model, records)
    write_records(sentences, arguments.records, records)

    missed, runs = False, arguments.runs
    query = min(run("query", "-v", "summary", probing, stdin=large).seconds for _ in range(runs))
    for name, target in TIMES_AS_FAST.items():
        ours = best(runs, "perplexity", work / name, large)
        missed |= query / ours < target
        print(
            f"perplexity, {name}: {ours:.2f} s, query {query:.2f} s: "
            f"{query / ours:.2f} times as fast (at least {target})",
            flush=True,
        )

    seconds = []
    for command, *options in (["score"], ["filter", "--keep", "0.5"]):
        seconds.append(best(runs, command, small, records, *options, "--output", output))
        output.unlink()
    score, keep = seconds
    print(
        f"score, {arguments.records:,} JSON records: {score:.2f} s, filter {keep:.2f} s: "
        f"{score / keep:.2f} times as long (at most {TIMES_AS_LONG})"
    )
    sys.exit(int(missed or score / keep > TIMES_AS_LONG))


if __name__ == "__main__":
    main()
