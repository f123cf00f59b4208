"""Turn spills into stores and loads; and once they are timed, lay the memory out and give the movers their waits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hwgen.errors import HwgenError
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Var
from hwgen.ir.program import Names, Program
from hwgen.ir.shapes import ceil_div, power_of_two_above
from hwgen.ir.types import Table, bit_patterns
from hwgen.options import Options
from hwgen.plan.detours import Detour
from hwgen.plan.external import GAP_CYCLES, PAGE_BYTES, ExternalMemory, Mover, Region, Wait
from hwgen.plan.images import packed
from hwgen.plan.layout import Layout
from hwgen.plan.plan import Feedback, Network, Plan
from hwgen.plan.spills import TO_FETCH, Load, Packing, Store, Transfer
from hwgen.schedule.spill.inputs import share_stores
from hwgen.schedule.spill.trips import Spill

_BURSTS = (4, 8, 16, 32, 64)
_LEAST_BURST_BYTES = 64  # a DRAM is slow with fewer
_EASY_SHARE = 0.75  # of the bus's cycles, up to which longer bursts are not worth their FIFOs
_NEARLY_THE_BEST = 1.03
_HEADROOM = 1.25  # of a mover's FIFO, over what its average rate needs
_MOST_AHEAD = 4  # other movers' bursts that a FIFO allows for


def add_transfers(network: Network, program: Program, options: Options) -> Network:
    """In place of the detours that stand for spills, and of the states that are kept outside."""
    spills = {trip.name: trip for trip in program.trips if isinstance(trip, Spill)}
    outside = {state.array for state in program.states if state.is_external}
    if not ((width := options.memory) and (spills or outside)):
        return network
    if sizes := [name for name in program.sizes if name in options.registers]:
        array = next(iter(spills), None) or min(array.name for array in outside)
        raise HwgenError(
            f"'{sizes[0]}' cannot be set at run time, since '{array}' must go to external memory",
            "Its addresses there are fixed when the design is built. Build one design for each size, with -D.",
            program.source,
        )
    rest = replace(
        network,
        detours=tuple(detour for detour in network.detours if detour.name not in spills),
        feedbacks=tuple(feedback for feedback in network.feedbacks if feedback.stream.array not in outside),
    )
    options_by_burst = []
    for burst in (n for n in _BURSTS if _LEAST_BURST_BYTES <= n * width // 8 <= PAGE_BYTES):
        maker = _Maker(width, burst, Names([each.name for each in network.in_order]))
        made = [t for each in network.detours if each.name in spills for t in maker.spill(each, spills[each.name])]
        states = (each for each in network.feedbacks if each.stream.array in outside)
        options_by_burst.append([*made, *(t for each in states for t in maker.state(each))])
    logic = max(rest.interval, *(each.stream.beats for each in options_by_burst[0]))
    transfers = share_stores(_shortest_bursts(options_by_burst, logic), rest, logic)
    interval = max(logic, sum(each.bus_cycles for each in transfers))
    ahead = sum(sorted(each.mover.burst + GAP_CYCLES for each in transfers)[-_MOST_AHEAD:])
    return replace(rest, detours=(*rest.detours, *(_with_fifo(each, interval, ahead) for each in transfers)))


def _shortest_bursts(options: Sequence[Sequence[Transfer]], logic: int) -> list[Transfer]:
    """Each option has all the transfers, with longer bursts than the one before. Those that gain most get them first.

    A load that follows its store has the same bursts.
    """
    owners = [each.store if isinstance(each, Load) and each.follows else each.name for each in options[0]]
    cycles = {owner: np.zeros(len(options), int) for owner in owners}
    for level, transfers in enumerate(options):
        for owner, each in zip(owners, transfers, strict=True):
            cycles[owner][level] += each.bus_cycles
    levels = dict.fromkeys(owners, 0)
    enough = max(_EASY_SHARE * logic, _NEARLY_THE_BEST * sum(each[-1] for each in cycles.values()))
    while sum(cycles[owner][level] for owner, level in levels.items()) > enough:
        levels[max(levels, key=lambda owner: cycles[owner][levels[owner]] - cycles[owner][-1])] += 1
    return [options[levels[owner]][n] for n, owner in enumerate(owners)]


def _with_fifo(transfer: Transfer, interval: int, ahead: int) -> Transfer:
    """It holds a burst, and what the stream moves while that waits its turn."""
    mover = transfer.mover
    waited = _HEADROOM * (ahead + (0 if mover.writes else TO_FETCH)) * mover.words_moved / interval
    depth = power_of_two_above(max(2 * mover.burst, mover.burst + int(waited)))
    return replace(transfer, mover=replace(mover, depth=depth))


class _Maker:
    def __init__(self, width: int, burst: int, names: Names):
        self._width, self._burst, self._names = width, burst, names

    def _mover(self, array: str, writes: bool, loops: Sequence[Var], address: Expr, words: Expr) -> Mover:
        name = self._names(f"{array}_{'store' if writes else 'load'}")
        return Mover(name, writes, tuple(loops), 1, address, words, (), self._burst, self._burst)

    def _by_bursts(self, array: str, writes: bool, words: int) -> Mover:
        run, last = Var("run", ceil_div(words, self._burst)), (words - 1) % self._burst + 1
        if not run.hi:
            return self._mover(array, writes, (), ops.ZERO, ops.const(words))
        return self._mover(array, writes, [run], run * self._burst, ops.select(ops.lt(run, run.hi), self._burst, last))

    def state(self, feedback: Feedback) -> Iterator[Transfer]:
        stream, name = feedback.stream, feedback.name
        packing = Packing(self._width, stream.bits, stream.beats)
        region = Region(name, "kept for the next frame", 0, packing.group_words, feedback.source)
        writer, reader = (self._by_bursts(name, writes, region.words) for writes in (True, False))
        yield Store(writer.name, (feedback.successor,), (), packing, writer, region)
        yield Load(reader.name, (), (stream,), packing, reader, None, writer.name, follows=True, first=feedback.first)

    def spill(self, detour: Detour, spill: Spill) -> Iterator[Transfer]:
        name, packing = spill.stored.array.name, spill.packing
        words = packing.words(spill.stored.beats)
        is_followed = None in spill.fetches
        whole = (name, True, (), ops.ZERO, ops.const(words))
        writer = self._by_bursts(name, True, words) if is_followed else self._mover(*whole)
        loads = []
        for stream, boxes in zip(detour.gives, spill.fetches, strict=True):
            reader, run = self._by_bursts(name, False, words) if boxes is None else None, packing
            if boxes:
                run = Packing(self._width, stream.bits, stream.beats // boxes.runs)
                reader = self._mover(name, False, *boxes.addresses(), ops.const(run.group_words))
            assert reader
            store = writer.name if detour.takes else None
            loads.append(Load(reader.name, (), (stream,), run, reader, None, store, follows=boxes is None))
        # A row's last box may reach past its end.
        reached = max(int(load.mover.by_run(load.mover.address + load.mover.words).max()) for load in loads)
        region = Region(name, spill.why, 0, max(words, reached), spill.source)
        if detour.takes:
            yield from (Store(writer.name, detour.takes, (), packing, writer, region), *loads)
        else:
            image = _image(spill.stored, packing).ljust(region.words * self._width // 8, b"\0")
            yield from (replace(load, region=region, image=image) for load in loads)


def _image(stored: Layout, packing: Packing) -> bytes:
    """A table's beats are its elements."""
    assert isinstance(stored.array, Table)
    values = bit_patterns(stored.array.data).transpose(stored.order).astype(np.uint64, order="C")
    return packed(values.reshape(-1, packing.group) & (1 << packing.bits) - 1, packing.slot, packing.width)


def lay_out_memory(plan: Plan) -> Plan:
    """Tables come first, since they are part of the image; then what is in the memory already; and then the stores."""
    stores = [each for each in plan.network.detours if isinstance(each, Store)]
    loads = [each for each in plan.network.detours if isinstance(each, Load)]
    if not loads:
        return plan
    memory = ExternalMemory(loads[0].packing.width, (), ())
    starts: dict[tuple[Region, bytes], Expr] = {}
    for load in loads:
        if load.region:
            if (table := (load.region, load.image)) not in starts:
                memory, starts[table] = _with_region(memory, load.region, 1, _BURSTS[-1])
                memory = _with_image(memory, memory.regions[-1].start, load.image)
            memory = replace(memory, movers=(*memory.movers, _placed(load.mover, starts[table], ())))
    if plan.network.memory:
        memory = _followed_by(memory, plan.network.memory)
    for store in stores:
        memory = _with_store(
            memory, store, [each for each in loads if each.store == store.name], plan.depths[store.name]
        )
    return replace(plan, network=replace(plan.network, memory=memory))


def _end(memory: ExternalMemory, multiple: int) -> int:
    return ceil_div(max((each.start + each.words for each in memory.regions), default=0), multiple) * multiple


def _with_region(memory: ExternalMemory, region: Region, frames: int, burst: int) -> tuple[ExternalMemory, Expr]:
    """And where each of its frames starts, which is where a burst may."""
    start, pitch = _end(memory, burst), ceil_div(region.words, burst) * burst
    regions = (*memory.regions, replace(region, start=start, words=frames * pitch))
    return replace(memory, regions=regions), ops.const(start) + (Var("slot", frames) * pitch if frames > 1 else 0)


def _with_image(memory: ExternalMemory, start: int, image: bytes) -> ExternalMemory:
    return replace(memory, image=memory.image.ljust(start * memory.word_bytes, b"\0") + image) if image else memory


def _followed_by(memory: ExternalMemory, other: ExternalMemory) -> ExternalMemory:
    start = _end(memory, PAGE_BYTES // memory.word_bytes)
    regions = (*memory.regions, *(replace(region, start=region.start + start) for region in other.regions))
    movers = (*memory.movers, *(replace(mover, address=mover.address + start) for mover in other.movers))
    return _with_image(replace(memory, regions=regions, movers=movers), start, other.image)


def _with_store(memory: ExternalMemory, store: Store, loads: Sequence[Load], frames: int) -> ExternalMemory:
    """A frame takes the place of an earlier one once every load has read that."""
    assert store.region
    memory, start = _with_region(memory, store.region, frames, max(each.mover.burst for each in (store, *loads)))
    waits = [Wait(load.name, _first(store.mover, load.mover.runs), frames * load.mover.runs) for load in loads]
    movers = [_placed(store.mover, start, waits)]
    for load in loads:
        need = ops.ONE if load.follows else _first(load.mover, store.mover.runs)
        movers.append(_placed(load.mover, start, [Wait(store.name, need, len(store.takes) - 1 - load.part)]))
    return replace(memory, movers=(*memory.movers, *movers))


def _first(mover: Mover, need: int) -> Expr:
    """Only a frame's first run needs anything."""
    return ops.select(ops.all_of(ops.lt(loop, 1) for loop in mover.loops), need, 0)


def _placed(mover: Mover, start: Expr, waits: Sequence[Wait]) -> Mover:
    frames = next(iter(start.free)).extent if start.free else 1
    loops = (*start.free, *mover.loops)
    return replace(mover, loops=loops, frames=frames, address=start + mover.address, waits=tuple(waits))
