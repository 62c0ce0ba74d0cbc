import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from skimage.data import stereo_motorcycle

from setpiece.camera.view import Picture, View
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.core.device import with_fallback
from setpiece.predict import WEIGHTS, semiglobal
from setpiece.predict.background import grow_background
from setpiece.predict.depth_maps import depth_map
from setpiece.predict.network import Network
from setpiece.predict.stereo import Stereo
from training.__main__ import train
from training.examples import make_example


def test_it_beats_semi_global_aggregation_on_a_real_pair():
    left, right, disparity = stereo_motorcycle()
    focal, shift, known = 995.0, 31.086, np.isfinite(disparity)
    views = [
        View(740, 500, np.array([focal, focal, 311 + x * shift, 255]), np.column_stack([np.eye(3), [-x, 0, 0]]))
        for x in (0, 1)
    ]
    truth, known = (disparity[:, :740] + shift) / focal, known[:, :740]
    pictures = [
        Picture(view, np.ascontiguousarray(pixels[:, :740])) for view, pixels in zip(views, (left, right), strict=True)
    ]
    stereo = Stereo(pictures[0], (pictures[1],), views[0].resized(370, 250), views[0].lift(1 / truth)[known][::500])

    level = stereo.level(2)
    found = 1 / depth_map(Network.load(), 0, stereo).depth, semiglobal.sweep(level)[0] / level.unit
    network, plain = ((abs(each - truth)[known] * focal < 2).mean() for each in found)
    assert network > max(plain, 0.85)


def test_its_gaussians_lie_on_the_walls():
    views = corner_views(4)
    first, reference, *others = (Picture(view, corner_photo(view)[0]) for view in views)
    depth = corner_photo(views[1])[1]
    found = depth_map(
        Network.load(),
        0,
        Stereo(reference, (first, *others), views[1].resized(120, 88), views[1].lift(depth).reshape(-1, 3)),
    )
    normals = views[1].rotation.T[views[1].lift(depth).argmin(2)]
    facing = -(normals * views[1].rays()).sum(2) / np.linalg.norm(views[1].rays(), axis=2)
    assert np.median(abs(found.depth / depth - 1)) < 0.003
    assert np.median((found.normal * normals).sum(2)) / 127 > 0.98
    assert np.median(abs(found.stretch / 32 * facing - 1)) < 0.2
    assert np.median(found.opacity) > 230
    assert found.trusted.mean() > 0.95


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 5e6


def test_examples_are_seeded():
    one, again, other = (make_example(number).stereo.reference.pixels for number in (0, 0, 24))
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)


def test_training_resumes_where_it_stopped(tmp_path, monkeypatch):
    def until_the_second(number):
        return make_example(number) if number == 0 else 1 / 0

    settings = 2, 1, torch.device("cpu"), WEIGHTS, 0
    train(tmp_path / "whole", *settings)
    monkeypatch.setattr("training.__main__.SAVE_EVERY", 1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("training.__main__.make_example", until_the_second)
        train(tmp_path / "broken", *settings)
    train(tmp_path / "broken", *settings)

    whole, resumed = (load_file(tmp_path / name / "network.safetensors") for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    assert not any(torch.equal(whole[name], start) for name, start in load_file(WEIGHTS).items())


def test_a_failing_gpu_leads_to_the_cpu():
    def work(device):
        if device.type != "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory.\nA page of advice")
        return "done"

    said = []
    assert with_fallback(work, torch.device("cuda"), said.append) == "done"
    assert said == ["The GPU (cuda) failed, so the CPU took over: CUDA out of memory."]


def test_the_background_grows_over_its_own_colour_and_stops_at_the_object():
    pixels = np.full((90, 120, 3), 3, np.uint8)
    pixels[20:, 40:55] = pixels[20:, 65:80] = 150
    pixels[50, 42:53] = 3  # a crack
    found = np.zeros((90, 120), bool)
    found[:15] = found[:, :30] = found[:, 90:] = found[20:, 57:63] = True
    background = grow_background(found, np.zeros(found.shape), pixels)
    assert background[:, 30:40].all() and background[20:80, 55:65].all()
    assert not background[20:, 40:55].any()
