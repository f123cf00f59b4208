"""Which of a ring's beats are live at each of its reader's steps.

The first and last beat of every step are tabulated. `need` is then their running maximum, and `release` the
minimum over all later steps. Both are kept as increments, which are a few constants chosen by the counters.
Where those would be too many, the inner loops are taken as one block, at some cost in memory and latency.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hwgen.ir import ops
from hwgen.ir.evaluate import evaluate, grid
from hwgen.ir.expr import Expr, Var
from hwgen.plan.layout import strides_of
from hwgen.schedule.conditions import cases, first_of

_MOST_BLOCKS = 1 << 22
_MOST_CASES = 16


@dataclass(frozen=True)
class Access:
    beat: tuple[Expr, ...]  # its coordinates
    guard: Expr  # when it counts


def live_range(
    accesses: Sequence[Access], extents: Sequence[int], loops: Sequence[Var], steps: int
) -> tuple[Expr, Expr, int]:
    """`need` and `release` as increments, and the beats at a frame's end that are never needed."""
    beats = math.prod(extents)
    spans = _spans(accesses, extents, loops)
    shape = [loop.extent for loop in loops]
    need = release = None
    unread = 0
    for level in reversed(range(len(loops) + 1)):
        blocks, block_steps = math.prod(shape[:level]), math.prod(shape[level:])
        if blocks > _MOST_BLOCKS:
            continue
        inner, count = tuple(range(level, len(loops))), -(-steps // block_steps)
        first, last = np.full(shape[:level], beats, np.int32), np.zeros(shape[:level], np.int32)
        for low, high in spans:
            np.minimum(first, low.min(axis=inner), out=first)
            np.maximum(last, high.max(axis=inner), out=last)
        if need is None:  # never less than one beat, so that a frame waits for its own input
            needed = np.maximum.accumulate(last.ravel()[:count]) + 1
            unread = beats - int(needed[-1])
            need = _formula(np.diff(needed, prepend=-unread), loops[:level], [_MOST_CASES])
            starts = ops.all_of(ops.lt(loop, 1) for loop in loops[level:])
            need = None if need is None else ops.select(starts, need, 0)
        if release is None:
            later = np.minimum.accumulate(first.ravel()[:count][::-1])[::-1]
            release = _formula(np.diff([*later[1:].tolist(), beats], prepend=0), loops[:level], [_MOST_CASES])
            release = None if release is None else ops.select(_ends_block(loops, level, steps), release, 0)
        if need is not None and release is not None:
            return need, release, unread
    raise AssertionError("one block for the whole frame always fits")


def _ends_block(loops: Sequence[Var], level: int, steps: int) -> Expr:
    ends = ops.all_of(ops.ge(loop, loop.extent - 1) for loop in loops[level:])
    if steps % math.prod(loop.extent for loop in loops[level:]) == 0:
        return ends
    last = np.unravel_index(steps - 1, [loop.extent for loop in loops])
    return ends | ops.all_of(ops.ge(loop, int(n)) for loop, n in zip(loops, last, strict=True))


def _spans(accesses: Sequence[Access], extents: Sequence[int], loops: Sequence[Var]) -> list[tuple]:
    """Arrays of the lowest and highest beat that a step may read, broadcast over the loops."""
    beats, points = math.prod(extents), grid(loops)
    # Lanes mostly differ by constants, and then only the two extremes are worth tabulating.
    offsets: dict[tuple[Expr, Expr, Expr], list[int]] = defaultdict(list)
    for access in accesses:
        low, high = (
            ops.linear(
                (_bound(c, extent, upper), stride)
                for c, extent, stride in zip(access.beat, extents, strides_of(extents), strict=True)
            )
            for upper in (False, True)
        )
        constant = ops.terms_of(low)[1]
        offsets[low - constant, high - constant, access.guard].append(constant)

    def table(expr: Expr) -> np.ndarray:
        values = evaluate(expr, points)
        return values.reshape(values.shape if values.ndim == len(loops) else (1,) * len(loops))

    spans = []
    for (low, high, guard), constants in offsets.items():
        counts = table(guard) != 0
        lowest = np.where(counts, (table(low) + min(constants)).clip(0, beats - 1), beats)
        highest = np.where(counts, (table(high) + max(constants)).clip(0, beats - 1), 0)
        spans.append((lowest.astype(np.int32), highest.astype(np.int32)))
    return spans


def _bound(coordinate: Expr, extent: int, upper: bool) -> Expr:
    """A coordinate that depends on data, as the least or the most that it can be at a step."""
    if coordinate.is_index:
        return coordinate
    terms, constant = ops.terms_of(coordinate)
    ends = [(t if t.is_index else t.hi if (factor > 0) == upper else t.lo, factor) for t, factor in terms]
    return ops.clamp(ops.linear(ends, constant), 0, extent - 1)


def _formula(values: np.ndarray, loops: Sequence[Var], budget: list[int]) -> Expr | None:
    """The values, in step order, as constants chosen by the counters; None if that takes more than `budget`."""
    if (values == values[0]).all():
        budget[0] -= 1
        return ops.const(values[0]) if budget[0] >= 0 else None
    loop, inner = loops[0], math.prod(loop.extent for loop in loops[1:])
    whole = len(values) // inner
    rows = values[: whole * inner].reshape(whole, inner)
    keys = np.full(loop.extent, -1)
    parts: list[np.ndarray] = []
    while len(unseen := np.flatnonzero(keys[:whole] < 0)):
        if len(parts) == budget[0]:
            return None
        keys[:whole][(rows == rows[unseen[0]]).all(axis=1)] = len(parts)
        parts.append(rows[unseen[0]])
    if len(ragged := values[whole * inner :]):  # the kernel stops in mid-nest
        keys[whole] = len(parts)
        parts.append(ragged)
    options = []
    for condition, key in cases(loop, keys, keys >= 0):
        if (value := _formula(parts[key], loops[1:], budget)) is None:
            return None
        options.append((condition, value))
    return first_of(options)
