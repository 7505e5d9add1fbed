"""Segmentation networks, and their files."""

from usvs_ext.models.fold import fold_for_inference
from usvs_ext.models.network import Network
from usvs_ext.models.store import create_model, load_model, read_model_info, save_model
from usvs_ext.models.usvs_net import USVSNet

__all__ = [
    "Network",
    "USVSNet",
    "create_model",
    "fold_for_inference",
    "load_model",
    "read_model_info",
    "save_model",
]
