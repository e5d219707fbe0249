"""`evloom sweep`: which runs it makes, what it keeps, and what it reports."""

import csv
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from html.parser import HTMLParser
from itertools import product
from pathlib import Path
from typing import Any

import jsonschema
import numpy as np
import pytest
from program import PROGRAM, ROOT, Evloom, build_plugin
from scipy import stats

SCHEMA = json.loads((ROOT / "schemas/sweep.schema.json").read_text())
BASE = {"graph": "graph.json", "plugins": ["probe.so"]}
X = {"parameters": {"x": {"default": 1}}}
THREE = {"grid": {"x": [1, 2, 3]}}
GATED = {**THREE, "with": {"probe.gate": "gate"}}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_plugin(tmp_path_factory.mktemp("probe") / "probe.so", ROOT / "tests/sweep/probe.c")


@pytest.fixture(autouse=True)
def _graph(evloom: Evloom, plugin: Path) -> None:
    shutil.copy(plugin, evloom.folder)
    evloom.graph({"nodes": {"probe": {"type": "sweep_probe", "x": "${x}"}}, **X}, "part.json")
    evloom.graph({"nodes": {"part": {"include": "part.json", "with": {"x": "${x}"}}}, **X})


def write(evloom: Evloom, **keys: Any) -> None:
    jsonschema.validate({**BASE, **keys}, SCHEMA)
    evloom.graph({**BASE, **keys}, "s.json")


def made(evloom: Evloom, *arguments: object, status: int = 0) -> int:
    """Sweeps, and tells how many runs that took."""
    said = evloom("sweep", "s.json", *arguments, status=status).stderr
    return len(re.findall(r"^\[\d+/\d+\]", said, re.MULTILINE))


def rows(evloom: Evloom, folder: str = "s-results") -> list[dict[str, str]]:
    with (evloom.folder / folder / "results.csv").open(newline="") as table:
        return list(csv.DictReader(table))


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.text = ""
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}
        self.text += "|" if tag == "td" else ""

    def handle_data(self, data: str) -> None:
        self.text += data


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_gated(evloom: Evloom) -> "tuple[subprocess.Popen[bytes], int]":
    """A sweep that has finished two runs and is in the third, and the process of that."""
    write(evloom, **GATED)
    sweep = evloom.start("sweep", "s.json", "--jobs=1", start_new_session=True)
    children = Path(f"/proc/{sweep.pid}/task/{sweep.pid}/children")
    until(lambda: len(list(evloom.folder.glob("s-results/runs/*/log"))) == 3)
    until(children.read_text)
    return sweep, int(children.read_text())


def test_every_point_of_the_grid_runs_with_every_seed(evloom: Evloom) -> None:
    write(evloom, grid={"x": [1, 2], "probe.y": [-1, 0.5]}, seeds=2)
    assert made(evloom) == 8
    table = rows(evloom)
    found = [(row["x"], row["y"], row["seed"]) for row in table]
    assert found == list(product("12", ["-1", "0.5"], "01"))
    assert {row["probe.y"] for row in table} == {"-1", "0.5"}
    alone = evloom("run", "graph.json", "seed=1", "--plugin=probe.so").stderr
    assert f"lot: {float(table[1]['lot']):.6g}" in alone
    assert made(evloom) == 0
    assert rows(evloom) == table
    assert made(evloom, "x=2,7", "seeds=3") == 8
    assert Page(evloom.folder / "s-results/report.html").tags.count("circle") == 12


def test_nauc_and_its_spread_over_seeds(evloom: Evloom) -> None:
    events = [28864, 9602, 3204, 1439, 635, 285]
    published = {"x": "${level}", "probe.y": [0.8706, 0.8352, 0.7518, 0.6412, 0.5184, 0.4253]}
    drawn = {"x": [e / 2 for e in events], "probe.y": {"uniform": [0.25, 0.75]}}
    report = {"metrics": "y", "against": "x"}
    write(evloom, levels=events, methods={"a": published, "b": drawn}, seeds=2, report=report)
    made(evloom)
    table = rows(evloom)
    assert float(table[0]["nauc"]) == pytest.approx(0.6972, abs=5e-5)
    x, y = (np.array([float(row[key]) for row in table[12:]]).reshape(6, 2)[::-1] for key in "xy")
    assert len(set(y.flat)) == 12
    assert y.min() >= 0.25 and y.max() <= 0.75
    areas = np.trapezoid(y, np.log(x), axis=0) / np.log(x[-1] / x[0])
    slices = np.linspace(np.log(285), np.log(14432), 100_000)
    shared = np.array([np.interp(slices, np.log(x[:, i]), y[:, i]).mean() for i in range(2)])
    cells = "".join(f"|{area.mean():.3f} ± {area.std():.3f}" for area in (areas, shared))
    assert f"|b{cells}|" in Page(evloom.folder / "s-results/report.html").text


def test_curves_are_ranked_and_their_gaps_are_shown(evloom: Evloom) -> None:
    methods = {
        "low": {"x": "${level}", "probe.y": 0.25},
        "broken": {"x": "${level}", "probe.label": ["a", "fail", "a"]},
        "emptied": {"x": [100, 10, 0], "probe.y": [0.5, 0.5, 0]},
        "high": {"x": "${level}", "probe.y": [1, 0.5, 0]},
        "plain": {},
    }
    write(evloom, levels=[100, 10, 1], methods=methods, report={"metrics": "y", "against": "x"})
    said = evloom("sweep", "s.json", status=1).stderr
    assert [" ".join(line.split()) for line in said.split("\n\n")[1].splitlines()[2:]] == [
        "0.750 0.500 high",
        "0.500 0.500 emptied (2 of 3 levels)",
        "0.250 0.250 low",
        "- - broken (0 of 1 seeds)",
    ]
    assert "cover x from 10 to 100" in said
    page = Page(evloom.folder / "s-results/report.html").text
    assert re.search(r"\|high\|0.500\|0.750.*\|emptied\(2 of 3 levels\).*\|low\|0.250", page, re.S)
    assert [rows(evloom)[9][title] for title in ("nauc", "nauc_shared")] == ["0.5", "0.75"]
    write(evloom, methods={"plain": {}}, report={"metrics": "y", "against": "only curves have it"})
    assert "nAUC" not in evloom("sweep", "s.json").stderr


def test_the_verdict_has_an_interval_over_seeds_and_samples(evloom: Evloom) -> None:
    def around(middle: float) -> dict[str, Any]:
        return {"x": "${level}", "probe.y": {"uniform": [middle - middle / 20, middle + 0.01]}}

    methods = {
        "low": around(0.2),
        "near": {"x": "${level}", "probe.y": 0.501},
        "high": around(0.8),
        "mine": around(0.5),
    }
    methods |= {"short": {"x": [100, 0]}, "all": {"probe.y": 0.875}}
    report = {"metrics": "y", "against": "x", "baselines": "low,near,h*,short", "reference": "all"}
    write(evloom, levels=[100, 1], methods=methods, seeds=3, report=report)
    for jackknife, over in ((True, "3 seeds and the test samples"), (False, "3 seeds alone")):
        last = evloom("sweep", "s.json", f"probe.jackknife={jackknife}".lower()).stdout
        y = np.array([float(row["y"]) for row in rows(evloom)[:24]]).reshape(4, 2, 3).mean(1)
        cells = []
        for difference in y[3] - y[:3]:
            groups = difference.mean() * (0.98 + 0.01 * np.arange(5))
            variances = np.array([stats.sem(difference) ** 2, 4 * groups.var() * jackknife])
            degrees = variances.sum() ** 2 / (variances**2 / [2, 4]).sum()
            margin = stats.t.ppf(0.975, degrees) * np.sqrt(variances.sum())
            cells.append(f"({difference.mean():+.3f} +- {margin:.3f})")
        assert last.splitlines()[-1] == (
            "mine beats low {}; ties with near {}; loses to high {}; ".format(*cells)
            + "cannot be compared with short. "
            + f"Differences in the nAUC of y, with 95% intervals over {over}."
        )
        assert not any("group" in title for title in rows(evloom)[0])
    path = evloom.folder / "s-results/report.html"
    assert "mine beats low; ties with near; loses to high;" in Page(path).text
    assert "all: 0.875" in Page(path).text
    assert re.findall(r'<g class="strong[^>]*><title>(\w+)', path.read_text()) == ["mine"]
    assert "needs" in evloom("sweep", "s.json", "seeds=1").stdout.splitlines()[-1]


def test_warnings_reach_the_reader_even_from_kept_runs(evloom: Evloom) -> None:
    write(evloom, grid={"x": [1, 2.5, 30], "probe.label": ["quiet", "warn"]})
    told = "x=1, probe.label=warn, seed 0 and 2 more runs: probe: x is <1>"
    for _ in range(2):
        assert re.findall("warning: (.*)", evloom("sweep", "s.json").stderr) == [told]
    assert told in Page(evloom.folder / "s-results/report.html").text


def test_no_two_columns_have_one_title(evloom: Evloom) -> None:
    stages = {"probe": {"graph": "graph.json"}, "last": {"graph": "graph.json"}}
    grid = {"x": [7], "probe.y": [2], "probe.label": ["seed"]}
    evloom.graph({"plugins": ["probe.so"], "stages": stages, "grid": grid}, "s.json")
    made(evloom)
    titles = (evloom.folder / "s-results/results.csv").read_text().split("\n")[0].split(",")
    assert len(set(titles)) == len(titles)
    assert {"x", "last.x", "y", "probe.y", "probe.y (metric)", "seed", "last.seed"} < set(titles)


def test_a_model_that_only_the_weights_name_counts(evloom: Evloom) -> None:
    model = Path(shutil.copy(ROOT / "models/small.json", evloom.folder))
    settings = ["data=simulated", "model=small.json", "steps=1", "batch=2", "validate=0"]
    evloom("run", "classify_train", *settings)
    write(evloom, graph="classify_eval")
    listing = ["sweep", "s.json", "data=simulated", "weights=classifier.safetensors", "--list"]
    before = evloom(*listing).stdout
    model.write_text(model.read_text() + "\n")
    assert evloom(*listing).stdout != before


def test_draws_cover_their_range_whatever_else_is_swept(evloom: Evloom) -> None:
    write(evloom, methods={"a": {}, "b": {"x": 3, "probe.y": {"below": "x"}}}, seeds=30)
    both, alone = (evloom("sweep", "s.json", "--list", f"methods={m}").stdout for m in "*b")
    assert set(re.findall(r"probe.y=(.*)", alone)) == set("012")
    assert set(alone.splitlines()) < set(both.splitlines())


@pytest.mark.parametrize(
    ("reads", "changed", "counts"),
    [
        ("data", "data/inner/a.bin", True),
        ("data", "data/new.bin", True),
        ("data", "other.txt", False),
        ("street_td.dat", "street_td.dat", True),
        ("street_td.dat", "street_bbox.npy", True),
        ("yolo.cfg", "yolo.weights", True),
        ("yolo.cfg", "coco.names", True),
        ("mine.py", "deeper.py", True),
        ("mine.py", "package/inner.py", True),
        ("mine.py", "unrelated.py", False),
        ("mine.py", "learnt.npy", True),
        ("mine.py", "learnt.txt", False),
        ("data", "table.npy", True),
    ],
)
def test_what_a_run_reads_decides_whether_it_is_kept(
    evloom: Evloom, reads: str, changed: str, counts: bool
) -> None:
    names = "data/inner/a.bin street_td.dat yolo.cfg yolo.weights deeper.py table.npy"
    files = dict.fromkeys([*names.split(), "package/inner.py"], "1")
    for name, text in {
        **files,
        "mine.py": "import aid",
        "aid.py": "import deeper, package; load('learnt.npy')",
    }.items():
        (evloom.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (evloom.folder / name).write_text(text)
    (evloom.folder / "data/inner/loop").symlink_to("..")
    write(evloom, depends=["table.npy"], **{"with": {"probe.reads": reads}})
    before = evloom("sweep", "s.json", "--list").stdout
    path = evloom.folder / changed
    times = (path.stat().st_atime_ns, path.stat().st_mtime_ns) if path.exists() else (0, 0)
    path.write_text("2")
    os.utime(path, ns=times)
    assert (evloom("sweep", "s.json", "--list").stdout != before) == counts


def test_a_changed_part_plugin_or_program_is_run_again(evloom: Evloom) -> None:
    write(evloom)
    assert made(evloom) == 1
    part = evloom.folder / "part.json"
    part.write_text(part.read_text().replace('"type"', '"y": 5, "type"'))
    assert (made(evloom), rows(evloom)[0]["y"]) == (1, "5")
    with (evloom.folder / "probe.so").open("ab") as file:
        file.write(b"\0")
    assert made(evloom) == 1
    build_plugin(evloom.folder / "unused.so", ROOT / "examples/subsampler/refractory.c")
    said = evloom("sweep", "s.json", "--plugin=unused.so", "--plugin=probe.so").stderr
    assert "0 to make" in said
    assert re.findall(r"no run uses a node type of (\S+);", said) == ["unused.so"]
    copy = Path(shutil.copy(PROGRAM, evloom.folder))
    for ending, status in ((b"", b"finished"), (b"\0", b"pending")):
        with copy.open("ab") as file:
            file.write(ending)
        listed = subprocess.check_output([copy, "sweep", "s.json", "--list"], cwd=evloom.folder)
        assert listed.startswith(status)


def test_a_file_that_a_plugin_opens_by_itself_counts(evloom: Evloom) -> None:
    write(evloom, grid={"probe.opens": ["table", None]})
    assert (made(evloom), made(evloom)) == (2, 0)
    for text in "ab":
        (evloom.folder / "table").write_text(text)
        assert (made(evloom), rows(evloom)[0]["byte"]) == (1, str(ord(text)))
    (evloom.folder / "table").touch()
    assert made(evloom) == 0
    assert "pending" in evloom("sweep", "s.json", "--list", env={"EVLOOM_ISA": "baseline"}).stdout


def test_a_file_that_changes_under_a_run_fails_it(evloom: Evloom) -> None:
    table = evloom.folder / "table"
    table.write_text("a")
    write(evloom, **{"with": {"x": 3, "probe.gate": "gate", "probe.opens": "table"}})
    sweep = evloom.start("sweep", "s.json")
    until(lambda: any(b"rtable" in log.read_bytes() for log in evloom.folder.glob("*/*/*/.reads")))
    (began,) = evloom.folder.glob("s-results/runs/*/.began")
    until(lambda: table.write_text("b") and table.stat().st_ctime > began.stat().st_mtime)
    (evloom.folder / "gate").touch()
    assert sweep.wait() == 1
    assert "table has changed" in rows(evloom)[0]["failure"]
    assert made(evloom) == 1


def test_a_plugins_own_library_counts(evloom: Evloom) -> None:
    library = evloom.folder / "libaid.so"
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    build_plugin(
        evloom.folder / "probe.so",
        ROOT / "tests/sweep/probe.c",
        Path("-Wl,--no-as-needed"),
        library,
    )
    write(evloom)
    assert (made(evloom), made(evloom)) == (1, 0)
    library.write_bytes(library.read_bytes() + b"\0")
    assert made(evloom) == 1


def test_whatever_a_script_imports_or_opens_counts(
    evloom: Evloom, monkeypatch: pytest.MonkeyPatch
) -> None:
    files = {"site/lab.py": "LIMIT = 1\n", "tables/1.txt": "1"}
    files["code/mine.py"] = (
        "import sys; sys.path.append('site'); import lab\n"
        "open(f'tables/{lab.LIMIT}.txt').read(); open('notes', 'a').write('.'); open('notes')\n"
        "def subsample(t, x, y, p): return p == 0\n"
    )
    files["set/a/1.csv"] = "t,x,y,p\n1,2,3,0\n"
    for name, text in files.items():
        (evloom.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (evloom.folder / name).write_text(text)
    settings = {"data": "set", "subsampler": "subsample_python", "thin.script": "code/mine.py"}
    write(evloom, graph="subsample_measure", **{"with": settings})
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert made(evloom) == 1

    def status(**variables: str) -> str:
        return evloom("sweep", "s.json", "--list", env=variables).stdout.split()[0]

    for name in ("site/lab.py", "tables/1.txt"):
        (evloom.folder / name).write_text(files[name] + " ")
        assert status() == "pending"
        (evloom.folder / name).write_text(files[name])
    (evloom.folder / "notes").unlink()
    assert status() == "finished"
    assert status(PATH="/usr/bin") == status(PYTHONPATH="elsewhere") == "pending"


def test_the_results_of_0_1_0_stay_whole(evloom: Evloom) -> None:
    old = {".sweep": "", "results.csv": "name\n", "report.html": "<p>", "runs/0a/result.json": "{}"}
    (evloom.folder / "s-results/runs/0a").mkdir(parents=True)
    for name, text in old.items():
        (evloom.folder / "s-results" / name).write_text(text)
    write(evloom)
    assert "is kept in s-results/earlier-" in evloom("sweep", "s.json").stderr
    assert made(evloom) == 0
    (earlier,) = evloom.folder.glob("s-results/earlier-*")
    assert all((earlier / name).read_text() == old[name] for name in ("results.csv", "report.html"))
    assert (evloom.folder / "s-results/runs/0a/result.json").read_text() == "{}"


def test_data_may_move_and_may_hold_the_results(evloom: Evloom) -> None:
    write(evloom)
    (evloom.folder / "a").mkdir()
    assert made(evloom, "probe.reads=a", "output=a/out") == 1
    (evloom.folder / "a").rename(evloom.folder / "b")
    assert made(evloom, "probe.reads=b", "output=b/out") == 0


@pytest.mark.parametrize("spoil", [lambda text: text[:40], lambda text: text.replace("1", "2", 1)])
def test_a_damaged_result_or_another_format_is_run_again(
    evloom: Evloom, spoil: Callable[[str], str]
) -> None:
    write(evloom)
    made(evloom)
    (result,) = evloom.folder.glob("s-results/runs/*/result.json")
    assert json.loads(result.read_text())["format"] == 1
    result.write_text(spoil(result.read_text()))
    assert made(evloom) == 1


def test_a_failed_run_loses_no_other(evloom: Evloom) -> None:
    write(evloom, grid={"probe.label": ["a", "crash", "fail", "b"]})
    assert made(evloom, status=1) == 4
    table = rows(evloom)
    assert [row["status"] for row in table] == ["finished", "failed", "failed", "finished"]
    assert "signal 9" in table[1]["failure"]
    assert "probe: as <it> was told" in Page(evloom.folder / "s-results/report.html").text
    assert made(evloom, status=1) == 2


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_it_goes_on_after_a_kill(evloom: Evloom, stop: signal.Signals) -> None:
    sweep, child = start_gated(evloom)
    (os.kill if stop == signal.SIGKILL else os.killpg)(sweep.pid, stop)
    assert sweep.wait() == (-stop if stop == signal.SIGKILL else 1)
    until(lambda: not Path(f"/proc/{child}/exe").exists())
    (evloom.folder / "gate").touch()
    assert made(evloom) == 1
    assert [row["x"] for row in rows(evloom)] == ["1", "2", "3"]


def test_a_killed_training_resumes_to_the_same_weights(evloom: Evloom, probes: Path) -> None:
    graph = json.loads((ROOT / "examples/trainable/train.json").read_text())
    graph["nodes"]["gate"] = {"type": "sweep_gate"}
    graph["edges"].append("data.truth -> gate")
    evloom.graph({key: value for key, value in graph.items() if key != "plugins"}, "train.json")
    settings = {"train.output": "${run}/w.safetensors", "train.log": "", "train.steps": 300}
    write(evloom, graph="train.json", plugins=[str(probes), "probe.so"], **{"with": settings})
    sweep = evloom.start("sweep", "s.json")
    until(lambda: list(evloom.folder.glob("s-results/runs/*/*.checkpoint")) or sweep.poll())
    sweep.kill()
    sweep.wait()
    (evloom.folder / "gate").touch()
    assert made(evloom) == 1
    made(evloom, "output=unbroken")
    resumed, unbroken = (next(evloom.folder.glob(f"{n}*/runs/*")) for n in ("s-", "unbroken"))
    assert "resuming after step" in (resumed / "log").read_text()
    assert (resumed / "w.safetensors").read_bytes() == (unbroken / "w.safetensors").read_bytes()


def test_a_run_whose_graph_changed_under_it_is_not_kept(evloom: Evloom) -> None:
    sweep, _ = start_gated(evloom)
    part = evloom.folder / "part.json"
    text = part.read_text()
    part.write_text(text.replace('"type"', '"y": 5, "type"'))
    (evloom.folder / "gate").touch()
    assert sweep.wait() == 1
    assert "has changed" in rows(evloom)[2]["failure"]
    part.write_text(text)
    assert made(evloom) == 1


def test_two_sweeps_at_once_make_no_run_twice(evloom: Evloom) -> None:
    first, _ = start_gated(evloom)
    second = evloom.start("sweep", "s.json", stderr=subprocess.PIPE)
    assert second.stderr and b"1 to make" in second.stderr.readline()
    (evloom.folder / "gate").touch()
    second.communicate()
    assert (first.wait(), second.returncode) == (0, 0)
    logs = evloom.folder.glob("s-results/runs/*/log")
    assert [log.read_text().count("$ evloom run") for log in logs] == [1, 1, 1]


def test_runs_share_the_cores(evloom: Evloom) -> None:
    write(evloom, grid={"x": [3, 1]}, **{"with": {"probe.gate": "gate"}})
    sweep = evloom.start("sweep", "s.json", "--threads=4")
    until(lambda: list(evloom.folder.glob("s-results/runs/*/result.json")))
    (evloom.folder / "gate").touch()
    assert sweep.wait() == 0
    assert all("--threads=2" in log.read_text() for log in evloom.folder.glob("s-*/runs/*/log"))


def test_shards_share_the_runs(evloom: Evloom) -> None:
    write(evloom, **THREE)
    script = [ROOT / "examples/slurm/sweep.sbatch", "s.json"]
    slurm = {"SLURM_ARRAY_TASK_ID": "1", "SLURM_ARRAY_TASK_COUNT": "2", "SLURM_CPUS_PER_TASK": "1"}
    slurm |= {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}  # as srun adds
    variables = {**os.environ, **slurm, "EVLOOM": str(PROGRAM)}
    subprocess.run(script, cwd=evloom.folder, env=variables, check=True)
    assert [row["status"] for row in rows(evloom)] == ["pending", "finished", "pending"]
    assert (made(evloom, "--shard=0/2"), made(evloom, "--shard=2/2")) == (2, 0)
    assert {row["status"] for row in rows(evloom)} == {"finished"}


def test_names_stay_text(evloom: Evloom) -> None:
    names = ['<script>alert("x")</script>', "=1+1", "a,b\n'c' & \"d\" onload=", "@x", "-2+3"]
    methods = {name: {"x": "${level}", "probe.label": names[1]} for name in names[:3]}
    methods |= {name: {"probe.label": names[0]} for name in names[3:]}
    report = {"metrics": names[:2], "against": "x", "axis": names[0], "cases": names[0]}
    write(evloom, title=names[0], about=names[0], levels=[1, 2], methods=methods, report=report)
    made(evloom)
    page = Page(evloom.folder / "s-results/report.html")
    assert all(name in page.text for name in names)
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"onload", "src", "href"} & page.attributes
    table = rows(evloom)
    assert {row["name"] for row in table} == {"'" * (n[0] in "=@-") + n for n in names}
    assert not any(
        text.startswith(tuple("=@-+")) for row in table for text in [*row, *row.values()]
    )


def test_commands_are_shown_as_a_shell_takes_them(evloom: Evloom) -> None:
    write(evloom)
    setting = "probe.label=it's $HOME; *"
    made(evloom, setting)
    page = Page(evloom.folder / "s-results/report.html").text
    command = re.findall(r"evloom sweep .*", page)[0]
    assert shlex.split(command)[2:] == ["s.json", setting, "--plugin", "probe.so"]
    (log,) = evloom.folder.glob("s-results/runs/*/log")
    assert shlex.split(log.read_text().splitlines()[0])[-1] == setting


def test_a_stuck_script_does_not_outlive_a_killed_sweep(
    evloom: Evloom, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    (evloom.folder / "stuck.py").write_text(
        "import os, time\n"
        "def subsample(t, x, y, p):\n"
        "    os.symlink(f'/proc/{os.getpid()}/exe', 'running')\n"
        "    time.sleep(200)\n"
    )
    write(evloom, graph="subsample_measure")
    settings = ["data=simulated", "subsampler=subsample_python", "thin.script=stuck.py"]
    sweep = evloom.start("sweep", "s.json", *settings, f"thin.interpreter={sys.executable}")
    running = evloom.folder / "running"
    until(lambda: running.is_symlink() or sweep.poll())
    assert running.exists()
    sweep.kill()
    sweep.wait()
    until(lambda: not running.exists())


def test_a_sweep_behind_a_link_finds_its_files(evloom: Evloom) -> None:
    write(evloom)
    (evloom.folder / "more").mkdir()
    (evloom.folder / "more/t.json").symlink_to("../s.json")
    assert "pending" in evloom("sweep", "more/t.json", "--list").stdout


def test_what_a_replica_reads_counts(evloom: Evloom) -> None:
    model = Path(shutil.copy(ROOT / "models/small.json", evloom.folder))
    nodes = {
        "camera": {"type": "simulated_camera"},
        "grid": {"type": "voxel_grid"},
        "net": {"type": "network", "model": "small.json", "replicas": 2},
    }
    evloom.graph({"nodes": nodes, "edges": ["camera -> grid -> net.features"]})
    write(evloom)
    before = evloom("sweep", "s.json", "--list").stdout
    model.write_text(model.read_text() + "\n")
    assert evloom("sweep", "s.json", "--list").stdout != before


def test_a_sweep_extends_another(evloom: Evloom) -> None:
    parameters = {"name": {"about": "a third method", "default": None}}
    write(evloom, parameters=parameters, methods={"a": {"x": 1}, "b": {"x": 2}, "${name}": {}})
    methods = {"a": None, "b": {"x": 5}, "c": {"grid": {"x": [6, 7]}}}
    evloom.graph({"extends": "../s.json", "methods": methods}, "more/t.json")
    evloom("sweep", "more/t.json")
    assert [row["x"] for row in rows(evloom, "t-results")] == ["5", "6", "7"]
    assert "\tmine, seed 0" in evloom("sweep", "more/t.json", "name=mine", "--list").stdout
    assert "a third method (optional)" in evloom("sweep", "more/t.json", "--help").stdout


@pytest.mark.parametrize(
    ("keys", "arguments", "words"),
    [
        ({"gird": {}}, [], 's.json:6: gird: unknown key "gird"; did you mean "grid"?'),
        ({"graph": None}, [], 'needs either "graph" or "stages"'),
        ({"graph": "absent.json"}, [], "s.json:2: graph: cannot read absent.json"),
        ({"extends": "s.json"}, [], "in a loop"),
        (
            {"grid": {"xx": [1]}},
            [],
            'grid.xx: xx=1: there is no parameter "xx"; expected one of: x',
        ),
        ({"grid": {"probe.y": [1, "one"]}}, [], "s.json:7: grid.probe.y: probe.y=one"),
        ({"grid": {"x": 1}}, [], "expected a list"),
        ({"grid": {"x": [1, 1]}}, [], "listed twice"),
        ({"grid": {"x": []}}, [], "no values"),
        ({"grid": {"seed": [1]}}, [], '"seeds" says how many'),
        ({"grid": {name: list(range(99)) for name in "abcd"}}, [], "limit of 20000 runs"),
        ({"with": {"x": [1]}}, [], 'belongs in "grid"'),
        ({"with": {"probe.writes": "a.csv"}}, [], 'such as "${run}/a.csv"'),
        ({"with": {"probe.reads": "-"}}, [], "reads its inputs many times"),
        ({"levels": [1, 2], "methods": {"a": {"x": [1]}}}, [], "expected 2 values"),
        ({"methods": {"a": {"x": "${level}"}}}, [], 'no "levels"'),
        ({"methods": {"a": {"x": {"uniform": [2, 1]}}}}, [], "[LOW, HIGH]"),
        ({"methods": {"a": {"x": 1}}, **THREE}, [], "a grid sets this too"),
        ({"methods": {"a": {"x": 1}}}, ["x=2"], "set this themselves"),
        ({"methods": {"random": {}}}, ["methods=randm"], 'did you mean "random"?'),
        ({"parameters": {"data": {"about": "a folder"}}}, [], "give data=... (a folder)"),
        ({"methods": {"a": {}, "${x}": {}}, **X}, ["x=a"], 'two methods are called "a"'),
        ({"depends": ["absent"]}, [], "cannot read absent"),
        ({}, ["prob.y=1"], 'no node "prob"; did you mean "probe"?'),
        ({}, ["seeds=0"], "seeds=0"),
        ({}, ["--shard=3/2"], "expected I/N"),
    ],
)
def test_mistakes_are_found_before_any_run(
    evloom: Evloom, keys: dict[str, Any], arguments: list[str], words: str
) -> None:
    evloom.graph({**BASE, **keys}, "s.json")
    assert words in evloom("sweep", "s.json", *arguments, status=2).stderr
    assert not (evloom.folder / "s-results").exists()


def test_a_misspelt_metric_costs_no_run(evloom: Evloom) -> None:
    write(evloom, report={"metrics": "lott"})
    assert 'did you mean "lot"?' in evloom("sweep", "s.json", status=1).stderr
    write(evloom, report={"metrics": "lot"})
    assert made(evloom) == 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("sweeps/*.json")), ids=lambda path: path.stem)
def test_a_shipped_sweep_is_sound(evloom: Evloom, path: Path) -> None:
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    usage = evloom("sweep", path.stem, "--help").stdout
    required = [f"{name}=a.cfg" for name in re.findall(r"  (\w+) .*\(required\)", usage)]
    assert evloom("sweep", path.stem, *required, "seeds=1", "--list").stdout.count("pending") > 5


def test_a_study_with_a_plugin_and_a_script(evloom: Evloom) -> None:
    counts = [10, 30, 60, 100]
    for split, name, count in product(["train", "test"], "ab", counts):
        path = evloom.folder / f"set/{split}/{name}/{count}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        step = 2000 + len(split)  # so that no test sample is a copy of a training sample
        lines = (f"{i * step},{i % 32},{i * 7 % 32},{i % 2}\n" for i in range(count))
        path.write_text("t,x,y,p\n" + "".join(lines))
    (evloom.folder / "even.py").write_text("def subsample(t, x, y, p):\n    return p == 0\n")
    build_plugin(evloom.folder / "mine.so", ROOT / "examples/subsampler/refractory.c")
    own = {"subsampler": "subsample_python", "thin.script": "${here}/even.py"}
    study = {"extends": "n_cars_small", "levels": [1, 0.5], "methods": {"even": own}, "seeds": 1}
    evloom.graph(study, "s.json")
    python = {"PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(ROOT / "python")}
    settings = ["data=set", "steps=1", "batch=2", "mine=refractory", "methods=even,refractory"]
    evloom("sweep", "s.json", *settings, "--plugin=mine.so", env=python)
    whole, half, even = rows(evloom)
    assert float(whole["measure.events_per_sample"]) == pytest.approx(np.mean([30, 60, 100]))
    assert float(even["measure.events_per_sample"]) == pytest.approx(np.mean([15, 30, 50]))
    assert float(whole["measure.events_seen"]) == 4 * sum(counts)
    assert 0 <= float(whole["nauc"]) == float(half["nauc"]) <= 1
    assert float(whole["ns_per_event"]) > 0
    assert 34 * 34 * 8 <= float(whole["measure.state_bytes"]) < 34 * 34 * 8 + 100
    assert (evloom.folder / "s-results" / whole["folder"] / "weights.safetensors").is_file()
    assert not list(evloom.folder.glob("s-results/runs/*/*.checkpoint"))
    result = json.loads((evloom.folder / "s-results" / whole["folder"] / "result.json").read_text())
    assert sum("without group" in name for name in result["stages"][2]["metrics"]) == 8


def test_subsamplers_are_scored_by_detection(evloom: Evloom) -> None:
    scene = ["camera.size=160x120", "camera.duration=0.15s", "labels=a.jsonl"]
    evloom("run", "simulate", "output=a.npy", *scene)
    lines = [json.loads(line) for line in (evloom.folder / "a.jsonl").read_text().splitlines()]
    for line in lines:
        line["boxes"] = [box for box in line["boxes"] if box["name"] == "person"]
    (evloom.folder / "a.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    evloom.graph({"extends": "detection", "levels": [0.5, 0.25], "seeds": 1}, "s.json")
    settings = ["data=a.npy", "mine=subsample_random", "methods=*random,all events"]
    last = evloom("sweep", "s.json", *settings).stdout.splitlines()[-1]
    assert last.startswith("subsample_random ties with random (+0.000 +- 0.000)")
    assert last.endswith("over the test samples alone, with one seed.")
    table = rows(evloom)
    assert [float(row["kept"]) for row in table[:2]] == pytest.approx([0.5, 0.25], abs=0.03)
    assert float(table[0]["ns_per_event"]) > 0
    assert f"map: {float(table[-1]['map']):.6g}" in evloom("run", "detect_eval", settings[0]).stderr


def test_the_page_on_sweeps(evloom: Evloom) -> None:
    page = (ROOT / "docs/sweeps.md").read_text()
    whole, methods = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    (evloom.folder / "confidence.json").write_text(whole)
    for command in re.findall(r"^evloom (.*)", page, re.MULTILINE):
        said = evloom(*command.split(), "camera.duration=0.1s").stderr
    assert "8 kept from before, 4 to make" in said
    graph = '"graph": "subsample_measure", "with": {"data": "simulated"}'
    (evloom.folder / "s.json").write_text(f"{{{graph}, {methods}}}")
    assert evloom("sweep", "s.json", "--list").stdout.count("pending") == 5


def test_the_page_on_the_study(evloom: Evloom) -> None:
    page = (ROOT / "docs/study.md").read_text()
    for command in re.findall(r"^evloom (.*)", page, re.MULTILINE):
        if command.startswith("new"):
            evloom(*command.split())
            subprocess.run(["make", "-C", "mine"], cwd=evloom.folder, check=True)
        else:
            assert "pending" in evloom(*command.split(), "seeds=1", "--list").stdout
    (evloom.folder / "s.json").write_text(re.findall(r"```json\n(.*?)```", page, re.DOTALL)[0])
    listed = evloom("sweep", "s.json", "data=n-cars", "methods=refractory", "--list").stdout
    assert listed.count("thin.quiet=") == 18
