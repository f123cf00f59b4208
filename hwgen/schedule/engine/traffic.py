"""Lay the engine's constants and maps out in the memory, and list what each of its movers carries."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hwgen.ir import ops
from hwgen.ir.expr import Expr, Var
from hwgen.ir.shapes import ceil_div, power_of_two_above
from hwgen.ir.types import Table
from hwgen.plan.engine import Mode, Word, mover_name
from hwgen.plan.external import PAGE_BYTES, ExternalMemory, Mover, Region, Wait
from hwgen.plan.images import bits_of, packed
from hwgen.schedule.engine.finishing import Constant
from hwgen.schedule.engine.layers import Layer
from hwgen.schedule.engine.matrices import Matrices
from hwgen.schedule.engine.tiles import Tiling
from hwgen.schedule.engine.windows import Map

_BURST, _QUEUED_BURSTS = 128, 4  # long enough that the gaps between bursts cost 3%; and what a block RAM holds
_SHORTEST_BURST = 4
_LONGEST_JOINED = 2048  # words. A longer run would make whoever waits for its start wait for its end


@dataclass(frozen=True)
class Traffic:
    memory: ExternalMemory
    stored: frozenset[Map]
    words: Mapping[int, int]  # a frame, by layer


def plan_traffic(
    layers: Sequence[Layer],
    matrices: Sequence[Matrices],
    constants: Sequence[Constant],
    tiling: Tiling,
    word: Word,
    takes: Sequence[Map],
    gives: Mapping[Map, int],
) -> Traffic:
    """`gives` has the planes of each."""
    space = _Space(word)
    weights = space.add_image("weights", [_weights(cut, word) for cut in matrices])
    settings = space.add_image(
        "constants", [_constants(constants, n, len(cut.groups), word) for n, cut in enumerate(matrices)]
    )
    loaded = [layers[job.turn].window.maps for job, tile in zip(tiling.jobs, tiling.tiles, strict=True) if tile]
    stored = {*gives, *(each for maps in loaded for each in maps), *(s for each in layers for s in each.sides.values())}
    space.add_maps({each: gives.get(each, 1) for each in (*takes, *(x.result for x in layers if x.result in stored))})

    runs = _Runs()
    for job, tile in zip(tiling.jobs, tiling.tiles, strict=True):
        layer, cut = layers[job.turn], matrices[job.turn]
        groups = range(job.first_group, job.first_group + job.extents.group)
        rows = range(job.first_row, job.first_row + job.extents.row * job.extents.row_phase)
        for role, starts in (("weights", weights[job.turn]), ("constants", settings[job.turn])):
            runs.add(role, job.turn, [range(starts[groups.start], starts[groups.stop])])
        if tile:
            runs.add("maps", job.turn, (space.rows(*cut.blocks[block], tile.rows) for block in tile.blocks))
        for n, side in enumerate(layer.sides.values()):
            runs.add(f"side{n}", job.turn, (space.rows(side, g, rows if side.pixels > 1 else range(1)) for g in groups))
        if layer.result in stored:
            runs.add("results", job.turn, (space.rows(layer.result, group, rows) for group in groups))

    movers = [_listed(role, each, word) for role, each in runs.by_role.items()]
    movers += [_by_pixel(f"take{n}", each, space) for n, each in enumerate(takes)]
    movers += [_by_pixel(f"give{n}", each, space) for n, each in enumerate(gives)]
    movers = [replace(mover, waits=_waits(mover, movers, space.end)) for mover in movers]
    memory = ExternalMemory(word.bus_bits, tuple(space.regions), tuple(movers), b"".join(space.image))
    return Traffic(memory, frozenset(stored), runs.words)


def _weights(matrices: Matrices, word: Word) -> list[bytes]:
    if matrices.mode is not Mode.products:
        return [b""] * len(matrices.groups)
    beats = (group.weights.reshape(-1, word.lanes**2) for group in matrices.groups)
    return [packed(each, word.weight_bits, word.bus_bits) for each in beats]


def _constants(constants: Sequence[Constant], layer: int, groups: int, word: Word) -> list[bytes]:
    """A beat for each group: every lane of the first constant, then of the second, and so on."""
    if not constants:
        return [b""] * groups
    fields = []
    for constant in constants:
        values = constant.values[layer] - constant.lo if layer in constant.values else np.zeros(1, int)
        lanes = np.pad(values, (0, groups * word.lanes - len(values)), mode="edge")
        fields.append(bits_of(lanes.reshape(groups, -1), constant.bits))
    return [packed(beat[None], 1, word.bus_bits) for beat in np.concatenate(fields, axis=1)]


class _Space:
    """Constants come first, since they are the image."""

    def __init__(self, word: Word):
        self.word, self.end = word, 0
        self.regions: list[Region] = []
        self.image: list[bytes] = []
        self.starts: dict[Map, int] = {}
        self.slots: dict[Map, int] = {}  # bus words for a pixel's block

    def _close(self, name: str, holds: str) -> None:
        start = sum(region.words for region in self.regions)
        self.regions += [Region(name, holds, start, self.end - start)] if self.end > start else []

    def add_image(self, name: str, layers: Sequence[Sequence[bytes]]) -> list[list[int]]:
        """For each layer: where each of its groups' bytes start, and where the last one's end."""
        starts = []
        for groups in layers:
            starts.append((self.end + np.cumsum([0, *map(len, groups)]) * 8 // self.word.bus_bits).tolist())
            self.image += groups
            self.end = starts[-1][-1]
        self._close(name, "of the layers that take turns")
        return starts

    def add_maps(self, planes: Mapping[Map, int]) -> None:
        for stored, count in planes.items():
            self.starts[stored], self.slots[stored] = ceil_div(self.end, _BURST) * _BURST, count * self.word.slot
            self.end = self.starts[stored] + stored.blocks(self.word.lanes) * stored.pixels * self.slots[stored]
        self._close("maps", "those that do not stay on the chip between layers")

    def rows(self, stored: Map, block: int, rows: range) -> range:
        height, width, _ = stored.shape
        first, end = (
            self.starts[stored] + (block * height + y) * width * self.slots[stored] for y in (rows.start, rows.stop)
        )
        return range(first, end)


class _Runs:
    def __init__(self) -> None:
        self.by_role: dict[str, list[range]] = defaultdict(list)
        self.words: Counter[int] = Counter()

    def add(self, role: str, layer: int, runs: Iterable[range]) -> None:
        """Those of one job. Runs of different jobs stay apart, or one might wait for its own results."""
        joined: list[range] = []
        for run in filter(None, runs):
            self.words[layer] += len(run)
            if joined and joined[-1].stop == run.start and run.stop - joined[-1].start <= _LONGEST_JOINED:
                run = range(joined.pop().start, run.stop)
            joined.append(run)
        if joined:
            self.by_role[role] += joined


def _mover(role: str, loops: Sequence[Var], address: Expr, words: Expr, word: Word) -> Mover:
    """One that moves little gets short bursts, and so a small FIFO."""
    mover = Mover(mover_name(role), role.startswith(("results", "take")), tuple(loops), 1, address, words, (), 1, 1)
    enough = max(power_of_two_above(mover.words_moved) // _QUEUED_BURSTS, _SHORTEST_BURST)
    burst = min(_BURST, PAGE_BYTES * 8 // word.bus_bits, enough)
    return replace(mover, burst=burst, depth=_QUEUED_BURSTS * burst)


def _column(name: str, values: Sequence[int] | np.ndarray, run: Var) -> Expr:
    return ops.load(Table.holding(name, np.array(values)), [run])


def _listed(role: str, runs: Sequence[range], word: Word) -> Mover:
    run = Var("run", len(runs))
    address, words = _column("address", [each.start for each in runs], run), _column("words", [*map(len, runs)], run)
    return _mover(role, [run] * (len(runs) > 1), address, words, word)


def _by_pixel(role: str, stored: Map, space: _Space) -> Mover:
    """A map of one block, or of one pixel, lies in the order of its stream."""
    blocks, slot, (height, width, _) = stored.blocks(space.word.lanes), space.slots[stored], stored.shape
    if blocks == 1 or stored.pixels == 1:
        strides, words = {Var("row", height): width * blocks * slot}, width * blocks * slot
    else:
        strides, words = {Var("pixel", stored.pixels): slot, Var("block", blocks): stored.pixels * slot}, slot
    strides = {loop: stride for loop, stride in strides.items() if loop.extent > 1}
    return _mover(role, list(strides), ops.linear(strides.items(), space.starts[stored]), ops.const(words), space.word)


def _waits(mover: Mover, movers: Sequence[Mover], words: int) -> tuple[Wait, ...]:
    """A read follows the write of its own frame, and a write the reads of the frame before."""
    waits = []
    for other in (each for each in movers if each.writes != mover.writes):
        last_run = np.zeros(words + 1, np.int32)  # of the other's that touch each word, counted from 1
        for n, (start, end) in enumerate(_bounds(other).tolist(), 1):
            last_run[start:end] = n
        needed = np.maximum.reduceat(last_run, _bounds(mover).ravel())[::2]
        if needed.any():
            waits.append(_wait(mover, other, np.maximum.accumulate(needed)))
    return tuple(waits)


def _bounds(mover: Mover) -> np.ndarray:
    starts = mover.by_run(mover.address)
    return np.stack([starts, starts + mover.by_run(mover.words)], axis=1)


def _wait(mover: Mover, other: Mover, needed: np.ndarray) -> Wait:
    """`needed` counts the other's runs from its frame's start, and never falls."""
    most = int(needed[-1])
    head_start = other.runs - most + other.runs * mover.writes
    if len(mover.loops) != 1:  # too many runs to list, or one: the first waits for all
        return Wait(other.name, ops.all_of(ops.lt(loop, 1) for loop in mover.loops) * other.runs, head_start)
    return Wait(other.name, _column("need", np.diff(needed, prepend=most - other.runs), *mover.loops), head_start)
