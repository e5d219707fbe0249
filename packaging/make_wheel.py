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
    tools = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # for patchelf
    command = [sys.executable, "-m", module, *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"PATH": tools}, check=True)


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


def main(folder: str, *packages: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        flags = ["--quiet", "--disable-pip-version-check", "--no-deps", "--no-build-isolation"]
        call("pip", "wheel", *flags, "--wheel-dir", scratch / "plain", ROOT)
        plain = next(scratch.glob("plain/*.whl"))
        call("auditwheel", "repair", "-z", "0", "--wheel-dir", scratch / "repaired", plain)
        call("wheel", "unpack", "--dest", scratch / "tree", next(scratch.glob("repaired/*.whl")))
        tree = next(scratch.glob("tree/*"))
        add_notices(tree, set(packages))
        os.makedirs(folder, exist_ok=True)
        call("wheel", "pack", "--dest-dir", folder, tree)


if __name__ == "__main__":
    main(*sys.argv[1:])
