"""Find the user's stages again, after fusion has written most of them out in their readers."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from hwgen.errors import Source
from hwgen.ir.program import Stage
from hwgen.lower import Hardware


@dataclass(frozen=True)
class Line:
    name: str
    source: Source | None


def stages_by_kernel(hardware: Hardware) -> dict[str, list[Line]]:
    """The source's stages that each kernel computes, in order. The steps of one line count once."""
    written = {stage.name: stage for stage in hardware.program.stages}
    position = {name: n for n, name in enumerate(written)}
    origins = _origins(hardware, written)
    standing = set(origins.values())
    variables = {*written, *(port.array.name for port in hardware.program.inputs)}
    found = {}
    for kernel in hardware.plan.network.kernels:
        names = {origins[name] for name in (*kernel.lines, kernel.name) if name in origins}
        pending = list(names)
        while pending:
            fused = {array.name for array in written[pending.pop()].sources if array.name in written} - standing - names
            names |= fused
            pending += fused
        stages = [written[name] for name in sorted(names, key=position.__getitem__)]
        found[kernel.name] = list(dict.fromkeys(Line(_unnumbered(stage, variables), stage.source) for stage in stages))
    return found


def _unnumbered(stage: Stage, variables: Collection[str]) -> str:
    """A variable that is assigned more than once gives the stages 'blur', 'blur_2' and so on."""
    bare = re.sub(r"_\d+$", "", stage.name)
    return bare if bare in variables and stage.source and stage.source.line else stage.name


def _origins(hardware: Hardware, written: dict[str, Stage]) -> dict[str, str]:
    """For each stage after fusion, the one that it came from. A part, such as 'blur_column', extends its name."""
    ports = zip(hardware.fused.outputs, hardware.program.outputs, strict=True)
    results = {copy.array.name: port.array.name for copy, port in ports}
    remaining = {stage.name for stage in hardware.fused.stages}
    origins = {}
    for stage in hardware.fused.stages:
        name = stage.name
        while name and name not in results and name not in written:
            name = name.rpartition("_")[0]
        only_copies = name in results and results[name] in remaining
        if not only_copies and (origin := results.get(name, name)) in written:
            origins[stage.name] = origin
    return origins
