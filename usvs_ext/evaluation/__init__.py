"""Scoring predicted masks against true ones."""

from usvs_ext.evaluation.confusion import Confusion

__all__ = ["Confusion"]
