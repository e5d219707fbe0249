"""Inputs and weights that the oracle and the tests make alike, so that neither is stored."""

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EVERY_LAYER = Path(__file__).with_name("every_layer.cfg")
SENSOR = (90, 71)
VALUES = Path(__file__).with_name("networks.safetensors")


def uniform(key: int, count: int) -> Array:
    """As loom_uniform(key, 0), loom_uniform(key, 1) and so on."""
    bits = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.ldexp((bits ^ bits >> np.uint64(31)) >> np.uint64(11), -53).astype(np.float32)


def batch(key: int, samples: int, channels: int, width: int, height: int) -> Array:
    """What the node seeded_batches sends, in PyTorch's axis order."""
    values = uniform(key, samples * height * width * channels)
    return values.reshape(samples, height, width, channels).transpose(0, 3, 1, 2)


def sample(key: int, count: int = 9000) -> Array:
    """Rows of t, x, y and p on SENSOR, from time 0. A larger key crowds them to the top left."""
    columns = uniform(key, 4 * count).reshape(count, 4) ** (1, 1 + key, 1 + key, 1)
    rows = (columns * (100_000, *SENSOR, 2) * 0.9999).astype(np.int64)
    rows[:, 0] = np.sort(rows[:, 0]) - rows[:, 0].min()
    return rows


def photo() -> Array:
    """224x224 of Chelsea the cat, by Stefan van der Walt (CC0), as scikit-image has her."""
    from skimage.data import chelsea

    return np.ascontiguousarray(chelsea()[38:262, 113:337])


def timm_resnet18() -> str:
    """The path of its weights, which are downloaded once."""
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))


def tensor(name: str, shape: Sequence[int]) -> Array:
    """Values under which features neither fade nor grow much from layer to layer."""
    noise = 2 * uniform(zlib.crc32(name.encode()), min(math.prod(shape), 100_003)) - 1
    if len(shape) > 1:
        noise *= math.sqrt(3 / math.prod(shape[1:]))
    elif re.search(r"(bn\d|downsample\.1)\.bias$", name):
        # Among a ResNet's millions of ReLUs, some would be within rounding of their kink, and each
        # would move all gradients before it. So most channels are well on, and the rest well off.
        on = 1.2 if "bn2" in name else 4.5  # the shortcut brings its own margin
        noise = noise / 4 + np.where(np.arange(len(noise)) % 4 == 3, -5, on)
    else:
        noise = noise / 4 + name.endswith(("weight", "running_var"))
    return np.resize(noise, shape).astype(np.float32)


def tensors(shapes: Mapping[str, Sequence[int]]) -> dict[str, Array]:
    return {name: tensor(name, shape) for name, shape in shapes.items()}


def write_darknet(path: Path, shapes: Mapping[str, Sequence[int]], minor: int = 2) -> None:
    """`shapes` are in the file's order. Before version 0.2 the header is shorter."""
    with path.open("wb") as file:
        np.array([0, minor, 0, 7, 0][: 5 if minor >= 2 else 4], "<i4").tofile(file)
        for name, shape in shapes.items():
            tensor(name, shape).tofile(file)


def thinned(values: Array, count: int) -> Array:
    """At most `count` of the values, spread over all."""
    flat = values.ravel()
    return flat[np.linspace(0, flat.size - 1, min(count, flat.size)).astype(int)].astype(np.float32)


def changes(before: Mapping[str, Array], after: Mapping[str, Array]) -> Array:
    """A row for each tensor, with some of what a step took from it."""
    return np.stack([np.resize(thinned(before[name] - after[name], 24), 24) for name in before])
