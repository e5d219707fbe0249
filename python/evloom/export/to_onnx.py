"""A whole model in ONNX, for one window at a time. Tensors are [1, C, H, W], or [bins, C, H, W]."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from evloom.export.model import Floats, Model, Operation
from evloom.export.onnx_builder import Builder
from evloom.export.onnx_spikes import bridge, spiking_block

ACTIVATIONS: dict[str, Callable[[Builder, str], str]] = {
    "identity": lambda net, x: x,
    "relu": lambda net, x: net.Relu(x),
    "silu": lambda net, x: net.Mul(x, net.Sigmoid(x)),
    "leaky": lambda net, x: net.LeakyRelu(x, alpha=0.1),
    "mish": lambda net, x: net.Mul(x, net.Tanh(net.Softplus(x))),
    "logistic": lambda net, x: net.Sigmoid(x),
    "relu6": lambda net, x: net.Clip(x, 0.0, 6.0),
    "hard_swish": lambda net, x: net.HardSwish(x),
    "hard_sigmoid": lambda net, x: net.HardSigmoid(x, alpha=1 / 6),
    "tanh": lambda net, x: net.Tanh(x),
    "gelu": lambda net, x: net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5),
}

FUNCTIONS: dict[str, Callable[[Builder, str, str], str]] = {
    "add": lambda net, a, b: net.Add(a, b),
    "subtract": lambda net, a, b: net.Sub(a, b),
    "multiply": lambda net, a, b: net.Mul(a, b),
    "divide": lambda net, a, b: net.Div(a, b),
    "larger": lambda net, a, b: net.Max(a, b),
    "smaller": lambda net, a, b: net.Min(a, b),
    "gate": lambda net, a, b: net.Where(net.Greater(b, 0.0), a, 0.0),
    "power": lambda net, a, b: net.Pow(a, b),
    "prelu": lambda net, a, b: net.PRelu(a, b),
    "elu": lambda net, a, b: net.PRelu(net.Elu(a), b),
    "same": lambda net, a, b: a,
    "exp": lambda net, a, b: net.Exp(a),
    "log": lambda net, a, b: net.Log(a),
    "root": lambda net, a, b: net.Sqrt(a),
    "erf": lambda net, a, b: net.Erf(a),
    "abs": lambda net, a, b: net.Abs(a),
    "softplus": lambda net, a, b: net.Softplus(a),
}


def _channels_last(net: Builder, x: str) -> str:
    """As evloom lays it out."""
    return net.Transpose(x, perm=[0, 2, 3, 1])


def _channels_first(net: Builder, x: str, shape: list[int]) -> str:
    _, channels, height, width = shape
    return net.Transpose(net.Reshape(x, [1, height, width, channels]), perm=[0, 3, 1, 2])


def convolution(net: Builder, model: Model, own: Operation, x: str, addend: str = "") -> str:
    x = net.Conv(x, *model.filter(own), group=own["groups"], **own["window"])
    x = ACTIVATIONS[own["activation"]](net, x)
    return ACTIVATIONS[own["after"]](net, net.Add(x, addend)) if addend else x


def elementwise(net: Builder, model: Model, own: Operation, a: str, b: str) -> str:
    return ACTIVATIONS[own["activation"]](net, FUNCTIONS[own["function"]](net, a, b))


def constant(net: Builder, model: Model, own: Operation) -> str:
    _, channels, height, width = model.shapes[own["output"]]
    return net.constant(own["values"].reshape(1, height, width, channels).transpose(0, 3, 1, 2))


def gather(net: Builder, model: Model, own: Operation, x: str) -> str:
    """Each table holds offsets into the input, channels last, or -1 for a zero."""
    shape = model.shapes[own["inputs"][0]]
    _, channels, _, width = shape
    tables = {1: np.array(own["channels"]), 2: np.array(own["rows"]), 3: np.array(own["columns"])}
    pitches = {1: 1, 2: width * channels, 3: channels}
    if not all(
        table.max() < shape[axis] * pitches[axis] and not (table[table > 0] % pitches[axis]).any()
        for axis, table in tables.items()
    ):
        rows, columns, depths = np.broadcast_arrays(*np.ix_(tables[2], tables[3], tables[1]))
        places = np.where(np.min([rows, columns, depths], 0) < 0, -1, rows + columns + depths)
        flat = net.Pad(net.Reshape(_channels_last(net, x), [-1]), [0, 1])
        return net.Gather(flat, places.transpose(2, 0, 1)[None])
    for axis, table in tables.items():
        places = table // pitches[axis]
        if places.min() < 0:
            x = net.Pad(x, [int(side == 4 + axis) for side in range(8)])
        if places.tolist() != list(range(shape[axis])):
            x = net.Gather(x, places, axis=axis)
    return x


def concatenation(net: Builder, model: Model, own: Operation, *parts: str) -> str:
    shape = model.shapes[own["output"]]
    if own["runs"] == shape[2] * shape[3] and all(model.shapes[x][2:] == shape[2:] for x in parts):
        return net.Concat(*parts, axis=1)
    runs = [net.Reshape(_channels_last(net, x), [own["runs"], -1]) for x in parts]
    return _channels_first(net, net.Concat(*runs, axis=1), shape)


def interpolation(net: Builder, model: Model, own: Operation, x: str) -> str:
    def shares(axis: int, step: float, start: float) -> Floats:
        """Of each input in each output."""
        inputs, outputs = (model.shapes[name][axis] for name in (x, own["output"]))
        places = (np.arange(outputs) * float(step) + start).clip(0, inputs - 1)
        return (1 - np.abs(places[:, None] - np.arange(inputs))).clip(0)

    return net.MatMul(shares(2, *own["y"]), net.MatMul(x, shares(3, *own["x"]).T))


def pool(net: Builder, model: Model, own: Operation, x: str) -> str:
    window = own["window"] | {"ceil_mode": own["rounds_up"]}
    if own["average"]:
        return net.AveragePool(x, count_include_pad=own["counts_padding"], **window)
    return net.MaxPool(x, **window)


def softmax(net: Builder, model: Model, own: Operation, x: str) -> str:
    return net.Softmax(x, axis=1)


def layer_norm(net: Builder, model: Model, own: Operation, x: str) -> str:
    shape, epsilon = model.shapes[x], float(own["epsilon"])
    normed = net.LayerNormalization(_channels_last(net, x), np.ones(shape[1]), epsilon=epsilon)
    return _channels_first(net, normed, shape)


def matrix_product(net: Builder, model: Model, own: Operation, left: str, right: str) -> str:
    product = net.MatMul(_channels_last(net, left), _channels_last(net, right))
    return _channels_first(net, product, model.shapes[own["output"]])


def lstm_cell(net: Builder, model: Model, own: Operation, gates: str, cell: str) -> str:
    forget, admit, _, fresh = net.split(gates, 4, axis=1)
    return net.Add(net.Mul(net.Sigmoid(forget), cell), net.Mul(net.Sigmoid(admit), net.Tanh(fresh)))


def lstm_hidden(net: Builder, model: Model, own: Operation, gates: str, cell: str) -> str:
    return net.Mul(net.Sigmoid(net.split(gates, 4, axis=1)[2]), net.Tanh(cell))


_WRITERS: list[Callable[..., str]] = [convolution, elementwise, constant, gather, concatenation]
_WRITERS += [interpolation, pool, softmax, layer_norm, matrix_product, lstm_cell, lstm_hidden]
_WRITERS += [spiking_block, bridge]
WRITERS = {writer.__name__: writer for writer in _WRITERS}


def write(model: Model, path: Path) -> None:
    net = Builder()
    net.states = {name: (source, model.shapes[name]) for name, source in model.states.items()}
    for operation in model.operations:
        net.prefix = operation["node"]
        result = WRITERS[operation["type"]](net, model, operation, *operation["inputs"])
        net.Identity(result, output=operation["output"])
    inputs = {name: model.shapes[name] for name in model.inputs}
    onnx.save(net.model(inputs, {name: model.shapes[name] for name in model.outputs}), path)
