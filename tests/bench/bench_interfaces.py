"""Each command and the C library, on a short recording and a long one.

A command stands beside a script that does its job, each a whole process. The library stands beside
NumPy, with its import left out. The last part checks time and memory at ten times the size.
"""

import json
import shlex
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from expelliarmus import Wizard

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "cli"))

from program import PROGRAM, ROOT, Evloom  # noqa: E402

SIZE, WINDOW_US = (640, 480), 50_000
RECORDINGS = {"short": "200ms", "medium": "1s", "long": "10s"}
STAGES: list[dict[str, object]] = [
    {"type": "subsample_random", "keep": 0.25},
    {"type": "count_image"},
]

READ = "from expelliarmus import Wizard; events = Wizard('evt3').read('{0}')"
STREAM = "import faery; stream = faery.events_stream_from_file('{0}')"
RENDER = (
    ".regularize(frequency_hz=20).render(decay='window', tau='00:00:00.050000', "
    "colormap=faery.colormaps.starry_night).to_file('peer.mp4')"
)
SCRIPTS = {
    "info {0}": READ + "; print(len(events), events['p'].sum(), events['t'][[0, -1]])",
    "convert {0} out.npy": READ + "; import numpy; numpy.save('peer.npy', events)",
    "convert {0} out.csv": STREAM + ".to_file('peer.csv')",
    "convert {0} out.aedat4": STREAM + ".to_file('peer.aedat4')",
    "convert {0} out.mp4 window=50ms": STREAM + RENDER,
}
WITHOUT_PEERS = [
    "--version",
    "nodes",
    "layers resnet34",
    "draw hybrid_detect",
    "check hybrid_detect input=short.raw weights=demo",
    "sweep quick --list",
    "new mine{0}",
    "keys key{0}",
]
GROWING = [
    "info {0}",
    "convert {0} out.aedat4",
    "convert {0} out.raw subsample_density:keep=0.1",
    "convert {0} out.mp4 window=50ms",
    "run hybrid_detect input={0} weights=demo",
]


def shortest(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


def compare(job: str, ours: float, theirs: float) -> bool:
    met = theirs >= 2 * ours
    print(f"{job}: {ours * 1e3:.1f} ms, peer {theirs * 1e3:.1f}; {theirs / ours:.1f}x", end="")
    print("" if met else ", under the target of 2x", flush=True)
    return met


def commands(evloom: Evloom, name: str) -> list[bool]:
    def script(text: str) -> None:
        subprocess.run(
            [sys.executable, "-c", text], cwd=evloom.folder, capture_output=True, check=True
        )

    return [
        compare(
            command.format(name),
            shortest(partial(evloom, *command.format(name).split())),
            shortest(partial(script, peer.format(name))),
        )
        for command, peer in SCRIPTS.items()
    ]


def by_numpy(events: Any) -> None:
    """The job of STAGES."""
    kept = events[np.random.default_rng(0).random(len(events), np.float32) < 0.25]
    cells = (kept["p"] * np.int64(SIZE[1]) + kept["y"]) * SIZE[0] + kept["x"]
    ends = np.searchsorted(kept["t"], np.arange(kept["t"][0], kept["t"][-1], WINDOW_US)[1:])
    for window in np.split(cells, ends):
        np.bincount(window, minlength=2 * SIZE[0] * SIZE[1]).astype(np.float32)


def build_embedded(folder: Path) -> Path:
    build = PROGRAM.parent.relative_to(ROOT)
    subprocess.run(["make", "-sC", ROOT, f"BUILD={build}", f"{build}/libevloom.so"], check=True)
    flags = ["-O2", "-D_GNU_SOURCE", f"-I{ROOT}/core", f"-I{ROOT}/core/include"]
    library = PROGRAM.with_name("libevloom.so")
    subprocess.run(
        [
            "cc",
            *flags,
            TESTS / "bench/embedded.c",
            library,
            "-o",
            folder / "embedded",
            f"-Wl,-rpath,{folder}",
        ],
        check=True,
    )
    name = (
        subprocess.check_output(["objdump", "-p", library], text=True).split("SONAME")[1].split()[0]
    )
    (folder / name).symlink_to(library)
    return folder / "embedded"


def library(evloom: Evloom, embedded: Path, name: str) -> bool:
    path = evloom.folder / name
    events = Wizard("evt3").read(path)
    columns = [
        events[key].astype(kind) for key, kind in zip("txyp", ["i8", "u2", "u2", "u1"], strict=True)
    ]
    (evloom.folder / "columns").write_bytes(b"".join(column.tobytes() for column in columns))
    nodes = [{"type": "program_source"}, *STAGES, {"type": "program_sink"}]
    graph = evloom.graph(
        {"nodes": dict(zip("abcd", nodes, strict=True)), "edges": ["a -> b -> c -> d"]}
    )
    call = [str(part) for part in (embedded, graph, evloom.folder / "columns", *SIZE)]
    in_c = min(float(subprocess.check_output(call).split()[0]) for _ in range(3))
    job = f"thinning and counting {len(events):,} events, pushed from C"
    return compare(job, in_c, shortest(partial(by_numpy, events)))


def growth(evloom: Evloom, command: str) -> bool:
    def cost(name: str) -> tuple[float, float]:
        timed = ["/usr/bin/time", "-f", "%e %M", "-o", "cost", str(PROGRAM)]
        subprocess.run(
            [*timed, *shlex.split(command.format(name))],
            cwd=evloom.folder,
            capture_output=True,
            check=True,
        )
        seconds, kilobytes = (evloom.folder / "cost").read_text().split()
        return float(seconds), int(kilobytes) / 1000

    (seconds, memory), (longer, larger) = cost("medium.raw"), cost("long.raw")
    met = longer <= 12 * max(seconds, 0.02) and larger <= max(1.25 * memory, memory + 20)
    print(f"{command.format('REC')}: {seconds:.2f} s, {memory:.0f} MB; ten times as long", end=" ")
    print(f"{longer:.2f} s, {larger:.0f} MB{'' if met else ', which grows too fast'}", flush=True)
    return met


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        evloom, met = Evloom(Path(folder)), []
        for name, duration in RECORDINGS.items():
            camera = ["camera.size={}x{}".format(*SIZE), f"camera.duration={duration}", "seed=11"]
            evloom("run", "simulate", f"output={name}.raw", *camera)
            facts = json.loads(evloom("info", f"{name}.raw", "--json").stdout)
            print(f"{name}.raw has {facts['events']:,} events")
        for command in WITHOUT_PEERS:
            calls = [partial(evloom, *command.format(turn).split()) for turn in range(3)]
            seconds = min(timeit.timeit(call, number=1) for call in calls)
            print(f"{command.format('')}: {seconds * 1e3:.1f} ms")
        embedded = build_embedded(evloom.folder)
        for name in ("short.raw", "long.raw"):
            met += [*commands(evloom, name), library(evloom, embedded, name)]
        met += [growth(evloom, command) for command in GROWING]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
