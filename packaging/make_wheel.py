"""Usage: make_wheel.py FOLDER PACKAGE...

Builds the wheel into FOLDER, with the libraries that it needs and their notices, from Debian or
Ubuntu. The PACKAGEs are those whose contents the program itself holds.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def call(module: str, *arguments: object) -> None:
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], check=True)


def package_of(library: Path) -> str:
    """The system's package from which auditwheel has taken a library."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
    return subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True).split(":")[0]


def add_notices(tree: Path, packages: set[str]) -> None:
    folder = next(tree.glob("*.dist-info")) / "licenses"
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / "LICENSE", folder)
    # Debian's notices refer to these for the licences' full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    packages |= {package_of(library) for library in (tree / "evloom.libs").iterdir()}
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)
    form = "--showformat=${Package}: ${source:Package} ${source:Version}\\n"
    sources = subprocess.check_output(["dpkg-query", "--show", form, *sorted(packages)], text=True)
    (folder / "SOURCES").write_text(f"Each library, and its source package:\n\n{sources}")


def unpack(folder: Path) -> Path:
    """Replaces the folder's one wheel by its tree."""
    (wheel,) = folder.iterdir()
    call("wheel", "unpack", "--dest", folder, wheel)
    wheel.unlink()
    return next(folder.iterdir())


def ask_for_expat(tree: Path) -> None:
    """auditwheel trusts every system to have libexpat.so.1, but a bare one has not."""
    for name in ("_native.abi3.so", "bin/evloom"):
        change = ["--replace-needed", "libexpat.so.1", "libexpat.so"]
        subprocess.run(["patchelf", *change, tree / "evloom" / name], check=True)


def main(folder: str, *packages: str) -> None:
    tools = os.path.dirname(os.path.abspath(sys.executable))  # for patchelf
    os.environ["PATH"] = os.pathsep.join([tools, os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        flags = ["--quiet", "--disable-pip-version-check", "--no-deps", "--no-build-isolation"]
        call("pip", "wheel", *flags, "--wheel-dir", scratch / "plain", ROOT)
        tree = unpack(scratch / "plain")
        ask_for_expat(tree)
        call("wheel", "pack", "--dest-dir", scratch, tree)
        call("auditwheel", "repair", "-z", "0", "-w", scratch / "whole", *scratch.glob("*.whl"))
        tree = unpack(scratch / "whole")
        add_notices(tree, set(packages))
        os.makedirs(folder, exist_ok=True)
        call("wheel", "pack", "--dest-dir", folder, tree)


if __name__ == "__main__":
    main(*sys.argv[1:])
