"""Edge strength: the sum of the absolute Sobel gradients, saturated to 8 bits."""

import numpy as np

import hwgen

SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


@hwgen.design(img=hwgen.array(("height", "width"), np.uint8), height=480, width=640)
def sobel(img):
    padded = np.pad(img, 1, mode="edge")
    gx = hwgen.correlate(padded, SOBEL)
    gy = hwgen.correlate(padded, SOBEL.T)
    return np.minimum(np.abs(gx) + np.abs(gy), 255).astype(np.uint8)
