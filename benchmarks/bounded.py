"""One model three ways: in memory, under a memory bound, and on a local cluster.

python benchmarks/bounded.py corpus.txt test.txt --work FOLDER
"""

import argparse
import filecmp
import json
from pathlib import Path

from large import run_watching_disk
from measure import LMCORE, run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("test", type=Path)
parser.add_argument("--work", type=Path, required=True)
arguments = parser.parse_args()

models = []
for flags in ([], ["--memory", "1G"], ["--scheduler", "local"]):
    models.append(model := arguments.work / f"{len(models)}.lm")
    train = (*LMCORE, "train", arguments.corpus, "-o", 5, "--temp", arguments.work, *flags)
    result, disk = run_watching_disk(arguments.work, *train, "--save", model)
    scores = json.loads(run(*LMCORE, "perplexity", model, arguments.test, "--json").output)
    same = filecmp.cmp(models[0], model, shallow=False)
    print(
        f"{' '.join(flags) or 'in memory'}: {result}, disk {disk / 1e9:.1f} GB,",
        f"log10 {scores['log10']!r}, {'the same file' if same else 'ANOTHER FILE'}",
        flush=True,
    )
for model in models:
    model.unlink()
