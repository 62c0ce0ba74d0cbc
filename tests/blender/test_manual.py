"""Runs the examples of the manual."""

import inspect
import json
import os
import re
import sys

import bpy
import numpy as np
import pytest
from bl_ext.user_default.setpiece.addon import api
from reference import pixels_in


@pytest.fixture
def page(checkout):
    return (checkout / "docs/blender-python.md").read_text(encoding="utf-8")


def test_every_function_is_in_the_manual(page):
    ours = [name for name, value in vars(api).items() if inspect.isfunction(value) and value.__module__ == api.__name__]
    assert len(ours) > 15 and [name for name in ours if name[0] != "_" and f"`{name}(" not in page] == []


@pytest.mark.slow
def test_the_examples_lay_the_sample_out(scene, page, sample_photos, tmp_path, monkeypatch):
    monkeypatch.setenv("SETPIECE_ENGINE", os.environ.get("SETPIECE_TEST_ENGINE", sys.executable))
    for name in ("walk.mp4", "photos"):
        (tmp_path / name).symlink_to(sample_photos.parent / name)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    solve, render, hand_over, operators = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(solve, names := {})
    first, camera = names["root"], scene.camera
    assert (camera.data.lens, camera.data.sensor_width) == pytest.approx((28, 36), abs=1e-4)

    # Level and in metres, the set differs from the true one by a shift. So fixed points must stick to the plate.
    frames = list(json.loads((sample_photos.parent / "walk.json").read_text())["cameras"].values())
    poses, points = np.array([frame["world_to_camera"] for frame in frames]), np.array([(1.4, -0.7, 0), (0, 2.2, 1)])
    shift = np.array(camera.matrix_world.translation) - np.linalg.inv(poses[0])[:3, 3]
    for number, pose in enumerate(poses, 1):
        scene.frame_set(number)
        local = points @ pose[:3, :3].T + pose[:3, 3]
        expected = local[:, :2] / local[:, 2:] * frames[0]["fx"] + (480, 270)
        assert np.abs(pixels_in(scene, camera, points + shift) - expected).max() < 6

    scene.render.resolution_percentage = 20
    exec(render, names)
    exec(hand_over, names)
    assert np.allclose(api.camera_of(names["root"]).matrix_world, camera.matrix_world, atol=1e-4)
    assert names["root"] != first and api.has_real_scale(names["root"]) and len(names["walls"]) >= 2
    exec(operators, names)
    assert all((tmp_path / name).is_file() for name in ("composite.png", "courtyard.spz"))
