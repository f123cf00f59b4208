"""Make a sensor's raw frame from a photograph, and develop it in the simulated Verilog of apps/camera.py.

The design is built for 1920 x 1080. The frame's size, the gains and the matrix are written over AXI4-Lite.
"""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image

import hwgen

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "apps/camera.py"

# An imagined sensor: its filters leak into one another, it is keenest on green, and its black is 64.
LEAKS = np.array([[0.80, 0.15, 0.05], [0.10, 0.80, 0.10], [0.05, 0.20, 0.75]])
SENSITIVITY = np.array([0.55, 1.0, 0.7])
BLACK = 64

photograph = np.asarray(Image.open(ROOT / "apps/data/astronaut.png"))
light = (photograph / 255) ** 2.2 @ LEAKS.T * SENSITIVITY
y, x = np.indices(light.shape[:2])
raw = np.round(BLACK + (1023 - BLACK) * light[y, x, y % 2 + x % 2]).astype(np.uint16)
gains = np.round(256 * 1023 / (1023 - BLACK) / SENSITIVITY).astype(np.uint16)
matrix = np.round(256 * np.linalg.inv(LEAKS)).astype(np.int16)

registers = {"gains": "256", "matrix": "256,0,0,0,256,0,0,0,256", "height": "", "width": ""}
design = hwgen.compile(SOURCE, framing="video", clock=148.5, registers=registers)
print(design)
print(f"Verilog: {design.write('build/camera')}", flush=True)

developed = design.simulate(raw, gains, matrix)["out"]
np.testing.assert_array_equal(developed, runpy.run_path(str(SOURCE))["camera"](raw, gains, matrix))
print(f"All {raw.shape[1]} x {raw.shape[0]} pixels from the simulated Verilog equal the NumPy function's")

before = np.repeat((raw >> 2).astype(np.uint8)[..., None], 3, axis=-1)
Image.fromarray(np.hstack([before, developed])).save("build/camera.png")
print("Before and after: build/camera.png")
