"""Finding photos, and reading their pixels."""

import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from setpiece.errors import InputError
from setpiece.ingest.limits import MAX_PHOTOS
from setpiece.ingest.photos import find_photos, read_pixels


def blotches(seed=0, size=(96, 64)):
    colours = np.random.default_rng(seed).integers(40, 216, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BILINEAR)


def write(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        blotches(seed).save(folder / name)


def only(path):
    (photo,), _ = find_photos([path])
    return photo


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def test_photos_come_in_natural_order_without_clutter(tmp_path):
    write(tmp_path, "img10.JPG", "img2.png", "IMG3.jpeg", "._img2.jpg", "plates/old.jpg")
    for name in (".DS_Store", "Thumbs.db", "img10.xmp", "img10.CR2"):
        (tmp_path / name).write_bytes(b"x")
    photos, left_out = find_photos([tmp_path, tmp_path / "img2.png"])
    assert [photo.name for photo in photos] == ["img2.png", "IMG3.jpeg", "img10.JPG"]
    assert left_out == ()


def test_names_start_at_the_common_folder(tmp_path):
    write(tmp_path, "tést [v2]/1.jpg", "b/1.jpg")
    photos, _ = find_photos([tmp_path / "tést [v2]", tmp_path / "b" / ".." / "b" / "1.jpg"])
    assert [photo.name for photo in photos] == ["b/1.jpg", "tést [v2]/1.jpg"]


def test_bad_files_among_good_ones_are_left_out_with_reasons(tmp_path):
    write(tmp_path, "a.jpg", "b.png", "other.bmp")
    jpeg, png = (tmp_path / "a.jpg").read_bytes(), (tmp_path / "b.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 40000, 40000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    files = {"copy.jpg": jpeg, "cut.jpg": jpeg[:-200], "cut.png": png[:-200], "empty.jpg": b"", "huge.png": huge}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    blotches(size=(16, 16)).save(tmp_path / "icon.png")
    photos, left_out = find_photos([tmp_path])
    assert [photo.name for photo in photos] == ["a.jpg", "b.png"]
    causes = ["copy of a.jpg", "cut short", "cut short", "empty", "megapixels", "under 64 pixels", "not a JPEG"]
    assert [cause in out.reason for cause, out in zip(causes, left_out, strict=True)] == [True] * len(causes)


def test_inputs_without_photos_get_one_message(tmp_path):
    for inputs, message in (([], "No photos"), ([tmp_path / "nowhere"], "does not exist"), ([tmp_path], "holds no")):
        with pytest.raises(InputError, match=message):
            find_photos(inputs)
    (tmp_path / "notes.jpg").write_text("not a picture")
    with pytest.raises(InputError, match=r"notes\.jpg: It is not a JPEG"):
        find_photos([tmp_path])
    for number in range(MAX_PHOTOS):
        (tmp_path / f"{number}.jpg").touch()
    with pytest.raises(InputError, match="the limit is"):
        find_photos([tmp_path])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_every_orientation_is_stood_upright(orientation, name, tmp_path):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    blotches().save(tmp_path / name, exif=exif)
    photo, expected = only(tmp_path), ImageOps.exif_transpose(Image.open(tmp_path / name))
    assert (photo.width, photo.height) == expected.size
    assert np.array_equal(read_pixels(photo), expected)


@pytest.mark.parametrize(
    ("mode", "name"), [("L", "a.jpg"), ("CMYK", "a.jpg"), ("P", "a.png"), ("LA", "a.png"), ("RGBA", "a.png")]
)
def test_colour_modes_become_rgb(mode, name, tmp_path):
    (image := blotches().convert(mode)).save(tmp_path / name, quality=98)
    pixels = read_pixels(only(tmp_path))
    assert (pixels.shape, pixels.dtype) == ((64, 96, 3), np.uint8)
    assert difference(pixels, image.convert("RGB")) < 1


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits_are_scaled_not_clipped(mode, tmp_path):
    image = blotches().convert(mode)
    deep = np.atleast_3d(np.asarray(image, np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "a.png"), deep[..., ::-1])
    assert np.array_equal(read_pixels(only(tmp_path)), image.convert("RGB"))


def test_a_profile_is_applied_and_a_broken_one_is_not(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "xBGR".encode("utf-16-be"))
    for data, expected in ((swapped, np.asarray(blotches())[..., ::-1]), (b"broken", blotches())):
        blotches().save(tmp_path / "a.png", icc_profile=data)
        assert difference(read_pixels(only(tmp_path)), expected) < 1


@pytest.mark.parametrize("long_side", [100, 333, 2000])
def test_shrinking_keeps_the_picture_in_place(long_side, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((1001, 757)).save(tmp_path / "a.jpg", quality=98, subsampling=0)
    pixels = read_pixels(only(tmp_path), long_side)
    assert pixels.shape[1] == min(long_side, 1001)
    assert difference(pixels, Image.open(tmp_path / "a.jpg").resize(pixels.shape[1::-1])) < 2


@pytest.mark.parametrize(
    ("fields", "focal"),
    [
        ({}, None),
        ({Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 4.0}, None),
        ({Base.FocalLengthIn35mmFilm: 36}, 96),
        ({Base.FocalLength: 18.0, Base.FocalPlaneXResolution: 2540.0, Base.ExifImageWidth: 2400}, 72),
    ],
)
def test_focal_lengths_come_from_exif(fields, focal, tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = fields
    blotches().save(tmp_path / "a.jpg", exif=exif)
    assert only(tmp_path).focal_px == (focal and pytest.approx(focal))


def test_lens_hints_tell_cameras_zooms_and_sizes_apart(tmp_path):
    shots = [("A", 24.0, 96), ("A", 24.0, 96), ("B", 24.0, 96), ("A", 50.0, 96), ("A", 24.0, 128)]
    for number, (model, focal, width) in enumerate(shots):
        exif = Image.Exif()
        exif[Base.Model], exif[IFD.Exif] = model, {Base.FocalLength: focal}
        blotches(number, (width, 64)).save(tmp_path / f"{number}.jpg", exif=exif)
    hints = [photo.lens_hint for photo in find_photos([tmp_path])[0]]
    assert [hints.index(hint) for hint in hints] == [0, 0, 2, 3, 4]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_damaged_file_is_read_or_left_out(kind, tmp_path):
    exif, file, chance = Image.Exif(), io.BytesIO(), np.random.default_rng(0)
    exif[Base.Orientation], exif[IFD.Exif] = 6, {Base.FocalLength: 4.0, Base.FocalLengthIn35mmFilm: 26}
    blotches().save(file, kind, exif=exif)
    write(tmp_path, "good.png")
    for number in range(100):
        data = np.frombuffer(file.getvalue(), np.uint8).copy()
        data[chance.integers(130, size=2)] = chance.integers(256, size=2)
        (tmp_path / f"{number}.jpg").write_bytes(data)
    photos, left_out = find_photos([tmp_path])
    assert len(photos) + len(left_out) == 101
    assert all(read_pixels(photo).shape == (photo.height, photo.width, 3) for photo in photos)


def test_reading_photos_imports_neither_torch_nor_pycolmap():
    code = "import sys, setpiece.ingest.photos; sys.exit(bool({'torch', 'pycolmap'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
