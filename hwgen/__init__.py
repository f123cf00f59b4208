"""Turn stencil and convolution programs into streaming hardware."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwgen.api import Design, compile
    from hwgen.errors import HardwareError, HwgenError
    from hwgen.frontends.numpy.public import array, conv2d, correlate, design, hint

__version__ = "0.1.0"
__all__ = ["Design", "HardwareError", "HwgenError", "array", "compile", "conv2d", "correlate", "design", "hint"]

_HOMES = {"Design": "api", "compile": "api", "HardwareError": "errors", "HwgenError": "errors"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `hwgen --help` does not wait for NumPy and Amaranth."""
    if name not in __all__:
        raise AttributeError(f"module 'hwgen' has no attribute '{name}'")
    return getattr(importlib.import_module(f"hwgen.{_HOMES.get(name, 'frontends.numpy.public')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
