"""The manual's commands, page by page, on stand-ins for the files that a reader brings."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import onnx_graphs
import pytest
import ros_files
import stereo
from cameras import camera_server
from coco_files import write_album
from guides import commands_of, follow, save_examples
from labelled import write_blocks, write_gen1
from paired_files import drifting, write_digits, write_teacher, write_video
from program import ROOT, Evloom
from safetensors.numpy import load_file, save_file
from test_classifying import class_folders
from test_convert_checkpoint import write_checkpoint

# live.md has a test below; the others in test_launchers, test_sweep, test_new and ../python.
APART = "live distributing study sweeps writing-nodes python"
PAGES = [
    page
    for pattern in ("README.md", "docs/*.md", "examples/*/README.md")
    for path in sorted(ROOT.glob(pattern))
    if path.stem not in APART.split() and commands_of(page := str(path.relative_to(ROOT)))
]


def write_program(path: Path, script: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)


def write_resnet18(evloom: Evloom) -> None:
    """Seeded values under torchvision's names, in place of the download."""
    settings = ["data=n-cars", "model=resnet18", "steps=1", "batch=2", "output=seed.safetensors"]
    evloom("run", "classify_train", *settings)
    ours = load_file(evloom.folder / "seed.safetensors")
    theirs = {name.removeprefix("resnet."): ours[name] for name in ours if "resnet." in name}
    (evloom.folder / "resnet18").mkdir()
    save_file(theirs, evloom.folder / "resnet18/model.safetensors")


def write_onnx_models(folder: Path) -> None:
    net = onnx_graphs.Graph(1, 10, 16, 16)
    features = net.Flatten(net.GlobalAveragePool(net.conv(net.x, 10, 4, 3)))
    net.save(folder / "net.onnx", net.Gemm(features, net.weights(4, 7)))
    net = onnx_graphs.Graph(1, 3, 64, 64)
    net.save(folder / "yolox.onnx", onnx_graphs.yolox(net, 2))
    net = onnx_graphs.Graph(1, 5, 9, 11)
    net.save(folder / "firenet.onnx", *onnx_graphs.recurrent(net, 5, 9, 11))
    np.save(folder / "x.npy", np.ones((2, 10, 16, 16), np.float32))
    cv2.imwrite(str(folder / "photo.png"), np.zeros((48, 64, 3), np.uint8))


def bring_files(evloom: Evloom, page: str) -> None:
    folder = evloom.folder
    save_examples(evloom, page)
    write_program(folder / "bin/python3", f'exec "{sys.executable}" "$@"')
    (folder / "tools").symlink_to(ROOT / "tools")
    shutil.copy(ROOT / "models/demo.safetensors", folder / "model.safetensors")
    scene = ["camera.size=96x64", "camera.duration=2.1s", "camera.clutter=0"]
    evloom("run", "simulate", "output=street.raw", *scene)
    if page.startswith("examples/"):
        shutil.copytree((ROOT / page).parent, folder, dirs_exist_ok=True)
    if page.endswith("hybrid.md"):
        shutil.copy(ROOT / "graphs/parts/hybrid_backbone.json", folder / "mine.json")
    if page.endswith("robots.md"):
        ros_files.write_drive(folder / "drive")
        stereo.write_pair(evloom)
        (folder / "calib.txt").write_text("90 90 48 32 -0.2 0.05 0 0 0")
        cv2.imwrite(str(folder / "road.png"), np.tri(64, 96, dtype=np.uint8))
    if page.endswith("networks.md"):
        write_onnx_models(folder)
        write_album(folder / "photos")
    if page.endswith("own-classes.md"):
        write_album(folder / "photos")
        write_blocks(folder / "recordings", scenes=3)
    if page.endswith("training.md"):
        for seed, name in enumerate(["gen1/train", "gen1/test", "gen4/train", "gen4/test"]):
            large = [(t, seed, 0, 56, 28, 0) for t in range(300_000, 1_500_000, 100_000)]
            write_gen1(folder / name / "a", large)
        write_checkpoint(
            folder / "gen1.ckpt", {"mdl.yolox_head.cls_preds.0.bias": np.ones(2, "<f4")}, None
        )
    if page.endswith("classifying.md"):
        for split, events in (("train", 200), ("test", 300)):
            class_folders(folder / f"n-cars/n-cars_{split}", {"background": 2, "cars": 2}, events)
        write_resnet18(evloom)
    if page.endswith("grafting.md"):
        for suffix in (".cfg", ".weights"):
            shutil.copy(write_teacher(folder).with_suffix(suffix), folder / f"yolo{suffix}")
        video = write_video(folder / "clip.y4m", drifting(24, 96, 64))
        for name in ("drive.mp4", "other.mp4"):
            subprocess.run(["ffmpeg", "-v", "error", "-i", video, folder / name], check=True)
        evloom("convert", video, "street.aedat4")
        write_digits(folder, "n-mnist")


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page(evloom: Evloom, monkeypatch: pytest.MonkeyPatch, page: str) -> None:
    monkeypatch.setenv("CPATH", str(ROOT / "core/include"))  # as if it were installed
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    bring_files(evloom, page)
    for command in commands_of(page):
        follow(evloom, command)


def test_the_page_on_live_cameras(evloom: Evloom, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("DISPLAY", "unused")
    write_program(evloom.folder / "bin/ffplay", "cat > shown")
    evloom("run", "simulate", "output=sent.raw", "camera.size=96x64", "camera.duration=0.2s")
    first, *rest = commands_of("docs/live.md")
    with camera_server() as (server, address), ThreadPoolExecutor() as pool:
        assert "tcp://127.0.0.1:10101" in first
        run = pool.submit(follow, evloom, first.replace("tcp://127.0.0.1:10101", address))
        with server.accept()[0] as connection:
            connection.sendall((evloom.folder / "sent.raw").read_bytes())
        run.result()
    assert (evloom.folder / "shown").stat().st_size
    for command in rest:
        follow(evloom, command)
