"""Operations that several source languages have, written once in terms of `ops`."""

import math
from collections.abc import Sequence

from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr


def truth(value: Expr) -> Expr:
    return value if value.is_bool else ops.ne(value, 0)


def truncated_quotient(a: Expr, b: Expr) -> Expr:
    """C's division, which rounds towards zero."""
    if b.lo >= 0 and (a.lo >= 0 or isinstance(b, Const)):
        return (a + ops.select(ops.lt(a, 0), b - 1, 0)) // b
    size = ops.absolute(a) // ops.absolute(b)
    return ops.select(ops.lt(a, 0) ^ ops.lt(b, 0), -size, size)


def truncated_remainder(a: Expr, b: Expr) -> Expr:
    size = ops.absolute(a) % ops.absolute(b)
    return ops.select(ops.lt(a, 0), -size, size)


def is_nan(a: Expr) -> Expr:
    return ops.ne(a, a)


def is_infinite(a: Expr) -> Expr:
    return ops.eq(ops.absolute(a), ops.const(math.inf, a.format))


def is_finite(a: Expr) -> Expr:
    return ops.lt(ops.absolute(a), ops.const(math.inf, a.format))


def flatten(indices: Sequence[Expr], shape: Sequence[int]) -> Expr:
    """The element's position in row-major order."""
    return ops.linear((index, math.prod(shape[n + 1 :])) for n, index in enumerate(indices))
