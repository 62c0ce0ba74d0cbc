"""The report's drawings, as SVG. Their colours are in page.css."""

from __future__ import annotations

import math
from html import escape

import numpy as np

from ...core.arrays import Float64, Numbers
from .stations import Station, spaced

GOOD_PX = 1.0  # the error under which a camera lines up with its plate
_WIDTH = 1000
_LEFT, _RIGHT, _TOP, _BASE, _PLOT_HEIGHT = 56, 976, 12, 200, 228
_MAP_HEIGHT, _MAP_MARGIN = 560, 44
_MAP_POINTS = 6000
_HEIGHT_BANDS = 4
_WEDGE = 22  # a camera's length on the map, while there are few
_PATH_WEDGES = 12


def error_bars(photos: list[Station]) -> str:
    """A bar for each photo, named when the pointer rests on it."""
    axes, xs, ys = _axes(photos, 0.6)
    width = min(36.0, 0.75 * (_RIGHT - _LEFT) / (len(photos) + 0.2))
    bars = "".join(
        f'<path class="{_kind(photo)}" d="M{x - width / 2:.1f} {_BASE}V{y:.1f}h{width:.1f}V{_BASE}">'
        f"<title>{escape(photo.label)}: {pixels(photo.error_px)}</title></path>"
        for photo, x, y in zip(photos, xs, ys, strict=True)
        if photo.error_px is not None
    )
    return _svg(_PLOT_HEIGHT, "Error of each photo", axes + bars)


def error_line(frames: list[Station]) -> str:
    """A line over the frames' numbers, broken where a frame has no camera."""
    axes, xs, ys = _axes(frames, 0)
    known = np.flatnonzero(np.isfinite(ys))
    runs = np.split(known, np.flatnonzero(np.diff([frames[index].place for index in known]) > 1) + 1)
    marks = []
    for run in runs if len(known) else ():
        line, first, last = _pairs(np.column_stack([xs[run], ys[run]])), xs[run[0]], xs[run[-1]]
        marks.append(f'<path class="area" d="M{first:.1f} {_BASE} {line}H{last:.1f}V{_BASE}"/>')
        marks.append(f'<path class="line" d="M{line}h0"/>')
    return _svg(_PLOT_HEIGHT, "Error of each frame", axes + "".join(marks))


def top_view(frames: list[Station], photos: list[Station], points: Float64, lettered: dict[str, Station]) -> str:
    """X to the right and Y up, framed on the cameras and on all points but the farthest."""
    points = points[:: len(points) // _MAP_POINTS + 1]
    extent = np.vstack([_centres(frames + photos), np.percentile(points, [2, 98], axis=0) if len(points) else points])
    low, high = extent.min(0)[:2], extent.max(0)[:2]
    size = np.array([_WIDTH, _MAP_HEIGHT])
    scale = float(((size - 2 * _MAP_MARGIN) / np.maximum(high - low, 1e-6)).min())

    def on_map(places: Float64) -> Float64:
        return (places[..., :2] - (low + high) / 2) * [scale, -scale] + size / 2

    def wedge(station: Station, kind: str, length: float) -> str:
        view = station.view
        across = view.rotation[0] * view.width / 2 / view.focal
        rays = np.array([np.zeros(3), view.rotation[2] - across, view.rotation[2] + across]) / math.hypot(1, *across)
        corners = on_map(view.centre + rays * length / scale)
        return (
            f'<g class="{kind}"><title>{escape(station.label)}</title><path class="camera" d="M{_pairs(corners)}z"/>'
            f'<circle cx="{corners[0, 0]:.1f}" cy="{corners[0, 1]:.1f}" r="{length / 7:.1f}"/></g>'
        )

    marks = [_dots(on_map(points), points[:, 2])]
    if frames:
        marks.append(f'<path class="line shot" d="M{_pairs(on_map(_centres(spaced(frames, _WIDTH))))}h0"/>')
        marks += [wedge(frame, "shot", _WEDGE) for frame in spaced(frames, _PATH_WEDGES)]
    marks += [wedge(photo, _kind(photo), _WEDGE if len(photos) < 100 else _WEDGE / 2) for photo in photos]
    for letter, station in lettered.items():
        x, y = on_map(station.view.centre - station.view.rotation[2] * 14 / scale)
        marks.append(f'<text class="letter" x="{x:.0f}" y="{y + 5:.0f}">{letter}</text>')
    marks.append(f'<g transform="translate(20 {_MAP_HEIGHT - 20})"><path class="axis" d="M0-32V0h32"/>')
    marks.append('<text x="42" y="4">X</text><text y="-38">Y</text></g>')
    return _svg(_MAP_HEIGHT, "Cameras and tie points from above", "".join(marks))


def pixels(error: float | None) -> str:
    return "not measured" if error is None else f"{error:.2f} px"


def _axes(stations: list[Station], margin: float) -> tuple[str, Float64, Float64]:
    """The grid with its labels, and each station's place on it."""
    errors = np.array([station.error_px for station in stations], float)
    step = _round_step(largest := max(0.1, np.nan_to_num(errors).max()), 4)
    levels = np.arange(math.ceil(largest / step) + 1) * step
    first, last = stations[0].place, stations[-1].place
    stride = max(1, int(_round_step(last - first + 1, 12)))

    def across(place: Numbers) -> Float64:
        return np.interp(place, [first - margin, last + margin], [_LEFT, _RIGHT])

    def down(error: Float64) -> Float64:
        return _BASE + error / levels[-1] * (_TOP - _BASE)

    grid = [
        f'<path class="grid" d="M{_LEFT} {y:.1f}H{_RIGHT}"/>'
        f'<text class="end" x="{_LEFT - 8}" y="{y + 4:.1f}">{level:g} px</text>'
        for level, y in zip(levels, down(levels), strict=True)
    ]
    ticks = np.arange(-(-first // stride) * stride, last + 1, stride)
    grid += [f'<text x="{x:.1f}" y="{_BASE + 20}">{tick}</text>' for tick, x in zip(ticks, across(ticks), strict=True)]
    return "".join(grid), across(np.array([station.place for station in stations])), down(errors)


def _round_step(span: float, most: int) -> float:
    """1, 2 or 5 times a power of ten, which divides `span` into `most` parts at most."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * most >= span)


def _dots(places: Float64, heights: Float64) -> str:
    """One path of round dots for each band of height, the lowest first."""
    inside = ((places > 0) & (places < [_WIDTH, _MAP_HEIGHT])).all(1)
    bands = np.array_split(places[inside][np.argsort(heights[inside])].round().astype(int), _HEIGHT_BANDS)
    paths = ("".join(f"M{x} {y}h0" for x, y in sorted(set(map(tuple, band.tolist())))) for band in bands)
    return "".join(f'<path class="dots band{number}" d="{path}"/>' for number, path in enumerate(paths) if path)


def _centres(stations: list[Station]) -> Float64:
    poses = np.array([station.world_to_camera for station in stations])
    return -np.einsum("nij,ni->nj", poses[..., :3], poses[..., 3])


def _kind(photo: Station) -> str:
    return "good" if photo.checked and (photo.error_px or 0) < GOOD_PX else "doubt"


def _pairs(places: Float64) -> str:
    return " ".join(f"{x:.1f} {y:.1f}" for x, y in places.tolist())


def _svg(height: int, label: str, marks: str) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{label}">{marks}</svg>'
