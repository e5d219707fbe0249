"""What a Python user would write to do `evloom detect`'s job with the same network."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import openvino
import supervision
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

WINDOW_US = 50_000
STRIDE = 32
Array = np.ndarray[Any, Any]
Engine = Callable[[Array], list[Array]]
Layer = dict[str, Any]


class Described(torch.nn.Module):
    """The layers of models/yolo_fastest.json, with their norms folded."""

    def __init__(self, description: Path, weights: Path) -> None:
        super().__init__()
        self.layers = json.loads(description.read_text())["layers"]
        self.heads = [layer for layer in self.layers if layer["type"] == "yolo"]
        self.tensors = {name.split(".", 1)[1]: value for name, value in load_file(weights).items()}

    def convolve(self, x: Tensor, name: str, norm: str, leaky: bool, stride: int = 1) -> Tensor:
        weight, parts = self.tensors[f"{name}.weight"], "weight bias running_mean running_var"
        gain, bias, mean, variance = (self.tensors[f"{norm}.{part}"] for part in parts.split())
        gain = gain / (variance + 1e-5).sqrt()
        groups = len(weight) if weight.shape[1] == 1 and "stem" not in name else 1
        folded = weight * gain[:, None, None, None]
        x = functional.conv2d(
            x, folded, bias - mean * gain, stride, weight.shape[2] // 2, 1, groups
        )
        return functional.leaky_relu(x, 0.1) if leaky else x

    def inverted_residuals(self, x: Tensor, layer: Layer, named: dict[str, Tensor]) -> Tensor:
        for block in range(layer.get("blocks", 1)):
            name, stride = f"{layer['name']}.{block}", 1 if block else layer.get("stride", 1)
            y = self.convolve(x, f"{name}.expand", f"{name}.norm1", True)
            y = self.convolve(y, f"{name}.depthwise", f"{name}.norm2", True, stride)
            y = self.convolve(y, f"{name}.project", f"{name}.norm3", False)
            x = named[name] = x + y if stride == 1 and x.shape[1] == y.shape[1] else y
        return x

    def forward(self, x: Tensor) -> list[Tensor]:
        named: dict[str, Tensor] = {}
        for layer in self.layers:
            kind, name = layer["type"], layer.get("name", "")
            if kind == "join":
                x = torch.cat([named[source] for source in layer["from"]], 1)
                continue
            x = named[layer["from"]] if "from" in layer else x
            if kind == "convolution":
                x = self.convolve(
                    x, name, layer["norm"], "activation" in layer, layer.get("stride", 1)
                )
            elif kind == "inverted_residual":
                x = self.inverted_residuals(x, layer, named)
            elif kind == "max_pool":
                x = functional.max_pool2d(x, layer["size"], 1, layer["padding"])
            elif kind == "upsample":
                x = functional.interpolate(x, scale_factor=2)
            else:
                x = functional.conv2d(
                    x, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
                )
            named[name] = x
        return [named[head["name"]] for head in self.heads]


def onnx_runtime(path: Path, threads: int) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return lambda image: session.run(None, {"image": image})


def open_vino(path: Path, threads: int) -> Engine:
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda image: list(request.infer(image, share_inputs=True).values())


def padded(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // STRIDE) * STRIDE, -(-size[1] // STRIDE) * STRIDE


def edge_images(columns: dict[str, Array], size: tuple[int, int], divisor: int) -> Iterator[Array]:
    """`size` is the height and width after dividing."""
    t, x, y, p = (columns[name] for name in "txyp")
    cuts = np.searchsorted(t, np.arange(t[0], t[-1] + WINDOW_US + 1, WINDOW_US).astype(t.dtype))
    ring = np.zeros((5, 5), np.uint8)
    ring[::2, ::2], ring[2, 2] = 1, 0
    for part in map(slice, cuts, cuts[1:]):
        places = (y[part] // divisor).astype(np.int32) * size[1] + x[part] // divisor
        counts = np.bincount(2 * places + p[part], minlength=2 * size[0] * size[1])
        signed = (counts[1::2] - counts[::2]).astype(np.float32).reshape(size)
        limit = 1 + 2 * cv2.dilate(abs(signed), ring)
        signed, most, edge = np.clip(signed, -limit, limit), 100.0, 1.0
        for _ in range(2):
            sizes = np.minimum(abs(signed), most).ravel()
            edge = float(np.square(sizes).sum() / max(sizes.sum(), 1)) or 1.0
            most = float(np.ceil(2 * edge))
        image = np.zeros((1, 1, *padded(size)), np.float32)
        image[0, 0, : size[0], : size[1]] = signed / np.sqrt(signed * signed + edge * edge)
        yield image


def decode(outputs: list[Array], heads: list[Layer], least: float) -> supervision.Detections:
    boxes, scores, classes = [], [], []
    for output, head, stride in zip(outputs, heads, (STRIDE, STRIDE // 2), strict=True):
        anchors = np.reshape(head["anchors"], (-1, 2))
        terms = output[0].reshape(len(anchors), -1, *output.shape[2:])
        squashed = 1 / (1 + np.exp(-terms))
        beliefs = squashed[:, 4:5] * squashed[:, 5:]
        anchor, kind, row, column = np.nonzero(beliefs > least)
        shifts = head["reach"] * (squashed[anchor, :2, row, column] - 0.5)
        centres = (np.stack([column, row], 1) + shifts + 0.5) * stride
        sizes = anchors[anchor] * np.exp(terms[anchor, 2:4, row, column])
        boxes.append(np.hstack([centres - sizes / 2, sizes]))
        scores.append(beliefs[anchor, kind, row, column])
        classes.append(kind)
    xywh, score, class_id = map(np.concatenate, (boxes, scores, classes))
    lists = xywh.tolist(), score.tolist(), class_id.tolist()
    kept = np.array(cv2.dnn.NMSBoxesBatched(*lists, least, 0.5), np.int64)
    xyxy = np.hstack([xywh[kept, :2], xywh[kept, :2] + xywh[kept, 2:]])
    return supervision.Detections(xyxy, confidence=score[kept], class_id=class_id[kept])
