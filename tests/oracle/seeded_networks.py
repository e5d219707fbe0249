"""Inputs and weights that the oracle and the tests make alike, so that neither is stored."""

import math
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EVERY_LAYER = Path(__file__).with_name("every_layer.cfg")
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


def tensor(name: str, shape: Sequence[int]) -> Array:
    """Values under which features neither fade nor grow much from layer to layer."""
    noise = 2 * uniform(zlib.crc32(name.encode()), min(math.prod(shape), 100_003)) - 1
    if len(shape) > 1:
        noise *= math.sqrt(3 / math.prod(shape[1:]))
    else:
        noise = noise / 4 + name.endswith(("weight", "running_var"))
    return np.resize(noise, shape)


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
