"""Check the options that a user gives, on the command line or from Python."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from hwgen.errors import HwgenError
from hwgen.options import Options
from hwgen.targets import find_target

PATH_OPTIONS = ("weights", "calibrate", "signature")
_SWITCHES = ("pack", "gbr", "tkeep", "reset_low")
_LEAST = {"lanes": 1, "multipliers": 0, "interval": 1}


def make_options(given: Mapping[str, Any]) -> Options:
    known = [each.name for each in fields(Options)]
    if unknown := [name for name in given if name not in known]:
        raise HwgenError(f"there is no option '{unknown[0]}'", f"The options are {', '.join(known)}.")
    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        if name in _LEAST:
            if not isinstance(value, numbers.Integral) or int(value) < _LEAST[name]:
                raise HwgenError(f"--{name} must be a whole number, {_LEAST[name]} or more, not {value!r}")
            values[name] = int(value)
        elif name in PATH_OPTIONS:
            if not os.path.exists(value):
                raise HwgenError(f"--{name} names {value}, which does not exist")
            values[name] = os.fspath(value)
        elif name in _SWITCHES and not isinstance(value, bool):
            raise HwgenError(f"'{name}' is True or False, not {value!r}")
        elif name in ("defines", "args", "registers"):
            values[name] = {key: str(each) for key, each in dict(value).items()}
    options = Options(**values)
    if options.clock is not None and not 0 < options.clock < math.inf:
        raise HwgenError(f"--clock must be a frequency in MHz, above 0, not {options.clock}")
    if options.framing not in ("frame", "video"):
        raise HwgenError(f"--framing is 'frame' or 'video', not '{options.framing}'")
    find_target(options.target)
    return options
