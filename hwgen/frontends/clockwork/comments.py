"""An op's arithmetic from its `//store is:` comment, in Halide's notation: every operation wraps to its type."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hwgen.errors import HwgenError, Source
from hwgen.frontends.clockwork.notation import Step, parse, pop
from hwgen.frontends.loops.arithmetic import INT32, Typed, choose, combine
from hwgen.frontends.loops.nest import Read
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Operand
from hwgen.ir.traverse import find
from hwgen.ir.types import BOOL, Type

_SPELLINGS = {"/": "floordiv", "%": "floormod", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
              "shift_left": "<<", "shift_right": ">>", "min": "min", "max": "max"}  # fmt: skip
_TYPE = re.compile(r"(u?int)(1|8|16|32|64)")
_Key = tuple[Step, ...]


@dataclass(frozen=True)
class _Value(Typed):
    firmness: int = 2  # a type that is spelled out beats an array's, which beats a bare number's


class Comment:
    def __init__(self, text: str, source: Source):
        self.source = source
        target, equals, value = text.partition("=")
        if not equals:
            raise HwgenError("the comment has no '='", "", source)
        self.stored = _array_name(target.partition("(")[0].strip())
        self._steps = parse(value, source)
        # Each reference to an array, by the step that ends it, and the step that starts it.
        self._spans: dict[int, int] = {}
        starts: list[int] = []
        for n, step in enumerate(self._steps):
            starts.append(min([n, *pop(starts, step.arity)]))
            if step.kind == "call" and "." in step.text:
                self._spans = {end: start for end, start in self._spans.items() if end < starts[-1]} | {n: starts[-1]}
        if len(starts) != 1:
            raise HwgenError("the comment has several values", "", source)
        keys = (tuple(self._steps[start : end + 1]) for end, start in self._spans.items())
        self.references: dict[str, list[_Key]] = {}
        for key in dict.fromkeys(keys):
            self.references.setdefault(_array_name(key[-1].text), []).append(key)

    def bind(
        self, loads: Mapping[str, Sequence[Read]], variables: Mapping[str, Expr], before: Counter[str]
    ) -> tuple[dict[_Key, Read], bool]:
        """Each reference's load, and whether stale indices left only their order to go by."""
        bound: dict[_Key, Read] = {}
        guessed = False
        for array in dict.fromkeys([*loads, *self.references]):
            keys, reads = self.references.get(array, []), loads.get(array, [])
            by_index = {read.indices: read for read in reads}
            indices = [self._indices(key, variables) for key in keys]
            if set(indices) == set(by_index):
                bound |= {key: by_index[at] for key, at in zip(keys, indices, strict=True)}
            elif len(keys) == len(reads):
                # Halide numbers an array's loads through the program, and lists them sorted as text.
                listed = sorted(range(len(keys)), key=lambda n: str(before[array] + n + 1))
                bound |= {keys[n]: read for n, read in zip(listed, reads, strict=True)}
                guessed = True
            else:
                cause = f"the comment reads '{array}' at {len(keys)} places, but the op has {len(reads)} loads of it"
                raise HwgenError(cause, "", self.source)
        return bound, guessed

    def _indices(self, key: _Key, variables: Mapping[str, Expr]) -> tuple[Expr, ...]:
        def unknown(step: Step) -> _Value:
            return _Value(Operand(step.text, INT32), INT32)

        stack: list[_Value] = []
        for step in key[:-1]:
            operands = pop(stack, step.arity)
            inner = step.kind == "table" or (step.kind == "call" and "." in step.text)
            stack.append(unknown(step) if inner else self._apply(step, operands, variables))
        return tuple(value.expr for value in reversed(stack))

    def value(
        self, bound: Mapping[_Key, Read], variables: Mapping[str, Expr], type_of: Callable[[Read], Type]
    ) -> Typed:
        ends = {start: end for end, start in self._spans.items()}
        stack: list[_Value] = []
        n = 0
        while n < len(self._steps):
            if n in ends:
                read = bound[tuple(self._steps[n : ends[n] + 1])]
                stack.append(_Value(ops.cast(read, type_of(read)), type_of(read), 1))
            else:
                stack.append(self._apply(self._steps[n], pop(stack, self._steps[n].arity), variables))
            n = ends.get(n, n) + 1
        if unknown := find(Operand, [stack[0].expr]):
            raise HwgenError(f"the comment uses '{unknown[0].name}', which is no loop around the op", "", self.source)
        return stack[0]

    def _apply(self, step: Step, operands: list[_Value], variables: Mapping[str, Expr]) -> _Value:
        sides = operands[-2:] if step.text not in ("<<", ">>", "shift_left", "shift_right") else operands[:1]
        lead = max(sides, key=lambda value: (value.firmness, value.type.bits), default=None)
        type = lead.type if lead else INT32
        match step.kind, step.text, operands:
            case "number", digits, _:
                return _Value(ops.const(int(digits)), INT32, 0)
            case "name", name, _:
                return _Value(variables[name] if name in variables else Operand(name, INT32), INT32)
            case "table", name, _:
                raise HwgenError(f"the comment reads the table '{name}', but does not give its values", "", self.source)
            case _, name, [a] if name == "bool" or _TYPE.fullmatch(name):
                wanted = BOOL if name in ("bool", "uint1") else Type.of(name if name != "int1" else "int8")
                return _Value(a.to(wanted).expr, wanted)
            case "prefix", "-", [a]:
                return _Value(-a.expr if a.firmness == 0 else ops.cast(-a.expr, type), type, a.firmness)
            case "prefix", "!", [a]:
                result = Typed(ops.not_(a.truth), BOOL)
            case "call", "bitwise_not", [a]:
                result = Typed(ops.cast(-1 - a.expr, type), type)
            case "call", "likely" | "likely_if_innermost" | "floor", [a]:
                return a
            case "call", "abs", [a]:
                result = Typed(ops.absolute(a.expr), Type("uint", type.bits))
            case "call", "absd", [a, b]:
                result = Typed(ops.absolute(a.to(type).expr - b.to(type).expr), Type("uint", type.bits))
            case "call", "select", [test, a, b]:
                result = choose(test, a, b, type)
            case kind, symbol, [a, b] if kind == "operator" or symbol in _SPELLINGS:
                result = combine(_SPELLINGS.get(symbol, symbol), a, b, type)
            case _:
                raise HwgenError(f"the comment calls '{step.text}', which hwgen does not know", "", self.source)
        assert lead
        return _Value(result.expr, result.type, lead.firmness if result.type == type else 2)


def _array_name(spelled: str) -> str:
    return re.sub(r"[$.]", "_", spelled)
