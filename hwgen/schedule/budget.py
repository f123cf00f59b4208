"""Choose how far to unroll each stage: enough to keep up with the busiest port, or as far as the budget goes."""

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hwgen.datapath import costs
from hwgen.datapath.costs import Cost, CostModel
from hwgen.datapath.expand import Pace
from hwgen.errors import HwgenError
from hwgen.ir import ops
from hwgen.ir.expr import Recurrence, Reduce
from hwgen.ir.program import Program, Stage
from hwgen.ir.reductions import products
from hwgen.ir.shapes import strides_of
from hwgen.ir.traverse import data_loads, walk
from hwgen.ir.types import Array
from hwgen.options import Options
from hwgen.plan.layout import MOST_COMPONENTS, Layout
from hwgen.schedule.choices import SAVINGS, Choice, Menu, Savings, multiplications
from hwgen.schedule.recurrences import loop_ii

_SMALL_FILTER = 2000  # LUTs, below which constant products stay shifts and adds whatever --multipliers says
_IDLE_STRIDE = 4  # from which a filter that is written out would mostly compute what is dropped
_SHARE_OF_A_FRAME = 3  # work that is done once a frame may take a third of one, which other data must wait out
_SHARE_OF_A_STATE = 100  # and far less where the next frame may have to wait
_MULTIPLIERS_A_DSP = 2  # with those that LUTs stand in for
_MANY_STAGES, _PLACEABLE = 8, 0.8  # with more of the DSPs in use, a placer throws the last ones across the chip
_MOST_VALUES_IN_TURN = 8  # that a step of a recurrence reads and gives, for its rows to be worth storing unasked
_RINGS_IN_TURN = 2  # of each row that takes turns: one filling and one being read
_SHARE_FOR_TURNS = 0.25  # of the part's block RAMs


class OverBudget(HwgenError):
    """No schedule keeps to --multipliers or to --interval."""


@dataclass(frozen=True)
class Budget:
    lanes: int
    multipliers: int | None
    interval: int | None
    rolls_constants: bool = False  # a dear sum of constant products may take multipliers and cycles, as others do
    hurry: int = 1  # stages take this many times less than the interval, since a state must wait for them all
    slowed_to: int = 0  # an interval that is long enough for the design to fit its target

    @staticmethod
    def of(options: Options) -> "Budget":
        return Budget(options.lanes, options.multipliers, options.interval)

    @property
    def is_given(self) -> bool:
        return self.multipliers is not None or self.interval is not None

    def too_slow(self, name: str, cycles: int, has_memory: bool = False) -> OverBudget:
        more = f"more {'--multipliers or ' if self.multipliers else ''}--lanes"
        return OverBudget(
            f"'{name}' takes at least {cycles} cycles a frame, but --interval is {self.interval}",
            f"Allow {cycles} cycles, or {'a wider --memory, or ' if has_memory else ''}{more}.",
        )


@dataclass(frozen=True)
class Spending:
    choices: Mapping[Array, Choice]
    fastest: int  # the least interval that the ports and the stages allow
    is_held_back: bool  # by the target's DSPs
    excess_dsps: float  # that LUTs will stand in for


def spend(program: Program, ports: Mapping[Array, Layout], budget: Budget, model: CostModel) -> Spending:
    """The least interval within the budget, and then the least hardware that keeps to it."""
    beats = max(layout.beats for layout in ports.values())
    summing = _least_summing(program, budget, model)
    menus = [
        Menu(stage, ports, model, budget.lanes, budget.multipliers, beats, summing, pads_free=budget.interval is None)
        for stage in program.stages
    ]
    fastest = max(beats, *(menu.fastest for menu in menus))
    wanted = max(fastest, (budget.interval or 0) // budget.hurry, budget.slowed_to)
    if budget.multipliers is not None:
        interval, savings = _within_multipliers(menus, wanted, budget.multipliers, program.name)
    elif budget.interval is None:
        interval, savings = _within_dsps(menus, wanted, model, budget.lanes)
    else:
        interval, savings = wanted, _least_savings(menus, wanted, model, model.target.dsps) or Savings()

    spare = interval // (
        _SHARE_OF_A_STATE if program.states else 1 if budget.is_given or budget.slowed_to else _SHARE_OF_A_FRAME
    )
    layouts, choices = dict(ports), {}
    for menu in menus:
        choice = choices[menu.stage.array] = menu.best(interval, spare, savings, layouts)
        layouts[menu.stage.array] = choice.layout(menu.stage)
    is_held_back = not budget.is_given and (interval > wanted or savings.serial)
    return Spending(choices, fastest, is_held_back, _excess_dsps(menus, list(choices.values()), model))


def _excess_dsps(menus: Sequence[Menu], choices: Sequence[Choice], model: CostModel) -> float:
    """What the target lacks. Or where many stages only just have enough, what lets each have its DSPs near it."""
    used, allowed = sum(choice.dsps for choice in choices), model.target.dsps
    if used <= allowed and sum(choice.dsps > 0 for choice in choices) >= _MANY_STAGES:
        allowed = math.floor(_PLACEABLE * allowed)
    return used - allowed if used > allowed >= _fewest_dsps(menus, choices, model) else 0


def _least_summing(program: Program, budget: Budget, model: CostModel) -> int:
    """About the fewest cycles in which the multipliers that are allowed can do the sums, two products each."""
    if budget.multipliers is None and (budget.interval or budget.lanes > 1):
        return 0
    allowed = budget.multipliers or _MULTIPLIERS_A_DSP * model.target.dsps
    return sum(map(multiplications, program.stages)) // (2 * allowed) if allowed else 0


def _within_multipliers(menus: Sequence[Menu], interval: int, allowed: int, name: str) -> tuple[int, Savings]:
    def multipliers(cycles: int, savings: Savings = SAVINGS[-1]) -> float:
        return sum(menu.leanest(cycles, savings).multipliers for menu in menus)

    if (least := multipliers(_slowest(menus, interval))) > allowed:
        raise OverBudget(
            f"'{name}' needs at least {least} multipliers, and --multipliers allows {allowed}",
            f"Stages do not share multipliers. Use --multipliers {least} or more.",
        )
    interval = _least_interval(menus, interval, lambda cycles: multipliers(cycles) <= allowed)
    return interval, next(savings for savings in SAVINGS if multipliers(interval, savings) <= allowed)


def _within_dsps(menus: Sequence[Menu], interval: int, model: CostModel, lanes: int) -> tuple[int, Savings]:
    """Pixels that were asked for with --lanes are delivered; and so are all pixels, where nothing would fit."""
    allowed: float = model.target.dsps
    if lanes > 1 or not _least_savings(menus, _slowest(menus, interval), model, allowed):
        floor = sum(menu.leanest(menu.slowest if menu.is_rolled else interval, Savings()).dsps for menu in menus)
        allowed = max(allowed, floor)
    interval = _least_interval(menus, interval, lambda cycles: bool(_least_savings(menus, cycles, model, allowed)))
    return interval, _least_savings(menus, interval, model, allowed) or SAVINGS[-1]


def _least_savings(menus: Sequence[Menu], interval: int, model: CostModel, dsps: float) -> Savings | None:
    """With which so many DSPs keep to the interval. Whole multipliers in LUTs are the dearest way, and come last."""
    for savings in SAVINGS:
        choices = [menu.leanest(interval, savings) for menu in menus]
        if sum(choice.dsps for choice in choices) <= dsps:
            return savings
    return savings if _fewest_dsps(menus, choices, model) <= dsps else None


def _fewest_dsps(menus: Sequence[Menu], choices: Sequence[Choice], model: CostModel) -> float:
    """Once LUTs stand in for as many as they may."""
    narrow = costs.total(map(Menu.narrow, menus, choices))
    moved = math.floor(narrow.dsps * min(1, model.luts_for_products / max(narrow.luts, 1)))
    return sum(choice.dsps for choice in choices) - moved


def _slowest(menus: Sequence[Menu], interval: int) -> int:
    return max(interval, *(menu.slowest for menu in menus))


def _least_interval(menus: Sequence[Menu], interval: int, is_met: Callable[[int], bool]) -> int:
    if is_met(interval):
        return interval
    return interval + bisect.bisect_left(range(interval, _slowest(menus, interval)), True, key=is_met)


def is_better_rolled(budget: Budget, model: CostModel, stage: Stage, fold: Reduce, lanes: int) -> bool:
    """Than written out in that many lanes, where each of its products would be by a constant."""
    multiplied = products(fold)
    is_mostly_idle = _stride_of(stage, fold) >= _IDLE_STRIDE and budget.multipliers != 0
    if not ((budget.rolls_constants or is_mostly_idle) and multiplied):
        return False
    others = costs.total(model.sketch(expr, Pace()) for expr in walk([fold]) if expr not in multiplied)
    constant_term = others + costs.total(map(model.constant_product, multiplied))
    rolled_term = others + costs.total(model.sketch(product, Pace()) for product in multiplied)
    written_out = model.in_luts(constant_term * fold.count * lanes)
    at_once = math.ceil(stage.array.size * fold.count / budget.interval) if budget.interval else 1
    rolled = model.in_luts(Cost(costs.ROLLED_WINDOW) + rolled_term * at_once)
    return written_out > max(rolled, 0 if budget.interval else _SMALL_FILTER)


def _stride_of(stage: Stage, fold: Reduce) -> int:
    """The samples that its window moves on by, for each result."""
    terms = (term for load in data_loads([fold]) for index in load.indices[-1:] for term in ops.terms_of(index)[0])
    return max((factor for axis, factor in terms if axis in set(stage.axes[-1:])), default=1)


def rows_taking_turns(budget: Budget, model: CostModel, stage: Stage, loop: Recurrence, row_elements: int) -> int:
    """As many as keep a loop busy, where storing them is a fair price or --interval calls for it."""
    extents = [axis.extent for axis in loop.axes]
    factors = (*[1] * (len(extents) - 1), extents[-1] if extents[-1] <= MOST_COMPONENTS and len(extents) > 2 else 1)
    steps = [extent // factor for extent, factor in zip(extents, factors, strict=True)]

    def ii_with(turns: int) -> int:
        return loop_ii(loop, tuple(stride * turns for stride in strides_of(steps)), factors, model.delays)

    ii = ii_with(1)
    turns = budget.lanes * next(turns for turns in itertools.count(ii) if ii_with(turns) == 1)
    loads = data_loads([loop])
    bits = sum(source.type.bits for source in stage.sources) + stage.array.type.bits
    storage = model.storage(_RINGS_IN_TURN * turns * row_elements * bits)
    if budget.interval:
        is_wanted = ii * math.prod(steps) > budget.interval
    else:
        is_narrow = len(loads) + len(loop.results) <= _MOST_VALUES_IN_TURN
        is_wanted = is_narrow and storage.fits(model.part * _SHARE_FOR_TURNS)
    return turns if ii > 1 and is_wanted else 1
