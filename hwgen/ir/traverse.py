"""Walk and rewrite expressions, without recursion: an unrolled program can be thousands deep."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from hwgen.ir import ops
from hwgen.ir.expr import Expr, Load
from hwgen.ir.types import Array, Table

Node = TypeVar("Node", bound=Expr)


def walk(roots: Iterable[Expr], enter: Callable[[Expr], bool] = lambda _: True) -> list[Expr]:
    """Every node once, after its operands. The operands of a node that `enter` refuses are left out."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    stack: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while stack:
        for expr in stack[-1][1]:
            if expr not in seen:
                seen.add(expr)
                if enter(expr) and (children := expr.children):
                    stack.append((expr, iter(children)))
                    break
                order.append(expr)
        else:
            if (finished := stack.pop()[0]) is not None:
                order.append(finished)
    return order


def leaves(tree: Expr, is_inner: Callable[[Expr], bool]) -> list[Expr]:
    """The operands of a tree of one operator."""
    return [expr for expr in walk([tree], is_inner) if not is_inner(expr)]


def find(kind: type[Node], roots: Iterable[Expr]) -> list[Node]:
    return [expr for expr in walk(roots) if isinstance(expr, kind)]


def users_of(kind: type[Expr], roots: Iterable[Expr]) -> list[Expr]:
    """The nodes of that kind and all that depend on one, each after its operands."""
    found: dict[Expr, None] = {}
    for expr in walk(roots):
        if isinstance(expr, kind) or any(child in found for child in expr.children):
            found[expr] = None
    return list(found)


def data_loads(roots: Iterable[Expr]) -> list[Load]:
    """The loads from inputs and stages."""
    return [load for load in find(Load, roots) if not isinstance(load.array, Table)]


def rebuilt(expr: Expr, children: Sequence[Expr]) -> Expr:
    return expr if tuple(children) == expr.children else expr.with_children(children)


def transform(roots: Iterable[Expr], build: Callable[[Expr, list[Expr]], Expr]) -> dict[Expr, Expr]:
    """Map every node to `build(node, what its operands became)`."""
    done: dict[Expr, Expr] = {}
    for expr in walk(roots):
        done[expr] = build(expr, [done[child] for child in expr.children])
    return done


def rewrite(root: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every node, from the leaves up."""
    return transform([root], lambda expr, children: rule(rebuilt(expr, children)))[root]


def redirect(expr: Expr, arrays: Mapping[Array, Array]) -> Expr:
    """The expression, loading from other arrays."""

    def moved(part: Expr) -> Expr:
        return ops.load(arrays[part.array], part.indices) if isinstance(part, Load) and part.array in arrays else part

    return rewrite(expr, moved)


def substitute(root: Expr, values: Mapping[Node, Expr | int]) -> Expr:
    """Replace nodes, all at once."""
    known: dict[Expr, Expr] = {old: ops.as_expr(new) for old, new in values.items()}
    done: dict[Expr, Expr] = {}
    for expr in walk([root], lambda expr: expr not in known):
        done[expr] = known[expr] if expr in known else rebuilt(expr, [done[child] for child in expr.children])
    return done[root]


def guards(roots: Iterable[Expr]) -> dict[Expr, Expr]:
    """For each node, the condition on indices under which it counts, by the selects around it."""
    roots = list(roots)
    guard: dict[Expr, Expr] = dict.fromkeys(roots, ops.TRUE)
    for expr in reversed(walk(roots)):
        sides = [guard[expr]] * len(expr.children)
        if ops.is_op(expr, "select") and (condition := expr.operands[0]).is_index:
            sides[1:] = guard[expr] & condition, guard[expr] & ops.not_(condition)
        elif ops.is_op(expr, "and_", "or_") and all(child.is_bool for child in expr.children):
            # What is left of a select between a truth value and a constant.
            for n, other in enumerate(reversed(expr.children)):
                if other.is_index and not expr.is_index:
                    sides[n] &= other if expr.name == "and_" else ops.not_(other)
        for child, side in zip(expr.children, sides, strict=True):
            guard[child] = guard.get(child, ops.FALSE) | side
    return guard
