"""A shared engine that follows a script, and the means to drive a job as Blender's timer would."""

import json
import shutil
import sysconfig
import time
import venv
from pathlib import Path


class ScriptedEngine:
    def __init__(self, home):
        self.home = home
        venv.create(home, symlinks=True)
        package = Path(sysconfig.get_path("purelib", "venv", {"base": home})) / "setpiece"
        package.mkdir()
        shutil.copy(Path(__file__).with_name("fake_engine.py"), package / "__main__.py")

    def will(self, *steps):
        (self.home / "script.json").write_text(json.dumps(steps, default=str))

    @property
    def call(self):
        return json.loads((self.home / "call.json").read_text())

    @property
    def inputs(self):
        arguments = self.call["arguments"]
        return [Path(self.call["folder"], name) for name in arguments[arguments.index("--") + 1 :]]


def tick_until(job, condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert job.running and time.monotonic() < deadline, job.failure
        time.sleep(0.01)
        job.tick()
