"""The one job that runs at a time. A timer drives it in a window; a script waits for it."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

import bpy

from ...backend.setpiece.errors import InputError
from ...backend.setpiece.events import Failed, Notice, Progress, Solved
from ...backend.setpiece.process.lines import from_line
from .process import Command, Process

BUSY = "Setpiece is busy with another job."
DLL_NOT_FOUND = 0xC0000135
TICK_SECONDS = 0.1
REDRAW_SECONDS = 1.0  # drawing takes processor time from the engine


@dataclass
class Job:
    kind: str  # "SET_UP", "RECONSTRUCT", "MODEL" or "CHECK"
    commands: list[Command]  # run in turn, until one fails
    progress: Progress
    on_solved: Callable[[Solved], None] = lambda solved: None
    on_success: Callable[[Job], None] = lambda job: None
    on_end: Callable[[Job], None] = lambda job: None
    wait_for: Callable[[], str] = lambda: ""  # what the user must do before `on_success` can run
    notices: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)  # lines that are no events
    failure: str = ""
    log: str = ""
    cancelled: bool = False
    running: bool = True
    drawn_at: float = 0.0
    _process: Process | None = None
    _told_at: float = 0.0

    def seconds_left(self) -> float | None:
        """Counts down between events."""
        left = self.progress.seconds_left
        return None if left is None else max(0.0, left - (time.monotonic() - self._told_at))

    def cancel(self) -> None:
        self.cancelled = True
        if self._process:
            self._process.stop()

    def tick(self, patient: bool = True) -> None:
        try:
            self._step(patient)
        except InputError as error:
            self.failure = str(error)
        except Exception as error:  # raised in a timer, it would leave the job running for ever
            self.failure, self.log = f"Setpiece ran into a fault of its own: {error!r}", traceback.format_exc()
            if self._process:
                self._process.stop()
        if not self.running:
            self.on_end(self)

    def wait(self) -> None:
        try:
            while self.running:
                time.sleep(TICK_SECONDS / 5)
                self.tick(patient=False)
        except KeyboardInterrupt:
            self.cancel()
            self.wait()
            raise

    def finish(self) -> None:
        """Wait for it, and raise its failure."""
        self.wait()
        if self.failure or self.cancelled:
            raise InputError("\n".join([*self.output, self.failure or "The job was cancelled."]))

    def _step(self, patient: bool) -> None:
        if self._process:
            self._follow(self._process)
        elif self.failure or self.cancelled:
            self.running = False
        elif self.commands:
            self._process = Process(self.commands.pop(0), bpy.app.binary_path, bpy.app.tempdir)
        elif patient and (request := self.wait_for()):
            self.progress = Progress(request, 1, 1, None)
        else:
            self.running = False
            self.on_success(self)

    def _follow(self, process: Process) -> None:
        code = process.exit_code()  # asked first, so that no last line is missed
        for line in process.new_lines():
            match from_line(line):
                case Progress() as progress:
                    self.progress, self._told_at = progress, time.monotonic()
                case Solved() as solved if not self.cancelled:
                    self.on_solved(solved)
                case Notice(text):
                    self.notices.append(text)
                case Failed(text):
                    self.failure = text
                case None:
                    self.output.append(line)
        if code is not None:
            self._process, self.log = None, process.close()
            if code and not (self.failure or self.cancelled):
                self.failure = _death(code, self.log)


def _death(code: int, log: str) -> str:
    if code == -9:
        return "The engine was killed, which usually means that memory ran out. Try fewer photos or a lower quality."
    if code == DLL_NOT_FOUND:  # Python then ends without a word
        return "The engine's Python lacks a system library. Install Microsoft's Visual C++ Redistributable (x64)."
    last_words = log.strip().splitlines()[-1:]
    return " ".join([f"The engine stopped unexpectedly (code {code}).", *(line[:300] for line in last_words)])


latest: Job | None = None


def running() -> Job | None:
    return latest if latest and latest.running else None


def start(job: Job) -> Job:
    global latest
    latest = job
    if not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick, persistent=True)
    return job


def tick() -> float | None:
    if job := running():
        stage = job.progress.stage
        job.tick()
        if not job.running or job.progress.stage != stage or time.monotonic() > job.drawn_at + REDRAW_SECONDS:
            job.drawn_at = time.monotonic()
            _redraw()
    return TICK_SECONDS if running() else None


def abandon() -> None:
    global latest
    if job := running():
        job.cancel()
        job.wait()
    latest = None
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)


def _redraw() -> None:
    """The panels; and the viewports too, once the job has ended."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "PREFERENCES":
                area.tag_redraw()
            for region in area.regions if area.type == "VIEW_3D" else ():
                if region.type == "UI" or not running():
                    region.tag_redraw()
