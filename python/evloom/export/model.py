"""A graph's networks as one list of operations, as core/export describes them."""

import json
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Operation = dict[str, Any]
NORM_EPSILON = 1e-5


class ExportError(Exception):
    """The format cannot hold the model."""


@dataclass(frozen=True)
class Model:
    shapes: dict[str, list[int]]  # of each tensor: bins, channels, height and width
    states: dict[str, str]  # each takes its value from that tensor of the window before
    inputs: list[str]
    outputs: list[str]
    operations: list[Operation]

    @staticmethod
    def read(stream: BinaryIO) -> "Model":
        text, floats = stream.readline(), stream.read()

        def with_arrays(item: dict[str, Any]) -> Any:
            if item.keys() != {"at", "count"}:
                return item
            return np.frombuffer(floats, np.float32, item["count"], item["at"])

        model = json.loads(text, object_hook=with_arrays)
        taken, given = set(model["inputs"]), set(model["outputs"])
        made = [operation["output"] for operation in model["operations"]]
        model["inputs"] = [name for name in dict.fromkeys(model["inputs"]) if name not in given]
        model["outputs"] = [name for name in made if name in given and name not in taken]
        return Model(**model)

    def filter(self, operation: Operation) -> tuple[Floats, Floats]:
        """The weight and bias of a convolution or a spiking block, with its norm folded in."""
        own, channels = operation["parameters"], self.shapes[operation["output"]][1]
        weight = own["conv.weight"].reshape(channels, -1)
        bias = own.get("conv.bias", np.zeros(channels))
        if operation.get("bits"):
            steps = 2 ** (operation["bits"] - 1) - 1
            unit = np.abs(weight).max(1, keepdims=True) / np.float32(steps)
            weight = np.rint(weight / np.where(unit > 0, unit, 1)) * unit
        if "norm.weight" in own:
            deviation = np.sqrt(own["norm.running_var"].astype(float) + NORM_EPSILON)
            scale = own["norm.weight"] / deviation
            weight = weight * scale[:, None]
            bias = (bias - own["norm.running_mean"]) * scale + own["norm.bias"]
        weight = weight.reshape(channels, -1, *operation["window"]["kernel_shape"])
        return weight.astype(np.float32), bias.astype(np.float32)


def membrane_rate(block: Operation) -> float:
    """How far a step takes a leaky membrane towards its current."""
    if block["dynamics"] == "plif":
        return float(1 / (1 + np.exp(-float(block["parameters"]["leak"][0]))))
    return 1 / block["tau"]
