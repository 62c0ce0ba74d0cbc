"""Photos and cameras in; depth, confidence and a Gaussian for each pixel out."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("network.safetensors")
