"""Computes from a link's settings how long its requests take."""

from station.config import LinkConfig, ModbusClientConfig, RtuConfig
from station.devices.plc.registers import PLC_SIZE, STATION_SIZE
from station.domain import DETAIL_SIZE

# The bytes of a request and its reply, without the registers' values.
_READ_BYTES = 8 + 5
_WRITE_BYTES = 9 + 8


def link_cycle_ms(config: LinkConfig, *, with_details: bool = False) -> float:
    """Returns the longest delay that the link adds to the echo of the PLC's clock. TCP's transfer counts as 0."""
    period = _poll_ms(config, with_details=with_details)
    if not isinstance(config, ModbusClientConfig):
        return period
    # A poll cannot start before the last one is over.
    return _poll_ms(config, with_details=False) + max(config.poll_ms, period)


def details_ms(config: LinkConfig, blocks: int) -> float:
    """Returns the longest time that the link needs for so many detail blocks, at one block in each poll."""
    poll_ms = config.poll_ms if isinstance(config, ModbusClientConfig) else 0
    return blocks * max(poll_ms, _poll_ms(config, with_details=True))


def transfer_ms(config: RtuConfig, registers: int) -> float:
    """Returns the longest time that reading or writing so many registers takes on the wire."""
    return _wire_ms(config, _WRITE_BYTES, registers, frames=2)


def gap_ms(config: RtuConfig) -> float:
    """Returns the pause between frames. Above 19200 baud, the standard sets a fixed time."""
    return 3.5 * _byte_ms(config) if config.baud <= 19200 else 1.75


def _poll_ms(config: LinkConfig, *, with_details: bool) -> float:
    if not isinstance(config, RtuConfig):
        return 0
    both_blocks = _wire_ms(config, _READ_BYTES + _WRITE_BYTES, PLC_SIZE + STATION_SIZE, frames=4)
    return both_blocks + (transfer_ms(config, DETAIL_SIZE) if with_details else 0)


def _wire_ms(config: RtuConfig, overhead: int, registers: int, frames: int) -> float:
    return (overhead + 2 * registers) * _byte_ms(config) + frames * gap_ms(config)


def _byte_ms(config: RtuConfig) -> float:
    bits = 1 + 8 + (config.parity != "none") + config.stop_bits
    return 1000 * bits / config.baud
