"""The figures of distilling: python benchmarks/distilling.py DATA SECTION... [--work FOLDER]

Teachers are kept in FOLDER as CORPUS.lm, and one that is already there is not trained again.
`command` needs KenLM's programs on PATH, and `speech` needs pyctcdecode and the kenlm module.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import lmcore
from binaries import copy, query
from measure import LMCORE, run

SIZES = {"ptb": (2_317_234, 460_000, 179_788), "fr-small": (4_847_800, 969_560)}
SPEECH_SIZES = (2_000_000, 300_000)


def teacher(folder: Path, work: Path, *options: object) -> Path:
    if not (path := work / f"{folder.name}.lm").exists():
        texts, (valid,) = sorted(folder.glob("train*")), folder.glob("valid*")
        options = "--smoother", "similarity", "--valid", valid, *options
        print(f"  teacher: {run(*LMCORE, 'train', *texts, *options, '--save', path)}", flush=True)
    return path


def both(source: Path, size: int, test: Path) -> dict[str, lmcore.LanguageModel]:
    """The teacher's base, which is Kneser-Ney, pruned to this size, and the distilled table."""
    path = source.with_suffix(f".{size}.lm")
    done = run(*LMCORE, "distill", source, "--size", size, "--save", path)
    taught = lmcore.load(source)
    base = lmcore.LanguageModel(taught.model.underlying(), taught.preprocessor)
    models = {"Kneser-Ney": lmcore.prune(base, size=size), "distilled": lmcore.load(path)}
    scores = (
        f"{name} {lm.evaluate(test)['perplexity']:.1f}"
        for name, lm in (models | {"teacher": taught}).items()
    )
    print(f"  {size:>10,} n-grams: {', '.join(scores)}. Distilling: {done}", flush=True)
    return models


def table(root: Path, work: Path) -> None:
    """Test perplexity at order 5."""
    for name, sizes in SIZES.items():
        print(name)
        for size in sizes:
            both(teacher(root / name, work, "-o", 5), size, root / name / "test.txt")


def novels(root: Path, work: Path) -> None:
    """All of fr-novels, split at white space."""
    source = teacher(root / "fr-novels", work, "-o", 5, "--min-count", 2)
    both(source, 20_000_000, root / "fr-novels" / "test.txt")


def command(root: Path, work: Path) -> None:
    """From ptb's text to an 8-bit trie, by lmcore and by KenLM. `query` scores both."""
    train, valid, test = (root / "ptb" / f"{part}.txt" for part in ("train", "valid", "test"))
    ours, theirs, arpa = work / "ours.bin", work / "kenlm.bin", work / "kenlm.arpa"
    options = "--smoother", "distilled", "--set", "size=460000", "--quantize", 8
    done = run(*LMCORE, "train", train, "--valid", valid, "-o", 5, *options, "--save", ours)
    print(f"  lmcore: {ours.stat().st_size / 1e6:.2f} MB, {query(ours, test)[0]:.1f}, {done}")
    train, test = copy(train, work / "train.txt"), copy(test, work / "test.txt")
    run("lmplz", "-o", 5, "-S", "1G", "-T", work, "--text", train, "--arpa", arpa)
    run("build_binary", "-q", 8, "-b", 8, "-a", 22, "trie", arpa, theirs)
    print(f"  KenLM: {theirs.stat().st_size / 1e6:.2f} MB, {query(theirs, test)[0]:.1f}")


def speech(root: Path, work: Path) -> None:
    """Word errors with pyctcdecode's default weights, and 95% intervals over the utterances."""
    from pyctcdecode import build_ctcdecoder
    from rapidfuzz.distance import Levenshtein

    labels = json.loads((root / "speech" / "labels.json").read_text())
    lines = (root / "speech" / "refs.tsv").read_text().splitlines()
    references = {line.split("\t")[0]: line.split("\t")[1].upper().split() for line in lines}
    frames = np.load(root / "speech" / "logprobs.npz")
    lengths = np.array([len(words) for words in references.values()])
    draws = np.random.default_rng(0).integers(len(lengths), size=(10_000, len(lengths)))
    (said := work / "said.txt").write_text("\n".join(map(" ".join, references.values())))

    def errors(path: Path | None = None, words: list[str] | None = None) -> np.ndarray:
        decoder = build_ctcdecoder(labels, path and str(path), words)
        heard = {name: decoder.decode(frames[name]).split() for name in references}
        return np.array([Levenshtein.distance(references[name], heard[name]) for name in heard])

    def rate(counts: np.ndarray) -> str:
        low, high = np.percentile(100 * counts[draws].sum(1) / lengths[draws].sum(1), [2.5, 97.5])
        return f"{100 * counts.sum() / lengths.sum():.2f} ({low:.2f} to {high:.2f})"

    print(f"  {lengths.sum():,} words. No model: {rate(errors())}", flush=True)
    source = teacher(root / "novels-en", work, "-o", 4, "--uppercase")
    for size in SPEECH_SIZES:
        found = []
        for name, lm in both(source, size, said).items():
            lm.save(path := work / f"{name}.{size}.bin", quantize=8)
            found.append(errors(path, list(lm.vocabulary)[3:]))
            print(f"    {name}, {path.stat().st_size / 1e6:.1f} MB: {rate(found[-1])}", flush=True)
        print(f"    distilled less Kneser-Ney: {rate(found[1] - found[0])}", flush=True)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (table, command, novels, speech)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="+", choices=sections)
    parser.add_argument("--work", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (work := arguments.work or Path(temporary)).mkdir(parents=True, exist_ok=True)
        for section in arguments.sections:
            sections[section](arguments.data, work)
