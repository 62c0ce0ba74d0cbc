"""A PDF of markers to print. Standard library only, so that the add-on can write it before the engine is set up."""

from __future__ import annotations

from itertools import accumulate, product
from pathlib import Path

from ..errors import InputError

SIZE = 0.06  # metres along a marker's black square

# The first twelve of ArUco's 4x4 family: a bit for each cell, row by row, that is set where the cell is white.
_CODES = (0xB532, 0x0F9A, 0x332D, 0x9946, 0x549E, 0x79CD, 0x9E2E, 0xC4F2, 0xFEDA, 0xCF56, 0xF991, 0x11A7)
_BITS, _CELLS = 4, 6  # along a side, without and with the black border
_PAGE = (210, 279)  # millimetres: the width of A4 and the height of Letter
_LEFTS, _BOTTOMS = (30, 120), (196, 116, 36)  # of the markers, which leaves each a white margin when it is cut out
_POINTS = 72 / 25.4  # in a millimetre
_ADVICE = (
    f"Print at actual size, so that a black square measures {1000 * SIZE:g} mm. Lay them flat, and use each once.",
    f"If you cut them out, keep a white margin. Give Setpiece --marker-size {SIZE:g}, or the size that you measure.",
)


def write_sheet(path: Path) -> None:
    if path.suffix.lower() != ".pdf":
        raise InputError(f"The sheet is a PDF, so its name must end in .pdf, which {path.name!r} does not.")
    try:
        if path.exists() and path.read_bytes() != _document():
            raise InputError(f"{path} exists already. Choose another name.")
        path.write_bytes(_document())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _document() -> bytes:
    pages = [_page(first) for first in range(0, len(_CODES), len(_LEFTS) * len(_BOTTOMS))]
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    box = f"/MediaBox [0 0 {_PAGE[0] * _POINTS:.3f} {_PAGE[1] * _POINTS:.3f}]"
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
    ]
    for page in pages:
        objects.append(f"<< /Type /Page /Parent 2 0 R {box} {font} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    parts = ["%PDF-1.6\n", *(f"{number} 0 obj\n{body}\nendobj\n" for number, body in enumerate(objects, 1))]
    *starts, end = accumulate(map(len, parts))
    table = f"xref\n0 {len(parts)}\n0000000000 65535 f \n" + "".join(f"{start:010} 00000 n \n" for start in starts)
    trailer = f"trailer\n<< /Size {len(parts)} /Root 1 0 R >>\nstartxref\n{end}\n%%EOF\n"
    return "".join([*parts, table, trailer]).encode("ascii")


def _page(first: int) -> str:
    """Its drawing, in millimetres. A marker's black cells are filled as one shape, so that no seam shows."""
    lines, cell = [f"{_POINTS:.6f} 0 0 {_POINTS:.6f} 0 0 cm"], 1000 * SIZE / _CELLS
    for code, (bottom, left) in zip(_CODES[first:], product(_BOTTOMS, _LEFTS), strict=False):
        white = {(1 + bit // _BITS, _BITS - bit % _BITS) for bit in range(_BITS**2) if code >> bit & 1}
        black = sorted(set(product(range(_CELLS), repeat=2)) - white)
        lines += [*(f"{left + x * cell:g} {bottom + y * cell:g} {cell:g} {cell:g} re" for y, x in black), "f"]
    lines += [f"BT /F 2.9 Tf {_LEFTS[0]} {22 - 4.5 * row} Td ({text}) Tj ET" for row, text in enumerate(_ADVICE)]
    return "\n".join(lines)
