"""Masks, from files and from a photo's alpha."""

import numpy as np
import pytest
from picture_files import blotches, exif_of, only, save, stored_as, write_exr
from PIL import Image

from setpiece.errors import InputError
from setpiece.ingest.masks import masks_for, read_mask_file
from setpiece.ingest.photos import find_photos, read_mask, read_pixels

HIDDEN = np.zeros((64, 96), bool)
HIDDEN[8:24, 16:48] = True
MASK = Image.fromarray(np.uint8(255) * ~HIDDEN)


@pytest.fixture
def folders(tmp_path):
    for name in ("photos", "masks"):
        (tmp_path / name).mkdir()
    save(blotches(), tmp_path / "photos" / "a.jpg")
    return tmp_path / "photos", tmp_path / "masks"


def with_alpha(image, alpha=MASK):
    image.putalpha(alpha)
    return image


@pytest.mark.parametrize("suffix", ["png", "heic", "avif", "webp", "tif", "exr"])
def test_alpha_is_a_mask(suffix, tmp_path):
    turn = 1 if suffix == "exr" else 6
    path = save(stored_as(with_alpha(blotches()), turn), tmp_path / f"a.{suffix}", exif=exif_of(turn).tobytes())
    assert (photo := only(path)).mask == path
    assert np.array_equal(read_mask(photo), HIDDEN)


@pytest.mark.parametrize("alpha", [0, 255])
def test_an_even_alpha_is_none(alpha, tmp_path):
    assert read_mask(only(save(with_alpha(blotches(), alpha), tmp_path / "a.png"))) is None


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("a.png", MASK),
        ("a.jpg.png", MASK.convert("1")),
        ("A.JPG", MASK),
        ("a.tif", MASK.resize((192, 128), Image.Resampling.NEAREST)),
        ("a.png", MASK.resize((24, 16), Image.Resampling.NEAREST)),
        ("a.png", Image.fromarray(np.uint8(1) * ~HIDDEN)),
        ("a.png", Image.fromarray(np.uint16(65535) * ~HIDDEN)),
        ("a.png", Image.merge("RGB", [MASK, *[Image.new("L", MASK.size)] * 2])),
        ("a.png", with_alpha(Image.new("RGB", MASK.size, "white"))),
    ],
    ids=["grey", "colmap", "jpeg", "larger", "smaller", "labels", "deep", "red", "transparent"],
)
def test_a_mask_file_of_any_kind(name, mask, folders):
    plain = only(folders[0])
    path = save(mask, folders[1] / name)
    photo = only(*folders)
    assert photo.mask == path and photo.digest != plain.digest
    assert (read_mask(photo) != HIDDEN).sum() <= 4  # an enlarged mask has round corners
    assert np.array_equal(read_mask_file(path, 96, 64), read_mask(photo))
    assert all(read_mask(photo, side).shape == read_pixels(photo, side).shape[:2] for side in (31, 50, 500))


def test_a_matte_in_an_exrs_alpha_channel(folders):
    write_exr(folders[1] / "a.exr", {"A": (~HIDDEN).astype(np.float16)})
    assert np.array_equal(read_mask(only(*folders)), HIDDEN)


@pytest.mark.parametrize("turn", [1, 6], ids=["upright", "as stored"])
def test_the_mask_of_a_turned_photo(turn, folders):
    save(stored_as(blotches(), 6), folders[0] / "a.jpg", exif=exif_of(6))
    save(stored_as(MASK, turn), folders[1] / "a.png")
    assert np.array_equal(read_mask(only(*folders)), HIDDEN)


def test_a_mask_file_and_alpha_add_up(folders):
    path = save(with_alpha(blotches(), MASK.rotate(180)), folders[0] / "b.png")
    save(MASK, folders[1] / "b.png")
    assert np.array_equal(read_mask(only(path, folders[1])), HIDDEN | HIDDEN[::-1, ::-1])


def test_a_name_that_two_photos_share_needs_its_folder(tmp_path):
    (tmp_path / "x").mkdir()
    for name in ("1.png", "2.png", "x/1.png"):
        (tmp_path / name).touch()
    found = masks_for(["x/1.jpg", "y/1.jpg", "y/2.jpg", "y/3.jpg"], tmp_path)
    assert found == {"x/1.jpg": tmp_path / "x" / "1.png", "y/2.jpg": tmp_path / "2.png"}


def test_a_bad_mask_leaves_its_photo_out(folders):
    for seed, stem in enumerate("bcd", 1):
        save(blotches(seed), folders[0] / f"{stem}.jpg")
    save(MASK.resize((64, 64)), folders[1] / "b.png")
    save(Image.new("L", MASK.size), folders[1] / "c.png")
    (folders[1] / "d.png").write_bytes(b"\x89PNG")
    (photo,), left_out = find_photos([folders[0]], folders[1])
    assert (photo.name, photo.mask) == ("a.jpg", None)
    for out, cause in zip(left_out, ["64 by 64 pixels", "all over", "damaged"], strict=True):
        assert f"Its mask {out.name[0]}.png" in out.reason and cause in out.reason
    with pytest.raises(InputError, match=r"b\.png.*not the shape of 96 by 64"):
        read_mask_file(folders[1] / "b.png", 96, 64)


def test_a_wrong_folder_of_masks_is_refused(folders):
    photos, masks = folders
    for wrong, message in ((masks, r"no mask.*a\.png"), (masks / "gone", "cannot be read"), (photos, "of their own")):
        with pytest.raises(InputError, match=message):
            find_photos([photos], wrong)
    assert find_photos([photos], masks, masks_fit_elsewhere=True)[0][0].mask is None
