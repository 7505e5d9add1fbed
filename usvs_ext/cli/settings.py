"""The groups of options that several commands share, each as one object."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

import usvs_ext
from usvs_ext.cli.common import Device, Engine, Model, Refine, Sensitivity, Size, parse_size
from usvs_ext.core.errors import InputError


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of a parameter that is a dataclass as an option of its own."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def run(**options: Any) -> None:
        for name, group in groups.items():
            options[name] = group(
                **{field.name: options.pop(field.name) for field in fields(group)}
            )  # type: ignore[operator]
        command(**options)

    shown = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, parameter in own.items()
        for option in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]  # type: ignore[arg-type]
        )
    ]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in shown}
    return run


@dataclass(frozen=True)
class ModelSettings:
    """Which model runs, where, and how."""

    model: Model = None
    device: Device = "auto"
    engine: Engine = "auto"
    size: Size = None
    refine: Refine = None
    sensitivity: Sensitivity = None

    def segmenter(self, **more: Any) -> "usvs_ext.Segmenter":
        more["size"] = parse_size(self.size)
        return usvs_ext.Segmenter(**vars(self) | more)


def for_navigation(text: str) -> Any:
    """An option in that part of the help."""
    return typer.Option(help=text, rich_help_panel="Navigation")


Hull = Annotated[Path | None, for_navigation("A picture that is white on the boat itself.")]
Fov = Annotated[float | None, for_navigation("Degrees across the frame.")]
Calibration = Annotated[Path | None, for_navigation("A lens's file, in place of --fov.")]


@dataclass(frozen=True)
class CameraSettings:
    """The camera's lens and mount."""

    camera_height: Annotated[float | None, for_navigation("Metres above the water.")] = None
    fov: Fov = None
    calibration: Calibration = None
    pitch: Annotated[float | None, for_navigation("Degrees, positive looking down.")] = None
    roll: Annotated[float | None, for_navigation("Degrees, positive with the right side down.")] = (
        None
    )
    yaw: Annotated[float | None, for_navigation("Degrees from the bow, positive to port.")] = None
    position: Annotated[
        tuple[float, float] | None,
        for_navigation("Metres ahead of the boat's centre, and to port."),
    ] = None
    tolerance: Annotated[
        float | None, for_navigation("Degrees that the tilt may be off by: 2, or 0.5 with a log.")
    ] = None

    def camera_with(self, lens: Any) -> "usvs_ext.Camera":
        """The camera, once its lens is known."""
        camera = replace(self, calibration=lens).camera()
        assert camera
        return camera

    def camera(self) -> "usvs_ext.Camera | None":
        given = {key: value for key, value in vars(self).items() if value is not None}
        if given and self.camera_height is None:
            raise InputError(f"--{next(iter(given))} needs --camera-height")
        return usvs_ext.Camera(given.pop("camera_height"), **given) if given else None
