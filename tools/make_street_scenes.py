#!/usr/bin/env python3
"""Writes the street scenes: a small detection data set, in Gen1's layout, made of N-Cars' crops.

Each scene of 100 ms places up to four crops, of cars or background, on a 160x128 sensor. A car's
box is its crop. The events are real, but nothing carries from one scene to the next. No crop is in
two splits.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from dat_files import Rows, dat_events, dat_header, read_dat

WIDTH, HEIGHT = 160, 128
SCENE_US = 100_000
SCENES_A_FILE = 50
CROPS_A_SCENE = 4
PLACES_TRIED = 20
FILES = {"train": 24, "val": 6, "test": 6}
ONE_HELD_OUT_IN = 5
LABEL = np.dtype(
    [
        ("ts", "<u8"),
        *((side, "<f4") for side in "xywh"),
        ("class_id", "u1"),
        ("confidence", "<f4"),
        ("track_id", "<u4"),
    ]
)
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Crop:
    is_car: bool
    events: Rows


def read_crops(folder: Path) -> list[Crop]:
    paths = sorted(folder.glob("*/*.dat"))
    if not paths:
        raise SystemExit(f"{folder} has no cars/*.dat or background/*.dat")
    return [Crop(path.parent.name == "cars", read_dat(path)) for path in paths]


def draw_scene(crops: list[Crop], rng: np.random.Generator) -> tuple[Rows, list[Box]]:
    taken = np.zeros((HEIGHT, WIDTH), bool)
    parts, boxes = [], []
    for index in rng.choice(len(crops), CROPS_A_SCENE):
        crop = crops[index]
        w, h = crop.events[:, 1:3].max(0) + 1
        xs = rng.integers(0, WIDTH - w + 1, PLACES_TRIED)
        ys = rng.integers(0, HEIGHT - h + 1, PLACES_TRIED)
        for x, y in zip(xs, ys, strict=True):
            if not taken[y : y + h, x : x + w].any():
                taken[y : y + h, x : x + w] = True
                parts.append(crop.events + np.array([0, x, y, 0]))
                boxes += [(x, y, w, h)] * crop.is_car
                break
    events = np.concatenate(parts)
    return events[events[:, 0].argsort(kind="stable")], boxes


def write_recording(stem: Path, crops: list[Crop], rng: np.random.Generator) -> None:
    labels = []
    with Path(f"{stem}_td.dat").open("wb") as file:
        file.write(dat_header(WIDTH, HEIGHT))
        for index in range(SCENES_A_FILE):
            events, boxes = draw_scene(crops, rng)
            events[:, 0] += index * SCENE_US
            file.write(dat_events(events))
            labels += [((index + 1) * SCENE_US - 1, *box, 0, 1, 0) for box in boxes]
    np.save(f"{stem}_bbox.npy", np.array(labels, LABEL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_cars", type=Path, help="the folder with n-cars_train and n-cars_test")
    parser.add_argument("folder", type=Path, help="where the splits go")
    parser.add_argument(
        "--validation",
        action="store_true",
        help="for choosing settings: make val of a fifth of the training crops, and no test",
    )
    arguments = parser.parse_args()
    splits = {"train": read_crops(arguments.n_cars / "n-cars_train")}
    if arguments.validation:
        splits["val"] = splits["train"][::ONE_HELD_OUT_IN]
        del splits["train"][::ONE_HELD_OUT_IN]
    else:
        splits["test"] = read_crops(arguments.n_cars / "n-cars_test")
    rng = np.random.default_rng(0)
    for split, crops in splits.items():
        (arguments.folder / split).mkdir(parents=True, exist_ok=True)
        for index in range(FILES[split]):
            write_recording(arguments.folder / split / f"street_{index:02}", crops, rng)


if __name__ == "__main__":
    main()
