"""The pins, driven by cocotbext-axi: a second opinion that shares nothing with hwgen's own bench."""

import itertools
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

import hwgen
from hwgen.built import Built
from hwgen.sim import simulators

HEIGHT, WIDTH, LANES = 5, 8, 2


@hwgen.design(img=hwgen.array((HEIGHT, WIDTH), np.uint8))
def rise(img):
    padded = np.pad(img, ((1, 0), (0, 1)), mode="edge").astype(np.int16)
    return padded[1:, :-1] - padded[:-1, 1:]


@cocotb.test(timeout_time=5000, timeout_unit="step")
async def frames_arrive_whole(dut):
    dut.rst.value = 1
    Clock(dut.clk, 2, "step").start(start_high=False)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis_img"), dut.clk, dut.rst)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis_out"), dut.clk, dut.rst)
    dice = random.Random(0)
    for end in (source, sink):
        end.set_pause_generator(dice.random() < 0.4 for _ in itertools.count())
    await ClockCycles(dut.clk, 3)
    dut.rst.value = 0
    images = np.random.default_rng(0).integers(0, 256, (3, HEIGHT, WIDTH), np.uint8)
    for image in images:
        await source.send(image.tobytes())
    for image in images:
        assert bytes((await sink.recv()).tdata) == rise(image).tobytes()


def test_a_third_partys_axi_models_agree(tmp_path):
    hwgen.compile(rise, lanes=LANES).write(tmp_path / "built")
    sources, said = Built.read(tmp_path / "built").copy_to(tmp_path), []
    command = simulators.compile_sources("icarus", tmp_path, sources, "rise")
    simulators.run_test(command, tmp_path, "rise", "test_axi_pins", said.append)
    assert "TESTS=1 PASS=1 FAIL=0" in "".join(said), "".join(said)
