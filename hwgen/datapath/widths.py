"""How many bits each wire has: those that its range needs, less any that nothing reads."""

from collections.abc import Mapping, Sequence

from hwgen.datapath.nodes import Dot, Lookup, SerialProduct
from hwgen.ir.expr import Expr, Op
from hwgen.plan.values import Accumulate, Bins, Delay, Named

_ALL = 1 << 20
_LOW_BITS_SUFFICE = ("plus", "minus", "and_", "or_", "xor", "assume", "cast", "mod", "reinterpret")


def find_widths(order: Sequence[Expr], wanted: Mapping[Expr, int]) -> dict[Expr, int]:
    """`order` has operands first. A wire narrower than its range holds its value's low bits."""
    demand = dict(wanted)
    widths = {}
    for expr in reversed(order):
        reads_itself_whole = isinstance(expr, Accumulate) and not _adds_integers(expr)
        widths[expr] = expr.type.bits if reads_itself_whole else max(1, min(expr.type.bits, demand[expr]))
        for child, bits in zip(expr.children, _read_bits(expr, widths[expr]), strict=True):
            demand[child] = max(demand.get(child, 0), bits)
    return widths


def _adds_integers(total: Accumulate) -> bool:
    return total.op == "add" and not total.format


def _read_bits(expr: Expr, bits: int) -> list[int]:
    """The low bits of each operand that the result's low `bits` depend on."""
    count = len(expr.children)
    if isinstance(expr, Named | Delay | Dot) or (isinstance(expr, Op) and expr.name in _LOW_BITS_SUFFICE):
        return [bits] * count
    if isinstance(expr, SerialProduct):
        return [_ALL, _ALL]
    if isinstance(expr, Accumulate) and _adds_integers(expr):
        return [bits, 1, 1]
    if isinstance(expr, Bins):
        return [_ALL, bits, 1]
    if isinstance(expr, Lookup):
        return [(expr.table.size - 1).bit_length()]
    if isinstance(expr, Op):
        last = expr.operands[-1].lo
        match expr.name:
            case "select":
                return [1, bits, bits]
            case "shift":
                return [bits - last, _ALL]
            case "join":
                return [min(bits, last), bits - last, _ALL]
            case "floordiv":
                return [bits + last.bit_length() - 1, _ALL]
            case "shl":
                return [bits, _ALL]
    return [_ALL] * count
