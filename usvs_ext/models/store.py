"""Creating models by name, and keeping them in self-describing safetensors files."""

from collections.abc import Callable
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, atomic_write, user_path
from usvs_ext.core.model_info import BUNDLED_MODEL, ModelInfo, find_model
from usvs_ext.models.baselines import FCN, DeepLabV3, DeepLabV3Plus
from usvs_ext.models.compact import CompactUSVSNet
from usvs_ext.models.network import Network
from usvs_ext.models.usvs_net import USVSNet

ARCHITECTURES: dict[str, Callable[..., Network]] = {
    "usvs-net": USVSNet,
    "usvs-net-compact": CompactUSVSNet,
    "deeplabv3+": DeepLabV3Plus,
    "deeplabv3": DeepLabV3,
    "fcn": FCN,
}


def create_model(name: str = "usvs-net", num_classes: int = 3, **options: Any) -> Network:
    """A new network.

    Args:
        name: ``usvs-net``, ``usvs-net-compact``, ``deeplabv3+``, ``deeplabv3`` or ``fcn``.
        num_classes: From 2 to 255.
        **options: ``encoder``, ``pretrained``, and the switches of ``USVSNet``.

    Raises:
        InputError: If a name is unknown.
    """
    if name not in ARCHITECTURES:
        raise InputError(f"unknown model {name!r}: choose from {', '.join(ARCHITECTURES)}")
    if name != "usvs-net" and options.keys() - {"pretrained", "encoder"}:
        raise InputError(f"{name} has no blocks to switch")
    return ARCHITECTURES[name](num_classes, **options)


def read_model_info(path: PathLike = BUNDLED_MODEL) -> ModelInfo:
    """The classes, input size and other settings stored in a model file.

    Args:
        path: A ``.safetensors`` model file, ``"bundled"`` or ``"full"``.

    Raises:
        InputError: If the file is missing, damaged or from a later version.
    """
    path = find_model(path)
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} is an ONNX file: this needs the .safetensors that it came from")
    try:
        with safe_open(path, "pt") as file:
            return ModelInfo.from_metadata(file.metadata(), path)
    except SafetensorError as error:
        raise InputError(f"{path} is not a whole .safetensors file ({error})") from error


def load_model(path: PathLike = BUNDLED_MODEL) -> Network:
    """The network in a model file, in float32 and evaluation mode. Nothing is unpickled.

    Args:
        path: A ``.safetensors`` model file, ``"bundled"`` or ``"full"``.

    Raises:
        InputError: If the file is missing, damaged or from a later version.
    """
    info = read_model_info(path)
    weights = load_file(find_model(path))
    try:
        model = create_model(info.architecture, len(info.classes), pretrained=False, **info.options)
        model.load_state_dict(weights)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{path}: the weights don't fit the stated architecture") from error
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise InputError(f"{path}: the weights hold NaN or infinite values")
    return model.eval()


def save_model(model: Network, info: ModelInfo, path: PathLike) -> None:
    """Write a model file atomically. Filters are stored in half precision, the rest as it is.

    Args:
        model: A network of the architecture that ``info`` names.
        info: Its classes, input size and other settings.
        path: A ``.safetensors`` file, which is replaced.
    """
    weights = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in model.state_dict().items()
    }
    with atomic_write(user_path(path)) as scratch:
        scratch.write_bytes(save(weights, info.to_metadata()))
