"""What surrounds the network of hybrid.py: its input, its boxes and its loss.

Boxes are (centre x, centre y, width, height) in input pixels unless a docstring
says otherwise. A label is one row of (class, centre x, centre y, width, height).
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

STRIDES = (8, 16, 32)


def histogram(
    events: NDArray[np.integer], height: int, width: int, bins: int = 10, cutoff: int = 10
) -> Tensor:
    """Time-ordered rows of (t, x, y, p) to counts [bins, 2, height, width]."""
    counts = np.zeros((bins, 2, height, width), np.int64)
    if len(events):
        t, x, y, p = events.astype(np.int64).T
        slot = np.minimum((t - t[0]) * bins // max(t[-1] - t[0], 1), bins - 1)
        np.add.at(counts, (slot, p, y, x), 1)
    return torch.from_numpy(counts.clip(max=cutoff)).float()


def pad(counts: Tensor, multiple: int = 32) -> Tensor:
    """Zeros on the right and below."""
    return F.pad(counts, (0, -counts.shape[-1] % multiple, 0, -counts.shape[-2] % multiple))


def anchors(levels: Sequence[Tensor]) -> Tensor:
    """(column, row, stride) of every cell: level by level, then row by row."""
    return levels[0].new_tensor(
        [
            (column, row, stride)
            for level, stride in zip(levels, STRIDES, strict=True)
            for row in range(level.shape[2])
            for column in range(level.shape[3])
        ]
    )


def decode(levels: Sequence[Tensor]) -> Tensor:
    """The heads' outputs to [N, anchors, 5 + classes]: a box, then the logits unchanged."""
    raw = torch.cat([level.flatten(2) for level in levels], 2).transpose(1, 2)
    cell, stride = anchors(levels).split([2, 1], 1)
    return torch.cat(
        [(raw[..., :2] + cell) * stride, raw[..., 2:4].exp() * stride, raw[..., 4:]], -1
    )


def corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union; the leading axes broadcast."""
    (a_low, a_high), (b_low, b_high) = corners(a), corners(b)
    shared = (torch.minimum(a_high, b_high) - torch.maximum(a_low, b_low)).relu().prod(-1)
    return shared / (a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared + 1e-16)


def detect(decoded: Tensor, confidence: float = 0.1, overlap: float = 0.45) -> Tensor:
    """One image's [anchors, 5 + classes] to rows of
    (x1, y1, x2, y2, objectness, class probability, class), best first."""
    boxes, objectness = decoded[:, :4], decoded[:, 4].sigmoid()
    probability, kind = decoded[:, 5:].sigmoid().max(1)
    score = objectness * probability
    waiting = score.argsort(descending=True, stable=True)
    waiting, kept = waiting[score[waiting] >= confidence], []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(int(best))
        waiting = rest[(kind[rest] != kind[best]) | (iou(boxes[best], boxes[rest]) <= overlap)]
    return torch.column_stack([*corners(boxes), objectness, probability, kind])[kept]


@torch.no_grad()
def assign(decoded: Tensor, grid: Tensor, labels: Tensor) -> Tensor:
    """SimOTA for one image: each anchor's row of labels, or -1 for background."""
    owner = torch.full((len(grid),), -1, device=grid.device)
    stride = grid[:, 2:]
    near = (((grid[:, :2] + 0.5) * stride - labels[:, None, 1:3]).abs() < 1.5 * stride).all(-1)
    pool = near.any(0).nonzero()[:, 0]
    if not len(pool):
        return owner
    candidates = decoded[pool]
    overlaps = iou(labels[:, None, 1:], candidates[:, :4])
    belief = (candidates[:, 5:].sigmoid() * candidates[:, 4:5].sigmoid()).sqrt()
    truth = F.one_hot(labels[:, 0].long(), belief.shape[1]).to(belief.dtype)
    mismatch = F.binary_cross_entropy(
        *torch.broadcast_tensors(belief, truth[:, None]), reduction="none"
    )
    cost = mismatch.sum(-1) - 3 * (overlaps + 1e-8).log() + 1e6 * ~near[:, pool]
    quota = overlaps.topk(min(10, len(pool))).values.sum(1).long().clamp(min=1)
    claimed = cost.argsort(dim=1, stable=True).argsort(dim=1) < quota[:, None]
    claims = claimed.sum(0)
    winner = torch.where(claims > 1, cost.argmin(0), claimed.long().argmax(0))
    owner[pool] = torch.where(claims > 0, winner, -1)
    return owner


def labels_of(boxes: Tensor) -> Tensor:
    """From a BoxDataset's rows of (x, y, width, height, class)."""
    return torch.column_stack([boxes[:, 4], boxes[:, :2] + boxes[:, 2:4] / 2, boxes[:, 2:4]])


def loss(levels: Sequence[Tensor], labels: Sequence[Tensor]) -> dict[str, Tensor]:
    """The YOLOX loss of a batch, given each image's [boxes, 5] labels; box includes its weight."""
    decoded, grid = decode(levels), anchors(levels)
    owners = torch.stack(
        [assign(image, grid, rows) for image, rows in zip(decoded, labels, strict=True)]
    )
    positive = owners >= 0
    matched = decoded[positive]
    wanted = torch.cat(
        [rows[owner[owner >= 0]] for rows, owner in zip(labels, owners, strict=True)]
    )
    overlaps = iou(matched[:, :4], wanted[:, 1:])
    soft = F.one_hot(wanted[:, 0].long(), decoded.shape[2] - 5) * overlaps.detach()[:, None]
    sums = {
        "box": 5 * (1 - overlaps**2).sum(),
        "objectness": F.binary_cross_entropy_with_logits(
            decoded[..., 4], positive.to(decoded.dtype), reduction="sum"
        ),
        "classes": F.binary_cross_entropy_with_logits(matched[:, 5:], soft, reduction="sum"),
    }
    terms = {name: value / max(len(matched), 1) for name, value in sums.items()}
    return terms | {"total": sum(terms.values())}
