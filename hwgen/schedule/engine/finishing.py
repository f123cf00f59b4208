"""Merge what the layers do with their totals into one expression, whose constants are operands.

A layer's arithmetic is a chain of links, such as `gain * total + offset`, a shift, a limit or a table. Links of one
shape are built once, and a layer passes by those that it lacks.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hwgen.datapath.products import in_full_dsps
from hwgen.ir import ops
from hwgen.ir.conditions import pick
from hwgen.ir.evaluate import tabulate
from hwgen.ir.expr import Const, Expr, Load, Op, Operand, Sum, Var
from hwgen.ir.idioms import flatten, truth
from hwgen.ir.program import Names
from hwgen.ir.shapes import is_power_of_two, power_of_two_above
from hwgen.ir.traverse import rewrite, substitute, walk
from hwgen.ir.types import Array, Table, Type
from hwgen.schedule.engine.layers import Layer
from hwgen.schedule.engine.matrices import Matrices

Form = tuple[Any, ...]  # an operation's name, and its operands' forms. Constants are left out
Setting = tuple[str, np.ndarray | Table]  # a constant's role, and its value for each channel; or a table
_COMMUTATIVE = ("mul", "minimum", "maximum", "and_", "or_", "xor", "eq")
_PHASE = Operand("phase", Type("uint", 8))
_WIDEST_IN_ROM = 62  # bits


@dataclass(frozen=True)
class Constant:
    """One that differs from channel to channel, and so comes from the memory, less `lo`."""

    name: str
    lo: int
    hi: int
    values: Mapping[int, np.ndarray]  # by the layers that use it

    @property
    def bits(self) -> int:
        return (self.hi - self.lo).bit_length()


@dataclass(frozen=True)
class Finishing:
    value: Expr  # as stored
    total: Operand
    sides: tuple[Operand, ...]
    layer: Operand
    phase: Operand
    constants: Mapping[Operand, Constant]


@dataclass(frozen=True)
class _Link:
    form: Form
    settings: tuple[Setting, ...]
    given: tuple[int, int]  # the ranges of its operand and of its result
    result: tuple[int, int]


@dataclass
class _Shared:
    form: Form
    links: dict[int, _Link] = field(default_factory=dict)  # by layer


def merge_finishing(
    layers: Sequence[Layer], matrices: Sequence[Matrices], bases: Mapping[Array, int], element: Type
) -> Finishing:
    sides = tuple(Operand(f"side{n}", element) for n in range(max(len(layer.sides) for layer in layers)))
    ranges = [_raw_range(each) for each in matrices]
    total = Operand("total", Type.holding(min(lo for lo, _ in ranges), max(hi for _, hi in ranges)))
    chains = [_chain(*each, total, sides, bases) for each in zip(layers, matrices, strict=True)]
    builder = _Builder(len(layers), sides)
    value: Expr = total
    for shared in _align(chains):
        value = builder.apply(shared, value)
    base = builder.constant("base", {n: np.array([bases[layer.result.array]]) for n, layer in enumerate(layers)})
    return Finishing(rewrite(value - base, in_full_dsps), total, sides, builder.layer, _PHASE, builder.constants)


def _raw_range(matrices: Matrices) -> tuple[int, int]:
    """Of what the array gives."""
    return matrices.total[0] - matrices.offsets.max(), matrices.total[1] - matrices.offsets.min()


def _chain(
    layer: Layer, matrices: Matrices, total: Operand, sides: Sequence[Operand], bases: Mapping[Array, int]
) -> list[_Link]:
    channel = layer.result.axes[2]
    offsets = [ops.load(Table.holding("offset", each), [channel]) for each in matrices.offsets]
    by_phase = (matrices.offsets != matrices.offsets[0]).any()
    raw = ops.assume(total, *_raw_range(matrices))
    exact = ops.assume(raw + (pick(_PHASE, offsets) if by_phase else offsets[0]), *matrices.total)
    loads = {load: side + bases[load.array] for load, side in zip(layer.sides, sides, strict=False)}
    value = substitute(layer.value, {layer.total: exact, **{k: ops.assume(v, k.lo, k.hi) for k, v in loads.items()}})

    def link(operand: Expr, result: Expr) -> _Link:
        form, settings = _Reader(operand, sides, channel).read(result)
        return _Link(form, tuple(settings), (operand.lo, operand.hi), (result.lo, result.hi))

    cuts = _dominators(value, raw)
    if not cuts:  # the total does not matter
        return [link(raw, value)]
    linear = _Reader(raw, sides, channel).read(ops.linear([(raw, 2)]))[0]
    kept = [raw]
    for cut, after in itertools.pairwise(cuts[1:]):
        if not link(kept[-1], cut).form == link(cut, after).form == linear:
            kept.append(cut)
    links = [link(*pair) for pair in zip(kept, [*kept[1:], value], strict=True) if pair[0] is not pair[1]]
    return [each for each in links if each.form != linear or not _changes_nothing(each)]


def _changes_nothing(linear: _Link) -> bool:
    return all(np.all(values == (role == "gain")) for role, values in linear.settings)


def _dominators(root: Expr, leaf: Expr) -> list[Expr]:
    """The nodes that lie on every path from the leaf to the root, in that order."""
    order = walk([root], lambda expr: expr is not leaf)
    upward: dict[Expr, int] = {}
    for expr in order:
        upward[expr] = 1 if expr is leaf else sum(upward[child] for child in expr.children)
    downward: dict[Expr, int] = defaultdict(int, {root: 1})
    for expr in reversed(order):
        for child in expr.children:
            downward[child] += downward[expr]
    return [expr for expr in order if upward[expr] and upward[expr] * downward[expr] == upward[root]]


@dataclass(frozen=True)
class _Reader:
    """Parts an expression into its form and its settings."""

    operand: Expr
    sides: Sequence[Operand]
    channel: Var

    def read(self, expr: Expr, role: str = "constant") -> tuple[Form, list[Setting]]:
        if expr is self.operand or expr is _PHASE:
            return ("phase" if expr is _PHASE else "operand",), []
        if expr.is_index:
            return ("constant",), [(role, self._values(expr))]
        if isinstance(expr, Load) and isinstance(expr.array, Table):
            form, settings = self.read(flatten(expr.indices, expr.array.shape))
            return ("table", form), [("table", expr.array), *settings]
        if _is_linear(expr) or expr in self.sides:
            return self._sum(expr)
        assert isinstance(expr, Op), expr
        name, operands, last = expr.name, expr.operands, expr.operands[-1]
        if name in ("floordiv", "mod") and isinstance(last, Const) and is_power_of_two(last.value):
            name, constant = ("shr", last.value.bit_length() - 1) if name == "floordiv" else ("and_", last.value - 1)
            operands = operands[0], ops.const(constant)
        parts = [self.read(operand, "shift" if name == "shr" else name.strip("_")) for operand in operands]
        parts = sorted(parts, key=lambda part: repr(part[0])) if name in _COMMUTATIVE else parts
        head = expr.type if name == "cast" else name
        return (head, *(form for form, _ in parts)), [each for _, settings in parts for each in settings]

    def _values(self, expr: Expr) -> np.ndarray:
        return tabulate(expr, [self.channel]).astype(object)

    def _sum(self, expr: Expr) -> tuple[Form, list[Setting]]:
        """The operand and every side have a term, so that a layer with no residual is like one with."""
        zero = self._values(ops.ZERO)
        factors: dict[Expr, np.ndarray] = defaultdict(lambda: zero)
        pending = [(expr, zero + 1)]
        while pending:
            part, factor = pending.pop()
            if part.is_index:
                factors[ops.ONE] = factors[ops.ONE] + factor * self._values(part)
            elif part is self.operand or not _is_linear(part):
                factors[part] = factors[part] + factor
            elif isinstance(part, Sum):
                pending += [(term, factor * n) for term, n in (*part.terms, (ops.ONE, part.constant))]
            else:
                data, *constant = sorted(part.children, key=lambda child: child.is_index)
                pending.append((data, factor * self._values(constant[0]) if constant else factor))
        settings: list[Setting] = [("offset", factors.pop(ops.ONE, zero)), ("gain", factors.pop(self.operand, zero))]
        settings += [(f"{side.name}_gain", factors.pop(side, zero)) for side in self.sides]
        others = sorted(
            ((*self.read(part), factor) for part, factor in factors.items()), key=lambda each: repr(each[0])
        )
        for _, inner, factor in others:
            settings += [("factor", factor), *inner]
        return ("sum", *(form for form, _, _ in others)), settings


def _is_linear(expr: Expr) -> bool:
    is_scaling = ops.is_op(expr, "mul") and any(operand.is_index for operand in expr.operands)
    return is_scaling or isinstance(expr, Sum) or ops.is_op(expr, "assume")


def _align(chains: Sequence[Sequence[_Link]]) -> list[_Shared]:
    """A short sequence that has every chain in it. Chains end alike more often than they start alike."""
    backwards: list[_Shared] = []
    for layer in sorted(range(len(chains)), key=lambda n: -len(chains[n])):
        at = 0
        for link in reversed(chains[layer]):
            found = next((n for n in range(at, len(backwards)) if backwards[n].form == link.form), None)
            if found is None:
                backwards.insert(found := at, _Shared(link.form))
            backwards[found].links[layer], at = link, found + 1
    return backwards[::-1]


class _Builder:
    def __init__(self, layers: int, sides: Sequence[Operand]):
        self._layers, self._sides, self._names = layers, sides, Names(["total", "layer", "phase", "route"])
        self.layer = Operand("layer", Type.holding(0, layers - 1))
        self.constants: dict[Operand, Constant] = {}

    def apply(self, shared: _Shared, value: Expr) -> Expr:
        links = shared.links
        operand = _within(value, [link.given for link in links.values()])
        columns = zip(*(link.settings for link in links.values()), strict=True)
        settings = ((column[0][0], dict(zip(links, (each for _, each in column), strict=True))) for column in columns)
        result = _within(self._build(shared.form, operand, settings), [link.result for link in links.values()])
        applies = self.constant("applies", {n: np.array([int(n in links)]) for n in range(self._layers)})
        return ops.select(applies, result, value)

    def constant(self, role: str, values: Mapping[int, np.ndarray]) -> Expr:
        lo, hi = min(int(each.min()) for each in values.values()), max(int(each.max()) for each in values.values())
        if lo == hi:
            return ops.const(lo)
        name = self._names(role)
        if all((each == each[0]).all() for each in values.values()) and Type.holding(lo, hi).bits <= _WIDEST_IN_ROM:
            column = [int(values[n][0]) if n in values else lo for n in range(1 << self.layer.type.bits)]
            return ops.load(Table.holding(name, np.array(column)), [self.layer])
        operand = Operand(name, Type.holding(0, hi - lo))
        self.constants[operand] = Constant(name, lo, hi, values)
        return ops.assume(operand, 0, hi - lo) + lo

    def _build(self, form: Form, operand: Expr, settings: Iterator[tuple[str, Any]]) -> Expr:
        def build(part: Form) -> Expr:
            return self._build(part, operand, settings)

        def constant() -> Expr:
            return self.constant(*next(settings))

        head, *parts = form
        match head:
            case "operand" | "phase":
                return operand if head == "operand" else _PHASE
            case "constant":
                return constant()
            case "table":
                return self._look_up(next(settings)[1], build(parts[0]))
            case "sum":
                total = constant()
                for term in (operand, *self._sides):
                    total += constant() * term
                return sum((constant() * build(part) for part in parts), total)
            case Type():
                return ops.cast(build(parts[0]), head)
        first, *rest = map(build, parts)
        if head == "shr" and (least := rest[0].lo) > 0:  # which takes no multiplexer
            return first >> least >> rest[0] - least
        operation: Callable[..., Expr] = getattr(ops, head)
        return operation(truth(first) if head == "select" else first, *rest)

    def _look_up(self, tables: Mapping[int, Table], index: Expr) -> Expr:
        """In all the layers' tables, end to end. Lanes that hold no channel may read anywhere in it."""
        starts: dict[tuple, int] = {}
        entries: list[int] = []
        for table in tables.values():
            if (key := tuple(table.data.ravel().tolist())) not in starts:
                starts[key] = len(entries)
                entries += key
        start = self.constant(
            "start", {n: np.array([starts[tuple(t.data.ravel().tolist())]]) for n, t in tables.items()}
        )
        size = power_of_two_above(len(entries))
        joined = Table.holding(self._names("table"), np.array(entries + entries[-1:] * (size - len(entries))))
        return ops.load(joined, [(start + index) % size])


def _within(value: Expr, ranges: Sequence[tuple[int, int]]) -> Expr:
    return ops.assume(value, min(lo for lo, _ in ranges), max(hi for _, hi in ranges))
