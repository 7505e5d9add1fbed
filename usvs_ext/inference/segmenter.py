"""The way in for Python callers: a picture goes in, a ``Result`` comes out."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from usvs_ext.core.files import PathLike
from usvs_ext.core.model_info import UNKNOWN, ModelInfo, Refine, check_input_size
from usvs_ext.inference import stages
from usvs_ext.inference.blindness import LEAST_BLIND, MOST_BLIND, blind_pixels, blind_share
from usvs_ext.inference.loading import load_pipeline
from usvs_ext.inference.result import Result
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import PictureLike, UInt8Array, read_picture
from usvs_ext.media.usable import why_unusable
from usvs_ext.navigation.camera import Camera
from usvs_ext.navigation.hull import Hull, HullLike

if TYPE_CHECKING:
    import torch

MOST_WATER_IN_SKY = 0.2
"""The share of the top row. In frames from boats it stays under a tenth of this."""
NO_HORIZON = (
    "what looks like water reaches the frame's top, over the horizon: a wall may fill the view, "
    "or the pitch is wrong"
)


class Segmenter:
    """Finds water, sky and obstacles: ``Segmenter()("harbour.jpg")`` gives a ``Result``.

    ``size``, ``refine`` and ``sensitivity`` default to what the model file says.

    Args:
        model: A ``.safetensors`` or ``.onnx`` file, or ``"full"``. The default is the bundled one.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        engine: ``"auto"``, ``"native"``, ``"openvino"``, ``"onnxruntime"`` or ``"torch"``.
        size: The network's input as (height, width).
        refine: Superpixel recolouring: ``"off"``, ``"safe"`` or ``"majority"``.
        sensitivity: From -10 to 10. Higher finds more obstacles, and more false ones.
        hull: A picture that is white on the boat's own parts.
        camera: With one, results have ranges and a scan.
        brief: Says that only a few frames will come, for which a GPU isn't worth starting.

    Raises:
        InputError: If the model, the device or a setting can't be used.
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
        asked = {"size": size, "refine": refine, "sensitivity": sensitivity}
        changes = {key: value for key, value in asked.items() if value is not None}
        choice, self.pipeline = load_pipeline(model, engine, str(device), changes, brief)
        self.path, self.engine, self.device = choice
        self.info: ModelInfo = self.pipeline.info

    def __call__(self, image: PictureLike, camera: Camera | None = None) -> Result:
        """Segment a path, a PIL image, or an RGB uint8 array of shape (H, W, 3).

        ``camera`` stands in for the segmenter's own, to give this frame's pitch and roll.
        """
        frame, camera = read_picture(image), camera or self.camera
        if camera:
            camera.view(frame.shape[0], frame.shape[1])  # a wrong calibration is refused now
        hull = self._hull.at(frame.shape[0], frame.shape[1]) if self._hull else None
        classes = self.info.classes
        shown = self._hull.painted_out(frame) if self._hull else frame
        with self.pipeline.start(shown) as finish:  # a GPU works while the frame is checked
            if problem := why_unusable(frame, hull):
                return Result.unusable(frame, classes, problem, camera)
            mask, scores = finish()
        if not np.isfinite(scores).all():
            return Result.unusable(frame, classes, "the network's output is not finite", camera)
        blind = blind_pixels(scores, self.info, frame.shape)
        if blind_share(blind, hull) > MOST_BLIND:
            return Result.unusable(frame, classes, self._why_blind(shown), camera)
        mask = _hidden(mask, hull, blind)
        return _checked_for_a_wall(Result(frame, mask, classes, None, scores, hull, camera))

    def _why_blind(self, frame: UInt8Array) -> str:
        with self.pipeline.start(np.asarray(cv2.flip(frame, 0), np.uint8)) as finish:
            _, scores = finish()
        if blind_share(blind_pixels(scores, self.info, scores.shape[1:]), None) < LEAST_BLIND:
            return "the picture is upside down"
        return "too little can be seen: the view may be dark, foggy, wet or covered"

    def revise(self, result: Result, *variants: dict[str, Any]) -> list[Result]:
        """What each change of ``refine``, ``strength``, ``n_segments`` or ``sensitivity`` gives.

        Each variant is a dict, such as ``{"sensitivity": 1}``. The network does not run again.
        """
        if result.scores is None:
            return [result] * len(variants)
        frame, labels, revised = result.image, dict[int, stages.Array](), []
        frame = self._hull.painted_out(frame) if self._hull else frame
        blind = blind_pixels(result.scores, self.info, frame.shape)
        for info in (replace(self.info, **changes) for changes in variants):
            if info == self.info:
                revised.append(result)
                continue
            if labels.get(info.n_segments) is None:
                labels[info.n_segments] = stages.superpixels(frame, info)
            mask = stages.decide(result.scores, frame, labels[info.n_segments], info)
            mask = _hidden(mask, result.hull, blind)
            revised.append(_checked_for_a_wall(replace(result, mask=mask)))
        return revised


def _checked_for_a_wall(result: Result) -> Result:
    """The network can take a wall or the ground that fills the frame for water."""
    height, width = result.mask.shape
    columns = np.flatnonzero(with_role(result.mask[:1], result.classes, "water"))
    if len(columns) < MOST_WATER_IN_SKY * width or not (result.camera and result.attitude):
        return result
    has_horizon = result.attitude.source == "horizon"
    view = (result.attitude.camera if has_horizon else result.camera).view(height, width)
    _, dips = view.angles(np.column_stack([columns, np.zeros(len(columns))]))
    if np.count_nonzero(dips < -view.slack) < MOST_WATER_IN_SKY * width:
        return result
    return Result.unusable(result.image, result.classes, NO_HORIZON, result.camera)


def _hidden(mask: UInt8Array, *parts: UInt8Array | None) -> UInt8Array:
    for part in parts:
        mask = mask if part is None else mask | part * np.uint8(UNKNOWN)
    return mask
