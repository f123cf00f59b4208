"""TVM's operators and intrinsics, on typed values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from hwgen.frontends.loops.arithmetic import INT32, Typed, choose, combine
from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr
from hwgen.ir.idioms import is_finite, is_infinite, is_nan
from hwgen.ir.types import BOOL, FLOAT32, FLOAT64, TYPES, Type

_LARGEST_POWER = 16


class Unsupported(Exception):
    """An operator that has no hardware for these operands."""


@dataclass(frozen=True)
class Literal(Typed):
    """A bare number, which takes the type of what it is combined with, if that can hold it."""

    number: float = 0

    @staticmethod
    def of(number: float) -> "Literal":
        type = FLOAT32 if isinstance(number, float) else INT32 if INT32.lo <= number <= INT32.hi else TYPES["int64"]
        return Literal(ops.const(number, type), type, number)

    def to(self, type: Type) -> Typed:
        return Typed(ops.const(self.number, type), type) if type.is_float else super().to(type)


def _common_type(a: Typed, b: Typed) -> Type:
    def rank(value: Typed, other: Type) -> tuple:
        type = value.type
        adapts = isinstance(value, Literal) and (other.is_float or other.lo <= value.number <= other.hi)
        return type.is_float, type != BOOL, not adapts, type.bits, type.kind == "uint"

    return a.type if rank(a, b.type) >= rank(b, a.type) else b.type


def _float_remainder(rounding: str, a: Expr, b: Expr) -> Expr:
    """In float64, where it is exact for narrower operands whose quotient is below 2**29."""
    x, y = ops.cast(a, FLOAT64), ops.cast(b, FLOAT64)
    return ops.cast(x - ops.function(rounding, ops.divide(x, y)) * y, a.type)


def _power(a: Expr, b: Expr) -> Expr:
    if not isinstance(b, Const) or not math.isfinite(exponent := float(b.number)):
        raise Unsupported("needs a constant exponent")
    if abs(exponent) == 0.5:
        result = ops.function("sqrt", a)
    elif exponent % 1:
        return ops.function("exp", ops.function("log", a) * b)
    elif abs(exponent) <= _LARGEST_POWER:
        result = math.prod([a] * int(abs(exponent)), start=ops.const(1, a.type))
    else:
        raise Unsupported(f"takes whole exponents up to {_LARGEST_POWER}")
    return result if exponent >= 0 else ops.divide(1, result)


def _round_half_away(a: Expr) -> Expr:
    whole = ops.function("trunc", a)
    away = whole + ops.select(ops.lt(a, 0), ops.const(-1, a.type), 1)
    return ops.select(ops.ge(ops.absolute(a - whole), ops.const(0.5, a.type)), away, whole)


_ON_TWO_FLOATS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "truncdiv": ops.divide,
    "floordiv": lambda a, b: ops.function("floor", ops.divide(a, b)),
    "truncmod": lambda a, b: _float_remainder("trunc", a, b),
    "floormod": lambda a, b: _float_remainder("floor", a, b),
    "pow": _power,
}
_ON_ONE_FLOAT: dict[str, Callable[[Expr], Expr]] = {
    "rsqrt": lambda a: ops.divide(1, ops.function("sqrt", a)),
    "round": _round_half_away,
    "nearbyint": lambda a: ops.function("rint", a),
    "exp2": lambda a: ops.function("exp", a * ops.const(math.log(2), a.type)),
    "exp10": lambda a: ops.function("exp", a * ops.const(math.log(10), a.type)),
    "log2": lambda a: ops.function("log", a) * ops.const(1 / math.log(2), a.type),
    "log10": lambda a: ops.function("log", a) * ops.const(1 / math.log(10), a.type),
    "isnan": is_nan,
    "isinf": is_infinite,
    "isfinite": is_finite,
}
_ROUNDINGS = ("floor", "ceil", "trunc", "round", "nearbyint")
_SYMBOLS = {
    "Add": "+", "Sub": "-", "Mul": "*", "Div": "truncdiv", "div": "truncdiv", "truncdiv": "truncdiv",
    "Mod": "truncmod", "truncmod": "truncmod", "fmod": "truncmod", "FloorDiv": "floordiv", "floordiv": "floordiv",
    "FloorMod": "floormod", "floormod": "floormod", "Min": "min", "min": "min", "Max": "max", "max": "max",
    "EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "And": "&&", "Or": "||",
    "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "shift_left": "<<", "shift_right": ">>", "pow": "pow",
}  # fmt: skip
MATHS = sorted({*ops.FLOAT_FUNCTIONS, *_ON_ONE_FLOAT, "fabs", "fmod", "max", "min", "pow"})


def binary(symbol: str, a: Typed, b: Typed) -> Typed:
    type = _common_type(a, b)
    if not type.is_float and symbol == "pow":
        raise Unsupported("needs floats")
    if not type.is_float and symbol in _ON_TWO_FLOATS and b.expr is ops.ZERO:
        raise Unsupported("divides by zero")
    if type.is_float and symbol in ("&", "|", "^", "<<", ">>"):
        raise Unsupported("needs integers")
    if type.is_float and symbol in _ON_TWO_FLOATS:
        return Typed(_ON_TWO_FLOATS[symbol](a.to(type).expr, b.to(type).expr), type)
    return combine(symbol, a, b, a.type if symbol in ("<<", ">>") and not isinstance(a, Literal) else type)


def intrinsic(name: str, operands: list[Typed]) -> Typed | None:
    """`T.name(*operands)`, or None if there is no such function."""
    match name, operands:
        case _, [a, b] if name in _SYMBOLS:
            return binary(_SYMBOLS[name], a, b)
        case "Select" | "if_then_else", [test, a, b]:
            return choose(test, a, b, _common_type(a, b))
        case ("likely", [a]) | ("Broadcast" | "broadcast", [a, _]):
            return a
        case "Not", [a]:
            return Typed(ops.not_(a.truth), BOOL)
        case "neg", [Literal(number=number)]:
            return Literal.of(-number)
        case "neg" | "abs" | "fabs", [a]:
            return Typed(ops.cast(-a.expr if name == "neg" else ops.absolute(a.expr), a.type), a.type)
        case "bitwise_not", [a] if not a.type.is_float:
            return Typed(ops.cast(-1 - a.expr, a.type), a.type)
        case _, [a] if name in _ROUNDINGS and not a.type.is_float:
            return a
        case _, [a] if name in _ON_ONE_FLOAT or name in ops.FLOAT_FUNCTIONS:
            x = a.expr if a.type.is_float else a.to(FLOAT32).expr
            result = _ON_ONE_FLOAT[name](x) if name in _ON_ONE_FLOAT else ops.function(name, x)
            return Typed(result, result.format or BOOL)
    return None
