"""Event cameras in Python: load recordings, turn events into tensors, and run evloom's graphs.

events = evloom.load("street.raw")
grid = evloom.Pipeline({"type": "voxel_grid", "bins": 5})(events)
boxes = evloom.detect("street.raw", "street.mp4")
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` for this would slow the command's start

if TYPE_CHECKING:
    from evloom._native import EvloomError as EvloomError
    from evloom.datasets import BoxDataset as BoxDataset
    from evloom.datasets import ClassDataset as ClassDataset
    from evloom.events import Events as Events
    from evloom.feeding import Feed as Feed
    from evloom.graphs import detect as detect
    from evloom.graphs import read as read
    from evloom.graphs import run as run
    from evloom.graphs import stream as stream
    from evloom.messages import BOX as BOX
    from evloom.messages import Message as Message
    from evloom.messages import Stream as Stream
    from evloom.nodes import Node as Node
    from evloom.nodes import option as option
    from evloom.pipeline import Pipeline as Pipeline
    from evloom.recordings import load as load
    from evloom.recordings import load_imu as load_imu
    from evloom.recordings import load_triggers as load_triggers
    from evloom.recordings import save as save
    from evloom.torch_node import TorchNode as TorchNode

# Each is imported when it is first used, so that nobody waits for PyTorch who does not need it.
_MODULES = {
    "_native": "EvloomError",
    "datasets": "BoxDataset ClassDataset",
    "events": "Events",
    "feeding": "Feed",
    "graphs": "detect read run stream",
    "messages": "BOX Message Stream",
    "nodes": "Node option",
    "pipeline": "Pipeline",
    "recordings": "load load_imu load_triggers save",
    "torch_node": "TorchNode",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES.keys() - {"TorchNode"})

    def __getattr__(name):
        if name == "__version__":
            return import_module("evloom._native").VERSION
        if name not in _HOMES:
            raise AttributeError(f"module 'evloom' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"evloom.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted(_HOMES)
