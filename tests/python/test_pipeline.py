"""Pipelines, against the command, NumPy and tonic."""

import os
import pickle
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import evloom as package
import numpy as np
import pytest
from event_samples import HEIGHT, WIDTH, moving_blob, through
from peers import need
from subsampling import EVENT

SIZE = (WIDTH, HEIGHT)
RECORDS = moving_blob(5000)
EVENTS = package.Events.from_array(RECORDS, SIZE)


@pytest.mark.parametrize(
    "stages",
    [
        "subsample_random:keep=0.3",
        "subsample_density:keep=0.2 subsample_random:keep=0.5",
        "background_activity refractory_filter rotate:degrees=90",
        "random_flip:x=1 random_shift:x=5 spatial_jitter drop_by_area random_crop:size=20x20",
        "time_jitter drop_by_time time_reversal:p=1 uniform_noise:count=50",
    ],
)
def test_events_are_the_command_s(evloom, stages):
    expected = through(evloom, RECORDS, *stages.split(), "seed=7")
    pipeline = package.Pipeline(*stages.split(), seed=7)
    for _ in range(2):
        assert np.array_equal(pipeline(EVENTS).to_array(EVENT), expected)


@pytest.mark.parametrize("kind", ["voxel_grid", "count_image", "event_volume", "time_surface"])
def test_tensors_are_the_command_s(evloom, kind):
    windows = package.Pipeline("subsample_random:keep=0.5", {"type": kind, "window": "7ms"}, seed=0)
    expected = through(evloom, RECORDS, "subsample_random:keep=0.5", f"{kind}:window=7ms")
    assert windows(EVENTS).tobytes() == expected[:, 0].tobytes()
    span = RECORDS["t"][-1] - RECORDS["t"][0] + 1
    whole, expected = package.Pipeline(kind), through(evloom, RECORDS, f"{kind}:window={span}us")
    earlier = whole(EVENTS[:900])
    kept = earlier.copy()
    assert whole(EVENTS).tobytes() == expected[0, 0].tobytes()
    assert np.array_equal(earlier, kept)
    earlier += 1
    del earlier
    assert np.array_equal(whole(EVENTS[:900]), kept)
    assert np.array_equal(whole(EVENTS[:0]), np.zeros_like(kept))


def test_counts_need_no_order():
    expected = np.zeros((2, HEIGHT, WIDTH))
    np.add.at(expected, (EVENTS.p, EVENTS.y, EVENTS.x), 1)
    assert np.array_equal(package.Pipeline("count_image")(EVENTS[::-1]), expected)


def test_a_shuffled_sample_is_not_drawn_silently():
    with pytest.warns(UserWarning, match="sort the events by time"):
        package.Pipeline("voxel_grid")(EVENTS[::-1])


def test_a_stage_of_events_cannot_follow_a_representation():
    with pytest.raises(package.EvloomError, match=r"flip takes events, .* before voxel_grid"):
        package.Pipeline("voxel_grid", "flip")


def test_a_long_silence_gives_windows_of_zeros(evloom):
    records = RECORDS[:1000].copy()
    records["t"][500:] += 300_000
    stage = "stacked_histogram:window=20ms,forget=40ms"
    ours = package.Pipeline(stage, sensor=SIZE)(records)
    assert np.array_equal(ours, through(evloom, records, stage)[:, :, 0])
    assert package.Pipeline(stage)(EVENTS[:0]).shape == (0, *ours.shape[1:])


def test_a_result_and_its_input_are_independent():
    events = package.Pipeline()(EVENTS)
    same, flipped = package.Pipeline()(events), package.Pipeline("flip")(events)
    same.t[:] = 0
    assert events == EVENTS != flipped


def test_draws_are_new_unless_seeded():
    thin = package.Pipeline("subsample_random:keep=0.5", "random_shift:x=9")
    random.seed(1)
    first, second = thin(EVENTS), thin(EVENTS)
    random.seed(1)
    assert pickle.loads(pickle.dumps(thin))(EVENTS) == first != second


def test_a_note_is_logged_once(caplog):
    thin = package.Pipeline("subsample_spatial:keep=0.25", "count_image:window=1ms")
    assert np.array_equal(thin(EVENTS[:900]), thin(EVENTS[:900]))
    assert len(caplog.messages) == 1


def test_threads_share_a_pipeline():
    grid = package.Pipeline("subsample_density:keep=0.5", "voxel_grid", seed=1)
    samples = [RECORDS[i * 10 :] for i in range(60)]
    samples = [package.Events.from_array(sample, SIZE) for sample in samples]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(grid, samples)), [*map(grid, samples)])


@pytest.mark.parametrize(
    "stages",
    [
        "random_flip:x=0.5,y=0.5 random_shift:x=4",
        "random_crop:size=36x25 random_flip",
        "flip rotate:degrees=90 random_flip",
        "random_shift:x=3 crop:x=2,y=1 transpose",
    ],
)
def test_boxes_move_with_their_events(stages):
    inside = (abs(EVENTS.x - 18) <= 6) & (abs(EVENTS.y - 12) <= 3)
    pipeline = package.Pipeline(*stages.split())
    for _ in range(10):
        moved, boxes = pipeline(EVENTS[inside], [[12, 9, 13, 7, 5]])
        _, x, y, _ = moved
        assert boxes.tolist() == [[x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1, 5]]


def test_a_box_that_leaves_the_view_is_dropped():
    boxes = np.array([[0, 0, 5, 5, 1], [22, 3, 5, 5, 2]], np.float32)
    counts, left = package.Pipeline("crop:x=20", "count_image")(EVENTS, boxes)
    assert counts.shape == (2, HEIGHT, WIDTH - 20)
    assert left.tolist() == [[2, 3, 5, 5, 2]]
    assert package.Pipeline("random_flip")(EVENTS, boxes[:0])[1].shape == (0, 5)


def test_boxes_of_whole_numbers_are_not_rounded():
    boxes = np.array([(1, 2, 5, 7, 9)], [(name, "u2") for name in (*"xywh", "id")])
    assert package.Pipeline("downscale")(EVENTS, boxes)[1].tolist() == [(0.5, 1, 2.5, 3.5, 9)]


def test_mistakes_are_exceptions(tidy):
    with pytest.raises(package.EvloomError, match='did you mean "bins"'):
        package.Pipeline({"type": "voxel_grid", "bin": 3})
    with pytest.raises(package.EvloomError, match="count_image"):
        package.Pipeline("voxel_grid", "count_imag")
    crop = package.Pipeline("random_crop:size=60x60")
    with pytest.raises(package.EvloomError, match="random_crop"):
        crop(EVENTS)
    assert crop(package.Events.from_array(RECORDS, (70, 70))).sensor == (60, 60)
    with pytest.warns(UserWarning, match="sensor"):
        assert package.Pipeline("count_image")(RECORDS).shape == (2, HEIGHT, WIDTH)


def test_ctrl_c_ends_a_long_call(tidy):
    def interrupt(*_):
        raise KeyboardInterrupt

    events = package.Events(np.arange(0, 10**9, 1000), *np.zeros((3, 10**6), np.int32), (512, 512))
    slow = package.Pipeline("time_surface:window=1ms", Nothing)
    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        slow(events)
    signal.signal(signal.SIGVTALRM, before)


class Nothing(package.Node):
    inputs = {"tensor": "tensor"}
    outputs = {"boxes": "boxes"}

    def process(self, tensor):
        return []


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer holds freed memory back")
def test_calls_leak_nothing(tidy):
    """`make bench AREA=python` makes a million."""
    package.save("in.npy", EVENTS[:50])
    grid = package.Pipeline("subsample_random:keep=0.5", "random_flip", "voxel_grid")
    sizes = []
    for _ in range(2):
        for _ in range(5000):
            grid(package.load("in.npy"), [[1, 1, 2, 2]])
        sizes.append(resident_bytes())
    assert sizes[1] - sizes[0] < 100_000


# ---- Beside tonic ----


def tonic_pairs(tonic):
    size, t = (*SIZE, 2), tonic.transforms
    return {
        "random_flip:x=1": t.RandomFlipLR(size, p=1),
        "random_flip:y=1": t.RandomFlipUD(size, p=1),
        "random_flip:polarity=1": t.RandomFlipPolarity(p=1),
        "time_reversal:p=1": t.RandomTimeReversal(p=1),
        "refractory_filter:period=300us,after=any": t.RefractoryPeriod(300),
        "downscale:factor=2": t.Downsample(spatial_factor=0.5),
        "crop:x=5,y=4,width=31,height=21": t.CenterCrop(size, (31, 21)),
    }


def test_transforms_match_tonic_s():
    array = EVENTS.to_array()
    array["t"] -= array["t"][0] - 1000
    for stage, transform in tonic_pairs(need("tonic")).items():
        ours, theirs = package.Pipeline(stage, sensor=(*SIZE, 2))(array), transform(array.copy())
        assert ours == package.Events.from_array(theirs), stage


def test_representations_match_tonic_s():
    transforms, size, array = need("tonic").transforms, (*SIZE, 2), EVENTS.to_array()
    array["t"] -= array["t"][0]
    frames = package.Pipeline("count_image:window=7ms", sensor=size)(array)
    assert np.array_equal(frames[:-1], transforms.ToFrame(size, time_window=7000)(array))
    frames = package.Pipeline("count_image:events=500", sensor=size)(array)
    assert np.array_equal(frames, transforms.ToFrame(size, event_count=500)(array))
    surfaces = package.Pipeline("time_surface:window=7ms,tau=5ms", sensor=size)(array)
    theirs = transforms.ToTimesurface(size, dt=7000, tau=5000)(array)
    np.testing.assert_allclose(surfaces[: len(theirs)], theirs, atol=1e-5)
    # tonic's n bins are the first of n + 1 that span the sample.
    volume = package.Pipeline("event_volume:slices=6,standardise=false", sensor=size)(array)
    theirs = transforms.ToVoxelGrid(size, 5)(array.copy())
    np.testing.assert_allclose(volume[:5], theirs[:, 0], atol=1e-3)
