"""Train the bundled network on procedural scenes. Run it again with the same folder to resume."""

from __future__ import annotations

import argparse
import math
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from setpiece.core.device import choose_device
from setpiece.predict.network import Network

from .lessons import lesson_for
from .losses import losses
from .optimiser import Muon

MUON_RATE, ADAM_RATE, WARM_UP = 0.004, 0.0012, 40
SAVE_EVERY = 200


def train(
    folder: Path, steps: int, batch: int, device: torch.device, start_from: Path | None, seed: int,
    bfloat16: bool = False, seconds: float = math.inf,
) -> None:  # fmt: skip
    started = time.monotonic()
    torch.manual_seed(seed)
    network = Network().to(device)
    if start_from:
        network.load_state_dict(load_file(start_from))
    wide = {weight for weight in network.parameters() if weight.dim() == 4 and weight.shape[2] == 3}
    optimisers = (
        Muon([weight for weight in network.parameters() if weight in wide], MUON_RATE),
        torch.optim.Adam([weight for weight in network.parameters() if weight not in wide], ADAM_RATE, (0.9, 0.98)),
    )
    parts: tuple[torch.nn.Module | torch.optim.Optimizer, ...] = (network, *optimisers)
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint, done = folder / "checkpoint.pt", 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    history = []
    for step in range(done + 1, steps + 1):
        for number in range((seed + step - 1) * batch, (seed + step) * batch):
            rng = np.random.default_rng([3, number])
            lesson = lesson_for(number, folder / "lessons").varied(rng)
            with torch.autocast(device.type, torch.bfloat16, bfloat16):
                terms = losses(network, lesson, rng)
            terms.sum().backward()
            history.append(terms.detach().cpu().numpy())
        for module in network.children():
            torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            # The rate holds for the first 40% and then falls in a line to nothing.
            share = min(step / WARM_UP, 1, (steps + 1 - step) / (0.6 * steps))
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * share
            optimiser.step()
            optimiser.zero_grad()
        late = time.monotonic() - started > seconds
        if step % SAVE_EVERY == 0 or step == steps or late:
            torch.save((step, [part.state_dict() for part in parts]), folder / "checkpoint.part")
            (folder / "checkpoint.part").replace(checkpoint)
            save_file(
                {k: v.cpu().contiguous() for k, v in network.state_dict().items()}, folder / "network.safetensors"
            )
            print(f"step {step}: losses {np.mean(history, 0).round(3)}, {time.monotonic() - started:.0f} s", flush=True)
            history = []
        if late:
            return


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("folder", type=Path, help="for the checkpoint and network.safetensors")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--batch", type=int, default=4, help="examples a step")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--start-from", type=Path, help="weights to train further")
    parser.add_argument("--seed", type=int, default=0, help="also the steps of examples to skip")
    parser.add_argument("--bfloat16", action="store_true", help="for the convolutions; faster where it is built in")
    parser.add_argument("--seconds", type=float, default=math.inf, help="save and stop after so long")
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    options.device = choose_device(options.device)
    train(**vars(options))


if __name__ == "__main__":
    main()
