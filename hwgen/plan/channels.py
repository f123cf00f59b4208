"""The kinds of channel. All that the timing, the datapath and the cost model know of a kind is here."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from hwgen.ir import ops
from hwgen.ir.expr import Expr
from hwgen.ir.shapes import ceil_div, power_of_two_above, strides_of
from hwgen.plan.layout import Layout

_LONGEST_ROUNDED_QUEUE = 64
_LONGEST_ROUNDED_RING, _RING_WORDS = 1024, 512


@dataclass(frozen=True)
class Controls:
    """What a channel's block needs of its reader's counters, by where a step is when it is needed."""

    at_gate: tuple[Expr, ...] = ()
    before_gate: tuple[Expr, ...] = ()
    after_reads: tuple[Expr, ...] = ()

    @property
    def values(self) -> tuple[Expr, ...]:
        return *self.at_gate, *self.before_gate, *self.after_reads


@dataclass(frozen=True)
class Channel:
    """Carries one array's stream to one kernel. Its expressions are of that kernel's counters.

    With depth 0 it is a wire, and takes no cycles.
    """

    name: str
    stream: Layout
    need: Expr  # how many more beats must have been written before this step
    release: Expr  # how many more beats no later step reads
    unread: int = field(default=0, kw_only=True)  # at a frame's end; the next frame's first step counts them as needed
    skipped: int = field(default=0, kw_only=True)  # at a frame's start; the frame before's last step releases them

    kind: ClassVar[str]
    how_read: ClassVar[str]  # why it holds beats
    least_depth: ClassVar[int]
    cycles_to_read: ClassVar[int]  # from a write to the step that can read it
    cycles_to_reuse: ClassVar[int]  # from a release to the write that can use the room

    @property
    def controls(self) -> Controls:
        return Controls()

    @property
    def geometry(self) -> tuple:
        """What its block is built for, and so what no run-time size may change."""
        return ()

    def queued_words(self, depth: int) -> int:
        """Of the RAM that is read in order, if it has one."""
        return 0

    def bank_words(self, depth: int) -> int:
        """Of each RAM that its kernel's `Read`s address."""
        return 0

    def counters(self, depth: int) -> list[int]:
        """The extent of each counter in its block."""
        raise NotImplementedError

    def describe(self) -> str:
        return f"need {self.need}, release {self.release}"


def queue_words(depth: int) -> int:
    """Short queues are rounded up, since a small RAM has the room anyway and its pointers then wrap for free."""
    return power_of_two_above(max(depth, 2)) if depth <= _LONGEST_ROUNDED_QUEUE else depth


@dataclass(frozen=True)
class Queue(Channel):
    """Beats read once, in the order written."""

    kind = "FIFO"
    how_read = "only after other work"
    least_depth = 0
    cycles_to_read = 3
    cycles_to_reuse = 1

    def queued_words(self, depth: int) -> int:
        return queue_words(depth) if depth else 0

    def counters(self, depth: int) -> list[int]:
        return [depth, depth, 4 * depth] if depth else []

    def describe(self) -> str:
        return f"take when {self.release}"


@dataclass(frozen=True)
class Fifo(Queue):
    """A step takes the beat that it releases, through its kernel's `Take`s."""

    wait: Expr  # a beat must be on offer: where the step takes one, or needs one

    @property
    def controls(self) -> Controls:
        return Controls(at_gate=(self.release, self.wait))


@dataclass(frozen=True)
class Sizes(Queue):
    """Brings a kernel each frame's run-time size, which it takes between frames."""


@dataclass(frozen=True)
class Ring(Channel):
    """Beats read in any order while they are live.

    A beat at coordinate c along an axis with n banks goes to bank c % n, at c // n.
    """

    banks: tuple[int, ...]  # along each of the stream's moving axes

    kind = "ring"
    how_read = "out of order or more than once"
    least_depth = 1
    cycles_to_read = 1
    cycles_to_reuse = 2

    @cached_property
    def controls(self) -> Controls:
        """Negated, for its block's counters to add."""
        return Controls(before_gate=(_negated(self.need),), after_reads=(_negated(self.release),))

    @property
    def geometry(self) -> tuple:
        return self.stream.extents, self.banks, self.unread, self.skipped

    @property
    def bank_extents(self) -> tuple[int, ...]:
        return tuple(ceil_div(extent, n) for extent, n in zip(self.stream.extents, self.banks, strict=True))

    @property
    def frame_words(self) -> int:
        return math.prod(self.bank_extents)

    def bank_words(self, depth: int) -> int:
        """Enough for any `depth` beats in a row, rounded up to what RAMs come in."""
        words = self._widest_span(depth) if math.prod(self.banks) > 1 else depth
        unit = power_of_two_above(words) if words <= _LONGEST_ROUNDED_RING else _RING_WORDS
        return ceil_div(words, unit) * unit

    def _widest_span(self, depth: int) -> int:
        extents = self.stream.extents
        coordinates = list(zip(np.indices(extents, sparse=True), self.banks, strict=True))
        bank = sum(c % n * stride for (c, n), stride in zip(coordinates, strides_of(self.banks), strict=True))
        word = sum(c // n * stride for (c, n), stride in zip(coordinates, strides_of(self.bank_extents), strict=True))
        bank, word = (np.broadcast_to(part, extents).ravel() for part in (bank, word))
        widest = 1
        for each in range(math.prod(self.banks)):
            oldest = np.flatnonzero(bank == each)
            frames, within = np.divmod(oldest + depth - 1, self.stream.beats)
            newest = np.searchsorted(oldest, within, side="right") - 1  # -1 is the frame before's last
            span = (frames - (newest < 0)) * self.frame_words + word[oldest[newest]] - word[oldest] + 1
            widest = max(widest, int(span.max()))
        return widest

    def counters(self, depth: int) -> list[int]:
        balances = [2 * (depth + 2 * self.stream.beats)] * 4  # each has two adders
        banks = math.prod(self.banks)
        position = [*self.stream.extents, *[2] * (banks + 4 * len(self.banks))] if banks > 1 else []
        return [*balances, ceil_div(depth, banks), *position]

    def describe(self) -> str:
        return f"banks {list(self.banks)}, {super().describe()}"


def _negated(increment: Expr) -> Expr:
    """Without an adder: the increment is constants under selects."""
    if ops.is_op(increment, "select"):
        return ops.select(increment.operands[0], *map(_negated, increment.operands[1:]))
    return ops.select(increment, -1, 0) if increment.is_bool else -increment
