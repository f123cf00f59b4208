"""Element types for the traces of release 0.11, which records none.

Only BH_IDENTITY converts, so the arrays that meet in any other instruction have one type. The array that a
BH_IDENTITY starts takes its type from those that it meets, or else from their constants.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from hwgen.errors import HwgenError
from hwgen.frontends.bohrium import opcodes
from hwgen.frontends.bohrium.instructions import Base, Constant, Instruction

BOOL, INT64, UINT64, FLOAT64 = map(np.dtype, ("bool", "int64", "uint64", "float64"))
_COUNTING = ("ADD", "SUBTRACT", "DIVIDE", "NEGATIVE")
_REAL = ("SQRT", "EXP", "LOG", "TANH", "FLOOR", "CEIL", "TRUNC", "RINT")


def _alike(instruction: Instruction) -> list[Base]:
    """The bases that must share a type."""
    reads = instruction.reads[:1] if instruction.opcode == "GATHER" else instruction.reads
    if instruction.opcode == "IDENTITY":
        return []
    return [view.base for view in reads] + [instruction.target.base] * (instruction.opcode not in opcodes.BOOLEAN)


class Types:
    """Decides each base's type at its first write."""

    def __init__(
        self,
        instructions: Sequence[Instruction],
        inputs: Sequence[Base],
        given: Mapping[str, np.dtype],
        default: np.dtype | None,
    ):
        self.default, self.has_inputs = default, bool(inputs)
        self.guessed: list[Base] = []
        self._uses: dict[Base, list[Instruction]] = {}
        self._known: dict[Base, np.dtype] = {}
        for instruction in instructions:
            for view in (instruction.target, *instruction.reads):
                if (dtype := given.get(view.base.name) if view.base.dtype is None else view.base.dtype) is not None:
                    self._known[view.base] = dtype
            for base in _alike(instruction):
                self._uses.setdefault(base, []).append(instruction)
        for base in inputs:
            dtype = given.get(base.name, default) if base.dtype is None else base.dtype
            if dtype is None:
                cause = f"the trace does not record the type of its input {base.name}"
                raise HwgenError(cause, "Give the inputs' type, as in -D dtype=float32.")
            self._known[base] = dtype

    def __getitem__(self, base: Base) -> np.dtype:
        return self._known[base]

    def written(self, instruction: Instruction, computed: np.dtype) -> np.dtype:
        """The type of the base that `instruction` writes, where NumPy's result would be of type `computed`."""
        base = instruction.target.base
        if base not in self._known:
            self._known[base] = self._converted(instruction, computed) if instruction.opcode == "IDENTITY" else computed
        return self._known[base]

    def of_fill(self, constant: Constant) -> np.dtype:
        """The likeliest type of an array that starts as this constant."""
        if isinstance(constant.type, np.dtype):
            return constant.type
        if self.default is not None and self.default.kind in ("u" if constant.type == "unsigned" else "if"):
            return self.default
        return constant.widest

    def _converted(self, identity: Instruction, source: np.dtype) -> np.dtype:
        group, meetings = [identity.target.base], dict[Instruction, None]()
        seen = set(group)
        for base in group:
            for instruction in self._uses.get(base, ()):
                meetings[instruction] = None
                group += [other for other in dict.fromkeys(_alike(instruction)) if other not in seen]
                seen.update(_alike(instruction))
        for base in group:
            if base in self._known and self._known[base] != BOOL:
                return self._known[base]

        constants = [
            n for m in meetings if m.opcode not in opcodes.SWEEPS for n in m.operands if isinstance(n, Constant)
        ]
        for constant in constants:
            if isinstance(constant.type, np.dtype):
                return constant.type
        fill, used_by = identity.operands[0], {meeting.opcode for meeting in meetings}
        vague_fill = isinstance(fill, Constant) and isinstance(fill.type, str)
        is_flag = vague_fill and used_by and all(opcode.startswith("LOGICAL") for opcode in used_by)
        dtype = BOOL if is_flag else self._likely(source, constants, used_by)
        if dtype != source or constants or vague_fill:
            self.guessed.append(identity.target.base)
        return dtype

    def _likely(self, source: np.dtype, constants: list[Constant], used_by: set[str]) -> np.dtype:
        """An integer constant tells the sign but not the width, and an opcode less than that."""
        if constants:
            widest = constants[0].widest
            return next((n for n in (source, self.default) if n is not None and n.kind == widest.kind), widest)
        if self.default is not None and not self.has_inputs:
            return self.default
        if source.kind != "f" and used_by.intersection(_REAL):
            return FLOAT64
        if source == BOOL and used_by.intersection(_COUNTING):
            return INT64
        return UINT64 if source == BOOL and "ADD_REDUCE" in used_by else source  # as Bohrium counts true values
