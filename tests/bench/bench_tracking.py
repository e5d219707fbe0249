"""The tracker beside supervision's ByteTrack, on the same boxes of simulated scenes.

motmetrics scores both. The settings of both were chosen on the seeds below 100.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import numpy as np
import supervision
from program import Evloom
from tracked_scenes import (
    KINDS,
    Windows,
    box,
    peer_scores,
    read_windows,
    scene,
    sides,
    write_windows,
)

SEEDS = range(100, 105)
PEERS: dict[str, dict[str, float]] = {
    "ByteTrack": {"frame_rate": 20},
    "ByteTrack, tuned": {
        "frame_rate": 20,
        "lost_track_buffer": 300,
        "minimum_matching_threshold": 0.95,
    },
}


def by_peer(found: Windows, settings: dict[str, float]) -> tuple[Windows, float]:
    """The tracked boxes, and the seconds that they took."""
    tracker, tracked, seconds = supervision.ByteTrack(**settings), [], 0.0
    for boxes in found:
        corners = sides(boxes)
        corners[:, 2:] += corners[:, :2]
        scores, classes = (np.array([each[key] for each in boxes]) for key in ("score", "class"))
        given = supervision.Detections(corners, confidence=scores, class_id=classes)
        began = time.process_time()
        kept = tracker.update_with_detections(given)
        seconds += time.process_time() - began
        rows = zip(kept.xyxy, kept.tracker_id, strict=True)
        tracked.append([box(*xy[:2], *(xy[2:] - xy[:2]), track=int(track)) for xy, track in rows])
    return tracked, seconds


def by_evloom(evloom: Evloom, found: Windows, *settings: str) -> tuple[Windows, float]:
    write_windows(evloom.folder / "found.jsonl", found)
    evloom("run", "track", "input=found.jsonl", "sensor=640x480", "--stats", "s.json", *settings)
    stats = json.loads((evloom.folder / "s.json").read_text())
    return read_windows(evloom.folder / "tracks.jsonl"), stats["nodes"]["track"]["busy_seconds"]


def main() -> bool:
    good = True
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        for name, kind in KINDS.items():
            rows: dict[str, list[list[float]]] = {}
            for seed in SEEDS:
                truth, found = scene(kind, seed)
                results = {
                    "evloom": by_evloom(evloom, found),
                    "evloom, as if live": by_evloom(evloom, found, "track.look_ahead=false"),
                    **{peer: by_peer(found, settings) for peer, settings in PEERS.items()},
                }
                for who, (tracked, seconds) in results.items():
                    scores = peer_scores(truth, tracked)
                    row = [scores["idf1"], scores["mota"], scores["id_switches"]]
                    rows.setdefault(who, []).append([*row, seconds / len(found) * 1e6])
            means = {who: np.mean(values, 0) for who, values in rows.items()}
            print(f"{name:24}{'IDF1':>8}{'MOTA':>8}{'switches':>10}{'us/window':>11}")
            for who, (idf1, mota, switches, each) in means.items():
                print(f"  {who:22}{idf1:8.3f}{mota:8.3f}{switches:10.1f}{each:11.1f}")
            good &= all(means["evloom"][0] >= means[peer][0] for peer in PEERS)
    return good


if __name__ == "__main__":
    sys.exit(not main())
