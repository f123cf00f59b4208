"""The engine's rings, and what fills the ring of maps."""

from collections.abc import Sequence

from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hwgen.datapath.delay_model import DEEPEST_BLOCK
from hwgen.ir.shapes import ceil_div
from hwgen.plan.engine import Fill
from hwgen.rtl.blocks.gates import register
from hwgen.rtl.blocks.memory import ram, read
from hwgen.rtl.blocks.rolled_nest import RolledNest
from hwgen.rtl.engine.steps import is_before, place_bits

_ALWAYS = Const(1)


class PlacedRing(wiring.Component):
    """Words are written in order, a bank at a time, and read anywhere from `freed` up to `written`.

    Both count on from the reset, and the address is their low bits. Latency of a read: `read_cycles`. `i.ready` is a
    register, which follows `freed` by a cycle.
    """

    def __init__(self, *, name: str, bits: int, words: int, banks: int = 1):
        self._bits, self._words, self._banks = bits, words, banks
        self._sections = ceil_div(words, DEEPEST_BLOCK)
        self.read_cycles = 2 + (self._sections > 1)
        self.module_title = f"{name}_ring"
        super().__init__(
            {
                "i": In(stream.Signature(bits // banks)),
                "freed": In(place_bits(words)),
                "written": Out(place_bits(words)),
                "address": In(range(words)),
                "word": Out(bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The word after this one takes the room of the one a lap before it.
        replaced = Signal.like(self.written, init=(1 << len(self.written)) + 1 - self._words, name="replaced_next")
        bank = Signal(self._banks, init=1)  # a bit for each
        has_room, takes = Signal(init=1), self.i.valid & self.i.ready
        m.d.comb += self.i.ready.eq(has_room)
        with m.If(takes):
            m.d.sync += bank.eq(bank.rotate_left(1))
        with m.If(takes & bank[-1]):
            m.d.sync += [self.written.eq(self.written + 1), replaced.eq(replaced + 1)]
            m.d.sync += has_room.eq(is_before(replaced, self.freed))
        with m.Else():
            m.d.sync += has_room.eq(~is_before(self.freed, replaced))

        # The RAMs lie all over the part, so each of their pins has a register, and sections are chosen after those.
        low = exact_log2(self._words // self._sections)
        tail = self.written[: len(self.address)]
        place, arrived = register(m, tail[:low], _ALWAYS, "tail"), register(m, self.i.payload, _ALWAYS, "arrived")
        words = []
        for n in range(self._sections):
            m.submodules[f"section{n}"] = section = ram(self._bits, 1 << low)
            write, writes = section.write_port(self._bits // self._banks), Signal(self._banks, name=f"writes{n}")
            m.d.sync += writes.eq(Mux(takes & (tail[low:] == n), bank, 0))
            m.d.comb += [write.en.eq(writes), write.addr.eq(place), write.data.eq(Cat([arrived] * self._banks))]
            words.append(read(m, section, self.address[:low], [_ALWAYS] * 2))
        if self._sections > 1:
            which = register(m, register(m, self.address[low:], _ALWAYS, "section_s1"), _ALWAYS, "section_s2")
            words = [register(m, Array(words)[which], _ALWAYS, "chosen")]
        m.d.comb += self.word.eq(words[0])
        return m


class Filler(wiring.Component):
    """Takes loaded words and kept results, in the order in which the jobs read them. Latency: none."""

    def __init__(self, *, bits: int, fills: Sequence[Fill]):
        self._fills = fills
        words = stream.Signature(bits)
        super().__init__({"loaded": In(words), "kept": In(words), "o": Out(words)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        extents, fields = [[fill.words] for fill in self._fills], {"is_kept": [fill.is_kept for fill in self._fills]}
        m.submodules.fills = nest = RolledNest(name="fills", loops=["word"], extents=extents, fields=fields)
        m.d.comb += self.o.valid.eq(nest.valid & Mux(nest.is_kept, self.kept.valid, self.loaded.valid))
        m.d.comb += self.o.payload.eq(Mux(nest.is_kept, self.kept.payload, self.loaded.payload))
        m.d.comb += self.kept.ready.eq(nest.valid & self.o.ready & nest.is_kept)
        m.d.comb += self.loaded.ready.eq(nest.valid & self.o.ready & ~nest.is_kept)
        m.d.comb += nest.advance.eq(self.o.valid & self.o.ready)
        return m
