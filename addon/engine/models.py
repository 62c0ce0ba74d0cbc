"""The pretrained models, in the folder that the preferences name."""

from __future__ import annotations

import os

import bpy

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.events import Progress
from ...backend.setpiece.pretrained import catalogue
from . import jobs
from .environment import current_engine, models_variable


def installed() -> list[catalogue.Model]:
    """The catalogue looks where the engine would, so for a moment this process gets the engine's variable."""
    chosen = models_variable()
    before = {name: os.environ[name] for name in chosen if name in os.environ}
    os.environ.update(chosen)
    try:
        return catalogue.installed()
    finally:
        for name in chosen:
            del os.environ[name]
        os.environ.update(before)


def start(action: str, name: str) -> jobs.Job:
    if name not in catalogue.CATALOGUE:
        raise InputError(f"The models are {', '.join(catalogue.CATALOGUE)}, not {name!r}.")
    if action == "download" and not bpy.app.online_access:
        terms = catalogue.CATALOGUE[name].terms
        raise InputError(f"This takes a download ({terms}). Allow Online Access in Preferences > System.")
    engine = current_engine()
    commands = [*engine.mending(), engine.command("models", action, name, "--json", "--tethered")]
    return jobs.start(jobs.Job("MODEL", commands, Progress("Starting", 0, 0, None)))
