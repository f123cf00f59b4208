"""Write a network as an HPVM program that hwgen reads. Nodes that do the same thing share one leaf function."""

from dataclasses import dataclass

Shape = tuple[int, int, int, int]


@dataclass(frozen=True)
class Tensor:
    name: str
    port: int | None = None  # of the root function, unless a node makes the tensor


class Writer:
    def __init__(self, channels: int, height: int, width: int):
        self.input = Tensor("input", 0)
        self.input_shape = (channels, height, width)
        self.weight_shapes: dict[str, Shape] = {}
        self._leaves: dict[str, str] = {}
        self._wiring: list[str] = []

    def weights(self, name: str, shape: Shape) -> Tensor:
        """The tensor in the file NAME.bin."""
        self.weight_shapes[name] = shape
        return Tensor(name, 2 * len(self.weight_shapes))

    def node(self, intrinsic: str, tensors: list[Tensor], *settings: float) -> Tensor:
        leaf = "_".join([intrinsic, *(str(setting).replace(".", "p") for setting in settings), "node"])
        operands = [f"t{n}" for n in range(len(tensors))]
        self._leaves[leaf] = (
            f"void {leaf}({', '.join(map(_parameter, operands))}) {{\n"
            f"  __hpvm__attributes({len(operands)}, {', '.join(operands)}, 0);\n"
            f"  void *r = __hpvm__tensor_{intrinsic}({', '.join([*operands, *map(str, settings)])});\n"
            "  __hpvm__return(2, r, (size_t)0);\n}\n"
        )
        name = f"{intrinsic}_{len(self._wiring)}"
        lines = [f"  void *{name} = __hpvm__createNodeND(0, {leaf});"]
        for n, tensor in enumerate(tensors):
            pair = [  # the pointer, then the size
                f"__hpvm__edge({tensor.name}, {name}, 1, {half}, {2 * n + half}, 0);"
                if tensor.port is None
                else f"__hpvm__bindIn({name}, {tensor.port + half}, {2 * n + half}, 0);"
                for half in (0, 1)
            ]
            lines.append(f"  {' '.join(pair)}")
        self._wiring.append("\n".join(lines))
        return Tensor(name)

    def conv(self, name: str, x: Tensor, shape: Shape, stride: int = 1) -> Tensor:
        """A padded convolution and its bias, from NAME_w.bin and NAME_b.bin."""
        weights = self.weights(f"{name}_w", shape)
        sums = self.node("convolution", [x, weights], shape[2] // 2, shape[3] // 2, stride, stride)
        return self.node("add", [sums, self.weights(f"{name}_b", (1, shape[0], 1, 1))])

    def dense(self, name: str, x: Tensor, inputs: int, outputs: int) -> Tensor:
        sums = self.node("mul", [x, self.weights(f"{name}_w", (1, 1, inputs, outputs))])
        return self.node("add", [sums, self.weights(f"{name}_b", (1, outputs, 1, 1))])

    def text(self, output: Tensor) -> str:
        parameters = [_parameter(name) for name in ("input", *self.weight_shapes)]
        reads = [
            f'  args->{name} = readTrainedWeights("{name}.bin", 0, {", ".join(map(str, shape))});'
            for name, shape in self.weight_shapes.items()
        ]
        lines = [
            "#include <cstdlib>\n#include <hpvm.h>\n#include <tensorUtils.h>\n",
            *self._leaves.values(),
            "void root(" + ",\n          ".join(parameters) + ") {",
            *self._wiring,
            f"  __hpvm__bindOut({output.name}, 0, 0, 0); __hpvm__bindOut({output.name}, 1, 1, 0);\n}}\n",
            "typedef struct __attribute__((__packed__)) {",
            *(f"  {pair.replace(',', ';')};" for pair in parameters),
            "  void *result; size_t result_bytes;\n} RootIn;\n",
            "int main() {\n  __hpvm__init();\n  RootIn *args = (RootIn *)calloc(1, sizeof(RootIn));",
            *reads,
            f'  args->input = readInputBatch("input.bin", 0, 0, 1, {", ".join(map(str, self.input_shape))});',
            "  __hpvm__wait(__hpvm__launch(0, root, (void *)args));\n  __hpvm__cleanup();\n}\n",
        ]
        return "\n".join(lines)


def _parameter(name: str) -> str:
    return f"void *{name}, size_t {name}_bytes"
