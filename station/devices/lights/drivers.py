"""From the station file's entry to a controller that answers, with every channel off."""

from contextlib import ExitStack

from station.config.lights import LightConfig
from station.devices.lights.controller import LightController
from station.devices.lights.dollar import DollarController
from station.devices.lights.gardasoft import GardasoftController
from station.devices.lights.serial_port import LightSerialPort


def open_light(config: LightConfig) -> LightController:
    driver = GardasoftController if config.protocol == "gardasoft_rt" else DollarController
    with ExitStack() as on_failure:
        port = LightSerialPort(config.port, driver.BAUD)
        on_failure.callback(port.close)
        controller = driver(port, config)
        # A controller may power up lit, and a light that no recipe names would still be in the picture.
        for channel in range(1, config.channels + 1):
            controller.set(channel, None)
        on_failure.pop_all()
    return controller
