"""Test perplexities of the back-off smoothers at orders 2, 3 and 5.

python benchmarks/classic.py data
"""

import sys
from pathlib import Path

import lmcore

SMOOTHERS = ["kneser-ney", "good-turing", "jelinek-mercer", "absolute", "witten-bell"]
ORDERS = [2, 3, 5]

rows = {name: [] for name in SMOOTHERS}
for corpus in ("ptb", "wikitext2", "fr-small"):
    texts = {
        part: str(Path(sys.argv[1], corpus, f"{part}.txt")) for part in ("train", "valid", "test")
    }
    models = {f"{name}-{n}": {"use": name, "order": n} for name in SMOOTHERS for n in ORDERS}
    results = lmcore.compare({"corpus": texts, "models": models, "evaluators": ["perplexity"]})
    for name, row in rows.items():
        row.append(" / ".join(f"{results[f'{name}-{n}']['perplexity']:.2f}" for n in ORDERS))
for name, row in rows.items():
    print(f"| `{name}` | {' | '.join(row)} |")
