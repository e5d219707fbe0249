"""The operations that take spikes, in ONNX. A window's bins take the place of the batch."""

import math

import numpy as np
from onnx import TensorProto

from evloom.export.model import NORM_EPSILON, Model, Operation, membrane_rate
from evloom.export.onnx_builder import Builder


def spiking_block(net: Builder, model: Model, block: Operation, x: str) -> str:
    shape = model.shapes[block["output"]]
    currents = net.Conv(x, *model.filter(block), **block["window"])
    state, threshold = f"{block['output']}/membranes", float(block["threshold"])
    membrane = state if block["per_bin"] else net.constant(0.0)
    adaptation, spikes = net.constant(0.0), []
    for current in [currents] if block["per_bin"] else net.split(currents, shape[0], axis=0):
        if block["dynamics"] != "if":
            current = net.Mul(net.Sub(current, membrane), membrane_rate(block))
        membrane = net.Add(membrane, current)
        adapts = block["dynamics"] == "alif"
        rise = net.Mul(adaptation, float(block["adaptation"])) if adapts else None
        fired = net.GreaterOrEqual(membrane, net.Add(rise, threshold) if adapts else threshold)
        rest = net.Sub(membrane, threshold) if block["soft_reset"] else 0.0
        membrane = net.Where(fired, rest, membrane)
        spikes.append(net.Cast(fired, to=TensorProto.FLOAT))
        if adapts:
            decay = math.exp(-1 / block["adaptation_tau"])
            adaptation = net.Add(net.Mul(adaptation, decay), spikes[-1])
    if block["per_bin"]:
        net.states[state] = (membrane, shape)
    return net.Concat(*spikes, axis=0)


def bridge(net: Builder, model: Model, own: Operation, spikes: str) -> str:
    bins, channels, height, width = model.shapes[own["inputs"][0]]
    if own["only_counts"]:
        return net.ReduceSum(spikes, [0])

    def layer(name: str, x: str, size: int = 1, groups: int = 1, offsets: str = "") -> str:
        weight, bias = (own["parameters"][f"{name}.{part}"] for part in ("weight", "bias"))
        weight = weight.reshape(len(bias), -1, size, size)
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "group": groups}
        if offsets:
            return net.DeformConv(x, weight, offsets, bias, **window)
        return net.Conv(x, weight, bias, **window)

    def normed(x: str) -> str:
        terms = np.ones(channels), np.zeros(channels)
        return net.Relu(net.InstanceNormalization(x, *terms, epsilon=NORM_EPSILON))

    planes = layer("readout", net.Transpose(spikes, perm=[1, 0, 2, 3]), 3)
    offsets = layer("offsets", planes, 5, bins) if own["deforms"] else ""
    x = net.Relu(layer("deform", planes, 5, bins, offsets))
    if own["attends"]:
        query, key, value = (
            net.Reshape(layer(name, x), [channels, bins, -1]) for name in ("query", "key", "value")
        )
        scores = net.Softmax(net.MatMul(query, net.Transpose(key, perm=[0, 2, 1])), axis=2)
        x = net.MatMul(net.Transpose(scores, perm=[0, 2, 1]), value)
        x = net.Reshape(x, [channels, bins, height, width])
    x = normed(net.Reshape(layer("merge", x), [1, channels, height, width]))
    if own["gates"]:
        x = net.Mul(x, net.Sigmoid(net.ReduceSum(spikes, [0])))
    return normed(layer("mix", x))
