"""What lmcore writes, the names that each output may have, and the files that it may replace."""

import re
from enum import Enum

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike, compression, first_bytes, suffix
from lmcore.storage.kind import Kind, kind_of_start


class Output(Enum):
    """A kind of output. The value names it in messages."""

    MODEL = "a model"
    CLASSIFIER = "a classifier"
    COUNTS = "n-gram counts"
    THESAURUS = "a thesaurus"
    SCORES = "tab-separated scores"
    JSON_SCORES = "scores in JSON Lines"
    WORD_SCORES = "a table of words with their scores"
    RECORDS = "JSON Lines"
    TRANSCRIPTS = "transcripts in JSON Lines"
    PARQUET = "a Parquet file"
    TABLE = "a table"
    CSV = "a table of results in CSV"
    HTML = "an HTML report"
    LATEX = "tables in LaTeX"
    TEXT = "plain text"


# The suffixes that each output may have, out of those that name a format. Any other is free.
_SUFFIXES = {
    Output.MODEL: ".lm .arpa .safetensors .bin .binary .klm",
    Output.CLASSIFIER: ".lm .safetensors .bin",
    Output.COUNTS: ".counts .tsv .txt",
    Output.THESAURUS: ".tsv .txt",
    Output.SCORES: ".tsv .txt",
    Output.JSON_SCORES: ".json .jsonl .ndjson .txt",
    Output.WORD_SCORES: ".tsv .csv .txt",
    Output.RECORDS: ".jsonl .ndjson .json .txt",
    Output.TRANSCRIPTS: ".jsonl .ndjson .json .txt",
    Output.PARQUET: ".parquet",
    Output.TABLE: ".csv .tsv .txt",
    Output.CSV: ".csv .txt",
    Output.HTML: ".html .htm",
    Output.LATEX: ".tex .txt",
    Output.TEXT: ".txt",
}
_FOREIGN = """.parquet .arrow .feather .orc .avro .xlsx .xls .ods .docx .odt .pdf .png .svg .jpg
    .yaml .yml .toml .py .pkl .pickle .joblib .npy .npz .h5 .hdf5 .pt .onnx .gguf .fst .dmp .blm .db
    .sqlite .zip .7z .rar .tar .tgz .lz4 .lzma .zstd .gzip .br .z .xml .gz .bz2 .xz .zst"""
_NAMED = set(" ".join([_FOREIGN, *_SUFFIXES.values()]).split())

# How to know an earlier output of the same kind: by its `Kind`, or else by how it starts.
_KINDS = {
    Output.MODEL: (Kind.MODEL, Kind.ARPA, Kind.KENLM, Kind.SPHINX, Kind.IRSTLM),
    Output.CLASSIFIER: (Kind.CLASSIFIER,),
    Output.COUNTS: (Kind.COUNTS,),
    Output.TEXT: (Kind.TEXT,),
    Output.TABLE: (Kind.TEXT,),
    Output.RECORDS: (Kind.JSON_LINES,),
}
_SCORE_TABLE = rb"line\ttoken\tlog10\t|(-?\d+\.\d+|-inf)\t\S*\t\d+\t\d+[\t\n]|(NA\t){5}"
_STARTS = {
    Output.THESAURUS: rb"#\|built-from=|\w+\|\S+\t\w+\|\S+:[-\d]",
    Output.SCORES: _SCORE_TABLE + rb'|\{"log10": ',
    Output.JSON_SCORES: _SCORE_TABLE + rb'|\{.*log10": .*perplexity": .*oovs": |\{.*surprisal": ',
    Output.WORD_SCORES: rb".*surprisal.*entropy.*unknown\n",
    Output.TRANSCRIPTS: rb'\{"id": .*, "transcript": ".*"\}\n',
    Output.PARQUET: rb"PAR1",
    Output.CSV: rb"(\xef\xbb\xbf)?model,.*\bsignature\b",
    Output.HTML: rb'(?s).*<meta name="generator" content="lmcore">',
    Output.LATEX: rb"% Written by lmcore",
}


def check_suffix(path: PathLike, output: Output) -> None:
    """Refuse a name that promises another format, such as `scores.arpa` or `model.csv`."""
    own = _SUFFIXES[output].split()
    if (ending := suffix(path)) in _NAMED and ending not in own:
        raise InputError(
            f"{path}: this would be {output.value}, not a {ending} file. End the name in {own[0]}."
        )
    if output is Output.PARQUET and compression(path):
        raise InputError(f"{path}: Parquet is compressed inside. End the name in .parquet.")


def check_replaceable(path: PathLike, output: Output) -> None:
    """Refuse to replace a file unless it is empty or an output of the same kind.

    In `--save *.txt`, with the name forgotten, the shell makes the first text the output.
    """
    try:
        start = first_bytes(path)
    except InputError:
        found = "unreadable"
    else:
        kind = kind_of_start(start)
        if not start or kind in _KINDS.get(output, ()):
            return
        if output in _STARTS and re.match(_STARTS[output], start):
            return
        found = kind.value
    raise InputError(
        f"{path} exists and is {found}, so lmcore will not replace it with {output.value}. "
        "Was the output's name left out? If not, choose another name or delete the file."
    )
