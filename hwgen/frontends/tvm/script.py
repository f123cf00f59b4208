"""A TVMScript function, in its block or its lowered form, as a loop nest. It is parsed and never run."""

from __future__ import annotations

import ast
import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hwgen.errors import HwgenError, Source
from hwgen.frontends.loops import polyhedra
from hwgen.frontends.loops.arithmetic import INT32, Typed
from hwgen.frontends.loops.nest import Buffer, Loops, Nest, Read, Statement, Terminal, check_count
from hwgen.frontends.tvm.bindings import inline_bindings
from hwgen.frontends.tvm.expressions import Expressions, Scope, argument, callee, elements, keyword
from hwgen.frontends.tvm.intrinsics import Literal
from hwgen.ir import ops
from hwgen.ir.expr import Expr, Var
from hwgen.ir.types import FLOAT32, TYPES
from hwgen.options import Options

_IGNORED = ("func_attr", "attr", "reads", "writes", "block_attr", "sblock_attr", "assume", "evaluate")
_LOOPS = ("range", "serial", "parallel", "vectorized", "unroll", "thread_binding")
_BUFFERS = ("Buffer", "decl_buffer", "alloc_buffer", "sblock_alloc_buffer", "allocate")
_MAX_NESTING = 64


def read_script(text: str, path: Path, options: Options) -> Nest:
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise HwgenError(
            f"this is not valid TVMScript: {error.msg}", "", Source(str(path), error.lineno or 0)
        ) from None
    except (RecursionError, MemoryError, ValueError):
        raise HwgenError("this is not text, or is nested too deeply to parse", "", Source(str(path))) from None
    functions = {
        node.name: node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef) and "prim_func" in map(callee, node.decorator_list)
    }
    if not functions:
        raise HwgenError("there is no @T.prim_func", "", Source(str(path)))
    if options.top not in functions and (options.top or len(functions) > 1):
        cause = f"there is no function '{options.top}'" if options.top else f"the file holds {len(functions)} functions"
        raise HwgenError(cause, f"Choose one with --top: {', '.join(functions)}.", Source(str(path)))
    function = functions[options.top or next(iter(functions))]
    name = path.stem if function.name == "main" else function.name
    return _Reader(Expressions(text, path)).read(function, name, options)


@dataclass(frozen=True)
class _Place:
    """Where a statement stands."""

    scope: Scope
    loops: tuple[Var, ...] = ()
    guard: Expr = ops.TRUE
    chosen: Expr = ops.TRUE  # the conditions around it that depend on data
    starting: Expr = ops.TRUE  # every reduction variable of its block is at its first value

    def inside(self) -> _Place:
        return replace(self, scope=self.scope.new_child())


class _Reader:
    def __init__(self, expressions: Expressions):
        self._read = expressions
        self._loops = Loops()
        self._parameters: dict[str, Buffer | None] = {}
        self._statements: list[Statement] = []
        self._bindings: set[Buffer] = set()
        self._sizes: dict[str, Typed] = {}

    def read(self, function: ast.FunctionDef, name: str, options: Options) -> Nest:
        source = self._read.source(function)
        used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        for size, given in options.defines.items():
            if size not in used or not re.fullmatch(r"-?[0-9]{1,18}", given):
                raise HwgenError(f"-D {size}={given} must give an integer to a size of '{function.name}'", "", source)
            self._sizes[size] = Literal.of(int(given))
        place = _Place(ChainMap({}, dict(self._sizes)))
        for parameter in function.args.args:
            self._parameter(parameter, place)
        self._body(function.body, place)
        if unmatched := [name for name, buffer in self._parameters.items() if buffer is None]:
            raise HwgenError(f"the parameter '{unmatched[0]}' has no shape", "Give it one with T.match_buffer.", source)
        written = {statement.buffer.storage or statement.buffer for statement in self._statements}
        inputs, outputs = [], []
        for buffer in filter(None, self._parameters.values()):
            shape = buffer.shape or ()
            terminal = Terminal(buffer, (0,) * len(shape), shape, tuple(range(len(shape))), source)
            inputs.append(replace(terminal, optional=buffer in written))
            outputs += [terminal] if buffer in written else []
        if not outputs:
            raise HwgenError(f"'{function.name}' writes none of its parameters, so it has no output", "", source)
        if len({terminal.buffer.name for terminal in inputs}) < len(inputs):
            raise HwgenError("two parameters have one name", "", source)
        statements = inline_bindings(self._statements, self._bindings)
        return Nest(name, tuple(inputs), tuple(statements), tuple(outputs), False, self._loops.starts)

    def _parameter(self, parameter: ast.arg, place: _Place) -> None:
        name, kind = parameter.arg, parameter.annotation
        if isinstance(kind, ast.Subscript):  # the older `T.Buffer[shape, type]`
            kind = ast.copy_location(ast.Call(kind.value, elements(kind.slice), []), kind)
        if isinstance(kind, ast.Call) and callee(kind) == "Buffer":
            place.scope[name] = self._parameters[name] = self._buffer(name, kind, place)
        elif kind and callee(kind) in TYPES and name not in self._sizes:
            scalar = self._parameters[name] = Buffer(name, TYPES[callee(kind)], ())
            place.scope[name] = Typed(Read(scalar, ()), scalar.type)
        elif name not in self._sizes:
            self._parameters[name] = None

    def _buffer(self, name: str, call: ast.Call, place: _Place, first: int = 0) -> Buffer:
        shape = argument(call, first, "extents" if callee(call) == "allocate" else "shape")
        kind, data = argument(call, first + 1, "dtype"), keyword(call, "data")
        strides, offset = keyword(call, "strides"), keyword(call, "elem_offset")
        if shape is None:
            raise self._read.refusal(call)
        buffer = Buffer(name, self._read.type(kind) if kind else FLOAT32, self._read.shape(shape, place.scope))
        if (strides and elements(strides)) or (offset and self._read.integer(offset, place.scope)):
            raise self._read.error(call, f"'{name}' has strides or an offset", "Only compact buffers are supported.")
        return self._view(buffer, self._read.buffer(data, place.scope), call) if data else buffer

    def _view(self, buffer: Buffer, viewed: Buffer, call: ast.Call) -> Buffer:
        storage = viewed.storage or viewed
        if storage.type == TYPES["bool"] and buffer.type == TYPES["int8"]:  # how lowering stores truth values
            buffer = replace(buffer, type=storage.type)
        if storage in self._parameters.values() and storage.type != buffer.type:
            raise self._read.error(call, f"'{buffer}' views the {storage.type} parameter '{storage}' as {buffer.type}")
        return replace(buffer, storage=storage)

    def _body(self, body: Sequence[ast.stmt], place: _Place) -> None:
        if len(place.scope.maps) > _MAX_NESTING:
            raise self._read.error(body[0], f"statements are nested more than {_MAX_NESTING} deep")
        for statement in body:
            place = self._statement(statement, place) or place

    def _statement(self, node: ast.stmt, place: _Place) -> _Place | None:
        """Read a statement. The result is where the following ones stand, if it changes that."""
        match node:
            case ast.Pass() | ast.Assert() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr(value=ast.Call(args=[test]) as call) if callee(call) == "where":
                return self._under(place, self._condition(test, place))
            case ast.Expr(value=ast.Call() as call) if callee(call) in _IGNORED:
                if callee(call) == "evaluate":
                    self._read.value(call.args[0] if call.args else call, place.scope)
            case ast.Assign(targets=[ast.Subscript() as target], value=value):
                self._store(target, value, place)
            case ast.AugAssign(target=ast.Subscript() as target, op=op, value=value):
                self._store(target, ast.copy_location(ast.BinOp(target, op, value), node), place)
            case ast.Assign(targets=[names], value=value):
                self._check_not_updated(names, value, place)
                return self._assign(names, value, place)
            case ast.AnnAssign(target=ast.Name(id=name), annotation=kind, value=ast.expr() as value):
                place.scope[name] = self._bound(
                    name, self._read.value(value, place.scope).to(self._read.type(kind)), node, place
                )
            case ast.For(target=names, iter=ast.Call() as call, body=body, orelse=[]):
                self._body(body, self._enter(names, call, place.inside()))
            case ast.If(test=test, body=body, orelse=otherwise):
                condition = self._condition(test, place)
                self._body(body, self._under(place.inside(), condition))
                self._body(otherwise, self._under(place.inside(), ops.not_(condition)))
            case ast.With(items=[ast.withitem(context_expr=ast.Call() as call, optional_vars=name)], body=body):
                self._body(body, self._open(call, name, place.inside()))
            case _:
                raise self._read.refusal(node)
        return None

    def _check_not_updated(self, names: ast.expr, value: ast.expr, place: _Place) -> None:
        """A name is bound and not assigned, so the value outside the loop or the `if` would stay as it was."""
        name = names.id if isinstance(names, ast.Name) else ""
        is_outer = name not in self._sizes and isinstance(place.scope.parents.get(name), Typed)
        if is_outer and not callee(value).startswith("axis."):
            cause = f"'{name}' gets its value outside this statement's body, and a name cannot be updated"
            raise self._read.error(names, cause, "Keep it in a buffer of one element, or use another name.")

    def _open(self, call: ast.Call, name: ast.expr | None, place: _Place) -> _Place:
        match callee(call), call.args:
            case "block" | "sblock", _:
                return replace(place, starting=ops.TRUE)
            case "init", []:
                return self._under(place, place.starting)
            case "attr" | "Assert", _:
                return place
            case "LetStmt", [value] if name:
                return self._assign(name, value, place)
            case kind, _ if name and kind in _BUFFERS:
                return self._assign(name, call, place)
        raise self._read.refusal(call)

    def _condition(self, test: ast.expr, place: _Place) -> Expr:
        truth = self._read.value(test, place.scope).to(TYPES["bool"])
        return self._bound("condition", truth, test, place).expr

    def _under(self, place: _Place, condition: Expr) -> _Place:
        if polyhedra.is_affine(condition):
            return replace(place, guard=place.guard & condition)
        return replace(place, chosen=place.chosen & condition)

    def _names(self, node: ast.expr, count: int) -> list[str]:
        names = [name.id for name in elements(node) if isinstance(name, ast.Name)]
        if not len(names) == len(elements(node)) == count:
            raise self._read.error(node, f"expected {count} names, found '{self._read.brief(node)}'")
        return names

    def _enter(self, names: ast.expr, call: ast.Call, place: _Place) -> _Place:
        bounds = [
            bound for bound in call.args if not (isinstance(bound, ast.Constant) and isinstance(bound.value, str))
        ]
        if callee(call) == "grid":
            ranges = [elements(bound) for bound in bounds]
        else:
            ranges = [bounds] if callee(call) in _LOOPS else [[]]
        if not all(len(limits) in (1, 2) for limits in ranges) or keyword(call, "step"):
            raise self._read.refusal(call)
        for name, limits in zip(self._names(names, len(ranges)), ranges, strict=True):
            first, end = [ops.ZERO, *(self._read.index(limit, place.scope) for limit in limits)][-2:]
            if not polyhedra.is_affine(first, end):
                raise self._read.error(call, f"the bounds of '{name}' depend on data, or are not affine")
            with polyhedra.bounded_effort(self._read.source(call)):
                steps = polyhedra.span(end - first)[1]
            offset = first.lo if not first.free else 0
            loops, value = self._loops.enter(place.loops, name, offset, offset + steps, self._read.source(call))
            value += first - offset
            place.scope[name] = _index(value)
            place = replace(place, loops=loops, guard=place.guard & ops.lt(value, end))
        return place

    def _assign(self, names: ast.expr, value: ast.expr, place: _Place) -> _Place:
        scope, kind = place.scope, callee(value)
        if isinstance(value, ast.Tuple):
            for name, part in zip(self._names(names, len(value.elts)), value.elts, strict=True):
                place = self._assign(ast.copy_location(ast.Name(name), names), part, place)
            return place
        if isinstance(value, ast.Call) and kind.startswith("axis."):
            return self._axes(names, value, place)
        (name,) = self._names(names, 1)
        match value:
            case ast.Call() if kind in _BUFFERS:
                scope[name] = self._buffer(name, value, place)
            case ast.Call(func=ast.Attribute(value=viewed), args=extents) if kind == "view":
                whole = self._read.buffer(viewed, scope)
                shape = self._read.shape(ast.copy_location(ast.Tuple(extents), value), scope)
                scope[name] = self._view(Buffer(name, whole.type, shape), whole, value)
            case ast.Call(args=[ast.Name(id=handle), *_]) if kind == "match_buffer" and handle in self._parameters:
                scope[name] = self._parameters[handle] = self._buffer(name, value, place, first=1)
            case ast.Call(args=[]) if kind in TYPES:
                pass  # declares a size, which -D gives, or a name that T.Let binds
            case _:
                scope[name] = self._bound(name, self._read.value(value, scope), value, place)
        return place

    def _axes(self, names: ast.expr, call: ast.Call, place: _Place) -> _Place:
        """Bind a block's variables."""
        match callee(call), call.args:
            case "axis.remap", [ast.Constant(value=str(kinds)), listed] if len(kinds) == len(elements(listed)):
                values = [self._read.index(loop, place.scope) for loop in elements(listed)]
                firsts = [ops.as_expr(value.lo) for value in values]
            case kind, [domain, loop] if kind != "axis.remap":
                kinds = "R" if kind in ("axis.reduce", "axis.R") else "S"
                values = [self._read.index(loop, place.scope)]
                firsts = [
                    self._read.index(elements(domain)[0], place.scope) if len(elements(domain)) == 2 else ops.ZERO
                ]
            case _:
                raise self._read.refusal(call)
        for name, kind, value, first in zip(self._names(names, len(values)), kinds, values, firsts, strict=True):
            place.scope[name] = self._bound(name, _index(value), call, place)
            if kind == "R":
                place = replace(place, starting=place.starting & ops.eq(value, first))
        return place

    def _bound(self, name: str, value: Typed, node: ast.AST, place: _Place) -> Typed:
        """A value under a name. One that reads buffers is stored, since they may change before it is used."""
        if value.expr.is_index:
            return value
        cell = Read(Buffer(name, value.type, ()), ())
        self._bindings.add(cell.buffer)
        self._emit(Statement(place.loops, cell, value.expr, self._read.source(node), place.guard))
        return Typed(cell, value.type)

    def _store(self, target: ast.Subscript, node: ast.expr, place: _Place) -> None:
        source, loops = self._read.source(target), place.loops
        widths = (self._read.vector_width(index, place.scope) for index in elements(target.slice))
        if (width := next(filter(None, widths), 1)) > 1:
            loops, _ = self._loops.enter(loops, "lane", 0, width, source)
            self._read.lane = loops[-1]
        cell = self._read.access(target, place.scope)
        value = self._read.value(node, place.scope).to(cell.buffer.type).expr
        self._read.lane = None
        self._emit(Statement(loops, cell, ops.select(place.chosen, value, cell), source, place.guard))

    def _emit(self, statement: Statement) -> None:
        self._statements.append(statement)
        check_count(len(self._statements), statement.source)


def _index(value: Expr) -> Typed:
    return Typed(value, INT32 if INT32.lo <= value.lo and value.hi <= INT32.hi else TYPES["int64"])
