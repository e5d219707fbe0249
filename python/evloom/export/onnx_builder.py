"""Writes ONNX nodes as calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET = 19  # the first with DeformConv


class Builder:
    """`net.Relu(x)` appends a node and names its output. Inputs but names are constants."""

    def __init__(self) -> None:
        self.prefix = ""
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.states: dict[str, tuple[str, Sequence[int]]] = {}

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"{self.prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        def append(*inputs: Any, output: str = "", parts: int = 0, **attributes: Any) -> Any:
            """With `parts`, it returns a list of that many outputs."""
            names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
            name = f"{self.prefix}/{operator}{len(self.nodes)}"
            outputs = [f"{name}.{part}" for part in range(parts)] or [output or name]
            self.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
            return outputs if parts else outputs[0]

        return append

    def split(self, x: str, parts: int, axis: int) -> list[str]:
        return self.Split(x, parts=parts, num_outputs=parts, axis=axis)

    def model(self, inputs: dict[str, list[int]], outputs: dict[str, list[int]]) -> Any:
        """The states follow the inputs, and their next values follow the outputs in that order."""
        taken: dict[str, Sequence[int]] = dict(inputs)
        given: dict[str, Sequence[int]] = dict(outputs)
        for name, (source, shape) in self.states.items():
            taken[name] = given[self.Identity(source, output=f"{name}/next")] = shape
        ports = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, side[name]) for name in side]
            for side in (taken, given)
        ]
        graph = helper.make_graph(self.nodes, "evloom", ports[0], ports[1], self.constants)
        versions = [helper.make_opsetid("", OPSET)]
        return helper.make_model_gen_version(graph, opset_imports=versions, producer_name="evloom")
