"""More products than DSPs: two on each multiplier, and then multipliers in LUTs."""

import itertools

import numpy as np
import pytest

from hwgen.datapath import costs
from hwgen.datapath.lut_products import in_rows
from hwgen.ir import ops
from hwgen.ir.expr import Operand, Var
from hwgen.ir.inner_product import packed, winograd
from hwgen.ir.program import Hints, Port, Program, Stage
from hwgen.ir.reductions import products
from hwgen.ir.types import Array, Table, Type
from hwgen.lower import lower
from hwgen.options import Options

from compiler.test_cheap_products import value_of
from support.harness import check_hardware

INT8, UINT8 = Type("int", 8), Type("uint", 8)
SIGNS = list(itertools.product([INT8, UINT8], repeat=2))


def corners(operands):
    """Every way to put each at either end of its range, or beside zero."""
    values = np.meshgrid(*([each.lo, max(each.lo, -1), 0, 1, each.hi] for each in operands))
    return dict(zip(operands, (each.ravel() for each in values), strict=True))


@pytest.mark.parametrize(("left", "right"), SIGNS, ids=str)
def test_the_identities_hold_at_the_ends_of_each_range(left, right):
    xs, ws = ([Operand(f"{name}{n}", type) for n in range(3)] for name, type in (("x", left), ("w", right)))
    given = corners([*xs, *ws])
    for length in (1, 2, 3):
        paired, of_inputs, of_weights = winograd(xs[:length], ws[:length])
        assert len(products(paired)) == (length + 1) // 2
        wanted = sum(given[x] * given[w] for x, w in zip(xs[:length], ws, strict=False))
        assert np.array_equal(value_of(paired - of_inputs - of_weights, given), wanted)
    fields = packed(ws[0], ws[1], xs[0])
    assert len(products(fields[0] + fields[1])) == 1
    for field, w in zip(fields, ws, strict=False):
        assert np.array_equal(value_of(field, given), given[w] * given[xs[0]])


@pytest.mark.parametrize("left", [Type(kind, bits) for kind in ("int", "uint") for bits in (3, 8, 9)], ids=str)
def test_a_product_in_luts_for_every_pair(left):
    for right in Type("int", 9), Type("uint", 9):
        a, b = Operand("a", left), Operand("b", right)
        given = dict(zip((a, b), np.ogrid[left.lo : left.hi + 1, right.lo : right.hi + 1], strict=True))
        assert not products(in_rows(a, b))
        assert np.array_equal(value_of(in_rows(a, b), given), given[a] * given[b])


def extreme(rng, type, shape):
    """Mostly the ends of the range. The first row is all at one end, and the second at the other."""
    values = rng.choice([type.lo, type.hi, *rng.integers(type.lo, type.hi, 2)], shape)
    values[0], values[1] = type.lo, type.hi
    return values


def matrix_product(left, right, rows, terms, columns, is_table):
    """The program of `x @ w.T`, with frames for it and what NumPy makes of them."""
    rng, (i, j, k) = np.random.default_rng(0), map(Var, "ijk", (rows, columns, terms))
    weights = extreme(rng, right, (columns, terms))
    x = Array.of("x", (rows, terms), left)
    w = Table.holding("w", weights) if is_table else Array.of("w", weights.shape, right)
    total = Stage.define("total", [i, j], ops.reduce("add", [k], ops.load(x, [i, k]) * ops.load(w, [j, k])))
    inputs = [x] if is_table else [x, w]
    program = Program("matrices", tuple(Port.of(a.name, a) for a in inputs), (total,), (Port.of("y", total.array),))
    frames = [{"x": extreme(rng, left, x.shape), **({} if is_table else {"w": weights})} for _ in range(2)]
    return program, frames, [{"y": frame["x"] @ weights.T} for frame in frames]


@pytest.mark.parametrize(
    ("left", "right", "shape", "is_table", "target", "multipliers"),
    [
        (UINT8, INT8, (2, 14, 9), True, "ecp5-85f", 4),
        (INT8, UINT8, (2, 13, 11), True, "ecp5-85f", 5),
        (UINT8, INT8, (24, 23, 24), False, "ecp5-85f", 19),
        (UINT8, INT8, (2, 13, 11), True, "xc7a35t", 2),
        (INT8, INT8, (5, 11, 7), False, "xc7a35t", 4),
    ],
    ids=str,
)
def test_a_budget_does_more_products_than_it_has_multipliers(left, right, shape, is_table, target, multipliers):
    hardware = check_hardware(*matrix_product(left, right, *shape, is_table), target=target, multipliers=multipliers)
    assert hardware.inventory.multipliers <= multipliers
    assert hardware.inventory.cost.dsps <= multipliers
    assert hardware.plan.interval < np.prod(shape) / multipliers


@pytest.mark.parametrize(("target", "multipliers"), [("ecp5-85f", 14), ("xc7a35t", 9)])
def test_a_padded_filter_whose_axes_are_all_ragged_and_whose_sums_take_turns(target, multipliers):
    rng, (i, o, tap, c) = np.random.default_rng(1), map(Var, ("i", "o", "tap", "c"), (5, 5, 3, 4))
    x, weights = Array.of("x", (5, 4), UINT8), extreme(rng, INT8, (5, 3, 4))
    sample = ops.select(ops.within(i + tap - 1, 0, 5), ops.load(x, [i + tap - 1, c]), 7)
    value = ops.reduce("add", [tap, c], sample * ops.load(Table.holding("w", weights), [o, tap, c]))
    total = Stage.define("total", [i, o], value, hints=Hints(("i", "tap", "o", "c"), {"i": 2, "o": 3, "c": 3}))
    program = Program("filtered", (Port.of("x", x),), (total,), (Port.of("y", total.array),))
    frames = [{"x": extreme(rng, UINT8, x.shape)} for _ in range(2)]
    padded = [np.pad(frame["x"], ((1, 1), (0, 0)), constant_values=7) for frame in frames]
    expected = [{"y": sum(each[n : n + 5] @ weights[:, n].T for n in range(3))} for each in padded]
    hardware = check_hardware(program, frames, expected, target=target, multipliers=multipliers, clock=400)
    assert hardware.inventory.multipliers == multipliers


def test_products_are_paired_only_where_dsps_are_short():
    program = matrix_product(UINT8, INT8, 4, 64, 16, is_table=True)[0]
    roomy, small = (lower(program, Options(interval=256, target=target)) for target in ("ecp5-85f", "ice40-up5k"))
    assert (roomy.inventory.multipliers, small.inventory.multipliers) == (16, 8)
    assert not small.misfit


def test_luts_take_the_products_that_the_dsps_cannot(monkeypatch):
    program, frames, expected = matrix_product(UINT8, INT8, 2, 40, 20, is_table=True)
    hardware = check_hardware(program, frames, expected, target="ice40-up5k")
    assert (hardware.plan.interval, hardware.inventory.cost.dsps) == (80, 8)
    monkeypatch.setattr(costs, "_FOR_PRODUCTS", 0)
    assert lower(program, Options(target="ice40-up5k")).plan.interval > 80


@pytest.mark.parametrize(("layers", "dsps"), [(4, 8), (8, 6)])
def test_many_kernels_leave_a_fifth_of_the_dsps_free(layers, dsps):
    rng, (i, j, k) = np.random.default_rng(0), map(Var, "ijk", (2, 3, 3))
    x = source = Array.of("x", (2, 3), UINT8)
    stages, frame = [], extreme(rng, UINT8, x.shape)
    wanted = frame
    for n in range(layers):
        weights = rng.integers(-100, 100, (3, 3))
        total = ops.reduce("add", [k], ops.load(source, [i, k]) * ops.load(Table.holding(f"w{n}", weights), [j, k]))
        stages.append(Stage.define(f"layer{n}", [i, j], ops.cast(total, UINT8)))
        source, wanted = stages[-1].array, wanted @ weights.T % 256
    program = Program("layers", (Port.of("x", x),), tuple(stages), (Port.of("y", source),))
    hardware = check_hardware(program, [{"x": frame}], [{"y": wanted}], target="ice40-up5k", multipliers=8)
    assert hardware.inventory.cost.dsps == dsps
