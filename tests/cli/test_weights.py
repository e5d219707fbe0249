"""Weights run as they were trained, and a resumed run is the one that was begun."""

import json
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from labelled import EVENT, Array, write_dat
from PIL import Image
from program import ROOT, Evloom, unfinished_sizes
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

TRAIN = ("run", "hybrid_train", "data=simulated", "data.size=96x64", "width=8", "batch=1",
         "data.validation=1", "output=w.safetensors")  # fmt: skip
DETECT = ("run", "hybrid_detect", "weights=w.safetensors")


def write_noise(path: Path, width: int = 96, height: int = 64) -> None:
    random = np.random.default_rng(0)
    events = np.zeros(4000, EVENT)
    events["t"] = np.sort(random.integers(40_000, size=len(events)))
    for name, end in (("x", width), ("y", height), ("p", 2)):
        events[name] = random.integers(end, size=len(events))
    write_dat(path, events, width, height)


def tapped(evloom: Evloom, node: str, *call: object, warning: str = "") -> Array:
    said = evloom(*call, "--tap", f"{node}=tap.npy").stderr
    assert warning in said if warning else "warning" not in said
    array: Array = np.load(evloom.folder / "tap.npy")
    return array


def add_tensors(path: Path, more: dict[str, Array]) -> None:
    with safe_open(path, "np") as file:
        metadata = file.metadata()
    save_file(load_file(path) | more, path, metadata)


def own_graph(evloom: Evloom, **nodes: dict[str, Any]) -> tuple[object, ...]:
    """A user's graph, with those nodes between a reader and the detector."""
    camera = {"type": "event_reader", "path": "a.dat"}
    whole = {"camera": camera, **nodes, "model": {"include": "parts/hybrid.json"}}
    graph = {"weights": "w.safetensors", "nodes": whole, "edges": [" -> ".join(whole)]}
    return ("run", evloom.graph(graph))


@pytest.mark.parametrize(
    ("trained", "size", "shape"),
    [("1280x720", (640, 480), (256, 320)), ("96x64", (1280, 720), (736, 1280))],
)
def test_halving_is_as_in_training_on_any_sensor(
    evloom: Evloom, trained: str, size: tuple[int, int], shape: tuple[int, int]
) -> None:
    evloom(*TRAIN[:3], f"data.size={trained}", *TRAIN[4:], "steps=1")
    write_noise(evloom.folder / "a.dat", *size)
    assert tapped(evloom, "voxels", *DETECT, "input=a.dat").shape[-2:] == shape


def test_a_silent_last_row_does_not_stop_the_halving(evloom: Evloom) -> None:
    write_noise(evloom.folder / "a.dat", 1280, 719)
    evloom("convert", "a.dat", "counts.npy", "stacked_histogram")
    assert np.load(evloom.folder / "counts.npy").shape[-2:] == (384, 640)


def test_the_subsampler_of_the_training_comes_back(evloom: Evloom) -> None:
    evloom(*TRAIN, "steps=1", "subsampler=subsample_spatial", "thin.rx=2", "thin.ry=1")
    write_noise(evloom.folder / "a.dat")
    whole = tapped(evloom, "voxels", *DETECT, "input=a.dat", "subsampler=none")
    expected = whole.sum(axis=1) * (np.arange(96) % 2 == 0)
    for more in ([], ["--place", "processes"]):
        thinned = tapped(evloom, "voxels", *DETECT, "input=a.dat", *more)
        np.testing.assert_array_equal(thinned.sum(axis=1), expected)
    other = tapped(evloom, "voxels", *DETECT, "input=a.dat", "subsampler=polarity")
    assert other.sum() == whole[:, :, :, 1].sum()

    voxels = {"type": "stacked_histogram"}
    refusal = evloom(*own_graph(evloom, voxels=voxels), status=2).stderr
    assert "trained behind the node thin, of type subsample_spatial" in refusal
    bare = own_graph(evloom, thin={"type": "subsample_spatial"}, voxels=voxels)
    assert "trained with thin.rx=2" in evloom(*bare, status=2).stderr
    without = own_graph(evloom, thin={"type": "none", "recorded": True}, voxels=voxels)
    np.testing.assert_array_equal(tapped(evloom, "voxels", *without), whole)
    evloom(*own_graph(evloom, mine={"type": "polarity"}, voxels=voxels))


def test_strides_come_back_and_other_values_do_not_pass_in_silence(evloom: Evloom) -> None:
    evloom(*TRAIN, "steps=1", "snn3.stride=1", "snn4.stride=2")
    write_noise(evloom.folder / "a.dat")
    call = (*DETECT, "input=a.dat", "precision=bfloat16", "decode.confidence=0.3")
    assert tapped(evloom, "snn3", *call).shape[-2:] == (16, 24)
    assert tapped(evloom, "snn4", *call, "--place", "processes").shape[-2:] == (8, 12)
    other = (*call, "voxels.halve=always")
    warning = "voxels: the weights were trained with halve=never, and run with always"
    assert tapped(evloom, "snn3", *other, warning=warning).shape[-2:] == (8, 16)
    usual = ("snn3.stride=2", "snn4.stride=1", "--place", "processes")
    assert ".conv.bias" in evloom(*call, *usual, status=1).stderr


CLASSIFY = ("run", "classify_train", "data=a", "steps=1", "batch=1", "report=")
SCORE = ("run", "classify_eval", "weights=classifier.safetensors", "split=all")


def test_tables_are_read_as_in_training_unless_they_say(evloom: Evloom) -> None:
    rows = "".join(f"{i % 7},{i % 5},{i * i},{i % 2}\n" for i in range(30))
    for folder, head in (("a", ""), ("titled", "x,y,t_us,p\n"), ("usual", "t,x,y,p\n")):
        for name in "01":
            (path := evloom.folder / folder / name).mkdir(parents=True)
            (path / "0.csv").write_text(head + ("0,1,1,1\n" if folder == "usual" else rows))
    evloom(*CLASSIFY, "data.columns=yxtp", "data.time_unit=ms", "sensor=8x8")
    events = tapped(evloom, "data.events", *SCORE, "data=a")
    assert [events[name].max() for name in "txy"] == [841_000, 4, 6]
    events = tapped(evloom, "data.events", *SCORE, "data=titled")
    assert [events[name].max() for name in "txy"] == [841, 6, 4]
    assert "trained with time_unit=ms" in evloom(*SCORE, "data=usual", status=1).stderr


def test_a_classifier_follows_the_sensor_that_files_state(evloom: Evloom) -> None:
    for folder, side in (("a", 32), ("smaller", 24), ("larger", 64)):
        for name in "01":
            write_noise(evloom.folder / folder / name / "0.dat", side, side)
    for name in "01":
        (evloom.folder / "unstated" / name).mkdir(parents=True)
        (evloom.folder / "unstated" / name / "0.csv").write_text("t,x,y,p\n0,1,1,1\n")

    def sides() -> list[int]:
        nodes = {"data": {"type": "class_samples"}, "count": {"type": "count_image"}}
        nodes["shrink"] = {"type": "none", "recorded": True}
        graph = {"nodes": nodes, "edges": ["data -> count"], "weights": "classifier.safetensors"}
        run = ("run", evloom.graph(graph | {"unused": "*"}), "data.split=all")
        return [
            tapped(evloom, "count", *run, f"data.path={name}").shape[-1]
            for name in ("smaller", "unstated")
        ]

    evloom(*CLASSIFY)
    assert sides() == [24, 32]
    evloom(*SCORE, "data=larger")
    evloom(*CLASSIFY[:3], "steps=2", *CLASSIFY[4:], "resume=true")
    evloom(*CLASSIFY, "sensor=40x40", "overwrite=true")
    assert sides() == [40, 40]


def test_a_renamed_node_gets_its_options(evloom: Evloom) -> None:
    evloom(*TRAIN, "steps=1", "window=10ms", "voxels.halve=always")
    write_noise(evloom.folder / "a.dat")
    counts = tapped(evloom, "mine", *own_graph(evloom, mine={"type": "stacked_histogram"}))
    assert (len(counts), *counts.shape[-2:]) == (4, 32, 64)


@pytest.mark.parametrize("name", ["snn5.conv.weight", "ann2.conv.bias", "weight"])
def test_a_tensor_that_nothing_uses_is_refused_by_name(evloom: Evloom, name: str) -> None:
    path = evloom.folder / "w.safetensors"
    path.write_bytes((ROOT / "models/demo.safetensors").read_bytes())
    add_tensors(path, {name: np.ones(32, np.float32), "x.num_batches_tracked": np.zeros(1, int)})
    write_noise(evloom.folder / "a.dat")
    for command in ("run", "check"):
        assert f"tensor {name}," in evloom(command, *DETECT[1:], "input=a.dat", status=1).stderr
    evloom(*DETECT, "input=a.dat", f"unused={name}", "--place", "processes")


def test_pretrained_values_all_count(evloom: Evloom) -> None:
    """A bias before a batch norm acts as in PyTorch, and a deeper model's layers are refused."""
    layer = {"type": "convolution", "name": "conv", "norm": "bn", "channels": 4, "size": 1}
    evloom.graph({"width": 8, "height": 8, "channels": 3, "layers": [layer]}, "net.json")
    random = np.random.default_rng(0)
    names = ["conv.bias", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"]
    values = {name: random.uniform(0.5, 2, 4).astype(np.float32) for name in names}
    weight = random.normal(size=(4, 3, 1, 1)).astype(np.float32)
    save_file(values | {"conv.weight": weight}, evloom.folder / "net.safetensors")
    Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(
        evloom.folder / "a.png"
    )
    nodes = {
        "camera": {"type": "frame_reader", "path": "a.png"},
        "pixels": {"type": "frame_tensor", "model": "net.json"},
        "net": {"type": "network", "model": "net.json"},
    }
    call = ("run", evloom.graph({"nodes": nodes, "edges": ["camera -> pixels -> net.features"]}))
    sums = np.einsum("oi,iyx->yxo", weight[..., 0, 0], tapped(evloom, "pixels", *call)[0, 0])
    bias, scale, shift, mean, variance = values.values()
    expected = (sums + bias - mean) / np.sqrt(variance + 1e-5) * scale + shift
    found = tapped(evloom, "net", *call)[0, 0].transpose(1, 2, 0)
    np.testing.assert_allclose(found, expected, atol=1e-5)

    add_tensors(evloom.folder / "net.safetensors", {"deeper.weight": weight})
    assert "tensor deeper.weight," in evloom(*call, status=1).stderr
    evloom(*call, "unused=deeper.*")


# ---- Resuming ----


def test_other_settings_are_refused_unless_they_are_named(evloom: Evloom) -> None:
    evloom(*TRAIN, "steps=1")
    resume = (*TRAIN, "steps=2", "resume=true")
    for settings, key in [
        ("rate=1e-4", "train.rate"),
        ("zoom=0.5", "augment.zoom"),
        ("data.noise=3", "data.noise"),
        ("snn4.stride=2 snn3.stride=1", "train.model"),
        ("subsampler=polarity", "train.nodes"),
    ]:
        assert f"train.change={key}" in evloom(*resume, *settings.split(), status=1).stderr
    evloom(*resume, "rate=1e-4", "train.change=train.rate")
    with safe_open(evloom.folder / "w.safetensors.checkpoint", "np") as file:
        assert json.loads(file.metadata()["train.rate"]) == 1e-4


def test_an_overwritten_run_cannot_be_resumed_in_the_new_ones_name(evloom: Evloom) -> None:
    evloom(*TRAIN, "steps=1")
    long = (*TRAIN, "steps=100000", "train.checkpoint_every=100000", "validate=100000")
    evloom("check", *long[1:], "overwrite=true")
    assert (evloom.folder / "w.safetensors.checkpoint").exists()
    process = evloom.start(*long, "overwrite=true", "--tap", "voxels=t.npy", stderr=subprocess.PIPE)
    while process.poll() is None and max(unfinished_sizes(evloom.folder), default=0) < 100_000:
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert "no checkpoint to resume from" in evloom(*long, "resume=true", status=1).stderr
