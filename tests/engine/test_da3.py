"""Our Depth Anything 3 against its makers' code, with random weights, and against DINOv2's real ones."""

import os
from dataclasses import replace

import makers
import numpy as np
import pytest
import random_weights
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation

from setpiece.camera.view import View
from setpiece.errors import InputError
from setpiece.pretrained import attention
from setpiece.pretrained.catalogue import CATALOGUE, FOLDER_VARIABLE
from setpiece.pretrained.da3 import geometer
from setpiece.pretrained.da3.backbone import Backbone
from setpiece.pretrained.da3.blocks import Piece
from setpiece.pretrained.loading import load
from setpiece.pretrained.trial import read_sample

CPU = torch.device("cpu")
TOLERANCE = 1e-4
SMALL_SIDE = 112
needs_makers = pytest.mark.skipif(not makers.FOLDER.exists(), reason="scripts/check.py installs the makers' code")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """From a model's name to its installed random weights."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(tmp_path_factory.mktemp("models")))
        yield lambda name: CATALOGUE[name].path if CATALOGUE[name].installed else random_weights.install(name)
        for model in CATALOGUE.values():
            model.path.unlink(missing_ok=True)


@pytest.fixture(scope="module")
def sample(sample_photos):
    return read_sample(sample_photos.parent)


@pytest.fixture
def small(weights, monkeypatch):
    """The small model, looking at small pictures."""
    weights("da3-small")
    monkeypatch.setattr(geometer, "LONG_SIDE", SMALL_SIDE)
    monkeypatch.setattr(geometer, "_NARROWEST_CROP", SMALL_SIDE // 2)
    return load("da3-small", CPU)


def assert_same(ours, theirs, files, known=None, reference=None):
    cameras = {}
    if known:
        cameras["extrinsics"] = np.array([np.vstack([view.world_to_camera, [0, 0, 0, 1]]) for view in known])
        cameras["intrinsics"] = np.array([view.calibration for view in known])
    if reference is not None:
        cameras["ref_view_strategy"] = {0: "first", len(files) // 2: "middle"}[reference]
    wanted = theirs.inference([str(file) for file in files], process_res=geometer.LONG_SIDE, **cameras)
    guesses = ours.predict([np.asarray(Image.open(file)) for file in files], known, reference)
    assert np.log(wanted.depth).std() > 0.2 and wanted.conf.std() > 0.1
    assert len(files) == 1 or np.ptp(wanted.extrinsics, axis=0).max() > 0.1
    errors = []
    for guess, depth, confidence, pose, lens in zip(
        guesses, wanted.depth, wanted.conf, wanted.extrinsics, wanted.intrinsics, strict=True
    ):
        seen = np.isfinite(guess.depth)
        top, left = np.argwhere(seen)[0]
        errors.append(
            [
                np.abs(guess.depth[seen] / depth.ravel() - 1).max(),
                np.abs(guess.confidence[seen] - (1 - 1 / confidence.ravel())).max(),
                np.abs(guess.view.world_to_camera - pose[:3]).max(),
                np.abs((guess.view.lens - [0, 0, left, top]) / lens[[0, 1, 0, 1], [0, 1, 2, 2]] - 1).max(),
            ]
        )
    print("Largest differences of depth, confidence, pose and lens:", np.max(errors, 0))
    assert np.max(errors) < TOLERANCE


@needs_makers
@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUE)
def test_equals_the_makers_code_from_files_to_cameras_and_depth(name, weights, sample, sample_photos):
    theirs, files = makers.load(name, weights(name)), sorted(sample_photos.iterdir())[::4]
    assert_same(load(name, CPU), theirs, files)
    assert_same(load(name, CPU), theirs, files, sample[1][::4])


@needs_makers
def test_equals_the_makers_code_for_any_count_reference_and_mix_of_sizes(small, sample, sample_photos, tmp_path):
    theirs, files = makers.load("da3-small", CATALOGUE["da3-small"].path), sorted(sample_photos.iterdir())
    for count, reference in ((1, None), (2, None), (5, 0), (5, 2), (5, None), (7, None)):
        assert_same(small, theirs, files[:count], reference=reference)
    mixed, known = [tmp_path / f"{i}.png" for i in range(4)], []
    for i, size in enumerate([(400, 300), (300, 500), (90, 61), (333, 333)]):
        Image.open(files[i]).resize(size).save(mixed[i])
        known.append(sample[1][i].resized(*size))
    assert_same(small, theirs, mixed)
    assert_same(small, theirs, mixed, known)


def test_pytorchs_own_layers_which_gpus_use_give_the_same(small, sample, monkeypatch):
    pictures = sample[0][:3]
    wanted = small.predict(pictures)
    monkeypatch.setattr(attention, "_on_cpu", lambda x: False)
    for found, guess in zip(small.predict(pictures), wanted, strict=True):
        np.testing.assert_allclose(found.depth, guess.depth, rtol=TOLERANCE)
        np.testing.assert_allclose(found.view.world_to_camera, guess.view.world_to_camera, atol=TOLERANCE)


def test_a_panorama_does_not_crop_the_other_pictures_to_a_strip(small, sample):
    picture = sample[0][0]
    guesses = small.predict([picture, picture[:100], picture[:1]])
    assert [guess.depth.shape for guess in guesses] == [(70, 112), (14, 112), (14, 112)]
    assert [int(np.isfinite(guess.depth).all(1).sum()) for guess in guesses] == [56, 14, 14]
    assert not guesses[0].confidence[np.isnan(guesses[0].depth)].any()


@pytest.mark.parametrize("count", [2, 3])
def test_depth_follows_the_unit_of_known_cameras(small, sample, count):
    pictures, views = (part[:count] for part in sample)
    tiny = [View(v.width, v.height, v.lens, v.world_to_camera * [1, 1, 1, 1e-3]) for v in views]
    for guess, scaled in zip(small.predict(pictures, views), small.predict(pictures, tiny), strict=True):
        np.testing.assert_allclose(scaled.depth, guess.depth * 1e-3, rtol=TOLERANCE)


def test_known_cameras_in_one_place_give_depth_and_the_thread_count_stays(small, sample):
    before = torch.get_num_threads()
    turns = Rotation.random(3, 0).as_matrix()
    panning = [replace(sample[1][0], world_to_camera=np.column_stack([turn, turn @ [3, 0, 1]])) for turn in turns]
    for count in (1, 3):
        guesses = small.predict(sample[0][:count], panning[:count])
        assert all(np.abs(np.log(guess.depth)).max() < 10 for guess in guesses)
    assert torch.get_num_threads() == before


@pytest.mark.parametrize("fault", ["renamed", "zeros"])
def test_a_file_with_other_contents_is_refused(fault, weights, tmp_path, monkeypatch):
    tensors = load_file(weights("da3-small"))
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    model = CATALOGUE["da3-small"]
    if fault == "renamed":
        unread = "model.head.scratch.output_conv1_aux.0.0.bias"
        save_file(
            {key.replace(unread, unread[:-1] + "z"): t for key, t in tensors.items()}, model.path, random_weights.SHARED
        )
    else:
        model.path.touch()
        os.truncate(model.path, model.size)
    with pytest.raises(InputError, match="differs in .*aux.0.0.bias" if fault == "renamed" else "cannot be read"):
        load("da3-small", CPU)
    model.path.unlink()


@pytest.mark.parametrize(
    ("queries", "keys", "size", "sharpness"), [(1, 1, 24, 1), (25, 67, 48, 30), (200, 1301, 64, 3)]
)
def test_the_attention_kernel_equals_plain_attention(queries, keys, size, sharpness):
    generator = torch.Generator().manual_seed(keys)
    q, k, v = (torch.randn(2, count, size, generator=generator) for count in (queries, keys, keys))
    wanted = torch.softmax(sharpness * q.double() @ k.double().mT / size**0.5, 2) @ v.double()
    found = attention.attend_in_tiles(sharpness * q, k, v)
    assert (found - wanted.transpose(0, 1).flatten(1)).abs().max() < 5e-5


def dinov2_weights():
    """facebook/dinov2-small, under the names of DINOv2's own code."""
    saved = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    names = {
        "embeddings.position_embeddings": "pos_embed",
        "embeddings.patch_embeddings.projection": "patch_embed.proj",
        "embeddings.": "",
        "encoder.layer": "blocks",
        "attention.output.dense": "attn.proj",
        "attention.attention.query": "attn.qkv",
        "layer_scale": "ls",
        "lambda1": "gamma",
        "layernorm": "norm",
    }
    weights = {}
    for key, tensor in saved.items():
        if ".query." in key:
            tensor = torch.cat([saved[key.replace("query", part)] for part in ("query", "key", "value")])
        if not any(part in key for part in (".key.", ".value.", "mask_token")):
            for old, new in names.items():
                key = key.replace(old, new)
            weights[key] = tensor
    return weights


@needs_makers
@pytest.mark.slow
def test_the_blocks_reproduce_dinov2_with_its_real_weights(sample):
    weights, theirs, ours = dinov2_weights(), makers.dinov2_small(), Backbone(384).requires_grad_(False)
    theirs.load_state_dict(weights)
    assert not ours.load_state_dict(weights, strict=False).unexpected_keys
    image = torch.from_numpy((sample[0][0][:672:3, :1008:3] / np.float32(255) - 0.45) / 0.225).permute(2, 0, 1)

    def features(precision):
        tokens = ours.to(precision).embed([image.to(precision)])
        for block in ours.blocks:
            block(tokens, [Piece(slice(None), slice(None))])
        return ours.norm(tokens)[1:].float()

    with torch.no_grad():
        wanted = theirs.get_intermediate_layers(image[None, None], 1)[0][0][0][0, 0]
    full, half = (float((features(kind) - wanted).norm() / wanted.norm()) for kind in (torch.float32, torch.bfloat16))
    print(f"Relative error of the features: {full:.1e} in fp32, {half:.1e} in bf16")
    assert full < TOLERANCE
    assert half < 0.1
