"""Darknet's networks in plain PyTorch, and the part of a grafting step that runs on them."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms

Section = dict[str, str]

NORM_EPSILON = 1e-5
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": F.relu,
    "leaky": lambda x: F.leaky_relu(x, 0.1),
    "mish": F.mish,
    "logistic": torch.sigmoid,
}


def read_cfg(path: Path) -> list[Section]:
    """The sections of a .cfg file, each with its bracketed name under "type"."""
    sections: list[Section] = []
    for raw in path.read_text().splitlines():
        line = "".join(raw.split())
        if line.startswith("["):
            sections.append({"type": line.strip("[]")})
        elif line and line[0] not in "#;":
            key, value = line.split("=", 1)
            sections[-1].setdefault(key, value)
    return sections


def integers(text: str) -> list[int]:
    return [int(item) for item in text.split(",")]


def sources(section: Section, index: int) -> list[int]:
    """The layers that layer `index` reads; -1 is the network's input."""
    named = section.get("layers") or section.get("from")
    absolute = [i if i >= 0 else index + i for i in integers(named)] if named else []
    return absolute if section["type"] == "route" else [index - 1, *absolute]


class Layer(nn.Module):
    """One section of a .cfg file."""

    def __init__(self, section: Section, channels: list[int]):
        super().__init__()
        self.section, self.kind, self.channels = section, section["type"], channels[0]
        if self.kind == "convolutional":
            size, normed = self.option("size", 1), self.option("batch_normalize", 0)
            padding = size // 2 if self.option("pad", 0) else self.option("padding", 0)
            stride, groups = self.option("stride", 1), self.option("groups", 1)
            self.channels = self.option("filters", 1)
            self.conv = nn.Conv2d(
                channels[0], self.channels, size, stride, padding, groups=groups, bias=not normed
            )
            self.norm = nn.BatchNorm2d(self.channels, NORM_EPSILON) if normed else None
        elif self.kind == "route":
            self.channels = sum(channels) // self.option("groups", 1)

    def option(self, key: str, default: int) -> int:
        return int(self.section.get(key, default))

    def forward(self, *inputs: Tensor) -> Tensor:
        x = inputs[0]
        match self.kind:
            case "convolutional":
                x = self.norm(self.conv(x)) if self.norm else self.conv(x)
                return ACTIVATIONS[self.section.get("activation", "logistic")](x)
            case "shortcut":
                return ACTIVATIONS[self.section.get("activation", "linear")](x + inputs[1])
            case "route":
                groups, chosen = self.option("groups", 1), self.option("group_id", 0)
                return torch.cat([part.chunk(groups, 1)[chosen] for part in inputs], 1)
            case "maxpool":
                stride = self.option("stride", 1)
                size = self.option("size", stride)
                padding = self.option("padding", size - 1)
                sides = (padding // 2, padding - padding // 2) * 2
                return F.max_pool2d(F.pad(x, sides, value=-torch.inf), size, stride)
            case "upsample":
                return F.interpolate(x, scale_factor=self.option("stride", 2))
            case "dropout" | "yolo":
                return x
        raise ValueError(f"unknown layer type [{self.kind}]")


class Darknet(nn.Module):
    """The layers of a .cfg file, numbered from 0 after [net]."""

    def __init__(self, sections: list[Section], inputs: int = 3):
        super().__init__()
        self.sections = sections
        self.sources = [sources(section, i) for i, section in enumerate(sections)]
        self.layers = nn.ModuleList()
        for section, reads in zip(sections, self.sources, strict=True):
            channels = [self.layers[i].channels if i >= 0 else inputs for i in reads]
            self.layers.append(Layer(section, channels))

    def shapes(self) -> dict[str, list[int]]:
        """Of the tensors, in the order of a .weights file."""
        order = ["norm.bias", "norm.weight", "norm.running_mean", "norm.running_var"]
        order += ["conv.bias", "conv.weight"]
        state = self.state_dict()
        names = [f"layers.{i}.{name}" for i in range(len(self.layers)) for name in order]
        return {name: list(state[name].shape) for name in names if name in state}

    def forward(self, x: Tensor, after: int = -1, until: int | None = None) -> dict[int, Tensor]:
        """Takes x as the output of layer `after`; returns every output up to `until`."""
        outputs = {after: x}
        for i in range(after + 1, len(self.layers) if until is None else until + 1):
            outputs[i] = self.layers[i](*(outputs[j] for j in self.sources[i]))
        return outputs

    def decode(self, outputs: dict[int, Tensor], width: int, height: int) -> Tensor:
        """[N, candidates, 4 + classes]: corners in input pixels, then class scores."""
        rows = []
        for i, section in enumerate(self.sections):
            if section["type"] != "yolo":
                continue
            anchors = torch.tensor([float(a) for a in section["anchors"].split(",")]).view(-1, 2)
            anchors = anchors[integers(section["mask"])].view(-1, 1, 1, 2)
            raw = outputs[i].unflatten(1, (len(anchors), -1)).movedim(2, -1)
            grid_h, grid_w = raw.shape[2:4]
            cells = torch.meshgrid(torch.arange(grid_w), torch.arange(grid_h), indexing="xy")
            scale = float(section.get("scale_x_y", 1))
            centre = torch.stack(cells, -1) + raw[..., :2].sigmoid() * scale - (scale - 1) / 2
            centre = centre * torch.tensor([width / grid_w, height / grid_h])
            half = raw[..., 2:4].exp() * anchors / 2
            scores = raw[..., 4:5].sigmoid() * raw[..., 5:].sigmoid()
            rows.append(torch.cat([centre - half, centre + half, scores], -1).flatten(1, 3))
        return torch.cat(rows, 1)


def detections(candidates: Tensor, threshold: float = 0.25, overlap: float = 0.45) -> Tensor:
    """One image's decoded rows to [x0, y0, x1, y1, score, class], best first."""
    rows, classes = (candidates[:, 4:] > threshold).nonzero(as_tuple=True)
    boxes, scores = candidates[rows, :4], candidates[rows, 4 + classes]
    kept = batched_nms(boxes, scores, classes, overlap)
    return torch.cat([boxes, scores[:, None], classes[:, None]], 1)[kept]
