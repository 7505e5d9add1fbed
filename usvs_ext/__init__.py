"""Water, sky and obstacles from a boat's camera. Importing this does not import torch."""

import importlib
from typing import TYPE_CHECKING, Any

from usvs_ext.errors import InputError

if TYPE_CHECKING:
    from usvs_ext.inference.predict import predict
    from usvs_ext.inference.result import Result
    from usvs_ext.inference.segmenter import Segmenter
    from usvs_ext.inference.stream import stream
    from usvs_ext.navigation.camera import Camera

__all__ = ["Camera", "InputError", "Result", "Segmenter", "predict", "stream"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    package = "navigation" if name == "Camera" else "inference"
    return getattr(importlib.import_module(f"usvs_ext.{package}.{name.lower()}"), name)
