"""Videos, folders of images and photos: their times, depth and orientation, whole or cut."""

import json
import os
import struct
import subprocess
import zlib
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray
from program import Evloom

PATTERN = ["-f", "lavfi", "-i", "testsrc=s=64x48:r=25:d=2"]
SOUND = ["-f", "lavfi", "-i", "sine=d=3"]
CONTAINERS = {
    "a.mp4": ["-pix_fmt", "yuv420p", "-movflags", "+faststart"],
    "a.mkv": ["-pix_fmt", "yuv420p"],
    "a.avi": [],
    "a.ts": ["-c:v", "libx264"],
    "a.flv": [],
    "a.wmv": [],
    "a.y4m": ["-pix_fmt", "yuv420p"],
    "a.gif": [],
    "a.nut": [],
    "a.ogv": [],
    "ffv1.nut": ["-c:v", "ffv1"],
    "a.h264": [],
    "no_extension": ["-f", "matroska"],
}


def ffmpeg(evloom: Evloom, *arguments: object, given: bytes | None = None) -> bytes:
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.check_output(command, input=given, cwd=evloom.folder)


def packet_places(evloom: Evloom, name: str) -> list[int]:
    probe = ["ffprobe", "-v", "error", "-show_entries", "packet=pos", "-of", "json", name]
    packets = json.loads(subprocess.check_output(probe, cwd=evloom.folder))["packets"]
    return [int(packet["pos"]) for packet in packets]


def encode(evloom: Evloom, frames: NDArray[Any], *arguments: object) -> None:
    depth = {1: ["gray", "rgb24"], 2: ["gray16le", "rgb48le"]}[frames.itemsize]
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    raw = ["-f", "rawvideo", "-pix_fmt", depth[frames.ndim - 3], "-s", size, "-r", 25, "-i", "-"]
    ffmpeg(evloom, *raw, *arguments, given=frames.tobytes())


def read(evloom: Evloom, path: str, port: str = "frames", **options: Any) -> NDArray[Any]:
    """[frame, row, column, channel], with no warning."""
    graph = evloom.graph({"nodes": {"in": {"type": "frame_reader", "path": path, **options}}})
    assert "warning" not in evloom("run", graph, "--tap", f"in.{port}=out.npy").stderr
    return np.load(evloom.folder / "out.npy")[:, 0].transpose(0, 2, 3, 1)


def events_of(evloom: Evloom, path: str, *arguments: str) -> NDArray[Any]:
    assert not evloom("convert", path, "events.npy", *arguments).stderr
    return np.load(evloom.folder / "events.npy")


def flashes(count: int) -> NDArray[Any]:
    """Frames that each differ from the last by just over one threshold, at one pixel more."""
    frames = np.full((count, 8, 64), 100, np.uint8)
    for index in range(1, count):
        frames[index:, 0, index] = 123
    return frames


def assert_frames_at(events: NDArray[Any], times: NDArray[Any]) -> None:
    expected = times[:-1] + np.diff(times) * 0.2 / np.log(1.23)
    np.testing.assert_allclose(events["t"], expected, atol=2, rtol=0)


@pytest.mark.parametrize("name", CONTAINERS)
def test_any_container_is_read_and_a_cut_is_reported(evloom: Evloom, name: str) -> None:
    ffmpeg(evloom, *PATTERN, *CONTAINERS[name], name)
    flags = ["-sws_flags", "area+accurate_rnd+full_chroma_int", "-pix_fmt", "rgb24"]
    theirs = np.frombuffer(ffmpeg(evloom, "-i", name, *flags, "-f", "rawvideo", "-"), np.uint8)
    np.testing.assert_array_equal(read(evloom, name), theirs.reshape(50, 48, 64, 3))
    assert 1_920_000 < events_of(evloom, name)["t"].max() <= 1_960_000
    path = evloom.folder / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    said = evloom("convert", name, "cut.npy").stderr
    assert f"warning: reader: {name} is truncated or damaged" in said
    assert said.count("\n") == 1


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_cut_between_frames_is_reported(evloom: Evloom, name: str) -> None:
    ffmpeg(evloom, *PATTERN, *CONTAINERS[name], name)
    os.truncate(
        evloom.folder / name, packet_places(evloom, name)[30] - (8 if name == "a.avi" else 0)
    )
    assert "truncated or damaged" in evloom("convert", name, "cut.npy").stderr


@pytest.mark.parametrize(("name", "packet"), [("a.ts", 188), ("a.m2ts", 192)])
def test_a_cut_transport_stream_is_reported(evloom: Evloom, name: str, packet: int) -> None:
    """HEVC's decoder makes a picture of any part of a frame."""
    noisy = ["-vf", "noise=alls=60:allf=t", "-frames:v", 4, "-pix_fmt", "yuv420p"]
    ffmpeg(evloom, *PATTERN, *noisy, "-c:v", "libx265", "-x265-params", "lossless=1", name)
    assert len(read(evloom, name)) == 4
    whole = (evloom.folder / name).read_bytes()
    middle = packet_places(evloom, name)[2] + 10 * packet
    for framing in (packet, 204):
        (evloom.folder / name).write_bytes(whole[: middle - middle % framing])
        assert "truncated or damaged" in evloom("convert", name, "cut.npy").stderr


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv", "a.wmv", "a.ts"])
def test_sound_that_outlasts_the_frames_is_no_cut(evloom: Evloom, name: str) -> None:
    ffmpeg(evloom, *PATTERN, *SOUND, *CONTAINERS[name], name)
    assert len(read(evloom, name)) == 50


def test_damage_in_the_middle_is_reported_also_in_pairs(evloom: Evloom) -> None:
    ffmpeg(evloom, *PATTERN, *CONTAINERS["a.mp4"], "a.mp4")
    with (evloom.folder / "a.mp4").open("r+b") as file:
        file.seek(-800, os.SEEK_END)
        file.write(bytes(range(200)))
    assert "truncated or damaged" in evloom("convert", "a.mp4", "out.npy").stderr
    graph = evloom.graph({"nodes": {"pairs": {"type": "pairs", "path": "a.mp4"}}})
    assert "truncated or damaged" in evloom("run", graph).stderr


@pytest.mark.parametrize("name", ["a.mkv", "a.mov"])
def test_frames_keep_their_uneven_times(evloom: Evloom, name: str) -> None:
    uneven = ["-vf", "settb=1/1000,setpts='500+N*N*7+N'", "-vsync", "passthrough"]
    # FFmpeg 7 would write an edit list that ends before the last frame.
    uneven += ["-use_editlist", "0"] * (name == "a.mov")
    encode(evloom, flashes(12), *uneven, "-enc_time_base", "1/1000", "-c:v", "png", name)
    index = np.arange(12)
    assert_frames_at(events_of(evloom, name), 1000 * (index * index * 7 + index))
    assert_frames_at(events_of(evloom, name, "rate=1000"), 1000 * index)


def test_an_even_rate_is_not_rounded_to_the_containers_milliseconds(evloom: Evloom) -> None:
    encode(evloom, flashes(30), "-vf", "settb=1/240,setpts=N,fps=240", "-c:v", "png", "a.mkv")
    assert_frames_at(events_of(evloom, "a.mkv"), np.arange(30) * 1e6 / 240)


def test_joined_files_follow_each_other(evloom: Evloom) -> None:
    ffmpeg(evloom, *PATTERN, *CONTAINERS["a.ts"], "a.ts")
    (evloom.folder / "two.ts").write_bytes((evloom.folder / "a.ts").read_bytes() * 2)
    assert "warning" in evloom("convert", "two.ts", "two.npy").stderr
    assert 3_920_000 < np.load(evloom.folder / "two.npy")["t"].max() <= 3_960_000


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("name", ["a.mkv", "a/%d.png", "a/%d.tif"])
def test_sixteen_bits_reach_the_events(evloom: Evloom, name: str, colour: bool) -> None:
    (evloom.folder / "a").mkdir()
    levels = np.round(6000 * np.exp(0.0021 * np.arange(50))).astype("<u2")
    frames = np.broadcast_to(levels[:, None, None], (50, 8, 16))
    frames = np.stack([frames, frames * 2, frames * 3], 3) if colour else frames
    encode(evloom, frames, *(["-c:v", "ffv1"] if name == "a.mkv" else []), name)
    path = name.split("/")[0]
    luma = frames @ [0.299, 0.587, 0.114] if colour else frames
    found = read(evloom, path, "luma", rate=25)[..., 0]
    np.testing.assert_allclose(found * 65535, luma, atol=1.5, rtol=0)
    events = events_of(evloom, path, "video_to_events:threshold=0.01", "rate=25")
    times = events["t"][(events["x"] == 3) & (events["y"] == 3)]
    np.testing.assert_allclose(times, np.arange(1, 11) * 0.01 / 0.0021 * 40000, atol=5000, rtol=0)


def test_twelve_bits_in_a_file_of_sixteen(evloom: Evloom) -> None:
    levels = np.round(2000 * np.exp(0.021 * np.arange(20))).astype("<u2")
    frames = np.broadcast_to(levels[:, None, None], (20, 8, 16))
    encode(evloom, frames, "-c:v", "ffv1", "a.mkv")
    assert "give bits=12" in evloom("convert", "a.mkv", "a.npy").stderr
    assert not evloom("convert", "a.mkv", "a.npy", "bits=16").stderr
    assert "not fit bits=11" in evloom("convert", "a.mkv", "a.npy", "bits=11", status=1).stderr
    found = read(evloom, "a.mkv", "luma", bits=12)[..., 0]
    np.testing.assert_allclose(found * 4095, frames, atol=0.1, rtol=0)


@pytest.mark.parametrize("name", ["images", "sequence"])
def test_a_folder_of_images_keeps_its_times(evloom: Evloom, name: str) -> None:
    inner = "sequence/imgs" if name == "sequence" else name
    (evloom.folder / inner).mkdir(parents=True)
    encode(evloom, flashes(12), f"{inner}/%d.png")
    assert "timestamps.txt" in evloom("convert", inner, "out.npy", status=1).stderr
    assert_frames_at(events_of(evloom, inner, "rate=100"), np.arange(12) * 10_000)
    times = 5_000_000 + np.cumsum(np.random.default_rng(0).integers(1000, 90_000, 12))
    np.savetxt(evloom.folder / name / "timestamps.txt", times / 1e6)
    assert_frames_at(events_of(evloom, name), times)
    assert read(evloom, name, size="16x4").shape == (12, 4, 16, 3)
    evloom("run", evloom.graph({"nodes": {"pairs": {"type": "pairs", "path": name}}}))
    encode(evloom, np.zeros((1, 4, 4), np.uint8), f"{inner}/7.png")
    assert "7.png is 4x4" in evloom("convert", name, "out.npy", status=1).stderr


@pytest.mark.parametrize("per_ms", [1, 1000, 1_000_000])
def test_images_may_be_named_by_dates(evloom: Evloom, per_ms: int) -> None:
    times = 1_403_636_579_763 + np.arange(4) * 400
    (folder := evloom.folder / "cam0").mkdir()
    encode(evloom, flashes(4), "cam0/%d.png")
    for index, t in enumerate(times):
        (folder / f"{index + 1}.png").rename(folder / f"{t * per_ms}.png")
    assert_frames_at(events_of(evloom, "cam0"), times * 1000)
    np.savetxt(folder / "timestamps.txt", np.arange(4) * 40_000_000, "%d")
    assert "in nanoseconds" in evloom("convert", "cam0", "out.npy", status=1).stderr


def with_exif(image: bytes, code: int, order: str) -> bytes:
    tiff = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, 2)
    tiff += struct.pack(f"{order}HHIHH", 0x100, 3, 1, 7, 0)
    tiff += struct.pack(f"{order}HHIHHI", 0x112, 3, 1, code, 0, 0)
    if image.startswith(b"\xff"):
        at = image.index(b"\xff\xdb")
        segment = b"\xff\xe1" + struct.pack(">H", len(tiff) + 8) + b"Exif\0\0" + tiff
        return image[:at] + segment + image[at:]
    chunk = b"eXIf" + tiff
    length, check = struct.pack(">I", len(tiff)), struct.pack(">I", zlib.crc32(chunk))
    return image[:33] + length + chunk + check + image[33:]


@pytest.mark.parametrize(("name", "order"), [("a.jpg", "<"), ("a.jpg", ">"), ("a.png", ">")])
def test_a_photo_is_turned_upright(evloom: Evloom, name: str, order: str) -> None:
    ffmpeg(evloom, *PATTERN, "-frames:v", 1, name)
    plain, stored = (evloom.folder / name).read_bytes(), read(evloom, name)[0]
    turns = {1: 0, 2: 0, 3: 2, 4: 2, 5: 1, 6: 3, 7: 3, 8: 1, 9: 0}
    for code, turn in turns.items():
        (evloom.folder / name).write_bytes(with_exif(plain, code, order))
        upright = np.rot90(np.fliplr(stored) if code in (2, 4, 5, 7) else stored, turn)
        np.testing.assert_array_equal(read(evloom, name)[0], upright)


@pytest.mark.parametrize(
    ("matrix", "turns"), [((0, 1, -1, 0), 3), ((-1, 0, 0, -1), 2), ((0, -1, 1, 0), 1)]
)
def test_a_video_is_turned_upright(evloom: Evloom, matrix: tuple[int, ...], turns: int) -> None:
    ffmpeg(evloom, *PATTERN, "-frames:v", 3, "-c:v", "png", "a.mov")
    stored, file = read(evloom, "a.mov"), bytearray((evloom.folder / "a.mov").read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", file, file.rindex(b"tkhd") + 44, a, b, 0, c, d)
    (evloom.folder / "a.mov").write_bytes(file)
    np.testing.assert_array_equal(read(evloom, "a.mov"), np.rot90(stored, turns, (1, 2)))


def test_a_videos_colour_matrix_is_followed(evloom: Evloom) -> None:
    frames = np.full((2, 16, 16, 3), (200, 30, 90), np.uint8)
    tagged = ["-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709", "-pix_fmt", "yuv444p"]
    encode(evloom, frames, *tagged, "-c:v", "ffv1", "a.mkv")
    np.testing.assert_allclose(read(evloom, "a.mkv"), frames.astype(int), atol=2)


def test_only_a_video_loads_ffmpegs_libraries(evloom: Evloom) -> None:
    def loads(*arguments: str) -> bool:
        return "libavformat" in evloom(*arguments, env={"LD_DEBUG": "files"}).stderr

    ffmpeg(evloom, *PATTERN, "-f", "matroska", "clip")
    evloom("run", "simulate", "output=a.dat", "camera.duration=50ms")
    assert not loads("convert", "a.dat", "a.csv")
    assert loads("convert", "clip", "a.csv")
    for name, node in (("clip", "pairs"), ("a.dat", "event_reader")):
        assert node in evloom("draw", "nga_detect", f"input={name}").stdout
