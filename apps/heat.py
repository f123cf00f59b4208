"""Heat spreading over a plate whose border stays at its temperature: a few Jacobi steps in float32."""

import numpy as np

import hwgen


@hwgen.design(plate=hwgen.array(("height", "width"), np.float32), height=64, width=64)
def heat(plate, steps=2, rate=0.2):
    grid = plate.copy()
    for _ in range(steps):
        centre = grid[1:-1, 1:-1]
        around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        centre += rate * (around - 4 * centre)
    return grid
