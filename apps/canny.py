"""Canny's edge detector: blur, gradient, thinning, two thresholds and one step of hysteresis."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import hwgen

BINOMIAL = np.array([[1, 4, 6, 4, 1]])
SOBEL = np.outer([1, 2, 1], [-1, 0, 1])
TAN_22_5 = np.tan(np.pi / 8)


def neighbours(x):
    return sliding_window_view(np.pad(x, 1), (3, 3))


@hwgen.design(img=hwgen.array(("height", "width"), np.uint8), height=480, width=640)
def canny(img, low=40, high=100):
    columns = hwgen.correlate(np.pad(img, 2, mode="edge"), BINOMIAL.T)
    blur = (hwgen.correlate(columns, BINOMIAL) + 128) >> 8
    padded = np.pad(blur, 1, mode="edge")
    gx = hwgen.correlate(padded, SOBEL)
    gy = hwgen.correlate(padded, SOBEL.T)
    strength = np.abs(gx) + np.abs(gy)

    # Keep what is strongest along the gradient, whose direction is rounded to one of four.
    around = neighbours(strength)
    directions = [np.abs(gy) < TAN_22_5 * np.abs(gx), np.abs(gx) < TAN_22_5 * np.abs(gy), (gx < 0) == (gy < 0)]
    before = np.select(directions, [around[..., 1, 0], around[..., 0, 1], around[..., 0, 0]], around[..., 0, 2])
    after = np.select(directions, [around[..., 1, 2], around[..., 2, 1], around[..., 2, 2]], around[..., 2, 0])
    ridge = (strength > before) & (strength >= after)

    weak = ridge & (strength >= low)
    strong = ridge & (strength >= high)
    edges = np.zeros(img.shape, np.uint8)
    edges[weak & neighbours(strong).any(axis=(2, 3))] = 255
    return edges
