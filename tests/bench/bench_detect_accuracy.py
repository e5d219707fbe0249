"""The shipped models on real events that they never trained on: the figures of docs/models.md.

    bench_detect_accuracy.py [test | subsamplers | validation] [NAME=VALUE...]

Choose models and thresholds by `validation` alone. Settings go to `evloom detect`, and without any
both shipped models are scored. The recordings are those of EVLOOM_DATA.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import numpy as np
from labelled import EVENT, write_dat
from program import ROOT, Evloom
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data")).resolve()
WINDOW_US = 50_000
RAW = ("track=false", "confidence=0.01")
SUBSAMPLERS = ("random", "spatial", "temporal", "density", "corner", "count")
TEST_SCENES = [
    "scenes/highway.aedat4",
    "recordings/evt3/gen41.raw",
    "recordings/aedat4/dvxplorer_lite.aedat4",
    "recordings/aedat4/davis346_emlb.aedat4",
    "recordings/aedat2/davis240c_boxes.aedat",
    "recordings/aedat2/dvs128_moving_box.aedat",
]
VALIDATION_SCENES = [
    "recordings/aedat4/davis346_short.aedat4",
    "recordings/text/slider_depth_events.txt",
    "recordings/evt2/gen3.raw",
    "recordings/es/dvs.es",
]
Box = dict[str, Any]
Windows = list[list[Box]]


def detect(evloom: Evloom, source: object, *settings: str) -> Windows:
    lines = evloom("detect", source, "-", *settings).stdout.splitlines()
    return [json.loads(line)["boxes"] for line in lines]


def sides(box: Box) -> list[float]:
    return [box[side] for side in "xywh"]


def is_on(box: Box, label: Box) -> bool:
    return bool(mask.iou([sides(box)], [sides(label)], [0]) >= 0.5)


def unpack(evloom: Evloom, archive: str) -> None:
    subprocess.run(["tar", "--zstd", "-xf", DATA / archive], cwd=evloom.folder, check=True)


def write_walker(evloom: Evloom) -> Windows:
    counts = DATA / "datasets/walker/counts.npz"
    subprocess.run(
        [sys.executable, ROOT / "tools/make_walker.py", counts, evloom.folder], check=True
    )
    lines = (evloom.folder / "walker.jsonl").read_text().splitlines()
    return [json.loads(line)["boxes"] for line in lines]


def write_pedro(evloom: Evloom) -> Windows:
    """Each sample as one window of a recording."""
    unpack(evloom, "datasets/pedro/pedro.tar.zst")
    parts, truth = [], []
    for index, path in enumerate(sorted(evloom.folder.glob("pedro/numpy/*/*.npy"))):
        rows = np.load(path)
        rows[:, 0] += index * WINDOW_US - rows[0, 0]
        parts.append(np.rec.fromarrays(rows.T, dtype=EVENT))
        labels = evloom.folder / "pedro/yolo" / path.parent.name / f"{path.stem}.txt"
        boxes = np.loadtxt(labels, ndmin=2)[:, 1:] * [346, 260, 346, 260]
        boxes[:, :2] -= boxes[:, 2:] / 2
        truth.append([dict(zip("xywh", box, strict=True)) for box in boxes.tolist()])
    write_dat(evloom.folder / "pedro.dat", np.concatenate(parts), 346, 260)
    return truth


def person_ap50(truth: Windows, found: Windows) -> float:
    def marks(windows: Windows) -> list[Box]:
        return [
            {"image_id": index, "category_id": 0, "bbox": sides(box), "score": box.get("score")}
            for index, boxes in enumerate(windows)
            for box in boxes
            if box.get("name", "person") == "person"
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = {
            "info": {},
            "images": [{"id": index} for index in range(len(truth))],
            "categories": [{"id": 0}],
            "annotations": [
                mark | {"id": 1 + index, "area": 1, "iscrowd": 0}
                for index, mark in enumerate(marks(truth))
            ],
        }
        labels.createIndex()
        scoring = COCOeval(labels, labels.loadRes(marks(found)), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return float(scoring.stats[1])


def n_cars_auc(evloom: Evloom, split: str, *settings: str) -> float:
    """Each crop is two windows of a recording, and has the best score of a vehicle in them."""
    unpack(evloom, "datasets/n-cars-small/n-cars-small.tar.zst")
    paths, parts = sorted(evloom.folder.glob(f"n-cars_{split}/*/*.dat")), []
    for index, path in enumerate(paths):
        t, word = (
            np.frombuffer(path.read_bytes().partition(b"\n\x00\x08")[2], "<u4").reshape(-1, 2).T
        )
        columns = [t + 2 * WINDOW_US * index, word & 0x3FFF, word >> 14 & 0x3FFF, word >> 28]
        parts.append(np.rec.fromarrays(columns, dtype=EVENT))
    write_dat(evloom.folder / "n-cars.dat", np.concatenate(parts), 120, 100)
    best = np.zeros(len(paths))
    for index, boxes in enumerate(detect(evloom, "n-cars.dat", *RAW, "classes=vehicle", *settings)):
        best[index // 2] = max([best[index // 2], *(box["score"] for box in boxes)])
    cars = np.array([path.parent.name == "cars" for path in paths])
    for name, scores in (("cars", best[cars]), ("backgrounds", best[~cars])):
        over = ", ".join(f"{np.mean(scores > x):.0%} over {x}" for x in (0.3, 0.4, 0.5, 0.6))
        print(f"  N-Cars' {name}: {over}")
    return float(np.mean(np.sign(best[cars, None] - best[~cars])) + 1) / 2


def report_walker_tracks(truth: Windows, found: Windows) -> None:
    hits = [
        any(box["name"] == "person" and is_on(box, label) for box in boxes)
        for (label,), boxes in zip(truth, found, strict=True)
    ]
    false = np.mean([len(boxes) > hit for hit, boxes in zip(hits, found, strict=True)])
    ids = len({box["track"] for boxes in found for box in boxes})
    print(
        f"  the walker: {np.mean(hits):.1%} found, false boxes in {false:.1%} of windows, {ids} ids"
    )


def report_streets(evloom: Evloom, *settings: str) -> None:
    """The simulated camera's scenes, whose class 2 is neither a person nor a vehicle."""
    found_count = labelled = false = windows = 0
    for seed in range(4):
        scene = [f"seed={seed}", "camera.size=346x260", "camera.duration=3s"]
        evloom("run", "simulate", "output=street.raw", "labels=street.jsonl", *scene)
        lines = (evloom.folder / "street.jsonl").read_text().splitlines()
        for line, boxes in zip(lines, detect(evloom, "street.raw", *settings), strict=True):
            labels = [box for box in json.loads(line)["boxes"] if box["class"] < 2]
            hits = sum(any(is_on(box, label) for box in boxes) for label in labels)
            found_count, labelled = found_count + hits, labelled + len(labels)
            false, windows = false + (len(boxes) > hits), windows + 1
    print(
        f"  streets: {found_count / labelled:.1%} found, "
        f"false boxes in {false / windows:.1%} of windows"
    )


def report_scenes(evloom: Evloom, scenes: list[str], *settings: str) -> None:
    for scene in scenes:
        found = detect(evloom, DATA / scene, *settings)
        tracks = Counter((box["track"], box["name"]) for boxes in found for box in boxes)
        told = ", ".join(f"{name} in {windows}" for (_, name), windows in tracks.items())
        boxed = sum(map(bool, found))
        print(f"  {Path(scene).name}: a box in {boxed} of {len(found)} windows; {told}")


def score(evloom: Evloom, what: str, *settings: str) -> None:
    print(*settings, flush=True)
    if what == "validation":
        print(f"  N-Cars' training crops: AUC {n_cars_auc(evloom, 'train', *settings):.3f}")
        report_streets(evloom, *settings)
        report_scenes(evloom, VALIDATION_SCENES, *settings)
        return
    sets = {"walker": write_walker(evloom), "pedro": write_pedro(evloom)}

    def ap50s(*more: str) -> str:
        found = {name: detect(evloom, f"{name}.dat", *RAW, *settings, *more) for name in sets}
        return ", ".join(f"{name} {person_ap50(sets[name], found[name]):.3f}" for name in sets)

    if what == "subsamplers":
        for subsampler in SUBSAMPLERS:
            for keep in (0.5, 0.1):
                scores = ap50s(f"subsampler=subsample_{subsampler}", f"keep={keep}")
                print(f"  {subsampler} at {keep}: AP50 {scores}", flush=True)
        return
    print(f"  AP50: {ap50s()}")
    print(f"  N-Cars' test crops: AUC {n_cars_auc(evloom, 'test', *settings):.3f}")
    report_walker_tracks(sets["walker"], detect(evloom, "walker.dat", *settings))
    report_scenes(evloom, TEST_SCENES, *settings)


def main(what: str = "test", *settings: str) -> None:
    if not DATA.is_dir():
        print("skipped: there is no folder of real recordings; EVLOOM_DATA names one")
        return
    with tempfile.TemporaryDirectory() as folder:
        for chosen in [settings] if settings else [("model=dense",), ("model=spiking",)]:
            score(Evloom(Path(folder)), what, *chosen)


if __name__ == "__main__":
    main(*sys.argv[1:])
