"""What the data set, augmentation and batching nodes send, against NumPy."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from labelled import (
    EVENT,
    HEIGHT,
    WIDTH,
    Array,
    Label,
    events_in,
    random_labels,
    write_blocks,
    write_dat,
    write_gen1,
    write_jsonl,
)
from program import ROOT, Evloom

TRAIN = ROOT / "graphs" / "hybrid_train.json"
TIMES = [200_000, 300_000, 551_000]
VOC = """<a><size><width>96</width><height>64</height></size><owner><name>Ada</name></owner>
<object><name>
  {}
</name></object></a>"""


def read(evloom: Evloom, *settings: str, status: int = 0) -> Any:
    """The events and labels that are sent for scoring, or else the error."""
    nodes = {"data": {"type": "data_set", "path": "set", "memory": "reset"}}
    taps = ["--tap", "data.events=events.npy", "--tap", "data.labels=labels.npy"]
    result = evloom("run", evloom.graph({"nodes": nodes}), *settings, *taps, status=status)
    if status:
        return result.stderr
    return np.load(evloom.folder / "events.npy"), np.load(evloom.folder / "labels.npy")


def warnings(evloom: Evloom, *settings: str) -> str:
    nodes = {"data": {"type": "data_set", "path": "set", "memory": "reset"}}
    said = evloom("run", evloom.graph({"nodes": nodes}), *settings).stderr
    return "\n".join(line for line in said.splitlines() if "warning" in line or "time_unit" in line)


def rows(boxes: Array) -> list[Label]:
    fields = boxes[["t", "x", "y", "w", "h", "class"]].tolist()
    return [(t - 1, x, y, w, h, kind) for t, x, y, w, h, kind in fields]


def steady_events() -> Array:
    """One at each millisecond, so that some lie on a window's very edges."""
    t = np.arange(120_000, 600_000, 1000)
    return np.array([(when, i % WIDTH, i % HEIGHT, i % 2) for i, when in enumerate(t)], EVENT)


def windows(events: Array, ends: list[int]) -> Array:
    return np.concatenate(
        [events[(end - 50_000 <= events["t"]) & (events["t"] <= end)] for end in ends]
    )


@pytest.mark.parametrize("kind", ["old", "new", "jsonl", "one file"])
def test_windows_end_on_the_labels_and_include_both_edges(evloom: Evloom, kind: str) -> None:
    labels, events, folder = (
        random_labels(0, TIMES),
        steady_events(),
        evloom.folder / "set" / "Test",
    )
    if kind in ("old", "new"):
        write_gen1(folder / "a", labels, events, newer=kind == "new")
    else:
        folder.mkdir(parents=True)
        np.save(folder / "a.npy", events)
        write_jsonl(folder / "a.jsonl", labels)
    sent, boxes = read(evloom, *(["data.path=set/Test/a.npy"] if kind == "one file" else []))
    assert np.array_equal(sent, windows(events, TIMES))
    assert rows(boxes) == labels


def test_carried_memory_gets_evenly_spaced_windows_between_the_labels(evloom: Evloom) -> None:
    write_gen1(evloom.folder / "set/test/a", random_labels(0, TIMES), steady_events())
    sent, boxes = read(evloom, "data.memory=carry")
    ends = [150_000, 200_000, 250_000, *range(300_000, 551_001, 50_200)]
    assert list(boxes["t"] - 1) == ends
    assert list(boxes["class"] >= 0) == [end in TIMES for end in ends]
    assert np.array_equal(sent, windows(steady_events(), ends))


def test_gen1_labels_are_clipped_and_filtered_as_rvt_does(evloom: Evloom) -> None:
    kept: Label = (200_000, 280, 5, 40, 30, 1)
    dropped: list[Label] = [
        (50_000, 5, 5, 40, 40, 0),  # too early
        (200_000, 5, 5, 9, 60, 0),  # too thin
        (300_000, 5, 5, 40, 40, 0),  # off the 4 Hz grid
        (450_000, 5, 5, 20, 20, 0),  # too small
    ]
    write_gen1(evloom.folder / "set/test/a", sorted([kept, *dropped]), steady_events())
    assert rows(read(evloom, "data.labels=gen1")[1]) == [(200_000, 280, 5, 23, 30, 1)]


def write_pedro(folder: Path, split: str, text: str, name: str = "person") -> Array:
    events = events_in([(1_600_000_000_000_000, 24, 16, 48, 16, 0)])
    for kind in ("numpy", "yolo", "xml"):
        (folder / kind / split).mkdir(parents=True, exist_ok=True)
    columns = np.stack([events[field].astype(np.int64) for field in "txyp"], 1)
    np.save(folder / "numpy" / split / "frame0.npy", columns)
    (folder / "yolo" / split / "frame0.txt").write_bytes(text.encode())
    (folder / "xml" / split / "frame0.xml").write_text(VOC.format(name))
    return events


@pytest.mark.parametrize(
    "text",
    ["0 0.5 0.375 0.5 0.25\n", "\ufeff\r\n0\t0.5\t0.375\t0.5\t0.25\r\n", "0;0,5;0,375;0,5;0,25"],
)
def test_pedro_layout(evloom: Evloom, text: str) -> None:
    events = write_pedro(evloom.folder / "set", "test", text)
    sent, boxes = read(evloom)
    assert np.array_equal(sent, events)
    assert rows(boxes) == [(events["t"][-1], 24, 16, 48, 16, 0)]


def test_a_window_of_pedro_may_have_no_objects(evloom: Evloom) -> None:
    events = write_pedro(evloom.folder / "set", "test", "")
    sent, boxes = read(evloom)
    assert np.array_equal(sent, events) and not len(boxes)


def test_pedro_gives_the_weights_its_window_and_names(evloom: Evloom) -> None:
    for split in ("train", "val"):
        write_pedro(evloom.folder / "set", split, "0 0.5 0.375 0.5 0.25", "cyclist")
    evloom("run", TRAIN, "data=set", "steps=1", "batch=2", "width=8")
    stored = (evloom.folder / "hybrid.safetensors").read_bytes()
    metadata = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])["__metadata__"]
    assert (metadata["voxels.window"], metadata["head.classes"]) == ("40ms", "cyclist")
    assert (
        "sequence must be 1"
        in evloom("check", TRAIN, "data=set", "sequence=2", "overwrite=true", status=1).stderr
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n0 48 24 48 16", "frame0.txt:2: 48 is not a fraction"), ("0 0.5 0.5", "expected five")],
)
def test_bad_yolo_labels_are_named(evloom: Evloom, text: str, cause: str) -> None:
    write_pedro(evloom.folder / "set", "test", text)
    assert cause in read(evloom, status=1)


def test_faults_of_a_data_set_are_named(evloom: Evloom) -> None:
    assert "no folder or recording set" in read(evloom, status=1)
    folder = evloom.folder / "set/test"
    write_gen1(folder / "a", [(200_000, 5, 5, 20, 20, 2)])
    assert 'split "val"' in read(evloom, "data.split=val", status=1)
    assert "a_bbox.npy: class 2 is unknown" in read(evloom, "data.classes=cat,dog", status=1)
    write_dat(folder / "b_td.dat", steady_events(), width=200)
    assert "b_bbox.npy or set/test/b.jsonl is missing" in read(evloom, status=1)
    write_jsonl(folder / "b.jsonl", random_labels(0, TIMES))
    assert "b_td.dat spans 200x64 pixels" in read(evloom, status=1)
    (folder / "a_td.dat").unlink()
    assert "a_bbox.npy has no recording" in read(evloom, status=1)
    (folder / "a_bbox.npy").unlink()
    write_jsonl(folder / "b.jsonl", random_labels(0, [200, 300]))
    assert "on the recording's clock" in read(evloom, status=1)


def test_classes_by_name_and_by_number_are_never_confused(evloom: Evloom) -> None:
    labels: list[Label] = [(200_000, 5, 5, 20, 20, 1), (300_000, 5, 5, 20, 20, 0)]
    folder = evloom.folder / "set/test"
    write_dat(folder / "a.dat", steady_events())
    write_jsonl(folder / "a.jsonl", labels, ["0", "1"])
    assert rows(read(evloom)[1]) == labels
    write_jsonl(folder / "a.jsonl", labels, ["car", "person"])
    write_gen1(folder / "b", labels)
    assert "by name (person,car) and by number (in set/test/b_bbox.npy)" in read(evloom, status=1)
    assert rows(read(evloom, "data.classes=car , person")[1]) == labels * 2


def test_every_part_and_subfolder_of_a_split_is_used(evloom: Evloom) -> None:
    labels = [random_labels(seed, TIMES) for seed in range(3)]
    for name, some in zip(["test_a/a", "test_a/night/a", "test_b/test/a"], labels, strict=True):
        write_gen1(evloom.folder / "set" / name, some)
    write_dat(evloom.folder / "set/test_a/unlabelled/a.dat", steady_events())
    assert rows(read(evloom)[1]) == [label for some in labels for label in some]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("old_test", "both old_test and test could"),
        ("test_a", "both test and test_a could"),
        ("test_train", "named for both"),
        ("test/train", "set/test/train is named for"),
    ],
)
def test_a_doubtful_split_is_named(evloom: Evloom, other: str, cause: str) -> None:
    for name in ("test", other):
        write_gen1(evloom.folder / "set" / name / "a", random_labels(0, TIMES))
    assert cause in read(evloom, status=1)


def test_pedro_in_parts_is_refused(evloom: Evloom) -> None:
    for split in ("test_a", "test_b"):
        write_pedro(evloom.folder / "set", split, "0 0.5 0.375 0.5 0.25")
    assert "both test_a and test_b" in read(evloom, status=1)


def test_subfolders_of_pedro_are_used(evloom: Evloom) -> None:
    write_pedro(evloom.folder / "set", "test", "0 0.5 0.375 0.5 0.25")
    write_pedro(evloom.folder / "set", "test/night", "0 0.25 0.375 0.5 0.25")
    assert list(read(evloom)[1]["x"]) == [24, 0]
    write_pedro(evloom.folder / "set", "", "")
    assert "numpy/frame0.npy lies beside the split folders" in read(evloom, status=1)


def test_a_labelled_recording_beside_the_splits_is_refused(evloom: Evloom) -> None:
    labels = random_labels(0, TIMES)
    write_gen1(evloom.folder / "set/test/a", labels)
    write_dat(evloom.folder / "set/demo.dat", steady_events())
    write_jsonl(evloom.folder / "set/boxes.jsonl", labels)
    assert rows(read(evloom)[1]) == labels
    write_jsonl(evloom.folder / "set/demo.jsonl", labels)
    assert "set/demo.dat lies beside the split folders" in read(evloom, status=1)


def test_what_is_left_out_is_named(evloom: Evloom) -> None:
    labels = random_labels(0, TIMES)
    write_gen1(evloom.folder / "set/test/a", labels)
    assert not warnings(evloom)
    write_gen1(evloom.folder / "set/more/a", labels)
    write_dat(evloom.folder / "set/test/night/a.dat", steady_events())
    write_gen1(
        evloom.folder / "set/test/b", [*labels, (TIMES[0], WIDTH, 5, 9, 9, 0)], steady_events()
    )
    said = warnings(evloom)
    assert "give no samples: 2, such as set/more" in said
    assert "no part of the sensor: 1, such as one of set/test/b_td.dat" in said


def test_a_repeated_label_counts_once(evloom: Evloom) -> None:
    line = "0 0.5 0.375 0.5 0.25\n"
    write_pedro(evloom.folder / "set", "test", line + "0 0.5 0.375 0.5 0.375\n" + line)
    assert read(evloom)[1]["h"].tolist() == [16, 24]
    assert "repeat another: 1, such as one of set/numpy/test/frame0.npy" in warnings(evloom)


def test_what_pedro_leaves_out_is_named(evloom: Evloom) -> None:
    write_pedro(evloom.folder / "set", "test", "0 0.5 0.375 0.5 0.25")
    assert not warnings(evloom)
    (evloom.folder / "set/yolo/test/frame1.txt").write_text("")
    assert "give no samples: 1, such as set/yolo/test/frame1.txt" in warnings(evloom)
    write_pedro(evloom.folder / "set", "night", "")
    assert "give no samples: 2, such as set/numpy/night" in warnings(evloom)


def test_a_recording_that_ends_before_its_labels_is_named(evloom: Evloom) -> None:
    write_gen1(evloom.folder / "set/test/a", random_labels(0, TIMES), steady_events()[:300])
    assert "after their recording: 1, such as one of set/test/a_td.dat" in warnings(evloom)
    gap = np.delete(steady_events(), slice(120, 200))
    write_gen1(evloom.folder / "set/test/a", random_labels(0, TIMES), gap)
    assert "a_td.dat has no events in a window with labelled objects" in warnings(evloom)
    recording = evloom.folder / "set/test/a_td.dat"
    recording.write_bytes(recording.read_bytes()[:-3])
    assert "a_td.dat is cut short" in warnings(evloom)


def test_times_in_milliseconds_are_named_and_can_be_read(evloom: Evloom) -> None:
    labels = random_labels(0, [40_000])
    events = events_in(labels * 10)
    events["t"] //= 1000
    (evloom.folder / "set").mkdir()
    np.save(evloom.folder / "set/a.npy", events)
    write_jsonl(evloom.folder / "set/a.jsonl", labels)
    assert "a.npy states no unit of time" in warnings(evloom)
    assert not warnings(evloom, "data.time_unit=ms")
    assert np.array_equal(read(evloom, "data.time_unit=ms")[0]["t"], 1000 * events["t"])


def test_a_single_recording_has_the_classes_beside_it(evloom: Evloom) -> None:
    labels: list[Label] = [(200_000, 5, 5, 20, 20, 1), (300_000, 5, 5, 20, 20, 0)]
    write_dat(evloom.folder / "set/a.dat", steady_events())
    write_jsonl(evloom.folder / "set/a.jsonl", labels, ["car", "person"])
    for text in "car\nperson\n", '\ufeff# Ours\r\n"Car";\r\n;\r\nperson,,':
        (evloom.folder / "set/classes.txt").write_text(text)
        assert rows(read(evloom, "data.path=set/a.dat")[1]) == labels


@pytest.mark.parametrize(
    ("text", "cause"),
    [("Name\ncar\nperson", "may be a title"), ("0;car", "one name on each"), ("\n", "no class")],
)
def test_a_doubtful_list_of_classes_is_named(evloom: Evloom, text: str, cause: str) -> None:
    write_gen1(evloom.folder / "set/test/a", random_labels(0, TIMES))
    (evloom.folder / "set/classes.txt").write_text(text)
    assert cause in read(evloom, status=1)


def training_samples(evloom: Evloom, steps: int, *settings: str) -> tuple[Array, Array]:
    """The augmented counts, summed to [window, y, x], and labels; the one validation left out."""
    taps = ["--tap", "augment.counts=counts.npy", "--tap", "augment.labels=labels.npy"]
    small = ["data=set", "width=8", "validate=0", "train.best=", "overwrite=true"]
    evloom("run", TRAIN, *small, f"steps={steps}", *settings, *taps)
    return np.load(evloom.folder / "counts.npy").sum((1, 2, 3)), np.load(
        evloom.folder / "labels.npy"
    )


def test_an_epoch_has_each_label_once_but_for_those_held_out(evloom: Evloom) -> None:
    labels = random_labels(0, range(100_000, 2_100_000, 100_000))
    write_gen1(evloom.folder / "set/train/a", labels)
    plain = ["augment.mirror=0", "empty=0", "erase=0"]
    _, boxes = training_samples(evloom, 4, "batch=4", "data.holdout=0.2", *plain)
    assert sorted(rows(boxes)) == labels[:16] != rows(boxes)


def test_a_resumed_run_keeps_its_batch(evloom: Evloom) -> None:
    write_blocks(evloom.folder / "set", scenes=4)
    command = ("run", TRAIN, "data=set", "width=8")
    evloom(*command, "steps=1", "batch=2")
    changed = evloom(*command, "steps=2", "batch=3", "resume=true", status=1)
    assert "cannot resume with data.batch=3" in changed.stderr


def test_boxes_follow_the_mirrored_and_zoomed_counts(evloom: Evloom) -> None:
    write_blocks(evloom.folder / "set")
    counts, boxes = training_samples(evloom, 6, "batch=8", "zoom=0.8", "empty=0", "erase=0")
    assert len(counts) == len(boxes) == 48
    for image, box in zip(counts, boxes, strict=True):
        ys, xs = np.nonzero(image)
        edges = [box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"]]
        assert [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1] == pytest.approx(edges, abs=0.501)
    factors = boxes["w"] / np.where(boxes["class"], 16, 34)
    assert 1 / 1.2 <= factors.min() < 0.99 and 1.3 < factors.max() <= 1.5


def test_one_draw_serves_a_whole_sequence(evloom: Evloom) -> None:
    still: list[Label] = [(t, 9, 20, 30, 20, 0) for t in range(50_000, 2_000_000, 50_000)]
    write_gen1(evloom.folder / "set/train/a", still)
    counts, _ = training_samples(evloom, 2, "batch=4", "sequence=2", "zoom=1", "empty=0", "erase=0")
    places = [image.tobytes() for image in counts > 0 if image.any()]
    assert len(places) >= 15
    assert len(set(places)) <= 8 < 2 * len(set(places))


@pytest.mark.parametrize(("option", "other"), [("empty", "erase"), ("erase", "empty")])
def test_samples_can_be_left_with_nothing_to_find(evloom: Evloom, option: str, other: str) -> None:
    labels = random_labels(0, range(100_000, 900_000, 100_000))
    corner: list[Label] = [(t, 0, 0, 1, 1, 0) for t, *_ in labels]
    inner: list[Label] = [(t, 30, 20, 20, 20, 0) for t, *_ in labels]
    write_gen1(evloom.folder / "set/train/a", inner, events_in(inner + corner))
    counts, boxes = training_samples(evloom, 2, "batch=2", f"{option}=1", f"{other}=0")
    assert len(boxes) == 0
    assert list(counts.sum((1, 2))) == [option == "erase"] * 4
