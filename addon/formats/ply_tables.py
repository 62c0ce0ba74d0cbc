"""A PLY file's elements as tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from .arrays import Float32s, Records
from .decoding import STORED_COUNTS

_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8"} | {np.dtype(code).name: code for code in (*_TYPES.values(), "f8")}  # as in "float32"
_LONGEST_LINE = 2**16  # of a header, whose comments can be long

Element = tuple[str, int, list[list[str]]]  # its name, its count, and the words of each property


def read_header(file: BinaryIO) -> tuple[str, list[Element]]:
    """The encoding, and the elements in their order."""
    if file.readline(8).strip() != b"ply":
        raise ValueError("it is not a PLY file")
    encoding = ""
    elements: list[Element] = []
    while (words := file.readline(_LONGEST_LINE).decode("latin-1").split()) != ["end_header"]:
        match words:
            case []:
                raise ValueError("its header is cut short")
            case ["format", name, _]:
                encoding = name
            case ["element", name, size]:
                elements.append((name, int(size), []))
            case ["property", *column] if elements:
                elements[-1][2].append(column)
    return encoding, elements


def read_tables(file: BinaryIO, *wanted: str) -> dict[str, Records]:
    """Those of these elements that the file has, with any that come before them."""
    encoding, elements = read_header(file)
    elements = [element for element in elements if element[2]]
    last = max((index for index, element in enumerate(elements) if element[0] in wanted), default=-1)
    return dict(_tables(file, encoding, elements[: last + 1]))


def columns(table: Records, names: Sequence[str]) -> Float32s:
    """(rows, names)"""
    if missing := [name for name in names if name not in column_names(table)]:
        raise ValueError(f"it has no {missing[0]}")
    return structured_to_unstructured(table[list(names)], np.dtype(np.float32))


def column_names(table: Records) -> tuple[str, ...]:
    return table.dtype.names or ()


def higher_harmonics(table: Records) -> list[str]:
    """The f_rest columns, which go by channel, in the order of coefficient and then channel."""
    count = sum(name.startswith("f_rest_") for name in column_names(table))
    if count / 3 + 1 not in STORED_COUNTS:
        raise ValueError(f"its {count} f_rest values fit no degree from 0 to 4")
    return [f"f_rest_{channel * count // 3 + k}" for k in range(count // 3) for channel in range(3)]


def _tables(file: BinaryIO, encoding: str, elements: Sequence[Element]) -> Iterator[tuple[str, Records]]:
    for element, count, properties in elements:
        plain = all(len(words) == 2 and words[0] in _TYPES for words in properties)
        if not plain or encoding not in _BYTE_ORDERS or count < 0:
            raise ValueError(f"its header is damaged, or its {element} rows hold more than plain numbers")
        row = np.dtype([(name, _BYTE_ORDERS[encoding] + _TYPES[kind]) for kind, name in properties])
        if encoding == "ascii":
            lines = [line for _, line in zip(range(count), filter(bytes.split, file), strict=False)]
            table = np.loadtxt(lines, row, comments=None, ndmin=1, encoding="ascii") if lines else np.empty(0, row)
        else:
            table = np.fromfile(file, row, min(count, Path(file.name).stat().st_size // row.itemsize))
        if len(table) < count:
            raise ValueError(f"it is cut short after {len(table):,} of {count:,} rows")
        yield element, table
