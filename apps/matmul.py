"""The product of two matrices of 8-bit integers. Set its speed with --multipliers."""

import numpy as np

import hwgen


@hwgen.design(a=hwgen.array(("m", "k"), np.int8), b=hwgen.array(("k", "n"), np.int8), m=32, k=32, n=32)
def matmul(a, b):
    return a.astype(np.int32) @ b
