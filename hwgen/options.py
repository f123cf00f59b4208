"""Everything besides the source that decides what gets built."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    # Read by the front ends.
    top: str | None = None
    defines: Mapping[str, str] = field(default_factory=dict)  # -D NAME=VALUE
    args: Mapping[str, str] = field(default_factory=dict)  # --arg NAME=SHAPE:DTYPE
    weights: str | None = None
    calibrate: str | None = None
    signature: str | None = None
    reorder_floats: bool = False

    # Read by the scheduler and the hardware.
    name: str | None = None
    lanes: int = 1
    multipliers: int | None = None
    interval: int | None = None
    target: str = "ecp5-85f"
    clock: float | None = None  # MHz
    framing: str = "frame"
    registers: Mapping[str, str] = field(default_factory=dict)  # --register NAME[=RESET]; "" where none is given

    # Read by the pins alone.
    pack: bool = False
    gbr: bool = False
    tkeep: bool = False
    reset_low: bool = False
