"""How much is read, and the error for a file that is not."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..errors import InputError

MAX_PHOTOS = 1000  # each is compared with every other, to choose its partners
MAX_MEGAPIXELS = 210  # above the largest medium-format backs and phones
MAX_SIDE = 32000  # OpenCV undistorts no more
MIN_SIDE = 64  # anything smaller is an icon
TOO_LARGE = f"It has more than {MAX_MEGAPIXELS} megapixels, or a side of more than {MAX_SIDE} pixels."


class Unusable(Exception):
    """One file cannot be used. The text is a sentence about "it", which names neither the file nor its folder."""


@contextlib.contextmanager
def refused(cause: str) -> Iterator[None]:
    """A file that the job cannot do without. `cause` is the sentence that names it."""
    try:
        yield
    except Unusable as error:
        raise InputError(f"{cause} {error}") from error


def check_size(width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6 or max(width, height) > MAX_SIDE:
        raise Unusable(TOO_LARGE)
