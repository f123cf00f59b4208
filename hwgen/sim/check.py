"""Compare what the hardware gives with what it should give."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hwgen.built import Built
from hwgen.errors import HardwareError
from hwgen.sim.stream import Frame, Result, Run, stream

Same = Callable[[np.ndarray, np.ndarray], object]  # of two arrays: one truth value, or one for each element
_STALLED_FRAMES = 3


def same_values(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Exactly the same, to the sign of a zero. Any NaN equals any NaN."""
    if got.dtype.kind != "f":
        return np.asarray(got == wanted)
    return np.asarray((got == wanted) & (np.signbit(got) == np.signbit(wanted)) | np.isnan(got) & np.isnan(wanted))


def compare(got: Sequence[Frame], wanted: Sequence[Frame], how: str, same: Same = same_values) -> None:
    for number, (frame, expected) in enumerate(zip(got, wanted, strict=False)):
        for name, array in frame.items():
            due = np.reshape(expected[name], array.shape)
            agrees = np.asarray(same(array, due))
            if not agrees.all():
                wrong = np.argwhere(~(agrees if agrees.shape == array.shape else same_values(array, due)))
                at = tuple(wrong[0].tolist()) if len(wrong) else (0,) * array.ndim
                raise HardwareError(
                    f"{how}, output '{name}' of frame {number} differs at {list(at)}: the hardware gives "
                    f"{array[at]!s}, expected {due[at]!s} ({len(wrong):,} of {array.size:,} elements differ)"
                )


def check(
    built: Built,
    frames: Sequence[Frame],
    expected: Sequence[Frame],
    *,
    stalls: bool = True,
    seed: int = 0,
    simulator: str | None = None,
    waves: Path | None = None,
    same: Same = same_values,
) -> Result:
    """Stream all the frames at full rate, and then the first few under stalls. Returns the first run."""
    runs = [Run(frames), *[Run(frames[:_STALLED_FRAMES], stalls=True, seed=seed)] * stalls]
    results = stream(built, runs, simulator, waves)
    for run, result in zip(runs, results, strict=True):
        compare(result.frames, expected, str(run), same)
    return results[0]
