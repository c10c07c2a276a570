"""The vector loop of the sketch: whole-number products of a row's 8-bit codes with moves' 16-bit ones."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ._simd import I32, I64, Emitter, intrinsic

AT_ONCE = 4  # moves that one pass over a row serves
STEP = 32  # codes are padded to a multiple of this
ROW_FACTS = 4  # float64 values that stand before a row's codes


@intrinsic
def products(_: Any, screen: Any, row: Any, ahead: Any, places: Any) -> Any:
    """The products of a row with the moves at AT_ONCE places. Row `ahead` is fetched meanwhile."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts, kinds = cgutils.unpack_tuple(builder, values[0]), signature.args[0].types
        rows, codes = (context.make_array(kinds[i])(context, builder, parts[i]) for i in (0, 2))
        emit, wide = Emitter(context, builder, signature, values), ir.VectorType(I32, STEP)
        own, ahead = (builder.bitcast(emit.row(rows, one), cgutils.voidptr_t) for one in values[1:3])
        moves = [emit.row(codes, place) for place in cgutils.unpack_tuple(builder, values[3])]
        sums = [cgutils.alloca_once_value(builder, ir.VectorType(I32, STEP // 2)(None)) for _ in moves]
        emit.prefetch(ahead)
        with cgutils.for_range_slice(builder, I64(0), emit.size(codes, 1), I64(STEP)) as (column, _):
            offset = builder.add(column, I64(8 * ROW_FACTS))
            emit.prefetch(builder.gep(ahead, [offset]))
            part = builder.sext(emit.load(own, offset, STEP), wide)
            for move, total in zip(moves, sums, strict=True):
                terms = builder.mul(part, builder.sext(emit.load(move, column, STEP), wide))
                pairs = (emit.shuffle(terms, terms, list(range(first, STEP, 2))) for first in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*pairs)), total)  # one instruction
        totals = [emit.across(builder.load(total), builder.add) for total in sums]
        return context.make_tuple(builder, signature.return_type, totals)

    arguments = screen, types.int64, types.int64, types.UniTuple(types.int64, AT_ONCE)
    return types.UniTuple(types.int32, AT_ONCE)(*arguments), generate
