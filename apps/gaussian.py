"""A 3x3 binomial blur that repeats the edge pixels at the border."""

import numpy as np

import hwgen

BINOMIAL = np.outer([1, 2, 1], [1, 2, 1])


@hwgen.design(img=hwgen.array(("height", "width"), np.uint8), height=1080, width=1920)
def gaussian(img):
    padded = np.pad(img, 1, mode="edge")
    return (hwgen.correlate(padded, BINOMIAL) >> 4).astype(np.uint8)
