"""A state as bytes: a line with a checksum, and then JSON that names the state's model."""

import base64
import hashlib
import json
import zlib
from typing import Any

import numpy as np

from lmcore.api.stepping import State, Stepper, is_state
from lmcore.base.errors import InputError

_MAGIC = b"lmcore state 1 "


def model_digest(stepper: Stepper, recipe: dict[str, Any]) -> str:
    """Names a model by its words, its text settings and how it was made, wherever its file is."""
    model = stepper.model
    layout = [(start.dtype.str, start.shape) for start in (x.start(1) for x in model.stateful())]
    facts: list[Any] = [model.order, model.reach, model.remembers_words, layout, recipe]
    facts += [model.vocabulary.text, stepper.preprocessor.stored_fields()]

    def plain(value: object) -> str:
        is_array = isinstance(value, np.ndarray)
        return hashlib.sha256(np.asarray(value).tobytes()).hexdigest() if is_array else str(value)

    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=plain).encode()).hexdigest()


def _sealed(body: bytes) -> bytes:
    return b"%s%08x\n%s" % (_MAGIC, zlib.crc32(body), body)


def state_bytes(state: State, stepper: Stepper, digest: str) -> bytes:
    """What `state_of` reads back."""
    if not (is_state(state) and stepper.fits(state)):
        raise InputError("this is not a state of this model. Get one from its state() or step().")
    ids, tail, spellings = state
    return _sealed(json.dumps([digest, base64.b64encode(ids).decode(), tail, spellings]).encode())


def state_of(data: bytes, stepper: Stepper, digest: str) -> State:
    """The state that `state_bytes` saved, if it is whole and of this model."""
    if not (isinstance(data, bytes) and data.startswith(_MAGIC)):
        raise InputError("this is not a saved state: give the bytes that state_to_bytes made")
    damaged = InputError("the saved state is damaged. Start again from state().")
    if data != _sealed(body := data.partition(b"\n")[2]):
        raise damaged
    try:
        owner, ids, tail, spellings = json.loads(body)
        state = base64.b64decode(ids, validate=True), tail, tuple(spellings)
    except (ValueError, TypeError, RecursionError):
        raise damaged from None
    if owner != digest:
        raise InputError(
            "the saved state belongs to another model, or to other text settings. "
            "Step through its text again with this one."
        )
    if not (is_state(state) and stepper.fits(state)):
        raise damaged
    return state
