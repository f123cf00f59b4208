"""Check statements, and rewrite them into the forms that the rest of the importer knows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hwgen.errors import HwgenError
from hwgen.frontends.loops import polyhedra
from hwgen.frontends.loops.nest import Buffer, Nest, Read, Statement
from hwgen.frontends.loops.reductions import as_accumulation
from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr, Var
from hwgen.ir.idioms import flatten
from hwgen.ir.program import Names
from hwgen.ir.traverse import guards, rewrite, substitute, walk


def check_bounds(statement: Statement, nest: Nest) -> None:
    """Refuse an access that leaves the shape that its buffer, or the storage behind it, was declared with."""
    guard = guards([statement.value, *statement.target.indices])
    accesses = [("reads", read, guard[read]) for read in statement.reads] + [("writes", statement.target, ops.TRUE)]
    for verb, access, counts in accesses:
        buffer = access.buffer
        if buffer.shape is None:
            continue
        limits = [(index, extent, buffer) for index, extent in zip(access.indices, buffer.shape, strict=True)]
        if buffer.storage:
            limits.append((_flat_index(access), math.prod(buffer.storage.shape or ()), buffer.storage))
        for index, extent, owner in limits:
            outside = statement.guard & counts & ops.not_(ops.within(index, 0, extent))
            if polyhedra.is_affine(index) and (point := polyhedra.example(outside)) is not None:
                raise HwgenError(
                    f"this {verb} {nest.describe(access, point)}, but '{owner}' has shape {owner.shape}",
                    "Correct the loop bounds or the shape.",
                    statement.source,
                )


def _flat_index(access: Read) -> Expr:
    return flatten(access.indices, access.buffer.shape or ())


def resolve_views(statements: Sequence[Statement]) -> list[Statement]:
    """Make every view of one storage, in one type, the same buffer: a flat one if their shapes differ."""
    views: dict[tuple, list[Buffer]] = defaultdict(list)
    for buffer in dict.fromkeys(access.buffer for s in statements for access in (s.target, *s.reads)):
        views[buffer.storage or buffer, buffer.type].append(buffer)
    joined: dict[Buffer, Buffer] = {}
    for (storage, type), group in views.items():
        alike = len({view.shape for view in group}) == 1
        whole = group[0] if alike else Buffer(storage.name, type, (math.prod(storage.shape),))
        joined |= dict.fromkeys(group, whole)

    def resolve(expr: Expr) -> Expr:
        if not isinstance(expr, Read):
            return expr
        whole = joined[expr.buffer]
        return Read(whole, expr.indices if whole.shape == expr.buffer.shape else (_flat_index(expr),))

    return [statement.rewritten(partial(rewrite, rule=resolve)) for statement in statements]


def divided_loop(indices: Sequence[Expr], loops: Sequence[Var], *operations: str) -> tuple[Var, int] | None:
    """A loop that one of the operations takes apart, and a divisor of its extent at which it does."""
    for expr in walk(indices):
        if ops.is_op(expr, *operations):
            loop, divisor = expr.operands
            size = divisor.value if isinstance(divisor, Const) else 0
            if isinstance(loop, Var) and loop in loops and 1 < size < loop.extent and loop.extent % size == 0:
                return loop, size
    return None


def halves(loop: Var, inner: int, names: Names) -> tuple[Var, Var]:
    return Var(names(f"{loop.name}_hi"), loop.extent // inner), Var(names(f"{loop.name}_lo"), inner)


def split_fused_loops(statements: Sequence[Statement], names: Names) -> list[Statement]:
    """Split the loops that a store's index divides, so that stores are affine.

    before: for i < 12: a[i // 4, i % 4] = ...
    after:  for i_hi < 3: for i_lo < 4: a[i_hi, i_lo] = ...
    """
    result = list(statements)
    for n in range(len(result)):
        while found := divided_loop(result[n].target.indices, result[n].loops, "floordiv", "mod"):
            loop, inner = found
            high, low = halves(loop, inner, names)
            for m, statement in enumerate(result):
                if loop in statement.loops:
                    at = statement.loops.index(loop)
                    split = statement.rewritten(partial(substitute, values={loop: high * inner + low}))
                    result[m] = replace(split, loops=(*statement.loops[:at], high, low, *statement.loops[at + 1 :]))
    return result


def join_updates(statements: Sequence[Statement]) -> list[Statement]:
    """Make one statement of neighbours that update the same cell in turn.

    before: a[i] = a[i] + x; a[i] = a[i] + y
    after:  a[i] = a[i] + x + y
    """
    result: list[Statement] = []
    for statement in statements:
        if result and _updates_again(result[-1], statement):
            value = substitute(statement.value, {statement.target: result.pop().value})
            statement = replace(statement, value=value)
        result.append(statement)
    return result


def _updates_again(first: Statement, second: Statement) -> bool:
    if (first.loops, first.guard, first.target) != (second.loops, second.guard, second.target):
        return False
    own = [read for read in second.reads if read.buffer is second.buffer]
    return own == [second.target] and polyhedra.is_affine(*second.target.indices)


def gather_scatters(statements: Sequence[Statement], names: Names) -> list[Statement]:
    """Turn a sum at an index from the data into a sum, for each cell, of the terms that fall on it.

    before: for x: count[image[x]] += 1
    after:  for x: for bin: count[bin] += select(image[x] == bin, 1, 0)
    """
    result: list[Statement] = []
    for statement in statements:
        if polyhedra.is_affine(*statement.target.indices):
            result.append(statement)
            continue
        update = as_accumulation(statement)
        earlier = [other for other in result if other.buffer is statement.buffer]
        if update is None or not earlier:
            raise HwgenError(
                f"'{statement.buffer}' is written at an index that depends on data or is not affine",
                "Such a store may only add to an array that was filled before, as a histogram does.",
                statement.source,
            )
        loops, indices, hit = list(statement.loops), list(statement.target.indices), ops.as_expr(ops.TRUE)
        for n, index in enumerate(statement.target.indices):
            if not polyhedra.is_affine(index):
                first, last = zip(*(polyhedra.span(o.target.indices[n], o.guard) for o in earlier), strict=True)
                loops.append(Var(names("bin"), max(last) - min(first) + 1))
                indices[n] = loops[-1] + min(first)
                hit &= ops.eq(index - min(first), loops[-1])
        target = Read(statement.buffer, tuple(indices))
        value = update.combined(target, update.masked(update.term, hit))
        result.append(replace(statement, loops=tuple(loops), target=target, value=value))
    return result
