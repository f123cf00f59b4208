"""The arguments that a TVM host module checks, recovered from its LLVM IR.

A host module unpacks DLTensors and compares their fields with constants. Its messages are shared between
arguments, so each comparison is followed back, through loads and offsets, to the argument that it tests.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwgen.errors import HwgenError, Source
from hwgen.ir.program import Port, Program

# Byte offsets: of a DLTensor's fields, and within its type.
_FIELDS = (0, 8, 16, 20, 24, 32, 40)
_RANK, _KIND, _BITS, _SHAPE = 16, 20, 21, 24
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_WORD = 8
_COUNT = (-1,)

# A value is the path of offsets that leads to it from the array of arguments, with a load between each two.
_Path = tuple[int, ...]


@dataclass(frozen=True)
class Argument:
    type: str
    shape: tuple[int | None, ...]  # None where any extent will do

    def __str__(self) -> str:
        return f"{self.type}[{', '.join('?' if extent is None else str(extent) for extent in self.shape)}]"

    def admits(self, other: "Argument") -> bool:
        extents = zip(self.shape, other.shape, strict=False)
        alike = self.type == other.type and len(self.shape) == len(other.shape)
        return alike and all(mine in (None, theirs) for mine, theirs in extents)


@dataclass(frozen=True)
class Signature:
    name: str
    arguments: tuple[Argument, ...]
    kernels: tuple[str, ...]  # the functions that it looks up at run time

    def __str__(self) -> str:
        return "\n".join(f"  {n:2}: {argument}" for n, argument in enumerate(self.arguments))


def check_signature(program: Program, path: Path) -> None:
    """Refuse a design whose inputs, and then outputs, are not the host module's arguments."""
    signature, source = read_signature(path), Source(str(path))
    inputs = {port.name for port in program.inputs}
    ports = [*program.inputs, *(port for port in program.outputs if port.name not in inputs)]
    if len(ports) != len(signature.arguments):
        raise HwgenError(
            f"'{signature.name}' takes {len(signature.arguments)} arguments,"
            f" but '{program.name}' has {len(ports)} inputs and outputs",
            f"The arguments are:\n{signature}",
            source,
        )
    differences = [
        f"  argument {n} is {wanted}, but '{port.name}' is {_argument(port)}"
        for n, (wanted, port) in enumerate(zip(signature.arguments, ports, strict=True))
        if not wanted.admits(_argument(port))
    ]
    if differences:
        raise HwgenError(
            f"'{program.name}' differs from the signature of '{signature.name}'", "\n".join(differences), source
        )


def _argument(port: Port) -> Argument:
    return Argument(str(port.type), port.array.shape)


def refusal_of_host_module(path: Path) -> HwgenError:
    signature = read_signature(path)
    if signature.kernels:
        cause = (
            f"this host module holds no arithmetic: it calls {', '.join(signature.kernels)}, which is not in the file"
        )
    else:
        cause = "hwgen reads only the signature of a host module"
    return HwgenError(
        cause,
        f"'{signature.name}' takes {len(signature.arguments)} arguments:\n{signature}\n"
        f"Build the kernel from its TVMScript or from NumPy, and check it with --signature {path}.",
        Source(str(path)),
    )


def read_signature(path: Path) -> Signature:
    source = Source(str(path))
    try:
        from llvmlite import binding
    except ImportError:
        raise HwgenError("reading a host module needs llvmlite", 'Run: pip install ".[tvm]"', source) from None
    if not path.is_file():
        raise HwgenError(f"there is no file {path}")
    try:
        module = binding.parse_assembly(
            path.read_text(encoding="utf-8-sig", errors="replace"), binding.create_context()
        )
    except RuntimeError as error:
        found = re.search(r":(\d+):\d+: error: (.*)", str(error))
        where = Source(str(path), int(found[1]) if found else 0)
        raise HwgenError(f"this is not valid LLVM IR: {found[2] if found else error}", "", where) from None
    names = (variable.name for variable in module.global_variables)
    kernels = tuple(name.removeprefix(".tvm_func.") for name in names if name.startswith(".tvm_func."))
    for function in module.functions:
        tested = _comparisons(function)
        if arguments := _arguments(tested, source):
            return Signature(function.name, arguments, kernels)
    raise HwgenError("no function here checks its arguments as a TVM host module does", "", source)


def _arguments(tested: dict[_Path, int], source: Source) -> tuple[Argument, ...]:
    if not any(path[1:] == (_RANK, 0) for path in tested):
        return ()
    arguments = []
    for n in range(tested.get(_COUNT, 0)):
        rank, kind, bits = (tested.get((n * _WORD, field, 0)) for field in (_RANK, _KIND, _BITS))
        if rank is None or not 0 <= rank <= 64 or kind not in _KINDS or bits is None:
            raise HwgenError(f"argument {n} is not checked as a tensor of a known type", "", source)
        shape = tuple(tested.get((n * _WORD, _SHAPE, axis * _WORD, 0)) for axis in range(rank))
        arguments.append(Argument(f"{_KINDS[kind]}{bits}", shape))
    return tuple(arguments)


def _comparisons(function: Any) -> dict[_Path, int]:
    """The constant that each value is first compared with."""
    parameters = list(function.arguments)
    if len(parameters) < 3:
        return {}
    paths: dict[Any, _Path] = {parameters[0]: (0,), parameters[2]: _COUNT}
    tested: dict[_Path, int] = {}
    for instruction in (instruction for block in function.blocks for instruction in block.instructions):
        first, *rest = [*instruction.operands] or [None]
        if (path := paths.get(first)) is None or not all(x.value_kind.name == "constant_int" for x in rest):
            continue
        numbers = [operand.get_constant_value(signed_int=True) for operand in rest]
        match instruction.opcode:
            case "bitcast" | "trunc" | "sext" | "zext":
                paths[instruction] = path
            case "load":
                paths[instruction] = (*path, 0)
            case "getelementptr" if numbers:
                paths[instruction] = (*path[:-1], path[-1] + _offset(instruction, path, numbers))
            case "icmp" if re.search(r"icmp (eq|ne)\b", str(instruction)):
                tested.setdefault(path, numbers[0])
    return tested


def _offset(instruction: Any, path: _Path, indices: list[int]) -> int:
    if len(path) == 2 and len(indices) > 1 and 0 <= indices[1] < len(_FIELDS):
        return _FIELDS[indices[1]] + sum(indices[2:])
    return indices[0] * (1 if re.search(r"getelementptr[a-z ]* i8,", str(instruction)) else _WORD)
