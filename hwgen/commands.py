"""What each command does. Each imports what only it needs."""

from argparse import Namespace
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from hwgen import datafiles
from hwgen.built import Built
from hwgen.errors import HwgenError
from hwgen.frames import Frames, describe, random_frames
from hwgen.frontends import detect
from hwgen.ir import evaluate
from hwgen.ir.program import Port, Program
from hwgen.options import Options
from hwgen.settings import make_options


def build(arguments: Namespace) -> None:
    options = make_options(_given(arguments))
    _build(detect.read(arguments.source, options), options, arguments)


def run(arguments: Namespace) -> None:
    program = detect.read(arguments.source, make_options(_given(arguments)))
    data = _Data.read(program, arguments, random=None if arguments.frames is None else 0)
    for note in program.notes:
        print(note)
    results = _run_model(program, data.frames)
    if not arguments.output and data.labels is None:
        with np.printoptions(threshold=200):
            for port in program.outputs:
                print(f"{port.name}: {describe(port.array.shape)}, {port.type}\n{results[0][port.name]}")
    data.report(results)


def sim(arguments: Namespace) -> None:
    from hwgen.sim.check import check

    if arguments.seed < 0:
        raise HwgenError(f"--seed must be 0 or more, not {arguments.seed}")
    if arguments.source.is_dir():
        folder, built = arguments.source, _read_built(arguments)
        program = detect.read(built.source(folder), built.options(folder))
        _check_ports(program, built, folder)
        data = _Data.read(program, arguments, random=arguments.seed)
    else:
        options = make_options(_given(arguments))
        program = detect.read(arguments.source, options)
        data = _Data.read(program, arguments, random=arguments.seed)
        folder, built = _build(program, options, arguments)
    waves = None if arguments.waves is None else Path(arguments.waves or folder / f"{built.top}.vcd")
    expected = _run_model(program, data.frames)
    times = 2 if len(data.frames) == 1 else 1  # so that one frame follows another
    settings = {"stalls": arguments.stalls, "seed": arguments.seed, "simulator": arguments.simulator, "waves": waves}
    result = check(built, data.frames * times, expected * times, **settings)

    values = len(expected) * sum(port.array.size for port in program.outputs)
    how = "at full rate, and under stalls after a reset" if arguments.stalls else "at full rate"
    print(f"The Verilog matches the model {how}: {values:,} values in {len(expected)} frame{'s' * (len(expected) > 1)}")
    print(f"Measured: interval {result.interval:,} cycles, latency {result.latency:,} cycles")
    print(f"Simulator: {result.simulator}, {result.speed:,.0f} cycles a second")
    if waves:
        print(f"Waves: {waves}")
    data.report(result.frames[: len(expected)])


def synth(arguments: Namespace) -> None:
    from hwgen.fpga.flow import synthesise

    if arguments.constraints and not arguments.constraints.is_file():
        raise HwgenError(f"--constraints names {arguments.constraints}, which does not exist")
    options = make_options(given := _given(arguments))
    if arguments.source.is_dir():
        folder, built = arguments.source, _read_built(arguments, allowed=("target", "clock"))
        options = replace(built.options(folder), **given)
    else:
        folder, built = _build(detect.read(arguments.source, options), options, arguments)
    synthesise(built, folder, options, arguments.constraints)


def new(arguments: Namespace) -> None:
    from hwgen.starter import write_starter

    write_starter(arguments.file)


def doctor(arguments: Namespace) -> None:
    from hwgen.doctor import examine

    examine()


def _given(arguments: Namespace) -> dict[str, Any]:
    """The options that are on the command line."""
    return {each.name: value for each in fields(Options) if (value := getattr(arguments, each.name, None)) is not None}


def _build(program: Program, options: Options, arguments: Namespace) -> tuple[Path, Built]:
    from hwgen.api import Design
    from hwgen.lower import lower

    hardware = lower(program, options)
    design = Design(hardware, arguments.source)
    if arguments.explain:
        print(design.explain(), end="\n\n")
    folder = arguments.folder or Path("build", design.name)
    verilog = design.write(folder)
    print(f"{design}\nVerilog: {verilog}", flush=True)
    return folder, Built(design.manifest, hardware.files)


def _read_built(arguments: Namespace, allowed: tuple[str, ...] = ()) -> Built:
    flags = {"defines": "-D", "args": "--arg"}
    unusable = [flags.get(name, f"--{name}") for name in _given(arguments) if name not in allowed]
    if unusable := unusable + ["-o"] * bool(arguments.folder) + ["--explain"] * arguments.explain:
        raise HwgenError(
            f"{arguments.source} is already built, so {unusable[0]} cannot apply", "Name the source instead."
        )
    return Built.read(arguments.source)


def _check_ports(program: Program, built: Built, folder: Path) -> None:
    """The source's digest does not cover what it imports or includes."""
    for side, ports in (("inputs", program.inputs), ("outputs", program.outputs)):
        listed = [(entry["name"], tuple(entry["shape"]), entry["dtype"]) for entry in built.manifest[side]]
        if listed != [(port.name, port.array.shape, str(port.type)) for port in ports]:
            raise HwgenError(f"the source no longer has the {side} that {folder} was built with", "Build it again.")


def _run_model(program: Program, frames: Frames) -> Frames:
    shown = tqdm(frames, desc="Software model", unit="frame", delay=2, leave=False, disable=None)
    return [evaluate.run(program, frame) for frame in shown]


@dataclass(frozen=True)
class _Data:
    """The frames to send, and what to do with the results."""

    frames: Frames
    labels: np.ndarray | None
    scores: Port
    outputs: list[tuple[Port, Path]]

    @staticmethod
    def read(program: Program, arguments: Namespace, random: int | None) -> "_Data":
        """`random` seeds the frames that stand in for missing inputs; None insists on files."""
        if arguments.frames is not None and arguments.frames < 1:
            raise HwgenError(f"--frames must be 1 or more, not {arguments.frames}")
        if arguments.input or random is None or arguments.labels:
            frames = datafiles.read_frames(arguments.input, program.inputs)
        else:
            frames = random_frames(program.inputs, arguments.frames or (1 if arguments.output else 2), random)
        scores = program.outputs[0]
        labels = datafiles.read_labels(arguments.labels, len(frames), scores) if arguments.labels else None
        frames = frames[: arguments.frames]
        outputs = datafiles.assign(arguments.output, program.outputs, "output")
        for port, path in outputs:
            datafiles.check_writable(path, port, len(frames))
        return _Data(frames, labels, scores, outputs)

    def report(self, results: Frames) -> None:
        for port, path in self.outputs:
            datafiles.write_frames(path, port, results)
            print(f"Output '{port.name}': {path}")
        if self.labels is not None:
            scores = np.array([frame[self.scores.name].ravel() for frame in results])
            answers = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0]  # one value is the class itself
            right = int((answers == self.labels[: len(answers)]).sum())
            print(f"Accuracy: {right} of {len(answers)} ({right / len(answers):.1%})")
