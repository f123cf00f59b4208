"""When the engine's jobs run, and its visits' beats move."""

from __future__ import annotations

import itertools
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwgen.datapath.kernel import KernelPipeline
from hwgen.datapath.pipeline import memory_latency
from hwgen.ir.shapes import ceil_div
from hwgen.ir.types import Array
from hwgen.plan.engine import SUMS_QUEUED, Engine, Job, Mode, Side, Turn, Visit, Walk, mover_name
from hwgen.plan.layout import Layout
from hwgen.plan.plan import Kernel, Network
from hwgen.timing.bus import TO_STREAM, Bus, Port, Process, Progress, Waiting

_PIECES = 4000  # of the array's work in a frame, where its beats are more
_SHORT_FRAME = 100_000  # words on the bus. The rings and FIFOs then take some frames to fill
_SHORT_FRAMES = 3, 7  # between whose ends the period is taken
_WEIGHT_PIECES = 8  # in a ring
# The engine's own cycles.
_TO_STREAM = TO_STREAM + 1  # through a skid register
_INTO_RING = 2  # from a mover's stream
_TO_ROOM = 2  # from the step that frees a word of a ring
_AROUND_ARRAY = 6  # from a step to its totals at the finishing, besides the array's pipeline
_TO_CREDIT = 2  # from there to the step that may use their room

Spans = Mapping[Array, tuple[int, int]]  # the cycles of streams' first and last beats


class _Stream(NamedTuple):
    port: Port
    words: int  # a frame

    def end_of(self, frames: int) -> float:
        return self.port.streamed.time_of(frames * self.words)


def time_engine(network: Network, pipelines: Mapping[str, KernelPipeline], arrivals: Spans) -> Network:
    """`arrivals` are as they would be if the layers took no time."""
    engine, visits = network.engine, [each for each in network.detours if isinstance(each, Visit)]
    assert engine and network.memory
    own = {*map(mover_name, (*engine.reads, "results")), *(name for visit in visits for name in visit.movers)}
    bus = Bus(mover for mover in network.memory.movers if mover.name in own)
    streams = {
        each: _Stream(bus.ports[visit.mover(each)], each.beats * visit.words(each))
        for visit in visits
        for each in (*visit.takes, *visit.gives)
    }
    model, turns = _Model(engine, pipelines, bus), len(engine.turns)
    is_short = sum(port.mover.words_moved for port in bus.ports.values()) < _SHORT_FRAME
    early, late = _SHORT_FRAMES if is_short else (1, 2)

    def is_done() -> bool:
        have_passed = all(each.port.streamed.count >= late * each.words for each in streams.values())
        return len(model.turn_ends) >= late * turns and have_passed

    bus.run(
        [
            model.fill_maps(),
            model.fill_weights(),
            model.step(),
            *_visit(bus, visits, streams, arrivals, network.kernels),
        ],
        is_done,
    )
    ends = [max(streams[given].end_of(frames) for given in visits[-1].gives) for frames in (early, late)]
    period = (ends[1] - ends[0]) / (late - early)
    detours = (_timed(each, streams, period) if isinstance(each, Visit) else each for each in network.detours)
    cycles = np.diff(np.round(model.turn_ends[(late - 1) * turns - 1 : late * turns])).astype(int).tolist()
    return replace(network, detours=tuple(detours), engine=replace(engine, cycles=tuple(cycles)))


def _timed(visit: Visit, streams: Mapping[Layout, _Stream], period: float) -> Visit:
    own = {each: streams[each] for each in (*visit.takes, *visit.gives)}
    start = min(own[each].port.streamed.time_of(1) for each in visit.takes)
    spans = {each: (round(s.port.streamed.time_of(1) - start), round(s.end_of(1) - start)) for each, s in own.items()}
    return replace(visit, period=round(period), spans=spans)


def _visit(
    bus: Bus, visits: Sequence[Visit], streams: Mapping[Layout, _Stream], arrivals: Spans, kernels: Sequence[Kernel]
) -> Iterator[Process]:
    given: Sequence[Layout] = ()  # by the visit before
    for visit in visits:
        for taken in visit.takes:
            first, last = arrivals[taken.array]
            lags = {streams[each]: (first - arrivals[each.array][0], last - arrivals[each.array][1]) for each in given}
            yield _take(bus, *streams[taken], last - first + 1, lags)
        for each in visit.gives:
            readers = (kernel for kernel in kernels if any(channel.stream == each for channel in kernel.inputs))
            yield _give(bus, *streams[each], max((kernel.cycles for kernel in readers), default=0))
        given = [each for each in visit.gives if each.array in arrivals]


def _take(bus: Bus, port: Port, words: int, cycles: int, lags: Mapping[_Stream, tuple[int, int]]) -> Process:
    """The kernels take `cycles` for it. They follow the streams that they are given, with a lag at either end."""
    pace, streamed = max(cycles / words, 1), port.streamed
    for frame in itertools.count():
        done, end = 0, streamed.end
        for given, (lag, _) in lags.items():
            end = max(end, (yield given.port.streamed, frame * given.words + 1) + lag)
        for piece in port.pieces(words):
            done, end = done + piece, max(end + piece * pace, (yield port.room(piece)))
            for given, (_, lag) in lags.items():
                alike = frame * given.words + ceil_div(done * given.words, words)
                end = max(end, (yield given.port.streamed, alike) + max(lag, 0) * done / words)
            bus.add(streamed, piece, end, pace)


def _give(bus: Bus, port: Port, words: int, cycles: int) -> Process:
    """Its readers take `cycles` for it. Meanwhile it waits in the memory, and needs no room on the chip."""
    pace = max(cycles / words, 1)
    for piece in itertools.cycle(port.pieces(words)):
        arrived = yield port.arrival(piece)
        end = max(port.streamed.end + piece * pace, arrived + _TO_STREAM + (piece - 1) * (pace - 1))
        bus.add(port.streamed, piece, end, pace)


class _Ring:
    def __init__(self, port: Port, size: int, words_each: int):
        self.port, self.size, self.words_each = port, size, words_each
        self.written, self.freed = Progress(), Progress()

    def load(self, bus: Bus, items: int) -> Process:
        """A piece is cut short where the room ends for now."""
        written, freed, end = self.written, self.freed, self.written.count + items
        (most, *_) = self.port.pieces(self.port.mover.burst, self.words_each)
        while written.count < end:
            first_room = yield freed, written.count + 1 - self.size
            piece = min(most, end - written.count, freed.count + self.size - written.count)
            words = piece * self.words_each
            room = max(first_room + words - self.words_each, freed.time_of(written.count + piece - self.size))
            arrived = yield self.port.arrival(words)
            done = max(written.end - _INTO_RING + words, arrived + _TO_STREAM, room)
            bus.add(self.port.streamed, words, done, 1)
            bus.add(written, piece, done + _INTO_RING, self.words_each)


class _Model:
    def __init__(self, engine: Engine, pipelines: Mapping[str, KernelPipeline], bus: Bus):
        self.engine, self.bus, word = engine, bus, engine.word
        self.maps = _Ring(self._port("maps"), engine.map_words, word.slot)
        self.weights = _Ring(self._port("weights"), engine.weight_words, word.on_bus(word.matrix_bits))
        self.turn_ends: list[float] = []
        array, self._finishing = (pipelines[each.name].end - pipelines[each.name].gate + 1 for each in engine.kernels)
        self._to_finish = _AROUND_ARRAY + array + engine.finishing.steps  # from a beat's last step until it has entered
        self._open, self._kept = (
            Progress(),
            Progress(),
        )  # the kept words whose turn in the ring has come; and those in it
        self._stepped = self._finished = self._constants_gone = 0.0

    def _port(self, role: str) -> Port:
        return self.bus.ports[mover_name(role)]

    def fill_maps(self) -> Process:
        """No piece of a load passes a tile's end, since the next may wait for this one's results."""
        engine, written = self.engine, self.maps.written
        tiles = sorted({*(job.oldest.start for job in engine.jobs), engine.maps_a_frame})
        for fill in itertools.cycle(engine.fills):
            end = written.count + fill.words
            if fill.is_kept:
                self.bus.add(self._open, fill.words, written.end)
                yield self._kept, self._open.count
            while written.count < end:
                at = written.count % engine.maps_a_frame
                yield from self.maps.load(self.bus, min(tiles[bisect_right(tiles, at)] - at, end - written.count))

    def fill_weights(self) -> Process:
        for job in itertools.cycle(self.engine.jobs):
            for _ in range(job.extents.group):
                yield from self.weights.load(self.bus, job.weight.strides.group)

    def step(self) -> Process:
        engine = self.engine
        most = ceil_div(sum(job.beats for job in engine.jobs), _PIECES)
        for frame in itertools.count():
            for _, jobs in itertools.groupby(engine.jobs, lambda job: job.turn):
                for job in jobs:
                    self._stepped += memory_latency(len(engine.jobs)) + 1
                    yield from self._job(job, frame, most)
                self.turn_ends.append(self._stepped)

    def _job(self, job: Job, frame: int, most: int) -> Process:
        """A group's first pixel waits for its weights, and its last frees them. The others go in pieces."""
        engine, bus, turn = self.engine, self.bus, self.engine.turns[job.turn]
        (piece, *_) = self._port("results").pieces(min(most, job.pixels), turn.planes * engine.word.slot)
        cuts, newest = sorted({*range(1, job.pixels, piece), 0, job.pixels - 1, job.pixels}), _Newest(job, turn)
        for group in range(job.extents.group):
            maps = frame * engine.maps_a_frame + group * job.oldest.strides.group
            weights = frame * engine.weights_a_frame + job.weight.start + group * job.weight.strides.group
            bus.add(self.maps.freed, maps + job.oldest.start - self.maps.freed.count, self._stepped + _TO_ROOM)
            for first, end in itertools.pairwise(cuts):
                self._stepped += (end - first) * job.terms
                if job.oldest.strides.tap_row:
                    yield from self._free_rows(job, maps + job.oldest.start)
                for word, steps_after in newest.reads(first, end):
                    self._stepped = max(self._stepped, (yield self.maps.written, maps + word + 1) + steps_after)
                if turn.mode is Mode.products and (first == 0 or end == job.pixels):
                    yield from self._use_weights(job, weights, frees=end == job.pixels)
                yield from self._finish(job, end - first, begins=first == 0, ends=end == job.pixels)

    def _free_rows(self, job: Job, start: int) -> Process:
        """Of a pixel that frees each row of its window as it goes on to the next."""
        width, steps = job.oldest.strides.tap_row, job.extents.tap_column
        rows = job.extents.block * job.extents.tap_row
        for row in range(1, rows):
            steps_after = (rows - row) * steps
            self._stepped = max(self._stepped, (yield self.maps.written, start + row * width) + steps_after)
            self.bus.add(self.maps.freed, width, self._stepped - steps_after + _TO_ROOM)

    def _use_weights(self, job: Job, start: int, frees: bool) -> Process:
        words, piece = job.weight.strides.group, ceil_div(self.engine.weight_words, _WEIGHT_PIECES)
        for done in range(0, words, piece):
            end = min(done + piece, words)
            steps_after = min(words - end, job.terms)
            self._stepped = max(self._stepped, (yield self.weights.written, start + end) + steps_after)
            self.bus.add(self.weights.freed, (end - done) * frees, self._stepped - steps_after + _TO_ROOM, 1)

    def _finish(self, job: Job, beats: int, begins: bool, ends: bool) -> Process:
        """Some of a group's beats. `entered` is when the last of them has gone into the finishing."""
        engine, turn, slot = self.engine, self.engine.turns[job.turn], self.engine.word.slot
        pace = max(
            engine.finishing.steps,
            turn.is_stored * (turn.planes * slot + (turn.is_kept and slot == 1)),
            slot * (Side.by_pixel in turn.sides),
            (self._to_finish + _TO_CREDIT) / SUMS_QUEUED,
        )
        entered = max(self._finished + beats * pace, self._stepped + self._to_finish)
        if begins and engine.constants:  # they shift in only once the last group's have gone
            port, words = self._port("constants"), engine.word.on_bus(engine.constant_bits)
            there = max((yield port.arrival(words)) + _TO_STREAM, self._constants_gone + words)
            self.bus.add(port.streamed, words, there, 1)
            entered = max(entered, there + beats * pace)
        for n, use in enumerate(turn.sides):
            if use is not Side.unused:
                port, words = self._port(f"side{n}"), slot * (beats if use is Side.by_pixel else 1)
                entered = max(entered, (yield port.arrival(words)) + _TO_STREAM + 1 + engine.finishing.steps)
                self.bus.add(port.streamed, words * (use is Side.by_pixel or ends), entered, 1)
        self._finished = yield from self._send(turn, beats, entered, max(pace, job.terms))
        self._stepped = max(self._stepped, self._finished + _TO_CREDIT - SUMS_QUEUED * max(pace, job.terms))
        self._constants_gone = self._finished if ends else self._constants_gone

    def _send(self, turn: Turn, beats: int, entered: float, pace: float) -> Waiting[float]:
        """A finishing whose results have no room stands still."""
        cycles, maps = self._finishing + 1, self.maps
        if turn.is_kept:
            opened = yield self._open, self._kept.count + beats
            room = yield maps.freed, maps.written.count + beats - maps.size
            entered = max(entered, room - cycles, opened - cycles + beats)
            self.bus.add(maps.written, beats, entered + cycles + 1, pace)
            self.bus.add(self._kept, beats, entered + cycles + 1)
        if turn.is_stored:
            port, words = self._port("results"), turn.planes * self.engine.word.slot
            entered = max(entered, (yield port.room(beats * words)) - cycles)
            self.bus.add(port.streamed, beats * words, entered + cycles + words, pace / words)
        return entered


class _Newest:
    """The newest word that each pixel of a job's first group reads."""

    def __init__(self, job: Job, turn: Turn):
        extents, strides = job.extents, job.pixel.strides
        counters = np.indices(extents.of_pixels).reshape(-1, job.pixels)

        def at_pixels(walk: Walk) -> np.ndarray:
            return walk.start + np.dot(walk.strides.of_pixels, counters)

        def last_tap(first: np.ndarray, taps: int, spacing: int, extent: int) -> np.ndarray:
            """That lies inside the map, or else -1."""
            tap = np.minimum((extent - 1 - first) // spacing, taps - 1)
            return np.where((tap >= 0) & (first + tap * spacing >= 0), tap, -1)

        down = last_tap(at_pixels(job.row), extents.tap_row, job.row.strides.tap_row, turn.reads[0])
        across = last_tap(at_pixels(job.column), extents.tap_column, job.column.strides.tap_column, turn.reads[1])
        words = (
            at_pixels(job.pixel)
            + (extents.block - 1) * strides.block
            + down * strides.tap_row
            + across * strides.tap_column
        )
        self._words = np.maximum.accumulate(np.where((down < 0) | (across < 0), job.oldest.start - 1, words)).tolist()
        self._after = ((extents.tap_row - down) * extents.tap_column - 1 - across).tolist()
        self._terms = job.terms

    def reads(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        """For the first and the last of some pixels: that word, and the steps after it."""
        for pixel in sorted({first, end - 1}):
            yield self._words[pixel], self._after[pixel] + (end - 1 - pixel) * self._terms
