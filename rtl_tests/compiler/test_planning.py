"""What the scheduler decides, with no simulation: passes, budgets, storage, tall frames and run-time sizes."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import hwgen
from hwgen.frontends import detect
from hwgen.ir import evaluate, ops
from hwgen.ir.expr import Var
from hwgen.ir.verify import verify
from hwgen.lower import lower
from hwgen.lower.build import cost_model
from hwgen.lower.passes import passes
from hwgen.options import Options
from hwgen.schedule import liveness
from hwgen.schedule.budget import Budget
from hwgen.timing import tall

from compiler.test_schedules import CASES, blur, detail, draw, product
from support import APPS


def planned(source, **given):
    options = Options(**given)
    return lower(detect.read(source, options), options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_every_pass_keeps_the_rules_and_the_results(case):
    function, args, _ = CASES[case]
    program = detect.read(function, Options(args=args))
    frame = {name: draw(np.random.default_rng(1), described) for name, described in args.items()}
    expected = evaluate.run(program, frame)
    for run in passes(Budget.of(Options()), cost_model(program, Options())):
        program = run(program)
        verify(program)
        np.testing.assert_equal(evaluate.run(program, frame), expected)


@pytest.mark.parametrize("budget", [1, 3, 8, 20])
def test_a_budget_is_kept_busy(budget):
    hardware = planned(product, args={"a": "24x40:int12", "b": "40x24:int12"}, multipliers=budget)
    assert hardware.manifest()["multipliers"] == budget
    assert hardware.plan.interval == 24 * 24 * 40 // budget


def test_an_interval_takes_the_fewest_multipliers():
    hardware = planned(product, args={"a": "24x40:int8", "b": "40x24:int8"}, interval=6000)
    assert (hardware.plan.interval, hardware.manifest()["multipliers"]) == (5760, 4)


def test_too_small_a_budget_or_interval_says_the_least():
    with pytest.raises(hwgen.HwgenError, match=r"(?s)needs at least 2 multipliers.*allows 1"):
        planned(lambda a, b: product(product(a, b), b), args={"a": "20x20:int8", "b": "20x20:int8"}, multipliers=1)
    with pytest.raises(hwgen.HwgenError, match=r"(?s)at least 221 cycles.*--lanes"):
        planned(blur, args={"img": "9x22:uint8"}, interval=200)


def test_with_no_budget_reductions_are_held_to_the_device():
    hardware = planned(product, args={"a": "32x32:int8", "b": "32x32:int8"}, target="ice40-up5k")
    assert hardware.manifest()["multipliers"] == 8
    assert "held to 8 multipliers" in hardware.summary()


@pytest.mark.parametrize("lanes", [1, 2, 3])
def test_a_filter_stores_only_the_rows_of_its_windows(lanes):
    """Four rows of grey for the 5x5 blur, and two of RGB that wait for it."""
    hardware = planned(APPS / "unsharp.py", lanes=lanes, defines={"width": "600", "height": "100"})
    stores = hardware.inventory.memories
    assert {store.kind for store in stores} == {"line buffer"}
    assert sum(store.bits for store in stores) <= (4 * 8 + 2 * 24) * (600 + 2 * lanes)
    assert hardware.inventory.rows == {"img": 2, "gray": 4}
    assert "4 of 'gray'" in hardware.summary()


def test_a_tall_frame_gets_the_figures_of_timing_it_whole(monkeypatch):
    cut = planned(detail, args={"img": "1200x128:uint8"}).plan
    assert next(tall._cuts(cut.network), None), "the frame is too small to be cut"
    monkeypatch.setattr(tall, "_WORTH_CUTTING", 1 << 40)
    whole = planned(detail, args={"img": "1200x128:uint8"}).plan
    assert (cut.depths, cut.interval, cut.latency) == (whole.depths, whole.interval, whole.latency)


@pytest.mark.parametrize("steps", [40 * 30, 37 * 30 + 11])
@pytest.mark.parametrize(
    "place",
    [lambda y, x: (y // 20, x // 15), lambda y, x: (y % 2, x % 2), lambda y, x: (y // 20, (y % 2 + x % 3) // 2)],
)
def test_beats_that_are_read_again_and_again_are_needed_and_released_on_the_very_step(steps, place):
    y, x = loops = Var("y", 40), Var("x", 30)
    access = liveness.BeatRead(place(y, x), ops.ge(y, 2))
    need, release, unread, skipped = liveness.live_range((access,), (2, 2), loops, steps)
    needed, released = (evaluate.tabulate(each, loops).ravel()[:steps].cumsum() for each in (need, release))
    reads = [[np.dot(place(*divmod(n, 30)), (2, 1))] * (n >= 60) for n in range(steps)]
    assert unread == skipped == 0
    assert needed.tolist() == [1 + max(itertools.chain([0], *reads[: n + 1])) for n in range(steps)]
    assert released.tolist() == [min(itertools.chain([4], *reads[n + 1 :])) for n in range(steps)]


@pytest.mark.parametrize(("lanes", "widths"), [(1, range(300, 2, -1)), (3, range(300, 8, -3))])
def test_a_run_time_width_moves_by_whole_beats(lanes, widths):
    hardware = planned(blur, args={"img": "40x300:uint8"}, lanes=lanes, registers={"width": "", "height": ""})
    values = {register.port.name: register.values for register in hardware.plan.network.registers}
    assert values == {"height": range(40, 2, -1), "width": widths}


def test_a_size_that_cannot_be_followed_names_the_line():
    with pytest.raises(hwgen.HwgenError, match=r"(?s)test_planning.py:\d+: width cannot be set at run time.*::-1"):
        planned(lambda img: img[:, ::-1] // 2, args={"img": "40x300:uint8"}, registers={"width": ""})


@pytest.mark.parametrize(
    ("registers", "message"),
    [
        ({"gain": ""}, "no such argument, size or output"),
        ({"k": "300"}, "300 is not from 0 to 255"),
        ({"k": "1,2"}, "2 reset values for 1 elements"),
        ({"k": "high"}, "not made of numbers"),
    ],
)
def test_a_bad_register_is_refused(registers, message):
    with pytest.raises(hwgen.HwgenError, match=message):
        planned(lambda x, k: x ^ k, args={"x": "8:uint8", "k": "uint8"}, registers=registers)


@pytest.mark.parametrize(("width", "height"), [(1920, 1080), (64, 64)])
def test_taps_from_registers_leave_a_camera_one_kernel_of_any_size(width, height):
    registers = dict.fromkeys(("gains", "matrix", "width", "height"), "")
    defines = {"width": str(width), "height": str(height), "auto": "off"}
    hardware = planned(APPS / "camera.py", registers=registers, defines=defines)
    assert len(hardware.plan.network.kernels) == 1
    assert hardware.manifest()["multipliers"] == 10


def test_harris_stores_two_rows_for_each_window():
    hardware = planned(APPS / "harris.py")
    assert list(hardware.inventory.rows.values()) == [2] * 5  # the image, three products and the response
    assert {store.kind for store in hardware.inventory.memories} == {"line buffer"}


def test_a_window_maximum_is_taken_down_the_columns_first():
    def dilate(img):
        return sliding_window_view(np.pad(img, 2, mode="edge"), (5, 5)).max(axis=(2, 3))

    (pipelined,) = planned(dilate, args={"img": "20x30:uint8"}).pipelines.values()
    assert sum(ops.is_op(expr, "lt") for expr in pipelined.pipeline.order) == 4 + 4


def test_a_slower_part_or_a_faster_clock_gets_more_stages():
    def stages(**options):
        (pipelined,) = planned(APPS / "harris.py", **options).pipelines.values()
        return pipelined.end

    assert stages(clock=50) < stages(clock=150) < stages(clock=150, target="ecp5-85f-6")
    assert stages(clock=50) < stages(clock=50, target="ice40-up5k")


def test_a_value_that_waits_many_stages_does_so_in_a_ram():
    function, args, _ = CASES["a long wait beside a division"]
    hardware = planned(function, args=args)
    assert any(s.kind == "pipeline delay" and s.width >= 32 for s in hardware.inventory.memories)
