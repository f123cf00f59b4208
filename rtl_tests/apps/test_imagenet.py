"""The imagenet app, on a toy ResNet in a folder."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy import ndimage

from support import APPS
from support.network_tools import run_onnxruntime

APP = runpy.run_path(str(APPS / "imagenet.py"))
CONVOLUTIONS = {
    ("conv1", "bn1"): (4, 3, 3, 3),
    ("layer1.0.conv1", "layer1.0.bn1"): (4, 4, 3, 3),
    ("layer1.0.conv2", "layer1.0.bn2"): (4, 4, 1, 1),
    ("layer2.0.conv1", "layer2.0.bn1"): (2, 4, 1, 1),
    ("layer2.0.conv2", "layer2.0.bn2"): (2, 2, 3, 3),
    ("layer2.0.conv3", "layer2.0.bn3"): (6, 2, 1, 1),
    ("layer2.0.downsample.0", "layer2.0.downsample.1"): (6, 4, 1, 1),
}
TOY = ["--weights", ".", "--size", "16", "--classes", "config.json"]


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    found = {"fc.weight": rng.normal(size=(7, 6)), "fc.bias": rng.normal(size=7)}
    for (conv, norm), shape in CONVOLUTIONS.items():
        found[f"{conv}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        for part in ("weight", "bias", "running_mean", "running_var"):
            found[f"{norm}.{part}"] = rng.uniform(0.5, 1, shape[0])
    save_file(found, "model.safetensors")
    Path("config.json").write_text(json.dumps({"id2label": {n: f"class {n}" for n in range(7)}}))
    return found


def by_scipy(weights, image):
    def convolve(x, number, stride=1):
        conv, norm = list(CONVOLUTIONS)[number]
        kernels = weights[f"{conv}.weight"]
        y = np.array(
            [sum(ndimage.correlate(*pair, mode="constant") for pair in zip(x, k, strict=True)) for k in kernels]
        )
        y = (y[:, ::stride, ::stride].T - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"])
        return (y * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]).T

    x = ndimage.maximum_filter(convolve(image, 0, 2).clip(0), (1, 3, 3))[:, ::2, ::2]
    x = (x + convolve(convolve(x, 1).clip(0), 2)).clip(0)
    x = (convolve(x, 6, 2) + convolve(convolve(convolve(x, 3).clip(0), 4, 2).clip(0), 5)).clip(0)
    return weights["fc.weight"] @ x.mean((1, 2)) + weights["fc.bias"]


def test_the_model_is_the_resnet(weights):
    assert APP["write_model"](Path("model.safetensors"), 16, Path("toy.onnx")) == 7
    image = np.random.default_rng(0).standard_normal((3, 16, 16), np.float32)
    np.testing.assert_allclose(run_onnxruntime("toy.onnx", [image[None]]).ravel(), by_scipy(weights, image), atol=1e-3)


@pytest.mark.slow
def test_it_names_the_verilogs_classes(weights, capsys):
    pixels = np.asarray(Image.open(APPS / "data/astronaut.png").resize((16, 16)))
    Image.fromarray(pixels).save("small.png")
    assert APP["main"](["sim", *TOY, "--input", "small.png", "--multipliers", "8"]) == 0
    powers = np.exp(
        by_scipy(weights, np.moveaxis((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], 2, 0))
    )
    lines = [line.split("%  ") for line in capsys.readouterr().out.splitlines()[-5:]]
    assert [name for _, name in lines] == [f"class {n}" for n in np.argsort(-powers)[:5]]
    np.testing.assert_allclose(
        [float(share) for share, _ in lines], np.sort(powers / powers.sum())[:1:-1] * 100, atol=2
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda _: Path("model.safetensors").unlink(), "No such file"),
        (lambda _: Path("model.safetensors").write_text("text"), "cannot read model.safetensors"),
        (lambda all: save_file({"fc.bias": all["fc.bias"]}, "model.safetensors"), "have no 'conv1.weight'"),
        (lambda all: save_file(all | {"layer1.0.se.fc1.bias": np.ones(2)}, "model.safetensors"), "no 'layer1.0.se"),
        (lambda _: Path("config.json").write_text('{"id2label": {"0": "one"}}'), "that names 7 classes"),
        (lambda _: Path("photo.png").write_text("text"), "cannot identify image file"),
    ],
)
def test_bad_files_are_refused(weights, spoil, message, capsys):
    spoil(weights)
    assert APP["main"](["sim", *TOY, "--input", "photo.png"]) == 2
    assert message in capsys.readouterr().err
