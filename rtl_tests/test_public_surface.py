"""What users rely on. Nothing listed here may go or change its name; additions are free."""

import argparse
import inspect
import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

import hwgen
from hwgen.cli import make_parser
from hwgen.options import Options

DESIGN = """--top --name -D --arg --weights --calibrate --signature --reorder-floats --lanes --multipliers --interval
    --target --clock --framing --register --pack --gbr --tkeep --reset-low"""
DATA = "--input --output --labels --frames"
FLAGS = {
    "build": f"{DESIGN} -o --explain",
    "run": f"{DESIGN} {DATA}",
    "sim": f"{DESIGN} {DATA} -o --explain --simulator --seed --no-stalls --blanking --waves",
    "synth": f"{DESIGN} -o --explain --constraints --board",
    "send": f"{DATA} --port",
    "report": f"{DESIGN} -o",
    "sweep": f"{DESIGN} -o --synth --jobs --scheduler",
    "new": "",
    "doctor": "",
}


def missing(promised, present):
    return set(promised.split()) - set(present)


def test_python_names():
    assert not missing("Design HardwareError HwgenError array compile conv2d correlate design hint", hwgen.__all__)
    assert all(callable(getattr(hwgen, name)) for name in hwgen.__all__)
    assert not missing("name manifest explain write component run simulate", dir(hwgen.Design))
    assert not missing("source", inspect.signature(hwgen.compile).parameters)
    options = """top name defines args weights calibrate signature reorder_floats lanes multipliers interval target
        clock framing registers pack gbr tkeep reset_low"""
    assert not missing(options, (each.name for each in fields(Options)))


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    (commands,) = (each for each in make_parser()._actions if isinstance(each, argparse._SubParsersAction))
    assert not missing(FLAGS[command], commands.choices[command]._option_string_actions)


def test_make_targets():
    targets = re.findall(r"^([a-z-]+):", (Path(__file__).parent.parent / "Makefile").read_text(), re.MULTILINE)
    assert not missing("demo verilog sim synth test test-all fuzz formal lint bench setup help", targets)


def test_pins_and_manifest(tmp_path):
    def mask(img, bits):
        return img & bits

    design = hwgen.compile(mask, args={"img": "4x6:uint8", "bits": "uint8"}, registers={"bits": 7}, framing="video")
    verilog = design.write(tmp_path).read_text()
    pins = re.findall(r"\w+", re.search(r"^module mask\((.*?)\);", verilog, re.MULTILINE | re.DOTALL)[1])
    assert not missing("clk rst", pins)
    stream = "tvalid tready tdata tlast tuser"
    bus = """awaddr awvalid awready wdata wstrb wvalid wready bresp bvalid bready
        araddr arvalid arready rdata rresp rvalid rready"""
    for prefix, promised in {"s_axis_img_": stream, "m_axis_out_": stream, "s_axil_": bus}.items():
        assert not missing(promised, (pin.removeprefix(prefix) for pin in pins if pin.startswith(prefix)))

    manifest = json.loads((tmp_path / "manifest.json").read_text())
    image = {"dtype": "uint8", "shape": [4, 6], "order": [0, 1], "row": 6, "per_beat": 1}
    for found, promised in (
        (manifest, {"format": 1, "top": "mask", "verilog": ["mask.v"], "data": [], "framing": "video"}),
        (manifest["inputs"][0], {"name": "img", "port": "s_axis_img", **image}),
        (manifest["outputs"][0], {"name": "out", "port": "m_axis_out", **image}),
        (manifest["registers"][0], {"name": "bits", "offset": 16, "dtype": "uint8", "shape": [], "reset": [7]}),
    ):
        assert {key: found.get(key) for key in promised} == promised
    assert not missing("hwgen options source multipliers status bus blanking address_bits package", manifest)
    assert not missing("interval latency", manifest["cycles"])
    assert not missing("memory_bits block_rams", manifest["storage"])
