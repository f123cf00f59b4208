"""A trace, whichever form it was written in."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hwgen.errors import Source

ConstantType = np.dtype | Literal["signed", "unsigned"]


@dataclass(eq=False)
class Base:
    """One life of a label or an address, up to its BH_FREE. What the trace leaves out is None."""

    name: str
    size: int | None = None
    dtype: np.dtype | None = None


@dataclass(frozen=True)
class View:
    """`base[start + sum(index * stride)]`, in elements."""

    base: Base
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ends(self) -> tuple[int, int]:
        """The lowest and the highest element that it reaches."""
        reach = [stride * (extent - 1) for stride, extent in zip(self.strides, self.shape, strict=True)]
        return self.start + sum(n for n in reach if n < 0), self.start + sum(n for n in reach if n > 0)

    def is_prefix(self) -> bool:
        """Whether it takes the base's first elements, in order."""
        return self.start == 0 and all(
            extent == 1 or stride == math.prod(self.shape[n + 1 :])
            for n, (extent, stride) in enumerate(zip(self.shape, self.strides, strict=True))
        )


@dataclass(frozen=True)
class Constant:
    """A number, with all that the trace says of its type: release 0.11 gives no width for integers."""

    value: int | float
    type: ConstantType

    @property
    def widest(self) -> np.dtype:
        """The widest type that it may have."""
        return self.type if isinstance(self.type, np.dtype) else np.dtype("i8" if self.type == "signed" else "u8")


@dataclass(frozen=True)
class Instruction:
    opcode: str  # without "BH_"
    target: View
    operands: tuple[View | Constant, ...]
    source: Source

    @property
    def reads(self) -> list[View]:
        return [operand for operand in self.operands if isinstance(operand, View)]


@dataclass(frozen=True)
class Sync:
    """An output: a view, or the whole base, as it is at this point."""

    base: Base
    view: View | None
    source: Source


Step = Instruction | Sync


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(extent for extent in shape if extent != 1)
