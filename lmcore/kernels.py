"""Compiled loops and the threads that run them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def _compile(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable: compile in each process
        return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile a loop over arrays. An index out of range raises IndexError."""
    return _compile(function, boundscheck=True)


def unchecked_kernel(function: Function) -> Function:
    """Compile a hot loop that keeps its own indices in range, whatever a file holds."""
    return _compile(function, boundscheck=False)


def inline_kernel(function: Function) -> Function:
    """Compile a step of other kernels into each of them."""
    return _compile(function, inline="always")


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, numba.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep, data
        return context.get_dummy_value()

    return numba.void(array, index), build


prefetch: Any = intrinsic(_prefetch)
"""In a kernel, start to load `array[index]` into the cache. Any index is safe."""


def cores() -> int:
    """The threads to use: LMCORE_THREADS, or else the cores that this process may run on."""
    setting = os.environ.get("LMCORE_THREADS", "")
    if setting.isdecimal() and int(setting):
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def stream_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Apply a function on threads, in order, holding only a few items at a time.

    The pool lives for one call: a lasting one would hang in a forked child.
    """
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """Apply a function to every item, on threads when there are several."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads or cores())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(stop: int, size: int, start: int = 0) -> list[slice]:
    """Cut start:stop into slices of at most `size`."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
