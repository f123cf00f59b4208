"""A 15-tap low-pass filter for blocks of 16-bit samples."""

import numpy as np

import hwgen

# A windowed sinc that cuts off at an eighth of the sample rate, in Q15.
IDEAL = np.sinc(np.arange(-7, 8) / 4) * np.hamming(15)
TAPS = np.round(IDEAL / IDEAL.sum() * 2**15).astype(np.int64)


@hwgen.design(signal=hwgen.array("length", np.int16), length=4096)
def fir(signal):
    filtered = np.convolve(signal, TAPS, mode="same")
    return np.clip((filtered + 2**14) >> 15, -(2**15), 2**15 - 1).astype(np.int16)
