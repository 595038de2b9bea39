"""Simulates a light controller on a serial port, which can be unplugged and power-cycled."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from station.config import LightProtocol, StationConfig
from station.sim.lights.dollar import SimulatedDollarUnit
from station.sim.lights.gardasoft import SimulatedGardasoftUnit
from station.sim.lights.serial_port import SimulatedSerialPort


class SimulatedLight:
    """Connects a simulated unit to a serial port. Tests set `distort` to lose or damage its replies."""

    def __init__(self, protocol: LightProtocol, path: Path | str, marker: str = "$", channels: int = 4) -> None:
        self.path = Path(path)
        self.unit = (
            SimulatedGardasoftUnit(channels) if protocol == "gardasoft_rt" else SimulatedDollarUnit(marker, channels)
        )
        self.distort: Callable[[bytes], bytes] = bytes
        self.port: SimulatedSerialPort | None = None
        self._lock = threading.Lock()
        self.plug()

    def plug(self) -> None:
        self.port = self.port or SimulatedSerialPort(self.path, self.unit.BAUD, self._answer)

    def unplug(self) -> None:
        """Unplugs only the serial cable, so the lights stay as they are."""
        if self.port:
            self.port.close()
        self.port = None

    def power_cycle(self) -> None:
        with self._lock:
            self.unit.power_cycle()

    def intensity(self, channel: int) -> float:
        """Returns the intensity in percent. For a pulsed channel, that is the intensity of its flash."""
        with self._lock:
            return self.unit.intensity(channel)

    def close(self) -> None:
        self.unplug()

    def _answer(self, data: bytes) -> bytes:
        with self._lock:
            reply = self.unit.receive(data)
        return reply and self.distort(reply)


@contextmanager
def simulated_lights(config: StationConfig) -> Iterator[list[SimulatedLight]]:
    """Simulates each controller in the station file, at its port."""
    with ExitStack() as stack:
        yield [
            stack.enter_context(closing(SimulatedLight(light.protocol, light.port, light.marker, light.channels)))
            for light in config.lights.values()
        ]
