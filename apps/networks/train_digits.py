"""Train the digit classifier, quantise it with onnxruntime and write apps/digits.onnx.

    pip install ".[onnx]" onnxruntime scikit-learn
    python apps/networks/train_digits.py [HELD_OUT.npz]

The network is a 3x3 convolution to 16 channels, a ReLU, a 2x2 max pool and a dense layer. It takes 8x8 pixels, light
on dark, from 0 to 1. HELD_OUT.npz receives the images that training never saw, for --input and --labels.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (1998),
from the UCI Machine Learning Repository.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from onnxruntime import quantization
from sklearn.datasets import load_digits

CHANNELS, TRAINING_IMAGES, STEPS = 16, 1400, 4000
GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
digits (float[1, 1, 8, 8] image) => (float[1, 10] scores) {
    conv = Conv <pads = [1, 1, 1, 1]> (image, conv_w, conv_b)
    relu = Relu (conv)
    pool = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu)
    flat = Flatten (pool)
    scores = Gemm (flat, dense_w, dense_b)
}
"""


def gradients(weights: Sequence[np.ndarray], images: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Of the mean cross-entropy."""
    conv_w, conv_b, dense_w, dense_b = weights
    windows = sliding_window_view(np.pad(images, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2)).reshape(-1, 64, 9)
    relu = np.maximum(conv_w.reshape(-1, 9) @ windows.mT + conv_b[:, None], 0).reshape(-1, CHANNELS, 4, 2, 4, 2)
    pool = relu.max((3, 5), keepdims=True)
    flat = pool.reshape(len(images), -1)
    powers = np.exp(flat @ dense_w + dense_b)
    error = (powers / powers.sum(1, keepdims=True) - np.eye(10)[labels]) / len(images)
    back = ((error @ dense_w.T).reshape(pool.shape) * ((relu == pool) & (relu > 0))).reshape(-1, CHANNELS, 64)
    return [(back @ windows).sum(0).reshape(conv_w.shape), back.sum((0, 2)), flat.T @ error, error.sum(0)]


def train(images: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Gradient descent with momentum. A quarter of the images are moved by up to a pixel, and all gain noise."""
    rng = np.random.default_rng(0)
    conv_w, dense_w = rng.normal(0, 0.4, (CHANNELS, 1, 3, 3)), rng.normal(0, 0.05, (CHANNELS * 16, 10))
    weights = [conv_w, np.zeros(CHANNELS), dense_w, np.zeros(10)]
    speeds = [np.zeros_like(each) for each in weights]
    moved = sliding_window_view(np.pad(images, [(0, 0), (1, 1), (1, 1)]), (8, 8), (1, 2))
    for step in range(STEPS):
        chosen = rng.integers(len(images), size=32)
        down, across = 1 + rng.integers(-1, 2, (2, 32)) * (rng.random(32) < 0.25)
        batch = moved[chosen, down, across] + rng.normal(0, 0.1, (32, 8, 8))
        for weight, speed, gradient in zip(weights, speeds, gradients(weights, batch, labels[chosen]), strict=True):
            speed[:] = 0.9 * speed + gradient + 3e-4 * weight
            weight -= 0.05 * (1 - step / STEPS) * speed
    return weights


class Samples(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray):
        self.frames = ({"image": image[None, None]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.frames, None)


def main() -> None:
    digits = load_digits()
    images, held_out = np.split((digits.images / 16).astype(np.float32), [TRAINING_IMAGES])
    labels, answers = np.split(digits.target, [TRAINING_IMAGES])
    model = onnx.parser.parse_model(GRAPH)
    model.doc_string = "Trained on Optical Recognition of Handwritten Digits (E. Alpaydin and C. Kaynak, UCI, 1998)."
    for node in model.graph.node:
        node.name = "dense" if node.op_type == "Gemm" else node.output[0]
    for name, values in zip(["conv_w", "conv_b", "dense_w", "dense_b"], train(images, labels), strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))

    path = Path(__file__).parents[1] / "digits.onnx"
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(model, path, Samples(images), per_channel=True, activation_type=unsigned)
    session = onnxruntime.InferenceSession(path)
    guesses = [session.run(None, frame)[0].argmax() for frame in Samples(held_out).frames]
    print(f"{np.sum(guesses == answers)} of {len(answers)} held-out images are right in onnxruntime")
    if len(sys.argv) > 1:
        np.savez(sys.argv[1], x=held_out, labels=answers)


if __name__ == "__main__":
    main()
