"""The vector loop of the sketch: whole-number products of a row's 8-bit codes with moves' 16-bit ones."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ._simd import I32, I64, Emitter, Whole, vector_loop

AT_ONCE = 4  # moves that one pass over a row serves
STEP = 32  # codes are padded to a multiple of this
ROW_FACTS = 4  # float64 values that stand before a row's codes


@vector_loop(*[Whole] * AT_ONCE)
def products(
    emit: Emitter, builder: Any, rows: Any, codes: Any, row: Whole, ahead: Whole, places: Any
) -> Any:
    """The products of a row with the moves at AT_ONCE places. Row `ahead` is fetched meanwhile."""
    own, ahead = (builder.bitcast(emit.row(rows, one), cgutils.voidptr_t) for one in (row, ahead))
    moves = [emit.row(codes, builder.sext(place, I64)) for place in cgutils.unpack_tuple(builder, places)]
    sums = [cgutils.alloca_once_value(builder, ir.VectorType(I32, STEP // 2)(None)) for _ in moves]
    wide = ir.VectorType(I32, STEP)
    emit.prefetch(ahead)
    with cgutils.for_range_slice(builder, I64(0), emit.size(codes, 1), I64(STEP)) as (column, _):
        offset = builder.add(column, I64(8 * ROW_FACTS))
        emit.prefetch(builder.gep(ahead, [offset]))
        part = builder.sext(emit.load(own, offset, STEP), wide)
        for move, total in zip(moves, sums, strict=True):
            terms = builder.mul(part, builder.sext(emit.load(move, column, STEP), wide))
            pairs = (emit.shuffle(terms, terms, list(range(first, STEP, 2))) for first in (0, 1))
            builder.store(builder.add(builder.load(total), builder.add(*pairs)), total)  # one instruction
    return [builder.sext(emit.across(builder.load(total), builder.add), I64) for total in sums]
