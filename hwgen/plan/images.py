"""Constants as the bytes of an external memory's image."""

import numpy as np


def bits_of(values: np.ndarray, bits: int) -> np.ndarray:
    """Each row as the low `bits` of its values, one after another, lowest first."""
    planes = [(values >> bit & 1).astype(np.uint8) for bit in range(bits)]
    return np.stack(planes, axis=-1).reshape(len(values), -1)


def packed(values: np.ndarray, bits: int, word_bits: int) -> bytes:
    """Each row as whole words, with its first value in the lowest bits."""
    if bits in (8, 16, 32) and values.dtype != object:
        rows = values.astype(f"<i{bits // 8}").view(np.uint8)
    else:
        rows = np.packbits(bits_of(values, bits), axis=1, bitorder="little")
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % (word_bits // 8)))).tobytes()
