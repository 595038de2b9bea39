"""Reading the PLC's reports of the parts that it refused, from the register `refusal`."""

from collections.abc import Callable

from station.domain.plc_interface import REPORT_RANGE, REPORT_RUN
from station.line.tracking.part import Part
from station.store.records.entries import RefusalReport


class PlcRefusalReader:
    """A report on a part that is still in flight waits, so that it is written after the part's last record."""

    def __init__(self, record: Callable[[RefusalReport], None]) -> None:
        self._record = record
        self._run = 0
        self._in_flight: dict[tuple[int, int], RefusalReport | None] = {}

    def begin_run(self, run: int) -> None:
        self._run = run % REPORT_RANGE

    def take(self, value: int) -> None:
        """A new value of the register."""
        code, number = divmod(value, REPORT_RANGE)
        if code == REPORT_RUN:
            self._run = number
        elif code and (self._run, number) in self._in_flight:
            self._in_flight[self._run, number] = RefusalReport(self._run, number, code)
        elif code:
            self._record(RefusalReport(self._run, number, code))

    def admitted(self, part: Part) -> None:
        self._in_flight[_key(part)] = None

    def ended(self, part: Part) -> None:
        if report := self._in_flight.pop(_key(part), None):
            self._record(report)


def _key(part: Part) -> tuple[int, int]:
    return part.announced.run % REPORT_RANGE, part.announced.trigger % REPORT_RANGE
