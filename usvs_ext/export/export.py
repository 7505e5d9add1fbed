"""From a model file to an ONNX file that is known to give the same answers."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, atomic_write, check_writable, user_path
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, open_dataset
from usvs_ext.data.samples import spread
from usvs_ext.data.scenes import draw_scene
from usvs_ext.engines.onnx_runtime import open_onnxruntime
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.export.graph import to_graph
from usvs_ext.export.quantize import quantize
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.inference.stages import prepare
from usvs_ext.models import Network, load_model, read_model_info

TOLERANCE = 1e-3
"""Of a logit, as a share of the largest."""
CALIBRATION_FRAMES = 64


@dataclass(frozen=True)
class Exported:
    """How far the float graph is from the torch model, and for int8 the scores of each."""

    difference: float
    scores: dict[str, dict[str, Any]]
    frames: int = 0
    """The validation frames that those are on."""


def export(
    model: PathLike | None,
    out: PathLike,
    *,
    size: tuple[int, int] | None = None,
    sensitivity: float | None = None,
    int8: PathLike | None = None,
    classes: Classes = None,
    on_step: OnStep = stay_quiet,
) -> Exported:
    """Write a model as an ONNX file of standard operators, which runs without torch.

    Args:
        model: A ``.safetensors`` file, ``"full"``, or None for the bundled model.
        out: A new ``.onnx`` file.
        size: The file's one input size, as (height, width). By default it is the model's.
        sensitivity: To store in place of the model's.
        int8: A labelled set to quantise by and to score on.
        classes: The set's class names in the order of their values, or a file of them.
        on_step: Is given the share of the work that is done, and a line of status.

    Returns:
        How far the float graph's logits are from the model's, and with ``int8`` both scores.

    Raises:
        InputError: If a file or a setting can't be used.
    """
    out = user_path(out)
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out} must end in .onnx")
    if out.exists():
        raise InputError(f"{out} already exists: choose another name")
    check_writable(out)
    info, network = read_model_info(model or "bundled"), load_model(model or "bundled")
    info = replace(info, size=size or info.size)
    info = info if sensitivity is None else replace(info, sensitivity=sensitivity)
    if int8:
        dataset = open_dataset(int8, classes, info)
        training, validation = dataset.train_and_val()
        training = list(spread(training, CALIBRATION_FRAMES))
        dataset.require_whole([*training, *validation], lambda sample: None)
    out.parent.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as folder, atomic_write(out) as scratch:
        files, scores = {"float": Path(folder, "float.onnx")}, dict[str, Any]()
        on_step(0, "tracing")
        graph = to_graph(network, info)
        _save(graph, info, files["float"])
        difference = _difference(files["float"], network, info)
        if not difference <= TOLERANCE:
            raise InputError(
                f"the ONNX graph differs from the model by {difference:.2g}: not saved"
            )
        if int8:
            on_step(0.3, "quantising")
            inputs = (prepare(sample.read(dataset.labels).picture, info) for sample in training)
            files["int8"] = Path(folder, "int8.onnx")
            graph = quantize(files["float"], inputs)
            _save(graph, info, files["int8"])
            for name, file in files.items():
                on_step(0.6 + 0.2 * len(scores), f"scoring {name}")
                segmenter = Segmenter(file, device="cpu", engine="onnxruntime")
                report = evaluate(int8, segmenter, split="val", classes=classes)
                scores[name] = report["scores"]["after_recoloring"]
        scratch.write_bytes(graph.SerializeToString())
    return Exported(difference, scores, report["frames"] if scores else 0)


def _save(graph: onnx.ModelProto, info: ModelInfo, path: Path) -> None:
    onnx.helper.set_model_props(graph, info.to_metadata())
    onnx.checker.check_model(graph)
    onnx.save(graph, path)


@torch.inference_mode()
def _difference(path: Path, network: Network, info: ModelInfo) -> float:
    engine = open_onnxruntime(path)
    images = [prepare(draw_scene(seed).picture, info) for seed in range(2)]
    found = np.stack([engine.run(image) for image in images])
    expected = np.stack([network.scores(torch.from_numpy(image)).numpy() for image in images])
    return float(np.abs(found - expected).max() / np.abs(expected).max())
