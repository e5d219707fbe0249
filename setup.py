"""Builds the Python package by `make python`. CC, CFLAGS and LDFLAGS are honoured.

python/setup.py is a link to this file, so that pip takes either folder.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


class Make(build_py):
    def run(self) -> None:
        if self.editable_mode:
            sys.exit(
                "for a checkout that you edit: make python, and export PYTHONPATH=build/python"
            )
        target = Path(self.build_lib, "evloom").resolve()
        settings = [f"PYTHON={sys.executable}", f"PYTHON_TO={target}", "STRIP=-s"]
        jobs = [] if "MAKEFLAGS" in os.environ else [f"-j{len(os.sched_getaffinity(0))}"]
        if subprocess.run(["make", *jobs, "python", *settings], cwd=ROOT, check=False).returncode:
            sys.exit(
                "evloom did not build. It needs a C compiler, make, Python's headers and the "
                "libraries that `make packages` installs or lists."
            )


class Compiled(Distribution):
    def has_ext_modules(self) -> bool:
        return True


version = re.search(r'LOOM_VERSION "(.*)"', (ROOT / "core/include/evloom/run.h").read_text())
assert version
with tempfile.TemporaryDirectory() as scratch:  # so that no earlier build's file is packed
    setup(
        name="evloom",
        version=version[1],
        description="Event cameras: loading, transforms, data sets, detection and dataflow graphs",
        long_description=(ROOT / "README.md").read_text("utf-8"),
        long_description_content_type="text/markdown",
        license="MIT",
        python_requires=">=3.10",
        install_requires=["numpy>=1.22", "pyzmq"],
        extras_require={
            "torch": ["torch", "torchvision", "safetensors"],
            "export": ["onnx", "nir"],
        },
        packages=["evloom"],
        package_dir={"evloom": os.path.relpath(ROOT / "python/evloom")},
        entry_points={"console_scripts": ["evloom = evloom.command:main"]},
        cmdclass={"build_py": Make},
        distclass=Compiled,
        options={"build": {"build_base": scratch}, "bdist_wheel": {"py_limited_api": "cp310"}},
    )
