"""Finding the photos among files as people have them, and their lenses."""

import os
import shutil
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from picture_files import P3, blotches, difference, exif_of, icc_profile, in_gamut, only, save, stored_as
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from setpiece.errors import InputError
from setpiece.ingest.limits import MAX_PHOTOS
from setpiece.ingest.photos import find_photos, read_pixels
from setpiece.options import Options
from setpiece.pipeline.running import reconstruct


def write(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        blotches(seed).save(folder / name)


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
        ({Base.FocalLengthIn35mmFilm: 65535}, None),
        ({Base.FocalLengthIn35mmFilm: 1}, None),
        ({Base.FocalLength: TiffImagePlugin.IFDRational(0, 0), Base.FocalPlaneXResolution: 2540.0}, None),
        ({Base.FocalLength: "long", Base.FocalPlaneResolutionUnit: (1, 2), Base.ExifImageWidth: 0}, None),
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


def test_an_iphone_folder_gives_each_photo_once(tmp_path):
    for name, seed in (("IMG_1.HEIC", 1), ("IMG_1.JPG", 1), ("IMG_2.HEIC", 2), ("IMG_3.jpg", 3), ("IMG_3.png", 4)):
        save(blotches(seed), tmp_path / name)
    for name in ("IMG_1.MOV", "IMG_2.MOV", "IMG_2.AAE", "IMG_3.DNG", "IMG_4.DNG", "IMG_5.MOV", "._IMG_1.JPG"):
        save(blotches(9), tmp_path / name, format="TIFF")
    for inputs in ([tmp_path], list(tmp_path.iterdir())):
        photos, left_out = find_photos(inputs)
        assert [photo.name for photo in photos] == ["IMG_1.JPG", "IMG_2.HEIC", "IMG_3.jpg", "IMG_3.png"]
        causes = {"IMG_1.HEIC": "copy of IMG_1.JPG", "IMG_4.DNG": "RAW", "IMG_5.MOV": "video"}
        assert [causes[out.name] in out.reason for out in left_out] == [True] * 3


@pytest.mark.parametrize(("name", "message"), [("a.NEF", "RAW file. Develop it"), ("a.mp4", "give the video itself")])
def test_raw_files_or_videos_alone_say_what_to_do(name, message, tmp_path):
    blotches().save(tmp_path / name, "TIFF")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        find_photos([tmp_path])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow fewer names")
@pytest.mark.parametrize("suffix", ["jpg", "heic", "tif", "exr"])
def test_any_name_is_read_and_becomes_text(suffix, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9 [v2]")
    folder.mkdir()
    for seed, stem in enumerate(("-dash", 'it\'s "so"', os.fsdecode(b"\xe9t\xe9"), "场景")):
        save(blotches(seed), tmp_path / f"a.{suffix}").rename(folder / f"{stem}.{suffix}")
    photos, _ = find_photos([folder])
    assert [photo.name.rpartition(".")[0] for photo in photos] == ["%E9t%E9", "-dash", 'it\'s "so"', "场景"]
    assert difference(read_pixels(photos[0]), blotches(2)) < 2


def test_forty_eight_megapixels(tmp_path):
    blotches().resize((8064, 6048), Image.Resampling.NEAREST).save(tmp_path / "a.jpg", exif=exif_of(6))
    photo = only(tmp_path)
    assert (photo.width, photo.height) == (6048, 8064)
    assert difference(read_pixels(photo, 96), blotches().resize((96, 72)).rotate(-90, expand=True)) < 2


def test_reading_a_jpeg_imports_no_library_that_it_does_not_need(tmp_path):
    write(tmp_path, "a.jpg")
    code = (
        "import sys, pathlib, setpiece.ingest.photos as p; p.find_photos([pathlib.Path(sys.argv[1])]);"
        "sys.exit(bool({'torch', 'pycolmap', 'OpenEXR', 'pillow_heif', 'PIL.AvifImagePlugin'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path], check=False).returncode == 0


@pytest.fixture(scope="module")
def clean_and_mixed(sample_photos, tmp_path_factory):
    """The results of eight photos as PNGs, and as a read-only folder of every kind with personal metadata."""
    home = tmp_path_factory.mktemp("PERSONAL")
    clean, mixed = home / "clean", home / "tést 场景 [v2]"
    clean.mkdir(), mixed.mkdir()
    suffixes = ["JPG", "HEIC", "avif", "webp", "tif", "png", "jpeg", "png"]
    for turn, (path, suffix) in enumerate(zip(sorted(sample_photos.iterdir()), suffixes, strict=False), 1):
        image = Image.open(path).resize((600, 400))
        image.save(clean / f"{turn}.png", compress_level=1)
        exif = exif_of(turn)
        exif[Base.Artist] = exif[Base.Copyright] = exif[Base.ImageDescription] = "PERSONAL"
        exif[Base.Make] = exif[Base.Model] = "PERSONAL"
        exif[IFD.Exif] = {Base.BodySerialNumber: "PERSONAL", Base.CameraOwnerName: "PERSONAL"}
        exif[IFD.GPSInfo] = {GPS.GPSLatitude: (48.0, 51.0, 29.6), GPS.GPSAreaInformation: b"PERSONAL"}
        stored = in_gamut(stored_as(image, turn), P3)
        extras = {"exif": exif.tobytes(), "icc_profile": icc_profile(P3), "comment": "PERSONAL", "xmp": b"PERSONAL"}
        assert b"PERSONAL" in save(stored, mixed / f"{turn}.{suffix}", **extras).read_bytes()
    shutil.copy(mixed / "1.JPG", mixed / "copy.jpg")
    (mixed / "cut.jpg").write_bytes((mixed / "1.JPG").read_bytes()[:9000])
    for name in ("1.CR2", "2.MOV", "1.xmp", "Thumbs.db", "._1.JPG"):
        (mixed / name).write_text("PERSONAL")
    before = sorted(mixed.iterdir())
    mixed.chmod(0o555)
    options = Options(only=("cameras",), model="bundled")
    scenes = [reconstruct([folder], home / f"result{n}", options) for n, folder in enumerate((clean, mixed))]
    mixed.chmod(0o755)
    assert sorted(mixed.iterdir()) == before
    return *scenes, home / "result1"


def test_a_mixed_set_gives_the_cameras_of_a_clean_one(clean_and_mixed):
    clean, mixed, _ = clean_and_mixed
    assert [camera.name[0] for camera in mixed.cameras] == list("12345678")
    assert [out.name for out in mixed.left_out] == ["copy.jpg", "cut.jpg"]
    assert [lens.fx for lens in mixed.lenses] == pytest.approx([lens.fx for lens in clean.lenses], rel=0.005)

    def from_the_first(scene):
        poses = np.array([[*camera.world_to_camera, (0, 0, 0, 1)] for camera in scene.cameras])
        poses = poses @ np.linalg.inv(poses[0])
        poses[:, :3, 3] /= np.linalg.norm(poses[:, :3, 3], axis=1).max()
        return poses

    assert from_the_first(mixed) == pytest.approx(from_the_first(clean), abs=0.005)


def test_neither_personal_metadata_nor_the_inputs_folder_is_written(clean_and_mixed):
    files = [path for path in clean_and_mixed[2].rglob("*") if path.is_file()]
    assert {"scene.json", "images.bin", "solve.npz", "000_1.jpg"} <= {path.name for path in files}
    for path in files:
        assert b"PERSONAL" not in path.read_bytes().replace(b"\0", b""), path  # numpy's text has four bytes a letter
        if path.suffix == ".jpg":
            with Image.open(path) as plate:
                assert [marker for marker, _ in plate.applist] == ["APP0"]
