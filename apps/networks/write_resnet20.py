"""Write apps/resnet20.cpp: ResNet-20 for CIFAR-10, with projections on the two shortcuts that halve the image.

python apps/networks/write_resnet20.py
"""

import itertools
from pathlib import Path

from hpvm_writer import Tensor, Writer

HEADER = """\
// ResNet-20 for CIFAR-10 (He, Zhang, Ren and Sun, 2015), with batch norm folded into the convolutions.
// Written by networks/write_resnet20.py. The weights are yours:
//   hwgen build apps/resnet20.cpp --weights DIR --calibrate IMAGES

"""


def resnet20() -> str:
    writer, numbers = Writer(3, 32, 32), itertools.count(1)

    def conv(x: Tensor, inputs: int, outputs: int, size: int = 3) -> Tensor:
        stride = 2 if outputs == 2 * inputs else 1
        return writer.conv(f"conv2d_{next(numbers)}", x, (outputs, inputs, size, size), stride)

    def relu(x: Tensor) -> Tensor:
        return writer.node("relu", [x])

    x = relu(conv(writer.input, 3, 16))
    for inputs, outputs in itertools.pairwise([16] * 4 + [32] * 3 + [64] * 3):
        branch = conv(relu(conv(x, inputs, outputs)), outputs, outputs)
        shortcut = x if inputs == outputs else conv(x, inputs, outputs, 1)
        x = relu(writer.node("add", [shortcut, branch]))
    pooled = writer.node("pool_mean", [x], 8, 8, 0, 0, 8, 8)
    return HEADER + writer.text(writer.node("softmax", [writer.dense("dense_1", pooled, 64, 10)]))


if __name__ == "__main__":
    Path(__file__).parents[1].joinpath("resnet20.cpp").write_text(resnet20())
