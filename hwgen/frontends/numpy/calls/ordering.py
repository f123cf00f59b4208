"""Sorting, medians and the positions of extremes."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from hwgen.errors import HwgenError
from hwgen.frontends.numpy import refusals
from hwgen.frontends.numpy.calls.indexing import assign
from hwgen.frontends.numpy.calls.reductions import lanes_of, reduced_axes, restore_axes
from hwgen.frontends.numpy.graph import Graph
from hwgen.frontends.numpy.handlers import handles
from hwgen.frontends.numpy.traced import Axes, Traced, define, lift
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Var
from hwgen.ir.idioms import flatten
from hwgen.ir.program import Leeway
from hwgen.ir.shapes import power_of_two_above
from hwgen.ir.types import Type

Exchange = Callable[[Expr, Expr], tuple[Expr, Expr]]


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which sorts any number of values (Knuth, algorithm 5.2.2M)."""
    top = power_of_two_above(count) // 2
    for p in (top >> n for n in range(top.bit_length())):
        q, r, distance = top, 0, p
        while distance:
            yield from ((n, n + distance) for n in range(count - distance) if n & p == r)
            distance, q, r = q - p, q >> 1, p


def _spreading_nan(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    return ops.minimum(a, b), ops.maximum(a, b)


def _nan_last(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    if not a.format:
        return _spreading_nan(a, b)
    swap = ops.lt(b, a) | ops.ne(a, a)
    return ops.select(swap, b, a), ops.select(swap, a, b)


def _sorted(values: Sequence[Expr], exchange: Exchange) -> list[Expr]:
    """Whatever the caller does not use of these costs nothing."""
    values = list(values)
    for low, high in _comparators(len(values)):
        values[low], values[high] = exchange(values[low], values[high])
    return values


def ranked(lanes: Sequence[Traced], rank: int) -> Traced:
    """At each position, the value that sorting the lanes would put at `rank`."""
    first = lanes[0]
    return define(first.shape, first.dtype, lambda axes: _sorted([n.at(axes) for n in lanes], _spreading_nan)[rank])


def _along(a: Any, axis: int | None, dtype: Any, what: str, arrange: Callable[[list[Expr]], list[Expr]]) -> Traced:
    array = lift(a).ravel() if axis is None else lift(a)
    along = normalize_axis_index(axis or 0, array.ndim)
    lanes = lanes_of(array, along, what)

    def element(axes: Axes) -> Expr:
        *values, result = arrange([lane.at(axes[:along] + axes[along + 1 :]) for lane in lanes])
        for n, value in enumerate(values):
            result = ops.select(ops.eq(axes[along], n), value, result)
        return result

    return define(array.shape, dtype or array.dtype, element)


@handles("sort")
def _sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: bool | None = None) -> Traced:
    np.sort([0], kind=kind, stable=stable)  # every kind gives the same values
    return _along(a, axis, None, "a sort", functools.partial(_sorted, exchange=_nan_last))


@handles(".sort")
def _sort_in_place(a: Traced, axis: int = -1, kind: str | None = None) -> None:
    assign(a, _sort(a, axis, kind))


@handles("partition")
def _partition(a: Any, kth: Any, axis: int | None = -1) -> Traced:
    result = _sort(a, axis)
    along = normalize_axis_index(axis or 0, result.ndim)
    settled = np.arange(result.shape[along])[lift(kth).known_values(refusals.FIXED).ravel()]
    Graph.active().allow(result, Leeway(Type.of(result.dtype), along=along, settled=tuple(settled.tolist())))
    return result


@handles("median")
def _median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    array = lift(a)
    lanes = lanes_of(array, axis, "a median")
    kind = array.dtype if array.dtype.kind == "f" else np.dtype(np.float64)
    working, middle = np.promote_types(kind, np.float32), len(lanes) // 2
    result = ranked(lanes, middle)
    if len(lanes) % 2 == 0:
        result = (ranked(lanes, middle - 1).astype(working) + result) / 2
    return restore_axes(result.astype(kind), array, axis, keepdims)


def _order_key(value: Expr, nan_lowest: bool) -> Expr:
    """An integer that compares as the value does."""
    if not value.format:
        return value
    bits = value.format.bits
    size = ops.reinterpret(ops.absolute(value), Type("uint", bits)) % (1 << bits - 1)
    nan = (-1 if nan_lowest else 1) * ((1 << bits - 1) - 1)
    return ops.select(ops.eq(value, value), ops.select(ops.lt(value, 0), -size, size), nan)


def _tagged(key: Expr, position: Expr | int, count: int) -> tuple[Expr, int]:
    """A key with its position in the low bits, so that ties go to the first; and the modulus that recovers it."""
    modulus = power_of_two_above(count)
    return key * modulus + position, modulus


def _position_of_extreme(sign: int, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Traced:
    array = lift(a)
    along = reduced_axes(array, axis)
    inner = {n: Var(f"r{k}", array.shape[n]) for k, n in enumerate(along)}
    extents = [array.shape[n] for n in along]
    count = math.prod(extents)

    def element(axes: Axes) -> Expr:
        outer = iter(axes)
        value = array.at([inner[n] if n in inner else next(outer) for n in range(array.ndim)])
        tagged, modulus = _tagged(_order_key(value, sign > 0) * sign, flatten(list(inner.values()), extents), count)
        return ops.assume(ops.reduce("minimum", list(inner.values()), tagged) % modulus, 0, count - 1)

    result = define([n for k, n in enumerate(array.shape) if k not in inner], np.int64, element)
    return restore_axes(result, array, axis, keepdims)


handles("argmin", ".argmin")(functools.partial(_position_of_extreme, 1))
handles("argmax", ".argmax")(functools.partial(_position_of_extreme, -1))


@handles("argsort", ".argsort")
def _argsort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Traced:
    if kind not in ("stable", "mergesort") and not stable:
        raise HwgenError("np.argsort's order of equal values depends on the processor", "Give kind='stable'.")

    def positions(values: list[Expr]) -> list[Expr]:
        pairs = [_tagged(_order_key(value, False), n, len(values)) for n, value in enumerate(values)]
        ordered = _sorted([tagged for tagged, _ in pairs], _spreading_nan)
        return [ops.assume(tagged % pairs[0][1], 0, len(values) - 1) for tagged in ordered]

    return _along(a, axis, np.int64, "a sort", positions)
