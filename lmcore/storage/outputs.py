"""What lmcore writes, and the names that each output may have."""

from enum import Enum

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike, compression, suffix


class Output(Enum):
    """A kind of output: its name in messages, and its suffixes out of those that name a format."""

    MODEL = "a model", ".lm .arpa .safetensors .bin .binary .klm"
    CLASSIFIER = "a classifier", ".lm .safetensors .bin"
    COUNTS = "n-gram counts", ".counts .tsv .txt"
    THESAURUS = "a thesaurus", ".tsv .txt"
    SCORES = "tab-separated scores", ".tsv .txt"
    JSON_SCORES = "scores in JSON Lines", ".json .jsonl .ndjson .txt"
    WORD_SCORES = "a table of words with their scores", ".tsv .csv .txt"
    RECORDS = "JSON Lines", ".jsonl .ndjson .json .txt"
    TRANSCRIPTS = "transcripts in JSON Lines", ".jsonl .ndjson .json .txt"
    PARQUET = "a Parquet file", ".parquet"
    TABLE = "a table", ".csv .tsv .txt"
    CSV = "a table of results in CSV", ".csv .txt"
    HTML = "an HTML report", ".html .htm"
    LATEX = "tables in LaTeX", ".tex .txt"
    TEXT = "plain text", ".txt"
    SPLIT = "a split of a text", ".txt"

    def __init__(self, description: str, suffixes: str) -> None:
        self.description, self.suffixes = description, suffixes.split()


_FOREIGN = """.parquet .arrow .feather .orc .avro .xlsx .xls .ods .docx .odt .pdf .png .svg .jpg
    .yaml .yml .toml .py .pkl .pickle .joblib .npy .npz .h5 .hdf5 .pt .onnx .gguf .fst .dmp .blm .db
    .sqlite .zip .7z .rar .tar .tgz .lz4 .lzma .zstd .gzip .br .z .xml .gz .bz2 .xz .zst"""
_NAMED = set(_FOREIGN.split()).union(*(output.suffixes for output in Output))


def check_suffix(path: PathLike, output: Output) -> None:
    """Refuse a name that promises another format, such as `scores.arpa` or `model.csv`."""
    own, what = output.suffixes, output.description
    if (ending := suffix(path)) in _NAMED and ending not in own:
        raise InputError(
            f"{path}: this would be {what}, not a {ending} file. End the name in {own[0]}."
        )
    if output is Output.PARQUET and compression(path):
        raise InputError(f"{path}: Parquet is compressed inside. End the name in .parquet.")
