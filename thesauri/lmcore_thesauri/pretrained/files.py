"""A model's files, in a folder or on the Hugging Face Hub, and its table of input embeddings."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lmcore import InputError
from lmcore.toolkit import import_extra, logger

EXTRA = "pretrained"
TOKENIZER, WEIGHTS, SHARDS = "tokenizer.json", "model.safetensors", "model.safetensors.index.json"

# The table's name in T5 and BART; BERT, RoBERTa and XLM-R; GPT-2; Llama; GPT-NeoX; ModernBERT.
_TABLES = ("shared", "word_embeddings", "wte", "embed_tokens", "embed_in", "tok_embeddings")
# Tied weights are saved once, and may be under the name of the output layer.
_TIED = "lm_head"
_NUMBERS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class ModelFiles:
    """The files of a folder, or of a named model at some revision."""

    model: str | Path
    revision: str | None = None

    def find(self, *names: str) -> Path:
        """One of these files. The Hub is asked only if its local cache has none of them."""
        if isinstance(self.model, Path):
            found = (self.model / name for name in names if (self.model / name).is_file())
        else:
            tries = ((name, cached) for cached in (True, False) for name in names)
            found = (path for name, cached in tries if (path := self._from_hub(name, cached)))
        if path := next(found, None):
            return path
        raise InputError(
            f"{self.model} has no {names[0]}. lmcore reads only {TOKENIZER} and safetensors "
            "weights, since pickled weights can run code. The transformers library writes both "
            "with save_pretrained(FOLDER)."
        )

    def _from_hub(self, name: str, cached: bool) -> Path | None:
        hub, model = import_extra("huggingface_hub", EXTRA), str(self.model)
        errors = import_extra("huggingface_hub.errors", EXTRA)
        try:
            if cached:
                path = hub.try_to_load_from_cache(model, name, revision=self.revision)
                return Path(path) if isinstance(path, str) else None
            logger.info(f"Fetching {name} of {model} from Hugging Face.")
            return Path(hub.hf_hub_download(model, name, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError:
            problem = "is gated. Accept its terms on its Hugging Face page, and run: hf auth login"
        except errors.RevisionNotFoundError:
            problem = f"has no revision '{self.revision}'"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            problem = (
                "is neither a folder nor a Hugging Face model that you may read. A name looks "
                "like openai-community/gpt2."
            )
        except (OSError, errors.HTTPError) as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            problem = (
                f"is not a folder, and its {name} is not in the cache and cannot be downloaded "
                f"({cause}). Check the name and the network, or give a folder that holds the model."
            )
        raise InputError(f"{model} {problem}")

    def commit(self) -> str:
        """The commit that the revision stands for. The cache names a folder after it."""
        return self.find(TOKENIZER).parent.name

    def table(self) -> "Table":
        """The input embeddings. Of weights in several shards, only theirs is fetched."""
        path = self.find(WEIGHTS, SHARDS)
        if path.name == SHARDS:
            shard = None
            with suppress(json.JSONDecodeError, UnicodeError, KeyError, TypeError):
                shards = json.loads(path.read_bytes())["weight_map"]
                shard = shards[self._table_name(shards)]
            if not re.fullmatch(r"[\w.-]+\.safetensors", str(shard)):
                raise InputError(f"{path} does not name the safetensors file of the embeddings")
            path = self.find(str(shard))

        safetensors = import_extra("safetensors", EXTRA)
        try:
            with safetensors.safe_open(path, "np") as checked:
                name = self._table_name(checked.keys())
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from None
        # The library gives numpy no bfloat16, so map the bytes that it has just checked.
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            entry = json.loads(file.read(size))[name]
        kind, shape = entry["dtype"], tuple(entry["shape"])
        if kind not in _NUMBERS or len(shape) != 2 or 0 in shape:
            raise InputError(
                f"{path}: {name} is {kind} of shape {shape}, not a table of floating-point "
                "numbers. Use a model that is not quantised."
            )
        start = 8 + size + entry["data_offsets"][0]
        return Table(np.memmap(path, _NUMBERS[kind], "r", start, shape))

    def _table_name(self, names: Iterable[str]) -> str:
        for table in (*_TABLES, _TIED):
            if found := [name for name in names if f".{name}".endswith(f".{table}.weight")]:
                return min(found, key=len)
        raise InputError(
            f"{self.model} has no table of input embeddings, such as {', '.join(_TABLES)}"
        )


@dataclass(frozen=True)
class Table:
    """A row for each piece, left on disk until it is asked for."""

    stored: np.ndarray

    def __getitem__(self, pieces: np.ndarray | slice) -> np.ndarray:
        rows = np.asarray(self.stored[pieces])
        if rows.dtype == np.uint16:  # bfloat16 is the upper half of a float32
            rows = (rows.astype(np.uint32) << 16).view(np.float32)
        if not np.isfinite(rows := rows.astype(np.float32)).all():
            raise InputError("the model's embeddings hold numbers that are not finite")
        return rows
