"""Sharpen a colour image: add back what a blur takes from its brightness. The colours bypass the blur."""

import numpy as np

import hwgen

LUMA = np.array([77, 150, 29])
BINOMIAL = np.array([[1, 4, 6, 4, 1]])


@hwgen.design(img=hwgen.array(("height", "width", 3), np.uint8), height=480, width=640)
def unsharp(img, amount=6):
    """`amount` is in quarters."""
    gray = (img @ LUMA) >> 8
    columns = hwgen.correlate(np.pad(gray, 2, mode="edge"), BINOMIAL.T)
    blur = (hwgen.correlate(columns, BINOMIAL) + 128) >> 8
    detail = (amount * (gray - blur)) >> 2
    return np.clip(img + detail[..., None], 0, 255).astype(np.uint8)
