"""Floats that a function never asked for: `x / 2`, `ay < 0.4142 * ax`, `np.rint(acc * scale)`.

NumPy computes these in float64. Where integer arithmetic provably gives the same values it takes their place, and
otherwise they stay floats. Results never change.
"""
