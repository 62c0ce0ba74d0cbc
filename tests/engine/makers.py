"""Depth Anything 3 as its makers wrote it, which scripts/environment.py installs as a reference."""

import importlib
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from safetensors.torch import load_model

FOLDER = Path(sys.prefix, "reference")


def _centre_crop(size):
    def crop(image):
        top, left = ((have - want) // 2 for have, want in zip(image.shape[1:], size, strict=True))
        return image[:, top : top + size[0], left : left + size[1]]

    return crop


def _api():
    """Their exporters and torchvision would bring gigabytes, so three transforms have stand-ins."""
    transforms = SimpleNamespace(
        ToTensor=lambda: lambda image: torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous() / 255,
        Normalize=lambda mean, std: staticmethod(
            lambda image: (image - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]
        ),
        CenterCrop=_centre_crop,
    )
    stand_ins = {
        "torchvision": SimpleNamespace(transforms=transforms),
        "torchvision.transforms": transforms,
        "depth_anything_3.utils.export": SimpleNamespace(export=None),
    }
    os.environ["DA3_LOG_LEVEL"] = "ERROR"
    sys.path.append(str(FOLDER))
    sys.modules.update(stand_ins)
    try:
        return importlib.import_module("depth_anything_3.api")
    finally:
        for name in stand_ins:
            del sys.modules[name]


def load(name, path):
    """Their model, loaded strictly. It runs in its attribute `precision`, where theirs always takes 16 bits."""
    model = _api().DepthAnything3(name)
    load_model(model, path)
    model.precision = torch.float32

    def forward(*arguments):
        with torch.inference_mode(), torch.autocast("cpu", model.precision, model.precision != torch.float32):
            return model.model(*arguments)

    model.forward = forward
    return model.eval()


def dinov2_small():
    """Plain DINOv2, from the copy of its code that theirs is built on."""
    _api()
    code = importlib.import_module("depth_anything_3.model.dinov2.vision_transformer")
    model = code.vit_small(patch_size=14, img_size=518, cat_token=False)
    return model.eval()
