"""Every format, from files that the tests' own encoders make and from real ones."""

import json
import resource
import struct
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import aedat
import h5py
import hdf5plugin
import numpy as np
import pytest
import recording_files as files
import ros_files
from numpy.testing import assert_array_equal
from program import PROGRAM, Evloom
from recording_files import Array, make_events, read, refusal

ENCODERS = files.ENCODERS | files.HDF5_ENCODERS | files.ARCHIVE_ENCODERS | ros_files.ENCODERS
EVENTS = make_events(40_000)


@cache
def encoded(kind: str) -> bytes:
    return ENCODERS[kind](EVENTS)


def info(evloom: Evloom, recording: bytes, *settings: str) -> Any:
    return json.loads(evloom("info", "-", "--json", *settings, stdin=recording).stdout)


def frames_of(evloom: Evloom, recording: bytes, *settings: str) -> list[Any]:
    (evloom.folder / "recording").write_bytes(recording)
    evloom("convert", "recording", "copy.aedat4", *settings)
    packets = aedat.Decoder(evloom.folder / "copy.aedat4")
    return [packet["frame"] for packet in packets if "frame" in packet]


@pytest.mark.parametrize("kind", ENCODERS)
def test_a_format_is_found_by_content_and_read_from_a_pipe(evloom: Evloom, kind: str) -> None:
    piped = evloom("convert", "-", "-", "format=npy", "sensor=128x128", stdin=encoded(kind))
    assert piped.stdout_bytes.endswith(EVENTS.tobytes())
    described = info(evloom, encoded(kind))
    assert described["format"] == kind.split("-")[0]
    assert (described["width"], described["height"], described["events"]) == (128, 128, len(EVENTS))
    assert (described["t_first"], described["t_last"]) == tuple(EVENTS["t"][[0, -1]])
    assert described["on"] == EVENTS["p"].sum()


@pytest.mark.parametrize("kind", ENCODERS)
def test_start_and_end_select_a_half_open_span(evloom: Evloom, kind: str) -> None:
    start, end = EVENTS["t"][[25_000, 30_000]] - EVENTS["t"][0]
    since = EVENTS["t"] - EVENTS["t"][0]
    got = read(evloom, encoded(kind), f"start={start}us", f"end={end}us", "batch=333")
    assert_array_equal(got, EVENTS[(since >= start) & (since < end)])


def test_a_span_may_be_on_the_clock_and_in_a_pipe(evloom: Evloom) -> None:
    result = evloom("convert", "-", "-", "start=9ms", "origin=clock", stdin=encoded("evt3"))
    assert result.stdout_bytes == files.text(EVENTS[EVENTS["t"] >= 9000])


def test_a_start_time_spares_reading_what_comes_before(evloom: Evloom) -> None:
    damaged = bytearray(encoded("text"))
    damaged[100_000:100_010] = b"nonsense!!"
    assert "line " in refusal(evloom, bytes(damaged), "sensor=128x128")
    got = read(evloom, bytes(damaged), "sensor=128x128", "start=90ms", "origin=clock")
    assert_array_equal(got, EVENTS[EVENTS["t"] >= 90_000])


@pytest.mark.parametrize("kind", [kind for kind in files.ENCODERS if kind.count("-") == 0])
def test_a_truncated_file_gives_its_whole_events(evloom: Evloom, kind: str) -> None:
    whole = encoded(kind)
    cut = whole.index(b",", -99) if kind == "text" else -1203
    got = read(evloom, whole[:cut], warning="truncated")
    assert len(EVENTS) - 1000 <= len(got) < len(EVENTS)
    assert_array_equal(got, EVENTS[: len(got)])


@pytest.mark.parametrize(
    ("kind", "wrap"), [("evt2", 34), ("evt3", 24), ("dat", 32), ("aedat2", 32), ("aedat3", 31)]
)
def test_a_counter_wraps_but_a_step_back_is_kept(evloom: Evloom, kind: str, wrap: int) -> None:
    events = make_events(40_000, 2**wrap - 60_000)
    events["t"][[100, 30_000]] -= 90
    recording = ENCODERS[kind](events)
    assert_array_equal(read(evloom, recording), events)
    late = read(evloom, recording, f"start={2**wrap + 9000}us", "origin=clock")
    assert_array_equal(late, events[events["t"] >= 2**wrap + 9000])


@pytest.mark.parametrize(("kind", "wrap"), [("evt2", 34), ("dat", 32), ("aedat2", 32)])
@pytest.mark.parametrize("shape", ["lull", "slow", "lull in a large file"])
def test_start_finds_a_wrap_between_probes(
    evloom: Evloom, kind: str, wrap: int, shape: str
) -> None:
    events = make_events(40_000 if shape == "lull" else 640_000 if shape == "slow" else 1_100_000)
    if shape == "lull":
        events["t"][11_000:] += np.minimum(np.arange(29_000), 4) * 2 ** (wrap - 2)
    elif shape != "slow":  # the counter is then a minute ahead
        events["t"][311_000:] += np.minimum(np.arange(len(events) - 311_000), 4) * (
            2 ** (wrap - 2) + 15_000_000
        )
    else:  # a turn and a little in each sixteenth
        events["t"] = 2**24 + np.arange(len(events)) * (2**wrap // 40_000 + 100)
    late = read(evloom, ENCODERS[kind](events), f"start={events['t'][-999]}us", "origin=clock")
    assert_array_equal(late, events[events["t"] >= events["t"][-999]])


@pytest.mark.parametrize(("kind", "wrap"), [("evt2", 34), ("dat", 32), ("aedat2", 32)])
@pytest.mark.parametrize("count", [1_100_000, 8_500_000])
def test_start_finds_a_wrap_that_leaves_no_trace(
    evloom: Evloom, kind: str, wrap: int, count: int
) -> None:
    events = np.zeros(count, files.EVENT)
    events["t"] = 1000 + np.arange(count)
    events["t"][311_000:311_003] += np.arange(1, 4) * 2 ** (wrap - 2)
    events["t"][311_003:] += 2**wrap
    late = read(evloom, ENCODERS[kind](events), f"start={events['t'][-999]}us", "origin=clock")
    assert_array_equal(late, events[-999:])


@pytest.mark.parametrize("kind", ["text", "npy", "dat", "evt2", "aedat4", "rosbag", "hdf5-v2e"])
@pytest.mark.parametrize("reset_at", [4000, 20_000, 39_990])
def test_a_span_has_the_events_on_both_sides_of_a_reset(
    evloom: Evloom, kind: str, reset_at: int
) -> None:
    events = EVENTS.copy()
    events["t"][reset_at:] -= events["t"][reset_at] - 5000
    for start, end in (0, 6000), (5010, 6000), (5010, 10**9):
        span = [f"start={start}us"] * (start > 0) + [f"end={end}us", "origin=clock"]
        got = read(evloom, ENCODERS[kind](events), *span, warning="clock steps back")
        assert_array_equal(got, events[(events["t"] >= start) & (events["t"] < end)])


@pytest.mark.parametrize("reset_at", [9000, 1_500_000, 2_999_990])
def test_a_reset_is_found_in_a_file_too_large_to_scan(evloom: Evloom, reset_at: int) -> None:
    events = np.zeros(3_000_000, files.EVENT)
    events["t"] = np.concatenate([np.arange(reset_at), np.arange(len(events) - reset_at)])
    got = read(evloom, files.npy(events), "start=2us", "end=9us", warning="clock steps back")
    assert_array_equal(got["t"], [*range(2, 9)] * 2)


def test_the_rows_of_a_slave_camera_are_a_stream_of_their_own(evloom: Evloom, isa: str) -> None:
    events = make_events(9000)
    slave = np.arange(len(events)) // 700 % 3 == 1
    marked = events.copy()
    marked["y"][slave] += 2048
    assert_array_equal(read(evloom, files.evt3(marked), warning="2 cameras"), events[~slave])
    assert_array_equal(read(evloom, files.evt3(marked), "stream=1"), events[slave])


def test_evt21_shows_its_word_order_where_the_header_does_not(evloom: Evloom) -> None:
    unstated = files.evt21(EVENTS, legacy=True).replace(b";endianness=legacy", b"")
    assert_array_equal(read(evloom, unstated), EVENTS)


@pytest.mark.parametrize(
    ("size", "shifts", "comment"),
    [
        ((346, 260), (12, 22, 11), "created by AEDat2Output in v2e"),
        ((240, 180), (12, 22, 11), "created by AEDat2Output in v2e"),
        ((640, 480), (1, 11, 0), "created by AEDat2Output in v2e"),
        ((640, 480), (1, 11, 0), "AEChip: ch.unizh.ini.jaer.chip.retina.DVS640"),
    ],
)
def test_aedat2_from_v2e_and_the_dvs640(
    evloom: Evloom, size: tuple[int, int], shifts: tuple[int, int, int], comment: str
) -> None:
    events = make_events(9000, size=size)
    events["x"][:8000] = size[0] - 1 - events["x"][:8000] % 200  # as a smaller sensor's would lie
    events["y"][:8000] = size[1] - 1 - events["y"][:8000] % 100
    t, x, y, p = files.columns(events)
    addresses = size[0] - 1 - x << shifts[0] | size[1] - 1 - y << shifts[1] | p << shifts[2]
    head = f"#!AER-DAT2.0\r\n# {comment}\r\n".encode()
    recording = head + files.records(">u4,>u4", addresses, t)
    assert_array_equal(read(evloom, recording), events)
    assert f"{size[0]}x{size[1]}" in evloom("info", "recording").stdout
    assert_array_equal(read(evloom, recording, f"sensor={size[0]}x{size[1]}"), events)


def test_stray_events_are_kept_by_a_copy_and_reach_no_other_node(evloom: Evloom) -> None:
    events = make_events(500)
    events["x"][[3, 400]] = 2000
    assert info(evloom, files.dat(events))["outside"] == 2
    assert_array_equal(read(evloom, files.dat(events), warning="2 events lie outside"), events)
    thinned = read(evloom, files.dat(events), "subsample_random:keep=1", warning="2 of them were")
    assert_array_equal(thinned, events[events["x"] < 128])
    events["x"][3] = 9000
    assert "outside=drop" in refusal(evloom, files.dat(events))
    assert_array_equal(read(evloom, files.dat(events), "outside=drop", warning="2 of"), thinned)


def test_a_size_that_is_not_stated_is_found_from_the_events(evloom: Evloom) -> None:
    (evloom.folder / "table").write_bytes(files.npy(make_events(900, size=(301, 77))))
    evloom("convert", "table", "sized.dat")
    assert b"% Height 77\n% Width 301\n" in (evloom.folder / "sized.dat").read_bytes()


def test_a_pipe_must_be_told_a_size_that_the_format_lacks(evloom: Evloom) -> None:
    assert "sensor=WxH" in evloom("convert", "-", "-", stdin=encoded("npy"), status=1).stderr


@pytest.mark.parametrize("kind", ["aedat4", "hdf5"])
def test_a_camera_of_two_is_chosen(evloom: Evloom, kind: str) -> None:
    left, right = make_events(2500), make_events(1700)
    stereo = files.aedat4(left, right)
    if kind == "hdf5":
        stereo = files.hdf5({"davis/left/events": left, "davis/right/events": right})
    assert_array_equal(read(evloom, stereo, warning="2 cameras"), left)
    assert_array_equal(read(evloom, stereo, "stream=1"), right)
    assert_array_equal(read(evloom, stereo, "stream=Right"), right)
    assert "left" in refusal(evloom, stereo, "stream=middle")


def test_a_davis_in_aedat2_has_frames_triggers_and_imu(evloom: Evloom) -> None:
    events = make_events(900, size=(240, 180))
    frame = np.random.default_rng(1).integers(0, 1024, (180, 240))
    recording = files.aedat2_davis(events, frame)
    described = info(evloom, recording)
    assert [described[key] for key in ("frames", "triggers", "imu_samples")] == [1, 1, 1]
    assert_array_equal(read(evloom, recording, warning="1 frames are left out"), events)
    assert_array_equal(frames_of(evloom, recording)[0]["pixels"], frame >> 2)


def test_frames_of_aedat3_bags_and_mvsec_keep_their_pixels_and_times(evloom: Evloom) -> None:
    events = make_events(3000)
    colour = np.random.default_rng(2).integers(0, 256, (180, 240, 3), np.uint8)
    grey = colour[..., 0]
    [frame] = frames_of(evloom, files.aedat3(events, "DAVIS240C") + files.aedat3_frame(grey))
    assert (frame["t"], frame["exposure_begin_t"], frame["exposure_end_t"]) == (5050, 5000, 5100)
    assert_array_equal(frame["pixels"], grey)
    [frame] = frames_of(evloom, files.bag(events, "lz4", frames={events["t"][-1]: colour}))
    assert frame["t"] == events["t"][-1]
    assert_array_equal(frame["pixels"], colour[..., ::-1])
    datasets = {"events": files.seconds_table(events), "image_raw": [grey, ~grey]}
    mvsec = files.hdf5(datasets | {"image_raw_ts": [0.002, 0.004]})
    assert [frame["t"] for frame in frames_of(evloom, mvsec)] == [2000, 4000]
    [frame] = frames_of(evloom, mvsec, "start=2ms")
    assert_array_equal(frame["pixels"], ~grey)


def test_frames_of_16_bits_share_one_scale(evloom: Evloom) -> None:
    dark = np.random.default_rng(3).integers(0, 1024, (128, 128)).astype("<u2")
    events = make_events(3000)
    narrow = files.bag(events, frames={2000: dark, 9000: dark // 8})
    assert_array_equal([f["pixels"] for f in frames_of(evloom, narrow)], [dark >> 2, dark >> 5])
    wide = files.bag(events, frames={2000: dark, 5000: dark << 6, 9000: dark})
    pixels = [frame["pixels"] for frame in frames_of(evloom, wide)]
    assert_array_equal(pixels, [dark >> 8, dark >> 2, dark >> 8])
    assert_array_equal(frames_of(evloom, wide, "start=7ms")[0]["pixels"], dark >> 8)
    grey = (dark >> 8).astype(np.uint8)
    [frame] = frames_of(evloom, files.aedat3(events, "DAVIS240C") + files.aedat3_frame(grey[:99]))
    assert_array_equal(frame["pixels"][:99, :128], grey[:99])


def test_a_frame_from_a_camera_without_frames_is_left_out(evloom: Evloom) -> None:
    assert not frames_of(evloom, files.aedat3(FEW) + files.aedat3_frame(np.ones((128, 128))))


@pytest.mark.parametrize("kind", ["zstd", "bzip2", "blosc"])
def test_what_is_unpacked_early_comes_in_its_turn(evloom: Evloom, kind: str) -> None:
    events = make_events(900_000)
    if kind == "zstd":
        settings = ["format=aedat4", "compression=zstd"]
        recording = evloom("convert", "-", "-", *settings, stdin=files.dat(events)).stdout_bytes
    elif kind == "bzip2":
        events = events[:500_000]
        recording = files.bag(events, "bz2", packet=20_000)
    else:
        recording = files.dsec(events, chunks=(9000,), **hdf5plugin.Blosc(cname="lz4"))
    assert_array_equal(read(evloom, recording, "--threads", "3"), events)
    late = read(evloom, recording, "start=500ms", "origin=clock")
    assert_array_equal(late, events[events["t"] >= 500_000])
    if kind == "zstd":
        damaged = bytes(4).join(recording.rsplit(b"\x28\xb5\x2f\xfd", 1))
        assert "zstd data is damaged" in refusal(evloom, damaged)
        assert len(read(evloom, damaged, f"end={events['t'][870_000]}us")) > 870_000


@pytest.mark.parametrize("storage", ["whole", "chunks", "big-endian", "user block", "rows"])
def test_large_plain_hdf5_is_read_however_it_is_stored(evloom: Evloom, storage: str) -> None:
    events = make_events(400_000)
    stored = events.astype(files.EVENT.newbyteorder(">")) if storage == "big-endian" else events
    chunks = (150_000,) if storage in ("chunks", "user block") else None
    path = evloom.folder / "plain.h5"
    with h5py.File(path, "w", userblock_size=512 * (storage == "user block")) as file:
        datasets = {"events": events} if storage == "rows" else {n: stored[n] for n in "txyp"}
        for name, data in datasets.items():
            file.create_dataset(name, data=data, chunks=chunks)
    assert_array_equal(read(evloom, path), events)


def test_old_raw_files_have_only_a_system_id(evloom: Evloom) -> None:
    described = info(evloom, b"% system_ID 48\n" + files.evt3_words(EVENTS))
    assert (described["format"], described["width"], described["events"]) == ("evt3", 1280, 40_000)
    described = info(evloom, b"% system_ID 151\n" + files.evt2(EVENTS).partition(b"end\n")[2])
    assert (described["format"], described["width"], described["events"]) == ("evt2", 640, 40_000)


def test_info_is_for_people_too(evloom: Evloom) -> None:
    lines = evloom("info", "-", stdin=encoded("aedat4")).stdout.splitlines()
    shown = {line[:10].strip(): line[10:] for line in lines}
    seconds = (EVENTS["t"][-1] - EVENTS["t"][0]) / 1e6
    assert (shown["format"], shown["sensor"]) == ("aedat4, lz4", "128x128")
    assert shown["duration"].startswith(f"{seconds:.6f} s")
    assert shown["rate"] == f"{len(EVENTS) / seconds:.0f} events/s"
    assert shown["stream 0"] == "events of left"
    assert 'mean "sensor"' in evloom("info", "-", "sensr=1x1", status=2).stderr


FEW = make_events(50)
HUGE = 0xFFFFFFF0
REFUSED = {
    "it is empty": b"",
    "not a recording": np.random.default_rng(0).bytes(5000),
    "EVT9": files.raw_header("EVT9") + bytes(64),
    "sensor of 99999x128": files.aedat4(FEW, width=99999),
    "sensor of 9000000000x9": b"% evt 2.0\n% geometry 9000000000x9\n% end\n",
    "claims 4294967288 bytes": files.aedat4(FEW) + struct.pack("<iI", 7, HUGE),
    "claims 34359738240 bytes": files.aedat3(FEW) + struct.pack("<hh6I", 1, 1, 8, 4, 0, HUGE, 1, 1),
    "limit is 256 MiB": files.bag(FEW)[:13] + struct.pack("<I", HUGE),
    "compression 9": files.aedat4(FEW)[:46] + b"\x09" + files.aedat4(FEW)[47:],
    "lz4 data is damaged": files.aedat4(FEW).replace(b"\x04\x22\x4d\x18", bytes(4)),
    '"xz"': files.bag(FEW, "xz"),
    '"evt9"': files.bag(FEW, as_evt3=True).replace(b"evt3", b"evt9"),
    "PNGFrames": files.aedat3(FEW).replace(b"RAW", b"PNGFrames"),
    "Cochlea": files.aedat2_davis(FEW).replace(b"davis.DAVIS240C", b"Cochlea"),
    "colour": b"Event Stream\x02\x00\x00\x04" + bytes(9),
    "pickled": files.npy(np.array([{}])),
    "holds no events": files.npy(np.zeros((5, 3))),
    "impossibly large": files.npy(FEW).replace(
        b"(50,), }" + b" " * 16, b"(900000000000000000,), }"
    ),
    "row 50: the polarity 7": files.npy(np.append(FEW[:-1], np.array((9, 0, 0, 7), files.EVENT))),
    "no pixel": files.hdf5({f"e/{n}": FEW[n] * (np.nan if n == "x" else 1) for n in "txyp"}),
    "no group has x": files.hdf5({"data": np.zeros((2, 20, 4, 4))}),
    "filter 32018": files.dsec(FEW, **hdf5plugin.FciDecomp()),
    "truncated file": files.dsec(FEW)[:-99],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause_within_a_gigabyte(evloom: Evloom, cause: str) -> None:
    def limit_memory() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    (evloom.folder / "bad").write_bytes(REFUSED[cause])
    limit = None if is_sanitized() else limit_memory
    with evloom.start("info", "bad", stderr=subprocess.PIPE, preexec_fn=limit) as process:
        assert cause in process.communicate()[1].decode()
        assert process.returncode == 1


@cache
def is_sanitized() -> bool:
    """The sanitizers reserve terabytes of addresses."""
    return b"san_init" in PROGRAM.read_bytes()


def summary(events: Array) -> dict[str, int]:
    sums = {f"sum_{name}": sum(events[name].tolist()) for name in "txy"}
    return sums | {"on": int(events["p"].sum()), "events": len(events)}


@pytest.mark.parametrize("folder", ["recordings", "edge-cases", "../cases/files", "../cases/real"])
def test_real_recordings_give_their_values(evloom: Evloom, shared_data: Path, folder: str) -> None:
    if not (shared_data / folder).is_dir():
        pytest.skip(f"there is no {folder}")
    for name, expected in json.loads((shared_data / folder / "expected.json").read_text()).items():
        path = shared_data / folder / name
        if "error" in expected:
            assert expected["error"] in evloom("info", path, status=1).stderr
            continue
        settings = []
        if "asks" in expected:
            assert expected["asks"] in evloom("info", path).stderr
            settings = [f"time_unit={expected['time_unit']}"]
        expected["sum_y"] = expected.get("sum_y_top_left", expected["sum_y"])
        said = evloom("convert", path, "events.npy", *settings).stderr
        assert expected.get("warning", "") in said
        got = json.loads(evloom("info", path, "--json", *settings).stdout)
        got |= summary(np.load(evloom.folder / "events.npy"))
        if "frame_pixel_sum" in expected:
            frames = frames_of(evloom, path.read_bytes())
            got |= {"frame_t_first": frames[0]["t"], "frame_t_last": frames[-1]["t"]}
            got["frame_pixel_sum"] = sum(int(frame["pixels"].sum()) for frame in frames)
        shared = got.keys() & expected.keys()
        assert {key: got[key] for key in shared} == {key: expected[key] for key in shared}, name
