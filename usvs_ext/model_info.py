"""What a model file says about itself. Needs no torch."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from usvs_ext.errors import InputError

FORMAT_VERSION = 1
BUNDLED_MODEL = Path(__file__).parent / "weights" / "usvs-net.safetensors"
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
    size: tuple[int, int] = (384, 512)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    refine: Refine = "safe"
    n_segments: int = 2000
    compactness: float = 10.0
    strength: float = 1.0
    training_data: str = ""
    license: str = ""
    data_fingerprint: str = ""

    def to_metadata(self) -> dict[str, str]:
        """The string table stored in a model file's header."""
        return {"usvs": json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str] | None, source: Path) -> "ModelInfo":
        """Read the header's string table. ``source`` is named in errors."""
        if not metadata or "usvs" not in metadata:
            raise InputError(f"{source} is not a usvs-ext model: it has no 'usvs' metadata")
        try:
            fields = json.loads(metadata["usvs"])
            version = fields.pop("format_version")
            if version <= FORMAT_VERSION:
                fields["classes"] = tuple(map(ClassInfo.from_dict, fields["classes"]))
                return cls(**fields | {key: tuple(fields[key]) for key in ("size", "mean", "std")})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} has damaged metadata ({error!r})") from error
        raise InputError(f"{source} has model format {version}: upgrade usvs-ext to open it")


def check_input_size(size: tuple[int, int]) -> None:
    """Refuse a network input size outside the supported range."""
    sides = size if isinstance(size, Sequence) else ()
    if len(sides) != 2 or not all(isinstance(side, int) and 32 <= side <= 4096 for side in sides):
        raise InputError(f"size must be a height and a width from 32 to 4096, got {size}")
