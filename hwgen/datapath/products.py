"""Give every product of two variables its multiplier."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from hwgen.datapath.nodes import Dot, SerialProduct
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Sum
from hwgen.ir.shapes import ceil_div
from hwgen.ir.traverse import rebuilt, transform, walk
from hwgen.plan.values import held_by, wire

DSP_BITS = 18

Pieces = list[tuple[Expr, int]]  # of a value, each with its shift. The last has the sign


def assign_multipliers(roots: Sequence[Expr], ii: int, all_serial: bool) -> list[Expr]:
    """Products that are only added together form one MAC array. With `all_serial`, none takes a DSP."""
    uses = Counter([*roots, *(child for expr in walk(roots) for child in expr.children)])

    def build(expr: Expr, children: list[Expr]) -> Expr:
        if ops.is_op(expr, "mul"):
            if all_serial or is_better_serial(*(child.type.bits for child in children), ii=ii):
                return ops.assume(_serial(*children, cycles=ii), expr.lo, expr.hi)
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


def is_better_serial(*bits: int, ii: int) -> bool:
    """A product that would take several DSPs and their adders, and has a cycle for each bit of an operand."""
    return DSP_BITS < min(bits) <= ii


def in_dsp_pieces(expr: Expr) -> Expr:
    """A wide product as products that each fit one DSP, so that registers can go between them and their adders."""
    if not ops.is_op(expr, "mul") or all(operand.type.bits <= DSP_BITS for operand in expr.operands):
        return expr
    return _by_pieces(expr, lambda operand: _even_pieces(operand, DSP_BITS - 1))


def in_full_dsps(expr: Expr) -> Expr:
    """The same with products that each fill a DSP, so that those left over are narrow and need none."""
    return _by_pieces(expr, _full_pieces) if ops.is_op(expr, "mul") else expr


def _by_pieces(product: Expr, cut: Callable[[Expr], Pieces]) -> Expr:
    left, right = (cut(wire(operand)) for operand in product.children)
    return ops.assume(ops.linear((a * b, 1 << i + j) for a, i in left for b, j in right), product.lo, product.hi)


def _full_pieces(value: Expr) -> Pieces:
    """A DSP's top bit is for the sign."""
    size = DSP_BITS - 1
    top = max(value.type.bits - 1 - (value.lo < 0), 0) // size * size
    return [*((wire((value >> low) % (1 << size)), low) for low in range(0, top, size)), (wire(value >> top), top)]


def _even_pieces(value: Expr, most: int) -> Pieces:
    """As few as can be."""
    bits = value.type.bits
    size = ceil_div(bits, ceil_div(bits, most))
    return [(value >> low if low + size >= bits else (value >> low) % (1 << size), low) for low in range(0, bits, size)]


def _serial(*operands: Expr, cycles: int) -> Expr:
    """The narrower operand in pieces of a bit a cycle, each on a serial multiplier."""
    narrow, wide = map(wire, sorted(operands, key=lambda operand: operand.type.bits))
    pieces = _even_pieces(narrow, cycles)
    return ops.linear((SerialProduct(wide, piece, held_by(wire(piece) * wide)), 1 << low) for piece, low in pieces)
