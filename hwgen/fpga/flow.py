"""From a built design to its cost on a device and, given pin constraints, a bitstream.

The tools run in a scratch folder, on files with fixed names: nothing of the user's reaches a script, and YoWASP,
which cannot see absolute paths in the temporary folder, is given none.
"""

import json
import math
import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from hwgen.errors import HardwareError, HwgenError
from hwgen.fpga import shell
from hwgen.fpga.critical_path import lines_on_critical_path
from hwgen.fpga.ecp5 import crowded
from hwgen.fpga.families import CONSTRAINTS, FAMILIES
from hwgen.fpga.programs import find, run
from hwgen.fpga.synthesis import family_sources, map_to_cells
from hwgen.options import Options
from hwgen.system import tools
from hwgen.system.built import Built
from hwgen.system.ledger import Ledger, write_own
from hwgen.targets import Target, find_target

_SMALLER = "Use a larger --target, or fewer --lanes or --multipliers."
_MOST_SEEDS, _NEAR_MISS = 6, 0.9
_FEW_CELLS = 25_000  # a placement takes a few minutes at most
_NETLIST = "netlist.json"
_WRITE_NETLIST = ("setattr -mod -unset keep_hierarchy", "flatten -noscopeinfo", f"write_json {_NETLIST}")
_NO_ROOM = re.compile(
    r"no BELs remaining|(Unable|Failed) to (place|find (a|legal) placement|expand|route|find a route)", re.I
)


@dataclass(frozen=True)
class Fit:
    luts: int  # after packing, so with carries and distributed RAM
    flip_flops: int
    block_rams: int
    dsps: int
    mhz: float | None  # None unless placed and routed
    critical_path: tuple[str, ...] = ()  # the stages and lines that it runs through
    seed: int = 1  # nextpnr's


def synthesise(
    built: Built,
    folder: Path,
    options: Options,
    constraints: Path | None = None,
    *,
    pack_only: bool = False,
    portable: bool = False,
) -> Fit:
    """Leaves the figures, the logs and any bitstream in `folder`. Raises HardwareError if too large or too slow.

    With `pack_only` cells are only counted, with no clock figure. With `portable` the Verilog is taken as it is.
    """
    target = find_target(options.target)
    family = FAMILIES[target.family]
    if constraints and not family.constraints:
        raise HwgenError(f"hwgen only counts resources for {target.part}", "For a bitstream, use the vendor's tools.")
    if constraints and constraints.suffix.lower() in {".lpf", ".pcf", ".cst", ".xdc"} - {f".{family.constraints}"}:
        raise HwgenError(f"{target.part} takes a .{family.constraints} file, not {constraints}", "Check --target.")
    _check_memory(built, target)
    for tool in filter(None, (family.placer, family.packer if constraints else "")):  # before Yosys's long run
        find(tool, target)
    kinds = ["synth.json", "yosys.log", "nextpnr.log", *([family.bitstream] if constraints else [])]
    Ledger(folder).check(f"{built.top}.{kind}" for kind in kinds)  # before the tools' long run
    with tempfile.TemporaryDirectory(prefix="hwgen-synth-") as name:
        scratch = Path(name)
        try:
            sources = built.copy_to(scratch) if portable else family_sources(built, scratch, target)
            fit = _implement(built, sources, scratch, target, options.clock, constraints, pack_only)
            record = {"target": str(target), "clock": options.clock, **asdict(fit), "design_sha256": built.digest}
            (scratch / "result.synth.json").write_text(json.dumps(record, indent=2) + "\n")
        finally:
            made = {
                f"{built.top}{path.name.removeprefix('result')}": path.read_bytes() for path in scratch.glob("result.*")
            }
            write_own(folder, made)
    print(_describe(fit, target))
    print(f"Figures: {folder / built.top}.synth.json")
    _judge(fit, target, options.clock)
    if constraints:
        print(f"Bitstream: {folder / built.top}.{family.bitstream}")
    return fit


def _check_memory(built: Built, target: Target) -> None:
    needed = built.manifest.get("storage", {}).get("memory_bits", 0)
    in_blocks, in_luts = target.block_rams * target.block_ram_bits, target.luts * 2**target.lut_inputs
    if needed > in_blocks + in_luts:
        raise HardwareError(
            f"{built.top} does not fit {target.part}: it needs {needed:,} bits of memory, and the device has "
            f"{in_blocks:,} in {target.block_rams} block RAMs and at most {in_luts:,} in LUTs.\n"
            "Use a larger --target, or a smaller design."
        )


def _implement(
    built: Built,
    sources: list[str],
    scratch: Path,
    target: Target,
    clock: float | None,
    constraints: Path | None,
    pack_only: bool,
) -> Fit:
    family = FAMILIES[target.family]
    top, in_shell = built.top, shell.Cells(0, 0)
    pins = constraints.read_text(encoding="utf-8-sig", errors="replace") if constraints else None
    if family.needs_pins and not constraints:
        text, in_shell = shell.enclose(built, target)
        (scratch / "shell.v").write_text(text)
        sources, top, pins = [*sources, "shell.v"], shell.TOP, shell.pins_on(target)
    cells = map_to_cells(sources, top, built.top, scratch, target, _WRITE_NETLIST if family.packer else ())

    mhz, slowest, seed = None, list[str](), 1
    if family.packer:
        limits = {block: mhz for block, mhz in family.block_limits(target).items() if cells.get(block)}
        is_large, flags = sum(cells.values()) >= _FEW_CELLS, ["--pack-only"] * pack_only
        if is_large and not pack_only and crowded.is_crowded(cells, target):
            crowded.arrange(scratch / _NETLIST, target)
            flags += crowded.placing(cells, target)
        is_worth_seeds = clock and clock <= min(limits.values(), default=clock) and not is_large
        seed, report = _place_best(scratch, target, clock, pins, flags, _MOST_SEEDS if is_worth_seeds else 1)
        placed = report["utilization"].items()
        cells |= {cell: figures["used"] for cell, figures in placed if cell not in family.counted_by_yosys}
        mhz = _reached(report)
        slowest = lines_on_critical_path(report, built.manifest.get("lines", {}))
        for block, limit in limits.items():
            if mhz and mhz > limit:
                mhz, slowest = limit, [f"the inside of a {block}"]
        if constraints and not _misses(mhz, clock):
            run(family.packer, family.packing(target, f"result.{family.bitstream}"), scratch, target)

    def count(figure: str) -> int:
        patterns = family.cells[figure].items()
        shares = (n * each for cell, n in cells.items() for pattern, each in patterns if re.fullmatch(pattern, cell))
        return math.ceil(sum(shares))

    return Fit(
        count("luts") - in_shell.luts,
        count("flip_flops") - in_shell.flip_flops,
        count("block_rams"),
        count("dsps"),
        mhz,
        tuple(slowest),
        seed,
    )


def _reached(report: dict) -> float | None:
    return min((round(each["achieved"], 1) for each in report["fmax"].values()), default=None)


def _place_best(
    scratch: Path, target: Target, clock: float | None, pins: str | None, flags: Sequence[str], seeds: int
) -> tuple[int, dict]:
    """A near miss may be the placer's luck, so it tries other seeds. Returns the best, and leaves its log."""
    log, tried = scratch / "result.nextpnr.log", []
    for seed in range(1, seeds + 1):
        report = _place(scratch, target, clock, pins, flags, seed)
        tried.append((_reached(report) or 0, seed, report, log.read_bytes()))
        mhz, best, report, text = max(tried, key=lambda each: each[0])
        if not clock or not _NEAR_MISS * clock <= mhz < clock or seed == seeds:
            break
        tools.tell(f"{mhz} MHz is close to {clock:g}: placing it again with another seed")
    log.write_bytes(text)
    return best, report


def _place(
    scratch: Path, target: Target, clock: float | None, pins: str | None, given: Sequence[str], seed: int
) -> dict:
    """Returns nextpnr's report."""
    family = FAMILIES[target.family]
    flags = ["--json", _NETLIST, "--report", "report.json", "-l", "result.nextpnr.log"]
    flags += ["--freq", str(clock or family.aim), "--timing-allow-fail", "--seed", str(seed), *given]
    flags += family.placing(target, pins is not None)
    if pins is not None:
        (scratch / CONSTRAINTS).write_text(pins, encoding="utf-8")
    try:
        run(family.placer, flags, scratch, target)
    except tools.ToolError as why:
        log = scratch / "result.nextpnr.log"
        used = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", log.read_text(errors="replace")) if log.exists() else []
        over = [f"{int(n):,} {cell} of {int(most):,}" for cell, n, most in used if int(n) > int(most)]
        if over or _NO_ROOM.search(why.remedy):
            cause = f"it needs {', '.join(over)}" if over else why.remedy
            raise HardwareError(f"the design does not fit {target}: {cause}\n{_SMALLER}") from None
        raise
    return dict(json.loads((scratch / "report.json").read_text()))


def _misses(mhz: float | None, clock: float | None) -> bool:
    return mhz is not None and clock is not None and mhz < clock


def _limited(fit: Fit, target: Target) -> list[tuple[str, int, int]]:
    return [
        ("LUTs", fit.luts, target.luts),
        ("block RAMs", fit.block_rams, target.block_rams),
        ("DSPs", fit.dsps, target.dsps),
    ]


def _describe(fit: Fit, target: Target) -> str:
    luts, *blocks = (f"  {name:<11}{used:>7,} of {most:,}" for name, used, most in _limited(fit, target))
    untimed = "nextpnr timed no path" if FAMILIES[target.family].placer else "not placed"
    speed = f"  {'MHz':<11}{fit.mhz:>7}" if fit.mhz else f"  {untimed}, so there is no clock figure"
    if fit.mhz and fit.dsps and not FAMILIES[target.family].times_dsps:
        speed += "  (but nextpnr does not time this family's DSPs)"
    return "\n".join([f"On {target}:", luts, f"  {'flip-flops':<11}{fit.flip_flops:>7,}", *blocks, speed])


def _judge(fit: Fit, target: Target, clock: float | None) -> None:
    if over := [f"{used:,} {name} of {most:,}" for name, used, most in _limited(fit, target) if used > most]:
        raise HardwareError(f"the design does not fit {target}: it needs {', '.join(over)}\n{_SMALLER}")
    if _misses(fit.mhz, clock):
        path = f"\nIts slowest path runs through {', '.join(fit.critical_path)}." if fit.critical_path else ""
        raise HardwareError(f"the design reaches {fit.mhz} MHz on {target}, short of the {clock:g} MHz asked for{path}")
