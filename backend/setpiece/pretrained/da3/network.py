"""The whole network, and reading its weights.

A camera is nine numbers: its centre, its camera-to-world quaternion as xyzw, and its vertical and horizontal fields of
view in radians.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ...errors import InputError
from ..workers import share
from .backbone import Backbone, grid_of
from .blocks import Block, Mlp, Piece
from .head import Head, Shapes

WIDTHS = {"da3-small": 384, "da3-base": 768}
_PREFIX = "model."


class CameraEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.pose_branch = Mlp(9, width // 2, width)
        self.token_norm, self.trunk_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.trunk = nn.ModuleList(Block(width, heads=16, epsilon=1e-5) for _ in range(4))

    def forward(self, cameras: Tensor) -> Tensor:
        tokens = self.token_norm(self.pose_branch(cameras))
        for block in self.trunk:
            block(tokens, [Piece(slice(None), slice(None))])
        return self.trunk_norm(tokens)


class CameraDecoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.backbone = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.fc_t, self.fc_qvec = nn.Linear(width, 3), nn.Linear(width, 4)
        self.fc_fov = nn.Sequential(nn.Linear(width, 2), nn.ReLU())

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.backbone(tokens)
        return torch.cat([self.fc_t(x), self.fc_qvec(x), self.fc_fov(x)], 1)


class Network(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.backbone = nn.ModuleDict({"pretrained": Backbone(width)})
        self.head = Head(width)
        self.cam_enc, self.cam_dec = CameraEncoder(width), CameraDecoder(2 * width)

    def forward(
        self, images: Sequence[Tensor], known: Tensor | None = None, reference: int | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Cameras (n, 9), and for each image (3, h, w) the head's maps (2, h, w), on the CPU.

        The cameras are in the frame of the `known` ones, or else of the reference image. None lets the model choose.
        """
        backbone, device = self.backbone["pretrained"], images[0].device
        levels: list[list[Tensor]] = [[] for _ in images]

        def condense(job: tuple[Tensor, list[Tensor], tuple[Tensor, Tensor]]) -> Tensor:
            image, found, (before, after) = job
            patches = torch.cat([before[1:], backbone.norm(after[1:])], 1)  # type: ignore[operator]
            found.append(self.head.condense(len(found), patches, grid_of(image)))
            return torch.cat([before[0], after[0]])

        for tokens in backbone(images, None if known is None else self.cam_enc(known), reference):
            cameras = share(condense, zip(images, levels, tokens, strict=True), device)
        return self.cam_dec(torch.stack(cameras)).cpu(), share(lambda found: self.head(found).cpu(), levels, device)


def layout(name: str) -> Shapes:
    """Every tensor of the model's official file."""
    with torch.device("meta"):
        network = Network(WIDTHS[name])
        unread = {f"head.{key}": shape for key, shape in network.head.ray_branch().items()}
    read = {key: tuple(tensor.shape) for key, tensor in network.state_dict().items()}
    return {_PREFIX + key: shape for key, shape in (read | unread).items()}


def read_network(name: str, path: Path, device: torch.device) -> Network:
    """The file must hold exactly the official names and shapes."""
    with torch.device("meta"):
        network = Network(WIDTHS[name])
    advice = f"Replace it with: setpiece models download {name}"
    try:
        with safe_open(path, "pt") as file:
            found = {key: tuple(file.get_slice(key).get_shape()) for key in file.keys()}  # noqa: SIM118
            if odd := found.items() ^ layout(name).items():
                raise InputError(f"{path} does not hold {name}: it differs in {min(odd)[0]}. {advice}")
            weights = {key: file.get_tensor(_PREFIX + key).to(device, torch.float32) for key in network.state_dict()}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). {advice}") from None
    network.load_state_dict(weights, assign=True)
    network.requires_grad_(False).head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
