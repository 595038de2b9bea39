"""The other end of the link, all libmodbus: mbpoll as a master, a C program as the PLC, and ptys as a cable."""

import os
import re
import select
import subprocess
import threading
import tty
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from station.config.plc_link import LinkConfig
from station.devices.plc.registers import STATION_OFFSET, STATION_SIZE, decode_station, encode_plc
from station.sim.demo.demo_station import free_port


def config_of(link, folder, **changes):
    """A pty refuses parity, and has no wire time at any baud rate."""
    tcp = {"address": "127.0.0.1", "port": free_port()}
    rtu = {"device": str(folder / "station-tty"), "baud": 115200, "parity": "none"}
    return TypeAdapter(LinkConfig).validate_python({"link": link} | (tcp if "tcp" in link else rtu) | changes)


def far_end(config):
    return str(Path(config.device).with_name("plc-tty"))


@contextmanager
def cable(config):
    """Two joined ptys, which vanish like a USB adapter. Nothing for TCP."""
    with ExitStack() as stack:
        if "rtu" in config.link:
            ends = [_pty(stack, Path(name)) for name in (config.device, far_end(config))]
            stop = threading.Event()
            relay = threading.Thread(target=_relay, args=(ends, stop))
            relay.start()
            stack.callback(relay.join)
            stack.callback(stop.set)
        yield


def _pty(stack, name):
    inner, outer = os.openpty()
    stack.callback(os.close, inner)
    stack.callback(os.close, outer)
    tty.setraw(outer)
    os.set_blocking(inner, False)
    name.symlink_to(os.ttyname(outer))
    stack.callback(name.unlink)
    return inner


def _relay(ends, stop):
    while not stop.is_set():
        for end in select.select(ends, [], [], 0.02)[0]:
            with suppress(BlockingIOError):
                os.write(ends[end == ends[0]], os.read(end, 4096))


class BareWire:
    """The PLC's end of the cable, for frames that no proper peer would send."""

    def __init__(self, config):
        self._end = os.open(far_end(config), os.O_RDWR | os.O_NOCTTY)

    def send(self, data):
        os.write(self._end, data)

    def receive(self, size, seconds=10):
        data = b""
        while len(data) < size and select.select([self._end], [], [], seconds)[0]:
            data += os.read(self._end, size - len(data))
        return data

    def close(self):
        os.close(self._end)


class Peer:
    """Whole blocks, by way of a subclass's `read` and `write`."""

    def send(self, block):
        assert self.write(self.config.base_address, *encode_plc(block, self.config.word_order))

    @property
    def status(self):
        registers = self.read(self.config.base_address + STATION_OFFSET, STATION_SIZE)
        return decode_station(registers or [0] * STATION_SIZE, self.config.word_order)


class Mbpoll(Peer):
    def __init__(self, program, config, unit=None):
        self.config = config
        self._command = [program("mbpoll"), "-0", "-1", "-o", "2", "-a", str(config.unit if unit is None else unit)]
        if "tcp" in config.link:
            self._command += ["-p", str(config.port), "127.0.0.1"]
        else:
            self._command += ["-m", "rtu", "-b", str(config.baud), "-P", "none", far_end(config)]

    def read(self, address, count, *options):
        done = self._run("-r", address, "-c", count, *options)
        return [int(value) for value in re.findall(r"^\[\d+\]:\s+(-?\d+)", done.stdout, re.M)]

    def write(self, address, *values, options=()):
        return not self._run("-r", address, *options, *values).returncode

    def _run(self, *arguments):
        done = subprocess.run([*self._command, *map(str, arguments)], capture_output=True, text=True, timeout=20)
        self.complaint = done.stderr
        return done


def build_plc(program, folder):
    query = [program("pkg-config"), "--cflags", "--libs", "libmodbus"]
    flags = subprocess.run(query, capture_output=True, text=True)
    if flags.returncode:
        pytest.skip("libmodbus-dev is not installed")
    source, binary = Path(__file__).with_name("modbus_plc.c"), folder / "modbus_plc"
    subprocess.run([program("cc"), source, "-o", binary, *flags.stdout.split()], check=True)
    return binary


class LibmodbusPlc(Peer):
    def __init__(self, binary, config, size=STATION_OFFSET + STATION_SIZE):
        self.config = config
        where = ("tcp", config.port) if "tcp" in config.link else ("rtu", far_end(config))
        command = [str(word) for word in (binary, *where, config.unit, config.base_address, size)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.read(config.base_address, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def read(self, address, count):
        return self._tell("get", address, count)

    def write(self, address, *values):
        return self._tell("set", address, *values) == []

    def hold_next_reply(self, function):
        self._tell("hold", function)

    def requests(self):
        """Function, address and count of each since the last call."""
        numbers = self._tell("log")
        return [tuple(numbers[n : n + 3]) for n in range(0, len(numbers), 3)]

    def _tell(self, *words):
        print(*words, file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, "the PLC has ended"
        return [int(word) for word in line.split()]
