"""Splats in Niantic's SPZ format, whose axes are right, up and back. Versions 1 to 4 are read, and 3 is written."""

from __future__ import annotations

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from .arrays import Bytes, Float64s, Floats, Integers
from .decoding import STORED_COUNTS, bit_fields, check_count, from_smallest_three, refusing, shares, sound
from .splats import SMALLEST_SCALE, Splats

VERSION = 3  # the last to use gzip, and so the one that most viewers read
NEWEST_VERSION = 4
COLOUR_SCALE = 0.15
USUAL_FRACTION_BITS = 12
POSITION_LIMIT = 2**23 - 1
_MAGIC, _GZIP_MAGIC = b"NGSP", b"\x1f\x8b"
_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, degree, fraction bits, flags, streams (from version 4)
_HEADER_SIZE_4 = 32  # which adds where its table of streams starts
_HAS_EXTENSIONS = 2  # a flag
_LARGEST_EXTENSIONS = 2**20
_AXES_EXTENSION = 0xADBE0003  # its number, from 1, tells where X, Y and Z point: left or right, and so on
_AXES = [x + y + z for z in "BF" for y in "DU" for x in "LR"] + [x + y + z for y in "FB" for z in "DU" for x in "LR"]
_BLOCK = 2**20  # bytes that are unpacked at a time, so that memory follows what a file holds and not what it claims


def read_spz(path: Path) -> Splats:
    with refusing(path):
        data = path.read_bytes()
        try:
            return _read_gzip(data) if data.startswith(_GZIP_MAGIC) else _read_zstandard(data)
        except (zlib.error, gzip.BadGzipFile, EOFError) as error:
            raise ValueError("it is damaged or cut short") from error


@np.errstate(over="ignore")  # what overflows is clipped
def spz_bytes(splats: Splats) -> bytes:
    reach = max(float(np.abs(splats.positions).max()), 1.0)
    fraction_bits = int(np.clip(np.log2(POSITION_LIMIT / reach), 0, USUAL_FRACTION_BITS))  # a far shell must fit
    positions = np.rint(splats.positions * 2.0**fraction_bits).clip(-POSITION_LIMIT, POSITION_LIMIT)
    streams = [
        np.ascontiguousarray(positions, "<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(splats.opacities * 255),
        _bytes((splats.harmonics[:, 0] * COLOUR_SCALE + 0.5) * 255),
        _bytes((np.log(np.maximum(splats.scales, SMALLEST_SCALE)) + 10) * 16),
        _smallest_three(splats.rotations[:, [1, 2, 3, 0]]),
        _bytes(splats.harmonics[:, 1:] * 128 + 128),
    ]
    header = _HEADER.pack(_MAGIC, VERSION, len(splats), splats.degree, fraction_bits, 0, 0)
    return gzip.compress(header + b"".join(stream.tobytes() for stream in streams), compresslevel=6, mtime=0)


def _bytes(values: Floats | Integers) -> Bytes:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _smallest_three(xyzw: Floats) -> Integers:
    """32 bits each: which component is largest, then a sign and nine bits for each of the others."""
    largest = np.abs(xyzw).argmax(1)[:, None]
    positive = xyzw * np.sign(np.take_along_axis(xyzw, largest, 1))
    others = positive[np.arange(4) != largest].reshape(-1, 3)
    codes = (others < 0) << 9 | np.rint(np.abs(others) * 2**0.5 * 511).clip(0, 511).astype(np.int64)
    return (largest[:, 0] << 30 | codes[:, 0] << 20 | codes[:, 1] << 10 | codes[:, 2]).astype("<u4")


def _read_gzip(data: bytes) -> Splats:
    """One stream holds the header, the attributes and the extensions."""
    with gzip.open(io.BytesIO(data)) as file:
        header = file.read(_HEADER.size)
        streams = [_unpacked(file.read, size) for size in _stream_sizes(header)]
        return _splats(header, streams, file.read(_LARGEST_EXTENSIONS))  # at the end, gzip checks its sum


def _read_zstandard(data: bytes) -> Splats:
    """The header, the extensions, a table of sizes, and a stream for each attribute that is not empty."""
    sizes = _stream_sizes(data)
    try:
        import zstandard
    except ImportError as error:
        raise ValueError("SPZ version 4 needs the zstandard module, which this build of Blender lacks") from error
    (table_start,), filled = struct.unpack_from("<I", data, _HEADER.size), [size for size in sizes if size]
    table = struct.unpack_from(f"<{2 * len(filled)}Q", data, table_start)
    start, streams = table_start + 8 * len(table), []
    if list(table[1::2]) != filled or start + sum(table[::2]) > len(data):
        raise ValueError("it is damaged or cut short")
    try:
        for packed, size in zip((*table[::2], 0), sizes, strict=False):
            stream = zstandard.ZstdDecompressor().stream_reader(data[start : start + packed])
            streams.append(_unpacked(stream.read, size))
            start += packed
    except zstandard.ZstdError as error:
        raise ValueError("it is damaged") from error
    return _splats(data, streams, data[_HEADER_SIZE_4:table_start])


def _stream_sizes(header: bytes) -> list[int]:
    """The bytes of the positions, opacities, colours, scales, rotations and higher harmonics."""
    if not header.startswith(_MAGIC):
        raise ValueError("it is not an SPZ file")
    _, version, count, degree, *_ = _HEADER.unpack_from(header)
    if not 1 <= version <= NEWEST_VERSION:
        raise ValueError(f"it is SPZ version {version}, and Setpiece reads 1 to {NEWEST_VERSION}")
    if degree >= len(STORED_COUNTS):
        raise ValueError("its harmonics fit no degree from 0 to 4")
    check_count(count)
    widths = (6 if version == 1 else 9, 1, 3, 3, 3 if version < 3 else 4, 3 * STORED_COUNTS[degree] - 3)
    return [count * width for width in widths]


def _unpacked(read: Callable[[int], bytes], size: int) -> Bytes:
    data = bytearray()
    while len(data) < size:
        if not (block := read(min(_BLOCK, size - len(data)))):
            raise ValueError("it is damaged or cut short")
        data += block
    return np.frombuffer(data, np.uint8)


def _splats(header: bytes, streams: Sequence[Bytes], extensions: bytes) -> Splats:
    _, version, count, _, fraction_bits, flags, _ = _HEADER.unpack_from(header)
    places, alphas, colours, scales, turns, higher = streams
    if version == 1:
        positions = places.view("<f2").astype(np.float32)
    else:  # 24 bits become the top of 32, which keeps their sign
        positions = np.pad(places.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4").astype(np.float32)
        positions *= 2.0 ** -(fraction_bits + 8)
    if version < 3:
        xyz = shares(turns, 127.5).reshape(count, 3) - 1
        rotations = np.column_stack([np.sqrt(np.maximum(0, 1 - (xyz * xyz).sum(1))), xyz])
    else:
        fields = bit_fields(turns.view("<u4"), 2, 1, 9, 1, 9, 1, 9)
        others = shares(fields[:, 2::2], 511) * (1 - shares(fields[:, 1::2], 0.5))
        rotations = from_smallest_three(others, fields[:, 0])[:, [3, 0, 1, 2]]
    bands = [(shares(colours, 255) - 0.5) / COLOUR_SCALE, shares(higher, 128) - 1]
    harmonics = np.hstack([band.reshape(count, -1) for band in bands]).reshape(count, -1, 3)
    sizes = np.exp(shares(scales, 16) - 10).reshape(count, 3)
    splats = sound(Splats(positions.reshape(count, 3), sizes, rotations, shares(alphas, 255), harmonics))
    axes = _stated_axes(extensions) if flags & _HAS_EXTENSIONS else "RUB"
    return splats if axes == "RUB" else splats.transformed(_to_usual_axes(axes))


def _stated_axes(extensions: bytes) -> str:
    """Each extension has its kind and its length before it."""
    start = 0
    while start < len(extensions):
        kind, length = struct.unpack_from("<II", extensions, start)
        if kind == _AXES_EXTENSION and (number := struct.unpack_from("<I", extensions, start + 8)[0]):
            if number > len(_AXES):
                raise ValueError("its axes are of an unknown kind")
            return _AXES[number - 1]
        start += 8 + length
    return "RUB"


def _to_usual_axes(axes: str) -> Float64s:
    """(4, 4)"""
    directions = dict(zip("RUBLDF", np.vstack([np.eye(4)[:3], -np.eye(4)[:3]]), strict=True))
    return np.column_stack([*(directions[letter] for letter in axes), np.eye(4)[3]])
