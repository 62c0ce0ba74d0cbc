"""Write the lock files in wheels/ from pyproject.toml. Versions stay as they are in development.txt where they can."""

from __future__ import annotations

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from environment import PINS, PROJECT, PYTHONS
from targets import SYSTEMS, Target, download

from setpiece.install.locks import INSTALLER, Wheel

TORCH = "2.13.0"
# PyPI's torch is the CUDA build on Linux and the CPU build elsewhere. The others are on PyTorch's own index, and
# their sizes here stand until a lock is made within its reach.
OTHER_BUILDS = {
    ("linux-x64", "cuda"): ("cpu", "cpu", 200_000_000),
    ("windows-x64", "cpu"): ("cuda", "cu130", 2_000_000_000),
}
WINDOWS_ONLY = "msvc-runtime>=14.44"  # the C++ runtime that torch and numba need, and a new Windows lacks
CUDA_ONLY = ("nvidia-", "cuda-", "triton")


def uv_compile(*arguments: str | Path, given: str = "") -> str:
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", *arguments]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    return subprocess.check_output(command, input=given, text=True, env=variables, cwd=PROJECT.parent)


def resolve(target: Target, *sources: str | Path, given: str = "") -> list[Wheel]:
    arguments = ["--python-platform", SYSTEMS[target.system].triple, "--python-version", target.python]
    lock = uv_compile(
        *sources, *arguments, "--constraint", PINS, "--only-binary=:all:", "--format=pylock.toml", given=given
    )
    wheels = []
    for package in tomllib.loads(lock)["packages"]:
        file = min(package["wheels"], key=lambda file: file["size"])
        name = file["url"].rpartition("/")[2]
        wheels.append(Wheel(package["name"], package["version"], file["hashes"]["sha256"], name, file["size"]))
    return wheels


def other_torch(target: Target, build: str, estimate: int, torch_index: bool) -> Wheel:
    tag = "cp" + target.python.replace(".", "")
    file = f"torch-{TORCH}+{build}-{tag}-{tag}-{SYSTEMS[target.system].tags[0]}.whl"
    unhashed = Wheel("torch", f"{TORCH}+{build}", None, file, estimate)
    with tempfile.TemporaryDirectory() as folder:
        if not download(target, [unhashed], Path(folder), torch_index):
            print(f"{target.lock.name}: {file} was not to be had, so it has no hash and an estimated size.")
            return unhashed
        data = Path(folder, file).read_bytes()
    return Wheel("torch", unhashed.version, hashlib.sha256(data).hexdigest(), file, len(data))


def write(path: Path, wheels: list[Wheel]) -> None:
    path.write_text("# Written by scripts/lock.py\n" + "".join(wheel.line() for wheel in wheels), "utf-8", newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-index", action="store_true", help="fetch PyTorch's own builds from its index")
    torch_index = parser.parse_args().torch_index
    groups = ["--group=blender", "--group=tools", "--no-emit-package=pip"]
    uv_compile(PROJECT, "-", *groups, "--universal", "--python-version=3.11", "-o", PINS, given=f"torch=={TORCH}")
    write(PINS.with_name(INSTALLER), resolve(Target("linux-x64", PYTHONS[0]), "-", given="pip"))
    for system, python in ((system, python) for system in SYSTEMS for python in PYTHONS):
        target = Target(system, python, "cuda" if system == "linux-x64" else "cpu")
        extra = WINDOWS_ONLY if system == "windows-x64" else ""
        write(target.lock, wheels := resolve(target, PROJECT, "-", given=extra))
        if other := OTHER_BUILDS.get((system, target.torch)):
            target = Target(system, python, other[0])
            shared = [wheel for wheel in wheels if not wheel.name.startswith(("torch", *CUDA_ONLY))]
            write(target.lock, [*shared, other_torch(target, *other[1:], torch_index)])


if __name__ == "__main__":
    main()
