"""One layer of a convolutional network, modulo 2**16, with weights that arrive with each frame."""

import numpy as np

import hwgen


@hwgen.design(
    image=hwgen.array(("height", "width", "inputs"), np.uint16),
    kernel=hwgen.array((3, 3, "outputs", "inputs"), np.uint16),
    height=16,
    width=16,
    inputs=16,
    outputs=64,
)
def conv_layer(image, kernel):
    total = hwgen.conv2d(image.astype(np.int64), kernel)
    return total.astype(np.uint16)
