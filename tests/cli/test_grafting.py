"""The grafting graphs, from a video or a recording to boxes."""

import csv
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx_graphs
import pytest
from paired_files import drifting, write_digits, write_teacher, write_video
from program import ROOT, Evloom
from recording_files import Array
from safetensors.numpy import load_file

GRAPHS = ROOT / "graphs"
INPUTS = ("input=clip.y4m", "teacher=teacher.cfg")


@pytest.fixture(autouse=True)
def _inputs(tmp_path: Path) -> None:
    write_teacher(tmp_path)
    write_video(tmp_path / "clip.y4m", drifting(8, 150, 100))


def run(evloom: Evloom, graph: str, *settings: str) -> dict[str, float]:
    evloom("run", GRAPHS / f"{graph}.json", *settings, "--stats", "stats.json")
    metrics: dict[str, float] = json.loads((evloom.folder / "stats.json").read_text())["metrics"]
    return metrics


def train(evloom: Evloom, *settings: str) -> dict[str, float]:
    return run(evloom, "nga_train", *INPUTS, "overwrite=true", *settings)


def tapped(evloom: Evloom, ports: list[str], *settings: str) -> list[Array]:
    train(evloom, *settings, *(f"--tap={port}={port}.npy" for port in ports))
    return [np.load(evloom.folder / f"{port}.npy") for port in ports]


def losses(folder: Path) -> list[float]:
    with (folder / "graft.safetensors.log.csv").open() as log:
        return [float(row["loss"]) for row in csv.DictReader(log) if row["loss"]]


def lines_of(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_frame_and_its_volume_get_one_crop(evloom: Evloom) -> None:
    ports = ["pairs.frames", "volume.tensor", "crop.frames", "crop.tensor"]
    frames, volumes, *crops = tapped(evloom, ports, "steps=2", "crop=64x32", "validate=0")
    flips = set()
    for index, whole in enumerate(np.concatenate([frames, volumes], 2)[:, 0]):
        crop = np.concatenate(crops, 2)[index // 8, index % 8]
        places = np.lib.stride_tricks.sliding_window_view(whole, crop.shape)[0]
        for flip in (1, -1):
            likely = places[(places[:, :, 0, 0] == crop[0, 0, ::flip]).all(-1)]
            if (likely == crop[..., ::flip]).all((1, 2, 3)).any():
                flips.add((index, flip))
    assert {index for index, _ in flips} == set(range(16))
    assert {flip for _, flip in flips} == {1, -1}


@pytest.mark.parametrize("style", ["gram", "gram_sum"])
def test_the_loss_is_the_weighted_sum_of_four_terms(evloom: Evloom, style: str) -> None:
    def gram(features: Array) -> Array:
        flat = features.reshape(*features.shape[:2], -1).astype(float)
        flat -= flat.mean(2, keepdims=True)
        return np.asarray((flat @ flat.mT).sum(0) / (flat[:, 0].size if style == "gram" else 1))

    def squares(a: Array, b: Array) -> float:
        return float(np.mean((a - b) ** 2))

    def styled(a: Array, b: Array) -> float:
        return squares(gram(a), gram(b)) / (gram(a).diagonal().mean() if style == "gram" else 1)

    weights = ["alpha=1.5", "beta=0.5", "gamma_h=2", "gamma_r=3", f"style={style}"]
    ports = ["front", "graft", "middle", "graft_middle"]
    h, h_hat, r, r_hat = (x[0] for x in tapped(evloom, ports, "steps=1", "validate=0", *weights))
    expected = 1.5 * squares(h, h_hat) + 0.5 * squares(r, r_hat)
    expected += 2 * styled(h, h_hat) + 3 * styled(r, r_hat)
    assert losses(evloom.folder) == [pytest.approx(expected, rel=1e-4)]


def test_validation_in_tiles_equals_whole_frames(evloom: Evloom, tmp_path: Path) -> None:
    [stitched] = tapped(
        evloom, ["stitch"], "steps=1", "crop=64x64", "pairs.holdout=0", "precision=float32"
    )
    run(
        evloom,
        "nga_eval",
        *INPUTS,
        "weights=graft.safetensors",
        "split=train",
        "--tap=graft=whole.npy",
    )
    whole = np.load(tmp_path / "whole.npy")
    assert whole.shape == (6, 1, 16, 16, 20)
    np.testing.assert_allclose(stitched[1:], whole, atol=1e-4)


def test_a_graft_learns_detects_and_is_scored(evloom: Evloom, tmp_path: Path) -> None:
    train(evloom, "steps=60", "crop=64x64", "rate=1e-2", "slices=10", "front=1")
    curve = losses(tmp_path)
    assert np.mean(curve[-5:]) < curve[0] / 2
    assert all(name.startswith("graft.") for name in load_file(tmp_path / "graft.safetensors"))
    page = (tmp_path / "graft.safetensors.html").read_text()
    assert page.index('class="truth"') < page.index("events of frame")
    assert 'class="found"' in page
    assert all(page.count(f">{name}<") == 1 for name in ("recon training", "recon loss"))

    trained = ("teacher=teacher.cfg", "weights=graft.safetensors")
    agreement = run(evloom, "nga_eval", "input=clip.y4m", "split=train", *trained)["ap50"]
    assert agreement > 0.8
    run(evloom, "nga_detect", "input=clip.y4m", *trained)
    assert [bool(line["boxes"]) for line in lines_of(tmp_path / "boxes.jsonl")] == [True] * 6

    evloom("convert", "clip.y4m", "clip.aedat4")
    evloom("convert", "clip.aedat4", "bare.raw")
    run(evloom, "nga_detect", "input=bare.raw", *trained)
    assert set(np.diff([line["t"] for line in lines_of(tmp_path / "boxes.jsonl")])) == {80_000}
    run(evloom, "nga_detect", "input=bare.raw", *trained, "output=found.png")
    run(evloom, "darknet_label", "input=clip.aedat4", "model=teacher.cfg", "output=clip.jsonl")
    assert [line["t"] for line in lines_of(tmp_path / "clip.jsonl")] == [
        40_000 * frame for frame in range(1, 7)
    ]
    scored = run(
        evloom,
        "nga_eval",
        "input=bare.raw",
        "labels=clip.jsonl",
        "sensor=150x100",
        *trained,
        "report=a.html",
    )
    assert scored["ap50"] == pytest.approx(agreement, abs=0.01)
    assert run(evloom, "hybrid_train", "data=clip.aedat4", "steps=1", "batch=2")["loss"] > 0


def test_a_graft_onto_onnx_takes_other_sizes_and_channels(evloom: Evloom, tmp_path: Path) -> None:
    net = onnx_graphs.Graph(1, 3, 96, 96)
    net.save(tmp_path / "teacher.onnx", onnx_graphs.yolox(net, 2))
    inputs = ("input=clip.y4m", "teacher=teacher.onnx")
    fast = ("steps=60", "rate=0.1")  # a fresh norm has far to go to this teacher's large features
    metrics = run(evloom, "nga_train", *inputs, *fast, "crop=64x64", "slices=5")
    curve = losses(tmp_path)
    assert np.mean(curve[-5:]) < curve[0] / 2
    assert "ap50" in metrics
    weights = load_file(tmp_path / "graft.safetensors")
    assert weights["graft.layers.0.weight"].shape == (16, 20, 3, 3)
    assert weights["graft.layers.0.norm.running_var"].std() > 0
    run(evloom, "nga_detect", *inputs, "weights=graft.safetensors")
    assert [bool(line["boxes"]) for line in lines_of(tmp_path / "boxes.jsonl")] == [True] * 6


def test_placement_threads_and_resuming_leave_the_weights_alike(evloom: Evloom) -> None:
    thinned = ("subsampler=subsample_random", "keep=0.25", "schedule=constant", "crop=64x64")

    def weights(*settings: str) -> bytes:
        run(evloom, "nga_train", *INPUTS, *thinned, *settings)
        return (evloom.folder / "graft.safetensors").read_bytes()

    alone = weights("steps=4", "--threads=1")
    apart = [f"{node}.process=teacher" for node in ("front", "middle")] + ["graft.process=student"]
    assert weights("steps=4", "overwrite=true", *apart) == alone
    assert weights("steps=2", "overwrite=true") != alone
    changed = ("run", "nga_train", *INPUTS, *thinned, "steps=4", "resume=true", "batch=4")
    assert "cannot resume with pairs.batch=4" in evloom(*changed, status=1).stderr
    assert weights("steps=4", "resume=true") == alone


def test_the_weights_remember_their_subsampler(evloom: Evloom, tmp_path: Path) -> None:
    def events(*settings: str) -> int:
        run(
            evloom,
            "nga_detect",
            *INPUTS,
            "weights=graft.safetensors",
            "--tap=volume.events=e.npy",
            *settings,
        )
        return len(np.load(tmp_path / "e.npy"))

    train(evloom, "steps=1", "crop=64x64", "subsampler=subsample_random", "keep=0.25")
    assert events() == pytest.approx(events("subsampler=none") / 4, rel=0.1)


def test_the_authors_recipe_and_a_wider_graft(evloom: Evloom, tmp_path: Path) -> None:
    metrics = run(evloom, "nga_train_paper", *INPUTS, "steps=2", "events=2000", "graft.wider=2")
    assert metrics["loss"] == pytest.approx(metrics["recon.loss"] + metrics["eval.loss"])
    evloom("convert", "clip.y4m", "bare.npy")
    run(evloom, "nga_detect", "input=bare.npy", "teacher=teacher.cfg", "weights=graft.safetensors")
    assert len(lines_of(tmp_path / "boxes.jsonl")) == -(
        -len(np.load(tmp_path / "bare.npy")) // 2000
    )


def test_a_graft_refuses_another_teacher(evloom: Evloom, tmp_path: Path) -> None:
    train(evloom, "steps=1", "crop=64x64")
    values = (tmp_path / "teacher.weights").read_bytes()
    (tmp_path / "copy.weights").write_bytes(values[:12] + b"\x07" + values[13:])  # images seen
    (tmp_path / "other.weights").write_bytes(values[:-4] + bytes(4))
    for graph in ("nga_detect", "nga_eval"):
        command = ("run", GRAPHS / f"{graph}.json", *INPUTS, "weights=graft.safetensors")
        evloom(*command, "pretrained=copy.weights")
        assert "another teacher" in evloom(*command, "pretrained=other.weights", status=1).stderr


def test_bad_settings_are_named(evloom: Evloom) -> None:
    for setting, cause in [("crop=50x64", "multiples of 32"), ("front=99", "nearest valid cut")]:
        assert cause in evloom("run", GRAPHS / "nga_train.json", *INPUTS, setting, status=1).stderr


def test_labels_must_not_mix_names_and_numbers(evloom: Evloom, tmp_path: Path) -> None:
    boxes = [{"x": 1, "y": 1, "w": 9, "h": 9, "class": name} for name in ("car", 0)]
    (tmp_path / "mixed.jsonl").write_text(json.dumps({"t": 80_000, "boxes": boxes}))
    train(evloom, "steps=1", "crop=64x64")
    scoring = ("run", GRAPHS / "nga_eval.json", *INPUTS, "weights=graft.safetensors")
    assert "by name (car) and by number" in evloom(*scoring, "labels=mixed.jsonl", status=1).stderr


def test_named_labels_for_a_teacher_without_names_are_doubted(evloom: Evloom) -> None:
    box = {"x": 1, "y": 1, "w": 9, "h": 9, "class": "car"}
    (evloom.folder / "named.jsonl").write_text(json.dumps({"t": 80_000, "boxes": [box]}))
    for names in evloom.folder.glob("*.names"):
        names.unlink()
    train(evloom, "steps=1", "crop=64x64")
    scoring = ("run", GRAPHS / "nga_eval.json", *INPUTS, "weights=graft.safetensors")
    assert (
        "from 0 they are taken as car"
        in evloom(*scoring, "labels=named.jsonl", "split=train").stderr
    )


def test_a_classifier_is_scored_by_its_top_class(evloom: Evloom, tmp_path: Path) -> None:
    write_digits(tmp_path, "set")
    given = ("input=set", "pretrained=lenet.safetensors")
    run(evloom, "nga_train_nmnist", *given, "steps=2")
    metrics = run(evloom, "nga_eval", *given, "teacher=lenet", "weights=graft.safetensors")
    assert metrics == {"accuracy": 0.75, "agreement": 1}
    for folder in (tmp_path / "set/Test", tmp_path / "set/frames/Test"):
        min(folder.iterdir()).rename(folder / "10")
    for folder in (tmp_path / "set/Train", tmp_path / "set/frames/Train"):
        shutil.rmtree(folder)
    scoring = ("run", GRAPHS / "nga_eval.json", "teacher=lenet", "weights=graft.safetensors")
    assert "class 10 can never be found" in evloom(*scoring, *given).stderr


def test_real_digits_are_recognised(evloom: Evloom, tmp_path: Path, shared_data: Path) -> None:
    archive = shared_data / "datasets/n-mnist-small/n-mnist-small.tar.zst"
    (tmp_path / "set").mkdir()
    subprocess.run(["tar", "-C", tmp_path / "set", "-xf", archive], check=True)
    given = ("input=set", f"pretrained={shared_data}/models/lenet.safetensors")
    run(evloom, "nga_train_nmnist", *given, "steps=400")
    metrics = run(evloom, "nga_eval", *given, "teacher=lenet", "weights=graft.safetensors")
    assert metrics["accuracy"] >= 0.98
