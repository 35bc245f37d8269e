"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def bare(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, njit(**options)(function))


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


def _prefetch(_context: Any, array: Any, row: Any) -> Any:
    """`prefetch(array, row)` asks the processor for a row that a kernel will need shortly."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        rows = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(rows.strides, 0))
        address = cgutils.pointer_add(builder, rows.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, keep, data

    return types.void(array, types.uint64), generate


prefetch = intrinsic(_prefetch)
