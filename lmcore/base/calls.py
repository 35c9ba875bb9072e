"""Kernels that work in arrays which the caller gives, and lists of calls to them.

Numba compiles each kind of allocation apart, and compiles a kernel again inside each one that calls
it. So a list of small kernels compiles faster than one that calls them all. It can also be run
again with new numbers in the same arrays, at little more than the cost of the work.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from lmcore.base.kernels import Function, bound

Call = tuple[Any, ...]
"""A kernel, and then its arguments."""

STACK = 1024
"""The length of a `stack_array`."""


def in_place(compiled: Function) -> Function:
    """Put this above a kernel that neither makes nor returns an array, nor calls one that does.

    Numba then counts no references to its arrays, which is most of the time of a small call.
    """
    getattr(compiled, "targetoptions", {})["_nrt"] = False  # there are none if numba is off
    return compiled


def run_calls(calls: Iterable[Call]) -> None:
    """Make each call in turn."""
    for compiled, *arguments in calls:
        compiled(*arguments)


def repeatable(calls: Iterable[Call]) -> Callable[[], None]:
    """`run_calls` as a function, which does not look at the types of the arguments again."""
    ready = [(bound(*call[:-1], like=call[-1]), call[-1]) for call in calls]

    def run() -> None:
        for function, last in ready:
            function(last)

    return run


def _on_stack(typing: Any) -> Any:
    kind = numba.int64[::1]

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(numba.int64), size=STACK)
        length, width = (context.get_constant(numba.intp, n) for n in (STACK, 8))
        array = context.make_array(kind)(context, builder)
        context.populate_array(
            array, data=data, shape=[length], strides=[width], itemsize=width, meminfo=None
        )
        return array._getvalue()

    return kind(), build


_OFF = numba.config.DISABLE_JIT  # type: ignore[attr-defined]
stack_array: Any = partial(np.empty, STACK, np.int64) if _OFF else intrinsic(_on_stack)
"""In a kernel, even an `in_place` one, room for STACK int64s until the kernel returns."""
