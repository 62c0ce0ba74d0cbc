"""One picture, saved in the many ways that cameras and programs save it."""

import struct
from dataclasses import dataclass

import numpy as np
import OpenEXR
import pillow_heif
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import Base

from setpiece.ingest.photos import find_photos

pillow_heif.register_heif_opener()

FINE = {
    "jpg": {"quality": 98, "subsampling": 0},
    "jpeg": {"quality": 98, "subsampling": 0},
    "heic": {"quality": 90, "chroma": 444, "enc_params": {"preset": "ultrafast"}},
    "avif": {"quality": 95, "subsampling": "4:4:4", "speed": 10},
    "webp": {"lossless": True, "method": 0, "exact": True},
}


@dataclass(frozen=True)
class Gamut:
    from_srgb: list  # linear, as the standards publish it
    colorants: list | None = None  # red, green and blue in XYZ under D50, as an ICC profile has them
    gamma: float | None = None  # else sRGB's curve


P3 = Gamut(
    [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
    [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)],
)
ADOBE = Gamut(
    [[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]],
    [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)],
    2.2,
)
REC2020 = Gamut([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
AP1 = Gamut([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0134], [0.0206, 0.1096, 0.8698]])
AP0 = Gamut([[0.4396, 0.3830, 0.1774], [0.0898, 0.8134, 0.0968], [0.0175, 0.1115, 0.8710]])


def blotches(seed=0, size=(96, 64)):
    colours = np.random.default_rng(seed).integers(40, 216, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BILINEAR)


def only(path, masks=None):
    (photo,), _ = find_photos([path], masks)
    return photo


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def linear(image, gamut=None):
    """From sRGB. The curve's straight foot is left out, since no test picture is that dark."""
    values = ((np.asarray(image)[..., :3] / 255 + 0.055) / 1.055) ** 2.4
    return values @ np.transpose(gamut.from_srgb) if gamut else values


def in_gamut(image, gamut):
    values = linear(image, gamut)
    encoded = values ** (1 / gamut.gamma) if gamut.gamma else 1.055 * values ** (1 / 2.4) - 0.055
    return Image.fromarray(np.rint(encoded * 255).clip(0, 255).astype(np.uint8))


def icc_profile(gamut):
    """Little CMS's sRGB profile under another name, with other colorants and perhaps another curve."""
    data = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = bytearray(data.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be")))

    def put(tag, layout, *values):
        struct.pack_into(layout, data, struct.unpack_from(">I", data, data.index(tag) + 4)[0] + 8, *values)

    for tag, colorant in zip((b"rXYZ", b"gXYZ", b"bXYZ"), gamut.colorants, strict=True):
        put(tag, ">3i", *(round(value * 2**16) for value in colorant))
    for tag in (b"rTRC", b"gTRC", b"bTRC") if gamut.gamma else ():
        put(tag, ">2i", 0, round(gamut.gamma * 2**16))
    return bytes(data)


def exif_of(orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    return exif


def stored_as(image, orientation):
    """The pixels that show as `image` under this EXIF orientation."""
    image = Image.fromarray(np.asarray(image))
    image.getexif()[Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    return Image.fromarray(np.asarray(ImageOps.exif_transpose(image)))


def write_exr(path, channels, **header):
    OpenEXR.File(header, {name: np.ascontiguousarray(plane) for name, plane in channels.items()}).write(str(path))
    return path


def save(image, path, **options):
    if (suffix := path.suffix[1:].lower()) == "exr":
        values = np.dstack([linear(image), np.asarray(image)[..., 3:] / 255])
        return write_exr(path, {image.mode: values.astype(np.float16)})
    image.save(path, **FINE.get(suffix, {}) | options)
    return path
