"""Typed values, and the operators that C, Halide and TVM spell alike."""

from collections.abc import Callable
from dataclasses import dataclass

from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr
from hwgen.ir.idioms import truncated_quotient, truncated_remainder, truth
from hwgen.ir.types import BOOL, Type

INT32 = Type("int", 32)


@dataclass(frozen=True)
class Typed:
    expr: Expr
    type: Type

    def to(self, type: Type) -> "Typed":
        if (
            isinstance(self.expr, Const)
            and not (self.expr.format or type.is_float)
            and type.lo <= self.expr.lo <= type.hi
        ):
            return Typed(self.expr, type)  # most of the work in a loop that fills a table
        return Typed(self.truth if type == BOOL else ops.cast(self.expr, type), type)

    @property
    def truth(self) -> Expr:
        return truth(self.expr)


COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "<": ops.lt, "<=": ops.le, ">": ops.gt, ">=": ops.ge, "==": ops.eq, "!=": ops.ne,
}  # fmt: skip
OPERATORS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "+": ops.add, "-": ops.sub, "*": ops.mul, "&": ops.and_, "|": ops.or_, "^": ops.xor,
    "min": ops.minimum, "max": ops.maximum,
    "floordiv": ops.floordiv, "floormod": ops.mod, "truncdiv": truncated_quotient, "truncmod": truncated_remainder,
}  # fmt: skip


def combine(symbol: str, a: Typed, b: Typed, type: Type) -> Typed:
    """An operator on operands that are first converted to `type`. An integer result wraps to it."""
    if symbol in ("&&", "||"):
        return Typed(a.truth & b.truth if symbol == "&&" else a.truth | b.truth, BOOL)
    left = a.to(type).expr
    if symbol in ("<<", ">>"):
        shift = ops.shl if symbol == "<<" else ops.shr
        return Typed(ops.cast(shift(left, ops.minimum(b.expr, type.bits)), type), type)
    if symbol in COMPARISONS:
        return Typed(COMPARISONS[symbol](left, b.to(type).expr), BOOL)
    result = OPERATORS[symbol](left, b.to(type).expr)
    return Typed(ops.cast(result, type), type)


def choose(condition: Typed, a: Typed, b: Typed, type: Type) -> Typed:
    return Typed(ops.select(condition.truth, a.to(type).expr, b.to(type).expr), type)
