"""What `main` passes to the graph: which function it launches, and each argument's shape and file."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from tree_sitter import Node

from hwgen.errors import HwgenError, Source
from hwgen.frontends.cpp import Call, CppFile, Function, Number, brief, calls, declared_name, find, parts, text

# The arguments of each call that makes a tensor. The last three are always its channels, height and width.
_ARGUMENT_COUNTS = {"readTrainedWeights": 6, "readInputBatch": 7, "create4DTensor": 6}


@dataclass(frozen=True)
class Argument:
    """A tensor that `main` makes. Only one read as weights has a file, and a first size that matters."""

    call: Call
    file_name: str | None
    integers: dict[str, Number]  # the variables known at the call

    def sizes(self, file: CppFile, count: int) -> tuple[int, ...]:
        sizes = tuple(file.integer(node, self.integers) for node in self.call.arguments[-count:])
        if min(sizes) < 1:
            raise file.error(self.call.node, f"a tensor cannot have a size of {min(sizes)}")
        return sizes


@dataclass(frozen=True)
class Host:
    root: Function
    fields: list[str]  # of the structure that holds the root's arguments
    arguments: dict[str, Argument]  # by field


def read_host(file: CppFile) -> Host:
    main = file.function("main")
    launch = next((call for call in calls(main.body) if call.name == "__hpvm__launch"), None) if main else None
    if main is None or launch is None:
        raise HwgenError("there is no 'main' that calls __hpvm__launch", source=Source(str(file.path)))
    file.check_syntax(launch.node)
    if len(launch.arguments) != 3:
        raise file.error(launch.node, f"__hpvm__launch takes 3 arguments, not {len(launch.arguments)}")
    root, holder = (text(bare(node)) for node in launch.arguments[1:])
    if (function := file.function(root)) is None:
        raise file.error(launch.node, f"the launched function '{root}' is not defined in this file")

    variables = _Variables(file)
    arguments: dict[str, Argument] = {}
    for node in find(main.body, "init_declarator", "assignment_expression"):
        if node.start_byte > launch.node.start_byte:
            break
        sides = ("declarator", "value") if node.type == "init_declarator" else ("left", "right")
        target, value = (file.field(node, side) for side in sides)
        if target.type != "field_expression":
            variables.assign(declared_name(target), value)
        elif text(file.field(target, "argument")) == holder and (tensor := variables.tensor(value)):
            arguments[text(file.field(target, "field"))] = tensor
    return Host(function, _fields(file, main, holder), arguments)


def bare(node: Node) -> Node:
    """An expression without its casts, parentheses and `&`."""
    while node.type in ("cast_expression", "parenthesized_expression", "pointer_expression") and parts(node):
        node = parts(node)[-1]
    return node


class _Variables:
    """The tensors, paths and integers that `main` has assigned so far. The rest of it does not matter."""

    def __init__(self, file: CppFile):
        self.file = file
        self.tensors: dict[str, Argument | None] = {}
        self.literals: dict[str, str | None] = {}
        self.integers: dict[str, Number] = {}

    def assign(self, name: str, value: Node) -> None:
        self.tensors[name], self.literals[name] = self.tensor(value), self.last_literal(value)
        try:
            self.integers = {**self.integers, name: self.file.integer(value, self.integers)}
        except HwgenError:
            self.integers = {other: known for other, known in self.integers.items() if other != name}

    def last_literal(self, node: Node) -> str | None:
        found = [
            self.literals.get(text(each)) if each.type == "identifier" else self.file.string(each)
            for each in find(node, "identifier", "string_literal")
        ]
        return next(filter(None, reversed(found)), None)

    def tensor(self, value: Node) -> Argument | None:
        call = Call.of(bare(value))
        if call is None or call.name not in _ARGUMENT_COUNTS:
            return self.tensors.get(text(bare(value)))
        self.file.check_syntax(call.node)
        if len(call.arguments) != (count := _ARGUMENT_COUNTS[call.name]):
            raise self.file.error(call.node, f"{call.name} takes {count} arguments, not {len(call.arguments)}")
        if call.name != "readTrainedWeights":
            return Argument(call, None, self.integers)
        if (path := self.last_literal(call.arguments[0])) is None:
            raise self.file.error(call.node, f"cannot tell which file '{brief(call.arguments[0])}' names")
        return Argument(call, PurePosixPath(path).name, self.integers)


def _fields(file: CppFile, main: Function, holder: str) -> list[str]:
    declared = [
        name
        for node in find(main.body, "declaration")
        if holder in map(declared_name, node.children_by_field_name("declarator"))
        for name in map(text, find(node, "type_identifier"))
    ]
    for structure in find(file.root, "struct_specifier"):
        body, around = structure.child_by_field_name("body"), structure.parent
        names = [structure.child_by_field_name("name"), around and around.child_by_field_name("declarator")]
        if body and any(declared_name(name) in declared for name in names):
            file.check_syntax(body)
            return [declared_name(each) for line in parts(body) for each in line.children_by_field_name("declarator")]
    raise file.error(main.node, f"cannot find the structure of '{holder}', which holds the graph's arguments")
