"""Chooses the driver for a light controller in the station file. A new protocol is one more entry in the table."""

from collections.abc import Callable
from contextlib import ExitStack

from station.config import LightConfig
from station.devices.lights.controller import LightController
from station.devices.lights.dollar import DollarController
from station.devices.lights.gardasoft import GardasoftController
from station.devices.lights.serial_port import LightSerialPort

# Each protocol's driver and baud rate.
LIGHT_DRIVERS: dict[str, tuple[Callable[[LightSerialPort, LightConfig], LightController], int]] = {
    "gardasoft_rt": (GardasoftController, 115_200),
    "dollar": (DollarController, 9600),
}


def open_light(config: LightConfig) -> LightController:
    """Connects to the controller, and switches every channel off."""
    driver, baud = LIGHT_DRIVERS[config.protocol]
    with ExitStack() as on_failure:
        port = LightSerialPort(config.port, baud)
        on_failure.callback(port.close)
        controller = driver(port, config)
        # A controller may power up lit, and a light that no recipe names would still be in the picture.
        for channel in range(1, config.channels + 1):
            controller.set(channel, None)
        on_failure.pop_all()
    return controller
