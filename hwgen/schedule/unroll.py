"""Write a stage out lane by lane, over the loops that remain."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from hwgen.ir import ops
from hwgen.ir.evaluate import tabulate
from hwgen.ir.expr import Continuing, Expr, Histogram, Load, Recurrence, Reduce, Scan, Var
from hwgen.ir.program import Stage
from hwgen.ir.reductions import combine, fold_of, identity
from hwgen.ir.shapes import ceil_div, power_of_two_above, strides_of
from hwgen.ir.traverse import guards, rewrite, substitute
from hwgen.ir.types import Table
from hwgen.plan.layout import Layout
from hwgen.plan.values import Accumulate, Bins, Held, held_by
from hwgen.schedule.choices import Choice
from hwgen.schedule.pairing import Pairing, paired_steps
from hwgen.schedule.recurrences import Lane, Unrolled

# Stand-ins for what only the kernel around a nest knows about a step.
LIVE = Var("$live", 2)  # it is one of the nest's own steps
EARLY = Var("$early", 2)  # it comes before them all
SWEEP = Var("$sweep", 1 << 32)  # its number within the margin before or after them


@dataclass(frozen=True)
class Nest:
    """A stage with its schedule applied."""

    stage: Stage
    layout: Layout
    loops: tuple[Var, ...]  # those of more than one step
    fields: tuple[Expr, ...]  # the beat
    filled: tuple[Expr, ...]  # for each field, whether it holds an element: not so past the end of a ragged axis
    put: Expr
    ii: int
    serial: bool
    margin: int  # steps before and after the loops, in which a histogram is cleared and read out
    carries: Mapping[str, Expr]  # what goes round a recurrence's loops

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple(loop.extent for loop in self.loops)

    @property
    def is_rolled(self) -> bool:
        """Its steps are not its beats."""
        return self.put is not ops.TRUE or self.margin > 0

    @property
    def continues(self) -> bool:
        """It counts steps from one frame into the next, so its kernel must take no others."""
        return isinstance(self.stage.value, Continuing)

    def loads(self) -> dict[Load, Expr]:
        """Each load of data, with the condition under which it counts."""
        beat = [masked(field, filled) for field, filled in zip(self.fields, self.filled, strict=True)]
        guard = guards([*beat, *self.carries.values()])
        return {e: guard[e] for e in guard if isinstance(e, Load) and not isinstance(e.array, Table)}


def masked(value: Expr, condition: Expr) -> Expr:
    return ops.select(condition, value, ops.const(0, value.format))


def unroll(stage: Stage, choice: Choice) -> Nest:
    lanes = _Lanes(choice)
    fold, layout = fold_of(stage), choice.layout(stage)
    put: Expr = ops.TRUE
    carries: Mapping[str, Expr] = {}
    points = [{stage.axes[axis]: lane[axis] for axis in lane} for lane in layout.each_lane()]
    if isinstance(fold, Histogram):
        points, cores = [{}], [_histogram(fold, lanes)]
    elif isinstance(fold, Reduce):
        cores = _reductions(fold, points, lanes, choice.paired.pairing if choice.paired else None)
        put = ops.all_of(_at_end(lanes.loops[axis]) for axis in fold.axes if axis in lanes.loops)
    elif isinstance(fold, Scan):
        cores = [_scan(fold, point, lanes) for point in points]
    elif isinstance(fold, Recurrence):
        cores, carries = _recurrence(fold, stage.name, points, lanes)
    else:
        cores = [lanes.at(stage.value, point) for point in points]
    wrapped = fold is not None and fold is not stage.value
    fields = [stage.value.with_children([core, *stage.value.children[1:]]) if wrapped else core for core in cores]
    loops = tuple(lanes.loops.values())
    in_step_order = partial(_in_step_order, loops=loops, known={})
    return Nest(
        stage,
        layout,
        loops,
        tuple(rewrite(field, in_step_order) for field in fields),
        tuple(map(lanes.inside, points)),
        put,
        choice.ii,
        choice.serial,
        stage.array.size if isinstance(fold, Histogram) else 0,
        {name: rewrite(value, in_step_order) for name, value in carries.items()},
    )


class _Lanes:
    """Each axis as `loop * factor + lane`."""

    def __init__(self, choice: Choice):
        self.factors = choice.unroll
        steps = {axis: ceil_div(axis.extent, choice.unroll[axis]) for axis in choice.order}
        self.loops = {axis: Var(axis.name, extent) for axis, extent in steps.items() if extent > 1}

    def indices(self, point: Mapping[Var, int]) -> dict[Var, Expr]:
        return {axis: self.loops.get(axis, ops.ZERO) * self.factors[axis] + lane for axis, lane in point.items()}

    def at(self, value: Expr, point: Mapping[Var, int]) -> Expr:
        return substitute(value, self.indices(point))

    def inside(self, point: Mapping[Var, int]) -> Expr:
        return ops.all_of(ops.lt(index, axis.extent) for axis, index in self.indices(point).items())

    def points(self, axes: Sequence[Var]) -> list[dict[Var, int]]:
        lanes = itertools.product(*(range(self.factors[axis]) for axis in axes))
        return [dict(zip(axes, lane, strict=True)) for lane in lanes]


def _at_end(loop: Var) -> Expr:
    return ops.ge(loop, loop.extent - 1)


def _partial_range(fold: Reduce | Scan) -> Held:
    return fold.format or (min(fold.lo, fold.body.lo, 0), max(fold.hi, fold.body.hi, 0))


def _term(op: str, body: Expr, inside: Expr, neutral: Expr) -> Expr:
    if op == "add" and ops.is_op(body, "mul") and not body.format:  # stays a product, for the MAC array to find
        return ops.mul(*(masked(side, inside) for side in body.operands))
    return ops.select(inside, body, neutral)


def _reductions(
    fold: Reduce, points: Sequence[Mapping[Var, int]], lanes: _Lanes, pairing: Pairing | None
) -> list[Expr]:
    if pairing is None:
        return [_reduction(fold, point, lanes) for point in points]

    def operands(side: Expr, point: Mapping[Var, int], axes: Collection[Var]) -> list[Expr]:
        inside = lanes.inside({axis: lane for axis, lane in point.items() if axis in axes})
        terms = lanes.points(fold.axes)
        return [masked(lanes.at(side, {**point, **inner}), inside & lanes.inside(inner)) for inner in terms]

    summed = [lanes.loops[axis] for axis in fold.axes if axis in lanes.loops]
    steps, sums = math.prod(loop.extent for loop in summed), []
    for total, initial in paired_steps(pairing, fold, points, operands, summed):
        start = ops.ZERO if initial is None else initial
        held = min(start.lo, 0) + steps * min(total.lo, 0), max(start.hi, 0) + steps * max(total.hi, 0)
        whole = _accumulated(fold, total, initial, held, lanes) if summed else total + start
        sums.append(ops.assume(whole, fold.lo, fold.hi))  # so only as many bits are kept as the true sum has
    return sums


def _reduction(fold: Reduce, point: Mapping[Var, int], lanes: _Lanes) -> Expr:
    neutral = identity(fold.op, fold.body)
    terms = [
        _term(fold.op, lanes.at(fold.body, {**point, **inner}), lanes.inside(inner), neutral)
        for inner in lanes.points(fold.axes)
    ]
    initial = None if fold.initial is None else lanes.at(fold.initial, point)
    if not any(axis in lanes.loops for axis in fold.axes):
        return combine(fold.op, terms if initial is None else [initial, *terms])
    return _accumulated(fold, combine(fold.op, terms), initial, _partial_range(fold), lanes)


def _accumulated(fold: Reduce, total: Expr, initial: Expr | None, held: Held, lanes: _Lanes) -> Expr:
    """One accumulator for each run of the reduction's loops, innermost first. The last starts from `initial`."""
    when, between = LIVE & ops.TRUE, 1
    outermost = next(loop for axis, loop in lanes.loops.items() if axis in fold.axes)
    for summed, run in itertools.groupby(reversed(lanes.loops), lambda axis: axis in fold.axes):
        loops = [lanes.loops[axis] for axis in run]
        if summed:
            restart = ops.all_of(ops.lt(loop, 1) for loop in loops)
            start = initial if loops[-1] is outermost else None
            total = Accumulate(fold.op, total, restart, when, start, between, held)
            when &= ops.all_of(map(_at_end, loops))
        else:
            between *= math.prod(loop.extent for loop in loops)
    return total


def _scan(fold: Scan, point: Mapping[Var, int], lanes: _Lanes) -> Expr:
    """One accumulator takes the whole beat, and each lane takes back the lanes after it."""
    along = [{**point, fold.axis: lane} for lane in range(lanes.factors[fold.axis])]
    terms = [masked(lanes.at(fold.body, at), lanes.inside({fold.axis: at[fold.axis]})) for at in along]
    total = combine(fold.op, terms)
    if fold.axis in lanes.loops:
        loops = list(lanes.loops.values())
        position = list(lanes.loops).index(fold.axis)
        between = math.prod(loop.extent for loop in loops[position + 1 :])
        total = Accumulate(fold.op, total, ops.lt(loops[position], 1), LIVE, None, between, _partial_range(fold))
    later = terms[point[fold.axis] + 1 :]
    return total - combine("add", later) if later else total


def _recurrence(
    loop: Recurrence, name: str, points: Sequence[Mapping[Var, int]], lanes: _Lanes
) -> tuple[list[Expr], dict[str, Expr]]:
    """The value at each point, and what goes round the loops."""

    def at(value: Expr, lane: Lane) -> Expr:
        return lanes.at(value, dict(zip(loop.axes, lane, strict=True)))

    factors = tuple(lanes.factors[axis] for axis in loop.axes)
    unrolled = Unrolled(loop, name, factors, [axis in lanes.loops for axis in loop.axes], at)
    results = [0 if loop.across is None else point[loop.across] for point in points]
    values = [
        unrolled.value(n, tuple(point[axis] for axis in loop.axes)) for n, point in zip(results, points, strict=True)
    ]
    return values, unrolled.carries()


def _histogram(fold: Histogram, lanes: _Lanes) -> Expr:
    """Each lane counts into bins of its own, and they are added up on the way out."""
    count = fold.index.extent
    totals = []
    for point in lanes.points(fold.axes):
        chosen, weight = lanes.at(fold.bin, point), lanes.at(fold.weight, point)
        counts = LIVE & lanes.inside(point) & ops.within(chosen, 0, count)
        address = ops.select(LIVE & lanes.inside(point), chosen, SWEEP) % power_of_two_above(count)
        totals.append(Bins(count, address, masked(weight, counts), EARLY, held_by(fold)))
    return combine("add", totals)


def _in_step_order(expr: Expr, loops: Sequence[Var], known: dict[tuple, Table]) -> Expr:
    """Store a table in the order that the loops read it. All lanes then share one address, and so one ROM."""
    if not (isinstance(expr, Load) and expr.is_index):
        return expr
    used = [loop for loop in loops if loop in expr.free]
    if math.prod(loop.extent for loop in used) > expr.array.size:
        return expr
    data = tabulate(expr, used).reshape(-1)
    table = known.setdefault((data.dtype, data.tobytes()), Table.holding(expr.array.name, data))  # for lanes alike
    return ops.load(table, [ops.linear(zip(used, strides_of([loop.extent for loop in used]), strict=True))])
