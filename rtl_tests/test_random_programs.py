"""Random programs, three ways: NumPy, the software model, and the Verilog under stalls."""

import pytest
from harness import check_hardware
from numpy_tools import by_port, check_program, results, traced
from random_programs import random_case


def check_seed(seed, hardware=True):
    case = random_case(seed)
    print(case.text, [f"{array.shape} {array.dtype}" for array in case.frames[0]], case.options)
    function = case.function
    program = traced(function, *case.frames[0])
    for arrays in case.frames:
        check_program(program, function, arrays)
    if hardware:
        frames = [by_port(program, arrays) for arrays in case.frames]
        expected = [results(program, function, arrays) for arrays in case.frames]
        check_hardware(program, frames, expected, seed=seed, **case.options)


def test_software_model():
    for seed in range(1000, 1060):
        check_seed(seed, hardware=False)


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 100))])
def test_hardware(seed):
    check_seed(seed)
