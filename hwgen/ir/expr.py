"""Expressions: one algebra for indices and for data.

Integers are exact and unbounded. Each expression knows the range `lo..hi` of its values, and wrap-around
happens only where `ops.cast` says so. Floats are IEEE 754; their `lo..hi` spans their bit patterns.

Equal expressions are one object, so `is` compares them. Build them with `ops` or Python's operators,
which simplify as they go. The classes' own constructors take every field by position and simplify nothing.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, dataclass_transform
from weakref import WeakValueDictionary

import numpy as np

from hwgen import ir
from hwgen.ir.types import Array, Table, Type


def _digest(part: object) -> int:
    """A hash that is the same in every run, unlike Python's own for text."""
    if isinstance(part, Expr):
        return part.digest
    if isinstance(part, int):
        return hash((part < 0, abs(part)))
    if isinstance(part, tuple):
        return hash(tuple([each.digest if isinstance(each, Expr) else _digest(each) for each in part]))
    return zlib.crc32((part.name if isinstance(part, Array) else str(part)).encode())


class _Interned(type):
    _known: WeakValueDictionary[tuple, Any] = WeakValueDictionary()  # noqa: RUF012

    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *fields)
        if (found := cls._known.get(key)) is None:
            found = cls._known[key] = super().__call__(*fields)
            found.lo, found.hi = found.bounds()
            found.digest = _digest((cls.__name__, *fields))
            found.free = found.free_variables()
            found.is_index = found.known_without_data()
        return found


@dataclass_transform(eq_default=False)
def node(cls: type) -> Any:
    return dataclass(eq=False, repr=False)(cls)


class Expr(metaclass=_Interned):
    lo: int
    hi: int
    digest: int  # orders operands, so that the same input gives the same hardware
    free: frozenset[Var]
    is_index: bool  # its value follows from indices and tables alone

    def bounds(self) -> tuple[int, int]:
        raise NotImplementedError

    @property
    def format(self) -> Type | None:
        """The float type, or None for an integer."""
        return None

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def with_children(self, children: Sequence[Expr]) -> Expr:
        """The same operation on other operands, simplified anew."""
        return self

    def free_variables(self) -> frozenset[Var]:
        return frozenset().union(*(child.free for child in self.children))

    def known_without_data(self) -> bool:
        return all(child.is_index for child in self.children)

    @cached_property
    def type(self) -> Type:
        """The narrowest type that holds every value."""
        return self.format or Type.holding(self.lo, self.hi)

    @property
    def is_bool(self) -> bool:
        return self.lo >= 0 and self.hi <= 1

    def __repr__(self) -> str:
        from hwgen.ir.printer import show

        return show(self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value at build time")

    def __add__(self, other: Expr | int) -> Expr:
        return ir.ops.add(self, other)

    def __sub__(self, other: Expr | int) -> Expr:
        return ir.ops.sub(self, other)

    def __rsub__(self, other: int) -> Expr:
        return ir.ops.sub(other, self)

    def __neg__(self) -> Expr:
        return ir.ops.neg(self)

    def __mul__(self, other: Expr | int) -> Expr:
        return ir.ops.mul(self, other)

    def __floordiv__(self, other: Expr | int) -> Expr:
        return ir.ops.floordiv(self, other)

    def __mod__(self, other: Expr | int) -> Expr:
        return ir.ops.mod(self, other)

    def __lshift__(self, other: Expr | int) -> Expr:
        return ir.ops.shl(self, other)

    def __rshift__(self, other: Expr | int) -> Expr:
        return ir.ops.shr(self, other)

    def __and__(self, other: Expr | int) -> Expr:
        return ir.ops.and_(self, other)

    def __or__(self, other: Expr | int) -> Expr:
        return ir.ops.or_(self, other)

    def __xor__(self, other: Expr | int) -> Expr:
        return ir.ops.xor(self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__


@node
class Const(Expr):
    value: int  # a float's bit pattern
    float_type: Type | None

    def bounds(self) -> tuple[int, int]:
        return (0, self.float_type.hi) if self.float_type else (self.value, self.value)

    @property
    def format(self) -> Type | None:
        return self.float_type

    @property
    def number(self) -> Any:
        """A Python integer, or a NumPy float of the right width."""
        if self.float_type is None:
            return self.value
        return np.array(self.value, f"uint{self.float_type.bits}").view(self.float_type.dtype)[()]


@node
class Var(Expr):
    """An index or a counter, which runs from 0 to `extent - 1`."""

    name: str
    extent: int

    def bounds(self) -> tuple[int, int]:
        return 0, self.extent - 1

    def free_variables(self) -> frozenset[Var]:
        return frozenset([self])


@node
class Sum(Expr):
    """Integer `constant + sum(term * factor)`: all adding, subtracting and multiplying by constants."""

    terms: tuple[tuple[Expr, int], ...]
    constant: int

    def bounds(self) -> tuple[int, int]:
        ends = [sorted((term.lo * factor, term.hi * factor)) for term, factor in self.terms]
        return self.constant + sum(lo for lo, _ in ends), self.constant + sum(hi for _, hi in ends)

    @cached_property
    def children(self) -> tuple[Expr, ...]:
        return tuple(term for term, _ in self.terms)

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return ir.ops.linear(zip(children, (factor for _, factor in self.terms), strict=True), self.constant)


@node
class Op(Expr):
    """Any other operation. Its name is that of the function in `ops` that builds it."""

    name: str
    operands: tuple[Expr, ...]
    result: Type | tuple[int, int]  # a type, or an integer range

    def bounds(self) -> tuple[int, int]:
        return (self.result.lo, self.result.hi) if isinstance(self.result, Type) else self.result

    @property
    def format(self) -> Type | None:
        return self.result if isinstance(self.result, Type) and self.result.is_float else None

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.operands

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return ir.ops.reapply(self, children)


@node
class Load(Expr):
    """One element of an array. It counts only where the selects around it take its side."""

    array: Array
    indices: tuple[Expr, ...]

    def bounds(self) -> tuple[int, int]:
        return self.array.lo, self.array.hi

    @property
    def format(self) -> Type | None:
        return self.array.type if self.array.type.is_float else None

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.indices

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return ir.ops.load(self.array, children)

    def known_without_data(self) -> bool:
        return isinstance(self.array, Table) and super().known_without_data()


class Fold(Expr):
    """An expression that combines many values of its body."""

    def known_without_data(self) -> bool:
        return False


@node
class Reduce(Fold):
    """`op` ("add", "minimum" or "maximum") over `axes`, in ascending order with the last axis fastest."""

    op: str
    axes: tuple[Var, ...]
    body: Expr
    initial: Expr | None  # floats only, where the order of adding matters

    def bounds(self) -> tuple[int, int]:
        count = self.count if self.op == "add" and not self.format else 1
        return count * self.body.lo, count * self.body.hi

    @property
    def count(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def format(self) -> Type | None:
        return self.body.format

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,) if self.initial is None else (self.body, self.initial)

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return ir.ops.reduce(self.op, self.axes, *children)

    def free_variables(self) -> frozenset[Var]:
        return super().free_variables() - set(self.axes)


@node
class Scan(Fold):
    """`op` over the body's values from 0 up to here, along one of the stage's own axes."""

    op: str
    axis: Var
    body: Expr

    def bounds(self) -> tuple[int, int]:
        count = self.axis.extent if self.op == "add" and not self.format else 1
        return min(self.body.lo, count * self.body.lo), max(self.body.hi, count * self.body.hi)

    @property
    def format(self) -> Type | None:
        return self.body.format

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Scan(self.op, self.axis, children[0])

    def free_variables(self) -> frozenset[Var]:
        return self.body.free | {self.axis}


@node
class Earlier(Expr):
    """In a recurrence's bodies: what body `which` was, `distance` back along the recurrence's axes.

    The first distance that is not zero is positive. Like a load, it counts only where the selects around it take
    its side, and those must be on indices that keep it inside the axes.
    """

    which: int
    axes: tuple[Var, ...]
    distance: tuple[int, ...]
    held: Type | tuple[int, int]  # a float type, or an integer range

    def bounds(self) -> tuple[int, int]:
        return (self.held.lo, self.held.hi) if isinstance(self.held, Type) else self.held

    @property
    def format(self) -> Type | None:
        return self.held if isinstance(self.held, Type) else None

    def free_variables(self) -> frozenset[Var]:
        return frozenset(self.axes)

    def known_without_data(self) -> bool:
        return False


@node
class Recurrence(Fold):
    """Bodies that read one another's `Earlier` values, at each point of `axes` in row-major order.

    The first `results` bodies are its value, along the stage's last axis `across` if there are several.
    """

    axes: tuple[Var, ...]
    bodies: tuple[Expr, ...]
    across: Var | None

    @property
    def results(self) -> tuple[Expr, ...]:
        return self.bodies[: 1 if self.across is None else self.across.extent]

    def bounds(self) -> tuple[int, int]:
        return min(body.lo for body in self.results), max(body.hi for body in self.results)

    @property
    def format(self) -> Type | None:
        return self.bodies[0].format

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.bodies

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return type(self)(self.axes, tuple(children), self.across)

    def free_variables(self) -> frozenset[Var]:
        return frozenset(self.axes if self.across is None else (*self.axes, self.across))


class Continuing(Recurrence):
    """Its first axis goes on from frame to frame: before its start lies the end of the frame before, or else zeros."""


@node
class Histogram(Fold):
    """The sum of integer `weight` over the points of `axes` whose `bin` equals the stage's one axis, `index`."""

    index: Var
    axes: tuple[Var, ...]
    bin: Expr
    weight: Expr

    def bounds(self) -> tuple[int, int]:
        count = math.prod(axis.extent for axis in self.axes)
        return min(0, count * self.weight.lo), max(0, count * self.weight.hi)

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.bin, self.weight

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Histogram(self.index, self.axes, *children)

    def free_variables(self) -> frozenset[Var]:
        return frozenset([self.index])


@node
class Operand(Expr):
    """A placeholder for data of some type: an argument of an operator that is itself written as an expression."""

    name: str
    held: Type

    def bounds(self) -> tuple[int, int]:
        return self.held.lo, self.held.hi

    @property
    def format(self) -> Type | None:
        return self.held if self.held.is_float else None

    def known_without_data(self) -> bool:
        return False
