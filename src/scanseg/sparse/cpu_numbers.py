"""Reading and writing float32 or bfloat16 in a kernel. NumPy has no bfloat16, so arrays hold its bits as uint16.

These are part of other files' cached kernels, and Numba does not see edits here: delete __pycache__ after one.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from scanseg.compiled import kernel

_BFLOAT16, _WORD = ir.IntType(16), ir.IntType(32)
_intrinsic: Callable[[Any], Any] = intrinsic  # its own type counts the typing context as an argument


def _pointer(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, place: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [place])


@_intrinsic
def load(typing_context: Any, array: Any, place: Any) -> Any:
    """The float32 at a place in a contiguous array, counted as if it were flat."""

    def code(context: Any, builder: ir.IRBuilder, signature: Any, values: list[Any]) -> Any:
        value = builder.load(_pointer(context, builder, array, *values))
        if value.type == _BFLOAT16:
            value = builder.bitcast(builder.shl(builder.zext(value, _WORD), _WORD(16)), ir.FloatType())
        return value

    return numba.float32(array, numba.intp), code


@_intrinsic
def store(typing_context: Any, array: Any, place: Any, value: Any) -> Any:
    """The reverse of `load`. It rounds to the nearest bfloat16, and to even on a tie."""

    def code(context: Any, builder: ir.IRBuilder, signature: Any, values: list[Any]) -> None:
        pointer, value = _pointer(context, builder, array, *values[:2]), values[2]
        if array.dtype == numba.uint16:
            bits = builder.bitcast(value, _WORD)
            half_step = builder.add(_WORD(0x7FFF), builder.and_(builder.lshr(bits, _WORD(16)), _WORD(1)))
            value = builder.trunc(builder.lshr(builder.add(bits, half_step), _WORD(16)), _BFLOAT16)
        builder.store(value, pointer)

    return numba.void(array, numba.intp, numba.float32), code


@_intrinsic
def add_octets(typing_context: Any, target: Any, sources: Any) -> Any:
    """Add the eight float32 numbers at each of a tuple of addresses to those at one. Numba would go one by one."""

    def code(context: Any, builder: ir.IRBuilder, signature: Any, values: list[Any]) -> None:
        octet = ir.VectorType(ir.FloatType(), 8).as_pointer()
        pointers = [builder.inttoptr(at, octet) for at in (values[0], *cgutils.unpack_tuple(builder, values[1]))]
        total = functools.reduce(builder.fadd, [builder.load(pointer, align=4) for pointer in pointers])
        builder.store(total, pointers[0], align=4)

    return numba.void(numba.intp, numba.types.UniTuple(numba.intp, len(sources))), code


@kernel
def convert(start: int, stop: int, source: np.ndarray, target: np.ndarray) -> None:
    """Copy these rows to a matrix of either type, as far as both are wide."""
    run = max(1, stop - start) if source.shape[1] == target.shape[1] else 1  # one long loop beats many short ones
    for row in range(start, stop, run):
        for place in range(run * min(source.shape[1], target.shape[1])):
            store(target, row * target.shape[1] + place, load(source, row * source.shape[1] + place))
