"""Layers that take turns on one array: against NumPy and onnxruntime, and the choices that lead there."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from hwgen.errors import HwgenError
from hwgen.ir import evaluate
from hwgen.lower import lower
from hwgen.options import Options
from hwgen.plan.engine import Mode, Side, mover_name
from hwgen.plan.verify import Unsound, verify_plan

from support.engine_tools import on_small_engine
from support.harness import check_lowered
from support.network_tools import onnx_model, read_network, real, relative_error, run_onnxruntime, saved, stored
from support.numpy_tools import noise, results, traced

RNG = np.random.default_rng(20)


def weights(*shape):
    return noise(RNG, shape, np.int8).astype(np.int32)


def windows(x, size, stride=1, fill=0):
    padded = np.pad(x, ((size // 2,) * 2,) * 2 + ((0, 0),), constant_values=fill)
    return sliding_window_view(padded, (size, size), axis=(0, 1))[::stride, ::stride]


def convolved(x, kernel, stride=1, fill=0):
    return np.einsum("yxirc,rcio->yxo", windows(x, len(kernel), stride, fill).astype(np.int32), kernel)


def rescaled(total, shift, lo=0, hi=255):
    gains = 3 + np.arange(total.shape[-1], dtype=np.int64) * 5
    return np.clip((total * gains + 7 * gains - 900) >> shift, lo, hi).astype(np.int16 if lo else np.uint8)


STEM, DEEP, POINT, DENSE = weights(3, 3, 3, 5), weights(3, 3, 5), weights(1, 1, 5, 5), weights(5, 7)


def mobile(x):
    """A stride, a pool, a depthwise and a pointwise layer, a signed residual and a classifier with wide scores."""
    stem = rescaled(convolved(x, STEM, stride=2, fill=114), 11)
    pooled = windows(stem, 3).max(axis=(3, 4))
    deep = rescaled(np.einsum("yxirc,rci->yxi", windows(pooled, 3).astype(np.int32), DEEP), 10)
    joined = rescaled(convolved(deep, POINT) + 90 * pooled.astype(np.int32), 11, -128, 127)
    mean = np.clip(joined.sum(axis=(0, 1)) >> 4, -128, 127)
    return (mean @ DENSE).astype(np.int32)


WIDE, SQUEEZE, MIX = weights(1, 1, 3, 6), weights(6, 6), weights(3, 3, 9, 3)
CURVE = RNG.permutation(256).astype(np.uint8)


def branching(x):
    """A table, a gate for each channel, upsampling, maps joined in mid-block, and two outputs."""
    wide = CURVE[rescaled(convolved(x, WIDE, stride=2), 10)]
    gate = rescaled((wide.sum(axis=(0, 1)) >> 4).astype(np.int32) @ SQUEEZE, 9)
    gated = (wide.astype(np.int32) * gate >> 8).astype(np.uint8)
    both = np.concatenate([x, gated.repeat(2, axis=0).repeat(2, axis=1)], axis=2)
    return rescaled(convolved(both, MIX), 12), gate


FIRST, SECOND = weights(3, 3, 3, 4), weights(3, 3, 4, 2)


def mirrored(x):
    """The engine cannot flip a map."""
    return rescaled(convolved(rescaled(convolved(x, FIRST), 11)[:, ::-1], SECOND), 11)


def built(function, shape, memory=32, **engine):
    frames = [noise(RNG, shape, np.uint8) for _ in range(2)]
    program = traced(function, frames[0])
    hardware = on_small_engine(program, Options(memory=memory), **engine)
    return hardware, [{"x": x} for x in frames], [results(program, function, [x]) for x in frames]


@pytest.mark.parametrize(
    ("memory", "engine"),
    [
        (32, {"lanes": 2}),
        pytest.param(16, {"lanes": 4, "finished": 4, "room": 16}, marks=pytest.mark.slow),
        pytest.param(512, {"lanes": 8, "finished": 2, "room": 2}, marks=pytest.mark.slow),
    ],
)
def test_every_kind_of_layer(memory, engine):
    hardware, frames, expected = built(mobile, (9, 6, 3), memory, **engine)
    turns = hardware.plan.network.engine.turns
    assert [turn.mode for turn in turns] == [Mode.products, Mode.maximum, *[Mode.products] * 2, Mode.add, Mode.products]
    assert turns[3].sides == (Side.by_pixel,) and turns[-1].planes > 1
    check_lowered(hardware, frames, expected, is_tiny=engine["lanes"] > 2)


@pytest.mark.slow
def test_tables_gates_upsampling_and_joins():
    hardware, frames, expected = built(branching, (8, 6, 3), 64, lanes=4, room=4)
    network = hardware.plan.network
    assert (Side.by_channel,) in [turn.sides for turn in network.engine.turns] and len(network.detours) == 1
    check_lowered(hardware, frames, expected)


def test_a_layer_that_does_not_suit_gets_a_kernel_between_two_visits():
    hardware, frames, expected = built(mirrored, (5, 4, 3))
    assert len(hardware.plan.network.detours) == 2 and "has a kernel of its own" in hardware.summary()
    check_lowered(hardware, frames, expected)


def test_maps_stay_on_the_chip_where_they_fit_and_are_cut_into_bands_where_not():
    small, large = (built(mobile, (24, 8, 3), lanes=4, room=room)[0].plan.network for room in (1, 16))
    assert len(small.engine.jobs) > len(small.engine.turns) == len(large.engine.jobs)
    assert [turn.is_kept for turn in large.engine.turns] == [True] * 5 + [False]
    assert [turn.is_stored for turn in large.engine.turns] == [False, True, False, False, False, True]
    traffic = [sum(mover.words_moved for mover in each.memory.movers) for each in (small, large)]
    assert traffic[1] < 0.8 * traffic[0]


def averaged(x):
    return rescaled(convolved(x, WIDE), 10).sum(axis=(0, 1), dtype=np.int32)


def test_a_global_pool_needs_only_a_row_of_its_map():
    hardware, frames, expected = built(averaged, (6, 3, 3), memory=16)
    assert hardware.plan.network.engine.map_words == 8  # the two blocks of a row of x, and not the 18 pixels
    check_lowered(hardware, frames, expected, is_tiny=True)


def pointwise(x):
    return convolved(x, WIDE).astype(np.int32)


@pytest.mark.parametrize("rings", [{"map_words": 4096}, pytest.param({"weight_words": 4096}, marks=pytest.mark.slow)])
def test_a_word_is_read_before_its_place_is_written_again(rings):
    """One ring is so deep that it takes a cycle more to read, and the other is always full."""
    check_lowered(*built(pointwise, (3, 2, 3), **rings), is_tiny=True)


def expanded(x):
    return rescaled(convolved(x, WIDE), 10)


@pytest.mark.slow
def test_sending_results_does_not_hold_up_the_finishing():
    """Each beat takes eight steps to finish, and two words of the bus."""
    check_lowered(*built(expanded, (8, 12, 3), lanes=8, room=16))


def broken_plans(plan):
    engine, memory = plan.network.engine, plan.network.memory

    def with_engine(**changes):
        return replace(plan, network=replace(plan.network, engine=replace(engine, **changes)))

    def with_waits(role, change):
        mover = memory.mover(mover_name(role))
        waits = tuple(change(wait) if wait.mover == mover_name("results") else wait for wait in mover.waits)
        movers = tuple(replace(each, waits=waits) if each is mover else each for each in memory.movers)
        return replace(plan, network=replace(plan.network, memory=replace(memory, movers=movers)))

    yield "F: .* beyond the ring", with_engine(map_words=engine.map_words // 2)
    yield "F: .* too many weights", with_engine(weight_words=engine.weight_words // 2)
    yield "B: the engine's", with_engine(turns=tuple(replace(turn, planes=1) for turn in engine.turns))
    yield "E: .* may meet", with_waits("maps", lambda wait: replace(wait, head_start=wait.head_start + 1))
    yield "F: a job's side0 wait", with_waits("side0", lambda wait: replace(wait, head_start=0))


def test_the_verifier_finds_a_broken_engine():
    plan = built(mobile, (9, 6, 3))[0].plan
    verify_plan(plan)
    for complaint, broken in broken_plans(plan):
        with pytest.raises(Unsound, match=complaint):
            verify_plan(broken)


def classifier(folder, channels=40, side=8, classes=10):
    """With more weights than a small part has room for."""
    model = onnx_model(
        f"""net (float[1, 3, {side}, {side}] x) => (float[1, {classes}] y) {{
            [stem] a = Conv <pads = [1, 1, 1, 1]> (x, w0)  b = Relu (a)
            [body] c = Conv <pads = [1, 1, 1, 1]> (b, w1)  d = Add (c, b)  e = Relu (d)
            [half] f = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (e, w2)  g = Relu (f)
            [mean] h = GlobalAveragePool (g)  i = Flatten (h)
            [scores] y = Gemm <transB = 1> (i, w3) }}""",
        w0=(channels, 3, 3, 3),
        w1=(channels, channels, 3, 3),
        w2=(4 * channels, channels, 3, 3),
        w3=(classes, 4 * channels),
    )
    samples = np.random.default_rng(1).standard_normal((10, 1, 3, side, side), np.float32)
    return read_network(path := saved(model, folder), samples[:8, 0]), path, samples[8:]


def test_layers_take_turns_only_where_the_network_does_not_fit_otherwise(tmp_path):
    program = classifier(tmp_path, channels=4)[0]
    assert lower(program, Options(memory=64, multipliers=8)).plan.network.memory is None

    hardware = lower(classifier(tmp_path, channels=48)[0], Options(memory=64, target="ecp5-12f"))
    assert hardware.plan.network.engine.word.lanes == 4 and hardware.fits
    lines = [line.split() for line in hardware.summary().splitlines() if " busy " in line and "bytes" in line]
    assert all(int(line[3].rstrip("%")) <= 100 for line in lines)
    assert [line[0] for line in lines] == ["'stem'", "'body'", "'half'", "'mean'", "'scores'"]
    assert sum(int(line[1].replace(",", "")) for line in lines) == pytest.approx(hardware.plan.interval, abs=8)
    assert lines[1][3] in ("98%", "99%", "100%")


def test_budgets_choose_the_lanes(tmp_path):
    program = classifier(tmp_path, channels=48, side=4)[0]
    options = Options(memory=64, target="ecp5-12f")
    with_few = lower(program, replace(options, multipliers=9))
    assert with_few.plan.network.engine.word.lanes == 2 and with_few.inventory.multipliers <= 9
    for interval, lanes in ((with_few.plan.interval * 11 // 10, 2), (with_few.plan.interval // 2, 4)):
        hardware = lower(program, replace(options, interval=interval))
        assert hardware.plan.network.engine.word.lanes == lanes and hardware.plan.interval <= interval
    with pytest.raises(HwgenError, match=r"needs at least \d multipliers"):
        lower(program, replace(options, multipliers=2))
    with pytest.raises(HwgenError, match=r"takes at least \d+ cycles"):
        lower(program, replace(options, interval=1000))


def test_a_network_that_cannot_fit_names_the_layer_and_a_part(tmp_path):
    model = onnx_model(
        """net (float[1, 3, 3, 640] x) => (float[1, 96, 3, 640] y) {
            [narrow] a = Conv (x, w0)  b = Relu (a)
            [wide] y = Conv <pads = [1, 1, 1, 1]> (b, w1) }""",
        w0=(96, 3, 1, 1),
        w1=(96, 96, 3, 3),
    )
    program = read_network(saved(model, tmp_path), np.random.default_rng(1).standard_normal((1, 3, 3, 640)))
    misfit = lower(program, Options(memory=64, target="ecp5-12f")).misfit
    assert "'wide'" in misfit.splitlines()[1] and "--target ecp5-85f, which it fits" in misfit


def test_a_network_that_does_not_fit_is_told_of_the_memory(tmp_path):
    misfit = lower(classifier(tmp_path, channels=48)[0], Options(target="ecp5-12f")).misfit
    assert "--memory 16, with which its layers take turns" in misfit


@pytest.mark.slow
@pytest.mark.parametrize(("target", "memory"), [("ecp5-12f", 16), ("ecp5-45f", 128)])
def test_against_onnxruntime_and_the_predicted_cycles(tmp_path, target, memory):
    program, path, images = classifier(tmp_path, channels=80)
    hardware = lower(program, Options(memory=memory, target=target))
    assert hardware.plan.network.engine
    (port,), (scores,) = program.inputs, program.outputs
    frames = [{port.name: stored(port, image)} for image in images]
    expected = [evaluate.run(program, frame) for frame in frames]
    got = np.stack([real(scores, each[scores.name]) for each in expected])
    assert relative_error(got, run_onnxruntime(path, images)) < 0.05
    check_lowered(hardware, frames, expected, simulator="verilator")
