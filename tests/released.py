"""Files that an earlier release wrote; fixtures/README.md lists them."""

import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).parent / "fixtures/52ac272.tar.xz"


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        archive.extractall(folder)
    return folder
