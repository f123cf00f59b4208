"""An array in external memory. To the kernels its store is one more sink, and each of its loads one more source."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hwgen.ir.shapes import ceil_div, power_of_two_above
from hwgen.plan.detours import Detour
from hwgen.plan.external import ANSWER_CYCLES, READ_CYCLES, Mover, Region
from hwgen.plan.layout import Layout

TO_FETCH = READ_CYCLES + 10  # cycles from room for a burst until its first beat is on offer
_TO_ANSWER = ANSWER_CYCLES + 16  # besides a burst's words, from its last beat until a read of it may be asked for
_SLOTS_AN_OCTAVE = 4  # more would make a gearbox dear, and fewer would waste the bus


@dataclass(frozen=True)
class Packing:
    """How beats lie in words: each in a slot, from the lowest bits up, with every `group` starting a new word."""

    width: int
    bits: int  # of a beat
    group: int

    @property
    def slot(self) -> int:
        unit = min(max(power_of_two_above(self.bits) // (2 * _SLOTS_AN_OCTAVE), 1), self.width)
        return ceil_div(self.bits, unit) * unit

    @property
    def group_words(self) -> int:
        return ceil_div(self.group * self.slot, self.width)

    def words(self, beats: int) -> int:
        """Of whole groups."""
        return beats // self.group * self.group_words

    def beats_before(self, words: np.ndarray, whole: bool) -> np.ndarray:
        """Those that lie in so many words: wholly, or else at least in part."""
        groups, rest = np.divmod(words, self.group_words)
        return groups * self.group + (rest * self.width + (0 if whole else self.slot - 1)) // self.slot


@dataclass(frozen=True)
class Transfer(Detour):
    """Moves its beats at an even pace, which is the best that it can do with the bus to itself."""

    packing: Packing
    mover: Mover  # for one frame, at address 0, with no waits
    region: Region | None  # of one frame, unless it reads a store's

    @property
    def stream(self) -> Layout:
        """Its first; only a store may have others."""
        return (*self.takes, *self.gives)[0]

    @property
    def beats(self) -> int:
        return sum(stream.beats for stream in (*self.takes, *self.gives))

    @property
    def bus_cycles(self) -> int:
        return self.mover.bus_cycles

    @cached_property
    def cycles(self) -> int:
        beats, words, bursts = self.beats, self.mover.words_moved, self.mover.bursts
        packing = self.packing
        straddles = packing.width % packing.slot and packing.slot % packing.width
        in_gearbox = max(beats, words) + (beats // packing.group if straddles and self.mover.writes else 0)
        under_way = max(self.mover.depth * bursts // words, 1)
        waiting = 0 if self.mover.writes else (TO_FETCH * bursts + in_gearbox) // under_way
        return max(in_gearbox, self.bus_cycles, waiting)

    def moves(self, stream: Layout) -> np.ndarray:
        before = sum(each.beats for each in itertools.takewhile(lambda each: each != stream, self.takes))
        return (before + np.arange(stream.beats)) * self.cycles // self.beats


@dataclass(frozen=True)
class Store(Transfer):
    """Writes its streams in order, one after another. Its region holds `Plan.depths[name]` frames."""


@dataclass(frozen=True)
class Load(Transfer):
    store: str | None  # None for constants
    follows: bool  # it reads its store's runs one for one; otherwise it starts once the frame is written
    first: tuple[int, ...] | None = None  # of a state, which is a frame behind its store: see `Feedback`
    part: int = 0  # which of its store's streams it reads
    image: bytes = field(default=b"", repr=False)  # the constants

    @property
    def after(self) -> tuple[str, ...]:
        return (self.store,) if self.store and self.first is None else ()

    def waits(self, store: Store, beats: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Its beats that wait, the beat of the store's `beats` that each waits for, and the cycles between them."""
        burst, words = store.mover.burst, store.mover.words_moved
        if not self.follows:
            written = sum(stream.beats for stream in store.takes[: self.part + 1])
            return np.array([0]), np.array([written - 1]), _TO_ANSWER + TO_FETCH + (words - 1) % burst + 1
        starts = np.arange(math.ceil(beats * self.packing.slot / self.packing.width / burst)) * burst
        waiting = self.packing.beats_before(starts, whole=True)
        awaited = np.minimum(self.packing.beats_before(starts + burst, whole=False), beats) - 1
        last = np.diff(waiting, append=beats) > 0  # of the runs that one wide beat starts
        waiting, awaited = waiting[last], awaited[last]
        first = np.diff(awaited, prepend=-1) > 0
        return waiting[first], awaited[first], _TO_ANSWER + TO_FETCH + min(burst, words)
