"""The software model: a Program's meaning, as whole-array NumPy."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from hwgen.ir import semantics, softfloat
from hwgen.ir.expr import Const, Expr, Fold, Histogram, Load, Op, Operand, Reduce, Scan, Sum, Var
from hwgen.ir.program import Program
from hwgen.ir.traverse import Node, walk
from hwgen.ir.types import Array, Table, Type

Arrays = Mapping[Array, np.ndarray]
_UFUNCS: dict[str, np.ufunc] = {"add": np.add, "minimum": np.minimum, "maximum": np.maximum}
_CHUNK = 1 << 21  # elements of a reduction's body that are held at once


def run(program: Program, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One frame's outputs, by port name, each in its port's dtype."""
    arrays = run_stages(program, inputs, keep=False)
    return {port.name: arrays[port.array].astype(port.type.dtype) for port in program.outputs}


def run_stages(program: Program, inputs: Mapping[str, np.ndarray], keep: bool = True) -> dict[Array, np.ndarray]:
    """Every array of one frame; without `keep`, each is dropped after its last use."""
    arrays = {port.array: np.asarray(inputs[port.name]).reshape(port.array.shape) for port in program.inputs}
    last_use = {array: stage.array for stage in program.stages for array in stage.sources}
    outputs = {port.array for port in program.outputs}
    for stage in program.stages:
        values = tabulate(stage.value, stage.axes, arrays)
        arrays[stage.array] = values.astype(stage.array.type.dtype if stage.array.type.bits <= 64 else object)
        for array in () if keep else stage.sources:
            if last_use[array] is stage.array and array not in outputs:
                del arrays[array]
    return arrays


def grid(axes: Sequence[Var]) -> dict[Var, np.ndarray]:
    """Each axis's values, shaped to broadcast against the others."""
    return dict(zip(axes, np.indices([axis.extent for axis in axes], sparse=True), strict=True))


def tabulate(expr: Expr, axes: Sequence[Var], arrays: Arrays | None = None) -> np.ndarray:
    """The expression at every point of the axes. Along axes that it ignores, the result is a broadcast view."""
    shape = tuple(axis.extent for axis in axes)
    values = evaluate(expr, grid(axes), arrays)
    return np.broadcast_to(values, shape) if shape else values.reshape(())


def evaluate(root: Expr, given: Mapping[Node, np.ndarray], arrays: Arrays | None = None) -> np.ndarray:
    """The expression's values, given those of its variables and operands. The result has at least one axis."""
    known: dict[Expr, np.ndarray] = {expr: np.atleast_1d(value) for expr, value in given.items()}
    order = [expr for expr in walk([root], lambda e: e not in known and not isinstance(e, Fold)) if expr not in known]
    uses = Counter(child for expr in order if not isinstance(expr, Fold) for child in expr.children)
    values = dict(known)
    for expr in order:
        if isinstance(expr, Fold):
            values[expr] = _fold(expr, known, arrays or {})
            continue
        values[expr] = _apply(expr, [values[child] for child in expr.children], arrays or {})
        for child in expr.children:
            uses[child] -= 1
            if not uses[child]:
                del values[child]
    return values[root]


@cache
def _circuit(name: str, type: Type) -> tuple[Operand, Expr]:
    bits = Operand("bits", Type("uint", type.bits))
    return bits, softfloat.expand(Op(name, (Operand("x", type),), type), [bits])


def _approximate(op: Op, values: np.ndarray) -> np.ndarray:
    bits, result = _circuit(op.name, op.type)
    patterns: np.ndarray = values.view(bits.type.dtype).astype(semantics.carrier(bits))
    return evaluate(result, {bits: patterns}).astype(bits.type.dtype).view(op.type.dtype)


def _apply(expr: Expr, operands: list[np.ndarray], arrays: Arrays) -> np.ndarray:
    if isinstance(expr, Op):
        if expr.name in semantics.APPROXIMATE:
            return _approximate(expr, operands[0])
        return semantics.apply(expr, operands)
    dtype = expr.format.dtype if expr.format else semantics.carrier(expr)
    if isinstance(expr, Const):
        return np.array([expr.number], dtype)
    if isinstance(expr, Sum):
        narrow = all(abs(n) < 2**62 for n in (expr.constant, *(factor for _, factor in expr.terms)))
        working = semantics.carrier(expr, *expr.children) if narrow else object
        total: np.ndarray = np.array([expr.constant], working)
        for value, (_, factor) in sorted(zip(operands, expr.terms, strict=True), key=lambda pair: pair[0].size):
            total = total + value.astype(working, copy=False) * factor
        return total.astype(dtype, copy=False)
    assert isinstance(expr, Load), f"{expr} has no value"
    data = expr.array.data if isinstance(expr.array, Table) else arrays[expr.array]
    # A load that does not count may be out of bounds.
    indices = tuple(index.clip(0, n - 1).astype(np.intp) for index, n in zip(operands, data.shape, strict=True))
    return np.atleast_1d(data[indices]).astype(dtype, copy=False)


def _fold(expr: Fold, known: dict[Expr, np.ndarray], arrays: Arrays) -> np.ndarray:
    dtype = expr.format.dtype if expr.format else semantics.carrier(expr, *expr.children)
    with np.errstate(all="ignore"):
        if isinstance(expr, Reduce):
            return _reduce(expr, known, arrays, np.dtype(dtype))
        if isinstance(expr, Scan):
            body, _ = np.broadcast_arrays(evaluate(expr.body, known, arrays), known[expr.axis])
            return _UFUNCS[expr.op].accumulate(body.astype(dtype), int(np.argmax(known[expr.axis].shape)))
    assert isinstance(expr, Histogram)
    bins, weights = (tabulate(part, expr.axes, arrays).ravel() for part in expr.children)
    counts, inside = np.zeros(expr.index.extent, dtype), (bins >= 0) & (bins < expr.index.extent)
    np.add.at(counts, bins[inside].astype(np.intp), weights[inside].astype(dtype))
    return counts[known[expr.index]]


def _reduce(expr: Reduce, known: dict[Expr, np.ndarray], arrays: Arrays, dtype: np.dtype) -> np.ndarray:
    """Loop over the outer axes and broadcast over as many inner ones as fit a chunk."""
    shape = np.broadcast_shapes((1,), *(known[variable].shape for variable in expr.free))
    extents = [axis.extent for axis in expr.axes]
    looped = next(
        n for n in range(len(extents) + 1) if n == len(extents) or math.prod((*shape, *extents[n:])) <= _CHUNK
    )
    if looped == len(extents) and extents[-1] > math.prod(shape):
        looped -= 1
    inner = [index.reshape(-1, *[1] * len(shape)) for index in np.indices(extents[looped:])]
    ufunc = _UFUNCS[expr.op]
    total = None if expr.initial is None else np.broadcast_to(evaluate(expr.initial, known, arrays), shape)
    for outer in itertools.product(*map(range, extents[:looped])):
        point: dict[Expr, np.ndarray] = dict(zip(expr.axes, [*map(np.array, outer), *inner], strict=True))
        body = evaluate(expr.body, {**known, **point}, arrays).astype(dtype, copy=False)
        body = np.broadcast_to(body, (math.prod(extents[looped:]), *shape))
        if expr.format:  # accumulate, unlike reduce, keeps the order
            total = ufunc.accumulate(body if total is None else np.concatenate([total[None], body]))[-1]
        else:
            total = ufunc.reduce(body) if total is None else ufunc(total, ufunc.reduce(body))
    assert total is not None
    return total
