"""Opening the pipeline that the settings ask for. One on a GPU must first agree with the CPU."""

import logging
import timeit
from dataclasses import replace
from typing import Any

import numpy as np

from usvs_ext import native
from usvs_ext.core.errors import InputError, first_line
from usvs_ext.core.files import PathLike
from usvs_ext.data.scenes import draw_scene
from usvs_ext.engines.engine import Engine, UnsupportedError
from usvs_ext.engines.onnx_runtime import open_onnxruntime_on_gpu
from usvs_ext.engines.table import ENGINES
from usvs_ext.inference import stages
from usvs_ext.inference.choice import Choice, choose
from usvs_ext.inference.pipeline import HostPipeline, Pipeline

NATIVE_WINS_ON = ("avx2", "avx512")
"""With any other instruction set, our engine is timed against the library's as a model loads."""
TIMED_RUNS = 3
LOGIT_TOLERANCE = 0.04
"""How far a GPU's logits may be from the CPU's, as a share of the largest. Half precision alone
moves the bundled model's by up to half of that."""

log = logging.getLogger(__name__)


def load_pipeline(
    model: PathLike | None, engine: str, device: str, changes: dict[str, Any], brief: bool
) -> tuple[Choice, Pipeline]:
    """``changes`` replace fields of the model's ``ModelInfo``."""
    choice, opened = _open_fastest(choose(model, engine, device, changes.get("size"), brief))
    on_cpu = HostPipeline(opened, replace(opened.info, **changes))
    if choice.engine != "torch" and on_cpu.info.size != opened.info.size:
        raise InputError(
            "an ONNX file has one input size, here {}x{}: for another, use "
            "`usvs export --size`".format(*opened.info.size)
        )
    if choice.device == "cpu":
        return choice, on_cpu
    try:
        on_gpu = _open_on_gpu(choice, on_cpu, brief)
        problem = why_it_differs(on_gpu, on_cpu)
    except Exception as error:  # the file is sound, so this is the GPU's or its libraries' doing
        problem = first_line(error)
    if problem is None:
        return choice, on_gpu
    if device != "auto":
        raise InputError(f"can't use {device}: {problem}")
    log.warning("usvs: running on the CPU, as the GPU can't be used: %s", problem)
    return load_pipeline(model, engine, "cpu", changes, brief)


def why_it_differs(on_gpu: Pipeline, on_cpu: HostPipeline) -> str | None:
    """What is wrong with the GPU's results for a drawn frame, if anything."""
    frame, info = draw_scene().picture, on_cpu.info
    expected = on_cpu.engine.run(stages.prepare(frame, info))[0]
    labels = stages.superpixels(frame, info)

    def run(picture: Any) -> list[Any]:
        with on_gpu.start(picture) as finish:
            return finish()

    first = run(frame)
    run(255 - frame)  # a graph is recorded on this one, and must not repeat it
    for mask, scores in (first, run(frame)):
        difference = np.abs(scores - expected).max()
        if not np.isfinite(scores).all():
            return "its logits for a test frame are not finite"
        if not difference <= LOGIT_TOLERANCE * np.abs(expected).max():
            return f"its logits for a test frame are up to {difference:.2g} from the CPU's"
        if not np.array_equal(mask, stages.decide(scores, frame, labels, info)):
            return "its mask of a test frame is not the CPU's"
    return None


def _open_fastest(choices: list[Choice]) -> tuple[Choice, Engine]:
    opened: dict[Choice, Engine] = {}
    for choice in choices:
        try:
            opened[choice] = ENGINES[choice.engine].open(choice.path)
        except UnsupportedError:
            if choice is choices[-1]:
                raise
        if opened and native.instruction_set in NATIVE_WINS_ON:
            break
    fastest = min(opened, key=lambda choice: _seconds(opened[choice]) if len(opened) > 1 else 0)
    return fastest, opened[fastest]


def _seconds(engine: Engine) -> float:
    image = stages.prepare(draw_scene().picture, engine.info)
    return min(timeit.repeat(lambda: engine.run(image), number=1, repeat=TIMED_RUNS))


def _open_on_gpu(choice: Choice, on_cpu: HostPipeline, brief: bool) -> Pipeline:
    if choice.engine == "onnxruntime":
        # TensorRT takes minutes to build its plan.
        engine = open_onnxruntime_on_gpu(choice.path, choice.device, tensorrt=not brief)
        return HostPipeline(engine, on_cpu.info)
    from usvs_ext.devices import numbered_gpu
    from usvs_ext.inference.gpu_pipeline import GpuPipeline
    from usvs_ext.models import load_model

    return GpuPipeline(load_model(choice.path), on_cpu.info, numbered_gpu(choice.device))
