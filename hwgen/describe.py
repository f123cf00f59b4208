"""A built design in words and figures: the manifest, the Verilog's header and what a build prints."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hwgen import inventory
from hwgen.datapath.kernel import KernelPipeline
from hwgen.options import Options
from hwgen.plan.plan import Plan, Ring, Stream
from hwgen.rtl.top import port_names
from hwgen.targets import find_target

Pipelines = Mapping[str, KernelPipeline]


def _port(pins: str, stream: Stream) -> dict[str, Any]:
    port, layout = stream.port, stream.layout
    entry = {
        "name": port.name,
        "port": pins,
        "dtype": str(port.type),
        "shape": list(port.array.shape),
        "order": list(port.order),
        "row": math.prod(port.array.shape[axis] for axis in layout.row_axes),
        "per_beat": layout.fields,
    }
    return entry if port.scale is None else entry | {"scale": float(port.scale), "zero_point": int(port.zero_point)}


def _costs(plan: Plan, pipelines: Pipelines, options: Options) -> dict[str, Any]:
    stores, target = inventory.stores(plan, pipelines), find_target(options.target)
    return {
        "storage": {
            "memory_bits": sum(store.bits for store in stores),
            "block_rams": sum(store.block_rams(target) for store in stores),
        },
        "multipliers": sum(inventory.multipliers(each.pipeline) for each in pipelines.values()),
    }


def manifest(name: str, files: Sequence[str], plan: Plan, pipelines: Pipelines, options: Options) -> dict[str, Any]:
    ports = [_port(pins, stream) for pins, stream in port_names(plan.network).items()]
    return {
        "format": 1,
        "top": name,
        "verilog": [file for file in files if file.endswith(".v")],
        "data": [file for file in files if file.endswith(".hex")],
        "inputs": ports[: len(plan.network.inputs)],
        "outputs": ports[len(plan.network.inputs) :],
        "framing": plan.network.framing,
        "registers": [],
        "cycles": {"interval": plan.interval, "latency": plan.latency},
        **_costs(plan, pipelines, options),
    }


def header(name: str, plan: Plan) -> str:
    lines = [f"{name}, written by hwgen.", "", "clk, rst: the clock, and a synchronous reset that is active high."]
    for pins, stream in port_names(plan.network).items():
        port = _port(pins, stream)
        lines.append(
            f"{pins}: AXI4-Stream of {port['dtype']}{port['shape']}, axes in the order {port['order']}; "
            f"{port['per_beat']} a beat from the low bits up, and a new beat every {port['row']}."
        )
    video = plan.network.framing == "video"
    lines.append(
        "tuser marks a frame's first beat, tlast a row's last." if video else "tlast marks a frame's last beat."
    )
    lines.append(f"With no stalls, a frame every {plan.interval} cycles; the first ends after {plan.latency}.")
    return "\n".join(lines)


def summary(plan: Plan, pipelines: Pipelines, options: Options) -> str:
    costs = _costs(plan, pipelines, options)
    lines = [
        f"cycles       {plan.interval:,} a frame; latency {plan.latency:,}",
        f"storage      {costs['storage']['memory_bits']:,} bits; about {costs['storage']['block_rams']} block RAMs",
        f"multipliers  {costs['multipliers']}",
    ]
    largest = max(stream.layout.array.size for stream in (*plan.network.inputs, *plan.network.outputs))
    for kernel in plan.network.kernels:
        for channel in kernel.inputs:
            stream = channel.stream
            if 2 * plan.depths[channel.name] > stream.beats > 256 and 2 * stream.array.size >= largest:
                reason = "out of order or more than once" if isinstance(channel, Ring) else "only after other work"
                where = f" ({kernel.source})" if kernel.source else ""
                frames = plan.depths[channel.name] / stream.beats
                lines.append(
                    f"stores {frames:.1f} frames of '{stream.array.name}', which '{kernel.name}'{where} reads {reason}"
                )
    return "\n".join(lines)


def kernels(plan: Plan, pipelines: Pipelines) -> str:
    stores = inventory.stores(plan, pipelines)
    lines = []
    for kernel in plan.network.kernels:
        pipelined = pipelines[kernel.name]
        count = inventory.multipliers(pipelined.pipeline)
        cycles = kernel.steps * kernel.ii
        lines.append(f"kernel {kernel.name}: {cycles} cycles, {pipelined.end + 1} stages, {count} multipliers")
        lines += [f"  {s.kind}: {s.words} x {s.width} bits" for s in stores if s.kernel == kernel.name]
    return "\n".join(lines)
