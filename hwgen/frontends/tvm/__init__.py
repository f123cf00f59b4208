"""TVM: kernels in TVMScript, and the signatures of host modules."""

import re
from pathlib import Path

from hwgen.frontends.loops.nest import Nest
from hwgen.frontends.loops.stages import import_nest
from hwgen.frontends.tvm.script import read_script
from hwgen.frontends.tvm.signature import refusal_of_host_module
from hwgen.ir.program import Program
from hwgen.options import Options


def read(path: Path, options: Options) -> Program:
    return import_nest(read_nest(path, options))


def read_nest(path: Path, options: Options) -> Nest:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.search(r"^[ \t]*define [^\n]*@", text, re.MULTILINE):
        raise refusal_of_host_module(path)
    return read_script(text, path, options)
