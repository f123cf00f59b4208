"""Questions about integer sets, asked and answered in expressions. No other module knows isl.

A set is a condition on variables. A part of it that is not quasi-affine (data, a table, a product) counts as
an unknown that may take any value in its range.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any

import islpy

from hwgen.errors import HwgenError, Source
from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr, Op, Sum, Var
from hwgen.ir.traverse import walk

MAX_OPERATIONS = 1_000_000  # isl's own count, for one question
_MAX_PIECES = 512

isl: Any = islpy  # its stubs leave out the conversions that its methods make
_CONTEXT = isl.Context()
_SET, _PARAMETER = isl.dim_type.set, isl.dim_type.param


class _TooIntricate(Exception):
    pass


def _confirm(holds: bool) -> None:
    if not holds:
        raise _TooIntricate


@contextmanager
def bounded_effort(source: Source) -> Iterator[None]:
    """Integer programming can take exponential time, so give up after a fixed amount of work."""
    _CONTEXT.set_max_operations(MAX_OPERATIONS)
    try:
        yield
    except (isl.Error, _TooIntricate) as error:
        raise HwgenError(
            "the indices here are too intricate to analyse", "Use fewer divisions, remainders and choices.", source
        ) from error
    finally:
        _CONTEXT.set_max_operations(0)


def _is_affine_step(expr: Expr) -> bool:
    if expr.format or any(child.format for child in expr.children):
        return False
    if not isinstance(expr, Op):
        return isinstance(expr, Const | Var | Sum)
    if expr.name in ("floordiv", "mod"):
        return isinstance(expr.operands[1], Const)
    if expr.name in ("and_", "or_", "xor"):
        return all(operand.is_bool for operand in expr.operands)
    return expr.name in ("lt", "eq", "select", "minimum", "maximum", "absolute", "cast")


def is_affine(*exprs: Expr) -> bool:
    """Whether only sums, comparisons, choices and divisions by constants are used."""
    return all(map(_is_affine_step, walk(exprs)))


def _value(number: int) -> Any:
    return isl.Val(str(number), _CONTEXT)


class _Space:
    """Expressions in isl's terms, over the `first` variables and then whatever else they need."""

    def __init__(self, exprs: Sequence[Expr], first: Sequence[Var] = ()):
        _CONTEXT.reset_operations()
        order = walk(exprs, _is_affine_step)
        unknowns = [expr for expr in order if isinstance(expr, Var) or not _is_affine_step(expr)]
        self.dimensions: list[Expr] = list(dict.fromkeys([*first, *unknowns]))
        names = [f"v{n}" for n in range(len(self.dimensions))]
        limits = " and ".join(f"{v.lo} <= {name} <= {v.hi}" for name, v in zip(names, self.dimensions, strict=True))
        self.box = isl.Set(f"{{ [{', '.join(names)}] : {limits} }}", _CONTEXT)
        self._local = isl.LocalSpace.from_space(self.box.get_space())
        self._made: dict[Expr, Any] = {
            unknown: isl.PwAff.var_on_domain(self._local, _SET, n) for n, unknown in enumerate(self.dimensions)
        }
        for expr in order:
            if expr not in self._made:
                made = self._made[expr] = self._convert(expr)
                _confirm((made.n_basic_set() if isinstance(made, isl.Set) else made.n_piece()) <= _MAX_PIECES)

    def where(self, condition: Expr) -> Any:
        made = self._made[condition]
        return (made if isinstance(made, isl.Set) else made.non_zero_set()).intersect(self.box)

    def function(self, expr: Expr) -> Any:
        made = self._made[expr]
        return made.indicator_function() if isinstance(made, isl.Set) else made

    def mapping(self, exprs: Sequence[Expr], domain: Any) -> Any:
        maps = (isl.Map.from_pw_aff(self.function(expr)) for expr in exprs)
        return reduce(isl.Map.flat_range_product, maps, isl.Map.from_domain(domain))

    def _constant(self, number: int) -> Any:
        return isl.PwAff.from_aff(isl.Aff.val_on_domain(self._local, _value(number)))

    def _convert(self, expr: Expr) -> Any:
        if isinstance(expr, Const):
            return self._constant(expr.value)
        if isinstance(expr, Sum):
            terms = (self.function(term).scale_val(_value(factor)) for term, factor in expr.terms)
            return reduce(isl.PwAff.add, terms, self._constant(expr.constant))
        assert isinstance(expr, Op)
        if expr.name in ("and_", "or_", "xor"):
            a, b = map(self.where, expr.operands)
            both = a.intersect(b)
            return (both if expr.name == "and_" else a.union(b) if expr.name == "or_" else a.union(b) - both).coalesce()
        a, *rest = map(self.function, expr.operands)
        match expr.name:
            case "floordiv":
                return a.scale_down_val(_value(expr.operands[1].lo)).floor()
            case "mod":
                return a.mod_val(_value(expr.operands[1].lo))
            case "cast":
                lowest = self._constant(expr.lo)
                return a.sub(lowest).mod_val(_value(1 << expr.type.bits)).add(lowest)
            case "absolute":
                return a.max(a.neg())
        method = {"lt": "lt_set", "eq": "eq_set", "select": "cond", "minimum": "min", "maximum": "max"}[expr.name]
        return getattr(a, method)(*rest)


def example(condition: Expr) -> dict[Var, int] | None:
    """Values of the variables for which the condition holds, if there are any."""
    if isinstance(condition, Const):
        return {} if condition.value else None
    space = _Space([condition])
    points = space.where(condition)
    if points.is_empty():
        return None
    point = points.sample_point()
    variables = [(n, unknown) for n, unknown in enumerate(space.dimensions) if isinstance(unknown, Var)]
    return {variable: point.get_coordinate_val(_SET, n).to_python() for n, variable in variables}


def possible(condition: Expr) -> bool:
    return example(condition) is not None


def span(expr: Expr, condition: Expr = ops.TRUE) -> tuple[int, int]:
    """The least and the greatest value where the condition holds. Where it never does, any two values."""
    if condition is ops.TRUE and all(isinstance(term, Var) for term, _ in ops.terms_of(expr)[0]):
        return expr.lo, expr.hi
    space = _Space([expr, condition])
    values = space.mapping([expr], space.where(condition)).range()
    if values.is_empty():
        return expr.lo, expr.hi
    return values.dim_min_val(0).to_python(), values.dim_max_val(0).to_python()


def values(exprs: Sequence[Expr], condition: Expr, most: int) -> list[tuple[int, ...]] | None:
    """What the expressions can be together where the condition holds; None if that is more than `most` things."""
    if all(isinstance(expr, Const) for expr in exprs):
        return [tuple(expr.lo for expr in exprs)] if possible(condition) else []
    space = _Space([*exprs, condition])
    left, found = space.mapping(exprs, space.where(condition)).range(), list[tuple[int, ...]]()
    while not left.is_empty():
        if len(found) == most:
            return None
        _CONTEXT.reset_operations()
        point = left.lexmin().sample_point()
        found.append(tuple(point.get_coordinate_val(_SET, n).to_python() for n in range(len(exprs))))
        left = left.subtract(isl.Set.from_point(point))
    return found


# From isl back to expressions

_OPERATIONS: dict[str, Callable[..., Expr]] = {
    **dict.fromkeys(("and_", "and_then"), ops.and_),
    **dict.fromkeys(("or_", "or_else"), ops.or_),
    **dict.fromkeys(("div", "fdiv_q", "pdiv_q"), ops.floordiv),
    **dict.fromkeys(("pdiv_r", "zdiv_r"), ops.mod),
    **dict.fromkeys(("cond", "select"), ops.select),
    **{build.__name__: build for build in (ops.add, ops.sub, ops.mul, ops.eq, ops.le, ops.lt, ops.ge, ops.gt)},
    "minus": operator.neg,
    "min": lambda *operands: reduce(ops.minimum, operands),
    "max": lambda *operands: reduce(ops.maximum, operands),
}


def _expression(tree: Any, variables: Sequence[Expr]) -> Expr:
    if tree.get_type() == isl.ast_expr_type.int:
        return ops.const(tree.get_val().to_python())
    if tree.get_type() == isl.ast_expr_type.id:
        return variables[int(tree.get_id().get_name()[1:])]
    operands = [_expression(tree.get_op_arg(n), variables) for n in range(tree.get_op_n_arg())]
    return _OPERATIONS[tree.get_op_type().name](*operands)


def _over_parameters(thing: Any, kind: Any) -> Any:
    """isl writes expressions only in terms of parameters."""
    count = thing.dim(kind)
    for n in range(count):
        thing = thing.set_dim_name(kind, n, f"v{n}")
    return thing.move_dims(_PARAMETER, 0, kind, 0, count)


def _condition(points: Any, context: Any, variables: Sequence[Var]) -> Expr:
    if points.is_empty():
        return ops.FALSE
    if context.is_subset(points):
        return ops.TRUE
    plain = points.compute_divs().coalesce().gist(context)
    _confirm(plain.n_basic_set() <= _MAX_PIECES)
    build = isl.AstBuild.from_context(_over_parameters(context, _SET).params())
    pieces = [_over_parameters(isl.Set.from_basic_set(piece), _SET).params() for piece in plain.get_basic_sets()]
    condition = ops.any_of(_expression(build.expr_from_set(piece), variables) for piece in pieces)
    _confirm(_Space([condition], variables).where(condition).intersect(context).is_equal(points.intersect(context)))
    return condition


def plainest(condition: Expr, context: Expr) -> Expr:
    """A quasi-affine condition that is the same wherever the context holds, and may be far shorter."""
    variables = sorted(condition.free | context.free, key=lambda variable: variable.name)
    space = _Space([condition, context], variables)
    others = len(variables), len(space.dimensions) - len(variables)
    points, known = (space.where(each).project_out(_SET, *others) for each in (condition, context))
    if known.is_empty():
        return condition
    plain = _condition(points, known.compute_divs().coalesce(), variables)
    return plain if len(walk([plain])) < len(walk([condition])) else condition


# Accesses


@dataclass(frozen=True)
class Access:
    """The cell that a statement touches at each point of its loops, and when. All of it is quasi-affine."""

    loops: tuple[Var, ...]
    guard: Expr
    cell: tuple[Expr, ...]
    time: tuple[Expr, ...] = ()  # compared lexicographically

    def maps(self, depth: int = 0) -> tuple[Any, Any]:
        time = self.time + (ops.ZERO,) * (depth - len(self.time))
        space = _Space([self.guard, *self.cell, *time], self.loops)
        domain = space.where(self.guard)
        return space.mapping(self.cell, domain), space.mapping(time, domain)


def bounding_box(accesses: Sequence[Access]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The first cell and the shape of the least box that holds every cell."""
    spans = [[span(index, access.guard) for index in access.cell] for access in accesses]
    ends = [(min(lo for lo, _ in axis), max(hi for _, hi in axis)) for axis in zip(*spans, strict=True)]
    return tuple(lo for lo, _ in ends), tuple(hi - lo + 1 for lo, hi in ends)


def count_disjoint(accesses: Sequence[Access]) -> int:
    """How many accesses touch no cell that an earlier one does."""
    cells = [access.maps()[0].range() for access in accesses]
    return sum(overlap.is_empty() for overlap in _overlaps(cells))


def _overlaps(sets: Sequence[Any]) -> Iterator[Any]:
    """What each set has in common with those before it."""
    seen = None
    for points in sets:
        seen = isl.Set.empty(points.get_space()) if seen is None else seen
        yield points.intersect(seen)
        seen = seen.union(points).coalesce()


def hull(conditions: Sequence[Expr], variables: Sequence[Var]) -> Expr:
    """A convex condition on the variables alone that holds wherever one of these can."""
    space = _Space(conditions, variables)
    others = len(variables), len(space.dimensions) - len(variables)
    shadows = (space.where(condition).project_out(_SET, *others).remove_divs() for condition in conditions)
    points = isl.Set.from_basic_set(reduce(isl.Set.union, shadows).simple_hull())
    return _condition(points, _Space([], variables).box, variables)


class Flow:
    """The points of a read that see one statement's values, and the points of that statement that they see."""

    def __init__(self, read: Access, write: Access, relation: Any, everywhere: Any):
        self._read, self._write, self._relation = read, write, relation
        self.condition = _condition(relation.domain(), everywhere, read.loops)

    def _composed(self, coordinates: Sequence[Expr]) -> Any:
        space = _Space(coordinates, self._write.loops)
        return self._relation.apply_range(space.mapping(coordinates, space.box))

    def agrees(self, coordinates: Sequence[Expr], guess: Sequence[Expr]) -> bool:
        """Whether expressions of the writer's loops equal these of the reader's."""
        space = _Space(guess, self._read.loops)
        # Asked whether one map lies in the other, isl may take minutes over the guess's complement.
        errors = self._composed(coordinates).sum(space.mapping(guess, space.box).neg()).range()
        return errors.is_subset(isl.Set.from_point(isl.Point.zero(errors.get_space())))

    def solve(self, coordinates: Sequence[Expr]) -> list[Expr]:
        """Expressions of the writer's loops, in terms of the reader's."""
        relation = _over_parameters(self._composed(coordinates), isl.dim_type.in_).range()
        build = isl.AstBuild.from_context(relation.params())
        functions = [relation.dim_max(n).coalesce() for n in range(len(coordinates))]
        _confirm(all(function.n_piece() <= _MAX_PIECES // 4 for function in functions))
        solved = [_expression(build.expr_from_pw_aff(function), self._read.loops) for function in functions]
        _confirm(self.agrees(coordinates, solved))
        return solved


def last_writes(read: Access, writes: Sequence[Access]) -> tuple[dict[int, Flow], Expr]:
    """For each write, by its number, the points of the read that see it; and the points that see none.

    Writes come in the program's order. isl's own `compute_flow` is not used: in islpy 2026.2 it loses points
    after a write with two strides, such as a[2 * j, 2 * ((2 * i + j) % 3)].
    """
    depth = max(len(access.time) for access in (read, *writes))
    cell, time = read.maps(depth)
    sooner = isl.Map.lex_lt(time.range().get_space())
    everywhere = unwritten = cell.domain()
    flows = {}
    # Whatever a later nest has written hides all of an earlier one.
    for _, nest in groupby(reversed(range(len(writes))), lambda n: writes[n].time[0]):
        last, when = {}, {}
        for n in nest:
            written, at = writes[n].maps(depth)
            earlier = cell.apply_range(written.reverse()).intersect(time.lex_gt_map(at)).coalesce()
            if not earlier.domain().is_disjoint(unwritten):
                last[n] = earlier if earlier.is_single_valued() else earlier.lexmax()
                when[n] = last[n].apply_range(at)
                _confirm(last[n].domain().is_equal(earlier.domain()))
        domains = {n: relation.domain() for n, relation in last.items()}
        contested = not all(overlap.is_empty() for overlap in _overlaps(list(domains.values())))
        for n, relation in last.items():
            points = domains[n].intersect(unwritten)
            for rival in (m for m in (last if contested else ()) if m != n and not domains[m].is_disjoint(points)):
                points = points.subtract(when[n].apply_range(sooner).intersect(when[rival]).domain()).coalesce()
            if not points.is_empty():
                flows[n] = Flow(read, writes[n], relation.intersect_domain(points), everywhere)
        for points in domains.values():
            unwritten = unwritten.subtract(points).coalesce()
        _confirm(unwritten.n_basic_set() <= _MAX_PIECES)
        if unwritten.is_empty():
            break
    return dict(sorted(flows.items())), _condition(unwritten, everywhere, read.loops)
