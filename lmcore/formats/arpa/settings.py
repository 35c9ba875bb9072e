"""Text settings in an ARPA file, as comments that other tools skip: `# lmcore-text digits true`.

A value is JSON. A sentencepiece model is in base64, over as many lines as it takes.
"""

import base64
import json
from collections import defaultdict

import numpy as np

from lmcore.base.errors import InputError
from lmcore.storage.files import PathLike, display
from lmcore.storage.kind import ARPA_SETTING
from lmcore.text.preprocess import Preprocessor

NO_END = ARPA_SETTING + b"ends false"
"""Says that `</s>` is listed only because KenLM refuses an ARPA file without it."""

_MODEL = "tokenizer_model"


def setting_lines(preprocessor: Preprocessor) -> bytes:
    """The lines for each setting that is not the default."""
    defaults, lines = Preprocessor().stored_fields(), []
    for name, value in preprocessor.stored_fields().items():
        if name == _MODEL and value is not None:
            lines += [f"{name} {part}" for part in base64.encodebytes(value).decode().split()]
        elif value != defaults[name] and name != "merges_padding":
            lines.append(f"{name} {json.dumps(value)}")
    if lines and preprocessor.merges_padding:  # settings without this line are an older model's
        lines.append("merges_padding true")
    return b"".join(ARPA_SETTING + line.encode() + b"\n" for line in lines)


def read_settings(lines: list[bytes], path: PathLike) -> Preprocessor:
    """The settings that `setting_lines` wrote."""
    parts: dict[str, list[bytes]] = defaultdict(list)
    for line in lines:
        if line.strip() == NO_END:
            continue
        name, _, value = line.removeprefix(ARPA_SETTING).strip().partition(b" ")
        parts[name.decode(errors="replace")].append(value)
    try:
        if unknown := parts.keys() - Preprocessor().stored_fields().keys():
            raise ValueError(f"this lmcore has no setting {min(unknown)!r:.40}")
        model = base64.b64decode(b"".join(parts.pop(_MODEL, [])), validate=True)
        settings = {name: json.loads(b" ".join(values)) for name, values in parts.items()}
        settings[_MODEL] = np.frombuffer(model, np.uint8) if model else None
        settings.setdefault("merges_padding", not parts)
        return Preprocessor(**settings)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{display(path)}: cannot use the text settings in its '{ARPA_SETTING.decode()}' "
            f"lines: {error}. Export it again, or delete those lines and give the flags."
        ) from None
