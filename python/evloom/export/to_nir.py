"""The spiking blocks, in the Neuromorphic Intermediate Representation."""

from pathlib import Path
from typing import Any

import nir
import numpy as np

from evloom.export.model import ExportError, Model, Operation, membrane_rate

STEP_SECONDS = 1e-4  # NIR's time is continuous; snnTorch takes steps of this length


def _convolution(model: Model, block: Operation) -> Any:
    weight, bias = model.filter(block)
    window = block["window"]
    return nir.Conv2d(
        input_shape=tuple(model.shapes[block["inputs"][0]][2:]),
        weight=weight,
        stride=tuple(window["strides"]),
        padding=tuple(window["pads"][:2]),
        dilation=(1, 1),
        groups=1,
        bias=bias,
    )


def _neurons(model: Model, block: Operation) -> Any:
    lacking = {
        "dynamics=alif": block["dynamics"] == "alif",
        "reset=soft": block["soft_reset"],
        "neuron=per_bin": block["per_bin"],
    }
    for setting, used in lacking.items():
        if used:
            raise ExportError(f"{block['node']}: NIR has no neuron with {setting}; ONNX has")
    ones = np.ones(model.shapes[block["output"]][1:], np.float32)
    shared = {"v_threshold": ones * block["threshold"], "v_reset": 0 * ones}
    if block["dynamics"] == "if":
        return nir.IF(r=ones / STEP_SECONDS, **shared)
    tau = ones * (STEP_SECONDS / membrane_rate(block))
    return nir.LIF(tau=tau, r=ones, v_leak=0 * ones, **shared)


def write(model: Model, path: Path) -> None:
    blocks = [operation for operation in model.operations if operation["type"] == "spiking_block"]
    if not blocks:
        raise ExportError("the graph has no spiking block")

    def named(tensor: str) -> str:
        """HDF5 forbids a slash, and PyTorch a dot."""
        return tensor.replace(".", "_").replace("/", "_")

    nodes: dict[str, Any] = {}
    edges = []
    for block in blocks:
        source, spikes = named(block["inputs"][0]), named(block["output"])
        if source not in nodes:
            nodes[source] = nir.Input(np.array(model.shapes[block["inputs"][0]][1:]))
        nodes[f"{spikes}_conv"] = _convolution(model, block)
        nodes[spikes] = _neurons(model, block)
        edges += [(source, f"{spikes}_conv"), (f"{spikes}_conv", spikes)]
        if not any(block["output"] in other["inputs"] for other in blocks):
            nodes[f"{spikes}_output"] = nir.Output(np.array(model.shapes[block["output"]][1:]))
            edges.append((spikes, f"{spikes}_output"))
    nir.write(path, nir.NIRGraph(nodes, edges, metadata={"dt": STEP_SECONDS}))
