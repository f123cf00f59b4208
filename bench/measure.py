"""Measure each app's build, the speed of simulation and, with --synth, the cost on an ECP5 beside the baselines."""

import argparse
import contextlib
import io
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from hwgen.built import Built
from hwgen.errors import HardwareError
from hwgen.fpga.flow import Fit, synthesise
from hwgen.options import Options

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/bench"
DEFAULTS = Options()
SIZES = ((64, 64), (1920, 1080))
CAMERA_REGISTERS = ("gains", "matrix", "width", "height")
FLAGS = {
    "conv_layer": ["--multipliers", "64"],
    "wavenet": ["--multipliers", "64"],
    "camera": ["--framing", "video", "--clock", "148.5", *(f"--register={name}" for name in CAMERA_REGISTERS)],
}
CHAIN = """
import numpy as np

def chain(img, stages=1):
    for n in range(stages):
        p = np.pad(img, 1, mode="edge").astype(np.uint16)
        img = ((p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] + n) >> 2).astype(np.uint8)
    return img
"""
BASELINES = {"conv_3_3": ("conv3x3_baseline", 64, 64), "gaussian": ("blur_baseline", 1920, 1080)}


def hwgen(*arguments: object) -> tuple[str, float, float]:
    """What the command printed, its seconds, and the peak megabytes of its largest process."""
    start = time.monotonic()
    command = [sys.executable, "-m", "hwgen", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        said = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(said.strip())
    return said, time.monotonic() - start, usage.ru_maxrss / 1024


def sized(width: int, height: int) -> list[str]:
    return ["-D", f"width={width}", "-D", f"height={height}"]


def row(*cells: object) -> None:
    print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def measure_builds(apps: dict[str, list[object]]) -> bool:
    """Returns whether all of them build."""
    hwgen("build", ROOT / "apps/gaussian.py", "-o", WORK / "gaussian")  # the first run ever prepares Yosys
    heading("App", "Size", "Build, s", "Peak MB", "Interval", "Latency", "Memory bits", "Multipliers")
    failures = []
    for name, command in apps.items():
        is_image = b'("height", "width"' in Path(str(command[0])).read_bytes()
        for size, flags in [(f"{w} x {h}", sized(w, h)) for w, h in SIZES] if is_image else [("its own", [])]:
            try:
                _, seconds, megabytes = hwgen("build", *command, *flags, "-o", WORK / name)
            except RuntimeError as why:
                failures.append(f"{name} at size {size} failed: {why}")
                continue
            manifest = json.loads((WORK / name / "manifest.json").read_text())
            cycles, bits = manifest["cycles"], manifest["storage"]["memory_bits"]
            figures = cycles["interval"], cycles["latency"], bits, manifest["multipliers"]
            row(name, size, f"{seconds:.1f}", round(megabytes), *figures)
    print(*failures, sep="\n", end="\n" * bool(failures), file=sys.stderr)
    return not failures


def measure_scaling() -> None:
    heading("3x3 filters in a row, at 640 x 480", "Build, s", "Peak MB")
    (WORK / "chain.py").write_text(CHAIN)
    for stages in (10, 100):
        flags = "--arg", "img=480x640:uint8", "-D", f"stages={stages}", "-o", WORK / "chain"
        _, seconds, megabytes = hwgen("build", WORK / "chain.py", *flags)
        row(stages, f"{seconds:.1f}", round(megabytes))


def measure_simulation() -> None:
    heading("Simulator", "gaussian at", "Cycles a second", "Whole command, s")
    for simulator, (width, height) in (("icarus", (320, 240)), ("verilator", (1920, 1080))):
        flags = *sized(width, height), "--simulator", simulator, "-o", WORK / "gaussian"
        said, seconds, _ = hwgen("sim", ROOT / "apps/gaussian.py", *flags)
        row(simulator, f"{width} x {height}", re.findall(r"([\d,]+) cycles a second", said)[0], f"{seconds:.1f}")


def baseline(name: str, width: int, height: int) -> Built:
    text = (ROOT / f"bench/baseline/{name}.v").read_text()
    text = re.sub(r"parameter H = \d+", f"parameter H = {height}", text)
    text = re.sub(r"parameter W = \d+", f"parameter W = {width}", text)
    return Built({"top": name, "verilog": [f"{name}.v"], "data": []}, {f"{name}.v": text})


def place(built: Built, options: Options = DEFAULTS) -> Fit:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return synthesise(built, WORK / built.top, options)  # with no clock, placed for the most that it can reach


def estimate(built: Built) -> str:
    if logic := built.manifest.get("logic"):
        return f"{logic['luts']:,}; {built.manifest['storage']['block_rams']}; {logic['dsps']}"
    return ""


def measure_fits(apps: dict[str, list[object]]) -> None:
    heading(f"On {Options().target}", "LUTs", "Flip-flops", "Block RAMs", "DSPs", "MHz", "Estimated LUTs, RAMs, DSPs")
    for name, command in apps.items():
        rival = BASELINES.get(name)
        hwgen("build", *command, *(sized(*rival[1:]) if rival else []), "-o", WORK / name)
        for built in [Built.read(WORK / name), *([baseline(*rival)] if rival else [])]:
            try:
                fit = place(built)
            except HardwareError as why:
                row(built.top, str(why).splitlines()[0], *[""] * 5)
            else:
                row(built.top, fit.luts, fit.flip_flops, fit.block_rams, fit.dsps, fit.mhz, estimate(built))


def main() -> int:
    apps: dict[str, list[object]] = {
        path.stem: [path] for path in sorted((ROOT / "apps").glob("*.*")) if path.suffix != ".h"
    }
    for name, flags in FLAGS.items():
        apps[name] += flags
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="APP", help="only these apps, and no simulation")
    parser.add_argument("--synth", action="store_true", help="place and route too, which takes minutes an app")
    parser.add_argument("--resnet20", type=Path, metavar="DIR", help="its weights, with sample images in input.bin")
    parser.add_argument("--also", action="append", default=[], metavar="'FILE FLAGS'", help="a design of your own too")
    arguments = parser.parse_args()
    own = {f"{Path(words[0]).stem}_{n}": [*words] for n, words in enumerate(map(shlex.split, arguments.also), 1)}
    if weights := arguments.resnet20:
        apps["resnet20"] += ["--weights", weights, "--calibrate", weights / "input.bin", "--multipliers", 156]
    else:
        print("Leaving out resnet20, which needs --resnet20 DIR", file=sys.stderr)
        del apps["resnet20"]
    if unknown := set(arguments.names) - apps.keys():
        parser.error(f"there is no app '{unknown.pop()}'")
    chosen = {name: apps[name] for name in arguments.names or apps} | own
    all_built = measure_builds(chosen)
    if not arguments.names:
        measure_scaling()
        measure_simulation()
    if arguments.synth:
        measure_fits(chosen)
    if arguments.synth and not arguments.names:
        subprocess.run([sys.executable, ROOT / "bench/float_operators.py"], check=True)
    return 0 if all_built else 1


if __name__ == "__main__":
    sys.exit(main())
