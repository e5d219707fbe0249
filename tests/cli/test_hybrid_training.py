"""Training and scoring the detector through the shipped graphs."""

import json
import subprocess
from html.parser import HTMLParser
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from labelled import Array, Label, events_in, write_blocks, write_gen1, write_jsonl
from program import ROOT, Evloom
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors import safe_open
from safetensors.numpy import load_file

GRAPHS = ROOT / "graphs"
TRAIN, EVAL = GRAPHS / "hybrid_train.json", GRAPHS / "hybrid_eval.json"
DEMO = ROOT / "models" / "demo.safetensors"
NAMES = ["<b>wide</b>", "=tall"]


def metrics(evloom: Evloom, *arguments: object) -> dict[str, float]:
    evloom("run", *arguments, "--stats", "stats.json")
    return json.loads((evloom.folder / "stats.json").read_text())["metrics"]


def recorded(path: Path) -> dict[str, str]:
    with safe_open(path, "np") as file:
        return file.metadata()


def write_shapes(stem: Path, seed: int) -> list[Label]:
    """
    40 windows, with a shape in most of six cells. Wide ones darken and tall ones brighten. Either's
    box overlaps the other's by over a half, since a narrow head may settle on one box for both.
    """
    rng = np.random.default_rng(seed)
    labels: list[Label] = []
    for t, left, top in product(range(100_000, 4_100_000, 100_000), (0, 32, 64), (0, 32)):
        if rng.random() >= 0.25:
            kind = int(rng.integers(2))
            w, h = (14, 20) if kind else (20, 14)
            x, y = int(rng.integers(31 - w)), int(rng.integers(31 - h))
            labels.append((t, left + 1 + x, top + 1 + y, w, h, kind))
    events = [events_in([label for label in labels if label[-1] == kind]) for kind in (0, 1)]
    events[0]["p"], events[1]["p"] = 0, 1
    write_gen1(stem, labels, np.sort(np.concatenate(events), order="t"))
    return labels


@pytest.fixture(scope="module")
def trained(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with the data set `set`, and all that a short training on it leaves."""
    folder = tmp_path_factory.mktemp("trained")
    for seed, name in enumerate(["train/a", "train/b", "test/c"]):
        write_shapes(folder / "set" / name, seed)
    (folder / "set/classes.txt").write_text("\r\n".join(NAMES))
    recipe = ["steps=300", "width=32", "batch=4", "rate=5e-3", "empty=0", "erase=0"]
    Evloom(folder)("run", TRAIN, "data=set", *recipe)
    return folder


def test_it_learns_to_find_and_tell_apart_two_shapes(evloom: Evloom, trained: Path) -> None:
    weights = trained / "hybrid.safetensors"
    scores = metrics(evloom, EVAL, f"data={trained}/set", f"weights={weights}")
    assert min(scores[f"ap50/{name}"] for name in NAMES) > 0.7
    assert scores["windows"] == 40
    assert recorded(weights)["voxels.memory"] == "reset"


def test_classes_are_matched_by_name(evloom: Evloom, trained: Path) -> None:
    labels = write_shapes(evloom.folder / "a", 2)
    (evloom.folder / "a_td.dat").rename(evloom.folder / "a.dat")
    (evloom.folder / "a_bbox.npy").unlink()
    write_jsonl(evloom.folder / "a.jsonl", labels, NAMES)
    weights = f"weights={trained}/hybrid.safetensors"
    expected = metrics(evloom, EVAL, f"data={trained}/set", weights)
    assert metrics(evloom, EVAL, "data=a.dat", weights) == expected
    assert (
        metrics(evloom, EVAL, "data=a.dat", weights, f"classes={NAMES[1]},{NAMES[0]}") == expected
    )
    write_jsonl(evloom.folder / "a.jsonl", labels, ["0", "1"])
    assert metrics(evloom, EVAL, "data=a.dat", weights) == expected
    assert metrics(evloom, EVAL, "data=a.dat", weights, f"classes={NAMES[0]},1") == expected
    assert (
        "is unknown" in evloom("run", EVAL, "data=a.dat", weights, "classes=30,50", status=1).stderr
    )
    write_jsonl(evloom.folder / "a.jsonl", labels, ["bus", "=tall"])
    assert "class bus is unknown" in evloom("run", EVAL, "data=a.dat", weights, status=1).stderr


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.texts: list[str] = []
        self.sources: list[str] = []
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.sources += [value or "" for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


def test_the_report_stands_alone_and_keeps_names_as_text(trained: Path) -> None:
    page = Page(trained / "hybrid.safetensors.html")
    assert {"loss", "mAP", "spike rate", "snn1", "snn4", *NAMES} <= set(page.texts)
    assert "script" not in page.tags and "rect" in page.tags
    assert len(page.sources) == 4
    assert all(source.startswith("data:image/png,%89PNG") for source in page.sources)


def test_fine_tuning_keeps_the_width_and_takes_new_classes(evloom: Evloom, trained: Path) -> None:
    start = evloom.folder / "narrow.safetensors"
    evloom("run", TRAIN, f"data={trained}/set", "steps=1", "width=8", f"output={start}")
    evloom(
        "run",
        TRAIN,
        f"data={trained}/set",
        f"weights={start}",
        "classes=a,b,c",
        "steps=1",
        "rate=0",
    )
    before, after = load_file(start), load_file(evloom.folder / "hybrid.safetensors")
    assert recorded(evloom.folder / "hybrid.safetensors")["head.classes"] == "a,b,c"
    assert after["head.0.classes.bias"] == pytest.approx([-np.log(99)] * 3)
    assert np.array_equal(after["snn2.conv.weight"], before["snn2.conv.weight"])


@pytest.mark.parametrize(
    ("settings", "names", "rows"),
    [
        ([f"classes={NAMES[1]} , {NAMES[0]}"], NAMES[::-1], [1, 0]),
        ([f"classes={NAMES[1]},{NAMES[0]}", "train.frozen=head"], NAMES[::-1], [1, 0]),
        ([f"classes=bus,{NAMES[0]}"], ["bus", NAMES[0]], [1, 0]),
        ([], NAMES, [0, 1]),
    ],
)
def test_fine_tuning_keeps_each_class_with_its_predictor(
    evloom: Evloom, trained: Path, settings: list[str], names: list[str], rows: list[int]
) -> None:
    start, tuned = trained / "hybrid.safetensors", evloom.folder / "hybrid.safetensors"
    write_blocks(evloom.folder / "set", scenes=4)
    run = ["run", TRAIN, "data=set", f"weights={start}", "batch=2", "rate=0", *settings]
    for more in (["steps=1"], ["steps=2", "resume=true"]):
        evloom(*run, *more, "train.best=")
        assert recorded(tuned)["head.classes"] == ",".join(names)
        for key in ("head.0.classes.weight", "head.2.classes.bias"):
            assert np.array_equal(load_file(tuned)[key], load_file(start)[key][rows])


def test_a_frozen_head_refuses_more_classes(evloom: Evloom, trained: Path) -> None:
    run = ["run", TRAIN, f"data={trained}/set", f"weights={trained}/hybrid.safetensors"]
    refusal = evloom(*run, "classes=a,b,c", "train.frozen=head", status=1).stderr
    assert "frozen with 2 classes, and the data has 3" in refusal


def test_sequences_train_alike_in_processes_and_on_resuming(evloom: Evloom) -> None:
    write_blocks(evloom.folder / "set", scenes=10)
    run = ["run", TRAIN, "data=set", "steps=12", "width=8", "batch=3", "sequence=4", "pieces=0.5"]
    evloom(*run, "output=threads.safetensors")
    evloom(*run, "output=processes.safetensors", "--place", "processes")
    interrupted = evloom.start(*run, "output=resumed.safetensors", "train.checkpoint_every=1")
    while not (evloom.folder / "resumed.safetensors.checkpoint").exists():
        with pytest.raises(subprocess.TimeoutExpired):
            interrupted.wait(0.005)
    interrupted.kill()
    interrupted.wait()
    evloom(*run, "output=resumed.safetensors", "resume=true")
    expected = load_file(evloom.folder / "threads.safetensors")
    for name in ("processes", "resumed"):
        weights = load_file(evloom.folder / f"{name}.safetensors")
        assert all(np.array_equal(weights[key], expected[key]) for key in expected)
    assert recorded(evloom.folder / "threads.safetensors")["voxels.memory"] == "carry"


@pytest.mark.parametrize(
    ("recipe", "classes"), [("gen1", "car,pedestrian"), ("gen4", "pedestrian,two-wheeler,car")]
)
def test_the_published_recipes_run(evloom: Evloom, recipe: str, classes: str) -> None:
    write_blocks(evloom.folder / "set", scenes=10)
    graph = GRAPHS / f"hybrid_train_{recipe}.json"
    evloom("run", graph, "data=set", "steps=1", "width=8", "batch=2", "sequence=2")
    settings = recorded(evloom.folder / f"{recipe}.safetensors")
    assert settings["head.classes"] == classes
    assert (settings["voxels.halving"] == "odd") == (recipe == "gen4")


def coco_scores(found: Array, labels: Array) -> Any:
    """Boxes of one time are one image."""

    def entry(box: Any) -> dict[str, Any]:
        sides = [float(box[side]) for side in "xywh"]
        names = {"image_id": int(box["t"]), "category_id": int(box["class"])}
        return {**names, "bbox": sides, "score": float(box["score"]), "area": 1, "iscrowd": 0}

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": int(t)} for t in np.union1d(found["t"], labels["t"])],
        "categories": [{"id": kind} for kind in range(3)],
        "annotations": [{"id": i + 1, **entry(box)} for i, box in enumerate(labels)],
    }
    truth.createIndex()
    scores = COCOeval(truth, truth.loadRes([entry(box) for box in found]), "bbox")
    scores.evaluate()
    scores.accumulate()
    return scores.eval["precision"][..., 0, -1]  # [threshold, recall, class]


@pytest.mark.parametrize("protocol", ["coco", "prophesee"])
def test_map_is_that_of_pycocotools(evloom: Evloom, protocol: str) -> None:
    harder = ["camera.duration=3s", "camera.objects=8", "camera.noise=8", "decode.confidence=0.001"]
    taps = ["--tap", "decode=found.npy", "--tap", "camera.boxes=labels.npy"]
    demo = [GRAPHS / "demo.json", f"weights={DEMO}", "output=demo.png"]
    scores = metrics(evloom, *demo, f"score.protocol={protocol}", *harder, *taps)
    found, labels = np.load(evloom.folder / "found.npy"), np.load(evloom.folder / "labels.npy")
    if protocol == "prophesee":
        found, labels = (
            b[
                (b["t"] > 500_000)
                & (np.minimum(b["w"], b["h"]) >= 10)
                & (np.hypot(b["w"], b["h"]) >= 30)
            ]
            for b in (found, labels)
        )
        found = found[np.isin(found["t"], labels["t"])]
    precision = coco_scores(found, labels)
    assert 0.05 < scores["map"] < 0.9
    assert scores["map"] == pytest.approx(precision[precision >= 0].mean(), abs=1e-4)
    assert scores["ap75"] == pytest.approx(precision[5][precision[5] >= 0].mean(), abs=1e-4)
    assert scores["ap50/person"] == pytest.approx(precision[0, :, 1].mean(), abs=1e-4)


def test_the_demo_model_finds_the_objects_of_unseen_scenes(evloom: Evloom) -> None:
    demo = [GRAPHS / "demo.json", f"weights={DEMO}", "output=demo.png", "seed=1"]
    assert metrics(evloom, *demo, "camera.duration=5s", "camera.scene=250ms")["ap50"] >= 0.9
    assert DEMO.stat().st_size <= 2_000_000


@pytest.mark.parametrize("noise", [0.05, 0.5, 5])
def test_the_demo_model_finds_nothing_in_noise(evloom: Evloom, noise: float) -> None:
    bare = ["camera.objects=0", "camera.clutter=0", f"camera.noise={noise}", "camera.duration=3s"]
    scores = metrics(
        evloom,
        GRAPHS / "demo.json",
        f"weights={DEMO}",
        "output=demo.png",
        "decode.confidence=0.1",
        *bare,
    )
    assert (scores["windows"], scores["detections"]) == (60, 0)
