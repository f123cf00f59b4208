"""Compile Verilog for Icarus or Verilator, and run a cocotb test on it.

cocotb's own runner takes simulators from this process's PATH alone, and keeps nothing that it has compiled.
"""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Callable, Sequence
from importlib import metadata, resources
from pathlib import Path

import find_libpython
from cocotb_tools import config

from hwgen.errors import HwgenError
from hwgen.system import tools
from hwgen.system.cache import Cache

COMPILED = Cache("compiled", 512 << 20)  # Verilator's simulators, and the parts of its library

_VERILATOR_FLAGS = [
    *("--cc", "--exe", "--vpi", "-O3", "--prefix", "Vtop", "-Mdir", "obj"),
    *("--x-assign", "unique", "--x-initial", "unique", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
    *("-CFLAGS", "-DVL_TIME_CONTEXT", "-LDFLAGS", "-s -Wl,-rpath,cocotb_libs -L../cocotb_libs -lcocotbvpi_verilator"),
]
_MAKE_FLAGS = ["OPT_FAST=-O1", "OPT_GLOBAL=-O2"]
_LIBRARY = ("verilated", "verilated_dpi", "verilated_threads", "verilated_vcd_c", "verilated_vpi")

# A register's power-up value is a statement of its own or, in folders that hwgen 0.1 built, ends its declaration.
_POWER_UP_VALUE = re.compile(r"(?:\binitial \w+|^(\s*reg\b[^=;\n]*?))\s=\s*\d+'s?[bdh][\da-fx]+;", re.MULTILINE)


def compile_sources(simulator: str, folder: Path, sources: Sequence[str], top: str, waves: bool = False) -> list[str]:
    """Returns the command that runs the simulation in `folder`."""
    program = tools.require_simulator(simulator)
    return (_icarus if simulator == "icarus" else _verilator)(program, folder, sources, top, waves)


def run_test(command: Sequence[str], folder: Path, top: str, module: str, on_line: Callable[[str], object]) -> None:
    if not (libpython := find_libpython.find_libpython()):
        raise HwgenError("cocotb needs Python's shared library, which is missing", "Install libpython, or python3-dev.")
    cocotb = {
        "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(Path(command[0]).name != "vvp")),
    }
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("COCOTB_")}
    tools.run(command, folder, inherited | cocotb, on_line)


def _icarus(program: Path, folder: Path, sources: Sequence[str], top: str, waves: bool) -> list[str]:
    # Under a later standard, an `always @*` block's outputs stay unknown until one of its inputs changes.
    tools.run([program, "-g2005", "-s", top, "-o", "sim.vvp", *["-DWAVES"] * waves, *sources], folder)
    return [str(program.with_name("vvp")), "-n", "-m", config.lib_entry("vpi", "icarus"), "sim.vvp"]


def _verilator(program: Path, folder: Path, sources: Sequence[str], top: str, waves: bool) -> list[str]:
    """Registers lose their power-up values and start at random, so that only the reset can put them right."""
    for name in sources:
        if name.startswith("design"):
            text = (folder / name).read_text(encoding="utf-8")
            text = _POWER_UP_VALUE.sub(lambda found: f"{found[1]} ;" if found[1] else "", text)
            (folder / name).write_text(text, encoding="utf-8")
    (folder / "cocotb_libs").symlink_to(config.libs_dir)  # make cannot take a path with a space
    (folder / "main.cpp").write_bytes(resources.files("hwgen.sim").joinpath("main.cpp").read_bytes())
    flags = [*_VERILATOR_FLAGS, *["--trace"] * waves]
    tool = program, program.stat().st_mtime, tools.version_of(program, "--version"), metadata.version("cocotb")
    recipe = repr((tool, platform.platform(), flags, _MAKE_FLAGS))
    key = _digest(recipe, top, *((name, (folder / name).read_bytes()) for name in (*sources, "main.cpp")))
    executable = folder / "obj" / "Vtop"
    if kept := COMPILED.get(key):
        executable.parent.mkdir()
        executable.write_bytes(kept)
        executable.chmod(0o700)
    else:
        tools.tell("Compiling the design with Verilator")
        _build([program, *flags, "--top-module", top, *sources, "main.cpp"], folder, recipe)
        COMPILED.put({key: executable.read_bytes()})
    return ["obj/Vtop", "+verilator+rand+reset+2"]


def _build(command: list[Path | str], folder: Path, recipe: str) -> None:
    """Verilator's own library takes longer to compile than most designs, and is the same for all."""
    env = {key: value for key, value in tools.environment_for(Path(command[0])).items() if key != "MAKEFLAGS"}
    tools.run(command, folder, env)
    library = {folder / "obj" / f"{name}.o": _digest(recipe, name) for name in _LIBRARY}
    for path, key in library.items():
        if kept := COMPILED.get(key):
            path.write_bytes(kept)
    missing = [path for path in library if not path.exists()]
    jobs = len(os.sched_getaffinity(0))
    tools.run(["make", f"-j{jobs}", "-f", "Vtop.mk", *_MAKE_FLAGS], folder / "obj", env)
    COMPILED.put({library[path]: path.read_bytes() for path in missing if path.exists()})


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
