"""Images and videos into a Darknet detector, and boxes and pictures out."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import seeded_networks as seeded
from program import ROOT, Evloom
from safetensors import safe_open

DETECT = ROOT / "graphs/darknet_detect.json"


def encode(path: Path, frames: seeded.Array, *options: str) -> None:
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", "30000/1001", "-i", "-"]
    command = ["ffmpeg", "-v", "error", *raw, *options, f"file:{path}"]
    subprocess.run(command, input=frames.tobytes(), check=True)


def noise(count: int) -> seeded.Array:
    return np.random.default_rng(1).integers(0, 256, (count, 30, 44, 3), np.uint8)


def tensor_of(evloom: Evloom, path: str, **options: Any) -> seeded.Array:
    nodes = {
        "in": {"type": "frame_reader", "path": path},
        "out": {"type": "frame_tensor", **options},
    }
    evloom("run", evloom.graph({"nodes": nodes, "edges": ["in -> out"]}), "--tap", "out=out.npy")
    values = np.load(evloom.folder / "out.npy")
    return values.reshape(-1, *values.shape[-3:]).transpose(0, 2, 3, 1)


def stretched(values: seeded.Array, axis: int, length: int) -> seeded.Array:
    old = values.shape[axis]
    places = (np.arange(length) + 0.5) * old / length - 0.5
    return np.apply_along_axis(lambda line: np.interp(places, np.arange(old), line), axis, values)


@pytest.fixture
def model(tmp_path: Path) -> str:
    with safe_open(seeded.VALUES, "numpy") as stored:
        seeded.write_darknet(tmp_path / "net.weights", json.loads(stored.metadata()["every_layer"]))
    return f"model={shutil.copy(seeded.EVERY_LAYER, tmp_path / 'net.cfg')}"


def test_an_image_is_stretched_greyed_and_standardised(evloom: Evloom) -> None:
    pixels = noise(1)
    encode(evloom.folder / "in.PNG", pixels)
    expected = stretched(stretched(pixels / 255, 1, 17), 2, 100)
    np.testing.assert_allclose(tensor_of(evloom, "in.PNG", size="100x17"), expected, atol=1 / 255)
    luma = (pixels / 255 @ [0.299, 0.587, 0.114])[..., None]
    np.testing.assert_allclose(tensor_of(evloom, "in.PNG", grey=True), luma.repeat(3, 3), atol=1e-5)
    np.testing.assert_allclose(
        tensor_of(evloom, "in.PNG", model="lenet", fit="pad"), luma, atol=1e-5
    )
    standard = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    actual = tensor_of(evloom, "in.PNG", model="resnet18", fit="pad")
    np.testing.assert_allclose(actual, standard, atol=1e-5)


def test_a_video_gives_each_frame_at_its_time(evloom: Evloom, model: str) -> None:
    name = "-a:b c.avi"
    encode(evloom.folder / name, noise(5), "-c:v", "png")
    np.testing.assert_allclose(tensor_of(evloom, name), noise(5) / 255, atol=1e-6)
    lines = evloom("run", DETECT, f"input={name}", model, "output=-").stdout.splitlines()
    assert [json.loads(line)["t"] for line in lines] == [0, 33367, 66733, 100100, 133467]


def test_boxes_come_in_the_images_own_pixels(evloom: Evloom, model: str) -> None:
    small = np.random.default_rng(2).integers(0, 256, (1, 48, 64, 3), np.uint8)
    encode(evloom.folder / "small.png", small)
    encode(evloom.folder / "wide.png", small.repeat(2, 2))
    plain, wide = (
        json.loads(evloom("run", DETECT, f"input={name}.png", model, "output=-").stdout)["boxes"]
        for name in ("small", "wide")
    )
    assert len(plain) == len(wide) > 0
    for one, other in zip(plain, wide, strict=True):
        assert other == pytest.approx({**one, "x": 2 * one["x"], "w": 2 * one["w"]}, abs=0.01)


def test_a_picture_shows_the_frame_and_the_names_beside_the_model(
    evloom: Evloom, model: str
) -> None:
    encode(evloom.folder / "in.png", np.full((1, 30, 44, 3), (200, 30, 90), np.uint8))
    evloom("run", DETECT, "input=in.png", model, "output=bare.png", "confidence=1")
    shown = tensor_of(evloom, "bare.png")[0, :400, :700]
    np.testing.assert_allclose(shown * 255, np.broadcast_to([200, 30, 90], shown.shape), atol=0.01)

    def drawn(*settings: str) -> bytes:
        evloom("run", DETECT, "input=in.png", model, "output=out.png", *settings)
        return (evloom.folder / "out.png").read_bytes()

    numbered = drawn()
    (evloom.folder / "pets.names").write_bytes(b"\xef\xbb\xbfcat \r\n\r\ndog\r\n")
    (evloom.folder / "three.names").write_text("a\nb\nc\n")
    (evloom.folder / "clean.txt").write_text("cat\ndog")
    assert drawn() == drawn("names=clean.txt") != numbered
    refused = evloom("check", DETECT, "input=in.png", model, "names=three.names", status=1)
    assert "it has 3 names for 2 classes" in refused.stderr


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.jpg", "not a whole JPEG"), ("a.mp4", "is no video"), ("absent.mp4", "No such file")],
)
def test_what_is_no_footage_is_named(evloom: Evloom, model: str, name: str, words: str) -> None:
    (evloom.folder / name.replace("absent", "other")).write_text("plain text")
    assert words in evloom("run", DETECT, f"input={name}", model, status=1).stderr
    assert not (evloom.folder / "boxes.jsonl").exists()


def test_yolo_fastest_finds_what_opencv_finds(evloom: Evloom, shared_data: Path) -> None:
    model = f"model={shared_data}/models/yolo-fastest-1.1-xl.cfg"
    expected = json.loads((shared_data / "images/expected.json").read_text())
    for name, image in expected["images"].items():
        run = evloom("run", DETECT, f"input={shared_data}/images/{name}", model, "output=-")
        for ours, theirs in zip(json.loads(run.stdout)["boxes"], image["detections"], strict=True):
            assert ours["class"] == theirs["class"]
            assert ours["score"] == pytest.approx(theirs["score"], abs=0.01)
            assert [ours[key] for key in "xywh"] == pytest.approx(theirs["box"], abs=2)
