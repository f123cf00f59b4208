"""Tell the user where a frame has to wait for a figure that is computed from all of it."""

from dataclasses import replace

from hwgen.ir.expr import Histogram, Reduce
from hwgen.ir.program import Program, Stage
from hwgen.ir.traverse import data_loads, walk
from hwgen.ir.types import Array

_SMALL = 256  # elements, below which storage is not worth a remark


def _summarised(stage: Stage) -> list[Array]:
    """The arrays that the stage reduces from their first row to their last."""
    found = []
    for fold in (expr for expr in walk([stage.value]) if isinstance(expr, Reduce | Histogram)):
        for load in data_loads([fold]):
            rows = next((index for index, n in zip(load.indices, load.array.shape, strict=True) if n > 1), None)
            if rows is not None and rows.free and rows.free <= set(fold.axes) and load.array.size > stage.array.size:
                found.append(load.array)
    return found


def note_stored_frames(program: Program) -> Program:
    """`img * 255 // img.max()` cannot start until the last pixel is in, so all of `img` is stored."""
    streams = {port.array: {port.array} for port in program.inputs}  # the inputs that flow into an array directly
    awaited: dict[Array, dict[Array, Stage]] = {}  # the inputs that must have ended, and the stage that needs them to
    notes: dict[Array, str] = {}
    for stage in program.stages:
        whole = _summarised(stage)
        flowing = {port for source in stage.sources if source not in whole for port in streams[source]}
        waits = {port: cause for source in stage.sources for port, cause in awaited.get(source, {}).items()}
        for port in flowing & waits.keys():
            if port.size >= _SMALL:
                notes.setdefault(
                    port,
                    f"{stage.source} stores a whole frame of '{port.name}' ({port.size:,} elements), "
                    f"which has to wait for the reduction at {waits[port].source}",
                )
        streams[stage.array] = flowing
        awaited[stage.array] = {port: stage for source in whole for port in streams[source]} | waits
    return replace(program, notes=(*program.notes, *(notes[p.array] for p in program.inputs if p.array in notes)))
