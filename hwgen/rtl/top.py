"""A whole design: ports, kernels, and the forks and FIFOs between them."""

from collections import defaultdict
from collections.abc import Mapping

from amaranth import Cat, Module, Shape, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hwgen.datapath.kernel import KernelPipeline
from hwgen.ir.program import Names
from hwgen.ir.types import Array
from hwgen.plan import plan as planned
from hwgen.rtl.gates import resized
from hwgen.rtl.kernel import KernelCircuit
from hwgen.rtl.logic import shape_of
from hwgen.rtl.names import identifier, plain
from hwgen.rtl.streams import Fifo, Fork, InputRegister


def port_names(network: planned.Network) -> dict[str, planned.Stream]:
    """Each stream by the prefix of its pins."""
    names = Names()
    sides = (("s_axis", network.inputs), ("m_axis", network.outputs))
    return {names(f"{side}_{plain(each.port.name)}"): each for side, streams in sides for each in streams}


def _element_bits(port: planned.Stream) -> int:
    return 8 * port.port.type.dtype.itemsize


class Top(wiring.Component):
    """A stream for each port. Where it has marks, its payload is a structure of `data`, `last` and perhaps `user`."""

    def __init__(self, plan: planned.Plan, pipelines: Mapping[str, KernelPipeline]):
        self._plan, self._pipelines, self._ports = plan, pipelines, port_names(plan.network)
        video = plan.network.framing == "video"
        members = {}
        for name, port in self._ports.items():
            bits, is_input = port.layout.fields * _element_bits(port), name.startswith("s_")
            marks = {"last": 1, "user": 1} if video else {} if is_input else {"last": 1}
            payload = data.StructLayout({"data": bits, **marks}) if marks else bits
            members[name] = (In if is_input else Out)(stream.Signature(payload))
        super().__init__(members)

    def pins(self) -> dict[str, Value]:
        """Every AXI4-Stream pin, by name."""
        pins: dict[str, Value] = {}
        for name in self._ports:
            port = getattr(self, name)
            pins |= {f"{name}_tvalid": port.valid, f"{name}_tready": port.ready}
            if isinstance(port.payload, data.View):
                pins |= {f"{name}_t{field}": port.payload[field] for field, _ in port.payload.shape()}
            else:
                pins[f"{name}_tdata"] = port.payload
        return pins

    def elaborate(self, platform: object) -> Module:
        m = Module()
        names = Names()
        writers: dict[Array, stream.Interface] = {}
        readers: dict[Array, list[stream.Interface]] = defaultdict(list)
        for name, port in self._ports.items():
            if name.startswith("s_"):
                writers[port.layout.array] = self._input(m, name, port)
            else:
                readers[port.layout.array].append(self._output(m, name, port))
        for kernel in self._plan.network.kernels:
            circuit = KernelCircuit(self._pipelines[kernel.name], self._plan)
            m.submodules[names(identifier(kernel.name))] = circuit
            writers |= {output.stream.array: getattr(circuit, f"o{n}") for n, output in enumerate(kernel.outputs)}
            for n, channel in enumerate(kernel.inputs):
                end, depth = getattr(circuit, f"i{n}"), self._plan.depths[channel.name]
                if isinstance(channel, planned.Fifo) and depth:
                    fifo = m.submodules[names(identifier(channel.name))] = Fifo(bits=channel.stream.bits, depth=depth)
                    wiring.connect(m, fifo.o, end)
                    end = fifo.i
                readers[channel.stream.array].append(end)
        for array, writer in writers.items():
            branches = [writer]
            if len(readers[array]) != 1:  # with none, it takes every beat and drops it
                fork = Fork(bits=len(writer.payload), outputs=len(readers[array]))
                m.submodules[names(f"{identifier(array.name)}_fork")] = fork
                wiring.connect(m, writer, fork.i)
                branches = fork.o
            for branch, reader in zip(branches, readers[array], strict=True):
                m.d.comb += [reader.valid.eq(branch.valid), reader.payload.eq(branch.payload)]
                m.d.comb += branch.ready.eq(reader.ready)
        return m

    def _input(self, m: Module, name: str, port: planned.Stream) -> stream.Interface:
        pins, size, bits = getattr(self, name), _element_bits(port), port.layout.array.type.bits
        beat = self.pins()[f"{name}_tdata"]
        held = m.submodules[name] = InputRegister(bits=port.layout.bits)
        m.d.comb += held.i.payload.eq(Cat(beat[n * size : n * size + bits] for n in range(port.layout.fields)))
        m.d.comb += [held.i.valid.eq(pins.valid), pins.ready.eq(held.i.ready)]
        return held.o

    def _output(self, m: Module, name: str, port: planned.Stream) -> stream.Interface:
        pins, layout = getattr(self, name), port.layout
        shape, marks = shape_of(layout.array.type), len(pins.payload.shape().members) - 1
        inner = stream.Signature(layout.bits + marks).create(path=(name, "beat"))
        fields = [resized(inner.payload[n * shape.width : (n + 1) * shape.width], shape) for n in range(layout.fields)]
        elements = [resized(field, Shape(_element_bits(port))) for field in fields]
        m.d.comb += pins.payload.eq(Cat(*elements, inner.payload[layout.bits :]))
        m.d.comb += [pins.valid.eq(inner.valid), inner.ready.eq(pins.ready)]
        return inner
