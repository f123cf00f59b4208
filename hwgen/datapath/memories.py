"""The RAMs and ROMs of a kernel, and what shares each. The hardware, the costs and the report all read this list."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from hwgen.datapath.delays import SHORTEST_IN_RAM
from hwgen.datapath.kernel import KernelPipeline
from hwgen.datapath.nodes import Lookup
from hwgen.datapath.pipeline import Pipeline
from hwgen.ir.expr import Expr
from hwgen.ir.shapes import power_of_two_above
from hwgen.plan.channels import Channel
from hwgen.plan.engine import Word
from hwgen.plan.resizing import in_rows
from hwgen.plan.values import Accumulate, Bins, Carried, Delay, Read

Node = TypeVar("Node", bound=Expr)


class Kind(StrEnum):
    LINE_BUFFER = "line buffer"
    ACCUMULATORS = "accumulators"
    CARRY = "recurrence"
    BINS = "bins"
    ROM = "ROM"
    WAIT = "pipeline delay"
    BANKS = "ring"
    QUEUE = "FIFO"
    STATE = "state"
    TABLE = "table"


@dataclass(frozen=True)
class Memory:
    kind: Kind
    words: int
    width: int
    nodes: tuple[Expr, ...] = ()  # those that it serves; but for a ring's, they lie side by side in its word
    holds: str = ""  # the array, where that is one stream's or one table's
    channel: str = ""
    banks: tuple[int, ...] = ()  # of a ring, side by side, each with its own write enable
    reads: tuple[tuple[Expr, int], ...] = ()  # of a ring: the address and the stage of each read port

    @property
    def copies(self) -> int:
        """A device's RAM has one read port."""
        return max(len(self.reads), 1)

    @property
    def bits(self) -> int:
        return self.copies * self.words * self.width

    def __str__(self) -> str:
        return f"{self.kind} of {self.holds}" if self.holds else self.kind


@dataclass(frozen=True)
class Line:
    """How a line buffer finds its place."""

    rows: int  # of its steps, how many whole rows follow a run-time size
    counted: bool  # the innermost counter serves as its pointer

    @staticmethod
    def of(delay: Delay, pipelined: KernelPipeline) -> Line:
        kernel = pipelined.kernel
        at_counters = pipelined.pipeline.start[delay] == 0 and not kernel.resizes
        return Line(in_rows(kernel, delay.steps)[0], at_counters and delay.steps == kernel.loops[-1].extent)


def line_words(steps: int, adjustable: bool = False, counted: bool = False) -> int:
    return 1 << (steps - 2).bit_length() if adjustable else steps if counted else steps - 1


def carry_words(steps: int, adjustable: bool) -> int:
    return power_of_two_above(steps) if adjustable else steps


def kernel_memories(pipelined: KernelPipeline, depths: Mapping[str, int]) -> list[Memory]:
    """Those inside its operators are the operators' own: see `pipeline_memories`."""
    pipeline, start = pipelined.pipeline, pipelined.pipeline.start
    memories = pipeline_memories(pipeline)
    for channel in pipelined.kernel.inputs:
        memories += _channel_memories(channel, depths[channel.name], pipeline)
    for delays in _alike(pipeline, Delay, lambda delay: (delay.steps, start[delay])):
        if (steps := delays[0].steps) >= SHORTEST_IN_RAM:
            line = Line.of(delays[0], pipelined)
            memories.append(
                _holding(Kind.LINE_BUFFER, line_words(steps, line.rows > 0, line.counted), delays, pipeline)
            )
    for sums in _alike(pipeline, Accumulate, lambda s: (s.steps, s.when, start[s], pipeline.inner[s].latency)):
        memories.append(_holding(Kind.ACCUMULATORS, sums[0].steps, sums, pipeline))
    for carried in _alike(pipeline, Carried, lambda c: (c.steps, start[c], pipelined.written(c))):
        words = carry_words(carried[0].steps, adjustable=in_rows(pipelined.kernel, carried[0].steps)[0] > 0)
        memories.append(_holding(Kind.CARRY, words, carried, pipeline))
    for bins in _alike(pipeline, Bins, lambda bins: bins):
        memories.append(_holding(Kind.BINS, power_of_two_above(bins[0].count), bins, pipeline))
    return memories


def pipeline_memories(pipeline: Pipeline) -> list[Memory]:
    """Those that need no more than an enable. Tables that are read at one address are one ROM."""
    memories = []
    for stages, waits in pipeline.waits.items():
        memories.append(_holding(Kind.WAIT, line_words(stages), [expr for expr, _ in waits], pipeline))
    for lookups in _alike(pipeline, Lookup, lambda each: (each.address, pipeline.start[each], each.table.size)):
        table = lookups[0].table
        memories.append(_holding(Kind.ROM, table.size, lookups, pipeline, table.name))
    return memories


def memories_within(pipeline: Pipeline) -> Iterator[Memory]:
    """An operator's, and those of the operators inside it."""
    yield from pipeline_memories(pipeline)
    for inner in pipeline.inner.values():
        yield from memories_within(inner.pipeline)


def _channel_memories(channel: Channel, depth: int, pipeline: Pipeline) -> Iterator[Memory]:
    """Banks that are always read at the same addresses are one wide RAM."""
    name, array, bits = channel.name, channel.stream.array.name, channel.stream.bits
    if words := channel.queued_words(depth):
        yield Memory(Kind.QUEUE, words, bits, holds=array, channel=name)
    reads = [read for read in pipeline.order if isinstance(read, Read) and read.channel == name]
    ports: dict[int, dict[tuple[Expr, int], None]] = defaultdict(dict)
    for read in reads:
        ports[read.bank][read.address, pipeline.start[read]] = None
    together: dict[frozenset, list[int]] = defaultdict(list)
    for bank in sorted(ports):
        together[frozenset(ports[bank])].append(bank)
    words = channel.bank_words(depth)
    for banks in together.values():
        served = tuple(read for read in reads if read.bank in banks)
        yield Memory(Kind.BANKS, words, bits * len(banks), served, array, name, tuple(banks), tuple(ports[banks[0]]))


def engine_rings(word: Word, map_words: int, weight_words: int) -> tuple[Memory, Memory]:
    weights = Memory(Kind.BANKS, weight_words, word.matrix_bits, holds="weights", banks=(*range(word.weight_banks),))
    return Memory(Kind.BANKS, map_words, word.map_bits, holds="maps"), weights


def _alike(pipeline: Pipeline, kind: type[Node], key: Callable[[Node], Hashable]) -> list[list[Node]]:
    groups: dict[Hashable, list[Node]] = defaultdict(list)
    for expr in pipeline.order:
        if isinstance(expr, kind):
            groups[key(expr)].append(expr)
    return list(groups.values())


def _holding(kind: Kind, words: int, nodes: list[Node], pipeline: Pipeline, holds: str = "") -> Memory:
    return Memory(kind, words, sum(pipeline.widths[node] for node in nodes), tuple(nodes), holds)
