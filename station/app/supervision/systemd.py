"""Telling systemd how inspection is doing, as sd_notify(3) describes."""

import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from station.app.supervision.heartbeat import Heartbeat

STEADY_PULSES = 10
_EXTENSION_US = 120_000_000


class SystemdNotifier:
    """A line that is well inspects, or would if its devices and its people let it. Restarting it would mend nothing."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send
        self._is_ready = False
        self._owed_pulses = 0

    def pulse(self, pulse: Heartbeat) -> None:
        if pulse is Heartbeat.STARTING and not self._is_ready:
            self._send(f"EXTEND_TIMEOUT_USEC={_EXTENSION_US}\nSTATUS=The line is starting")
        elif pulse is Heartbeat.WELL and self._owed_pulses:
            self._owed_pulses -= 1
        elif pulse is Heartbeat.WELL:
            self._send(("" if self._is_ready else "READY=1\n") + "WATCHDOG=1\nSTATUS=The line runs")
            self._is_ready = True

    def line_ended(self) -> None:
        """Its successor must last before it counts, or a line that keeps crashing would feed the watchdog."""
        self._owed_pulses = STEADY_PULSES
        self._send("STATUS=The line ended, and is started again")

    def stopping(self) -> None:
        self._send("STOPPING=1\nSTATUS=Stopping")


def create_systemd_notifier() -> SystemdNotifier:
    """It says nothing unless systemd started this process. Children do not inherit the address."""
    address = os.environ.pop("NOTIFY_SOCKET", "")

    def send(message: str) -> None:
        if sys.platform != "win32" and address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.setblocking(False)
                link.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)

    return SystemdNotifier(send)
