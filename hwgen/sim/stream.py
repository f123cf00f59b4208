"""Stream frames through a built design, and collect what comes out."""

import json
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np
from tqdm import tqdm

from hwgen import tools
from hwgen.built import Built
from hwgen.errors import HardwareError, HwgenError
from hwgen.files import replace_file
from hwgen.sim import simulators, wrapper
from hwgen.sim.bus import LAST, Bus, buses

Frame = Mapping[str, np.ndarray]  # by port name
_ICARUS_WORK = 5e7  # cycles times lines of Verilog, beyond which Verilator repays its build


@dataclass(frozen=True)
class Run:
    """Frames to send back to back. With `stalls`, every port idles at random, after a reset in mid-frame."""

    frames: Sequence[Frame]
    stalls: bool = False
    seed: int = 0

    def __str__(self) -> str:
        return f"under stalls after a reset (seed {self.seed})" if self.stalls else "at full rate"


@dataclass(frozen=True)
class Result:
    frames: list[dict[str, np.ndarray]]
    ends: list[int]  # cycles from the first input beat to each frame's last output beat
    simulator: str
    speed: float  # cycles a second

    @property
    def latency(self) -> int:
        return self.ends[0]

    @property
    def interval(self) -> int | None:
        """Between late frames. The first finds the design empty and the last has none behind it, so both may differ."""
        late = self.ends[1:-1][-5:] if len(self.ends) >= 4 else self.ends[-2:]
        return round((late[-1] - late[0]) / (len(late) - 1)) if len(late) > 1 else None


def stream(built: Built, runs: Sequence[Run], simulator: str | None = None, waves: Path | None = None) -> list[Result]:
    """Raises HardwareError if the design stops or breaks the protocol. The values are the caller's to judge."""
    simulator = simulator or _choose_simulator(built, runs)
    if simulator not in tools.SIMULATORS:
        raise HwgenError(f"there is no simulator '{simulator}'", f"Use {' or '.join(tools.SIMULATORS)}.")
    inputs, outputs = buses(built)
    with tempfile.TemporaryDirectory(prefix="hwgen-sim-") as scratch:
        folder = Path(scratch)
        (folder / "ports.v").write_bytes(resources.files("hwgen.sim").joinpath("ports.v").read_bytes())
        (folder / "bench.v").write_text(wrapper.wrap(built))
        sources = ["bench.v", "ports.v", *built.copy_to(folder)]
        command = simulators.compile_sources(simulator, folder, sources, wrapper.TOP, waves is not None)
        for number, run in enumerate(runs):
            _write_run(folder / f"run{number}", run, inputs, outputs)
        job = {
            **built.manifest["cycles"],
            "inputs": len(inputs),
            "ports": [(bus.port, bus.beats) for bus in (*inputs, *outputs)],
            "runs": [{"frames": len(run.frames), "stalls": run.stalls, "seed": run.seed} for run in runs],
        }
        (folder / "job.json").write_text(json.dumps(job))
        beats = sum(len(run.frames) for run in runs) * sum(bus.beats for bus in (*inputs, *outputs))
        seconds = _run_bench([*command, f"+verilator+seed+{runs[-1].seed % 2**30 + 1}"], folder, beats)
        if waves:
            replace_file(waves, (folder / "waves.vcd").read_bytes())
        reports = json.loads((folder / "result.json").read_text())
        speed = sum(report.get("cycles", 0) for report in reports) / seconds
        results = []
        for number, (run, report) in enumerate(zip(runs, reports, strict=False)):
            if "fault" in report:
                raise HardwareError(f"{run}, {report['fault']}")
            stems = {bus: folder / f"run{number}/port{n}" for n, bus in enumerate(outputs, len(inputs))}
            arrays = {bus.name: _read_frames(stem, bus, run) for bus, stem in stems.items()}
            ends = np.max([np.loadtxt(stem.with_suffix(".ends"), int, ndmin=1) for stem in stems.values()], axis=0)
            frames = [dict(zip(arrays, frame, strict=True)) for frame in zip(*arrays.values(), strict=True)]
            results.append(Result(frames, (ends - report["began"] + 1).tolist(), simulator, speed))
        return results


def _choose_simulator(built: Built, runs: Sequence[Run]) -> str:
    timing = built.manifest["cycles"]
    cycles = sum((timing["latency"] + timing["interval"] * len(run.frames)) * (1 + run.stalls) for run in runs)
    lines = sum(built.files[name].count("\n") for name in built.manifest["verilog"])
    return "icarus" if cycles * (lines + 200) < _ICARUS_WORK else "verilator"


def _write_run(folder: Path, run: Run, inputs: Sequence[Bus], outputs: Sequence[Bus]) -> None:
    def records(bus: Bus, array: np.ndarray) -> bytes:
        return np.column_stack([bus.marks(), bus.pack(array)[:, ::-1]]).tobytes()

    folder.mkdir()
    for n, bus in enumerate(inputs):
        arrays = [np.reshape(frame[bus.name], bus.shape) for frame in run.frames]
        (folder / f"port{n}.beats").write_bytes(b"".join(records(bus, array) for array in arrays))
        if run.stalls:  # what goes in before the reset must differ from what goes in after
            (folder / f"port{n}.other").write_bytes(2 * records(bus, np.flip(arrays[-1])))
    for n, bus in enumerate(outputs, len(inputs)):
        (folder / f"port{n}.lengths").write_text(f"{bus.beats}\n" * len(run.frames))


def _run_bench(command: Sequence[str], folder: Path, beats: int) -> float:
    """Returns the seconds that it took."""
    said: deque[str] = deque(maxlen=30)
    start = time.monotonic()
    with tqdm(total=beats, desc="Simulating", unit="beat", unit_scale=True, delay=2, leave=False, disable=None) as bar:

        def on_line(line: str) -> None:
            if line.startswith("@beats "):
                bar.update(int(line.split()[1]))
            else:
                said.append(line)

        simulators.run_test(command, folder, wrapper.TOP, "hwgen.sim.bench", on_line)
    if not (folder / "result.json").exists():
        raise tools.ToolError("the simulation stopped early:", "".join(said))
    return time.monotonic() - start


def _read_frames(stem: Path, bus: Bus, run: Run) -> list[np.ndarray]:
    records = np.fromfile(stem.with_suffix(".beats"), np.uint8).reshape(len(run.frames), bus.beats, -1)
    frames, due = [], bus.marks()
    for number, frame in enumerate(records):
        marks = frame[:, bus.width] & 3
        for beat in np.flatnonzero(marks != due)[:1]:
            wrong = LAST if (marks[beat] ^ due[beat]) & LAST else marks[beat] ^ due[beat]
            what = (
                f"{'tlast' if wrong == LAST else 'tuser'} is {'missing' if due[beat] & wrong else 'high out of turn'}"
            )
            raise HardwareError(f"{run}, {what}: {bus.port} at beat {beat:,} of {bus.beats:,} in frame {number}")
        array, spare = bus.unpack(frame[:, : bus.width])
        if spare.tobytes().strip(b"\0"):
            raise HardwareError(f"{run}, a short beat is not padded with zeros: {bus.port} in frame {number}")
        frames.append(array)
    return frames
