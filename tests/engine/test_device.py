"""Cards and drivers, with a stand-in for nvidia-smi."""

import sys

import pytest
import torch

from setpiece.core.device import choose_device
from setpiece.core.nvidia import nvidia_card
from setpiece.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
UNKNOWN_FIELD = "echo 'Field \"compute_cap\" is not a valid field to query.'; exit 2"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def with_cards(drivers_and_names, capabilities):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\ncase $1 in *compute_cap) {capabilities};; *) {drivers_and_names};; esac\n")
        program.chmod(0o755)
        nvidia_card.cache_clear()

    monkeypatch.setenv("PATH", str(tmp_path))
    nvidia_card.cache_clear()
    yield with_cards
    nvidia_card.cache_clear()


@pytest.mark.parametrize(
    ("cards", "capabilities", "name", "obstacle"),
    [
        ("echo 580.65.06, GTX 1650", "echo 7.5", "GTX 1650", None),
        ("echo 591.74, RTX 5090; echo WARNING: infoROM is corrupted", "echo 12.0", "RTX 5090", None),
        ("echo 581.15, GTX 1080; echo 581.15, RTX 4070", "echo 6.1; echo 8.9", "RTX 4070", None),
        ("echo 581.15, GTX 1080", "echo 6.1", "GTX 1080", "too old for CUDA 13"),
        ("echo 560.94, TITAN V", "echo 7.0", "TITAN V", "too old for CUDA 13"),
        ("echo 576.88, RTX 4090", "echo 8.9", "RTX 4090", "from 576.88 to 580"),
        ("echo 470.82.01, RTX 3090", UNKNOWN_FIELD, "RTX 3090", "from 470.82.01 to 580"),
        ("echo '[N/A], RTX 3090'", "echo '[N/A]'", "RTX 3090", "to 580"),
    ],
)
def test_a_card_and_its_driver_are_held_to_cuda_13(machine, cards, capabilities, name, obstacle):
    machine(cards, capabilities)
    card = nvidia_card()
    assert card.name == name and (obstacle in card.obstacle if obstacle else not card.obstacle)


def test_no_driver_is_no_card(machine):
    assert nvidia_card() is None
    machine("echo NVIDIA-SMI has failed; exit 9", "exit 9")
    assert nvidia_card() is None


def test_a_cuda_build_says_why_it_leaves_a_card_idle(machine, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    said = []
    choose_device("auto", said.append)  # Linux's usual build, with no card
    machine("echo 552.22, RTX 4090", "echo 8.9")
    choose_device("cpu", said.append)
    assert not said
    choose_device("auto", said.append)
    assert said == ["The CPU is used. To use the RTX 4090, update its driver from 552.22 to 580 or later."]
    with pytest.raises(InputError, match="update its driver"):
        choose_device("cuda")
