"""Tells a sweep which files a script opens or imports, so that it notices when they change."""

import os
import sys
from contextlib import suppress
from importlib.util import source_from_cache
from typing import Any


def log_reads() -> None:
    """Appends to the file that EVLOOM_READS names, if any, as core/sweep/reads.h describes."""
    if "EVLOOM_READS" not in os.environ:
        return
    log = os.open(os.environ["EVLOOM_READS"], os.O_WRONLY | os.O_APPEND)
    logged = set()

    def note(given: object, written: bool = False) -> None:
        if not isinstance(given, str | bytes | os.PathLike):
            return
        with suppress(ValueError, OSError):  # bytecode that is being written has no source
            path = os.path.abspath(os.fsdecode(given))
            path = source_from_cache(path) if "__pycache__" in path else path
            entry = (b"w" if written else b"r") + os.fsencode(path) + b"\0"
            if entry not in logged:
                logged.add(entry)
                os.write(log, entry)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            note(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC)))
        elif event == "import":
            note(arguments[1])  # an extension module's file
        elif event == "ctypes.dlopen":
            note(arguments[0])

    for module in list(sys.modules.values()):
        note(getattr(module, "__file__", None))
    sys.addaudithook(hear)
