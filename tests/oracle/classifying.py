"""The Event Spike Tensor and its ResNet classifier in PyTorch.

A sample is an integer tensor [N, 4] of t (microseconds from the sample's start), x, y and p.
"""

from collections.abc import Sequence

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


class EST(nn.Module):
    """Events to a [2 * bins, H, W] grid, through a learnt kernel over time."""

    def __init__(self, width: int, height: int, bins: int = 9) -> None:
        super().__init__()
        self.width, self.height, self.bins = width, height, bins
        self.mlp = nn.ModuleList([nn.Linear(1, 30), nn.Linear(30, 30), nn.Linear(30, 1)])

    def kernel(self, z: Tensor) -> Tensor:
        first, second, last = self.mlp
        hidden = functional.leaky_relu(first(z[..., None]), 0.1)
        return last(functional.leaky_relu(second(hidden), 0.1))[..., 0]

    def forward(self, events: Tensor) -> Tensor:
        like = self.mlp[0].weight
        grid = like.new_zeros(2 * self.bins, self.height, self.width)
        if len(events) == 0:
            return grid
        t, x, y, p = events.long()[:, :, None].unbind(1)
        s = t.to(like.dtype) / t.max().clamp(min=1)
        b = torch.arange(self.bins)
        values = s * self.kernel(s - b.to(like.dtype) / (self.bins - 1))
        return grid.index_put((p * self.bins + b, y, x), values, accumulate=True)


def crop_and_resize(grids: Tensor, size: int = 224) -> Tensor:
    """The centre square of [..., H, W], resized by nearest neighbour."""
    height, width = grids.shape[-2:]
    half = min(height, width) // 2
    if height > width:
        square = grids[..., height // 2 - half : height // 2 + half, :]
    else:
        square = grids[..., width // 2 - half : width // 2 + half]
    return functional.interpolate(square, size=(size, size), mode="nearest")


class Classifier(nn.Module):
    def __init__(self, width: int, height: int, classes: int, bins: int = 9) -> None:
        super().__init__()
        self.est = EST(width, height, bins)
        self.resnet = torchvision.models.resnet34(num_classes=classes)
        self.resnet.conv1 = nn.Conv2d(2 * bins, 64, 7, 2, 3, bias=False)

    def pictures(self, samples: Sequence[Tensor]) -> Tensor:
        return crop_and_resize(torch.stack([self.est(each) for each in samples]))

    def forward(self, samples: Sequence[Tensor]) -> Tensor:
        return self.resnet(self.pictures(samples))
