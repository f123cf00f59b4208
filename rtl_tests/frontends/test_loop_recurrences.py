"""Clockwork and TVM loops that read their own results, against running them one statement at a time."""

import numpy as np
import pytest

from hwgen.frontends import clockwork, tvm
from hwgen.ir.expr import Recurrence
from hwgen.options import Options

from support.harness import check_hardware
from support.loop_tools import clockwork_source, interpret, model, random_inputs
from support.tvm_samples import kernel

SOURCES = {
    "running sum": clockwork_source("in a\nout o\no[0] = a[0]\nfor x 1 40:\n    o[x] = a[x] + o[x - 1]"),
    "hash": clockwork_source("in a\nout o\no[0] = a[0]\nfor x 1 40:\n    o[0] = o[0]*(uint16)3 + a[x]"),
    "down columns": clockwork_source("""
in a
out o
for x 0 14:
    o[0, x] = a[0, x]
for y 1 9, x 0 14:
    o[y, x] = (a[y, x] + o[y - 1, x]) / (uint16)2
"""),
    "integral image": kernel("x:7x13:uint8 y:7x13:int32", """
for i, j in T.grid(7, 13):
    above = T.if_then_else(i > 0, y[i - 1, j], 0)
    corner = T.if_then_else(i > 0 and j > 0, y[i - 1, j - 1], 0)
    y[i, j] = T.Cast("int32", x[i, j]) + above + T.if_then_else(j > 0, y[i, j - 1], 0) - corner
"""),
    "argmax": kernel("x:5x20:int8 y:5:int32", """
best = T.alloc_buffer((5,), "int8")
for i in range(5):
    best[i] = T.int8(-128)
    y[i] = 0
    for j in range(20):
        y[i] = T.if_then_else(x[i, j] > best[i], j, y[i])
        best[i] = T.max(best[i], x[i, j])
"""),
    "two loops in one": kernel("x:6x20:int16 y:6x20:int16", """
t = T.alloc_buffer((20,), "int16")
for i in range(6):
    for j in range(20):
        t[j] = x[i, j] + T.if_then_else(i > 0, y[i - 1, j], T.int16(0))
    for j in range(20):
        y[i, j] = T.max(t[j], t[T.min(j + 1, 19)])
"""),
    "time steps of a cell": kernel("x:20x3:int16 w:3x3:int16 y:3:int16", """
h = T.alloc_buffer((3,), "int16")
for j in range(3):
    y[j] = T.int16(0)
for t in range(20):
    for j in range(3):
        h[j] = x[t, j]
        for k in range(3):
            h[j] = h[j] + y[k] * w[k, j]
    for j in range(3):
        y[j] = T.max(h[j], T.int16(0))
"""),
    "float sums that meet in a cell": kernel("x:3x8:float32 w:3x3:float32 y:10:float32", """
for i in range(10):
    y[i] = T.float32(0)
for c, i, k in T.grid(3, 8, 3):
    y[i + k] = y[i + k] + x[c, i] * w[c, k]
"""),
    "sums that read one another": kernel("x:12:int32 y:12:int32", """
for i in range(12):
    y[i] = x[i]
for t, i in T.grid(3, 11):
    y[i + 1] = y[i + 1] + y[i]
"""),
    "forward substitution": kernel("m:4x4:int16 x:4:int16 y:4:int16", """
for i in range(4):
    y[i] = x[i]
    for k in range(4):
        y[i] = y[i] - T.if_then_else(k < i, m[i, k] * y[k], T.int16(0))
"""),
}  # fmt: skip
IN_HARDWARE = ("down columns", "integral image")


def read(kind, folder):
    front_end, path = (clockwork, folder / "p.cpp") if "prog " in SOURCES[kind] else (tvm, folder / "k.ir")
    path.write_text(SOURCES[kind])
    return front_end.read(path, Options()), front_end.read_nest(path, Options())


@pytest.mark.parametrize("kind", SOURCES)
def test_model(kind, tmp_path):
    program, nest = read(kind, tmp_path)
    inputs = random_inputs(program)
    np.testing.assert_equal(model(program, inputs), interpret(nest, inputs))
    assert any(isinstance(stage.value, Recurrence) for stage in program.stages)


@pytest.mark.parametrize("kind", [pytest.param(k, marks=[] if k in IN_HARDWARE else pytest.mark.slow) for k in SOURCES])
def test_hardware(kind, tmp_path):
    program, nest = read(kind, tmp_path)
    frames = [random_inputs(program, seed) for seed in range(2)]
    check_hardware(program, frames, [interpret(nest, frame) for frame in frames])


def test_the_maximum_of_a_cell_with_itself(tmp_path):
    source = "for i, k in T.grid(4, 3):\n    y[i] = x[i]\nfor i, k in T.grid(4, 3):\n    y[i] = T.max(y[i], y[i])"
    (tmp_path / "k.ir").write_text(kernel("x:4:float32 y:4:float32", source))
    x = np.float32([1, -2, 3, -4])
    np.testing.assert_equal(model(tvm.read(tmp_path / "k.ir", Options()), {"x": x}), {"y": x})
