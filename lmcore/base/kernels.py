"""Loops that numba compiles."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from lmcore.base.compiler import Compiler, call_template
from lmcore.base.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    usual: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(pipeline_class=Compiler, **usual | options)(function)
    if compiled is not function:  # unless numba is switched off
        compiled._cache = KernelCache(compiled)
        compiled.get_call_template = partial(call_template, compiled.get_call_template)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a loop over arrays. An index out of range raises IndexError."""
    return _compile(function, boundscheck=True)


def unchecked_kernel(function: Function) -> Function:
    """Compile a hot loop that keeps its own indices in range, whatever a file holds."""
    return _compile(function, boundscheck=False)


def brief_kernel(function: Function) -> Function:
    """An `unchecked_kernel` so short that letting other threads run would cost more than it."""
    return _compile(function, boundscheck=False, nogil=False)


def inline_kernel(function: Function) -> Function:
    """Compile a step of other kernels into each of them."""
    return _compile(function, inline="always")


def bound(compiled: Any, *fixed: Any, like: Any) -> Callable[[Any], Any]:
    """A kernel with all its arguments but the last, which must have the type of `like`.

    It skips numba's look at the types of the arguments, which takes a microsecond a call.
    """
    if hasattr(compiled, "compile"):  # unless numba is switched off
        compiled = compiled.compile(tuple(map(numba.typeof, (*fixed, like))))
    return partial(compiled, *fixed)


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
