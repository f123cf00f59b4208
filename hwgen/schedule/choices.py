"""The ways in which one stage can run, each with its cycles and its cost."""

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

from hwgen.datapath import costs
from hwgen.datapath.addresses import rom_depths
from hwgen.datapath.costs import Cost, CostModel
from hwgen.datapath.division import quotient_bits, serial_pieces
from hwgen.datapath.expand import Pace
from hwgen.datapath.lut_products import may_take_luts
from hwgen.datapath.memories import Kind, Memory
from hwgen.datapath.pipeline import loop_cycles
from hwgen.datapath.small_products import is_small
from hwgen.ir import ops
from hwgen.ir.bits import bits_read
from hwgen.ir.expr import Const, Continuing, Expr, Fold, Histogram, Load, Op, Recurrence, Reduce, Scan, Var
from hwgen.ir.program import Stage
from hwgen.ir.reductions import domain_of, fold_of, products
from hwgen.ir.shapes import ceil_div, strides_of
from hwgen.ir.softfloat.encoding import Format
from hwgen.ir.traverse import data_loads, find
from hwgen.ir.types import Array, Table
from hwgen.plan.layout import MOST_COMPONENTS, Layout
from hwgen.rewrite.reductions import MOST_CHAINED
from hwgen.schedule.loop_order import live_bits, loop_orders
from hwgen.schedule.pairing import Paired, Pairings, pairable
from hwgen.schedule.recurrences import in_order, loop_ii

MOST_LANES = 2048
_WIDEST_BORDER = 32
_MOST_SERIAL_BITS = 4  # of one operand a cycle, over all lanes; any more is a multiplier in disguise
_FEWEST_SERIAL_CYCLES = 4
_WORTH_LANES = 0.75  # of the cycles that a loop takes with fewer
_DIVIDERS_IN_A_ROW = (1, 2, 4, 8)


class Savings(NamedTuple):
    """Ways to do with fewer multipliers, each of which takes LUTs."""

    paired: bool = False
    serial: bool = False


SAVINGS = (Savings(), Savings(serial=True), Savings(paired=True), Savings(paired=True, serial=True))  # least first


@dataclass(frozen=True)
class Choice:
    """One way to run a stage."""

    order: tuple[Var, ...]  # its loops, outermost first
    unroll: Mapping[Var, int]
    ii: int
    multipliers: int
    dsps: float
    serial: bool = False  # its integer multipliers take `ii` cycles and no DSP
    lingers: bool = False  # it takes those cycles only so that its dividers can be small
    borders: Mapping[Var, int] = field(default_factory=dict)  # padding, which is not worth more lanes
    paired: Paired | None = None  # its sum has two products on a multiplier

    @cached_property
    def cycles(self) -> int:
        return self.ii * math.prod(
            ceil_div(axis.extent - self.borders.get(axis, 0), self.unroll[axis]) for axis in self.order
        )

    def layout(self, stage: Stage) -> Layout:
        if isinstance(fold_of(stage), Histogram):
            return Layout(stage.array, (0,), (1,))
        order = tuple(stage.axes.index(axis) for axis in self.order if axis in stage.axes)
        return Layout(stage.array, order, tuple(self.unroll[axis] for axis in stage.axes))


class Menu:
    """The choices for one stage. None has many more lanes than it takes to keep up with ports of so many `beats`.

    Nor has a sum of products, than to keep up with the cycles that the design's multipliers spend `summing`.
    """

    def __init__(
        self,
        stage: Stage,
        ports: Mapping[Array, Layout],
        model: CostModel,
        lanes: int,
        multipliers: int | None,
        beats: int,
        summing: int,
        pads_free: bool,
    ):
        self.stage, self.fold, self.model = stage, fold_of(stage), model
        self.is_rolled = isinstance(self.fold, Reduce)
        port = ports.get(stage.array)
        self.is_fixed = bool(port or stage.hints)
        self.borders = _borders(stage, ports) if pads_free and not port and isinstance(self.fold, Scan | None) else {}
        if pads_free and isinstance(self.fold, Reduce) and len(stage.axes) == 1 and multipliers is None:
            self.borders = _run_out(stage, self.fold)
        self.products = products(stage.value)
        self.loads = data_loads([stage.value])
        self.orders = loop_orders(stage, port)
        self._bits_read = bits_read(stage.value)
        self._multiplied = [op for op in self.products if not is_small(op)]
        self._tables = [load for load in find(Load, self.products) if isinstance(load.array, Table) and load.is_index]
        self._prices = cache(self._operations)
        self._product_price = cache(self._product)

        work = math.prod(axis.extent for axis in domain_of(stage))
        interval = max(beats, work // multipliers) if multipliers and self.products else beats
        interval = max(interval, summing) if multiplications(stage) else interval
        self.most = min(MOST_LANES, max(2 * ceil_div(work, interval), lanes * MOST_COMPONENTS))
        self._plain = [choice for unroll in self._unrollings(port, lanes) for choice in self._choices(unroll)]
        self._plain.sort(key=_cycles)
        self.fastest, self.slowest = self._plain[0].cycles, self._plain[-1].cycles
        self._leanest = cache(self._running_leanest)

    @cached_property
    def _with_pairs(self) -> list[Choice]:
        """Most designs never ask for these."""
        if (product := pairable(self.fold)) is None:
            return self._plain
        assert isinstance(self.fold, Reduce)
        pairings, price = Pairings(product, self.fold, self.model), cache(self.model.sketch_product)
        choices = []
        for plain in self._plain:
            choices.append(plain)
            for paired in () if _constant_sides(product, plain.unroll) else pairings.of(plain.unroll):
                lanes = _lanes(product.free, plain.unroll)
                multipliers = plain.multipliers - lanes + sum(paired.products.values())
                dsps = plain.dsps - self._product_price(product, Pace()).dsps * lanes
                dsps += sum(price(op).dsps * count for op, count in paired.products.items())
                choices.append(replace(plain, multipliers=multipliers, dsps=dsps, paired=paired))
        return choices

    def _offered(self, savings: Savings) -> list[Choice]:
        return self._with_pairs if savings.paired else self._plain

    def _keeping_to(self, interval: int, savings: Savings) -> int:
        return bisect.bisect_right(self._offered(savings), interval, key=_cycles)

    def _running_leanest(self, savings: Savings) -> list[Choice]:
        def leaner(a: Choice, b: Choice) -> Choice:
            return min(a, b, key=lambda choice: (choice.serial > savings.serial, choice.multipliers, choice.dsps))

        return list(itertools.accumulate(self._offered(savings), leaner))

    def leanest(self, interval: int, savings: Savings) -> Choice:
        """One with the fewest multipliers that keeps to the interval."""
        return self._leanest(savings)[self._keeping_to(interval, savings) - 1]

    def narrow(self, choice: Choice) -> Cost:
        """Those of its DSPs that LUTs could stand in for, and those LUTs."""
        if choice.serial or not choice.dsps or isinstance(self.fold, Recurrence):
            return Cost()
        counts = dict[Expr, int](self._multipliers(choice.unroll).items())
        if choice.paired:
            counts = {op: n for op, n in counts.items() if op is not pairable(self.fold)} | choice.paired.products
        return costs.total(
            Cost(self.model.lut_product(op).luts, dsps=self.model.sketch_product(op).dsps) * count
            for op, count in counts.items()
            if may_take_luts(op)
        )

    def best(self, interval: int, spare: int, savings: Savings, layouts: Mapping[Array, Layout]) -> Choice:
        """Of those with the fewest multipliers, the cheapest. One that lingers may take only the `spare` cycles."""
        leanest = self.leanest(interval, savings)
        fitting = [
            choice
            for choice in self._offered(savings)[: self._keeping_to(interval, savings)]
            if choice.multipliers == leanest.multipliers and choice.dsps <= leanest.dsps
            if choice.serial <= savings.serial and not (choice.lingers and choice.cycles > spare)
        ] or [leanest]
        if not self.stage.value.format:
            fitting = [replace(choice, order=order) for choice in fitting for order in self.orders]
        return min(fitting, key=lambda choice: self._luts(choice) + self._surroundings(choice, layouts))

    def _unrollings(self, port: Layout | None, lanes: int) -> Iterator[dict[Var, int]]:
        loops, hints = self.orders[0], self.stage.hints
        rolled = dict.fromkeys(loops, 1)
        if port:
            yield dict(zip(self.stage.axes, port.lanes, strict=True))
            return
        if isinstance(self.fold, Recurrence):
            yield from self._recurrence_unrollings(self.fold, lanes)
            return
        if hints and hints.unroll is not None:
            wanted = {axis: min(hints.unroll.get(axis.name, 1), axis.extent) for axis in loops}
            yield wanted if self._keeps_order(wanted) else wanted | self._order_keepers()
            return
        if isinstance(self.fold, Reduce):
            spatial = [axis for axis in loops if axis in self.stage.axes and axis.extent > 1]
            found = self._any_factors([*spatial[-2:], *self.fold.axes], lanes, self.most)
        else:
            found = self._inner_factors(list(loops), lanes)
        yield from filter(self._keeps_order, (rolled | unroll for unroll in found))

    def _recurrence_unrollings(self, loop: Recurrence, lanes: int) -> Iterator[dict[Var, int]]:
        """All its results come at once. Lanes that only lengthen its II are no use."""
        rolled = {axis: 1 if axis in loop.axes else axis.extent for axis in self.stage.axes}
        first, fewest_cycles = loop.axes[0], math.inf
        for unroll in (rolled | inner for inner in self._inner_factors(list(loop.axes), lanes)):
            is_ragged = isinstance(loop, Continuing) and first.extent % unroll[first]  # a gap between frames
            if is_ragged or any(unroll[axis] > 1 for axis in in_order(loop)):
                continue
            choice = Choice(self.orders[0], unroll, self._ii(self.orders[0], unroll), 0, 0)
            if choice.ii == 1 or choice.cycles < _WORTH_LANES * fewest_cycles:
                fewest_cycles = choice.cycles if choice.ii > 1 else 0
                yield unroll

    def _factors(self, axis: Var, lanes: int, most: int) -> list[int]:
        """Only the least factor for each number of steps is worth having, but for the ports' own."""
        least = {
            ceil_div(axis.extent, ceil_div(axis.extent, factor)) for factor in range(1, min(axis.extent, most) + 1)
        }
        return sorted(least | ({lanes} if lanes <= min(axis.extent, most) else set()))

    def _any_factors(self, axes: list[Var], lanes: int, most: int) -> Iterator[dict[Var, int]]:
        if not axes:
            yield {}
            return
        for factor in self._factors(axes[0], lanes, most):
            for rest in self._any_factors(axes[1:], lanes, most // factor):
                yield {axes[0]: factor, **rest}

    def _inner_factors(self, axes: list[Var], lanes: int) -> Iterator[dict[Var, int]]:
        """Inner axes whole and the next one in part, so that elements still stream in order."""
        whole: dict[Var, int] = {}
        yield {}
        for axis in reversed(axes):
            for factor in self._factors(axis, lanes, self.most // math.prod(whole.values())):
                yield {**whole, axis: factor}
            whole[axis] = axis.extent

    def _order_keepers(self) -> dict[Var, int]:
        """The axes, rolled, whose steps must come one after another."""
        if isinstance(self.fold, Scan) and (self.fold.format or self.fold.op != "add"):
            return {self.fold.axis: 1} if self.fold.axis in self.stage.axes else {}
        if isinstance(self.fold, Reduce) and self.fold.format and self.fold.op == "add":
            return dict.fromkeys(self.fold.axes, 1)
        return {}

    def _keeps_order(self, unroll: Mapping[Var, int]) -> bool:
        keepers = self._order_keepers()
        chained = isinstance(self.fold, Reduce) and self.fold.count <= MOST_CHAINED
        return all(unroll[a] == 1 for a in keepers) or (chained and all(unroll[a] == a.extent for a in keepers))

    def _multipliers(self, unroll: Mapping[Var, int]) -> dict[Op, int]:
        return {op: _lanes(op.free, unroll) for op in self._multiplied if not self._becomes_constant(op, unroll)}

    def _choices(self, unroll: Mapping[Var, int]) -> Iterator[Choice]:
        lanes, dsps = self._multipliers(unroll), self._dsps(unroll, Pace())
        for order in self.orders if self.stage.value.format else self.orders[:1]:  # only a float's II depends on it
            choice = Choice(order, unroll, self._ii(order, unroll), sum(lanes.values()), dsps, borders=self.borders)
            yield choice
        if isinstance(self.fold, Recurrence):
            return
        yield from (replace(choice, ii=ii, lingers=True, borders={}) for ii in self._dividing_iis if ii > choice.ii)
        integers = [op for op in lanes if not op.format]
        if integers and self.fold is None:
            bits = max(min(side.type.bits for side in op.operands) for op in integers)
            floats = sum(count for op, count in lanes.items() if op.format)
            most = _MOST_SERIAL_BITS // (1 if self.is_fixed else max(lanes.values()))
            for ii in {max(ceil_div(bits, n), _FEWEST_SERIAL_CYCLES) for n in range(1, most + 1)}:
                dsps = self._dsps(unroll, Pace(ii, serial_products=True))
                yield replace(choice, ii=ii, multipliers=floats, dsps=dsps, serial=True, borders={})

    @cached_property
    def _dividing_iis(self) -> list[int]:
        """Those at which its longest division is a few serial dividers in a row."""
        rows = max(map(_division_rows, self._bits_read), default=0)
        iis = {ceil_div(rows, count) + 1 for count in _DIVIDERS_IN_A_ROW}
        return sorted(ii for ii in iis if serial_pieces(rows, ii))

    def _dsps(self, unroll: Mapping[Var, int], pace: Pace) -> float:
        return sum(price.dsps * _lanes(axes, unroll) for axes, price in self._arithmetic(unroll, pace) if price.dsps)

    def _luts(self, choice: Choice) -> float:
        pace = Pace(choice.ii, choice.serial) if choice.lingers or choice.serial else Pace()
        luts = sum(price.luts * _lanes(axes, choice.unroll) for axes, price in self._arithmetic(choice.unroll, pace))
        if choice.lingers:
            luts += costs.LINGERING + costs.LINGERING_FLOATS * any(expr.format for expr in self._bits_read)
        return luts + (choice.paired.luts if choice.paired else 0)

    def _arithmetic(self, unroll: Mapping[Var, int], pace: Pace) -> Iterator[tuple[frozenset[Var], Cost]]:
        """The price of each part in one lane, with the axes whose lanes cannot share it."""
        yield from self._prices(pace.ii if self._dividing_iis else 1).items()
        for op in self.products:
            is_constant = _constant_sides(op, unroll) if self.fold is None else self._becomes_constant(op, unroll)
            yield op.free, self._product_price(op, None if is_constant else pace)

    def _operations(self, ii: int) -> dict[frozenset[Var], Cost]:
        """All but the products."""
        prices: dict[frozenset[Var], Cost] = defaultdict(Cost)
        for expr, bits in self._bits_read.items():
            if not (ops.is_op(expr, "mul") and expr in self.products):
                axes = frozenset(domain_of(self.stage)) if isinstance(expr, Fold) else expr.free
                prices[axes] += self.model.sketch(expr, Pace(ii), bits)
        return prices

    def _product(self, op: Op, pace: Pace | None) -> Cost:
        """With no pace, it is by a constant."""
        return self.model.sketch(op, pace, self._bits_read[op]) if pace else self.model.constant_product(op)

    def _becomes_constant(self, product: Op, unroll: Mapping[Var, int]) -> bool:
        """Unasked, only a pixel's few components are spread into constants: a layer's weights stay in a ROM."""
        counts = (math.prod(axis.extent for axis in side.free) for side in _constant_sides(product, unroll))
        return any(self.stage.hints or count <= MOST_COMPONENTS for count in counts)

    def _ii(self, order: tuple[Var, ...], unroll: Mapping[Var, int]) -> int:
        """A float accumulator or a recurrence takes many cycles, which others between its own steps can fill."""
        if isinstance(self.fold, Recurrence):
            factors = tuple(unroll[axis] for axis in self.fold.axes)
            turns = [ceil_div(axis.extent, unroll[axis]) for axis in self.fold.axes]
            return loop_ii(self.fold, tuple(strides_of(turns)), factors, self.model.delays)
        if not isinstance(self.fold, Reduce | Scan) or not self.fold.format:
            return 1
        summed = self.fold.axes if isinstance(self.fold, Reduce) else (self.fold.axis,)
        steps = [ceil_div(axis.extent, unroll[axis]) for axis in order]
        looped = [n for n, axis in enumerate(order) if axis in summed and steps[n] > 1]
        if not looped:
            return 1
        between = math.prod(steps[looped[-1] + 1 :])
        return ceil_div(loop_cycles(self.fold.op, self.fold.format, between, self.model.delays), between)

    def _surroundings(self, choice: Choice, layouts: Mapping[Array, Layout]) -> float:
        """In LUTs: what it takes to feed it, and to hold what is under way."""
        unroll, luts = choice.unroll, 0.0
        loops = {axis: unroll[axis] for axis in choice.order if unroll[axis] < axis.extent}
        for load in self.loads:
            if not (self.is_rolled and _slides_with(load, loops, layouts[load.array])):  # which needs no ring
                luts += _access_luts(load, unroll, layouts[load.array], self.is_rolled)
        if self.is_rolled:
            luts += costs.ACCUMULATOR * _lanes(self.stage.axes, unroll)
            luts += costs.REORDERING * _skips_ahead(self.stage.axes, unroll)
            luts += costs.RAGGED_AXIS * sum(axis.extent % factor > 0 for axis, factor in unroll.items())
            luts += self.model.in_luts(self.model.storage(live_bits(self.stage, choice.order, unroll, layouts)))
            luts += sum(self.model.in_luts(self._rom(load, unroll)) for load in self._tables)
        return luts

    def _rom(self, load: Load, unroll: Mapping[Var, int]) -> Cost:
        """Its lanes lie side by side, and a wide word leaves much of a block RAM empty."""
        words = math.prod(ceil_div(axis.extent, unroll[axis]) for axis in load.free)
        width = _lanes(load.free, unroll) * load.type.bits
        return costs.total(self.model.memory(Memory(Kind.ROM, depth, width)) for depth in rom_depths(words))


def multiplications(stage: Stage) -> int:
    """Those of a frame that need a multiplier, however the stage's sum of integers is unrolled."""

    def count(expr: Expr) -> int:
        return math.prod(axis.extent for axis in expr.free)

    if stage.hints or stage.value.format or not isinstance(fold_of(stage), Reduce):
        return 0
    return sum(
        count(op)
        for op in products(stage.value)
        if not (is_small(op) or any(side.is_index and count(side) <= MOST_COMPONENTS for side in op.operands))
    )


def _cycles(choice: Choice) -> int:
    return choice.cycles


def _lanes(axes: Collection[Var], unroll: Mapping[Var, int]) -> int:
    return math.prod(unroll.get(axis, 1) for axis in axes)


def _skips_ahead(axes: Sequence[Var], unroll: Mapping[Var, int]) -> bool:
    """An outer axis has lanes though an inner one is not whole, so that elements leave out of their order."""
    return any(unroll[outer] > 1 and unroll[inner] < inner.extent for outer, inner in itertools.combinations(axes, 2))


def _constant_sides(product: Op, unroll: Mapping[Var, int]) -> list[Expr]:
    return [side for side in product.operands if side.is_index and all(unroll[a] >= a.extent for a in side.free)]


def _division_rows(expr: Expr) -> int:
    if not ops.is_op(expr, "floordiv", "mod", "divide") or expr.is_index or isinstance(expr.operands[1], Const):
        return 0
    return Format.of(expr.format).precision + 2 if expr.format else quotient_bits(*expr.operands)


def _borders(stage: Stage, ports: Collection[Array]) -> dict[Var, int]:
    """How far each axis reaches beyond a port's, where the stage is that port's frame with a border round it."""
    for port in ports:
        beyond = {axis: axis.extent - extent for axis, extent in zip(stage.axes, port.shape, strict=False)}
        if len(beyond) == len(stage.axes) and all(
            0 <= n <= min(_WIDEST_BORDER, a.extent // 2) for a, n in beyond.items()
        ):
            return beyond
    return {}


def _run_out(stage: Stage, fold: Reduce) -> dict[Var, int]:
    """The few results of a filter that come after its signal has ended."""
    (axis,) = stage.axes
    for load in data_loads([fold]):
        stride = dict(ops.terms_of(load.indices[0])[0]).get(axis, 0) if len(load.indices) == 1 else 0
        if stride > 1 and 0 < (beyond := axis.extent - load.array.size // stride) <= axis.extent // _WIDEST_BORDER:
            return {axis: beyond}
    return {}


def _slides_with(load: Load, loops: Mapping[Var, int], source: Layout) -> bool:
    """The source's moving axes follow the stage's loops, one for one and in as many lanes."""
    followed = [(load.indices[axis].free & loops.keys(), source.lanes[axis]) for axis in source.moving]
    return followed == [({axis}, lanes) for axis, lanes in loops.items()]


def _stays_in_its_bank(index: Expr, unroll: Mapping[Var, int]) -> bool:
    """Only one of its axes has lanes, and the others move it by whole beats of those."""
    terms, _ = ops.terms_of(index)
    if not all(isinstance(term, Var) for term, _ in terms):
        return False
    spread = [
        (term, factor * unroll[term]) for term, factor in terms if isinstance(term, Var) and unroll.get(term, 1) > 1
    ]
    return len(spread) == 1 and all(factor % spread[0][1] == 0 for term, factor in terms if term is not spread[0][0])


def _access_luts(load: Load, unroll: Mapping[Var, int], source: Layout, rolled: bool) -> int:
    """Lanes that differ from the source's need a ring, and lanes that slide along an axis need a crossbar too."""
    lanes, matches, nests, slides = 1, True, True, False
    for axis, index in enumerate(load.indices):
        width = _lanes(index.free, unroll)
        whole = source.extent(axis) == 1 and all(unroll.get(v, 1) >= v.extent for v in index.free)
        matches &= whole or not index.free or width == source.lanes[axis]
        nests &= whole or max(width, source.lanes[axis]) % min(width, source.lanes[axis]) == 0
        slides |= width > 1 and not _stays_in_its_bank(index, unroll)
        lanes *= width
    if rolled:
        regrouping = 0 if matches else costs.REGROUPING * (1 if nests else lanes)
        return costs.RING + regrouping + lanes * (costs.CROSSBAR_PORT if slides else costs.READ_PORT)
    return 0 if matches else (costs.EVEN_RING if nests else costs.UNEVEN_RING) * max(lanes, source.fields)
