"""The report's sections. Every text that comes from a user passes through `escape`."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from ...core.arrays import Float64
from ...core.threads import each
from ...schema import SCALES, Lens, Scene, Shot
from . import charts, overlays, stations
from .charts import pixels
from .stations import Station

_LETTERS = "ABCD"  # one for each plate that is shown
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONG = 12  # rows, beyond which a table starts folded


def write_report(scene: Scene, find: Callable[[str], Path], points: Float64, target: Path) -> None:
    """`find` gives the file for a path in the scene, such as a plate's. `points` (n, 3) are the tie points."""
    photos, frames = stations.of_photos(scene.cameras), stations.of_shot(scene.shot) if scene.shot else []
    shown = dict(zip(_LETTERS, stations.to_show(frames, photos, len(_LETTERS)), strict=False))
    title = escape(scene.shot.name if scene.shot else " to ".join(one.label for one in stations.spaced(photos, 2)))
    seconds = sum(scene.seconds.values())
    sections = [
        f"<header><p>Setpiece report</p><h1>{title}</h1></header>",
        _summary(scene, frames, photos),
        *(f'<p class="notice">{escape(notice)}</p>' for notice in scene.notices),
        _plates(scene, find, points, shown),
        _errors("frame", frames, charts.error_line),
        _errors("photo", photos, charts.error_bars),
        _section(
            "From above",
            "A dot with a wedge is a camera. Letters mark the plates above. Higher tie points are bluer.",
            charts.top_view(frames, photos, points, shown),
        ),
        _left_out(scene),
        _unchecked(photos),
        _cameras(scene),
        f"<footer>Setpiece {escape(scene.setpiece)}, {escape(scene.quality)} quality, {seconds:.1f} s</footer>",
    ]
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Setpiece: {title}</title>\n<style>{Path(__file__).with_suffix('.css').read_text('utf-8')}</style>"
        "</head><body>\n" + "\n".join(filter(None, sections)) + "\n</body></html>\n"
    )
    target.write_bytes(page.encode("utf-8", "replace"))


def _summary(scene: Scene, frames: list[Station], photos: list[Station]) -> str:
    tiles = _shot_tiles(scene.shot, scene.lenses) if scene.shot else []
    if photos:
        tiles.append((f"{len(photos):,}", "photo placed" if len(photos) == 1 else "photos placed"))
    if errors := [station.error_px for station in frames + photos if station.error_px is not None]:
        tiles.append((pixels(float(np.mean(errors))), f"mean error, at most {max(errors):.2f}"))
    if scene.left_out:
        tiles.append((f"{len(scene.left_out):,}", "left out"))
    if scene.mesh:
        tiles.append((f"{scene.mesh.triangles:,}", "triangles"))
    if scene.splats:
        tiles.append((f"{scene.splats.count:,}", "splats"))
    tiles.append(("Metres", SCALES[scene.scale]) if scene.scale in SCALES else ("Arbitrary", "scale"))
    items = "".join(f"<li><b>{escape(figure)}</b>{escape(words)}</li>" for figure, words in tiles)
    return f'<ul class="tiles">{items}</ul>'


def _shot_tiles(shot: Shot, lenses: Sequence[Lens]) -> list[tuple[str, str]]:
    first, last = shot.frames[0].number, shot.frames[-1].number
    focals = [_millimetres(lenses[frame.lens], shot.sensor_mm) for frame in shot.frames]
    ends = dict.fromkeys(f"{focal:.1f}" for focal in (min(focals), max(focals)))
    lens, count = lenses[shot.frames[0].lens], last - first + 1
    solved = f"{count:,}" if len(shot.frames) == count else f"{len(shot.frames):,} of {count:,}"
    return [
        (solved, f"frames solved, {first} to {last}"),
        (f"{lens.width} \N{MULTIPLICATION SIGN} {lens.height}", f"{shot.fps:.5g} fps, {shot.colour_space}"),
        (" to ".join(ends) + " mm", f"on a {shot.sensor_mm:g} mm sensor" + ("" if shot.parallax else ", turning only")),
    ]


def _plates(scene: Scene, find: Callable[[str], Path], points: Float64, shown: dict[str, Station]) -> str:
    if scene.mesh:
        from .wireframe import wireframe  # only now, since numba takes a second to start

        cover = wireframe(find(scene.mesh.file), [station.view for station in shown.values()])
        title, words = "Wireframe over plates", "The mesh, simplified. Its edges should follow those of the set."
    elif len(points):
        cover = overlays.dots(points)
        title, words = "Tie points over plates", "A point should stay on one spot of the set. Hidden points show too."
    else:
        cover, title, words = overlays.dots(points), "Plates", "There is no mesh or tie point to draw over them."
    pictures = each(lambda station: overlays.overlay(find(station.plate), station.view, cover), shown.values())
    figures = "".join(
        f'<figure><img alt="Plate {letter}" src="data:image/jpeg;base64,{base64.b64encode(picture).decode()}">'
        f"<figcaption><b>{letter}</b> {escape(station.label)} <i>{pixels(station.error_px)}</i></figcaption></figure>"
        for (letter, station), picture in zip(shown.items(), pictures, strict=True)
        if picture
    )
    return figures and _section(title, words, f'<div class="plates">{figures}</div>')


def _errors(noun: str, measured: list[Station], chart: Callable[[list[Station]], str]) -> str:
    if all(station.error_px is None for station in measured):
        return ""
    worst = stations.worst(measured)
    words = f"How far tie points land from where they were seen, on average. The largest is {pixels(worst.error_px)}"
    return _section(f"Error per {noun}", f"{words}: {escape(worst.label)}.", chart(measured))


def _left_out(scene: Scene) -> str:
    rows = [(out.name, out.reason) for out in scene.left_out]
    return _section("Left out", "" if rows else "Nothing was left out.", _table(("Name", "Why"), rows))


def _unchecked(photos: list[Station]) -> str:
    table = _table(("Photo",), [(photo.label,) for photo in photos if not photo.checked])
    return table and _section("Unchecked cameras", "The photos do not confirm these. They can be degrees off.", table)


def _cameras(scene: Scene) -> str:
    rows = []
    for rank, camera in enumerate(scene.cameras, 1):
        lens = scene.lenses[camera.lens]
        size, focal = f"{lens.width} \N{MULTIPLICATION SIGN} {lens.height}", _millimetres(lens, camera.sensor_mm)
        rows.append((str(rank), camera.name, size, f"{focal:.1f} on {camera.sensor_mm:g} mm", pixels(camera.error_px)))
    table = _table(("", "Photo", "Size", "Lens on sensor", "Error"), rows)
    return table and _section("Photos", "", table)


def _section(title: str, words: str, body: str) -> str:
    return f"<section><h2>{title}</h2>{words and f'<p>{words}</p>'}{body}</section>"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    table = f"<table>{row('th', headings)}{''.join(row('td', cells) for cells in rows)}</table>" if rows else ""
    return f"<details><summary>Show all {len(rows):,}</summary>{table}</details>" if len(rows) > _LONG else table


def _millimetres(lens: Lens, sensor_mm: float) -> float:
    return lens.fx / max(lens.width, lens.height) * sensor_mm
