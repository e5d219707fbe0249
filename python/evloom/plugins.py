"""A Python file as a graph's plugin."""

import os
import sys
import threading
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from evloom._native import NodeType
from evloom.nodes import Node

# By path and contents, so that a notebook sees its edits. Running graphs may use any of them.
_loaded: dict[tuple[Path, bytes], list[NodeType]] = {}
_lock = threading.RLock()


def types_in_file(name: bytes) -> list[NodeType]:
    """Runs the file, and describes the subclasses of Node with ports that it defines."""
    path = Path(os.fsdecode(name))
    source = path.read_bytes()
    with _lock:
        if (path, source) not in _loaded:
            _loaded[path, source] = _run(path, source)
        return _loaded[path, source]


def _run(path: Path, source: bytes) -> list[NodeType]:
    spec = spec_from_file_location(f"evloom_plugin_{len(_loaded)}", path)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, path, "exec"), vars(module))
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Node) and value.__module__ == spec.name
    ]
    return [each._node_type() for each in dict.fromkeys(classes) if each.inputs or each.outputs]
