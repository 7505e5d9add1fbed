"""What this installation runs on. Works without torch."""

import platform
from importlib.metadata import version

from usvs_ext import native
from usvs_ext.core.files import PathLike
from usvs_ext.engines.onnx_runtime import gpu_providers, import_onnxruntime
from usvs_ext.engines.table import ENGINES, is_installed
from usvs_ext.inference.segmenter import Segmenter


def describe(device: str = "auto", model: PathLike | None = None) -> dict[str, str]:
    """Versions, kernels, engines and what a model says of itself, as lines to print."""
    segmenter = Segmenter(model, device=device)
    info = segmenter.info
    return {
        "usvs-ext": version("usvs-ext"),
        "python": platform.python_version(),
        **{name: _version_of(name) if is_installed(name) else "not installed" for name in ENGINES},
        "CPU kernels": f"{native.instruction_set} on {native.thread_count()} threads "
        f"(this processor has {', '.join(native._C.instruction_sets)})",
        "CUDA kernels": native._C.cuda_architectures or "not built (nvcc is needed at install)",
        "GPU": _gpu(),
        "model": f"{info.architecture}, input {info.size[0]}x{info.size[1]}, "
        f"refine {info.refine}, sensitivity {info.sensitivity:g}",
        "classes": ", ".join(f"{i} {c.name} ({c.role})" for i, c in enumerate(info.classes)),
        "runs on": f"{segmenter.engine}, {segmenter.device}, from {segmenter.path.name}",
        "trained on": info.training_data,
        "licence": info.license or "not stated",
    }


def _version_of(engine: str) -> str:
    if engine == "native":
        return "built in"
    if engine != "onnxruntime":
        return version(engine)
    return f"{import_onnxruntime().__version__}, {', '.join(gpu_providers()) or 'CPU only'}"


def _gpu() -> str:
    if not is_installed("torch"):
        return "our CUDA kernels need torch"
    import torch

    from usvs_ext.devices import why_no_cuda

    reason = why_no_cuda()
    return f"not used: {reason}" if reason else torch.cuda.get_device_name()
