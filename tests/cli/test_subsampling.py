"""The subsamplers and filters: against the oracle, their properties, keep and max_rate."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import subsampling as oracle
from event_samples import HEIGHT, SENSOR, WIDTH, mask_of, moving_blob, still_scene, through
from program import ROOT, Evloom
from subsampling import Events, Floats

METHODS = ["spatial", "temporal", "random", "density", "count", "corner"]
SMALL, LARGE = moving_blob(1500), moving_blob(60_000, seed=1)


def assert_same(found: Events, expected: Events) -> None:
    assert len(expected)
    assert found.tolist() == expected.tolist()


@pytest.mark.usefixtures("isa")
def test_exact_methods_match_the_oracle(evloom: Evloom) -> None:
    events = moving_blob(5000)
    elapsed = events["t"] - events["t"][0]
    masks = {
        "subsample_spatial:rx=3,ry=4,ox=1,oy=2": oracle.spatial_mask(events, 3, 4, 1, 2),
        "subsample_spatial:rx=2": oracle.spatial_mask(events, 2, 1),
        "subsample_temporal:ratio=3": oracle.temporal_mask(events, 3),
        "subsample_temporal:ratio=7,window=90us,phase=0.3": oracle.temporal_mask(
            events, 7, 90, 0.3
        ),
        "polarity:only=off": events["p"] == 0,
        "time_range:start=10ms,end=31ms": (elapsed >= 10_000) & (elapsed < 31_000),
        "time_range:start=10ms": elapsed >= 10_000,
        "background_activity:within=300us": oracle.background_activity_mask(events, 300),
    }
    for stage, mask in masks.items():
        assert_same(through(evloom, events, stage), events[mask])
    for rx, ry, threshold, back in ((2, 2, 0.75, False), (3, 4, 0.75, True), (1, 1, 1, False)):
        stage = f"subsample_count:rx={rx},ry={ry},threshold={threshold}"
        found = through(evloom, events, stage + (",scale_back=true" if back else ""))
        assert_same(found, oracle.event_count(events, rx, ry, threshold, back))
    inside = events[(events["x"] >= 5) & (events["x"] < 25) & (events["y"] >= 9)]
    inside["x"] -= 5
    inside["y"] -= 9
    assert_same(through(evloom, events, "crop:x=5,y=9,width=20"), inside)


@pytest.fixture(scope="module")
def scores() -> dict[str, Floats]:
    return {"density": oracle.density_score(SMALL), "corner": oracle.harris_score(SMALL)}


@pytest.mark.parametrize("method", ["density", "corner"])
def test_rules_follow_the_scores(evloom: Evloom, scores: dict[str, Floats], method: str) -> None:
    score = scores[method]
    theta = 1.00123 / np.quantile(score, 0.8)
    fixed = through(evloom, SMALL, f"subsample_{method}:rule=fixed,theta={theta}")
    assert_same(fixed, SMALL[theta * score >= 1])

    running_mean = np.cumsum(score) / np.arange(1, len(score) + 1)
    chances = {
        f"theta={theta}": theta * score,
        "rule=normalised,theta=0.4": 0.4 * score / score.mean(),
        "rule=running,theta=0.4": 0.4 * score / running_mean,
    }
    for options, chance in chances.items():
        chance = np.clip(chance, 0, 1)
        mask = mask_of(through(evloom, SMALL, f"subsample_{method}:{options}"), SMALL)
        assert mask[chance == 1].all()
        assert not mask[chance == 0].any()
        for part in np.array_split(np.argsort(chance), 3):
            spread = np.sqrt((chance * (1 - chance))[part].sum())
            assert abs(mask[part].sum() - chance[part].sum()) <= 4 * spread


def test_random_draws_are_seeded_and_independent(evloom: Evloom) -> None:
    events = LARGE.copy()
    events["t"] = np.arange(len(events))
    stage = "subsample_random:probability=0.3"
    first, again, other = (through(evloom, events, stage, f"seed={seed}") for seed in (1, 1, 2))
    assert_same(first, again)
    assert len(first) / len(events) == pytest.approx(0.3, abs=0.01)
    assert np.isin(first["t"], other["t"]).mean() == pytest.approx(0.3, abs=0.02)
    assert (np.diff(first["t"]) == 1).mean() == pytest.approx(0.3, abs=0.02)
    assert len(through(evloom, events, "subsample_random:probability=0")) == 0


STAGES = [
    *(f"subsample_{method}:keep=0.2" for method in METHODS),
    "subsample_temporal:keep=0.1,window=3ms,phase=0.5",
    "subsample_density:keep=0.1,rule=fixed,tau=1ms",
    "subsample_density:theta=0.2,rule=running",
    "subsample_corner:max_rate=20000",
    "subsample_spatial:rx=2,ry=1,keep=0.3,max_rate=20000",
    "hot_pixels:rate=20,burst=3",
    "background_activity:keep=0.2",
]


@pytest.mark.parametrize("stage", STAGES)
def test_output_is_a_causal_subsequence_however_the_stream_is_cut(
    evloom: Evloom, stage: str
) -> None:
    events = LARGE[:20_000].copy()
    events["t"][::97] -= 40  # jitter
    events["t"][9000:] += 5_000_000  # silence
    events["t"][15_000:] -= 9_000_000  # a clock that is set back
    whole = through(evloom, events, stage)
    assert 0 < len(whole) < len(events)
    if "count" not in stage:
        mask_of(whole, events)
    for batch in (37, 4099):
        assert_same(through(evloom, events, stage, f"batch={batch}"), whole)
    past = through(evloom, events[:12_345], stage)
    assert_same(past, whole[: len(past)])


def test_normalised_density_waits_for_the_sample_and_says_so(evloom: Evloom) -> None:
    stage = "subsample_density:rule=normalised,theta=0.1"
    whole = through(evloom, LARGE, stage)
    assert len(whole) / len(LARGE) == pytest.approx(0.1, rel=0.05)
    assert_same(through(evloom, LARGE, stage, "batch=1000"), whole)
    assert "whole recording" in evloom("convert", "in.npy", "o.npy", stage).stderr


@pytest.mark.parametrize("method", METHODS)
def test_keep_is_met(evloom: Evloom, method: str) -> None:
    events = LARGE.copy()
    if method == "spatial":  # a lattice needs a sensor of many periods
        events["x"], events["y"] = np.random.default_rng(0).integers(0, 280, (2, len(events)))
    for keep in (0.5, 0.1, 0.02):
        kept = through(evloom, events, f"subsample_{method}:keep={keep}", sensor="sensor=280x280")
        assert len(kept) / len(LARGE) == pytest.approx(keep, rel=0.15)
    assert_same(through(evloom, SMALL, f"subsample_{method}:keep=1"), SMALL)


def test_a_coarse_step_or_a_miss_is_reported(evloom: Evloom) -> None:
    np.save(evloom.folder / "in.npy", LARGE)
    said = evloom("convert", "in.npy", "o.npy", "subsample_spatial:keep=0.7").stderr
    assert re.search(r"takes rx=\d, ry=\d, which is 0.5 of", said)
    assert "the nearest that this method came to keep=0.7" in said


def test_spatial_keep_avoids_a_lattice_of_idle_pixels(evloom: Evloom) -> None:
    events = moving_blob(100_000)
    events["x"] |= 1
    kept = through(evloom, events, "subsample_spatial:keep=0.25", sensor="sensor=42x29")
    assert len(kept[kept["t"] > events["t"][50_000]]) / 50_000 == pytest.approx(0.25, rel=0.15)


def test_temporal_keep_holds_under_a_flickering_lamp(evloom: Evloom) -> None:
    events = moving_blob(100_000, mean_gap=20)
    events = events[((events["t"] - events["t"][0]) % 10_000 < 3000) | (events["x"] % 5 == 0)]
    kept = through(evloom, events, "subsample_temporal:keep=0.1")
    assert len(kept) / len(events) == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize("keep", [0.25, 0.1, 0.02])
def test_temporal_keep_holds_when_a_short_stream_comes_in_bursts(
    evloom: Evloom, keep: float
) -> None:
    events = moving_blob(100_000, mean_gap=0.1)
    elapsed = events["t"] - events["t"][0]
    events["t"] += elapsed // 1000 * 4000
    kept = through(evloom, events, f"subsample_temporal:keep={keep}")
    assert len(kept) / len(events) == pytest.approx(keep, rel=0.15)


def alternating(busy_gap: float, quiet_gap: float, moments: int) -> tuple[Events, Floats]:
    """Busy and quiet moments of 200 ms in turn, and their edges."""
    generator = np.random.default_rng(5)
    gaps = [busy_gap, quiet_gap] * (moments // 2)
    t = [np.sort(generator.random(int(200_000 / gap))) + i for i, gap in enumerate(gaps)]
    events = still_scene(sum(map(len, t)))
    events["t"] = np.concatenate(t) * 200_000
    return events, np.arange(moments + 1) * 200_000.0


def test_keep_is_no_quota(evloom: Evloom) -> None:
    events, edges = alternating(10, 60, 20)
    steered = through(evloom, events, "subsample_density:keep=0.1")
    trial = through(evloom, events, "subsample_density:theta=0.05")
    fixed = through(evloom, events, f"subsample_density:theta={0.05 * len(steered) / len(trial)}")

    def shares(kept: Events) -> Floats:
        return np.histogram(kept["t"], edges)[0] / np.histogram(events["t"], edges)[0]

    def places(kept: Events) -> Floats:
        return np.histogram2d(kept["x"], kept["y"], 6, [(0, WIDTH), (0, HEIGHT)])[0].ravel()

    assert shares(fixed)[::2].mean() > 2 * shares(fixed)[1::2].mean()
    assert shares(steered)[::2].mean() == pytest.approx(shares(fixed)[::2].mean(), rel=0.1)
    assert shares(steered)[1::2].mean() == pytest.approx(shares(fixed)[1::2].mean(), rel=0.15)
    assert np.corrcoef(places(steered), places(fixed))[0, 1] > 0.99


@pytest.mark.parametrize("method", METHODS)
def test_max_rate_thins_only_above_it(evloom: Evloom, method: str) -> None:
    events, edges = alternating(3, 100, 6)
    kept = through(evloom, events, f"subsample_{method}:max_rate=50000")
    assert np.histogram(kept["t"], edges)[0][::2] == pytest.approx(10_000, rel=0.08)

    def calm(some: Events) -> Events:
        return some[some["t"] % 400_000 > 205_000]

    assert_same(calm(kept), calm(events))


def test_a_hot_pixel_is_muted_until_it_cools(evloom: Evloom) -> None:
    events = still_scene(20_000, mean_gap=200)
    hot = (np.arange(len(events)) % 4 == 0) & (np.arange(len(events)) < 5000)
    events["x"][hot], events["y"][hot] = 7, 7
    mask = mask_of(through(evloom, events, "hot_pixels"), events)
    there = (events["x"] == 7) & (events["y"] == 7)
    assert mask[~there].all()
    assert 100 <= mask[hot].sum() <= 130
    assert mask[10_000:].all()
    assert there[10_000:].any()


def test_a_reset_starts_afresh_and_headers_pass_through(evloom: Evloom) -> None:
    again = SMALL.copy()
    again["t"] += 10_000_000
    events = np.concatenate([SMALL, again])
    stages = ["window:window=5ms", "subsample_corner:rule=fixed,theta=30"]
    kept = through(evloom, events, *stages)
    first, second = np.split(kept, 2)
    second["t"] -= 10_000_000
    assert_same(second, first)
    images = through(evloom, SMALL, "time_range:start=7ms", "count_image:window=5ms")
    elapsed = SMALL["t"] - SMALL["t"][0]
    expected = np.bincount(elapsed[elapsed >= 7000] // 5000)
    assert images.sum((1, 2, 3, 4)).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("stage", "status", "words"),
    [
        ("subsample_density", 1, "give keep"),
        ("subsample_density:keep=0.1,theta=1", 1, "one or the other"),
        ("subsample_density:keep=0.1,size=4", 1, "odd"),
        ("subsample_density:kep=0.1", 2, 'did you mean "keep"'),
        ("subsample_corner:keep=2", 2, "keep"),
        ("subsample_random:theta=1", 2, "theta"),
        ("subsample_spatial:rx=2,ox=2", 1, "below rx"),
        ("subsample_count:rx=8000,ry=8000,threshold=999", 1, "step"),
        ("crop:x=30,width=30", 1, f"{WIDTH}x{HEIGHT}"),
        ("time_range:start=2ms,end=1ms", 1, "later"),
    ],
)
def test_mistakes_are_named(evloom: Evloom, stage: str, status: int, words: str) -> None:
    np.save(evloom.folder / "in.npy", SMALL)
    assert words in evloom("convert", "in.npy", "o.npy", stage, SENSOR, status=status).stderr


def test_a_lattice_that_misses_gives_way_and_says_so_once(evloom: Evloom) -> None:
    events = np.zeros(600_000, oracle.EVENT)
    events["t"] = np.arange(len(events)) // 200_000 * 10**7  # three bursts, each after a reset
    events["x"], events["y"] = np.random.default_rng(0).integers(0, 32, (2, len(events)))
    events["x"] |= 1
    np.save(evloom.folder / "in.npy", events)
    said = evloom("convert", "in.npy", "o.npy", "window", "subsample_spatial:keep=0.25").stderr
    assert said.count("not equally busy") == 1
    assert len(np.load(evloom.folder / "o.npy")) == pytest.approx(150_000, rel=0.15)


def test_the_six_side_by_side(evloom: Evloom) -> None:
    np.save(evloom.folder / "in.npy", LARGE)
    graph = ROOT / "graphs/subsample_compare.json"
    for output, magic in (("a.png", b"PNG"), ("a.gif", b"GIF")):
        settings = ["input=in.npy", f"output={output}", "window=300ms", "keep=0.25"]
        evloom("run", graph, *settings, "--stats", "s.json")
        assert magic in (evloom.folder / output).read_bytes()[:4]
    metrics = json.loads((evloom.folder / "s.json").read_text())["metrics"]
    assert metrics == pytest.approx({f"{method}.kept": 0.25 for method in METHODS}, rel=0.15)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("name", ["caltech", "davis"])
def test_the_authors_outputs(evloom: Evloom, shared_data: Path, name: str) -> None:
    folder = shared_data / "golden/subsampling" / name
    events = np.loadtxt(folder / "events.csv", oracle.EVENT, delimiter=",", skiprows=1)
    forms = {
        r"spatial_(\d+)x(\d+)_offset_(\d+)_(\d+)": "subsample_spatial:rx={},ry={},ox={},oy={}",
        r"temporal_(\d+)_phase_(.+)": "subsample_temporal:ratio={},phase={}",
        r"count_(\d+)x(\d+)_threshold_(.+)": "subsample_count:rx={},ry={},threshold={}",
    }
    checked = 0
    for path in folder.glob("*.npy"):
        for pattern, stage in forms.items():
            if match := re.fullmatch(pattern, path.stem):
                found = through(
                    evloom, events, stage.format(*match.groups()), sensor="sensor=346x260"
                )
                golden = np.load(path)
                assert np.array_equal(found, golden if golden.dtype.names else events[golden])
                checked += 1
    assert checked == 9


@pytest.mark.parametrize("method", METHODS)
def test_keep_on_real_recordings(evloom: Evloom, shared_data: Path, method: str) -> None:
    known = json.loads((shared_data / "recordings/expected.json").read_text())
    names = [name for name in known if known[name].get("events", 0) >= 100_000]
    for name in (name for name in names if not name.startswith("converted")):  # copies of others
        for keep in (0.5, 0.1, 0.02):
            stage = f"subsample_{method}:keep={keep}"
            evloom("convert", shared_data / "recordings" / name, "o.npy", stage)
            share = len(np.load(evloom.folder / "o.npy")) / known[name]["events"]
            assert share == pytest.approx(keep, rel=0.15), name
