"""The rules that every Program keeps. A failure here is a bug in hwgen, not in the user's program."""

import math

from hwgen.ir import ops
from hwgen.ir.evaluate import evaluate, grid
from hwgen.ir.expr import Expr, Histogram, Load, Reduce, Scan, Var
from hwgen.ir.program import Program, Stage
from hwgen.ir.traverse import guards, walk
from hwgen.ir.types import Array, Table

_CHECKED_POINTS = 1 << 16  # bounds are checked point by point up to this many


def verify(program: Program) -> None:
    defined: list[Array] = [port.array for port in program.inputs]
    known = set(defined)
    for stage in program.stages:
        _verify_stage(stage, known)
        defined.append(stage.array)
        known.add(stage.array)
    assert len({array.name for array in defined}) == len(defined), "two arrays have one name"
    assert all(array.size > 0 for array in defined), "an array is empty"
    assert program.outputs, "there is no output"
    for ports in (program.inputs, program.outputs):
        assert len({port.name for port in ports}) == len(ports), "two ports have one name"
        for port in ports:
            array = port.array
            assert array in known, f"{port.name} is not defined"
            assert sorted(port.order) == list(range(len(array.shape))), f"{port.name} has a bad order"
            assert port.type.is_float == array.type.is_float, f"{port.name} is of another kind than its array"
            assert port.type.lo <= array.lo and array.hi <= port.type.hi, f"{port.name} does not fit {port.type}"


def _verify_stage(stage: Stage, known: set[Array]) -> None:
    array, value = stage.array, stage.value
    assert array.shape == tuple(axis.extent for axis in stage.axes), f"{stage.name} has other axes than its array"
    assert len({axis.name for axis in stage.axes}) == len(stage.axes), f"{stage.name} repeats an axis"
    assert value.free <= set(stage.axes), f"{stage.name} uses an index that is not its own"
    assert value.format == (array.type if array.type.is_float else None), f"{stage.name} is of the wrong kind"
    guard = guards([value])
    for expr in walk([value]):
        if isinstance(expr, Reduce | Histogram):
            inner = [axis for part in walk(expr.children) if isinstance(part, Reduce) for axis in part.axes]
            around = {axis.name for axis in (*stage.axes, *inner)}
            assert not around & {axis.name for axis in expr.axes}, f"a reduction in {stage.name} hides an axis"
        if isinstance(expr, Scan | Histogram):
            whole = value.children[0] if ops.modulus_of(value) else value
            assert expr is whole, f"a scan or histogram is only part of {stage.name}"
        if isinstance(expr, Load):
            assert isinstance(expr.array, Table) or expr.array in known, f"{stage.name} reads {expr.array.name} early"
            for index, extent in zip(expr.indices, expr.array.shape, strict=True):
                assert not _escapes(index, extent, guard[expr]), f"{stage.name} reads {expr} out of bounds"


def _escapes(index: Expr, extent: int, guard: Expr) -> bool:
    outside = guard & ops.not_(ops.within(index, 0, extent))
    axes: list[Var] = list(outside.free)
    if not index.is_index or math.prod(axis.extent for axis in axes) > _CHECKED_POINTS:
        return False
    return bool(evaluate(outside, grid(axes)).any())
