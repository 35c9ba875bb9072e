"""Speed of the tokenisers, and speed and memory of `lmcore prepare` on dumps of growing size.

python benchmarks/text.py DATA

DATA holds fr-novels/train-1.txt.xz and wikipedia/enwiki-sample.xml.bz2.
"""

import argparse
import bz2
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lmcore.storage.reading import read_blocks
from lmcore.text.chunks import cut_by_chunks
from lmcore.text.preprocess import Preprocessor
from lmcore.text.tokenizers import Tokenizer
from measure import LMCORE, run


def words_a_second(path: Path, tokenizer: str, sentences: bool) -> tuple[int, float]:
    """The words of a file, counted at white space, and how many take a second of processor time."""
    preprocessor = Preprocessor(tokenizer, sentences=sentences)
    cut_by_chunks(Tokenizer(), "a " * 100_000)  # loading the kernels is not timed
    words, seconds = 0, 0.0
    for _, block in read_blocks(path):
        words += len(block.split())
        start = time.process_time()
        preprocessor.apply(block, cut=cut_by_chunks)
        seconds += time.process_time() - start
    return words, words / seconds


def write_repeated(dump: Path, copies: int, target: Path) -> None:
    text = bz2.decompress(dump.read_bytes())
    first, last = text.index(b"<page>"), text.rindex(b"</mediawiki>")
    with target.open("wb") as file:
        file.writelines([text[:first], *[text[first:last]] * copies, text[last:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sample = data / "wikipedia" / "enwiki-sample.xml.bz2"
    with tempfile.TemporaryDirectory() as folder:
        dump, english = Path(folder, "dump.xml"), Path(folder, "english.txt")
        for copies in (16, 4, 1):
            write_repeated(sample, copies, dump)
            result = run(*LMCORE, "prepare", dump, "--output", english)
            megabytes = dump.stat().st_size / 1e6
            print(
                f"prepare, {megabytes:.0f} MB of XML: {result.seconds:.1f} s,",
                f"{result.peak / 1e6:.0f} MB of memory",
                flush=True,
            )
        french = data / "fr-novels" / "train-1.txt.xz"
        cases = [(french, "fr"), (english, "en")]
        for path, name, sentences in [
            *((*case, sentences) for case in cases for sentences in (False, True)),
            (english, "char", False),
            (english, "nltk", False),
        ]:
            with ProcessPoolExecutor(1) as fresh:  # so that it remembers no chunk yet
                words, speed = fresh.submit(words_a_second, path, name, sentences).result()
            print(
                f"{name}{' --sentences' * sentences}: {speed / 1e6:.2f}M words a second",
                f"({words:,} words)",
                flush=True,
            )


if __name__ == "__main__":
    main()
