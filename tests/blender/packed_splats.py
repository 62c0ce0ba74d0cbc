"""Splat files as their makers' specifications lay them out, written without the add-on's code."""

import gzip
import io
import json
import struct
import zipfile
from functools import partial
from types import SimpleNamespace

import numpy as np
import zstandard
from PIL import Image
from plyfile import PlyData, PlyElement

C0 = 0.28209479


def some(count, degree, seed=0):
    random = np.random.default_rng(seed)
    turns = random.normal(size=(count, 4))
    return SimpleNamespace(
        positions=random.uniform(-3, 3, (count, 3)),
        logs=random.uniform(-5, -1, (count, 3)),
        rotations=turns / np.linalg.norm(turns, axis=1, keepdims=True),
        opacities=random.uniform(0.05, 0.95, count),
        base=random.uniform(-1.5, 1.5, (count, 3)),
        rest=random.uniform(-0.5, 0.5, (count, (degree + 1) ** 2 - 1, 3)),
    )


def octets(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def smallest_three(quaternions):
    """The place of each one's largest component, and the others from -1 to 1."""
    largest = np.abs(quaternions).argmax(1)
    return largest, np.array(
        [np.delete(q * np.sign(q[i]), i) for q, i in zip(quaternions, largest, strict=True)]
    ) * 2**0.5


def dot_splat(splats):
    floats = np.hstack([splats.positions, np.exp(splats.logs)]).astype("<f4").view(np.uint8)
    rgba = np.column_stack([0.5 + C0 * splats.base, splats.opacities])
    return np.hstack([floats, octets(rgba * 255), octets(splats.rotations * 128 + 128)]).tobytes()


def spz(splats, version, axes=None):
    count, degree = len(splats.positions), round((splats.rest.shape[1] + 1) ** 0.5) - 1
    fixed = np.rint(splats.positions * 2**11).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3]
    largest, others = smallest_three(splats.rotations[:, [1, 2, 3, 0]])
    tens = 512 * (others < 0) + np.rint(np.abs(others) * 511)
    first_three = octets(splats.rotations[:, 1:] * np.sign(splats.rotations[:, :1]) * 127.5 + 127.5)
    arrays = [
        splats.positions.astype("<f2") if version == 1 else fixed,
        octets(splats.opacities * 255),
        octets((splats.base * 0.15 + 0.5) * 255),
        octets((splats.logs + 10) * 16),
        first_three if version < 3 else (largest * 2**30 + tens @ [2**20, 2**10, 1]).astype("<u4"),
        octets(splats.rest * 128 + 128),
    ]
    streams = [array.tobytes() for array in arrays if array.size]
    extensions = struct.pack("<II3sIII", 77, 3, b"odd", 0xADBE0003, 4, axes) if axes else b""
    header = struct.pack("<4sIIBBB", b"NGSP", version, count, degree, 11, 2 * bool(axes))
    if version < 4:
        return gzip.compress(header + b"\0" + b"".join(streams) + extensions, mtime=0)
    packed = [zstandard.compress(stream) for stream in streams]
    table = [struct.pack("<QQ", len(small), len(large)) for small, large in zip(packed, streams, strict=True)]
    return b"".join([header, struct.pack("<BI12x", len(streams), 32 + len(extensions)), extensions, *table, *packed])


def compressed_ply(splats, colour_bounds=True):
    chunk_of, bounds = np.arange(len(splats.positions)) // 256, {}

    def within(values, names):
        for end in (np.min, np.max):
            found = np.array([end(values[chunk_of == chunk], axis=0) for chunk in range(chunk_of[-1] + 1)])
            bounds.update({f"{end.__name__[-3:]}_{name}": found[:, i] for i, name in enumerate(names)})
        low, high = (np.column_stack([bounds[f"{end}_{name}"][chunk_of] for name in names]) for end in ("min", "max"))
        return (values - low) / np.maximum(high - low, 1e-9)

    def words(shares, *widths):
        return np.rint(shares * (2 ** np.array(widths) - 1)) @ 2 ** (32 - np.cumsum(widths))

    largest, others = smallest_three(splats.rotations)
    colours = 0.5 + C0 * splats.base
    vertex = {
        "packed_position": words(within(splats.positions, "xyz"), 11, 10, 11),
        "packed_rotation": words(np.column_stack([largest / 3, others / 2 + 0.5]), 2, 10, 10, 10),
        "packed_scale": words(within(splats.logs, ["scale_x", "scale_y", "scale_z"]), 11, 10, 11),
        "packed_color": words(
            np.column_stack([within(colours, "rgb") if colour_bounds else colours, splats.opacities]), 8, 8, 8, 8
        ),
    }
    by_channel = splats.rest.transpose(2, 1, 0).reshape(-1, len(chunk_of))
    rest = {f"f_rest_{i}": np.floor((values / 8 + 0.5) * 256) for i, values in enumerate(by_channel)}
    elements = [
        PlyElement.describe(np.asarray(np.rec.fromarrays(list(table.values()), [(n, kind) for n in table])), name)
        for name, table, kind in (("chunk", bounds, "<f4"), ("vertex", vertex, "<u4"), ("sh", rest, "u1"))
        if table
    ]
    PlyData(elements).write(file := io.BytesIO())
    return file.getvalue()


def sog_parts(splats, version):
    """What meta.json holds, and the pictures by name."""
    count, pictures = len(splats.positions), {}

    def saved(name, values, width=20):
        pixels = np.full((-(-len(values) // width) * width, 4), 255, np.uint8)
        pixels[: len(values), : values.shape[1]] = octets(values)
        Image.fromarray(pixels.reshape(-1, width, 4)).save(
            file := io.BytesIO(), "WEBP", lossless=True, exact=True, method=0
        )
        pictures[f"{name}.webp"] = file.getvalue()
        return [f"{name}.webp"]

    def coded(values, axis=0):
        low, high = (end(values, axis=axis if version == 1 else None) for end in (np.min, np.max))
        codes = (values - low) / (high - low) * 255
        if version == 1:
            return codes, {"mins": low.tolist(), "maxs": high.tolist()}
        return 255 - codes, {"codebook": np.linspace(high, low, 256).tolist()}

    logs = np.sign(splats.positions) * np.log1p(np.abs(splats.positions))
    upper, lower = np.divmod(np.rint((logs - logs.min(0)) / np.ptp(logs, axis=0) * 65535), 256)
    means = {"mins": logs.min(0).tolist(), "maxs": logs.max(0).tolist()}
    meta = (
        {"means": means | {"shape": [count, 3]}}
        if version == 1
        else {"version": version, "count": count, "means": means}
    )
    meta["means"]["files"] = saved("means_l", lower) + saved("means_u", upper)
    codes, meta["scales"] = coded(splats.logs)
    meta["scales"]["files"] = saved("scales", codes)

    largest, others = smallest_three(splats.rotations)
    w, xyz = np.hsplit(splats.rotations * np.sign(splats.rotations[:, :1]), [1])
    exponential = xyz / np.linalg.norm(xyz, axis=1, keepdims=True) * np.arccos(w) / (np.pi / 2) * 127 + 128
    meta["quats"] = {
        "files": saved("quats", exponential if version == 3 else np.c_[others * 127.5 + 127.5, 252 + largest])
    }
    if version == 1:
        codes, meta["sh0"] = coded(np.c_[splats.base, np.log(splats.opacities / (1 - splats.opacities))])
    else:
        codes, meta["sh0"] = coded(splats.base)
        codes = np.c_[codes, splats.opacities * 255 if version == 2 else splats.opacities**0.5 * 204]
    meta["sh0"]["files"] = saved("sh0", codes)
    if coefficients := splats.rest.shape[1]:
        codes, meta["shN"] = coded(splats.rest[::-1].reshape(-1, 3), None)
        labels = np.arange(count)[::-1, None] >> np.array([0, 8, 16]) & 255
        meta["shN"]["files"] = saved("shN_centroids", codes, 64 * coefficients) + saved("shN_labels", labels)
    return meta, pictures


def zipped(files, folder=""):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as bundle:
        for name, data in files.items():
            bundle.writestr(zipfile.ZipInfo(folder + name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def sog_files(splats, version):
    meta, pictures = sog_parts(splats, version)
    return pictures | {"meta.json": json.dumps(meta).encode()}


def sog(splats, version, folder=""):
    return zipped(sog_files(splats, version), folder)


WRITERS = {
    "a.compressed.ply": compressed_ply,
    "early.compressed.ply": partial(compressed_ply, colour_bounds=False),
    "a.splat": dot_splat,
    **{f"{version}.spz": partial(spz, version=version) for version in (1, 2, 3, 4)},
    **{f"{version}.sog": partial(sog, version=version) for version in (1, 2, 3)},
    "FOLDER.ZIP": partial(sog, version=2, folder="scene/"),
}
