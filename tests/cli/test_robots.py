"""Bags with their topics, IMU samples and triggers as streams, and windows that end at them."""

import json
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import Any

import aedat
import dv_processing as dv
import mcap.reader
import numpy as np
import pytest
import recording_files as files
import ros_files
from numpy.testing import assert_allclose, assert_array_equal
from program import Evloom
from recording_files import Array, make_events, read, refusal
from ros_files import Entry, messages
from rosbags.highlevel import AnyReader

EVENTS = make_events(20_000, start=3_000_000)
EPOCH_US = 1_700_000_000_000_000
IMU_TIMES = np.arange(3_001_000, 3_050_000, 1000)
IMU = np.random.default_rng(0).normal(size=(len(IMU_TIMES), 2, 3))
FRAMES = {t: np.full((128, 128), t % 251, np.uint8) for t in (3_010_000, 3_030_000)}
TRIGGER = np.dtype([("t", "<i8"), ("channel", "<i4"), ("kind", "<i4")])
TRIGGERS = np.array([(3_002_000 + 4100 * i, 0, 1 + i % 2) for i in range(12)], TRIGGER)
D, K = np.array([-0.3, 0.1, 0.01, 0.02, 0]), np.array([200.0, 0, 64, 0, 201, 63, 0, 0, 1])


def robot(version: int, encoding: str = "mono", lead: int = 0) -> list[Entry]:
    """A camera with all its topics, among those of others."""
    ros = messages(version)
    entries = [*ros.events(EVENTS, encoding, lead=lead)]
    entries.append(("/arm/imu", 3_020_000 + lead, ros.imu(3_020_000 + lead, [7] * 3, [8] * 3)))
    entries.append(("/depth/image", lead, ros.image(lead, np.ones((9, 9), "<f4"), "32FC1")))
    entries.append(("/depth/camera_info", lead, ros.camera_info(lead, D, 2 * K)))
    entries.append(("/cam/camera_info", 3_040_000 + lead, ros.camera_info(lead, D, K)))
    for t, sample in zip((IMU_TIMES + lead).tolist(), IMU, strict=True):
        entries.append(("/cam/imu", t, ros.imu(t, *sample)))
    entries += [("/cam/image_raw", t + lead, ros.image(t + lead, f)) for t, f in FRAMES.items()]
    for t, _, kind in TRIGGERS.tolist():
        packet = ros.packet(t + lead, t, "trigger", ros_files.trigger_word(kind == 1))
        entries.append(("/cam/trigger", t + lead, packet))
    return sorted(entries, key=lambda entry: entry[1])


@pytest.fixture(scope="module")
def bag(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return ros_files.write(tmp_path_factory.mktemp("robot") / "drive", robot(2), "mcap")


def samples(evloom: Evloom, path: Path | str, kind: str, *settings: str) -> Array:
    evloom("convert", path, f"{kind}.npy", kind, *settings)
    return np.load(evloom.folder / f"{kind}.npy")


def assert_imu(imu: Array, chosen: Any = slice(None)) -> None:
    assert_array_equal(imu["t"], IMU_TIMES[chosen])
    assert_allclose(np.stack([imu["acceleration"], imu["rotation"]], 1), IMU[chosen], rtol=2e-7)


def frames_in(path: Path) -> dict[int, Array]:
    packets = (packet["frame"] for packet in aedat.Decoder(path) if "frame" in packet)
    return {frame["t"]: frame["pixels"] for frame in packets}


# ---- Bags -------------------------------------------------------------------------------------


@pytest.mark.parametrize("container", ["rosbag", "mcap", "db3"])
@pytest.mark.parametrize(("encoding", "lead"), [("evt3", EPOCH_US), ("libcaer", 0)])
def test_a_cameras_topics_come_out_on_the_clock_of_its_events(
    evloom: Evloom, container: str, encoding: str, lead: int
) -> None:
    entries = robot(1 if container == "rosbag" else 2, encoding, lead)
    path = ros_files.write(evloom.folder / "drive", entries, container)
    evloom("convert", path, "copy.aedat4")
    assert_array_equal(read(evloom, evloom.folder / "copy.aedat4", warning="left out"), EVENTS)
    np.testing.assert_equal(frames_in(evloom.folder / "copy.aedat4"), FRAMES)
    assert_imu(samples(evloom, "copy.aedat4", "imu"))
    assert_array_equal(samples(evloom, "copy.aedat4", "triggers"), TRIGGERS)
    described = json.loads(evloom("info", path, "--json").stdout)
    assert described["topics"] == [
        f"/cam/{n}" for n in ("image_raw", "imu", "camera_info", "trigger")
    ]
    assert (described["camera_info"]["d"], described["camera_info"]["k"]) == ([*D], [*K])


def test_nanoseconds_go_to_the_nearest_microsecond(evloom: Evloom, isa: str) -> None:
    offsets = np.sort(np.append(np.random.default_rng(0).integers(0, 2**32, 999), 2**32 - 1))
    for base in (0, 499, EPOCH_US * 1000 + 999):
        packet = messages(2).packet(0, 0, "mono", files.records("<u4,<u4", offsets, 0))
        packet.time_base = base
        got = read(evloom, ros_files.as_bytes([("/events", 0, packet)], "mcap"))
        assert_array_equal(got["t"], (base + offsets + 500) // 1000)


def test_compressed_images_are_named_unless_there_are_plain_ones(evloom: Evloom) -> None:
    image = messages(2).stamped("sensor_msgs/msg/CompressedImage", 0, "jpeg", np.zeros(9, "u1"))
    entry = ("/cam/image_raw/compressed", 0, image)
    ros_files.write(evloom.folder / "a", [entry, *messages(2).events(EVENTS, "mono")], "mcap")
    assert "jpeg are not read" in evloom("convert", "a", "a.mcap").stderr
    ros_files.write(evloom.folder / "b", [entry, *robot(2)], "mcap")
    assert not evloom("convert", "b", "b.mcap").stderr


def test_other_topics_can_be_named(evloom: Evloom, bag: Path) -> None:
    assert samples(evloom, bag, "imu", "topics=/arm/imu")["rotation"].tolist() == [[8] * 3]
    assert_array_equal(read(evloom, bag, "topics=none"), EVENTS)
    assert "32FC1 are not read" in evloom("convert", bag, "a.mcap", "topics=/depth/image").stderr
    assert '"/cam/imo"' in evloom("info", bag, "topics=/cam/imu,/cam/imo", status=1).stderr
    assert "not a ROS bag" in refusal(evloom, files.dat(EVENTS), "topics=/cam/imu")


def test_a_topics_whole_name_picks_no_other(evloom: Evloom) -> None:
    topics = {
        "/cam/events_filtered": EVENTS[:9],
        "/a/cam/events": EVENTS[:7],
        "/cam/events": EVENTS,
    }
    entries = [e for name, part in topics.items() for e in messages(2).events(part, "mono", name)]
    bag = ros_files.as_bytes(entries, "db3")
    assert_array_equal(read(evloom, bag, "stream=/cam/events"), EVENTS)
    assert_array_equal(read(evloom, bag, "stream=/events_f"), EVENTS[:9])


@pytest.mark.parametrize(("container", "compression"), [("mcap", ""), ("db3", "FILE")])
def test_the_files_of_a_folder_are_one_recording(
    evloom: Evloom, container: str, compression: str
) -> None:
    events = make_events(11_000, start=2**24 - 9000)
    folder = evloom.folder / "drive"
    folder.mkdir()
    entries = [*messages(2).events(events, "evt3")]
    for i, entry in enumerate(entries):
        name = f"drive_{i}.{container}" + ".zstd" * bool(compression)
        (folder / name).write_bytes(ros_files.as_bytes([entry], container, compression))
    assert len(entries) > 10
    assert_array_equal(read(evloom, folder), events)
    late = read(evloom, folder, f"start={2**24 + 9000}us", "origin=clock")
    assert_array_equal(late, events[events["t"] >= 2**24 + 9000])
    assert "give the folder" in evloom("info", folder / "metadata.yaml", status=1).stderr
    evloom("convert", folder, folder / "copy.mcap")
    assert "not files of one bag" in evloom("info", folder, status=1).stderr


@pytest.mark.parametrize("kind", ["mcap-array", "mcap-libcaer_cmp", "db3-mono", "db3-libcaer"])
def test_a_cut_bag_gives_its_whole_messages(evloom: Evloom, kind: str) -> None:
    events = make_events(200_000) if kind == "db3-libcaer" else EVENTS
    whole = ros_files.ENCODERS[kind](events)
    got = read(evloom, whole[: len(whole) * 3 // 4], warning="truncated")
    assert len(events) // 2 < len(got) < len(events)
    assert_array_equal(got, events[: len(got)])


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_cut_chunk_gives_its_whole_blocks(evloom: Evloom, compression: str) -> None:
    events = make_events(80_000)
    np.save(evloom.folder / "in.npy", events)
    evloom("convert", "in.npy", "one_chunk.mcap", f"compression={compression}")
    whole = (evloom.folder / "one_chunk.mcap").read_bytes()
    got = read(evloom, whole[: len(whole) * 3 // 4], warning="truncated")
    assert len(events) // 2 < len(got) < len(events)
    assert_array_equal(got, events[: len(got)])
    assert "it is truncated" in refusal(evloom, whole[:999])


def test_the_journal_of_a_killed_recorder_is_read(evloom: Evloom) -> None:
    path = evloom.folder / "open.db3"
    path.write_bytes(ros_files.ENCODERS["db3-mono"](EVENTS))
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("DELETE FROM messages WHERE id > 3")
        for ending in ("", "-wal"):
            shutil.copy(f"{path}{ending}", evloom.folder / f"killed.db3{ending}")
    assert_array_equal(read(evloom, evloom.folder / "killed.db3"), EVENTS[: 3 * 999])


def test_a_damaged_bag_is_refused(evloom: Evloom) -> None:
    written = bytearray(
        evloom(
            "convert", "-", "-", "format=mcap", "compression=none", stdin=files.dat(EVENTS)
        ).stdout_bytes
    )
    written[9000] ^= 1
    assert "chunk is damaged" in refusal(evloom, bytes(written))
    with closing(sqlite3.connect(evloom.folder / "other.db3")) as database:
        database.execute("CREATE TABLE pets (name)")
    assert "no ROS 2 bag" in evloom("info", "other.db3", status=1).stderr


@pytest.mark.parametrize("compression", ["lz4", "zstd", "none"])
def test_rosbags_and_mcap_read_what_is_written(evloom: Evloom, bag: Path, compression: str) -> None:
    evloom("convert", bag, "copy.mcap", f"compression={compression}")
    topics: dict[str, list[Any]] = {}
    with AnyReader([evloom.folder / "copy.mcap"]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic.removeprefix("/event_camera/"), []).append(message)
    parts = []
    for packet in topics["events"]:
        assert (packet.encoding, packet.width, packet.height) == ("mono", 128, 128)
        words = packet.events.view("<u4,<u2,<u2")
        t = (packet.time_base + words["f0"].astype(np.int64)) // 1000
        parts.append(np.rec.fromarrays([t, words["f1"], words["f2"] & 32767, words["f2"] >> 15]))
    assert_array_equal(np.concatenate(parts).astype(files.EVENT), EVENTS)
    vectors = [(m.linear_acceleration, m.angular_velocity) for m in topics["imu"]]
    assert_array_equal([[(v.x, v.y, v.z) for v in pair] for pair in vectors], IMU)
    assert [m.header.stamp.nanosec // 1000 for m in topics["imu"]] == [*IMU_TIMES % 10**6]
    assert_array_equal([m.data for m in topics["image_raw"]], [f.ravel() for f in FRAMES.values()])
    edges = [(m.time_base // 1000, 0, 2 - m.events[7] // 128) for m in topics["trigger"]]
    assert edges == TRIGGERS.tolist()
    stamps = [m.header.stamp for m in topics["camera_info"]]
    assert all(image.header.stamp in stamps for image in topics["image_raw"])
    for info in topics["camera_info"]:
        assert (info.width, info.height, info.distortion_model) == (128, 128, "plumb_bob")
        assert [*info.d, *info.k, *info.r, *info.p] == [*D, *K, *np.eye(3).ravel(), *range(12)]
    with (evloom.folder / "copy.mcap").open("rb") as file:
        indexed = mcap.reader.make_reader(file, validate_crcs=True)
        found = indexed.iter_messages(["/event_camera/imu"])
        assert [message.log_time // 1000 for *_, message in found] == [*IMU_TIMES]


@pytest.mark.parametrize(
    ("call", "kept"),
    [
        ("a.mcap end=1ms", True),
        ("a.mcap subsample_random:keep=0.5", True),
        ("a.mcap flip", False),
        ("a.aedat4", False),
        ("a.npy", False),
    ],
)
def test_camera_info_is_kept_where_it_still_holds(
    evloom: Evloom, bag: Path, call: str, kept: bool
) -> None:
    name, *rest = call.split()
    assert evloom("convert", bag, name, *rest).stderr.count("camera info is left out") == (not kept)
    original, copy = (json.loads(evloom("info", p, "--json").stdout) for p in (bag, name))
    assert copy["camera_info"] == (original["camera_info"] if kept else None)


# ---- IMU samples and triggers -----------------------------------------------------------------


@pytest.mark.parametrize("target", ["a.aedat4", "a.mcap", "a.raw", "a.raw format=evt2"])
def test_samples_survive_a_slice(evloom: Evloom, bag: Path, target: str) -> None:
    name, *settings = target.split()
    span = ["start=3011ms", "end=3040ms", "origin=clock"]
    said = evloom("convert", bag, name, "time_range:start=0us", *span, *settings).stderr
    kept = read(evloom, evloom.folder / name, warning="left out")
    assert_array_equal(kept, EVENTS[(EVENTS["t"] >= 3_011_000) & (EVENTS["t"] < 3_040_000)])
    assert_array_equal(samples(evloom, name, "triggers"), TRIGGERS[3:10])
    if "raw" in name:
        assert "IMU samples are left out" in said
    else:
        assert_imu(samples(evloom, name, "imu"), slice(10, 39))


def test_samples_go_to_csv_on_any_placement(evloom: Evloom, bag: Path) -> None:
    evloom("convert", bag, "imu.csv", "imu", "--place", "processes")
    table = np.genfromtxt(evloom.folder / "imu.csv", delimiter=",", names=True)
    assert_array_equal(table["t"], IMU_TIMES)
    assert_allclose([table["ay"], table["gz"]], [IMU[:, 0, 1], IMU[:, 1, 2]], rtol=1e-8)
    assert np.isnan(table["temperature"]).all()
    lines = evloom("convert", bag, "-", "triggers", "pace=1000").stdout.splitlines()
    assert lines == ["t,channel,kind", *(f"{t},0,{kind}" for t, _, kind in TRIGGERS)]
    assert "no triggers" in evloom("convert", "-", "-", "triggers", stdin=files.dat(EVENTS)).stderr


def write_by_dv(path: Path, events: Array, frames: int = 0) -> None:
    """Its IMU samples and triggers come after all the events."""
    config = dv.io.MonoCameraWriter.DAVISConfig("camera", (128, 128), dv.CompressionType.NONE)
    writer, store = dv.io.MonoCameraWriter(str(path), config), dv.EventStore()
    for event in events.tolist():
        store.push_back(*event)
    writer.writeEvents(store)
    for t in range(frames):
        writer.writeFrame(dv.Frame(t, FRAMES[3_010_000]))
    for t, (acceleration, rotation) in zip(IMU_TIMES.tolist(), IMU, strict=True):
        writer.writeImu(dv.IMU(t, 21.5, *acceleration / 9.80665, *np.degrees(rotation), 1, 2, 3))
    for t, _, kind in TRIGGERS.tolist():
        writer.writeTrigger(dv.Trigger(t, dv.TriggerType(kind)))


def test_samples_pass_between_dv_and_evloom(evloom: Evloom) -> None:
    write_by_dv(evloom.folder / "dv.aedat4", EVENTS)
    imu = samples(evloom, "dv.aedat4", "imu")
    assert_imu(imu)
    assert_allclose(np.c_[imu["magnetic"], imu["temperature"]][0], [1e-6, 2e-6, 3e-6, 21.5])
    evloom("convert", "dv.aedat4", "copy.aedat4")
    values = []
    for name in ("dv.aedat4", "copy.aedat4"):
        recording = dv.io.MonoCameraRecording(str(evloom.folder / name))
        got: list[Any] = [(t.timestamp, t.type) for t in recording.getTriggersTimeRange(0, 10**7)]
        for m in recording.getImuTimeRange(0, 10**7):
            got.append(
                (m.timestamp, m.temperature, m.accelerometerX, m.gyroscopeZ, m.magnetometerY)
            )
        values.append(got)
    assert values[0] == values[1]
    assert len(values[0]) == len(IMU) + len(TRIGGERS)
    for name in ("late.raw", "late.mcap"):
        evloom("convert", "dv.aedat4", name)
        assert_array_equal(samples(evloom, name, "triggers"), TRIGGERS)
        assert_array_equal(read(evloom, evloom.folder / name, warning="left out"), EVENTS)


def test_dv_reads_a_copy_of_raw_without_triggers(evloom: Evloom) -> None:
    evloom("convert", "-", "a.aedat4", stdin=files.evt3(EVENTS))
    recording = dv.io.MonoCameraRecording(str(evloom.folder / "a.aedat4"))
    assert recording.getTimeRange() == tuple(EVENTS["t"][[0, -1]])
    assert recording.getNextTriggerBatch() is None


def test_a_slice_of_a_large_file_finds_samples_that_were_stored_late(evloom: Evloom) -> None:
    events = np.zeros(90_000, files.EVENT)
    events["t"] = np.arange(len(events)) * 100
    write_by_dv(evloom.folder / "dv.aedat4", events, frames=2100)
    evloom("convert", "dv.aedat4", "a.aedat4", "start=3011ms", "end=3040ms")
    assert_imu(samples(evloom, "a.aedat4", "imu"), slice(10, 39))
    kept = read(evloom, evloom.folder / "a.aedat4", warning="left out")
    assert_array_equal(kept["t"], np.arange(3_011_000, 3_040_000, 100))


def test_prophesees_triggers_have_channels(evloom: Evloom, isa: str) -> None:
    places = np.arange(5, len(EVENTS), 777)
    wanted = np.array([(EVENTS["t"][i], i % 7, 2 - i % 2) for i in places], TRIGGER)
    words, event_places = files.evt2_words(EVENTS, EVENTS["x"])
    marks = 10 << 28 | (wanted["t"] & 63) << 22 | wanted["channel"] << 8 | 2 - wanted["kind"]
    words = np.insert(words, event_places[places], marks.astype("<u4"))
    (evloom.folder / "first.raw").write_bytes(files.raw_header("EVT2") + words.tobytes())
    for source, target in ("first.raw", "a.mcap"), ("a.mcap", "evt3.raw"), ("evt3.raw", "b.raw"):
        assert not evloom("convert", source, target).stderr
        assert_array_equal(samples(evloom, target, "triggers"), wanted)
    assert "lost their channel" in evloom("convert", "b.raw", "a.aedat4").stderr
    stored = np.zeros(len(wanted), [("p", "<i2"), ("t", "<i8"), ("id", "<i2")])
    stored["p"], stored["t"], stored["id"] = 2 - wanted["kind"], wanted["t"], wanted["channel"]
    (evloom.folder / "a.h5").write_bytes(
        files.hdf5({"CD/events": EVENTS, "EXT_TRIGGER/events": stored})
    )
    assert_array_equal(samples(evloom, "a.h5", "triggers"), wanted)


def test_the_imu_of_older_aedat_files(evloom: Evloom) -> None:
    events, path = make_events(99), evloom.folder / "a.aedat"
    record = struct.pack("<Ii7f", 1, 500, 1, 0, -2, 180, 0, 90, 30)
    path.write_bytes(files.aedat3(events, "DAVIS240C") + files.aedat3_packet(3, 36, record))
    [from_3] = samples(evloom, path, "imu")
    counts = np.array([4096, 0, -8192, -1700, 16384, 0, 8192]) & 65535
    words = files.records(">u4,>u4", 1 << 31 | np.arange(7) << 28 | counts << 12 | 3 << 10, 500)
    ranges = b'# <entry value="ImuAccelScaleG8"/>\r\n# <entry value="GyroFullScaleDegPerSec360"/>'
    path.write_bytes(
        files.aedat2_davis(events).replace(b"\r\n", b"\r\n" + ranges + b"\r\n", 1) + words
    )
    for sample in from_3, samples(evloom, path, "imu")[-1]:
        assert (sample["t"], sample["temperature"]) == (500, 30)
        assert_allclose(sample["acceleration"], [9.80665, 0, -2 * 9.80665])
        assert_allclose(sample["rotation"], [np.pi, 0, np.pi / 2])
    path.write_bytes(files.aedat2_davis(events))
    assert "scale is not stated" in evloom("convert", path, "imu.csv", "imu").stderr


def test_colour_frames_keep_their_colour_in_a_pipe(evloom: Evloom) -> None:
    colour = np.random.default_rng(2).integers(0, 256, (128, 128, 3), np.uint8)
    recording = files.bag(EVENTS, frames={3_020_000: colour})
    piped = evloom("convert", "-", "-", "format=aedat4", stdin=recording).stdout_bytes
    assert not evloom("convert", "-", "a.aedat4", stdin=piped).stderr
    assert_array_equal(frames_in(evloom.folder / "a.aedat4")[3_020_000], colour[..., ::-1])


# ---- Windows ----------------------------------------------------------------------------------


def window_counts(evloom: Evloom, path: Path | str, *stages: str) -> Array:
    evloom("convert", path, "counts.npy", *stages, "count_image")
    return np.load(evloom.folder / "counts.npy").sum(axis=(1, 2, 3, 4))


def counts_between(marks: Any, events: Array = EVENTS) -> Array:
    return np.diff([0, *np.searchsorted(events["t"], marks), len(events)])


@pytest.mark.parametrize("batch", [7, 32768])
def test_windows_end_at_triggers_or_frames(evloom: Evloom, bag: Path, batch: int) -> None:
    for stage, marks in {
        "trigger_windows": TRIGGERS["t"][::2],
        "trigger_windows:at=falling": TRIGGERS["t"][1::2],
        "trigger_windows:at=both,channel=0": TRIGGERS["t"],
        "frame_windows": [*FRAMES],
    }.items():
        got = window_counts(evloom, bag, f"batch={batch}", "subsample_random:keep=1", stage)
        assert_array_equal(got, counts_between(marks))
    evloom("convert", bag, "pairs.aedat4", "frame_windows", f"batch={batch}")
    np.testing.assert_equal(frames_in(evloom.folder / "pairs.aedat4"), FRAMES)


def test_windows_wait_for_triggers_that_were_stored_late(evloom: Evloom) -> None:
    write_by_dv(evloom.folder / "dv.aedat4", EVENTS)
    got = window_counts(evloom, "dv.aedat4", "trigger_windows", "batch=500")
    assert_array_equal(got, counts_between(TRIGGERS["t"][::2]))


def test_every_trigger_ends_a_window_through_silence_and_a_reset(evloom: Evloom) -> None:
    ros, entries, wanted = messages(2), [], []
    for events, marks in [
        (EVENTS, [5, 3_010_000, 3_010_000, 3_020_000]),
        (make_events(5000), [3000, 9000, 2_000_000, 2_500_000]),
    ]:
        part = [*ros.events(events, "mono")]
        part += [
            ("/cam/trigger", t, ros.packet(t, t, "trigger", ros_files.trigger_word(True)))
            for t in marks
        ]
        entries += sorted(part, key=lambda entry: entry[1])
        wanted += [*counts_between(marks, events)]
    path = ros_files.write(evloom.folder / "drive", entries, "db3")
    assert_array_equal(window_counts(evloom, path, "trigger_windows", "batch=999"), wanted[:-1])


def test_windows_without_their_marks_are_refused(evloom: Evloom, bag: Path) -> None:
    assert "has no frames" in refusal(evloom, files.dat(EVENTS), "frame_windows")
    assert "no triggers came" in refusal(evloom, files.evt3(EVENTS), "trigger_windows")
    said = evloom("convert", bag, "a.npy", "trigger_windows:channel=3", status=1).stderr
    assert "no triggers" in said
