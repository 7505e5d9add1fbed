"""Water, sky and obstacles from a boat's camera. Importing this does not import torch."""

import importlib
from typing import TYPE_CHECKING, Any

from usvs_ext.core.errors import InputError

if TYPE_CHECKING:
    from usvs_ext.inference.result import Result
    from usvs_ext.inference.segmenter import Segmenter
    from usvs_ext.navigation.camera import Camera
    from usvs_ext.runtime.predict import predict
    from usvs_ext.runtime.stream import stream

__all__ = ["Camera", "InputError", "Result", "Segmenter", "predict", "stream"]
_PACKAGES = {
    "Camera": "navigation",
    **dict.fromkeys(("Result", "Segmenter"), "inference"),
    **dict.fromkeys(("predict", "stream"), "runtime"),
}


def __getattr__(name: str) -> Any:
    if name not in _PACKAGES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"usvs_ext.{_PACKAGES[name]}.{name.lower()}"), name)
