"""Give every product of two variables its multiplier."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from hwgen.datapath.nodes import Dot, SerialProduct
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Sum
from hwgen.ir.traverse import rebuilt, transform, walk
from hwgen.plan.values import held_by, wire


def assign_multipliers(roots: Sequence[Expr], serial_cycles: int | None) -> list[Expr]:
    """Products that are only added together form one MAC array. With `serial_cycles`, none takes a DSP."""
    uses = Counter([*roots, *(child for expr in walk(roots) for child in expr.children)])

    def build(expr: Expr, children: list[Expr]) -> Expr:
        if ops.is_op(expr, "mul"):
            if serial_cycles:
                return ops.assume(_serial(*children, cycles=serial_cycles), expr.lo, expr.hi)
            return Dot((children[0],), (children[1],), held_by(expr))
        if not isinstance(expr, Sum):
            return rebuilt(expr, children)
        arrays: dict[int, list[Dot]] = defaultdict(list)
        terms: list[tuple[Expr, int]] = []
        for (old, factor), new in zip(expr.terms, children, strict=True):
            if isinstance(new, Dot) and ops.is_op(old, "mul") and uses[old] == 1:
                arrays[factor].append(new)
            else:
                terms.append((new, factor))
        for factor, dots in arrays.items():
            held = sum(dot.lo for dot in dots), sum(dot.hi for dot in dots)
            terms.append((Dot(tuple(d.left[0] for d in dots), tuple(d.right[0] for d in dots), held), factor))
        return ops.linear(terms, expr.constant)

    done = transform(roots, build)
    return [done[root] for root in roots]


def _serial(*operands: Expr, cycles: int) -> Expr:
    """The narrower operand in pieces of a bit a cycle, each on a serial multiplier."""
    narrow, wide = map(wire, sorted(operands, key=lambda operand: operand.type.bits))
    bits = narrow.type.bits
    size = -(-bits // -(-bits // cycles))
    total: Expr = ops.ZERO
    for low in range(0, bits, size):
        piece = narrow >> low if low + size >= bits else (narrow >> low) % (1 << size)
        total += SerialProduct(wide, piece, held_by(wire(piece) * wide)) * (1 << low)
    return total
