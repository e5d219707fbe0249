"""The second half of `evloom export`: writes the model that the command describes."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from evloom.export.model import ExportError, Model


def main(path: str) -> None:
    """Reads the model from standard input. The file appears whole or not at all."""
    model = Model.read(sys.stdin.buffer)
    kind = path.rpartition(".")[2].lower()
    writer = import_module(f"evloom.export.to_{kind}")
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".export", dir=target.parent) as folder:
            draft = Path(folder, f"model.{kind}")
            writer.write(model, draft)
            os.replace(draft, target)
    except ExportError as cause:
        sys.exit(f"{path}: {cause}")
    except OSError as cause:
        sys.exit(f"{path}: {cause.strerror or cause}")
