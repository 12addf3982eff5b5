"""Arithmetic on rows of sixteen weights in vector instructions, which numba does not use for so short a row."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
"""This many weights fill one cache line."""
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


@intrinsic
def add_scaled(_: Any, into: Any, target: Any, out_of: Any, source: Any, scale: Any) -> Any:
    """`into[target] += scale * out_of[source]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        added = code.scaled(code.row(2, arguments[3]), arguments[4])
        row = code.row(0, arguments[1])
        builder.store(builder.fadd(builder.load(row, align=4), added, flags=_FUSED), row, align=4)

    return types.void(into, types.int64, out_of, types.int64, types.float32), generate


@intrinsic
def set_scaled(_: Any, into: Any, target: Any, out_of: Any, source: Any, scale: Any) -> Any:
    """`into[target] = scale * out_of[source]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        builder.store(code.scaled(code.row(2, arguments[3]), arguments[4]), code.row(0, arguments[1]), align=4)

    return types.void(into, types.int64, out_of, types.int64, types.float32), generate


@intrinsic
def set_sum(_: Any, into: Any, target: Any, out_of: Any, sources: Any, scales: Any, first: Any, last: Any) -> Any:
    """`into[target] = scales[first:last] @ out_of[sources[first:last]]`, with the sum kept in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code = _Code(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, ir.Constant(_VECTOR, None))
        with cgutils.for_range(builder, arguments[6], start=arguments[5]) as loop:
            source = builder.zext(code.entry(3, loop.index), ir.IntType(64))
            added = code.scaled(code.row(2, source), code.entry(4, loop.index))
            builder.store(builder.fadd(builder.load(total), added, flags=_FUSED), total)
        builder.store(builder.load(total), code.row(0, arguments[1]), align=4)

    return types.void(into, types.int64, out_of, sources, scales, types.int64, types.int64), generate


class _Code:
    """Writes the instructions of one call. An array is named by its position among the call's arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.data = {
            at: context.make_array(kind)(context, builder, arguments[at]).data
            for at, kind in enumerate(signature.args)
            if isinstance(kind, types.Array)
        }

    def entry(self, array: int, index: Any) -> Any:
        return self.builder.load(self.builder.gep(self.data[array], [index]))

    def row(self, array: int, index: Any) -> Any:
        """The address of a row."""
        return self.builder.gep(self.builder.bitcast(self.data[array], _VECTOR.as_pointer()), [index])

    def scaled(self, row: Any, scale: Any) -> Any:
        scales = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(LANES):
            scales = self.builder.insert_element(scales, scale, ir.IntType(32)(lane))
        return self.builder.fmul(scales, self.builder.load(row, align=4), flags=_FUSED)
