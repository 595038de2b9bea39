"""Simulates a device's end of a serial cable, as a pseudo-terminal behind a fixed path."""

# Pseudo-terminals are POSIX's own.
# mypy: disable-error-code="attr-defined"

import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from station.domain import InputError


class SimulatedSerialPort:
    """Acts as a plugged-in port until `close`. `answer` gets the received bytes and returns the bytes to send."""

    def __init__(self, path: Path, baud: int, answer: Callable[[bytes], bytes]) -> None:
        if os.name == "nt":
            raise InputError("light controllers cannot be simulated on Windows, which has no pseudo-terminals")
        # Imported here, so that a simulation with no serial devices also runs on Windows.
        import termios
        import tty

        self._path = path
        self._speed = getattr(termios, f"B{baud}")
        self._answer = answer
        # The host's end is held open too: otherwise select() would spin while no host has the port.
        self._device, self._host = os.openpty()
        self._stopped, self._stop = os.pipe()
        tty.setraw(self._host)
        os.set_blocking(self._device, False)
        if path.is_symlink():
            path.unlink()
        path.symlink_to(os.ttyname(self._host))
        self._thread = threading.Thread(target=self._serve, name=f"simulated {path.name}", daemon=True)
        self._thread.start()

    def send(self, data: bytes) -> None:
        # Without a handshake, what the host does not read is lost.
        with suppress(BlockingIOError):
            os.write(self._device, data)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.write(self._stop, b"\0")
        self._thread.join()
        for descriptor in (self._device, self._host, self._stopped, self._stop):
            os.close(descriptor)

    def _serve(self) -> None:
        while self._stopped not in select.select([self._device, self._stopped], [], [])[0]:
            with suppress(BlockingIOError):
                data = os.read(self._device, 4096)
                if self._host_settings_match():
                    self.send(self._answer(data))

    def _host_settings_match(self) -> bool:
        import termios

        _, _, control, _, _, speed, _ = termios.tcgetattr(self._host)
        return bool(speed == self._speed and not control & (termios.CSTOPB | termios.CRTSCTS))
