"""A large design that takes most of its part has long routes, and gets shorter stages for the same clock."""

import numpy as np
import pytest

import hwgen
from hwgen.lower import lower, search
from hwgen.options import Options

from compiler.test_scarce_dsps import INT8, UINT8, matrix_product
from support.harness import check_hardware

PROGRAM, FRAMES, EXPECTED = matrix_product(UINT8, INT8, 2, 40, 20, is_table=True)


@pytest.fixture
def any_size_is_large(monkeypatch):
    return lambda: monkeypatch.setattr(search, "_FEW_LUTS", 0)


def latency(**options):
    return lower(PROGRAM, Options(**options)).plan.latency


def test_a_full_chip_gets_the_stages_of_a_clock_a_third_higher(any_size_is_large):
    small, higher = (latency(target="ecp5-25f", clock=clock) for clock in (90, 120))
    any_size_is_large()
    hardware = check_hardware(PROGRAM, FRAMES, EXPECTED, target="ecp5-25f", clock=90)
    assert hardware.plan.latency == higher > small
    assert hardware.options.clock == 90


@pytest.mark.parametrize(
    "options",
    [{"target": "ecp5-85f", "clock": 90}, {"target": "ecp5-25f", "clock": 160}, {"target": "ecp5-25f"}],
    ids=["a roomy part", "past what its handshakes allow", "no clock"],
)
def test_others_keep_their_stages(any_size_is_large, options):
    before = latency(**options)
    any_size_is_large()
    assert latency(**options) == before


def test_shorter_stages_never_slow_a_recurrence(any_size_is_large, monkeypatch):
    def decay(x):
        y, level = np.zeros(len(x), np.int32), np.int32(0)
        for n in range(len(x)):
            level = y[n] = np.minimum((level * 13 >> 4) + x[n], 3000)
        return y

    def interval(clock):
        return hwgen.compile(decay, args={"x": "200:uint8"}, clock=clock).manifest["cycles"]["interval"]

    before, higher = interval(105), interval(140)
    any_size_is_large()
    monkeypatch.setattr(search, "excess_of", lambda _: 1)
    assert interval(105) == before < higher
