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

from paired_files import drifting, write_teacher, write_video
from program import Evloom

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
]
CONVERSIONS = [
    "clip.y4m clip.raw",
    "scene.raw out.npy hot_pixels background_activity time_range:end=4s crop:width=200 polarity",
    "scene.raw out.npy count_image",
    "scene.raw out.npy time_surface",
    "scene.raw out.npy voxel_grid",
]
# They wait for another program, so their busy time says nothing.
ELSEWHERE = {
    "program_source program_sink zmq_source zmq_sink": "timed by bench_interfaces.py",
    "subsample_python": "timed by bench_subsampling.py",
    "viewer": "not timed; it draws as picture_writer does, and then waits for the screen",
}


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        write_teacher(evloom.folder)
        write_video(evloom.folder / "clip.y4m", drifting(40, 320, 240))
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
