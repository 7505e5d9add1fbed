"""The way in for Python callers: a picture goes in, a ``Result`` comes out."""

import os
from dataclasses import replace
from typing import get_args

import numpy as np
import torch

from usvs_ext.devices import pick_device
from usvs_ext.errors import InputError
from usvs_ext.inference.cuda_graph import GraphedPipeline
from usvs_ext.inference.pipeline import Pipeline
from usvs_ext.inference.result import Result
from usvs_ext.inference.usable import why_unusable
from usvs_ext.media.pictures import PictureLike, read_picture
from usvs_ext.model_info import BUNDLED_MODEL, UNKNOWN, Refine, check_input_size
from usvs_ext.models import load_model, read_model_info


class Segmenter:
    """Segments pictures with the bundled model, or with the one in the file ``model``.

    ``size`` is the network's input as (height, width) and ``refine`` the kind of recolouring;
    both default to what the model file says.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        size: tuple[int, int] | None = None,
        refine: Refine | None = None,
    ) -> None:
        path = BUNDLED_MODEL if model is None else model
        info = read_model_info(path)
        self.info = replace(
            info, size=info.size if size is None else size, refine=refine or info.refine
        )
        check_input_size(self.info.size)
        if self.info.refine not in get_args(Refine):
            raise InputError(f"refine must be one of {', '.join(get_args(Refine))}, got {refine!r}")
        self.device = pick_device(device)
        on_gpu = self.device.type == "cuda"
        dtype = torch.float16 if on_gpu else torch.float32
        pipeline = Pipeline(load_model(path), self.info, self.device, dtype)
        self._run = GraphedPipeline(pipeline) if on_gpu else pipeline

    def __call__(self, image: PictureLike) -> Result:
        """Segment a path, a PIL image, or an RGB uint8 array of shape (H, W, 3)."""
        frame = read_picture(image)
        problem = why_unusable(frame)
        if problem:
            mask = np.full(frame.shape[:2], UNKNOWN, np.uint8)
        else:
            mask = self._run(torch.from_numpy(frame)).numpy()
            if mask[0, 0] == UNKNOWN:
                problem = "the network's output is not finite"
        return Result(frame, mask, self.info.classes, problem)
