"""Random NumPy programs from a seed, as source text, so that a failure can be saved and built by hand.

    case = random_case(7)
    print(case.text, case.options)

Each line makes an array from earlier ones, so paths split, change rate and join again. NumPy runs each line as it is
written, which gives the shapes and types that the next line has to suit.
"""

import random
from dataclasses import dataclass

import numpy as np
from numpy_tools import noise

HEAD = "import numpy as np\nfrom numpy.lib.stride_tricks import sliding_window_view as windows\n\nimport hwgen\n\n\n"
SIZES = (1, 2, 3, 4, 5, 7, 8, 11, 12, 13, 16)
TYPES = ("uint8", "uint8", "int8", "uint16", "int16")
BORDERS = ("constant", "edge", "reflect", "symmetric", "wrap")
MOST_ELEMENTS = 1200


@dataclass(frozen=True)
class Case:
    text: str  # a module that defines `design`
    frames: list[list[np.ndarray]]  # the arguments of each frame
    options: dict[str, int]  # lanes and budget

    @property
    def function(self):
        namespace = {}
        exec(self.text, namespace)
        return namespace["design"]


class _Writer:
    """Each step returns the source of one new array. Axes 0 and 1 are rows and columns; any more are channels."""

    def __init__(self, rng, arrays):
        self.rng, self.arrays = rng, arrays

    def any_array(self):
        return self.rng.choice(list(self.arrays))

    def resized(self, name, shape):
        """Source for any array brought to a shape, so that any two paths can meet."""
        have = self.arrays[name].shape
        if have[2:] != shape[2:]:
            name = f"{name}[..., {self.rng.randrange(have[2])}]" if have[2:] else name
            name = f"{name}[..., None].repeat({shape[2]}, 2)" if shape[2:] else name
        how = self.rng.choice(["border", "border", "scale"])
        for axis, (old, new) in enumerate(zip(have[:2], shape[:2], strict=True)):
            if old != new and how == "scale":
                name = f"np.take({name}, np.arange({new}) * {old} // {new}, {axis})"
            elif old > new:
                start = self.rng.randint(0, old - new)
                name = f"{name}[{':, ' * axis}{start}:{start + new}]"
            elif old < new:
                before, widths = self.rng.randint(0, new - old), [(0, 0)] * len(shape)
                widths[axis] = before, new - old - before
                name = f"np.pad({name}, {widths}, {self.rng.choice(BORDERS[:2])!r})"
        return name

    def pointwise(self, x, shape):
        n = self.rng.randint(1, 9)
        forms = f"{x} * {n} - 3", f"{x} >> {n % 4}", f"{x} // {n}", f"{x} % {n + 1}", f"abs({x})", f"~{x}"
        others = f"np.clip({x}, {n}, 90)", f"{x}.astype(np.{self.rng.choice(TYPES)})", f"(np.arange(16) ** 2)[{x} & 15]"
        return self.rng.choice([*forms, *others, f"np.rint({x}.astype(np.int16) * 0.{n}3).astype(np.int32)"])

    def join(self, x, shape):
        y = self.resized(self.any_array(), shape)
        forms = f"{x} + {y}", f"{x}.astype(np.int32) - {y}", f"{x} ^ {y}", f"np.maximum({x}, {y})"
        return self.rng.choice([*forms, f"np.where({x} & 1, {x}, {y})", f"{x}.astype(np.int16) * {y}.astype(np.int8)"])

    def padded(self, x, shape, most=2):
        widths = [(self.rng.randint(0, most), self.rng.randint(0, most)) for _ in range(2)] + [(0, 0)] * len(shape[2:])
        return f"np.pad({x}, {widths}, {self.rng.choice(BORDERS)!r})"

    def stencil(self, x, shape):
        source = self.rng.choice([x, self.padded(x, shape), self.padded(x, shape)])
        rows, columns = self.rng.randint(1, 3), self.rng.randint(1, 4)
        weights = [[self.rng.randint(-4, 6) for _ in range(columns)] for _ in range(rows)]
        window = f"windows({source}, ({rows}, {columns}), (0, 1))"
        forms = [f"hwgen.correlate({source}, np.array({weights}))"] * 3
        forms += [f"{window}.{how}(axis=(-2, -1))" for how in ("max", "min")]
        forms += [f"np.median({window}, axis=(-2, -1)).astype(np.int32)"] * (rows * columns <= 6)
        return self.rng.choice(forms) + self.rng.choice(["", "", "", "[::2, ::2]", "[:, ::5]"])

    def weighted(self, x, shape):
        source = self.rng.choice([x, self.padded(x, shape, 1)])
        return f"hwgen.correlate({source}.astype(np.int16), taps.astype(np.int32))"

    def resample(self, x, shape):
        a, b, c = (self.rng.randint(1, 3) for _ in range(3))
        blocks = f"{x}[: {shape[0] // a * a}, : {shape[1] // b * b}].reshape{(shape[0] // a, a, -1, b, *shape[2:])}"
        scaled = self.resized(x, (self.rng.choice(SIZES), self.rng.choice(SIZES), *shape[2:]))
        forms = f"{x}[{c - 1} :: {a}, :: {b}]", f"{x}.repeat({a}, 0).repeat({b}, 1)", f"{blocks}.max(axis=(1, 3))"
        return self.rng.choice([*forms, scaled, self.padded(x, shape, 4)])

    def reorder(self, x, shape):
        axis = self.rng.randrange(2)
        forms = f"{x}.swapaxes(0, 1)", f"np.flip({x}, {axis})", f"np.roll({x}, {self.rng.randint(-2, 2)}, {axis})"
        return self.rng.choice([*forms, f"np.concatenate([{x}, {self.resized(self.any_array(), shape)}], {axis})"])

    def channels(self, x, shape):
        if not shape[2:]:
            return f"np.stack([{x}, {self.resized(self.any_array(), shape)}, {x} >> 1], axis=-1)"
        mix = [[self.rng.randint(-3, 3) for _ in range(2)] for _ in range(shape[2])]
        return self.rng.choice([f"{x}.argmax(axis=-1)", f"{x}[..., ::-1]", f"{x} @ np.array({mix})", f"np.sort({x})"])

    def accumulate(self, x, shape):
        axis = self.rng.randrange(2)
        counts = f"np.bincount(({x} & 7).astype(np.uint8).ravel(), minlength=8)[None]"
        forms = f"{x}.cumsum({axis}, np.int32)", f"{x}.sum({axis}, np.int32, keepdims=True)", f"{x} - {x}.min()"
        return self.rng.choice([*forms, counts])

    def fill(self, x, shape):
        y = self.resized(self.any_array(), shape)
        key = self.rng.choice(["1:-1, 1:-1", "::2, 1::2", ":, [0, -1]", "0", f"{x} > 5"])
        return f"{x}.copy(); $[{key}] = " + self.rng.choice(["7", f"{y}[{key}]"])


STEPS = 3 * [_Writer.stencil, _Writer.join] + 2 * [_Writer.pointwise, _Writer.resample]
STEPS += [_Writer.weighted, _Writer.reorder, _Writer.channels, _Writer.accumulate, _Writer.fill]


def random_case(seed, most_steps=6):
    rng, values = random.Random(seed), np.random.default_rng(seed)
    shape = rng.choice(SIZES), rng.choice(SIZES)
    inputs = {name: (shape, rng.choice(TYPES)) for name in ("a", "b")[: rng.choice([1, 1, 2])]}
    inputs["taps"] = (rng.randint(1, 3), rng.randint(1, 3)), "int8"
    namespace = {name: noise(values, *described) for name, described in inputs.items()}
    writer = _Writer(rng, {name: array for name, array in namespace.items() if name != "taps"})
    exec(HEAD, namespace)

    lines, count = [], rng.randint(1, most_steps)
    while len(lines) < count:
        name, x = f"v{len(lines)}", rng.choice([list(writer.arrays)[-1]] * 3 + [writer.any_array()])
        line = f"{name} = {rng.choice(STEPS)(writer, x, writer.arrays[x].shape)}".replace("$", name)
        try:
            exec(line, namespace)
        except ValueError:  # a window that does not fit
            continue
        if 0 < namespace[name].size <= MOST_ELEMENTS and namespace[name].dtype.kind in "iu":
            writer.arrays[name] = namespace[name]
            lines.append(line)

    results = dict.fromkeys([f"v{count - 1}", f"v{rng.randrange(count)}"][: rng.choice([1, 1, 2])])
    body = "".join(f"    {line}\n" for line in [*lines, f"return {', '.join(results)}"])
    if "taps" not in body:
        del inputs["taps"]
    options = {"lanes": rng.choice([1, 1, 1, 2, 3, 4])}
    if "taps" in body and rng.random() < 0.7:  # each line may need a multiplier of its own
        options["multipliers"] = body.count("taps") + body.count(") * ") + rng.choice([0, 1, 3, 8])
    frames = [[noise(values, *described) for described in inputs.values()] for _ in range(3)]
    return Case(f"{HEAD}def design({', '.join(inputs)}):\n{body}", frames, options)
