"""Events, and whole recordings to and from files."""

import base64
import bz2
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import evloom as package
import numpy as np
import pytest
import ros_files
from event_samples import HEIGHT, SENSOR, WIDTH, moving_blob
from subsampling import EVENT

pytestmark = pytest.mark.usefixtures("tidy")

SIZE = (WIDTH, HEIGHT)
RECORDS = moving_blob(70_000)
RECORDS["t"] -= RECORDS["t"][0]


@pytest.mark.parametrize("suffix", ["npy", "csv", "raw", "dat", "aedat4", "h5", "mcap"])
def test_files_are_the_command_s(evloom, suffix):
    np.save("in.npy", RECORDS)
    evloom("convert", "in.npy", f"theirs.{suffix}", "time_unit=us", SENSOR)
    package.save(f"ours.{suffix}", RECORDS, sensor=SIZE)
    if suffix in ("npy", "csv", "raw", "dat"):  # the others have packets, cut as the input was
        assert Path(f"ours.{suffix}").read_bytes() == Path(f"theirs.{suffix}").read_bytes()
    for name in ("ours", "theirs"):
        events = package.load(f"{name}.{suffix}")
        assert np.array_equal(events.to_array(EVENT), RECORDS)
        assert events.sensor == SIZE


def test_the_reader_s_options():
    package.save("in.raw", RECORDS, sensor=(64, 64, 2))
    part = package.load(Path("in.raw"), start="100ms", end="300ms")
    assert part == package.load("in.raw").between(100_000, 300_000)
    assert len(part) == ((RECORDS["t"] >= 100_000) & (RECORDS["t"] < 300_000)).sum()
    assert part.sensor_size == (64, 64, 2)
    with pytest.warns(UserWarning, match="outside|beyond"):
        assert len(package.load("in.raw", sensor=(10, 64))) == (RECORDS["x"] < 10).sum()
    with pytest.raises(package.EvloomError, match='did you mean "start"'):
        package.load("in.raw", strat="1s")
    with pytest.raises(package.EvloomError, match=r"absent\.raw"):
        package.load("absent.raw")


def test_one_reader_s_files_do_not_affect_each_other():
    for side in (40, 7, 90):
        few = RECORDS[(RECORDS["x"] < side) & (RECORDS["y"] < side)]
        np.save("in.npy", few)
        assert package.load("in.npy").sensor == (min(side, WIDTH), min(side, HEIGHT))
    package.save("empty.npy", RECORDS[:0], sensor=SIZE)
    with pytest.warns(UserWarning, match="no events"):
        empty = package.load("empty.npy")
    assert (len(empty), len(empty.t), empty.sensor) == (0, 0, SIZE)


def test_imu_samples_and_triggers():
    ros_files.write_drive(Path("drive"))
    imu, triggers = package.load_imu("drive"), package.load_triggers("drive")
    assert imu["t"].tolist() == triggers["t"].tolist() == [10_000, 1_109_000]
    assert imu["acceleration"].tolist() == [[0, 0, 9.8]] * 2
    assert imu["rotation"].tolist() == [[0, 0, 1]] * 2
    assert triggers["kind"].tolist() == [1, 1]
    graph = '{"nodes": {"camera": {"type": "event_reader", "path": "drive"}}}'
    Path("graph.json").write_text(graph)
    streamed = np.concatenate([m.data for m in package.stream("graph.json", read="camera.imu")])
    assert streamed.tobytes() == imu.tobytes()
    package.save("plain.npy", RECORDS, sensor=SIZE)
    assert len(package.load_imu("plain.npy")) == 0


def test_events_behave_like_arrays():
    package.save("in.npy", RECORDS, sensor=SIZE)
    events = package.load("in.npy")
    assert pickle.loads(pickle.dumps(events)) == events
    t, x, _, p = events
    assert (t.dtype, x.dtype, p.dtype) == (np.int64, np.int32, np.int32)
    assert np.array_equal(events[p == 1].to_array(EVENT), RECORDS[RECORDS["p"] == 1])
    assert events[5:9] == package.Events.from_array(RECORDS[5:9])
    events.copy().x[:] = 5
    assert events == package.load("in.npy")
    with pytest.raises(AttributeError, match="to_array"):
        _ = events.dtype
    events.x[:] = 3
    assert package.Pipeline("count_image")(events)[:, :, 3].sum() == len(events)
    events.x[0] = WIDTH
    with pytest.raises(ValueError, match="x must lie between 0 and 40"):
        package.save("out.npy", events)
    assert not Path("out.npy").exists()


@pytest.mark.parametrize("job", ["save", "unpack"])
def test_ctrl_c_does_not_wait_for_a_whole_file(job):
    def interrupt(*_):
        raise KeyboardInterrupt

    count = 8_000_000
    if job == "save":
        events = package.Events(np.arange(count), *np.zeros((3, count), np.int32), SIZE)
        work = partial(package.save, "out.aedat4", package.Pipeline()(events), compression="zstd")
    else:
        rows = b"".join(b"%d 1 1 1\n" % t for t in range(50_000))
        Path("in.bz2").write_bytes(bz2.compress(rows) * (count // 50_000))
        work = partial(package.load, "in.bz2")
    before, began = signal.signal(signal.SIGVTALRM, interrupt), time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
    with pytest.raises(KeyboardInterrupt):
        work()
    signal.signal(signal.SIGVTALRM, before)
    assert time.process_time() - began < 0.25
    assert not list(Path().glob("*out*"))


def test_columns_and_the_sensor_can_be_replaced():
    package.save("in.npy", package.Events([0, 500, 1000], [1, 2, 3], [0] * 3, [1] * 3, SIZE))
    events, grid = package.load("in.npy"), package.Pipeline("voxel_grid:bins=3")
    events.t //= 10
    events["x"] = events["x"] * 2
    events.sensor = (8, 1, 2)
    expected = package.Events([0, 50, 100], [2, 4, 6], [0] * 3, [1] * 3, (8, 1))
    assert np.array_equal(grid(events), grid(expected))
    with pytest.raises(ValueError, match="whole numbers"):
        events.t = events.t / 1e6
    assert events == expected
    events.t += 2**31
    with pytest.raises(ValueError, match="t does not fit the type int32"):
        events.to_array([(name, "i4") for name in "txyp"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"t": [0.5]}, "microseconds"),
        ({"t": [np.nan]}, "whole numbers"),
        ({"x": [-1]}, "x must lie"),
        ({"x": [65536]}, "x must lie"),
        ({"y": [1.5]}, "whole numbers"),
        ({"p": [2]}, "p must lie"),
        ({"p": [1, 0]}, "differ in length"),
        ({"t": [[1]]}, "one axis"),
    ],
)
def test_impossible_events_are_refused(change, words):
    columns = {"t": [1], "x": [2], "y": [3], "p": [1]} | change
    with pytest.raises(ValueError, match=words):
        package.Events(**columns)
    with pytest.raises(ValueError, match=words):
        package.Pipeline("count_image", sensor=SIZE)(columns)


def test_any_types_and_strides_give_the_same_events():
    generator, same = np.random.default_rng(0), package.Pipeline(sensor=SIZE)
    for _ in range(100):
        types = [
            generator.choice(each.split())
            for each in ("i8 >i8 u4 f8", *["i2 u2 >i4 f4 i8"] * 2, "? u1 i1 f4 i2")
        ]
        fields = [list(zip("txyp", types, strict=True))[i] for i in generator.permutation(4)]
        wanted = RECORDS[: generator.integers(100)]
        array = np.zeros(len(wanted), np.dtype(fields, align=bool(generator.integers(2))))
        array[list("txyp")] = wanted
        step = generator.choice([1, 2, -1])
        assert np.array_equal(same(array[::step]).to_array(EVENT), wanted[::step])


def test_a_notebook_gets_a_picture():
    page = package.Events.from_array(RECORDS, SIZE)._repr_html_()
    assert "&lt;70,000 events" in page
    assert base64.b64decode(re.search('base64,(.*)"', page)[1]).startswith(b"\x89PNG")


def test_the_import_loads_nothing_heavy():
    code = "import sys, evloom; evloom.load, evloom.Pipeline; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "zmq", "subprocess"} & set(modules)


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="these packages' C++ is not for a sanitizer")
@pytest.mark.parametrize("order", ["evloom._native, h5py, cv2", "h5py, cv2, evloom"])
def test_beside_other_copies_of_its_libraries(order):
    np.save("in.npy", RECORDS)
    code = f"""
import {order}
evloom.save("a.h5", evloom.load("in.npy"))
with h5py.File("a.h5") as file:
    assert len(file["events/x"]) == len(evloom.load("a.h5")) == {len(RECORDS)}
"""
    subprocess.run([sys.executable, "-c", code], check=True)
