"""Telling systemd how inspection is doing, as sd_notify(3) describes."""

import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from station.app.supervision.heartbeat import Heartbeat

HEARTBEATS_AFTER_CRASH = 10
_EXTENSION_US = 120_000_000


class SystemdNotifier:
    """Feeds systemd's watchdog while the line is healthy. A line that waits for a device or a person is healthy."""

    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send
        self._is_ready = False
        self._heartbeats_to_skip = 0

    def heartbeat(self, heartbeat: Heartbeat) -> None:
        if heartbeat is Heartbeat.STARTING and not self._is_ready:
            self._send(f"EXTEND_TIMEOUT_USEC={_EXTENSION_US}\nSTATUS=The line is starting")
        elif heartbeat is Heartbeat.HEALTHY and self._heartbeats_to_skip:
            self._heartbeats_to_skip -= 1
        elif heartbeat is Heartbeat.HEALTHY:
            self._send(("" if self._is_ready else "READY=1\n") + "WATCHDOG=1\nSTATUS=The line runs")
            self._is_ready = True

    def line_ended(self) -> None:
        """The next line must run for a while first. Otherwise a line that keeps crashing would feed the watchdog."""
        self._heartbeats_to_skip = HEARTBEATS_AFTER_CRASH
        self._send("STATUS=The line ended, and is started again")

    def stopping(self) -> None:
        self._send("STOPPING=1\nSTATUS=Stopping")


def create_systemd_notifier() -> SystemdNotifier:
    """The notifier does nothing unless systemd started this process. Child processes do not inherit the address."""
    address = os.environ.pop("NOTIFY_SOCKET", "")

    def send(message: str) -> None:
        if sys.platform != "win32" and address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.setblocking(False)
                link.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)

    return SystemdNotifier(send)
