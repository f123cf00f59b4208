"""A 3x3 convolution of 16-bit pixels, over the region where the window fits."""

import numpy as np

import hwgen

TAPS = np.array([[11, 14, 17], [12, 255, 18], [13, 16, 19]])


@hwgen.design(img=hwgen.array(("height", "width"), np.uint16), height=64, width=64)
def conv_3_3(img):
    return hwgen.correlate(img, TAPS).astype(np.uint16)
