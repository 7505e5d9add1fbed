"""The way in for Python callers: a picture goes in, a ``Result`` comes out."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from usvs_ext import native
from usvs_ext.errors import InputError
from usvs_ext.files import PathLike
from usvs_ext.inference import engines, stages
from usvs_ext.inference.choice import choose
from usvs_ext.inference.result import Result
from usvs_ext.media.pictures import PictureLike, Pixels, read_picture
from usvs_ext.media.usable import why_unusable
from usvs_ext.model_info import UNKNOWN, ModelInfo, Refine, check_input_size
from usvs_ext.navigation.camera import Camera
from usvs_ext.navigation.hull import Hull, HullLike

if TYPE_CHECKING:
    import torch

FEW_THREADS = 4
"""With more, SLIC on one thread would outlast the network."""


class Segmenter:
    """Segments pictures with the bundled model, or with the one in the file ``model``.

    ``size`` is the network's input as (height, width), ``refine`` the kind of recolouring, and
    ``sensitivity`` how readily water is doubted; all default to what the model file says.
    ``hull`` marks the boat's own parts in the frame. With a ``camera``, results have ranges.
    ``brief`` says that only a few frames will come, so a quick start beats a quick frame.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        device: "str | torch.device" = "auto",
        engine: str = "auto",
        size: tuple[int, int] | None = None,
        refine: Refine | None = None,
        sensitivity: float | None = None,
        hull: HullLike | None = None,
        camera: Camera | None = None,
        brief: bool = False,
    ) -> None:
        if size is not None:
            check_input_size(size)
            size = size[0], size[1]
        self.camera, self._hull = camera, None if hull is None else Hull(hull)
        self.path, self.engine, self.device = choose(model, engine, str(device), size, brief)
        path = self.path
        asked: dict[str, Any] = {"size": size, "refine": refine, "sensitivity": sensitivity}
        asked = {key: value for key, value in asked.items() if value is not None}
        self._segment: Callable[[Pixels], tuple[Pixels, stages.Floats]]
        self.network: Callable[[stages.Floats], stages.Floats] | None = None
        """The network alone, unless it is fused with the other stages on a GPU."""
        if self.engine == "torch" and self.device != "cpu":
            from usvs_ext.inference.cuda_graph import GraphedPipeline
            from usvs_ext.models import load_model, read_model_info

            self.info: ModelInfo = replace(read_model_info(path), **asked)
            self._segment = GraphedPipeline(load_model(path), self.info, self.device)
            return
        if self.engine == "torch":
            opened = engines.open_torch(path)
        else:
            opener = (
                engines.open_openvino if self.engine == "openvino" else engines.open_onnxruntime
            )
            opened = opener(path, self.device)
            if size not in (None, opened.info.size):
                raise InputError(
                    "an ONNX file has one input size, here {}x{}: for another, use "
                    "`usvs export --size`".format(*opened.info.size)
                )
        self.info, self.device = replace(opened.info, **asked), opened.device
        self.network, self._segment = opened.run, partial(_on_the_host, opened, self.info)

    def __call__(self, image: PictureLike, camera: Camera | None = None) -> Result:
        """Segment a path, a PIL image, or an RGB uint8 array of shape (H, W, 3).

        ``camera`` stands in for the segmenter's own, to give this frame's pitch and roll.
        """
        frame, camera = read_picture(image), camera or self.camera
        if camera:
            camera.view(frame.shape[0], frame.shape[1])  # a wrong calibration is refused now
        hull = self._hull.at(frame.shape[0], frame.shape[1]) if self._hull else None
        classes = self.info.classes
        if problem := why_unusable(frame, hull):
            return Result.unusable(frame, classes, problem, camera)
        mask, scores = self._segment(frame)
        if not np.isfinite(scores).all():
            return Result.unusable(frame, classes, "the network's output is not finite", camera)
        return Result(frame, _hidden(mask, hull), classes, None, scores, hull, camera)

    def revise(self, result: Result, *variants: dict[str, Any]) -> list[Result]:
        """What each change of ``refine``, ``strength``, ``n_segments`` or ``sensitivity`` gives.

        The network does not run again.
        """
        if result.scores is None:
            return [result] * len(variants)
        frame, labels, revised = result.image, dict[int, stages.Superpixels](), []
        for info in (replace(self.info, **changes) for changes in variants):
            if labels.get(info.n_segments) is None:
                labels[info.n_segments] = stages.superpixels(frame, info)
            mask = stages.decide(result.scores, frame, labels[info.n_segments], info)
            revised.append(replace(result, mask=_hidden(mask, result.hull)))
        return revised


def _on_the_host(
    engine: engines.Engine, info: ModelInfo, frame: Pixels
) -> tuple[Pixels, stages.Floats]:
    if engine.shares_cores and info.refine != "off" and 1 < native.thread_count() <= FEW_THREADS:
        # Its threads and OpenMP's would stall each other, so none of OpenMP's are used.
        with ThreadPoolExecutor(1) as beside:
            found = beside.submit(stages.superpixels, frame, info, threads=1)
            scores = engine.run(stages.prepare(frame, info, threads=1))[0]
            return stages.decide(scores, frame, found.result(), info, threads=1), scores
    labels = stages.superpixels(frame, info)
    scores = engine.run(stages.prepare(frame, info))[0]
    return stages.decide(scores, frame, labels, info), scores


def _hidden(mask: Pixels, hull: Pixels | None) -> Pixels:
    return mask if hull is None else mask | hull * np.uint8(UNKNOWN)
