"""Scores are of unseen data, count weak boxes, and refuse labels that cannot be right."""

import json
import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
import recording_files as files
from coco_files import write_photos
from labelled import EVENT, Label, events_in, random_labels, write_dat, write_gen1, write_jsonl
from paired_files import drifting, write_teacher, write_video
from program import Evloom
from test_classifying import class_folders
from test_data_sets import read, rows, warnings

TIMES = range(100_000, 2_100_000, 100_000)
TRAIN = ("run", "hybrid_train", "width=8", "batch=1", "steps=1", "report=", "overwrite=true")
EVAL = ("hybrid_eval", "weights=hybrid.safetensors")


def scored(evloom: Evloom, *settings: str) -> tuple[Any, str]:
    said = evloom("run", *settings, "--stats", "stats.json").stderr
    return json.loads((evloom.folder / "stats.json").read_text())["metrics"], said


def write_recording(stem: Path, seed: int) -> list[Label]:
    labels = random_labels(seed, TIMES)
    write_gen1(stem, labels)
    return labels


# ---- What trained the weights ----


def test_only_new_windows_are_scored_whatever_their_name_and_format(evloom: Evloom) -> None:
    folder = evloom.folder
    labels = write_recording(folder / "set/a", 0)
    evloom(*TRAIN, "data=set", "data.holdout=0.2")
    metrics, said = scored(evloom, *EVAL, "data=set")
    assert metrics["windows"] == 4 and "held out for validation: 4" in said
    assert scored(evloom, *EVAL, "data=set", "split=val")[0] == metrics
    assert scored(evloom, *EVAL, "data=set", "split=train")[0]["windows"] == 20

    (folder / "other/test").mkdir(parents=True)
    evloom("convert", "set/a_td.dat", "other/test/z.aedat4")
    write_jsonl(folder / "other/test/z.jsonl", labels[:10])
    assert "trained on all of this" in evloom("run", *EVAL, "data=other", status=1).stderr
    write_gen1(folder / "other/test/new", random_labels(1, TIMES[:7]))
    metrics, said = scored(evloom, *EVAL, "data=other", "--place", "processes")
    assert metrics["windows"] == 7 and "were training data: 10, as in other/test/z.aedat4" in said

    write_recording(folder / "more/b", 2)
    evloom(*TRAIN, "data=more", "weights=hybrid.safetensors", "output=tuned.safetensors")
    tuned = scored(evloom, "hybrid_eval", "weights=tuned.safetensors", "data=other")
    assert tuned[0]["windows"] == 7


def test_a_copy_of_train_does_not_validate(evloom: Evloom) -> None:
    labels = write_recording(evloom.folder / "set/train/a", 0)
    write_recording(evloom.folder / "set/val/b", 0)
    said = evloom(*TRAIN, "data=set", "data.holdout=0.1", "--tap", "data.labels=l.npy").stderr
    assert "were training data: 20, as in set/val/b_td.dat" in said
    assert rows(np.load(evloom.folder / "l.npy"))[0] in labels[:18]
    assert scored(evloom, *EVAL, "data=set", "split=val")[0]["windows"] == 2


def test_a_resumed_run_notices_other_data_and_remembers_both(evloom: Evloom) -> None:
    labels = write_recording(evloom.folder / "set/a", 0)
    evloom(*TRAIN, "data=set")
    (evloom.folder / "set").rename(evloom.folder / "moved")
    resume = (*TRAIN[:4], "report=", "resume=true", "train.best=", "train.change=train.best")
    evloom(*resume, "steps=2", "data=moved")
    write_gen1(evloom.folder / "relabelled/a", labels[1:], events_in(labels))
    write_recording(evloom.folder / "new/a", 1)
    for data in ("relabelled", "new"):
        refusal = evloom(*resume, "steps=3", f"data={data}", status=1).stderr
        assert "train.change=data.path_contents" in refusal
    evloom(*resume[:-1], "steps=3", "data=new", "train.change=data.path_contents")
    for data in ("moved", "new"):
        assert scored(evloom, *EVAL, f"data={data}")[0]["windows"] == 1


def test_a_classifiers_drawn_test_survives_renaming_and_adding(evloom: Evloom) -> None:
    data = evloom.folder / "data"
    class_folders(data, {"high": 20, "low": 20})
    training = ("run", "classify_train", "data=data", "batch=2", "report=")
    evloom(*training, "steps=1")
    scoring = ("classify_eval", "data=data", "weights=classifier.safetensors")
    before = scored(evloom, *scoring)[0]
    assert before["samples"] == 6
    for path in sorted(data.glob("*/*")):
        path.rename(path.with_name(f"take_{path.name}"))
    after = scored(evloom, *scoring)[0]
    assert after["events_read"] == before["events_read"]
    assert "path_contents" in evloom(*training, "steps=2", "resume=true", status=1).stderr
    class_folders(data, {"high": 3}, first=900)
    assert scored(evloom, *scoring)[0]["samples"] == 9

    shutil.copytree(data, evloom.folder / "split/test")
    metrics, said = scored(evloom, *scoring[:1], "data=split", *scoring[2:])
    assert metrics["samples"] == 9 and "were training data: 30" in said


def test_a_graft_is_scored_on_frames_that_did_not_train_it(evloom: Evloom) -> None:
    write_teacher(evloom.folder)
    write_video(evloom.folder / "clip.y4m", drifting(12, 64, 64))
    training = ("run", "nga_train", "input=clip.y4m", "teacher=teacher.cfg", "crop=64x64")
    evloom(*training, "steps=1", "batch=1", "pairs.holdout=0.3")
    (evloom.folder / "clip.y4m").rename(evloom.folder / "renamed.y4m")
    scoring = ("nga_eval", "input=renamed.y4m", "teacher=teacher.cfg", "weights=graft.safetensors")
    assert scored(evloom, *scoring)[0]["windows"] == 3
    assert scored(evloom, *scoring, "split=train")[0]["windows"] == 10
    write_video(evloom.folder / "clip.y4m", drifting(13, 64, 64))
    resumed = evloom(*training, "steps=2", "batch=1", "pairs.holdout=0.3", "resume=true", status=1)
    assert "pairs.path_contents" in resumed.stderr


def test_photos_that_trained_are_not_scored(evloom: Evloom) -> None:
    folder = evloom.folder
    for split, seed in (("train", 0), ("val", 1), ("test", 0)):
        write_photos(folder / f"set/{split}/labels.json", folder / f"set/{split}", 4, seed)
    quick = ("sensor=32x32", "batch=1", "steps=1", "data.validation=1", "report=")
    evloom("run", "detect_train", "data=set", *quick)
    scoring = ("detect_eval", "data=set", "weights=detector.safetensors", "sensor=32x32")
    assert "trained on all of this" in evloom("check", *scoring, status=1).stderr
    write_photos(folder / "set/test/labels.json", folder / "set/test", 6, 0)
    assert "were training data: 4, as in set/test/" in evloom("check", *scoring).stderr
    (folder / "set/test").rename(folder / "set/TestSet")
    assert "would be trained on" in evloom("check", *scoring, status=1).stderr


def test_training_photos_give_no_more_windows_to_score_than_others(evloom: Evloom) -> None:
    write_photos(evloom.folder / "set/labels.json", evloom.folder / "set", 6, 0)
    settings = ("data=set", "sensor=32x32", "split=train", "classes=person,vehicle", "zoom=0.25")
    done = evloom("run", "detect_eval", *settings, "rename=disc:person,bar:vehicle")
    assert "windows: 2000\n" in done.stderr


def test_what_trained_a_pretrained_file_is_not_scored(evloom: Evloom) -> None:
    for name, seed in (("first", 0), ("second", 1)):
        write_photos(evloom.folder / f"{name}/labels.json", evloom.folder / name, 6, seed)
    quick = ("run", "detect_train", "sensor=32x32", "batch=1", "steps=1", "data.validation=1")
    evloom(*quick, "data=first", "output=first.safetensors")
    evloom(*quick, "data=second", "network=yolo_fastest", "pretrained=first.safetensors")
    scoring = ("detect_eval", "data=first", "weights=detector.safetensors", "sensor=32x32")
    assert "since they were training data" in evloom("check", *scoring).stderr


# ---- Weak boxes ----


def test_coco_counts_weak_boxes(evloom: Evloom) -> None:
    evloom("run", "simulate", "output=a.dat", "labels=a.jsonl", "camera.duration=700ms")
    scoring = ("hybrid_eval", "data=a.dat", "weights=demo", "--tap", "decode=found.npy")
    weakest = {}
    for protocol in ("coco", "prophesee"):
        metrics = scored(evloom, *scoring, f"protocol={protocol}", "decode.ranking=coco")[0]
        found = np.load(evloom.folder / "found.npy")
        weakest[protocol] = found["score"].min()
        assert protocol != "coco" or metrics["detections"] == len(found)
    assert 0.001 <= weakest["coco"] < 0.01 and weakest["prophesee"] >= 0.1


def test_a_protocol_that_leaves_nothing_gives_no_score(evloom: Evloom) -> None:
    write_gen1(evloom.folder / "a", random_labels(0, TIMES[:4]))
    scoring = ("hybrid_eval", "data=a_td.dat", "weights=demo")
    assert "leaves 0 of 4" in evloom("run", *scoring, "protocol=prophesee", status=1).stderr
    (evloom.folder / "a_bbox.npy").unlink()
    (evloom.folder / "a.jsonl").write_text('{"t": 100000, "boxes": []}')
    assert "map" not in scored(evloom, *scoring)[0]


# ---- Labels ----


def write_labelled(evloom: Evloom, labels: list[Any], start: int = 0, name: str = "a.dat") -> Any:
    """Events where the true labels are, from `start` on, and noise for 4 s."""
    truth = random_labels(0, TIMES)
    rng = np.random.default_rng(0)
    noise = np.array([(t, *rng.integers([96, 64, 2])) for t in range(0, 4_000_000, 2000)], EVENT)
    events = np.sort(np.concatenate([events_in(truth), noise]), order="t")
    events["t"] += start
    path = evloom.folder / "set" / name
    write_dat(path, events)
    if name.endswith(".raw"):
        path.write_bytes(files.evt2(events))
    if name.endswith(".hdf5"):
        with h5py.File(path, "w") as file:
            file["CD/events"], file.attrs["time_shift"] = events, str(start)
    write_jsonl(path.with_suffix(".jsonl"), labels)
    return truth


@pytest.mark.parametrize(
    ("change", "start", "cause"),
    [
        (lambda t, *box: (t // 1000, *box), 0, "milliseconds"),
        (lambda t, *box: (t // 100_000, *box), 0, "frame numbers"),
        (lambda t, *box: (t // 1000 + 10**6, *box), 10**9, "milliseconds"),
        (lambda t, *box: (t // 10, *box), 0, "larger unit"),
        (lambda t, x, y, w, h, c: (t, x, y, w / 96, h / 64, c), 0, "fractions"),
        (lambda t, *box: (t * 1000, *box), 0, "nanoseconds"),
        (lambda t, *box: (t + 10**15, *box), 0, "most of them lie outside"),
        (lambda *label: label, 10**9, "count from its first event"),
        (lambda *label: label, 500_000, "count from its first event"),
        (lambda t, x, y, w, h, c: (t, x / 96, y / 64, w / 96, h / 64, c), 0, "fractions"),
        (lambda t, x, y, w, h, c: (t, x, y, x + w, y + h, c), 0, "top left corner, width"),
        (lambda t, x, y, w, h, c: (t, 3 * x, 3 * y, 3 * w, 3 * h, c), 0, "own pixels"),
    ],
)
def test_labels_that_cannot_be_right_stop_the_run(
    evloom: Evloom, change: Any, start: int, cause: str
) -> None:
    write_labelled(evloom, [change(*label) for label in random_labels(0, TIMES)], start)
    assert cause in read(evloom, status=1)


@pytest.mark.parametrize("name", ["a.raw", "a.hdf5"])
@pytest.mark.parametrize(("start", "first"), [(6_400_000, 0), (320_000, 4)])
def test_metavisions_clock_is_found(evloom: Evloom, name: str, start: int, first: int) -> None:
    """From 0.5 s on, the labels fit either clock, and only the events in their boxes tell."""
    shifted = random_labels(0, TIMES)[first:]
    stored = [(t + start, *box) for t, *box in shifted]
    for labels in (shifted, stored):
        write_labelled(evloom, labels, start, name)
        assert rows(read(evloom)[1]) == stored


def test_a_clock_that_cannot_be_found_is_asked_for(evloom: Evloom) -> None:
    labels = [(t, 0, 0, 96, 64, 0) for t in TIMES[4:]]
    write_labelled(evloom, labels, 320_000, "a.raw")
    assert "label_clock" in read(evloom, status=1)
    for choice, first in (("stored", 500_000), ("shifted", 820_000)):
        assert rows(read(evloom, f"data.label_clock={choice}")[1])[0][0] == first


def test_boxes_microseconds_apart_are_one_frame(evloom: Evloom) -> None:
    frames = [(t, 30 * i, 5, 20, 20, i) for t in TIMES for i in range(3)]
    write_labelled(evloom, [(t + 7 * c, *box, c) for t, *box, c in frames])
    assert rows(read(evloom)[1]) == frames
    assert not warnings(evloom)
    write_labelled(evloom, [(t + 5000 * c, *box, c) for t, *box, c in frames])
    assert "leave out most of its boxes" in warnings(evloom)
    write_labelled(evloom, [(t, 5, 5, 20, 20, 0) for t in range(100_000, 200_000, 100)])
    assert len(read(evloom, "data.label_clock=stored")[1]) == 3


def test_a_trackers_labels_are_checked_too(evloom: Evloom) -> None:
    def write(name: str, unit: float = 1, apart: int = 0, scale: float = 1) -> None:
        lines = (
            {"t": int(t / unit) + apart * i, "boxes": [{**box, "class": 0, "track": i + 1}]}
            for t in TIMES
            for i in range(2)
            for box in [{"x": 30 * i * scale, "y": 0, "w": 20 * scale, "h": 20 * scale}]
        )
        (evloom.folder / name).write_text("\n".join(map(json.dumps, lines)))

    scoring = ("track", "input=found.jsonl", "labels=truth.jsonl", "sensor=96x64", "track=false")
    write("found.jsonl")
    write("truth.jsonl", apart=3)
    assert scored(evloom, *scoring)[0]["mota"] == 1
    for unit, scale, cause in [(1e3, 1, "millis"), (1e-3, 1, "nanos"), (1, 0.01, "fractions")]:
        write("truth.jsonl", unit, scale=scale)
        assert cause in evloom("run", *scoring, status=1).stderr


def test_data_without_a_box_is_noticed_before_training(evloom: Evloom) -> None:
    write_labelled(evloom, [])
    lines = (json.dumps({"t": t, "boxes": []}) for t in TIMES)
    (evloom.folder / "set/a.jsonl").write_text("\n".join(lines))
    assert "no box to train on" in evloom("check", *TRAIN[1:], "data=set").stderr


def test_labels_past_the_recording_are_left_out(evloom: Evloom) -> None:
    labels = random_labels(0, [*TIMES, 5_000_000, 6_000_000])
    write_labelled(evloom, labels)
    assert rows(read(evloom)[1]) == labels[:20]
    assert "before or after their recording: 2" in warnings(evloom)


def test_classes_of_recordings_are_renamed_and_dropped(evloom: Evloom) -> None:
    labels = [(100_000, 20 * i, 5, 9, 9, i) for i in range(4)]
    write_labelled(evloom, labels)
    settings = ("data.classes=car,bird,bus,person", "data.rename=car:vehicle,bus:vehicle,bird:-")
    assert read(evloom, *settings)[1][["x", "class"]].tolist() == [(0, 0), (40, 0), (60, 1)]
    said = warnings(evloom, settings[0], "data.rename=car:vehicle,buss:vehicle")
    assert "labels do not have: 1, such as buss" in said


@pytest.mark.parametrize("fault", ["larger", "unreadable", "clock"])
@pytest.mark.parametrize("split", ["train", "val"])
def test_a_faulty_recording_is_found_before_training(
    evloom: Evloom, fault: str, split: str
) -> None:
    write_recording(evloom.folder / "set/train/a", 0)
    stem, labels = evloom.folder / f"set/{split}/z", random_labels(1, TIMES[:2])
    write_gen1(stem, labels)
    events = events_in(labels)
    events["t"] += 10**8 * (fault == "clock")
    write_dat(Path(f"{stem}_td.dat"), events, width=200 if fault == "larger" else 96)
    if fault == "unreadable":
        Path(f"{stem}_td.dat").write_bytes(b"#!AER-DAT4.0\r\n")
    assert "z_td.dat" in evloom("check", *TRAIN[1:], "data=set", status=1).stderr
