"""Bit fields, shifters and encoders, as integer expressions with one multiplexer to a node."""

from hwgen.ir import ops
from hwgen.ir.expr import Expr, Op, Sum
from hwgen.ir.shapes import power_of_two_above


def field(value: Expr, first: int, width: int) -> Expr:
    return (value >> first) % (1 << width)


def bit(value: Expr, position: int) -> Expr:
    return field(value, position, 1)


def join(high: Expr, low: Expr | int, position: int) -> Expr:
    """Two fields side by side. The `assume` narrows nothing, but keeps them one wire in the sums that use them."""
    whole = (high << position) + low
    return Op("assume", (whole,), (whole.lo, whole.hi)) if isinstance(whole, Sum) else whole


def any_below(value: Expr, position: int) -> Expr:
    return ops.ne(value % (1 << position), 0)


def scaled(value: Expr, places: int) -> Expr:
    """`value * 2**places`, rounded down."""
    return value << places if places >= 0 else value >> -places


def shift_right(value: Expr, amount: Expr, width: int) -> tuple[Expr, Expr]:
    """The low `width` bits of `value >> amount`, and whether a one fell off the end. Neither operand is negative.

    The longest step comes first, so that each stage is narrower than the one before.
    """
    stages = min(amount.hi, value.hi.bit_length()).bit_length()
    beyond = ops.ne(amount >> stages, 0)
    lost: Expr = ops.FALSE
    for stage in reversed(range(stages)):
        step, taken = 1 << stage, bit(amount, stage) | beyond
        lost |= taken & any_below(value, step)
        kept = width + step - 1
        value = ops.select(taken, field(value, step, kept), field(value, 0, kept))
    return field(value, 0, width), lost


def normalise(value: Expr, width: int, limit: Expr | int | None = None) -> tuple[Expr, Expr]:
    """`value` shifted left until bit `width - 1` is set, but by no more than `limit`; and the distance."""
    most = ops.as_expr(power_of_two_above(width) - 1 if limit is None else limit)
    stages = min(width - 1, most.hi).bit_length()
    # The distance is compared with the limit as its bits are found, from the top: once below, it is free.
    free = ops.ne(most >> stages, 0)
    distance: Expr = ops.ZERO
    for stage in reversed(range(stages)):
        step = 1 << stage
        empty, allowed = ops.eq(value >> width - step, 0), bit(most, stage)
        taken = empty & (free | allowed)
        free |= allowed & ops.not_(empty)
        value = ops.select(taken, field(value, 0, width - step) << step, value)
        distance += taken << stage
    return value, ops.assume(distance, 0, most.hi)


def top_bit(value: Expr, width: int) -> Expr:
    """The position of the highest one, or 0 if there is none."""
    position: Expr = ops.ZERO
    for stage in reversed(range((width - 1).bit_length())):
        step = 1 << stage
        upper = ops.ne(value >> step, 0)
        value = ops.select(upper, value >> step, field(value, 0, step))
        position += upper << stage
    return ops.assume(position, 0, width - 1)


def subtract_if_fits(value: Expr, amount: Expr, width: int) -> tuple[Expr, Expr]:
    """One row of a restoring divider: whether `amount` fits in `value`, and what is left, in `width` bits."""
    difference = value - amount
    short = ops.lt(difference, 0)
    return ops.not_(short), field(ops.select(short, value, difference), 0, width)
