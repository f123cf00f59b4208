"""The command line. It imports the compiler only once the arguments are parsed, so that --help is instant."""

import argparse
import importlib
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hwgen import __version__
from hwgen.errors import HardwareError, HwgenError, HwgenWarning
from hwgen.system.collector import collect_rarely_until_exit

# The modules of the commands that are not in hwgen.cli.commands.
_BOARDS = ["icebreaker", "ulx3s", "tangnano9k", "tangnano20k"]
_HOMES = {"report": "report", "sweep": "sweep.command", "send": "board", "new": "new", "doctor": "doctor"}


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _list_of(kind: type) -> Callable[[str], list[Any]]:
    def read(text: str) -> list[Any]:
        try:
            return [kind(word) for word in text.split(",")]
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{text}' is not a list such as 1,2,4") from None

    return read


def _add_design(parser: argparse.ArgumentParser, source_help: str, lists: bool = False) -> None:
    """The source, and a flag for each field of Options. With `lists`, the numbers come several to a flag."""

    def number(kind: type, metavar: str) -> dict[str, Any]:
        if lists:
            return {"type": _list_of(kind), "action": "extend", "metavar": f"{metavar},..."}
        return {"type": kind, "metavar": metavar}

    parser.add_argument("source", type=Path, metavar="SOURCE", help=source_help)
    add = parser.add_argument_group("the design").add_argument
    add("--top", metavar="NAME", help="which design, where the source holds several")
    add("--name", help="the top module's name, and the prefix of all others (default: the design's own)")
    add("-D", dest="defines", action="append", type=_assignment, metavar="NAME=VALUE", help="a build-time parameter")
    add(
        "--arg",
        dest="args",
        action="append",
        type=_assignment,
        metavar="NAME=SHAPE:DTYPE",
        help="an argument of a plain NumPy function: img=480x640:uint8, or low=uint8 for a scalar",
    )
    add(
        "--state",
        action="append",
        type=_assignment,
        metavar="ARGUMENT=OUTPUT",
        help="the argument is what that output was in the frame before, and neither is a port",
    )
    add("--weights", metavar="DIR", help="a network's weights")
    add("--calibrate", metavar="FILE", help="sample inputs for quantising a network")
    add("--signature", metavar="FILE", help="check the design's arguments against a TVM host module")
    add("--reorder-floats", action="store_const", const=True, help="let long float sums add in a faster order")
    add("--tolerance", **number(float, "X"), help="fixed point for floats, with each output proved to be within X")
    add = parser.add_argument_group("the hardware").add_argument
    add("--lanes", **number(int, "N"), help="pixels per clock (default: 1)")
    add("--multipliers", **number(int, "N"), help="at most N multipliers in the whole design")
    add("--interval", **number(int, "CYCLES"), help="the least hardware that takes a frame every CYCLES")
    add("--target", metavar="PART", help="the device, as PART[-PACKAGE][-SPEED] (default: ecp5-85f)")
    add("--clock", **number(float, "MHZ"), help="the clock to pipeline and place for")
    add("--memory", type=int, metavar="WIDTH", help="keep what does not fit on chip behind an AXI4 master this wide")
    add(
        "--framing",
        choices=["frame", "video"],
        help="tlast ends a frame (default), or a row with tuser starting a frame",
    )
    add(
        "--register",
        dest="registers",
        action="append",
        type=lambda text: text.partition("=")[::2],
        metavar="NAME[=RESET]",
        help="set this argument or size, or read this output, over AXI4-Lite",
    )
    add = parser.add_argument_group("the pins").add_argument
    add("--bits", action="append", type=_assignment, metavar="OUTPUT=N", help="give this output N bits, for --pack")
    for flag, text in (
        ("--pack", "elements at their true widths, and the beat padded to whole bytes"),
        ("--gbr", "a pixel's three components as G, B, R from the low bits"),
        ("--tkeep", "mark the bytes of a beat that hold elements"),
        ("--reset-low", "an active-low rst_n in place of rst"),
    ):
        add(flag, action="store_const", const=True, help=text)


def _add_data(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    for flag, text in (
        ("--input", "an image, a folder of images, or a .npy, .npz, .csv, .wav or raw .bin file"),
        ("--output", "where to write an output: an image, or a .npy, .npz, .csv, .wav or raw .bin file"),
    ):
        add(flag, action="extend", nargs="+", default=[], metavar="[NAME=]FILE", help=text)
    add("--rate", type=int, metavar="HZ", help="the sample rate of a .wav output (default: the input's)")
    add("--labels", type=Path, metavar="FILE", help="each frame's class; prints the accuracy")
    add("--frames", type=int, metavar="N", help="use only the first N frames; with no --input, make N random ones")


def make_parser() -> argparse.ArgumentParser:
    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)

    parser = argparse.ArgumentParser(
        prog="hwgen",
        description="Turn stencil and convolution programs into streaming FPGA hardware.",
        epilog="Exit status: 0 done; 1 the hardware is wrong, too large or too slow; 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hwgen {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    build = command("build", "write Verilog and manifest.json")
    run = command("run", "run the software model alone")
    sim = command("sim", "simulate the Verilog under cocotb, against the software model")
    synth = command("synth", "synthesise, place and route")
    send = command("send", "stream frames through a board, against the software model")
    report = command("report", "write an HTML page about the design")
    sweep = command("sweep", "build over lists of options and -D values, and plot the Pareto front")
    new = command("new", "write a starter design")
    command("doctor", "say which tools were found and what is missing")

    kinds = "a NumPy, Clockwork, HPVM, ONNX, TVMScript or Bohrium file"
    for each in (build, run):
        _add_design(each, kinds)
    _add_design(sweep, kinds, lists=True)
    for each in (sim, synth, report):
        _add_design(each, f"{kinds}, or a folder that 'hwgen build' wrote")
    for each in (run, sim, send):
        _add_data(each)
    for each in (build, sim, synth, report):
        each.add_argument("-o", dest="folder", type=Path, metavar="DIR", help="where to build (default: build/NAME)")
    for each in (build, sim, synth):
        each.add_argument("--explain", action="store_true", help="print the design after each stage of the compiler")
    add = sim.add_argument_group("simulation").add_argument
    add("--simulator", choices=["icarus", "verilator"], help="default: Icarus for short runs, Verilator for long ones")
    add("--seed", type=int, default=0, metavar="N", help="for the random inputs, stalls and reset (default: 0)")
    add("--no-stalls", dest="stalls", action="store_false", help="run at full rate only")
    add("--blanking", metavar="H,V", help="a source that ignores tready, idle H cycles a row and V rows a frame")
    add("--netlist", action="store_true", help="simulate what synthesis makes of the Verilog, for ECP5 and iCE40")
    add("--waves", nargs="?", const="", metavar="FILE", help="write a VCD trace (default: DIR/NAME.vcd)")
    add = synth.add_mutually_exclusive_group().add_argument
    add("--constraints", type=Path, metavar="FILE", help="an .lpf or .pcf file; writes a bitstream")
    add("--board", choices=_BOARDS, help="writes a bitstream with a serial bridge, for 'hwgen send'")
    add("--bodies", type=Path, metavar="FILE", help="only write the Verilog with an ECP5's own RAM and DSP cells")
    send.add_argument("folder", type=Path, metavar="DIR", help="a folder that 'hwgen synth --board' built in")
    send.add_argument("--port", required=True, metavar="DEVICE", help="the board's serial port, such as /dev/ttyUSB0")
    report.set_defaults(explain=False)
    add = sweep.add_argument_group("the sweep").add_argument
    add("-o", dest="folder", type=Path, metavar="DIR", help="for the table and the plot (default: build/FILE_sweep)")
    add("--synth", action="store_true", help="synthesise, place and route each point too")
    add("--jobs", type=int, metavar="N", help="points to build at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="build on the Dask cluster that has this scheduler")
    new.add_argument("file", type=Path, nargs="?", default=Path("blur.py"), metavar="FILE", help="default: blur.py")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    if argv is None and arguments.command == "build":  # the others may drop frame after frame
        collect_rarely_until_exit()
    try:
        home = "board" if getattr(arguments, "board", None) else _HOMES.get(arguments.command, "commands")
        commands = importlib.import_module(f"hwgen.cli.{home}")
        with warnings.catch_warnings():
            warnings.simplefilter("default", HwgenWarning)
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            getattr(commands, arguments.command)(arguments)
    except (HardwareError, HwgenError) as why:
        print(why, file=sys.stderr)
        return 1 if isinstance(why, HardwareError) else 2
    except OSError as why:
        print(f"{why.filename}: {why.strerror}" if why.filename else why.strerror or why, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0
