"""What lmcore writes, and the names that each output may have."""

from enum import Enum

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike, compression, suffix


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
    SPLIT = "a split of a text"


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
    Output.SPLIT: ".txt",
}
_FOREIGN = """.parquet .arrow .feather .orc .avro .xlsx .xls .ods .docx .odt .pdf .png .svg .jpg
    .yaml .yml .toml .py .pkl .pickle .joblib .npy .npz .h5 .hdf5 .pt .onnx .gguf .fst .dmp .blm .db
    .sqlite .zip .7z .rar .tar .tgz .lz4 .lzma .zstd .gzip .br .z .xml .gz .bz2 .xz .zst"""
_NAMED = set(" ".join([_FOREIGN, *_SUFFIXES.values()]).split())


def check_suffix(path: PathLike, output: Output) -> None:
    """Refuse a name that promises another format, such as `scores.arpa` or `model.csv`."""
    own = _SUFFIXES[output].split()
    if (ending := suffix(path)) in _NAMED and ending not in own:
        raise InputError(
            f"{path}: this would be {output.value}, not a {ending} file. End the name in {own[0]}."
        )
    if output is Output.PARQUET and compression(path):
        raise InputError(f"{path}: Parquet is compressed inside. End the name in .parquet.")
