"""Water, sky and obstacles from a boat's camera. Importing this does not import torch."""

import importlib.util
from typing import TYPE_CHECKING, Any

from usvs_ext.core.errors import EXTRAS, InputError, missing_library

if TYPE_CHECKING:
    from usvs_ext.evaluation.evaluate import evaluate
    from usvs_ext.export.export import export as export_onnx
    from usvs_ext.inference.result import Result
    from usvs_ext.inference.segmenter import Segmenter
    from usvs_ext.navigation.camera import Camera
    from usvs_ext.runtime.predict import predict
    from usvs_ext.runtime.stream import stream
    from usvs_ext.training.loop import train
    from usvs_ext.training.recipe import Recipe

    __version__: str

__all__ = [
    "Camera",
    "InputError",
    "Recipe",
    "Result",
    "Segmenter",
    "evaluate",
    "export_onnx",
    "predict",
    "stream",
    "train",
]
_PLACES = {
    "Camera": "navigation.camera.Camera",
    "Recipe": "training.recipe.Recipe",
    "Result": "inference.result.Result",
    "Segmenter": "inference.segmenter.Segmenter",
    "evaluate": "evaluation.evaluate.evaluate",
    "export_onnx": "export.export.export",
    "predict": "runtime.predict.predict",
    "stream": "runtime.stream.stream",
    "train": "training.loop.train",
}
"""Each is imported at its first use, as some need torch."""
if not importlib.util.find_spec("torch"):  # or `import *` would fail
    __all__ = [name for name in __all__ if name not in ("Recipe", "export_onnx", "train")]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("usvs-ext")
    if name not in _PLACES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, member = _PLACES[name].rpartition(".")
    try:
        return getattr(importlib.import_module(f"usvs_ext.{module}"), member)
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        raise ModuleNotFoundError(missing_library(error.name), name=error.name) from None
