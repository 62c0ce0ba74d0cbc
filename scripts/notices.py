"""The licence and source notices that go into a zip."""

from __future__ import annotations

import email
import re
import zipfile

from targets import WHEELS

from setpiece.install.locks import Wheel

NOTICES = WHEELS / "NOTICES.md"
_LICENCE_FILE = re.compile(r"[^/]+\.dist-info/(licenses/)?[^/]*(LICEN[CS]E|COPYING|NOTICE)[^/]*", re.IGNORECASE)


def notices(wheels: list[Wheel]) -> str:
    """What the wheels do not say of themselves, and then what they do."""
    head = ["", "## The wheels", "", "| Wheel | Licence | Its text, in the wheel | Source code |", "|---|---|---|---|"]
    return NOTICES.read_text(encoding="utf-8") + "\n".join([*head, *map(_row, wheels), ""])


def _row(wheel: Wheel) -> str:
    with zipfile.ZipFile(WHEELS / wheel.file) as archive:
        names = archive.namelist()
        about = email.message_from_bytes(
            archive.read(next(name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)))
        )
    classified = [line.split(" :: ")[-1] for line in about.get_all("Classifier", []) if line.startswith("License")]
    licence = about["License-Expression"] or ", ".join(classified) or about.get("License", "See its text")
    texts = ", ".join(f"`{name}`" for name in names if _LICENCE_FILE.fullmatch(name))
    page = f"https://pypi.org/project/{wheel.name}/{wheel.version.partition('+')[0]}/"
    return f"| {wheel.name} {wheel.version} | {licence.splitlines()[0]} | {texts} | {page} |"
