"""Seeded scenes of objects that cross, pause and leave, and a flawed detector's boxes of them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import motmetrics
import numpy as np
from numpy.typing import NDArray

Box = dict[str, Any]
Windows = list[list[Box]]
WINDOW_US = 50_000
VIEW = np.array([640.0, 480.0])


@dataclass(frozen=True)
class Kind:
    objects: int = 10
    sizes: tuple[float, float] = (30, 110)
    speeds: tuple[float, float] = (0.6, 3.0)  # in sizes a second
    pauses: float = 0  # the share of objects that stop once, for 1 to 10 s
    shake: float = 0  # of the camera, in pixels a window
    windows: int = 600


KINDS = {
    "crossings": Kind(objects=20),
    "pauses": Kind(objects=12, pauses=0.8),
    "small and fast": Kind(objects=30, sizes=(14, 30), speeds=(6, 20)),
    "hand-held": Kind(objects=6, sizes=(90, 240), speeds=(0.2, 1), pauses=0.3, shake=6),
}


def box(x: float, y: float, w: float, h: float, score: float = 1, **more: Any) -> Box:
    return {"x": x, "y": y, "w": w, "h": h, "class": 0, "score": score, **more}


def write_windows(path: Path, windows: Iterable[list[Box]]) -> None:
    lines = ({"t": (i + 1) * WINDOW_US, "boxes": boxes} for i, boxes in enumerate(windows))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def read_windows(path: Path) -> Windows:
    return [json.loads(line)["boxes"] for line in path.read_text().splitlines()]


def sides(boxes: list[Box]) -> NDArray[Any]:
    return np.array([[each[key] for key in "xywh"] for each in boxes], float).reshape(-1, 4)


def intersections(first: list[Box], second: list[Box]) -> NDArray[Any]:
    a, b = sides(first)[:, None], sides(second)[None]
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    return np.asarray(np.clip(ends - np.maximum(a[..., :2], b[..., :2]), 0, None).prod(2))


def walk(random: np.random.Generator, kind: Kind, size: NDArray[Any]) -> Iterator[Any]:
    """The centre and pace, from 0 to 1, of an object that enters at one side and crosses."""
    start, goal = random.uniform(0.15, 0.85, (2, 2)) * VIEW
    axis, side = int(random.random() < 0.25), random.integers(2)
    start[axis] = side * VIEW[axis] + (side - 0.5) * size[axis]
    heading = np.arctan2(*(goal - start)[::-1])
    speed = random.uniform(*kind.speeds) * size.max() * WINDOW_US / 1e6
    stop = np.linalg.norm(goal - start) / speed if random.random() < kind.pauses else np.inf
    length, braking = random.uniform(20, 200), random.uniform(1, 12)
    centre, turn = start, 0.0
    for step in range(kind.windows):
        pace = np.clip(max(stop - step, step - stop - length) / braking, 0, 1)
        turn = 0.9 * turn + random.normal(0, 0.004)
        heading += turn * pace
        centre = centre + pace * speed * np.array([np.cos(heading), np.sin(heading)])
        if (np.abs(centre - VIEW / 2) > VIEW / 2 + size).any():
            return
        yield centre, pace


def truth_of(random: np.random.Generator, kind: Kind) -> Windows:
    """An object has a box while it gives events, and a third of it is in view."""
    sway, drift = np.zeros((kind.windows + 1, 2)), np.zeros(2)
    for i in range(kind.windows):
        drift = 0.7 * drift + random.normal(0, 1, 2) * kind.shake - 0.03 * sway[i]
        sway[i + 1] = sway[i] + drift
    truth: Windows = [[] for _ in range(kind.windows)]
    for track in range(1, kind.objects + 1):
        class_id = int(random.integers(2))
        size = random.uniform(*kind.sizes) * np.array([(0.4, 1), (1, 0.55)][class_id])
        windows = range(int(random.uniform(0, 0.75) * kind.windows), kind.windows)
        for i, (centre, pace) in zip(windows, walk(random, kind, size), strict=False):
            low, high = (
                np.clip(centre + sway[i] + half, 0, VIEW) for half in (-size / 2, size / 2)
            )
            if (pace > 0.1 or kind.shake) and (high - low).prod() > size.prod() / 3:
                truth[i].append(box(*low, *(high - low), track=track) | {"class": class_id})
    return truth


def detected(random: np.random.Generator, truth: Windows) -> Windows:
    """Jitter, misses, wrong classes, false boxes, and scores that wander, and drop when hidden."""
    mood: dict[int, float] = {}
    found: Windows = []
    for labels in truth:
        hidden = np.tril(intersections(labels, labels), -1).max(1, initial=0)
        boxes = []
        for label, (x, y, w, h), covered in zip(labels, sides(labels), hidden, strict=True):
            level = mood[label["track"]] = 0.8 * mood.get(label["track"], 0) + random.normal(
                0, 0.11
            )
            score = min((0.7 + level) * (1 - covered / (w * h)), 0.99)
            spread = 0.04 + 0.05 * (1 - score)
            dx, dy, dw, dh = random.normal(0, spread, 4) * [w, h, w, h]
            class_id = label["class"] ^ (random.random() < 0.04)
            if score > 0.1 and random.random() > 0.05:
                place = (x + dx - dw / 2, y + dy - dh / 2, w + dw, h + dh)
                boxes.append(box(*place, score) | {"class": int(class_id)})
        for _ in range(random.poisson(1)):
            score = min(0.1 + random.exponential(0.13), 0.9)
            place = (*(random.random(2) * VIEW * 0.85), *random.uniform(15, 100, 2))
            boxes.append(box(*place, score) | {"class": int(random.integers(2))})
        found.append(sorted(boxes, key=lambda each: -each["score"]))
    return found


def scene(kind: Kind, seed: int) -> tuple[Windows, Windows]:
    """The truth, and the detector's boxes."""
    random = np.random.default_rng(seed)
    truth = truth_of(random, kind)
    return truth, detected(random, truth)


def peer_scores(truth: Windows, tracked: Windows) -> dict[str, float]:
    """By motmetrics, under evloom's names."""
    tally = motmetrics.MOTAccumulator(auto_id=True)
    for labels, boxes in zip(truth, tracked, strict=True):
        shared = intersections(labels, boxes)
        areas = [sides(each)[:, 2:].prod(1) for each in (labels, boxes)]
        iou = shared / (areas[0][:, None] + areas[1] - shared)
        ids = ([each["track"] for each in side] for side in (labels, boxes))
        tally.update(*ids, np.where(iou >= 0.5, 1 - iou, np.nan))
    names = {
        "idf1": "idf1",
        "mota": "mota",
        "num_switches": "id_switches",
        "num_misses": "misses",
        "num_false_positives": "false_positives",
    }
    scores = motmetrics.metrics.create().compute(tally, metrics=list(names))
    return {ours: float(scores[theirs].iloc[0]) for theirs, ours in names.items()}


def printed_metrics(said: str) -> dict[str, float]:
    pairs = (line.rsplit(": ", 1) for line in said.splitlines() if not line.startswith("evloom:"))
    return {name: float(value) for name, value in pairs}
