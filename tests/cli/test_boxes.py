"""Decoding, box files, and the simulated camera's truth."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray
from program import ROOT, Evloom, build_plugin
from safetensors.numpy import load_file

Array = NDArray[Any]
SIMULATE = ROOT / "graphs/simulate.json"


@pytest.fixture(scope="module")
def head_replay(tmp_path_factory: pytest.TempPathFactory) -> Path:
    plugin = tmp_path_factory.mktemp("plugin") / "head_replay.so"
    return build_plugin(plugin, ROOT / "tests/plugins/head_replay.c")


def detect(evloom: Evloom, plugin: Path, levels: list[Array], *settings: str) -> Array:
    """Levels of [batch, channel, y, x] to rows of x1, y1, x2, y2, score, class."""
    values = np.concatenate([level.transpose(0, 2, 3, 1).ravel() for level in levels])
    values.astype(np.float32).tofile(evloom.folder / "head.bin")
    batch, channels, height, width = levels[0].shape
    head = {"size": f"{8 * width}x{8 * height}", "batch": batch, "channels": channels}
    nodes = {
        "head": {"type": "head_replay", "path": "head.bin", **head},
        "decode": {"type": "yolox_boxes"},
        "save": {"type": "box_writer", "path": "-"},
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["head -> decode -> save"]})
    boxes = json.loads(evloom("run", graph, "--plugin", plugin, *settings).stdout)["boxes"]
    rows = [
        (b["x"], b["y"], b["x"] + b["w"], b["y"] + b["h"], b["score"], b["class"]) for b in boxes
    ]
    return np.array(rows).reshape(-1, 6)


def random_levels(batch: int) -> list[Array]:
    generator = np.random.default_rng(0)
    return [generator.normal(0.5, 1, (batch, 8, 64 // s, 96 // s)) for s in (8, 16, 32)]


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(
    ("window", "ranking"), [("w0", "coco"), ("w1", "coco"), ("w1", "prophesee")]
)
def test_detections_are_the_golden_ones(
    evloom: Evloom, head_replay: Path, shared_data: Path, window: str, ranking: str
) -> None:
    golden = load_file(shared_data / "golden/hybrid/inference.safetensors")
    levels = [golden[f"{window}.head.{level}"] for level in range(3)]
    found = detect(evloom, head_replay, levels, f"decode.ranking={ranking}")
    rows = golden[f"{window}.detections"]
    scores = rows[:, 5] * (rows[:, 4] if ranking == "coco" else 1)
    expected = np.column_stack([rows[:, :4], scores, rows[:, 6]])
    distances = (np.abs(found[:, None] - expected) * [1, 1, 1, 1, 1000, 1]).max(2)
    assert sorted(distances.argmin(1)) == list(range(len(expected)))
    assert distances.min(1).max() < 2e-3


def test_a_batch_gives_each_samples_own_boxes(evloom: Evloom, head_replay: Path) -> None:
    levels = random_levels(3)
    alone = [detect(evloom, head_replay, [level[[i]] for level in levels]) for i in range(3)]
    assert min(map(len, alone)) > 20
    np.testing.assert_array_equal(detect(evloom, head_replay, levels), np.concatenate(alone))


def test_an_empty_window_has_no_boxes_unless_asked(evloom: Evloom, head_replay: Path) -> None:
    levels, silent = random_levels(1), "head.silent=true"
    assert len(detect(evloom, head_replay, levels, silent)) == 0
    assert len(detect(evloom, head_replay, levels, silent, "decode.through_silence=true")) > 20


def test_numpy_reads_the_same_truth_as_json_holds(evloom: Evloom, tmp_path: Path) -> None:
    for labels in ("a.jsonl", "a_bbox.npy"):
        evloom("run", SIMULATE, "output=a.npy", f"labels={labels}", "camera.duration=420ms")
    lines = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [line["t"] for line in lines] == list(range(50_000, 450_001, 50_000))
    assert 419_000 < np.load(tmp_path / "a.npy")["t"].max() < 420_000
    rows = np.load(tmp_path / "a_bbox.npy")
    assert (rows.itemsize, list(rows["track_id"][:4])) == (40, [1, 2, 3, 1])
    names = ["t", "x", "y", "w", "h", "class_id", "class_confidence", "track_id"]
    keys = ["x", "y", "w", "h", "class", "score", "track"]
    expected = [(line["t"], *map(box.get, keys)) for line in lines for box in line["boxes"]]
    np.testing.assert_allclose(rows[names].tolist(), expected, rtol=0, atol=1e-3)


def test_a_seed_fixes_the_scene_and_scenes_change(evloom: Evloom) -> None:
    def film(*settings: str) -> str:
        short = ["camera.duration=200ms", "camera.size=64x48", "output=-"]
        return evloom("run", SIMULATE, *short, *settings).stdout

    first, cut = film("seed=1"), film("seed=1", "camera.scene=100ms")
    assert first == film("seed=1", "camera.window=7ms", "--place", "processes")
    assert first != film("seed=2")
    assert first != cut
    assert first[: len(first) // 4] == cut[: len(first) // 4]


def detect_untrained(evloom: Evloom, events: Array, *settings: str) -> list[Any]:
    """The lines that the whole detector writes."""
    np.save(evloom.folder / "events.npy", np.rec.fromarrays(list(events.T), names="t,x,y,p"))
    nodes = {
        "camera": {"type": "event_reader", "path": "events.npy", "sensor": "64x64"},
        "voxels": {"type": "stacked_histogram"},
        "model": {"include": str(ROOT / "graphs/parts/hybrid.json"), "with": {"width": 32}},
        "decode": {"type": "yolox_boxes", "confidence": 0},
        "save": {"type": "box_writer", "path": "-"},
    }
    graph = evloom.graph({"nodes": nodes, "edges": [" -> ".join(nodes)]})
    return [json.loads(line) for line in evloom("run", graph, *settings).stdout.splitlines()]


@pytest.mark.parametrize("memory", ["carry", "reset"])
def test_an_hour_of_silence_is_empty_lines(evloom: Evloom, memory: str) -> None:
    events = np.array([[7, 1, 1, 1], [3_600_000_007, 1, 1, 1]])
    lines = detect_untrained(evloom, events, f"voxels.memory={memory}")
    assert [line["t"] for line in lines] == list(range(50_007, 3_600_050_008, 50_000))
    assert [i for i, line in enumerate(lines) if line["boxes"]] == [0, 72_000]
    assert lines[0]["boxes"] == lines[-1]["boxes"]


def test_a_halved_sensors_boxes_are_in_its_own_pixels(evloom: Evloom) -> None:
    events = np.random.default_rng(0).integers(0, [1, 64, 64, 2], (3000, 4))
    [small] = detect_untrained(evloom, events)
    halved = ["camera.sensor=128x128", "voxels.halve=always"]
    [large] = detect_untrained(evloom, events * [1, 2, 2, 1], *halved)
    places = [[[box[key] for key in "xywh"] for box in line["boxes"]] for line in (small, large)]
    assert len(places[0]) > 20
    np.testing.assert_allclose(2 * np.array(places[0]), places[1], atol=2e-3)
