"""Proofs of the blocks' control, by Yosys's SAT solver. `make formal` runs them.

A block sits beside a checker, with every input free, the reset among them. It powers up in any state, its RAMs
too, and is reset in the first cycle. Beats are one free bit, which is enough to tell any two apart.
Each proof is run again on a block with a fault put in, and must then fail.
"""

import math

import numpy as np
import pytest
from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.back import rtlil

from hwgen import tools
from hwgen.rtl import line_buffer, streams
from hwgen.rtl.counters import pointer
from hwgen.rtl.gates import register
from hwgen.rtl.memory import ram
from hwgen.rtl.ring import RingBuffer

FOR_EVER = None  # by induction; a number of cycles makes a proof bounded


class Checker:
    def __init__(self, block):
        self.m = Module()
        self.m.submodules.block = block
        self.inputs, self.rules = [], []

    def free(self, shape=1):
        self.inputs.append(Signal(shape, name=f"free{len(self.inputs)}"))
        return self.inputs[-1]

    def before(self, value):
        """As it was a cycle ago, or 0 after a reset."""
        held = Signal(value.shape())
        self.m.d.sync += held.eq(value)
        return held

    def queue(self, stream, taken, most):
        """Feed a stream. Returns the accepted beats that are not yet `taken`, oldest first, and how many."""
        beats, count = Signal(most + 1), Signal(range(most + 2))
        self.m.d.comb += [stream.valid.eq(self.free()), stream.payload.eq(self.free())]
        push = stream.valid & stream.ready
        kept = beats & ((1 << count) - 1)
        self.m.d.sync += [beats.eq((kept | (push & stream.payload) << count) >> taken), count.eq(count + push - taken)]
        self.rules.append(count <= most)
        return beats, count

    def holds(self, cycles, folder):
        ok = Signal(name="ok")
        self.m.d.comb += ok.eq(Cat(self.rules).all())
        (folder / "proof.il").write_text(rtlil.convert(self.m, ports=[*self.inputs, ok], emit_src=False))
        how = f"-seq {cycles + 1} -prove-skip 1" if cycles else "-seq 1 -tempinduct -maxsteps 20"
        script = "read_rtlil proof.il; delete t:$meminit_v2; proc -norom; flatten; memory_collect; memory_map; "
        script += f"setattr -unset init; opt_clean; sat {how} -set-at 1 rst 1 -prove ok 1"
        said = []
        tools.run([tools.find_fpga_tool("yosys"), "-p", script], folder, on_line=said.append)
        verdicts = [line for line in said if "SUCCESS!" in line or "FAIL!" in line]
        assert len(verdicts) == 1, "neither a proof nor a counterexample"
        return "SUCCESS!" in verdicts[0]


def conduit(block, fewest, most, latency):
    check, o = Checker(block), block.o
    check.m.d.comb += o.ready.eq(check.free())
    beats, count = check.queue(block.i, o.valid & o.ready, most)
    overdue = count > 0
    for _ in range(latency - 1):
        overdue = (count > 0) & check.before(overdue & ~o.valid)
    check.rules += [
        ~o.valid | (count > 0) & (o.payload == beats[0]),  # nothing is made up, repeated, reordered or changed
        o.valid | ~overdue,  # nothing is lost, and valid does not wait for ready
        o.valid | ~check.before(o.valid & ~o.ready),  # an offer stands until it is taken
        block.i.ready | (count >= fewest),
    ]
    return check


def skid(patch):
    """The fault: the spare register does not hold its beat."""
    if patch:
        patch(streams, "register", lambda m, value, en, name: register(m, value, 1 if name == "spare" else en, name))
    return conduit(streams.Skid(bits=1), 2, 2, 1)


def fifo(patch):
    """The fault: the pointers wrap a word early."""
    if patch:
        patch(streams, "pointer", lambda m, words, *rest: pointer(m, words - 1, *rest))
    return conduit(streams.Fifo(bits=1, depth=4), 4, 5, 2)


def delay(patch):
    """The fault: the RAM is a word short."""
    if patch:
        patch(line_buffer, "ram", lambda bits, words: ram(bits, words - 1))
    block = line_buffer.LineBuffer(bits=1, steps=4)
    check, history, known = Checker(block), Signal(4), Signal(4)
    check.m.d.comb += [block.step.eq(check.free()), block.i.eq(check.free())]
    with check.m.If(block.step):
        check.m.d.sync += [history.eq(Cat(block.i, history)), known.eq(Cat(1, known))]
    check.rules.append(~known[-1] | (block.o == history[-1]))
    return check


def ring(broken, beats=3, banks=1, words=3, depth=3):
    """A reader that needs, reads and releases as it likes. The fault: the writer may run one beat further ahead."""
    depth += bool(broken)
    memories = [([bank], 1) for bank in range(banks)]
    block = RingBuffer(bits=1, extents=[beats], banks=[banks], words=words, depth=depth, unread=0, memories=memories)
    check = Checker(block)
    m, needed, oldest = check.m, Signal(range(depth + 1)), Signal(range(beats * words))
    more, fewer, acquire, offset = check.free(2), check.free(2), check.free(), check.free(range(depth))
    release = Mux(block.available & (fewer <= needed), fewer, 0)
    acquire &= block.available & (needed + more <= depth)
    m.d.comb += [block.en.eq(1), block.need.eq(-more), block.acquire.eq(acquire), block.release.eq(-release)]
    live, count = check.queue(block.i, release, depth)

    frames, positions = np.divmod(np.arange(beats * words + 2 * depth), beats)
    addresses = (frames * math.ceil(beats / banks) + positions // banks) % words

    def at(values, index):
        return Array(Const(int(value), 8) for value in values)[index]

    m.d.sync += needed.eq(needed + Mux(acquire, more, 0) - release)
    m.d.sync += oldest.eq(at(np.arange(len(frames)) % (beats * words), oldest + release))
    for bank in range(banks):
        address, word = block.port(bank, 0)
        m.d.comb += address.eq(at(addresses, oldest + offset))
        reads = block.available & (offset < needed) & (at(positions % banks, oldest + offset) == bank)
        check.rules.append(~check.before(reads) | (word[0] == check.before(live.bit_select(offset, 1))))
    check.rules += [block.available == (count >= needed), block.i.ready == (count < depth)]
    return check


PROOFS = {
    "skid": (skid, FOR_EVER),
    "fifo": (fifo, 14),
    "line buffer": (delay, FOR_EVER),
    "ring": (ring, 10),
    "banked ring": (lambda broken: ring(broken, banks=2, words=2, depth=3), 10),
}


@pytest.mark.slow
@pytest.mark.parametrize("broken", [False, True], ids=["holds", "fails when broken"])
@pytest.mark.parametrize("name", PROOFS)
def test_proof(name, broken, monkeypatch, tmp_path):
    make, cycles = PROOFS[name]
    assert make(broken and monkeypatch.setattr).holds(cycles, tmp_path) is not broken
