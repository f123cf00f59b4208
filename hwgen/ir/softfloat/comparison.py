"""Comparisons, minimum and maximum."""

from hwgen.ir import ops
from hwgen.ir.expr import Expr
from hwgen.ir.softfloat.encoding import Float


def _below(a: Float, b: Float) -> Expr:
    """Whether `a` comes first, with -0.0 before 0.0. For equal patterns and NaNs it may say either."""
    return ops.select(a.sign ^ b.sign, a.sign, ops.lt(a.magnitude, b.magnitude) ^ a.sign)


def _same(a: Float, b: Float) -> Expr:
    return ops.eq(a.bits, b.bits) | (a.is_zero & b.is_zero)


def _ordered(a: Float, b: Float) -> Expr:
    return ops.not_(a.is_nan | b.is_nan)


def eq(a: Float, b: Float) -> Expr:
    return _same(a, b) & ops.not_(a.is_nan)


def lt(a: Float, b: Float) -> Expr:
    return _below(a, b) & ops.not_(_same(a, b)) & _ordered(a, b)


def le(a: Float, b: Float) -> Expr:
    return (_below(a, b) | _same(a, b)) & _ordered(a, b)


def minimum(a: Float, b: Float) -> Expr:
    return ops.select(ops.select(_ordered(a, b), _below(a, b), a.is_nan), a.bits, b.bits)


def maximum(a: Float, b: Float) -> Expr:
    return ops.select(ops.select(_ordered(a, b), _below(a, b), b.is_nan), b.bits, a.bits)
