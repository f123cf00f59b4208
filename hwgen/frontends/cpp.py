"""Read C++ with tree-sitter: functions, calls, literals and constant expressions. Nothing is compiled or run.

Text around the functions, such as a web page's menus, is ignored.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from hwgen import limits
from hwgen.errors import HwgenError, Source

MAX_DEPTH = 200  # of a constant expression
Number = int | float

_LANGUAGE = Language(tree_sitter_cpp.language())
_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})[ul]*")
_FLOAT = re.compile(r"([-+]?(?:(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+))[fl]?")


def _divide(a: Number, b: Number) -> Number:
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATORS: dict[str, Callable[..., Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "<<": lambda a, b: a << min(b, 64),
    ">>": operator.rshift,
}


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def brief(node: Node) -> str:
    """A node's text, short enough for a message."""
    words = " ".join(text(node).split())
    return words if len(words) <= 60 else words[:57] + "..."


def parts(node: Node) -> list[Node]:
    """A node's named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"]


def find(node: Node, *types: str) -> Iterator[Node]:
    """The nodes of these types at or below `node`, in the file's order."""
    stack = [node]
    while stack:
        current = stack.pop()
        if current.type in types:
            yield current
        stack.extend(reversed(current.named_children))


def declared_name(declarator: Node | None) -> str:
    """'x', for `x`, `*x`, `&x`, `x[4]`, `x = 1` or `x(int a)`. Empty where there is no name."""
    while declarator is not None and not declarator.type.endswith("identifier"):
        declarator = declarator.child_by_field_name("declarator") or next(iter(parts(declarator)), None)
    return "" if declarator is None else text(declarator)


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # without `const`, `*` and `&`
    default: Node | None


@dataclass(frozen=True)
class Function:
    name: str
    returns: str
    parameters: tuple[Parameter, ...]
    body: Node
    node: Node


@dataclass(frozen=True)
class Call:
    name: str  # 'f', for `f()`, `a.f()`, `a->f()`, `std::f()` and `f<1>()`
    receiver: Node | None  # the `a` of `a.f()` and `a->f()`
    arguments: tuple[Node, ...]
    node: Node

    @staticmethod
    def of(node: Node) -> "Call | None":
        callee, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if node.type != "call_expression" or callee is None or arguments is None:
            return None
        receiver = None
        if callee.type == "field_expression":
            receiver, callee = callee.child_by_field_name("argument"), callee.child_by_field_name("field") or callee
        while (inner := callee.child_by_field_name("name")) is not None:
            callee = inner
        return Call(text(callee), receiver, tuple(parts(arguments)), node)


def calls(node: Node) -> list[Call]:
    """Every call at or below `node`, in the file's order. Those in comments do not count."""
    return [call for found in find(node, "call_expression") if (call := Call.of(found))]


def _function(node: Node) -> Function | None:
    declarator, body, returns = (node.child_by_field_name(field) for field in ("declarator", "body", "type"))
    signature = declarator and next(find(declarator, "function_declarator"), None)
    listed = signature and signature.child_by_field_name("parameters")
    if signature is None or listed is None or body is None:
        return None
    parameters = tuple(
        Parameter(
            declared_name(item.child_by_field_name("declarator")), text(kind), item.child_by_field_name("default_value")
        )
        for item in parts(listed)
        if (kind := item.child_by_field_name("type")) is not None and text(item) != "void"
    )
    return Function(declared_name(signature), text(returns) if returns else "", parameters, body, node)


class CppFile:
    def __init__(self, path: Path):
        self.path = path
        limits.check_source(path)
        self.text = path.read_text(encoding="utf-8-sig", errors="replace")
        self.root = Parser(_LANGUAGE).parse(self.text.encode()).root_node
        self.functions = [found for node in find(self.root, "function_definition") if (found := _function(node))]

    def source(self, node: Node) -> Source:
        return Source(str(self.path), node.start_point[0] + 1)

    def error(self, node: Node, cause: str, remedy: str = "") -> HwgenError:
        return HwgenError(cause, remedy, self.source(node))

    def function(self, name: str) -> Function | None:
        """The first function of that name."""
        return next((function for function in self.functions if function.name == name), None)

    def check_syntax(self, node: Node) -> None:
        """Refuse a function that did not parse, since part of it would go unread."""
        if not node.has_error:
            return
        while not node.is_error and (broken := next((c for c in node.children if c.has_error), None)) is not None:
            node = broken
        problem = f"'{node.type}' is missing" if node.is_missing else f"cannot make sense of '{brief(node)}'"
        raise self.error(node, f"this is not valid C++: {problem}")

    def field(self, node: Node, name: str) -> Node:
        if (child := node.child_by_field_name(name)) is None:
            raise self.error(node, f"'{brief(node)}' has no {name}")
        return child

    def string(self, node: Node) -> str:
        """The text of a string literal, or of several side by side."""
        if node.type not in ("string_literal", "concatenated_string"):
            raise self.error(node, f"expected a string literal, found '{brief(node)}'")
        pieces = find(node, "string_content", "escape_sequence")
        return "".join(text(piece)[1:] if piece.type == "escape_sequence" else text(piece) for piece in pieces)

    def number(self, node: Node) -> Number:
        """The value of a number literal."""
        spelled = text(node).lower().replace("'", "")
        if match := _INTEGER.fullmatch(spelled):
            sign, digits = match.groups()
            return int(sign + digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        if match := _FLOAT.fullmatch(spelled):
            return float(match[1])
        raise self.error(node, f"cannot read the number '{brief(node)}'")

    def constant(self, node: Node, known: Mapping[str, Number] | None = None, depth: int = 0) -> Number:
        """The value of arithmetic on literals and on the `known` names. Integer division truncates, as in C."""
        if depth > MAX_DEPTH:
            raise self.error(node, f"the expression is nested more than {MAX_DEPTH} deep")

        def value(child: Node) -> Number:
            return self.constant(child, known, depth + 1)

        symbol = text(found) if (found := node.child_by_field_name("operator")) else ""
        match node.type:
            case "number_literal":
                return self.number(node)
            case "true" | "false":
                return int(node.type == "true")
            case "identifier" if known and text(node) in known:
                return known[text(node)]
            case "parenthesized_expression" if len(parts(node)) == 1:
                return value(parts(node)[0])
            case "cast_expression":
                inner = value(self.field(node, "value"))
                return float(inner) if text(self.field(node, "type")) in ("float", "double") else int(inner)
            case "unary_expression" if symbol in ("+", "-"):
                return value(self.field(node, "argument")) * (-1 if symbol == "-" else 1)
            case "binary_expression" if symbol in _OPERATORS:
                left, right = value(self.field(node, "left")), value(self.field(node, "right"))
                try:
                    result = _OPERATORS[symbol](left, right)
                except (ArithmeticError, TypeError, ValueError):
                    raise self.error(node, f"{left} {symbol} {right} has no value") from None
                if not abs(result) < 2**64:
                    raise self.error(node, f"'{brief(node)}' overflows")
                return result
        raise self.error(node, f"'{brief(node)}' is not a constant that is known here")

    def integer(self, node: Node, known: Mapping[str, Number] | None = None) -> int:
        value = self.constant(node, known)
        if not isinstance(value, int):
            raise self.error(node, f"expected an integer, but '{brief(node)}' is {value}")
        return value
