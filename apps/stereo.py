"""Depth from a rectified pair, by block matching: each pixel's disparity is the shift whose window differs least."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import hwgen

FRAME = hwgen.array(("height", "width"), np.uint8)


def box_sum(x, size):
    columns = sliding_window_view(np.pad(x, size // 2, mode="edge"), size, axis=0).sum(axis=-1)
    return sliding_window_view(columns, size, axis=1).sum(axis=-1)


@hwgen.design(left=FRAME, right=FRAME, height=480, width=640)
def stereo(left, right, disparities=16, window=5):
    width = left.shape[1]
    costs = []
    for shift in range(disparities):
        shifted = np.pad(right, ((0, 0), (shift, 0)), mode="edge")[:, :width]
        difference = np.abs(left.astype(np.int16) - shifted)
        cost = box_sum(difference, window)
        costs.append(cost)
    return np.argmin(np.stack(costs, axis=-1), axis=-1).astype(np.uint8)
