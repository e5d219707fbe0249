"""Calling the program under test."""

import json
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("EVLOOM", ROOT / "build" / "evloom")).resolve()


def build_plugin(path: Path, *sources: Path) -> Path:
    """Compiles node types against the public header alone."""
    flags = ["-shared", "-fPIC", "-O1", f"-I{ROOT}/core/include"]
    subprocess.run(["gcc", *flags, *sources, "-o", path, "-lm"], check=True)
    return path


def unfinished_sizes(folder: Path) -> list[int]:
    """Of the outputs that any process is writing there. They have no names yet, or hidden ones."""
    sizes = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                if os.readlink(link).startswith((f"{folder}/#", f"{folder}/.")):
                    sizes.append(link.stat().st_size)
    return sizes


@dataclass(frozen=True)
class Result:
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode()


@dataclass(frozen=True)
class Evloom:
    folder: Path

    def __call__(
        self,
        *arguments: object,
        status: int = 0,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float = 300,
    ) -> Result:
        """Runs the program to its end, and asserts its exit status."""
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            input=stdin,
            env={**os.environ, **(env or {})},
            capture_output=True,
            timeout=timeout,
            check=False,
        )
        stderr = done.stderr.decode(errors="replace")
        assert done.returncode == status, f"exit status {done.returncode}\n{stderr}"
        assert "Sanitizer" not in stderr, stderr
        assert "runtime error:" not in stderr, stderr
        return Result(done.stdout, stderr)

    def start(self, *arguments: object, **options: Any) -> "subprocess.Popen[bytes]":
        """Starts the program; `options` are those of Popen."""
        return subprocess.Popen([PROGRAM, *map(str, arguments)], cwd=self.folder, **options)

    def graph(self, graph: Mapping[str, Any], name: str = "graph.json") -> Path:
        """Writes a graph file."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(graph, indent=2))
        return path
