"""Numba's compiler, with less work for the same loops. It applies to our kernels alone."""

import operator
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, compiler, compiler_machinery, ir, ir_utils
from numba.core.errors import NumbaError
from numba.core.typed_passes import IRLegalization, NopythonTypeInference
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic

from lmcore.base.collector import collector_paused
from lmcore.base.progress import tell_terminal


class Compiler(compiler.CompilerBase):
    """Adds `_DirectCalls` and `_Borrow` to numba's passes."""

    def __init__(self, *arguments: Any) -> None:
        _start()
        super().__init__(*arguments)
        self._arguments = arguments

    def define_pipelines(self) -> list[Any]:
        passes: Any = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        steps = [step for step, _ in passes.passes]
        passes.add_pass_after(_DirectCalls, steps[steps.index(NopythonTypeInference) - 1])
        passes.add_pass_after(_Borrow, IRLegalization)
        passes.finalize()
        return [passes]

    def compile_extra(self, func: Any) -> Any:
        with collector_paused():
            # Our passes refuse some valid code: a[:] = b may take memory that no variable shows.
            # They also use numba's private names, which a later release may change.
            with suppress(NumbaError, AttributeError, ImportError, TypeError, KeyError):
                return super().compile_extra(func)
            return compiler.Compiler(*self._arguments).compile_extra(func)


def call_template(usual: Any, arguments: Any, keywords: Any) -> Any:
    """Type one kernel's call of another. Numba would compile it again for each constant passed.

    It even takes a counter that starts at 0 for a constant, until it has seen the whole loop.
    """
    constants = numba.types.IntegerLiteral | numba.types.BooleanLiteral
    general = [x.literal_type if isinstance(x, constants) else x for x in arguments]
    if general != list(arguments):
        with suppress(NumbaError):  # it may need the constant, to index a tuple
            return usual(tuple(general), keywords)
    return usual(arguments, keywords)


@cache
def _start() -> None:
    tell_terminal("Compiling kernels, which later runs reuse. `lmcore compile` does this ahead.")
    # Numba imports scipy.linalg just to see that it is there, and again if a kernel needs it.
    linalg: Any = import_module("numba.np.linalg")
    ensure_blas, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        import_module("numba.np.arraymath")
    finally:
        linalg.ensure_blas = ensure_blas


def _allocation(zeroed: bool) -> Any:
    def allocate(typing: Any, shape: Any, dtype: Any) -> Any:
        from numba.np import arrayobj

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, sizes = arrayobj._parse_empty_args(context, builder, signature, arguments)
            array = arrayobj._empty_nd_impl(context, builder, kind, sizes)
            if zeroed:
                cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        usual = dtype == numba.none or getattr(dtype, "typing_key", None) is float
        item, dimensions = numba.float64 if usual else parse_dtype(dtype), parse_shape(shape)
        if item is None or dimensions is None:
            return None
        return numba.types.Array(item, dimensions, "C")(shape, dtype), build

    return intrinsic(allocate)


def _extreme(beats: Any) -> Any:
    def choose(typing: Any, first: Any, second: Any) -> Any:
        from numba.cpython.builtins import do_minmax

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return do_minmax(context, builder, signature.args, arguments, beats)

        common = typing.unify_types(first, second)
        if not isinstance(common, numba.types.Number | numba.types.Boolean):
            return None
        return common(first, second), build

    return intrinsic(choose)


_DIRECT: list[tuple[Any, Any]] = [
    (np.empty, _allocation(zeroed=False)),
    (np.zeros, _allocation(zeroed=True)),
    (min, _extreme(operator.lt)),
    (max, _extreme(operator.gt)),
]


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _DirectCalls(compiler_machinery.FunctionPass):
    """Write the commonest calls straight into the kernel.

    Numba would compile a function of its own, or three, for each set of argument types.
    """

    _name = "lmcore_direct_calls"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        code._definitions = ir_utils.build_definitions(code.blocks)
        for block in code.blocks.values():
            body = []
            for statement in block.body:
                call = getattr(statement, "value", None)
                if isinstance(call, ir.Expr) and call.op == "call":
                    body += _redirect(call, code, block.scope)
                body.append(statement)
            block.body = body
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True


def _redirect(call: Any, code: Any, scope: Any) -> list[Any]:
    """Point a call at its direct form, if it has one. Returns the statements to put before it."""
    called = _global_value(code, call.func)
    direct = next((direct for usual, direct in _DIRECT if usual is called), None)
    counts = (2,) if called is min or called is max else (1, 2)
    if direct is None or call.kws or call.vararg or len(call.args) not in counts:
        return []
    call.func = scope.make_temp(call.loc)
    added = [ir.Assign(ir.Global(called.__name__, direct, call.loc), call.func, call.loc)]
    if len(call.args) == 1:  # no dtype
        call.args = [*call.args, scope.make_temp(call.loc)]
        added.append(ir.Assign(ir.Const(None, call.loc), call.args[1], call.loc))
    return added


def _global_value(code: Any, variable: Any) -> Any:
    """The value of a name such as `min` or `np.zeros`, or None if it is anything else."""
    source = ir_utils.guard(ir_utils.get_definition, code, variable)
    if isinstance(source, ir.Expr) and source.op == "getattr":
        return getattr(np, source.attr, None) if _global_value(code, source.value) is np else None
    return source.value if isinstance(source, ir.Global | ir.FreeVar) else None


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=True)
class _Borrow(compiler_machinery.AnalysisPass):
    """Count no references in a kernel whose arrays all belong to its caller.

    Counting is much of the code that numba writes, and LLVM is slow to take it out again.
    """

    _name = "lmcore_borrow"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        def counted(kind: Any) -> bool:
            return state.targetctx.data_model_manager[kind].contains_nrt_meminfo()

        def plain(kind: Any) -> bool:
            if isinstance(kind, numba.types.BaseTuple):
                return all(map(plain, kind.types))  # type: ignore[attr-defined]
            return isinstance(kind, numba.types.Array) or not counted(kind)

        borrowed = all(
            _is_view(statement.value, state.typemap)
            for block in state.func_ir.blocks.values()
            for statement in block.find_insts(ir.Assign)
            if counted(state.typemap[statement.target.name])
        )
        if borrowed and all(map(plain, state.args)) and not counted(state.return_type):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
            vars(state.targetctx).pop("nrt", None)  # a cached property, copied from the original
        return False


def _is_view(value: Any, types: Any) -> bool:
    """Whether an expression only refers to memory that is already there."""
    if not isinstance(value, ir.Expr):
        return isinstance(value, ir.Arg | ir.Var | ir.Global | ir.FreeVar)
    if value.op in ("getattr", "getitem", "static_getitem"):
        if isinstance(types[value.value.name], numba.types.BaseTuple):
            return True
        index = value._kws.get("index_var" if value.op == "static_getitem" else "index")
        kind: Any = index and types[index.name]
        return isinstance(types[value.value.name], numba.types.Array) and all(
            isinstance(each, numba.types.Integer | numba.types.SliceType)
            for each in getattr(kind, "types", [kind])
        )
    if value.op in ("getiter", "exhaust_iter"):
        return isinstance(types[value.value.name], numba.types.Array | numba.types.BaseTuple)
    return value.op in ("build_tuple", "cast", "null")
