"""Reading footage, and writing its plates and ST maps."""

import struct
import zlib

import cv2
import numpy as np
import OpenEXR
import picture_files as files
import pytest
from PIL import Image, ImageCms
from scipy.ndimage import map_coordinates

from setpiece.camera.undistort import overscan, overscanned
from setpiece.core.values import Solution, Solve
from setpiece.errors import InputError
from setpiece.export.shot_plates import shot_of, write_shot
from setpiece.export.st_maps import write_st_maps
from setpiece.ingest.exr import read_exr
from setpiece.ingest.footage import base as limits
from setpiece.ingest.footage.reading import mask_reader, open_footage, read_footage
from setpiece.ingest.inputs import open_inputs
from setpiece.ingest.sequences import as_meant, frames_of, is_footage, numbered, pattern_of
from setpiece.schema import Frame, Lens
from training.footage import write_video

ACESCG = (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, 0.32168, 0.33767)
PICTURE = cv2.resize(np.random.default_rng(0).integers(40, 215, (3, 4, 3), np.uint8), (128, 96))


def stills(path, notices=None):
    return list(read_footage(open_footage(path), (notices if notices is not None else []).append))


def test_bad_footage_is_refused_by_name(tmp_path, monkeypatch):
    whole = write_video(tmp_path / "whole.mp4", [PICTURE] * 9)
    (tmp_path / "cut.mp4").write_bytes(whole.read_bytes()[:900])
    (tmp_path / "empty.mov").touch()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    for name in ("cut.mp4", "empty.mov", "list.mp4", "missing.mp4", "missing.####.exr"):
        with pytest.raises(InputError, match=name):
            stills(tmp_path / name)
    with pytest.raises(InputError, match="both shots"):
        open_inputs([whole, tmp_path / "cut.mp4"], None)
    for number, size in ((1, (128, 96)), (2, (96, 96))):
        Image.new("RGB", size).save(tmp_path / f"s.{number}.png")
    with pytest.raises(InputError, match=r"s\.2\.png is 96x96"):
        stills(tmp_path / "s.#.png")[1].grey()
    monkeypatch.setattr(limits, "MAX_FRAMES", 8)
    with pytest.raises(InputError, match="9 frames, and the limit is 8"):
        open_footage(whole)


def test_a_sequence_is_found_by_its_pattern_or_as_a_folder_of_frames(tmp_path):
    for number in range(998, 1030):
        (tmp_path / f"plate [v2].{number:04}.exr").touch()
    (tmp_path / "._plate [v2].0998.exr").touch()
    pattern = pattern_of(tmp_path / "plate [v2].1001.exr")
    assert as_meant(tmp_path) == pattern == tmp_path / "plate [v2].####.exr"
    assert is_footage(pattern)
    assert list(frames_of(tmp_path / "plate [v2].%04d.exr")) == list(range(998, 1030))
    assert numbered(pattern.name, 998) == "plate [v2].0998.exr"
    (tmp_path / "IMG_0001.jpg").touch()
    assert as_meant(tmp_path) == tmp_path


def test_masks_go_by_number_and_a_video_may_count_from_zero(tmp_path):
    path = write_video(tmp_path / "a.mp4", [PICTURE] * 3)
    for names in (("000000.jpg.png", "000002.jpg.png"), ("roto.0001.png", "roto.0003.png")):
        for name in names:
            Image.new("L", (64, 48)).save(tmp_path / name)
        mask_of = mask_reader([tmp_path / name for name in names], open_footage(path))
        assert [mask_of(still) is not None for still in stills(path)] == [True, False, True]


def plates(pattern, k1):
    footage, lens = open_footage(pattern), Lens(128, 96, 100, 100, 64, 48, k1)
    frames = tuple(Frame(number, "", 0, (), None, 100) for number in frames_of(pattern))
    shot = shot_of(footage, Solution(Solve((lens,), (), (), None, None), (), frames), 0, 36)
    write_shot(footage, shot, [lens], lambda still: None, pattern.parent, lambda done: None)
    return shot, pattern.parent / numbered(shot.plate, 1001)


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_an_aces_plate_keeps_its_values_and_space_and_loses_its_owner(tmp_path, kind):
    values = (PICTURE / 255 * 40 - 8).astype(kind)
    values[40, 20] = 5000
    header = {"chromaticities": ACESCG, "owner": "A private name", "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {"RGB": values}).write(str(tmp_path / "p.1001.exr"))
    shot, path = plates(tmp_path / "p.####.exr", 0)
    assert shot.colour_space == read_exr(path).colour_space == "ACEScg"
    assert read_exr(path).values.dtype == kind
    np.testing.assert_array_equal(read_exr(path).values, values)
    assert b"private" not in path.read_bytes()
    path.parent.rename(tmp_path / "first")
    assert read_exr(plates(tmp_path / "p.####.exr", -0.1)[1]).values.min() >= values.min()  # no rim around the lamp


@pytest.mark.parametrize("k1", [0.016, 0.3, -0.2])
def test_a_plate_has_no_black_strip_beyond_the_footage(tmp_path, k1):
    Image.new("RGB", (128, 96), (200, 150, 100)).save(tmp_path / "p.1001.png")
    assert np.abs(np.asarray(Image.open(plates(tmp_path / "p.####.png", k1)[1])) - [200, 150, 100]).max() <= 1


def deep_plate(pattern):
    shot, path = plates(pattern, 0)
    assert shot.colour_space == "sRGB" and "icc_profile" not in Image.open(path).info
    values = cv2.imread(path, cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert values.dtype == np.uint16
    return values


def write_profiled(path, signal, profile):
    files.write_png(path, signal, b"iCCP", b"ICC\0\0" + zlib.compress(profile))


def test_a_sixteen_bit_srgb_plate_keeps_its_values(tmp_path):
    values = np.random.default_rng(1).integers(0, 65536, (96, 128, 3), np.uint16)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    write_profiled(tmp_path / "p.1001.png", values / 65535, profile)
    np.testing.assert_array_equal(deep_plate(tmp_path / "p.####.png"), values)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_dpx_plate_keeps_its_values(tmp_path, bits):
    signal = np.random.default_rng(1).integers(0, 2**bits, (96, 128, 3)) / (2**bits - 1)
    files.write_dpx(tmp_path / "p.1001.dpx", signal, bits)
    assert np.abs(deep_plate(tmp_path / "p.####.dpx") / 65535 - signal).max() < 0.5 / 2**bits


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_plate_is_converted_from_its_profile(tmp_path, suffix):
    files.save(
        files.in_gamut(PICTURE, files.P3), tmp_path / f"p.1001.{suffix}", icc_profile=files.icc_profile(files.P3)
    )
    shot, path = plates(tmp_path / f"p.####.{suffix}", 0)
    assert shot.colour_space == "sRGB" and "icc_profile" not in Image.open(path).info
    assert files.difference(Image.open(path), PICTURE) < 1


@pytest.mark.parametrize("curve", [None, (1, 563), (9, *np.linspace(0, 1, 9) ** 2.2 * 65535)], ids=str)
@pytest.mark.parametrize("gamut", [files.P3, files.ADOBE], ids=["p3", "adobe"])
def test_sixteen_bits_are_converted_as_little_cms_converts_eight(tmp_path, gamut, curve):
    profile = bytearray(files.icc_profile(gamut))
    if curve:
        start = struct.unpack_from(">I", profile, profile.index(b"gTRC") + 4)[0]  # which red and blue share
        struct.pack_into(f">4s4xI{curve[0]}H", profile, start, b"curv", *map(int, curve))
    write_profiled(tmp_path / "p.1001.png", PICTURE / 255, bytes(profile))
    values = deep_plate(tmp_path / "p.####.png")
    assert files.difference(values / 257, stills(tmp_path / "p.####.png")[0].viewable()) < 0.4
    assert len(np.unique(values)) > 2000 and files.difference(values / 257, PICTURE) > 2


def test_an_hdr_sequence_gets_tone_mapped_plates(tmp_path):
    signal = np.pad(files.hdr_signal(files.lit_scene(), 16), ((0, 32), (0, 32), (0, 0)))
    files.write_png(tmp_path / "p.1001.png", signal, b"cICP", bytes([9, 16, 0, 1]))
    files.assert_tone_mapped(deep_plate(tmp_path / "p.####.png")[:64, :96] / 257)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_a_pixel_that_is_no_number_stays_small_and_warns_of_nothing(tmp_path, kind):
    values = (PICTURE / 255).astype(kind)
    values[20, 20], values[40, 40], values[60, 60] = np.nan, np.inf, np.finfo(kind).max
    files.write_exr(tmp_path / "p.1001.exr", {"RGB": values})
    assert (~np.isfinite(read_exr(plates(tmp_path / "p.####.exr", -0.1)[1]).values[..., 0])).sum() <= 18


def st_map(path, source):
    """As Nuke reads one: pixel indices (row, column) of a source of that shape."""
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    assert channels["R"].pixels.dtype == np.float32
    return np.array([(1 - channels["G"].pixels) * source[0], channels["R"].pixels * source[1]], float) - 0.5


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_st_maps_return_every_pixel_and_agree_with_the_lens(tmp_path, seed, compact):
    rng = np.random.default_rng(seed)
    width, height = ((1920, 1080), (360, 640), (640, 270), (640, 480))[seed]
    focal, k1 = 0.78 * max(width, height), (-0.1, 0.08, -0.18, 0.0)[seed]
    extra = rng.normal(0, [0.01, 0.001, 0.001]) * (seed > 0)
    lens = Lens(width, height, focal, focal, *(np.array([width, height]) / 2 + rng.normal(0, 8, 2)), k1, *extra)
    plate = overscanned(lens, overscan([lens]))
    write_st_maps(lens, plate, tmp_path / "u.exr", tmp_path / "r.exr", compact)
    undistort, redistort = (
        st_map(tmp_path / "u.exr", (height, width)),
        st_map(tmp_path / "r.exr", (plate.height, plate.width)),
    )
    returned = [map_coordinates(axis, redistort, order=1, mode="nearest") for axis in undistort]
    assert np.hypot(*(returned - np.indices((height, width)))).max() < 0.05
    rows, columns = rng.integers(0, [plate.height, plate.width], (50, 2)).T
    rays = np.column_stack([(columns + 0.5 - plate.cx) / focal, (rows + 0.5 - plate.cy) / focal, np.ones(50)])
    calibration = np.array([[focal, 0, lens.cx - 0.5], [0, focal, lens.cy - 0.5], [0, 0, 1]])
    expected = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), calibration, np.array([k1, *extra]))[0][:, 0]
    np.testing.assert_allclose(undistort[::-1, rows, columns].T, expected, atol=0.04 if compact else 0.002)
