"""Clockwork programs: loops and addresses from a `prog` function's calls, arithmetic from its header or comments."""

from pathlib import Path

from hwgen.frontends.clockwork.calls import read_prog
from hwgen.frontends.clockwork.operations import Translator
from hwgen.frontends.clockwork.ports import input_terminals, output_terminals
from hwgen.frontends.cpp import CppFile
from hwgen.frontends.loops.nest import Nest
from hwgen.frontends.loops.stages import import_nest
from hwgen.ir.program import Program
from hwgen.options import Options


def read(path: Path, options: Options) -> Program:
    return import_nest(read_nest(path, options))


def read_nest(path: Path, options: Options) -> Nest:
    prog = read_prog(CppFile(path), options)
    translator = Translator(prog, path)
    statements = tuple(map(translator.statement, prog.ops))
    inputs, outputs = input_terminals(prog, translator.buffers), output_terminals(prog, translator.buffers)
    return Nest(prog.name, inputs, statements, outputs, True, prog.loops.starts, translator.finish())
