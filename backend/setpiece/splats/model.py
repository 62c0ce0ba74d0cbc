"""Splats as parameters to optimise, each held near what the network predicted."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ..core.threads import each
from ..core.values import Array, Splats
from .projection import DC
from .render import Gaussians

# Adam's step sizes at the start. A shift counts in the splat's own widths, so near and far parts move alike.
RATES = {"shift": 0.35, "growth": 0.08, "rotations": 0.05, "logits": 0.25, "base": 0.04, "rest": 0.008}
BETAS = 0.85, 0.99  # short memories, for a short fine-tuning
HELD = ("shift", "growth", "rest")
FAINT = 0.04  # splats of less opacity are pruned
MOST_GROWTH = 1.8  # the logarithm of how far an axis may outgrow the prediction: no needles, no fog
# In pixels. A large splat at the rim of what the photos show would otherwise swell and drift into unseen space.
WIDEST, LONGEST_STRIDE = 8.0, 2.0
_CHILD = 0.62  # a split splat's longest axis, of its parent's


class SplatTensors:
    def __init__(self, splats: Splats, pixels: Array, degree: int, hold: float, device: torch.device) -> None:
        """`pixels` (n,) is how large a pixel of the nearest photo is at each splat.

        `hold` is the share of its way back to the prediction that a splat takes in a step at the full rate.
        """
        start = {name: torch.from_numpy(value).to(device) for name, value in vars(splats).items() if name != "shell"}
        self.anchors, self.sizes = start["positions"], start["scales"]
        pixel = torch.from_numpy(pixels).to(self.sizes)[:, None]
        self.strides = torch.minimum(self.sizes[:, :1], LONGEST_STRIDE * pixel)
        self.room = (WIDEST * pixel / self.sizes).log().clamp(0.3, MOST_GROWTH)
        self.values = {
            "shift": torch.zeros_like(self.anchors),
            "growth": torch.zeros_like(self.sizes),
            "rotations": start["rotations"].clone(),
            "logits": start["opacities"].logit(),
            "base": start["harmonics"][:, 0].clone(),
            "rest": self.anchors.new_zeros(len(self.anchors), (degree + 1) ** 2 - 1, 3),
        }
        self.optimisers = {
            name: torch.optim.AdamW(
                [value.requires_grad_()],
                betas=BETAS,
                eps=1e-15,
                weight_decay=hold / RATES[name] * (name in HELD),
                fused=True,
            )
            for name, value in self.values.items()
        }

    def gaussians(self) -> Gaussians:
        v = self.values
        positions = torch.addcmul(self.anchors, v["shift"], self.strides)
        return Gaussians(
            positions, self.sizes * v["growth"].exp(), v["rotations"], v["logits"].sigmoid(), v["base"], v["rest"]
        )

    def step(self, pace: float) -> None:
        def advance(name: str) -> None:
            self.optimisers[name].param_groups[0]["lr"] = RATES[name] * pace
            self.optimisers[name].step()
            self.values[name].grad = None

        list(each(advance, reversed(RATES)))
        self.values["base"].data.clamp_(min=-0.499 / DC)  # below black a colour gets no gradient, and would stay there
        self.values["growth"].data.clamp_(min=-MOST_GROWTH).clamp_(max=self.room)

    def _pull(self, name: str) -> Tensor:
        """How hard the photos have lately pulled on this value of each splat."""
        return self.optimisers[name].state[self.values[name]]["exp_avg_sq"].sum(1).sqrt()  # type: ignore[no-any-return]

    @torch.no_grad()
    def revise(self, budget: int, share: float) -> None:
        """Prune what is faint or hidden, then split up to `share` of the rest where the photos pull hardest."""
        seen = self._pull("base")
        kept = torch.nonzero((self.values["logits"].sigmoid() > FAINT) & (seen > 0.02 * seen.median()))[:, 0]
        count = max(0, min(budget - len(kept), int(share * len(kept))))
        split = torch.zeros_like(kept, dtype=torch.bool)
        split[self._pull("shift")[kept].topk(count).indices] = True
        rows = kept.repeat_interleave(1 + split)  # twins stay side by side, which keeps a tile's splats close in memory
        self._take(rows)
        second = torch.nonzero(rows[1:] == rows[:-1])[:, 0] + 1
        scales, rotations = (part[second] for part in self.gaussians()[1:3])
        longest = functional.one_hot(scales.argmax(1), 3)
        offset = _turned(functional.normalize(rotations), 0.7 * scales * longest)
        for twin, sign in ((second - 1, -1), (second, 1)):
            self.anchors[twin] += sign * offset
            self.values["growth"][twin] += longest * torch.tensor(_CHILD).log()

    def _take(self, rows: Tensor) -> None:
        self.anchors, self.sizes, self.strides, self.room = (
            fixed[rows] for fixed in (self.anchors, self.sizes, self.strides, self.room)
        )
        for name, optimiser in self.optimisers.items():
            state = optimiser.state.pop(self.values[name])
            self.values[name] = optimiser.param_groups[0]["params"][0] = new = self.values[name][rows].requires_grad_()
            optimiser.state[new] = {key: value[rows] if value.dim() else value for key, value in state.items()}

    @torch.no_grad()
    def splats(self) -> Splats:
        positions, scales, rotations, opacities, base, rest = self.gaussians()
        parts = positions, scales, functional.normalize(rotations), opacities, torch.cat([base[:, None], rest], 1)
        positions_, scales_, rotations_, opacities_, harmonics = (part.cpu().numpy() for part in parts)
        return Splats(positions_, scales_, rotations_, opacities_, harmonics)


def _turned(rotations: Tensor, vectors: Tensor) -> Tensor:
    twice = 2 * torch.linalg.cross(rotations[:, 1:], vectors)
    return vectors + rotations[:, :1] * twice + torch.linalg.cross(rotations[:, 1:], twice)  # type: ignore[no-any-return]
