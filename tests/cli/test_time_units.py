"""The one rule for the unit of a table's times, and the origins that files state."""

import io

import faery
import h5py
import numpy as np
import pytest
import recording_files as files
from numpy.testing import assert_array_equal
from program import Evloom
from recording_files import Array, make_events, npy, read, refusal, text

EVENTS = make_events(2000, start=1_000_000)
EPOCH_US = 1_700_000_000_000_000


def matrix(t: Array, events: Array = EVENTS) -> bytes:
    return npy(np.stack([t, events["x"], events["y"], events["p"]], 1))


def with_attribute(place: str, name: str, unit: object) -> bytes:
    memory = io.BytesIO(files.hdf5({f"e/{n}": EVENTS[n] for n in "xyp"} | {"e/t": EVENTS["t"]}))
    with h5py.File(memory, "r+") as file:
        file[place].attrs[name] = unit
    return memory.getvalue()


def read_and_hear(evloom: Evloom, table: bytes, *settings: str) -> tuple[Array, str]:
    (evloom.folder / "table").write_bytes(table)
    said = evloom("convert", "table", "events.npy", *settings).stderr
    assert "warning" not in said
    return np.load(evloom.folder / "events.npy")["t"], said


CERTAIN = {
    "a title": (text(EVENTS, head="t_ms,x,y,p\n"), 1000 * EVENTS["t"]),
    "a tick in a title": (text(EVENTS, head="t (100 us),x,y,p\n"), 100 * EVENTS["t"]),
    "a prefixed title": (text(EVENTS, head="event_t_ms,x,y,p\n"), 1000 * EVENTS["t"]),
    "the times' attribute": (with_attribute("e/t", "units", "milliseconds"), 1000 * EVENTS["t"]),
    "the file's attribute": (with_attribute("/", "time_unit", np.bytes_("10us")), 10 * EVENTS["t"]),
    "dates in ns": (matrix((EVENTS["t"] + EPOCH_US) * 1000 + 17), EVENTS["t"] + EPOCH_US),
    "dates in us": (matrix(EVENTS["t"] + EPOCH_US), EVENTS["t"] + EPOCH_US),
    "dates in s": (matrix((EVENTS["t"] + EPOCH_US) / 1e6), EVENTS["t"] + EPOCH_US),
    "evloom's CSV": (text(EVENTS), EVENTS["t"]),
    "evloom's first .npy": (npy(EVENTS), EVENTS["t"]),
    "DSEC": (files.dsec(EVENTS), EVENTS["t"]),
}
DATED_MS = EPOCH_US // 1000 + EVENTS["t"] // 100
GUESSED = {
    "microseconds": (matrix(EVENTS["t"]), EVENTS["t"]),
    "seconds": (matrix(EVENTS["t"] / 1e6), EVENTS["t"]),
    "nanoseconds": (matrix(EVENTS["t"] * 1000), EVENTS["t"]),
    "milliseconds": (matrix(DATED_MS), DATED_MS * 1000),
}


@pytest.mark.parametrize("case", CERTAIN)
def test_a_certain_unit_is_taken_without_a_word(evloom: Evloom, case: str) -> None:
    t, said = read_and_hear(evloom, CERTAIN[case][0])
    assert_array_equal(t, CERTAIN[case][1])
    assert not said


@pytest.mark.parametrize("unit", GUESSED)
def test_a_guess_is_told_in_one_line(evloom: Evloom, unit: str) -> None:
    t, said = read_and_hear(evloom, GUESSED[unit][0])
    assert_array_equal(t, GUESSED[unit][1])
    [line] = said.splitlines()
    assert f"taken for {unit}" in line
    assert "time_unit" in line
    assert "time_unit" in evloom("info", "table").stderr


@pytest.mark.parametrize("t", [EVENTS["t"] * 100_003, EVENTS["t"] // 1000, EVENTS["t"] + 0.5])
def test_a_guess_that_is_implausible_is_refused(evloom: Evloom, t: Array) -> None:
    assert "give time_unit" in refusal(evloom, matrix(t), "columns=txyp")


def test_busy_or_made_up_microseconds_may_end_in_000(evloom: Evloom) -> None:
    frames = EVENTS["t"] // 100 * 40_000
    for t in EVENTS["t"] // 1000 * 1000, 1000 * np.arange(len(EVENTS)), frames:
        assert_array_equal(read_and_hear(evloom, matrix(t))[0], t)


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a.csv"])
def test_what_evloom_writes_keeps_its_times(evloom: Evloom, name: str) -> None:
    evloom("convert", "-", name, "time_unit=ms", "sensor=200x200", stdin=npy(EVENTS))
    t, said = read_and_hear(evloom, (evloom.folder / name).read_bytes())
    assert_array_equal(t, 1000 * EVENTS["t"])
    assert bool(said) == (name == "a.csv")  # whose titles another program may have written


@pytest.mark.parametrize(
    ("tick", "times", "per"),
    [("100us", 100, 1), ("0.1ms", 100, 1), ("2.5ms", 2500, 1), ("10ns", 1, 100), ("12.5ns", 1, 80)],
)
def test_time_unit_takes_any_tick(evloom: Evloom, tick: str, times: int, per: int) -> None:
    expected = (2 * EVENTS["t"] * times + per) // (2 * per)
    for table in npy(EVENTS), text(EVENTS):
        t, said = read_and_hear(evloom, table, f"time_unit={tick}")
        assert_array_equal(t, expected)
        assert not said
    t, _ = read_and_hear(evloom, matrix(EVENTS["t"] * float(per)), f"time_unit={tick}")
    assert_array_equal(t, EVENTS["t"] * times)


@pytest.mark.parametrize("tick", ["0us", "-1ms", "100", "fortnight", "1ms2"])
def test_other_ticks_are_refused(evloom: Evloom, tick: str) -> None:
    assert "such as 100us" in refusal(evloom, npy(EVENTS), f"time_unit={tick}")


@pytest.mark.parametrize("name", ["evt2.raw", "evt3.raw", "a.dat"])
def test_times_count_from_the_t0_that_faery_writes(evloom: Evloom, name: str) -> None:
    events = make_events(60_000, start=EPOCH_US)
    stream = faery.events_stream_from_array(events.astype(faery.EVENTS_DTYPE), (128, 128))
    stream.to_file(evloom.folder / name, version=name[:4] if "raw" in name else None)
    assert_array_equal(read(evloom, evloom.folder / name), events)
    start = events["t"][50_000]
    late = read(evloom, evloom.folder / name, f"start={start}us", "origin=clock")
    assert_array_equal(late, events[events["t"] >= start])


def test_metavisions_time_shift_is_shown_and_not_applied(evloom: Evloom) -> None:
    shifted = with_attribute("/", "time_shift", "999000")
    assert_array_equal(read(evloom, shifted), EVENTS)
    assert '"time_shift":999000' in evloom("info", "recording", "--json").stdout
