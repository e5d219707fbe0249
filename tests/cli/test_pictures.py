"""Pictures and videos, read back by ffmpeg."""

import json
import subprocess
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pytest
from numpy.typing import NDArray
from program import ROOT, Evloom

SIMULATE = ROOT / "graphs/simulate.json"


def read_frames(path: Path) -> tuple[NDArray[Any], float]:
    """[frame, y, x, colour], and the seconds that they last."""
    name = f"file:{path}"
    probe = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", name]
    [stream] = json.loads(subprocess.check_output(probe))["streams"]
    decode = ["ffmpeg", "-v", "error", "-i", name, "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    pixels = np.frombuffer(subprocess.check_output(decode), np.uint8)
    shape = (-1, stream["height"], stream["width"], 3)
    return pixels.reshape(shape).astype(np.int16), float(stream.get("duration", 0))


def write_events(folder: Path, times: list[int]) -> None:
    """Each time lights the top left 5x5 pixels."""
    rows = [(t, x, y, 1) for t in times for x in range(5) for y in range(5)]
    np.save(folder / "in.npy", np.array(rows, [(name, "<i8") for name in "txyp"]))


@pytest.mark.parametrize("name", ["-a b:c'%d$(x).MP4", "out.gif"])
def test_a_video_of_an_odd_size_shortens_silence(evloom: Evloom, tmp_path: Path, name: str) -> None:
    write_events(tmp_path, [0, 50_000, 3 * 3600 * 10**6])
    evloom("convert", "in.npy", f"./{name}", "sensor=143x21")
    frames, seconds = read_frames(tmp_path / name)
    lit = frames[:, 5:20, 5:20].mean((1, 2, 3)) > 120
    assert list(lit) == [True] * 2 + [False] * 10 + [True]
    assert seconds == pytest.approx(0.65, abs=0.01)
    assert frames.shape[2] in (715, 716)
    assert {path.name for path in tmp_path.iterdir()} == {"in.npy", name}


def test_a_comparison_shows_a_silence_for_as_long(evloom: Evloom, tmp_path: Path) -> None:
    write_events(tmp_path, [0, 300_000])
    evloom("run", "subsample_compare", "input=in.npy", "output=out.mp4")
    assert len(read_frames(tmp_path / "out.mp4")[0]) == 7


@pytest.mark.parametrize(("windows", "columns"), [(0, 1), (1, 1), (4, 2), (500, 3)])
def test_a_png_is_a_sheet(evloom: Evloom, tmp_path: Path, windows: int, columns: int) -> None:
    write_events(tmp_path, [200_000 * i + 1 for i in range(windows)])
    evloom("convert", "in.npy", "out.png", "sensor=144x20")
    [sheet], _ = read_frames(tmp_path / "out.png")
    assert sheet.shape[1] == columns * 726 - 6
    lit = (sheet[:, 10::726] > 120).all(2) & (sheet[:, 2::726] > 120).all(2)
    assert lit.sum() == 25 * min(windows, 9)


def test_boxes_are_drawn_where_they_are(evloom: Evloom, tmp_path: Path) -> None:
    settings = ["camera.duration=50ms", "camera.objects=1", "labels=truth.jsonl"]
    evloom("run", SIMULATE, "output=out.png", *settings)
    [box] = json.loads((tmp_path / "truth.jsonl").read_text())["boxes"]
    [picture], _ = read_frames(tmp_path / "out.png")
    ys, xs = np.nonzero(picture[..., :2].max(2) > picture[..., 2] + 50)
    bottom = xs[ys == ys.max()]
    found = (bottom.min(), bottom.max() + 1, ys.max() + 1)
    expected = (2 * box["x"], 2 * (box["x"] + box["w"]), 2 * (box["y"] + box["h"]))
    assert found == pytest.approx(expected, abs=0.51)


def test_only_a_video_needs_ffmpeg(evloom: Evloom, tmp_path: Path) -> None:
    nowhere = {"PATH": str(tmp_path)}
    refusal = evloom("run", SIMULATE, "output=out.mp4", env=nowhere, status=1)
    assert "ffmpeg is needed, and is not installed" in refusal.stderr
    evloom("run", SIMULATE, "output=out.png", "camera.duration=50ms", env=nowhere)
    assert [path.name for path in tmp_path.iterdir()] == ["out.png"]


def test_a_failing_ffmpeg_is_quoted_and_leaves_no_file(evloom: Evloom, tmp_path: Path) -> None:
    broken = tmp_path / "ffmpeg"
    broken.write_text("#!/bin/sh\necho no such encoder >&2\nexit 3\n")
    broken.chmod(0o755)
    refusal = evloom("run", SIMULATE, "output=out.mp4", env={"PATH": str(tmp_path)}, status=1)
    assert "no such encoder" in refusal.stderr
    assert list(tmp_path.iterdir()) == [broken]


@pytest.mark.parametrize(
    ("settings", "count", "seconds", "last_lit"),
    [
        (["fps=25"], 15, 0.6, 14),
        (["fps=25", "pauses=keep"], 51, 2.04, 50),
        (["fps=10", "window=20ms", "pauses=keep"], 20, 2, None),
        (["fps=40", "window=100ms", "speed=2", "pauses=keep"], 42, 1.05, 41),
        (["window=5ms", "pauses=keep"], 100, 2, None),
    ],
    ids=str,
)
def test_a_videos_frame_rate_speed_and_pauses(
    evloom: Evloom, settings: list[str], count: int, seconds: float, last_lit: int | None
) -> None:
    write_events(evloom.folder, [1, 2_000_002])
    evloom("convert", "in.npy", "out.mp4", "sensor=144x6", *settings)
    frames, duration = read_frames(evloom.folder / "out.mp4")
    assert (len(frames), duration) == (count, pytest.approx(seconds, abs=0.002))
    lit = np.flatnonzero(frames[:, 5:20, 5:20].mean((1, 2, 3)) > 120)
    assert lit[0] == 0 and last_lit in (None, lit[-1])


def drawn(evloom: Evloom, *arguments: str) -> NDArray[Any]:
    evloom("convert", "in.npy", "out.png", *arguments, "time_unit=us")
    return cv2.imread(str(evloom.folder / "out.png")).astype(int)


@pytest.mark.parametrize("name", ["viridis", "magma"])
def test_a_tensor_is_drawn_in_opencvs_colours(evloom: Evloom, name: str) -> None:
    counts = np.arange(256).reshape(8, 32)
    y, x = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    np.save(evloom.folder / "in.npy", np.rec.fromarrays([x * 0 + 1, x, y, y % 2], names="t,x,y,p"))
    picture = drawn(evloom, "count_image", "channels=sum", "limit=255", f"colormap={name}")
    table = getattr(cv2, f"COLORMAP_{name.upper()}")
    expected = cv2.applyColorMap(counts.astype(np.uint8), table)
    assert np.abs(picture[11 : 8 * 22 : 22, 11::22] - expected).max() <= 8


def test_each_channel_has_a_tile_and_signs_have_two_colours(evloom: Evloom) -> None:
    rows = [(1, 0, 0, 0), (2, 1, 0, 1), (90, 2, 0, 1)]
    np.save(evloom.folder / "in.npy", np.array(rows, [(name, "<i8") for name in "txyp"]))
    volume = "event_volume:slices=2,mode=sum,standardise=false"
    row = drawn(evloom, volume, "sensor=4x1")[45, 45::91]
    blue, red, grey = [192, 76, 59], [38, 4, 180], [220, 220, 221]
    assert row.tolist() == [blue, red, grey, grey, grey, grey, red, grey]
    counts = drawn(
        evloom, "stacked_histogram:bins=2", "sensor=32x32", "channels=3,0", "colormap=gray"
    )
    assert np.flatnonzero(counts[5, 5::11, 0] == 255).tolist() == [2, 32]
    refusal = evloom("convert", "in.npy", "out.png", "count_image", "channels=2", status=1)
    assert "from 0 to 1" in refusal.stderr


def test_info_draws_the_event_rate(evloom: Evloom) -> None:
    """10,000 events a second, and then a pause and 40,000."""
    times = np.r_[1:1_000_000:100, 2_000_000:3_000_000:25] + 1_700_000_000_000_000
    zeros = np.zeros_like(times)
    events = np.rec.fromarrays([times, zeros, zeros, np.arange(len(times)) % 2], names="t,x,y,p")
    np.save(evloom.folder / "in.npy", events)
    rows = [row for row in evloom("info", "in.npy", "plot=-").stdout.splitlines() if "│" in row]
    assert rows[0].split()[0].startswith("40")
    bars = np.array([list(row.split("│")[1]) for row in rows])
    assert (bars[:, [5, 22, 40]] == "█").sum(0).tolist() in ([1, 0, 8], [2, 0, 8])
    evloom("info", "in.npy", "plot=rate.png")
    picture = cv2.imread(str(evloom.folder / "rate.png"))
    off = (picture == (232, 132, 58)).all(2)[:, [200, 500, 750]].sum(0)
    on = (picture == (250, 244, 240)).all(2)[:, [200, 500, 750]].sum(0)
    assert off == pytest.approx([off[2] / 4, 0, on[2]], abs=2) and off[2] > 100
    assert "ending in .png" in evloom("info", "in.npy", "plot=in.npy", status=2).stderr
