"""The one bench that tests of whole designs share."""

import itertools

from hwgen.built import Built
from hwgen.ir.verify import verify
from hwgen.lower import lower
from hwgen.options import Options
from hwgen.sim.check import check, same_values

SHORT_RUN = 20_000  # cycles


def check_hardware(program, frames, expected, *, simulator="icarus", same=None, seed=0, **options):
    """Build a Program, and hold its Verilog to `expected` and to its predicted cycles. Returns the Hardware.

    `frames` and `expected` are lists of dicts of arrays by port name; a design with no inputs takes [{}].
    `same(got, wanted)` replaces the exact comparison. `options` are fields of Options.
    """
    verify(program)
    assert len(frames) == len(expected) > 0
    hardware = lower(program, Options(**options))
    built = Built(hardware.manifest(), hardware.files)
    predicted = built.manifest["cycles"]
    for port in built.manifest["outputs"]:
        shapes = {getattr(frame[port["name"]], "shape", ()) for frame in expected}
        assert {_squeezed(shape) for shape in shapes} == {_squeezed(port["shape"])}, f"{port} should be {shapes}"

    # The interval shows only once the design has filled, so the frames go round again.
    count = max(len(frames), 8 if 8 * predicted["interval"] <= SHORT_RUN else 4)
    frames, expected = (list(itertools.islice(itertools.cycle(each), count)) for each in (frames, expected))
    result = check(built, frames, expected, seed=seed, simulator=simulator, same=same or same_values)
    for name in ("latency", "interval"):
        measured = getattr(result, name)
        assert abs(predicted[name] - measured) <= 0.02 * measured + 16, f"{name} {measured}, predicted {predicted}"
    return hardware


def _squeezed(shape):
    return tuple(extent for extent in shape if extent != 1)
