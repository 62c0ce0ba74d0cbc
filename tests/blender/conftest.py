import importlib
import os
import sys
from pathlib import Path

import extension
import pytest
import synthetic
import synthetic_shot
from scripted import ScriptedEngine

extension.enable()  # here, so that test modules can import the add-on


@pytest.fixture(autouse=True)
def scene():
    return extension.empty_scene()


@pytest.fixture(autouse=True)
def warnings_are_errors_in_the_engine(pytestconfig, monkeypatch):
    """The add-on keeps PYTHONWARNINGS from the engine. The flags reach its process, and the variable its workers."""
    environment = importlib.import_module(f"{extension.MODULE}.addon.engine.environment")
    filters, command = pytestconfig.getini("filterwarnings"), environment.Engine.command

    def strict(*arguments, **options):
        made = command(*arguments, **options)
        made.words[1:1] = [f"-W{line}" for line in filters]
        if Path(made.words[0]) == Path(os.environ.get("SETPIECE_TEST_ENGINE", sys.executable)):
            made.variables["PYTHONWARNINGS"] = ",".join(filters)
        return made

    monkeypatch.setattr(environment.Engine, "command", strict)


@pytest.fixture
def result(tmp_path):
    return synthetic.write_result(tmp_path / "yard", shell=20)


@pytest.fixture
def shot(tmp_path):
    return synthetic_shot.write_shot(tmp_path / "walk")


@pytest.fixture
def engine(tmp_path, monkeypatch):
    scripted = ScriptedEngine(tmp_path / "engine")
    monkeypatch.setenv("SETPIECE_ENGINE", str(scripted.home))
    return scripted
