"""Requests to LLVM's vectoriser, for which numba has no option. Neither can change a result.

A loop that fails to compile with them is compiled again without.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_INTERLEAVED = 2  # with more, values no longer fit the registers


@intrinsic
def prefer_wide(context: Any) -> Any:
    """Let the calling function use 512-bit vectors where the processor has them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # llvmlite's own `add` takes only the attributes that have no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def interleave(context: Any) -> Any:
    """As the last statement of a loop, have it work on several vectors at once.

    The steps for one point form a long dependency chain, whose latency other points can hide.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        module = builder.module
        count = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(_INTERLEAVED)])
        loop = ir.MDValue(module, [count], name=str(len(module.metadata)))
        loop.operands = (loop, count)  # LLVM wants the node of a loop to begin with itself

        def close_loop(target: Any) -> Any:
            del builder.branch
            jump = builder.branch(target)
            jump.set_metadata("llvm.loop", loop)
            return jump

        builder.branch = close_loop  # the request belongs on the jump that numba emits next
        return context.get_dummy_value()

    return types.void(), emit
