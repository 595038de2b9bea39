"""`station run` in its own process, with a Modbus client to drive it."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from station.config.yaml_file import write_yaml
from station.devices.plc.registers import STATION_OFFSET, STATION_SIZE, decode_station, encode_plc
from station.domain.plc_interface import PlcBlock, StationBlock
from station.sim.demo.demo_station import free_port
from station.system.image_files import write_image
from tests.kit import eventually, plate, write_recipe


def write_station(folder, plc=None, **changes):
    """Its camera sees a good plate. Returns the port."""
    write_recipe(folder, deadline_ms=3000, span_ms=2000)
    write_image(folder / "plate.png", plate())
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000", "images": "plate.png"}}
    plc = plc or {"link": "tcp_server", "port": free_port()}
    sections = {"recipe": "plate", "cameras": cameras, "plc": plc, "web": {"enabled": False}}
    write_yaml(folder / "station.yaml", sections | changes)
    return plc.get("port")


@contextmanager
def running(folder):
    with (folder / "log.txt").open("a") as log:
        process = subprocess.Popen([sys.executable, "-m", "station", "run", folder], stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(30)


class Panel:
    """Writes the PLC's block by hand, with none of its rules."""

    def __init__(self, port):
        self.client = ModbusTcpClient("127.0.0.1", port=port, retries=0)
        self.block = PlcBlock()

    def __enter__(self):
        eventually(lambda: self.read().recipe)
        return self

    def __exit__(self, *_):
        self.client.close()

    def read(self):
        with suppress(ModbusException):
            return decode_station(
                self.client.read_input_registers(STATION_OFFSET, count=STATION_SIZE).registers, "high_first"
            )
        return StationBlock()

    def write(self, **fields):
        self.block = replace(self.block, **fields)
        assert not self.client.write_registers(0, encode_plc(self.block, "high_first")).isError()

    def arm(self):
        self.write(run=self.block.run + 1, trigger=0)
        eventually(lambda: self.read().ready)

    def part(self, part_id=1, **fields):
        self.write(trigger=self.block.trigger + 1, part_id=part_id, **fields)
        return eventually(lambda: [r for r in self.read().results if r.trigger == self.block.trigger], 10)[0]

    def command(self, command, argument=0):
        self.write(command_number=self.block.command_number + 1, command=command, argument=argument)
        eventually(lambda: self.read().outcome > 1)
        return self.read().outcome
