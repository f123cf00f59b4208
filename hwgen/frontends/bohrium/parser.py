"""Read a trace in either form: that of 2013 to 2016, with braces and addresses, or that of release 0.11."""

import contextlib
import re
from collections.abc import Iterator

import numpy as np

from hwgen.errors import HwgenError, Source
from hwgen.frontends.bohrium import opcodes
from hwgen.frontends.bohrium.instructions import Base, Constant, ConstantType, Instruction, Step, Sync, View
from hwgen.frontends.numpy.traced import MAX_ELEMENTS
from hwgen.ir.types import TYPES

MAX_INSTRUCTIONS = 5_000
MAX_AXES = 16  # Bohrium's own limit
_IDLE = ("DISCARD", "NONE", "TALLY")


def _pattern(text: str) -> re.Pattern[str]:
    """A space stands for any amount of it, and `<int>` for a whole number."""
    return re.compile(text.replace("<int>", r"-?\d{1,20}").replace(" ", r"\s*+"), re.ASCII)


_BLANK = re.compile(r"(?:\s|#.*)*+")
_HEADER = _pattern(r"Trace \d+ (?:\( syncs : ([\w\s,]*)\))? :?")
_OPCODE = _pattern(r"(?:\d+ : )?BH_(\w+)")
_OPEN, _CLOSE = _pattern(r"OPS = \d+ \{"), _pattern(r"\}")
_OLD_CONSTANT = _pattern(r"OP\d+ \[ CONST \( BH_(\w+) \) = ([^\s\]]+) \]")
# The lists are atomic groups: before Python 3.11.5, `(...)*+` keeps a last item that matched only in part.
_OLD_VIEW = _pattern(
    r"OP\d+ \[ Dims : \d+ Start : (<int>) Shape : ((?>(?:<int> ,? )*))Stride : ((?>(?:<int> ,? )*))"
    r"Base => \[ Addr : (\w+) Type : BH_(\w+) #elem : (<int>) Data : [^\s\]]+ \] \]"
)
_NEW_VIEW = _pattern(r"([a-z]\w*) \[ ((?>(?:<int> : <int> : <int> (?:,|(?=\])) )*))\]")
_NEW_CONSTANT = _pattern(r"\(?([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|INFINITY|NAN|inf|nan))([uf]?)\)?(?![\w.])")
_REST_OF_LINE = re.compile(r"[^\n]*")


def parse(text: str, file: str) -> list[Step]:
    """The instructions that compute, and the outputs. A label that is used again after BH_FREE is a new Base."""
    return _Parser(text, file).parse()


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?\d+", text)))


class _Parser:
    def __init__(self, text: str, file: str):
        self.text, self.position = text, 0
        self.file, self.line = file, 1
        self.taken = self.source  # where the last match began
        self.steps: list[Step] = []
        self.latest: dict[str, Base] = {}
        self.idle = False  # the instruction being read does nothing
        self.freed: set[Base] = set()
        self.syncs: list[tuple[str, Source]] = []  # of the section being read, due at its end

    @property
    def source(self) -> Source:
        return Source(self.file, self.line)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Take the pattern if it is next, with the space and comments after it."""
        if match := pattern.match(self.text, self.position):
            blank = _BLANK.match(self.text, match.end())
            assert blank
            self.taken = self.source
            self.line += self.text.count("\n", self.position, blank.end())
            self.position = blank.end()
        return match

    def _unreadable(self, expected: str) -> HwgenError:
        rest = _REST_OF_LINE.match(self.text, self.position)
        found = repr(rest[0][:40].strip()) if rest and rest[0] else "the end of the file"
        return HwgenError(f"expected {expected}, but found {found}", "docs/bohrium.md shows both forms.", self.source)

    def parse(self) -> list[Step]:
        self._take(_BLANK)
        while self.position < len(self.text):
            if header := self._take(_HEADER):
                self._end_section()
                self.syncs = [(label, self.taken) for label in re.findall(r"\w+", header[1] or "")]
            elif opcode := self._take(_OPCODE):
                self._instruction(opcode[1], self.taken)
            else:
                raise self._unreadable("an instruction")
        self._end_section()
        return self.steps

    def _end_section(self) -> None:
        for label, source in self.syncs:
            if label not in self.latest:
                raise HwgenError(f"{label} is synced, but no instruction uses it", "Take it off the list.", source)
            self.steps.append(Sync(self.latest[label], None, source))

    def _instruction(self, opcode: str, source: Source) -> None:
        self.idle = opcode in _IDLE
        count = 0 if self.idle else opcodes.operand_count(opcode, source)
        operands = list(self._old_operands() if self._take(_OPEN) else self._new_operands(source))
        if self.idle:
            return
        if len(operands) != count:
            cause = f"BH_{opcode} has {len(operands)} operands, but takes {count}"
            raise HwgenError(cause, "The first is the array that it writes.", source)
        if not isinstance(target := operands[0], View):
            raise HwgenError(f"the first operand of BH_{opcode} is a constant", "It must be an array.", source)
        if opcode == "FREE":
            self.freed.add(target.base)
            if target.base.size is None and len(target.shape) == 1 and target.is_prefix():
                target.base.size = target.size
        elif opcode == "SYNC" and target.size:
            self.steps.append(Sync(target.base, target, source))
        elif target.size:
            self.steps.append(Instruction(opcode, target, tuple(operands[1:]), source))
        if len(self.steps) > MAX_INSTRUCTIONS:
            cause = f"the trace has more than {MAX_INSTRUCTIONS:,} instructions, and each becomes hardware"
            raise HwgenError(cause, "Record fewer steps, and feed the design's output back to its input.", source)

    def _old_operands(self) -> Iterator[View | Constant]:
        while not self._take(_CLOSE):
            if match := self._take(_OLD_CONSTANT):
                yield self._constant(match[2], self._type(match[1]))
            elif match := self._take(_OLD_VIEW):
                start, shape, strides, address, type, size = match.groups()
                base = self._base(Base(address, int(size), self._type(type)))
                yield self._view(base, int(start), _numbers(shape), _numbers(strides))
            else:
                raise self._unreadable("an operand or '}'")

    def _new_operands(self, instruction: Source) -> Iterator[View | Constant]:
        """The operands end with their line."""
        while self.line == instruction.line and self.position < len(self.text):
            if match := self._take(_NEW_VIEW):
                numbers = _numbers(match[2])
                firsts, ends, strides = numbers[::3], numbers[1::3], numbers[2::3]
                start = sum(first * stride for first, stride in zip(firsts, strides, strict=True))
                shape = tuple(end - first for first, end in zip(firsts, ends, strict=True))
                yield self._view(self._base(Base(match[1])), start, shape, strides)
            elif match := self._take(_NEW_CONSTANT):
                if match[2] != "f" and match[1].lstrip("+-").isdigit():
                    yield self._constant(match[1], "unsigned" if match[2] else "signed")
                else:
                    yield self._constant(match[1], np.dtype("float32" if match[2] == "f" else "float64"))
            else:
                raise self._unreadable("a view such as a1[0:4:8,0:8:1], or a real number")

    def _type(self, name: str) -> np.dtype:
        if name.lower() not in TYPES:
            raise HwgenError(f"the type BH_{name} has no hardware", f"These have: {', '.join(TYPES)}.", self.taken)
        return np.dtype(name.lower())

    def _constant(self, text: str, type: ConstantType) -> Constant:
        with contextlib.suppress(ValueError):
            if isinstance(type, np.dtype) and type.kind == "f":
                return Constant(float(text), type)
            if abs(int(text)) < 1 << 64:
                return Constant(int(text), type)
        raise HwgenError(f"{text[:40]!r} is not a constant of type {type}", "Correct it.", self.taken)

    def _base(self, seen: Base) -> Base:
        if self.idle:  # a BH_DISCARD after BH_FREE starts no new life
            return seen
        known = self.latest.get(seen.name)
        if known is None or known in self.freed:
            self.latest[seen.name] = seen
            return seen
        if seen.size is not None and (seen.size, str(seen.dtype)) != (known.size, str(known.dtype)):
            raise HwgenError(
                f"{seen.name} is {seen.size} of {seen.dtype} here, but was {known.size} of {known.dtype}",
                "An address can be used again only after its BH_FREE.",
                self.taken,
            )
        return known

    def _view(self, base: Base, start: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> View:
        if len(shape) != len(strides) or min(shape, default=0) < 0:
            cause = f"a view of {base.name} has the shape {shape} and the strides {strides}"
            raise HwgenError(cause, "Each axis has a length of 0 or more, and a stride.", self.taken)
        view = View(base, start, shape, tuple(n if extent > 1 else 0 for n, extent in zip(strides, shape, strict=True)))
        if len(shape) > MAX_AXES + 1 or max(view.size, view.ends[1], base.size or 0) > MAX_ELEMENTS:
            cause = f"{base.name} or its view is too large: the shape is {shape} and the strides are {strides}"
            raise HwgenError(cause, f"The limits are {MAX_AXES} axes and {MAX_ELEMENTS:,} elements.", self.taken)
        return view
