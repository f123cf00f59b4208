"""The work of apps/gaussian.py by np2hw. Writes design.v, and a frame with NumPy's answer to it."""

from pathlib import Path

import np2hw
import numpy as np

HEIGHT, WIDTH = 1080, 1920


def blur(img: np.ndarray) -> np.ndarray:
    padded = np.pad(img.astype(np.uint16), 1, mode="edge")
    above, level, below = padded[:-2, :], padded[1:-1, :], padded[2:, :]
    columns = above + 2 * level + below
    return ((columns[:, :-2] + 2 * columns[:, 1:-1] + columns[:, 2:]) // 16).astype(np.uint8)


_, traced = np2hw.to_ir(blur, np2hw.Image2D("img", WIDTH, HEIGHT))
Path("design.v").write_text(np2hw.generate(traced, "np2hw_blur")["verilog"])

frame = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH), np.uint8)
frame.tofile("input.bin")
blur(frame).tofile("expected.bin")
