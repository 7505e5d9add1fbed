"""Bytes to and from pymavlink's addresses.

Its own connections print to stdout, where our records go, and take an unknown address for a file
to read or a program to run.
"""

import re
import select
import socket
from contextlib import suppress

import serial

from usvs_ext.core.errors import InputError

USUAL_BAUD, CONNECT_SECONDS, MOST_BYTES = 115_200, 1.0, 65_536


class Port:
    """One that is lost raises ``OSError``, and can be opened again."""

    def __init__(self, address: str) -> None:
        network = re.fullmatch(r"(udp|udpin|udpout|tcp|tcpin):([\w.-]+):(\d{1,5})", address)
        device = re.fullmatch(r"(/[^,]+)(?:,(\d{3,7}))?", address)
        if network and 0 < int(network[3]) < 65_536:
            self._kind, self._place = network[1], (network[2], int(network[3]))
        elif device:
            self._kind, self._place = "serial", (device[1], int(device[2] or USUAL_BAUD))
        else:
            raise InputError(
                f"{address} is not a MAVLink address: give udpout:HOST:PORT, udpin:HOST:PORT, "
                "tcp:HOST:PORT, tcpin:HOST:PORT or /dev/DEVICE,BAUD"
            )
        self._open: socket.socket | serial.Serial | None = None
        self._peer: tuple[str, int] | None = None

    def open(self) -> None:
        if self._kind == "serial":
            self._open = serial.Serial(*self._place, timeout=0, write_timeout=CONNECT_SECONDS)
        elif self._kind == "tcp":
            self._open = socket.create_connection(self._place, CONNECT_SECONDS)
        elif self._kind == "tcpin":
            with socket.create_server(self._place) as server:
                server.settimeout(CONNECT_SECONDS)
                self._open = server.accept()[0]
        else:
            self._open = socket.socket(type=socket.SOCK_DGRAM)
            if self._kind == "udpout":
                self._peer = socket.gethostbyname(self._place[0]), self._place[1]
            else:
                self._open.bind(self._place)
        if isinstance(self._open, socket.socket):
            self._open.settimeout(CONNECT_SECONDS)
            if self._open.type == socket.SOCK_STREAM:
                self._open.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self, seconds: float) -> bytes:
        """What comes first within this time."""
        assert self._open
        if not select.select([self._open], [], [], max(0, seconds))[0]:
            return b""
        if not isinstance(self._open, socket.socket):
            return self._open.read(MOST_BYTES)
        data, sender = self._open.recvfrom(MOST_BYTES)
        if self._kind in ("udp", "udpin"):
            self._peer = sender
        elif not data and self._kind != "udpout":
            raise ConnectionResetError("the other end closed it")
        return data

    def write(self, data: bytes) -> None:
        assert self._open
        if not isinstance(self._open, socket.socket):
            self._open.write(data)
        elif self._open.type == socket.SOCK_STREAM:
            self._open.sendall(data)
        elif self._peer:
            self._open.sendto(data, self._peer)

    def close(self) -> None:
        with suppress(OSError):
            if self._open:
                self._open.close()
        self._open = None
