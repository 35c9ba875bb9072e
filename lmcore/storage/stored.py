"""Objects that can go into a model file: dataclasses of arrays and plain data."""

from dataclasses import fields
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lmcore.storage.columns import DiskArray

KINDS: dict[str, type["Stored"]] = {}


class Stored:
    """Base of dataclasses that save themselves: `class Cache(Stored, kind="cache")`.

    A field holds an array, a CSR matrix, a number, a string, None, another `Stored`, or a list or
    string-keyed dict of those. The kind and the field names are the file format. Loading calls
    the constructor, so `__post_init__` is the place to check what a file gave.
    """

    kind: ClassVar[str] = ""
    why_unsaved: ClassVar[str] = ""
    """What a class with no kind tells the user who tries to save it."""

    def __init_subclass__(cls, kind: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = kind
        if kind:
            KINDS[kind] = cls

    def __post_init__(self) -> None:
        # Mapped arrays are read-only. So are these, and one compiled kernel serves both.
        for name, value in self.stored_fields().items():
            if isinstance(value, np.ndarray):
                value = np.asarray(value, order="C").view()
                value.flags.writeable = False
                object.__setattr__(self, name, value)

    def stored_fields(self) -> dict[str, Any]:
        described: Any = self
        return {field.name: getattr(self, field.name) for field in fields(described) if field.init}

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Another process gets what a file would hold, and none of the caches built since.
        if self.kind and type(self).__reduce__ is object.__reduce__:
            return partial(type(self), **self.stored_fields()), ()
        return super().__reduce_ex__(protocol)


def require(array: Any, dtype: type, *shape: int | None) -> None:
    """Check an array's type and shape; None stands for any length."""
    if not (
        isinstance(array, np.ndarray | DiskArray)
        and array.dtype == dtype
        and len(array.shape) == len(shape)
        and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"expected an array of {np.dtype(dtype)} with shape {shape}")
