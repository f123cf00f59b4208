"""Find the statements that accumulate, and the loops along which nothing else sees them do it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from hwgen.frontends.loops import polyhedra
from hwgen.frontends.loops.nest import Read, Statement, operands_of
from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr, Var
from hwgen.ir.traverse import guards, substitute, walk
from hwgen.ir.types import Type


@dataclass(frozen=True)
class Accumulation:
    """`cell = wrap(op(cell, term))`."""

    op: str
    term: Expr
    type: Type
    wrap: Expr | None = None  # the operation that wraps an integer sum

    def wrapped(self, total: Expr) -> Expr:
        return total if self.wrap is None else self.wrap.with_children([total, *self.wrap.children[1:]])

    def combined(self, cell: Expr, term: Expr) -> Expr:
        return self.wrapped(ops.COMBINE[self.op](cell, term))

    def total(self, summed: Sequence[Var], term: Expr, start: Expr) -> Expr:
        return self.wrapped(ops.reduce(self.op, summed, self._narrowed(term, start), start))

    def _narrowed(self, term: Expr, start: Expr) -> Expr:
        """What stands for a term that does not count need only lose to the first value."""
        if term.format or self.op == "add":
            return term
        if ops.is_op(term, "select"):
            return ops.select(term.operands[0], *(self._narrowed(side, start) for side in term.operands[1:]))
        loser = start.lo if self.op == "maximum" else start.hi
        return ops.COMBINE[self.op](term, loser) if isinstance(term, Const) else term

    def masked(self, term: Expr, counts: Expr) -> Expr:
        """The term where it counts, and elsewhere a value that changes nothing."""
        if self.type.is_float:
            neutral = {"add": -0.0, "minimum": math.inf, "maximum": -math.inf}[self.op]
        else:
            neutral = {"add": 0, "minimum": self.type.hi, "maximum": self.type.lo}[self.op]
        return ops.select(counts, term, ops.const(neutral, self.type))


def as_accumulation(statement: Statement) -> Accumulation | None:
    return _accumulation(statement.target, statement.value, statement.buffer.type)


def _accumulation(cell: Read, value: Expr, type: Type) -> Accumulation | None:
    found = None
    if ops.is_op(value, "select"):
        found = _either(cell, value.operands, type)
    elif ops.modulus_of(value) and ops.is_op(choice := value.children[0], "select") and cell in walk([choice]):
        sides = (value.with_children([side, *value.children[1:]]) for side in choice.operands[1:])
        found = _either(cell, [choice.operands[0], *sides], type)
    elif ops.modulus_of(value):
        found = Accumulation("add", value.children[0] - cell, type, value)
    elif ops.is_op(value, "add") and cell in value.operands:
        found = Accumulation("add", value.operands[value.operands[0] is cell], type)
    elif ops.is_op(value, "minimum", "maximum") or (ops.is_op(value, "and_", "or_") and cell.is_bool):
        operands = operands_of(value, value.name)
        op = "minimum" if value.name in ("minimum", "and_") else "maximum"
        if cell in operands and (terms := [x for x in operands if x is not cell]):
            found = Accumulation(op, reduce(ops.COMBINE[op], terms), type)
    return found if found and cell not in walk([found.term]) else None


def _either(cell: Read, choice: Sequence[Expr], type: Type) -> Accumulation | None:
    """An `if` whose sides accumulate alike, or leave the cell alone."""
    condition, *sides = choice
    updates = {side: _accumulation(cell, side, type) for side in sides if side is not cell}
    found = [update for update in updates.values() if update]
    if not found or len(found) < len(updates):
        return None
    first = found[0]
    if any(update.op != first.op or update.wrapped(cell) is not first.wrapped(cell) for update in found):
        return None
    if cell in sides and first.wrapped(cell) is not cell:
        return None
    terms = {side: update.term for side, update in zip(updates, found, strict=True)}
    a, b = (terms.get(side, first.masked(first.term, ops.FALSE)) for side in sides)
    return replace(first, term=ops.select(condition, a, b))


def summed_loops(statement: Statement, others: Sequence[Statement]) -> tuple[Var, ...]:
    """The innermost loops that return to the same cell while nothing else touches it."""
    place = others.index(statement)
    visitors = [
        (other, access, n < place)
        for n, other in enumerate(others)
        if other is not statement and other.shared_loops(statement)
        for access in dict.fromkeys((other.target, *other.reads))
        if access.buffer is statement.buffer
    ]
    # Its own terms may read the sums that are under way, as in `for t: for i: y[i] += y[i - 1]`.
    counts = guards([statement.value])
    visitors += [
        (replace(statement, guard=statement.guard & counts[read]), read, False)
        for read in statement.reads
        if read.buffer is statement.buffer and read is not statement.target
    ]
    repeating = [loop for loop in statement.loops if loop not in statement.target.free]
    for count in range(len(repeating)):
        summed = repeating[len(repeating) - count - 1 :]
        if statement.buffer.type.is_float and _interleaves(statement, summed):
            return tuple(summed[1:])
        for other, access, earlier in visitors:
            if summed[0] in other.loops and _intrudes(other, access, earlier, statement, summed):
                return tuple(summed[1:])
    return tuple(repeating)


def _interleaves(statement: Statement, summed: Sequence[Var]) -> bool:
    """Whether two sums reach one cell by turns, as in `for c: for i: for k: y[i + k] += ...`.

    A stage finishes one sum before it starts the next, and floats round by their order.
    """
    inside = [loop for loop in statement.loops[statement.loops.index(summed[0]) :] if loop not in summed]
    apart = {loop: Var(f"{loop.name}'", loop.extent) for loop in inside}
    same_cell = ops.all_of(ops.eq(index, substitute(index, apart)) for index in statement.target.indices)
    another = ops.any_of(ops.ne(loop, twin) for loop, twin in apart.items())
    guard = steady_guard(statement.guard, summed)
    return polyhedra.possible(same_cell & another & guard & substitute(guard, apart))


def _starts(other: Statement, statement: Statement, summed: Sequence[Var]) -> bool:
    """Whether `other` only sets the statement's cell at the first step of the summed loops."""
    if (other.loops, other.target) != (statement.loops, statement.target):
        return False
    later = other.guard & ops.any_of(ops.gt(loop, 0) for loop in summed)
    return all(read.buffer is not other.buffer for read in other.reads) and not polyhedra.possible(later)


def _intrudes(other: Statement, access: Read, earlier: bool, statement: Statement, summed: Sequence[Var]) -> bool:
    """Whether `other` touches one of the statement's cells during one run of the summed loops, except to start it."""
    apart = {inner: Var(f"{inner.name}'", inner.extent) for inner in other.loops[other.loops.index(summed[0]) :]}
    pairs = zip(statement.target.indices, access.indices, strict=True)
    same_cell = ops.all_of(ops.eq(mine, substitute(theirs, apart)) for mine, theirs in pairs)
    if earlier and _starts(other, statement, summed):
        same_cell &= ops.any_of(ops.ne(loop, twin) for loop, twin in apart.items() if loop not in summed)
    return polyhedra.possible(same_cell & steady_guard(statement.guard, summed) & substitute(other.guard, apart))


def steady_guard(guard: Expr, summed: Sequence[Var]) -> Expr:
    """The part of a guard that does not change along the summed loops."""
    return ops.all_of(part for part in operands_of(guard, "and_") if not part.free & set(summed))


def passing_guard(guard: Expr, summed: Sequence[Var]) -> Expr:
    """The rest of the guard, which says which terms count."""
    return ops.all_of(part for part in operands_of(guard, "and_") if part.free & set(summed))
