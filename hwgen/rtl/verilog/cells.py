"""Yosys's cells in a few plain forms, where no operand is extended or truncated unseen."""

import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Bits = tuple[int, ...]  # nets, lowest first; 0 and 1 are the constants

# The low bits of their result need only the low bits of their operands, which are as wide as the result.
MODULAR = {"add", "sub", "mul", "neg", "not", "and", "or", "xor", "xnor", "pos"}
ORDERINGS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_REDUCTIONS = {
    "reduce_and": "all",
    "reduce_or": "any",
    "reduce_bool": "any",
    "reduce_xor": "parity",
    "logic_not": "none",
}
_QUOTIENTS = {"divfloor": "div", "modfloor": "mod"}
_CONSTANTS = {"0": 0, "1": 1, "x": 0}
# These hold a value from the start of a cycle, or stand for what another module drives.
SOURCES = {"input", "pin", "register"}


@dataclass(eq=False)
class Cell:
    """A "mux" has the operands (condition, if true, if false), and a "register" (clock, next value)."""

    kind: str
    operands: list[Bits]
    output: Bits
    signed: bool = False  # of orderings and of "shr"
    # The rest is filled in by the netlist.
    name: str = ""  # empty for a cell that is written where it is used
    stage: int | None = None
    note: str = ""
    users: list["Cell"] = field(default_factory=list)  # once for each run of its bits


def bits_of(nets: Sequence[int | str]) -> Bits:
    return tuple(map(_CONSTANTS.get, nets, nets))  # type: ignore[arg-type]


def is_constant(bits: Bits) -> bool:
    return max(bits, default=0) <= 1


def number(bits: Bits) -> int:
    """The value, with any bit that varies taken as 0."""
    return sum(1 << place for place, net in enumerate(bits) if net == 1)


def without_zeros(bits: Bits) -> Bits:
    """Less its extension as an unsigned number."""
    end = len(bits)
    while end > 1 and bits[end - 1] == 0:
        end -= 1
    return bits[:end]


def without_signs(bits: Bits) -> Bits:
    """Less its extension as a signed number."""
    end = len(bits)
    while end > 1 and bits[end - 1] == bits[end - 2]:
        end -= 1
    return bits[:end]


def _resized(bits: Bits, width: int, signed: bool) -> Bits:
    return bits[:width] + (bits[-1] if signed and bits else 0,) * (width - len(bits))


def read_cell(cell: Mapping[str, Any], fresh: Iterator[int]) -> list[Cell]:
    """`fresh` gives nets that are not in use."""
    kind = cell["type"].removeprefix("$")
    pins = {pin: bits_of(nets) for pin, nets in cell["connections"].items()}
    if kind == "dff":
        return [Cell("register", [pins["CLK"], pins["D"]], pins["Q"])]
    output, given = pins["Y"], [pins[pin] for pin in "AB" if pin in pins]
    signed = "1" in cell["parameters"].get("A_SIGNED", "")
    if not output:
        return []
    if kind in ("mux", "pmux"):
        return _choices(pins, fresh)
    if kind in MODULAR:
        return [Cell(kind, [_resized(bits, len(output), signed) for bits in given], output)]
    if kind in _REDUCTIONS:
        return [Cell(_REDUCTIONS[kind], given, output)]
    if kind in ("eq", "ne", *ORDERINGS):
        width = max(1, *map(len, given))
        return [Cell(kind, [_resized(bits, width, signed) for bits in given], output, signed and kind in ORDERINGS)]
    if kind == "shl":
        return [Cell(kind, [_resized(given[0], len(output), signed), given[1] or (0,)], output)]
    width = max(len(output), *map(len, given if kind in _QUOTIENTS else given[:1]))
    output += tuple(itertools.islice(fresh, width - len(output)))
    if kind in _QUOTIENTS and not signed:
        return [Cell(_QUOTIENTS[kind], [_resized(bits, width, False) for bits in given], output)]
    assert kind in ("shr", "sshr", "shift"), f"the Verilog writer has no form for this ${kind}"
    return [Cell("shr", [_resized(given[0], width, signed), given[1] or (0,)], output, signed and kind == "sshr")]


def _choices(pins: Mapping[str, Bits], fresh: Iterator[int]) -> list[Cell]:
    """At most one of the conditions holds, so a chain serves."""
    width, otherwise, chain = len(pins["Y"]), pins["A"], []
    for n, condition in enumerate(pins["S"]):
        output = pins["Y"] if n == len(pins["S"]) - 1 else tuple(itertools.islice(fresh, width))
        chain.append(Cell("mux", [(condition,), pins["B"][n * width : (n + 1) * width], otherwise], output))
        otherwise = output
    return chain


def folded(cell: Cell) -> Bits | None:
    """The bits that a cell only passes on, where Yosys has not seen that."""
    first, last = cell.operands[0], cell.operands[-1]
    match cell.kind:
        case "pos":
            return first
        case "mux" if is_constant(first) or cell.operands[1] == last:
            return cell.operands[1] if first == (1,) else last
        case "mux" if cell.operands[1:] == [(1,), (0,)]:
            return first
        case "and" | "or" | "xor":
            bits = [_gate(cell.kind, min(pair), max(pair)) for pair in zip(first, last, strict=True)]
            return None if None in bits else tuple(bit for bit in bits if bit is not None)
        case "add" | "sub" if not any(last):
            return first
        case "add" if not any(first):
            return last
        case "all" | "any":
            deciding, varying = int(cell.kind == "any"), {net for net in first if net > 1}
            if deciding in first:
                return (deciding,)
            return None if len(varying) > 1 else tuple(varying) or (1 - deciding,)
        case "none" | "parity" if is_constant(first):
            return (int(not any(first)) if cell.kind == "none" else sum(first) % 2,)
        case kind if kind in ORDERINGS and not cell.signed:  # Verilator objects to a comparison that cannot vary
            spans = [(number(bits), number(tuple(min(net, 1) for net in bits))) for bits in cell.operands]
            verdicts = {ORDERINGS[kind](a, b) for a, b in itertools.product(*spans)}
            return (int(verdicts.pop()),) if len(verdicts) == 1 else None
    return None


def _gate(kind: str, low: int, high: int) -> int | None:
    """The result of one bit's gate, if that needs no logic."""
    if low == 0:
        return 0 if kind == "and" else high
    if low == 1 and kind != "xor":
        return high if kind == "and" else 1
    return None
