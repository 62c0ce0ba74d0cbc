"""Use Setpiece as a newcomer would, in a real Blender window under Xvfb, and keep a screenshot of each step."""

from __future__ import annotations

import argparse
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import ROOT
from PIL import Image

SCREEN = (1440, 900)


def convert(frame: Path, picture: Path) -> None:
    """From Xvfb's frame buffer file, whose pixels come last."""
    data = frame.read_bytes()
    width, height = struct.unpack_from(">II", data, 16)
    Image.frombytes("RGB", (width, height), data[-width * height * 4 :], "raw", "BGRX").save(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=Path, help="a zip from scripts/build.py")
    parser.add_argument("--blender", default="blender")
    parser.add_argument("--torch", choices=["cpu", "cuda"], default="cpu", help="which set-up button to click")
    parser.add_argument("--out", type=Path, default=ROOT / "out" / "walkthrough")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "user").mkdir()
        display = [
            "xvfb-run",
            "--auto-servernum",
            "-s",
            f"-screen 0 {SCREEN[0]}x{SCREEN[1]}x24 -nocursor -fbdir {scratch}",
        ]
        blender = [given.blender, "--factory-startup", "--enable-event-simulate", "-p", "0", "0", *map(str, SCREEN)]
        steps: list[str | Path] = ["--python", ROOT / "scripts/walkthrough_steps.py", "--"]
        steps += [given.zip.resolve(), scratch, given.torch]
        variables = os.environ | {"BLENDER_USER_RESOURCES": f"{scratch}/user"}
        code = subprocess.run([*display, *blender, *steps], env=variables).returncode
        for frame in Path(scratch).glob("*.xwd"):
            convert(frame, given.out / f"{frame.stem}.png")
    print(f"The screenshots are in {given.out}.")
    sys.exit(code)


if __name__ == "__main__":
    main()
