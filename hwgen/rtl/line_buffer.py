"""A long delay, in RAM."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hwgen.rtl.counters import pointer
from hwgen.rtl.memory import ram, read


class LineBuffer(wiring.Component):
    """`o` is what `i` was `steps` steps ago, where a step is a cycle with `step` high. Needs `steps >= 3`.

    Several rows lie side by side in the word, each fed from the output of the one before. A word is read a step
    before it is overwritten, so the addresses never meet, and goes straight into the register that drives `o`.
    """

    def __init__(self, *, bits: int, steps: int):
        self._bits, self._words = bits, steps - 1
        super().__init__({"step": In(1), "i": In(bits), "o": Out(bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = rows = ram(self._bits, self._words)
        ahead = pointer(m, self._words, self.step, "ahead", init=1)
        write = rows.write_port()
        with m.If(self.step):
            m.d.sync += write.addr.eq(ahead)
        m.d.comb += [write.data.eq(self.i), write.en.eq(self.step)]
        m.d.comb += self.o.eq(read(m, rows, ahead, [self.step] * 2))
        return m
