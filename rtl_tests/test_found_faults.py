"""The smallest case of each fault that random programs have found, three ways."""

import numpy as np
import pytest
from harness import check_hardware
from numpy_tools import by_port, check_program, noise, results, traced

import hwgen

CASES = {
    "low bits of a rolled maximum": (lambda a: a.max() & 15, {"a": ((40,), "uint8")}, {}),
    "rolled argmax": (lambda a: a.argmax(0), {"a": ((23, 1), "uint8")}, {}),
    "histogram that ends before its source": (
        lambda a: np.bincount((a[:4, :3] & 7).ravel(), minlength=8),
        {"a": ((6, 9), "uint8")},
        {},
    ),
    "table of a value that is always 0": (
        lambda a: a + (255 * ((a >> 8) / 255 + 0.5) ** 2.2).astype(np.uint8),
        {"a": ((5,), "uint8")},
        {},
    ),
    "hint for a summed axis of one element": (
        lambda a, k: hwgen.hint(hwgen.conv2d(a, k), tile={"r": 2}, unroll={"c": 3, "i": 2}),
        {"a": ((2, 3, 2), "int8"), "k": ((1, 1, 2, 2), "int8")},
        {},
    ),
    "hint for a reduced axis of one element": (
        lambda a: hwgen.hint(a.sum((0, 2)), unroll={"r0": 2}),
        {"a": ((1, 3, 4), "int8")},
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_hardware_matches_the_function(case):
    function, args, options = CASES[case]
    rng = np.random.default_rng(0)
    frames = [[noise(rng, *described) // divisor for described in args.values()] for divisor in (1, 3, 5)]
    program = traced(function, *frames[0])
    check_program(program, function, frames[0])
    expected = [results(program, function, arrays) for arrays in frames]
    check_hardware(program, [by_port(program, arrays) for arrays in frames], expected, **options)


def test_a_width_is_followed_through_a_stride_that_leaves_short_rows():
    design = hwgen.compile(
        hwgen.design(a=hwgen.array((6, "width"), np.uint8), width=48)(lambda a: thinned_and_blurred(a)),
        registers={"width": ""},
    )
    for width in (48, 36):
        a = noise(np.random.default_rng(width), (6, width), "uint8")
        np.testing.assert_array_equal(design.simulate(a)["out"], thinned_and_blurred(a))


def thinned_and_blurred(a):
    return hwgen.correlate(a[::2, ::3], np.array([[1, 2], [3, 4]]))
