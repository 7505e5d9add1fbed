"""What a model file says about itself. Needs no torch."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import PathLike, check_file_size, user_path
from usvs_ext.core.recoloring import MAX_CLASSES, check_recoloring
from usvs_ext.core.slic_plan import plan_slic

FORMAT_VERSION = 2
BUNDLED_MODEL = Path(__file__).parents[1] / "weights" / "usvs-net-compact.safetensors"
BUNDLED_ONNX = BUNDLED_MODEL.with_suffix(".onnx")
BUNDLED_INT8 = BUNDLED_MODEL.with_suffix(".int8.onnx")
BUNDLED_SIZE = (384, 512)
NAMED_MODELS = {"bundled": BUNDLED_MODEL, "full": BUNDLED_MODEL.with_name("usvs-net.safetensors")}
MAX_SENSITIVITY = 10
MAX_BYTES = 2048 << 20
UNKNOWN = 255
"""The id of a pixel that has no class: ignored in a label, unknown in a prediction."""

Role = Literal["obstacle", "water", "sky", "own vessel"]
Refine = Literal["off", "safe", "majority"]


@dataclass(frozen=True)
class ClassInfo:
    """One class. Its id is its place in the model's list."""

    name: str
    color: tuple[int, int, int]
    role: Role

    def __post_init__(self) -> None:
        is_color = len(bytes(list(self.color))) == 3
        if not (isinstance(self.name, str) and is_color and self.role in get_args(Role)):
            raise InputError(f"a class needs a name, an RGB colour and one of {get_args(Role)}")

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "ClassInfo":
        """The inverse of ``dataclasses.asdict``, after a trip through JSON."""
        return cls(fields["name"], tuple(fields["color"]), fields["role"])


MARITIME_CLASSES = (
    ClassInfo("obstacle", (247, 195, 37), "obstacle"),
    ClassInfo("water", (41, 167, 224), "water"),
    ClassInfo("sky", (90, 75, 164), "sky"),
)


@dataclass(frozen=True)
class ModelInfo:
    """Everything beside the weights that is needed to run a model."""

    architecture: str = "usvs-net"
    options: dict[str, Any] = field(default_factory=dict)
    classes: tuple[ClassInfo, ...] = MARITIME_CLASSES
    size: tuple[int, int] = BUNDLED_SIZE
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    refine: Refine = "off"
    n_segments: int = 2000
    compactness: float = 10.0
    strength: tuple[float, ...] = (1.0,)
    """Of recolouring: one for all classes, or one for each."""
    sensitivity: float = 0.0
    """What is taken from the logits of the water classes."""
    tells_blindness: bool = False
    """Whether a pixel whose logits are all below 0 is one that the network can't see."""
    training_data: str = ""
    license: str = ""
    data_fingerprint: str = ""
    data_classes: str = ""
    """The names that training was given for that set's mask values, joined by commas."""

    def __post_init__(self) -> None:
        check_input_size(self.size)
        if not 1 <= len(self.classes) <= MAX_CLASSES:
            raise InputError(f"a model has 1 to {MAX_CLASSES} classes, got {len(self.classes)}")
        plan_slic(*self.size, self.n_segments, self.compactness, 1)
        check_recoloring(len(self.classes), self.refine, self.strength)
        if not abs(self.sensitivity) <= MAX_SENSITIVITY:
            raise InputError(
                f"sensitivity must be from -{MAX_SENSITIVITY} to {MAX_SENSITIVITY}, "
                f"got {self.sensitivity}"
            )
        finite = all(map(math.isfinite, (*self.mean, *self.std)))
        if not (len(self.mean) == len(self.std) == 3 and finite and min(self.std) > 0):
            raise InputError("mean and std must be three numbers each, and std above 0")

    def obstacle_ids(self) -> list[int]:
        """The ids of the classes whose role is obstacle."""
        return [i for i, c in enumerate(self.classes) if c.role == "obstacle"]

    def bias(self) -> list[float]:
        """What ``sensitivity`` adds to each class's logit."""
        return [-float(self.sensitivity) * (c.role == "water") for c in self.classes]

    def levels(self) -> tuple[list[float], list[float]]:
        """Each channel's gain and offset, from 0–255 to the network's input."""
        pairs = list(zip(self.mean, self.std, strict=True))
        return [1 / (255 * std) for _, std in pairs], [-mean / std for mean, std in pairs]

    def to_metadata(self) -> dict[str, str]:
        """The string table stored in a model file's header."""
        return {"usvs": json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str] | None, source: Path) -> "ModelInfo":
        """Read the header's string table. ``source`` is named in errors."""
        if metadata and "usvs_checkpoint" in metadata:
            raise InputError(f"{source} is a checkpoint: the model is best.safetensors beside it")
        if not metadata or "usvs" not in metadata:
            raise InputError(f"{source} is not a usvs-ext model: it has no 'usvs' metadata")
        try:
            fields = json.loads(metadata["usvs"])
            version = fields.pop("format_version")
            if version <= FORMAT_VERSION:
                fields["classes"] = tuple(map(ClassInfo.from_dict, fields["classes"]))
                lists = ("size", "mean", "std", "strength")
                return cls(**fields | {key: tuple(fields[key]) for key in lists})
        except DAMAGE as error:
            raise InputError(f"{source} has damaged metadata ({error!r})") from error
        raise InputError(f"{source} has model format {version}: upgrade usvs-ext to open it")


def find_model(model: PathLike | None) -> Path:
    """A model's file, given its path, the name of a bundled one, or None for the default."""
    path = BUNDLED_MODEL if model is None else NAMED_MODELS.get(str(model), user_path(model))
    if not path.is_file():
        hint = f"; a run's model is {path / 'best.safetensors'}" if path.is_dir() else ""
        raise InputError(f"{path}: no such model file{hint}")
    check_file_size(path, MAX_BYTES)
    return path


def check_input_size(size: tuple[int, int]) -> None:
    """Refuse a network input size outside the supported range."""
    sides = size if isinstance(size, Sequence) else ()
    if len(sides) != 2 or not all(isinstance(side, int) and 32 <= side <= 4096 for side in sides):
        raise InputError(f"size must be a height and a width from 32 to 4096, got {size}")
