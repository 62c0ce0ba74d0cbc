from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def no_installed_models(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SETPIECE_MODELS", str(tmp_path_factory.mktemp("models")))
        yield


@pytest.fixture(scope="session", autouse=True)
def warnings_are_errors_in_children(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONWARNINGS", ",".join(pytestconfig.getini("filterwarnings")))
        yield


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def sample_photos():
    return ROOT / "samples" / "courtyard" / "photos"
