"""Classifying: the data sets' layouts, what weights remember, the metrics and the schedule."""

import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx_graphs
import pytest
import recording_files as files
from program import ROOT, Evloom, build_plugin
from recording_files import EVENT, Array
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

TRAIN, EVAL = ROOT / "graphs/classify_train.json", ROOT / "graphs/classify_eval.json"
QUICK = ["data=data", "output=w.safetensors", "batch=4"]
SCORE = ["data=data", "weights=w.safetensors"]


def stripe(row: int, count: int, start: int = 0) -> Array:
    """Events in the `row`th band of a 40x30 sensor."""
    rng = np.random.default_rng([row, count])
    events = np.zeros(count, EVENT)
    events["t"] = start + np.sort(rng.integers(0, 100_000, count))
    events["x"], events["p"] = rng.integers(0, 40, count), rng.integers(0, 2, count)
    events["y"] = 10 * row + rng.integers(0, 10, count)
    return events


def put(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def class_folders(folder: Path, counts: dict[str, int], first: int = 200) -> None:
    """A sample is known by its number of events, which no other has."""
    for row, (name, count) in enumerate(counts.items()):
        for i in range(count):
            put(folder / name / f"{i}.bin", files.nmnist(stripe(row, first + 3 * i + row)))


@pytest.fixture
def data(tmp_path: Path) -> Path:
    class_folders(tmp_path / "data/Train", {"high": 10, "low": 10})
    class_folders(tmp_path / "data/Test", {"high": 5, "low": 5}, 300)
    return tmp_path / "data"


def metrics_of(evloom: Evloom, *arguments: object) -> Any:
    evloom("run", *arguments, "--stats", "stats.json")
    return json.loads((evloom.folder / "stats.json").read_text())["metrics"]


def source(evloom: Evloom) -> Path:
    nodes = {"data": {"type": "class_samples", "path": "data"}, "count": {"type": "count_image"}}
    return evloom.graph({"nodes": nodes, "edges": ["data -> count"]})


def listed(evloom: Evloom, *settings: str) -> tuple[list[tuple[int, int]], str]:
    """Each sample's class and number of events, and what the run said."""
    taps = ["--tap", "data.labels=l.npy", "--tap", "count=c.npy", "--tap", "data=events.npy"]
    said = evloom("run", source(evloom), *settings, *taps).stderr
    counts = np.load(evloom.folder / "c.npy").sum(axis=(1, 2, 3, 4)).astype(int).tolist()
    return list(zip(np.load(evloom.folder / "l.npy")["class"].tolist(), counts, strict=True)), said


def refusal(evloom: Evloom, *settings: str) -> str:
    return evloom("run", source(evloom), *settings, status=1).stderr


# ---- EST ----------------------------------------------------------------------------------------


@pytest.mark.usefixtures("isa")
def test_est_gives_the_authors_grid_and_gradients(evloom: Evloom, shared_data: Path) -> None:
    golden = load_file(shared_data / "golden/subsampling/est.safetensors")
    for name in "ab":
        rows = "".join(f"{t},{x},{y},{p}\n" for t, x, y, p in golden["events"])
        put(evloom.folder / f"data/train/{name}/0.csv", "t,x,y,p\n" + rows)
    weights = {f"est.{name}": value for name, value in golden.items() if name.startswith("mlp")}
    save_file(weights, evloom.folder / "start.safetensors")
    data = {"type": "class_samples", "path": "data", "batch": 1, "from_zero": False}
    nodes = {
        "data": {**data, "sensor": "40x30"},
        "est": {"type": "est"},
        "none": {"type": "time_range", "start": "1h"},
        "zeros": {"type": "voxel_grid"},
        "loss": {"type": "feature_loss", "weight": golden["grid"].size},
    }
    edges = ["data -> est -> loss.features", "data -> none -> zeros -> loss.target"]
    train = {"steps": 1, "optimiser": "sgd", "output": "w.safetensors"}
    graph = {"nodes": nodes, "edges": edges, "train": train, "weights": "start.safetensors"}
    loss = metrics_of(evloom, evloom.graph(graph), "--tap", "est=grid.npy")["loss"]
    assert loss == pytest.approx(golden["loss"].item(), 1e-5)
    np.testing.assert_allclose(np.load(evloom.folder / "grid.npy")[0, 0], golden["grid"], 0, 1e-5)
    found = load_file(evloom.folder / "w.safetensors.checkpoint")
    for name in weights:
        expected = golden[name.replace("est", "grad")]
        np.testing.assert_allclose(found[f"mean/{name}"], expected, 0, 1e-4 * abs(expected).max())


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("side", [16, 31], ids=["shrunk", "enlarged"])
@pytest.mark.usefixtures("data")
def test_gradients_reach_est_through_compression(evloom: Evloom, side: int) -> None:
    """Against finite differences, behind a network without kinks."""
    layers = [{"type": "linear", "name": "fc", "classes": 2}]
    model = {"width": side, "height": side, "channels": 1, "compressed": True, "layers": layers}
    put(evloom.folder / "m.json", json.dumps(model))
    step = [TRAIN, "data=data", "model=m.json", "batch=3", "steps=1", "validate=0", "rate=0"]
    step += ["train.optimiser=sgd", "overwrite=true", "report="]
    evloom("run", *step, "output=w.safetensors")
    start = load_file(evloom.folder / "w.safetensors")
    gradient = load_file(evloom.folder / "w.safetensors.checkpoint")["mean/est.mlp.2.bias"]
    losses = []
    for change in (-1e-3, 1e-3):
        moved = start | {"est.mlp.2.bias": start["est.mlp.2.bias"] + np.float32(change)}
        save_file(moved, evloom.folder / "moved.safetensors")
        losses.append(metrics_of(evloom, *step, "weights=moved.safetensors")["loss"])
    assert gradient.item() == pytest.approx((losses[1] - losses[0]) / 2e-3, 0.02)


@pytest.mark.usefixtures("data")
def test_a_classifier_from_onnx_is_fine_tuned(evloom: Evloom) -> None:
    net = onnx_graphs.Graph(1, 3, 24, 24)
    kept = net.weights(6, 8, 3, 3)
    x = net.Conv(
        net.Relu(net.conv(net.x, 3, 8, 3)), net.constant(kept, "body.weight"), strides=[4, 4]
    )
    net.save(evloom.folder / "m.onnx", net.Gemm(net.Flatten(x), net.weights(7, 216), transB=1))
    evloom("run", TRAIN, *QUICK, "model=m.onnx", "steps=40", "rate=1e-2", "report=")
    assert metrics_of(evloom, EVAL, *SCORE)["accuracy"] == 1
    evloom(
        "run", TRAIN, *QUICK, "model=m.onnx", "steps=1", "rate=1e-4", "overwrite=true", "report="
    )
    stored = load_file(evloom.folder / "w.safetensors")
    trained = {name.split(".", 1)[1]: values for name, values in stored.items()}
    assert trained["layers.2.weight"].shape == (2, 216)
    assert 1e-6 < np.abs(trained["body.weight"] - kept).max() < 2e-4
    net.save(evloom.folder / "soft.onnx", net.Softmax(net.Flatten(x)))
    assert "takes logits" in evloom("check", TRAIN, "data=data", "model=soft.onnx").stderr


# ---- Data sets ----------------------------------------------------------------------------------


def test_a_folder_without_splits_is_divided_by_class_and_name(evloom: Evloom) -> None:
    class_folders(evloom.folder / "data/Caltech101", {"train": 20, "Zebra": 40, "ant": 1})
    put(evloom.folder / "data/Caltech101_annotations/ant/0.bin", b"no events")
    splits = [listed(evloom, f"data.split={name}")[0] for name in ("train", "val", "test")]
    assert [np.bincount([c for c, _ in split], minlength=3).tolist() for split in splits] == [
        [30, 1, 15],
        [4, 0, 2],
        [6, 0, 3],
    ]
    assert len({sample for split in splits for sample in split}) == 61
    again, said = listed(evloom, "seed=5")
    assert again == splits[2]
    assert "46 samples are train, 6 val and 9 test" in said


def test_every_sample_counts_and_strangers_are_named(evloom: Evloom, data: Path) -> None:
    put(data / "Test/low/emptied.bin", b"")
    put(data / "Test/low/header.csv", "t,x,y,p\n")
    put(data / "Test/low/day2/late.npy", files.npy(stripe(2, 77, 1_700_000_000_000_000)))
    put(data / "Test/low/photo.png", b"")
    put(data / "frames/1.png", b"")
    samples, said = listed(evloom)
    assert sorted(samples)[5:8] == [(1, 0), (1, 0), (1, 77)]
    assert len(samples) == 13
    assert "give no samples: 2, such as data/Test/low/photo.png" in said
    assert np.load(evloom.folder / "events.npy")["t"].max() < 100_000
    assert np.load(evloom.folder / "c.npy").shape[-2:] == (30, 40)  # one late file spans it
    assert "late.npy spans 40x30 pixels" in refusal(evloom, "data.sensor=40x20")
    evloom("run", TRAIN, *QUICK, "steps=2")
    assert metrics_of(evloom, EVAL, *SCORE)["samples"] == 13


def test_a_sample_that_looks_like_milliseconds_is_named(evloom: Evloom, data: Path) -> None:
    events = stripe(0, 12_000)
    events["t"] //= 1000
    put(data / "Test/low/brief.npy", files.npy(events))
    assert "brief.npy states no unit of time" in listed(evloom)[1]
    assert "no unit" not in listed(evloom, "data.time_unit=ms")[1]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("Test/Low/0.bin", '"Low", which has nothing to train on'),
        ("Test/0.bin", "lies beside the class folders"),
        ("Train/a,b/0.bin", "has a comma"),
        ("Train/low/test/0.bin", 'is named for the split "test"'),
        ("Test/low/broken.aedat4", "broken.aedat4"),
    ],
)
def test_a_doubtful_folder_is_refused(evloom: Evloom, data: Path, path: str, words: str) -> None:
    put(data / path, b"#!AER-DAT4.0\r\n" if "broken" in path else files.nmnist(stripe(0, 50)))
    assert words in refusal(evloom)


@pytest.fixture
def gestures(tmp_path: Path) -> Array:
    """Eleven recordings, which are all the same, with their labels."""
    events = files.make_events(3000)
    events["t"] = 50_000_000 + 4000 * np.arange(3000)
    folder = tmp_path / "data/DvsGesture"
    names = [f"user{i:02}_led" for i in range(11)]
    for name in names:
        put(folder / f"{name}.aedat", files.aedat3(events, packet=100))
        rows = (
            "class,startTime_usec,endTime_usec\r\n11,51000000,55000000\r\n2,56000001,57700001\r\n"
        )
        put(folder / f"{name}_labels.csv", rows + "3,60000000,61000000\r\n")
    put(folder / "trials_to_train.txt", "".join(f"{name}.aedat\n" for name in names[:9]) + "\n")
    put(folder / "trials_to_test.txt", f"{names[9]}.aedat\n")
    return events


def test_gestures_are_cut_into_whole_clips(evloom: Evloom, gestures: Array) -> None:
    samples, said = listed(evloom)
    assert samples == [(1, 425), (10, 425), (10, 425)]
    first = gestures[1501:1926].copy()
    first["t"] -= 56_000_001
    assert np.load(evloom.folder / "events.npy")[:425].tolist() == first.tolist()
    assert "shorter than a clip, and give none: 10" in said
    assert "such as user10_led.aedat" in said
    assert [len(listed(evloom, f"data.split={name}")[0]) for name in ("train", "val")] == [24, 3]


@pytest.mark.usefixtures("gestures")
@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (
            '\ufeffUser 9\n\n"End time";"Class";"Start time";by\n;;\n58000000;4,0;56000000;me\n',
            "",
        ),
        ("class,startTime_usec,endTime_usec\n12,0,1\n", "labels.csv:2: expected a class from 1"),
        ("class,startTime_usec,endTime_usec\n1,5.6e7,58000000\n", 'startTime_usec is "5.6e7"'),
        ("class,Start Time Usec,End Time Usec\n4,56000000,58000000\n", ""),
        ("class,startTime_usec,endTime_usec\n" + "4,56000000,58000000\n" * 2, ""),
        ("class\tstart time\tend time\n4\t56000000\t58000000\n", ""),
        ("class,startTime_usec,endTime_usec\n4,56,000,000,58,000,000\n", "it has 7 fields"),
        ("4,56000000,58000000\n", "under the titles"),
        ("class,startTime_usec,endTime_usec\n", "has no gestures"),
        ("class,startTime_usec,endTime_usec\n1,0,99999999999999999\n", "more than 4194304 clips"),
    ],
)
def test_label_files_as_people_save_them(evloom: Evloom, labels: str, words: str) -> None:
    put(evloom.folder / "data/DvsGesture/user09_led_labels.csv", labels)
    assert words in refusal(evloom) if words else listed(evloom)[0] == [(3, 425)]


# ---- Training and scoring -----------------------------------------------------------------------


def test_the_metrics_follow_from_the_logits(evloom: Evloom, data: Path) -> None:
    for split in ("Train", "Test"):
        (data / split / "low").rename(data / split / "<b>&low")
    evloom("run", TRAIN, *QUICK, "steps=80")
    (data / "Test/high/0.bin").rename(data / "Test/<b>&low/wrong.bin")
    taps = ["--tap", "resnet=logits.npy", "--tap", "data.labels=labels.npy"]
    metrics = metrics_of(evloom, EVAL, *SCORE, "report=r.html", *taps)
    logits = np.load(evloom.folder / "logits.npy").reshape(10, 2).astype(float)
    truth = np.load(evloom.folder / "labels.npy")["class"]
    losses = np.log(np.exp(logits).sum(axis=1)) - logits[range(10), truth]
    assert metrics["loss"] == pytest.approx(losses.mean())
    assert metrics["accuracy"] == np.mean(logits.argmax(axis=1) == truth) == 0.9
    assert {name: value for name, value in metrics.items() if "/" in name} == {
        "confusion/<b>&low/<b>&low": 5,
        "confusion/<b>&low/high": 1,
        "confusion/high/high": 4,
        "accuracy/<b>&low": pytest.approx(5 / 6),
        "accuracy/high": 1,
    }
    for page in ("r.html", "w.safetensors.html"):
        text = (evloom.folder / page).read_text()
        assert "Confusion matrix" in text
        assert "<b>&low" not in text
    assert 'title="1 taken for high">1</td><td>0.833<' in (evloom.folder / "r.html").read_text()
    left_out = metrics_of(evloom, EVAL, *SCORE, "score.jackknife=true")
    right = logits.argmax(axis=1) == truth
    for group in range(10):
        expected = np.delete(right, group).mean()
        assert left_out[f"accuracy/without group {group}"] == pytest.approx(expected)

    # Classes go by name, whichever of them the data has.
    for split in ("Train", "Test"):
        (data / split / "<b>&low").rename(evloom.folder / split)
    assert metrics_of(evloom, EVAL, *SCORE)["confusion/high/high"] == 4
    (data / "Test/high").rename(data / "Test/other")
    assert "the model knows only" in evloom("run", EVAL, *SCORE, status=1).stderr


@pytest.mark.usefixtures("data")
def test_weights_remember_subsampler_and_representation(evloom: Evloom) -> None:
    given = ["subsampler=subsample_spatial", "thin.rx=4", "representation=voxel_grid", "est.bins=3"]
    evloom("run", TRAIN, *QUICK, "steps=2", *given)
    told = metrics_of(evloom, EVAL, *SCORE, *given)
    recalled = metrics_of(evloom, EVAL, *SCORE, "--place", "processes")
    assert (recalled["loss"], recalled["kept"]) == (told["loss"], told["kept"])
    assert told["kept"] == pytest.approx(0.25, abs=0.05)
    assert metrics_of(evloom, EVAL, *SCORE, "thin.rx=1")["kept"] == 1
    assert "kept" not in metrics_of(evloom, EVAL, *SCORE, "subsampler=none")
    emptied = metrics_of(evloom, EVAL, *SCORE, "subsampler=subsample_random", "keep=1e-6")
    assert (emptied["kept"], emptied["accuracy"]) == (0, 0.5)
    resumed = evloom("run", TRAIN, *QUICK, "steps=3", "resume=true", *given[2:], status=1)
    assert "cannot resume with train.nodes=" in resumed.stderr
    assert (
        "no use unless ${subsampler}" in evloom("run", TRAIN, *QUICK, "keep=0.5", status=2).stderr
    )


@pytest.mark.usefixtures("data")
def test_plugins_and_scripts_subsample_too(evloom: Evloom, monkeypatch: pytest.MonkeyPatch) -> None:
    plugin = build_plugin(evloom.folder / "p.so", ROOT / "examples/subsampler/refractory.c")
    given = ["subsampler=refractory", "thin.quiet=50ms", "--plugin", plugin]
    evloom("run", TRAIN, *QUICK, "steps=2", *given)
    assert "the weights' thin" in evloom("run", EVAL, *SCORE, status=2).stderr
    assert 0.3 < metrics_of(evloom, EVAL, *SCORE, *given[2:])["kept"] < 0.9
    forgetful = evloom("run", EVAL, *SCORE, given[0], *given[2:], status=2)
    assert "trained with thin.quiet=50ms" in forgetful.stderr
    assert metrics_of(evloom, EVAL, *SCORE, given[0], "keep=1", *given[2:])["kept"] > 0.9

    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    put(evloom.folder / "on.py", "def subsample(t, x, y, p):\n    return p == 1\n")
    given = [
        "subsampler=subsample_python",
        "thin.script=on.py",
        f"thin.interpreter={sys.executable}",
    ]
    evloom("run", TRAIN, *QUICK, "steps=2", "overwrite=true", *given, "keep=0.25")
    assert "cannot choose its script" in evloom("run", EVAL, *SCORE, status=2).stderr
    assert "with thin.keep=0.25" in evloom("run", EVAL, *SCORE, *given, status=2).stderr
    kept = metrics_of(evloom, EVAL, *SCORE, *given, "keep=1")["kept"]
    assert kept == pytest.approx(0.5, abs=0.05)


@pytest.mark.usefixtures("data")
def test_a_sample_keeps_the_same_events_in_every_epoch(evloom: Evloom) -> None:
    given = ["subsampler=subsample_random", "keep=0.1", "representation=count_image", "validate=0"]
    evloom("run", TRAIN, *QUICK, "steps=9", *given, "--tap", "est=seen.npy")
    seen = [sample.tobytes() for sample in np.load(evloom.folder / "seen.npy")]
    assert len(set(seen)) == 18
    assert sorted(seen[:18]) == sorted(seen[18:])
    assert seen[:18] != seen[18:]


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("record", ["best", "worst"])
def test_a_plateau_halves_the_rate_whatever_the_breaks(evloom: Evloom, record: str) -> None:
    run = [TRAIN, "data=data", "batch=4", "schedule=plateau", "warmup=0", "validate=2", "rate=0.01"]
    run += ["train.patience=1", f"train.record={record}"]
    evloom("run", *run, "steps=20", "output=a.safetensors", "--threads", 1)
    rate, top, waited = 0.01, -np.inf, 0
    with (evloom.folder / "a.safetensors.log.csv").open() as log:
        for row in csv.DictReader(log):
            assert float(row["rate"]) == pytest.approx(rate)
            if row["accuracy"]:
                value = float(row["accuracy"]) * (1 if record == "best" else -1)
                top, waited = (value, 0) if value > top else (top, waited + 1)
                rate, waited = (rate / 2, 0) if waited > 1 else (rate, waited)
    assert rate < 0.004
    evloom("run", *run, "steps=12", "output=b.safetensors", "--place", "processes")
    evloom("run", *run, "steps=20", "output=b.safetensors", "resume=true", "data.cache=0")
    whole, resumed = (evloom.folder / f"{name}.safetensors" for name in "ab")
    assert whole.read_bytes() == resumed.read_bytes()


@pytest.mark.usefixtures("data")
def test_the_default_rate_suits_the_model(evloom: Evloom) -> None:
    run = [TRAIN, *QUICK, "steps=1", "warmup=0", "overwrite=true"]
    other = f"model={ROOT}/models/small.json"
    rates = [metrics_of(evloom, *run, *more)["rate"] for more in ([], [other], [other, "rate=0.5"])]
    assert rates == [1e-2, 1e-4, 0.5]


@pytest.mark.usefixtures("data")
def test_the_papers_recipe_starts(evloom: Evloom) -> None:
    paper = ROOT / "graphs/classify_train_paper.json"
    said = evloom("check", paper, "data=data", "pretrained=absent.safetensors", status=1).stderr
    assert "resnet: absent.safetensors: cannot read" in said


def test_the_pages_first_commands(evloom: Evloom) -> None:
    page = (ROOT / "docs/classifying.md").read_text()
    train, score = (shlex.split(line)[2:] for line in page.splitlines() if "=simulated " in line)
    evloom("run", *train, "steps=25", "batch=16", "validate=0")
    assert metrics_of(evloom, *score)["accuracy"] > 0.6


def test_the_small_model_learns_real_cars(evloom: Evloom, shared_data: Path) -> None:
    (evloom.folder / "data").mkdir()
    archive = shared_data / "datasets/n-cars-small/n-cars-small.tar.zst"
    subprocess.run(["tar", "--zstd", "-xf", archive, "-C", evloom.folder / "data"], check=True)
    evloom("run", TRAIN, "data=data", "output=w.safetensors", "steps=50")
    with safe_open(evloom.folder / "w.safetensors", "numpy") as weights:
        assert weights.metadata()["data.sensor"] == "120x100"
        assert weights.metadata()["data.classes"] == "background,cars"
    metrics = metrics_of(evloom, EVAL, *SCORE)
    assert (metrics["samples"], metrics["events_read"]) == (400, 860_935 + 762_964)
    assert metrics["accuracy"] > 0.7
