"""Compile apps/unsharp.py, stream a photograph through its Verilog, and compare every pixel with NumPy's."""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image

import hwgen

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "apps/unsharp.py"

photograph = np.asarray(Image.open(ROOT / "apps/data/astronaut.png"))
height, width, _ = photograph.shape

design = hwgen.compile(SOURCE, defines={"width": width, "height": height})
print(design)
print(f"Verilog: {design.write('build/unsharp')}", flush=True)

sharpened = design.simulate(photograph)["out"]
unsharp = runpy.run_path(str(SOURCE))["unsharp"]
np.testing.assert_array_equal(sharpened, unsharp(photograph))
print(f"All {width} x {height} pixels from the simulated Verilog equal the NumPy function's")

Image.fromarray(sharpened).save("build/unsharp.png")
print("Picture: build/unsharp.png")
