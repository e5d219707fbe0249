"""Text as people save or type it gives the clean file's events, or a message."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from program import Evloom
from recording_files import make_events, npy, read, refusal, text

EVENTS = make_events(400, start=1_000_000)
CLEAN = text(EVENTS)
SECONDS = "{s:.6f} {x} {y} {p}\n"

VARIANTS = {
    "BOM and CRLF": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "no last line end": CLEAN[:-1],
    "empty rows": CLEAN.replace(b"1\n", b"1\n\n,,,\n  \n"),
    "a title above": b"Run 7, 2 May 2024\n,,,\n" + CLEAN,
    "letter case and order": text(EVENTS, "{p};{y};{x};{t}\n", "sep=;\nPolarity;Y;X;TimeStamp\n"),
    "decimal commas": text(EVENTS, "{s:.6f};{x};{y};{p}\n", "t;x;y;p\n").replace(b".", b","),
    "decimal commas among spaces": text(EVENTS, SECONDS, "").replace(b".", b","),
    "quoted decimal commas": text(EVENTS, '"{s:.6f}",{x},{y},{p}\n').replace(b".", b","),
    "spaces after commas": text(EVENTS, "{t}, {x}, {y}, {p}\n", "t, x, y, p\n"),
    "aligned": text(EVENTS, "  {t:9} \t{x:4} {y:4}  {sign:+}\n", ""),
    "tabs and spaces": text(EVENTS[:9], "{t}\t{x}\t{y}\t{p}\n", "")
    + text(EVENTS[9:], "{t} {x}\t{y} {p}\n", ""),
    "an index and notes": text(EVENTS, "7,{t},{x},{y},{p},\n", ",t,x,y,p,note\n"),
    "an empty margin": text(EVENTS, ",{x},{y},{t},{p},\n", ""),
    "milliseconds by title": text(EVENTS, "{ms} {x} {y} {p}\n", "time (ms) x y on\n"),
    "nanoseconds by a row of units": text(EVENTS, "{ns},{x},{y},{p}\n", "t,x,y,p\nns,px,px,\n"),
    "synonyms": text(EVENTS, "{t},{y},{x},{p}\n", "stamp,row,col,sign\n"),
    "synonyms in a comment": text(EVENTS, "{t} {y} {x} {p}\n", "# Stamp Row Column Sign\n"),
    "numbered rows": text(EVENTS, "7,{t},{x},{y},{p}\n", "row,t,x,y,p\n"),
    "a synonym in a lead-in": text(EVENTS, "{t} {y} {x} {p}\n", "# column order: t y x p\n"),
    "a remark of four words": text(EVENTS, "{t} {x} {y} {p}\n", "# made in our lab\n"),
    "micro sign": text(EVENTS, head="Time [µs],X,Y,Pol\n"),
    "savetxt": text(EVENTS, "{y:.18e} {x:.18e} {t:.18e} {p:.18e}\n", "# y x t p\n"),
    "a lead-in among commas": text(EVENTS, "{t},{y},{x},{p}\n", "# Columns: t, y, x, p\n"),
    "a lead-in among spaces": text(EVENTS, "{t} {y} {x} {p}\n", "# Our order: t y x p\n"),
    "titles in a sentence": text(EVENTS, "{t} {y} {x} {p}\n", "# lines are t y x p by rows\n"),
    "remarks below the titles": text(
        EVENTS, "{t},{y},{x},{p}\n", "t,y,x,p\n# t x y p\nSee x and y\n"
    ),
    "comments like a header": b"% Data file from MATLAB\n% format t x y p\n" + CLEAN,
    "true and false": CLEAN.replace(b",1\n", b",TRUE\n").replace(b",0\n", b",False\n"),
    "RPG with a size": text(EVENTS, "{s:.9f} {x} {y} {sign}\n", "128 128\n"),
    "v2e with a noise column": text(EVENTS, "{s} {x} {y} {p} 1\n", "#!events.txt\n# x, y\n"),
    "numbered titles": text(EVENTS, head="0,1,2,3\n"),
    "numbered titles and an index": text(EVENTS, "7,{t},{x},{y},{p}\n", ",0,1,2,3\n"),
    "titles from Power Query": text(EVENTS, head="Column1,Column2,Column3,Column4\n"),
    "prefixed titles": text(EVENTS, "{t},{y},{x},{p}\n", "ev.ts,ev.y,ev.x,ev.polarity\n"),
    "On/Off": text(EVENTS, "{sign},{x},{y},{t}\n", "On/Off,X,Y,Timestamp\n"),
    "Metavision": text(EVENTS, "{x},{y},{p},{t}\n", "%geometry:128,128\n"),
}

AMBIGUOUS = {
    "fraction of the sensor": text(EVENTS, "{t},0.{x},0.{y},{p}\n"),
    "columns=": b"100 5 9 1\n",
    "order, such as": text(EVENTS, "{s:.6f},{x},{y},{p}\n", "").replace(b".", b","),
    "no column is named t": text(EVENTS, head="Zeit,x,y,p\n"),
    "line 2: it has 5 fields": text(EVENTS, "{s:.6f},{x},{y},{p}\n").replace(b".", b","),
    "5 fields, and the table 4": text(EVENTS, "{t} {x} {y} {p} 0\n", "# Columns: t x y p\n"),
    "line 402: the polarity 2": CLEAN + b"2000000,1,1,2\n",
    'line 402: x is "1O"': CLEAN + b"2000000,1O,1,1\n",
    'line 402: t is "#N/A"': CLEAN + b"#N/A,1,1,1\n",
    "line 402: it has 3 fields": CLEAN + b"2000000,1,1\n",
    "line 2002: the time 2000000.5": text(make_events(2000)) + b"2000000.5,1,1,1\n",
    "lost digits": text(EVENTS, "{t:.5E},{x},{y},{p}\n"),
    "UTF-16": CLEAN.decode().encode("utf-16"),
    "no rows": b"Dear diary,\nnothing moved today.\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_events(evloom: Evloom, variant: str) -> None:
    assert_array_equal(read(evloom, VARIANTS[variant]), EVENTS)


@pytest.mark.parametrize("message", AMBIGUOUS)
def test_what_is_unclear_is_named(evloom: Evloom, message: str) -> None:
    assert message in refusal(evloom, AMBIGUOUS[message])


@pytest.mark.parametrize("head", ["Zeit,Zeile,Spalte,Art", "t,v,u,s", "# t y x value", "# a,b,c,d"])
def test_titles_that_cannot_be_placed_need_the_order(evloom: Evloom, head: str) -> None:
    table = text(EVENTS, "{t},{y},{x},{p}\n", head + "\n")
    assert "columns=" in refusal(evloom, table)
    assert_array_equal(read(evloom, table, "columns=tyxp"), EVENTS)


def test_options_settle_what_is_unclear(evloom: Evloom) -> None:
    unclear = text(EVENTS, "{y} 3 {x} {p} {ms:.3f}\n", "")
    assert_array_equal(read(evloom, unclear, "columns=y_xpt", "time_unit=ms"), EVENTS)


def test_fractions_of_pixels_are_rounded_and_that_is_said(evloom: Evloom) -> None:
    table = np.stack([EVENTS[name].astype(float) for name in "txyp"], 1)
    table[:, 1:3] += np.random.default_rng(0).uniform(-0.49, 0.49, (len(table), 2))
    rows = "".join(f"{t:.0f} {x:.4f} {y:.4f} {p:.0f}\n" for t, x, y, p in table)
    for stored in npy(table), rows.encode():
        assert_array_equal(read(evloom, stored, warning="rounded to the nearest pixel"), EVENTS)


def test_fields_that_pad_or_are_numbered_are_no_titles(evloom: Evloom) -> None:
    padded = np.ones(len(EVENTS), [*EVENTS.dtype.descr, ("_p1", "i2"), ("_p2", "i1")])
    padded[list("txyp")] = EVENTS
    assert_array_equal(read(evloom, npy(padded)), EVENTS)
    assert_array_equal(read(evloom, npy(EVENTS.astype("i8,u2,u2,u1"))), EVENTS)


def test_a_busy_region_of_a_sensor_is_in_microseconds(evloom: Evloom) -> None:
    events = make_events(9000, size=(32, 32))
    events["t"] = np.arange(9000) // 20
    events["y"] = np.arange(9000) // 10 % 32
    assert_array_equal(read(evloom, text(events, "{x},{y},{p},{t}\n", "x,y,p,t\n")), events)


def test_a_simulators_frames_are_in_microseconds(evloom: Evloom) -> None:
    events = make_events(9000)
    events["t"], place = np.arange(9000) // 3000 * 400, np.arange(9000) % 3000 * 7
    events["y"], events["x"] = np.divmod(place, 100)
    table = npy(np.stack([events[name] for name in "xytp"], 1))
    assert_array_equal(read(evloom, table, "columns=xytp"), events)
    assert "do not show which columns" in refusal(evloom, table)  # x grows too, and t is small


def test_seconds_are_rounded_to_the_nearest_microsecond(evloom: Evloom) -> None:
    nanoseconds = 1_700_000_000_123_456_000 + 499 * np.arange(200)
    rows = "".join(f"{t // 10**9}.{t % 10**9:09} 7 9 -1\n" for t in nanoseconds.tolist())
    assert_array_equal(read(evloom, rows.encode())["t"], (nanoseconds + 500) // 1000)


def test_the_unit_is_decided_for_the_whole_file(evloom: Evloom) -> None:
    events = make_events(20_000, start=2_000_000)
    events["t"][:5000] = 2_000_000
    assert_array_equal(read(evloom, text(events, "{s:g} {x} {y} {p}\n", ""))["t"][0], 2_000_000)
    table = np.stack([events["t"] / 1e6, events["x"], events["y"], events["p"]], axis=1)
    assert_array_equal(read(evloom, npy(table)), events)


def test_the_last_rows_show_the_times_where_the_first_are_a_picture(evloom: Evloom) -> None:
    events = make_events(9000)
    events["t"][:2000], events["x"][:2000], events["y"][:2000] = 0, np.arange(2000) % 128, 3
    assert_array_equal(read(evloom, npy(np.stack([events[name] for name in "xytp"], 1))), events)


def test_a_last_time_that_was_cut_is_not_an_event(evloom: Evloom) -> None:
    cut = VARIANTS["Metavision"][:-3]
    assert_array_equal(read(evloom, cut, warning="truncated"), EVENTS[:-1])
