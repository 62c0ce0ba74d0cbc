"""Random weights in the form of a model's official file. As a script: install them in $SETPIECE_MODELS."""

import math
import os
import sys

import torch
from safetensors.torch import save_file

from setpiece.pretrained.catalogue import CATALOGUE, FOLDER_VARIABLE
from setpiece.pretrained.da3.network import layout

_NORM = "model.head.scratch.output_conv2_aux.{}.2.{}"
# The official file stores a shared layer once, and names its other users in the metadata.
SHARED = {_NORM.format(level, kind): _NORM.format(0, kind) for level in (1, 2, 3) for kind in ("weight", "bias")}


def _draw(name, shape, generator):
    """Signals keep their size through every layer, so that each one shows in the output."""
    noise = torch.randn(shape, generator=generator)
    if "fc_fov" in name:  # a field of view of about one radian
        return 1 + 0.1 * noise if name.endswith("bias") else 0.1 * noise / math.sqrt(shape[1])
    if name.endswith("gamma"):
        return 0.4 + 0.1 * noise
    if name.endswith("bias"):
        return 0.1 * noise
    if name.endswith(("token", "pos_embed")):
        return 0.5 * noise
    if len(shape) == 1:  # sharp attention tells the tokens apart
        return (1.6 if "q_norm" in name or "k_norm" in name else 1) + 0.2 * noise
    inputs = shape[0] if "resize_layers.0" in name or "resize_layers.1" in name else math.prod(shape[1:])
    return noise * ((0.4 if "output_conv2.2" in name else 1) / math.sqrt(inputs))


def install(name, seed=0):
    assert os.environ.get(FOLDER_VARIABLE), f"Set {FOLDER_VARIABLE} to a scratch folder first."
    generator, path = torch.Generator().manual_seed(seed), CATALOGUE[name].path
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({key: _draw(key, shape, generator) for key, shape in sorted(layout(name).items())}, path, SHARED)
    return path


if __name__ == "__main__":
    if CATALOGUE[sys.argv[1]].path.exists():
        sys.exit(f"{CATALOGUE[sys.argv[1]].path} exists, and may hold real weights.")
    print(install(sys.argv[1]))
