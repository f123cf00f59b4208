"""Conversions between formats and integers, and rounding to whole numbers."""

from hwgen.ir import ops
from hwgen.ir.expr import Expr
from hwgen.ir.softfloat.encoding import Float, Format, rounded
from hwgen.ir.softfloat.wires import field, normalise, scaled, shift_right
from hwgen.ir.types import Type


def from_fixed(
    format: Format, value: Expr, point: int = 0, *, infinite: Expr = ops.FALSE, nan: Expr = ops.FALSE
) -> Expr:
    """The float nearest to `value / 2**point`, which must not be subnormal."""
    magnitude = ops.absolute(value)
    width = max(magnitude.hi.bit_length(), 1)
    significand, shift = normalise(magnitude, width)
    exponent = format.bias + width - 1 - point - shift
    exponent = ops.assume(exponent, 1, exponent.hi)
    return rounded(format, ops.lt(value, 0), exponent, significand, width, infinite=infinite, nan=nan)


def to_fixed(a: Float, whole_bits: int, point: int) -> tuple[Expr, Expr]:
    """`abs(a) * 2**point` rounded down, and whether `a` is too large for that: `2**whole_bits` or more, or a NaN."""
    largest = a.format.bias + whole_bits - 1
    width = whole_bits + point
    distance = ops.assume(largest - a.exponent, 0, largest)
    value, _ = shift_right(scaled(a.significand, width - a.format.precision), distance, width)
    return value, ops.gt(a.stored_exponent, largest)


def to_integer(a: Float, type: Type) -> Expr:
    """Towards zero, then wrapped. NaNs and values outside int64 and uint64 give 0."""
    magnitude, too_large = to_fixed(a, min(64, a.format.bias + 1), 0)
    if a.format.bias >= 63 and type.bits + a.format.fraction > 63:  # otherwise only zeros are left of such a value
        too_large |= a.sign & ops.gt(a.magnitude, a.format.power_of_two(63))
    magnitude = ops.select(too_large, 0, field(magnitude, 0, type.bits))
    return ops.cast(ops.select(a.sign, -magnitude, magnitude), type)


def to_format(a: Float, format: Format) -> Expr:
    exponent, significand = a.normalised() if format.exponent > a.format.exponent else (a.exponent, a.significand)
    exponent += format.bias - a.format.bias
    return rounded(format, a.sign, exponent, significand, a.format.precision, infinite=a.is_special, nan=a.is_nan)


def _below_point(a: Float) -> Expr:
    """A mask of the fraction's bits that are worth less than 1, where `abs(a)` is 1 or more."""
    format = a.format
    whole_bits = field(a.stored_exponent - format.bias, 0, format.exponent)
    return shift_right(ops.const((1 << format.fraction) - 1), whole_bits, format.fraction)[0]


def _whole(a: Float, increment: Expr, reaches_one: Expr) -> Expr:
    """Add `increment` to the pattern and clear what is below the point. Values under 1 become 0 or 1."""
    format = a.format
    cleared = (a.magnitude + increment) & (_below_point(a) ^ (1 << format.sign_position) - 1)
    small = ops.select(reaches_one, format.power_of_two(0), 0)
    return format.signed(a.sign, ops.select(ops.lt(a.stored_exponent, format.bias), small, cleared))


def _directed(a: Float, away_from_zero: Expr) -> Expr:
    return _whole(a, ops.select(away_from_zero, _below_point(a), 0), away_from_zero & ops.not_(a.is_zero))


def trunc(a: Float) -> Expr:
    return _directed(a, ops.FALSE)


def floor(a: Float) -> Expr:
    return _directed(a, a.sign)


def ceil(a: Float) -> Expr:
    return _directed(a, ops.not_(a.sign))


def rint(a: Float) -> Expr:
    mask = _below_point(a)
    half = mask ^ mask >> 1
    odd = ops.ne((a.significand >> 1) & half, 0)
    # Adding just under a half sends ties down, to an even neighbour.
    return _whole(a, ops.select(odd, half, mask >> 1), ops.gt(a.magnitude, a.format.power_of_two(-1)))
