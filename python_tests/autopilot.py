"""A stand-in for an autopilot, on pymavlink's own connections."""

import math
import os
import threading
import time

os.environ["MAVLINK20"] = "1"
from pymavlink import mavutil

SYSTEM = 7


class StandIn:
    """Sends heartbeats, and ``degrees`` of (roll, pitch, yaw) if it has any. Keeps what comes."""

    def __init__(self, address, degrees=None):
        self.link = mavutil.mavlink_connection(address, source_system=SYSTEM, source_component=1)
        self.degrees, self.received, self.running = degrees, [], True
        self.mode = 0
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self):
        booted = time.monotonic()
        while self.running:
            self.link.mav.heartbeat_send(11, 3, self.mode, 0, 4)
            if self.degrees:
                milliseconds = int(1000 * (time.monotonic() - booted))
                self.link.mav.attitude_send(milliseconds, *map(math.radians, self.degrees), 0, 0, 0)
            while message := self.link.recv_msg():
                self.received.append(message)
            time.sleep(0.02)

    def next(self, kind, is_wanted=lambda message: True, seconds=30):
        """The first such message from now on."""
        start, end = len(self.received), time.monotonic() + seconds
        while time.monotonic() < end:
            for message in self.received[start:]:
                if message.get_type() == kind and is_wanted(message):
                    return message
            time.sleep(0.01)
        raise AssertionError(f"no such {kind} in {list(map(str, self.received[-3:]))}")

    def close(self):
        self.running = False
        self.thread.join()
        self.link.close()
