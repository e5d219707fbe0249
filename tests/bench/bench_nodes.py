"""Every node type's time for a message, and its share of the shipped pipeline that it works in.

Those that do the work stand beside their peers in the other scripts. This one shows that the rest
cost little, and names any type that it has not met.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "oracle"))

import numpy as np
import stereo
from paired_files import drifting, write_teacher, write_video
from program import Evloom
from ros_files import write_drive

SCENE = "input=scene.raw"
GRAPHS = [
    "simulate output=scene.raw camera.size=304x240",
    "simulate output=scene.mp4 camera.duration=1s labels=truth.jsonl",
    "track input=truth.jsonl labels=truth.jsonl sensor=304x240",
    f"hybrid_detect {SCENE} weights=demo",
    f"detect {SCENE}",
    f"detect {SCENE} model=spiking",
    "detect_train data=simulated steps=5 data.validation=8",
    "hybrid_train data=simulated steps=10",
    f"subsample_compare {SCENE} keep=0.1 output=compare.png",
    "classify_train data=simulated steps=50",
    "darknet_detect input=clip.y4m model=teacher.cfg",
    "nga_train input=clip.y4m teacher=teacher.cfg steps=20",
    "stereo left=left.raw right=right.raw calibration=camchain.yaml",
    "run_network model=teacher.cfg input=frames.npy output=features.npy",
    "drawing.json",
]
CONVERSIONS = [
    "clip.y4m clip.raw",
    "scene.raw out.raw hot_pixels background_activity time_range:end=4s crop:width=200 polarity",
    "scene.raw out.npy count_image",
    "scene.raw out.npy time_surface",
    "scene.raw out.npy voxel_grid",
    "drive out.npy trigger_windows count_image",
    "drive out.npy frame_windows count_image",
    "drive imu.csv imu",
]
DRAWING = {
    "nodes": {
        "read": {"type": "event_reader", "path": "scene.raw"},
        "volume": {"type": "event_volume", "slices": 3},
        "heat": {"type": "heatmap_writer", "path": "heat.png"},
        "frames": {"type": "tensor_frame"},
    },
    "edges": ["read -> volume -> heat", "volume -> frames"],
}
ELSEWHERE = {
    "flip rotate transpose downscale undistort mask merge refractory_filter flicker_filter "
    "random_flip random_shift random_crop spatial_jitter time_jitter time_reversal uniform_noise "
    "drop_events drop_pixels drop_by_time drop_by_area": "timed by bench_transforms.py",
    # These wait for another program, so their busy time says nothing.
    "program_source program_sink zmq_source zmq_sink": "timed by bench_interfaces.py",
    "subsample_python": "timed by bench_subsampling.py",
    "viewer": "not timed; it draws as picture_writer does, and then waits for the screen",
}


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        write_teacher(evloom.folder)
        write_video(evloom.folder / "clip.y4m", drifting(40, 320, 240))
        np.save(evloom.folder / "frames.npy", np.ones((20, 3, 240, 320), np.float32))
        stereo.write_pair(evloom)
        write_drive(evloom.folder / "drive")
        evloom.graph(DRAWING, "drawing.json")
        unmet = set(re.findall(r"^\w+", evloom("nodes").stdout, re.MULTILINE))
        unmet -= set(" ".join(ELSEWHERE).split())
        commands = [f"run {graph}" for graph in GRAPHS] + [f"convert {way}" for way in CONVERSIONS]
        for command in commands:
            evloom(*command.split(), "--threads=1", "--stats", "stats.json")
            nodes = json.loads((evloom.folder / "stats.json").read_text())["nodes"].values()
            total = sum(node["busy_seconds"] for node in nodes)
            print(command)
            for node in sorted(nodes, key=lambda node: -node["busy_seconds"]):
                if node["type"] in unmet:
                    unmet.remove(node["type"])
                    each = node["busy_seconds"] / max(node["messages"], 1)
                    share = node["busy_seconds"] / total
                    print(f"  {node['type']:24}{each * 1e6:10.0f} us{share:7.1%}")
    for names, where in ELSEWHERE.items():
        print(f"{names}: {where}")
    if unmet:
        print("not timed:", *sorted(unmet))
    return not unmet


if __name__ == "__main__":
    sys.exit(not main())
