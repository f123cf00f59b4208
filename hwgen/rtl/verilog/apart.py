"""A large design's kernels are written apart: from the cache, or else side by side on all the processors."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain

from amaranth import Elaboratable

from hwgen.rtl.blocks.hints import Postponed
from hwgen.rtl.verilog import kept
from hwgen.rtl.verilog.parts import Definition
from hwgen.rtl.verilog.writer import write_modules

# In bytes of the components' descriptions: less takes about as long as one more start of Yosys.
LEAST_WORK = 100_000

_inherited: Sequence[Sequence[Elaboratable]] = ()  # in a worker, the batches; components cannot be sent to it


def write_apart(components: Sequence[Elaboratable]) -> dict[Elaboratable, Definition]:
    """Returns none of them if they are too small to be worth it."""
    described = {component: text for component in components if (text := kept.describe(component))}
    if sum(map(len, described.values())) < LEAST_WORK:
        return {}
    keys = kept.keys_of(described)
    recalled = {component: module for component, key in keys.items() if (module := kept.recall(key))}
    batches = _share_out({component: len(text) for component, text in described.items() if component not in recalled})
    written = dict(zip(chain(*batches), chain(*_write_batches(batches)), strict=True))
    kept.keep({keys[component]: module for component, module in written.items()})
    return recalled | written


def _share_out(work: Mapping[Elaboratable, int]) -> list[list[Elaboratable]]:
    """A batch for each processor. A daemon, such as a cluster's worker, may start no process."""
    processors = 1 if multiprocessing.current_process().daemon else len(os.sched_getaffinity(0))
    count = min(processors, len(work), 1 + sum(work.values()) // LEAST_WORK)
    batches: list[list[Elaboratable]] = [[] for _ in range(count)]
    for component in sorted(work, key=lambda each: -work[each]):
        min(batches, key=lambda batch: sum(work[each] for each in batch)).append(component)
    return batches


def _write_batches(batches: Sequence[Sequence[Elaboratable]]) -> list[list[Definition]]:
    if len(batches) < 2:
        return [_write(batch) for batch in batches]
    with ProcessPoolExecutor(len(batches), multiprocessing.get_context("fork"), _start_worker, (batches,)) as pool:
        return list(pool.map(_write_inherited, range(len(batches))))


def _start_worker(batches: Sequence[Sequence[Elaboratable]]) -> None:
    global _inherited
    _inherited = batches
    gc.freeze()  # or the collector would search, and so copy, all that the parent holds
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback


def _write_inherited(number: int) -> list[Definition]:
    return _write(_inherited[number])


def _write(batch: Sequence[Elaboratable]) -> list[Definition]:
    return write_modules(lambda hierarchy: [hierarchy.add(component, Postponed())[0] for component in batch])
