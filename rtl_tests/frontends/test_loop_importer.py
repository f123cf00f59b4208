"""Random loop trees, which overwrite their arrays freely, against running them one statement at a time."""

import random
from collections import Counter

import numpy as np
import pytest

from hwgen.errors import HwgenError, Source
from hwgen.frontends.loops.nest import Buffer, Loops, Nest, Read, Statement, Terminal
from hwgen.frontends.loops.stages import import_nest
from hwgen.ir import ops
from hwgen.ir.traverse import substitute
from hwgen.ir.types import Type

from support.loop_tools import Unwritten, interpret, model, random_inputs

HERE = Source("random")


def random_nest(seed):
    rng = random.Random(seed)
    type = rng.choice([Type("uint", 8), Type("int", 8), Type("float", 32)])
    shapes = [(12,), (4, 6), (3, 4), (2,)]
    source, *scratch = (Buffer(name, type, rng.choice(shapes)) for name in ("source", "a", "b", "c"))
    loops, statements = Loops(), []

    def index(around, extent, storing):
        chosen = rng.sample(around, min(len(around), rng.choice([0, 1, 1, 1, 2, 2])))
        value = ops.ZERO
        for loop in chosen:
            value = value * rng.choice([loop.extent, loop.extent, 1, 2]) + loop
        value = rng.choice([value, value, value, value + 1, value // 2, value * 2, extent - 1 - value])
        if value.lo >= 0 and value.hi < extent:
            return value
        return value % extent if storing or rng.random() < 0.5 else ops.clamp(value, 0, extent - 1)

    def access(buffer, around, storing=False):
        return Read(buffer, tuple(index(around, extent, storing) for extent in buffer.shape))

    def store(around, target, value, guard=ops.TRUE):
        statements.append(Statement(around, target, ops.cast(value, type), HERE, guard))

    def statement(around, unrolled):
        target = access(rng.choice(scratch), around, storing=True)
        others = [buffer for buffer in (source, *scratch) if buffer is not target.buffer or rng.random() < 0.1]
        term = rng.choice([ops.add, ops.mul, lambda a, _: a])(
            access(rng.choice(others), around), access(source, around)
        )
        guard = ops.TRUE
        if around and rng.random() < 0.25:
            guard = rng.choice([ops.lt, ops.eq, ops.ne])(index(around, 6, True), rng.randrange(3))
        repeating = [loop for loop in around if loop not in target.free]
        if repeating and rng.random() < 0.3:
            first = ops.all_of(ops.eq(loop, 0) for loop in repeating[rng.randrange(len(repeating)) :])
            store(around, target, access(source, around), first)
        combine = rng.choice([None, None, ops.add, ops.add, ops.maximum])
        store(around, target, combine(target, term) if combine else term, guard)
        if around and rng.random() < 0.3:  # write the innermost loop out, as unrolling does
            rolled = statements.pop()
            for step in rng.sample(range(around[-1].extent), around[-1].extent):
                each = rolled.rewritten(lambda expr, step=step: substitute(expr, {around[-1]: step}))
                unrolled.append(Statement(around[:-1], each.target, each.value, HERE, each.guard))

    def body(around):
        unrolled = []
        for _ in range(rng.randint(1, 3 - bool(around))):
            if len(around) < 3 and rng.random() < 0.7 - 0.1 * len(around):
                body(loops.enter(around, "i", 0, rng.randint(2, 4), HERE)[0])
            else:
                statement(around, unrolled)
        statements.extend(unrolled)

    def terminal(buffer):
        return Terminal(buffer, (0,) * len(buffer.shape), buffer.shape, tuple(range(len(buffer.shape))), HERE)

    body(())
    filled = scratch[: rng.choice([2, 3, 3, 3])]
    inputs, outputs = tuple(map(terminal, (source, *filled))), tuple(map(terminal, scratch[:2]))
    return Nest("random", inputs, tuple(statements), outputs, not type.is_float and rng.random() < 0.5, loops.starts)


def outcome(seed):
    nest = random_nest(seed)
    try:
        program = import_nest(nest)
    except HwgenError as error:
        if "own earlier values" in error.cause:
            return "recurrence"
        if "too intricate" in error.cause:
            return "intricate"
        assert "nothing has written" in error.cause, seed
        inputs = {t.buffer.name: np.ones(t.shape, t.buffer.type.dtype) for t in nest.inputs}
        with pytest.raises(Unwritten):
            interpret(nest, inputs)
        return "unwritten"
    inputs = random_inputs(program, seed)
    np.testing.assert_equal(model(program, inputs), interpret(nest, inputs), f"seed {seed}")
    return "imported"


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 1500), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_random_loop_trees_mean_what_running_them_gives(seeds):
    outcomes = Counter(map(outcome, seeds))
    assert outcomes["imported"] > len(seeds) / 3
    assert outcomes["intricate"] < len(seeds) / 50
    assert outcomes["unwritten"] and outcomes["recurrence"] < len(seeds) / 20
