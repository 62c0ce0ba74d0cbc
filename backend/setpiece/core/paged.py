"""A sequence of large values that takes little memory however long it is."""

from __future__ import annotations

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any, TypeVar

T = TypeVar("T")

IN_MEMORY = 300e6  # bytes of arrays that a list keeps as they are: fifty photos at standard quality
_SMALL = 4096  # bytes; a camera's arrays stay in memory, so that holding on to one keeps no file mapped
_ALIGNMENT = 64


@dataclass(frozen=True)
class _Filed:
    outline: bytes  # the value without its large arrays. It never leaves memory, so nothing on disk is unpickled
    start: int
    spans: list[slice]  # of each array, from `start`


class PagedList(Sequence[T]):
    """Values past IN_MEMORY go to a nameless temporary file, and are mapped only while somebody holds them."""

    def __init__(self, values: Iterable[T]) -> None:
        self._entries: list[T | _Filed] = []
        self._file: IO[bytes] | None = None
        size = 0
        for value in values:
            outline, arrays = _taken_apart(value)
            size += sum(array.nbytes for array in arrays)
            self._entries.append(self._filed(outline, arrays) if arrays and size > IN_MEMORY else value)

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        if not isinstance(entry := self._entries[index], _Filed):
            return entry
        assert self._file
        mapped = mmap.mmap(self._file.fileno(), entry.spans[-1].stop, access=mmap.ACCESS_COPY, offset=entry.start)
        return pickle.loads(entry.outline, buffers=[memoryview(mapped)[span] for span in entry.spans])

    def _filed(self, outline: bytes, arrays: list[memoryview]) -> _Filed:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        file, spans = self._file, []
        start = file.seek(-file.tell() % mmap.ALLOCATIONGRANULARITY, 1)
        for array in arrays:
            at = file.seek(-file.tell() % _ALIGNMENT, 1) - start
            spans.append(slice(at, at + file.write(array)))
        file.flush()
        return _Filed(outline, start, spans)


def _taken_apart(value: object) -> tuple[bytes, list[memoryview]]:
    arrays = []

    def stays(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < _SMALL):
            arrays.append(buffer.raw())
        return small

    return pickle.dumps(value, 5, buffer_callback=stays), arrays
