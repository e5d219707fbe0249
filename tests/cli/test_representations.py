"""Count image, time surface, voxel grid and event volume, against the oracle."""

from pathlib import Path

import numpy as np
import pytest
import subsampling as oracle
from event_samples import HEIGHT, WIDTH, moving_blob, through
from program import Evloom
from safetensors.numpy import load_file
from subsampling import Events

WINDOW = 7000
EVENTS = moving_blob(4000)
EVENTS["t"][2500:] += 3 * WINDOW  # empty windows
EVENTS["t"][-1] += 2 * WINDOW  # and one of a single event
INDEX = (EVENTS["t"] - EVENTS["t"][0]) // WINDOW
CUTS: dict[str, list[Events]] = {
    f"window={WINDOW}us": [EVENTS[i == INDEX] for i in range(INDEX[-1] + 1)],
    "events=900": np.split(EVENTS, range(900, len(EVENTS), 900)),
}


@pytest.mark.parametrize("cut", CUTS)
def test_each_window_matches_the_oracle(evloom: Evloom, cut: str) -> None:
    windows, size = CUTS[cut], (WIDTH, HEIGHT)
    expected = {
        "count_image:": [oracle.count_image(w, *size) for w in windows],
        "voxel_grid:": [oracle.voxel_grid(w, *size, 9) for w in windows],
        "voxel_grid:bins=2,": [oracle.voxel_grid(w, *size, 2) for w in windows],
    }
    for slices in (1, 3, 10):
        for mode in ("bilinear", "sum"):
            plain = [oracle.event_volume(w, *size, slices, mode == "bilinear") for w in windows]
            stage = f"event_volume:slices={slices},mode={mode},"
            expected[stage + "standardise=false,"] = plain
            expected[stage] = list(map(oracle.standardised, plain))
    for stage, tensors in expected.items():
        found = through(evloom, EVENTS, stage + cut, "batch=333")[:, 0]
        np.testing.assert_allclose(found, tensors, rtol=1e-5, atol=1e-5, err_msg=stage)
        if stage.endswith("false,"):
            assert np.array_equal(found == 0, np.array(tensors) == 0), "cancelled events leave 0"


@pytest.mark.usefixtures("isa")
def test_sparse_windows_leave_nothing_behind(evloom: Evloom) -> None:
    size = (301, 203)
    windows = np.split(EVENTS[:1200], 12)
    expected = {
        "count_image:": [oracle.count_image(w, *size) for w in windows],
        "voxel_grid:bins=3,": [oracle.voxel_grid(w, *size, 3) for w in windows],
        "event_volume:": [
            oracle.standardised(oracle.event_volume(w, *size, 3, True)) for w in windows
        ],
    }
    for stage, tensors in expected.items():
        found = through(evloom, EVENTS[:1200], stage + "events=100", sensor="sensor=301x203")
        assert np.abs(found[:, 0] - tensors).max() < 1e-5, stage


@pytest.mark.usefixtures("isa")
def test_the_time_surface_remembers_earlier_windows(evloom: Evloom) -> None:
    found = through(evloom, EVENTS, f"time_surface:window={WINDOW}us,tau=9ms")[:, 0]
    ends = EVENTS["t"][0] + WINDOW * np.arange(1, INDEX[-1] + 2)
    expected = [oracle.time_surface(EVENTS, WIDTH, HEIGHT, end, 9000) for end in ends]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("kind", ["count_image", "time_surface"])
def test_busy_windows_drawn_in_parts_equal_whole_ones(evloom: Evloom, kind: str) -> None:
    events = moving_blob(150_000, mean_gap=1)
    events["t"][30_000:60_000:97] -= 40  # jitter
    events["t"][100_000:] += 5_000_000  # silence
    events["t"][130_000:] -= 9_000_000  # a clock that is set back
    stage = f"{kind}:window=40ms,forget=80ms"
    whole = through(evloom, events, stage, "--tap", f"{kind}.events=windows.npy")
    assert len(np.load(evloom.folder / "windows.npy")) == len(events)
    for batch in (1000, 16_384, 200_000):
        assert np.array_equal(through(evloom, events, stage, f"batch={batch}"), whole)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("slower", [10_000, 1_000_000])
def test_volumes_of_long_windows_stay_exact(evloom: Evloom, slower: int) -> None:
    """Their sums, in units of one microsecond's share, outgrow 32 bits."""
    events = moving_blob(4000)
    events["t"] = (events["t"] - events["t"][0]) * slower
    plain = [oracle.event_volume(w, WIDTH, HEIGHT, 3, True) for w in np.split(events, 2)]
    found = through(evloom, events, "event_volume:events=2000")[:, 0]
    np.testing.assert_allclose(found, list(map(oracle.standardised, plain)), rtol=1e-5, atol=1e-5)
    summed = [oracle.event_volume(w, WIDTH, HEIGHT, 3, False) for w in np.split(events, 2)]
    found = through(evloom, events, "event_volume:events=2000,mode=sum,standardise=false")[:, 0]
    assert np.array_equal(found, summed)


def test_a_huge_tensor_is_refused(evloom: Evloom) -> None:
    np.save(evloom.folder / "in.npy", EVENTS)
    said = evloom("convert", "in.npy", "o.npy", "voxel_grid", "sensor=8000x8000", status=1).stderr
    assert "more than 1 GiB" in said


def test_the_golden_event_volumes(evloom: Evloom, shared_data: Path) -> None:
    golden = load_file(shared_data / "golden/nga/nga.safetensors")
    events = np.rec.fromarrays(list(golden["events"].T), dtype=oracle.EVENT)
    for name, options in (
        ("sum", "mode=sum,standardise=false"),
        ("bilinear", "standardise=false"),
        ("standardised", "standardise=true"),
    ):
        found = through(evloom, events, f"event_volume:window=1s,{options}", sensor="sensor=34x34")
        np.testing.assert_allclose(found[0, 0], golden[f"volume.{name}"], atol=1e-5)
