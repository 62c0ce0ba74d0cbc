"""One picture, saved in the many ways that cameras and programs save it."""

import struct
import zlib
from dataclasses import dataclass

import cv2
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
XYZ = Gamut([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
AP1 = Gamut([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0134], [0.0206, 0.1096, 0.8698]])
AP0 = Gamut([[0.4396, 0.3830, 0.1774], [0.0898, 0.8134, 0.0968], [0.0175, 0.1115, 0.8710]])


def blotches(seed=0, size=(96, 64)):
    colours = np.random.default_rng(seed).integers(40, 216, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BILINEAR)


DIM = np.asarray(blotches()) // 2 + 30  # all under the knee of tone mapping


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


def hdr_signal(light, transfer):
    """Rec.2020 light, in which white is 1, as PQ (16) or HLG (18) by ITU-R BT.2100, or else with sRGB's curve."""
    if transfer == 16:
        power = (light * 203 / 10000) ** 0.1593018
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    if transfer == 18:
        scene = light * 0.203 * (0.203 * light @ [0.2627, 0.6780, 0.0593])[..., None] ** (1 / 1.2 - 1)
        return np.where(scene < 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(abs(12 * scene - 0.28467)) + 0.55991)
    return 1.055 * light ** (1 / 2.4) - 0.055


def lit_scene():
    """Rec.2020 light: dim blotches, above a grey ramp from half of white to four times white."""
    light = linear(DIM, REC2020)
    light[48:] = np.geomspace(0.5, 4, 96)[:, None]
    return light


def assert_tone_mapped(pixels, within=1.5):
    """Of `lit_scene`, what is dim stays, and the ramp keeps rising without reaching white."""
    assert difference(pixels[:44], DIM[:44]) < within
    ramp = pixels[56, 2::13].astype(int)
    assert (np.diff(ramp, axis=0) > 1).all() and np.ptp(ramp, axis=1).max() < 4
    assert ramp.min() > 170 and 235 < ramp.max() < 254


def write_png(path, signal, chunk, data):
    """16 bits, with one more chunk."""
    png = cv2.imencode(".png", np.rint(signal[..., ::-1] * 65535).astype(np.uint16))[1].tobytes()
    extra = struct.pack(">I", len(data)) + chunk + data + struct.pack(">I", zlib.crc32(chunk + data))
    path.write_bytes(png[:33] + extra + png[33:])
    return path


def write_dpx(path, signal, bits=10, order=">", transfer=2, orientation=0):
    """RGB by SMPTE 268M, filled to words by its method A."""
    codes = np.rint(signal * (2**bits - 1)).astype(np.uint32)
    if bits == 10:
        data = (codes[..., 0] << 22 | codes[..., 1] << 12 | codes[..., 2] << 2).astype(order + "u4")
    else:
        data = codes.astype("u1") if bits == 8 else (codes << 16 - bits).astype(order + "u2")
    header = bytearray(2048)
    struct.pack_into(order + "II8sI", header, 0, 0x53445058, 2048, b"V2.0", 2048 + data.nbytes)
    struct.pack_into(order + "HHII", header, 768, orientation, 1, *signal.shape[1::-1])
    struct.pack_into(order + "4BHHI", header, 800, 50, transfer, transfer, bits, bits in (10, 12), 0, 2048)
    path.write_bytes(header + data.tobytes())
    return path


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


def write_subsampled_exr(path, planes, chromaticities):
    """Uncompressed halves, each plane at the sampling that its shape implies. The library cannot write that."""
    (height, width), names = planes["Y"].shape, sorted(planes)
    steps = {name: height // len(planes[name]) for name in names}
    channels = b"".join(name.encode() + struct.pack("<xi4xii", 1, steps[name], steps[name]) for name in names)
    box = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = {
        "channels chlist": channels + b"\0",
        "chromaticities chromaticities": struct.pack("<8f", *chromaticities),
        "compression compression": b"\0",
        "dataWindow box2i": box,
        "displayWindow box2i": box,
        "lineOrder lineOrder": b"\0",
    }
    head = b"v/1\1\2\0\0\0"
    for name, data in attributes.items():
        head += name.replace(" ", "\0").encode() + struct.pack("<xi", len(data)) + data
    rows = []
    for y in range(height):
        data = b"".join(planes[n][y // steps[n]].astype("<f2").tobytes() for n in names if y % steps[n] == 0)
        rows.append(struct.pack("<ii", y, len(data)) + data)
    offsets = np.cumsum([len(head) + 1 + 8 * height, *map(len, rows[:-1])], dtype="<u8")
    path.write_bytes(head + b"\0" + offsets.tobytes() + b"".join(rows))
    return path


def save(image, path, **options):
    if (suffix := path.suffix[1:].lower()) == "exr":
        values = np.dstack([linear(image), np.asarray(image)[..., 3:] / 255])
        return write_exr(path, {image.mode: values.astype(np.float16)})
    if suffix == "dpx":
        return write_dpx(path, np.asarray(image) / 255)
    image.save(path, **FINE.get(suffix, {}) | options)
    return path
