"""The guides' commands, in their order, on stand-ins for the files that a reader brings.

Training is cut to two steps. Pages with tests of their own elsewhere are not repeated here.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import ros_files
import stereo
from coco_files import write_album
from labelled import write_blocks
from paired_files import drifting, write_digits, write_teacher, write_video
from program import PROGRAM, ROOT, Evloom

GUIDES = """
    augmenting boxes detecting formats grafting hybrid networks own-classes robots simulating
    subsampling tracking training
"""
PAGES = ["README.md", *(f"docs/{name}.md" for name in GUIDES.split())]
SHORTER = {
    "hybrid_train": "steps=2 batch=2 data.validation=2",
    "detect_train": "steps=2 batch=2 data.validation=2",
    "hybrid_eval": "data.size=32x32",
    "nga_train": "steps=2",
}
NEEDS_DOWNLOADS = re.compile(r"gen[14]")


def commands_of(page: str) -> list[str]:
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if "evloom " in line and not NEEDS_DOWNLOADS.search(line)]


def shortened(command: str) -> str:
    for graph, settings in SHORTER.items():
        if graph in command:
            for setting in settings.split():
                command = re.sub(rf" {setting.split('=')[0]}=\S+", "", command) + " " + setting
    return command


def bring_files(evloom: Evloom, page: str) -> None:
    folder = evloom.folder
    (folder / "build").mkdir()
    (folder / "build/evloom").symlink_to(PROGRAM)
    shutil.copy(ROOT / "models/demo.safetensors", folder / "model.safetensors")
    evloom("run", "simulate", "output=street.raw", "camera.size=96x64", "camera.duration=2.1s")
    if page.endswith("robots.md"):
        ros_files.write_drive(folder / "drive")
        stereo.write_pair(evloom)
        (folder / "calib.txt").write_text("90 90 48 32 -0.2 0.05 0 0 0")
        cv2.imwrite(str(folder / "road.png"), np.tri(64, 96, dtype=np.uint8))
    if page.endswith("own-classes.md"):
        write_album(folder / "photos")
        write_blocks(folder / "recordings", scenes=3)
    if page.endswith("grafting.md"):
        for suffix in (".cfg", ".weights"):
            shutil.copy(write_teacher(folder).with_suffix(suffix), folder / f"yolo{suffix}")
        video = write_video(folder / "clip.y4m", drifting(24, 96, 64))
        for name in ("drive.mp4", "other.mp4"):
            subprocess.run(["ffmpeg", "-v", "error", "-i", video, folder / name], check=True)
        evloom("convert", video, "street.aedat4")
        write_digits(folder, "n-mnist")


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_guide(evloom: Evloom, tmp_path: Path, page: str) -> None:
    bring_files(evloom, page)
    assert commands_of(page)
    for command in commands_of(page):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", shortened(command)],
            cwd=tmp_path,
            env={**os.environ, "PATH": f"{tmp_path}/build:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        for output in re.findall(r"\boutput=(\S+)", command):
            assert (tmp_path / output).stat().st_size
