"""Small folders of labelled photos: chequered discs and striped bars on a plain ground."""

import json
from pathlib import Path

import numpy as np
from paired_files import write_picture

WIDTH, HEIGHT = 160, 120
CATEGORIES = [{"id": 7, "name": "disc"}, {"id": 3, "name": "bar"}, {"id": 9, "name": "unused"}]


def draw_photo(rng, category):
    """A picture, and the box and outline of its one object."""
    w, h = (rng.integers(50, 70),) * 2 if category == 7 else (rng.integers(22, 30), 90)
    left, top = rng.integers(5, WIDTH - w - 5), rng.integers(5, HEIGHT - h - 5)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    u, v = (x + 0.5 - left) / w * 2 - 1, (y + 0.5 - top) / h * 2 - 1
    if category == 7:
        inside, bright = np.hypot(u, v) < 1, (x // 12 + y // 12) % 2
        angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        corners = np.stack([np.cos(angles), np.sin(angles)], 1)
    else:
        inside, bright = np.maximum(abs(u), abs(v)) < 1, y // 15 % 2
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    outline = (corners + 1) / 2 * [w, h] + [left, top]
    grey = np.where(inside, 20 + 220 * bright, 110).astype(np.uint8)
    return grey, [int(n) for n in (left, top, w, h)], outline.ravel().round(2).tolist()


def write_photos(labels: Path, images: Path, count=12, seed=0, outlines=True):
    """Returns what it wrote to `labels`."""
    rng = np.random.default_rng(seed)
    coco = {"images": [], "annotations": [], "categories": CATEGORIES}
    for index in range(count):
        category = (7, 3)[index % 2]
        grey, box, outline = draw_photo(rng, category)
        write_picture(images / f"{index}.bmp", grey)
        image = {"id": 100 - index, "file_name": f"{index}.bmp", "width": WIDTH, "height": HEIGHT}
        mark = {"id": index, "image_id": image["id"], "category_id": category, "bbox": box}
        coco["images"].append(image)
        coco["annotations"].append(mark | {"segmentation": [outline] if outlines else []})
    labels.parent.mkdir(parents=True, exist_ok=True)
    labels.write_text(json.dumps(coco))
    return coco


def write_album(folder: Path, **options) -> Path:
    """With photos to train on and to validate on, as Roboflow lays them out."""
    for seed, split in enumerate(["train", "valid"]):
        write_photos(
            folder / split / "_annotations.coco.json", folder / split, seed=seed, **options
        )
    return folder
