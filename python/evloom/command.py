"""The command `evloom`, as pip installs it, and as it runs when a graph has Python nodes."""

import os
import sys


def main() -> None:
    """Becomes the program that lies in the package, and tells it which Python has the package."""
    program = os.path.join(os.path.dirname(__file__), "bin", "evloom")
    os.environ.setdefault("EVLOOM_PYTHON", sys.executable)
    os.execv(program, ["evloom", *sys.argv[1:]])


def host() -> None:
    """The program calls this in its own place, so that Python nodes run in its process."""
    import signal

    from evloom import _native, failures
    from evloom.read_log import log_reads

    log_reads()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    failures.prints_tracebacks = True
    sys.stdout = sys.stderr  # standard output may carry the graph's results
    words, sys.argv[1:] = sys.argv[1:], []
    sys.exit(_native.run_command(words))
