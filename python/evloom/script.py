"""The process of a subsample_python node: it answers each message with a script's function."""

import ast
import os
import sys
import threading
import time
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import zmq
from numpy.typing import NDArray

from evloom.messages import Flag
from evloom.read_log import log_reads
from evloom.wire import Type, Wire, events_of, stream_of


def parse_settings(text: str) -> dict[str, Any]:
    """NAME=VALUE words. A value that is no Python literal stays text."""
    settings: dict[str, Any] = {}
    for word in text.split():
        name, equals, value = word.partition("=")
        if not equals or not name.isidentifier():
            sys.exit(f'settings: expected NAME=VALUE, not "{word}"')
        try:
            settings[name] = ast.literal_eval(value)
        except (ValueError, SyntaxError):
            settings[name] = value
    return settings


def answer_of(result: object, count: int) -> tuple[Type, NDArray[Any]]:
    values = np.asarray(result)
    if values.shape != (count,) or values.dtype.kind not in "biuf":
        found = f"{values.dtype} of shape {values.shape}" if values.ndim else repr(result)
        sys.exit(f"subsample() must return a bool or a score for each of {count} events: {found}")
    if values.dtype.kind == "b":
        return Type.MARKS, np.ascontiguousarray(values)
    return Type.SCORES, np.ascontiguousarray(values, np.float32)


def load(script: str) -> dict[str, Any]:
    """Runs the script as a module that stays importable, as pickle and numba expect."""
    sys.argv = [script]
    sys.path.insert(0, str(Path(script).resolve().parent))
    module = sys.modules["evloom_script"] = ModuleType("evloom_script")
    module.__file__ = script
    exec(compile(Path(script).read_bytes(), script, "exec"), vars(module))
    return vars(module)


def serve(wire: Wire, script: str, settings: dict[str, Any]) -> None:
    names = load(script)
    if not callable(names.get("subsample")):
        sys.exit(f"{script} must define a function subsample(t, x, y, p)")
    poller = zmq.Poller()
    poller.register(wire.socket, zmq.POLLIN)
    lifeline = int(os.environ["EVLOOM_SOCKET"])  # readable when the node is done, or has gone
    poller.register(lifeline, zmq.POLLIN)
    while lifeline not in dict(poller.poll()):
        packet = wire.receive()
        if packet.type == Type.STREAM:
            stream = stream_of(packet)
            wire.send(Type.READY)
            continue
        if packet.header.flags & Flag.RESET and "start" in names:
            names["start"](stream.width, stream.height)
        result = names["subsample"](*events_of(packet), **settings)
        wire.send(*answer_of(result, packet.header.items))


def end_with(parent: int) -> None:
    """A script that is stuck in a call would never notice that evloom has been killed."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main(address: str, script: str, settings: str) -> None:
    os.dup2(2, 1)  # standard output may carry the graph's results
    log_reads()
    threading.Thread(target=end_with, args=[os.getppid()], daemon=True).start()
    with zmq.Context() as context:
        wire = Wire(context, address)
        try:
            serve(wire, script, parse_settings(settings))
        except Exception as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename != script:
                frames = frames.tb_next
            traceback.print_exception(type(error), error, frames)
            sys.exit(1)
        finally:
            wire.socket.close()
