"""Set up the Windows zip's engine under Wine, and reconstruct the sample's photos and clip with it.

Its folder is kept, so a later run only renews the engine's code and compiles the kernels.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from build import TARGETS, build
from environment import ROOT, run

from setpiece.install.plan import ISOLATED
from setpiece.result.reading import read_scene

TARGET = TARGETS["windows-x64-py311"]
SAMPLE = ROOT / "samples" / "courtyard"
LINKER = "x86_64-w64-mingw32-ld"
USER = "Zoë Łukasiewicz 山田".ljust(32, "x")  # outside every code page, and as long as we allow for
EXTENSIONS = f"Users/{USER}/AppData/Roaming/Blender Foundation/Blender/4.2/extensions"
BLENDER = "Program Files/Blender 4.2"
CPP_RUNTIME = ("concrt140", "msvcp140", "vcomp140", "vcruntime140")  # how its files' names start
FOCAL_TOLERANCE = 0.01


def make_windows(drive: Path) -> None:
    """A new Windows 10, which has no C++ runtime."""
    run("wineboot", "--init")
    run("winecfg", "-v", "win10")
    system = drive / "windows" / "system32"
    exports = drive / "bcryptprimitives.def"  # safetensors needs this library, and Wine 8 lacks it
    exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n", encoding="ascii")
    run(LINKER, "--shared", "--entry=0", "-o", system / "bcryptprimitives.dll", exports)
    for library in system.glob("*.dll"):
        if library.name.startswith(CPP_RUNTIME):
            library.unlink()


def make_blender(home: Path) -> None:
    """conda-forge's Python in Blender's layout. Of the C++ runtime it can reach only what Python starts with."""
    conda, python = home / "conda", home / "python"
    run("micromamba", "create", "-yq", "-p", conda, "--platform=win-64", "-c", "conda-forge", f"python={TARGET.python}")
    (home / "blender.crt").mkdir()
    (conda / "vcruntime140.dll").rename(home / "blender.crt" / "vcruntime140.dll")
    (python / "bin").mkdir(parents=True)
    for file in (*conda.glob("Library/bin/*.dll"), *conda.glob("*.dll"), conda / "python.exe"):
        if not file.name.startswith((*CPP_RUNTIME, "api-ms-", "ucrtbase")):
            file.replace(python / "bin" / file.name)
    (conda / "Lib").rename(python / "lib")
    (conda / "DLLs").rename(python / "DLLs")
    shutil.rmtree(conda)


def wine(folder: Path, drive: Path, *words: str | Path) -> None:
    """Run a Windows program in the folder, as the add-on does: with its input held open and its output piped."""
    command = [
        rf"C:\{word.relative_to(drive)}".replace("/", "\\") if isinstance(word, Path) else word for word in words
    ]
    with subprocess.Popen(
        ["wine", *command], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        for line in child.stdout or ():
            if b'"event": "progress"' not in line:
                print(line.decode(errors="replace").rstrip(), flush=True)
        if code := child.wait():
            sys.exit(f"{' '.join(command)} ended with code {code}.")


def check_result(result: Path, truth: Path) -> None:
    scene = read_scene(result)
    focal, true = scene.lenses[0].fx, next(iter(json.loads(truth.read_bytes())["cameras"].values()))["fx"]
    print(f"{result.name}: a focal length of {focal:.3f} px, where the truth is {true:.3f}.")
    if scene.left_out or not (scene.mesh and scene.splats) or abs(focal / true - 1) > FOCAL_TOLERANCE:
        sys.exit(f"{result} is not what the sample should give.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "out" / "wine", help="for Wine's drive and the zip")
    parser.add_argument("--quality", default="draft")
    given = parser.parse_args()
    if missing := [program for program in ("wine", LINKER, "micromamba") if not shutil.which(program)]:
        sys.exit(f"This needs {', '.join(missing)}. See docs/development.md.")
    prefix = given.folder.resolve() / "prefix"
    drive = prefix / "drive_c"
    os.environ |= {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all,err+module",
        # Wine would offer to download the first two. Its desktop can inherit a child's pipe, and hold it open for ever.
        "WINEDLLOVERRIDES": "mscoree,mshtml,explorer.exe=",
        "WINEPATH": f"C:/{BLENDER}/blender.crt",
        "KMP_AFFINITY": "disabled",  # torch's OpenMP asks for what Wine 8 lacks
        "LC_ALL": "C.UTF-8",
    }
    python = drive / BLENDER / "python" / "bin" / "python.exe"
    if not (drive / BLENDER / "python" / "DLLs").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir(parents=True)
        make_windows(drive)
        make_blender(drive / BLENDER)

    extension, user = (drive / EXTENSIONS / part / "setpiece" for part in ("user_default", ".user/user_default"))
    project = drive / "Users" / USER / "Projekt ü"
    for earlier in (extension, project):
        shutil.rmtree(earlier, ignore_errors=True)
    with zipfile.ZipFile(build(TARGET, prefix.parent, False) or sys.exit("A wheel was not to be had.")) as archive:
        archive.extractall(extension)
    shutil.copytree(SAMPLE, project)
    set_up = ("-E", "-s", "-X", "utf8", "-m", "setpiece.install", user, extension / "wheels", "cpu")
    wine(extension / "backend", drive, python, *set_up)

    engine = user / "engine" / "Scripts" / "python.exe"
    wine(project, drive, engine, "-I", "-m", "setpiece", "doctor")  # not in UTF-8 mode, as in a terminal
    for source, truth in (("photos", "truth.json"), ("walk.mp4", "walk.json")):
        result = project / f"結果 of {source}"
        job = ("reconstruct", project / source, "-o", result, f"--quality={given.quality}", "--tethered")
        wine(project, drive, engine, *ISOLATED, "-m", "setpiece", *job)
        check_result(result, project / truth)
    longest = max(len(f"C:/{path.relative_to(drive)}") for path in (drive / EXTENSIONS).rglob("*"))
    print(f"The longest path of the extension and its engine has {longest} characters.")
    sys.exit(longest >= 260)  # Wine itself has no such limit


if __name__ == "__main__":
    main()
