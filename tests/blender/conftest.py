import extension
import pytest
import synthetic
import synthetic_shot
from scripted import ScriptedEngine

extension.enable()  # here, so that test modules can import the add-on


@pytest.fixture(autouse=True)
def scene():
    return extension.empty_scene()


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
