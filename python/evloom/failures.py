"""Warnings, notes and exceptions on their way from the library to its caller."""

import os
import sys
import warnings
from collections import deque
from types import FrameType, TracebackType
from typing import NoReturn

PACKAGE = os.path.dirname(__file__)

# The library knows a Python node's exception only as text. The exception itself waits here.
_exceptions: deque[tuple[str, BaseException]] = deque(maxlen=8)
prints_tracebacks = False  # under the command, which has no caller to raise them to


def warn(text: str) -> None:
    """Warns at the line that called the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


def listen(what: str, text: str, value: float) -> None:
    """Notes, such as a guessed unit of time, go to the logger "evloom", and so to stderr."""
    if what == "warning":
        warn(text)
    else:
        import logging

        logging.getLogger("evloom").warning("%s", text)


def record(exception: BaseException, trace: TracebackType | None) -> str:
    """Gives the cause with which a node fails."""
    import traceback

    while trace and trace.tb_frame.f_code.co_filename.startswith((PACKAGE, "<frozen")):
        trace = trace.tb_next
    exception.__traceback__ = trace
    if prints_tracebacks and trace:
        traceback.print_exception(exception)
    place = f" ({trace.tb_frame.f_code.co_filename}, line {trace.tb_lineno})" if trace else ""
    text = f"{type(exception).__name__}: {str(exception)[:500]}{place}"
    text = text.encode(errors="replace").decode().replace("\0", "")
    if not prints_tracebacks:
        _exceptions.append((text, exception))
    return text


def raise_with_cause(error: Exception) -> NoReturn:
    """Raises the library's error from the Python exception behind it, if there is one."""
    for entry in reversed(list(_exceptions)):
        text, exception = entry
        if text[:200] in str(error):
            _exceptions.remove(entry)
            if not isinstance(exception, Exception):
                raise exception from None
            raise error from exception
    raise error
