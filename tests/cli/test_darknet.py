"""Published Darknet detectors, and the keys that they use, beside OpenCV."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pytest
from numpy.typing import NDArray
from program import Evloom
from published_detectors import DETECTORS, Description

Array = NDArray[Any]
THINNER = 4


def photo(folder: Path, width: int, height: int) -> Array:
    coarse = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    pixels = cv2.resize(coarse, (width, height))
    cv2.imwrite(str(folder / "in.png"), pixels[..., ::-1])
    return pixels


def by_opencv(cfg: Path, values: Array, confidence: float) -> Array:
    """Rows of x, y, w, h, score and class, before suppression. `values` are [y, x, colour]."""
    net = cv2.dnn.readNetFromDarknet(str(cfg), str(cfg.with_suffix(".weights")))
    net.setInput(values.transpose(2, 0, 1)[None].astype(np.float32))
    rows = np.concatenate(net.forward(net.getUnconnectedOutLayersNames()))
    places, classes = np.nonzero(rows[:, 5:] > confidence)
    boxes = rows[places, :4] * np.tile(values.shape[1::-1], 2)
    boxes[:, :2] -= boxes[:, 2:] / 2
    return np.column_stack([boxes, rows[places, 5 + classes], classes])


def by_evloom(evloom: Evloom, *settings: str) -> Array:
    run = evloom("run", "darknet_detect", "input=in.png", "model=net.cfg", "output=-", *settings)
    keys = [*"xywh", "score", "class"]
    return np.array([[box[key] for key in keys] for box in json.loads(run.stdout)["boxes"]])


def assert_same_boxes(ours: Array, theirs: Array, confidence: float) -> None:
    """Those within rounding of the threshold may be missing from either."""
    for one, other in ((ours, theirs), (theirs, ours)):
        sure = one[one[:, 4] > confidence + 1e-4]
        assert len(sure) >= 20
        allowed = np.column_stack(
            [0.01 + 1e-4 * sure[:, [2, 3, 2, 3]], np.full((len(sure), 2), 2e-5)]
        )
        assert (np.abs(sure[:, None] - other) <= allowed[:, None]).all(2).any(1).all()


@pytest.mark.parametrize("name", DETECTORS)
def test_a_published_detector_matches_opencv(evloom: Evloom, tmp_path: Path, name: str) -> None:
    net = DETECTORS[name](THINNER)
    net.write(tmp_path / "net.cfg", 96, 64)
    for variance in net.variances:
        variance += 1e-5 - 1e-6  # Darknet's epsilon, less OpenCV's
    net.write(tmp_path / "peer.cfg", 96, 64)
    expected = by_opencv(tmp_path / "peer.cfg", photo(tmp_path, 96, 64) / 255, 0.25)
    assert_same_boxes(by_evloom(evloom, "decode.overlap=1"), expected, 0.25)


def test_squeeze_and_excitation_does_not_end_the_front(evloom: Evloom, tmp_path: Path) -> None:
    DETECTORS["enet-coco"](8).write(tmp_path / "net.cfg", 96, 64)
    rows = [row.split() for row in evloom("layers", "net.cfg").stdout.splitlines()]
    cuts = [(row[1], row[3]) for row in rows if row[4] in ("front", "middle")]
    assert cuts == [("add", "8"), ("add", "16")]


def small_detector() -> Description:
    """Its shortcut adds a layer of fewer channels than its own."""
    net = Description("leaky", 1)
    first = net.block(6, 5, stride=4)
    net.block(10, 3)
    net.shortcut(first)
    net.tiny_head("0,1,2")
    return net


def test_a_shortcut_from_fewer_channels(evloom: Evloom, tmp_path: Path) -> None:
    small_detector().write(tmp_path / "net.cfg", 32, 32)
    expected = by_opencv(tmp_path / "net.cfg", photo(tmp_path, 32, 32) / 255, 0.25)
    assert_same_boxes(by_evloom(evloom, "decode.overlap=1"), expected, 0.25)


@pytest.mark.parametrize(("frame", "inner"), [((130, 47), (32, 11)), ((40, 90), (14, 32))])
def test_letter_box_centres_the_frame_on_grey(
    evloom: Evloom, tmp_path: Path, frame: tuple[int, int], inner: tuple[int, int]
) -> None:
    cfg = tmp_path / "net.cfg"
    small_detector().write(cfg, 32, 32)
    pixels = photo(tmp_path, *frame)
    stretched = by_evloom(evloom, "decode.overlap=1")
    cfg.write_text(cfg.read_text().replace("[net]", "[net]\nletter_box=1"))
    left, top = ((32 - side) // 2 for side in inner)
    canvas = np.full((32, 32, 3), 0.5)
    canvas[top : top + inner[1], left : left + inner[0]] = cv2.resize(pixels, inner) / 255
    expected = by_opencv(cfg, canvas, 0.25)
    expected[:, :4] = (expected[:, :4] - [left, top, 0, 0]) * np.tile(np.divide(frame, inner), 2)
    assert_same_boxes(by_evloom(evloom, "decode.overlap=1"), expected, 0.25)
    np.testing.assert_array_equal(by_evloom(evloom, "decode.overlap=1", "fit=stretch"), stretched)


def test_diounms_spares_boxes_whose_centres_differ(evloom: Evloom, tmp_path: Path) -> None:
    cfg = tmp_path / "net.cfg"
    small_detector().write(cfg, 32, 32)
    photo(tmp_path, 32, 32)
    plain = by_evloom(evloom)
    kept: list[Array] = []
    for box in by_evloom(evloom, "decode.overlap=1"):
        others = np.array([other for other in kept if other[5] == box[5]]).reshape(-1, 6)
        starts, ends = others[:, :2], others[:, :2] + others[:, 2:4]
        end = box[:2] + box[2:4]
        shared = (np.minimum(ends, end) - np.maximum(starts, box[:2])).clip(0).prod(1)
        iou = shared / (others[:, 2:4].prod(1) + box[2:4].prod() - shared)
        apart = (((starts + ends - box[:2] - end) / 2) ** 2).sum(1)
        around = ((np.maximum(ends, end) - np.minimum(starts, box[:2])) ** 2).sum(1)
        if not (iou - (apart / around) ** 0.3 > 0.45).any():
            kept.append(box)
    cfg.write_text(cfg.read_text() + "nms_kind=diounms\nbeta_nms=0.3\n")
    np.testing.assert_array_equal(by_evloom(evloom), kept)
    assert len(kept) > len(plain)
