"""Frames with their events, from every kind of input, and videos in `convert`."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest
import recording_files as files
from paired_files import drifting, write_picture, write_video
from program import Evloom
from recording_files import Array

EVENTS = files.make_events(12_000, start=5_000_000)
TIMES = EVENTS["t"][0] + 1000 + 4000 * np.arange(8)
FRAMES = drifting(len(TIMES), files.WIDTH, files.HEIGHT)


def run_pairs(evloom: Evloom, path: object, *settings: str, status: int = 0) -> str:
    graph = evloom.graph({"nodes": {"pairs": {"type": "pairs", "path": str(path)}}})
    taps = [f"--tap=pairs.{port}={port}_tap.npy" for port in ("events", "frames", "labels")]
    options = [f"pairs.{setting}" for setting in settings]
    return evloom("run", graph, *options, *taps, status=status).stderr


def expect_pairs(evloom: Evloom, frames: Array, windows: Sequence[Array]) -> None:
    assert len(windows) > 1
    assert np.array_equal(np.load(evloom.folder / "frames_tap.npy")[:, 0, 0], frames)
    assert np.load(evloom.folder / "events_tap.npy").tolist() == np.concatenate(windows).tolist()


def around(events: Array, times: Array, reach: int) -> list[Array]:
    return [events[(events["t"] >= t - reach) & (events["t"] < t + reach)] for t in times]


def mvsec(folder: Path, times: Array = TIMES, events: Array = EVENTS) -> Path:
    datasets = {"events": files.seconds_table(events), "image_raw": FRAMES[: len(times)]}
    datasets["image_raw_ts"] = times / 1e6
    (folder / "day.hdf5").write_bytes(
        files.hdf5({f"davis/left/{k}": v for k, v in datasets.items()})
    )
    return folder / "day.hdf5"


@pytest.mark.parametrize("kind", ["mvsec", "aedat4", "bag"])
def test_pairs_by_time(evloom: Evloom, tmp_path: Path, kind: str) -> None:
    path = mvsec(tmp_path)
    if kind == "aedat4":
        evloom("convert", path, path := tmp_path / "day.aedat4")
    if kind == "bag":
        colour = dict(zip(TIMES, FRAMES[..., None].repeat(3, 3), strict=True))
        (path := tmp_path / "day.bag").write_bytes(files.bag(EVENTS, frames=colour))
    run_pairs(evloom, path)
    expect_pairs(evloom, FRAMES[1:-1], around(EVENTS, TIMES[1:-1], 4000))
    run_pairs(evloom, path, "window=1ms")
    expect_pairs(evloom, FRAMES[1:-1], around(EVENTS, TIMES[1:-1], 500))


def test_pairs_by_count(evloom: Evloom, tmp_path: Path) -> None:
    events = EVENTS.copy()
    events["t"] = EVENTS["t"][0] + 3 * np.arange(len(events))
    run_pairs(evloom, mvsec(tmp_path, events=events), "events=1000")
    nearest = [np.abs(events["t"] - t).argmin() for t in TIMES[1:]]  # the first has too few before
    expect_pairs(evloom, FRAMES[1:], [events[i - 500 : i + 500] for i in nearest])
    assert "so many events" in run_pairs(evloom, "day.hdf5", "events=3000", status=1)


@pytest.mark.parametrize("style", ["names", "images", "timestamps", "spreadsheet"])
def test_a_folder_of_timed_images(evloom: Evloom, tmp_path: Path, style: str) -> None:
    (tmp_path / "events.raw").write_bytes(files.evt2(EVENTS))
    names = [f"{t if style == 'names' else 7 + i}.bmp" for i, t in enumerate(TIMES)]
    for name, frame in zip(names, FRAMES, strict=True):
        write_picture(tmp_path / "images" / name, frame)
    rows = list(zip(TIMES, names, strict=True))
    if style == "images":
        (tmp_path / "images.txt").write_text("".join(f"{t / 1e6} images/{n}\n" for t, n in rows))
    if style == "timestamps":
        (tmp_path / "images/timestamps.txt").write_text("".join(f"{t}\n" for t in TIMES))
    if style == "spreadsheet":
        text = "\ufeffFrames\r\nImage;Time\r\n" + "".join(
            f'"{n}";{t};\r\n;\r\n' for t, n in reversed(rows)
        )
        (tmp_path / "images/images.txt").write_bytes(text.encode())
    run_pairs(evloom, "events.raw", "frames=images")
    expect_pairs(evloom, FRAMES[1:-1], around(EVENTS, TIMES[1:-1], 4000))


def test_a_folder_of_samples_is_centred(evloom: Evloom, tmp_path: Path) -> None:
    events = files.make_events(500, size=(34, 34))
    (tmp_path / "set/Test/7").mkdir(parents=True)
    (tmp_path / "set/Test/7/a.bin").write_bytes(files.nmnist(events))
    assert "has no frame frames/Test/7/a.png" in run_pairs(evloom, "set", status=1)
    write_picture(tmp_path / "set/frames/Test/7/a.bmp", FRAMES[0, :28, :28])
    run_pairs(evloom, "set", "size=32x32")
    inside = [(t, x - 1, y - 1, p) for t, x, y, p in events.tolist() if 0 < x < 33 and 0 < y < 33]
    assert np.load(tmp_path / "events_tap.npy").tolist() == inside
    frame = np.load(tmp_path / "frames_tap.npy").squeeze()
    assert np.array_equal(frame, np.pad(FRAMES[0, :28, :28], 2))
    assert np.load(tmp_path / "labels_tap.npy")["class"].tolist() == [7]


def test_a_class_has_one_number_in_all_splits(evloom: Evloom, tmp_path: Path) -> None:
    for name in ("Train/cat/a", "Train/dog/a", "Test/dog/a"):
        write_picture(tmp_path / f"set/frames/{name}.bmp", FRAMES[0, :28, :28])
        (tmp_path / "set" / name).parent.mkdir(parents=True)
        (tmp_path / f"set/{name}.bin").write_bytes(
            files.nmnist(files.make_events(50, size=(34, 34)))
        )
    run_pairs(evloom, "set")
    assert np.load(tmp_path / "labels_tap.npy")["class"].tolist() == [1]
    write_picture(tmp_path / "set/frames/Train/dog/a.bmp", FRAMES[0, :20, :28])
    assert "where its events lie" in run_pairs(evloom, "set", "split=train", status=1)


def write_samples(folder: Path, events: int, *names: str) -> bytes:
    recording = files.nmnist(files.make_events(events, size=(34, 34)))
    for name in names:
        write_picture(folder / f"frames/{name}.bmp", FRAMES[0, :28, :28])
        (folder / name).parent.mkdir(parents=True)
        (folder / f"{name}.bin").write_bytes(recording)
    return recording


def test_a_number_among_names_is_only_a_name(evloom: Evloom, tmp_path: Path) -> None:
    recording = write_samples(tmp_path / "simulated", 50, "Test/1/a", "Test/cat/a")
    assert "warning" not in run_pairs(evloom, "simulated")
    assert sorted(np.load(tmp_path / "labels_tap.npy")["class"]) == [0, 1]
    (tmp_path / "simulated/Test/cat/a.bin").write_bytes(recording[:-2])
    assert "Test/cat/a.bin is cut short" in run_pairs(evloom, "simulated")


def test_gestures_are_no_pairs(evloom: Evloom, tmp_path: Path) -> None:
    (tmp_path / "set").mkdir()
    (tmp_path / "set/trials_to_test.txt").write_text("a.raw\n")
    (tmp_path / "set/a.raw").write_bytes(files.evt2(EVENTS))
    (tmp_path / "set/a_labels.csv").write_text("class,startTime_usec,endTime_usec\n1,0,9000000\n")
    assert "has no samples" in run_pairs(evloom, "set", status=1)


def test_a_recording_that_is_cut_short_is_named(evloom: Evloom, tmp_path: Path) -> None:
    (tmp_path / "events.raw").write_bytes(files.evt2(EVENTS)[:-2])
    for t, frame in zip(TIMES, FRAMES, strict=True):
        write_picture(tmp_path / f"images/{t}.bmp", frame)
    assert "events.raw is cut short" in run_pairs(evloom, "events.raw", "frames=images")


def test_doubts_about_samples_are_named(evloom: Evloom, tmp_path: Path) -> None:
    events = files.make_events(3000, size=(34, 34))
    events["t"] = np.arange(3000) // 100
    write_picture(tmp_path / "set/frames/Test/7/a.bmp", FRAMES[0, :28, :28])
    for folder in ("Test/7", "more"):
        (tmp_path / "set" / folder).mkdir(parents=True)
        (tmp_path / "set" / folder / "a.npy").write_bytes(files.npy(events))
    said = run_pairs(evloom, "set")
    assert "7/a.npy states no unit of time" in said
    assert "give no samples: 1, such as set/more" in said


def test_no_sample_is_passed_over(evloom: Evloom, tmp_path: Path) -> None:
    recording = write_samples(tmp_path / "set", 500, "Test/7/a", "Test/7/late/a")
    (tmp_path / "set/README.txt").write_text("Digits")
    run_pairs(evloom, "set")
    assert np.load(tmp_path / "labels_tap.npy")["class"].tolist() == [7, 7]
    for name, folders in ("set/Test/b.bin", "class"), ("set/b.bin", "split"):
        (tmp_path / name).write_bytes(recording)
        assert f"{name} lies beside the {folders} folders" in run_pairs(evloom, "set", status=1)
        (tmp_path / name).unlink()


@pytest.mark.usefixtures("isa")
def test_a_video_gives_the_same_events_to_pairs_and_convert(evloom: Evloom, tmp_path: Path) -> None:
    frames = drifting(6, 48, 32)
    video = write_video(tmp_path / "clip.y4m", frames)
    evloom("convert", video, "events.npy")
    events = np.load(tmp_path / "events.npy")
    sums = np.zeros((32, 48))
    np.add.at(sums, (events["y"], events["x"]), 0.4 * events["p"] - 0.2)
    assert np.abs(sums - np.log(frames[-1] / frames[0])).max() < 0.2 + 1e-9
    evloom("convert", video, "clip.aedat4", "video_to_events:threshold=0.2")
    for path in (video, "clip.aedat4"):
        run_pairs(evloom, path)
        expect_pairs(evloom, frames[1:-1], around(events, 40_000 * np.arange(1, 5), 40_000))
    evloom("convert", video, "small.aedat4", "video_to_events:shot_hz=1", "size=24x16")
    facts = json.loads(evloom("info", "small.aedat4", "--json").stdout)
    assert (facts["width"], facts["height"], facts["frames"]) == (24, 16, 6)


@pytest.mark.parametrize("step", [1, 40])
def test_frame_numbers_and_milliseconds_are_not_taken_for_times(
    evloom: Evloom, tmp_path: Path, step: int
) -> None:
    (tmp_path / "events.raw").write_bytes(files.evt2(files.make_events(2000, start=0)))
    for i, frame in enumerate(FRAMES):
        write_picture(tmp_path / f"images/{i * step:06}.bmp", frame)
    refusal = run_pairs(evloom, "events.raw", "frames=images", status=1)
    assert f"from 0 to {7 * step}, seem to be numbered" in refusal


def test_refusals_name_their_cause(evloom: Evloom, tmp_path: Path) -> None:
    (tmp_path / "events.raw").write_bytes(files.evt2(EVENTS))
    assert "events.raw has no frames" in run_pairs(evloom, "events.raw", status=1)
    assert "clocks do not overlap" in run_pairs(evloom, mvsec(tmp_path, TIMES + 10**7), status=1)
    assert "no frames at different times" in run_pairs(evloom, mvsec(tmp_path, TIMES[:1]), status=1)
    restarted = mvsec(tmp_path, events=np.concatenate([EVENTS, files.make_events(99)]))
    assert "goes back" in run_pairs(evloom, restarted, status=1)
    write_picture(tmp_path / "images/first.bmp", FRAMES[0, :8, :8])
    assert '"first" is not a time' in run_pairs(evloom, "events.raw", "frames=images", status=1)
    (tmp_path / "images/timestamps.txt").write_text("5,001\n")
    assert "no decimal comma" in run_pairs(evloom, "events.raw", "frames=images", status=1)
    (tmp_path / "images/timestamps.txt").write_text("5.001\n")
    refusal = run_pairs(evloom, "events.raw", "frames=images", "window=1ms", status=1)
    assert "a frame of 8x8 and events of 128x128" in refusal
    still = write_video(tmp_path / "still.y4m", FRAMES[:1].repeat(4, 0))
    assert "gives no events" in run_pairs(evloom, still, status=1)
