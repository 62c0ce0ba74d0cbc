"""Seeded damage to bytes and to JSON. SETPIECE_FUZZ=100 runs a hundred times as many cases."""

import copy
import os
import random
import re

TIMES = int(os.environ.get("SETPIECE_FUZZ", "1"))
WORDS = [b"0", b"-1", b"1", b"99999999999", b"9" * 30, b"nan", b"1e999", b"", b"\n", b"\xff", b"\0", b"x", b"list"]
WORDS += [b"O", b"V0", b"S999999999", b"(9999,)f4", b"f4,", b"complex", b"double", b"uchar", b"ascii", b"vertex"]
VALUES = [None, True, 0, -1, 1, 2, 0.5, 5121, 5126, 2**28, 2**31, 10**400, 1e300, float("nan"), float("inf")]
VALUES += ["", "1", "VEC2", "VEC3", "SCALAR", "\ud800", "a\0", [], [[]], [1], {}, {"a": 1}]
VALUES += ["../a", "a/../../b", "/a", "..\\a", "C:a", "\\\\a\\b", "//a"]


def damaged_bytes(data, count, head=None):
    """`count` copies, each with a few changes. Most fall in the first `head` bytes."""
    chance = random.Random(0)
    for _ in range(count * TIMES):
        changed = bytearray(data)
        for _ in range(chance.choice([1, 1, 2, 5])):
            at = chance.randrange(min(head or len(changed), len(changed)) if chance.random() < 0.8 else len(changed))
            match chance.randrange(6):
                case 0 | 1:
                    changed[at] = chance.randrange(256)
                case 2:
                    changed[at : at + 4] = chance.choice([b"\0" * 4, b"\xff" * 4, b"\x7f\xff\xff\x7f"])
                case 3:
                    del changed[at + 1 : at + chance.choice([2, 16, len(changed)])]
                case _:
                    if words := list(re.finditer(rb"[\w.]+", bytes(changed[:head]))):
                        changed[slice(*chance.choice(words).span())] = chance.choice(WORDS)
            changed = changed or bytearray(b"\0")
        yield bytes(changed)


def damaged_trees(tree, count):
    """`count` copies of JSON data, each with a few values replaced, dropped or added."""
    chance = random.Random(0)
    for _ in range(count * TIMES):
        changed = copy.deepcopy(tree)
        for _ in range(chance.choice([1, 1, 1, 2])):
            parent, key = chance.choice(list(_places(changed)))
            if (roll := chance.random()) < 0.1:
                del parent[key]
            else:
                added = roll < 0.2 and isinstance(parent, dict)
                key = chance.choice(["byteStride", "byteOffset"]) if added else key
                parent[key] = copy.deepcopy(chance.choice(VALUES))
        yield changed


def _places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _places(tree[key])
