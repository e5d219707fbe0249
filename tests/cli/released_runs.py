"""The commands that a release and today's program both run on the release's stored files."""

from pathlib import Path

from paired_files import drifting, write_teacher, write_video

FORMATS = ["csv", "npy", "raw", "dat", "aedat4", "h5"]
HYBRID_TRAINING = ["run", "hybrid_train", "data=scene.raw", "width=4", "batch=2", "report="]
# Each saves an array as "{}".
RUNS = {
    "detector": "run hybrid_detect input=scene.raw weights=hybrid.safetensors --tap head.s16={}",
    "classifier": "run classify_eval data=simulated weights=classifier.safetensors --tap resnet={}",
    "graft": "run nga_detect input=clip.y4m teacher=teacher.cfg weights=graft.safetensors "
    "--tap graft={}",
    "plugin": "convert short.raw {} mine --plugin mine/mine.so",
}


def write_graft_inputs(folder: Path) -> list[Path]:
    teacher = write_teacher(folder)
    video = write_video(folder / "clip.y4m", drifting(6, 64, 64))
    return [teacher, teacher.with_suffix(".weights"), video]
