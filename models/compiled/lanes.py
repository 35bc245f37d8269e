"""Vector instructions for kernels, where Numba cannot find them by itself.

*Lanes* are 8 numbers, or 64 bytes, that the processor works on at once. Operators apply lane by
lane, as on a NumPy array; on their right stand lanes of the same type, or one number. LLVM chooses
the instructions, so results are the same on any processor. Arrays must be contiguous, and no index
is checked.

An `_operation` writes its instructions, and kernels call it without `code`.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .kernels import inline

WIDTH, BYTES = 8, 64
_LANE = cgutils.int32_t


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"lanes({dtype} x {width})")


@register_model(Lanes)
class _Register(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.width))


class _Code:
    """Numba's tools, and the types of one call's arguments and result."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder = context, builder
        self.given, self.result = signature.args, signature.return_type
        self.returned = context.get_value_type(self.result)

    def address(self, array: Any, row: Any, kind: Any) -> Any:
        """Where a row of the first argument lies, as a pointer to this kind of value."""
        builder = self.builder
        rows = self.context.make_array(self.given[0])(self.context, builder, array)
        row = builder.zext(row, cgutils.intp_t)
        if self.given[0].ndim > 1:
            row = builder.mul(row, builder.extract_value(rows.shape, 1))
        return builder.bitcast(builder.gep(rows.data, [row]), kind.as_pointer())

    def spread(self, value: Any, given: Any, lanes: Lanes) -> Any:
        """Lanes as they are, or one number in every lane."""
        if isinstance(given, Lanes):
            assert given == lanes, f"{given} cannot stand for {lanes}"
            return value
        value = self.context.cast(self.builder, value, given, lanes.dtype)
        return self.joined([value] * lanes.width)

    def joined(self, items: list[Any]) -> Any:
        lanes = ir.VectorType(items[0].type, len(items))(None)
        for lane, item in enumerate(items):
            lanes = self.builder.insert_element(lanes, item, _LANE(lane))
        return lanes

    def split(self, lanes: Any) -> list[Any]:
        return [self.builder.extract_element(lanes, _LANE(lane)) for lane in range(WIDTH)]

    def mixed(self, left: Any, right: Any, picks: Iterable[int]) -> Any:
        """The picked lanes of both, counted on from the left's to the right's."""
        return self.builder.shuffle_vector(left, right, ir.VectorType(_LANE, WIDTH)([*picks]))

    def compared(self, sign: str, left: Any, right: Any) -> Any:
        if isinstance(left.type.element, ir.IntType):
            return self.builder.icmp_signed(sign, left, right)
        return self.builder.fcmp_ordered(sign, left, right)

    def larger(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.compared(">", left, right), left, right)

    def folded(self, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
        for step in (4, 2, 1):
            lanes = combine(lanes, self.mixed(lanes, lanes, [lane ^ step for lane in range(WIDTH)]))
        return self.builder.extract_element(lanes, _LANE(0))


def _operation(result: Callable[..., Any], name: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """`result` gives the type that the operation returns, from those of its arguments."""

    def register(write: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = write(_Code(context, builder, signature), *values)
            return context.get_dummy_value() if value is None else value

        type_callable(name or write)(lambda _context: result)
        lower_builtin(name or write, Lanes if name else types.Any, types.VarArg(types.Any))(lower)
        return write

    return register


@_operation(lambda array, row: Lanes(array.dtype, BYTES if array.dtype.bitwidth == 8 else WIDTH))
def load(code: _Code, array: Any, row: Any) -> Any:
    """The items that start at `array[row]`."""
    return code.builder.load(code.address(array, row, code.returned), align=1)


@_operation(lambda array, row, lanes: types.none if lanes.dtype == array.dtype else None)
def store(code: _Code, array: Any, row: Any, lanes: Any) -> None:
    code.builder.store(lanes, code.address(array, row, lanes.type), align=1)


@_operation(lambda array, rows: Lanes(array.dtype, WIDTH))
def gather(code: _Code, array: Any, rows: Any) -> Any:
    """`array[rows]`"""
    places = (code.address(array, row, code.returned.element) for row in code.split(rows))
    return code.joined([*map(code.builder.load, places)])


@_operation(lambda array, rows: types.UniTuple(Lanes(array.dtype, WIDTH), 4))
def gather_columns(code: _Code, array: Any, rows: Any) -> Any:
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


@_operation(lambda array, rows, values: types.none)
def scatter(code: _Code, array: Any, rows: Any, values: Any) -> None:
    """`array[rows] = values`"""
    values = code.spread(values, code.given[2], Lanes(code.given[0].dtype, WIDTH))
    for row, value in zip(code.split(rows), code.split(values), strict=True):
        code.builder.store(value, code.address(array, row, value.type))


@_operation(lambda array, row: types.none)
def prefetch(code: _Code, array: Any, row: Any) -> None:
    """Ask the processor for a row that will be needed shortly."""
    address = code.address(array, row, cgutils.int8_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[_LANE] * 3])
    hint = code.builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    code.builder.call(hint, [address, *map(_LANE, (0, 3, 1))])  # to read, to keep, data


@_operation(lambda value: Lanes(value, WIDTH))
def filled(code: _Code, value: Any) -> Any:
    return code.joined([value] * WIDTH)


@_operation(lambda lanes, dtype: Lanes(dtype.instance_type, lanes.width))
def widened(code: _Code, lanes: Any, _dtype: Any) -> Any:
    """32-bit numbers as floats, or as integers of 64 bits."""
    if isinstance(code.given[0].dtype, types.Float):
        return code.builder.fpext(lanes, code.returned)
    if isinstance(code.result.dtype, types.Float):
        return code.builder.sitofp(lanes, code.returned)
    return code.builder.sext(lanes, code.returned)


@_operation(lambda lanes, dtype: Lanes(dtype.instance_type, lanes.width))
def viewed(code: _Code, lanes: Any, _dtype: Any) -> Any:
    """The same bits as another type."""
    return code.builder.bitcast(lanes, code.returned)


@_operation(lambda left, right: left)
def maximum(code: _Code, left: Any, right: Any) -> Any:
    return code.larger(left, code.spread(right, code.given[1], code.result))


@_operation(lambda chosen, lanes, otherwise: lanes)
def where(code: _Code, chosen: Any, lanes: Any, otherwise: Any) -> Any:
    return code.builder.select(chosen, lanes, code.spread(otherwise, code.given[2], code.result))


@_operation(lambda lanes: lanes.dtype)
def largest(code: _Code, lanes: Any) -> Any:
    return code.folded(lanes, code.larger)


@_operation(lambda lanes: lanes.dtype)
def summed(code: _Code, lanes: Any) -> Any:
    """Of floats."""
    return code.folded(lanes, code.builder.fadd)


@_operation(lambda chosen: types.uint64)
def bits(code: _Code, chosen: Any) -> Any:
    """A comparison's result as a number, with a bit for each lane."""
    packed = code.builder.bitcast(chosen, ir.IntType(chosen.type.count))
    return code.builder.zext(packed, code.returned)


@_operation(lambda bits: types.int64)
def lowest(code: _Code, bits: Any) -> Any:
    """The place of the lowest bit that is set; 64 if none is."""
    return code.builder.cttz(bits, cgutils.false_bit)


@inline
def first_least(lanes: Any) -> int:
    """The first lane with the lowest value."""
    return int(lowest(bits(lanes * -1 == largest(lanes * -1))))


@_operation(lambda left, right: types.uint64)
def folded_product(code: _Code, left: Any, right: Any) -> Any:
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

    @_operation(result, name)
    def write(code: _Code, left: Any, right: Any) -> Any:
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
