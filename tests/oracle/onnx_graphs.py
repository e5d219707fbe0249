"""Small ONNX models with seeded weights, written node by node as exporters write them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

END = 2**63 - 1


class Graph:
    """`net.Relu(x)` appends a node and gives its output's name. Other arguments are constants."""

    def __init__(self, *shape: int | str, version: int = 17) -> None:
        self.version, self.random = version, np.random.default_rng(0)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.x = self.input(*shape)

    def input(self, *shape: int | str) -> str:
        name = f"input{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, value: Any, name: str = "") -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, name or f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weights(self, *shape: int) -> Any:
        return self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def __getattr__(self, operator: str) -> Any:
        def append(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
            name = f"{operator}_{len(self.nodes)}"
            made = [f"{name}.{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(operator, names, made, name, **attributes))
            return made if outputs > 1 else made[0]

        return append

    def conv(self, x: str, inputs: int, outputs: int, size: int = 1, **attributes: Any) -> Any:
        weights = self.weights(outputs, inputs // attributes.get("group", 1), size, size)
        attributes = {"pads": [size // 2] * 4, **attributes}
        return self.Conv(x, weights, self.weights(outputs) / 4, **attributes)

    def silu(self, x: str) -> Any:
        return self.Mul(x, self.Sigmoid(x))

    def save(self, path: Path, *outputs: str, metadata: Any = None, **options: Any) -> Path:
        ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, ports, self.constants)
        versions = [helper.make_opsetid("", self.version)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, path, **options)
        return path


def focus(net: Graph, x: str) -> Any:
    rows = [net.Slice(x, [start], [END], [2], [2]) for start in (0, 1)]
    parts = [net.Slice(row, [start], [END], [3], [2]) for start in (0, 1) for row in rows]
    return net.Concat(*parts, axis=1)


def pyramid(net: Graph, scale: float) -> list[str]:
    """Features of 16 channels at the strides 8, 16 and 32, for an input that goes up to `scale`."""
    x = net.silu(net.Conv(focus(net, net.x), 4 * net.weights(16, 12, 3, 3) / scale, pads=[1] * 4))
    levels = []
    for _ in range(4):
        x = net.silu(net.Mul(net.conv(x, 16, 16, 3, strides=[2, 2]), 2.0))
        levels.append(x)
    coarse = net.Resize(levels[3], "", [1.0, 1, 2, 2], mode="nearest")
    return [levels[1], net.conv(net.Concat(coarse, levels[2], axis=1), 32, 16), levels[3]]


def cells(width: int, height: int) -> Any:
    """Rows of x, y and stride."""
    return np.array(
        [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)],
        float,
    )


def yolox(net: Graph, classes: int) -> Any:
    parts = []
    for x in pyramid(net, 255):
        scores = [net.Sigmoid(net.conv(x, 16, count)) for count in (1, classes)]
        both = net.Concat(net.conv(x, 16, 4), *scores, axis=1)
        parts.append(net.Reshape(both, [1, 5 + classes, -1]))
    return net.Transpose(net.Concat(*parts, axis=2), perm=[0, 2, 1])


def yolov5(net: Graph, classes: int, width: int, height: int) -> Any:
    parts, places = [], cells(width, height)
    for stride, x in zip((8, 16, 32), pyramid(net, 1), strict=True):
        shape = [1, 3, 5 + classes, height // stride, width // stride]
        x = net.Reshape(net.conv(x, 16, 3 * (5 + classes)), shape)
        x = net.Sigmoid(net.Transpose(x, perm=[0, 1, 3, 4, 2]))
        centre, size, scores = net.Split(x, [2, 2, 1 + classes], axis=4, outputs=3)
        grid = places[places[:, 2] == stride, :2].reshape(1, 1, *shape[3:], 2) - 0.5
        centre = net.Mul(net.Add(net.Mul(centre, 2.0), grid), float(stride))
        anchors = np.arange(1.0, 7).reshape(1, 3, 1, 1, 2) * stride
        size = net.Mul(net.Pow(net.Mul(size, 2.0), 2.0), anchors)
        parts.append(net.Reshape(net.Concat(centre, size, scores, axis=4), [1, -1, 5 + classes]))
    return net.Concat(*parts, axis=1)


def yolov8(net: Graph, classes: int, width: int, height: int) -> Any:
    places = cells(width, height).T[None]
    parts = [
        net.Reshape(net.conv(x, 16, 64 + classes), [1, 64 + classes, -1]) for x in pyramid(net, 1)
    ]
    sides, scores = net.Split(net.Concat(*parts, axis=2), [64, classes], axis=1, outputs=2)
    sides = net.Softmax(
        net.Transpose(net.Reshape(sides, [1, 4, 16, -1]), perm=[0, 2, 1, 3]), axis=1
    )
    sides = net.Reshape(net.Conv(sides, np.arange(16.0).reshape(1, 16, 1, 1)), [1, 4, -1])
    middle = net.Div(net.Add(net.Gather(net.Shape(sides), [1]), [1]), [2])
    near = net.Sub(places[:, :2] + 0.5, net.Slice(sides, [0], middle, [1]))
    far = net.Add(places[:, :2] + 0.5, net.Slice(sides, middle, [END], [1]))
    boxes = net.Concat(net.Div(net.Add(near, far), 2.0), net.Sub(far, near), axis=1)
    return net.Concat(net.Mul(boxes, places[:, 2]), net.Sigmoid(scores), axis=1)


def recurrent(net: Graph, inputs: int, height: int, width: int) -> tuple[str, str]:
    """A convolutional GRU, as in FireNet. Gives an image, and the next state."""
    state, x = net.input(1, 8, height, width), net.Relu(net.conv(net.x, inputs, 8, 3))
    gate = net.Sigmoid(net.conv(net.Concat(x, state, axis=1), 16, 8, 3))
    fresh = net.Tanh(net.conv(net.Concat(x, net.Mul(state, gate), axis=1), 16, 8, 3))
    state = net.Add(state, net.Mul(gate, net.Sub(fresh, state)))
    return net.Sigmoid(net.conv(state, 8, 1)), state
