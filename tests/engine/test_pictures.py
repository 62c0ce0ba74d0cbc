"""Every kind of picture file gives the pixels that a viewer shows."""

import struct

import cv2
import numpy as np
import OpenEXR
import picture_files as files
import pillow_heif
import pytest
from mutations import damaged_bytes
from picture_files import blotches, difference, exif_of, icc_profile, in_gamut, linear, only, save, stored_as, write_exr
from PIL import Image
from PIL.ExifTags import IFD, Base, Interop

from setpiece.core.values import Photo
from setpiece.errors import InputError
from setpiece.ingest.colour import GAMUTS, LINEAR, viewable
from setpiece.ingest.exr import read_exr
from setpiece.ingest.photos import inspect, read_mask, read_pixels

SUFFIXES = ["jpg", "png", "heic", "avif", "webp", "tif"]


def assert_shows(path, expected=None, within=1.2):
    photo, expected = only(path), expected or blotches()
    pixels = read_pixels(photo)
    assert (pixels.shape, pixels.dtype, photo.mask) == ((photo.height, photo.width, 3), np.uint8, None)
    assert difference(pixels, expected) < within


def window(left, top, right, bottom):
    return np.array([left, top], np.int32), np.array([right, bottom], np.int32)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_orientation_is_stood_upright_once(suffix, tmp_path):
    for orientation in range(1, 9):
        path = save(stored_as(blotches(), orientation), tmp_path / f"a.{suffix}", exif=exif_of(orientation).tobytes())
        if suffix in ("heic", "avif") and orientation == 6:
            assert b"irot" in path.read_bytes()
        assert_shows(path)
        assert read_pixels(only(path), 48).shape == (32, 48, 3)


@pytest.mark.parametrize("orientation", [0, 9, 65535])
def test_an_absurd_orientation_is_passed_over(orientation, tmp_path):
    assert_shows(save(blotches(), tmp_path / "a.jpg", exif=exif_of(orientation)))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_broken_exif_is_passed_over(suffix, tmp_path):
    assert_shows(save(blotches(), tmp_path / f"a.{suffix}", exif=b"Exif\0\0broken"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_its_focal_length(suffix, tmp_path):
    exif = exif_of(6)
    exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 36}
    assert only(save(blotches(), tmp_path / f"a.{suffix}", exif=exif.tobytes())).focal_px == pytest.approx(96)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("mode", ["L", "CMYK", "P", "RGBA"])
def test_a_turned_tiff_in_any_mode(mode, compression, tmp_path):
    image = stored_as(blotches(), 6).convert(mode)
    path = save(image, tmp_path / "a.tif", exif=exif_of(6), compression=compression)
    assert_shows(path, image.convert("RGB").rotate(-90, expand=True))


@pytest.mark.parametrize(
    ("mode", "name"), [("L", "a.jpg"), ("CMYK", "a.jpg"), ("P", "a.png"), ("LA", "a.png"), ("1", "a.png")]
)
def test_colour_modes_become_rgb(mode, name, tmp_path):
    assert_shows(save(image := blotches().convert(mode), tmp_path / name), image.convert("RGB"))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits_are_scaled_not_clipped(mode, suffix, tmp_path):
    image = blotches().convert(mode)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), np.atleast_3d(np.asarray(image, np.uint16) * 257)[..., ::-1])
    assert_shows(tmp_path, image.convert("RGB"), 0.01)


def test_a_floating_point_tiff_says_what_to_do(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), linear(blotches()).astype(np.float32), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert "Save it in 16 bits or as EXR" in inspect(tmp_path / "a.tif", "a.tif").reason


@pytest.mark.parametrize("suffix", ["jpg", "heic"])
def test_of_several_pictures_in_a_file_the_main_one_is_read(suffix, tmp_path):
    options = {"format": "MPO"} if suffix == "jpg" else {"thumbnails": [48]}
    path = save(blotches(), tmp_path / f"a.{suffix}", save_all=True, append_images=[blotches(1, (80, 80))], **options)
    assert_shows(path)
    assert difference(read_pixels(only(path), 48), blotches().resize((48, 32))) < 1.2


def test_the_content_decides_the_format(tmp_path):
    assert_shows(save(blotches(), tmp_path / "a.heic").rename(tmp_path / "a.jpg"))


@pytest.mark.parametrize("gamut", [files.P3, files.ADOBE], ids=["p3", "adobe"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_profile_is_applied(suffix, gamut, tmp_path):
    wide = in_gamut(blotches(), gamut)
    assert difference(wide, blotches()) > 3
    assert_shows(save(wide, tmp_path / f"a.{suffix}", icc_profile=icc_profile(gamut)))


def test_a_broken_profile_is_not(tmp_path):
    assert_shows(save(blotches(), tmp_path / "a.png", icc_profile=b"broken"))


def test_adobe_rgb_as_cameras_mark_it(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 65535, IFD.Interop: {Interop.InteropIndex: "R03"}}
    assert_shows(save(in_gamut(blotches(), files.ADOBE), tmp_path / "a.jpg", exif=exif))


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_display_p3_as_a_code(suffix, tmp_path):
    path = save(in_gamut(blotches(), files.P3), tmp_path / f"a.{suffix}", color_primaries=1)
    before, box, after = path.read_bytes().partition(b"colrnclx")
    path.write_bytes(before + box + struct.pack(">HH", 12, 13) + after[4:])
    assert_shows(path)


def write_coded(path, signal, transfer):
    if path.suffix == ".png":
        return files.write_png(path, signal, b"cICP", bytes([9, transfer, 0, 1]))
    if path.suffix == ".heic":
        deep = pillow_heif.from_bytes("RGB;16", (96, 64), (signal * 65535).astype(np.uint16).tobytes())
        deep.save(path, color_primaries=9, transfer_characteristics=transfer, **files.FINE["heic"])
        assert pillow_heif.open_heif(path).info["bit_depth"] == 10
        return path
    save(Image.fromarray(np.rint(signal * 255).astype(np.uint8)), path)
    before, box, after = path.read_bytes().partition(b"colrnclx")
    path.write_bytes(before + box + struct.pack(">HH", 9, transfer) + after[4:])
    return path


@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
def test_rec2020_as_a_code(suffix, tmp_path):
    signal = files.hdr_signal(linear(blotches(), files.REC2020), 13)
    assert_shows(write_coded(tmp_path / f"a.{suffix}", signal, 13), within=2.5)


@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
@pytest.mark.parametrize("transfer", [16, 18], ids=["pq", "hlg"])
def test_hdr_is_tone_mapped(transfer, suffix, tmp_path):
    path = write_coded(tmp_path / f"a.{suffix}", files.hdr_signal(files.lit_scene(), transfer), transfer)
    files.assert_tone_mapped(read_pixels(only(path)), within=2.5)  # they are read in eight bits


def test_hdr_that_a_profile_declares_is_tone_mapped(tmp_path):
    profile = bytearray(icc_profile(files.P3).replace(b"cprt", b"cicp"))
    start = struct.unpack_from(">I", profile, profile.index(b"cicp") + 4)[0]
    profile[start : start + 12] = b"cicp" + bytes([0, 0, 0, 0, 9, 16, 0, 1])
    image = Image.fromarray(np.rint(files.hdr_signal(files.lit_scene(), 16) * 255).astype(np.uint8))
    files.assert_tone_mapped(read_pixels(only(save(image, tmp_path / "a.tif", icc_profile=bytes(profile)))))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_a_dpx_of_any_depth_byte_order_and_curve(bits, order, tmp_path):
    assert_shows(files.write_dpx(tmp_path / "a.dpx", np.asarray(blotches()) / 255, bits, order), within=0.2)
    light = files.lit_scene() @ np.linalg.inv(files.REC2020.from_srgb).T
    density = (685 + 300 * np.log10(light * (1 - 0.0108) + 0.0108)) / 1023
    for transfer in (1, 3):
        files.assert_tone_mapped(read_pixels(only(files.write_dpx(tmp_path / "a.dpx", density, bits, order, transfer))))


def test_a_dpx_is_stood_upright(tmp_path):
    for orientation, as_in_exif in enumerate((1, 2, 4, 3, 5, 6, 8, 7)):
        stored = np.asarray(stored_as(blotches(), as_in_exif)) / 255
        assert_shows(files.write_dpx(tmp_path / "a.dpx", stored, orientation=orientation))


@pytest.mark.parametrize(
    ("header", "gamut", "name"),
    [
        ({}, None, LINEAR),
        ({"chromaticities": GAMUTS["ACEScg"]}, files.AP1, "ACEScg"),
        ({"chromaticities": GAMUTS["Linear DCI-P3 D65"]}, files.P3, "Linear DCI-P3 D65"),
        ({"colorInteropID": "lin_rec2020_scene"}, files.REC2020, "Linear Rec.2020"),
        ({"acesImageContainerFlag": 1}, files.AP0, "ACES2065-1"),
    ],
)
@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_an_exr_keeps_its_values_and_names_its_colour_space(header, gamut, name, kind, tmp_path):
    values = linear(blotches(), gamut).astype(kind)
    stored = read_exr(write_exr(tmp_path / "a.exr", {"RGB": values}, **header))
    assert (stored.colour_space, stored.values.dtype) == (name, kind) and np.array_equal(stored.values, values)
    assert read_exr(write_exr(tmp_path / "b.exr", {"RGB": values}, **stored.colour_header)).colour_space == name
    assert_shows(tmp_path / "a.exr", within=0.05)


@pytest.mark.parametrize(
    ("header", "gamut"),
    [
        ({"chromaticities": (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)}, files.XYZ),
        ({"colorInteropID": "lin_ciexyzd65_scene"}, files.XYZ),
        ({"chromaticities": (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, 0.3127, 0.329)}, files.ADOBE),
        ({"chromaticities": (0.0,) * 8}, None),
        ({"chromaticities": (np.nan,) * 8}, None),
    ],
)
def test_an_exr_in_a_gamut_without_a_name_becomes_rec709(header, gamut, tmp_path):
    values = np.dstack([linear(blotches(), gamut), np.ones((64, 96))]).astype(np.float16)
    stored = read_exr(write_exr(tmp_path / "a.exr", {"RGBA": values}, **header))
    assert (stored.colour_space, stored.values.dtype, stored.values.shape[2]) == (LINEAR, np.float16, 4)
    assert_shows(write_exr(tmp_path / "b.exr", {"RGBA": stored.values}, **stored.colour_header), within=0.1)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize(
    ("name", "gamut", "weights"),
    [(LINEAR, None, [0.2126, 0.7152, 0.0722]), ("ACEScg", files.AP1, [0.2722, 0.6741, 0.0537])],
)
def test_an_exr_of_luminance_and_chroma_is_in_colour(name, gamut, weights, step, tmp_path):
    luminance = (light := linear(blotches(), gamut)) @ weights
    chroma = (light / luminance[..., None] - 1)[::step, ::step]
    planes = {"Y": luminance, "RY": chroma[..., 0], "BY": chroma[..., 2]}
    assert_shows(files.write_subsampled_exr(tmp_path / "a.exr", planes, GAMUTS[name]), within=0.4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float16, np.float32])
@pytest.mark.parametrize("names", ["R G B A", "Y RY BY", "Y"])
@pytest.mark.parametrize("header", [{}, {"colorInteropID": "lin_ciexyzd65"}, {"colorInteropID": "srgb_rec709"}])
def test_any_bits_in_an_exr_are_read_without_a_warning(header, names, kind, tmp_path):
    rng = np.random.default_rng(0)
    planes = {name: np.frombuffer(rng.bytes(64 * 96 * 4), kind, 64 * 96).reshape(64, 96) for name in names.split()}
    assert read_pixels(only(write_exr(tmp_path / "a.exr", planes, **header))).shape == (64, 96, 3)


def test_an_exr_shows_its_display_window(tmp_path):
    values = linear(blotches()).astype(np.float32)
    windows = {"dataWindow": window(-6, 10, 89, 73), "displayWindow": window(0, 0, 99, 69)}
    expected = np.zeros((70, 100, 3), np.float32)
    expected[10:, :90] = values[:60, 6:]
    assert np.array_equal(read_exr(write_exr(tmp_path / "a.exr", {"RGB": values}, **windows)).values, expected)


def test_of_an_exrs_layers_or_parts_the_main_one_is_read(tmp_path):
    def layer(name, seed):
        planes = np.moveaxis(linear(blotches(seed)), 2, 0).astype(np.float32, "C")
        return {f"View Layer.{name}.{letter}": plane for letter, plane in zip("RGB", planes, strict=True)}

    depth = {"View Layer.Depth.Z": np.ones((64, 96), np.float32)}
    assert_shows(write_exr(tmp_path / "a.exr", layer("AO", 1) | layer("Combined", 0) | depth))
    parts = [
        OpenEXR.Part({}, planes, str(n))
        for n, planes in enumerate((depth.copy(), layer("AO", 1), layer("Combined", 0)))
    ]
    OpenEXR.File(parts).write(str(tmp_path / "b.exr"))
    assert_shows(tmp_path / "b.exr")
    grey = blotches().convert("L").convert("RGB")
    assert_shows(write_exr(tmp_path / "c.exr", {"Y": linear(grey)[..., 0].astype(np.float16)}), grey)
    with pytest.raises(InputError, match=r"d\.exr.*no RGB"):
        read_exr(write_exr(tmp_path / "d.exr", depth))


@pytest.mark.parametrize("unit", [1e-4, 1000])
def test_an_exr_in_other_units_is_neither_black_nor_white(unit, tmp_path):
    pixels = read_pixels(only(write_exr(tmp_path / "a.exr", {"RGB": (linear(blotches()) * unit).astype(np.float32)})))
    assert 80 < pixels.mean() < 200 and pixels.std() > 20


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("space", ["sRGB", *GAMUTS])
def test_values_that_no_screen_shows_are_clipped(space):
    values = np.repeat(np.array([[np.nan, -np.inf, -1, 0, 1, 1e30, np.inf]], np.float32)[..., None], 4, axis=2)
    assert viewable(values, space).tolist() == [[[0] * 3] * 4 + [[255] * 3] * 3]


def test_a_huge_exr_is_refused_before_it_is_decoded(tmp_path):
    write_exr(tmp_path / "a.exr", {"Y": np.ones((64, 96), np.float16)}, displayWindow=window(0, 0, 10**5, 10**5))
    assert "megapixels" in inspect(tmp_path / "a.exr", "a.exr").reason


@pytest.mark.parametrize("suffix", [*SUFFIXES, "exr", "dpx"])
def test_a_file_that_is_cut_short_is_left_out(suffix, tmp_path):
    path = save(blotches(), tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert "cut short" in inspect(path, "a").reason


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [*SUFFIXES, "exr", "dpx"])
def test_a_damaged_file_is_read_or_left_out(suffix, tmp_path):
    exif = exif_of(6)
    exif[Base.Model] = "A camera"
    exif[IFD.Exif] = {Base.FocalLength: 4.0, Base.FocalLengthIn35mmFilm: 26, Base.FocalPlaneResolutionUnit: 2}
    path = save(blotches(), tmp_path / f"a.{suffix}", exif=exif.tobytes())
    for data in damaged_bytes(path.read_bytes(), 50, {"heic": 600, "avif": 600, "dpx": 820}.get(suffix, 330)):
        path.write_bytes(data)
        if isinstance(photo := inspect(path, "a"), Photo):
            assert read_pixels(photo).shape == (photo.height, photo.width, 3)
            assert photo.mask is None or read_mask(photo).shape == (photo.height, photo.width)
        else:
            assert str(tmp_path) not in photo.reason
