"""The hybrid SNN-ANN detector in plain PyTorch, with each of its variants.

It trains on any device, and the tests check evloom's own nodes against it. Each top-level
attribute of Hybrid is one node of evloom's graph, so the names in its state_dict are NODE.TENSOR.
"""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torchvision.ops import deform_conv2d

State = tuple[Tensor, ...] | None


class Fire(torch.autograd.Function):
    """A step at zero whose slope is taken from the arctangent."""

    @staticmethod
    def forward(ctx: Any, excess: Tensor) -> Tensor:
        ctx.save_for_backward(excess)
        return (excess >= 0).to(excess.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (excess,) = ctx.saved_tensors
        return grad / (1 + (math.pi * excess) ** 2)


class Block(nn.Module):
    """Convolution, batch norm, activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        stride: int = 1,
        bias: bool = False,
        act: Callable[[Tensor], Tensor] = F.silu,
    ):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=bias)
        self.norm = nn.BatchNorm2d(outputs)
        self.act = act

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(x)))


class SnnBlock(Block):
    """[T, N, C, H, W] in and out. Set `per_bin` for membranes that last from window to window."""

    def __init__(self, inputs: int, outputs: int, stride: int):
        super().__init__(inputs, outputs, 3, stride, bias=stride == 1, act=lambda x: x)
        self.leak = nn.Parameter(torch.zeros(()))
        self.per_bin, self.volts = False, 0.0

    def forward(self, x: Tensor) -> Tensor:
        return self.fire(self.currents(x))

    def currents(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).unflatten(0, x.shape[:2])

    def fire(self, currents: Tensor) -> Tensor:
        rate, spikes = self.leak.sigmoid(), []
        volts = self.volts if self.per_bin else 0.0
        for current in [currents] if self.per_bin else currents:
            volts = volts + (current - volts) * rate
            self.observe(volts)
            fired = Fire.apply(volts - 1) if self.training else (volts >= 1).to(volts.dtype)
            volts = volts * (1 - fired.detach())
            spikes.append(fired)
        if self.per_bin:
            self.volts = volts
            return spikes[0]
        return torch.stack(spikes)

    def observe(self, volts: Tensor) -> None:
        """A place to look at the potentials before they fire."""


class Bridge(nn.Module):
    """Spikes [T, N, C, H, W] to dense features [N, C, H, W]; a variant leaves one step out."""

    def __init__(self, bins: int, channels: int, variant: str):
        super().__init__()
        self.variant = variant
        self.deform_conv2d = deform_conv2d
        self.readout = nn.Conv2d(bins, bins, 3, padding=1)
        self.offsets = nn.Conv2d(bins, 50, 5, padding=2, groups=bins)
        self.deform = nn.Conv2d(bins, bins, 5, padding=2, groups=bins)
        self.query, self.key, self.value = (nn.Conv2d(bins, bins, 1) for _ in range(3))
        self.merge = nn.Conv2d(bins, 1, 1)
        self.mix = nn.Conv2d(channels, channels, 1)

    def forward(self, spikes: Tensor) -> Tensor:
        if self.variant == "none":
            return spikes.sum(0)
        planes = self.readout(spikes.permute(1, 2, 0, 3, 4).flatten(0, 1))
        if self.variant == "plain_convolution":
            z = self.deform(planes).relu()
        else:
            weight, bias = self.deform.weight, self.deform.bias
            z = self.deform_conv2d(planes, self.offsets(planes), weight, bias, padding=2).relu()
        if self.variant != "no_attention":
            q, k, v = (f(z).flatten(2) for f in (self.query, self.key, self.value))
            attention = (q @ k.transpose(1, 2)).softmax(-1)
            z = (attention.transpose(1, 2) @ v).view_as(z)
        temporal = F.instance_norm(self.merge(z)).relu().view(spikes.shape[1:])
        if self.variant != "no_ers":
            temporal = temporal * spikes.sum(0).sigmoid()
        return F.instance_norm(self.mix(temporal)).relu()


class Lstm(nn.Module):
    """Depthwise-separable convolutional LSTM; the state is (hidden, cell)."""

    def __init__(self, channels: int):
        super().__init__()
        self.spread = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.gates = nn.Conv2d(2 * channels, 4 * channels, 1)

    def forward(self, x: Tensor, state: State = None) -> tuple[Tensor, Tensor]:
        hidden, cell = state or (torch.zeros_like(x), torch.zeros_like(x))
        forget, admit, emit, fresh = self.gates(torch.cat([x, self.spread(hidden)], 1)).chunk(4, 1)
        cell = forget.sigmoid() * cell + admit.sigmoid() * fresh.tanh()
        return emit.sigmoid() * cell.tanh(), cell


class Csp(nn.Module):
    def __init__(self, inputs: int, outputs: int, pairs: int):
        super().__init__()
        half = outputs // 2
        deep = [Block(half, half, kernel) for kernel in (1, 3) * pairs]
        self.main = nn.Sequential(Block(inputs, half, 1), *deep)
        self.side = Block(inputs, half, 1)
        self.join = Block(2 * half, outputs, 1)

    def forward(self, *parts: Tensor) -> Tensor:
        x = torch.cat(parts, 1)
        return self.join(torch.cat([self.main(x), self.side(x)], 1))


class Neck(nn.Module):
    def __init__(self, c: int, pairs: int):
        super().__init__()
        self.lateral32, self.lateral16 = Block(c, c, 1), Block(c, c, 1)
        self.down8, self.down16 = Block(c, c, 3, 2), Block(c, c, 3, 2)
        self.mid16, self.out8, self.out16, self.out32 = (Csp(2 * c, c, pairs) for _ in range(4))

    def forward(self, f8: Tensor, f16: Tensor, f32: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        l32 = self.lateral32(f32)
        l16 = self.lateral16(self.mid16(F.interpolate(l32, scale_factor=2.0), f16))
        n8 = self.out8(F.interpolate(l16, scale_factor=2.0), f8)
        n16 = self.out16(self.down8(n8), l16)
        return n8, n16, self.out32(self.down16(n16), l32)


class Head(nn.Module):
    """One level's raw predictions: 4 box terms, objectness, then the classes."""

    def __init__(self, inputs: int, classes: int):
        super().__init__()
        c = inputs // 4
        self.stem = Block(inputs, c, 1)
        self.class_tower, self.box_tower = (
            nn.Sequential(Block(c, c), Block(c, c)) for _ in range(2)
        )
        self.box, self.objectness, self.classes = (nn.Conv2d(c, n, 1) for n in (4, 1, classes))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        boxes = self.box_tower(x)
        return torch.cat(
            [self.box(boxes), self.objectness(boxes), self.classes(self.class_tower(x))], 1
        )


class Hybrid(nn.Module):
    """width=256 is the paper's model: 7,702,996 parameters with two classes."""

    def __init__(
        self,
        width: int = 256,
        bins: int = 10,
        classes: int = 2,
        bridge: str = "full",
        lstm: bool = True,
        pairs: int = 1,
    ):
        super().__init__()
        self.lstm = lstm
        self.snn1 = SnnBlock(2, width // 4, 2)
        self.snn2 = SnnBlock(width // 4, width // 2, 2)
        self.snn3 = SnnBlock(width // 2, width, 2)
        self.snn4 = SnnBlock(width, width, 1)
        self.bridge = Bridge(bins, width, bridge)
        self.ann1, self.ann2, self.ann3, self.ann4 = (
            Block(width, width, 3, stride, bias=stride == 1, act=F.relu) for stride in (1, 2, 1, 2)
        )
        self.lstm1, self.lstm2 = Lstm(width), Lstm(width)
        self.neck = Neck(width, pairs)
        self.head = nn.ModuleList(Head(width, classes) for _ in range(3))

    def forward(
        self, counts: Tensor, states: Sequence[State] = (None, None)
    ) -> tuple[list[Tensor], tuple[State, State]]:
        """counts is [T, N, 2, H, W]; returns the three levels' predictions and the new states."""
        f8 = self.bridge(self.snn4(self.snn3(self.snn2(self.snn1(counts)))))
        f16 = self.ann2(self.ann1(f8))
        s16 = self.lstm1(f16, states[0]) if self.lstm else (f16,)
        f32 = self.ann4(self.ann3(s16[0]))
        s32 = self.lstm2(f32, states[1]) if self.lstm else (f32,)
        levels = self.neck(f8, s16[0], s32[0])
        return [head(x) for head, x in zip(self.head, levels, strict=True)], (s16, s32)

    def expect_few_objects(self, probability: float = 0.01) -> None:
        """Before training from scratch: YOLOX's first biases of objectness and the classes."""
        for head in self.head:
            for layer in (head.objectness, head.classes):
                nn.init.constant_(layer.bias, math.log(probability / (1 - probability)))

    def save(
        self,
        path: str | os.PathLike[str],
        classes: Sequence[str] = (),
        window: str = "50ms",
        memory: str = "reset",
        halve: bool = False,
    ) -> None:
        """Writes weights for `hybrid_detect`, which then runs them as they were trained.

        `memory` is "carry" if training passed the states from window to window, and `halve` says
        whether stacked_histogram halved the sensor.
        """
        metadata = {
            "head.classes": ",".join(classes),
            "voxels.window": window,
            "voxels.memory": memory,
            "voxels.halve": "always" if halve else "never",
            "bridge.variant": self.bridge.variant,
        }
        tensors = {
            name: tensor.cpu().contiguous()
            for name, tensor in self.state_dict().items()
            if tensor.is_floating_point() and (self.lstm or not name.startswith("lstm"))
        }
        save_file(tensors, path, metadata)


@torch.no_grad()
def calibrate(model: Hybrid, counts: Tensor, rate: float = 0.06) -> None:
    """Give untrained weights working statistics and a share of spikes, by default the paper's."""
    x = counts
    for block in (model.snn1, model.snn2, model.snn3, model.snn4):
        block.norm.momentum = 1.0
        block.norm.bias.zero_()
        currents = block.train().currents(x)
        block.eval()
        some = currents[..., 1::3, 1::3].contiguous()
        low, high = -4.0, 4.0
        for _ in range(12):
            middle = (low + high) / 2
            low, high = (low, middle) if block.fire(some + middle).mean() > rate else (middle, high)
        block.norm.bias.fill_(middle)
        x = block.fire(currents.add_(middle))
    later = [
        m
        for name, m in model.named_modules()
        if isinstance(m, nn.BatchNorm2d) and "snn" not in name
    ]
    model.eval()
    for norm in later:
        norm.momentum = 1.0
        norm.train()
    model(counts)
    model.eval()
