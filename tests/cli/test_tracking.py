"""The tracker's rules, its counts, and its scores beside motmetrics'."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from program import ROOT, Evloom, build_plugin
from tracked_scenes import (
    KINDS,
    Box,
    Windows,
    box,
    peer_scores,
    printed_metrics,
    read_windows,
    scene,
    write_windows,
)

QUIET: Windows = [[]] * 3  # past a sequence's opening windows
TRACK = ["run", "track", "input=in.jsonl", "sensor=640x480"]


def track(evloom: Evloom, windows: Windows, *settings: str) -> tuple[Windows, dict[str, float]]:
    write_windows(evloom.folder / "in.jsonl", windows)
    said = evloom(*TRACK, *settings).stderr
    tracked = read_windows(evloom.folder / "tracks.jsonl")
    assert len(tracked) == len(windows)
    return tracked, printed_metrics(said)


def ids(evloom: Evloom, windows: Windows, *settings: str) -> list[int]:
    """Of the one box of each window, or 0."""
    tracked, _ = track(evloom, windows, *settings)
    assert max(map(len, tracked)) <= 1
    return [boxes[0]["track"] if boxes else 0 for boxes in tracked]


def car(x: float, score: float = 0.9, y: float = 200, width: float = 60, **more: Any) -> list[Box]:
    """As much of it as is in view."""
    left, right = max(x, 0), min(x + width, 640)
    return [box(left, y, right - left, width / 2, score) | more] if right - left > width / 4 else []


def drive(start: int, end: int, step: int, **more: Any) -> Windows:
    return [car(x, **more) for x in range(start, end, step)]


def scored(*scores: float) -> Windows:
    return [car(100 + 4 * i, score) if score else [] for i, score in enumerate(scores)]


@pytest.mark.parametrize(
    ("scores", "shown"),
    [
        ([0.9, 0.9, 0.15, 0.15, 0.15, 0, 0.15, 0.9], "11111011"),
        ([0.25] * 30, "0" * 30),
        ([0.45] * 6, "001111"),
        ([0.9, 0, 0, 0], "0000"),
        ([0.5, 0.5, 0, 0], "1100"),
        ([0.55, 0.55, *[0.1] * 6, 0.6], "111100011"),
    ],
    ids=["continued", "weak", "middling", "isolated", "strong", "fading"],
)
def test_which_boxes_leave(evloom: Evloom, scores: list[float], shown: str) -> None:
    assert "".join(map(str, ids(evloom, QUIET + scored(*scores))[3:])) == shown


def test_without_looking_ahead_a_track_shows_from_its_second_box(evloom: Evloom) -> None:
    windows = QUIET + scored(0.9, 0.9, 0.9)
    assert ids(evloom, windows, "track.look_ahead=false")[3:] == [0, 1, 1]


@pytest.mark.parametrize("look_ahead", ["true", "false"])
def test_a_recording_of_one_or_two_windows_gives_its_strong_boxes(
    evloom: Evloom, look_ahead: str
) -> None:
    windows = [car(50) + car(300, 0.4), car(500, 0.5, y=20)]
    for count in (1, 2):
        assert ids(evloom, windows[:count], f"track.look_ahead={look_ahead}") == [1, 2][:count]


def test_small_fast_cars_that_never_overlap_themselves(evloom: Evloom) -> None:
    one = drive(0, 660, 20, width=16)
    tracked = ids(evloom, QUIET + one * 3)
    assert [tracked.count(number) for number in (1, 2, 3)] == [sum(map(len, one))] * 3


def test_a_flickering_class_is_one_track_of_the_usual_class(evloom: Evloom) -> None:
    windows = [car(100 + 4 * i, **{"class": int(i % 4 == 3)}) for i in range(20)]
    windows[9] += car(137, 0.8, **{"class": 1})
    tracked, metrics = track(evloom, windows)
    assert [[(b["track"], b["class"]) for b in boxes] for boxes in tracked] == [[(1, 0)]] * 20
    assert metrics == {"tracks": 1, "tracks/0": 1}


def test_a_box_of_a_part_starts_no_track(evloom: Evloom) -> None:
    windows = drive(100, 200, 4)
    for i in range(10, 14):
        windows[i].append(box(100 + 4 * i, 200, 25, 28, 0.7))
    assert ids(evloom, windows) == [1] * len(windows)


def test_objects_that_cross_keep_their_ids(evloom: Evloom) -> None:
    pairs = zip(drive(100, 500, 8), drive(500, 100, -8, y=204), strict=True)
    windows = [a + b if abs(a[0]["x"] - b[0]["x"]) > 30 else a for a, b in pairs]
    tracked, _ = track(evloom, windows)
    assert {(b["y"], b["track"]) for boxes in tracked for b in boxes} == {(200, 1), (204, 2)}


@pytest.mark.parametrize(("rest", "count"), [("2min", 1), ("5s", 2)])
def test_a_stopped_object_keeps_its_id_while_others_pass(
    evloom: Evloom, rest: str, count: int
) -> None:
    passing = drive(-40, 660, 10, y=205) * 4
    tracked, _ = track(
        evloom, drive(100, 300, 5) + passing + drive(305, 100, -5), f"track.rest={rest}"
    )
    by_lane = [{b["track"] for w in tracked for b in w if b["y"] == y} for y in (200, 205)]
    assert list(map(len, by_lane)) == [count, 4]
    assert not by_lane[0] & by_lane[1]


@pytest.mark.parametrize("step", [2, 8, 30])
def test_one_that_left_hands_its_id_to_nobody(evloom: Evloom, step: int) -> None:
    windows = drive(400, 640, step) + [[]] * 6 + drive(640, 400, -step)
    assert set(ids(evloom, windows)) == {0, 1, 2}


def test_one_that_receded_hands_its_id_to_nobody(evloom: Evloom) -> None:
    away = [car(300, width=80 * 0.97**i) for i in range(50)]
    assert set(ids(evloom, away + [[]] * 60 + away[::-1])) == {0, 1, 2}


def test_one_that_stops_at_the_edge_keeps_its_id(evloom: Evloom) -> None:
    close_up = [[box(200 + 3 * i, 180, 200, 300, 0.9)] for i in range(20)]
    assert set(ids(evloom, close_up + [[]] * 200 + close_up[::-1])) == {0, 1}


def test_crossings_are_counted_by_direction_and_class(evloom: Evloom) -> None:
    van = {"class": 1, "name": "van"}
    dithering = [car(290 + (-5, 5)[i % 2], y=20) for i in range(40)]
    beside_the_line = drive(-50, 660, 10, y=420)
    windows = drive(-50, 660, 10, **van) * 2 + drive(650, -60, -10) + beside_the_line + dithering
    for line in ("320,0,320,400", "322, 400, 318, 0"):
        assert track(evloom, windows, f"line={line}")[1] == {
            "tracks": 5,
            "tracks/0": 3,
            "tracks/van": 2,
            "crossed_left": 1,
            "crossed_left/0": 1,
            "crossed_left/van": 0,
            "crossed_right": 2,
            "crossed_right/0": 0,
            "crossed_right/van": 2,
        }
    for line in ("0,240,640,250", "640,250,0,240"):
        metrics = track(evloom, [car(300, y=y) for y in range(100, 400, 5)], f"line={line}")[1]
        assert (metrics["crossed_up"], metrics["crossed_down"]) == (0, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2,3", "expected X1,Y1,X2,Y2"),
        ("1,2,3,nan", "expected X1,Y1,X2,Y2"),
        ("0.5,0,0.5,1", "in pixels"),
        ("700,0,700,400", "outside the sensor's 640x480"),
    ],
)
def test_a_wrong_line_is_refused(evloom: Evloom, line: str, cause: str) -> None:
    write_windows(evloom.folder / "in.jsonl", [])
    assert cause in evloom(*TRACK, f"line={line}", status=1).stderr


def test_a_flood_of_boxes_is_cut_to_the_best(evloom: Evloom) -> None:
    random = np.random.default_rng(0)
    windows = [
        [box(*random.uniform(0, 480, 2), *random.uniform(0, 6, 2), 0.9) for _ in range(1200)]
        for _ in range(6)
    ]
    tracked, _ = track(evloom, windows)
    assert len(tracked[0]) == 1000
    said = evloom(*TRACK).stderr
    assert "1200 weak boxes were left out" in said and "tracks ended early" in said
    assert all(len({b["track"] for b in boxes}) == len(boxes) for boxes in tracked)


def test_ids_and_names_pass_through_both_kinds_of_file(evloom: Evloom, tmp_path: Path) -> None:
    named = {"class": 2, "name": 'a "vélo" \\'}
    windows = [*QUIET, *drive(100, 140, 4, **named), *QUIET, car(400), *QUIET, *scored(0.9, 0.9)]
    tracked, _ = track(evloom, windows)
    assert tracked[3] == [windows[3][0] | {"track": 1}]
    evloom(*TRACK, "output=a_bbox.npy")
    assert list(np.load(tmp_path / "a_bbox.npy")["track_id"][:10]) == [1] * 10
    evloom(*TRACK, "track=false", "output=b_bbox.npy")
    evloom("run", "track", "input=b_bbox.npy", "sensor=640x480", "output=c_bbox.npy")
    assert (tmp_path / "a_bbox.npy").read_bytes() == (tmp_path / "c_bbox.npy").read_bytes()
    evloom("run", "track", "input=tracks.jsonl", "sensor=640x480", "track=false", "output=b.jsonl")
    assert read_windows(tmp_path / "b.jsonl") == tracked


# ---- Behind a windower ----


@pytest.fixture(scope="module")
def blob_detector(tmp_path_factory: pytest.TempPathFactory) -> Path:
    plugin = tmp_path_factory.mktemp("plugin") / "blob_detector.so"
    return build_plugin(plugin, ROOT / "tests/plugins/blob_detector.c")


def track_blob(evloom: Evloom, plugin: Path, second_start_us: int, *settings: str) -> list[Any]:
    """A square moves for a second from 5 s on, and later moves on from where it stopped."""
    starts = [5_000_000] * 20 + [second_start_us] * 20
    rows = [
        (start + i % 20 * 50_000, 20 + 2 * i + corner, 40 + corner, 1)
        for i, start in enumerate(starts)
        for corner in range(20)
    ]
    np.save(evloom.folder / "in.npy", np.array(rows, [(name, "<i8") for name in "txyp"]))
    nodes = {
        "camera": {"type": "event_reader", "path": "in.npy", "sensor": "160x120"},
        "cut": {"type": "window"},
        "find": {"type": "blob_detector"},
        "track": {"type": "tracker"},
        "save": {"type": "box_writer", "path": "-"},
    }
    show = {"show": {"type": "picture_writer", "path": "out.png"}}
    edges = [" -> ".join(nodes), "cut -> show", "track -> show"]
    graph = evloom.graph({"nodes": nodes | show, "edges": edges})
    lines = evloom("run", graph, "--plugin", plugin, *settings).stdout.splitlines()
    return [[each["track"] for each in json.loads(line)["boxes"]] for line in lines]


@pytest.mark.parametrize("settings", [[], ["cut.forget=0s"], ["--place", "processes"]])
def test_an_id_outlasts_blanks_and_resets(
    evloom: Evloom, blob_detector: Path, settings: list[str]
) -> None:
    tracked = track_blob(evloom, blob_detector, 36_000_000, *settings)
    assert tracked == [[1]] * 20 + [[]] * 600 + [[1]] * 20


def test_an_id_does_not_outlast_the_clock(evloom: Evloom, blob_detector: Path) -> None:
    assert track_blob(evloom, blob_detector, 0) == [[1]] * 20 + [[2]] * 20


def test_each_simulated_scene_has_its_own_ids(evloom: Evloom) -> None:
    nodes = {
        "camera": {"type": "simulated_camera", "duration": "3s", "scene": "1s", "size": "64x48"},
        "track": {"type": "tracker"},
        "score": {"type": "tracking_accuracy"},
    }
    edges = ["camera -> track -> score.boxes", "camera.boxes -> score.labels"]
    metrics = printed_metrics(evloom("run", evloom.graph({"nodes": nodes, "edges": edges})).stderr)
    assert [metrics[f"tracks/{name}"] for name in ("car", "person", "ball")] == [3, 3, 3]
    assert (metrics["idf1"], metrics["mota"]) == (1, 1)


# ---- Scores ----


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_scenes_are_tracked_well(evloom: Evloom, kind: str) -> None:
    truth, found = scene(KINDS[kind], 50)
    write_windows(evloom.folder / "truth.jsonl", truth)
    tracked, metrics = track(evloom, found, "labels=truth.jsonl")
    expected = peer_scores(truth, tracked)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert min(expected["idf1"], expected["mota"]) > 0.85


@pytest.mark.parametrize("seed", range(4))
def test_the_scores_of_muddled_tracks_are_those_of_motmetrics(evloom: Evloom, seed: int) -> None:
    random = np.random.default_rng(seed)

    def crowd() -> list[Box]:
        numbers = random.permutation(7)[: random.integers(7)]
        return [box(*random.uniform(0, 14, 2), 30, 30, track=int(number)) for number in numbers]

    truth, tracked = ([crowd() for _ in range(80)] for _ in range(2))
    write_windows(evloom.folder / "truth.jsonl", truth)
    metrics = track(evloom, tracked, "labels=truth.jsonl", "track=false")[1]
    assert metrics == pytest.approx(peer_scores(truth, tracked), abs=1e-6)
    assert metrics["id_switches"] > 20


def test_a_repeated_label_is_no_miss(evloom: Evloom) -> None:
    write_windows(evloom.folder / "truth.jsonl", [car(100, track=7) * 2] * 3)
    write_windows(evloom.folder / "in.jsonl", [car(100, track=7)] * 3)
    said = evloom(*TRACK, "labels=truth.jsonl", "track=false").stderr
    assert "repeat another: 3" in said
    assert printed_metrics(said)["misses"] == 0


def test_labels_go_to_the_nearest_window_and_the_rest_is_not_scored(evloom: Evloom) -> None:
    lines = [(40_000, 0), (50_007, 100), (70_000, 0), (149_990, 108), (400_000, 0)]
    text = "".join(json.dumps({"t": t, "boxes": car(x, track=7)}) + "\n" for t, x in lines)
    (evloom.folder / "truth.jsonl").write_text(text)
    write_windows(evloom.folder / "in.jsonl", drive(100, 120, 4))
    metrics = printed_metrics(evloom(*TRACK, "labels=truth.jsonl").stderr)
    assert (metrics["misses"], metrics["false_positives"], metrics["idf1"]) == (1, 0, 0.8)


@pytest.mark.parametrize(
    ("truth", "cause"),
    [([car(0) + car(300)], "two labels have no track id"), ([[]], "nothing to score")],
)
def test_labels_that_cannot_score_are_refused(evloom: Evloom, truth: Windows, cause: str) -> None:
    write_windows(evloom.folder / "truth.jsonl", truth)
    write_windows(evloom.folder / "in.jsonl", [car(0)])
    assert cause in evloom(*TRACK, "labels=truth.jsonl", status=1).stderr
