"""The time of a step and of a prediction, at several places in one long document.

python benchmarks/long_document.py MODEL TEXT
"""

import sys
import time
from pathlib import Path
from statistics import mean

import lmcore

PLACES, RUN, BEAM = (10, 1000, 16_000, 100_000), 60, 20


def main(model: str, text: str) -> None:
    lm = lmcore.load(model)
    lines = Path(text).read_text(encoding="utf-8").splitlines()
    words = [word for line in lines for word in [*line.split(), "</s>"]]
    state, done, states = lm.state(), 0, []
    for place in PLACES:
        for word in words[done:place]:
            state = lm.step(state, word)[1]
        states.append(state)
        done = place
    calls = {
        "step": lambda state, word: lm.step(state, word),
        "spelt step": lambda state, word: lm.step(state, word, spelt=True),
        "predict": lambda state, word: lm.predict(state, 3, prefix=word[0]),
        f"{BEAM} candidates": lambda state, _: lm.step_many([state] * BEAM, words[:BEAM], True),
    }
    print("microseconds at word", *PLACES, sep="\t")
    for name, call in calls.items():
        for state in states:  # the first calls load kernels and build the speller
            call(state, "zxqv")
        times: list[list[float]] = [[] for _ in PLACES]
        for _ in range(5):  # in turns, so that other load on the machine slows all places alike
            for place, state, found in zip(PLACES, states, times, strict=True):
                for word in words[place : place + RUN]:
                    start = time.perf_counter()
                    call(state, word)
                    found.append(time.perf_counter() - start)
                    state = lm.step(state, word)[1]
        print(f"{name:20}", *(round(1e6 * mean(found)) for found in times), sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
