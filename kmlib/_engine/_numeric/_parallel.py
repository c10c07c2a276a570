"""Running a kernel once for each thread.

`prange` would compile the kernel a second time, and plan a schedule on every call. Here one compiled body
serves any number of threads, through the entry that all of Numba's threading layers offer.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ._simd import intrinsic

_POINTER, _SIZE = cgutils.voidptr_t, cgutils.intp_t
# The pool hands a task one address, a count and a step; the address stands for the first part's number.
_TASK = ir.FunctionType(ir.VoidType(), [_POINTER] * 4)
_POOL = ir.FunctionType(ir.VoidType(), [_POINTER] * 5 + [_SIZE] * 3)


@intrinsic
def in_parts(typing: Any, kernel: Any, n_parts: Any, arguments: Any) -> Any:
    """Call `kernel(part, *arguments)` for each part, in threads if there are several.

    The kernel returns nothing, or a tuple of counts. Those are added up.
    """
    each = kernel.get_call_type(typing, (types.intp, *arguments), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counted = each.return_type != types.none
        zeros = context.get_constant_null(each.return_type)
        shared = cgutils.alloca_once_value(
            builder, cgutils.make_anonymous_struct(builder, [zeros, values[2]])
        )
        compiled = kernel.dispatcher.overloads[each.args]
        context.add_linking_libs([compiled.library])

        task = ir.Function(builder.module, _TASK, builder.module.get_unique_name("task"))
        task.linkage = "internal"
        task.attributes.add("noinline")
        inside = ir.IRBuilder(task.append_basic_block())
        first, count = (inside.load(inside.bitcast(task.args[i], _SIZE.as_pointer())) for i in (0, 1))
        found = inside.bitcast(task.args[3], shared.type)
        with cgutils.for_range(inside, count) as loop:
            given = cgutils.unpack_tuple(inside, inside.load(cgutils.gep_inbounds(inside, found, 0, 1)))
            _, counts = context.call_internal_no_propagate(
                inside, compiled.fndesc, each, [inside.add(first, loop.index), *given]
            )
            for i, value in enumerate(cgutils.unpack_tuple(inside, counts) if counted else ()):
                inside.atomic_rmw("add", cgutils.gep_inbounds(inside, found, 0, 0, i), value, "monotonic")
        inside.ret_void()

        places = [cgutils.alloca_once_value(builder, value) for value in (_SIZE(0), values[1], _SIZE(1))]
        pointers = [builder.bitcast(place, _POINTER) for place in (*places, shared)]
        with builder.if_else(builder.icmp_signed(">", values[1], _SIZE(1))) as (several, one):
            with several:
                pool = cgutils.get_or_insert_function(builder.module, _POOL, "numba_parallel_for")
                size = cgutils.get_or_insert_function(
                    builder.module, ir.FunctionType(_SIZE, []), "get_num_threads"
                )
                builder.call(
                    pool,
                    [builder.bitcast(task, _POINTER), *pointers, _SIZE(0), _SIZE(1), builder.call(size, [])],
                )
            with one:
                builder.call(task, pointers)
        return builder.load(cgutils.gep_inbounds(builder, shared, 0, 0))

    return each.return_type(kernel, types.intp, arguments), generate
