"""One circuit's live cells, each only as wide as its users need, with equal cells merged."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from hwgen.rtl.verilog.cells import MODULAR, SOURCES, Bits, Cell, bits_of, folded, read_cell
from hwgen.rtl.verilog.parts import Circuit, Definition, Rank, Wire

_DATA_OPERANDS = {"mux": (1, 2), "shl": (0,)}  # those that narrow with the result, as all of a modular cell's do


class Run(NamedTuple):
    """Neighbouring bits of one cell's output, or one of them `times` over. With no cell, `bits` are constants."""

    cell: Cell | None
    start: int
    bits: Bits
    times: int = 1

    @property
    def is_whole(self) -> bool:
        return self.cell is not None and self.times == 1 and len(self.bits) == len(self.cell.output)


class Netlist:
    """`order` has every live cell but the sinks, each after the logic that it reads.

    A sink is a cell of the kind "sink", with one operand: a value that leaves through a port or enters a box.
    A box is a child or a memory. `boxes` has each one's pins: a sink for an input, and a "pin" cell for an output.
    """

    def __init__(self, circuit: Circuit, module: Mapping[str, Any], children: Mapping[str, Definition]):
        nets = {name: bits_of(net["bits"]) for name, net in module["netnames"].items()}
        self._fresh = itertools.count(max((max(bits, default=1) for bits in nets.values()), default=1) + 1)
        self._owners: dict[int, tuple[Cell, int]] = {}
        self._merged: dict[int, int] = {}
        self.ports = {port.name: self._end(nets[port.name], port.is_output, "input") for port in circuit.interface}
        self.boxes = {name: self._child(module, name, child) for name, child in children.items()}
        self.boxes |= {name: self._memory(module, name) for name in circuit.memories}
        for name, described in module["cells"].items():
            for cell in () if name.startswith("box:") else read_cell(described, self._fresh):
                self._own(cell)
        ends = [*self.ports.values(), *(cell for pins in self.boxes.values() for cell in pins.values())]
        self.sinks = [cell for cell in ends if cell.kind == "sink"]
        self.power_up = {
            net: int(bit == "1")
            for name, described in module["netnames"].items()
            for net, bit in zip(nets[name], reversed(described["attributes"].get("init", "")), strict=False)
        }

        self._merge(self._live())
        self.labels: dict[Cell, list[tuple[Wire, int]]] = defaultdict(list)  # each name, and the bits that it covers
        self._place_names([(wire, self._resolved(nets[wire.rtlil])) for wire in circuit.wires])
        self.order = self._live()
        self._narrow()

    def runs(self, bits: Bits) -> list[Run]:
        """Lowest first."""
        runs, start = [], 0
        while start < len(bits):
            net, end = bits[start], start + 1
            if net <= 1:
                while end < len(bits) and bits[end] <= 1:
                    end += 1
                runs.append(Run(None, 0, bits[start:end]))
                start = end
                continue
            cell, place = self._owners[net]
            while end < len(bits) and bits[end] == net:
                end += 1
            if end > start + 1:
                runs.append(Run(cell, place, (net,), end - start))
            else:
                end = start + _common_start(bits[start : start + len(cell.output)], cell.output[place:])
                runs.append(Run(cell, place, bits[start:end]))
            start = end
        return runs

    def whole(self, bits: Bits) -> Cell | None:
        """The cell whose output is exactly these bits."""
        cell = self._owners[bits[0]][0] if bits[0] > 1 else None
        return cell if cell and cell.output == bits else None

    def read_by(self, cell: Cell) -> list[Cell]:
        owners = self._owners
        return list({owners[net][0]: None for bits in cell.operands for net in bits if net > 1})

    def _own(self, cell: Cell) -> Cell:
        self._owners.update(zip(cell.output, zip(itertools.repeat(cell), itertools.count()), strict=False))
        return cell

    def _end(self, bits: Bits, is_sink: bool, kind: str = "pin") -> Cell:
        return Cell("sink", [bits], ()) if is_sink else self._own(Cell(kind, [], bits))

    def _child(self, module: Mapping[str, Any], name: str, child: Definition) -> dict[str, Cell]:
        pins = module["cells"][f"box:{name}"]["connections"]
        return {port.name: self._end(bits_of(pins[port.name]), not port.is_output) for port in child.ports}

    def _memory(self, module: Mapping[str, Any], name: str) -> dict[str, Cell]:
        pins = module["cells"][f"box:{name}"]["connections"]
        outputs = {pin for pin in pins if pin.startswith("read") and pin.endswith("_data")}
        return {pin: self._end(bits_of(pins[pin]), pin not in outputs) for pin in sorted(pins)}

    def _live(self) -> list[Cell]:
        """What the sinks depend on, in an order that owes nothing to the names that Yosys gave."""
        order, seen = [], set(self.sinks)
        roots = list(self.sinks)
        for root in roots:  # which grows: a register is done when it is met, and its logic comes later
            stack = [(root, iter(self.read_by(root)))]
            while stack:
                cell, pending = stack[-1]
                if (operand := next((each for each in pending if each not in seen), None)) is None:
                    stack.pop()
                    order += [cell] * (cell is not root)
                    continue
                seen.add(operand)
                if operand.kind == "register":
                    order.append(operand)
                    roots.append(operand)
                else:
                    stack.append((operand, iter(self.read_by(operand))))
        return order

    def _resolved(self, bits: Bits) -> Bits:
        return tuple(map(self._merged.get, bits, bits))

    def _merge(self, order: list[Cell]) -> None:
        known: dict[tuple, Bits] = {}
        for cell in order:
            if cell.kind not in SOURCES:
                cell.operands = [self._resolved(bits) for bits in cell.operands]
                key = cell.kind, cell.signed, len(cell.output), *cell.operands
                same = folded(cell) or known.setdefault(key, cell.output)
                self._merged.update(zip(cell.output, same, strict=True))
        _rewire([*self.sinks, *(cell for cell in order if cell.kind == "register")], self._resolved)

    def _place_names(self, wires: Iterable[tuple[Wire, Bits]]) -> None:
        """A name goes to the cell whose output it is. A firm name for a slice or a concatenation gets a cell."""
        readers = [*self.sinks, *self._live()]
        aliases: dict[int, dict[Bits, Cell]] = defaultdict(dict)  # by their first net
        for wire, extended in wires:
            bits = _without_extension(extended)
            if not bits or bits[0] <= 1:
                continue
            cell = self._owners[bits[0]][0]
            is_low_part = bits == cell.output[: len(bits)] and cell.kind not in SOURCES
            if not is_low_part and (bits != cell.output or cell.kind == "input"):
                if wire.rank != Rank.FIRM:
                    continue
                if bits not in aliases[bits[0]]:
                    output = tuple(itertools.islice(self._fresh, len(bits)))
                    aliases[bits[0]][bits] = self._own(Cell("pos", [bits], output))
                cell = aliases[bits[0]][bits]
            self.labels[cell].append((wire, len(bits)))
        if aliases:
            _rewire(readers, lambda bits: tuple(_through_aliases(bits, aliases)))

    def _narrow(self) -> None:
        """Users come before what they read, so each cell knows by its turn how many of its bits are needed."""
        needed: dict[Cell, int] = defaultdict(int)

        def need(cell: Cell) -> None:
            for run in (run for bits in cell.operands for run in self.runs(bits)):
                if run.cell:
                    needed[run.cell] = max(needed[run.cell], run.start + len(run.bits))

        for cell in (*self.sinks, *(cell for cell in self.order if cell.kind == "register")):
            need(cell)
        for cell in reversed(self.order):
            if cell.kind not in SOURCES and (width := needed[cell]):
                if cell.kind in MODULAR or cell.kind in _DATA_OPERANDS:
                    cell.output = cell.output[:width]
                    for n in _DATA_OPERANDS.get(cell.kind, range(len(cell.operands))):
                        cell.operands[n] = cell.operands[n][:width]
                need(cell)
        self.order = self._live()


def _rewire(cells: Iterable[Cell], change: Callable[[Bits], Bits]) -> None:
    for cell in cells:
        cell.operands = [change(bits) for bits in cell.operands]


def _common_start(a: Bits, b: Bits) -> int:
    count = min(len(a), len(b))
    return count if a[:count] == b[:count] else next(n for n in range(count) if a[n] != b[n])


def _without_extension(bits: Bits) -> Bits:
    end = len(bits)
    while end and (bits[end - 1] <= 1 or (end > 1 and bits[end - 1] == bits[end - 2])):
        end -= 1
    return bits[:end]


def _through_aliases(bits: Bits, aliases: Mapping[int, Mapping[Bits, Cell]]) -> Iterator[int]:
    place = 0
    while place < len(bits):
        fitting = [each for each in aliases.get(bits[place], ()) if bits[place : place + len(each)] == each]
        if not fitting:
            yield bits[place]
            place += 1
            continue
        longest = max(fitting, key=len)
        output = aliases[bits[place]][longest].output
        yield from output
        place += len(longest)
        while place < len(bits) and bits[place] == longest[-1]:  # its sign, extended
            yield output[-1]
            place += 1
