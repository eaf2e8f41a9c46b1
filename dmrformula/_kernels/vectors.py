"""Vector instructions on rows of topics, in portable LLVM. The package has no other intrinsics.

Topic k lives in lane k % 8 of block k // 8. `accumulate` leaves each lane's running total of
probability mass after every block. A draw then picks a lane by the last totals, and a block by
that lane's running totals, so nothing is ever summed across a whole row.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Any = _intrinsic  # callers omit the typing context, which mypy cannot know
LANES = 8
SPAN = 4  # very wide rows keep one running total for this many blocks
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_FUSE = ("contract",)


class _Arrays:
    """Vector loads and stores on an intrinsic's array arguments, named by position."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.data = {
            position: context.make_array(kind)(context, builder, arguments[position]).data
            for position, kind in enumerate(signature.args)
            if isinstance(kind, types.Array)
        }

    def _pointer(self, array: int, at: Any) -> Any:
        element = self.builder.gep(self.data[array], [at])
        vector = ir.VectorType(self.data[array].type.pointee, LANES)
        return self.builder.bitcast(element, vector.as_pointer())

    def load(self, array: int, at: Any) -> Any:
        return self.builder.load(self._pointer(array, at), align=2)

    def store(self, array: int, at: Any, vector: Any) -> None:
        self.builder.store(vector, self._pointer(array, at), align=2)


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(_INTS, order))


def _spread(builder: Any, value: Any) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, LANES), None)
    vector = builder.insert_element(vector, value, _I32(0))
    return _shuffle(builder, vector, vector, [0] * LANES)


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose 8 x 8 in three rounds whose shuffles are single instructions on x86."""
    for gap, low, shift in (
        (2, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (1, [0, 8, 1, 9, 4, 12, 5, 13], 2),
        (4, [0, 1, 2, 3, 8, 9, 10, 11], 4),
    ):
        for i in (i for i in range(LANES) if not i & gap):
            pair = rows[i], rows[i + gap]
            rows[i] = _shuffle(builder, *pair, low)
            rows[i + gap] = _shuffle(builder, *pair, [lane + shift for lane in low])
    return rows


def _accumulator(span: int) -> Any:
    """An intrinsic that stores the running totals after every `span` blocks."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _Arrays(context, builder, signature, arguments)
        _, row, beta, _, weights, totals, spans = arguments
        beta = _spread(builder, beta)

        def mass(at: Any) -> Any:
            counts = arrays.load(0, builder.add(row, at))
            if counts.type != _FLOATS:
                counts = builder.sitofp(builder.zext(counts, _INTS), _FLOATS)
            weight = arrays.load(3, builder.add(weights, at))
            return builder.fmul(builder.fadd(counts, beta), weight, flags=_FUSE)

        running = cgutils.alloca_once_value(builder, ir.Constant(_FLOATS, [-0.0] * LANES))
        with cgutils.for_range(builder, spans) as loop:
            first = builder.mul(loop.index, _I64(span * LANES))
            own = mass(first)
            for block in range(1, span):
                own = builder.fadd(own, mass(builder.add(first, _I64(block * LANES))), flags=_FUSE)
            builder.store(builder.fadd(builder.load(running), own, flags=_FUSE), running)
            at = builder.add(totals, builder.mul(loop.index, _I64(LANES)))
            arrays.store(3, at, builder.load(running))
        return context.get_dummy_value()

    @intrinsic
    def accumulate(_, table, row, beta, scratch, weights, totals, spans):  # type: ignore[no-untyped-def]
        """Fill scratch[totals:] with running totals of (table[row:] + beta) * scratch[weights:]."""
        index = types.int64
        return types.void(table, index, types.float32, scratch, index, index, index), generate

    return accumulate


accumulate, accumulate_spans = _accumulator(1), _accumulator(SPAN)


@intrinsic
def accumulate_listed(_, topics, counts, first, blocks, leaving, scratch, totals):  # type: ignore[no-untyped-def]
    """As `accumulate`, for counts[first:] * scratch[topics[first:]].

    On the way, one is taken from the count of the topic `leaving`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _Arrays(context, builder, signature, arguments)
        _, _, first, blocks, leaving, _, totals = arguments
        leaving = _spread(builder, leaving)
        running = cgutils.alloca_once_value(builder, ir.Constant(_FLOATS, [-0.0] * LANES))
        with cgutils.for_range(builder, blocks) as loop:
            offset = builder.mul(loop.index, _I64(LANES))
            at, weights = builder.add(first, offset), ir.Constant(_FLOATS, None)
            # Single loads beat the gather instruction on most processors.
            for lane in range(LANES):
                topic = builder.load(builder.gep(arrays.data[0], [builder.add(at, _I64(lane))]))
                weight = builder.load(builder.gep(arrays.data[5], [builder.zext(topic, _I64)]))
                weights = builder.insert_element(weights, weight, _I32(lane))
            found = builder.icmp_signed("==", builder.zext(arrays.load(0, at), _INTS), leaving)
            counts = builder.add(arrays.load(1, at), builder.sext(found, _INTS))
            arrays.store(1, at, counts)
            mass = builder.fmul(builder.sitofp(counts, _FLOATS), weights, flags=_FUSE)
            builder.store(builder.fadd(builder.load(running), mass, flags=_FUSE), running)
            arrays.store(5, builder.add(totals, offset), builder.load(running))
        return context.get_dummy_value()

    index = types.int64
    return types.void(topics, counts, index, index, types.int32, scratch, index), generate


@intrinsic
def pick_lanes(_, scratch, totals, stride, integers, bits, lanes, rests):  # type: ignore[no-untyped-def]
    """Pick a lane for each of 8 draws, whose lane totals lie `stride` apart from `totals`.

    `bits`, `lanes` and `rests` are offsets in `integers`: of the random bits, and of the results.
    A rest is how far the draw reaches into its lane, as the bits of a float.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _Arrays(context, builder, signature, arguments)
        _, totals, stride, _, bits, lanes, rests = arguments
        starts = [builder.add(totals, builder.mul(stride, _I64(j))) for j in range(LANES)]
        running = _transpose(builder, [arrays.load(0, start) for start in starts])
        for lane in range(1, LANES):
            running[lane] = builder.fadd(running[lane - 1], running[lane])
        high = builder.lshr(arrays.load(3, bits), ir.Constant(_INTS, [8] * LANES))
        scale = ir.Constant(_FLOATS, [2.0**-24] * LANES)
        target = builder.fmul(running[-1], builder.fmul(builder.sitofp(high, _FLOATS), scale))
        picked, before = ir.Constant(_INTS, None), ir.Constant(_FLOATS, None)
        for total in running[:-1]:
            passed = builder.fcmp_ordered("<=", total, target)
            picked = builder.add(picked, builder.zext(passed, _INTS))
            before = builder.select(passed, total, before)
        arrays.store(3, lanes, picked)
        arrays.store(3, rests, builder.bitcast(builder.fsub(target, before), _INTS))
        return context.get_dummy_value()

    index = types.int64
    return types.void(scratch, index, index, integers, index, index, index), generate


@intrinsic
def pick_block(_, integers, lane, rest, blocks):  # type: ignore[no-untyped-def]
    """Bisect the running totals at integers[lane::8]; return 8 times the first block past `rest`.

    Floats that are not negative order as their bits do, and integer comparisons are cheaper.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, lane, rest, blocks = arguments
        first = builder.gep(_Arrays(context, builder, signature, arguments).data[0], [lane])

        def total_before(offset: Any) -> Any:
            return builder.load(builder.gep(first, [builder.sub(offset, _I64(LANES))]))

        # Rounding may leave the rest at the lane's whole mass, which would reach into padding.
        most = builder.sub(total_before(builder.mul(blocks, _I64(LANES))), _I32(1))
        rest = builder.select(builder.icmp_signed("<", rest, most), rest, most)
        found = cgutils.alloca_once_value(builder, _I64(0))
        left = cgutils.alloca_once_value(builder, blocks)
        leading_zeros = builder.ctlz(builder.sub(blocks, _I64(1)), cgutils.false_bit)
        with cgutils.for_range(builder, builder.sub(_I64(64), leading_zeros)):
            half = builder.lshr(builder.load(left), _I64(1))
            middle = builder.add(builder.load(found), builder.mul(half, _I64(LANES)))
            passed = builder.icmp_signed("<=", total_before(middle), rest)
            choice = builder.select(passed, middle, builder.load(found))
            choice.set_metadata("unpredictable", builder.module.add_metadata([]))  # no branch
            builder.store(choice, found)
            builder.store(builder.sub(builder.load(left), half), left)
        return builder.load(found)

    return types.int64(integers, types.int64, types.int32, types.int64), generate


@intrinsic
def add_gradient(_, own, at, other, other_at, count, out, blocks):  # type: ignore[no-untyped-def]
    """Add to out[at:] the gradient of ``count * log(own[at:] @ other[other_at:])`` in own[at:]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = _Arrays(context, builder, signature, arguments)
        _, at, _, other_at, count, _, blocks = arguments

        def places(block: Any) -> list[Any]:
            return [builder.add(first, builder.mul(block, _I64(LANES))) for first in (at, other_at)]

        total = cgutils.alloca_once_value(builder, ir.Constant(_FLOATS, [-0.0] * LANES))
        with cgutils.for_range(builder, blocks) as loop:
            here, there = places(loop.index)
            product = builder.fmul(arrays.load(0, here), arrays.load(2, there), flags=_FUSE)
            builder.store(builder.fadd(builder.load(total), product, flags=_FUSE), total)
        dot = builder.load(total)
        for gap in (4, 2, 1):
            dot = builder.fadd(dot, _shuffle(builder, dot, dot, [i ^ gap for i in range(LANES)]))
        ratio = builder.fdiv(_spread(builder, count), dot)
        with cgutils.for_range(builder, blocks) as loop:
            here, there = places(loop.index)
            step = builder.fmul(ratio, arrays.load(2, there), flags=_FUSE)
            arrays.store(5, here, builder.fadd(arrays.load(5, here), step, flags=_FUSE))
        return context.get_dummy_value()

    index = types.int64
    return types.void(own, index, other, index, types.float32, out, index), generate


@intrinsic
def prefetch(_, array, at, size):  # type: ignore[no-untyped-def]
    """Start loading array[at:at + size] into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = _Arrays(context, builder, signature, arguments).data[0]
        per_line, byte = 512 // array.dtype.bitwidth, ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        lines = builder.udiv(builder.add(arguments[2], _I64(per_line - 1)), _I64(per_line))
        with cgutils.for_range(builder, lines) as loop:
            at = builder.add(arguments[1], builder.mul(loop.index, _I64(per_line)))
            address = builder.bitcast(builder.gep(data, [at]), byte)
            builder.call(hint, [address, _I32(1), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), generate
