"""What scripts/walkthrough.py does inside Blender. Each `yield` hands the window so many seconds."""

from __future__ import annotations

import importlib
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import bpy

ZIP, SCRATCH, TORCH = sys.argv[sys.argv.index("--") + 1 :]
PHOTOS = Path(__file__).parents[1] / "samples/courtyard/photos"
Steps = Iterator[float]
blender: Any = bpy  # its stubs do not know an add-on's operators


def window() -> Any:
    return blender.context.window_manager.windows[0]


def area(kind: str = "VIEW_3D") -> Any:
    return next(area for area in window().screen.areas if area.type == kind)


def region(kind: str = "UI") -> Any:
    return next(region for region in area().regions if region.type == kind)


def shot(name: str, settle: float = 1.0) -> Steps:
    yield from (0.1, 0.1, settle)
    number = len(list(Path(SCRATCH).glob("*.xwd"))) + 1
    shutil.copy(Path(SCRATCH, "Xvfb_screen0"), Path(SCRATCH, f"{number:02}-{name}.xwd"))


def press(key: str, x: int, y: int) -> Steps:
    for kind, value in (("MOUSEMOVE", "NOTHING"), (key, "PRESS"), (key, "RELEASE")):
        window().event_simulate(kind, value, x=x, y=y)
        yield 0.05
    window().event_simulate("MOUSEMOVE", "NOTHING", x=200, y=200)
    yield 0.1


def find(command: str, across: float) -> Generator[float, None, tuple[int, int]]:
    """Move the pointer down the sidebar until the button under it would run this."""
    x = region().x + round(region().width * across)
    for y in range(region().y + region().height - 30, region().y, -15):
        window().event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
        yield from (0.01, 0.01)
        with blender.context.temp_override(window=window(), area=area(), region=region()):
            copy = blender.ops.ui.copy_python_command_button
            if copy.poll() and copy() and command in blender.context.window_manager.clipboard:
                return x, y
    raise LookupError(f"No button runs {command}.")


def click(command: str, across: float = 0.4) -> Steps:
    yield from press("LEFTMOUSE", *(yield from find(command, across)))


def until(condition: Callable[[], object], seconds: float = 1200) -> Steps:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Waited in vain."
        yield 0.1


def install() -> Steps:
    yield from press("ESC", 300, 300)  # the splash screen
    blender.context.preferences.view.filebrowser_display_type = "SCREEN"  # Xvfb has no window manager
    blender.data.objects.remove(blender.data.objects["Cube"])
    blender.ops.extensions.package_install_files(filepath=ZIP, repo="user_default", enable_on_install=True)
    yield from press("N", 300, 300)
    yield from until(lambda: region().width > 1)
    yield 1
    region().active_panel_category = "Setpiece"
    region().tag_redraw()
    yield from shot("installed")


def set_up(jobs: Any) -> Steps:
    blender.context.preferences.system.use_online_access = True
    region().tag_redraw()
    yield from shot("online")
    yield from click(f"set_up_engine(torch='{TORCH}'")
    yield from until(lambda: jobs.latest.progress.overall > 0.15 or not jobs.running())
    yield from shot("setting-up")
    yield from until(lambda: not jobs.running())
    assert not jobs.latest.failure, jobs.latest.failure + jobs.latest.log


def choose(folder: Path, name: str = "") -> Steps:
    yield from until(lambda: any(area.type == "FILE_BROWSER" for area in window().screen.areas), 30)
    browser = area("FILE_BROWSER").spaces.active.params
    browser.directory, browser.filename = os.fsencode(folder), name
    yield 1
    yield from press("RET", 700, 300)
    yield from until(lambda: window().scene.setpiece.photos, 30)


def fold_first_panel() -> Steps:
    yield from press("LEFTMOUSE", region().x + 60, region().y + region().height - 15)
    yield 1


def add_photos() -> Steps:
    yield from click("add_photos", 0.2)
    yield from choose(PHOTOS)
    yield from shot("photos-added", 3)
    blender.ops.wm.save_as_mainfile(filepath=f"{SCRATCH}/shot.blend")
    region().tag_redraw()
    yield from shot("saved")


def reconstruct(jobs: Any) -> Steps:
    yield from click("reconstruct")
    yield from click("cancel", 0.84)
    yield from until(lambda: not jobs.running())
    assert jobs.latest.cancelled and len(window().scene.objects) == 2
    yield from shot("cancelled")
    yield from click("reconstruct")
    yield from until(lambda: window().scene.setpiece.photos[0].state != "NEW" or not jobs.running())
    yield from shot("solved", 2)
    yield from until(lambda: not jobs.running())
    assert not jobs.latest.failure, jobs.latest.failure + jobs.latest.log
    for operator, objects in ((blender.ops.ed.undo, 2), (blender.ops.ed.redo, len(window().scene.objects))):
        with blender.context.temp_override(window=window()):
            operator()
        assert len(window().scene.objects) == objects
    yield from shot("imported", 3)


def explore() -> Steps:
    yield from click("use_photo_colors")
    yield from shot("photo-colors", 2)
    switches = window().scene.setpiece.root.setpiece
    switches.show_mesh, switches.show_splats = False, True
    yield from shot("splats", 5)
    switches.show_mesh, switches.show_splats = True, False
    yield from click("look_through()", 0.5)
    yield from click("look_through(step=1)", 0.84)
    assert window().scene.camera.name == "02.jpg"
    yield from shot("through-a-camera", 3)
    with blender.context.temp_override(window=window(), area=area(), region=region("WINDOW")):
        blender.ops.view3d.view_camera()
    yield from fold_first_panel()
    with blender.context.temp_override(window=window(), area=area(), region=region("WINDOW")):
        blender.ops.setpiece.add_box()
    yield from shot("box", 3)


def lay_out_a_shot(jobs: Any) -> Steps:
    scene = window().scene
    scene.setpiece.root.users_collection[0].hide_viewport = True
    yield from fold_first_panel()
    scene.setpiece.photos.clear()
    yield from click("add_shot", 0.6)
    yield from choose(PHOTOS.parent, "walk.mp4")
    scene.setpiece.make_splats = False
    yield from click("reconstruct")
    yield from until(lambda: not jobs.running())
    assert not jobs.latest.failure, jobs.latest.failure + jobs.latest.log
    yield from shot("shot", 3)
    yield from fold_first_panel()
    for command, across in (("level", 0.2), ("find_planes", 0.7), ("set_scale", 0.8)):
        yield from click(command, across)
    yield from press("LEFTMOUSE", 450, 290)
    yield from shot("picking")
    yield from press("LEFTMOUSE", 620, 390)
    assert scene.setpiece.root.setpiece.real_scale
    yield from click("set_up_shot")
    yield from shot("shot-set-up", 3)


def check(jobs: Any) -> Steps:
    x, y = yield from find("add_photos", 0.2)
    models, engine = y - 254, y - 282  # their panels' headers, under an empty list
    yield from press("LEFTMOUSE", x, engine)
    yield 1
    yield from click("check_engine")
    yield from until(lambda: not jobs.running())
    yield from shot("checked", 2)
    for header in (engine, models):
        yield from press("LEFTMOUSE", x, header)
        yield 1
    yield from shot("models")
    yield from press("LEFTMOUSE", x, models)
    yield 1


def walk() -> Steps:
    yield 2
    yield from install()
    jobs = importlib.import_module("bl_ext.user_default.setpiece.addon.engine.jobs")
    if "SETPIECE_ENGINE" not in os.environ:
        yield from set_up(jobs)
    yield from check(jobs)
    yield from add_photos()
    yield from reconstruct(jobs)
    yield from explore()
    yield from lay_out_a_shot(jobs)


def guarded() -> Steps:
    code = 0
    try:
        yield from walk()
    except Exception:
        traceback.print_exc()
        yield from shot("failed")
        code = 1
    os._exit(code)  # quitting would ask about unsaved changes


steps = guarded()
bpy.app.timers.register(lambda: next(steps), persistent=True)
