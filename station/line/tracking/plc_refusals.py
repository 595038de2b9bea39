"""Reading the PLC's reports of the parts that it has refused, from the register `refusal`."""

from station.domain import REPORT_RANGE, REPORT_RUN, PlcBlock
from station.line.tracking.events import WriteRecord
from station.line.tracking.part import PartIdentity
from station.store.records import RefusalReport


class PlcRefusalReader:
    """Turns the register's values into reports. A report on a part in progress waits for the part's final record."""

    def __init__(self) -> None:
        self._run = 0
        self._waiting: dict[tuple[int, int], list[WriteRecord]] = {}

    def begin_run(self, run: int) -> None:
        self._run = run % REPORT_RANGE

    def read(self, block: PlcBlock, last: PlcBlock) -> list[WriteRecord]:
        code, number = divmod(block.refusal, REPORT_RANGE)
        if block.refusal == last.refusal or not code:
            return []
        if code == REPORT_RUN:
            self._run = number
            return []
        report = [WriteRecord(RefusalReport(self._run, number, code))]
        if (self._run, number) not in self._waiting:
            return report
        self._waiting[self._run, number] = report
        return []

    def add_part(self, identity: PartIdentity) -> None:
        """Call this before `read`, because the block that triggers a part can also hold the report on it."""
        self._waiting[_key(identity)] = []

    def finish_part(self, identity: PartIdentity) -> list[WriteRecord]:
        return self._waiting.pop(_key(identity), [])


def _key(identity: PartIdentity) -> tuple[int, int]:
    return identity.run % REPORT_RANGE, identity.trigger % REPORT_RANGE
