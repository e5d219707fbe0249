"""Training in the runtime, against plain loops and finite differences in float64."""

import csv
import json
import math
import resource
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from program import ROOT, Evloom, Result, unfinished_sizes
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

Array = npt.NDArray[Any]
Tensors = dict[str, Array]
CELLS = ("front", "left", "right")

# A fan-out, a join, an edge that skips stages, a gathering node and two losses.
GRAPH = {
    "parameters": {"weights": {"about": "to start from", "default": None}},
    "weights": "${weights}",
    "nodes": {
        "data": {"type": "probe_lessons"},
        **{name: {"type": "probe_cell"} for name in CELLS},
        "blend": {"type": "blend"},
        "near": {"type": "squared_error"},
        "total": {"type": "probe_total"},
        "small": {"type": "squared_error", "weight": 0.25},
        "judge": {"type": "probe_judge"},
    },
    "edges": [
        "data.x -> front -> left -> right -> blend.a",
        "front -> blend.b",
        "blend -> near.guess",
        "data.truth -> near.truth",
        "left -> total -> small",
        "blend -> judge",
    ],
    "train": {"steps": 6, "output": "out.safetensors", "log": "log.csv", "rate": 0.05},
}


@dataclass(frozen=True)
class School:
    evloom: Evloom
    call: list[object]

    def train(self, *flags: object, status: int = 0, **settings: object) -> Result:
        texts = [f"train.{name}={value}" for name, value in settings.items()]
        return self.evloom(*self.call, *texts, *flags, status=status)

    def path(self, name: str = "out.safetensors") -> Path:
        return self.evloom.folder / name

    def outputs(self) -> list[bytes]:
        names = ("out.safetensors", "out.safetensors.checkpoint", "log.csv")
        return [self.path(name).read_bytes() for name in names]

    def forget(self) -> None:
        for path in [*self.evloom.folder.glob("out.*"), self.path("log.csv")]:
            path.unlink(missing_ok=True)

    def step_of(self, name: str = "out.safetensors.checkpoint") -> int:
        with safe_open(self.path(name), "numpy") as file:
            return int(file.metadata()["train.step"])

    def log(self) -> list[dict[str, str]]:
        return list(csv.DictReader(self.path("log.csv").read_text().splitlines()))

    def seed(self, changes: dict[str, Array | None] | None = None) -> Tensors:
        """Writes the weights start.safetensors."""
        random = np.random.default_rng(1)
        names = ["blend.share", *(f"{cell}.{name}" for cell in CELLS for name in "wu")]
        tensors: dict[str, Array | None] = {
            name: random.uniform(0.3, 1, 3).astype(np.float32) for name in names
        }
        tensors |= {f"{cell}.seen": np.zeros((), np.float32) for cell in CELLS}
        kept = {k: v for k, v in (tensors | (changes or {})).items() if v is not None}
        save_file(kept, self.path("start.safetensors"))
        return kept


@pytest.fixture
def school(evloom: Evloom, probes: Path) -> School:
    return School(evloom, ["run", evloom.graph(GRAPH), "--plugin", probes])


# ---- The oracle ----


def forward(weights: Tensors, carried: Tensors, step: int, blank: int) -> tuple[float, Tensors]:
    state = dict(carried)
    loss, total = 0.0, np.zeros(3)
    for window in range(4):
        n = (step * 4 + window) * 3 + np.arange(3)
        x = np.sin(n)
        for cell in CELLS:
            x = state[cell] = np.tanh(weights[f"{cell}.w"] * x + weights[f"{cell}.u"] * state[cell])
        blend = state["front"] + weights["blend.share"] * (x - state["front"])
        loss += 0 if window == blank else np.mean((blend - np.cos(n)) ** 2)
        total += state["left"]
    return loss + 0.25 * float(np.mean(total**2)), state


def slope(weights: Tensors, name: str, *rest: Any) -> Array:
    def nudged(by: Array) -> float:
        return forward(weights | {name: weights[name] + by}, *rest)[0]

    return np.array([(nudged(by) - nudged(-by)) / 2e-6 for by in 1e-6 * np.eye(3)])


def rate_at(step: int, settings: dict[str, Any]) -> float:
    warmup, last = settings.get("warmup", 0), settings.get("last_share", 0)
    gone = (step - warmup) / (6 - warmup)
    left = {"constant": 1, "linear": 1 - gone, "cosine": (1 + math.cos(math.pi * gone)) / 2}
    share = last + (1 - last) * left[settings.get("schedule", "constant")]
    return 0.05 * float(0.05 + 0.95 * step / warmup if step < warmup else share)


def plain_training(
    start: Tensors, settings: dict[str, Any], blank: int
) -> tuple[Tensors, list[float]]:
    weights = {name: value.astype(np.float64) for name, value in start.items() if value.ndim}
    frozen = settings.get("frozen", "").split(",")
    trained = [name for name in weights if name.split(".")[0] not in frozen]
    mean, square = ({name: np.zeros(3) for name in trained} for _ in range(2))
    carried = {cell: np.zeros(3) for cell in CELLS}
    method, decay = settings.get("optimiser", "adamw"), settings.get("weight_decay", 0)
    losses = []
    for step in range(6):
        gradients = {name: slope(weights, name, carried, step, blank) for name in trained}
        loss, carried = forward(weights, carried, step, blank)
        losses.append(loss)
        norm = np.linalg.norm(list(gradients.values()))
        scale = min(1, settings.get("clip_norm", math.inf) / (norm + 1e-6))
        limit, rate = settings.get("clip_value", math.inf), rate_at(step, settings)
        for name in trained:
            gradient = np.clip(gradients[name] * scale, -limit, limit)
            if method == "adamw":
                weights[name] = weights[name] * (1 - rate * decay)
            else:
                gradient = gradient + decay * weights[name]
            mean[name] = 0.9 * mean[name] + (1 if method == "sgd" else 0.1) * gradient
            square[name] = 0.999 * square[name] + 0.001 * gradient**2
            spread = np.sqrt(square[name] / (1 - 0.999 ** (step + 1))) + 1e-8
            divisor = 1 if method == "sgd" else spread * (1 - 0.9 ** (step + 1))
            weights[name] = weights[name] - rate * mean[name] / divisor
    return weights, losses


@pytest.mark.parametrize(
    ("settings", "blank"),
    [
        ({"optimiser": "sgd", "weight_decay": 0.1}, -1),
        ({"optimiser": "sgd", "clip_norm": 0.8, "schedule": "cosine", "last_share": 0.1}, -1),
        ({"optimiser": "adam", "weight_decay": 0.1, "validate_every": 2}, -1),
        ({"weight_decay": 0.1, "clip_value": 0.2, "schedule": "linear", "warmup": 2}, -1),
        ({"optimiser": "sgd", "frozen": "left,right"}, -1),
        ({"optimiser": "sgd", "frozen": "front,left"}, -1),
        ({"optimiser": "sgd"}, 3),
    ],
)
def test_training_equals_a_plain_loop(school: School, settings: dict[str, Any], blank: int) -> None:
    expected, losses = plain_training(school.seed(), settings, blank)
    school.train("weights=start.safetensors", f"data.blank={blank}", **settings)
    weights = load_file(school.path())
    for name, values in expected.items():
        np.testing.assert_allclose(weights[name], values, atol=2e-5, err_msg=name)
    assert weights["left.seen"] == (0 if "frozen" in settings else 24)
    log = school.log()
    np.testing.assert_allclose([float(row["loss"]) for row in log], losses, rtol=1e-4)
    rates = [rate_at(step, settings) for step in range(6)]
    np.testing.assert_allclose([float(row["rate"]) for row in log], rates, rtol=1e-6)


def test_the_example_finds_the_best_blend(evloom: Evloom, probes: Path) -> None:
    evloom("run", ROOT / "examples/trainable/train.json", "--plugin", probes)
    rise = (np.arange(4) + 0.5) / 4
    share = load_file(evloom.folder / "blend.safetensors")["blend.share"]
    np.testing.assert_allclose(share, (1 - rise) ** 2 / (rise**2 + (1 - rise) ** 2), atol=0.01)


def test_a_large_parameter_is_updated_whole_on_any_cores(evloom: Evloom, probes: Path) -> None:
    call = ["run", ROOT / "examples/trainable/train.json", "--plugin", probes, "train.steps=1"]
    for threads in (1, 3):
        evloom(*call, "data.channels=65000", "data.batch=4", "--threads", threads,
               f"output={threads}.safetensors")  # fmt: skip
    one, three = (evloom.folder / f"{threads}.safetensors" for threads in (1, 3))
    assert one.read_bytes() == three.read_bytes()
    assert (load_file(one)["blend.share"] != 0.5).all()


# ---- The same files, however it runs ----


def test_threads_and_processes_write_the_same_files(school: School) -> None:
    results = []
    for flags in (["--threads", 1], ["--threads", 4], ["--place", "processes"]):
        school.forget()
        school.train(*flags, "data.blank=1", steps=30, validate_every=7, clip_norm=0.5)
        results.append(school.outputs())
    assert results[0] == results[1] == results[2]
    school.train("seed=5", steps=30, validate_every=7, clip_norm=0.5, overwrite="true")
    assert school.outputs()[0] != results[0][0]


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(
    school: School, place: str
) -> None:
    settings = ["train.steps=120", "train.schedule=cosine", "train.checkpoint_every=7"]
    settings += ["train.validate_every=10", "train.best=loss", "train.resume=true"]
    school.train(*settings)
    unbroken = school.outputs()
    school.forget()
    checkpoint = school.path("out.safetensors.checkpoint")
    for turn, stop in enumerate([signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGKILL]):
        before = school.step_of() if turn else 0
        process = school.evloom.start(
            *school.call, *settings, "--place", place,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip
        while process.poll() is None and (not checkpoint.exists() or school.step_of() == before):
            time.sleep(0.001)
        time.sleep(turn / 700)
        process.send_signal(stop)
        process.communicate(timeout=30)
    assert "resuming after step" in school.train(*settings).stderr
    assert school.outputs() == unbroken


def test_resuming_restores_weights_that_were_not_yet_written(school: School) -> None:
    school.train()
    whole = school.outputs()
    school.path().unlink()
    school.path("log.csv").unlink()
    school.train(resume="true")
    assert school.outputs() == whole


# ---- What a person sees ----


def test_validation_keeps_the_best_weights_and_fills_the_log(school: School) -> None:
    school.train(steps=20)
    at_twenty = load_file(school.path())
    result = school.train(
        "--stats", "stats.json", steps=35, validate_every=10, best="score", overwrite="true"
    )
    assert (school.step_of("out.safetensors"), school.step_of()) == (20, 35)
    np.testing.assert_equal(load_file(school.path()), at_twenty)
    news = [line for line in result.stderr.splitlines() if line.startswith("validation at")]
    assert ["best so far" in line for line in news] == [True, True, False, False]

    log = school.log()
    scores = {row["step"]: float(row["score"]) for row in log if row["score"]}
    assert scores == {"10": -10, "20": 0, "30": -10, "35": -15}
    last = {name: float(value) for name, value in log[-1].items() if value}
    assert last["loss"] == pytest.approx(last["near.loss"] + last["small.loss"])
    metrics = json.loads(school.path("stats.json").read_text())["metrics"]
    assert metrics["val_loss"] == pytest.approx(last["val_loss"])
    assert (metrics["loss"], metrics["best_score"]) == (pytest.approx(last["loss"]), 0)
    assert {".loss training 35 35", "judge.score validation 4 35"} <= set(result.stdout.split("\n"))


def test_a_long_history_holds_means(school: School) -> None:
    school.train(steps=2002, schedule="linear", checkpoint_every=5000)
    log = school.log()
    assert [int(row["step"]) for row in log if row["loss"]] == list(range(2, 2003, 2))
    assert float(log[-1]["rate"]) == pytest.approx(0.05 * 1.5 / 2002)


# ---- What goes wrong ----


@pytest.mark.parametrize("place", ["threads", "processes"])
@pytest.mark.parametrize(
    ("poison", "words"),
    [
        ("data.poison=5", "near: step 5: the loss is not finite"),
        ("left.poison=5", "left: step 5: the gradient of left.u is not finite"),
    ],
)
def test_what_is_not_finite_stops_the_run_and_spares_the_checkpoint(
    school: School, place: str, poison: str, words: str
) -> None:
    assert words in school.train(poison, "--place", place, checkpoint_every=3, status=1).stderr
    assert school.step_of() == 3
    school.train(resume="true")
    resumed = school.outputs()
    school.train(overwrite="true")
    assert school.outputs() == resumed


def test_a_full_disk_stops_the_run_and_spares_the_checkpoint(school: School) -> None:
    school.train(steps=3)
    before = school.outputs()
    limit = len(before[1]) // 2
    process = school.evloom.start(
        *school.call, "train.resume=true", stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )  # fmt: skip
    complaints = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 1
    assert "cannot write out.safetensors.checkpoint: File too large" in complaints
    assert school.outputs() == before
    assert not list(school.evloom.folder.glob(".*"))


def test_an_earlier_run_is_never_replaced_unasked(school: School) -> None:
    school.train()
    before = school.outputs()
    assert "train.resume=true" in school.train(status=1).stderr
    for change in ("seed=3", "train.optimiser=adam", "left.gain=2"):
        assert "cannot resume with" in school.train(change, resume="true", status=1).stderr
    assert "beyond the 2 asked for" in school.train(resume="true", steps=2, status=1).stderr
    assert school.outputs() == before
    school.path("out.safetensors.checkpoint").unlink()
    assert "train.overwrite=true" in school.train(status=1).stderr
    assert "no checkpoint to resume" in school.train(resume="true", status=1).stderr
    assert school.path().read_bytes() == before[0]


def test_an_interrupted_training_says_so_and_leaves_a_checkpoint(school: School) -> None:
    call = [*school.call, "train.steps=1000000", "train.checkpoint_every=1000000", "--stats=s.json"]
    process = school.evloom.start(*call, "--tap", "total=tap.npy", stderr=subprocess.PIPE)
    while process.poll() is None and len(unfinished_sizes(school.evloom.folder)) < 2:
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    said = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 143
    assert f"interrupted after step {school.step_of()} of 1000000; train.resume=true" in said
    assert '"incomplete"' in school.path("s.json").read_text()


def test_weights_that_appear_before_the_first_checkpoint_are_spared(school: School) -> None:
    process = school.evloom.start(
        *school.call, "train.steps=1000000", "train.checkpoint_every=1000000",
        "--tap", "total=tap.npy", stderr=subprocess.PIPE,
    )  # fmt: skip
    while process.poll() is None and not unfinished_sizes(school.evloom.folder):
        time.sleep(0.01)
    school.path().write_text("another run's")
    process.send_signal(signal.SIGINT)
    assert b"out.safetensors exists" in process.communicate(timeout=30)[1]
    assert school.path().read_text() == "another run's"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"frozen": "left,rihgt"}, 'no node is called "rihgt"'),
        ({"frozen": "*"}, "nothing learns"),
        ({"best": "scor", "validate_every": 2}, 'no metric "scor"'),
        ({"output": "absent/out.safetensors"}, "absent/out.safetensors"),
    ],
)
def test_settings_that_cannot_work_are_named(
    school: School, settings: dict[str, Any], words: str
) -> None:
    assert words in school.train(status=1, **settings).stderr


# ---- Weights ----


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (None, "left: start.safetensors has no tensor left.w"),
        (np.ones((3, 1), np.float32), "tensor left.w has shape [3, 1], and [3] is needed"),
        (np.array([1, np.inf, 1], np.float16), "tensor left.w has a value that is not finite"),
        (np.ones(3, np.int32), "tensor left.w is I32"),
    ],
)
def test_bad_weights_are_refused_by_name(school: School, tensor: Array | None, words: str) -> None:
    school.seed({"left.w": tensor})
    assert words in school.train("weights=start.safetensors", status=1).stderr


def test_weights_cut_short_or_of_a_later_format_are_refused(school: School) -> None:
    start = school.path("start.safetensors")
    save_file(school.seed(), start, {"evloom.format": "2"})
    assert "format version 2" in school.train(f"weights={start}", status=1).stderr
    start.write_bytes(start.read_bytes()[:-1])
    assert "right.w: the file is cut short" in school.train(f"weights={start}", status=1).stderr


def test_training_may_add_a_node_or_change_its_classes(school: School) -> None:
    extra = np.ones(5, np.float32)
    start = school.seed({"blend.share": None, "left.u": extra, "right.other": extra})
    assert "tensor right.other," in school.train("weights=start.safetensors", status=1).stderr
    result = school.train("weights=start.safetensors", "unused=right.o*", rate=0)
    assert "blend: start.safetensors has nothing for it" in result.stderr
    weights = load_file(school.path())
    assert (weights["blend.share"] == 0.5).all()
    assert ((weights["left.u"] >= 0.25) & (weights["left.u"] < 0.75)).all()
    np.testing.assert_array_equal(weights["left.w"], start["left.w"])


def test_recorded_options_travel_with_the_weights(school: School) -> None:
    school.train("left.gain=0.3", output="first.safetensors")
    assert "left.gain: 0.3\n" in school.train("weights=first.safetensors").stderr
    again = school.train("weights=first.safetensors", "left.gain=2", overwrite="true")
    assert "left.gain: 2\n" in again.stderr
