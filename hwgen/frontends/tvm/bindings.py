"""Write named values out where they are used, so that a reduction through a name is still a reduction.

before: v = total[i] + x[i, k];  total[i] = v
after:  total[i] = total[i] + x[i, k]
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from hwgen.frontends.loops.nest import Buffer, Statement
from hwgen.ir.traverse import substitute


def inline_bindings(statements: Sequence[Statement], bindings: Collection[Buffer]) -> list[Statement]:
    """A name stays a buffer of its own only where what it read may be overwritten before its use."""
    result = list(statements)
    users: dict[Buffer, list[int]] = defaultdict(list)
    last_in = {loop: n for n, statement in enumerate(statements) for loop in statement.loops}
    for n, statement in enumerate(statements):
        for buffer in dict.fromkeys(read.buffer for read in statement.reads):
            users[buffer].append(n)
    kept = []
    for n, binding in enumerate(result):
        needed = binding.buffer not in bindings
        for user in () if needed else users[binding.buffer]:
            inner = result[user].loops[len(binding.loops) :]
            between = result[n + 1 : last_in[inner[0]] + 1 if inner else user]
            if {_storage(read.buffer) for read in binding.reads} & {_storage(other.buffer) for other in between}:
                needed = True
            else:
                result[user] = result[user].rewritten(partial(substitute, values={binding.target: binding.value}))
        kept += [binding] if needed else []
    return kept


def _storage(buffer: Buffer) -> Buffer:
    return buffer.storage or buffer
