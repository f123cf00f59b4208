"""How long logic takes, which decides where the pipeline's registers go.

Times are in nanoseconds on an ECP5 of speed grade 8, routing included; other parts scale the clock period.
"""

from __future__ import annotations

from dataclasses import dataclass

from hwgen.ir.expr import Const, Expr, Op
from hwgen.targets import Target

# Fitted to nextpnr by bench/delays.py.
LUT = 0.94
_REGISTER = 0.86  # clock to output, set-up, and the route between them
_CARRY_CHAIN, _CARRY_BIT = 1.03, 0.036
_SLOWER = {("ecp5", 8): 1.0, ("ecp5", 7): 1.19, ("ecp5", 6): 1.34, ("gowin", 8): 0.94, ("gowin", 6): 1.84}
_ICE40_SLOWER = {"hx": 2.01, "lp": 2.93, "up": 4.72}

# Read off the critical paths of whole designs.
FROM_BLOCK = 0.7  # what the register in a block RAM or a DSP takes longer, with its route
FROM_FAR_RAM = 1.2  # the same for a table or a channel's RAM, which is placed less close than a line buffer
_CROWDING = 1.2
_CROWDING_WHEN_FULL = 1.6  # of a large design that takes most of the part
_DEEPEST_WHEN_FULL = 160  # MHz. With this clock's stages, its handshakes are its slowest paths
_GATE = 0.35  # several gates of one bit share a LUT
_DSP_AND_ROUTES = 6.0
DEEPEST_BLOCK = 2048  # words of a block RAM that uses all its bits

DEFAULT_PERIOD = 4.545  # two adders of up to 22 bits between registers, before crowding

_XC7_SLOWER = 0.7  # a guess, since hwgen cannot place these parts
_WIRING = ("assume", "cast", "reinterpret", "mod", "floordiv", "shift", "join", "sign")


@dataclass(frozen=True)
class DelayModel:
    budget: float  # for the logic between two registers

    @staticmethod
    def of(target: Target, clock: float | None, default: float = DEFAULT_PERIOD) -> DelayModel:
        """With no `clock`, all parts get the same stages."""
        period = 1000 / (clock * slowness(target)) / _CROWDING if clock else default
        return DelayModel(max(period - _REGISTER, LUT))

    @property
    def multiplier_inputs(self) -> int:
        """Registers in front of a multiplier, which become the DSP's own."""
        return int(self.budget < _DSP_AND_ROUTES)


def slowness(target: Target) -> float:
    """Its delays, as multiples of the fastest ECP5's."""
    return _SLOWER.get((target.family, target.speed)) or _ICE40_SLOWER.get(target.device[:2], _XC7_SLOWER)


def aim_when_full(target: Target, clock: float) -> float:
    """The clock to pipeline for, so that `clock` is met over the long routes of a full chip."""
    return max(clock, min(clock * _CROWDING_WHEN_FULL / _CROWDING, _DEEPEST_WHEN_FULL / slowness(target)))


def after_block_ram(words: int) -> float:
    """Where synthesis stacks shallow blocks to use fewer, a multiplexer follows their registers."""
    is_stacked = words > DEEPEST_BLOCK or DEEPEST_BLOCK // 2 < words <= DEEPEST_BLOCK * 3 // 4
    return LUT * is_stacked


def carry_chain(bits: int) -> float:
    return LUT if bits <= 2 else _CARRY_CHAIN + _CARRY_BIT * bits


def logic_delay(expr: Expr, bits: int) -> float:
    """From the operands to `bits` bits of the result, for a node that has no register of its own."""
    if not isinstance(expr, Op) or expr.name in _WIRING:
        return 0
    by_constant = isinstance(expr.operands[-1], Const)
    widest = max(operand.type.bits for operand in expr.operands)
    match expr.name:
        case "plus" | "minus":
            return carry_chain(bits)
        case "lt":
            return carry_chain(widest if not by_constant or widest > 8 else (widest + 1) // 2)
        case "eq":
            return LUT * max(1, ((widest if by_constant else 2 * widest) - 1).bit_length() / 2)
        case "shl" | "shr":
            return LUT * min(expr.operands[1].type.bits, bits.bit_length() + 1)
        case "and_" | "or_" | "xor" | "select":
            return 0 if by_constant and expr.name != "select" else _GATE if bits == 1 else LUT
    raise AssertionError(f"{expr.name} has not been lowered")
