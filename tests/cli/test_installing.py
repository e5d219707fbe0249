"""`make install` and `make deb`: what they give works away from the checkout."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from program import PROGRAM, ROOT, Evloom, build_plugin

pytestmark = pytest.mark.skipif(
    PROGRAM.parent != ROOT / "build", reason="only the plain build is installed"
)
EXAMPLE = "share/doc/evloom/examples/embedding/detect.c"


def run(*command: object, stdin: str = "", status: int = 0, **variables: object) -> str:
    """Returns the output, or if the status is not 0 the complaint."""
    ours = {name: text for name, text in os.environ.items() if not name.startswith("MAKE")}
    done = subprocess.run(
        list(map(str, command)),
        input=stdin,
        env={**ours, **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def make(*arguments: str) -> None:
    """One at a time, since tests in other processes may be at it too."""
    run("flock", ROOT / "Makefile", "make", "-C", ROOT, *arguments)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Installed for another place than where it lies, as when a package is staged."""
    stage = tmp_path_factory.mktemp("stage")
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/evloom")
    return stage / "opt/evloom"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def compile_with(prefix: Path, source: Path, static: bool = False) -> None:
    flags = run(
        *["pkg-config", "--cflags", "--libs", "evloom", *["--static"] * static],
        f"--define-variable=prefix={prefix}",
        PKG_CONFIG_PATH=prefix / "lib/pkgconfig",
    ).replace("-levloom", "-l:libevloom.a" if static else f"-levloom -Wl,-rpath,{prefix}/lib")
    Path("bin").mkdir(exist_ok=True)
    run("gcc", "-Wall", "-Wextra", "-Werror", source, *shlex.split(flags), "-o", "bin/program")


def detect(program: Path) -> list[tuple[int, float, float]]:
    """The main job, on a simulated scene that is left in scene.csv."""
    run(
        program,
        "run",
        "simulate",
        "output=scene.csv",
        "camera.duration=0.3s",
        "camera.size=160x120",
    )
    run(program, "detect", "scene.csv", "boxes.jsonl", "sensor=160x120")
    lines = map(json.loads, Path("boxes.jsonl").read_text().splitlines())
    found = [(line["t"], box["score"], box["x"]) for line in lines for box in line["boxes"]]
    assert found
    return found


def test_shipped_files_are_found_by_name(prefix: Path) -> None:
    program = prefix / "bin/evloom"
    assert detect(program) == detect(PROGRAM)
    assert "every node starts" in run(program, "check", "graphs/demo.json", "output=a.png")
    assert os.access(prefix / "share/doc/evloom/examples/hosts/mpi.sh", os.X_OK)
    assert (prefix / "share/doc/evloom/tools/convert_checkpoint.py").exists()
    assert "pending" in run(program, "sweep", "quick", "--list")
    assert f"{prefix}/share" in run(program, "run", "hybrid_detect", status=2)
    assert "cannot" in run(program, "check", "demo", "weights=demo.safetensors", status=1)
    Path("demo").write_text("{}")
    assert "demo:1" in run(program, "check", "demo", status=2)


@pytest.mark.parametrize("library", [["-D", "libevloom.so"], ["-g", "libevloom.a"]])
def test_a_library_has_the_public_names_alone(prefix: Path, library: list[str]) -> None:
    listed = run("nm", "--defined-only", library[0], prefix / "lib" / library[1])
    headers = "".join(path.read_text() for path in prefix.glob("include/evloom/*.h"))
    declared = re.findall(r"^(?!static)\w[\w ()\"]*[ *](loom_\w+)\(", headers, re.MULTILINE)
    assert set(re.findall(r" \w (\S+)", listed)) == {*declared, "loom_catalog"}


@pytest.mark.parametrize("static", [False, True])
def test_the_embedded_detector_finds_what_the_program_does(prefix: Path, static: bool) -> None:
    compile_with(prefix, prefix / EXAMPLE, static)
    if static:  # it lies in no prefix of ours
        Path("share").symlink_to(prefix / "share")
    expected = detect(prefix / "bin/evloom")
    events = Path("scene.csv").read_text()
    lines = run("bin/program", 160, 120, stdin=events).splitlines()
    assert len(lines) == len(expected)
    for line, box in zip(map(str.split, lines), expected, strict=True):
        assert (int(line[0]), float(line[2]), float(line[3])) == pytest.approx(box, abs=0.06)
    assert "inside 100x120" in run("bin/program", 100, 120, stdin=events, status=1)
    assert "absent" in run("bin/program", 160, 120, "weights=absent", stdin=events, status=1)


@pytest.mark.parametrize("static", [False, True])
def test_a_program_may_add_node_types_and_plugins(
    evloom: Evloom, prefix: Path, static: bool
) -> None:
    Path("main.c").write_text(
        (ROOT / "tests/sweep/probe.c").read_text()
        + "#include <evloom/run.h>\n#include <stdio.h>\nint main(void) { LoomError error; "
        'return !loom_graph_load("graph.json", NULL, 0, &error) && fputs(error.text, stderr); }'
    )
    compile_with(prefix, Path("main.c"), static)
    build_plugin(Path("mine.so"), ROOT / "examples/subsampler/refractory.c")
    nodes = {"a": {"type": "sweep_probe"}, "b": {"type": "program_source"}}
    nodes |= {"c": {"type": "refractory"}}
    evloom.graph({"plugins": ["mine.so"], "nodes": nodes, "edges": ["b -> c"]})
    run("bin/program")


def test_the_installed_manuals_links_lead_to_files(prefix: Path) -> None:
    pages = list((prefix / "share/doc/evloom").rglob("*.md"))
    assert len(pages) > 20
    for page in pages:
        for name in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / name).exists(), f"{page.name}: {name}"


def test_the_man_page_has_every_command_and_flag(prefix: Path) -> None:
    page = (prefix / "share/man/man1/evloom.1").read_text().replace("\\-", "-").replace("\\&", "")
    commands = re.findall(r"^  (\w+) ", run(PROGRAM, "--help"), re.MULTILINE)
    assert {"run", "sweep"} < set(commands)
    for command in commands:
        assert f".SS\n{command} " in page
        for flag in re.findall(r"^  (-[-\w]+) ", run(PROGRAM, command, "--help"), re.MULTILINE):
            assert f"\\fB{flag}" in page


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sw", "sweep"),
        ("run hybrid_d", "hybrid_detect hybrid_det.json"),
        ("run --threads 2 hybrid_detect we", "weights="),
        ("run hybrid_detect input=", ""),
        ("run --sta", "--stats"),
        ("run --place ", "threads processes"),
        ("sweep quick s", "script= seeds="),
        ("convert a b subsample_d", "subsample_density"),
        ("run hybrid_det.json ", "fine="),
    ],
)
def test_completion(prefix: Path, line: str, words: str) -> None:
    Path("hybrid_det.json").write_text('{"parameters": {"fine": {}, "$(x)": {}}}')
    script = 'source "$0"; _evloom "$1" "${COMP_LINE##* }" 2>/dev/null; echo "${COMPREPLY[*]}"'
    files = [prefix / "share/bash-completion/completions/evloom", prefix / "bin/evloom"]
    said = run("bash", "-c", script, *files, COMP_LINE=f"evloom {line}", COMP_POINT=7 + len(line))
    assert said == words + "\n"


def test_uninstalling_leaves_no_file(tmp_path: Path) -> None:
    for goal in ("install", "uninstall"):
        make(goal, f"DESTDIR={tmp_path}/a stage")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


@pytest.mark.skipif(not Path("/usr/bin/dpkg-shlibdeps").exists(), reason="dpkg-dev is missing")
def test_the_package(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("DPKG_DEB_COMPRESSOR_TYPE", "none")
    make("deb", "SET_UP=")
    version = run(PROGRAM, "--version").split()[1]
    (package,) = PROGRAM.parent.glob(f"evloom_{version}_*.deb")
    assert "libzmq5" in run("dpkg-deb", "--field", package, "Depends")
    assert "python3-zmq" in run("dpkg-deb", "--field", package, "Recommends")
    assert "__pycache__" in run("dpkg-deb", "--info", package, "prerm")
    run("dpkg-deb", "--extract", package, tmp_path)
    notices = (tmp_path / "usr/share/doc/evloom/copyright").read_text()
    assert all(words in notices for words in ("MIT License", "Bitstream"))
    detect(tmp_path / "usr/bin/evloom")
