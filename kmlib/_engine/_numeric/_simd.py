"""The vector loops that Numba does not find by itself, in LLVM IR that any processor can run.

Rows are padded with zeros to a multiple of VECTOR_BYTES, so these loops have no remainders.
"""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Signature, signature
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

VECTOR_BYTES = 32
TILE = 8  # rows measured together
_WIDE_BYTES = 192  # shorter rows gain nothing from long vectors
WORD = 64  # bounds tested together
SHRINK = 1.0 - 2.0**-22  # keeps a bound a bound when it is rounded to float32

intrinsic: Any = extending.intrinsic  # callers omit the first argument, which a type checker cannot know
I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
# By lane count, stages that each halve a list of vectors: lanes of a pair, and the offset of those to add.
# Adding adjacent lanes first would compile to horizontal adds, which are slow.
_FOLDS = {
    8: [([0, 8, 1, 9, 4, 12, 5, 13], 2), ([0, 1, 8, 9, 4, 5, 12, 13], 2), ([0, 1, 2, 3, 8, 9, 10, 11], 4)],
    4: [([0, 4, 2, 6], 1), ([0, 1, 4, 5], 2)],
}


# What a vector loop converts an argument to. `Real` is the type of its first array.
Whole = Annotated[Any, types.int64]
Hash = Annotated[Any, types.uint64]
Double = Annotated[Any, types.float64]
Real = Annotated[Any, None]


def vector_loop(*results: Any) -> Callable[[Callable], Any]:
    """Make a function that writes IR callable from kernels, which leave out its first two arguments."""

    def declare(write: Callable) -> Any:
        parameters = list(signature(write).parameters.values())

        @wraps(write)
        def typed(_: Any, *given: Any) -> Any:
            def converted(annotation: Any, kind: Any = None) -> Any:
                return kind if annotation is Any else annotation.__metadata__[0] or given[0].dtype

            def generate(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
                emit = Emitter(context, builder, kinds)
                result = write(emit, builder, *map(emit.opened, kinds.args, values))
                return context.make_tuple(builder, kinds.return_type, result) if len(results) > 1 else result

            returned = list(map(converted, results)) or [types.void]
            returns = types.Tuple(returned) if len(returned) > 1 else returned[0]
            return returns(*map(converted, (each.annotation for each in parameters[2:]), given)), generate

        typed.__signature__ = Signature(parameters[1:])  # type: ignore[attr-defined]
        return intrinsic(typed)

    return declare


class Emitter:
    """Short names for the IR builder's vector operations, in a loop whose arguments have these `kinds`."""

    def __init__(self, context: Any, builder: Any, kinds: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, kinds.args
        self.has_long_vectors = "+avx512f" in context.codegen().magic_tuple()[2]  # and so 32 registers

    @property
    def limits(self) -> Any:
        """Those of the first array's floats."""
        return np.finfo(self.kinds[0].dtype.name)

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES * 8 // self.limits.bits

    @property
    def underflow_doubt(self) -> float:
        """How wrong a distance can be because its squares underflow."""
        return float(4096 * np.sqrt(self.limits.tiny))

    def opened(self, kind: Any, value: Any) -> Any:
        """An argument, with an array's fields as attributes."""
        is_array = isinstance(kind, types.Array)
        return self.context.make_array(kind)(self.context, self.builder, value) if is_array else value

    def size(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array.shape, axis)

    def row(self, array: Any, index: Any) -> Any:
        return self.builder.gep(array.data, [self.builder.mul(index, self.size(array, 1))])

    def listed_row(self, array: Any, indices: Any, position: Any) -> Any:
        return self.row(array, self.builder.sext(self.item(indices.data, position), I64))

    def item(self, pointer: Any, offset: Any) -> Any:
        return self.builder.load(self.builder.gep(pointer, [offset]))

    def gathered(self, pointer: Any, offsets: list[Any]) -> Any:
        """A vector of the items at these offsets."""
        vector = ir.VectorType(pointer.type.pointee, len(offsets))(None)
        for lane, offset in enumerate(offsets):
            vector = self.builder.insert_element(vector, self.item(pointer, offset), I32(lane))
        return vector

    def _vector_at(self, pointer: Any, offset: Any, lanes: int) -> Any:
        kind = ir.VectorType(pointer.type.pointee, lanes)
        return self.builder.bitcast(self.builder.gep(pointer, [offset]), kind.as_pointer())

    def load(self, pointer: Any, offset: Any, lanes: int) -> Any:
        return self.builder.load(self._vector_at(pointer, offset, lanes), align=1)

    def store(self, vector: Any, pointer: Any, offset: Any) -> None:
        self.builder.store(vector, self._vector_at(pointer, offset, vector.type.count), align=1)

    def shuffle(self, left: Any, right: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(left, right, ir.VectorType(I32, len(lanes))(lanes))

    def splat(self, value: Any, lanes: int) -> Any:
        vector = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
        return self.shuffle(vector, vector, [0] * lanes)

    def math(self, name: str, *vectors: Any) -> Any:
        kind = vectors[0].type
        name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, signature, name), vectors
        )

    def lesser(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered("<", left, right), left, right)

    def least(self, left: Any, right: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", left, right), left, right)

    def add_square(self, gap: Any, total: Any) -> None:
        self.builder.store(self.math("fmuladd", gap, gap, self.builder.load(total)), total)

    def across(self, vector: Any, combine: Any) -> Any:
        """Combine the lanes of a vector into one value."""
        while (half := vector.type.count // 2) > 0:
            vector = combine(*(self.shuffle(vector, vector, list(range(i, i + half))) for i in (0, half)))
        return self.builder.extract_element(vector, I32(0))

    def transposed(self, vectors: list[Any]) -> list[Any]:
        """The columns of a square matrix, from its rows."""
        groups = [vectors]
        for lanes, step in _FOLDS[len(vectors)]:
            groups = [
                [
                    self.shuffle(a, b, [i + offset for i in lanes])
                    for a, b in zip(group[::2], group[1::2], strict=True)
                ]
                for group in groups
                for offset in (0, step)
            ]
        return [group[0] for group in groups[::2] + groups[1::2]]  # the last fold splits the two halves

    def prefetch(self, pointer: Any, nearness: int = 3) -> None:
        """With a `nearness` of 2, the line stays out of the innermost cache."""
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
        function = cgutils.get_or_insert_function(self.builder.module, signature, "llvm.prefetch.p0")
        self.builder.call(
            function, [self.builder.bitcast(pointer, cgutils.voidptr_t), I32(0), I32(nearness), I32(1)]
        )

    def squared_gaps(
        self, points: list[Any], others: list[Any], width: Any, fetch: Callable[[Any], None], long: bool
    ) -> list[list[Any]]:
        """For each of `points` and each of `others`, a vector whose lanes add up to their squared distance.

        `fetch(column)` is called at each step. With `long` vectors, a step takes two of VECTOR_BYTES.
        """
        builder, real = self.builder, points[0].type.pointee
        lanes = VECTOR_BYTES // (8 if real == F64 else 4)
        step, halves = lanes << long, (list(range(lanes)), list(range(lanes, 2 * lanes)))
        sums = [
            [cgutils.alloca_once_value(builder, ir.VectorType(real, step)(None)) for _ in others]
            for _ in points
        ]

        def add(load: Callable[[Any], Any]) -> None:
            parts = list(map(load, points))
            for place, other in enumerate(map(load, others)):
                for part, totals in zip(parts, sums, strict=True):
                    self.add_square(builder.fsub(part, other), totals[place])

        whole = builder.and_(width, I64(-step))
        with cgutils.for_range_slice(builder, I64(0), whole, I64(step)) as (column, _):
            fetch(column)
            add(lambda row: self.load(row, column, step))
        if not long:
            return [list(map(builder.load, totals)) for totals in sums]
        with builder.if_then(builder.icmp_signed("<", whole, width)):
            zero = ir.VectorType(real, lanes)(None)
            add(lambda row: self.shuffle(self.load(row, whole, lanes), zero, halves[0] + halves[1]))
        return [
            [
                builder.fadd(*(self.shuffle(total, total, half) for half in halves))
                for total in map(builder.load, totals)
            ]
            for totals in sums
        ]

    def totals(self, vectors: list[Any]) -> Any:
        """One vector that holds the sum of each of TILE vectors."""
        for lanes, step in _FOLDS[vectors[0].type.count]:
            vectors = [
                self.builder.fadd(self.shuffle(a, b, lanes), self.shuffle(a, b, [i + step for i in lanes]))
                for a, b in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0] if len(vectors) == 1 else self.shuffle(vectors[0], vectors[1], list(range(TILE)))


@vector_loop()
def nearest_in_tile(
    emit: Emitter,
    builder: Any,
    X: Any,
    rows: Any,
    at: Whole,
    centres: Any,
    error: Real,
    nearest: Any,
    margins: Any,
) -> None:
    """Find the nearest centre of X[rows[at : at + TILE]], and a lower bound on each row's margin.

    `error` is the relative rounding error of a distance. The next TILE rows are fetched meanwhile.
    Summing squared differences, unlike expanding the square, keeps that error relative for any offset.
    """
    real = X.data.type.pointee

    def listed_row(position: Any) -> Any:
        return emit.listed_row(X, rows, builder.add(at, position))

    def constant(value: float) -> Any:
        return emit.splat(real(float(value)), TILE)

    tile = [listed_row(I64(i)) for i in range(TILE)]
    best, second = (cgutils.alloca_once_value(builder, constant(emit.limits.max)) for _ in range(2))
    label = cgutils.alloca_once_value(builder, ir.VectorType(I32, TILE)(None))
    k, width = emit.size(centres, 0), emit.size(X, 1)

    def measure(start: Any, stop: Any, at_once: int) -> None:
        with cgutils.for_range_slice(builder, start, stop, I64(at_once)) as (first, _):
            numbers = [builder.add(first, I64(i)) for i in range(at_once)]
            ahead = [listed_row(builder.or_(builder.and_(one, I64(TILE - 1)), I64(TILE))) for one in numbers]

            def fetch(column: Any) -> None:
                for row in ahead:
                    emit.prefetch(builder.gep(row, [column]), 2 if at_once > 1 else 3)

            points = [emit.row(centres, number) for number in numbers]
            for number, sums in zip(
                numbers, emit.squared_gaps(points, tile, width, fetch, at_once > 1), strict=True
            ):
                distance, leader = emit.totals(sums), builder.load(best)
                closer = builder.fcmp_ordered("<", distance, leader)
                index = emit.splat(builder.trunc(number, I32), TILE)
                builder.store(builder.select(closer, index, builder.load(label)), label)
                loser = builder.select(closer, leader, distance)
                builder.store(emit.lesser(loser, builder.load(second)), second)
                builder.store(emit.lesser(distance, leader), best)

    paired = I64(0)
    if emit.has_long_vectors:  # two centres at a time halve the loads
        wide = builder.icmp_signed(">=", width, I64(emit.lanes * _WIDE_BYTES // VECTOR_BYTES))
        paired = builder.select(wide, builder.and_(k, I64(-2)), I64(0))
        measure(I64(0), paired, 2)
    measure(paired, k, 1)
    near, far = (emit.math("sqrt", builder.load(squared)) for squared in (best, second))
    doubt = builder.fmul(builder.fadd(near, far), emit.splat(error, TILE))
    doubt = builder.fadd(doubt, constant(emit.underflow_doubt))
    emit.store(builder.fsub(builder.fsub(far, near), doubt), margins.data, at)
    emit.store(builder.load(label), nearest.data, at)


@vector_loop(Whole)
def spent_mask(emit: Emitter, builder: Any, bounds: Any, at: Whole, limit: Real) -> Any:
    """One bit for each of bounds[at : at + WORD], set unless the bound exceeds `limit`."""
    spent = builder.fcmp_unordered("<=", emit.load(bounds.data, at, WORD), emit.splat(limit, WORD))
    return builder.bitcast(spent, I64)


@vector_loop(Whole)
def lowest_bit(emit: Emitter, builder: Any, mask: Whole) -> Any:
    """The position of the lowest set bit of a mask; WORD if there is none."""
    return builder.cttz(mask, cgutils.false_bit)


@vector_loop()
def fetch_ends(emit: Emitter, builder: Any, X: Any, row: Whole) -> None:
    """Ask for a row's first and last value to be brought into the cache: all of a narrow row."""
    for column in (I64(0), builder.sub(emit.size(X, 1), I64(1))):
        emit.prefetch(builder.gep(emit.row(X, row), [column]))


@vector_loop(Whole)
def count_bits(emit: Emitter, builder: Any, mask: Whole) -> Any:
    return builder.ctpop(mask)


@vector_loop()
def inherit(
    emit: Emitter,
    builder: Any,
    old_bounds: Any,
    old_labels: Any,
    lost: Any,
    at: Whole,
    bounds: Any,
    labels: Any,
) -> None:
    """Copy WORD labels from `at` on, and their bounds less the margin that each label has lost."""
    real = bounds.data.type.pointee
    with cgutils.for_range_slice(builder, at, builder.add(at, I64(WORD)), I64(TILE)) as (first, _):
        known = (emit.item(old_labels.data, builder.add(first, I64(lane))) for lane in range(TILE))
        losses = emit.gathered(lost.data, [builder.zext(label, I64) for label in known])
        left = builder.fsub(emit.load(old_bounds.data, first, TILE), losses)
        emit.store(builder.fmul(left, emit.splat(real(SHRINK), TILE)), bounds.data, first)
        emit.store(emit.load(old_labels.data, first, TILE), labels.data, first)


@vector_loop(Real, Real)
def copy_padded(emit: Emitter, builder: Any, source: Any, target: Any, start: Whole, stop: Whole) -> Any:
    """Copy rows start..stop, padding them. Returns their least non-zero and their largest magnitude.

    Magnitudes order as their bits do, with NaN on top, so integer comparisons find both.
    """
    n_bits, lanes, bits = emit.limits.bits, emit.lanes, ir.IntType(emit.limits.bits)
    infinity = int(np.array(np.inf, emit.limits.dtype).view(f"u{n_bits // 8}"))
    real, integers = source.data.type.pointee, ir.VectorType(bits, lanes)
    least = cgutils.alloca_once_value(builder, integers([infinity - 1] * lanes))
    most = cgutils.alloca_once_value(builder, integers(None))

    def outer(order: str, old: Any, value: Any) -> Any:
        return builder.select(builder.icmp_unsigned(order, value, old), value, old)

    def put(vector: Any, row: Any, column: Any) -> None:
        emit.store(vector, emit.row(target, row), column)
        magnitude = builder.bitcast(emit.math("fabs", vector), integers)
        below = builder.sub(magnitude, integers([1] * lanes))  # zero wraps to the top
        builder.store(outer("<", builder.load(least), below), least)
        builder.store(outer(">", builder.load(most), magnitude), most)

    last = builder.sub(emit.size(target, 1), I64(lanes))
    filled = emit.splat(builder.sub(emit.size(source, 1), last), lanes)
    wanted = builder.icmp_signed("<", ir.VectorType(I64, lanes)(list(range(lanes))), filled)
    tail = cgutils.alloca_once_value(builder, ir.VectorType(real, lanes)(None))
    with cgutils.for_range(builder, stop, start=start) as each:
        values = emit.row(source, each.index)
        with cgutils.for_range_slice(builder, I64(0), last, I64(lanes)) as (column, _):
            put(emit.load(values, column, lanes), each.index, column)
        # The last vector reads on into the next rows; near the end of the source it must not.
        inside = builder.icmp_signed("<", builder.add(each.index, I64(lanes)), emit.size(source, 0))
        with builder.if_else(inside, likely=True) as (whole, piecewise):
            with whole:
                ending = emit.load(values, last, lanes)
                put(builder.select(wanted, ending, ending.type(None)), each.index, last)
            with piecewise:
                count = builder.sub(emit.size(source, 1), last)
                cgutils.raw_memcpy(builder, tail, builder.gep(values, [last]), count, n_bits // 8)
                put(builder.load(tail), each.index, last)
    smallest = builder.add(emit.across(builder.load(least), partial(outer, "<")), bits(1))
    largest = emit.across(builder.load(most), partial(outer, ">"))
    return builder.bitcast(smallest, real), builder.bitcast(largest, real)


def _depositor(rounding_error: bool) -> Any:
    @vector_loop()
    def deposit(
        emit: Emitter, builder: Any, X: Any, row: Whole, factor: Double, splitters: Any, sums: Any,
        cluster: Whole,
    ) -> None:  # fmt: skip
        lanes, n_limbs, width = emit.lanes, emit.size(sums, 1), emit.size(sums, 2)
        source, factor = emit.row(X, row), emit.splat(factor, lanes)
        target = builder.gep(sums.data, [builder.mul(cluster, builder.mul(n_limbs, width))])

        def add(piece: Any, limb: Any, column: Any) -> None:
            offset = builder.add(builder.mul(limb, width), column)
            emit.store(builder.fadd(emit.load(target, offset, lanes), piece), target, offset)

        def each_column(last: Any) -> None:
            with cgutils.for_range_slice(builder, I64(0), emit.size(X, 1), I64(lanes)) as (column, _):
                value = builder.fpext(emit.load(source, column, lanes), factor.type)
                term = builder.fmul(value, factor)
                if rounding_error:
                    term = emit.math("fma", value, factor, builder.fneg(term))
                rest = cgutils.alloca_once_value(builder, term)
                with cgutils.for_range(builder, last) as limb:
                    splitter = emit.splat(emit.item(splitters.data, limb.index), lanes)
                    piece = builder.fsub(builder.fadd(builder.load(rest), splitter), splitter)
                    builder.store(builder.fsub(builder.load(rest), piece), rest)
                    add(piece, limb.index, column)
                add(builder.load(rest), last, column)

        for usual in (1, 2):  # a constant count lets the compiler drop the loop over limbs
            with builder.if_then(builder.icmp_signed("==", n_limbs, I64(usual))):
                each_column(I64(usual - 1))
        with builder.if_then(builder.icmp_signed(">", n_limbs, I64(2))):
            each_column(builder.sub(n_limbs, I64(1)))

    return deposit


# Add factor * X[row], rounded to float64, to the limbs sums[cluster]; and add what that rounding lost.
deposit_product, deposit_rounding_error = _depositor(False), _depositor(True)


@vector_loop(Double)
def fma(emit: Emitter, builder: Any, a: Double, b: Double, c: Double) -> Any:
    """a * b + c with one rounding, as IEEE 754 defines it."""
    return builder.fma(a, b, c)


@intrinsic(prefer_literal=True)
def on_stack(_: Any, size: Any, dtype: Any) -> Any:
    """An uninitialised array of a constant size in the caller's stack frame."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item, array = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
        data, stride = cgutils.alloca_once(builder, item, size.literal_value), context.get_abi_sizeof(item)
        populate_array(array, data, [I64(size.literal_value)], [I64(stride)], stride, None)
        return array._getvalue()

    return kind(size, dtype), generate
