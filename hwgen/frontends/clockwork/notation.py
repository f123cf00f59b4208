"""The notation of index strings and of Halide's comments.

A comment is not C++ (`a$1.stencil`, `(uint16)3`), and a sum over a large window is hundreds of brackets deep.
So text is turned into postfix steps, which need no recursion to evaluate.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hwgen.errors import HwgenError, Source
from hwgen.frontends.loops import polyhedra
from hwgen.frontends.loops.arithmetic import COMPARISONS, OPERATORS
from hwgen.ir import ops
from hwgen.ir.expr import Const, Expr

MAX_TOKENS = 100_000

_TOKEN = re.compile(
    r"""\(\s*(?P<type>u?int\d+|bool)\s*\)
      | (?P<number>\d[\w.]*)
      | (?P<name>(?:[^\W\d]|\$)[\w$.]*)\s*(?P<opens>[(\[])?
      | (?P<symbol><<|>>|[<>=!]=|&&|\|\||\S)""",
    re.VERBOSE,
)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_CLOSERS = {"group": ")", "call": ")", "table": "]"}


@dataclass(frozen=True)
class Step:
    kind: str  # "number", "name", "prefix", "operator", "call" or "table"
    text: str
    arity: int = 0


def parse(text: str, source: Source) -> list[Step]:
    """The steps of one or more expressions with commas between."""

    def refuse(problem: str) -> HwgenError:
        return HwgenError(f"cannot read '{text if len(text) < 80 else text[:77] + '...'}': {problem}", "", source)

    steps: list[Step] = []
    waiting: list[Step] = []

    def flush(level: int) -> None:
        while (
            waiting
            and waiting[-1].kind not in _CLOSERS
            and _PRECEDENCE.get(waiting[-1].text, 0) + (len(_LEVELS) if waiting[-1].kind == "prefix" else 0) >= level
        ):
            steps.append(waiting.pop())

    wants_value = True
    for count, token in enumerate(_TOKEN.finditer(text)):
        symbol = token["symbol"]
        if count > MAX_TOKENS:
            raise refuse(f"it has more than {MAX_TOKENS:,} parts")
        if wants_value:
            if token["type"] or symbol in ("-", "!"):
                waiting.append(Step("prefix", token["type"] or symbol, 1))
            elif token["opens"]:
                waiting.append(Step("call" if token["opens"] == "(" else "table", token["name"], 1))
            elif symbol == "(":
                waiting.append(Step("group", symbol, 1))
            elif symbol == ")" and waiting and waiting[-1].kind == "call" and waiting[-1].arity == 1:
                steps.append(Step("call", waiting.pop().text, 0))
                wants_value = False
            elif token["name"] or re.fullmatch(r"[0-9]{1,20}", token["number"] or ""):
                steps.append(Step("name" if token["name"] else "number", token["name"] or token["number"]))
                wants_value = False
            else:
                raise refuse(f"expected an integer or a name, found '{token[0]}'")
        elif symbol in _PRECEDENCE:
            flush(_PRECEDENCE[symbol])
            waiting.append(Step("operator", symbol, 2))
            wants_value = True
        else:
            flush(0)
            if symbol == "," and (not waiting or waiting[-1].kind != "group"):
                waiting[-1:] = [Step(step.kind, step.text, step.arity + 1) for step in waiting[-1:]]
                wants_value = True
            elif waiting and symbol == _CLOSERS[waiting[-1].kind]:
                closed = waiting.pop()
                steps += [] if closed.kind == "group" else [closed]
            else:
                raise refuse(f"'{token[0].strip()}' is out of place")
    flush(0)
    if wants_value or waiting:
        raise refuse("it ends too soon")
    return steps


def pop(stack: list, count: int) -> list:
    taken = stack[len(stack) - count :]
    del stack[len(stack) - count :]
    return taken


_INDEX_OPERATORS = COMPARISONS | OPERATORS | {"/": ops.floordiv, "%": ops.mod, ">>": ops.shr}


def read_indices(text: str, variables: Mapping[str, Expr], source: Source) -> list[Expr]:
    """An index string's values. Division rounds down."""
    stack: list[Expr] = []
    for step in parse(text, source):
        operands = pop(stack, step.arity)
        match step.kind, step.text, operands:
            case "number", digits, _:
                value: Expr = ops.const(int(digits))
            case "name", name, _:
                if name not in variables:
                    raise HwgenError(f"the index '{text}' uses '{name}', which is no loop around this op", "", source)
                value = variables[name]
            case "prefix", "-" | "!", [a]:
                value = -a if step.text == "-" else ops.eq(a, 0)
            case "call", "floor" | "int32", [a]:
                value = a
            case "call", "abs", [a]:
                value = ops.absolute(a)
            case "call", "select", [test, a, b]:
                value = ops.select(ops.ne(test, 0), a, b)
            case "operator", "&&" | "||", [a, b]:
                value = OPERATORS[step.text[0]](ops.ne(a, 0), ops.ne(b, 0))
            case "operator", "/" | "%", [_, Const(value=0)]:
                raise HwgenError(f"the index '{text}' divides by zero", "", source)
            case ("operator", symbol, [a, b]) | ("call", "min" | "max" as symbol, [a, b]) if symbol in _INDEX_OPERATORS:
                value = _INDEX_OPERATORS[symbol](a, b)
            case _:
                raise HwgenError(f"the index '{text}' cannot use '{step.text}' in this way", _AFFINE, source)
        if value.type.bits > 64:
            raise HwgenError(f"the index '{text}' overflows", "", source)
        stack.append(value)
    if not polyhedra.is_affine(*stack):
        raise HwgenError(f"the index '{text}' is not affine", _AFFINE, source)
    return stack


_AFFINE = "An index may add loop variables, multiply or divide them by constants, and use %, min, max and select."
