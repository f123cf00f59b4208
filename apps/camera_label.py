"""From a camera's raw pixels to a label in one stream: demosaic, shrink, and classify a dark digit on light paper."""

from pathlib import Path

import numpy as np

import hwgen
from hwgen.nn.model import load_model

DIGITS = load_model(Path(__file__).with_name("digits.onnx"))  # takes 8 x 8 bytes, light on dark
SIDE = 8


@hwgen.design(raw=hwgen.array(("height", "width"), np.uint16, bits=10), height=480, width=640)
def camera_label(raw):
    # Each RGGB cell becomes one grey pixel.
    height, width = raw.shape[0] // 2, raw.shape[1] // 2
    cells = raw[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
    gray = np.einsum("yixj,ij->yx", cells, np.array([[77, 75], [75, 29]])) >> 10

    # Average the middle square down to the network's size.
    block = min(height, width) // SIDE
    top, left = (height - SIDE * block) // 2, (width - SIDE * block) // 2
    square = gray[top : top + SIDE * block, left : left + SIDE * block]
    small = square.reshape(SIDE, block, SIDE, block).mean(axis=(1, 3)).astype(np.uint8)

    scores = DIGITS(255 - small)
    return {"label": scores.argmax().astype(np.uint8), "scores": scores}
