"""Follows a page of the manual as its reader would, but trains for only a step or two."""

import os
import re
import subprocess

from program import PROGRAM, ROOT, Evloom

# For commands that match, these settings are added, and replace those of the same names.
SHORTER = {
    r"(hybrid|detect)_train ": "steps=2 batch=2 data.validation=2",
    r"hybrid_train data=simulated": "data.size=64x64",
    r"hybrid_train_gen": "steps=1 width=8 batch=2 sequence=2",
    r"hybrid_eval data=simulated": "data.size=32x32",
    r"hybrid_eval data=gen": "sequence=2",
    r"nga_train": "steps=2",
    r"classify_train": "steps=1 batch=2",
    r"run (simulate|demo)": "camera.duration=0.3s",
}
# These install or download, or need an installed copy. test_installing.py has their like.
NOT_RUN = re.compile(
    r"make( [a-z]+)? *(#|$)|sudo |pip install|hf download|cc .*pkg-config|\./detect "
)


def commands_of(page: str) -> list[str]:
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line.partition("  #")[0].strip() for line in lines if not NOT_RUN.match(line)]


def save_examples(evloom: Evloom, page: str) -> None:
    """Those that the page introduces with "as `NAME`:"."""
    example = r" as\s`([\w.]+)`:\n\n```\w+\n(.*?)```"
    for name, text in re.findall(example, (ROOT / page).read_text(), re.DOTALL):
        (evloom.folder / name).write_text(text)


def shortened(command: str) -> str:
    for pattern, settings in SHORTER.items():
        if re.search(pattern, command):
            for setting in settings.split():
                command = re.sub(rf" {setting.split('=')[0]}=\S+", "", command) + " " + setting
    return command


def follow(evloom: Evloom, command: str) -> None:
    """Asserts that it succeeds and writes its output. Programs in the folder's bin/ come first."""
    path = [str(evloom.folder / "bin"), str(PROGRAM.parent), os.environ["PATH"]]
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", shortened(command)],
        cwd=evloom.folder,
        env={**os.environ, "PATH": os.pathsep.join(path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    for output in re.findall(r"\boutput=([^-\s]\S*)", command):
        assert (evloom.folder / output).stat().st_size
