"""Designs that are broken on purpose: the bench names the first stage that differs, or the buffer that is stuck."""

import bisect
import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hwgen.cli import main
from hwgen.errors import HardwareError
from hwgen.lower import lower
from hwgen.options import Options
from hwgen.plan.channels import queue_words
from hwgen.sim.check import check
from hwgen.sim.diagnose import diagnose
from hwgen.sim.stream import Run
from hwgen.timing.depths import size_channels

from fuzz.random_checks import lower_as_advised, random_frames, read_case
from fuzz.random_programs import random_case
from support.numpy_tools import traced

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 5, 23), np.uint8)
SOURCE = """\
import numpy as np

def chain(img):
    rising = img[:, 1:].astype(np.int16) * {tap} - img[:, :-1]
    sums = np.cumsum(rising[:, ::-1], axis=1, dtype=np.int32)
    return sums[:, ::-1] // 2
"""


def rejoin(img):
    sums = np.cumsum(img[:, ::-1], axis=1, dtype=np.int32)
    return sums[:, ::-1] - img


def failure(function, damage, simulator="icarus"):
    """What the bench says of a design whose Verilog came from `damage(hardware)`."""
    program = traced(function, IMAGES[0])
    hardware = damage(lower(program, Options()))
    frames, expected = [{"img": image} for image in IMAGES], [{"out": function(image)} for image in IMAGES]
    with pytest.raises(HardwareError) as caught:
        built = hardware.built()
        check(built, frames, expected, simulator=simulator, hardware=lambda: hardware)
    return str(caught.value)


def shallow(channel, depth):
    def damage(hardware):
        assert hardware.plan.depths[channel] > depth
        return replace(hardware, plan=replace(hardware.plan, depths={**hardware.plan.depths, channel: depth}))

    return damage


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.slow)])
def test_a_fifo_that_is_too_shallow_is_named(simulator):
    said = failure(rejoin, shallow("img_to_out", 8), simulator)
    assert "no port has moved" in said and "differs" not in said
    assert re.search(
        r"stuck is the FIFO 'img_to_out', planned for 8 beats.*test_diagnosis.py:\d+.*more of 'sums'", said
    )


def test_a_fifo_one_shallower_than_the_least_that_works_is_named(tmp_path, monkeypatch, capsys):
    """The FIFO bypasses a mirrored row. It is too long to be rounded up, so each beat of its depth counts."""

    def passes(depth):
        def resized(network, model):
            plan, pipelines = size_channels(network, model)
            return replace(plan, depths={**plan.depths, "img_to_out": depth}), pipelines

        assert queue_words(depth) == depth
        monkeypatch.setattr("hwgen.lower.build.size_channels", resized)
        status = main(["sim", "rejoin.py", "--arg", "img=2x80:uint8", "--simulator", "icarus"])
        said[depth] = status, capsys.readouterr().err
        return status == 0

    monkeypatch.chdir(tmp_path)
    Path("rejoin.py").write_text(f"import numpy as np\n{inspect.getsource(rejoin)}")
    said, depths = {}, range(75, 82)
    least = depths[bisect.bisect_left(depths, True, key=passes)]
    status, message = said[least - 1]
    assert (said[least][0], status) == (0, 1)
    assert f"stuck is the FIFO 'img_to_out', planned for {least - 1} beats" in message


def test_a_ring_that_is_one_too_shallow_for_a_row_is_named():
    assert "stuck is the ring 'sums_to_out', planned for 22 beats" in failure(rejoin, shallow("sums_to_out", 22))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A built folder, 'built', in the working directory."""
    monkeypatch.chdir(tmp_path)
    build(tap=5, folder="built")
    return Path("built")


def build(tap, folder):
    Path("chain.py").write_text(SOURCE.format(tap=tap))
    assert main(["build", "chain.py", "--arg", "img=4x12:uint8", "--lanes", "3", "-o", folder]) == 0


def complaint(capsys):
    assert main(["sim", "built"]) == 1
    return capsys.readouterr().err


def test_a_wrong_tap_is_traced_to_its_stage(folder, capsys):
    build(tap=3, folder="other")
    Path("chain.py").write_text(SOURCE.format(tap=5))
    (folder / "chain.v").write_text(Path("other/chain.v").read_text())
    said = complaint(capsys)
    assert "output 'out' of frame 0 differs" in said
    assert re.search(
        r"first stage that differs is 'rising' \(chain.py:4\): in frame 0, it gives -?\d+ at \[0, 0\]", said
    )


def test_a_dropped_tlast_is_traced_to_its_stage(folder, capsys):
    verilog = (folder / "chain.v").read_text()
    skid = re.search(r"(\w+) u_out_skid ", verilog)[1]
    module = re.search(rf"module {skid} .*?endmodule", verilog, re.DOTALL)[0]
    (folder / "chain.v").write_text(verilog.replace(module, re.sub(r"beat <= (.*);", r"beat <= \1 << 1 >> 1;", module)))
    said = complaint(capsys)
    assert "tlast is missing: m_axis_out at beat 15" in said
    assert re.search(
        r"first stage that differs is 'out' .*its values are right, but its tlast is wrong at beat 15", said
    )


def test_verilog_that_cannot_be_probed_still_gets_its_fault_named(folder, capsys):
    verilog = (folder / "chain.v").read_text().replace(" u_core (", " renamed (")
    (folder / "chain.v").write_text(verilog.replace("assign m_axis_out_tlast =", "assign m_axis_out_tlast = 0 &"))
    assert re.search(r"tlast is missing.*\n.*cannot be probed", complaint(capsys))


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 16))])
def test_no_stage_of_a_sound_design_is_blamed(seed, tmp_path):
    case = random_case("integers", seed)
    program = read_case(case, tmp_path)
    hardware, frames = lower_as_advised(program, case.options), random_frames(program, seed)
    run = Run(frames, [case.reference(frame) for frame in frames], stalls=True)
    assert "every beat that left a stage matched" in diagnose(hardware, hardware.built(), run, "icarus")


GAINS = np.random.default_rng(1).integers(1, 2000, (24, 40))


def turned(img):
    return np.rot90(img * GAINS)


@pytest.mark.slow
def test_stages_are_followed_through_external_memory():
    image = np.random.default_rng(0).integers(1, 256, GAINS.shape, np.uint8)
    hardware = lower(traced(turned, image), Options(memory=32), on_chip=6000)
    built, run = hardware.built(), Run([{"img": image}], [{"out": turned(image)}])
    assert len(hardware.fused.trips) == 2
    assert "every beat that left a stage matched the model" in diagnose(hardware, built, run, "icarus")
    spoilt = replace(built, image=bytes([built.image[0] ^ 1]) + built.image[1:])
    assert re.search(r"first stage that differs .* at \[0, 0\].*\(1 of 960", diagnose(hardware, spoilt, run, "icarus"))
