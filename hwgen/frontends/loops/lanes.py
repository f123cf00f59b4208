"""Roll what was written out side by side back into loops.

    before: a[x, 0] += w[0] * b[x];  a[x, 1] += w[1] * b[x]
    after:  for lane < 2: a[x, lane] += w[lane] * b[x]

The rolled form is a guess from the constants in the indices. It is kept only if it unrolls to the original.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from hwgen.frontends.loops.nest import Read, Statement
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Load, Var
from hwgen.ir.program import Names
from hwgen.ir.traverse import find, substitute, walk

Offsets = tuple[int, ...]
Item = tuple[Expr, ...]


def _offsets(access: Expr) -> Offsets:
    return tuple(ops.terms_of(index)[1] for index in access.children)


def _pattern(access: Expr) -> tuple:
    """What an access is, apart from the constants that its indices add."""
    assert isinstance(access, Read | Load)
    array = access.buffer if isinstance(access, Read) else access.array
    return array.name, *(ops.linear(ops.terms_of(index)[0]).digest for index in access.children)


def _accesses(item: Item) -> list[Expr]:
    """An item's reads in an order that its like share, each part's in turn."""
    found: list[Expr] = []
    for part in item:
        outermost = walk([part], lambda expr: not isinstance(expr, Read | Load))
        accesses = [expr for expr in outermost if isinstance(expr, Read | Load) and expr not in found]
        found += sorted(accesses, key=lambda access: (_pattern(access), _offsets(access)))
    return found


def _likeness(item: Item) -> Hashable:
    return tuple(map(_pattern, _accesses(item))), sum(1 for expr in walk(item) if ops.is_op(expr, "mul", "select"))


def _grid(points: Sequence[Offsets]) -> list[tuple[int, Offsets]] | None:
    """The extent and the step of each loop, outermost first, that could visit the points in this order."""
    if len(points) == 1:
        return []
    steps = [tuple(b - a for a, b in zip(*pair, strict=True)) for pair in itertools.pairwise(points)]
    run = 1 + len(list(itertools.takewhile(steps[0].__eq__, steps)))
    outer = None if len(points) % run else _grid(points[::run])
    return None if outer is None else [*outer, (run, steps[0])]


def _roll(items: Sequence[Item], names: Names) -> tuple[tuple[Var, ...], Item] | None:
    """New loops, and an item that is each of these in turn as the loops run."""
    grid = _grid([sum(map(_offsets, _accesses(item)), ()) for item in items])
    if not grid:
        return None
    lanes = tuple(Var(names("lane"), extent) for extent, _ in grid)
    shifts = (ops.linear(zip(lanes, steps, strict=True)) for steps in zip(*(step for _, step in grid), strict=True))
    moved = {old: old.with_children([index + next(shifts) for index in old.children]) for old in _accesses(items[0])}
    rolled = tuple(substitute(part, moved) for part in items[0])
    for item, point in zip(items, itertools.product(*(range(lane.extent) for lane in lanes)), strict=True):
        if tuple(substitute(part, dict(zip(lanes, point, strict=True))) for part in rolled) != item:
            return None
    return lanes, rolled


def _by_offsets(item: Item) -> list[Offsets]:
    return [_offsets(access) for access in _accesses(item)]


def roll_products(term: Expr, names: Names) -> tuple[tuple[Var, ...], Expr]:
    """An integer sum of like products of weights and values, as loops and the term that they add up."""
    terms, constant = ops.terms_of(term)
    items: list[Item] = [(product * factor,) for product, factor in terms]
    if constant or len(items) < 2 or len(set(map(_likeness, items))) > 1 or not is_weighted(terms[0][0]):
        return (), term
    found = _roll(sorted(items, key=_by_offsets), names)
    return (found[0], found[1][0]) if found else ((), term)


def multiplies(term: Expr) -> bool:
    """Whether a term multiplies data by data."""
    return any(ops.is_op(expr, "mul") and not any(x.is_index for x in expr.operands) for expr in walk([term]))


def is_weighted(term: Expr) -> bool:
    """Whether a term multiplies data by other data that some loop reuses."""
    return multiplies(term) and len({read.free for read in find(Read, [term])}) > 1


def roll_statements(statements: Sequence[Statement], names: Names) -> list[Statement]:
    bodies = itertools.groupby(statements, lambda statement: statement.loops)
    return [rolled for _, body in bodies for rolled in _roll_body(list(body), names)]


def _roll_body(body: list[Statement], names: Names) -> list[Statement]:
    groups: dict[Hashable, list[Statement]] = defaultdict(list)
    for statement in body:
        groups[statement.buffer, statement.guard, _likeness(_item(statement))].append(statement)
    for group in groups.values():
        # Like statements may differ in their constants along one axis (a colour, say) and not along the others.
        for members in _candidates(group):
            ordered = sorted(members, key=lambda statement: _by_offsets(_item(statement)))
            if not set(members) <= set(body) or not (found := _roll([_item(s) for s in ordered], names)):
                continue
            first = body.index(members[0])
            wanted = [*body[:first], *ordered, *(s for s in body[first:] if s not in members)]
            if _may_reorder(body, wanted):
                lanes, (target, value) = found
                assert isinstance(target, Read)
                loops = members[0].loops + lanes
                rolled = replace(members[0], loops=loops, target=target, value=value, lanes=frozenset(lanes))
                body = [*wanted[:first], rolled, *wanted[first + len(members) :]]
    return body


def _item(statement: Statement) -> Item:
    return statement.target, statement.value


def _candidates(group: list[Statement]) -> list[list[Statement]]:
    """The whole group, and then its parts that store to the same constant indices."""
    parts: dict[tuple, list[Statement]] = defaultdict(list)
    for statement in group:
        parts[tuple(index for index in statement.target.indices if not index.free)].append(statement)
    return [members for members in [group, *(parts.values() if len(parts) > 1 else ())] if len(members) > 1]


def _may_reorder(before: list[Statement], after: list[Statement]) -> bool:
    place = {statement: n for n, statement in enumerate(after)}
    if before == after:
        return True
    touched = {statement: (statement.target, *statement.reads) for statement in before}
    return not any(
        _may_alias(writer.target, access)
        for a, b in itertools.combinations(before, 2)
        if place[a] > place[b]
        for writer, other in ((a, b), (b, a))
        for access in touched[other]
    )


def _may_alias(a: Read, b: Read) -> bool:
    if a.buffer is not b.buffer:
        return False
    return all((gap := x - y).lo <= 0 <= gap.hi for x, y in zip(a.indices, b.indices, strict=True))
