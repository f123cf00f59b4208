"""Search for the few adders that make all of a kernel's sums.

    before: p = 11a + 12b + 13c;  q = 17a + 18b + 19c                (7 adders, with common pairs shared)
    after:  t = 3 * (a + b + c);  p = 4t + c - a;  q = p + 2t        (6 adders)

It starts from the shared pairs. Again and again it takes out some adders, makes what is then missing from the
values that remain, and keeps the result if it is no worse. It is seeded, and its effort is bounded.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from hwgen.datapath.sharing import share_pairs, signed_digits

Row = tuple[tuple[int, int], ...]  # a sum, as (operand, factor)
Term = tuple[int, int, int]  # value, shift, sign
Graph = dict[int, tuple[Term, Term]]  # each adder's value and its operands, which come before it

_TRIES_A_DIGIT = 16
_EFFORT = 12_000  # tries times digits
_MOST_DIGITS = 160
_LEVEL = 0.4  # what the registers of one more level cost, in adders


@dataclass(frozen=True)
class Adders:
    """`sums` over the operands and then over `shared`, which are sums too and are numbered on from the operands."""

    sums: list[list[Term]]
    shared: list[list[Term]]

    @property
    def count(self) -> int:
        return sum(len(terms) - 1 for terms in (*self.sums, *self.shared))

    def depth(self, operands: int) -> int:
        """The most levels of adders in any sum."""

        @cache
        def ways(n: int) -> int:
            return 1 if n < operands else 1 << levels(self.shared[n - operands])

        def levels(terms: list[Term]) -> int:
            return (sum(ways(n) for n, _, _ in terms) - 1).bit_length()

        return max(map(levels, self.sums))


def find_adders(rows: Sequence[Row], operands: int) -> Adders:
    """An operand that has one digit in all has nothing to share, and stays out of the search."""
    digits = Counter(operand for row in rows for operand, factor in row for _ in signed_digits(factor))
    found = Adders([[(n, *next(signed_digits(k))) for n, k in row if digits[n] == 1] for row in rows], [])
    rows = [tuple(term for term in row if digits[term[0]] > 1) for row in rows]
    for members in _related(rows):
        inputs = list(dict.fromkeys(operand for n in members for operand, _ in rows[n]))
        local = {operand: n for n, operand in enumerate(inputs)}
        part = _search(tuple(tuple((local[operand], factor) for operand, factor in rows[n]) for n in members))
        first = operands + len(found.shared)
        number = [*inputs, *range(first, first + len(part.shared))]
        renumbered = [[(number[n], shift, sign) for n, shift, sign in each] for each in (*part.sums, *part.shared)]
        for n, terms in zip(members, renumbered, strict=False):
            found.sums[n] += terms
        found.shared.extend(renumbered[len(members) :])
    return found


def _related(rows: Sequence[Row]) -> Iterator[list[int]]:
    """The rows in groups that have no operand in common."""
    users = defaultdict(list)
    for n, row in enumerate(rows):
        for operand, _ in row:
            users[operand].append(n)
    seen: set[int] = set()
    for first in range(len(rows)):
        if rows[first] and first not in seen:
            members = [first]
            seen.add(first)
            for n in members:
                members += (new := {m for operand, _ in rows[n] for m in users.pop(operand, ())} - seen)
                seen |= new
            yield sorted(members)


@cache
def _search(rows: tuple[Row, ...]) -> Adders:
    operands = 1 + max(operand for row in rows for operand, _ in row)
    sums = [{(n, shift): sign for n, factor in row for shift, sign in signed_digits(factor)} for row in rows]
    digits = sum(map(len, sums))
    pairs = share_pairs(sums, operands)
    best = Adders(
        [[(n, shift, sign) for (n, shift), sign in each.items()] for each in sums],
        [[(a, 0, 1), (b, shift, sign)] for a, b, shift, sign in pairs],
    )
    if digits > _MOST_DIGITS or digits == sum(map(len, rows)) or best.count < 3:
        return best

    def cost(adders: Adders) -> float:
        return adders.count + _LEVEL * adders.depth(operands)

    space, dice = _Space(rows, operands), random.Random(0)
    graph = space.graph_of(best)
    least = current = cost(best)
    for _ in range(min(_TRIES_A_DIGIT * digits, _EFFORT // digits)):
        tried = space.rebuilt(graph, dice)
        if len(tried) <= len(graph) + 1:
            adders = space.adders_of(tried)
            if (now := cost(adders)) <= current + dice.expovariate(4):
                graph, current = tried, now
            if now < least:
                best, least = adders, now
    return best


def _weight(value: int) -> int:
    """How many signed digits it has."""
    return (value ^ 3 * value).bit_count()


class _Space:
    """Sums as integers with a field for each operand's factor, so that they shift and add as integers do."""

    def __init__(self, rows: Sequence[Row], operands: int):
        self._bits = max(abs(factor).bit_length() for row in rows for _, factor in row)
        self._field = self._bits + 12  # room for what _MOST_DIGITS additions can carry
        self._operands = [1 << n * self._field for n in range(operands)]
        self._term, self._multiples, self._reads = cache(self._as_term), cache(self._multiples_of), cache(self._read_by)
        self._sums = [self._term(sum(factor * self._operands[n] for n, factor in row)) for row in rows]

    def _factors(self, value: int) -> list[int]:
        half = 1 << self._field - 1
        raised = value + half * sum(self._operands)
        return [raised // operand % (2 * half) - half for operand in self._operands]

    def _as_term(self, value: int) -> Term:
        common = math.gcd(*self._factors(value))
        shift = (common & -common).bit_length() - 1
        return abs(value) >> shift, shift, 1 if value > 0 else -1

    def _multiples_of(self, value: int) -> list[int]:
        room = self._bits + 2 - max(map(abs, self._factors(value))).bit_length()
        return [sign * value << shift for shift in range(room) for sign in (1, -1)]

    def _read_by(self, value: int) -> frozenset[int]:
        return frozenset(n for n, factor in enumerate(self._factors(value)) if factor)

    def graph_of(self, adders: Adders) -> Graph:
        graph: Graph = {}
        values = list(self._operands)
        for terms in (*adders.shared, *adders.sums):
            total, *rest = (sign * values[n] << shift for n, shift, sign in terms)
            for other in rest:
                self._join(graph, total, other)
                total += other
            values.append(total)
        return self._needed(graph)

    def _join(self, graph: Graph, a: int, b: int) -> None:
        value, shift, sign = self._term(a + b)
        first, second = ((each, by - shift, side * sign) for each, by, side in map(self._term, (a, b)))
        graph.setdefault(value, (first, second))

    def rebuilt(self, graph: Graph, dice: random.Random) -> Graph:
        lost = {dice.choice(list(graph))}
        for value, terms in graph.items():
            if any(operand in lost for operand, _, _ in terms):
                lost.add(value)
        kept = {value: terms for value, terms in graph.items() if value not in lost}
        kept = self._needed(kept) if dice.random() < 0.5 else kept
        for value, _, _ in dice.sample(self._sums, len(self._sums)):
            self._make(value, kept, dice)
        return self._needed(kept)

    def _make(self, value: int, graph: Graph, dice: random.Random) -> None:
        """As something known and a rest with fewer digits, or as a multiple of such a rest."""
        value = self._term(value)[0]
        if value in graph or value in self._operands:
            return
        # An operand that the value lacks might be ready later than the value is needed, or even depend on it.
        usable = (other for other in (*self._operands, *graph) if self._reads(other) <= self._reads(value))
        known = {multiple: None for other in usable for multiple in self._multiples(other)}
        weight, common = _weight(value), math.gcd(*self._factors(value))
        rests = [value - other for other in known if value - other in known]
        if not rests:
            options = [(w, rest) for other in known if (w := _weight(rest := value - other)) < weight]
            for shift in range(1, common.bit_length() + 1):
                for factor, sign in ((1 << shift) + 1, 1), ((1 << shift) - 1, -1):
                    if common % factor == 0 and _weight(value // factor) < weight:
                        options.append((_weight(value // factor), sign * value // factor))
            rests = [min(options, key=lambda option: option[0] + 2.5 * dice.random())[1]]
        rest = dice.choice(rests)
        self._make(rest, graph, dice)
        self._join(graph, rest, value - rest)

    def _needed(self, graph: Graph) -> Graph:
        wanted = {value for value, _, _ in self._sums}
        for value in reversed(graph):
            if value in wanted:
                wanted.update(operand for operand, _, _ in graph[value])
        return {value: terms for value, terms in graph.items() if value in wanted}

    def adders_of(self, graph: Graph) -> Adders:
        """A value that is used once joins its user's terms, to be put in a tree with them."""
        uses = Counter(value for terms in (self._sums, *graph.values()) for value, _, _ in terms)
        number = {value: n for n, value in enumerate([*self._operands, *(v for v in graph if uses[v] > 1)])}

        def spelled(terms: Sequence[Term], shift: int = 0, sign: int = 1) -> Iterator[Term]:
            for value, by, side in terms:
                if value in number:
                    yield number[value], shift + by, sign * side
                else:
                    yield from spelled(graph[value], shift + by, sign * side)

        shared = [list(spelled(graph[value])) for value in graph if value in number]
        return Adders([list(spelled([term])) for term in self._sums], shared)
