"""Any ONNX model from [N, C, H, W] to [N, C, H, W], run by ONNX Runtime.

evloom convert street.raw out.npy voxel_grid onnx_model:path=mine.onnx --plugin onnx_model.py
"""

import evloom
import numpy as np
import onnxruntime
from numpy.typing import NDArray


class OnnxModel(evloom.Node):
    """Runs a model with ONNX Runtime."""

    inputs = {"tensor": "tensor"}
    outputs = {"tensor": "tensor"}
    path: str = evloom.option(None, "the model", kind="input")
    provider: str = evloom.option("CPUExecutionProvider", "such as CUDAExecutionProvider")

    def start(self, stream: evloom.Stream) -> evloom.Stream:
        self.session = onnxruntime.InferenceSession(self.path, providers=[self.provider])
        zeros = np.zeros((1, stream.channels, stream.height, stream.width), np.float32)
        _, channels, height, width = self.process(zeros).shape
        stride = stream.stride * max(round(stream.width / width), 1)
        return stream._replace(channels=channels, height=height, width=width, stride=stride)

    def process(self, tensor: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.session.run(None, {self.session.get_inputs()[0].name: tensor})[0]
