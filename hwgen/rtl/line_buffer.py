"""A long delay, in RAM."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hwgen.rtl.counters import pointer
from hwgen.rtl.gates import register
from hwgen.rtl.memory import ram, read


class LineBuffer(wiring.Component):
    """`o` is what `i` was `steps` steps ago, where a step is a cycle with `step` high. Needs `steps >= 3`.

    Several rows lie side by side in the word, each fed from the output of the one before. A word is read a step
    before it is overwritten, so the addresses never meet, and goes straight into the register that drives `o`.

    With `adjustable`, the delay is `shorter` steps less, from the second step after that changes; three must remain.
    """

    def __init__(self, *, bits: int, steps: int, adjustable: bool = False):
        self._bits, self._steps, self._adjustable = bits, steps, adjustable
        self._words = self.words(steps, adjustable)
        super().__init__(
            {"step": In(1), "shorter": In(range(steps if adjustable else 1)), "i": In(bits), "o": Out(bits)}
        )

    @staticmethod
    def words(steps: int, adjustable: bool) -> int:
        return 1 << (steps - 2).bit_length() if adjustable else steps - 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rows = rows = ram(self._bits, self._words)
        write = rows.write_port()
        if self._adjustable:
            lead = Signal.like(write.addr, name="lead")
            m.d.sync += lead.eq(self.shorter + 3 - self._steps)
            m.d.comb += write.addr.eq(pointer(m, self._words, self.step, "tail"))
            ahead = register(m, (write.addr + lead)[: len(lead)], self.step, "ahead")
        else:
            ahead = pointer(m, self._words, self.step, "ahead", init=1)
            with m.If(self.step):
                m.d.sync += write.addr.eq(ahead)
        m.d.comb += [write.data.eq(self.i), write.en.eq(self.step)]
        m.d.comb += self.o.eq(read(m, rows, ahead, [self.step] * 2))
        return m
