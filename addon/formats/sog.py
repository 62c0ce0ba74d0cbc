"""PlayCanvas's SOG, versions 1 to 3: a meta.json and lossless pictures with a pixel a splat, loose or in a zip."""

from __future__ import annotations

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Bytes, Float32s, Floats, Integers
from .decoding import STORED_COUNTS, check_count, from_smallest_three, refusing, shares, sound
from .splats import Splats

Decoder = Callable[[bytes], Bytes]  # from a picture's file to its (height, width, 4) pixels, top row first

META = "meta.json"
VERSIONS = (1, 2, 3)
PALETTE_ROW = 64  # entries in each row of the harmonics' palette
FIRST_TAG = 252  # before version 3, a rotation's alpha is this plus the place of its largest component
OPAQUE = 204  # in version 3, where alpha holds the root of the opacity
LARGEST_PART = 2**29  # bytes of one file in a zip: twice the pixels of the most splats
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError, OverflowError)
_META_DAMAGE = (LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def read_sog(path: Path, decode: Decoder) -> Splats:
    """From a zip, or from a JSON file that has its pictures beside it."""
    with refusing(path):
        data = path.read_bytes()
        if path.suffix.lower() == ".json":
            return _splats(data, lambda name: decode(_part(path.parent, name)))
        try:
            folder = _folder_in(zipfile.ZipFile(io.BytesIO(data)))
            return _splats(_part(folder, META), lambda name: decode(_part(folder, name)))
        except _ZIP_DAMAGE as error:
            raise ValueError("it is damaged, or is not a zip as a bundled SOG is") from error


def _folder_in(bundle: zipfile.ZipFile) -> zipfile.Path:
    """The top of the zip, or else the one folder that was zipped."""
    folders = [name.removesuffix(META) for name in bundle.namelist() if name.rpartition("/")[2] == META]
    if len(folders) != 1:
        raise ValueError(f"it should hold one {META}, and has {len(folders)}")
    if any(entry.file_size > LARGEST_PART for entry in bundle.infolist()):
        raise ValueError("a file in it is too large")
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in bundle.infolist()):
        raise ValueError("it is damaged, or zipped with a method other than Deflate")
    return zipfile.Path(bundle, folders[0])


def _part(folder: Path | zipfile.Path, name: str) -> bytes:
    if re.search(r"[/\\:]", name):
        raise ValueError(f"it names {name!a}, which is not beside its {META}")
    if not ((part := folder / name).exists() and part.is_file()):
        raise ValueError(f"its {name!a} is missing")
    return part.read_bytes()


def _splats(text: bytes, picture: Callable[[str], Bytes]) -> Splats:
    try:
        meta = json.loads(text)
        if "lodLevels" in meta:
            raise ValueError(f"it is the index of a streamed SOG. Choose the {META} of one of its chunks")
        if (version := meta.get("version", 1)) not in VERSIONS:
            raise ValueError(f"it is SOG version {version!a:.20}, and Setpiece reads 1 to {VERSIONS[-1]}")
        check_count(count := meta["means"]["shape"][0] if version == 1 else meta["count"])
        return sound(_Sog(meta, version, count, picture).splats())
    except (json.JSONDecodeError, UnicodeDecodeError, *_META_DAMAGE) as error:
        raise ValueError(f"it is not a SOG, or its {META} is damaged") from error


@dataclass(frozen=True)
class _Sog:
    meta: dict[str, Any]
    version: int
    count: int
    picture: Callable[[str], Bytes]

    def splats(self) -> Splats:
        codes = self._pixels("means", 1)[:, :3].astype(np.uint16) << 8 | self._pixels("means")[:, :3]
        logarithms = self._between("means", shares(codes, 65535))
        positions = np.sign(logarithms) * np.expm1(np.abs(logarithms))
        scales = np.exp(self._values("scales", self._pixels("scales")[:, :3]))
        base = self._values("sh0", rgba := self._pixels("sh0"))
        if self.version == 1:
            opacities = 1 / (1 + np.exp(-base[:, 3]))
        else:
            opacities = shares(rgba[:, 3], 255) if self.version == 2 else shares(rgba[:, 3], OPAQUE) ** 2
        harmonics = np.concatenate([base[:, None, :3], self._higher_harmonics()], axis=1)
        return Splats(positions, scales, self._rotations(), opacities, harmonics)

    def _rotations(self) -> Floats:
        pixels = self._pixels("quats")
        if self.version == 3:  # the axis, times the angle as a share of a half turn
            vectors = (pixels[:, :3].astype(np.float32) - 128) / 127
            halves = np.linalg.norm(vectors, axis=1, keepdims=True) / 2
            return np.hstack([np.cos(np.pi * halves), vectors * np.sinc(halves) * (np.pi / 2)])
        if (pixels[:, 3] < FIRST_TAG).any():
            raise ValueError("its rotations are damaged")
        return from_smallest_three(shares(pixels[:, :3], 255) * 2 - 1, pixels[:, 3] - FIRST_TAG)

    def _higher_harmonics(self) -> Floats:
        """(n, coefficients, 3). Each splat has the label of an entry in a palette."""
        if not self.meta.get("shN"):
            return np.empty((self.count, 0, 3), np.float32)
        centroids = self.picture(self.meta["shN"]["files"][0])
        if (width := centroids.shape[1] / PALETTE_ROW) + 1 not in STORED_COUNTS:
            raise ValueError("its harmonics fit no degree from 1 to 4")
        palette = self._values("shN", centroids[..., :3]).reshape(-1, int(width), 3)
        digits = 3 if self.version == 3 else 2
        labels = self._pixels("shN", 1)[:, :digits] @ 256 ** np.arange(digits)
        if labels.max() >= len(palette):
            raise ValueError("its harmonics are damaged")
        return palette[labels]

    def _pixels(self, field: str, index: int = 0) -> Bytes:
        """(n, 4)"""
        pixels = self.picture(name := self.meta[field]["files"][index]).reshape(-1, 4)
        if len(pixels) < self.count:
            raise ValueError(f"its {name!a} is damaged, or has too few pixels for {self.count:,} splats")
        return pixels[: self.count]

    def _values(self, field: str, codes: Integers) -> Floats:
        if self.version == 1:
            return self._between(field, shares(codes, 255))
        codebook = self._numbers(field, "codebook", 256)
        # JSON has null for the logarithm of a flat splat's thickness.
        return np.where(np.isnan(codebook), -np.inf if field == "scales" else 0, codebook).astype(np.float32)[codes]

    def _between(self, field: str, parts: Floats) -> Floats:
        low, high = (self._numbers(field, end, 1, parts.shape[-1]) for end in ("mins", "maxs"))
        return low + (high - low) * parts

    def _numbers(self, field: str, key: str, *sizes: int) -> Float32s:
        numbers = np.array(self.meta[field][key], np.float32).ravel()
        if len(numbers) not in sizes:
            raise ValueError(f"its {field} have {len(numbers)} numbers as their {key}")
        return numbers
