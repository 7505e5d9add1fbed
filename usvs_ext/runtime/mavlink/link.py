"""The sink that talks to an autopilot. It never arms or steers it, nor changes a parameter."""

import logging
import math
import threading
import time
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from usvs_ext.core.frame import Frame, Tilt
from usvs_ext.media.live import CaptureClock
from usvs_ext.navigation.attitude_files import tilt_of_mavlink
from usvs_ext.navigation.attitude_log import RecentAttitude
from usvs_ext.navigation.camera import Camera
from usvs_ext.runtime.mavlink.ports import Port
from usvs_ext.runtime.mavlink.sectors import DEGREES, LEAST, Sectors, all_blocked, sectors_of
from usvs_ext.runtime.sinks import Sink
from usvs_ext.runtime.update import Update

SEND_SECONDS, HEARTBEAT_SECONDS, RETRY_SECONDS = 1 / 15, 1.0, 1.0
ATTITUDE_HERTZ = 50
SILENT_SECONDS, REPEAT_TEXT_SECONDS, TEXT_BYTES = 3.0, 10.0, 50

log = logging.getLogger(__name__)


class Autopilot(Sink):
    """Sends at a steady rate on a thread of its own, so a loop that hangs reads as blocked too.

    What a recording shows is not what lies ahead, so it is sent only while the boat is disarmed.
    """

    backlog = 1

    def __init__(self, address: str, camera: Camera, is_recording: bool = False) -> None:
        self._is_recording, self._may_be_armed = is_recording, True
        self._attitude = RecentAttitude()
        self._address, self._port, self._blocked = address, Port(address), all_blocked(camera)
        self._codec = mavlink.MAVLink(self._port, 1, mavlink.MAV_COMP_ID_OBSTACLE_AVOIDANCE)
        self._codec.robust_parsing = True
        self._newest: tuple[Update, Sectors] | None = None
        self._clock = CaptureClock()
        self._heard, self._attitudes = -math.inf, 0
        self._said, self._said_at, self._link_state = "", -math.inf, ""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_linked, daemon=True)
        self._thread.start()

    def tilt_at(self, frame: Frame, offset: float) -> Tilt | str | None:
        """The boat's attitude ``offset`` seconds after a live frame's time, or why it is unknown.

        None if the autopilot has never sent one.
        """
        if not self._attitude.has_begun():
            return None
        return self._attitude.tilt_at((frame.taken or 0) + offset)

    def write(self, update: Update) -> None:
        scan = update.result.scan if update.result and update.status == "ok" else None
        self._newest = update, sectors_of(scan) if scan else self._blocked

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _keep_linked(self) -> None:
        while not self._closed.is_set():
            started = time.monotonic()
            try:
                self._port.open()
                self._talk()
            except (OSError, ValueError) as error:  # the second is pyserial's, for a baud rate
                self._report_link(f"can't be reached ({error})")
            finally:
                self._port.close()
            self._closed.wait(started + RETRY_SECONDS - time.monotonic())

    def _talk(self) -> None:
        send_at = beat_at = opened = time.monotonic()
        while not self._closed.is_set():
            for message in (
                self._codec.parse_buffer(self._port.read(send_at - time.monotonic())) or ()
            ):
                self._take(message)
            now = time.monotonic()
            if now >= beat_at:
                beat_at = now + HEARTBEAT_SECONDS
                self._beat(now, opened)
            if now >= send_at:
                send_at = max(now, send_at + SEND_SECONDS)
                self._send(*self._present_view())
        self._send(self._blocked, "the program has ended")

    def _take(self, message: Any) -> None:
        if message.get_srcComponent() != mavlink.MAV_COMP_ID_AUTOPILOT1:
            return
        kind, now = message.get_type(), time.monotonic()
        is_new_vehicle = now - self._heard > SILENT_SECONDS
        if kind in ("HEARTBEAT", "ATTITUDE") and is_new_vehicle:
            self._clock = CaptureClock()
            self._codec.srcSystem, self._said = message.get_srcSystem(), ""  # we are a part of it
        if (
            kind not in ("HEARTBEAT", "ATTITUDE")
            or message.get_srcSystem() != self._codec.srcSystem
        ):
            return
        self._heard = now
        if kind == "HEARTBEAT":
            self._may_be_armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        else:
            taken = self._clock.taken(message.time_boot_ms / 1000, now)
            self._attitude.add(taken, tilt_of_mavlink(message))
            self._attitudes += 1

    def _beat(self, now: float, opened: float) -> None:
        kind = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
        self._codec.heartbeat_send(*kind, 0, 0, mavlink.MAV_STATE_ACTIVE)
        if now - self._heard > SILENT_SECONDS:
            if now - opened > SILENT_SECONDS:
                self._report_link("is silent")
            return
        self._report_link("is connected")
        if self._attitudes < ATTITUDE_HERTZ / 2:  # a ground station may have slowed it again
            target = self._codec.srcSystem, mavlink.MAV_COMP_ID_AUTOPILOT1
            rate = mavlink.MAVLINK_MSG_ID_ATTITUDE, 1e6 / ATTITUDE_HERTZ, 0, 0, 0, 0, 0
            self._codec.command_long_send(*target, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, *rate)
        self._attitudes = 0

    def _present_view(self) -> tuple[Sectors, str | None]:
        """The sectors, and why they are blocked if they are."""
        if self._newest is None:
            return self._blocked, "starting"
        if self._is_recording and self._may_be_armed:
            return self._blocked, "a recording is playing"
        update, sectors = self._newest
        update = update.as_of_now()
        return (sectors, None) if update.status == "ok" else (self._blocked, update.problem)

    def _send(self, sectors: Sectors, problem: str | None) -> None:
        self._codec.obstacle_distance_send(
            time_usec=round(time.time() * 1e6),
            sensor_type=mavlink.MAV_DISTANCE_SENSOR_UNKNOWN,
            distances=sectors.distances,
            increment=DEGREES,
            min_distance=LEAST,
            max_distance=sectors.most,
            increment_f=DEGREES,
            angle_offset=0,
            frame=mavlink.MAV_FRAME_BODY_FRD,
        )
        text, since = (
            f"No view: {problem}" if problem else "View ok",
            time.monotonic() - self._said_at,
        )
        is_due = problem and since > REPEAT_TEXT_SECONDS
        if is_due or (text != self._said and (since > HEARTBEAT_SECONDS or self._closed.is_set())):
            self._said, self._said_at = text, time.monotonic()
            severity = mavlink.MAV_SEVERITY_WARNING if problem else mavlink.MAV_SEVERITY_INFO
            self._codec.statustext_send(severity, text.encode("ascii", "replace")[:TEXT_BYTES])

    def _report_link(self, state: str) -> None:
        if state != self._link_state:
            self._link_state = state
            log.warning("usvs: the autopilot at %s %s", self._address, state)
