"""Other programs read back what evloom writes, and evloom what they write."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import aedat
import dv_processing as dv
import evt3
import faery
import h5py
import numpy as np
import pytest
import recording_files as files
from numpy.testing import assert_array_equal
from program import Evloom
from recording_files import EVENT, Array, make_events, read, refusal

EVENTS = make_events(70_000, start=2**24 - 100_000, size=(640, 480))
EPOCH_US = 1_700_000_000_000_000
TARGETS = ["a.csv", "a.npy", "a.raw", "a.raw format=evt2", "a.dat", "a.aedat4", "a.h5", "a.mcap"]


def joined(packets: Iterable[Array]) -> Array:
    """Every peer has the fields in the order t, x, y, polarity."""
    return np.concatenate([packet.astype(EVENT) for packet in packets])


def by_faery(path: Path) -> Array:
    return joined(faery.events_stream_from_file(path))


def by_evt3(path: Path) -> Array:
    events = evt3.decode_file(str(path))
    return np.rec.fromarrays([events.timestamp, events.x, events.y, events.polarity], EVENT)


def by_aedat(path: Path) -> Array:
    return joined(packet["events"] for packet in aedat.Decoder(path) if "events" in packet)


def by_dv(path: Path) -> Array:
    recording = dv.io.MonoCameraRecording(str(path))
    assert recording.getEventResolution() == (640, 480)
    first, last = recording.getTimeRange()
    return joined([recording.getEventsTimeRange(first, last + 1).numpy()])


def by_h5py(path: Path) -> Array:
    with h5py.File(path) as file:
        assert (file["events/width"][()], file["events/height"][()]) == (640, 480)
        return np.rec.fromarrays([file[f"events/{name}"][:] for name in "txyp"], EVENT)


def by_numpy(path: Path) -> Array:
    return np.loadtxt(path, EVENT, delimiter=",", skiprows=1)


def write(evloom: Evloom, events: Array, target: str, *settings: str) -> Path:
    evloom("convert", "-", *target.split(), "sensor=640x480", *settings, stdin=files.npy(events))
    return evloom.folder / target.split()[0]


@pytest.mark.parametrize(
    ("target", "peer"),
    [
        ("a.csv", by_numpy),
        ("a.npy", np.load),
        ("a.raw", by_evt3),
        ("a.raw", by_faery),
        ("a.raw format=evt2", by_faery),
        ("a.dat", by_faery),
        ("a.h5", by_h5py),
        *[
            (f"a.aedat4 compression={compression}", peer)
            for compression in ("lz4", "zstd", "none")
            for peer in (by_aedat, by_dv)
        ],
    ],
)
def test_a_peer_reads_it_back(evloom: Evloom, target: str, peer: Callable[[Path], Any]) -> None:
    assert_array_equal(peer(write(evloom, EVENTS, target)), EVENTS)


def test_sized_titles_keep_a_sensor_that_the_events_do_not_fill(evloom: Evloom) -> None:
    few = make_events(50, size=(60, 60))
    path = write(evloom, few, "a.csv sized_titles=true")
    theirs = evloom.folder / "theirs.csv"
    faery.events_stream_from_array(few.astype(faery.EVENTS_DTYPE), (640, 480)).to_file(theirs)
    assert path.read_text() == theirs.read_text()
    for peer in (by_faery, by_numpy):
        assert_array_equal(peer(path), few)
    said = evloom("info", path)
    assert "sensor    640x480\n" in said.stdout and not said.stderr
    path.write_text(path.read_text().upper())
    assert "sensor    640x480\n" in evloom("info", path).stdout


@pytest.mark.parametrize("name", ["evt2.raw", "evt3.raw", "a.dat", "a.es", "a.aedat4", "a.csv"])
def test_what_faery_writes_is_read(evloom: Evloom, name: str) -> None:
    events = make_events(5000, start=0, size=(640, 480))
    events["t"] -= events["t"][0]
    stream = faery.events_stream_from_array(events.astype(faery.EVENTS_DTYPE), (640, 480))
    stream.to_file(evloom.folder / name, version=name[:4] if "raw" in name else None)
    assert_array_equal(read(evloom, evloom.folder / name), events)
    assert "sensor    640x480\n" in evloom("info", name).stdout


@pytest.mark.parametrize("encoding", ["evt2", "evt3", "dat"])
def test_what_expelliarmus_writes_is_read(evloom: Evloom, encoding: str) -> None:
    events = make_events(9000, start=1_000_000)
    path = evloom.folder / ("a.dat" if encoding == "dat" else "a.raw")
    padded = np.dtype([("t", "i8"), ("x", "i2"), ("y", "i2"), ("p", "u1")], align=True)
    pytest.importorskip("expelliarmus").Wizard(encoding).save(path, events.astype(padded))
    assert_array_equal(read(evloom, path), events)


def test_frames_pass_between_dv_and_evloom(evloom: Evloom) -> None:
    image = np.random.default_rng(3).integers(0, 256, (480, 640, 3), np.uint8)
    config = dv.io.MonoCameraWriter.DAVISConfig("camera", (640, 480), dv.CompressionType.ZSTD)
    writer, store = (
        dv.io.MonoCameraWriter(str(evloom.folder / "dv.aedat4"), config),
        dv.EventStore(),
    )
    for event in EVENTS[:3000].tolist():
        store.push_back(*event)
    writer.writeEvents(store)
    writer.writeFrame(dv.Frame(2**24, image))
    del writer
    evloom("convert", "dv.aedat4", "copy.aedat4", "--place", "processes")
    assert_array_equal(by_aedat(evloom.folder / "copy.aedat4"), EVENTS[:3000])
    frame = dv.io.MonoCameraRecording(str(evloom.folder / "copy.aedat4")).getNextFrame()
    assert frame.timestamp == 2**24
    assert_array_equal(frame.image, image)
    assert "1 frames are left out" in evloom("convert", "dv.aedat4", "copy.h5").stderr
    assert "its frames are left out" in evloom("convert", "dv.aedat4", "a.h5", "end=1h").stderr


@pytest.mark.parametrize("target", TARGETS)
def test_gaps_and_steps_back_survive_at_any_size_of_message(evloom: Evloom, target: str) -> None:
    events = make_events(3000, start=3 << 24)
    events["t"][1000:] += 1_000_000_000
    events["t"][2000:2010] -= 9000
    whole = write(evloom, events, target).read_bytes()
    assert write(evloom, events, target, "batch=77").read_bytes() == whole
    assert_array_equal(read(evloom, whole), events)


@pytest.mark.parametrize("target", TARGETS)
def test_no_events_make_a_valid_file(evloom: Evloom, target: str) -> None:
    assert not len(read(evloom, write(evloom, EVENTS[:0], target), warning="no events"))


@pytest.mark.parametrize("name", ["csv", "npy", "evt2", "evt3", "dat", "aedat4", "hdf5", "mcap"])
def test_any_format_goes_down_a_pipe(evloom: Evloom, name: str) -> None:
    events, spool = make_events(2000), evloom.folder / "spool"
    spool.mkdir()
    arguments = ["convert", "-", "-", f"format={name}"]
    piped = evloom(*arguments, stdin=files.dat(events), env={"TMPDIR": str(spool)})
    assert_array_equal(read(evloom, piped.stdout_bytes), events)
    assert not list(spool.iterdir())


@pytest.mark.parametrize("target", ["a.raw", "a.raw format=evt2", "a.dat"])
def test_what_does_not_fit_is_refused_until_allowed(evloom: Evloom, target: str) -> None:
    name, *settings = target.split()
    events = make_events(300, start=EPOCH_US)
    assert "shift=true" in refusal(evloom, files.npy(events), *settings, output=name)
    events["t"][200] += 2**35
    shifted = [*settings, "shift=true"]
    assert "unfit=drop" in refusal(evloom, files.npy(events), *shifted, output=name)
    assert "1 events" in evloom("convert", "recording", name, *shifted, "unfit=drop").stderr
    events["t"] -= events["t"][0]
    assert_array_equal(read(evloom, evloom.folder / name), np.delete(events, 200))


def test_raw_refuses_a_coordinate_past_its_bits(evloom: Evloom) -> None:
    events = make_events(300, size=(2049, 100))
    assert "x=2048" in refusal(evloom, files.npy(events), output="a.raw")


def test_npy_keeps_the_size_of_the_sensor(evloom: Evloom) -> None:
    path = write(evloom, make_events(99), "a.npy")
    assert "sensor    640x480\n" in evloom("info", path).stdout
    assert_array_equal(np.load(path, mmap_mode="r"), make_events(99))
    (evloom.folder / "unsized.csv").write_bytes(files.text(make_events(99)))
    evloom("convert", "unsized.csv", "b.npy")
    assert "128x128 (not stated" in evloom("info", "b.npy").stdout


def test_csv_holds_any_time(evloom: Evloom) -> None:
    events = make_events(9)
    events["t"] = [-EPOCH_US, -10_000, -1, 0, 9999, 10_000, 10_001, 20_000, 2**59]
    assert write(evloom, events, "a.csv", "time_unit=us").read_bytes() == files.text(events)


def test_a_recording_becomes_a_video(evloom: Evloom) -> None:
    evloom("convert", "-", "a.mp4", stdin=files.aedat4(make_events(40_000)))
    assert (evloom.folder / "a.mp4").read_bytes()[4:8] == b"ftyp"
