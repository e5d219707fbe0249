"""PyTorch at its best, for the benchmarks of training."""

import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "oracle"))

from classifying import EST

KNOTS_PER_BIN = 256


class TabledEST(EST):
    """Looks the kernel up in a table, which is many times faster than an MLP for each event."""

    def forward(self, events: Tensor) -> Tensor:
        knots = KNOTS_PER_BIN * (self.bins - 1)
        t, x, y, p = events[:, :, None].unbind(1)
        s, b = t / t.max(), torch.arange(self.bins)
        table = self.kernel(torch.linspace(-1, 1, 2 * knots + 1)).float()
        places = (s * knots).round().long() + (knots - b * KNOTS_PER_BIN)
        values = s * table.index_select(0, places.flatten()).view_as(places)
        area = self.height * self.width
        cells = (p * self.bins * area + y * self.width + x) + b * area
        grid = torch.zeros(2 * self.bins * area).index_add_(0, cells.flatten(), values.flatten())
        return grid.view(-1, self.height, self.width)


@dataclass(frozen=True)
class Training:
    learner: nn.Module
    network: Callable[..., Any]  # the part of a step whose shapes are fixed, so that it compiles
    loss: Callable[[Any], Tensor]  # from that part


def step_seconds(training: Training, precision: str) -> dict[str, float]:
    """The least CPU time of a step, with channels last and a fused Adam."""
    training.learner.to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(training.learner.parameters(), 1e-4, fused=True)

    def step(network: Callable[..., Any]) -> None:
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = training.loss(network)
        loss.backward()
        optimiser.step()

    torch.compiler.reset()
    ways = {"eager": training.network, "compiled": torch.compile(training.network)}
    return {
        way: min(timeit.repeat(partial(step, network), timer=time.process_time, number=1, repeat=4))
        for way, network in ways.items()
    }
