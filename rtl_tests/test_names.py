"""Whatever users call things, the Verilog is valid and right, and the manifest keeps their names."""

import json

import numpy as np
import pytest
from harness import check_hardware
from verilog_tools import lint

from hwgen import cli
from hwgen.ir import ops
from hwgen.ir.expr import Var
from hwgen.ir.program import Port, Program, Stage
from hwgen.ir.types import Array, Table, Type

BYTE = Type("uint", 8)
ENTRIES = np.arange(300) * 7 % 256
NAMES = {
    "keywords": ["reg", "this", "reg_0", "module", "endmodule", "my_endmodule", "int", "delete", "2nd"],
    "alike once cleaned": ["größe", "grosse", "grosse_2", "a.b", "a b", "a__b", "изображение", "图像", "_"],
    "our own": ["core", "clk", "rst", "s_axis_core", "m_axis_out", "en", "fire", "loops", "i0", "data_file", "words"],
    "punctuation": ['a"; $finish; //', "*/ b\nwire c;", "`define d", "\\e $1", "%s {0}", "verilator lint", "x" * 300],
}


def everywhere(names, design):
    """Each name is an input's, an axis's, a stage's with a kernel of its own, and an output's. One is a table's."""
    inputs, stages, outputs = [], [], []
    for n, name in enumerate(names):
        array, axis = Array.of(f"input {n}", (4,), BYTE), Var(name, 4)
        value = ops.load(array, [3 - axis]) + n
        if n == 0:
            value = ops.load(Table.holding(name, ENTRIES), [value])
        stages.append(Stage.define(name, [axis], ops.cast(value, BYTE)))
        inputs.append(Port.of(name, array, BYTE))
        outputs.append(Port.of(name, stages[-1].array, BYTE))
    return Program(design, tuple(inputs), tuple(stages), tuple(outputs))


@pytest.mark.parametrize("kind", ["keywords", *(pytest.param(k, marks=pytest.mark.slow) for k in list(NAMES)[1:])])
def test_arrays_may_have_any_names(kind, tmp_path):
    names, rng = NAMES[kind], np.random.default_rng(0)
    frame = {name: rng.integers(0, 256, 4, np.uint8) for name in names}
    wanted = {name: frame[name][::-1] + n for n, name in enumerate(names)}
    wanted[names[0]] = ENTRIES[wanted[names[0]]].astype(np.uint8)
    hardware = check_hardware(everywhere(names, names[0]), [frame], [wanted])
    assert [port["name"] for port in hardware.manifest()["outputs"]] == names
    for name, text in hardware.files.items():
        (tmp_path / name).write_text(text, encoding="ascii")
    assert lint(tmp_path, hardware.name) == ""


SOURCE = """
import hwgen, numpy as np

@hwgen.design(this=hwgen.array((3, 4), np.uint8), 图=hwgen.array((3, 4), np.uint8))
def größe(this, 图):
    reg = this ^ 图
    return {"wire": reg[1:] + reg[:-1]}
"""


@pytest.mark.parametrize("name", [None, "verilator", "core", "../a b;c"])
def test_files_and_designs_may_have_any_names(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, folder = tmp_path / 'it\'s "mine"; $(x) ü.py', tmp_path / 'o\'ut; "put"'
    source.write_text(SOURCE, encoding="utf-8")
    assert (
        cli.main(["build" if name else "sim", str(source), "-o", str(folder), *(["--name", name] if name else [])]) == 0
    )
    manifest = json.loads((folder / "manifest.json").read_text())
    assert [port["name"] for port in manifest["inputs"]] == ["this", "图"]
    assert lint(folder, manifest["top"]) == ""
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {source.name, folder.name}
