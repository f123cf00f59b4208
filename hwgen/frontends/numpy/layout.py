"""Index maps between a view and its base, read off the strides of two real arrays that share memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hwgen.errors import HwgenError
from hwgen.ir import ops
from hwgen.ir.expr import Expr
from hwgen.ir.idioms import flatten


def unflatten(flat: Expr, shape: Sequence[int]) -> list[Expr]:
    quotients = [flat // math.prod(shape[n + 1 :]) for n in range(len(shape))]
    return [quotient % shape[n] if n else quotient for n, quotient in enumerate(quotients)]


def offset_of(view: np.ndarray, base: np.ndarray) -> int:
    return (view.ctypes.data - base.ctypes.data) // base.itemsize


@dataclass
class _Walk:
    """How a view moves along one axis of its base, or along all of them flattened."""

    shape: tuple[int, ...]
    start: int
    steps: dict[int, int] = field(default_factory=dict)  # by the view's axis

    def reach(self, view: np.ndarray, sign: int) -> int:
        return self.start + sum(step * (view.shape[n] - 1) for n, step in self.steps.items() if step * sign > 0)


def _walks(view: np.ndarray, base: np.ndarray) -> list[_Walk]:
    start = offset_of(view, base)
    steps = {n: stride // base.itemsize for n, stride in enumerate(view.strides) if stride and view.shape[n] > 1}
    walks = [_Walk((n,), int(first)) for n, first in zip(base.shape, np.unravel_index(start, base.shape), strict=True)]
    for axis, step in steps.items():
        for walk, digit in zip(walks, np.unravel_index(abs(step), base.shape), strict=True):
            if digit:
                walk.steps[axis] = int(digit) if step > 0 else -int(digit)
    if all(walk.reach(view, -1) >= 0 and walk.reach(view, 1) < walk.shape[0] for walk in walks):
        return walks
    return [_Walk(base.shape, start, steps)]


def to_base(view: np.ndarray, base: np.ndarray, axes: Sequence[Expr]) -> list[Expr]:
    """The base's indices for the view's element at `axes`."""
    indices = []
    for walk in _walks(view, base):
        indices += unflatten(ops.linear(((axes[n], step) for n, step in walk.steps.items()), walk.start), walk.shape)
    return indices


def to_view(view: np.ndarray, base: np.ndarray, axes: Sequence[Expr]) -> tuple[Expr, list[Expr]]:
    """Whether the base's element at `axes` is in the view, and its indices there."""
    inside: list[Expr] = []
    indices: dict[int, Expr] = {}
    for n, walk in enumerate(_walks(view, base)):
        rest, start = flatten(axes[n : n + len(walk.shape)], walk.shape), walk.reach(view, -1)
        span = walk.reach(view, 1) - start
        for axis, step in sorted(walk.steps.items(), key=lambda item: -abs(item[1])):
            stride, extent = abs(step), view.shape[axis]
            span -= stride * (extent - 1)
            if span >= stride:
                raise HwgenError("this assigns through a view whose elements overlap", "Assign to plain slices.")
            if start % stride + span >= stride:
                rest, start = rest - start, 0
            digit = rest // stride - start // stride
            rest, start = rest % stride, start % stride
            index = digit if step > 0 else extent - 1 - digit
            inside += [ops.within(digit, 0, extent), ops.eq(indices.setdefault(axis, index), index)]
        inside.append(ops.eq(rest, start))
    # Along a broadcast axis, the last write stays.
    return ops.all_of(inside), [indices.get(n, ops.const(extent - 1)) for n, extent in enumerate(view.shape)]
