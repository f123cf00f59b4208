"""TVM: kernels in TVMScript, and the signatures of host modules."""

import re
from pathlib import Path

from hwgen.errors import HwgenError, Source
from hwgen.frontends.loops.nest import Nest
from hwgen.frontends.loops.stages import import_nest
from hwgen.frontends.tvm.script import read_script
from hwgen.frontends.tvm.signature import refusal_of_host_module
from hwgen.ir.program import Program
from hwgen.options import Options

MAX_BYTES = 16 << 20


def read(path: Path, options: Options) -> Program:
    return import_nest(read_nest(path, options))


def read_nest(path: Path, options: Options) -> Nest:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise HwgenError(f"the file has {size:,} bytes, and the limit is {MAX_BYTES:,}", "", Source(str(path)))
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.search(r"^[ \t]*define [^\n]*@", text, re.MULTILINE):
        raise refusal_of_host_module(path)
    return read_script(text, path, options)
