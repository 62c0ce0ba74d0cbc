"""`setpiece models`. Heavy imports wait until an action needs them."""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..events import Advance, Listener, Notice, Progress
from ..options import DEVICES
from ..pretrained.catalogue import CATALOGUE, Model, Task, choose, folder, installed

_PAUSE = 0.2  # seconds between events


def add_parser(commands: Any, driven: argparse.ArgumentParser) -> None:
    """`driven` is the parent parser that has --json and --tethered."""
    parser = commands.add_parser("models", parents=[driven], help="List, download and remove pretrained models")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")

    def action(name: str, help: str) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = actions.add_parser(name, help=help, description=help)
        for flag in ("json", "tethered"):  # with defaults, they would undo the same flags before the action
            added.add_argument(f"--{flag}", action="store_true", default=argparse.SUPPRESS, help="As for `models`")
        return added

    action("list", "Show each model's size and licence, and whether it is installed (the default)")
    action("download", "Download a model, or go on with a stopped download").add_argument("name", choices=CATALOGUE)
    action("install", "Add models from a file or a folder").add_argument("source", type=Path, metavar="PATH")
    action("remove", "Delete a model").add_argument("name", choices=CATALOGUE)
    check = action("check", "Run the installed models on photos with true cameras, and rate them")
    check.add_argument("sample", type=Path, metavar="SAMPLE", help="Such as samples/courtyard in Setpiece's source")
    check.add_argument("--device", default="auto", choices=DEVICES)


def run(words: argparse.Namespace, listen: Listener) -> None:
    match words.action:
        case "download":
            _download(CATALOGUE[words.name], listen)
        case "install":
            _install(words.source, listen)
        case "remove":
            _remove(CATALOGUE[words.name], listen)
        case "check":
            _check(words.sample, words.device, listen)
        case _:
            _list(words.json)


def _list(as_json: bool) -> None:
    for model in CATALOGUE.values():
        if as_json:
            listed = {name: value for name, value in vars(model).items() if name != "loader"}
            print(
                json.dumps(
                    listed | {"task": model.task.name.lower(), "installed": model.installed, "path": str(model.path)}
                )
            )
        else:
            print(f"{model.name:<11}{model.title:<24}{model.terms:<20}{'' if model.installed else 'not '}installed")
    if not as_json:
        print(f"Models are kept in {folder()}. --model auto takes {choose('auto') or 'none'}.")


def _download(model: Model, listen: Listener) -> None:
    from ..pretrained import storage

    if storage.is_sound(model, model.path):
        listen(Notice(f"{model.title} is already installed at {model.path}."))
        return
    listen(Notice(f"Downloading {model.title} ({model.terms}) from {model.hub_id}."))
    storage.download(model, _progress("Downloading", listen))
    listen(Notice(f"Installed {model.name} at {model.path}."))


def _install(source: Path, listen: Listener) -> None:
    from ..pretrained import storage

    for model, file in storage.find(source):
        storage.install(model, file)
        listen(Notice(f"Installed {model.name} ({model.terms}) at {model.path}."))


def _remove(model: Model, listen: Listener) -> None:
    from ..pretrained import storage

    listen(Notice(f"Removed {model.name}." if storage.remove(model) else f"{model.name} is not installed."))


def _check(sample: Path, device: str, listen: Listener) -> None:
    if not (models := [model for model in installed() if model.task is Task.GEOMETRY]):
        raise InputError(f"No model is installed in {folder()}. Get one with: setpiece models download da3-small")
    from ..core.device import choose_device
    from ..pretrained.loading import load
    from ..pretrained.trial import rate, read_sample

    pictures, views = read_sample(sample)
    failed = []
    for model in models:
        for figure in rate(load(model.name, choose_device(device)), pictures, views, model.published_auc):
            listen(Notice(f"{model.name}: {figure}"))
            failed += [] if figure.passes else [model.name]
    if failed:
        raise InputError(f"The check failed for {' and '.join(dict.fromkeys(failed))}. --model bundled does without.")


def _progress(stage: str, listen: Listener) -> Advance:
    told = time.monotonic()
    listen(Progress(stage, 0, 0, None))

    def advance(fraction: float) -> None:
        nonlocal told
        if fraction == 1 or (fraction > 0 and time.monotonic() - told >= _PAUSE):
            told = time.monotonic()
            listen(Progress(stage, fraction, fraction, None))

    return advance
