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
from usvs_ext.media.pictures import PictureLike, Pixels, read_picture
from usvs_ext.media.usable import why_unusable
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
        device: str | torch.device = "auto",
        size: tuple[int, int] | None = None,
        refine: Refine | None = None,
    ) -> None:
        path = BUNDLED_MODEL if model is None else model
        info = read_model_info(path)
        self.info = replace(
            info,
            size=info.size if size is None else size,
            refine=info.refine if refine is None else refine,
        )
        check_input_size(self.info.size)
        if self.info.refine not in get_args(Refine):
            raise InputError(f"refine must be one of {', '.join(get_args(Refine))}, got {refine!r}")
        self.device = pick_device(device)
        on_gpu = self.device.type == "cuda"
        dtype = torch.float16 if on_gpu else torch.float32
        self._pipeline = Pipeline(load_model(path), self.info, self.device, dtype)
        self._run = GraphedPipeline(self._pipeline) if on_gpu else self._pipeline

    def __call__(self, image: PictureLike) -> Result:
        """Segment a path, a PIL image, or an RGB uint8 array of shape (H, W, 3)."""
        frame = read_picture(image)
        if problem := why_unusable(frame):
            return self._unusable(frame, problem)
        return self._result(frame, self._run(torch.from_numpy(frame)))

    @torch.inference_mode()
    def examine(self, image: PictureLike) -> tuple[Result, Result, float]:
        """The result, the result before recolouring, and the mean chance that a cell is wrong."""
        frame, pipeline = read_picture(image), self._pipeline
        if problem := why_unusable(frame):
            return self._unusable(frame, problem), self._unusable(frame, problem), 1.0
        pixels = torch.from_numpy(frame).to(self.device)
        scores = pipeline.scores(pixels)
        refined, plain = (
            self._result(frame, pipeline.mask(pixels, scores, superpixels))
            for superpixels in (pipeline.superpixels(pixels), None)
        )
        return refined, plain, 1 - scores.float().softmax(1).amax(1).mean().item()

    def _result(self, frame: Pixels, mask: torch.Tensor) -> Result:
        result = Result(frame, mask.cpu().numpy(), self.info.classes)
        if result.mask[0, 0] == UNKNOWN:
            return self._unusable(frame, "the network's output is not finite")
        return result

    def _unusable(self, frame: Pixels, problem: str) -> Result:
        mask = np.full(frame.shape[:2], UNKNOWN, np.uint8)
        return Result(frame, mask, self.info.classes, problem)
