"""Which of a ring's beats are live at each of its reader's steps.

The first and last beat of every step are tabulated. `need` is then their running maximum, and `release` the
minimum over all later steps. Both are kept as increments, which are a few constants chosen by the counters.
Where those would be too many, the inner loops are taken as one block, at some cost in memory and latency.

Where a loop reads the same beats again and again, as it does a filter's weights, only its first, second and last
turns are tabulated: the second stands for those between. Likewise where it reads a few by turns.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from hwgen.ir import ops
from hwgen.ir.conditions import cases, conjuncts, first_of
from hwgen.ir.evaluate import evaluate, tabulate
from hwgen.ir.expr import Const, Expr, Sum, Var
from hwgen.ir.shapes import ceil_div, strides_of
from hwgen.ir.traverse import leaves, walk

_MOST_BLOCKS = 1 << 22
_MOST_CASES = 16


@dataclass(frozen=True)
class BeatRead:
    beat: tuple[Expr, ...]  # its coordinates
    guard: Expr  # when it counts


@dataclass(frozen=True)
class _Turns:
    """The turns of a loop that are tabulated."""

    loop: Var
    kept: np.ndarray

    @property
    def stand_ins(self) -> np.ndarray:
        """For every turn, the place in `kept` of the one that stands for it."""
        return np.searchsorted(self.kept, np.arange(self.loop.extent), side="right") - 1


@lru_cache(maxsize=64)  # a network's layers read alike
def live_range(
    accesses: tuple[BeatRead, ...], extents: tuple[int, ...], loops: tuple[Var, ...], steps: int
) -> tuple[Expr, Expr, int, int]:
    """`need` and `release` as increments; and the beats that are never read, at a frame's end and at its start."""
    beats = math.prod(extents)
    last_step = [int(n) for n in np.unravel_index(steps - 1, [loop.extent for loop in loops])]
    spans = _Spans(accesses, extents, loops, last_step)
    turns = spans.turns
    shape = [len(each.kept) for each in turns]
    kept_steps = 1 + sum(each.stand_ins[n] * s for each, n, s in zip(turns, last_step, strides_of(shape), strict=True))
    need = release = None
    unread = skipped = 0
    for level in reversed(range(len(loops) + 1)):
        blocks, block_steps = math.prod(shape[:level]), math.prod(shape[level:])
        if blocks > _MOST_BLOCKS:
            continue
        first, last = (span[: ceil_div(kept_steps, block_steps)] for span in spans.of_blocks(level))
        if need is None:  # never less than one beat, so that a frame waits for its own input
            needed = np.maximum.accumulate(last) + 1
            unread = beats - int(needed[-1])
            need = _formula(np.diff(needed, prepend=-unread), turns[:level], [_MOST_CASES])
            starts = ops.all_of(ops.lt(loop, 1) for loop in loops[level:])
            need = None if need is None else ops.select(starts, need, 0)
        if release is None:
            later = np.minimum.accumulate(first[::-1])[::-1]
            skipped = int(later[0]) if later[0] < beats else 0
            increments = np.diff(later[1:], prepend=skipped, append=beats + skipped)
            release = _formula(increments, turns[:level], [_MOST_CASES])
            release = None if release is None else ops.select(_ends_block(loops, level, steps, last_step), release, 0)
        if need is not None and release is not None:
            return need, release, unread, skipped
    raise AssertionError("one block for the whole frame always fits")


def _ends_block(loops: Sequence[Var], level: int, steps: int, last: Sequence[int]) -> Expr:
    ends = ops.all_of(ops.ge(loop, loop.extent - 1) for loop in loops[level:])
    if steps % math.prod(loop.extent for loop in loops[level:]) == 0:
        return ends
    return ends | ops.all_of(ops.ge(loop, n) for loop, n in zip(loops, last, strict=True))


class _Spans:
    """The lowest and the highest beat that the accesses read, bounded one coordinate at a time."""

    def __init__(self, accesses: Sequence[BeatRead], extents: Sequence[int], loops: Sequence[Var], last: Sequence[int]):
        self._extents = extents
        self._by_guard: dict[Expr, list[BeatRead]] = defaultdict(list)
        for access in accesses:
            self._by_guard[access.guard].append(access)
        coordinates = {pair for access in accesses for pair in zip(access.beat, extents, strict=True)}
        parts = {_bound(*pair, upper) for pair in coordinates for upper in (False, True)}
        parts.update(*map(conjuncts, self._by_guard))
        # What depends on one loop alone is quick to tabulate, and shows most of the turns that can be left out.
        singles = {leaf for part in parts for leaf in leaves(part, lambda expr: len(expr.free) > 1)}
        ends = zip(loops, last, strict=True)
        turns = [_turns_of(loop, [leaf for leaf in singles if loop in leaf.free], n) for loop, n in ends]
        positions = dict(zip(loops, np.ix_(*(each.kept for each in turns)), strict=True))
        tables = {part: _table(part, positions) for part in parts}
        self.turns = []
        for axis, each in enumerate(turns):
            kept = _kept(tables.values(), axis, len(each.kept), each.stand_ins[last[axis]])
            self.turns.append(_Turns(each.loop, each.kept[kept]))
            if len(kept) < len(each.kept):
                tables |= {part: table.take(kept, axis) for part, table in tables.items() if table.shape[axis] > 1}
        self._tables = tables

    def of_blocks(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """For each position of the outer `level` loops, over all steps of the others."""
        inner, shape = tuple(range(level, len(self.turns))), [len(each.kept) for each in self.turns[:level]]
        first, last = np.full(shape, math.prod(self._extents)), np.zeros(shape, np.int64)
        for guard, accesses in self._by_guard.items():
            counts = reduce(np.logical_and, (self._tables[part].any(axis=inner) for part in conjuncts(guard)))
            for span, extreme, upper in ((first, np.minimum, False), (last, np.maximum, True)):
                beat = np.zeros((), np.int64)
                for n, (extent, stride) in enumerate(zip(self._extents, strides_of(self._extents), strict=True)):
                    bounds = {_bound(access.beat[n], extent, upper) for access in accesses}
                    coordinate = reduce(extreme, (extreme.reduce(self._tables[bound], axis=inner) for bound in bounds))
                    beat = beat + np.clip(coordinate, 0, extent - 1) * stride
                extreme(span, beat, out=span, where=counts)
        return first.ravel(), last.ravel()


def _table(expr: Expr, positions: Mapping[Var, np.ndarray]) -> np.ndarray:
    values = evaluate(expr, positions).astype(np.int64)
    return values.reshape(values.shape if expr.free else (1,) * len(positions))


def _turns_of(loop: Var, singles: Sequence[Expr], last: int) -> _Turns:
    """By all that is read of this loop's counter."""
    period = math.lcm(*(ops.modulus_of(expr) or 1 for expr in walk(singles)))
    tables = [tabulate(single, [loop]) for single in singles]
    periods = (1, period) if 1 < period < loop.extent else (1,)
    return _Turns(loop, min((_kept(tables, 0, loop.extent, last, each) for each in periods), key=len))


def _kept(tables: Iterable[np.ndarray], axis: int, extent: int, last: int, period: int = 1) -> np.ndarray:
    """Of each run of turns over which all tables repeat: its first period, one turn more, and its last period.

    The kernel stops in turn `last`.
    """
    starts = np.zeros(extent + 1, bool)
    starts[[0, last, last + 1, extent]] = True
    for table in tables:
        if table.shape[axis] > 1:
            turns = np.moveaxis(table, axis, 0)
            starts[period:extent] |= (turns[period:] != turns[:-period]).any(axis=tuple(range(1, table.ndim)))
    return np.flatnonzero(np.convolve(starts, np.ones(2 * period + 1, bool))[period : period + extent])


def _bound(coordinate: Expr, extent: int, upper: bool) -> Expr:
    """A coordinate that depends on data, as the least or the most that it can be at a step."""
    if coordinate.is_index:
        return coordinate
    ends: dict[Expr, tuple[Expr, Expr]] = {}
    for expr in walk([coordinate], _is_monotone):
        ends[expr] = _ends(expr, [ends[child] for child in expr.children] if _is_monotone(expr) else [])
    return ops.clamp(ends[coordinate][upper], 0, extent - 1)


def _is_monotone(expr: Expr) -> bool:
    """In each of its operands, of which some follow the counters and some the data."""
    divides = ops.is_op(expr, "floordiv") and isinstance(expr.operands[1], Const)
    keeps_order = divides or isinstance(expr, Sum) or ops.is_op(expr, "minimum", "maximum", "select", "assume")
    return keeps_order and not (expr.is_index or expr.format)


def _ends(expr: Expr, operands: Sequence[tuple[Expr, Expr]]) -> tuple[Expr, Expr]:
    """Its least and its most, given those of its operands if it is monotone."""
    if not operands:
        return (expr, expr) if expr.is_index else (ops.const(expr.lo), ops.const(expr.hi))
    lows, highs = zip(*operands, strict=True)
    if isinstance(expr, Sum):
        signed = [ends if factor > 0 else ends[::-1] for ends, (_, factor) in zip(operands, expr.terms, strict=True)]
        lows, highs = zip(*signed, strict=True)
    elif ops.is_op(expr, "select") and not expr.operands[0].is_index:
        return ops.minimum(*lows[1:]), ops.maximum(*highs[1:])
    elif ops.is_op(expr, "assume"):
        return ops.maximum(lows[0], expr.lo), ops.minimum(highs[0], expr.hi)
    return expr.with_children(lows), expr.with_children(highs)


def _formula(values: np.ndarray, turns: Sequence[_Turns], budget: list[int]) -> Expr | None:
    """The values, in step order, as constants chosen by the counters; None if that takes more than `budget`."""
    if (values == values[0]).all():
        budget[0] -= 1
        return ops.const(values[0]) if budget[0] >= 0 else None
    outer, inner = turns[0], math.prod(len(each.kept) for each in turns[1:])
    whole = len(values) // inner
    rows = values[: whole * inner].reshape(whole, inner)
    keys = np.full(len(outer.kept), -1)
    parts: list[np.ndarray] = []
    while len(unseen := np.flatnonzero(keys[:whole] < 0)):
        if len(parts) == budget[0]:
            return None
        keys[:whole][(rows == rows[unseen[0]]).all(axis=1)] = len(parts)
        parts.append(rows[unseen[0]])
    if len(ragged := values[whole * inner :]):  # the kernel stops in mid-nest
        keys[whole] = len(parts)
        parts.append(ragged)
    keys, options = keys[outer.stand_ins], []
    for condition, key in cases(outer.loop, keys, keys >= 0):
        if (value := _formula(parts[key], turns[1:], budget)) is None:
            return None
        options.append((condition, value))
    return first_of(options)
