"""What is kept between runs saves work, stays within bounds, and never changes a result."""

import os
from pathlib import Path

import numpy as np
import pytest

import hwgen
from hwgen.rtl.verilog import apart, kept
from hwgen.sim import simulators
from hwgen.sim.check import check
from hwgen.system import tools
from hwgen.system.built import Built
from hwgen.system.cache import Cache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "cache", lambda: tmp_path)
    return Cache("things", 400)


def test_the_entries_used_longest_ago_are_dropped(cache):
    for age, key in enumerate("abc"):
        cache.put({key: key.encode() * 100})
        os.utime(cache.folder / key, (age, age))
    assert cache.get("a") == b"a" * 100
    cache.put({"d": b"d" * 100})
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]


def test_a_damaged_or_misplaced_entry_is_missing(cache):
    cache.put({"a": b"content"})
    entry = (cache.folder / "a").read_bytes()
    (cache.folder / "b").write_bytes(entry)
    assert cache.get("b") is None
    for damaged in (entry[:-1], entry[:-1] + b"x", b""):
        (cache.folder / "a").write_bytes(damaged)
        assert cache.get("a") is None


def test_a_cache_that_cannot_be_written_is_only_empty(cache):
    cache.folder.write_text("a file in the folder's place")
    cache.put({"a": b"content"})
    assert cache.get("a") is None


@pytest.mark.slow
def test_a_simulator_is_compiled_once_for_each_design(tmp_path, capsys, monkeypatch):
    def compiles(offset):
        hwgen.compile(lambda x: x ^ offset, args={"x": "40:uint8"}, name="add").write(tmp_path)
        frame = np.arange(40, dtype=np.uint8)
        check(Built.read(tmp_path), [{"x": frame}], [{"out": frame ^ offset}], simulator="verilator")
        return "Compiling the design" in capsys.readouterr().err

    monkeypatch.setattr(simulators, "COMPILED", Cache(str(tmp_path / "compiled"), 1 << 30))
    assert [compiles(1), compiles(1), compiles(2)] == [True, False, True]


CHAIN = """\
import numpy as np

def chain(img):
    turned = img[:, ::-1] ^ {first}
    return np.array({table}, np.uint8)[np.maximum.accumulate(turned, axis=1)[:, ::-1] % 4]
"""


@pytest.fixture
def chain(tmp_path, monkeypatch):
    """Builds a design of several kernels. Gives its Verilog, and how many of them had to be written apart."""

    def build(first=5, table=(9, 2, 7, 1), least_work=1):
        batches = []
        with monkeypatch.context() as patch:
            patch.setattr(apart, "LEAST_WORK", least_work)
            patch.setattr(apart, "_write_batches", lambda some: batches.extend(some) or write_batches(some))
            (tmp_path / "chain.py").write_text(CHAIN.format(first=first, table=table))
            design = hwgen.compile(tmp_path / "chain.py", args={"img": "3x6:uint8"})
            return design.write(tmp_path / "built").read_text(), sum(map(len, batches))

    write_batches = apart._write_batches
    monkeypatch.setattr(tools, "cache", lambda: tmp_path / "cache")
    return build


def test_only_the_kernels_that_changed_are_written_again(chain):
    plain, _ = chain(least_work=1 << 30)
    verilog, kernels = chain()
    assert verilog == plain and kernels >= 2
    assert chain() == (plain, 0)
    assert chain(table=(9, 2, 6, 1)) == (chain(table=(9, 2, 6, 1), least_work=1 << 30)[0], 1)
    assert chain(first=6) == (chain(first=6, least_work=1 << 30)[0], 1)


def test_a_build_lists_the_cache_once_however_many_kernels_it_keeps(chain, monkeypatch):
    listed, iterdir = [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda folder: listed.append(folder) or iterdir(folder))
    _, kernels = chain()
    assert kernels >= 2 and listed.count(kept.MODULES.folder) == 1
    chain()
    assert listed.count(kept.MODULES.folder) == 1


def test_kernels_from_other_code_or_damaged_ones_are_not_used(chain, monkeypatch):
    first = chain()
    for entry in kept.MODULES.folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert chain() == first
    monkeypatch.setattr(kept, "_CODE", "another release")
    assert chain() == first
