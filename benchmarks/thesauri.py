"""The figures of Dagan's models: python benchmarks/thesauri.py DATA [PART...]

The parts are french, english, search and novels. DATA holds ptb/, fr-small/, fr-novels/,
thesauri/ and wordsim/. `english` also needs NLTK's WordNet: python -m nltk.downloader wordnet
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from lmcore import Evaluator, SimilaritySource, Smoother, Training
from lmcore.held_out.splits import CorpusOptions, read_splits
from lmcore.similarity.matching import Matcher
from lmcore.text.reader import read_corpus
from lmcore.workbench.quality import correlation, inverse_ranks, read_ratings
from measure import LMCORE, run

FROM_TEXT = {name: name for name in ("strong-neighbours", "divergence", "distributional")}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def load(folder):
    texts = folder / "train.txt", folder / "valid.txt", None
    data = Training(read_splits(*texts, CorpusOptions(), "tune"))
    return data, read_corpus(folder / "test.txt").recode(data.vocabulary)


def metrics(data, test, use, **options):
    model, found = data.fit(Smoother.parse({"use": use, "order": 2, **options})), {}
    for evaluator in map(Evaluator.parse, ("perplexity", "pseudo-words")):
        found |= evaluator.summary(evaluator.statistics(model, test, data.counts(2)).sum(axis=0))
    return found


def compare(folder, sources, reference, ratings):
    data, test = load(folder)
    row(folder.name, "Perplexity", "Unseen bigrams", "Pseudo-word error")
    for use, options in [
        ("kneser-ney", {}),
        ("dagan", {}),
        ("dagan", {"mode": "all"}),
        ("dagan-lee", {}),
        ("good-turing", {}),
        ("dagan-lee", {"base": "good-turing"}),
    ]:
        found = metrics(data, test, use, **options)
        perplexities = f"{found['perplexity']:.1f}", f"{found['perplexity_unseen']:,.0f}"
        row(f"{use} {options or ''}", *perplexities, f"{found['pseudo_word_error']:.1%}")

    truth, rated = data.thesaurus(SimilaritySource.parse(sources[reference])), read_ratings(ratings)
    row("Source", "Types", "Tokens", "INVR (words)", "Spearman (pairs)", "dagan", "dagan-lee")
    for name, source in sources.items():
        thesaurus = data.thesaurus(SimilaritySource.parse(source))
        coverage, ranks = thesaurus.coverage(data.frequencies()), inverse_ranks(thesaurus, truth)
        rho = correlation(thesaurus, rated, Matcher())
        fits = [metrics(data, test, use, thesaurus=source) for use in ("dagan", "dagan-lee")]
        row(
            name,
            f"{coverage.types:.1%}",
            f"{coverage.tokens:.1%}",
            "reference" if name == reference else f"{ranks.invr:.3f} ({ranks.words:,})",
            f"{'none' if rho.spearman is None else f'{rho.spearman:.2f}'} ({rho.covered})",
            *(f"{found['perplexity']:.1f}" for found in fits),
        )


def french(data):
    sources = FROM_TEXT | {
        use: {"use": use, "path": data / "thesauri" / folder, "lemmatize": "fr"}
        for use, folder in (("fredist", "fredist"), ("mythes", "mythes"), ("wordnet", "wolf"))
    }
    sources["distributional + mythes"] = ["distributional", sources["mythes"]]
    compare(data / "fr-small", sources, "wordnet", data / "wordsim/fr-simlex.dataset")


def english(data):
    sources = FROM_TEXT | {
        "lin": {"use": "lin", "path": data / "thesauri/lin", "lemmatize": "en"},
        "vectors": {"use": "vectors", "path": data / "thesauri/vectors"},
        "wordnet": {"use": "wordnet", "lemmatize": "en"},
    }
    sources["distributional + vectors"] = ["distributional", sources["vectors"]]
    compare(data / "ptb", sources, "wordnet", data / "wordsim/EN-SIMLEX-999.txt")


def search(data):
    row("Corpus", "Search", "Of the exhaustive top 6", "For the 1,000 commonest words")
    for name in "ptb", "fr-small":
        training = load(data / name)[0]
        options = {"use": "strong-neighbours", "k": 6}
        best = training.thesaurus(SimilaritySource.parse(options | {"exhaustive": True})).weights
        start = time.perf_counter()
        found = training.thesaurus(SimilaritySource.parse(options)).weights.multiply(best)
        seconds = time.perf_counter() - start
        recalls = found.nnz / best.nnz, found[3:1003].nnz / best[3:1003].nnz
        row(name, f"{seconds:.1f} s", *(f"{recall:.1%}" for recall in recalls))


def novels(data):
    folder = data / "fr-novels"
    text = sorted(folder.glob("train-*"))
    usual = "-o", "2", "--tokenizer", "fr", "--min-count", "2", "--valid", folder / "valid.txt"
    runs = [(smoother, usual) for smoother in ("kneser-ney", "dagan", "dagan-lee")]
    with tempfile.TemporaryDirectory() as scratch:
        for smoother, options in [*runs, ("dagan", ("-o", "5"))]:
            model = Path(scratch, "model.lm")
            training = run(
                *LMCORE, "train", *text, "--smoother", smoother, *options, "--save", model
            )
            scoring = run(*LMCORE, "perplexity", model, folder / "test.txt", "--json")
            row(smoother, f"{json.loads(scoring.output)['perplexity']:.1f}", training, scoring)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (french, english, search, novels)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
