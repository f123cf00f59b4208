"""An output that is a read-only register."""

from amaranth import Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hwgen.ir.shapes import power_of_two_above
from hwgen.plan.plan import Stream
from hwgen.rtl.blocks.counters import pointer
from hwgen.rtl.blocks.gates import resized
from hwgen.rtl.blocks.memory import ram, read
from hwgen.rtl.blocks.streams import Fifo
from hwgen.rtl.logic import shape_of
from hwgen.rtl.ports.cell import Cell

RESULT_BANKS = 3


class Result(Cell):
    """Takes an element a beat, into one of three banks: one fills, one has the latest frame, and one is being shown.

    So the hold bit never stalls the design, and a frame that ends under it is not lost. A frame's last beat makes the
    register `whole`, and waits until the frame is `finished` at every output. `backlog` beats can queue behind it.
    The latest frame is shown while `follow` holds. Before there is one, every word reads 0.
    """

    fetch = 3

    def __init__(self, output: Stream, base: int, address_bits: int, backlog: int):
        self._base, self._words, self._backlog = base, output.layout.beats, backlog
        shape = shape_of(output.layout.array.type)
        self._shape = Shape(min(shape.width, 32), shape.signed)
        members = {"finished": In(1), "follow": In(1), "whole": Out(1)}
        super().__init__(address_bits, {"i": In(stream.Signature(self._shape.width)), **members})

    def elaborate(self, platform: object) -> Module:
        m, words = Module(), self._words
        beats = self._queued(m)
        m.submodules.banks = banks = ram(self._shape.width, RESULT_BANKS * words)

        # The banks are numbered 1, 2 and 3, so the exclusive-or of any two is the third. 0 is none.
        filling = Signal(2, init=1)
        latest = Signal(2)
        shown = Signal(2)
        showing = Mux(self.follow, latest, shown)
        spare = Mux(showing, filling ^ showing, Mux(filling == 1, 2, 1))
        m.d.sync += shown.eq(showing)

        moves = beats.valid & beats.ready
        place = Signal(range(RESULT_BANKS * words))
        at_last = pointer(m, words, moves, "beat") == words - 1
        m.d.comb += [self.whole.eq(beats.valid & at_last), beats.ready.eq(~at_last | self.finished)]
        with m.If(self.finished):
            m.d.sync += [latest.eq(filling), filling.eq(spare), place.eq(self._start_of(spare))]
        with m.Elif(moves):
            m.d.sync += place.eq(place + 1)
        write = banks.write_port()
        m.d.comb += [write.addr.eq(place), write.data.eq(beats.payload), write.en.eq(moves)]

        asked = Signal.like(place)
        m.d.sync += asked.eq(self.address + self._start_of(shown, -self._base))
        word = Mux(shown, read(m, banks, asked, [Const(1)] * 2), 0)
        self._answer(m, [self._decode_range(m, self._base, words)], [resized(word, self._shape)])
        return m

    def _start_of(self, bank: Value, offset: int = 0) -> Value:
        size = power_of_two_above(RESULT_BANKS * self._words)
        first, second, third = ((n * self._words + offset) % size for n in range(RESULT_BANKS))
        return Mux(bank[1], Mux(bank[0], third, second), first)

    def _queued(self, m: Module) -> stream.Interface:
        if not self._backlog:
            return self.i
        m.submodules.backlog = fifo = Fifo(bits=len(self.i.payload), depth=self._backlog)
        wiring.connect(m, wiring.flipped(self.i), fifo.i)
        return fifo.o
