"""The compiler, top to bottom: a Program and a budget in, hardware out."""

import warnings
from collections.abc import Mapping
from functools import partial

from hwgen import limits
from hwgen.datapath.costs import CostModel
from hwgen.datapath.delay_model import DelayModel
from hwgen.ir.program import Program
from hwgen.lower.passes import passes
from hwgen.options import Options
from hwgen.output.external import excess_bits, spill_largest
from hwgen.output.hardware import Hardware
from hwgen.output.identity import with_identifier
from hwgen.plan.plan import Network
from hwgen.rtl.ports.beats import check_bus_options
from hwgen.schedule.budget import Budget
from hwgen.schedule.engine.rolling import Rolled
from hwgen.schedule.network import schedule
from hwgen.schedule.recurrences import default_period
from hwgen.schedule.registers import argument_registers, lay_out_results, mark_results
from hwgen.schedule.sizes import resize_at_run_time
from hwgen.schedule.spill.movers import add_transfers
from hwgen.targets import find_target
from hwgen.timing.depths import size_channels


def cost_model(program: Program, options: Options) -> CostModel:
    target = find_target(options.target)
    return CostModel(target, DelayModel.of(target, options.clock, default_period(program)))


def build_to(
    program: Program, options: Options, on_chip: int | None, budget: Budget, rolled: Rolled | None = None
) -> Hardware:
    """Only a finished Plan shows what takes the room, so arrays leave the chip between one Plan and the next."""
    model = cost_model(program, options)
    plan = partial(_planned, program, options, budget, model, rolled)
    hardware = plan(_rewritten(rolled.program if rolled else program, options, budget, model))
    while options.memory and (excess := excess_bits(hardware.inventory, on_chip)) > 0:
        spilled = spill_largest(hardware.fused, hardware.inventory, options.memory, on_chip).program
        if spilled is hardware.fused or excess_bits((smaller := plan(spilled)).inventory, on_chip) >= excess:
            break
        hardware = smaller
    limits.check_storage((f"{i.memory} in '{i.kernel}'", i.memory.bits) for i in hardware.inventory.items if i.memory)
    return hardware


def _rewritten(program: Program, options: Options, budget: Budget, model: CostModel) -> Program:
    program = lay_out_results(program, options.registers)
    is_resizable = bool(options.registers.keys() & program.sizes.keys())
    for run in passes(budget, model, is_resizable):
        program = run(program)
    return program


def _planned(
    program: Program, options: Options, budget: Budget, model: CostModel, rolled: Rolled | None, fused: Program
) -> Hardware:
    registers = argument_registers(program, options.registers)
    network, is_held_back = schedule(fused, registers, options.framing, budget, model)
    network = rolled.into(network) if rolled else network
    network = add_transfers(network, fused, options)
    plan_at = partial(_resized, program, options, budget, model)
    network = resize_at_run_time(network, fused, options.registers, plan_at, model.delays)
    network = mark_results(network, program, options.registers)
    check_bus_options(network, options)
    network = with_identifier(network, program, options.name or program.name)
    plan, pipelines = size_channels(network, model.delays)
    hardware = Hardware(program, options, fused, plan, pipelines, model, program.notes)
    held = f"held to {hardware.inventory.multipliers} multipliers to suit {options.target}"
    return hardware.noting(f"{held}; --multipliers sets another budget") if is_held_back else hardware


def _resized(program: Program, options: Options, budget: Budget, model: CostModel, sizes: Mapping[str, int]) -> Network:
    assert program.resized
    with warnings.catch_warnings(action="ignore"):  # they were given once already
        resized = program.resized(sizes)
        registers = argument_registers(resized, options.registers)
        return schedule(_rewritten(resized, options, budget, model), registers, options.framing, budget, model)[0]
