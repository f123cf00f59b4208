"""The work of apps/conv_layer.py by NNgen. Writes design.v, and its memory before and after a frame, by NumPy."""

import nngen
import numpy as np

image = nngen.placeholder(nngen.int16, shape=(1, 16, 16, 16), name="image")
kernel = nngen.variable(nngen.int16, shape=(64, 3, 3, 16), name="kernel")
out = nngen.conv2d(image, kernel, (1, 1, 1, 1), padding="VALID", dtype=nngen.int16, par_ich=4, par_och=2, name="out")
nngen.to_verilog([out], "nngen_conv_layer", "design.v", {"maxi_datawidth": 128}, silent=True)

# NNgen saturates where conv_layer wraps, so the numbers are small enough for neither to happen.
random = np.random.default_rng(0)
pixels, weights = (random.integers(-15, 16, each.shape) for each in (image, kernel))
windows = np.lib.stride_tricks.sliding_window_view(pixels[0], (3, 3), axis=(0, 1))
memory = np.zeros(1 << 16, "<i2")


def store(tensor: nngen.placeholder | nngen.variable | nngen.conv2d, values: np.ndarray) -> None:
    memory[tensor.addr // memory.itemsize :][: values.size] = values.ravel()


store(image, pixels)
store(kernel, weights)
memory.tofile("input.bin")
store(out, np.einsum("yxcij,oijc->yxo", windows, weights))
memory.tofile("expected.bin")
