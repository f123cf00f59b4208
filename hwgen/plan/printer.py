"""A Plan as text, for people."""

from hwgen.ir.printer import show, show_axes, show_shared
from hwgen.ir.traverse import find
from hwgen.plan.plan import Channel, Fifo, Kernel, Plan, Ring
from hwgen.plan.values import Named


def show_plan(plan: Plan) -> str:
    lines = [f"plan: interval {plan.interval}, latency {plan.latency}"]
    for kernel in plan.network.kernels:
        lines.append(f"  kernel {kernel.name}[{show_axes(kernel.loops)}]: {kernel.steps} steps, II {kernel.ii}")
        lines += [f"    {_show_channel(channel, plan)}" for channel in kernel.inputs]
        lines += [f"    {line}" for line in _show_values(kernel)]
    return "\n".join(lines)


def _show_channel(channel: Channel, plan: Plan) -> str:
    start = f"{channel.name} depth {plan.depths[channel.name]} x {channel.stream.bits} bits"
    if isinstance(channel, Fifo):
        return f"fifo {start}, take when {show(channel.take)}"
    assert isinstance(channel, Ring)
    return f"ring {start}, banks {list(channel.banks)}, need {show(channel.need)}, release {show(channel.release)}"


def _show_values(kernel: Kernel) -> list[str]:
    roots = [value for output in kernel.outputs for value in (output.put, *output.beat)]
    lines, texts = show_shared(roots, {named: named.name for named in find(Named, roots)})
    remaining = iter(texts)
    for output in kernel.outputs:
        put, *beat = (next(remaining) for _ in (output.put, *output.beat))
        lines.append(f"put {output.stream.array.name} when {put}: {', '.join(beat)}")
    return lines
