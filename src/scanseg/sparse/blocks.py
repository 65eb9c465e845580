"""The innermost loops of the CPU convolution, written as LLVM vectors so that their sums stay in registers.

LLVM splits a vector into whatever registers the target has, so only the bfloat16 instruction is tied to x86.
The intrinsics take addresses and sizes as plain integers. They are part of the cached kernels in cpu.py, and Numba
does not see edits to this file: delete __pycache__ after one.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic


def _target_features() -> set[str]:
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return set((binding.get_host_cpu_features().flatten() if chosen is None else chosen).split(","))


_FEATURES = _target_features()
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES
LANES = 16
# Thirty-two wide registers hold 8 rows of 32 sums; sixteen narrow ones hold 6 rows of 16.
ROWS, VECTORS, GRADIENT_ROWS = (8, 2, 8) if "+avx512f" in _FEATURES else (6, 1, 4)
COLUMNS = VECTORS * LANES

_I32, _I64, _F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()
_FLOATS, _WORDS = ir.VectorType(_F32, LANES), ir.VectorType(_I32, LANES)
Value = Any  # of llvmlite, which has no types


class _BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_BFloat(), 2 * LANES)


def _call(builder: ir.IRBuilder, name: str, *operands: Value) -> Value:
    kind = ir.FunctionType(_FLOATS, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _add_product(builder: ir.IRBuilder, total: Value, left: Value, right: Value) -> Value:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", left, right, total)


def _add_pair_products(builder: ir.IRBuilder, total: Value, left: Value, right: Value) -> Value:
    """Each 32-bit lane of the operands holds two bfloat16 numbers."""
    if HAS_BFLOAT16:
        halves = (builder.bitcast(operand, _PAIRS) for operand in (left, right))
        return _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", total, *halves)
    for widen, amount in (builder.shl, 16), (builder.and_, -1 << 16):
        words = (widen(builder.bitcast(operand, _WORDS), _WORDS([amount] * LANES)) for operand in (left, right))
        total = _add_product(builder, total, *(builder.bitcast(word, _FLOATS) for word in words))
    return total


def _row(builder: ir.IRBuilder, address: Value, row: Value, width: Value) -> Value:
    return builder.gep(builder.inttoptr(address, _F32.as_pointer()), [builder.mul(row, width)])


def _index(builder: ir.IRBuilder, address: Value, place: Value) -> Value:
    return builder.sext(builder.load(builder.gep(builder.inttoptr(address, _I32.as_pointer()), [place])), _I64)


def _vectors(builder: ir.IRBuilder, row: Value) -> list[Value]:
    return [builder.bitcast(builder.gep(row, [_I64(v * LANES)]), _FLOATS.as_pointer()) for v in range(VECTORS)]


def _sum_outer_products(
    builder: ir.IRBuilder, rows: int, steps: Value, operands: Callable[[Value], tuple[list[Value], Value]], add: Any
) -> list[list[Value]]:
    """sums[r] = Σ scalars[r] * vector over the steps, where operands(step) points to the scalars and the vector."""
    sums = [[cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(VECTORS)] for _ in range(rows)]
    with cgutils.for_range(builder, steps) as loop:
        scalars, row = operands(loop.index)
        vectors = [builder.load(pointer, align=4) for pointer in _vectors(builder, row)]
        for scalar, totals in zip(scalars, sums):
            one = builder.insert_element(_FLOATS(ir.Undefined), builder.load(scalar), _I32(0))
            splat = builder.shuffle_vector(one, one, _WORDS(None))
            for vector, total in zip(vectors, totals):
                builder.store(add(builder, builder.load(total), splat, vector), total)
    return sums


def _add_to_row(builder: ir.IRBuilder, row: Value, totals: list[Value]) -> None:
    for pointer, total in zip(_vectors(builder, row), totals):
        builder.store(builder.fadd(builder.load(pointer, align=4), builder.load(total)), pointer, align=4)


def _emit_forward(builder: ir.IRBuilder, arguments: list[Value], add: Any) -> None:
    """y[targets[r], :COLUMNS] += x[sources[r]] @ panel, for r below ROWS and `count`. All ROWS sources are read."""
    x, depth, panel, y, y_width, sources, targets, count = arguments
    x_rows = [_row(builder, x, _index(builder, sources, _I64(r)), depth) for r in range(ROWS)]

    def operands(step: Value) -> tuple[list[Value], Value]:
        return [builder.gep(row, [step]) for row in x_rows], _row(builder, panel, step, _I64(COLUMNS))

    for r, totals in enumerate(_sum_outer_products(builder, ROWS, depth, operands, add)):
        with builder.if_then(builder.icmp_signed(">", count, _I64(r)), likely=True):
            _add_to_row(builder, _row(builder, y, _index(builder, targets, _I64(r)), y_width), totals)


def _emit_gradient(builder: ir.IRBuilder, arguments: list[Value], add: Any) -> None:
    """out[:GRADIENT_ROWS, :COLUMNS] += x[sources, :GRADIENT_ROWS].T @ g[targets, :COLUMNS], over `count` pairs."""
    x, x_width, g, g_width, out, sources, targets, count = arguments

    def operands(step: Value) -> tuple[list[Value], Value]:
        x_row = _row(builder, x, _index(builder, sources, step), x_width)
        scalars = [builder.gep(x_row, [_I64(r)]) for r in range(GRADIENT_ROWS)]
        return scalars, _row(builder, g, _index(builder, targets, step), g_width)

    for r, totals in enumerate(_sum_outer_products(builder, GRADIENT_ROWS, count, operands, add)):
        _add_to_row(builder, _row(builder, out, _I64(r), g_width), totals)


def _emit_interleave(builder: ir.IRBuilder, arguments: list[Value]) -> None:
    """Two rows of bfloat16 numbers to one row of words, `vectors` * LANES long."""
    first, second, out, vectors = arguments
    halves = ir.VectorType(ir.IntType(16), LANES).as_pointer()
    with cgutils.for_range(builder, vectors) as loop:
        low, high = (builder.gep(builder.inttoptr(row, halves), [loop.index]) for row in (first, second))
        low, high = (builder.zext(builder.load(pointer, align=2), _WORDS) for pointer in (low, high))
        words = builder.or_(low, builder.shl(high, _WORDS([16] * LANES)))
        builder.store(words, builder.gep(builder.inttoptr(out, _WORDS.as_pointer()), [loop.index]), align=4)


def _block(emit: Callable[..., None], *settings: Any) -> Any:
    """An intrinsic that takes one tuple of integers."""

    def code(context: Any, builder: ir.IRBuilder, signature: Any, values: list[Value]) -> None:
        emit(builder, cgutils.unpack_tuple(builder, values[0]), *settings)

    return intrinsic(
        lambda typing_context, integers: (numba.void(numba.types.UniTuple(numba.intp, len(integers))), code)
    )


# In the paired forms, each 32-bit word of the operands holds two bfloat16 numbers from along the summed axis.
forward_block, paired_forward_block = _block(_emit_forward, _add_product), _block(_emit_forward, _add_pair_products)
gradient_block, paired_gradient_block = _block(_emit_gradient, _add_product), _block(_emit_gradient, _add_pair_products)
interleave_rows = _block(_emit_interleave)
