"""HDF5 as h5py and hdf5plugin write it, and the library as a guest of another program."""

import io
import re
import resource
import subprocess
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import pytest
import recording_files as files
from numpy.testing import assert_array_equal
from program import Evloom
from recording_files import make_events, read, refusal

EVENTS = make_events(30_011)
EVENTS["p"][4000:16_000] = 0  # whole chunks of one value have forms of their own
EVENTS["y"][4000:16_000] = 7
MATRIX = np.stack(files.columns(EVENTS), 1)

FILTERS: dict[str, Any] = {
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True, "fletcher32": True},
    "none": {"scaleoffset": 0},
    "bzip2": hdf5plugin.BZip2(),
    "zstd": {"shuffle": True, **hdf5plugin.Zstd()},
    "lz4": hdf5plugin.LZ4(nbytes=3000),
    "bitshuffle": hdf5plugin.Bitshuffle(),
    "bitshuffle zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "bitshuffle none": hdf5plugin.Bitshuffle(cname="none"),
    "blosc": hdf5plugin.Blosc(),
    "blosc2": hdf5plugin.Blosc2(),
    "blosc2 lz4": hdf5plugin.Blosc2("lz4", filters=hdf5plugin.Blosc2.BITSHUFFLE),
    "blosc2 zstd": hdf5plugin.Blosc2("zstd", filters=hdf5plugin.Blosc2.NOFILTER),
    "blosc2 delta": hdf5plugin.Blosc2(filters=hdf5plugin.Blosc2.DELTA),
    "blosc2 stored": hdf5plugin.Blosc2("zlib", clevel=0),
}


@pytest.mark.parametrize("name", FILTERS)
def test_the_common_filters_need_no_plugins(evloom: Evloom, name: str) -> None:
    columns = files.hdf5({n: EVENTS[n] for n in "txyp"}, chunks=(4001,), **FILTERS[name])
    assert_array_equal(read(evloom, columns), EVENTS)
    assert f'"compression":"{name.split()[0]}"' in evloom("info", "recording", "--json").stdout
    for table, chunks in (MATRIX, (20_000, 3)), (MATRIX.T, (1, 999)):
        stored = files.hdf5({"events": table}, chunks=chunks, **FILTERS[name])
        assert_array_equal(read(evloom, stored), EVENTS)


@pytest.mark.parametrize("name", ["gzip", "lzf"])
def test_a_checksum_is_checked(evloom: Evloom, name: str) -> None:
    stored = bytearray(files.hdf5({"events": MATRIX}, chunks=MATRIX.shape, **FILTERS[name]))
    stored[len(stored) // 2] ^= 1
    # HDF5 itself checks gzip, in words that differ between its versions.
    words = "checksum|filter returned failure" if name == "gzip" else "damaged"
    assert re.search(words, refusal(evloom, bytes(stored)))


def test_a_chunk_that_was_never_written_has_the_fill_value(evloom: Evloom) -> None:
    memory = io.BytesIO(files.hdf5({name: EVENTS[name] for name in "txp"}))
    with h5py.File(memory, "r+") as file:
        y = file.create_dataset("y", len(EVENTS), "u2", chunks=4000, fillvalue=7, compression="lzf")
        y[:4000], y[16_000:] = EVENTS["y"][:4000], EVENTS["y"][16_000:]
    assert_array_equal(read(evloom, memory.getvalue()), EVENTS)


LAYOUTS = {
    "records under any name": {"7/00012": EVENTS[list("xytp")], "7/label": np.ones((9, 4))},
    "a matrix under any name": {"data": MATRIX, "weights": np.ones((9, 9))},
    "prefixed columns": {f"events_{name}": EVENTS[name] for name in "txyp"} | {"gyro_x": [1]},
    "rows of a matrix each": {name: EVENTS[name][None] for name in "txyp"},
    "half floats": {name: EVENTS[name].astype("f2" if name != "t" else "f8") for name in "txyp"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_events_are_found_by_what_they_are(evloom: Evloom, layout: str) -> None:
    assert_array_equal(read(evloom, files.hdf5(LAYOUTS[layout])), EVENTS)


def test_a_users_block_may_come_first(evloom: Evloom) -> None:
    with h5py.File(evloom.folder / "a.h5", "w", userblock_size=2048) as file:
        file["events"] = MATRIX
    assert_array_equal(read(evloom, evloom.folder / "a.h5"), EVENTS)


def test_one_of_many_tables_is_chosen_by_name(evloom: Evloom) -> None:
    samples = files.hdf5({f"sample{i:02}": EVENTS[100 * i :][:100] for i in range(20)})
    assert_array_equal(read(evloom, samples, "stream=sample17"), EVENTS[1700:1800])


def test_the_latest_format_is_read_or_the_library_is_called_too_old(evloom: Evloom) -> None:
    with h5py.File(evloom.folder / "new.h5", "w", libver="latest") as file:
        for name in "txyp":
            file.create_dataset(name, data=EVENTS[name], compression="gzip")
    with evloom.start("convert", "new.h5", "events.npy", stderr=subprocess.PIPE) as process:
        said = process.communicate()[1].decode()
    if process.returncode:
        assert "is too old for the file" in said
    else:
        assert_array_equal(np.load(evloom.folder / "events.npy"), EVENTS)


def test_readers_and_writers_share_the_library(evloom: Evloom) -> None:
    stored = files.hdf5({name: EVENTS[name] for name in "txyp"}, chunks=(50,), compression="gzip")
    (evloom.folder / "in.h5").write_bytes(stored)
    nodes = {f"r{i}": {"type": "event_reader", "path": "in.h5"} for i in range(6)}
    nodes |= {f"w{i}": {"type": "event_writer", "path": f"{i}.h5"} for i in range(6)}
    edges = [f"r{i}.events -> w{i}.events" for i in range(6)]
    evloom("run", evloom.graph({"nodes": nodes, "edges": edges}), "--threads", "6")
    for i in range(6):
        with h5py.File(evloom.folder / f"{i}.h5") as file:
            assert_array_equal(file["events/x"], EVENTS["x"])
        assert (evloom.folder / f"{i}.h5").stat().st_size < EVENTS.nbytes + 20_000


@pytest.mark.parametrize("room", [500, 100_000, 4_000_000])
def test_a_file_that_cannot_grow_fails_the_run_and_nothing_crashes(
    evloom: Evloom, room: int
) -> None:
    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    np.save(evloom.folder / "in.npy", make_events(400_000))
    command = ["convert", "in.npy", "out.h5"]
    with evloom.start(*command, stderr=subprocess.PIPE, preexec_fn=limit_files) as process:
        assert b"File too large" in process.communicate()[1]
    assert process.returncode == 1
    assert not list(evloom.folder.glob("*out.h5*"))


def test_the_library_is_loaded_only_for_its_files(evloom: Evloom) -> None:
    for recording in files.dat(EVENTS), files.dsec(EVENTS):
        loaded = evloom("info", "-", stdin=recording, env={"LD_DEBUG": "files"}).stderr
        assert ("libhdf5" in loaded) == recording.startswith(b"\x89HDF")
