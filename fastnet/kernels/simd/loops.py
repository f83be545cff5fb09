"""What the products' inner loops share: a function for each shape, chosen at run time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from fastnet.kernels.simd.lanes import I64, Builder, Value, suffix
from fastnet.kernels.simd.vectors import vector_type


@contextmanager
def repeat(ll: Builder, count: Value) -> Iterator[Value]:
    """A loop of at least one turn. Unrolled, its remainders would cost short products dearly."""
    turn = cgutils.alloca_once_value(ll, I64(0))
    body, after = ll.append_basic_block(), ll.append_basic_block()
    ll.branch(body)
    ll.position_at_end(body)
    number = ll.load(turn)
    yield number
    ll.store(following := ll.add(number, I64(1), flags=["nsw"]), turn)
    branch = ll.cbranch(ll.icmp_signed("!=", following, count), body, after)
    hint = ll.module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(ll.module, [], str(len(ll.module.metadata)))
    loop.operands = (loop, hint)  # LLVM knows a loop's metadata by its naming itself
    branch.set_metadata("llvm.loop", loop)
    ll.position_at_end(after)


def add_up(ll: Builder, terms: list[Value]) -> Value:
    """As a tree, so that few additions wait on each other."""
    while len(terms) > 1:
        terms = [*terms[2:], ll.fadd(*terms[:2])]
    return terms[0]


def shape_function(ll: Builder, name: str, like: Any, emit: Callable[..., Value]) -> ir.Function:
    """A function of its own: inlined, every shape's set-up would be paid on every call.

    like: a NamedTuple of its arguments, with the results `c` among them. emit(builder, arguments)
    writes its body, and gives the vector that it returns.
    """
    kind = vector_type(like.c)
    signature = ir.FunctionType(kind, [operand.type for operand in like])
    function = ir.Function(ll.module, signature, ll.module.get_unique_name(name + suffix(kind)))
    function.linkage = "internal"
    function.attributes.add("noinline")
    body = ir.IRBuilder(function.append_basic_block())
    body.ret(emit(body, like._make(function.args)))
    return function


def table_call(
    ll: Builder, functions: Sequence[ir.Function], number: Value, arguments: Sequence[Value]
) -> Value:
    name = ll.module.get_unique_name("shapes")
    table = cgutils.global_constant(ll.module, name, ir.Constant.literal_array(list(functions)))
    return ll.call(ll.load(ll.gep(table, [I64(0), number])), arguments)
