"""Put a compiled design inside a larger Amaranth design: on a clock of its own, between two DMA-like streams."""

import numpy as np
from amaranth import ClockDomain, DomainRenamer, Module
from amaranth.lib import wiring
from amaranth.lib.fifo import AsyncFIFO
from amaranth.sim import Simulator

import hwgen


@hwgen.design(img=hwgen.array((6, 8), np.uint8))
def edges(img):
    return np.abs(np.diff(img.astype(np.int16), axis=1)).astype(np.uint8)


m = Module()
m.domains.sync = ClockDomain()
m.domains.pixel = ClockDomain()
core = hwgen.compile(edges).component()
m.submodules.core = DomainRenamer("pixel")(core)

# A FIFO each way crosses the clocks. The output's payload is `data` with `last` above it.
m.submodules.inward = inward = AsyncFIFO(width=8, depth=8, w_domain="sync", r_domain="pixel")
m.submodules.outward = outward = AsyncFIFO(width=9, depth=8, w_domain="pixel", r_domain="sync")
wiring.connect(m, inward.r_stream, core.s_axis_img)
wiring.connect(m, core.m_axis_out, outward.w_stream)

images = np.random.default_rng(0).integers(0, 256, (3, 6, 8), np.uint8)


async def memory_to_stream(ctx):
    ctx.set(inward.w_stream.valid, 1)
    for byte in images.tobytes():
        ctx.set(inward.w_stream.payload, byte)
        await ctx.tick().until(inward.w_stream.ready)
    ctx.set(inward.w_stream.valid, 0)


async def stream_to_memory(ctx):
    """As a DMA does, end each transfer at tlast."""
    ctx.set(outward.r_stream.ready, 1)
    for image in images:
        received, last = bytearray(), False
        while not last:
            (beat,) = await ctx.tick().sample(outward.r_stream.payload).until(outward.r_stream.valid)
            last, byte = divmod(beat, 256)
            received.append(byte)
        assert received == edges(image).tobytes()
    print(f"{len(images)} frames crossed two clocks and equal the NumPy function's")


simulator = Simulator(m)
simulator.add_clock(1 / 100e6)
simulator.add_clock(1 / 148.5e6, domain="pixel")
simulator.add_testbench(memory_to_stream)
simulator.add_testbench(stream_to_memory)
simulator.run()
