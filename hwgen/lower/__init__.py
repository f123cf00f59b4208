"""A Program in, hardware out: with a kernel for each stage, or with its layers in turns."""

from functools import partial

from hwgen import limits
from hwgen.ir.program import Program
from hwgen.lower.build import cost_model
from hwgen.lower.search import excess_of, for_clock, in_kernels, in_turns
from hwgen.options import Options
from hwgen.output.hardware import Hardware
from hwgen.schedule.budget import OverBudget
from hwgen.schedule.engine.shapes import engine_shapes
from hwgen.system.collector import rare_collections
from hwgen.targets import find_target


def lower(program: Program, options: Options, on_chip: int | None = None) -> Hardware:
    """The least hardware that keeps to the budget; or with none, the fastest that fits the target.

    With external memory, `on_chip` bits stand for the target's block RAMs. Tests force small designs out with it.
    """
    with limits.nesting(program), rare_collections():
        limits.check_program(program, options)
        target = find_target(options.target)
        if not options.memory:
            limits.check_directions(program, target.part, target.block_rams * target.block_ram_bits)
        return for_clock(partial(_in_kernels_or_turns, program, on_chip), options)


def _in_kernels_or_turns(program: Program, on_chip: int | None, options: Options) -> Hardware:
    if on_chip is not None or not (shapes := engine_shapes(program, options, cost_model(program, options))):
        return in_kernels(program, options, on_chip)
    if not shapes.weights_fit_on_chip:
        return in_turns(program, options, shapes)
    try:
        hardware = in_kernels(program, options, on_chip)
    except OverBudget:
        return in_turns(program, options, shapes)
    return hardware if hardware.fits else min(hardware, in_turns(program, options, shapes), key=excess_of)
