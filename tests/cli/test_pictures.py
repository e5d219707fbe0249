"""Pictures and videos, read back by ffmpeg."""

import json
import subprocess
from pathlib import Path
from typing import Any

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
