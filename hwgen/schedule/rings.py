"""Lay out a ring for a kernel's loads: its banks, its addresses, and when beats are needed and released."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hwgen.ir import ops
from hwgen.ir.conditions import first_of, pick
from hwgen.ir.evaluate import evaluate, grid
from hwgen.ir.expr import Const, Expr, Var
from hwgen.ir.shapes import strides_of
from hwgen.plan.channels import Ring
from hwgen.plan.layout import Layout
from hwgen.plan.values import FRAME, Read, held_in
from hwgen.schedule.liveness import BeatRead, live_range

_MOST_COMPARED_POINTS = 1 << 20

Indices = tuple[Expr, ...]


def make_ring(
    name: str, source: Layout, loads: Mapping[Indices, Expr], loops: Sequence[Var], steps: int
) -> tuple[Ring, dict[Indices, Expr]]:
    """`loads` gives each load's indices and when it counts, in the kernel's counters. Returns their values too."""
    beats = {at: tuple(at[axis] // source.lanes[axis] for axis in source.moving) for at in loads}
    axes = [list(dict.fromkeys(beat[n] for beat in beats.values())) for n in range(len(source.moving))]
    banks = tuple(_banks(coordinates, extent) for coordinates, extent in zip(axes, source.extents, strict=True))
    if math.prod(banks) > 4 * len(set(beats.values())):  # a diagonal, say: copies are cheaper
        banks = (1,) * len(banks)
    accesses = tuple(BeatRead(beats[at], guard) for at, guard in loads.items())
    need, release, unread, skipped = live_range(accesses, source.extents, tuple(loops), steps)
    ring = Ring(name, source, need, release, banks, unread=unread, skipped=skipped)
    words = [_bank_words(coordinates, n) for coordinates, n in zip(axes, banks, strict=True)]
    return ring, {at: _value(ring, at, beats[at], words) for at in loads}


def _banks(coordinates: Sequence[Expr], extent: int) -> int:
    """The fewest banks among which different coordinates never collide; 1 if there is no such number."""
    offsets = [coordinate - coordinates[0] for coordinate in coordinates]
    if all(isinstance(offset, Const) for offset in offsets):  # lanes: too many to subtract in pairs as expressions
        places = [offset.lo for offset in offsets]
        gaps, compared = set(np.unique(np.subtract.outer(places, places)).tolist()), []
    else:
        gaps, compared = set(), list(coordinates)
    for a, b in itertools.combinations(compared, 2):
        gap = a - b
        if not gap.is_index or math.prod(axis.extent for axis in gap.free) > _MOST_COMPARED_POINTS:
            return 1
        gaps |= {gap.value} if isinstance(gap, Const) else set(np.unique(evaluate(gap, grid(list(gap.free)))).tolist())
    gaps -= {0}
    candidates = range(2, min(extent, 2 * len(coordinates) + 2) + 1) if gaps else ()
    return next((n for n in candidates if all(gap % n for gap in gaps)), 1)


def _bank_words(coordinates: Sequence[Expr], banks: int) -> list[Expr] | None:
    """The coordinate within each bank that this step reads. With one bank, each load has a port of its own."""
    if banks == 1:
        return None
    gaps = [coordinate - coordinates[0] for coordinate in coordinates]
    if all(isinstance(gap, Const) for gap in gaps) and max(g.lo for g in gaps) - min(g.lo for g in gaps) < banks:
        first = coordinates[0] + min(gap.lo for gap in gaps)
        return [(first + banks - 1 - bank) // banks for bank in range(banks)]
    return [first_of([(ops.eq(c % banks, bank), c // banks) for c in coordinates]) for bank in range(banks)]


def _value(ring: Ring, at: Indices, beat: Indices, words: Sequence[list[Expr] | None]) -> Expr:
    source = ring.stream
    word_strides, bank_strides = strides_of(ring.bank_extents), strides_of(ring.banks)

    def in_bank(n: int, bank: int, address: Expr) -> Expr:
        if n == len(beat):
            return in_field(source.order, {}, bank, address)
        options = words[n] or [beat[n]]
        return _pick_reachable(
            beat[n] % ring.banks[n],
            lambda k: in_bank(n + 1, bank + k * bank_strides[n], address + options[k] * word_strides[n]),
        )

    def in_field(axes: Sequence[int], lane: dict[int, int], bank: int, address: Expr) -> Expr:
        if not axes:
            return Read(ring.name, bank, address, source.field(lane), held_in(source.array))
        return _pick_reachable(
            at[axes[0]] % source.lanes[axes[0]], lambda k: in_field(axes[1:], lane | {axes[0]: k}, bank, address)
        )

    return in_bank(0, 0, FRAME * ring.frame_words)


def _pick_reachable(index: Expr, option: Callable[[int], Expr]) -> Expr:
    return pick(index - index.lo, [option(k) for k in range(index.lo, index.hi + 1)])
