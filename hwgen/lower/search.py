"""Build again and again, until the hardware keeps to its budget, fits its part, and suits its clock."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hwgen.datapath.delay_model import aim_when_full
from hwgen.ir.program import Program
from hwgen.lower.build import build_to
from hwgen.options import Options
from hwgen.output.hardware import Hardware
from hwgen.schedule.budget import Budget, OverBudget
from hwgen.schedule.engine.rolling import Rolled, Shape
from hwgen.schedule.engine.shapes import Shapes

Build = Callable[[Budget], Hardware]
_SLOWER_ATTEMPTS = 4
_LEAST_SLOWING = 1.15
_FEW_LUTS = 12_000  # a design with fewer has short routes, however much of its part it takes
_SAME_RATE = 1.01  # deeper pipelines take a few more cycles to drain


def for_clock(search: Callable[[Options], Hardware], options: Options) -> Hardware:
    """Only a finished Plan shows that it fills the part, where routes are longer and so stages must be shorter."""
    hardware, clock = search(options), options.clock
    is_full = hardware.inventory.cost.luts >= _FEW_LUTS and excess_of(hardware) > 1 / 2
    if clock and is_full and hardware.fits and (aim := aim_when_full(hardware.model.target, clock)) > clock:
        with suppress(OverBudget):
            deeper = search(replace(options, clock=aim))
            if deeper.fits and deeper.plan.interval <= _SAME_RATE * hardware.plan.interval:
                return replace(deeper, options=options)
    return hardware


def in_kernels(program: Program, options: Options, on_chip: int | None) -> Hardware:
    budget, build = Budget.of(options), partial(build_to, program, options, on_chip)
    return _within_budget(build, budget) if budget.is_given else _within_target(build, budget)


def in_turns(program: Program, options: Options, shapes: Shapes) -> Hardware:
    """Its layers on the fastest engine that fits, or on the least that keeps to --interval."""
    shape: Shape | None = shapes.first()
    chosen, tried = None, []
    while shape:
        tried.append(hardware := on_engine(program, options, shapes.rolling.roll(shape)))
        if options.interval and hardware.plan.interval > options.interval:
            break
        is_within = options.multipliers is None or hardware.inventory.multipliers <= options.multipliers
        if hardware.fits and is_within:
            chosen = hardware
        if chosen and not options.interval:
            break
        shape = shapes.narrower(shape) if chosen else shapes.smaller(shape, hardware.inventory.cost, is_within)
    if chosen:
        return chosen
    if options.interval and tried[-1].plan.interval > options.interval:
        raise Budget.of(options).too_slow(program.name, tried[-1].plan.interval, True)
    if options.multipliers is not None and (least := tried[-1].inventory.multipliers) > options.multipliers:
        cause = f"'{program.name}' needs at least {least} multipliers, and --multipliers allows {options.multipliers}"
        raise OverBudget(cause, f"Use --multipliers {least} or more.")
    return min(tried, key=excess_of)


def on_engine(program: Program, options: Options, rolled: Rolled) -> Hardware:
    budget = Budget(options.lanes, None, None, rolls_constants=True, slowed_to=rolled.cycles_for_kernels)
    hardware = build_to(program, options, None, budget, rolled)
    return replace(hardware, notes=(*hardware.notes, *rolled.notes))


def excess_of(hardware: Hardware) -> float:
    return hardware.inventory.cost.times_over(hardware.model.room)


def _within_budget(build: Build, budget: Budget) -> Hardware:
    """Products by constants give way to multipliers that take turns, unless the budget cannot then be met."""
    with suppress(OverBudget):
        return _within_interval(build, replace(budget, rolls_constants=True))
    return _within_interval(build, budget)


def _within_interval(build: Build, budget: Budget) -> Hardware:
    """Only a finished Plan shows how long a frame waits for its state, or for external memory."""
    hardware = build(budget)
    if budget.interval and (hardware.plan.network.feedbacks or hardware.plan.network.memory):
        for hurry in (2, 4, 8, budget.interval):
            if hardware.plan.interval > budget.interval >= hardware.plan.network.bus_cycles:
                hardware = build(replace(budget, hurry=hurry))
        if hardware.plan.interval > budget.interval:
            raise budget.too_slow(hardware.program.name, hardware.plan.interval, bool(hardware.plan.network.memory))
    return hardware


def _within_target(build: Build, budget: Budget) -> Hardware:
    """Only a finished Plan shows the LUTs and the block RAMs, so those are met by trying again, ever slower."""
    hardware = fastest = build(budget)
    room = fastest.model.room
    may_give_way = budget.lanes == 1 and fastest.model.storage(fastest.inventory.distinct_bits).fits(room)
    for attempt in range(1, _SLOWER_ATTEMPTS + 1 if may_give_way else 0):
        excess = hardware.inventory.cost.times_over(room)
        if excess <= 1:
            break
        interval = round(_pace_of_logic(hardware) * max(excess**attempt, _LEAST_SLOWING))
        hardware = build(replace(budget, slowed_to=interval, rolls_constants=True))
        if attempt > 1 and hardware.plan.interval < interval // 2:  # nothing more gives way
            break
    if hardware is fastest or not hardware.inventory.cost.fits(room):
        return fastest
    slowed = f"slowed from {fastest.plan.interval:,} cycles a frame to fit {fastest.options.target}"
    return hardware.noting(f"{slowed}; --interval sets another rate")


def _pace_of_logic(hardware: Hardware) -> int:
    """Where external memory sets the rate, the kernels may be much faster than the design."""
    network = hardware.plan.network
    return replace(network, detours=()).interval if network.bus_cycles else hardware.plan.interval
