"""The error that stands for a user's mistake, not a fault of ours, and wording for it."""

from collections.abc import Sequence

PROBLEMS_SHOWN = 20


class InputError(ValueError):
    """A file, folder or setting can't be used. The message names it and says why."""


def refuse(problems: Sequence[str]) -> None:
    """Raise one error for all the files' problems, if there are any."""
    if not problems:
        return
    heading = "1 file" if len(problems) == 1 else f"{len(problems)} files"
    lines = [f"{heading} can't be used:", *problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        lines.append("… and more: `usvs data check` lists them all")
    raise InputError("\n  ".join(lines))


EXTRAS = {
    "openvino": "openvino",
    **dict.fromkeys(("pymavlink", "serial"), "mavlink"),
    "aiohttp": "view",
    "rosbags": "bags",
    "scipy": "matlab",
    **dict.fromkeys(("torch", "timm", "safetensors", "tensorboard", "onnxscript"), "torch"),
}
"""The libraries that prediction can do without, and the extra that brings each."""
FROM_ROS = ("rclpy", "sensor_msgs", "std_msgs", "diagnostic_msgs")


def missing_library(name: str) -> str:
    """Says how to get it."""
    if name in EXTRAS:
        remedy = f'run `pip install ".[{EXTRAS[name]}]"` in the source folder'
        remedy += f", or install the wheel with [{EXTRAS[name]}] after its name"
    elif name in FROM_ROS:
        remedy = "source ROS 2's setup file, in a Python that can see its packages"
    else:
        remedy = f"run `pip install {name}`"
    return f"this needs {name}, which is not installed: {remedy}"


def first_line(error: BaseException) -> str:
    """A library's error without the advice on debugging that follows it."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
"""What taking a parsed file apart raises when it doesn't have the form that it should."""
