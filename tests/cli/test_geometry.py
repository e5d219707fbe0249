"""Flips, turns and scales of events, and the way of boxes back to the sensor."""

import json

import calibrations as rig
import cv2
import numpy as np
import pytest
from event_samples import HEIGHT, WIDTH, moving_blob, through
from test_detect import detect, overlap, street

# What each stage does to a picture.
TURNS = {
    "flip": np.fliplr,
    "flip:axis=y": np.flipud,
    "flip:axis=both": np.flip,
    "transpose": np.transpose,
    "rotate": lambda picture: np.rot90(picture, -1),
    "rotate:degrees=180": lambda picture: np.rot90(picture, 2),
    "rotate:degrees=270": np.rot90,
}


@pytest.mark.parametrize("stage", TURNS)
def test_events_turn_as_a_picture_does(evloom, stage):
    events = moving_blob(3001)
    pixels = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH)
    moved = through(evloom, events, stage)
    assert (TURNS[stage](pixels)[moved["y"], moved["x"]] == pixels[events["y"], events["x"]]).all()
    assert (moved[["t", "p"]] == events[["t", "p"]]).all()


@pytest.mark.usefixtures("isa")
def test_downscaling_is_exact_up_to_the_largest_sensor(evloom):
    events = moving_blob(8192)
    events["x"], events["y"] = np.arange(8192), np.arange(8192) % 8191
    x, y = events["x"].astype(int), events["y"].astype(int)
    for stage, expected in {
        "downscale": (x // 2, y // 2),
        "downscale:factor=127": (x // 127, y // 127),
        "downscale:size=8191x333": (x * 8191 // 8192, y * 333 // 8191),
    }.items():
        moved = through(evloom, events, stage, sensor="sensor=8192x8191")
        assert np.array_equal((moved["x"], moved["y"]), expected)


def found(boxes_by_window, truth):
    """The fraction of the true boxes that a box covers well."""
    return np.mean(
        [
            any(overlap(box, true) > 0.5 for box in boxes)
            for boxes, objects in zip(boxes_by_window, truth, strict=True)
            for true in objects.values()
        ]
    )


def test_detect_gives_a_turned_cameras_boxes_in_its_own_pixels(evloom):
    street(evloom, duration="0.2s")
    upright = detect(evloom, "street.raw", "track=false")
    assert any(upright)
    evloom("convert", "street.raw", "side.raw", "rotate:degrees=270", "flip:axis=y")
    turned = detect(evloom, "side.raw", "track=false", "flip=y", "rotate=90")
    for ours, theirs in zip(turned, upright, strict=True):
        expected = [[box[key] for key in ("y", "x", "h", "w", "score")] for box in theirs]
        got = [[box[key] for key in ("x", "y", "w", "h", "score")] for box in ours]
        np.testing.assert_allclose(got, expected, atol=0.01)


def test_detect_maps_boxes_back_through_a_lens(evloom, tmp_path):
    street(evloom, duration="0.2s")
    lens = rig.Camera(np.array([[250.0, 0, 150], [0, 250, 130], [0, 0, 1]]), np.eye(5)[0] * 0.3)
    rig.write_opencv(tmp_path / "lens.yml", K=lens.matrix, D=lens.distortion)
    evloom("convert", "street.raw", "flat.raw", "undistort:calibration=lens.yml")
    flat = detect(evloom, "flat.raw", "track=false")
    mapped = detect(evloom, "street.raw", "track=false", "calibration=lens.yml")
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 720))
    assert any(flat)
    for ours, theirs in zip(mapped, flat, strict=True):
        for box, other in zip(ours, theirs, strict=True):
            x = other["x"] + other["w"] * (1 + circle.real) / 2 - 0.5
            y = other["y"] + other["h"] * (1 + circle.imag) / 2 - 0.5
            rays = np.c_[x, y, np.ones(len(x))] @ np.linalg.inv(lens.matrix).T
            still = np.zeros(3)
            points = cv2.projectPoints(rays, still, still, lens.matrix, lens.distortion)[0][:, 0]
            low, high = np.clip([points.min(0) + 0.5, points.max(0) + 0.5], 0, (320, 240))
            assert [box[key] for key in "xywh"] == pytest.approx([*low, *(high - low)], abs=0.25)


def test_boxes_map_back_through_a_chain_on_several_processes(evloom):
    truth = street(evloom, "640x480", "0.2s")
    evloom("convert", "street.raw", "side.raw", "transpose")
    chain = {
        "camera": {"type": "event_reader", "path": "side.raw"},
        "cut": {"type": "crop", "x": 8, "y": 14},
        "half": {"type": "downscale"},
        "turn": {"type": "rotate"},
        "prepare": {"include": "parts/detector_input.json"},
    }
    nodes = chain | {
        "detector": {"include": "parts/detector.json"},
        "save": {"type": "box_writer", "path": "-"},
    }
    edges = [" -> ".join(chain), "image.tensor -> detector", "decode -> save"]
    graph = evloom.graph({"weights": "detect_dense", "nodes": nodes, "edges": edges})
    lines = evloom("run", graph, "--place", "processes").stdout.splitlines()
    swapped = [
        [dict(zip("yxhw", map(box.get, "xywh"), strict=True)) for box in json.loads(line)["boxes"]]
        for line in lines
    ]
    assert found(swapped, truth) >= 0.75


def test_a_move_leaves_another_readers_events_alone(evloom, tmp_path):
    events = moving_blob(5000)
    np.save(tmp_path / "in.npy", events)
    nodes = {
        "camera": {"type": "event_reader", "path": "in.npy", "sensor": "41x29", "batch": 500},
        "turn": {"type": "rotate"},
        "back": {"type": "rotate", "degrees": "-90"},
        "plain": {"type": "event_writer", "path": "plain.npy"},
        "save": {"type": "event_writer", "path": "back.npy"},
    }
    edges = ["camera -> turn -> back -> save", "camera.events -> plain"]
    for place in ("threads", "processes"):
        evloom("run", evloom.graph({"nodes": nodes, "edges": edges}), "--place", place)
        assert np.array_equal(np.load(tmp_path / "plain.npy"), events)
        assert np.array_equal(np.load(tmp_path / "back.npy"), events)
