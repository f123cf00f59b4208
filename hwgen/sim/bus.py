"""How an array crosses a port, as the manifest describes it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from hwgen.built import Built
from hwgen.ir.types import Type

LAST, USER = 1, 2


@dataclass(frozen=True)
class Bus:
    name: str
    port: str
    dtype: np.dtype
    shape: tuple[int, ...]
    order: tuple[int, ...]
    row: int
    per_beat: int
    video: bool

    @staticmethod
    def of(entry: dict[str, Any], video: bool) -> Bus:
        kind, bits = re.findall(r"([a-z]+)(\d+)", entry["dtype"])[0]
        dtype, shape, order = Type(kind, int(bits)).dtype, tuple(entry["shape"]), tuple(entry["order"])
        return Bus(entry["name"], entry["port"], dtype, shape, order, entry["row"], entry["per_beat"], video)

    @property
    def width(self) -> int:
        """Of tdata, in bytes."""
        return self.per_beat * self.dtype.itemsize

    @property
    def grid(self) -> tuple[int, int]:
        """A frame's rows, and a row's beats."""
        return math.prod(self.shape) // self.row, -(-self.row // self.per_beat)

    @property
    def beats(self) -> int:
        return math.prod(self.grid)

    def marks(self) -> np.ndarray:
        """LAST and USER, for each beat of a frame."""
        marks = np.zeros(self.grid, np.uint8)
        marks[slice(None) if self.video else -1, -1] = LAST
        marks[0, 0] |= USER * self.video
        return marks.ravel()

    def pack(self, array: np.ndarray) -> np.ndarray:
        """A frame as bytes[beat, byte], low byte first."""
        rows = np.asarray(array).astype(self.dtype).reshape(self.shape).transpose(self.order).reshape(-1, self.row)
        padded = np.pad(rows, ((0, 0), (0, -self.row % self.per_beat)))
        return np.ascontiguousarray(padded).view(np.uint8).reshape(self.beats, self.width)

    def unpack(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frame in bytes[beat, byte], and the spare elements of its short beats."""
        rows = np.ascontiguousarray(data).view(self.dtype).reshape(self.grid[0], -1)
        streamed = rows[:, : self.row].reshape([self.shape[axis] for axis in self.order])
        return streamed.transpose(np.argsort(self.order)), rows[:, self.row :]


def buses(built: Built) -> tuple[list[Bus], list[Bus]]:
    """The inputs and the outputs."""
    inputs, outputs = ([Bus.of(entry, built.video) for entry in built.manifest[side]] for side in ("inputs", "outputs"))
    return inputs, outputs


def pins(built: Built) -> tuple[dict[str, int], dict[str, int]]:
    """The widths of the design's input pins and of its output pins, besides clk and rst."""
    inputs, outputs = buses(built)
    driven: dict[str, int] = {}
    driving: dict[str, int] = {}
    for side, forward, backward in ((inputs, driven, driving), (outputs, driving, driven)):
        for bus in side:
            marks = ["tlast", "tuser"] if bus.video else ["tlast"] if side is outputs else []
            forward |= {f"{bus.port}_{pin}": 1 for pin in ("tvalid", *marks)} | {f"{bus.port}_tdata": 8 * bus.width}
            backward[f"{bus.port}_tready"] = 1
    return driven, driving
