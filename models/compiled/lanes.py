"""Vector instructions for kernels, where Numba cannot find them by itself.

*Lanes* are 8 numbers, or 64 bytes, that the processor works on at once. Operators apply lane by
lane, as on a NumPy array; on their right stand lanes of the same type, or one number. LLVM chooses
the instructions, so results are the same on any processor. Arrays must be contiguous, and no index
is checked.

An `operation` writes its instructions, and kernels call it without `code`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types

from ...schemas.pinned.numba_vectors import LANE, Code, Lanes, operation
from ...schemas.pinned.numba_vectors import WIDTH as WIDTH
from .kernels import inline

BYTES = 64


@operation(lambda array, row: Lanes(array.dtype, BYTES if array.dtype.bitwidth == 8 else WIDTH))
def load(code: Code, array: Any, row: Any) -> Any:
    """The items that start at `array[row]`."""
    return code.builder.load(code.address(array, row, code.returned), align=1)


@operation(lambda array, row, lanes: types.none if lanes.dtype == array.dtype else None)
def store(code: Code, array: Any, row: Any, lanes: Any) -> None:
    code.builder.store(lanes, code.address(array, row, lanes.type), align=1)


@operation(lambda array, rows: Lanes(array.dtype, WIDTH))
def gather(code: Code, array: Any, rows: Any) -> Any:
    """`array[rows]`"""
    places = (code.address(array, row, code.returned.element) for row in code.split(rows))
    return code.joined([*map(code.builder.load, places)])


@operation(lambda array, rows: types.UniTuple(Lanes(array.dtype, WIDTH), 4))
def gather_columns(code: Code, array: Any, rows: Any) -> Any:
    """`array[rows].T`, for an array of four columns."""
    row_type, mixed = ir.VectorType(code.returned.element.element, 4), code.mixed
    places = (code.address(array, row, row_type) for row in code.split(rows))
    whole = [code.builder.load(place, align=1) for place in places]
    pairs = [mixed(whole[row], whole[row + 4], range(8)) for row in range(4)]
    low, high = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
    halves = [[mixed(pairs[at], pairs[at + 1], picks) for at in (0, 2)] for picks in (low, high)]
    even, odd = (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)
    columns = [mixed(upper, lower, picks) for upper, lower in halves for picks in (even, odd)]
    return code.context.make_tuple(code.builder, code.result, columns)


@operation(lambda array, rows, values: types.none)
def scatter(code: Code, array: Any, rows: Any, values: Any) -> None:
    """`array[rows] = values`"""
    values = code.spread(values, code.given[2], Lanes(code.given[0].dtype, WIDTH))
    for row, value in zip(code.split(rows), code.split(values), strict=True):
        code.builder.store(value, code.address(array, row, value.type))


@operation(lambda array, row: types.none)
def prefetch(code: Code, array: Any, row: Any) -> None:
    """Ask the processor for a row that will be needed shortly."""
    address = code.address(array, row, ir.IntType(8))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[LANE] * 3])
    hint = code.builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    code.builder.call(hint, [address, *map(LANE, (0, 3, 1))])  # to read, to keep, data


@operation(lambda value: Lanes(value, WIDTH))
def filled(code: Code, value: Any) -> Any:
    return code.joined([value] * WIDTH)


@operation(lambda lanes, dtype: Lanes(dtype.instance_type, lanes.width))
def widened(code: Code, lanes: Any, _dtype: Any) -> Any:
    """32-bit numbers as floats, or as integers of 64 bits."""
    if isinstance(code.given[0].dtype, types.Float):
        return code.builder.fpext(lanes, code.returned)
    if isinstance(code.result.dtype, types.Float):
        return code.builder.sitofp(lanes, code.returned)
    return code.builder.sext(lanes, code.returned)


@operation(lambda lanes, dtype: Lanes(dtype.instance_type, lanes.width))
def viewed(code: Code, lanes: Any, _dtype: Any) -> Any:
    """The same bits as another type."""
    return code.builder.bitcast(lanes, code.returned)


@operation(lambda left, right: left)
def maximum(code: Code, left: Any, right: Any) -> Any:
    return code.larger(left, code.spread(right, code.given[1], code.result))


@operation(lambda chosen, lanes, otherwise: lanes)
def where(code: Code, chosen: Any, lanes: Any, otherwise: Any) -> Any:
    return code.builder.select(chosen, lanes, code.spread(otherwise, code.given[2], code.result))


@operation(lambda lanes: lanes.dtype)
def largest(code: Code, lanes: Any) -> Any:
    return code.folded(lanes, code.larger)


@operation(lambda lanes: lanes.dtype)
def summed(code: Code, lanes: Any) -> Any:
    """Of floats."""
    return code.folded(lanes, code.builder.fadd)


@operation(lambda chosen: types.uint64)
def bits(code: Code, chosen: Any) -> Any:
    """A comparison's result as a number, with a bit for each lane."""
    packed = code.builder.bitcast(chosen, ir.IntType(chosen.type.count))
    return code.builder.zext(packed, code.returned)


@operation(lambda bits: types.int64)
def lowest(code: Code, bits: Any) -> Any:
    """The place of the lowest bit that is set; 64 if none is."""
    return code.builder.cttz(bits, ir.IntType(1)(0))


@inline
def first_least(lanes: Any) -> int:
    """The first lane with the lowest value."""
    return int(lowest(bits(lanes * -1 == largest(lanes * -1))))


@operation(lambda left, right: types.uint64)
def folded_product(code: Code, left: Any, right: Any) -> Any:
    """The two halves of the 128-bit product, XORed: a quick and thorough mix."""
    builder, wide = code.builder, ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), code.returned)


def _operator(name: Any, *instructions: str) -> None:
    """By a comparison's sign, or by the instructions for integers and for floats."""
    compares = not instructions[0][0].isalpha()

    def result(left: Any, _right: Any) -> Any:
        if isinstance(left, Lanes):
            return Lanes(types.boolean, left.width) if compares else left
        return None

    @operation(result, name)
    def write(code: Code, left: Any, right: Any) -> Any:
        right = code.spread(right, code.given[1], code.given[0])
        if compares:
            return code.compared(instructions[0], left, right)
        instruction = instructions[isinstance(code.result.dtype, types.Float)]
        return getattr(code.builder, instruction)(left, right)


_operator(operator.add, "add", "fadd")
_operator(operator.sub, "sub", "fsub")
_operator(operator.mul, "mul", "fmul")
_operator(operator.and_, "and_")
_operator(operator.or_, "or_")
_operator(operator.rshift, "ashr")
_operator(operator.eq, "==")
_operator(operator.gt, ">")
