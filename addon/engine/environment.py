"""Which engine to run: a shared one, or the private one in the extension's user folder."""

from __future__ import annotations

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.install.plan import ISOLATED, PACKAGE, Plan, interpreter_in
from ...backend.setpiece.pretrained.catalogue import FOLDER_VARIABLE
from ..scene.paths import absolute
from .process import Command

EXTENSION = __package__.removesuffix(".addon.engine")
VARIABLE = "SETPIECE_ENGINE"
WHEELS = PACKAGE.parents[1] / "wheels"


@dataclass(frozen=True)
class Engine:
    python: Path
    plan: Plan | None  # None for a shared engine, which is never changed
    problem: str = ""  # why it can neither run nor be set up
    stale: bool = False
    download: int = 0  # bytes that bringing it up to date would take

    @property
    def needs_asking(self) -> bool:
        """An engine that was set up before mends itself in the next job, unless that takes a download."""
        return self.stale and bool(self.download or not (self.plan and self.plan.stamp("libraries")))

    def command(self, *arguments: str, folder: Path | None = None) -> Command:
        words = [str(self.python), *ISOLATED, "-m", "setpiece", *arguments]
        return Command(words, folder, models_variable())

    def mending(self) -> list[Command]:
        """What has to run before the engine can."""
        return [self.set_up_command(download=False)] if self.stale or self.problem else []

    def set_up_command(self, download: bool) -> Command:
        if self.problem or not self.plan:
            raise InputError(self.problem or f"A shared engine is in use, at {self.python}. It needs no set-up.")
        if self.download and not download:
            raise InputError(f"The engine has to be set up first, which downloads {size_text(self.download)}.")
        if self.download and not bpy.app.online_access:
            raise InputError("Setting up takes a download. Allow Online Access in Preferences > System.")
        words = [sys.executable, "-E", "-s", "-X", "utf8", "-m", "setpiece.install"]
        words += [str(self.plan.folder), str(self.plan.wheels), self.plan.torch]
        words += [flag for flag, wanted in (("--online", self.download), ("--afresh", self.plan.afresh)) if wanted]
        return Command(words, PACKAGE.parent)


def preferences() -> Any:
    return bpy.context.preferences.addons[EXTENSION].preferences


def models_variable() -> dict[str, str]:
    """What tells the engine of the preferences' models folder."""
    return {FOLDER_VARIABLE: str(absolute(preferences().models))} if preferences().models else {}


def current_engine() -> Engine:
    if shared := preferences().engine or os.environ.get(VARIABLE):
        given = Path(bpy.path.abspath(shared)).expanduser().absolute()  # a resolved link would leave its environment
        python = interpreter_in(given) if given.is_dir() else given
        return Engine(python, None, "" if python.is_file() else f"The shared engine's Python is not at {python}.")
    return private_engine()


def private_engine(torch: str | None = None, afresh: bool = False) -> Engine:
    """With the given PyTorch build, or else with the one that it has. `afresh` counts every part as stale."""
    folder = absolute(bpy.utils.extension_path_user(EXTENSION))
    plan = Plan(folder, WHEELS, torch or Plan(folder, WHEELS, "cpu").stamp("torch") or "cpu", afresh)
    if not plan.lock.exists():
        here = f"{platform.system()} {platform.machine()} with Python {platform.python_version()}"
        return Engine(plan.python, plan, f"No {plan.torch.upper()} engine is packaged for {here}. Use a shared one.")
    if not plan.pip.exists():
        return Engine(plan.python, plan, "This copy was not installed from a Setpiece zip. Use a shared engine.")
    return Engine(plan.python, plan, "", bool(plan.stale()), sum(wheel.size for wheel in plan.to_download()))


def size_text(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"
