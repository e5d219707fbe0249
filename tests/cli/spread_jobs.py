"""Detection and grafting as small jobs, for running in many ways."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detector_files import DETECT, ORACLE, in_a_row, write_dat
from paired_files import drifting, write_teacher, write_video
from program import ROOT
from safetensors.numpy import load_file, save_file

EXAMPLES = ROOT / "examples" / "hosts"
GRAFT = [ROOT / "graphs/nga_train.json", "input=clip.y4m", "teacher=teacher.cfg", "steps=4"]
GRAFT += ["batch=2", "crop=64x32", "validate=2"]


@dataclass(frozen=True)
class Job:
    call: list[object]
    placement: Path
    outputs: list[str]

    def processes(self) -> list[Any]:
        return list(json.loads(self.placement.read_text())["processes"].values())

    def take_results(self, folder: Path) -> list[bytes]:
        results = [(folder / name).read_bytes() for name in self.outputs]
        for name in self.outputs:
            (folder / name).unlink()
        return results


JOBS = {
    "detection": Job(
        [DETECT, "input=in.dat", "weights=w.safetensors", "decode.confidence=0.001"],
        EXAMPLES / "detect.json",
        ["boxes.jsonl"],
    ),
    "grafting": Job(
        [*GRAFT],
        EXAMPLES / "graft.json",
        [f"graft.safetensors{ending}" for ending in ("", ".checkpoint", ".log.csv", ".html")],
    ),
}


def write_inputs(folder: Path) -> None:
    values = load_file(ORACLE / "values.safetensors")
    write_dat(folder / "in.dat", in_a_row([values["events.0.0"], values["events.0.1"]] * 2), 96, 64)
    save_file(load_file(ORACLE / "weights.safetensors"), folder / "w.safetensors")
    write_teacher(folder)
    write_video(folder / "clip.y4m", drifting(8, 150, 100))
