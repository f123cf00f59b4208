"""Which statement wrote what a read sees.

isl's exact dataflow is slow on clamped indices and cannot follow one that comes from data. So it is never
given the reads themselves. It is asked, once for each statement and buffer, who last wrote *any* cell at a
turn of the loops that the reader shares with the writers. Each read then puts its own index into the answer,
and so keeps the form that the user gave it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from hwgen.frontends.loops import polyhedra
from hwgen.frontends.loops.nest import Buffer, Read, Statement
from hwgen.frontends.loops.polyhedra import Access, Flow
from hwgen.frontends.loops.reductions import steady_guard
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Var
from hwgen.ir.program import axes_for


@dataclass(frozen=True, eq=False)
class Contents:
    """A buffer as one statement finds it. The flows' conditions are in terms of `loops` and `cell`."""

    loops: tuple[Var, ...]
    cell: tuple[Var, ...]  # counted from `origin`
    origin: tuple[int, ...]
    flows: Mapping[Statement, Flow]
    unwritten: Expr

    @property
    def indices(self) -> tuple[Expr, ...]:
        return tuple(axis + first for axis, first in zip(self.cell, self.origin, strict=True))

    def position(self, read: Read, indices: Sequence[Expr]) -> dict[Var, Expr]:
        """The read's cell, given its indices' values. One that could not be checked is clamped at run time."""
        at = zip(self.cell, self.origin, read.indices, indices, strict=True)
        return {
            axis: value - first if polyhedra.is_affine(index) else ops.clamp(value - first, 0, axis.hi)
            for axis, first, index, value in at
        }


class Dataflow:
    def __init__(self, statements: Sequence[Statement], summed: Mapping[Statement, tuple[Var, ...]]):
        self._summed = summed
        self._number = {statement: n for n, statement in enumerate(statements)}
        self._opening: dict[Var, int] = {}  # the number of each loop's first statement
        self._writers: dict[Buffer, list[Statement]] = defaultdict(list)
        for n, statement in enumerate(statements):
            self._writers[statement.buffer].append(statement)
            for loop in statement.loops:
                self._opening.setdefault(loop, n)
        self._settled = cache(self._analyse)

    def contents(self, reader: Statement, reads: Sequence[Read], starting: bool = False) -> Contents:
        """What some reads of one buffer may see. `starting` asks about a reduction's first value."""
        writers = tuple(
            writer
            for writer in self._writers[reads[0].buffer]
            if self._number[writer] < self._number[reader] or writer.shared_loops(reader)
        )
        shared = max((writer.shared_loops(reader) for writer in writers), key=len, default=())
        if not writers:
            rank = len(reads[0].indices)
            return Contents((), axes_for([1] * rank), (0,) * rank, {}, ops.TRUE)
        if not shared:
            return self._settled(writers, (), (ops.const(len(self._number)),), (), ops.TRUE)
        still = self._summed[reader] if starting else ()
        loops = tuple(loop for loop in shared if loop not in still)
        time = self._time(reader, still)[: 2 * len(shared) + 1]
        return self._analyse(writers, loops, time, tuple(reads), steady_guard(reader.guard, still))

    def _time(self, statement: Statement, still: Sequence[Var]) -> tuple[Expr, ...]:
        """A reduction counts as done at the first step of its summed loops, since nothing sees it before the last."""
        steps = [(self._opening[loop], 0 if loop in still else loop) for loop in statement.loops]
        return tuple(map(ops.as_expr, (*(part for step in steps for part in step), self._number[statement])))

    def _write(self, writer: Statement) -> Access:
        summed = self._summed[writer]
        loops = tuple(loop for loop in writer.loops if loop not in summed)
        return Access(loops, steady_guard(writer.guard, summed), writer.target.indices, self._time(writer, summed))

    def _analyse(
        self,
        writers: tuple[Statement, ...],
        loops: tuple[Var, ...],
        time: tuple[Expr, ...],
        reads: tuple[Read, ...],
        guard: Expr,
    ) -> Contents:
        writes = [self._write(writer) for writer in writers]
        origin, shape = polyhedra.bounding_box(writes)
        cell = axes_for(shape, "cell.")
        indices = tuple(axis + first for axis, first in zip(cell, origin, strict=True))
        # Asking only about the cells near those that are read spares the analysis of every earlier turn.
        near = ops.as_expr(ops.TRUE)
        if reads:
            near = polyhedra.hull([guard & _reaches(read, indices) for read in reads], loops + cell)
            near &= guard if guard.free <= set(loops) else ops.TRUE
        flows, unwritten = polyhedra.last_writes(Access(loops + cell, near, indices, time), writes)
        return Contents(loops, cell, origin, {writers[n]: flow for n, flow in flows.items()}, unwritten)


def _reaches(read: Read, cell: Sequence[Expr]) -> Expr:
    pairs = zip(read.indices, cell, strict=True)
    return ops.all_of(ops.eq(a, b) for a, b in pairs if all(isinstance(term, Var) for term, _ in ops.terms_of(a)[0]))
