"""Harris corners: 255 where the corner response passes a threshold and is the largest of its neighbours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import hwgen

SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


def neighbours(x):
    return sliding_window_view(np.pad(x, 1, mode="edge"), (3, 3))


@hwgen.design(img=hwgen.array(("height", "width"), np.uint8), height=480, width=640)
def harris(img, threshold=2000):
    padded = np.pad(img, 1, mode="edge")
    gx = hwgen.correlate(padded, SOBEL) >> 3
    gy = hwgen.correlate(padded, SOBEL.T) >> 3
    xx = neighbours(gx * gx).sum(axis=(2, 3)) >> 4
    yy = neighbours(gy * gy).sum(axis=(2, 3)) >> 4
    xy = neighbours(gx * gy).sum(axis=(2, 3)) >> 4
    trace = xx + yy
    response = xx * yy - xy * xy - (trace * trace >> 4)
    corner = (response > threshold) & (response == neighbours(response).max(axis=(2, 3)))
    return np.where(corner, 255, 0).astype(np.uint8)
