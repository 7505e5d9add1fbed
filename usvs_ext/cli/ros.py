"""``usvs ros``."""

from typing import Annotated

import typer

from usvs_ext.cli.config import Config
from usvs_ext.cli.predict import report_changes
from usvs_ext.cli.settings import CameraSettings, Hull, ModelSettings, with_settings


@with_settings
def ros(
    context: typer.Context,
    settings: ModelSettings,
    mount: CameraSettings,
    image: Annotated[str, typer.Option(help="A topic of Image or CompressedImage.")] = "image",
    camera_info: Annotated[
        str, typer.Option(help="The lens's topic, used with no --fov or --calibration.")
    ] = "camera_info",
    imu: Annotated[str | None, typer.Option(help="A topic with the boat's orientation.")] = None,
    scan_frame: Annotated[str, typer.Option(help="The scan's frame_id.")] = "usvs_scan",
    hull: Hull = None,
    config: Config = None,
) -> None:
    """Run as a ROS 2 node. Arguments from --ros-args on go to ROS."""
    from usvs_ext.runtime.ros.node import run_node

    needs_lens = mount.camera_height is not None and not (mount.fov or mount.calibration)
    on_step = report_changes()
    run_node(
        settings.segmenter(hull=hull, camera=None if needs_lens else mount.camera()),
        image,
        imu=imu,
        camera_info=(camera_info, mount.camera_with) if needs_lens else None,
        scan_frame=scan_frame,
        ros_arguments=context.obj or (),
        on_update=lambda update: on_step(0, update.describe()),
    )
