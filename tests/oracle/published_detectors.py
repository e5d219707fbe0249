"""The layers of four published Darknet detectors, as .cfg files with seeded weights.

Each can be made `thinner` times as narrow, so that a test is quick.
"""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

CLASSES = 3
TINY_ANCHORS = "10,14, 23,27, 37,58, 81,82, 135,169, 344,319"
ANCHORS = "12,16, 19,36, 40,28, 36,75, 76,55, 72,146, 142,110, 192,243, 459,401"


class Description:
    """Each method appends a layer, and returns its number."""

    def __init__(self, activation: str, thinner: int) -> None:
        self.activation, self.thinner = activation, thinner
        self.text = ""
        self.channels: list[int] = []
        self.values: list[np.ndarray] = []
        self.variances: list[np.ndarray] = []
        self.random = np.random.default_rng(0)

    @property
    def last(self) -> int:
        return len(self.channels) - 1

    def add(self, name: str, channels: int = 0, **keys: object) -> int:
        self.text += f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
        self.channels.append(channels or self.channels[-1])
        return self.last

    def plain(self, filters: int, size: int, activation: str, **keys: int) -> int:
        inputs = (self.channels[-1] if self.channels else 3) // keys.get("groups", 1)
        self.values.append(self.random.uniform(-0.25, 0.25, filters))
        if keys.get("batch_normalize"):
            self.values += [self.random.uniform(-0.2, 0.2, filters) + one for one in (1, 0, 1)]
            self.variances.append(self.values[-1])
        weights = self.random.uniform(-1, 1, filters * inputs * size**2)
        self.values.append(weights * math.sqrt(4.5 / inputs) / size)
        more = {"filters": filters, "size": size, "pad": 1, "activation": activation}
        return self.add("convolutional", filters, **keys, **more)

    def block(self, filters: int, size: int = 1, activation: str = "", **keys: int) -> int:
        filters //= self.thinner
        return self.plain(filters, size, activation or self.activation, batch_normalize=1, **keys)

    def route(self, *layers: int) -> int:
        channels = sum(self.channels[layer] for layer in layers)
        return self.add("route", channels, layers=",".join(map(str, layers)))

    def branch(self, layer: int, filters: int, size: int = 1, **keys: int) -> int:
        self.route(layer)
        return self.block(filters, size, **keys)

    def shortcut(self, layer: int, activation: str = "linear") -> int:
        return self.add("shortcut", activation=activation, **{"from": layer})

    def tiny_head(self, mask: str) -> None:
        self.plain(3 * (5 + CLASSES), 1, "linear")
        self.add("yolo", mask=mask, anchors=TINY_ANCHORS, classes=CLASSES, num=6)

    def scaled_head(self, filters: int, level: int) -> None:
        self.block(filters, 3)
        self.plain(3 * (5 + CLASSES), 1, "logistic")
        mask = ",".join(str(3 * level + i) for i in range(3))
        keys = {"scale_x_y": 2.0, "new_coords": 1, "nms_kind": "diounms", "beta_nms": 0.6}
        self.add("yolo", mask=mask, anchors=ANCHORS, classes=CLASSES, num=9, **keys)

    def write(self, path: Path, width: int, height: int) -> None:
        path.write_text(f"[net]\nwidth={width}\nheight={height}\nchannels=3\n{self.text}")
        with path.with_suffix(".weights").open("wb") as file:
            np.array([0, 2, 0, 0, 0], "<i4").tofile(file)
            for values in self.values:
                values.astype("<f4").tofile(file)


def partial_residual_heads(net: Description, fine: int) -> Description:
    """Its shortcuts add layers of more channels than their own."""
    first = net.block(256, 1, "leaky")
    second = net.block(256, 3, "leaky")
    net.shortcut(first, "leaky")
    net.tiny_head("3,4,5")
    net.route(second)
    net.block(128, 1, "leaky")
    doubled = net.add("upsample", stride=2)
    net.shortcut(fine, "leaky")
    net.block(128, 3, "leaky")
    net.shortcut(doubled, "leaky")
    net.shortcut(fine, "leaky")
    net.tiny_head("1,2,3")
    return net


def yolov3_tiny_prn(thinner: int) -> Description:
    net = Description("leaky", thinner)
    stages = []
    for filters in (16, 32, 64, 128, 256, 512):
        stages.append(net.block(filters, 3))
        net.add("maxpool", size=2, stride=1 if filters == 512 else 2)
    net.block(512, 3)
    net.shortcut(stages[5], "leaky")
    return partial_residual_heads(net, stages[4])


def enet_coco(thinner: int) -> Description:
    net = Description("swish", thinner)
    net.block(32, 3, stride=2)
    blocks = [(32, 3, 1, 8, 16), (96, 3, 2, 16, 24), (144, 3, 1, 8, 24), (144, 5, 2, 8, 40)]
    blocks += [(192, 5, 1, 16, 40), (192, 3, 1, 16, 80), *[(384, 3, 1, 24, 80)] * 2]
    blocks += [(384, 5, 2, 24, 112), *[(576, 5, 1, 32, 112)] * 2, (576, 5, 2, 32, 192)]
    blocks += [*[(960, 5, 1, 64, 192)] * 3, (960, 3, 1, 64, 320)]
    for wide, size, stride, squeezed, filters in blocks:
        before = net.last
        net.block(wide)
        features = net.block(wide, size, stride=stride, groups=wide // thinner)
        net.add("avgpool")
        net.plain(squeezed, 1, "swish")
        net.plain(wide // thinner, 1, "logistic")
        net.add("scale_channels", **{"from": features})
        net.block(filters, 1, "linear")
        if net.channels[before] == net.channels[-1]:
            net.add("dropout", probability=0)
            net.shortcut(before)
    net.block(1280)
    return partial_residual_heads(net, 90)


def pyramid_pooling(net: Description, order: int) -> int:
    before = net.last
    beside = net.block(512)
    net.branch(before, 512)
    net.block(512, 3)
    pools = [net.block(512)]
    for size in (5, 9, 13):
        if size > 5:
            net.route(pools[0])
        pools.append(net.add("maxpool", stride=1, size=size))
    net.route(*pools[::order])
    net.block(512)
    net.route(net.block(512, 3), beside)
    return net.block(512)


def join_finer(net: Description, finer: int, filters: int) -> None:
    net.block(filters)
    doubled = net.add("upsample", stride=2)
    net.route(net.branch(finer, filters), doubled)


def yolov4_csp(thinner: int) -> Description:
    net = Description("mish", thinner)

    def neck(filters: int) -> int:
        before = net.block(filters)
        beside = net.block(filters)
        net.route(before)
        for size in (1, 3, 1, 3):
            net.block(filters, size)
        net.route(net.last, beside)
        return net.block(filters)

    net.block(32, 3)
    first = net.block(64, 3, stride=2)
    net.block(32)
    net.block(64, 3)
    net.shortcut(first)
    stages = []
    for filters, repeats in ((64, 2), (128, 8), (256, 8), (512, 4)):
        before = net.block(2 * filters, 3, stride=2)
        beside = net.block(filters)
        net.branch(before, filters)
        for _ in range(repeats):
            net.block(filters)
            net.shortcut(net.block(filters, 3) - 2)
        net.route(net.block(filters), beside)
        stages.append(net.block(2 * filters))
    levels = [pyramid_pooling(net, -1)]
    for stage, filters in ((stages[2], 256), (stages[1], 128)):
        join_finer(net, stage, filters)
        levels.append(neck(filters))
    features = levels.pop()
    for level, filters in enumerate((256, 512, 1024)):
        net.scaled_head(filters, level)
        if levels:
            net.route(net.branch(features, filters, 3, stride=2), levels.pop())
            features = neck(filters)
    return net


def yolov7(thinner: int) -> Description:
    net = Description("swish", thinner)

    def aggregate(filters: int, inner: int, outputs: int) -> int:
        before = net.last
        parts = [net.block(filters), net.branch(before, filters)]
        parts += [net.block(inner, 3) for _ in range(4)][inner == filters :: 1 + (inner == filters)]
        net.route(*parts[::-1])
        return net.block(outputs)

    def halve(filters: int, *more: int) -> None:
        before = net.last
        net.add("maxpool", size=2, stride=2)
        pooled = net.block(filters)
        net.branch(before, filters)
        net.route(net.block(filters, 3, stride=2), pooled, *more)

    for filters, stride in ((32, 1), (64, 2), (64, 1), (128, 2)):
        net.block(filters, 3, stride=stride)
    stages = [aggregate(64, 64, 256)]
    for filters, inner in ((128, 128), (256, 256), (512, 256)):
        halve(filters)
        stages.append(aggregate(inner, inner, 4 * inner))
    coarse = pyramid_pooling(net, 1)
    join_finer(net, stages[2], 256)
    middle = aggregate(256, 128, 256)
    join_finer(net, stages[1], 128)
    levels = [aggregate(128, 64, 128)]
    for filters, other in ((128, middle), (256, coarse)):
        halve(filters, other)
        levels.append(aggregate(2 * filters, filters, 2 * filters))
    for level, features in enumerate(levels):
        net.route(features)
        net.scaled_head(256 << level, level)
    return net


DETECTORS: dict[str, Callable[[int], Description]] = {
    "yolov3-tiny-prn": yolov3_tiny_prn,
    "enet-coco": enet_coco,
    "yolov4-csp": yolov4_csp,
    "yolov7": yolov7,
}
