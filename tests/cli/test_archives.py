"""Recordings inside archives, and among the named arrays of NumPy and MATLAB."""

import gzip
import io
import json
import lzma
import subprocess
import zipfile
from collections.abc import Callable

import h5py
import numpy as np
import pytest
import recording_files as files
import ros_files
from labelled import events_in, random_labels, write_jsonl
from numpy.testing import assert_array_equal
from program import Evloom
from recording_files import Array, make_events, read, refusal

EVENTS = make_events(9000)
DAT = files.dat(EVENTS)


class Pipe(io.BytesIO):
    """A zip file that is written to one has its sizes after its data."""

    def seek(self, *_: int) -> int:
        raise OSError


def piped_zip(data: bytes) -> bytes:
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.dat", data)
    return pipe.getvalue()


WRAPPINGS: dict[str, Callable[[bytes], bytes]] = {
    "several gzip members": lambda data: (
        b"".join(gzip.compress(data[first : first + 7001]) for first in range(0, len(data), 7001))
        + bytes(99)
    ),
    "zstd": lambda data: subprocess.check_output(["zstd"], input=data),
    "stored zip": lambda data: files.zipped({"a": data}, zipfile.ZIP_STORED),
    "piped zip": piped_zip,
    "gzip in zip": lambda data: files.zipped({"a.gz": gzip.compress(data)}),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_an_archive_is_read_and_leaves_no_copy(evloom: Evloom, wrapping: str) -> None:
    (evloom.folder / "spool").mkdir()
    environment = {"TMPDIR": str(evloom.folder / "spool")}
    result = evloom("convert", "-", "-", stdin=WRAPPINGS[wrapping](DAT), env=environment)
    assert (result.stdout_bytes, result.stderr) == (files.text(EVENTS), "")
    assert not list((evloom.folder / "spool").iterdir())


CUT: dict[str, Callable[[Array], bytes]] = {
    kind: files.ARCHIVE_ENCODERS[kind]
    for kind in ("npz-records", "npy-in-npz", "matlab-matrix", "text-gzip", "evt3-zip")
} | {
    "npz": lambda events: files.npz({name: events[name] for name in "xypt"}),
    "matlab": lambda events: files.matlab({name: events[name] for name in "xypt"}, compressed=True),
}


@pytest.mark.parametrize("kind", CUT)
def test_a_cut_file_gives_its_whole_events(evloom: Evloom, kind: str) -> None:
    got = read(evloom, CUT[kind](EVENTS)[:-1500], warning="truncated")
    assert len(EVENTS) // 2 < len(got) < len(EVENTS)
    assert_array_equal(got, EVENTS[: len(got)])


def flipped(data: bytes, place: int) -> bytes:
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


REFUSED: dict[str, Callable[[], bytes]] = {
    "limit of 200 times": lambda: gzip.compress(bytes(1 << 20)) * 100,
    "its beginning unpacks": lambda: gzip.compress(bytes(1 << 20)) * 10_000,
    "nested deeper": lambda: gzip.compress(gzip.compress(gzip.compress(DAT))),
    "several files": lambda: files.zipped({"a.dat": DAT, "b.dat": DAT}),
    "only deflate": lambda: files.zipped({"a.dat": DAT}, zipfile.ZIP_LZMA),
    "compressed data is damaged": lambda: flipped(gzip.compress(DAT), 9000),
    "a: its data is damaged": lambda: flipped(WRAPPINGS["stored zip"](DAT), 9000),
    "x.npy: its data is damaged": lambda: flipped(files.npz(files.by_name(EVENTS)), 9000),
    "xz archives are not read": lambda: lzma.compress(DAT, preset=0),
    "arrays of structs": lambda: files.matlab({"events": EVENTS[:9]}),
    "the polarity 2": lambda: files.npz(files.by_name(EVENTS) | {"p": EVENTS["p"] + 1}),
    "no group has x": lambda: files.npz({"frames": np.zeros((2, 3, 5)), "label": 1}),
    "as long as the times": lambda: files.matlab(files.by_name(EVENTS) | {"p": EVENTS["p"][1:]}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(evloom: Evloom, cause: str) -> None:
    assert cause in refusal(evloom, REFUSED[cause]())


@pytest.mark.parametrize("encode", [files.npz, files.matlab, files.hdf5])
def test_x_and_y_may_share_an_array(evloom: Evloom, encode: Callable[..., bytes]) -> None:
    rows = np.stack([EVENTS["x"], EVENTS["y"]])
    for pairs in rows, rows.T, rows.T.copy():
        arrays = {"events_xy": pairs, "events_t": EVENTS["t"], "events_p": EVENTS["p"]}
        assert_array_equal(read(evloom, encode(arrays)), EVENTS)


AMONG_OTHERS: dict[str, dict[str, Array]] = {
    "numbered": {f"arr_{i}": EVENTS[name] for i, name in enumerate("xytp")},
    "prefixed": {f"all{name.upper()}": EVENTS[name] for name in "txyp"},
    "times of frames": {"timestamps": np.arange(5)} | files.by_name(EVENTS),
    "a pose": {"cam": np.eye(4), "data": np.stack(files.columns(EVENTS), axis=1)},
}


@pytest.mark.parametrize("case", AMONG_OTHERS)
def test_the_arrays_of_events_are_found(evloom: Evloom, case: str) -> None:
    for encode in files.npz, files.hdf5:
        assert_array_equal(read(evloom, encode(AMONG_OTHERS[case])), EVENTS)


def test_hdf5s_attributes_give_the_sensor_and_links_are_named(evloom: Evloom) -> None:
    with h5py.File(evloom.folder / "a.h5", "w") as file:
        file["events"] = EVENTS
        file.attrs.update(width=640, height=480)
    facts = json.loads(evloom("info", "a.h5", "--json").stdout)
    assert (facts["width"], facts["height"]) == (640, 480)
    with h5py.File(evloom.folder / "b.h5", "w") as file:
        file["events"] = h5py.ExternalLink("a.h5", "/events")
    assert "/events links to another file" in evloom("info", "b.h5", status=1).stderr


def test_matlabs_polarities_may_be_one_and_two(evloom: Evloom) -> None:
    """As in the tools of N-MNIST and N-Caltech101."""
    columns = files.by_name(EVENTS) | {"p": EVENTS["p"] + 1.0}
    assert_array_equal(read(evloom, files.matlab({"TD": columns})), EVENTS)
    columns["p"][len(EVENTS) // 2] = 0
    assert "neither 1 nor 2" in refusal(evloom, files.matlab({"TD": columns}))


def test_named_arrays_may_state_their_sensor_and_hold_two_cameras(evloom: Evloom) -> None:
    right = make_events(77)
    sized = files.by_name(right) | {"width": 640, "height": 480}
    recording = files.matlab({"left": files.by_name(EVENTS), "right": sized})
    assert_array_equal(read(evloom, recording, "stream=right"), right)
    assert json.loads(evloom("info", "recording", "stream=1", "--json").stdout)["width"] == 640


IN_DATA_SETS: dict[str, Callable[[Array], bytes]] = {
    "a.npz": files.ARCHIVE_ENCODERS["npz-columns"],
    "b.mat": files.ARCHIVE_ENCODERS["matlab-struct"],
    "c.csv.gz": files.ARCHIVE_ENCODERS["text-gzip"],
    "d.zip": lambda events: files.zipped({"d.npy": files.npy(events)}),
    "e.mcap": ros_files.ENCODERS["mcap-libcaer_cmp"],
    "f.db3": ros_files.ENCODERS["db3-mono"],
    "g.db3.zstd": ros_files.ENCODERS["db3-libcaer"],
    "h.zip": lambda events: files.zipped(bag_files(events, 1)),
}


def bag_files(events: Array, count: int) -> dict[str, bytes]:
    parts = map(ros_files.ENCODERS["db3-mono"], np.array_split(events, count))
    return {f"bag_{i}.db3": part for i, part in enumerate(parts)} | {"metadata.yaml": b"a: 1"}


@pytest.mark.parametrize("source", ["data_set", "class_samples"])
def test_data_sets_take_these_files_and_pass_over_downloads(evloom: Evloom, source: str) -> None:
    labels = random_labels(0, [100_000, 200_000])
    events, results = events_in(labels), []
    for root in ("plain", "mixed"):
        for i, (name, encode) in enumerate(IN_DATA_SETS.items()):
            folder = (
                evloom.folder / root / "test" / ("" if source == "data_set" else f"class{i % 2}")
            )
            folder.mkdir(parents=True, exist_ok=True)
            if root == "plain":
                np.save(folder / name[0], events)
            else:
                (folder / name).write_bytes(encode(events))
            if source == "data_set":
                write_jsonl(folder / f"{name[0]}.jsonl", labels)
                (folder / "download.zip").write_bytes(b"")
        if root == "plain":
            np.save(folder / "i", events)
        else:
            (folder / "i").mkdir()
            for name, data in bag_files(events, 2).items():
                (folder / "i" / name).write_bytes(data)
        if source == "data_set":
            write_jsonl(folder / "i.jsonl", labels)
        (evloom.folder / root / "test.zip").write_bytes(b"")
        graph = evloom.graph(
            {"nodes": {"data": {"type": source, "path": root, "sensor": "128x128"}}}
        )
        evloom("run", graph, "--tap", f"data.events={root}.npy")
        results.append(np.load(evloom.folder / f"{root}.npy"))
    assert len(results[0]) >= 6 * len(events) // 2
    assert_array_equal(*results)
