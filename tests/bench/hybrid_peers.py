"""The hybrid detector in its peers. Prints peak megabytes and the milliseconds of one pass.

    published   our PyTorch model with the authors' operators, such as torchvision's deform_conv2d
    tuned       norms folded, channels last, and the deformable convolution by grid_sample
    tuned-bf16  the same with bfloat16 convolutions
    compiled    tuned-bf16 through torch.compile
    onnx        tuned, in ONNX Runtime
    openvino    tuned, in OpenVINO at its default precision

Only the network is timed: the peers get their histograms for nothing, and make no boxes.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

sys.path.insert(0, str(Path(__file__).parents[1] / "oracle"))
from evloom.models import hybrid

THREADS = len(os.sched_getaffinity(0))


def sampled_deform(
    planes: Tensor, offsets: Tensor, weight: Tensor, bias: Tensor, padding: int
) -> Tensor:
    height, width = planes.shape[2:]
    rows, columns = torch.arange(height).view(-1, 1), torch.arange(width)
    planes, offsets, total = planes.float().contiguous(), offsets.float(), bias.view(1, -1, 1, 1)
    for tap in range(25):
        y = offsets[:, 2 * tap] + (rows + tap // 5 - padding)
        x = offsets[:, 2 * tap + 1] + (columns + tap % 5 - padding)
        grid = torch.stack([x * (2 / (width - 1)) - 1, y * (2 / (height - 1)) - 1], -1)
        sampled = F.grid_sample(planes, grid, align_corners=True)
        total = total + sampled * weight.view(1, -1, 25, 1)[:, :, tap, None]
    return total


class Tuned(nn.Module):
    def __init__(self, model: hybrid.Hybrid):
        super().__init__()
        self.model = model
        model.bridge.deform_conv2d = sampled_deform
        for block in model.modules():
            if isinstance(block, hybrid.Block):
                fused = nn.utils.fuse_conv_bn_eval(block.conv, block.norm)
                block.conv = fused.to(memory_format=torch.channels_last)
                block.norm = nn.Identity()

    def forward(self, counts: Tensor) -> object:
        return self.model(counts)[0]


def exported(peer: str, tuned: Tuned, counts: Tensor) -> Callable[[], object]:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        torch.onnx.export(
            tuned, (counts,), file.name, input_names=["counts"], external_data=False, verbose=False
        )
        if peer == "onnx":
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = THREADS
            session = onnxruntime.InferenceSession(file.name, options)
            return lambda: session.run(None, {"counts": counts.numpy()})
        import openvino

        settings: dict[str, object] = {"INFERENCE_NUM_THREADS": THREADS}
        if "ONEDNN_MAX_CPU_ISA" in os.environ:  # its default, bfloat16, then has no kernels
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        compiled = openvino.compile_model(file.name, "CPU", settings)
        return lambda: compiled(counts.numpy())


def inference(peer: str, model: hybrid.Hybrid, counts: Tensor) -> Callable[[], object]:
    torch.set_grad_enabled(False)
    model.eval()
    if peer == "published":
        return lambda: model(counts)
    tuned = Tuned(model).eval()
    if peer in ("onnx", "openvino"):
        return exported(peer, tuned, counts)
    run = torch.compile(model, options={"freezing": True}) if peer == "compiled" else tuned
    return torch.autocast("cpu", torch.bfloat16, enabled=peer != "tuned")(lambda: run(counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("counts", help="a safetensors file with counts [T, N, 2, H, W]")
    parser.add_argument("width", type=int)
    parser.add_argument("weights", nargs="?")
    args = parser.parse_args()
    torch.set_num_threads(THREADS)
    counts, model = load_file(args.counts)["counts"].float(), hybrid.Hybrid(args.width)
    if args.weights:
        model.load_state_dict(load_file(args.weights))
    run = inference(args.peer, model, counts)
    times = []
    for _ in range(7):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(megabytes, 1000 * statistics.median(times[2:]))


if __name__ == "__main__":
    main()
