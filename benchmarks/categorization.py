"""The figures of the classifiers: python benchmarks/categorization.py DATA [PART...]

DATA/categorize holds 20ng-train, 20ng-test, r8-train, r8-test and webkb, each as .tsv.xz.
The parts are accuracy, defaults and speed; all run unless some are named.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from lmcore.base.defaults import COMPARED_CLASSIFIERS
from lmcore.categorization.evaluation import Result, split_masks
from lmcore.categorization.metrics import METRICS, measure
from lmcore.categorization.reading import read_labelled
from measure import LMCORE, run

OURS = [*COMPARED_CLASSIFIERS, "language-model"]
PEERS = {
    "MultinomialNB()": MultinomialNB(),
    "MultinomialNB(alpha=0.01)": MultinomialNB(alpha=0.01),
    "LinearSVC() on tf-idf": make_pipeline(TfidfTransformer(), LinearSVC(random_state=0)),
}
TASKS = {  # training files, and a test file or the share that each of five splits holds out
    "20 Newsgroups, 80/20": ("20ng-t*", 0.2),
    "WebKB, 50/50": ("webkb", 0.5),
    "20 Newsgroups by date": ("20ng-train", "20ng-test"),
    "R8": ("r8-train", "r8-test"),
}
ALTERNATIVES = [
    "--classifier bnb",
    "--classifier bnb --set rate=document",
    "--classifier bnb --language none",
    "--classifier smoothed-dirichlet",
    "--classifier smoothed-dirichlet --set score=paper",
    "--classifier language-model",
    "--classifier language-model --set order=1",
    "--classifier language-model --set order=3",
]
NAIVE_BAYES = """
import lzma, sys
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

(labels, texts), (truth, tests) = (
    zip(*(line.split("\\t", 1) for line in lzma.open(path, "rt"))) for path in sys.argv[1:]
)
words = CountVectorizer(stop_words="english")
model = MultinomialNB().fit(words.fit_transform(texts), labels)
print(model.score(words.transform(tests), truth))
"""


def ours(train: Path, *flags: object) -> dict[str, dict[str, float]]:
    return json.loads(run(*LMCORE, "categorize", train, *flags, "--json").output)["classifiers"]


def peers(train: Path, test: Path | float) -> dict[str, dict[str, float]]:
    """scikit-learn with its own words and stop list, on the same splits and by the same metrics."""
    texts, labels = read_labelled(train)
    if isinstance(test, float):
        masks = split_masks(labels, 5, test, seed=0)
    else:
        more = read_labelled(test)
        masks = [np.arange(len(texts) + len(more.texts)) >= len(texts)]
        texts, labels = texts + more.texts, labels + more.labels
    classes, truth = np.unique(labels, return_inverse=True)
    counts = CountVectorizer(stop_words="english").fit_transform(texts)
    found = {}
    for name, peer in PEERS.items():
        runs = []
        for mask in masks:
            known = counts[:, np.flatnonzero(counts[~mask].sum(axis=0))]
            peer.fit(known[~mask], truth[~mask])
            score = getattr(peer, "decision_function", None) or peer.predict_joint_log_proba
            runs.append((list(classes), measure(score(known[mask]), truth[mask])))
        result = Result.of(runs)
        found[name] = result.means | {f"{m}_spread": result.spreads[m] for m in METRICS}
    return found


def accuracy(folder: Path) -> None:
    flags = [part for name in OURS for part in ("--classifier", name)]
    columns = []
    for train, test in TASKS.values():
        train = folder / f"{train}.tsv.xz"
        held = test if isinstance(test, float) else folder / f"{test}.tsv.xz"
        flag = "--test-share" if isinstance(test, float) else "--test"
        columns.append(ours(train, flag, held, *flags) | peers(train, held))
    for metric in METRICS:
        print("", metric, *TASKS, "", sep=" | ")
        for name in columns[0]:
            cells = (cell(column[name], metric) for column in columns)
            print("", name, *cells, "", sep=" | ")


def cell(figures: dict[str, float], metric: str) -> str:
    spread = figures[f"{metric}_spread"]
    return f"{figures[metric]:.3f}" + (f" ± {spread:.3f}" if spread else "")


def defaults(folder: Path) -> None:
    """On five splits of the training documents: no test set is read."""
    for flags in ALTERNATIVES:
        found = (ours(folder / f"{name}-train.tsv.xz", *flags.split()) for name in ("20ng", "r8"))
        cells = (f"{figures['accuracy']:.3f}" for result in found for figures in result.values())
        print("", flags, *cells, "", sep=" | ")


def speed(folder: Path) -> None:
    train, test = folder / "20ng-train.tsv.xz", folder / "20ng-test.tsv.xz"
    commands = {
        "bnb": (*LMCORE, "categorize", train, "--test", test, "--classifier", "bnb"),
        "CountVectorizer and MultinomialNB": (sys.executable, "-c", NAIVE_BAYES, train, test),
    }
    for name, command in commands.items():
        runs = [run(*command) for _ in range(3)]
        print(f"{name}, whole process, best of three: {min(runs, key=lambda r: r.seconds)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, defaults)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1], "categorize"))
