"""Simulators come from PATH or the cache, and hwgen works from a wheel or a git URL, away from its checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from hwgen.errors import HwgenError
from hwgen.system import tools

from support import ROOT


def pretend_verilator(folder, version):
    folder.mkdir(parents=True)
    for name in ("verilator", "make"):
        (folder / name).write_text(f"#!/bin/sh\necho Verilator {version} 2023-01-22\n")
        (folder / name).chmod(0o755)
    return folder


def test_path_wins_unless_its_simulator_is_too_old(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached = pretend_verilator(tmp_path / "hwgen/verilator/bin", "5.052")
    monkeypatch.setenv("PATH", str(pretend_verilator(tmp_path / "old", "5.006")))
    assert tools.find_simulator("verilator") is None  # an install that was cut short does not count
    (cached.parent / "complete").touch()
    assert tools.require_simulator("verilator") == cached / "verilator"
    monkeypatch.setenv("PATH", str(pretend_verilator(tmp_path / "new", "5.040")))
    assert tools.require_simulator("verilator") == tmp_path / "new/verilator"


def test_a_cache_with_a_space_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HwgenError, match="has a space\nSet XDG_CACHE_HOME, or put iverilog 11"):
        tools.require_simulator("icarus")


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_works_outside_the_checkout(tmp_path, origin):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    uv = shutil.which("uv", path=sysconfig.get_path("scripts"))
    if origin == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"  # what is committed
    else:
        pytest.skip("this is not a git clone")
    run(uv, "venv", "--python", sys.executable, "my venv")
    run(uv, "pip", "install", "--python", "my venv", package)
    assert list(tmp_path.glob("my venv/lib/*/site-packages/hwgen/py.typed"))
    no_simulators = os.environ | {"PATH": str(tmp_path / "my venv/bin"), "PYTHONPATH": ""}
    run("hwgen", "new", "mine.py", env=no_simulators)
    assert "matches the model" in run("hwgen", "sim", "mine.py", env=no_simulators)
    page = run("hwgen", "report", "mine.py", env=no_simulators).strip().removeprefix("Report: ")
    text = (tmp_path / page).read_text(encoding="utf-8")
    assert text.count("<svg") == 1 and 'id="simulation"' in text
