"""Published layouts and protocols are read as published, and unknown ones are refused."""

from pathlib import Path

import numpy as np
import pytest
import recording_files as files
from labelled import EVENT, NEW, Label, events_in, random_labels, write_gen1
from program import Evloom
from safetensors import safe_open
from test_classifying import class_folders, listed, refusal, stripe
from test_data_sets import TIMES, read, rows, steady_events, warnings


@pytest.mark.parametrize("inner", ["", "{}"])
def test_gen4s_archives_are_splits(evloom: Evloom, inner: str) -> None:
    names = ["trainfilelist00", "trainfilelist01", "valfilelist00", "testfilelist00"]
    labels = [random_labels(seed, TIMES) for seed in range(4)]
    for name, some in zip(names, labels, strict=True):
        write_gen1(evloom.folder / "set" / name / inner.format(name[:-10]) / "a", some)
    for split, some in (("train", labels[0] + labels[1]), ("val", labels[2]), ("test", labels[3])):
        assert rows(read(evloom, f"data.split={split}")[1]) == some


def test_rvts_raw_download(evloom: Evloom) -> None:
    labels, events = random_labels(0, TIMES), steady_events()
    write_gen1(evloom.folder / "set/test/a", labels)
    (evloom.folder / "set/test/a_td.dat").unlink()
    arrays = {f"events/{name}": events[name] for name in "txyp"}
    (evloom.folder / "set/test/a_td.dat.h5").write_bytes(files.hdf5(arrays))
    assert rows(read(evloom)[1]) == labels


@pytest.mark.parametrize(("rule", "hz"), [("gen4", 60), ("gen4", 29.97), ("gen1", 20)])
def test_label_times_are_rvts(evloom: Evloom, rule: str, hz: float) -> None:
    rng = np.random.default_rng(0)
    frames = np.flatnonzero(rng.random(200) < 0.8)
    times = (frames * 1e6 / hz).astype(int) + rng.choice([0, 0, 0, 3000], len(frames))
    events = np.array([(t, 1, 1, 1) for t in range(0, times[-1] + 9999, 5000)], EVENT)
    write_gen1(evloom.folder / "set/test/a", [(t, 5, 5, 40, 40, 0) for t in times], events)
    period = 250_000 if rule == "gen1" else int(round(hz / 10) * np.median(np.diff(times)))
    kept = [times[times >= 100_000][0]]
    for t in times[times > kept[0]]:
        gap = t - kept[-1]
        if abs(gap - round(gap / period) * period) <= 2000:
            kept.append(t)
    assert 5 < len(kept) < len(times) / 3
    assert list(read(evloom, f"data.labels={rule}")[1]["t"] - 1) == kept


def test_each_label_is_scored_after_a_whole_sequence(evloom: Evloom) -> None:
    write_gen1(
        evloom.folder / "set/test/a", random_labels(0, [200_000, 300_000, 350_000]), steady_events()
    )
    boxes = read(evloom, "data.memory=carry", "data.sequence=3")[1]
    assert list(boxes["t"] // 1000) == [200, 250, 300, 250, 300, 350]
    assert list(boxes["class"] >= 0) == [False, False, True] * 2


def test_a_sequence_starts_from_rest(evloom: Evloom) -> None:
    """The last label's boxes do not depend on which labels come before it."""
    labels = random_labels(0, range(100_000, 600_000, 50_000))
    found = []
    for some in (labels, labels[-1:]):
        write_gen1(evloom.folder / "a", some, events_in(labels))
        settings = ("data=a_td.dat", "weights=demo", "memory=carry", "--tap", "head.s8=s8.npy")
        evloom("run", "hybrid_eval", *settings, "sequence=3")
        found.append(np.load(evloom.folder / "s8.npy"))
    assert [len(windows) for windows in found] == [7, 1]
    np.testing.assert_array_equal(found[0][-1], found[1][0])


def write_dsec(folder: Path, seed: int) -> list[Label]:
    offset = 49_599_300_523
    labels = random_labels(seed, [50_000, 150_000])
    events = events_in(labels)
    arrays = {f"events/{name}": events[name] for name in "txyp"} | {"t_offset": np.int64(offset)}
    for name in ("events/left", "events/right", "object_detections/left", "images"):
        (folder / name).mkdir(parents=True)
    (folder / "events/left/events.h5").write_bytes(files.hdf5(arrays))
    (folder / "events/right/events.h5").write_bytes(b"")
    labels = [(t + offset, *box) for t, *box in labels]
    fields = [
        ("t", "<u8"),
        *[(name, "<f8") for name in "xywh"],
        *NEW.descr[5:7],
        ("img_name", "<U10"),
    ]
    np.save(
        folder / "object_detections/left/tracks.npy",
        np.array([(*b, 3, "0.png") for b in labels], fields),
    )
    (folder / "images/timestamps.txt").write_text(
        "".join(f"{offset + 50_000 * i}\n" for i in (1, 2, 3))
    )
    return labels


def test_dsec_det(evloom: Evloom) -> None:
    names = {"train": "train/thun_00_a", "val": "train/zurich_city_17_a", "test": "test/thun_01_a"}
    for seed, (split, name) in enumerate(names.items()):
        labels = write_dsec(evloom.folder / "set" / name, seed)
        assert rows(read(evloom, f"data.split={split}")[1]) == labels
    assert rows(read(evloom, "data.path=set/test/thun_01_a")[1]) == labels
    assert not warnings(evloom)
    evloom("run", "hybrid_train", "data=set", "width=8", "batch=1", "steps=1", "report=")
    with safe_open(evloom.folder / "hybrid.safetensors", "np") as file:
        assert file.metadata()["head.classes"].startswith("pedestrian,rider,car,bus,truck")
        assert file.metadata()["data.sensor"] == "640x480"
    assert (
        "windows: 3"
        in evloom("run", "hybrid_eval", "data=set", "weights=hybrid.safetensors").stderr
    )
    (evloom.folder / "set/test/thun_01_a/events/left/events.h5").unlink()
    assert "has no events/left/events.h5" in read(evloom, status=1)


def test_tonics_gestures(evloom: Evloom) -> None:
    sessions = [f"Train/user{user:02}_led" for user in range(1, 11)] + ["Test/user24_lab"]
    for index, session in enumerate(sessions):
        (folder := evloom.folder / f"data/DVSGesture/ibmGesture{session}").mkdir(parents=True)
        for kind in (2, 10):
            events = stripe(0, 100 + 20 * index + kind)
            table = np.stack([events["x"], events["y"], events["p"], events["t"] // 1000], 1)
            np.save(folder / f"{kind}.npy", table.astype(float))
    samples, said = listed(evloom)
    assert samples == [(2, 302), (10, 310)] and "warning" not in said
    events["t"] = events["t"] // 1000 * 1000
    events["t"] -= events["t"][0]
    assert np.load(evloom.folder / "events.npy")[302:].tolist() == events.tolist()
    assert listed(evloom, "data.split=val")[0] == [(2, 282), (10, 290)]
    assert listed(evloom, "data.path=data/DVSGesture/ibmGestureTest")[0] == samples


@pytest.mark.parametrize(
    "names", [("TrainSet/a", "TestSet/b"), ("myTrain/a", "myEval/b"), ("train_01", "test_01")]
)
def test_splits_in_an_unknown_layout_are_refused(evloom: Evloom, names: tuple[str, str]) -> None:
    for seed, name in enumerate(names):
        write_gen1(evloom.folder / "set" / name, random_labels(seed, TIMES))
        class_folders(evloom.folder / "data", {name if "/" in name else f"a/x{name.title()}": 2})
    assert "seem to be of different splits" in read(evloom, status=1)
    assert "seem to be of different splits" in refusal(evloom)


def test_classes_that_only_resemble_splits(evloom: Evloom) -> None:
    class_folders(evloom.folder / "data", {"bullet_train": 2, "testudo": 2, "contest": 2})
    assert len(listed(evloom, "data.split=all")[0]) == 6


def test_classes_inside_users_are_noticed(evloom: Evloom) -> None:
    class_folders(evloom.folder / "data", {"ann/clap": 1, "ann/wave": 1, "bob/clap": 1})
    assert "outer folders are taken for the classes" in listed(evloom, "data.split=all")[1]
