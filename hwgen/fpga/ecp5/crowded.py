"""Ready a netlist that takes most of the part's RAMs or DSPs for placing."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hwgen.fpga.ecp5.circuit import Bit, Cell
from hwgen.fpga.families import FAMILIES
from hwgen.fpga.floorplan import Point, floorplan
from hwgen.fpga.programs import run
from hwgen.targets import Target

_WIDE = 100  # readers of a register
_MOST_COPIES = 32


def _blocks(target: Target) -> dict[str, int]:
    return {"DP16KD": target.block_rams, "MULT18X18D": target.dsps}


def _filled(cells: Mapping[str, int], target: Target) -> float:
    """The share of the LUTs, less those that are RAM."""
    return (cells.get("LUT4", 0) + 2 * cells.get("CCU2C", 0)) / target.luts


def is_crowded(cells: Mapping[str, int], target: Target) -> bool:
    """Not so if it cannot fit."""
    if target.family != "ecp5" or _filled(cells, target) > 1:
        return False
    return 1 / 2 < max(cells.get(kind, 0) / most for kind, most in _blocks(target).items()) <= 1


def placing(cells: Mapping[str, int], target: Target) -> list[str]:
    """nextpnr's flags. Its default router finds quicker routes, but may never finish where the logic is dense."""
    return ["--placer", "static", "--router", "router2" if _filled(cells, target) > 1 / 2 else "router1"]


def arrange(netlist: Path, target: Target) -> None:
    """Rewrites the file, in which the design is flat."""
    design = json.loads(netlist.read_text(encoding="utf-8"))
    (top,) = (module for module in design["modules"].values() if "top" in module["attributes"])
    filled = _filled(Counter(cell["type"] for cell in top["cells"].values()), target)
    for name, site in floorplan(top["cells"], _sites(netlist.parent, target), filled).items():
        top["cells"][name]["attributes"]["BEL"] = site
    copy_wide_registers(top)
    netlist.write_text(json.dumps(design), encoding="utf-8")


def copy_wide_registers(module: dict[str, Any]) -> None:
    """An enable's register lies amid all that it enables. The few LUTs that decide by it each get one of their own."""
    readers: dict[Bit, list[tuple[Cell, str]]] = defaultdict(list)
    for cell in module["cells"].values():
        for pin, bits in cell["connections"].items():
            for bit in bits:
                readers[bit].append((cell, pin))
    named = (bit for wire in module["netnames"].values() for bit in wire["bits"])
    new_nets = itertools.count(max(bit for bit in (*readers, *named) if isinstance(bit, int)) + 1)
    for name, cell in [(name, cell) for name, cell in module["cells"].items() if cell["type"] == "TRELLIS_FF"]:
        pins = readers[cell["connections"]["Q"][0]]
        deciding = [(reader, pin) for reader, pin in pins if reader["type"] == "LUT4"]
        for n, (reader, pin) in enumerate(deciding if len(pins) > _WIDE and len(deciding) <= _MOST_COPIES else ()):
            output = reader["connections"][pin] = [next(new_nets)]
            module["cells"][f"{name}_copy{n}"] = cell | {"connections": cell["connections"] | {"Q": output}}
            module["netnames"][f"{name}_copy{n}_Q"] = {"bits": output, "attributes": {}}


def _sites(folder: Path, target: Target) -> dict[str, dict[str, Point]]:
    """nextpnr tells them, by placing as many blocks as there are."""
    blocks = {
        f"{kind}_{n}": {"type": kind, "parameters": {}, "attributes": {}, "port_directions": {}, "connections": {}}
        for kind, most in _blocks(target).items()
        for n in range(most)
    }
    survey = {"attributes": {"top": "1"}, "ports": {}, "netnames": {}, "cells": blocks}
    (folder / "survey.json").write_text(json.dumps({"modules": {"top": survey}}), encoding="utf-8")
    family, flags = FAMILIES[target.family], ["--json", "survey.json", "--no-route", "--write", "sites.json"]
    run(family.placer, [*flags, *family.placing(target, has_pins=False)], folder, target, quietly=True)
    placed = json.loads((folder / "sites.json").read_text(encoding="utf-8"))["modules"]["top"]["cells"]
    sites: dict[str, dict[str, Point]] = {kind: {} for kind in _blocks(target)}
    for block in (placed[name] for name in blocks):
        site = block["attributes"]["NEXTPNR_BEL"]
        x, y = map(int, re.findall(r"\d+", site)[:2])
        sites[block["type"]][site] = x, y
    return {kind: dict(sorted(each.items())) for kind, each in sites.items()}
