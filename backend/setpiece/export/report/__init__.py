"""A result on one HTML page, which needs no other file, no network and no scripts."""

from .page import write_report

__all__ = ["write_report"]
