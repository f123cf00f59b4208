"""A Gaussian pyramid: each level is the one before, blurred and halved."""

import numpy as np

import hwgen

BINOMIAL = np.outer([1, 2, 1], [1, 2, 1])


@hwgen.design(img=hwgen.array(("height", "width"), np.uint8), height=480, width=640)
def pyramid(img, levels=3):
    results = {}
    for n in range(1, levels + 1):
        blur = (hwgen.correlate(np.pad(img, 1, mode="reflect"), BINOMIAL) + 8) >> 4
        img = blur[::2, ::2].astype(np.uint8)
        results[f"level{n}"] = img
    return results
