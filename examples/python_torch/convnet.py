"""A PyTorch module that trains inside a graph, behind evloom's own trainable `est`."""

import evloom
from torch import nn


class TorchClassifier(evloom.TorchNode):
    """Two convolutions and a linear layer."""

    width: int = evloom.option(16, "the channels of the first convolution")

    def build(self, stream: evloom.Stream) -> nn.Module:
        return nn.Sequential(
            *block(stream.channels, self.width),
            *block(self.width, 2 * self.width),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(32 * self.width, len(stream.classes)),
        )


def block(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
