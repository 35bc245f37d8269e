"""A vector type for Numba, and a way to give it operations that write their own instructions."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8
LANE = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"lanes({dtype} x {width})")


@register_model(Lanes)
class _Register(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.width))


class Code:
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
            lanes = self.builder.insert_element(lanes, item, LANE(lane))
        return lanes

    def split(self, lanes: Any) -> list[Any]:
        return [self.builder.extract_element(lanes, LANE(lane)) for lane in range(WIDTH)]

    def mixed(self, left: Any, right: Any, picks: Iterable[int]) -> Any:
        """The picked lanes of both, counted on from the left's to the right's."""
        return self.builder.shuffle_vector(left, right, ir.VectorType(LANE, WIDTH)([*picks]))

    def compared(self, sign: str, left: Any, right: Any) -> Any:
        if isinstance(left.type.element, ir.IntType):
            return self.builder.icmp_signed(sign, left, right)
        return self.builder.fcmp_ordered(sign, left, right)

    def larger(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.compared(">", left, right), left, right)

    def folded(self, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
        for step in (4, 2, 1):
            lanes = combine(lanes, self.mixed(lanes, lanes, [lane ^ step for lane in range(WIDTH)]))
        return self.builder.extract_element(lanes, LANE(0))


def operation(result: Callable[..., Any], name: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """`result` gives the type that the operation returns, from those of its arguments."""

    def register(write: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = write(Code(context, builder, signature), *values)
            return context.get_dummy_value() if value is None else value

        type_callable(name or write)(lambda _context: result)
        lower_builtin(name or write, Lanes if name else types.Any, types.VarArg(types.Any))(lower)
        return write

    return register
