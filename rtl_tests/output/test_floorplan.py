"""What is done to a netlist that fills its part, before it is placed."""

import itertools
import json
import math
import random

import pytest

from hwgen.cli import main
from hwgen.fpga import flow
from hwgen.fpga.ecp5 import crowded
from hwgen.fpga.floorplan import floorplan
from hwgen.targets import find_target

from support import APPS

KERNELS, BLOCKS = 16, 4
SITES = {
    "RAM": {f"ram_{x}_{y}": (x, y) for x in range(2, 80, 5) for y in (8, 28, 48, 68)},
    "DSP": {f"dsp_{x}_{y}": (x, y) for x in range(2, 80, 5) for y in (12, 32, 52, 72)},
}


def chain(names):
    """Kernels that take every site between them. Each feeds the next through a gate that is named after neither."""
    cells, nets = {}, itertools.count(2)

    def add(name, kind, reads):
        cells[name] = {"type": kind, "connections": {"CLK": [1], "A": [reads], "Z": [made := next(nets)]}}
        return made

    net = next(nets)
    for name in names:
        for n in range(BLOCKS):
            net = add(f"u_core.{name}.u_mac{n}.dsp", "DSP", add(f"u_core.{name}.u_rom.block{n}", "RAM", net))
        for n in range(20):
            net = add(f"u_core.{name}.sum_{n}", "LUT4", net)
        net = add(f"u_core.{name}_valid", "LUT4", net)
    return cells


def test_each_kernels_blocks_lie_together_and_near_the_next_ones():
    names = random.Random(1).sample([f"u_kernel{n}" for n in range(KERNELS)], KERNELS)
    chosen = floorplan(cells := chain(names), SITES, filled=0.7)
    assert sorted(chosen.values()) == sorted([*SITES["RAM"], *SITES["DSP"]])
    centres = []
    for name in names:
        points = [SITES[cells[cell]["type"]][site] for cell, site in chosen.items() if f".{name}." in cell]
        centres.append([sum(axis) / len(points) for axis in zip(*points, strict=True)])
        assert max(math.dist(point, centres[-1]) for point in points) < 20  # a quarter of the chip's side
    assert max(itertools.starmap(math.dist, itertools.pairwise(centres))) < 35


def test_the_luts_that_read_a_wide_enable_get_registers_like_it():
    def register(enable, stored, output):
        pins = {"CLK": [2], "CE": [enable], "DI": [stored], "Q": [output]}
        return {"type": "TRELLIS_FF", "parameters": {"REGSET": "SET"}, "connections": pins}

    cells = {"en": register("1", 3, 4), **{f"data{n}": register(4, 5, 10 + n) for n in range(200)}}
    cells |= {f"lut{n}": {"type": "LUT4", "connections": {"A": [4], "B": [10], "Z": [6 + n]}} for n in range(2)}
    crowded.copy_wide_registers({"cells": cells, "netnames": {"unused": {"bits": [210]}}})
    drivers = {cell["connections"]["Q"][0]: cell for cell in cells.values() if cell["type"] == "TRELLIS_FF"}
    copies = [cells[f"lut{n}"]["connections"]["A"][0] for n in range(2)]
    assert len(drivers) == 203 and not {4, 210} & set(copies)
    assert [drivers[net] for net in copies] == [register("1", 3, net) for net in copies]
    assert all(cells[f"data{n}"] == register(4, 5, 10 + n) for n in range(200))
    assert all(cells[f"lut{n}"]["connections"]["B"] == [10] for n in range(2))


@pytest.mark.parametrize(
    ("cells", "part", "expected"),
    [
        ({"DP16KD": 104, "MULT18X18D": 78}, "ecp5-85f", False),
        ({"MULT18X18D": 79}, "ecp5-85f", True),
        ({"DP16KD": 209, "MULT18X18D": 100}, "ecp5-85f", False),
        ({"DP16KD": 200, "LUT4": 90_000}, "ecp5-85f", False),
        ({"ICESTORM_RAM": 16}, "ice40-hx1k", False),
    ],
)
def test_only_a_crowded_part_that_can_hold_the_blocks_is_planned(cells, part, expected):
    assert crowded.is_crowded(cells, find_target(part)) == expected


def test_a_planned_design_is_placed_and_routed(tmp_path, monkeypatch):
    monkeypatch.setattr(flow, "_FEW_CELLS", 0)
    options = ["--multipliers", "16", "--target", "ecp5-25f", "-Dwidth=6", "-Dheight=6", "-Dinputs=4", "-Doutputs=4"]
    assert main(["synth", str(APPS / "conv_layer.py"), *options, "-o", str(tmp_path)]) == 0
    figures = json.loads((tmp_path / "conv_layer.synth.json").read_text())
    assert figures["dsps"] == 16 and figures["mhz"]
    assert "Strict legalising 0 cells" in (tmp_path / "conv_layer.nextpnr.log").read_text()  # of the blocks
