"""Grafting's losses and the noiseless sensor, in plain PyTorch."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from darknet import Darknet
from torch import Tensor


def simulate(luma: Tensor, interval: int, threshold: float = 0.2) -> Tensor:
    """Frames [T, H, W] in 0..255, `interval` us apart, to rows (t, x, y, p)."""
    height, width = luma.shape[1:]
    luma = luma.flatten(1).double()
    levels = torch.where(luma < 20, luma * math.log(20) / 20, luma.log())
    reference, rows = levels[0].clone(), []
    for k, (before, after) in enumerate(pairwise(levels)):
        while len(pixel := ((after - reference).abs() >= threshold).nonzero()[:, 0]):
            sign = (after - reference)[pixel].sign()
            reference[pixel] += sign * threshold
            part = (reference - before)[pixel] / (after - before)[pixel]
            t = k * interval + (part * interval).long()
            rows.append(torch.stack([t, pixel % width, pixel // width, (sign > 0).long()], 1))
    events = torch.cat(rows)
    return events[((events[:, 0] * height + events[:, 2]) * width + events[:, 1]).argsort()]


def gram(features: Tensor) -> Tensor:
    flat = features.flatten(2)
    flat = flat - flat.mean(2, keepdim=True)
    return (flat @ flat.mT).mean(0) / flat.shape[2]


def value_and_style(target: Tensor, grafted: Tensor) -> Tensor:
    wanted = gram(target)
    style = F.mse_loss(gram(grafted), wanted) / (wanted.diagonal().mean() + 1e-8)
    return F.mse_loss(grafted, target) + style


def total_loss(
    teacher: Darknet,
    graft: Darknet,
    frames: Tensor,
    volumes: Tensor,
    last: int,
    distance: Callable[[Tensor, Tensor], Tensor] = value_and_style,
) -> Tensor:
    """Where the graft ends, and at layer `last`."""
    cut = len(graft.layers) - 1
    with torch.no_grad():
        h = teacher(frames, until=cut)[cut]
        r = teacher(h, cut, last)[last]
    grafted = graft(volumes)[cut]
    return distance(h, grafted) + distance(r, teacher(grafted, cut, last)[last])
