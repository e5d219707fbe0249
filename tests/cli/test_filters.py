"""The mask, the refractory filter and the removal of flicker."""

import cv2
import lamps
import numpy as np
import pytest
from event_samples import HEIGHT, SENSOR, WIDTH, moving_blob, through
from subsampling import EVENT


@pytest.mark.parametrize(("name", "light"), [("m.png", 255), ("m.png", 1), ("m.bmp", 200)])
def test_a_mask_keeps_its_light_pixels(evloom, tmp_path, name, light):
    events = moving_blob(3000)
    picture = np.random.default_rng(0).random((HEIGHT, WIDTH)) < 0.4
    cv2.imwrite(str(tmp_path / name), picture.astype(np.uint8) * light)
    passes = picture[events["y"], events["x"]]
    assert np.array_equal(through(evloom, events, f"mask:path={name}"), events[passes])
    assert np.array_equal(through(evloom, events, f"mask:path={name},invert=true"), events[~passes])


def test_a_mask_of_another_size_is_refused_and_a_plain_one_noticed(evloom, tmp_path):
    np.save(tmp_path / "in.npy", moving_blob(10))
    cv2.imwrite(str(tmp_path / "m.png"), np.zeros((HEIGHT, WIDTH), np.uint8))
    command = ("convert", "in.npy", "out.npy", "mask:path=m.png")
    assert "lets no pixel pass" in evloom(*command, SENSOR).stderr
    assert "has 41x29 pixels" in evloom(*command, "sensor=64x64", status=1).stderr


@pytest.mark.parametrize("after", ["kept", "any"])
def test_the_refractory_filter(evloom, after):
    events = moving_blob(5000)
    last, passes = {}, []
    for t, x, y, _ in events.tolist():
        passes.append(t - last.get((x, y), 0) > 300)
        if passes[-1] or after == "any":
            last[x, y] = t
    kept = through(evloom, events, f"refractory_filter:period=300us,after={after}", "batch=777")
    assert 0.5 < np.mean(passes) < 0.9
    assert np.array_equal(kept, events[passes])


def test_the_refractory_filter_over_hours_and_a_reset(evloom):
    """Gaps of whole powers of two would look like none to a counter that wraps."""
    random = np.random.default_rng(0)
    gaps = np.r_[0, 200, 200, 2**28, 2**29, 2**29 - 100, 2**30, 3 * 2**30, 2**31, 2**32]
    events = np.zeros(3000, EVENT)
    events["t"], events["x"] = np.cumsum(random.choice(gaps, 3000)), random.integers(0, 3, 3000)
    events["t"][2000:] -= 2**30 + events["t"][2000] - events["t"][1999]
    last, passes = {}, []
    for t, x, _, _ in events.tolist():
        passes.append(abs(t - last.get(x, -1000)) > 300)
        last[x] = t if passes[-1] else last[x]
    kept = through(evloom, events, "refractory_filter:period=300us", "time_unit=us")
    assert np.array_equal(kept, events[passes])


def steady(evloom, events, options=""):
    sensor = f"sensor={lamps.WIDTH}x{lamps.HEIGHT}"
    return through(evloom, events, "flicker_filter" + options, "time_unit=us", sensor=sensor)


@pytest.mark.parametrize(
    ("frequency", "depth", "options"),
    [(100, 0.8, ""), (120, 0.3, ""), (250, 0.5, ":frequency=250"), (120, 0.6, ":frequency=60")],
)
def test_a_lamp_goes(evloom, frequency, depth, options):
    lamp = lamps.film(frequency, depth, 0, seconds=1)
    assert len(lamp) > 50_000
    assert len(steady(evloom, lamp, options)) < 0.05 * len(lamp)


@pytest.mark.parametrize("speed", [100, 1000])
def test_a_moving_object_stays(evloom, speed):
    scene = lamps.film(100, 0, speed, seconds=0.5)
    assert len(steady(evloom, scene)) > 0.9 * len(scene) > 5000


@pytest.mark.parametrize("hertz", [20, 40, 50])
def test_stripes_stay_that_pass_at_a_fraction_of_a_lamps_frequency(evloom, hertz):
    stripe, x, p = np.indices((20, lamps.WIDTH, 2)).reshape(3, -1)
    t = (stripe + p / 2 + x / 16) * 1e6 / hertz
    stripes = np.sort(np.rec.fromarrays([t, x, 0 * x, p], EVENT), order="t")
    assert len(steady(evloom, stripes)) > 0.9 * len(stripes)


def test_an_object_stays_as_it_crosses_a_lamp_whose_pixels_miss_some_periods(evloom):
    random = np.random.default_rng(5)
    period, y, x, p = np.indices((120, lamps.HEIGHT, 8, 2)).reshape(4, -1)
    t = (period + p / 2) * 1e6 / 120 + random.normal(5000, 150, len(x))
    lamp = np.rec.fromarrays([t // 2 * 2, x, y, p], EVENT)[random.random(len(x)) < 0.8]
    step, y, p = np.indices((96, lamps.HEIGHT, 2)).reshape(3, -1)
    t = (step + random.random(len(y))) * 1e4
    bar = np.rec.fromarrays([t // 2 * 2 + 1, (step + 6 * p) % lamps.WIDTH, y, p], EVENT)
    is_bar = steady(evloom, np.sort(np.r_[lamp, bar], order="t"))["t"] % 2 == 1
    assert (~is_bar).sum() < 0.05 * len(lamp) and is_bar.sum() > 0.9 * len(bar)
