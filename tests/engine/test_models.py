"""`setpiece models`, against a hub of our own on loopback."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from filelock import FileLock
from huggingface_hub import constants
from scipy.spatial.transform import Rotation

from setpiece import options
from setpiece.cli.main import main
from setpiece.errors import InputError
from setpiece.events import Failed, Notice, Progress
from setpiece.pretrained import catalogue, loading
from setpiece.pretrained.catalogue import CATALOGUE, FOLDER_VARIABLE, choose
from setpiece.pretrained.interface import Guess
from setpiece.pretrained.trial import read_sample
from setpiece.process.lines import from_line

CONTENT = np.random.default_rng(0).bytes(300_000)


class Hub(BaseHTTPRequestHandler):
    """Redirects to its storage, as the real one does. Each reply from there is cut at the next of `server.cuts`."""

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers))
        if self.path != "/storage":
            self.send_response(hub.status)
            self.send_header("Location", "/storage")
            self.end_headers()
            return
        body = hub.content[int(self.headers["Range"][6:-1]) :] if hub.ranges else hub.content
        self.send_response(206 if hub.ranges else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: hub.cuts.pop(0) if hub.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """da3-small, as a small file that is kept in a scratch folder."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "our models"))
    small = replace(CATALOGUE["da3-small"], size=len(CONTENT), sha256=hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setitem(CATALOGUE, small.name, small)
    return small


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(requests=[], content=CONTENT, cuts=[], ranges=True, status=302)
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def models(capsys):
    def run(*words):
        code = main(["models", *map(str, words), "--json"])
        return code, [from_line(line) or json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def refusal(outcome):
    code, events = outcome
    assert code == 2 and isinstance(events[-1], Failed)
    return events[-1].text


def ranges(hub):
    return [headers["Range"] for path, headers in hub.requests if path == "/storage"]


def pretend_installed(model):
    model.path.parent.mkdir(exist_ok=True)
    with model.path.open("wb") as file:
        file.truncate(model.size)


def test_the_option_chooses_among_installed_models_and_never_downloads(model, hub):
    assert list(options.MODELS) == ["auto", "bundled", *CATALOGUE]
    assert choose("auto") is None
    with pytest.raises(InputError, match="setpiece models download da3-small"):
        choose("da3-small")
    pretend_installed(model)
    CATALOGUE["da3-base"].path.write_bytes(b"still being copied")
    assert choose("auto") == "da3-small"
    with pytest.raises(InputError, match="incomplete"):
        choose("da3-base")
    pretend_installed(CATALOGUE["da3-base"])
    assert [choose(option) for option in options.MODELS] == ["da3-base", None, "da3-small", "da3-base"]
    assert not hub.requests


def test_download_list_and_remove(models, model, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    code, events = models("download", model.name)
    assert code == 0 and model.path.read_bytes() == CONTENT
    assert isinstance(events[0], Notice) and "MB, Apache-2.0" in events[0].text
    assert [event.fraction for event in events if isinstance(event, Progress)][-1] == 1
    assert [path for path, _ in hub.requests] == [
        f"/{model.hub_id}/resolve/{model.revision}/model.safetensors",
        "/storage",
    ]
    for _, headers in hub.requests:
        assert "Authorization" not in headers and headers["User-Agent"].split("/")[:-1] == ["setpiece"]
    assert models("download", model.name)[0] == 0 and len(hub.requests) == 2
    assert {row["name"]: row["installed"] for row in models()[1]} == {"da3-small": True, "da3-base": False}
    assert models("remove", model.name)[0] == 0 and not catalogue.installed()


def test_a_dropped_line_is_taken_up_in_the_same_run_and_in_the_next(models, model, hub):
    hub.cuts = [100_000, 50_000, 0]
    assert "Could not download" in refusal(models("download", model.name))
    assert not model.path.exists()
    assert models("download", model.name)[0] == 0 and model.path.read_bytes() == CONTENT
    assert ranges(hub) == ["bytes=0-", "bytes=100000-", "bytes=150000-", "bytes=150000-"]


def test_a_server_that_ignores_ranges_still_gives_the_file(models, model, hub):
    hub.cuts, hub.ranges = [100_001], False
    assert models("download", model.name)[0] == 0 and model.path.read_bytes() == CONTENT


def test_a_sign_in_page_does_not_spoil_what_was_downloaded(models, model, hub):
    hub.cuts = [100_000, 0]
    refusal(models("download", model.name))
    hub.content, hub.ranges = b"<html>Sign in</html>", False
    assert "sign-in page" in refusal(models("download", model.name))
    assert model.path.with_suffix(".part").read_bytes() == CONTENT[:100_000]


def test_a_wrong_hash_installs_nothing_and_the_next_try_starts_afresh(models, model, hub):
    hub.content = CONTENT[::-1]
    assert "SHA-256" in refusal(models("download", model.name))
    assert not model.path.exists()
    hub.content = CONTENT
    assert models("download", model.name)[0] == 0 and ranges(hub) == ["bytes=0-"] * 2


def test_being_refused_or_offline_names_the_cause_and_the_other_way(models, model, hub, monkeypatch):
    hub.status = 403
    assert "403" in refusal(models("download", model.name))
    hub.shutdown()
    hub.server_close()
    assert "setpiece models install" in refusal(models("download", model.name))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "offline" in refusal(models("download", model.name))
    assert not model.path.exists()


def test_a_second_download_and_an_unwritable_folder_are_refused(models, model, hub, tmp_path, monkeypatch):
    model.path.parent.mkdir()
    with FileLock(model.path.with_suffix(".lock")):
        assert "Another process" in refusal(models("download", model.name))
    (tmp_path / "file").touch()
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "file" / "models"))
    assert "Cannot write" in refusal(models("download", model.name))
    assert not hub.requests


def test_install_from_a_folder_or_a_file(models, model, tmp_path):
    file = tmp_path / "usb [1]" / "DA3-SMALL" / "model.safetensors"
    file.parent.mkdir(parents=True)
    assert "does not exist" in refusal(models("install", file))
    file.write_text("version https://git-lfs.github.com/spec/v1")
    assert "holds no model" in refusal(models("install", file))
    file.write_bytes(CONTENT)
    for source in (file.parents[1], file, model.path):
        assert models("install", source)[0] == 0
    file.write_bytes(CONTENT[::-1])
    assert "SHA-256" in refusal(models("install", file))
    assert model.path.read_bytes() == CONTENT


@pytest.mark.parametrize(("degrees", "depth", "failures"), [(1, 0.0, 0), (25, 0.0, 1), (1, 0.5, 1)])
def test_the_check_passes_good_geometry_only(degrees, depth, failures, models, model, sample_photos, monkeypatch):
    truth, random = [view.resized(60, 40) for view in read_sample(sample_photos.parent)[1]], np.random.default_rng(0)

    class Double:
        """Sees the plane z = -5."""

        def predict(self, pictures, known=None):
            for view in truth:
                plane = (-5 - view.centre[2]) / np.minimum(view.rays() @ view.rotation[:, 2], -1e-3)
                turn = Rotation.from_rotvec(random.normal(0, 0 if known else degrees / 3**0.5, 3), degrees=True)
                turned = replace(view, world_to_camera=turn.as_matrix() @ view.world_to_camera)
                yield Guess(turned, plane * np.exp(random.normal(0, depth, plane.shape)), np.ones_like(plane))

    assert "No model is installed" in refusal(models("check", sample_photos.parent))
    pretend_installed(model)
    assert "truth.json" in refusal(models("check", sample_photos))
    monkeypatch.setattr(loading, "load", lambda name, device: Double())
    code, events = models("check", sample_photos.parent)
    assert sum("FAILS" in event.text for event in events) == failures
    assert code == (2 if failures else 0)
