"""The root function's wiring: its nodes, and what feeds each of their parameters."""

from __future__ import annotations

import graphlib
from dataclasses import dataclass, field

from tree_sitter import Node

from hwgen.frontends.cpp import Call, CppFile, Function, brief, calls, declared_name, find, text
from hwgen.frontends.hpvm.host import bare

_ARGUMENT_COUNTS = {"__hpvm__edge": 6, "__hpvm__bindIn": 4, "__hpvm__bindOut": 4}


@dataclass(eq=False)
class Leaf:
    name: str
    function: Function
    created: Node
    feeds: dict[int, Leaf | int] = field(default_factory=dict)  # by port: another leaf, or a parameter of the root


@dataclass(frozen=True)
class Graph:
    leaves: list[Leaf]  # each after those that feed it
    outputs: list[Leaf]


def read_graph(file: CppFile, root: Function) -> Graph:
    file.check_syntax(root.node)
    wiring = _Wiring(file, root)
    for declarator in find(root.body, "init_declarator"):
        call = Call.of(bare(file.field(declarator, "value")))
        if call and call.name == "__hpvm__createNodeND":
            wiring.create(declared_name(declarator), call)
    for call in calls(root.body):
        if call.name in _ARGUMENT_COUNTS:
            wiring.connect(call)
    if not wiring.outputs:
        raise file.error(root.node, f"'{root.name}' has no output", "Name one with __hpvm__bindOut(node, 0, 0, 0).")
    feeders = {leaf: [f for f in leaf.feeds.values() if isinstance(f, Leaf)] for leaf in wiring.leaves.values()}
    try:
        ordered = list(graphlib.TopologicalSorter(feeders).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        raise file.error(
            cycle[0].created, f"the edges form a loop: {' -> '.join(each.name for each in cycle)}"
        ) from None
    return Graph(ordered, [leaf for _, leaf in sorted(wiring.outputs.items())])


class _Wiring:
    def __init__(self, file: CppFile, root: Function):
        self.file, self.root = file, root
        self.leaves: dict[str, Leaf] = {}
        self.outputs: dict[int, Leaf] = {}

    def create(self, name: str, call: Call) -> None:
        if len(call.arguments) != 2 or self.file.integer(call.arguments[0]):
            raise self.file.error(call.node, f"'{name}' is not a single node", "Write __hpvm__createNodeND(0, leaf).")
        if (function := self.file.function(wanted := text(bare(call.arguments[1])))) is None:
            raise self.file.error(call.node, f"the function '{wanted}' is not defined in this file")
        if name in self.leaves:
            raise self.file.error(call.node, f"the node '{name}' is created twice")
        self.file.check_syntax(function.node)
        self.leaves[name] = Leaf(name, function, call.node)

    def connect(self, call: Call) -> None:
        arguments = call.arguments
        if len(arguments) != (count := _ARGUMENT_COUNTS[call.name]):
            raise self.file.error(call.node, f"{call.name} takes {count} arguments, not {len(arguments)}")
        leaf = self._leaf(arguments[0])
        if call.name == "__hpvm__bindIn":
            self._feed(leaf, arguments[2], self._port(self.root, arguments[1]))
        elif call.name == "__hpvm__edge":
            reader = self._leaf(arguments[1])
            if self._is_tensor(leaf, arguments[3]):
                self._feed(reader, arguments[4], leaf)
        elif self._is_tensor(leaf, arguments[1]):
            if (port := self.file.integer(arguments[2])) in self.outputs:
                raise self.file.error(call.node, f"output {port} of '{self.root.name}' is bound twice")
            self.outputs[port] = leaf

    def _leaf(self, node: Node) -> Leaf:
        if text(node) not in self.leaves:
            raise self.file.error(node, f"'{brief(node)}' is not a node made by __hpvm__createNodeND")
        return self.leaves[text(node)]

    def _is_tensor(self, leaf: Leaf, output: Node) -> bool:
        """A leaf returns its tensor and then the tensor's size, which hardware has no use for."""
        if (port := self.file.integer(output)) not in (0, 1):
            raise self.file.error(output, f"'{leaf.name}' has outputs 0 and 1, and no output {port}")
        return port == 0

    def _port(self, function: Function, node: Node) -> int:
        port, count = self.file.integer(node), len(function.parameters)
        if not 0 <= port < count:
            raise self.file.error(node, f"'{function.name}' has {count} parameters, so there is no port {port}")
        return port

    def _feed(self, leaf: Leaf, port: Node, feeder: Leaf | int) -> None:
        if (number := self._port(leaf.function, port)) in leaf.feeds:
            raise self.file.error(port, f"port {number} of '{leaf.name}' is connected twice")
        leaf.feeds[number] = feeder
